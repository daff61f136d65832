/* Steps that turn a stream into a table, and steps on one table. */
#ifndef WEIR_OPERATORS_TABLE_H
#define WEIR_OPERATORS_TABLE_H
#include "operators/prune.h"
#include "operators/rows.h"

typedef struct weir_table_config {
    int64_t ttl_ms;   /* then a second, ordered part lists rows by timestamp */
    bool newest_wins; /* behind a reshuffle, where offsets no longer order a key's updates */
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
