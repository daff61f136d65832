/* Most producers write members in the same order each time. So each name that has been seen
 * remembers which came after it, and the next name is usually known after one comparison of raw
 * bytes. Any other name costs one search of a hash table. */
#include "format/json_row.h"

#include "base/hash.h"
#include "format/convert.h"
#include "format/distance.h"
#include "format/json_read.h"
#include "format/names.h"

enum { NAME_WORDS = 6, SPARE_NAMES = 64 };

typedef struct known_name {
    uint64_t spelling[NAME_WORDS]; /* as written, from the opening quote to the colon */
    uint64_t masks[2];             /* the bytes of the first two words that it fills */
    size_t size;
    struct known_name *next;
    size_t column;
    weir_match_quality quality;
    int32_t plain_kind; /* the result of plain_kind_of for its column */
} known_name;

struct weir_json_rows {
    weir_codec *codec;
    known_name start; /* its `next` is the first name of a row; it matches nothing itself */
    known_name *names;
    size_t name_count, name_capacity;
    known_name **name_table; /* by the hash of the spelling, with open addressing */
    size_t name_mask;
    uint8_t *qualities; /* per column: of the member that it was read from in this row */
    bool *is_key;       /* per column: it is one of the encoding's `key_columns` */
    size_t first_value; /* the first column that is not */
    weir_envelopes envelopes;
    const weir_logical_type *logical_types; /* of this row, if it came with a schema */
};

static bool is_key_name(const weir_encoding *encoding, weir_bytes name) {
    return encoding->key_columns && weir_type_match(encoding->key_columns, name, &(size_t){0});
}

static void release_pool(void *pool) {
    weir_pool_release(pool);
}

weir_json_rows *weir_json_rows_new(weir_codec *codec) {
    const weir_encoding *encoding = &codec->encoding;
    const weir_type *columns = encoding->columns;
    size_t count = columns->field_count;
    weir_json_rows *rows = WEIR_POOL_NEW(&codec->pool, weir_json_rows, 1);
    if (!rows) return NULL;
    rows->codec = codec;
    rows->start = (known_name){.size = SIZE_MAX, .next = &rows->start};
    rows->name_capacity = count + SPARE_NAMES;
    rows->qualities = WEIR_POOL_NEW(&codec->pool, uint8_t, count);
    if (!rows->qualities) return NULL;
    if (!encoding->conventions) return rows;
    rows->envelopes.type = encoding->bare ? columns->fields[0].type : columns;
    rows->envelopes.part = encoding->bare;
    rows->is_key = WEIR_POOL_NEW(&codec->pool, bool, count);
    codec->seen_fields = weir_seen_fields_new(&codec->pool, columns);
    if (!rows->is_key || !codec->seen_fields ||
        !weir_pool_defer(&codec->pool, release_pool, &rows->envelopes.pool))
        return NULL;
    rows->first_value = count;
    for (size_t i = count; i-- > 0;) {
        rows->is_key[i] = encoding->key_columns &&
                          weir_type_find(encoding->key_columns, columns->fields[i].name) >= 0;
        if (!rows->is_key[i]) rows->first_value = i;
    }
    return rows;
}

/* ---- Names ---- */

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

/* The place in the table that holds this spelling, or else the free place for it. NULL when out of
 * memory. The table is made on first use, since many codecs only write. */
static known_name **find_name(weir_json_rows *rows, weir_bytes spelling) {
    if (!rows->name_table) {
        weir_pool *pool = &rows->codec->pool;
        size_t size = 1;
        while (size < 2 * rows->name_capacity) size *= 2;
        rows->name_mask = size - 1;
        rows->names = WEIR_POOL_NEW(pool, known_name, rows->name_capacity);
        rows->name_table = rows->names ? WEIR_POOL_NEW(pool, known_name *, size) : NULL;
        if (!rows->name_table) return NULL;
    }
    for (size_t at = weir_hash(spelling, 0);; at++) {
        known_name **place = &rows->name_table[at & rows->name_mask];
        if (!*place ||
            weir_bytes_equal(spelling, weir_bytes_of((*place)->spelling, (*place)->size)))
            return place;
    }
}

