#include "files/wording.h"

#include "format/convert.h"
#include "format/json.h"

#include <inttypes.h>
#include <stdio.h>

weir_status weir_buf_add_json_string(weir_buf *buf, weir_bytes text) {
    weir_scratch scratch = {0};
    weir_text json = weir_text_on(&scratch);
    weir_json_print_string(&json, text);
    weir_status status = json.failed ? weir_scratch_report(&scratch, buf)
                                     : weir_buf_append(buf, json.data, json.size);
    weir_pool_release(&scratch.pool);
    return status;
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
