/* JSON: an object with a member per column, or one bare value.
 * Producers write members in the same order each time. So each name that has been seen remembers
 * which came after it, and the next name is usually known after one comparison of raw bytes. */
#include "format/convert.h"
#include "format/format.h"
#include "format/json_read.h"

enum { NAME_WORDS = 6, SPARE_NAMES = 64, STRAY_NAME_SIZE = 200 };

typedef struct known_name {
    uint64_t spelling[NAME_WORDS]; /* as written, from the opening quote to the colon */
    uint64_t masks[2];             /* the bytes of the first two words that it fills */
    size_t size;
    struct known_name *next;
    size_t column;
    weir_match_quality quality;
} known_name;

typedef struct json_codec {
    known_name start; /* its `next` is the first name of a row; it matches nothing itself */
    known_name *names;
    size_t name_count, name_capacity;
    uint8_t *qualities; /* per column: of the member that it was read from in this row */
    weir_bytes *labels; /* per column: what is written before its value */
} json_codec;

static bool has_other_keys(const weir_type *type) {
    for (size_t i = 0; i < type->field_count; i++)
        if (has_other_keys(type->fields[i].type)) return true;
    if (type->key && type->key->kind != WEIR_TYPE_STRING) return true;
    return type->item && has_other_keys(type->item);
}

static bool check(const weir_encoding *encoding, weir_scratch *scratch) {
    const weir_type *columns = encoding->columns;
    for (size_t i = 0; i < columns->field_count && !encoding->for_files; i++)
        if (has_other_keys(columns->fields[i].type))
            return weir_scratch_fail(
                scratch, "JSON only supports MAP types with STRING keys, and %s is %s",
                columns->fields[i].name, WEIR_TYPE_TEXT(columns->fields[i].type));
    return true;
}

static bool make_label(weir_codec *codec, size_t column, weir_bytes *label) {
    weir_text text = weir_text_on(&codec->writing);
    if (column) weir_text_add_byte(&text, ',');
    weir_json_print_string(&text, weir_view_of(codec->encoding.columns->fields[column].name));
    weir_text_add_byte(&text, ':');
    *label = weir_view(weir_pool_text(&codec->pool, text.data, text.size), text.size);
    return label->data && !text.failed;
}

static bool open_codec(weir_codec *codec) {
    size_t count = codec->encoding.columns->field_count;
    json_codec *json = codec->own = WEIR_POOL_NEW(&codec->pool, json_codec, 1);
    if (!json) return false;
    json->start = (known_name){.size = SIZE_MAX, .next = &json->start};
    json->name_capacity = codec->encoding.bare ? 0 : count + SPARE_NAMES;
    json->qualities = WEIR_POOL_NEW(&codec->pool, uint8_t, count);
    json->labels = WEIR_POOL_NEW(&codec->pool, weir_bytes, count);
    if (!json->qualities || !json->labels) return false;
    for (size_t i = 0; i < count; i++)
        if (!make_label(codec, i, &json->labels[i])) return false;
    return true;
}

static inline bool comes_next(const weir_scan *scan, const known_name *name) {
    size_t left = (size_t)(scan->end - scan->at);
    uint64_t words[2];
    if (name->size > sizeof words || left < sizeof words)
        return name->size <= left && memcmp(scan->at, name->spelling, name->size) == 0;
    memcpy(words, scan->at, sizeof words);
    return !(((words[0] & name->masks[0]) ^ name->spelling[0]) |
             ((words[1] & name->masks[1]) ^ name->spelling[1]));
}

static void note_stray(weir_codec *codec, weir_bytes name) {
    if (codec->stray_count == WEIR_STRAY_NAME_LIMIT || name.size > STRAY_NAME_SIZE) return;
    for (size_t i = 0; i < codec->stray_count; i++)
        if (weir_view_equal(codec->strays[i], name)) return;
    const char *copy = weir_pool_text(&codec->pool, name.data, name.size);
    if (copy) codec->strays[codec->stray_count++] = weir_view(copy, name.size);
}

/* Keeps a name if it can, which only saves time later. */
static known_name *remember(weir_codec *codec, known_name *name, const uint8_t *spelling) {
    json_codec *json = codec->own;
    if (name->size > sizeof name->spelling || json->name_count == json->name_capacity) return name;
    if (!json->names) json->names = WEIR_POOL_NEW(&codec->pool, known_name, json->name_capacity);
    if (!json->names) return name;
    known_name *kept = &json->names[json->name_count++];
    *kept = *name;
    memcpy(kept->spelling, spelling, name->size);
    memset(kept->masks, 0xff, name->size < sizeof kept->masks ? name->size : sizeof kept->masks);
    return kept;
}

/* Takes a name that was not the expected one. The result is `spare` if it cannot be kept. */
static known_name *take_other_name(weir_codec *codec, weir_scan *scan, known_name *spare) {
    json_codec *json = codec->own;
    for (size_t i = 0; i < json->name_count; i++) {
        if (!comes_next(scan, &json->names[i])) continue;
        scan->at += json->names[i].size;
        return &json->names[i];
    }
    const uint8_t *spelling = scan->at;
    weir_bytes text;
    if (!weir_scan_name(scan, &text)) return NULL;
    *spare = (known_name){.size = (size_t)(scan->at - spelling), .next = &json->start};
    spare->quality =
        weir_json_match(codec->encoding.columns, text, scan->for_files, &spare->column);
    if (spare->quality)
        codec->seen[spare->column] = true;
    else if (scan->for_files)
        note_stray(codec, text);
    return remember(codec, spare, spelling);
}

