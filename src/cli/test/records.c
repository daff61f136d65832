/* Converts between the JSON in which a case spells keys and values, and their bytes in a topic's
 * format. It does not use Weir's codecs, because those are part of what a case tests. */
#include "cli/test/test.h"
#include "format/convert.h"

/* The key or the value of a topic's messages. */
typedef struct side {
    const char *format; /* NULL if there is nothing in it */
    int32_t kind;       /* of its last column */
} side;

static side side_of(const weir_sql_relation *relation, int32_t role) {
    side found = {role == WEIR_COLUMN_KEY ? NULL : relation->value_format, WEIR_TYPE_STRING};
    for (size_t i = 0; i < relation->column_count; i++) {
        if (relation->columns[i]->role != role) continue;
        found.format = role == WEIR_COLUMN_KEY ? relation->key_format : relation->value_format;
        found.kind = relation->columns[i]->type->kind;
    }
    return found;
}

static bool is_json(side s) {
    return s.format && strcmp(s.format, "JSON") == 0;
}

/* The size of the big-endian number that it holds; 0 if it holds none. */
static size_t number_size(side s) {
    if (!s.format || strcmp(s.format, "KAFKA") != 0 || weir_kind_is_variable(s.kind)) return 0;
    return weir_place_size(s.kind);
}

bool weir_test_integer(const weir_json *json, int64_t *out) {
    return json && json->kind == WEIR_JSON_NUMBER && weir_parse_integer(json->text, out);
}

/* ---- Inputs ---- */

static void add_big_endian(weir_text *out, int64_t number, size_t size) {
    while (size--) weir_text_add_byte(out, (uint8_t)((uint64_t)number >> 8 * size));
}

static bool encode(weir_test_case *test, side s, const weir_json *item, weir_text *out) {
    size_t size = number_size(s);
    if (is_json(s)) {
        weir_json_print(out, item);
    } else if (!size) {
        weir_text_add(out, item->text.data, item->text.size);
    } else {
        weir_value number = {0};
        bool fits = s.kind == WEIR_TYPE_DOUBLE ? weir_parse_double(item->text, &number.real)
                                               : weir_parse_integer(item->text, &number.integer);
        if (!fits || (size == 4 && (number.integer < INT32_MIN || number.integer > INT32_MAX)))
            return weir_test_fail(test, "the input %s is not a KAFKA %s",
                                  weir_excerpt(item->source).text, weir_kind_name(s.kind));
        add_big_endian(out, number.integer, size);
    }
    return true;
}

static bool encode_window(weir_test_case *test, const weir_json *window, weir_text *key) {
    const weir_json *type = weir_json_get(window, "type");
    int64_t start = 0;
    int64_t end = 0;
    if (!type || !weir_test_integer(weir_json_get(window, "start"), &start) ||
        !weir_test_integer(weir_json_get(window, "end"), &end))
        return weir_test_fail(test, "a window needs a start, an end and a type");
    bool is_session = weir_is_word(type->text, "session");
    if (!is_session && !weir_is_word(type->text, "time"))
        return weir_test_fail(test, "a window's type is 'time' or 'session', not %s",
                              weir_excerpt(type->source).text);
    if (is_session) add_big_endian(key, end, 8);
    add_big_endian(key, start, 8);
    return true;
}

static bool encode_headers(weir_test_case *test, const weir_json *list, weir_buf *out) {
    weir_buf_clear(out);
    for (const weir_json *header = list ? list->first : NULL; header; header = header->next) {
        const weir_json *key = weir_json_get(header, "key");
        const weir_json *text = weir_json_get(header, "value");
        weir_bytes value = {0};
        if (!key || (text && text->kind != WEIR_JSON_NULL &&
                     !weir_base64_decode(test->scratch, text->text, &value)))
            return weir_test_fail(test, "a header needs a key, and a value in base64 or null");
        weir_headers_append(out, &key->text, &value);
    }
    return true;
}

static bool is_given(const weir_json *item) {
    return item && item->kind != WEIR_JSON_NULL;
}

