/* The operators behind count, reduce and aggregate, and the configs that api/aggregate.c gives
 * them. aggregate.c has the one without windows. Those with windows share windowed.h, and differ
 * only in which windows they put a record in. */
#ifndef WEIR_OPERATORS_AGGREGATE_H
#define WEIR_OPERATORS_AGGREGATE_H
#include "operators/fold.h"
#include "operators/window_store.h"

typedef struct weir_aggregation {
    weir_folds folds;
    bool of_table; /* its records are changes to a group, with `old_value` to subtract */
    bool is_final;
    weir_window_shape shape;
    int64_t grace_ms;
    /* A window closes once the clock is this far past its start, or a session's end. */
    int64_t life_ms;
    int64_t unlimited_start_ms;
    size_t set_count;
    /* The indexes of two optional parts of its state. The first has the stand-ins of a table's
     * aggregate (stand_ins.h), or the sets of a stream's (sets.h). The second is for pieces.h. */
    size_t extra_part, pieces_part;
} weir_aggregation;

/* Their config is a weir_aggregation. */
extern const weir_operator weir_aggregate_operator;
extern const weir_operator weir_time_windows_operator;
extern const weir_operator weir_unlimited_window_operator;
extern const weir_operator weir_sliding_windows_operator;
extern const weir_operator weir_session_windows_operator;

typedef struct weir_grouping {
    weir_bytes_fn key;
    weir_bytes_fn value; /* may be NULL */
} weir_grouping;

/* Turns a table's updates into changes to groups. Its config is a weir_grouping. */
extern const weir_operator weir_group_table_operator;
#endif
