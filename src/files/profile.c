#include "files/profile.h"

#include "files/latest.h"
#include "format/convert.h"
#include "format/json.h"

#include <unistd.h>

#define KIND(name) (1U << WEIR_TYPE_##name)
#define TIMES (KIND(DATE) | KIND(TIME) | KIND(TIMESTAMP))

enum { DEPTH_LIMIT = 16, KEY_BUDGET = 64 << 20 };

typedef struct profiler {
    weir_profile *profile;
    weir_rows rows;
    weir_scratch scratch;
    weir_latest *keys;
    bool out_of_memory;
} profiler;

int32_t weir_shape_kind(const weir_shape *shape) {
    for (int32_t kind = WEIR_TYPE_BOOLEAN; kind <= WEIR_TYPE_STRUCT && shape->count > 0; kind++) {
        if (shape->kinds >> kind & 1 && (kind != WEIR_TYPE_STRUCT || shape->first)) return kind;
    }
    return WEIR_TYPE_STRING;
}

static void note_value(weir_shape *shape, int64_t value) {
    if (value < shape->least) shape->least = value;
    if (value > shape->most) shape->most = value;
}

/* 007 and +4930123 are codes, and an integer too long for a BIGINT would lose digits as a DOUBLE.
 */
static unsigned number_kinds(weir_shape *shape, weir_bytes text) {
    weir_plain_number plain;
    int64_t whole = 0;
    if (*text.data == '+' || (text.size > 1 && *text.data == '0' && weir_is_digit(text.data[1])))
        return 0;
    if (memchr(text.data, ' ', text.size)) return 0;
    bool has_point = weir_spell_number(text, WEIR_DECIMAL_POINT, &plain);
    if (!has_point && !weir_spell_number(text, WEIR_DECIMAL_COMMA, &plain)) return 0;
    if (weir_parse_integer(weir_view(plain.text, plain.size), &whole)) {
        note_value(shape, whole);
        bool may_be_fraction = has_point && memchr(text.data, ',', text.size) &&
                               weir_spell_number(text, WEIR_DECIMAL_COMMA, &plain);
        return may_be_fraction ? KIND(DOUBLE) : KIND(BIGINT) | KIND(DOUBLE);
    }
    for (size_t i = 1; i < plain.size; i++) {
        if (!weir_is_digit(plain.text[i])) return KIND(DOUBLE);
    }
    return 0;
}

static unsigned time_kinds(weir_shape *shape, weir_bytes text) {
    weir_moment moment;
    int64_t time_ms = 0;
    if (weir_parse_integer(text, &time_ms)) return 0;
    /* 10.11.12 is as likely a date or a version. */
    bool is_clock = memchr(text.data, ':', text.size) || !weir_is_digit(text.data[text.size - 1]);
    if (is_clock && weir_spell_time(text, &time_ms)) return KIND(TIME);
    if (!weir_spell_moment(text, WEIR_DAY_FIRST, &moment) &&
        !weir_spell_moment(text, WEIR_MONTH_FIRST, &moment))
        return 0;
    /* 1.2.10 is more likely a version. */
    if (moment.short_year && !moment.has_time && !memchr(text.data, '/', text.size)) return 0;
    note_value(shape, weir_moment_ms(&moment));
    return moment.has_time ? KIND(TIMESTAMP) : KIND(DATE) | KIND(TIMESTAMP);
}

/* `allowed` are the kinds that such text may stand for. */
static void note_text(weir_shape *shape, weir_bytes text, unsigned allowed) {
    int64_t truth = 0;
    unsigned open = text.size > 0 ? shape->kinds & allowed : 0;
    unsigned kinds = 0;
    if (open & KIND(BOOLEAN) && text.size > 1 && !weir_is_digit(*text.data) &&
        weir_spell_boolean(text, &truth))
        kinds = KIND(BOOLEAN);
    if (open & KIND(DOUBLE) && !kinds) kinds = number_kinds(shape, text);
    if (open & TIMES && !kinds) kinds = time_kinds(shape, text);
    shape->kinds &= kinds;
    shape->count++;
}

/* Finds a member, or adds it at the end. NULL past the limit. */
static weir_shape *member(profiler *p, weir_shape *parent, weir_bytes name, bool always_adds) {
    weir_shape **link = &parent->first;
    for (; *link; link = &(*link)->next) {
        if (!always_adds && weir_view_equal(weir_view_of((*link)->name), name)) return *link;
    }
    if (p->profile->field_count == WEIR_PROFILE_FIELDS) {
        p->profile->is_partial = true;
        return NULL;
    }
    weir_shape *added = WEIR_POOL_NEW(&p->profile->pool, weir_shape, 1);
    const char *copy = weir_pool_text(&p->profile->pool, name.data, name.size);
    p->out_of_memory = p->out_of_memory || !added || !copy;
    if (p->out_of_memory) return NULL;
    *added = (weir_shape){.name = copy, .kinds = ~0U, .least = INT64_MAX, .most = INT64_MIN};
    p->profile->field_count++;
    return *link = added;
}

