/* Queries of named state: aggregates, stored tables and processors' stores. A store has the name
 * of the step that keeps it.
 *
 * Rows come in order of their keys' unsigned bytes, across partitions too. In a store of windows,
 * each key's windows come in order of time (a session's time is its end), and keys interleave. */
#ifndef WEIR_QUERY_H
#define WEIR_QUERY_H
#include <weir/app.h>
#include <weir/driver.h>

enum {
    WEIR_QUERY_DEFAULT_ROWS = 1000,
    WEIR_QUERY_MAX_ROWS = 1000000,
    WEIR_QUERY_MAX_BYTES = 16 << 20 /* a page ends early at this size, but has at least one row */
};

/* A row must meet every condition. Bounds are inclusive, and null bytes set none. For a time of
 * exactly 0, give WEIR_ZERO_MS. */
typedef struct weir_query_options {
    size_t struct_size;
    weir_bytes key;
    weir_bytes from_key;
    weir_bytes to_key;
    weir_bytes prefix;
    /* Stores of windows: those that start in this range; sessions that overlap it. */
    int64_t from_ms;
    int64_t to_ms;
    int64_t as_of_ms; /* versioned stores: each key's row at this time; default: its newest */
    int64_t reverse;
    int64_t limit;    /* rows in a page; default: WEIR_QUERY_DEFAULT_ROWS */
    weir_bytes after; /* from weir_page_token, with the other options unchanged */
} weir_query_options;

/* The answer to a query. It is a copy, and outlives what it came from. */
typedef struct weir_page weir_page;
/* Ends the loan of its rows and its token. */
WEIR_API void weir_page_free(weir_page *page);

/* The rows in this page alone. */
WEIR_API size_t weir_page_row_count(const weir_page *page);
/* A row's key, value, timestamp, window and `partition`. Lent until the page is freed; NULL past
 * the last. */
WEIR_API const weir_record *weir_page_row(const weir_page *page, size_t index);
/* The `after` of the next page, lent until this one is freed; NULL if this is the last. Pages are
 * not one snapshot, but a row that stays in the store comes exactly once. */
WEIR_API const weir_bytes *weir_page_token(const weir_page *page);
/* Lends the partitions that answered, in ascending order. An application answers only for those
 * that it runs. A global table answers as partition -1. */
WEIR_API const int32_t *weir_page_partitions(const weir_page *page, size_t *count);

/* WEIR_NOT_FOUND if no store has that name. On failure `*page` is NULL. */
WEIR_API weir_status weir_driver_query(weir_driver *driver, const char *store,
                                       const weir_query_options *options, weir_page **page,
                                       weir_error **error);
/* Committed rows, from the partitions that this process is running. Any thread may call it but one
 * that is inside a callback. WEIR_UNAVAILABLE while a partition that it owns is being restored. */
WEIR_API weir_status weir_app_query(weir_app *app, const char *store,
                                    const weir_query_options *options, weir_page **page,
                                    weir_error **error);

/* Finds the partition that holds `key` of a store, for weir_app_owner, and how many partitions the
 * store has. `*partition` is -1 if `key` is NULL, or if no partitioner tells where it is.
 * WEIR_UNAVAILABLE until the application has checked its topics. */
WEIR_API weir_status weir_app_locate(weir_app *app, const char *store, const weir_bytes *key,
                                     int32_t *partition, int32_t *partition_count,
                                     weir_error **error);
#endif
