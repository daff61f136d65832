/* A checkpoint says from which changelog offset a restart must replay, on top of the state's
 * entries and stash on disk. It does the job of Kafka Streams' `.checkpoint` file, but is a key
 * in the same database as the entries and is written after them, so it stays valid after a crash.
 * It also carries the progress of trimming and of any rewrite. docs/state.md gives its layout. */
#ifndef WEIR_STATE_CHECKPOINT_H
#define WEIR_STATE_CHECKPOINT_H
#include "state/changelog.h"
#include "state/rewrite.h"
#include "state/write_batch.h"

enum { WEIR_CHECKPOINT_MAX_BYTES = 26 + WEIR_TRIM_MAX_BYTES + WEIR_REWRITE_MAX_BYTES };

/* Takes the state back to having read nothing of its changelog. */
void weir_checkpoint_clear(weir_state *state);
/* A commit or a replay has brought the state up to `reached`. An earlier offset is ignored. */
void weir_checkpoint_advance(weir_state *state, const weir_checkpoint *reached);

void weir_checkpoint_key(const weir_state *state, uint8_t key[WEIR_KEYSPACE_BYTES]);
/* Writes a checkpoint of the offset that the state has reached, and returns its size. */
size_t weir_checkpoint_encode(const weir_state *state, uint8_t out[WEIR_CHECKPOINT_MAX_BYTES]);
/* Appends the length of the stash to a checkpoint of `size` bytes, and returns the new size. */
size_t weir_checkpoint_add_stash(const weir_state *state, uint8_t *checkpoint, size_t size);
/* The reverse of both. It returns WEIR_SKIP if `stored` is null or cannot be read, in which case
 * the state must be wiped and rebuilt from its changelog. */
weir_status weir_checkpoint_decode(weir_state *state, weir_bytes stored);
#endif
