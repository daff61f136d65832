/* Formats users' data for messages and for JSON output. The file readers, the HTTP server and the
 * command all use these. */
#ifndef WEIR_FILES_WORDING_H
#define WEIR_FILES_WORDING_H
#include "base/buf.h"
#include "base/error.h"
#include "format/spelling.h"

/* A JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD. */
weir_status weir_buf_add_json_string(weir_buf *buf, weir_bytes text);

typedef struct weir_words {
    char text[96];
} weir_words;

/* A value, cut short and fit for a message. */
weir_words weir_excerpt(weir_bytes text);
/* 1234567 as "1,234,567". */
weir_words weir_grouped(int64_t number);
#endif
