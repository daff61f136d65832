/* Reads a JSON object straight into the columns of a codec, without building a tree. Every record
 * of a JSON topic passes through here, so it is written for speed. */
#ifndef WEIR_FORMAT_JSON_ROW_H
#define WEIR_FORMAT_JSON_ROW_H
#include "format/format.h"

typedef struct weir_json_rows weir_json_rows;

/* It lies in the codec's pool. NULL when out of memory. */
weir_json_rows *weir_json_rows_new(weir_codec *codec);
/* As a weir_format's `read`. */
bool weir_json_rows_read(weir_json_rows *rows, weir_bytes input, bool *is_null);
#endif
