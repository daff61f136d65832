#include "format/json_read.h"

#include "format/convert.h"
#include "format/names.h"
#include "format/row.h"

/* One value that is being read. */
typedef struct reading {
    weir_scan *scan;
    const weir_json_context *context;
    const weir_type *type;
    size_t part;
    weir_value *out;
} reading;

/* Half of a surrogate pair is no character, and to replace it could make two keys equal. */
static bool check_characters(weir_scan *scan) {
    return !scan->lost_character ||
           weir_scratch_fail(scan->scratch, "the text has half of a \\u surrogate pair");
}

static bool read_item(const reading *r, weir_value *out) {
    return weir_json_read(r->scan, r->context, r->type->item, weir_item_part(r->type, r->part),
                          out);
}

static bool read_array(const reading *r) {
    weir_scan *scan = r->scan;
    weir_values items = {0};
    bool more = false;
    if (!weir_scan_open(scan, ']', &more)) return false;
    while (more) {
        weir_value item;
        if (!read_item(r, &item))
            return weir_scratch_prefix(scan->scratch, "item %zu: ", items.count + 1);
        if (!weir_values_add(scan->scratch, &items, item) || !weir_scan_next(scan, ']', &more))
            return false;
    }
    return weir_array_make(scan->scratch, r->type, items.items, items.count, r->out);
}

static bool read_map(const reading *r) {
    weir_scan *scan = r->scan;
    weir_values keys = {0};
    weir_values values = {0};
    bool more = false;
    if (!weir_scan_open(scan, '}', &more)) return false;
    while (more) {
        weir_bytes name;
        weir_value key;
        weir_value value;
        if (!weir_scan_name(scan, &name) || !check_characters(scan) ||
            !weir_value_parse(scan->scratch, r->type->key, name, &key))
            return false;
        if (!read_item(r, &value))
            return weir_scratch_prefix(scan->scratch, "key \"%.*s\": ", WEIR_EXCERPT(name));
        if (!weir_values_add(scan->scratch, &keys, key) ||
            !weir_values_add(scan->scratch, &values, value) || !weir_scan_next(scan, '}', &more))
            return false;
    }
    return weir_map_make(scan->scratch, r->type, keys.items, values.items, keys.count, r->out);
}

static bool read_struct(const reading *r) {
    weir_scan *scan = r->scan;
    const weir_type *type = r->type;
    weir_seen_fields *seen_fields = r->context->seen_fields;
    weir_value *fields = weir_values_new(scan->scratch, type->field_count);
    uint8_t *qualities = weir_scratch_alloc(scan->scratch, type->field_count);
    bool more = false;
    if (!fields || !qualities || !weir_scan_open(scan, '}', &more)) return false;
    bool is_first = more && weir_seen_fields_mark(seen_fields, r->part, WEIR_FIELD_ENTERED);
    for (size_t i = 0; i < type->field_count; i++) fields[i] = weir_null_value();
    memset(qualities, WEIR_MATCH_BY_CASE, type->field_count);
    while (more) {
        weir_bytes name;
        size_t i = 0;
        if (!weir_scan_name(scan, &name)) return false;
        weir_match_quality quality = weir_type_match(type, name, &i);
        if (quality && quality >= qualities[i]) {
            const weir_field *field = &type->fields[i];
            qualities[i] = (uint8_t)quality;
            weir_seen_fields_mark(seen_fields, r->part + field->part, WEIR_FIELD_SEEN);
            if (!weir_json_read(scan, r->context, field->type, r->part + field->part, &fields[i]))
                return weir_scratch_prefix(scan->scratch, "field %s: ", field->name);
        } else {
            if (is_first && !quality) weir_seen_fields_add_undeclared(seen_fields, name);
            if (!weir_scan_skip(scan)) return false;
        }
        scan->lost_character = false;
        if (!weir_scan_next(scan, '}', &more)) return false;
    }
    return weir_struct_make(scan->scratch, type, fields, r->out);
}

