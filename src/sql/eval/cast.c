/* Implements CAST: which types convert to which, and how each value is converted. coerce.h declares
 * these functions. */
#include "format/json.h"
#include "format/zone.h"
#include "sql/eval/coerce.h"

#include <math.h>

static bool can_cast_fields(const weir_type *from, const weir_type *to) {
    for (size_t i = 0; i < to->field_count; i++) {
        int source = weir_type_find(from, to->fields[i].name);
        if (source >= 0 && !weir_can_cast(from->fields[source].type, to->fields[i].type))
            return false;
    }
    return true;
}

bool weir_can_cast(const weir_type *from, const weir_type *to) {
    if (from->kind == WEIR_TYPE_NULL) return true;
    if (from->kind == to->kind)
        return can_cast_fields(from, to) && (!from->key || weir_can_cast(from->key, to->key)) &&
               (!from->item || weir_can_cast(from->item, to->item));
    if (to->kind == WEIR_TYPE_STRING) return from->kind != WEIR_TYPE_BYTES;
    if (from->kind == WEIR_TYPE_STRING)
        return to->kind != WEIR_TYPE_NULL && !weir_kind_is_variable(to->kind);
    if (from->kind == WEIR_TYPE_TIMESTAMP) return weir_kind_is_time(to->kind);
    if (from->kind == WEIR_TYPE_DATE) return to->kind == WEIR_TYPE_TIMESTAMP;
    return weir_kind_is_number(from->kind) && weir_kind_is_number(to->kind);
}

static void print_collection(weir_text *out, const weir_type *type, weir_bytes packed) {
    weir_items keys = {0};
    weir_items items = weir_array_items(type, packed);
    if (type->key) weir_map_items(type, packed, &keys, &items);
    weir_text_add_byte(out, type->key ? '{' : '[');
    for (size_t i = 0; i < items.count && !out->failed; i++) {
        if (i) weir_text_add_string(out, ", ");
        if (type->key) {
            weir_value key = weir_items_get(&keys, i);
            weir_cast_print(out, type->key, &key);
            weir_text_add_byte(out, '=');
        }
        weir_value item = weir_items_get(&items, i);
        weir_cast_print(out, type->item, &item);
    }
    weir_text_add_byte(out, type->key ? '}' : ']');
}

static void print_struct(weir_text *out, const weir_type *type, weir_bytes row) {
    const char *joint = "";
    weir_text_add_string(out, "Struct{");
    for (size_t i = 0; i < type->field_count && !out->failed; i++) {
        weir_value field = weir_row_get(type, row, i);
        if (field.is_null) continue;
        weir_text_add_string(out, joint);
        weir_text_add_string(out, type->fields[i].name);
        weir_text_add_byte(out, '=');
        weir_cast_print(out, type->fields[i].type, &field);
        joint = ",";
    }
    weir_text_add_byte(out, '}');
}

void weir_cast_print(weir_text *out, const weir_type *type, const weir_value *value) {
    char text[WEIR_PRINT_SIZE];
    switch (value->is_null ? WEIR_TYPE_NULL : type->kind) {
    case WEIR_TYPE_NULL: weir_text_add_string(out, "null"); break;
    case WEIR_TYPE_ARRAY:
    case WEIR_TYPE_MAP: print_collection(out, type, value->bytes); break;
    case WEIR_TYPE_STRUCT: print_struct(out, type, value->bytes); break;
    case WEIR_TYPE_TIMESTAMP:
        weir_text_add(out, text, weir_print_timestamp(text, value->integer));
        break;
    case WEIR_TYPE_TIME: /* without a fraction or seconds that are zero */
        weir_print_time(text, value->integer);
        weir_text_add(out, text, value->integer % 1000 ? 12 : value->integer % 60000 ? 8 : 5);
        break;
    default: weir_value_print(out, type, value);
    }
}

bool weir_parse_partial_timestamp(weir_scratch *scratch, weir_bytes text, int64_t *time_ms) {
    static const char defaults[] = "0000-01-01T00:00";
    if (weir_parse_timestamp(text, time_ms)) return true;
    size_t size = 0;
    while (size < text.size && size < sizeof defaults - 1 &&
           (weir_is_digit(defaults[size]) ? weir_is_digit(text.data[size])
                                          : text.data[size] == (uint8_t)defaults[size]))
        size++;
    char whole[sizeof defaults];
    memcpy(whole, defaults, sizeof whole);
    memcpy(whole, text.data, size);
    int32_t offset_s = 0;
    bool ends_a_part = size >= 4 && (!weir_is_digit(defaults[size]) || defaults[size - 1] == 'T');
    if (!ends_a_part || !weir_parse_timestamp(weir_bytes_text(whole), time_ms) ||
        (size < text.size &&
         (size <= 10 || !weir_parse_offset(weir_bytes_after(text, size), &offset_s))))
        return weir_value_refuse(scratch, weir_type_of(WEIR_TYPE_TIMESTAMP), text);
    *time_ms -= offset_s * 1000LL;
    return true;
}