bool weir_test_encode(weir_test_case *test, const weir_sql_relation *relation,
                      const weir_json *input, weir_buf *headers, weir_record *message) {
    const weir_json *key = weir_json_get(input, "key");
    const weir_json *value = weir_json_get(input, "value");
    const weir_json *window = weir_json_get(input, "window");
    const weir_json *time = weir_json_get(input, "timestamp");
    weir_text key_bytes = weir_text_on(test->scratch);
    weir_text value_bytes = weir_text_on(test->scratch);
    *message =
        (weir_record){.struct_size = sizeof *message, .topic = relation->topic, .offset = -1};
    if (time && !weir_test_integer(time, &message->timestamp_ms))
        return weir_test_fail(test, "a timestamp is a whole number of milliseconds");
    if ((is_given(key) && !encode(test, side_of(relation, WEIR_COLUMN_KEY), key, &key_bytes)) ||
        (window && !encode_window(test, window, &key_bytes)) ||
        (is_given(value) &&
         !encode(test, side_of(relation, WEIR_COLUMN_VALUE), value, &value_bytes)) ||
        !encode_headers(test, weir_json_get(input, "headers"), headers))
        return false;
    if (key_bytes.failed || value_bytes.failed || weir_buf_status(headers) != WEIR_OK)
        return weir_test_fail(test, "the case does not fit in memory");
    if (is_given(key)) message->key = weir_text_bytes(&key_bytes);
    if (is_given(value)) message->value = weir_text_bytes(&value_bytes);
    if (weir_buf_size(headers)) message->headers = weir_buf_bytes(headers);
    return true;
}

/* ---- Outputs ---- */

static int64_t load_big_endian(const uint8_t *at, size_t size) {
    uint64_t number = at[0] & 0x80 ? UINT64_MAX : 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | at[i];
    return (int64_t)number;
}

static const weir_json *parse(weir_text *text) {
    return text->failed ? NULL : weir_json_parse(text->scratch, weir_text_bytes(text), NULL);
}

static const weir_json *decode(weir_test_case *test, side s, weir_bytes bytes) {
    weir_text text = weir_text_on(test->scratch);
    if (!bytes.data) {
        weir_text_add_string(&text, "null");
    } else if (is_json(s)) {
        weir_text_add(&text, bytes.data, bytes.size);
    } else if (bytes.size && bytes.size == number_size(s)) {
        weir_value number = weir_integer_value(load_big_endian(bytes.data, bytes.size));
        weir_json_print_value(&text, weir_type_of(s.kind), &number, WEIR_TIMES_NUMERIC);
    } else {
        weir_json_print_string(&text, bytes);
    }
    return parse(&text);
}

static const weir_json *decode_headers(weir_test_case *test, weir_bytes headers) {
    weir_text text = weir_text_on(test->scratch);
    weir_bytes name;
    weir_bytes value;
    weir_text_add_byte(&text, '[');
    while (weir_headers_next(&headers, &name, &value)) {
        weir_text_add_string(&text, text.size > 1 ? ",{\"key\":" : "{\"key\":");
        weir_json_print_string(&text, name);
        weir_text_add_string(&text, ",\"value\":");
        weir_value bytes = weir_bytes_value(value);
        weir_json_print_value(&text, weir_type_of(WEIR_TYPE_BYTES), &bytes, WEIR_TIMES_NUMERIC);
        weir_text_add_byte(&text, '}');
    }
    weir_text_add_byte(&text, ']');
    return parse(&text);
}

/* Takes the window off the end of `*key`, as a consumer of the topic would. */
static void decode_window(const weir_sql_relation *relation, weir_bytes *key,
                          weir_test_record *out) {
    size_t size = relation->window == WEIR_WINDOW_SESSION ? 16 : 8;
    if (!relation->window || key->size < size) return;
    key->size -= size;
    out->window = relation->window;
    out->window_start_ms = load_big_endian(key->data + key->size + size - 8, 8);
    if (size == 16)
        out->window_end_ms = load_big_endian(key->data + key->size, 8);
    else if (__builtin_add_overflow(out->window_start_ms, relation->window_ms, &out->window_end_ms))
        out->window_end_ms = INT64_MAX;
}

bool weir_test_collect(weir_test_case *test, const weir_sql_relation *relation,
                       const weir_record *message) {
    weir_test_record *out = WEIR_POOL_NEW(&test->scratch->pool, weir_test_record, 1);
    if (!out) return weir_test_fail(test, "out of memory");
    side key = side_of(relation, WEIR_COLUMN_KEY);
    side value = side_of(relation, WEIR_COLUMN_VALUE);
    weir_bytes key_bytes = message->key;
    decode_window(relation, &key_bytes, out);
    out->topic = relation->topic;
    out->timestamp_ms = message->timestamp_ms;
    out->key = decode(test, key, key_bytes);
    out->value = decode(test, value, message->value);
    out->headers = decode_headers(test, message->headers);
    out->key_is_text = !is_json(key) && !number_size(key);
    out->value_is_text = !is_json(value) && !number_size(value);
    if (!out->key || !out->value || !out->headers)
        return weir_test_fail(test, "cannot read an output of %s: %s", relation->topic,
                              test->scratch->message);
    *test->last_output = out;
    test->last_output = &out->next;
    return true;
}
