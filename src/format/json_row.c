/* A record is tried against the template first, and the scanner here reads whatever part of it does
 * not match. Even irregular records keep many members in order. So each name that has been seen
 * remembers which came after it, and the next name is usually known after one comparison of raw
 * bytes. Any other name costs one search of a hash table. */
#include "format/json_row.h"

#include "format/distance.h"
#include "format/json_column.h"
#include "format/json_template.h"
#include "format/names.h"

enum { NAME_WORDS = 6, SPARE_NAMES = 64 };

typedef struct known_name {
    uint64_t spelling[NAME_WORDS]; /* as written, from the opening quote to the colon */
    uint64_t masks[2];             /* the bytes of the first two words that it fills */
    size_t size;
    struct known_name *next;
    size_t column;
    weir_match_quality quality;
    int32_t plain_kind; /* the result of weir_json_plain_kind for its column */
} known_name;

struct weir_json_rows {
    weir_codec *codec;
    known_name start; /* its `next` is the first name of a row; it matches nothing itself */
    known_name *after_template; /* the name that came next when the template last stopped */
    known_name *names;
    size_t name_count, name_capacity;
    known_name **name_table; /* by the hash of the spelling, with open addressing */
    size_t name_mask;
    uint8_t *qualities; /* per column: of the member that it was read from in this row */
    bool *is_key;       /* per column: it is one of the encoding's `key_columns` */
    size_t first_value; /* the first column that is not */
    weir_json_template template;
    bool is_model; /* a template may be learnt from this row */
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
    rows->after_template = &rows->start;
    rows->template.codec = codec;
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

/* The table is small and bounded, so names that collide can do little harm, and a weak hash will
 * do. */
static inline size_t hash_of(weir_bytes spelling) {
    const uint32_t spread = 0x9e3779b1;
    if (spelling.size < 4) return 0;
    uint32_t hash = weir_load_u32(spelling.data + spelling.size - 4) * spread;
    for (size_t at = 0; at + 4 < spelling.size; at += 4)
        hash = (hash ^ hash >> 15 ^ weir_load_u32(spelling.data + at)) * spread;
    return hash ^ hash >> 16;
}

/* The place in the table that holds this spelling, or else the free place for it. */
static inline known_name **probe(const weir_json_rows *rows, weir_bytes spelling) {
    for (size_t at = hash_of(spelling);; at++) {
        known_name **place = &rows->name_table[at & rows->name_mask];
        if (!*place ||
            ((*place)->size == spelling.size &&
             weir_same_bytes(spelling.data, (const uint8_t *)(*place)->spelling, spelling.size)))
            return place;
    }
}

/* The same, but it makes the table on first use, since many codecs only write. NULL when out of
 * memory. */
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
    return probe(rows, spelling);
}

