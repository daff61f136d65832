#include "format/value.h"

#include "format/convert.h"

#include <math.h>

enum { EXCERPT_SIZE = 60 };

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

int weir_excerpt_size(weir_bytes text) {
    size_t size = 0;
    while (size < text.size) {
        size_t length = weir_utf8_length(text.data + size, text.data + text.size);
        if (!length || size + length > EXCERPT_SIZE) break;
        size += length;
    }
    return (int)size;
}

static int compare_reals(double a, double b) {
    if (a < b || a > b) return a < b ? -1 : 1;
    if (isnan(a) || isnan(b)) return !!isnan(a) - !!isnan(b);
    return !!signbit(b) - !!signbit(a);
}

/* UTF-16 puts U+E000 to U+FFFF, whose first bytes are EE and EF, after the longer characters. */
static int utf16_rank(uint8_t byte) {
    return byte == 0xee || byte == 0xef ? byte + 0x10 : byte;
}

static int compare_bytes(weir_bytes a, weir_bytes b, bool as_text) {
    size_t shared = a.size < b.size ? a.size : b.size;
    for (size_t i = 0; i < shared; i++) {
        if (a.data[i] == b.data[i]) continue;
        if (as_text) return ORDER(utf16_rank(a.data[i]), utf16_rank(b.data[i]));
        return ORDER((int8_t)a.data[i], (int8_t)b.data[i]);
    }
    return ORDER(a.size, b.size);
}

int weir_value_compare(const weir_type *type, const weir_value *a, const weir_value *b) {
    if (a->is_null || b->is_null) return a->is_null - b->is_null;
    if (weir_kind_is_variable(type->kind))
        return compare_bytes(a->bytes, b->bytes, type->kind == WEIR_TYPE_STRING);
    if (type->kind == WEIR_TYPE_DOUBLE) return compare_reals(a->real, b->real);
    if (type->kind == WEIR_TYPE_DECIMAL) return ORDER(a->decimal, b->decimal);
    return ORDER(a->integer, b->integer);
}

bool weir_value_equal(const weir_type *type, const weir_value *a, const weir_value *b) {
    if (weir_kind_is_variable(type->kind) && !a->is_null && !b->is_null)
        return a->bytes.size == b->bytes.size && weir_bytes_compare(a->bytes, b->bytes) == 0;
    return weir_value_compare(type, a, b) == 0;
}
