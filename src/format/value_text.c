/* Prints and parses a value that is not nested, in its plain form. JSON, delimited text and CAST
 * all build on this. convert.h declares these functions. */
#include "format/convert.h"

#include <assert.h>

size_t weir_print_fixed(char *out, const weir_type *type, const weir_value *value,
                        weir_time_style times) {
    switch (weir_kind_is_time(type->kind) && times == WEIR_TIMES_NUMERIC ? WEIR_TYPE_BIGINT
                                                                         : type->kind) {
    case WEIR_TYPE_BOOLEAN:
        memcpy(out, value->integer ? "true" : "false", 5);
        return value->integer ? 4 : 5;
    case WEIR_TYPE_DOUBLE: return weir_print_double(out, value->real);
    case WEIR_TYPE_DECIMAL: return weir_print_decimal(out, value->decimal, type->scale);
    case WEIR_TYPE_DATE: return weir_print_date(out, value->integer);
    case WEIR_TYPE_TIME: return weir_print_time(out, value->integer);
    case WEIR_TYPE_TIMESTAMP: {
        size_t size = weir_print_timestamp(out, value->integer);
        out[size] = 'Z';
        return size + 1;
    }
    default: return weir_print_integer(out, value->integer);
    }
}

static bool parse_fixed(const weir_type *type, weir_bytes text, weir_value *out) {
    int32_t kind = type->kind;
    if (kind == WEIR_TYPE_DOUBLE) return weir_parse_double(text, &out->real);
    if (kind == WEIR_TYPE_DECIMAL)
        return weir_parse_decimal(text, type, WEIR_ROUND_EXACT, &out->decimal);
    if (kind == WEIR_TYPE_BOOLEAN) {
        out->integer = weir_is_word(text, "true");
        return out->integer || weir_is_word(text, "false");
    }
    if (weir_parse_integer(text, &out->integer)) return weir_integer_fits(kind, out->integer);
    if (kind == WEIR_TYPE_DATE) return weir_parse_date(text, &out->integer);
    if (kind == WEIR_TYPE_TIME) return weir_parse_time(text, &out->integer);
    return kind == WEIR_TYPE_TIMESTAMP && weir_parse_timestamp(text, &out->integer);
}

bool weir_value_refuse(weir_scratch *scratch, const weir_type *type, weir_bytes text) {
    return weir_scratch_fail(scratch, "\"%.*s\" is not a valid %s", WEIR_EXCERPT(text),
                             WEIR_TYPE_TEXT(type));
}

bool weir_flat_value_parse(weir_scratch *scratch, const weir_type *type, weir_bytes text,
                           weir_value *out) {
    assert(!weir_kind_is_nested(type->kind));
    *out = weir_integer_value(0);
    if (type->kind == WEIR_TYPE_STRING) {
        out->bytes = text.data ? text : WEIR_EMPTY;
        return weir_utf8_valid(text) || weir_scratch_fail(scratch, "the text is not valid UTF-8");
    }
    if (type->kind == WEIR_TYPE_BYTES) return weir_base64_decode(scratch, text, &out->bytes);
    return parse_fixed(type, text, out) || weir_value_refuse(scratch, type, text);
}
