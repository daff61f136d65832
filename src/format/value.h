/* One SQL value, as expressions and codecs pass it around. It does not know its type, which the
 * plan does, and it borrows its bytes from a record or a scratch. */
#ifndef WEIR_FORMAT_VALUE_H
#define WEIR_FORMAT_VALUE_H
#include "format/ascii.h"
#include "format/type.h"

/* A DECIMAL's digits without its point, which is at its type's scale. */
__extension__ typedef __int128 weir_decimal __attribute__((aligned(8)));

typedef struct weir_value {
    union {
        int64_t integer; /* BOOLEAN (0 or 1), INT, BIGINT, DATE, TIME, TIMESTAMP */
        double real;
        weir_decimal decimal;
        weir_bytes bytes; /* STRING, BYTES; and ARRAY, MAP and STRUCT, packed as in row.h */
    };
    bool is_null;
} weir_value;

/* How a DATE, a TIME or a TIMESTAMP is written as text. Readers accept both styles. */
typedef enum weir_time_style {
    WEIR_TIMES_NUMERIC, /* days or milliseconds, as topics have them */
    WEIR_TIMES_ISO      /* ISO 8601, for people to read */
} weir_time_style;

static inline weir_value weir_null_value(void) {
    return (weir_value){.bytes = {NULL, 0}, .is_null = true};
}
static inline weir_value weir_integer_value(int64_t integer) {
    return (weir_value){.integer = integer};
}
static inline weir_value weir_real_value(double real) {
    return (weir_value){.real = real};
}
static inline weir_value weir_decimal_value(weir_decimal decimal) {
    return (weir_value){.decimal = decimal};
}
/* Null bytes give a null value. */
static inline weir_value weir_bytes_value(weir_bytes bytes) {
    return (weir_value){.bytes = bytes, .is_null = !bytes.data};
}

/* Copies word by word. A wider load of a value that was just stored in words stalls the CPU. */
static inline void weir_value_copy(weir_value *to, const weir_value *from) {
    const uint8_t *first = from->bytes.data;
    __asm__("" : "+r"(first)); /* or the compiler joins the two words again */
    to->bytes.data = first;
    to->bytes.size = from->bytes.size;
    to->is_null = from->is_null;
}

/* For "%.*s" in a message: at most the first 60 bytes. */
#define WEIR_EXCERPT(view) weir_excerpt_size(view), (const char *)(view).data
int weir_excerpt_size(weir_bytes text);

/* A total order, as Java's compareTo: strings by UTF-16 units, bytes as signed, NaN above all and
 * -0.0 below 0.0. Nulls go last. Nested values are ordered by their packed bytes. */
int weir_value_compare(const weir_type *type, const weir_value *a, const weir_value *b);
bool weir_value_equal(const weir_type *type, const weir_value *a, const weir_value *b);
#endif
