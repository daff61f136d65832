/* The rejects of global tables. Every worker reads a global table from its beginning at each start,
 * and commits nothing of that, so it cannot write the rejects itself. It keeps them instead, and
 * the worker that runs slot 0 copies them to the rejects topic in that slot's transactions. The
 * slot notes how far it has copied each partition's, so each reject is written once. */
#ifndef WEIR_WORKER_GLOBAL_REJECTS_H
#define WEIR_WORKER_GLOBAL_REJECTS_H
#include "task/slot.h"

typedef struct weir_global_rejects {
    weir_kv_pool *pool;
    weir_state *kept; /* by their order; it is opened on first use, and spills */
    int64_t count;
    weir_buf packed;
} weir_global_rejects;

/* Readies `rejects`, and returns the outlet for the global slot, which adds to it. */
weir_outlet weir_global_rejects_open(weir_global_rejects *rejects, weir_kv_pool *pool,
                                     weir_heap *heap);
/* Accepts one that is zeroed. */
void weir_global_rejects_close(weir_global_rejects *rejects);

/* How far a slot has gone through the kept rejects since it started. */
typedef struct weir_reject_cursor {
    int64_t next;
    int64_t copied; /* of those before `next`; the others had been copied earlier */
} weir_reject_cursor;

/* Takes `slot` through some more of them. */
weir_status weir_global_rejects_copy(weir_global_rejects *rejects, weir_slot *slot,
                                     weir_reject_cursor *cursor, int64_t wall_ms,
                                     weir_error **error);
#endif