/* The kind whose plain strings or integers a column takes as they stand. */
static int32_t plain_kind_of(const weir_encoding *encoding, size_t column) {
    int32_t kind = encoding->columns->fields[column].type->kind;
    const weir_conventions *conventions = encoding->conventions;
    bool needs_care = conventions && (kind == WEIR_TYPE_DATE ||
                                      (kind == WEIR_TYPE_TIMESTAMP && conventions->epoch));
    return needs_care ? WEIR_TYPE_NULL : kind;
}

/* Takes a name that was not the expected one. The result is `spare` if it cannot be kept. */
static known_name *take_other_name(weir_json_rows *rows, weir_scan *scan, known_name *spare) {
    weir_codec *codec = rows->codec;
    const weir_type *columns = codec->encoding.columns;
    weir_scan_peek(scan);
    const uint8_t *start = scan->at;
    weir_bytes text;
    if (!weir_scan_name(scan, &text)) return NULL;
    size_t size = (size_t)(scan->at - start);
    known_name **place =
        size <= sizeof spare->spelling ? find_name(rows, weir_bytes_of(start, size)) : NULL;
    if (place && *place) return *place;

    *spare = (known_name){.size = size, .next = &rows->start};
    spare->quality = weir_type_match(columns, text, &spare->column);
    if (spare->quality) {
        spare->plain_kind = plain_kind_of(&codec->encoding, spare->column);
        weir_seen_fields_mark(codec->seen_fields, columns->fields[spare->column].part,
                              WEIR_FIELD_SEEN);
    } else {
        weir_seen_fields_add_undeclared(codec->seen_fields, text);
    }
    if (!place || rows->name_count == rows->name_capacity) return spare;
    known_name *kept = *place = &rows->names[rows->name_count++];
    *kept = *spare;
    memcpy(kept->spelling, start, size);
    memset(kept->masks, 0xff, size < sizeof kept->masks ? size : sizeof kept->masks);
    return kept;
}

/* ---- Members ---- */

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

static bool read_column(weir_json_rows *rows, weir_scan *scan, size_t column) {
    weir_codec *codec = rows->codec;
    const weir_field *field = &codec->encoding.columns->fields[column];
    uint8_t first = weir_scan_peek(scan);
    bool hooked = codec->encoding.parse && !rows->logical_types &&
                  !weir_kind_is_variable(field->type->kind) &&
                  (first == '"' || first == '-' || weir_is_digit(first));
    weir_json_context context = {weir_codec_conventions(codec, column), rows->logical_types,
                                 codec->seen_fields};
    return (hooked ? read_by_hook(codec, scan, column)
                   : weir_json_read(scan, &context, field->type, field->part,
                                    &codec->values[column])) ||
           weir_codec_blame(codec, column);
}

/* These two read the commonest values: a string of plain ASCII, and an integer of up to 18 digits.
 * They return the end of the value, or NULL for anything else. `value` is NULL if no column takes
 * it. */
static inline const uint8_t *take_plain_string(const uint8_t *at, const uint8_t *end, int32_t kind,
                                               weir_value *value) {
    const uint8_t *stop = weir_json_plain_end(at + 1, end);
    if (stop == end || *stop != '"' || (value && kind != WEIR_TYPE_STRING)) return NULL;
    if (value) value->bytes = weir_bytes_of(at + 1, (size_t)(stop - at - 1));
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
    if (kind == WEIR_TYPE_TIMESTAMP) return weir_is_ordinary_time(value->integer) ? at : NULL;
    return weir_integer_fits(kind, value->integer) ? at : NULL;
}

/* The common path keeps its place in `at`, a register, and updates `scan` only to leave that path.
 * A row that came with a schema never takes it, since that may give a plain value another meaning.
 */
static inline __attribute__((always_inline)) bool read_object(weir_json_rows *rows, weir_scan *scan,
                                                              bool has_schema) {
    weir_codec *codec = rows->codec;
    known_name *previous = &rows->start;
    known_name spare;
    uint8_t *qualities =
        memset(rows->qualities, WEIR_MATCH_NONE, codec->encoding.columns->field_count);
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
            if (!(name = take_other_name(rows, scan, &spare))) return false;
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
        if (at < end && !has_schema)
            after = *at == '"' ? take_plain_string(at, end, name->plain_kind, value)
                               : take_plain_integer(at, end, name->plain_kind, value);
        if (after && after < end && *after == ',') {
            at = after + 1;
            continue;
        }
        scan->at = after ? after : at;
        if (!after && !(taken ? read_column(rows, scan, name->column) : weir_scan_skip(scan)))
            return false;
        if (!weir_scan_next(scan, '}', &more)) return false;
        if (!more) return true;
        at = scan->at;
    }
}

