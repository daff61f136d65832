#include "format/json_read.h"

#include "format/convert.h"
#include "format/row.h"

#include <utf8proc.h>

static int32_t take_character(weir_bytes *text, bool upper) {
    int32_t character = text->data[0];
    utf8proc_ssize_t length = 1;
    if (character >= 0x80)
        length = utf8proc_iterate(text->data, (utf8proc_ssize_t)text->size, &character);
    *text = weir_view_from(*text, length > 0 ? (size_t)length : 1);
    if (!upper) return character;
    return character < 0x80 ? weir_ascii_upper(character) : utf8proc_toupper(character);
}

static bool matches_by_case(weir_bytes name, weir_bytes field, bool any_case) {
    while (name.size && field.size)
        if (take_character(&name, true) != take_character(&field, any_case)) return false;
    return !name.size && !field.size;
}

weir_match_quality weir_json_match(const weir_type *type, weir_bytes name, bool for_files,
                                   size_t *index) {
    weir_match_quality quality = WEIR_MATCH_NONE;
    for (size_t i = 0; i < type->field_count; i++) {
        weir_bytes field = weir_view(type->fields[i].name, type->fields[i].name_size);
        if (weir_view_equal(name, field)) {
            *index = i;
            return WEIR_MATCH_EXACT;
        }
        if (quality || !matches_by_case(name, field, for_files)) continue;
        *index = i;
        quality = WEIR_MATCH_BY_CASE;
    }
    return quality;
}

static bool read_array(weir_scan *scan, const weir_type *type, weir_value *out) {
    weir_values items = {0};
    bool more = false;
    if (!weir_scan_open(scan, ']', &more)) return false;
    while (more) {
        weir_value item;
        if (!weir_json_read(scan, type->item, &item))
            return weir_scratch_prefix(scan->scratch, "item %zu: ", items.count + 1);
        if (!weir_values_add(scan->scratch, &items, item) || !weir_scan_next(scan, ']', &more))
            return false;
    }
    return weir_array_make(scan->scratch, type, items.items, items.count, out);
}

static bool read_map(weir_scan *scan, const weir_type *type, weir_value *out) {
    weir_values keys = {0};
    weir_values values = {0};
    bool more = false;
    if (!weir_scan_open(scan, '}', &more)) return false;
    while (more) {
        weir_bytes name;
        weir_value key;
        weir_value value;
        if (!weir_scan_name(scan, &name) || !weir_value_parse(scan->scratch, type->key, name, &key))
            return false;
        if (!weir_json_read(scan, type->item, &value))
            return weir_scratch_prefix(scan->scratch, "key \"%.*s\": ", WEIR_EXCERPT(name));
        if (!weir_values_add(scan->scratch, &keys, key) ||
            !weir_values_add(scan->scratch, &values, value) || !weir_scan_next(scan, '}', &more))
            return false;
    }
    return weir_map_make(scan->scratch, type, keys.items, values.items, keys.count, out);
}

static bool read_struct(weir_scan *scan, const weir_type *type, weir_value *out) {
    weir_value *fields = weir_values_new(scan->scratch, type->field_count);
    uint8_t *qualities = weir_scratch_alloc(scan->scratch, type->field_count);
    bool more = false;
    if (!fields || !qualities || !weir_scan_open(scan, '}', &more)) return false;
    for (size_t i = 0; i < type->field_count; i++) fields[i] = weir_null_value();
    memset(qualities, WEIR_MATCH_BY_CASE, type->field_count);
    while (more) {
        weir_bytes name;
        size_t i = 0;
        if (!weir_scan_name(scan, &name)) return false;
        weir_match_quality quality = weir_json_match(type, name, scan->for_files, &i);
        if (quality && quality >= qualities[i]) {
            qualities[i] = (uint8_t)quality;
            if (!weir_json_read(scan, type->fields[i].type, &fields[i]))
                return weir_scratch_prefix(scan->scratch, "field %s: ", type->fields[i].name);
        } else if (!weir_scan_skip(scan)) {
            return false;
        }
        if (!weir_scan_next(scan, '}', &more)) return false;
    }
    return weir_struct_make(scan->scratch, type, fields, out);
}

