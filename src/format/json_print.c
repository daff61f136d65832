/* Prints strings, trees and SQL values as JSON without spaces. json.h declares these functions. */
#include "format/convert.h"
#include "format/json_scan.h"
#include "format/row.h"

#include <math.h>

/* Adds the character at `at`, which is not plain, and returns its length. */
static size_t print_odd(weir_text *out, const uint8_t *at, const uint8_t *end) {
    static const char meanings[] = "\"\\\b\f\n\r\t";
    static const char letters[] = "\"\\bfnrt";
    static const char hex[] = "0123456789ABCDEF";
    if (*at >= 0x80) {
        size_t length = weir_utf8_length(at, end);
        weir_text_add(out, length ? (const void *)at : "\xef\xbf\xbd", length ? length : 3);
        return length ? length : 1;
    }
    const char *meaning = memchr(meanings, *at, sizeof meanings - 1);
    if (meaning)
        weir_text_add(out, (char[]){'\\', letters[meaning - meanings]}, 2);
    else
        weir_text_add(out, (char[]){'\\', 'u', '0', '0', hex[*at >> 4], hex[*at & 15]}, 6);
    return 1;
}

void weir_json_print_string(weir_text *out, weir_bytes string) {
    weir_text_add_byte(out, '"');
    for (size_t done = 0; done < string.size && !out->failed;) {
        const uint8_t *at = string.data + done;
        const uint8_t *end = string.data + string.size;
        size_t plain = (size_t)(weir_json_plain_end(at, end) - at);
        weir_text_add(out, at, plain);
        done += plain;
        if (done < string.size) done += print_odd(out, at + plain, end);
    }
    weir_text_add_byte(out, '"');
}

static void print_name(weir_text *out, weir_bytes name) {
    weir_json_print_string(out, name);
    weir_text_add_byte(out, ':');
}

void weir_json_print(weir_text *out, const weir_json *json) {
    bool is_object = json->kind == WEIR_JSON_OBJECT;
    if (json->kind == WEIR_JSON_STRING) {
        weir_json_print_string(out, json->text);
    } else if (!is_object && json->kind != WEIR_JSON_ARRAY) {
        weir_text_add(out, json->text.data, json->text.size);
    } else {
        weir_text_add_byte(out, is_object ? '{' : '[');
        for (const weir_json *child = json->first; child; child = child->next) {
            if (is_object) print_name(out, child->name);
            weir_json_print(out, child);
            if (child->next) weir_text_add_byte(out, ',');
        }
        weir_text_add_byte(out, is_object ? '}' : ']');
    }
}

static void print_array(weir_text *out, const weir_type *type, weir_bytes array,
                        weir_time_style times) {
    weir_items items = weir_array_items(type, array);
    weir_text_add_byte(out, '[');
    for (size_t i = 0; i < items.count && !out->failed; i++) {
        weir_value item = weir_items_get(&items, i);
        if (i) weir_text_add_byte(out, ',');
        weir_json_print_value(out, type->item, &item, times);
    }
    weir_text_add_byte(out, ']');
}

static void print_map(weir_text *out, const weir_type *type, weir_bytes map,
                      weir_time_style times) {
    weir_items keys;
    weir_items values;
    weir_map_items(type, map, &keys, &values);
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < keys.count && !out->failed; i++) {
        weir_value key = weir_items_get(&keys, i);
        weir_value value = weir_items_get(&values, i);
        if (i) weir_text_add_byte(out, ',');
        if (key.is_null) {
            key.bytes = weir_bytes_text("null");
        } else if (type->key->kind != WEIR_TYPE_STRING) {
            weir_text name = weir_text_on(out->scratch);
            weir_value_print(&name, type->key, &key);
            out->failed |= name.failed;
            key.bytes = weir_text_bytes(&name);
        }
        print_name(out, key.bytes);
        weir_json_print_value(out, type->item, &value, times);
    }
    weir_text_add_byte(out, '}');
}

static void print_struct(weir_text *out, const weir_type *type, weir_bytes row,
                         weir_time_style times) {
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < type->field_count && !out->failed; i++) {
        const weir_field *field = &type->fields[i];
        weir_value value = weir_row_get(type, row, i);
        if (i) weir_text_add_byte(out, ',');
        print_name(out, weir_bytes_of(field->name, field->name_size));
        weir_json_print_value(out, field->type, &value, times);
    }
    weir_text_add_byte(out, '}');
}

static void print_fixed(weir_text *out, const weir_type *type, const weir_value *value,
                        weir_time_style times) {
    char *at = (char *)weir_text_reserve(out, WEIR_PRINT_SIZE + 2);
    if (!at) return;
    bool quoted = type->kind == WEIR_TYPE_DOUBLE
                      ? !isfinite(value->real)
                      : times == WEIR_TIMES_ISO && weir_kind_is_time(type->kind);
    *at = '"';
    size_t size = quoted + weir_print_fixed(at + quoted, type, value, times);
    at[size] = '"';
    out->size += size + quoted;
}

void weir_value_print(weir_text *out, const weir_type *type, const weir_value *value) {
    if (type->kind == WEIR_TYPE_STRING) {
        weir_text_add(out, value->bytes.data, value->bytes.size);
    } else if (type->kind == WEIR_TYPE_BYTES) {
        weir_base64_encode(out, value->bytes);
    } else if (weir_kind_is_nested(type->kind)) {
        weir_json_print_value(out, type, value, WEIR_TIMES_ISO);
    } else {
        char *at = (char *)weir_text_reserve(out, WEIR_PRINT_SIZE);
        if (at) out->size += weir_print_fixed(at, type, value, WEIR_TIMES_ISO);
    }
}

void weir_json_print_value(weir_text *out, const weir_type *type, const weir_value *value,
                           weir_time_style times) {
    switch (value->is_null ? WEIR_TYPE_NULL : type->kind) {
    case WEIR_TYPE_NULL: weir_text_add(out, "null", 4); break;
    case WEIR_TYPE_STRING: weir_json_print_string(out, value->bytes); break;
    case WEIR_TYPE_BYTES:
        weir_text_add_byte(out, '"');
        weir_base64_encode(out, value->bytes);
        weir_text_add_byte(out, '"');
        break;
    case WEIR_TYPE_ARRAY: print_array(out, type, value->bytes, times); break;
    case WEIR_TYPE_MAP: print_map(out, type, value->bytes, times); break;
    case WEIR_TYPE_STRUCT: print_struct(out, type, value->bytes, times); break;
    default: print_fixed(out, type, value, times);
    }
}
