#include "files/text.h"

#include "format/convert.h"
#include "format/json.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

weir_status weir_files_fail(weir_error **error, weir_status status, const char *format, ...) {
    char message[2048];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_error_set(error, status, NULL, message);
    return status;
}

weir_status weir_files_no_memory(weir_error **error) {
    weir_error_set(error, WEIR_NO_MEMORY, NULL, NULL);
    return WEIR_NO_MEMORY;
}

weir_status weir_put_text(weir_buf *buf, const char *text) {
    return weir_buf_append(buf, text, strlen(text));
}

weir_status weir_put_format(weir_buf *buf, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *at = size < 0 ? NULL : (char *)weir_buf_extend(buf, (size_t)size + 1);
    if (!at) return weir_buf_fail(buf, "text is too long");
    va_start(arguments, format);
    (void)vsnprintf(at, (size_t)size + 1, format, arguments);
    va_end(arguments);
    weir_buf_resize(buf, weir_buf_size(buf) - 1);
    return WEIR_OK;
}

weir_status weir_put_json_text(weir_buf *buf, weir_bytes text) {
    weir_scratch scratch = {0};
    weir_text json = weir_text_on(&scratch);
    weir_json_print_string(&json, text);
    weir_status status = json.failed ? weir_scratch_report(&scratch, buf)
                                     : weir_buf_append(buf, json.data, json.size);
    weir_pool_release(&scratch.pool);
    return status;
}

const char *weir_buf_c_text(weir_buf *buf) {
    if (weir_buf_append(buf, "", 1) != WEIR_OK) return "";
    return (const char *)weir_buf_resize(buf, weir_buf_size(buf) - 1);
}

size_t weir_utf8_prefix(weir_bytes text) {
    size_t size = text.size;
    size_t at = 0;
    while (at < size) {
        uint64_t words[4];
        if (size - at >= sizeof words) {
            memcpy(words, text.data + at, sizeof words);
            if (((words[0] | words[1] | words[2] | words[3]) & 0x8080808080808080U) == 0) {
                at += sizeof words;
                continue;
            }
        }
        for (size_t end = size - at < sizeof words ? size : at + sizeof words; at < end;) {
            size_t length =
                text.data[at] < 0x80 ? 1 : weir_utf8_length(text.data + at, text.data + size);
            if (length == 0) return at;
            at += length;
        }
    }
    return at;
}

weir_words weir_excerpt(weir_bytes text) {
    enum { SHOWN = 60 };
    weir_words words = {{0}};
    size_t used = 0;
    while (used < text.size && used < SHOWN) {
        size_t length = weir_utf8_length(text.data + used, text.data + text.size);
        if (length == 0 || text.data[used] < ' ') {
            words.text[used++] = '?';
        } else {
            memcpy(words.text + used, text.data + used, length);
            used += length;
        }
    }
    if (used < text.size) memcpy(words.text + used, "...", 4);
    return words;
}

weir_words weir_grouped(int64_t number) {
    char digits[24];
    int size = snprintf(digits, sizeof digits, "%" PRId64, number);
    weir_words words = {{0}};
    char *out = words.text;
    for (int i = 0; i < size; i++) {
        if (i > 0 && weir_is_digit(digits[i - 1]) && (size - i) % 3 == 0) *out++ = ',';
        *out++ = digits[i];
    }
    return words;
}
