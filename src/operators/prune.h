/* Deletes each row of a stored table whose key is not in a given set. A table that was offline for
 * long may have missed tombstones that compaction has since removed. The engine then lists the keys
 * that its topic still has, and prunes the others. The deletes go downstream like any others. */
#ifndef WEIR_OPERATORS_PRUNE_H
#define WEIR_OPERATORS_PRUNE_H
#include "operators/slice.h"

/* How far a pruning has come. It is not stored, so whoever began it begins again after a
 * restart. */
typedef struct weir_pruning {
    weir_kv *kept; /* has the keys of the rows that stay */
    weir_buf last; /* the key that it has come to */
    int64_t deleted;
    bool has_begun;
    bool is_done;
} weir_pruning;

/* The step structs of plain and versioned tables both start with this. */
typedef struct weir_prunable_step {
    weir_step step;
    weir_pruning *pruning; /* NULL unless one is under way */
} weir_prunable_step;

weir_status weir_prune_some(weir_prunable_step *table, int64_t earliest_ms);

/* For a table's `advance`. A delete has its row's timestamp, or `earliest_ms` if that is later. */
static inline weir_status weir_prune(weir_step *step, int64_t earliest_ms) {
    weir_prunable_step *table = (weir_prunable_step *)step;
    return WEIR_RARE(table->pruning) ? weir_prune_some(table, earliest_ms) : WEIR_OK;
}
#endif