/* ---- Objects that hold something else ---- */

/* Fails if the object has fields but `type` declares none of them, which usually means that the
 * script describes another topic. Key columns are ignored, because a file has them in each row and
 * a topic's values need not. */
static bool check_fields(const weir_encoding *encoding, const weir_type *type, weir_scan *scan) {
    weir_scan copy = *scan;
    const weir_json *object = weir_scan_tree(&copy);
    if (!object) return false;
    const weir_json *nearest = NULL;
    const char *column = NULL;
    size_t least = SIZE_MAX;
    size_t tried = 0;
    for (const weir_json *member = object->first; member; member = member->next) {
        if (is_key_name(encoding, member->name)) continue;
        if (weir_type_match(type, member->name, &(size_t){0})) return true;
        for (size_t i = 0; i < type->field_count && tried < WEIR_UNDECLARED_NAME_LIMIT; i++) {
            weir_bytes name = weir_bytes_text(type->fields[i].name);
            size_t distance = weir_edit_distance(member->name, name);
            if ((nearest && distance >= least) || is_key_name(encoding, name)) continue;
            nearest = member;
            column = type->fields[i].name;
            least = distance;
        }
        tried++;
    }
    return !nearest || weir_scratch_fail(scan->scratch,
                                         "none of its fields is declared. The nearest is '%.*s', "
                                         "where the declaration has %.60s",
                                         WEIR_EXCERPT(nearest->name), column);
}

/* Whether the row that was just read surely had a declared field, or needs none. */
static inline bool has_declared_field(const weir_json_rows *rows) {
    const weir_codec *codec = rows->codec;
    const weir_type *type = rows->envelopes.type;
    if (codec->encoding.bare) {
        for (size_t i = 0; i < type->field_count; i++)
            if (!weir_row_get(type, codec->values[0].bytes, i).is_null) return true;
        return type->field_count == 0;
    }
    for (size_t i = rows->first_value; i < type->field_count; i++)
        if (rows->qualities[i] && !rows->is_key[i]) return true;
    return rows->first_value == type->field_count;
}

/* ---- Whole texts ---- */

static bool read_top(weir_json_rows *rows, weir_scan *scan, bool *is_null) {
    const weir_encoding *encoding = &rows->codec->encoding;
    uint8_t first = weir_scan_peek(scan);
    rows->logical_types = NULL;
    if (first == '{' && encoding->conventions && weir_may_be_envelope(scan)) {
        if (!weir_envelopes_open(&rows->envelopes, scan, &rows->logical_types)) return false;
        first = weir_scan_peek(scan);
    }
    *is_null = first == 'n';
    if (*is_null) return weir_scan_skip(scan);
    const uint8_t *start = scan->at;
    if (encoding->bare) {
        weir_seen_fields_mark(rows->codec->seen_fields, 1, WEIR_FIELD_SEEN);
        if (!read_column(rows, scan, 0)) return false;
    } else if (first != '{') {
        return weir_scan_expected(scan, "an object");
    } else if (rows->logical_types ? !read_object(rows, scan, true)
                                   : !read_object(rows, scan, false)) {
        return false;
    }
    if (!encoding->conventions) return true;
    weir_seen_fields_mark(rows->codec->seen_fields, 0, WEIR_FIELD_ENTERED);
    if (has_declared_field(rows)) return true;
    scan->at = start;
    return check_fields(encoding, rows->envelopes.type, scan) && weir_scan_skip(scan);
}

bool weir_json_rows_read(weir_json_rows *rows, weir_bytes input, bool *is_null) {
    weir_scan scan = weir_scan_on(&rows->codec->reading, input);
    if (read_top(rows, &scan, is_null) && weir_scan_finish(&scan)) return true;
    rows->codec->failed_at = (size_t)(scan.at - input.data);
    return false;
}
