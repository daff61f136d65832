/* A versioned store keeps each key's values over time. A version is valid from its timestamp until
 * that of the key's next version. A null version says that the key is absent from then on.
 *   V1. `rows` is a hash part, as in rows.h. It has each key's newest version, unless that is
 *       null.
 *   V2. `history` is an ordered part. It has every other version, under the escaped key and the
 *       timestamp.
 *   V3. Only versions that are valid at the horizon or later are kept, and none is added before
 *       it. The caller passes the horizon, which is its clock less the length of the history.
 * Each put also sweeps a few entries of `history`, so expiry needs no index. */
#ifndef WEIR_OPERATORS_VERSIONS_H
#define WEIR_OPERATORS_VERSIONS_H
#include "operators/rows.h"

typedef struct weir_versions {
    weir_kv *rows;
    weir_kv *history;
    weir_buf key, swept, sweep_key;
} weir_versions;

weir_versions weir_versions_on(weir_heap *heap, weir_kv *rows, weir_kv *history);
void weir_versions_release(weir_versions *versions);

/* Adds a version that is not older than the horizon; an equal timestamp replaces. `*is_newest`
 * says whether the key has no later one. `value` must not be lent by this store. */
weir_status weir_versions_put(weir_versions *versions, weir_bytes key, weir_bytes value,
                              int64_t timestamp_ms, int64_t horizon_ms, bool *is_newest);

/* Deletes the key's versions that are later than `time_ms`. */
weir_status weir_versions_drop_after(weir_versions *versions, weir_bytes key, int64_t time_ms);

/* The version valid at `as_of_ms`. Before the horizon only the newest can be found. */
weir_status weir_versions_get(weir_versions *versions, weir_bytes key, int64_t as_of_ms,
                              int64_t horizon_ms, weir_row *row);
#endif
