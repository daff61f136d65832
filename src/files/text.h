/* Small helpers for text and messages, shared by the file readers and the command. */
#ifndef WEIR_FILES_TEXT_H
#define WEIR_FILES_TEXT_H
#include "format/spelling.h"

#define WEIR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))

/* Returns from the caller unless `call` gives WEIR_OK. */
#define WEIR_PASS(call)                                                                            \
    do {                                                                                           \
        weir_status passed_ = (call);                                                              \
        if (passed_ != WEIR_OK) return passed_;                                                    \
    } while (0)

static inline weir_bytes weir_between(const uint8_t *start, const uint8_t *end) {
    return (weir_bytes){start, (size_t)(end - start)};
}

weir_status weir_files_fail(weir_error **error, weir_status status, const char *format, ...)
    WEIR_PRINTF(3);
weir_status weir_files_no_memory(weir_error **error);

weir_status weir_put_text(weir_buf *buf, const char *text);
weir_status weir_put_format(weir_buf *buf, const char *format, ...) WEIR_PRINTF(2);
/* A JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD. */
weir_status weir_put_json_text(weir_buf *buf, weir_bytes text);
static inline weir_bytes weir_buf_view(const weir_buf *buf) {
    return (weir_bytes){weir_buf_data(buf), weir_buf_size(buf)};
}
/* Terminates the content and lends it; "" after a failure. */
const char *weir_buf_c_text(weir_buf *buf);

/* How many leading bytes are whole, valid UTF-8 characters. */
size_t weir_utf8_prefix(weir_bytes text);

typedef struct weir_words {
    char text[96];
} weir_words;

/* A value, cut short and fit for a message. */
weir_words weir_excerpt(weir_bytes text);
/* 1234567 as "1,234,567". */
weir_words weir_grouped(int64_t number);
#endif
