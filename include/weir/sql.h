/* libweir-sql: pipelines written in ksqlDB's dialect, added to a builder.
 *
 * weir_sql_new checks and plans a script. The plan describes the script's sources and results,
 * and weir_sql_build adds its steps to any number of builders. A plan never changes, so threads
 * may share it. */
#ifndef WEIR_SQL_H
#define WEIR_SQL_H
#include <weir/function.h>
#include <weir/stream.h>

typedef struct weir_sql weir_sql;

typedef struct weir_sql_options {
    size_t struct_size;
    void *user;                 /* for the callbacks below, which only weir_sql_new calls */
    const char *name;           /* of the script in messages, such as its path; default: "sql" */
    const char *const *defines; /* "NAME=VALUE" for ${NAME}; they outrank DEFINE. Ends with NULL */
    weir_sql_functions *functions; /* the caller's own */
    weir_log_fn on_log;            /* gets warnings */
    /* A topic's partition count, or 0 if unknown, so that joins can be checked early. */
    int32_t (*partitions_of)(void *user, const char *topic);
    /* Nonzero if something else writes to a result's topic too. Later statements then read that
     * topic, where they would have been wired to the result in process. */
    int32_t (*is_shared)(void *user, const char *topic);
    /* Nonzero plans for a driver that exchanges rows through converters, not Kafka messages.
     * Formats may be left out, and no statement reads another's result through a topic. */
    int64_t rows;
} weir_sql_options;

/* Bad SQL gives WEIR_INVALID, and a message with the place, the line and a caret. */
WEIR_API weir_status weir_sql_new(const char *text, size_t size, const weir_sql_options *options,
                                  weir_sql **sql, weir_error **error);
/* Builders, and what is made from them, keep what they need of the plan. */
WEIR_API void weir_sql_free(weir_sql *sql);

/* ---- Describing a plan. Everything is lent until it is freed. ---- */

enum { WEIR_COLUMN_VALUE, WEIR_COLUMN_KEY, WEIR_COLUMN_HEADER };

typedef struct weir_sql_column {
    size_t struct_size;
    const char *name; /* upper case, unless it was quoted */
    const weir_type *type;
    int32_t role;    /* WEIR_COLUMN_ */
    int32_t is_used; /* of a source: if not, it may be left null */
} weir_sql_column;

/* A stream or a table. */
typedef struct weir_sql_relation {
    size_t struct_size;
    const char *name;  /* a bare SELECT is called RESULT, a second one RESULT_2, and so on */
    const char *topic; /* its KAFKA_TOPIC */
    /* The topic that a driver knows it by: `topic`, unless a plan for rows must tell two apart. */
    const char *driver_topic;
    const char *step; /* the name of its source step, or of its sink */
    /* A STRUCT of every column, keys included, as declared or selected: the type of its rows. */
    const weir_type *row_type;
    const weir_sql_column *const *columns; /* in the same order */
    size_t column_count;
    const char *key_format; /* such as "JSON" */
    const char *value_format;
    const char *timestamp_format; /* or NULL */
    int64_t window_ms;
    /* Of a bare SELECT in a plan for rows: how many the caller is to show. Else -1. */
    int64_t limit;
    int32_t timestamp_column; /* an index, or -1 */
    int32_t window;           /* WEIR_WINDOW_ */
    int32_t is_table;
    int32_t time;        /* of a source: WEIR_TIME_ */
    int32_t load_first;  /* of a source: LOAD='first', or GLOBAL */
    int32_t is_optional; /* of a source: the script itself writes to it, so it needs no input */
    int32_t is_final;    /* of a result: no query reads it */
    int32_t is_select;   /* of a result: it is a bare SELECT */
} weir_sql_relation;

/* The declared streams and tables that some query reads. NULL past the last. */
WEIR_API const weir_sql_relation *weir_sql_source(const weir_sql *sql, size_t index);
/* The streams and tables that queries write, in the script's order. NULL past the last. */
WEIR_API const weir_sql_relation *weir_sql_result(const weir_sql *sql, size_t index);