/* The name at `at`, if it is known and plainly spelt; else NULL. */
static inline known_name *find_plain_name(const weir_json_rows *rows, const uint8_t *at,
                                          const uint8_t *end) {
    if (!rows->name_table || at == end) return NULL;
    const uint8_t *stop = weir_json_plain_end(at + 1, end);
    return end - stop < 2 ? NULL : *probe(rows, weir_bytes_between(at, stop + 2));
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
        spare->plain_kind = weir_json_plain_kind(&codec->encoding, spare->column);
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

/* Reads the members of an object from the next one, whose name is probably `*expected`.
 *
 * The common path keeps its place in `at`, a register, and updates `scan` only to leave that path.
 * A row that came with a schema never takes it, since that may give a plain value another meaning.
 */
static inline __attribute__((always_inline)) bool
read_members(weir_json_rows *rows, weir_scan *scan, known_name **expected, bool has_schema) {
    weir_codec *codec = rows->codec;
    known_name spare;
    uint8_t *qualities = rows->qualities;
    bool more = false;
    for (const uint8_t *at = scan->at, *end = scan->end;;) {
        known_name *name = *expected;
        at += at < end && *at == ' ';
        if (comes_next(at, end, name)) {
            at += name->size;
            expected = &name->next;
        } else if ((name = find_plain_name(rows, at, end))) {
            at += name->size;
            *expected = name;
            expected = &name->next;
        } else {
            scan->at = at;
            if (!(name = take_other_name(rows, scan, &spare))) return false;
            if (name != &spare) {
                *expected = name;
                expected = &name->next;
            }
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
            after = weir_json_plain_value(at, end, name->plain_kind, value);
        if (after && after < end && *after == ',') {
            at = after + 1;
            continue;
        }
        scan->at = after ? after : at;
        if (!after &&
            !(taken ? weir_json_column_read(codec, rows->logical_types, scan, name->column)
                    : weir_scan_skip(scan)))
            return false;
        if (!weir_scan_next(scan, '}', &more)) return false;
        if (!more) return true;
        at = scan->at;
    }
}

/* The scanner is at the opening brace, or else just after the first `matched` members, which the
 * template has read. */
static bool read_object(weir_json_rows *rows, weir_scan *scan, size_t matched) {
    bool more = false;
    memset(rows->qualities, WEIR_MATCH_NONE, rows->codec->encoding.columns->field_count);
    if (matched) weir_json_template_qualities(&rows->template, matched, rows->qualities);
    if (!(matched ? weir_scan_next(scan, '}', &more) : weir_scan_open(scan, '}', &more)))
        return false;
    if (!more) return true;
    known_name **expected = matched ? &rows->after_template : &rows->start.next;
    return rows->logical_types ? read_members(rows, scan, expected, true)
                               : read_members(rows, scan, expected, false);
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

/* Reads the object or the bare value that begins at `start`, and checks that it belongs here. */
static bool read_row(weir_json_rows *rows, weir_scan *scan, const uint8_t *start, size_t matched) {
    weir_codec *codec = rows->codec;
    const weir_encoding *encoding = &codec->encoding;
    if (encoding->bare) weir_seen_fields_mark(codec->seen_fields, 1, WEIR_FIELD_SEEN);
    if (!(encoding->bare ? weir_json_column_read(codec, rows->logical_types, scan, 0)
                         : read_object(rows, scan, matched)))
        return false;
    if (!encoding->conventions) return true;
    weir_seen_fields_mark(codec->seen_fields, 0, WEIR_FIELD_ENTERED);
    if (has_declared_field(rows)) return true;
    rows->is_model = false;
    scan->at = start;
    return check_fields(encoding, rows->envelopes.type, scan) && weir_scan_skip(scan);
}

static bool read_top(weir_json_rows *rows, weir_scan *scan, weir_bytes input, size_t matched,
                     bool *is_null) {
    const weir_encoding *encoding = &rows->codec->encoding;
    rows->logical_types = NULL;
    rows->is_model = matched > 0;
    if (matched) return read_row(rows, scan, memchr(input.data, '{', input.size), matched);
    uint8_t first = weir_scan_peek(scan);
    if (first == '{' && encoding->conventions && weir_may_be_envelope(scan)) {
        if (!weir_envelopes_open(&rows->envelopes, scan, &rows->logical_types)) return false;
        first = weir_scan_peek(scan);
    } else {
        rows->is_model = first == '{' && !encoding->bare;
    }
    *is_null = first == 'n';
    if (*is_null) return weir_scan_skip(scan);
    if (first != '{' && !encoding->bare) return weir_scan_expected(scan, "an object");
    return read_row(rows, scan, scan->at, 0);
}

bool weir_json_rows_read(weir_json_rows *rows, weir_bytes input, bool *is_null) {
    weir_scan scan = weir_scan_on(&rows->codec->reading, input);
    size_t matched = 0;
    weir_template_outcome outcome = weir_json_template_read(&rows->template, &scan, &matched);
    if (outcome == WEIR_TEMPLATE_READ) return true;
    if (outcome == WEIR_TEMPLATE_STOPPED && read_top(rows, &scan, input, matched, is_null) &&
        weir_scan_finish(&scan)) {
        if (rows->is_model) weir_json_template_offer(&rows->template, input);
        return true;
    }
    rows->codec->failed_at = (size_t)(scan.at - input.data);
    return false;
}