static bool read_as_string(const reading *r) {
    const weir_json *json = weir_scan_tree(r->scan);
    if (!json || !check_characters(r->scan)) return false;
    weir_text text = weir_text_on(r->scan->scratch);
    weir_json_print(&text, json);
    *r->out = weir_bytes_value(weir_text_bytes(&text));
    return !text.failed;
}

static bool read_base64_decimal(const reading *r, weir_bytes base64, int32_t scale) {
    weir_bytes digits;
    return weir_connect_decimal(r->scan->scratch, base64, scale, &digits) &&
           weir_value_read(r->scan->scratch, r->type, digits, false, NULL, r->out);
}

static bool read_nested(const reading *r, bool is_object) {
    int32_t kind = r->type->kind;
    if (kind == WEIR_TYPE_STRING) return read_as_string(r);
    if (kind == WEIR_TYPE_ARRAY && !is_object) return read_array(r);
    if (kind == WEIR_TYPE_MAP && is_object) return read_map(r);
    if (kind == WEIR_TYPE_STRUCT && is_object) return read_struct(r);
    if (weir_kind_is_number(kind) && is_object) {
        const uint8_t *start = r->scan->at;
        const weir_json *json = weir_scan_tree(r->scan);
        weir_bytes base64;
        int32_t scale = 0;
        if (!json) return false;
        if (weir_connect_is_scaled(json, &base64, &scale))
            return read_base64_decimal(r, base64, scale);
        r->scan->at = start;
    }
    return weir_scratch_fail(r->scan->scratch, "a JSON %s is not a valid %s",
                             is_object ? "object" : "array", WEIR_TYPE_TEXT(r->type));
}

static bool convert_scalar(const reading *r, bool is_string, weir_bytes text) {
    weir_scratch *scratch = r->scan->scratch;
    const weir_logical_type *logical = r->context->logical_types;
    int32_t kind = r->type->kind;
    int64_t number = 0;
    if (logical) logical += r->part;
    if (logical && logical->kind == WEIR_TYPE_DECIMAL && is_string &&
        (weir_kind_is_number(kind) || kind == WEIR_TYPE_STRING))
        return read_base64_decimal(r, text, logical->scale);
    if (logical && weir_kind_is_time(logical->kind) && weir_kind_is_time(kind) &&
        weir_parse_integer(text, &number)) {
        *r->out = weir_integer_value(0);
        return weir_connect_time(*logical, number, kind, &r->out->integer) ||
               weir_value_refuse(scratch, r->type, text);
    }
    if (weir_kind_is_nested(kind)) return weir_value_refuse(scratch, r->type, text);
    if (kind != WEIR_TYPE_STRING)
        return weir_value_read(scratch, r->type, text, is_string, r->context->conventions, r->out);
    *r->out = weir_bytes_value(text);
    return check_characters(r->scan);
}

bool weir_json_read(weir_scan *scan, const weir_json_context *context, const weir_type *type,
                    size_t part, weir_value *out) {
    reading r = {scan, context, type, part, out};
    uint8_t first = weir_scan_peek(scan);
    scan->lost_character = false;
    if (first == '{' || first == '[') return read_nested(&r, first == '{');
    const uint8_t *start = scan->at;
    weir_json_kind kind = WEIR_JSON_NULL;
    weir_bytes text;
    if (!weir_scan_scalar(scan, &kind, &text)) return false;
    *out = weir_null_value();
    if (kind == WEIR_JSON_NULL || convert_scalar(&r, kind == WEIR_JSON_STRING, text)) return true;
    scan->at = start;
    return false;
}

bool weir_json_read_text(weir_scratch *scratch, const weir_conventions *conventions,
                         const weir_type *type, weir_bytes text, weir_value *out) {
    weir_scan scan = weir_scan_on(scratch, text);
    return weir_json_read(&scan, &(weir_json_context){.conventions = conventions}, type, 0, out) &&
           weir_scan_finish(&scan);
}

bool weir_value_parse(weir_scratch *scratch, const weir_type *type, weir_bytes text,
                      weir_value *out) {
    return weir_kind_is_nested(type->kind) ? weir_json_read_text(scratch, NULL, type, text, out)
                                           : weir_flat_value_parse(scratch, type, text, out);
}
