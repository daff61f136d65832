/* The types of SQL's columns and values. */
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
#endif
