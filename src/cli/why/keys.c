#include "cli/why/keys.h"

#include "format/convert.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

bool weir_same_key(weir_bytes a, weir_bytes b) {
    return a.data && b.data && a.size == b.size && memcmp(a.data, b.data, a.size) == 0;
}

static bool same_in_any_case(weir_bytes a, weir_bytes b) {
    for (size_t i = 0; a.size == b.size && i < a.size; i++)
        if (tolower(a.data[i]) != tolower(b.data[i])) return false;
    return a.size == b.size;
}

static bool is_text(weir_bytes key) {
    for (size_t i = 0; i < key.size; i++)
        if (key.data[i] < ' ' && !isspace(key.data[i])) return false;
    return weir_utf8_prefix(key) == key.size;
}

/* Kafka's INT and BIGINT, in decimal. False for anything that reads as text. */
static bool print_binary_integer(weir_bytes key, weir_words *out) {
    if ((key.size != 4 && key.size != 8) || is_text(key)) return false;
    uint64_t bits = key.data[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < key.size; i++) bits = bits << 8 | key.data[i];
    (void)snprintf(out->text, sizeof out->text, "%" PRId64, (int64_t)bits);
    return true;
}

/* The key without what only its type or format adds: quotes, leading zeros, a zero fraction. */
static weir_bytes bare(weir_bytes key, weir_words *room) {
    if (print_binary_integer(key, room)) return weir_bytes_text(room->text);
    key = weir_strip(key);
    if (key.size >= 2 && key.data[0] == '"' && key.data[key.size - 1] == '"')
        key = (weir_bytes){key.data + 1, key.size - 2};
    size_t digits = 0;
    while (digits < key.size && isdigit(key.data[digits])) digits++;
    size_t end = digits + (digits < key.size && key.data[digits] == '.');
    while (end < key.size && key.data[end] == '0') end++;
    if (digits == 0 || end < key.size) return key;
    key.size = digits;
    while (key.size > 1 && key.data[0] == '0') key = weir_bytes_after(key, 1);
    return key;
}

const char *weir_near_miss(weir_bytes a, weir_bytes b) {
    if (!a.data || !b.data || weir_same_key(a, b)) return NULL;
    if (is_text(a) && is_text(b)) {
        if (same_in_any_case(a, b)) return "letter case";
        if (weir_same_key(weir_strip(a), weir_strip(b))) return "spaces";
        if (same_in_any_case(weir_strip(a), weir_strip(b))) return "letter case and spaces";
    }
    weir_words rooms[2];
    return weir_same_key(bare(a, &rooms[0]), bare(b, &rooms[1])) ? "type or format" : NULL;
}

static bool is_in_word(weir_bytes text, size_t at) {
    return at < text.size && (isalnum(text.data[at]) || text.data[at] >= 0x80 ||
                              text.data[at] == '_' || text.data[at] == '-');
}

bool weir_mentions_key(weir_bytes text, weir_bytes key) {
    weir_words room;
    if (!text.data || !key.data) return false;
    key = bare(key, &room);
    for (size_t at = 0; key.size && at + key.size <= text.size; at++)
        if (memcmp(text.data + at, key.data, key.size) == 0 && !(at && is_in_word(text, at - 1)) &&
            !is_in_word(text, at + key.size))
            return true;
    return false;
}

weir_words weir_key_words(weir_bytes key) {
    weir_words words = {"null"};
    weir_words number;
    if (!key.data) return words;
    if (print_binary_integer(key, &number)) {
        (void)snprintf(words.text, sizeof words.text, "%.24s (%zu bytes)", number.text, key.size);
    } else if (is_text(key)) {
        (void)snprintf(words.text, sizeof words.text, "'%.90s'", weir_excerpt(key).text);
    } else {
        size_t used = (size_t)snprintf(words.text, sizeof words.text, "0x");
        for (size_t i = 0; i < key.size && used + 3 < sizeof words.text; i++)
            used += (size_t)snprintf(words.text + used, 3, "%02x", key.data[i]);
    }
    return words;
}
