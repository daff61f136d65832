/* Tests on ASCII text, for parsers. Unlike those of <ctype.h>, they do not depend on the locale,
 * which a program that links libweir-sql may have set. */
#ifndef WEIR_FORMAT_ASCII_H
#define WEIR_FORMAT_ASCII_H
#include "base/bytes.h"

static inline bool weir_starts_with(weir_bytes text, const char *prefix) {
    return weir_bytes_starts_with(text, weir_bytes_text(prefix));
}
/* Without the spaces and control characters at its ends. */
weir_bytes weir_ascii_trim(weir_bytes text);

static inline bool weir_is_digit(int byte) {
    return byte >= '0' && byte <= '9';
}
static inline int weir_ascii_upper(int byte) {
    return byte >= 'a' && byte <= 'z' ? byte - 'a' + 'A' : byte;
}
/* 0 to 15, or -1. */
int weir_hex_digit(int byte);
/* Ignores the case of ASCII letters. */
bool weir_is_word(weir_bytes text, const char *word);

/* Takes a leading + or - off a number. */
static inline weir_bytes weir_without_sign(weir_bytes text, bool *negative) {
    *negative = text.size && text.data[0] == '-';
    return *negative || (text.size && text.data[0] == '+') ? weir_bytes_after(text, 1) : text;
}
#endif
