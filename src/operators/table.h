/* The operators that turn a stream into a table (table.c, versioned_table.c), and those that work
 * on one table (table_map.c, coalesce.c). A table is a stream of updates. It is stored only if the
 * user or some later step needs its rows; topology/tables.h decides that. */
#ifndef WEIR_OPERATORS_TABLE_H
#define WEIR_OPERATORS_TABLE_H
#include "operators/prune.h"
#include "operators/rows.h"

typedef struct weir_table_config {
    int64_t ttl_ms;   /* if set, a second, ordered part lists the rows by timestamp */
    bool newest_wins; /* behind a hop, offsets no longer order a key's updates; timestamps do */
} weir_table_config;

extern const weir_operator weir_table_operator;

/* Its parts are those of a weir_versions. */
extern const weir_operator weir_versioned_table_operator;

/* Each one's config is the options struct of the call that adds it. */
extern const weir_operator weir_table_filter_operator;
extern const weir_operator weir_table_map_operator;

/* Its one part is a scratch hash table. */
extern const weir_operator weir_coalesce_operator;
#endif
