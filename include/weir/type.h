/* SQL's types and values. */
#ifndef WEIR_TYPE_H
#define WEIR_TYPE_H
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

/* The type of a column. A plan lends it. */
typedef struct weir_type weir_type;

/* A WEIR_TYPE_; WEIR_TYPE_NULL for NULL. */
WEIR_API int32_t weir_type_kind(const weir_type *type);
/* Appends the type as SQL spells it, such as MAP<STRING, DECIMAL(4, 2)>. */
WEIR_API weir_status weir_type_describe(const weir_type *type, weir_buf *out);

/* One value. It does not know its type, and borrows its bytes. Its layout is frozen. */
typedef struct weir_scalar {
    int64_t is_null;
    int64_t integer; /* BOOLEAN (0 or 1), INT, BIGINT, DATE, TIME, TIMESTAMP */
    double real;     /* DOUBLE */
    /* STRING and BYTES. A DECIMAL is its digits as text; an ARRAY, a MAP or a STRUCT is JSON. */
    weir_bytes bytes;
} weir_scalar;
#endif
