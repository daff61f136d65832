/* Small helpers for text and messages, shared by the file readers and the command. */
#ifndef WEIR_FILES_TEXT_H
#define WEIR_FILES_TEXT_H
#include <stdbool.h>
#include <string.h>
#include <weir/base.h>

#define WEIR_PRINTF(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
#define WEIR_COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns from the caller unless `call` gives WEIR_OK. */
#define WEIR_PASS(call)                                                                            \
    do {                                                                                           \
        weir_status passed_ = (call);                                                              \
        if (passed_ != WEIR_OK) return passed_;                                                    \
    } while (0)

/* Borrowed characters, with no terminator. */
typedef struct weir_span {
    const char *data;
    size_t size;
} weir_span;

static inline weir_span weir_span_of(const char *text) {
    return (weir_span){text, strlen(text)};
}

static inline weir_span weir_span_between(const char *start, const char *end) {
    return (weir_span){start, (size_t)(end - start)};
}

static inline bool weir_span_equals(weir_span a, weir_span b) {
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool weir_is_digit(char c) {
    return c >= '0' && c <= '9';
}

/* Compares ASCII letters in any case. */
bool weir_span_is(weir_span text, const char *word);
/* Without the spaces, tabs, no-break spaces and zero-width marks at either end. */
weir_span weir_span_trim(weir_span text);

weir_status weir_files_fail(weir_error **error, weir_status status, const char *format, ...)
    WEIR_PRINTF(3);
weir_status weir_files_no_memory(weir_error **error);

weir_status weir_put_text(weir_buf *buf, const char *text);
weir_status weir_put_format(weir_buf *buf, const char *format, ...) WEIR_PRINTF(2);
/* A JSON string, quotes included. Bytes that are not UTF-8 become U+FFFD. */
weir_status weir_put_json_text(weir_buf *buf, weir_span text);
/* Terminates the content and lends it; "" after a failure. */
const char *weir_buf_c_text(weir_buf *buf);

/* The length of the UTF-8 character that starts `text`, or 0 if it is invalid or cut off. */
size_t weir_char_length(const char *text, size_t size);
/* How many leading bytes are whole, valid UTF-8 characters. */
size_t weir_utf8_prefix(const char *text, size_t size);

typedef struct weir_words {
    char text[96];
} weir_words;

/* A value, cut short and fit for a message. */
weir_words weir_excerpt(weir_span text);
/* 1234567 as "1,234,567". */
weir_words weir_grouped(int64_t number);

/* Finds the likeliest intended name: offer every candidate, then read `best`. */
typedef struct weir_guess {
    weir_span wanted;
    weir_span best; /* no data if nothing came close */
    size_t distance;
} weir_guess;

void weir_guess_offer(weir_guess *guess, weir_span candidate);
/* " Did you mean 'x'?", or "". */
weir_words weir_guess_hint(const weir_guess *guess);
#endif
