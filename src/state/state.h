/* A task's named state, as its owner sees it: a few parts that share one changelog partition.
 * States draw on a pool, which holds one thread's share of the memory budget. */
#ifndef WEIR_STATE_STATE_H
#define WEIR_STATE_STATE_H
#include "base/heap.h"
#include "state/kv.h"

enum { WEIR_MAX_PARTS = 6 };

typedef struct weir_state_spec {
    const char *name;
    weir_kv_spec parts[WEIR_MAX_PARTS];
    size_t part_count;
} weir_state_spec;

typedef struct weir_kv_pool weir_kv_pool;
typedef struct weir_state weir_state;

/* A pool for a run without changelogs, in which every write counts as committed. Its states keep
 * within `share_bytes` by spilling to a temporary folder, made in `spill_dir` (NULL: $TMPDIR) when
 * first needed and removed with the pool. */
weir_status weir_kv_pool_new_unlogged(weir_heap *heap, size_t share_bytes, const char *spill_dir,
                                      weir_kv_pool **pool, weir_error **error);
/* Its states must be closed first. */
void weir_kv_pool_free(weir_kv_pool *pool);

/* Why the last call on one of its states failed, or NULL. */
const weir_error *weir_kv_pool_error(const weir_kv_pool *pool);

/* Whether the owner should stop between two records, to commit or to maintain. Very cheap. */
bool weir_kv_pool_is_pressed(const weir_kv_pool *pool);
/* Evicts and spills as needed. It ends every loan (K2), so it runs only between records. */
weir_status weir_kv_pool_maintain(weir_kv_pool *pool);

/* Borrows `spec` until closed. A logged state is restored before it is used. */
weir_status weir_state_open(weir_kv_pool *pool, const weir_state_spec *spec, int32_t partition,
                            weir_state **out);
/* Forgets whatever is not on disk, as a crash would. Accepts NULL. */
void weir_state_close(weir_state *state);

weir_kv *weir_state_part(weir_state *state, size_t index);
#endif
