/* Keeps a changelog short. Once most of it is outdated, or when its owner asks, the entries on disk
 * are logged again, a slice with each commit, and the changelog is then trimmed to the checkpoint
 * at which that began.
 *   R1. An entry last written below that checkpoint is on disk, so the scan meets it. Any other,
 *       and so any that is not clean, is in the part of the changelog that stays.
 *   R2. A slice is part of its commit. An abort drops the state, and the progress with it. */
#ifndef WEIR_STATE_REWRITE_H
#define WEIR_STATE_REWRITE_H
#include "base/buf.h"
#include "state/trim.h"

enum { WEIR_REWRITE_KEY_BYTES = 64, WEIR_REWRITE_MAX_BYTES = 34 + WEIR_REWRITE_KEY_BYTES };

typedef struct weir_rewrite {
    weir_changelog_point
        below;   /* what the one under way will free; its offset is -1 if there is none */
    size_t part; /* it goes on in this part, at `from` */
    weir_buf from;
    int64_t bytes;      /* logged by it so far */
    int64_t last_bytes; /* logged by the one before */
    int64_t judged;     /* the checkpoint at which one was last considered */
    /* These are for weir_state_rewrite_below, and are not stored. */
    int64_t wanted_below;
    bool must_announce; /* the next commit sends a message, although it may have no changes */
    bool is_impossible;
} weir_rewrite;

/* `rewrite` is zeroed or was in use. Afterwards it holds no memory. */
void weir_rewrite_reset(weir_rewrite *rewrite, weir_heap *heap);

typedef weir_status (*weir_relog_fn)(void *user, weir_kv *kv, weir_entry entry);
/* Begins one if it is due, and hands `relog` the next slice. The state has open changes. */
weir_status weir_rewrite_continue(weir_state *state, weir_relog_fn relog, void *user);
void weir_rewrite_committed(weir_state *state);

/* Writes at most WEIR_REWRITE_MAX_BYTES and returns their end. */
uint8_t *weir_rewrite_put(uint8_t *at, const weir_rewrite *rewrite);
weir_status weir_rewrite_read(weir_reader *reader, weir_rewrite *rewrite, size_t part_count);
#endif
