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
    int32_t plain_kind; /* its column's, if that takes a plain string or integer as it stands */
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

static inline bool comes_next(const uint8_t *at, const uint8_t *end, const known_name *name) {
    size_t left = (size_t)(end - at);
    uint64_t first = 0;
    uint64_t second = 0;
    if (name->size > 16 || left < 16)
        return name->size <= left && memcmp(at, name->spelling, name->size) == 0;
    memcpy(&first, at, 8);
    memcpy(&second, at + 8, 8);
    return !(((first & name->masks[0]) ^ name->spelling[0]) |
             ((second & name->masks[1]) ^ name->spelling[1]));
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
    weir_scan_peek(scan);
    for (size_t i = 0; i < json->name_count; i++) {
        if (!comes_next(scan->at, scan->end, &json->names[i])) continue;
        scan->at += json->names[i].size;
        return &json->names[i];
    }
    const uint8_t *spelling = scan->at;
    weir_bytes text;
    if (!weir_scan_name(scan, &text)) return NULL;
    *spare = (known_name){.size = (size_t)(scan->at - spelling), .next = &json->start};
    spare->quality =
        weir_json_match(codec->encoding.columns, text, scan->for_files, &spare->column);
    if (spare->quality) {
        int32_t kind = codec->encoding.columns->fields[spare->column].type->kind;
        /* To the hook, a number such as 20240229 may be a date as it is written. */
        if (!codec->encoding.parse || !weir_kind_is_time(kind)) spare->plain_kind = kind;
        codec->seen[spare->column] = true;
    } else if (scan->for_files) {
        note_stray(codec, text);
    }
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

static bool read_column(weir_codec *codec, weir_scan *scan, size_t column) {
    const weir_type *type = codec->encoding.columns->fields[column].type;
    uint8_t first = weir_scan_peek(scan);
    bool hooked =
        codec->encoding.parse && type->kind != WEIR_TYPE_STRING && !weir_kind_is_nested(type->kind);
    if (hooked && (first == '"' || first == '-' || weir_is_digit(first)))
        return read_by_hook(codec, scan, column);
    return weir_json_read(scan, type, &codec->values[column]);
}

/* These two give the end of what most values are: a string of plain ASCII, or an integer of up to
 * 18 digits. For anything else they give NULL. `value` is NULL if no column takes it. */
static inline const uint8_t *take_plain_string(const uint8_t *at, const uint8_t *end, int32_t kind,
                                               weir_value *value) {
    const uint8_t *stop = weir_json_plain_end(at + 1, end);
    if (stop == end || *stop != '"' || (value && kind != WEIR_TYPE_STRING)) return NULL;
    if (value) value->bytes = weir_view(at + 1, (size_t)(stop - at - 1));
    return stop + 1;
}

static inline const uint8_t *take_plain_integer(const uint8_t *at, const uint8_t *end, int32_t kind,
                                                weir_value *value) {
    bool negative = *at == '-';
    const uint8_t *first = at += negative;
    uint64_t size = 0;
    for (; at < end && weir_is_digit(*at); at++) size = size * 10 + *at - '0';
    if (at == first || at == end || at - first > 18 || (*first == '0' && at - first > 1) ||
        *at == '.' || (*at | 0x20) == 'e')
        return NULL;
    if (!value) return at;
    value->integer = negative ? -(int64_t)size : (int64_t)size;
    return weir_integer_fits(kind, value->integer) ? at : NULL;
}

/* The common path keeps its place in `at`, a register, and updates `scan` only to leave that path.
 */
static bool read_object(weir_codec *codec, weir_scan *scan) {
    json_codec *json = codec->own;
    known_name *previous = &json->start;
    known_name spare;
    uint8_t *qualities =
        memset(json->qualities, WEIR_MATCH_NONE, codec->encoding.columns->field_count);
    bool more = false;
    if (!weir_scan_open(scan, '}', &more)) return false;
    if (!more) return true;
    for (const uint8_t *at = scan->at, *end = scan->end;;) {
        known_name *name = previous->next;
        at += at < end && *at == ' ';
        if (comes_next(at, end, name)) {
            at += name->size;
            previous = name;
        } else {
            scan->at = at;
            if (!(name = take_other_name(codec, scan, &spare))) return false;
            if (name != &spare) previous = previous->next = name;
            at = scan->at;
        }
        bool taken = name->quality && name->quality >= qualities[name->column];
        weir_value *value = taken ? &codec->values[name->column] : NULL;
        if (taken) {
            qualities[name->column] = (uint8_t)name->quality;
            value->is_null = false;
        }
        at += at < end && *at == ' ';
        const uint8_t *after = NULL;
        if (at < end)
            after = *at == '"' ? take_plain_string(at, end, name->plain_kind, value)
                               : take_plain_integer(at, end, name->plain_kind, value);
        if (after && after < end && *after == ',') {
            at = after + 1;
            continue;
        }
        scan->at = after ? after : at;
        if (!after && !(taken ? read_column(codec, scan, name->column) ||
                                    weir_codec_blame(codec, name->column)
                              : weir_scan_skip(scan)))
            return false;
        if (!weir_scan_next(scan, '}', &more)) return false;
        if (!more) return true;
        at = scan->at;
    }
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

/* Copies a text, and tells whether it needs no escapes. */
static inline bool copy_plain(uint8_t *to, weir_bytes text) {
    uint64_t word = 0;
    weir_copy(to, text.data, text.size);
    if (text.size < 4) return weir_json_plain_end(to, to + text.size) == to + text.size;
    if (text.size < 8)
        return !weir_json_odd_bytes(weir_load_u32(text.data) |
                                    (uint64_t)weir_load_u32(text.data + text.size - 4) << 32);
    memcpy(&word, text.data + text.size - 8, 8);
    const uint8_t *end = text.data + text.size / 8 * 8;
    return !weir_json_odd_bytes(word) && weir_json_plain_end(text.data, end) == end;
}

static inline void write_member(weir_text *out, weir_bytes label, const weir_type *type,
                                const weir_value *value, bool for_files) {
    int32_t kind = value->is_null ? WEIR_TYPE_NULL : type->kind;
    size_t room = kind == WEIR_TYPE_STRING ? value->bytes.size + 2 : WEIR_PRINT_SIZE;
    uint8_t *at = weir_text_reserve(out, label.size + room);
    if (!at) return;
    size_t size = out->size + label.size;
    weir_copy(at, label.data, label.size);
    at += label.size;
    if (kind == WEIR_TYPE_INT || kind == WEIR_TYPE_BIGINT) {
        out->size = size + weir_print_integer((char *)at, value->integer);
    } else if (kind == WEIR_TYPE_STRING && copy_plain(at + 1, value->bytes)) {
        at[0] = at[room - 1] = '"';
        out->size = size + room;
    } else {
        out->size = size;
        weir_json_print_value(out, type, value, for_files);
    }
}

static bool write_json(weir_codec *codec, const weir_value *values, weir_text *out) {
    const json_codec *json = codec->own;
    const weir_type *columns = codec->encoding.columns;
    if (codec->encoding.bare) {
        weir_json_print_value(out, columns->fields[0].type, values, codec->encoding.for_files);
        return !values[0].is_null;
    }
    weir_text_add_byte(out, '{');
    for (size_t i = 0; i < columns->field_count; i++)
        write_member(out, json->labels[i], columns->fields[i].type, &values[i],
                     codec->encoding.for_files);
    weir_text_add_byte(out, '}');
    return true;
}

const weir_format weir_json_format = {.name = "JSON",
                                      .can_wrap = true,
                                      .check = check,
                                      .open = open_codec,
                                      .read = read_json,
                                      .write = write_json};
