/* Packs rows whose values always lie in the same places, such as those that a codec has just read.
 * Most scripts use few of a stream's columns, so the others, which are always null, are worked out
 * once and cost next to nothing for each row. */
#ifndef WEIR_FORMAT_ROW_SOURCE_H
#define WEIR_FORMAT_ROW_SOURCE_H
#include "format/row.h"

typedef struct weir_row_source weir_row_source;

/* `values` points to the value of each field of `type`, or is NULL where that is always null. The
 * result lies in `pool`; it is NULL when out of memory. */
weir_row_source *weir_row_source_new(weir_pool *pool, const weir_type *type,
                                     const weir_value *const *values);

/* Appends what weir_row_write would for the values as they are now. */
weir_status weir_row_source_write(const weir_row_source *source, weir_buf *out);
#endif
