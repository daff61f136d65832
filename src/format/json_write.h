/* Writes the columns of a codec as a JSON object without spaces, or its only column as a bare
 * value. */
#ifndef WEIR_FORMAT_JSON_WRITE_H
#define WEIR_FORMAT_JSON_WRITE_H
#include "format/format.h"

typedef struct weir_json_writer weir_json_writer;

/* It lies in the codec's pool. NULL when out of memory. */
weir_json_writer *weir_json_writer_new(weir_codec *codec);
/* As a weir_format's `write` and `write_small`. */
bool weir_json_write(const weir_json_writer *writer, const weir_value *values, weir_text *out);
weir_status weir_json_write_small(const weir_json_writer *writer, const weir_columns_source *from,
                                  weir_buf *out);
#endif