static bool read_by_hook(weir_codec *codec, weir_scan *scan, size_t column) {
    const uint8_t *start = scan->at;
    weir_json_kind kind = WEIR_JSON_NULL;
    weir_bytes text;
    if (!weir_scan_scalar(scan, &kind, &text)) return false;
    if (codec->encoding.parse(codec->encoding.user, column, text, kind == WEIR_JSON_STRING,
                              scan->scratch, &codec->values[column]))
        return true;
    scan->at = start;
    return false;
}

static inline bool read_column(weir_codec *codec, weir_scan *scan, size_t column) {
    const weir_type *type = codec->encoding.columns->fields[column].type;
    weir_value *value = &codec->values[column];
    uint8_t first = weir_scan_peek(scan);
    const uint8_t *start = scan->at;
    if (type->kind == WEIR_TYPE_STRING) {
        value->is_null = false;
        return first == '"' ? weir_scan_string(scan, &value->bytes)
                            : weir_json_read(scan, type, value);
    }
    bool hooked = codec->encoding.parse && !weir_kind_is_nested(type->kind);
    /* A plain integer for an integer column has one reading, so the hook is spared. */
    if (type->kind == WEIR_TYPE_INT || type->kind == WEIR_TYPE_BIGINT ||
        (!hooked && weir_kind_is_time(type->kind))) {
        value->is_null = false;
        if (weir_scan_small_integer(scan, &value->integer) &&
            weir_integer_fits(type->kind, value->integer))
            return true;
        scan->at = start;
    }
    if (hooked && (first == '"' || first == '-' || weir_is_digit(first)))
        return read_by_hook(codec, scan, column);
    return weir_json_read(scan, type, value);
}

static inline bool read_member(weir_codec *codec, weir_scan *scan, const known_name *name) {
    uint8_t *qualities = ((json_codec *)codec->own)->qualities;
    if (!name->quality || name->quality < qualities[name->column]) {
        weir_bytes unused;
        return weir_scan_peek(scan) == '"' ? weir_scan_string(scan, &unused) : weir_scan_skip(scan);
    }
    qualities[name->column] = (uint8_t)name->quality;
    return read_column(codec, scan, name->column) || weir_codec_blame(codec, name->column);
}

static bool read_object(weir_codec *codec, weir_scan *scan) {
    json_codec *json = codec->own;
    known_name *previous = &json->start;
    known_name spare;
    bool more = false;
    memset(json->qualities, WEIR_MATCH_NONE, codec->encoding.columns->field_count);
    if (!weir_scan_open(scan, '}', &more)) return false;
    while (more) {
        known_name *name = previous->next;
        weir_scan_peek(scan);
        if (comes_next(scan, name))
            scan->at += name->size;
        else if (!(name = take_other_name(codec, scan, &spare)))
            return false;
        if (name != &spare) previous = previous->next = name;
        if (!read_member(codec, scan, name) || !weir_scan_next(scan, '}', &more)) return false;
    }
    return true;
}

static bool read_top(weir_codec *codec, weir_scan *scan, bool *is_null) {
    uint8_t first = weir_scan_peek(scan);
    *is_null = first == 'n';
    if (*is_null) return weir_scan_skip(scan);
    if (codec->encoding.bare) {
        codec->seen[0] = true;
        return weir_json_read(scan, codec->encoding.columns->fields[0].type, codec->values) ||
               weir_codec_blame(codec, 0);
    }
    return first == '{' ? read_object(codec, scan) : weir_scan_expected(scan, "an object");
}

static bool read_json(weir_codec *codec, weir_bytes input, bool *is_null) {
    weir_scan scan = weir_scan_on(&codec->reading, input);
    scan.for_files = codec->encoding.for_files;
    if (read_top(codec, &scan, is_null) && weir_scan_finish(&scan)) return true;
    codec->failed_at = (size_t)(scan.at - input.data);
    return false;
}

static bool write_json(weir_codec *codec, const weir_value *values, weir_text *out) {
    const json_codec *json = codec->own;
    const weir_type *columns = codec->encoding.columns;
    if (codec->encoding.bare) {
        weir_json_print_value(out, columns->fields[0].type, values, codec->encoding.for_files);
        return !values[0].is_null;
    }
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < columns->field_count; i++) {
        weir_text_add(out, json->labels[i].data, json->labels[i].size);
        weir_json_print_value(out, columns->fields[i].type, &values[i], codec->encoding.for_files);
    }
    weir_text_add_byte(out, '}');
    return true;
}

const weir_format weir_json_format = {.name = "JSON",
                                      .can_wrap = true,
                                      .check = check,
                                      .open = open_codec,
                                      .read = read_json,
                                      .write = write_json};
