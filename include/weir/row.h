/* SQL's types and values, as a program's own SQL functions see them. */
#ifndef WEIR_ROW_H
#define WEIR_ROW_H
#include <weir/base.h>

enum {
    WEIR_TYPE_NULL, /* of the literal NULL, which fits any type */
    WEIR_TYPE_BOOLEAN,
    WEIR_TYPE_INT,
    WEIR_TYPE_BIGINT,
    WEIR_TYPE_DECIMAL,
    WEIR_TYPE_DOUBLE,
    WEIR_TYPE_DATE,      /* days since 1970-01-01 */
    WEIR_TYPE_TIME,      /* milliseconds since midnight */
    WEIR_TYPE_TIMESTAMP, /* milliseconds since 1970-01-01T00:00Z */
    WEIR_TYPE_STRING,    /* UTF-8 */
    WEIR_TYPE_BYTES,
    WEIR_TYPE_ARRAY,
    WEIR_TYPE_MAP,
    WEIR_TYPE_STRUCT
};

/* An argument or a result. Its layout is frozen. */
typedef struct weir_scalar {
    int64_t is_null;
    int64_t integer;  /* BOOLEAN (0 or 1), INT, BIGINT, DATE, TIME, TIMESTAMP */
    double real;      /* DOUBLE */
    weir_bytes bytes; /* STRING, BYTES */
} weir_scalar;

/* Computes one result, which starts zeroed. A STRING or BYTES result is what it writes to `out`,
 * unless it points `result->bytes` at an argument or a constant. If it fails `out`, the expression
 * gives null and a warning is counted. Several threads may call it at once. */
typedef weir_status (*weir_scalar_fn)(void *user, const weir_scalar *arguments, weir_scalar *result,
                                      weir_buf *out);

/* A program's own SQL function. One name may have several, with different parameters. Types are
 * WEIR_TYPE_ values other than NULL, DECIMAL, ARRAY, MAP and STRUCT. */
typedef struct weir_function_options {
    size_t struct_size;
    void *user;
    weir_scalar_fn call;
    const int32_t *parameters;
    size_t parameter_count;
    int32_t result;
    int32_t takes_nulls; /* default: a null argument gives null, without a call */
} weir_function_options;
#endif