int weir_parse_truth(weir_bytes text) {
    static const char *const words[] = {"FALSE", "TRUE", "NO", "YES", "0", "1"};
    for (int i = 0; i < 6 && text.size; i++) {
        size_t at = 0;
        while (at < text.size && words[i][at] && words[i][at] == weir_ascii_upper(text.data[at]))
            at++;
        if (at == text.size) return i % 2;
    }
    return -1;
}

static bool does_not_fit(weir_scratch *scratch, weir_bytes number, const weir_type *type) {
    return weir_scratch_reject(scratch, "%.*s does not fit %s", WEIR_EXCERPT(number),
                               WEIR_TYPE_TEXT(type));
}

static bool is_whole_number(weir_bytes text) {
    size_t at = text.size > 1 && (text.data[0] == '-' || text.data[0] == '+');
    while (at < text.size && weir_is_digit(text.data[at])) at++;
    return at && at == text.size;
}

/* Text that is not a number gives null. A number that is too large rejects the record, because a
 * null would hide a real value. */
static bool parse_number(weir_scratch *scratch, const weir_type *to, weir_bytes text,
                         weir_value *value) {
    bool fits = false;
    if (to->kind == WEIR_TYPE_DECIMAL)
        fits = weir_parse_decimal(text, to, WEIR_ROUND_HALF_UP, &value->decimal);
    else if (to->kind == WEIR_TYPE_DOUBLE)
        fits = weir_parse_double(text, &value->real) &&
               !(isinf(value->real) && weir_is_digit(text.data[text.size - 1]));
    else
        fits = weir_parse_integer(text, &value->integer) &&
               weir_integer_fits(to->kind, value->integer);
    if (fits) return true;
    double real = 0;
    bool is_number = to->kind < WEIR_TYPE_DECIMAL ? is_whole_number(text)
                                                  : weir_parse_double(text, &real) && !isnan(real);
    return is_number ? does_not_fit(scratch, text, to) : weir_value_refuse(scratch, to, text);
}

static bool cast_string(weir_scratch *scratch, const weir_type *to, weir_value *value) {
    weir_bytes text = weir_ascii_trim(value->bytes);
    bool valid = true;
    switch (to->kind) {
    case WEIR_TYPE_BOOLEAN:
        value->integer = weir_parse_truth(text);
        valid = value->integer >= 0;
        break;
    case WEIR_TYPE_TIME: valid = weir_parse_time(text, &value->integer); break;
    case WEIR_TYPE_TIMESTAMP: return weir_parse_partial_timestamp(scratch, text, &value->integer);
    case WEIR_TYPE_DATE:
        if (weir_parse_date(text, &value->integer)) return true;
        valid = text.size < 10 && weir_parse_partial_timestamp(scratch, text, &value->integer);
        value->integer = weir_floor_divide(value->integer, WEIR_DAY_MS);
        break;
    default: return parse_number(scratch, to, text, value);
    }
    return valid || weir_value_refuse(scratch, to, text);
}

static bool to_decimal(const weir_type *from, const weir_type *to, const weir_value *value,
                       weir_decimal *out) {
    if (from->kind == WEIR_TYPE_DOUBLE)
        return weir_decimal_from_double(value->real, to, WEIR_ROUND_HALF_UP, out);
    weir_decimal number = from->kind == WEIR_TYPE_DECIMAL ? value->decimal : value->integer;
    return weir_decimal_shift(number, to->scale - from->scale, WEIR_ROUND_HALF_UP, out) &&
           weir_decimal_fits(*out, to->precision);
}

/* Drops the fraction. */
static bool to_integer(const weir_type *from, int32_t to, const weir_value *value, int64_t *out) {
    weir_decimal whole = value->integer;
    if (from->kind == WEIR_TYPE_DOUBLE) {
        if (!(value->real >= -0x1p63 && value->real < 0x1p63)) return false;
        whole = (int64_t)value->real;
    }
    if (from->kind == WEIR_TYPE_DECIMAL &&
        !weir_decimal_shift(value->decimal, -from->scale, WEIR_ROUND_DOWN, &whole))
        return false;
    *out = (int64_t)whole;
    return *out == whole && weir_integer_fits(to, *out);
}

static bool cast_number(weir_scratch *scratch, const weir_type *from, const weir_type *to,
                        weir_value *value) {
    weir_value cast = {.decimal = 0};
    if (to->kind == WEIR_TYPE_DOUBLE) {
        value->real = from->kind == WEIR_TYPE_DECIMAL
                          ? weir_decimal_to_double(value->decimal, from->scale)
                          : (double)value->integer;
        return true;
    }
    if (to->kind == WEIR_TYPE_DECIMAL ? to_decimal(from, to, value, &cast.decimal)
                                      : to_integer(from, to->kind, value, &cast.integer))
        return weir_give(value, cast);
    char text[WEIR_PRINT_SIZE];
    return does_not_fit(
        scratch, weir_bytes_of(text, weir_print_fixed(text, from, value, WEIR_TIMES_ISO)), to);
}