static void note_json(profiler *p, weir_shape *shape, const weir_json *json, int depth) {
    if (!shape || json->kind == WEIR_JSON_NULL) return;
    if (json->kind < WEIR_JSON_ARRAY) {
        /* Only a top-level field is read with the file's notation. */
        bool is_string = json->kind == WEIR_JSON_STRING;
        note_text(shape, json->text, is_string ? (depth == 1 ? TIMES : 0) : ~TIMES);
        return;
    }
    shape->kinds &= depth == DEPTH_LIMIT            ? 0
                    : json->kind == WEIR_JSON_ARRAY ? KIND(ARRAY)
                                                    : KIND(STRUCT);
    shape->count++;
    for (const weir_json *item = json->first; item && shape->kinds; item = item->next)
        note_json(
            p,
            member(p, shape, json->kind == WEIR_JSON_ARRAY ? weir_view_of("") : item->name, false),
            item, depth + 1);
}

static const weir_json *payload_of(profiler *p, const weir_json *line) {
    weir_profile *profile = p->profile;
    const weir_json *key = weir_json_get(line, "key");
    const weir_json *payload = weir_json_get(line, "payload");
    profile->has_keys = profile->has_keys || (key && key->kind != WEIR_JSON_NULL);
    return payload ? weir_json_parse(&p->scratch, payload->text, NULL) : NULL;
}

/* Each returns the row's first column, and counts the row as bad if it cannot be read. */
static weir_bytes note_json_row(profiler *p, weir_bytes text) {
    weir_profile *profile = p->profile;
    bool is_dump = p->rows.is_dump;
    profile->is_dump = is_dump;
    const weir_json *json =
        (is_dump ? weir_json_parse_binary : weir_json_parse)(&p->scratch, text, NULL);
    if (json && is_dump) json = payload_of(p, json);
    profile->bad_rows += !json || (json->kind != WEIR_JSON_OBJECT && json->kind != WEIR_JSON_NULL);
    if (!json || json->kind != WEIR_JSON_OBJECT) return (weir_bytes){0};
    note_json(p, &profile->row, json, is_dump ? 1 : 0);
    const weir_json *first =
        profile->row.first ? weir_json_get(json, profile->row.first->name) : NULL;
    return first && first->kind != WEIR_JSON_NULL ? first->text : (weir_bytes){0};
}

static weir_bytes note_csv_row(profiler *p) {
    const weir_csv *csv = p->rows.csv;
    weir_bytes first = {0};
    if (csv->count < p->rows.width ||
        (csv->count != p->rows.name_count && weir_csv_width(csv) > p->rows.width)) {
        p->profile->bad_rows++;
        return first;
    }
    const weir_cell *cell = csv->cells;
    for (weir_shape *shape = p->profile->row.first; shape; shape = shape->next, cell++) {
        weir_bytes text = weir_trim(weir_view(cell->data, cell->size));
        if (weir_spells_null(text)) continue;
        if (cell == csv->cells) first = text;
        note_text(shape, text, ~0U);
    }
    return first;
}

static weir_status count_key(void *count, weir_bytes key, weir_bytes value, weir_error **error) {
    (void)key, (void)value, (void)error;
    ++*(int64_t *)count;
    return WEIR_OK;
}

static bool must_wait(weir_status status) {
    if (status == WEIR_UNAVAILABLE) weir_await_standard_input();
    return status == WEIR_UNAVAILABLE;
}

static weir_status read_rows(profiler *p, weir_error **error) {
    weir_profile *profile = p->profile;
    weir_status status = WEIR_OK;
    while (must_wait(status = weir_rows_start(&p->rows, error))) continue;
    for (size_t i = 0; i < p->rows.width; i++) member(p, &profile->row, p->rows.names[i], true);
    for (weir_raw_row row = {0}; status == WEIR_OK && !p->out_of_memory; profile->rows++) {
        while (must_wait(status = weir_rows_next(&p->rows, &row, error))) continue;
        if (status != WEIR_OK || !row.text.data) return status;
        if (profile->rows == WEIR_PROFILE_ROWS) break;
        weir_scratch_reset(&p->scratch);
        weir_bytes key = {0};
        profile->bad_rows += row.fault != NULL;
        if (!row.fault)
            key = p->rows.kind == WEIR_FILE_CSV ? note_csv_row(p) : note_json_row(p, row.text);
        if (key.data) status = weir_latest_put(p->keys, key, weir_view_of(""), error);
    }
    profile->is_partial = true;
    return p->out_of_memory ? weir_files_no_memory(error) : status;
}

weir_status weir_profile_file(const weir_file *file, weir_profile *profile, weir_error **error) {
    *profile = (weir_profile){.row = {.name = "", .kinds = ~0U}};
    profiler p = {.profile = profile, .keys = weir_latest_new(KEY_BUDGET)};
    int descriptor = -1;
    int64_t distinct = 0;
    weir_status status =
        p.keys ? weir_file_rows(file, &p.rows, &descriptor, error) : weir_files_no_memory(error);
    if (status == WEIR_OK) status = read_rows(&p, error);
    if (status == WEIR_OK) status = weir_latest_drain(p.keys, count_key, &distinct, error);
    profile->first_is_key = distinct > 0 && distinct == profile->rows - profile->bad_rows;
    weir_rows_close(&p.rows);
    if (descriptor >= 0) close(descriptor);
    weir_latest_free(p.keys);
    weir_pool_release(&p.scratch.pool);
    return status;
}
