/* Reads a JSON text as the columns of a codec. */
#ifndef WEIR_FORMAT_JSON_ROW_H
#define WEIR_FORMAT_JSON_ROW_H
#include "format/format.h"

typedef struct weir_json_rows weir_json_rows;

/* It lies in the codec's pool. NULL when out of memory. */
weir_json_rows *weir_json_rows_new(weir_codec *codec);
/* As a weir_format's `read`. */
bool weir_json_rows_read(weir_json_rows *rows, weir_bytes input, bool *is_null);
#endif