static bool cast_time(weir_scratch *scratch, int32_t to, weir_value *value) {
    int64_t number = value->integer;
    if (to == WEIR_TYPE_TIMESTAMP)
        return weir_give(value, weir_integer_value(number * WEIR_DAY_MS));
    value->integer = to == WEIR_TYPE_DATE ? weir_floor_divide(number, WEIR_DAY_MS)
                                          : weir_floor_remainder(number, WEIR_DAY_MS);
    return weir_integer_fits(to, value->integer) ||
           weir_scratch_reject(scratch, "the timestamp is past the range of a DATE");
}

static weir_value *cast_items(weir_scratch *scratch, const weir_items *items, const weir_type *to) {
    weir_value *values = weir_items_unpack(scratch, items, 0);
    for (size_t i = 0; values && i < items->count; i++)
        if (!weir_cast(scratch, items->type, to, &values[i])) return NULL;
    return values;
}

static bool cast_collection(weir_scratch *scratch, const weir_type *from, const weir_type *to,
                            weir_value *value) {
    weir_items keys = {0};
    weir_items items = weir_array_items(from, value->bytes);
    if (from->key) weir_map_items(from, value->bytes, &keys, &items);
    const weir_value *values = cast_items(scratch, &items, to->item);
    if (!values) return false;
    if (!from->key) return weir_array_make(scratch, to, values, items.count, value);
    const weir_value *names = cast_items(scratch, &keys, to->key);
    return names && weir_map_make(scratch, to, names, values, items.count, value);
}

static bool cast_struct(weir_scratch *scratch, const weir_type *from, const weir_type *to,
                        weir_value *value) {
    weir_value *fields = weir_values_new(scratch, to->field_count);
    if (!fields) return false;
    for (size_t i = 0; i < to->field_count; i++) {
        int source = weir_type_find(from, to->fields[i].name);
        fields[i] =
            source < 0 ? weir_null_value() : weir_row_get(from, value->bytes, (size_t)source);
        if (source >= 0 &&
            !weir_cast(scratch, from->fields[source].type, to->fields[i].type, &fields[i]))
            return false;
    }
    return weir_struct_make(scratch, to, fields, value);
}

bool weir_cast(weir_scratch *scratch, const weir_type *from, const weir_type *to,
               weir_value *value) {
    bool has_parameters = to->kind == WEIR_TYPE_DECIMAL || weir_kind_is_nested(to->kind);
    if (value->is_null || (from->kind == to->kind && !has_parameters)) return true;
    if (from->kind == WEIR_TYPE_STRING) return cast_string(scratch, to, value);
    if (to->kind == WEIR_TYPE_STRING) {
        weir_text text = weir_text_on(scratch);
        weir_cast_print(&text, from, value);
        value->bytes = weir_text_bytes(&text);
        return !text.failed;
    }
    if (to->kind == WEIR_TYPE_STRUCT) return cast_struct(scratch, from, to, value);
    if (to->item) return cast_collection(scratch, from, to, value);
    if (weir_kind_is_time(to->kind)) return cast_time(scratch, to->kind, value);
    return cast_number(scratch, from, to, value);
}

static bool run_cast(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    return weir_expr_run(expr->args[0], eval, out) &&
           weir_cast(&eval->scratch, expr->args[0]->type, expr->type, out);
}

static const char *other_way(int32_t from, int32_t to) {
    if (from == WEIR_TYPE_BYTES) return "FROM_BYTES makes a STRING of BYTES";
    if (to == WEIR_TYPE_BYTES) return "TO_BYTES makes BYTES of a STRING";
    if (weir_kind_is_number(from) && weir_kind_is_time(to))
        return "FROM_UNIXTIME makes a TIMESTAMP of a number, and FROM_DAYS a DATE";
    if (weir_kind_is_time(from) && weir_kind_is_number(to))
        return "UNIX_TIMESTAMP makes a number of a TIMESTAMP, and UNIX_DATE of a DATE";
    return from == WEIR_TYPE_BOOLEAN ? "use CASE WHEN ... THEN 1 ELSE 0 END" : NULL;
}

const weir_expr *weir_node_cast(weir_compiler *compiler, const weir_expr *expr,
                                const weir_type *type, const weir_ast *at) {
    if (!expr || !weir_node_type(compiler, at, type)) return NULL;
    if (!weir_can_cast(expr->type, type)) {
        const char *help = other_way(expr->type->kind, type->kind);
        weir_diag_error(compiler->diag, at->span, "cast of %s to %s is not supported",
                        WEIR_TYPE_TEXT(expr->type), WEIR_TYPE_TEXT(type));
        return help ? weir_diag_help(compiler->diag, "%s", help) : NULL;
    }
    weir_expr *node = weir_node_new(compiler, at, 1);
    if (!node) return NULL;
    bool unchanged = weir_type_equal(expr->type, type) ||
                     (expr->type->kind == WEIR_TYPE_INT && type->kind == WEIR_TYPE_BIGINT);
    if (unchanged && weir_node_is(expr, WEIR_AST_REF)) { /* a column read needs no second step */
        *node = *expr;
        node->type = type;
        return node;
    }
    node->args[0] = expr;
    return weir_node_finish(compiler, node, type, run_cast);
}
