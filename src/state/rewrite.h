/* Keeps a changelog short, as Kafka's log compaction would if it could see inside blocks. A rewrite
 * logs all of the state's entries on disk again, a portion with each commit. When it ends, the
 * changelog can be trimmed up to the last checkpoint without a stash before it began. One starts
 * when most of the changelog is outdated, or when the worker asks (weir_state_rewrite_below). RW1.
 * An entry that was last written below that checkpoint is on disk, so the scan meets it. Every
 * other entry, and so every dirty one, is in a message that stays, and needs no copy. RW2. Each
 * portion belongs to the transaction of its commit. An abort closes the state, which drops the
 * rewrite's progress along with the copies. */
#ifndef WEIR_STATE_REWRITE_H
#define WEIR_STATE_REWRITE_H
#include "base/buf.h"
#include "state/trim.h"

enum { WEIR_REWRITE_KEY_BYTES = 64, WEIR_REWRITE_MAX_BYTES = 34 + WEIR_REWRITE_KEY_BYTES };

/* A rewrite is under way while `below` has an offset. */
typedef struct weir_rewrite {
    weir_changelog_point below; /* how far it will let the changelog be trimmed, or offset -1 */
    size_t part;                /* its scan continues in this part, at the key `from` */
    weir_buf from;
    int64_t bytes;         /* logged by it so far */
    int64_t last_bytes;    /* logged by the one before */
    int64_t considered_at; /* the checkpoint at which the changelog's length was last judged */
    /* These are for weir_rewrite_request, and are not stored. */
    int64_t wanted_below;
    bool must_announce; /* the next commit sends a message, although it may have no changes */
    bool is_impossible; /* an entry is too large for the topic's present limit */
} weir_rewrite;

/* `rewrite` is zeroed or was in use. Afterwards it holds no memory. */
void weir_rewrite_reset(weir_rewrite *rewrite, weir_heap *heap);

/* Whether enough of the changelog below that point is outdated to start a rewrite. */
bool weir_rewrite_would_pay(const weir_state *state, weir_changelog_point below);

/* The work of weir_state_rewrite_below. It sets `*needs_checkpoint` if the rewrite cannot begin
 * until the disk has a later checkpoint. */
weir_status weir_rewrite_request(weir_state *state, int64_t offset, bool *is_done,
                                 bool *needs_checkpoint);

typedef weir_status (*weir_relog_fn)(void *user, weir_kv *kv, weir_entry entry);
/* Begins a rewrite if one is due, and passes the next portion of entries to `relog`. It is called
 * only while the state is being logged. */
weir_status weir_rewrite_continue(weir_state *state, weir_relog_fn relog, void *user);
/* Ends the rewrite, if this commit held its last portion. */
void weir_rewrite_committed(weir_state *state);

/* Writes at most WEIR_REWRITE_MAX_BYTES and returns their end. */
uint8_t *weir_rewrite_put(uint8_t *at, const weir_rewrite *rewrite);
weir_status weir_rewrite_read(weir_reader *reader, weir_rewrite *rewrite, size_t part_count);
#endif