/* A row of INSERT ... VALUES. An application writes it as a seed; to a driver, the caller must. */
typedef struct weir_sql_insert {
    size_t struct_size;
    const weir_sql_relation *into; /* one of the sources, if any query reads it */
    weir_bytes key;                /* as on the topic */
    weir_bytes value;
    int64_t timestamp_ms; /* its ROWTIME, or -1 for the time of writing */
} weir_sql_insert;

/* NULL past the last. */
WEIR_API const weir_sql_insert *weir_sql_inserted(const weir_sql *sql, size_t index);

/* ---- Building ---- */

typedef struct weir_sql_build_options {
    size_t struct_size;
    void *user;
    /* Nonzero gives the result a sink. Default: every result gets one. */
    int32_t (*wants_sink)(void *user, const weir_sql_relation *result);
    int64_t coalesce; /* a table's sink gets only each key's last update per commit */
    /* For a driver: tables' sinks need only each key's last update before a flush, so an aggregate
     * that collects its values may leave out the others. Flush before a state query. */
    int64_t last_rows;
} weir_sql_build_options;

/* Adds the plan's sources, steps and sinks. The builder may hold other steps too. */
WEIR_API weir_status weir_sql_build(weir_sql *sql, weir_builder *builder,
                                    const weir_sql_build_options *options, weir_error **error);

/* Logs a "missing field" warning for each declared column of a JSON source that no record has had
 * so far, in anything that was built from the plan. Such a column is probably misspelt. Each is
 * reported once, so call it now and then while an application runs, from any thread. */
WEIR_API void weir_sql_review(const weir_sql *sql, weir_log_fn log, void *user);

/* ---- Between rows and records ---- */

/* Converts for one source or result, on one thread at a time. What it makes is lent until its
 * next call, and may point into the call's input. */
typedef struct weir_sql_converter weir_sql_converter;

/* NULL when out of memory. The plan must outlive it. */
WEIR_API weir_sql_converter *weir_sql_converter_new(const weir_sql_relation *relation);
/* Ends the loan of what it made. */
WEIR_API void weir_sql_converter_free(weir_sql_converter *converter);

/* Makes the record to push to a driver for a source's row, which is one value per column. It sets
 * topic, key, value and WEIR_RECORD_DECODED, and the timestamp if a column gives one. A row that is
 * `deleted` needs only its key columns. WEIR_FAILED means that the row is to be rejected. */
WEIR_API weir_status weir_sql_converter_to_record(weir_sql_converter *converter,
                                                  const weir_scalar *row, int32_t deleted,
                                                  weir_record *record, weir_error **error);
/* Lends one value per column for a result's record, which a driver gave out in a plan for rows. If
 * the record's value is null, only the key columns are set. */
WEIR_API weir_status weir_sql_converter_to_row(weir_sql_converter *converter,
                                               const weir_record *record, const weir_scalar **row,
                                               weir_error **error);

/* ---- Reading stored tables ---- */

/* Translates for state queries (weir/query.h), on one thread at a time. */
typedef struct weir_sql_viewer weir_sql_viewer;

/* `name` is a store's, or that of a table which a query makes from one store by filtering and
 * selecting; else WEIR_NOT_FOUND. The plan must outlive the viewer. */
WEIR_API weir_status weir_sql_viewer_new(const weir_sql *sql, const char *name,
                                         weir_sql_viewer **viewer, weir_error **error);
/* Call it before the plan is freed. */
WEIR_API void weir_sql_viewer_free(weir_sql_viewer *viewer);
/* The store to query, lent by the plan. It exists only if the topology keeps that step's rows. */
WEIR_API const char *weir_sql_viewer_store(const weir_sql_viewer *viewer);
/* Appends the stored form of a key. One column is written as in a CSV cell, and several as a JSON
 * object. After WEIR_FAILED, `key` has the message. */
WEIR_API weir_status weir_sql_viewer_key(weir_sql_viewer *viewer, const weir_bytes *text,
                                         weir_buf *key);
/* Appends the key and the columns of a stored row as JSON. WEIR_SKIP if the table's query filters
 * the row out. After WEIR_FAILED, `value` has the message. */
WEIR_API weir_status weir_sql_viewer_row(weir_sql_viewer *viewer, const weir_record *row,
                                         weir_buf *key, weir_buf *value);
#endif
