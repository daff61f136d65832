/* The operators on streams that keep no state. api/stream.c adds their nodes. Most are in
 * stateless.c; filter.c and flat_map.c have the rest. */
#ifndef WEIR_OPERATORS_STATELESS_H
#define WEIR_OPERATORS_STATELESS_H
#include "operators/operator.h"

typedef struct weir_rekey_config {
    weir_bytes_fn key;
    size_t input; /* what the callback sees as the record's `input` */
    bool keep_window;
} weir_rekey_config;

/* Each one's config is the options struct of the call that adds it, except where said. */
extern const weir_operator weir_filter_operator;
extern const weir_operator weir_map_operator;
extern const weir_operator weir_map_values_operator;
extern const weir_operator weir_rekey_operator; /* weir_rekey_config */
extern const weir_operator weir_flat_map_operator;
extern const weir_operator weir_flat_map_values_operator;
extern const weir_operator weir_peek_operator;
extern const weir_operator weir_foreach_operator;
extern const weir_operator weir_split_operator;
extern const weir_operator weir_branch_operator;  /* its index, an int64_t */
extern const weir_operator weir_merge_operator;   /* none */
extern const weir_operator weir_updates_operator; /* none; a table's updates, as a stream */
#endif