/* The dialect gives a STRING the JSON of an object, but shows an array as Java shows a list. */
static void print_as_list(weir_text *out, const weir_json *json) {
    if (json->kind == WEIR_JSON_OBJECT) {
        weir_json_print(out, json);
    } else if (json->kind != WEIR_JSON_ARRAY) {
        weir_text_add(out, json->text.data, json->text.size);
    } else {
        weir_text_add_byte(out, '[');
        for (const weir_json *item = json->first; item; item = item->next) {
            print_as_list(out, item);
            if (item->next) weir_text_add_string(out, ", ");
        }
        weir_text_add_byte(out, ']');
    }
}

static bool read_as_string(weir_scan *scan, weir_value *out) {
    const weir_json *json = weir_scan_tree(scan);
    if (!json) return false;
    weir_text text = weir_text_on(scan->scratch);
    if (scan->for_files)
        weir_json_print(&text, json);
    else
        print_as_list(&text, json);
    *out = weir_bytes_value(weir_text_bytes(&text));
    return !text.failed;
}

static bool read_nested(weir_scan *scan, const weir_type *type, bool is_object, weir_value *out) {
    if (type->kind == WEIR_TYPE_STRING) return read_as_string(scan, out);
    if (type->kind == WEIR_TYPE_ARRAY && !is_object) return read_array(scan, type, out);
    if (type->kind == WEIR_TYPE_MAP && is_object) return read_map(scan, type, out);
    if (type->kind == WEIR_TYPE_STRUCT && is_object) return read_struct(scan, type, out);
    return weir_scratch_fail(scan->scratch, "a JSON %s is not a valid %s",
                             is_object ? "object" : "array", WEIR_TYPE_TEXT(type));
}

/* On a topic the dialect drops a fraction. Unlike the dialect, a number never wraps around. */
static bool read_whole_number(const weir_scan *scan, int32_t kind, weir_bytes text,
                              weir_value *out) {
    static const weir_type whole = {.kind = WEIR_TYPE_DECIMAL, .precision = WEIR_DECIMAL_DIGITS};
    weir_rounding rounding = scan->for_files ? WEIR_ROUND_EXACT : WEIR_ROUND_DOWN;
    weir_decimal number = 0;
    if (!weir_parse_decimal(text, &whole, rounding, &number)) return false;
    *out = weir_integer_value((int64_t)number);
    return out->integer == number && weir_integer_fits(kind, out->integer);
}

static bool convert_scalar(weir_scan *scan, const weir_type *type, weir_json_kind kind,
                           weir_bytes text, weir_value *out) {
    bool is_number = kind == WEIR_JSON_NUMBER;
    bool is_string = kind == WEIR_JSON_STRING;
    bool allowed = false;
    switch (type->kind) {
    case WEIR_TYPE_STRING: *out = weir_bytes_value(text); return true;
    case WEIR_TYPE_BOOLEAN: allowed = !is_string || scan->for_files; break;
    case WEIR_TYPE_DOUBLE:
    case WEIR_TYPE_DECIMAL: allowed = true; break;
    case WEIR_TYPE_BYTES: allowed = is_string; break;
    default:
        if (is_number && read_whole_number(scan, type->kind, text, out)) return true;
        allowed = is_string && !weir_kind_is_nested(type->kind);
    }
    if (allowed) return weir_value_parse(scan->scratch, type, text, out);
    return weir_value_refuse(scan->scratch, type, text);
}

bool weir_json_read(weir_scan *scan, const weir_type *type, weir_value *out) {
    uint8_t first = weir_scan_peek(scan);
    if (first == '{' || first == '[') return read_nested(scan, type, first == '{', out);
    const uint8_t *start = scan->at;
    weir_json_kind kind = WEIR_JSON_NULL;
    weir_bytes text;
    if (!weir_scan_scalar(scan, &kind, &text)) return false;
    *out = weir_null_value();
    if (kind == WEIR_JSON_NULL || convert_scalar(scan, type, kind, text, out)) return true;
    scan->at = start;
    return false;
}
