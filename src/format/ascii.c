#include "format/ascii.h"

weir_bytes weir_ascii_trim(weir_bytes text) {
    while (text.size && text.data[0] <= ' ') text = weir_bytes_after(text, 1);
    while (text.size && text.data[text.size - 1] <= ' ') text.size--;
    return text;
}

int weir_hex_digit(int byte) {
    int upper = weir_ascii_upper(byte);
    if (weir_is_digit(byte)) return byte - '0';
    return upper >= 'A' && upper <= 'F' ? upper - 'A' + 10 : -1;
}

bool weir_is_word(weir_bytes text, const char *word) {
    for (size_t i = 0; i < text.size; i++)
        if (!word[i] || weir_ascii_upper(text.data[i]) != weir_ascii_upper((uint8_t)word[i]))
            return false;
    return !word[text.size];
}
