#include "files/profile.h"

#include "files/dump.h"
#include "files/latest.h"
#include "format/connect.h"
#include "format/convert.h"
#include "format/names.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

#define KIND(name) (1U << WEIR_TYPE_##name)
#define TIMES (KIND(DATE) | KIND(TIME) | KIND(TIMESTAMP))
#define FRACTIONS (KIND(DECIMAL) | KIND(DOUBLE))

enum { DEPTH_LIMIT = 16, KEY_BUDGET = 64 << 20, MEMBER_PLACES = 4096, LEAST_EXAMINED = 20 };

typedef struct profiler {
    weir_profile *profile;
    weir_rows rows;
    weir_scratch scratch;
    weir_latest *keys;
    weir_buf headers;
    int64_t line;
    bool out_of_memory;
    weir_value_profile *members[MEMBER_PLACES]; /* a hash table, by parent and name */
} profiler;

_Static_assert(MEMBER_PLACES > 2 * WEIR_PROFILE_FIELDS, "the table stays half empty");

int32_t weir_value_profile_kind(const weir_value_profile *seen) {
    for (int32_t kind = WEIR_TYPE_BOOLEAN; kind <= WEIR_TYPE_STRUCT && seen->count > 0; kind++) {
        if (kind == WEIR_TYPE_BIGINT && seen->marks_needed & ~seen->marks_shown) continue;
        if (kind == WEIR_TYPE_DECIMAL &&
            (seen->kinds & KIND(DOUBLE) || seen->whole_digits + seen->scale > WEIR_DECIMAL_DIGITS))
            continue;
        if (seen->kinds >> kind & 1 && (kind != WEIR_TYPE_STRUCT || seen->first)) return kind;
    }
    return WEIR_TYPE_STRING;
}

static void note_value(weir_value_profile *seen, int64_t value) {
    if (value < seen->least) seen->least = value;
    if (value > seen->most) seen->most = value;
}

/* Whether the nearest double gives the number's digits back. It always does up to 15 of them. */
static bool survives_as_double(weir_bytes text, double number) {
    char digits[sizeof(weir_plain_number)];
    int count = 0;
    for (size_t i = 0; i < text.size && text.data[i] != 'e'; i++)
        if (weir_is_digit(text.data[i]) && (count || text.data[i] != '0'))
            digits[count++] = (char)text.data[i];
    while (count && digits[count - 1] == '0') count--;
    if (count && !isnormal(number) && fpclassify(number) != FP_SUBNORMAL) return false;
    if (count <= 15) return true;
    char printed[sizeof digits + 16];
    (void)snprintf(printed, sizeof printed, "%.*e", count - 1, fabs(number));
    return count <= 17 && printed[0] == digits[0] &&
           memcmp(printed + 2, digits + 1, (size_t)count - 1) == 0;
}

static unsigned fraction_kinds(weir_value_profile *seen, const weir_plain_number *plain) {
    weir_bytes text = weir_bytes_of(plain->text, plain->size);
    double number = 0;
    int32_t precision = 0;
    int32_t scale = 0;
    if (!weir_parse_double(text, &number)) return 0;
    unsigned kinds = survives_as_double(text, number) ? KIND(DOUBLE) : 0;
    if (!weir_measure_decimal(text, &precision, &scale)) return kinds;
    if (precision - scale > seen->whole_digits) seen->whole_digits = precision - scale;
    if (scale > seen->scale) seen->scale = scale;
    return kinds | KIND(DECIMAL);
}

/* 007 and +4930123 are codes, and so is an integer that is too long for a BIGINT. */
static unsigned number_kinds(weir_value_profile *seen, weir_bytes text) {
    weir_plain_number readings[2];
    int64_t whole = 0;
    if (*text.data == '+' || (text.size > 1 && *text.data == '0' && weir_is_digit(text.data[1])))
        return 0;
    unsigned fits = memchr(text.data, ' ', text.size) ? 0 : weir_spell_marks(text, readings);
    if (!fits) return 0;
    const weir_plain_number *plain = &readings[fits == WEIR_DECIMAL_COMMA];
    unsigned kinds = fraction_kinds(seen, plain);
    if (weir_marks_disagree(fits, readings)) {
        unsigned mark = memchr(text.data, '.', text.size) ? WEIR_DECIMAL_COMMA : WEIR_DECIMAL_POINT;
        kinds &= fraction_kinds(seen, &readings[1]);
        seen->marks_needed |= mark;
        plain = &readings[mark - 1];
    }
    if (weir_parse_integer(weir_bytes_of(plain->text, plain->size), &whole)) {
        if (fits != (WEIR_DECIMAL_POINT | WEIR_DECIMAL_COMMA)) seen->marks_shown |= fits;
        note_value(seen, whole);
        return kinds | KIND(BIGINT);
    }
    for (size_t i = 1; i < plain->size; i++) {
        if (!weir_is_digit(plain->text[i])) return kinds;
    }
    return 0;
}

static unsigned time_kinds(weir_value_profile *seen, weir_bytes text) {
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
    note_value(seen, weir_moment_ms(&moment));
    return moment.has_time ? KIND(TIMESTAMP) : KIND(DATE) | KIND(TIMESTAMP);
}

/* Such as $5, 5 %, or 5 in full-width digits. */
static bool is_nearly_number(weir_bytes text) {
    static const char *const signs[] = {"$", "%", "\u20ac", "\u00a3", "\u00a5"};
    for (size_t i = 0; i < WEIR_COUNT(signs); i++) {
        size_t size = strlen(signs[i]);
        const uint8_t *sign = memmem(text.data, text.size, signs[i], size);
        if (!sign) continue;
        weir_bytes after = weir_bytes_after(text, (size_t)(sign - text.data) + size);
        weir_plain_number readings[2];
        return weir_spell_marks(
            weir_strip(after.size ? after : weir_bytes_between(text.data, sign)), readings);
    }
    return text.size >= 3 && weir_starts_with(text, "\xef\xbc") && text.data[2] - 0x90U < 10;
}

/* `allowed` are the kinds that such text may stand for. */
static void note_text(const profiler *p, weir_value_profile *seen, weir_bytes text,
                      unsigned allowed) {
    int64_t truth = 0;
    unsigned kinds = 0;
    seen->count++;
    if (!seen->kinds && seen->examined >= LEAST_EXAMINED) return;
    if (text.size == 0) allowed = 0;
    if (allowed & KIND(BOOLEAN) && text.size > 1 && !weir_is_digit(*text.data) &&
        weir_spell_boolean(text, &truth))
        kinds = KIND(BOOLEAN);
    if (allowed & FRACTIONS && !kinds) kinds = number_kinds(seen, text);
    if (allowed & TIMES && !kinds) kinds = time_kinds(seen, text);
    seen->examined++;
    seen->typed += kinds || is_nearly_number(text);
    seen->kinds &= kinds;
    if (kinds || seen->odd_line) return;
    seen->odd_line = p->line;
    seen->odd_text = weir_excerpt(text);
}

/* Finds a member, or adds it at the end. NULL past the limit. */
static weir_value_profile *member(profiler *p, weir_value_profile *parent, weir_bytes name,
                                  bool always_adds) {
    uint32_t at = weir_name_hash(name) + (uint32_t)((uintptr_t)parent / sizeof *parent * 31);
    for (weir_value_profile *known; (known = p->members[at % MEMBER_PLACES]) != NULL; at++) {
        if (!always_adds && known->parent == parent &&
            weir_bytes_equal(weir_bytes_text(known->name), name))
            return known;
    }
    if (p->profile->field_count == WEIR_PROFILE_FIELDS) {
        p->profile->is_partial = true;
        return NULL;
    }
    weir_value_profile *added = WEIR_POOL_NEW(&p->profile->pool, weir_value_profile, 1);
    const char *copy = weir_pool_text(&p->profile->pool, name.data, name.size);
    p->out_of_memory = p->out_of_memory || !added || !copy;
    if (p->out_of_memory) return NULL;
    *added = (weir_value_profile){
        .name = copy, .kinds = ~0U, .least = INT64_MAX, .most = INT64_MIN, .parent = parent};
    p->profile->field_count++;
    *(parent->last ? &parent->last->next : &parent->first) = added;
    return parent->last = p->members[at % MEMBER_PLACES] = added;
}

/* True if Kafka Connect's schema, or Debezium's form of a decimal, tells what the value is. */
static bool note_logical(profiler *p, weir_value_profile *seen, const weir_json *json,
                         const weir_json *schema) {
    weir_logical_type logical = weir_connect_logical_type(schema);
    weir_bytes text;
    if (weir_connect_is_scaled(json, &text, &logical.scale) &&
        weir_connect_decimal(&p->scratch, text, logical.scale, &text))
        logical.kind = WEIR_TYPE_DECIMAL;
    if (logical.kind == WEIR_TYPE_NULL) return false;
    int64_t number = 0;
    if (weir_kind_is_time(logical.kind) && weir_parse_integer(json->text, &number) &&
        weir_connect_time(logical, number, logical.kind, &number))
        note_value(seen, number);
    if (logical.scale > seen->scale) seen->scale = logical.scale;
    seen->kinds &= 1U << logical.kind;
    seen->count++;
    return true;
}

static void note_json(profiler *p, weir_value_profile *seen, const weir_json *json,
                      const weir_json *schema, int depth) {
    if (!seen || json->kind == WEIR_JSON_NULL || (depth && note_logical(p, seen, json, schema)))
        return;
    if (json->kind < WEIR_JSON_ARRAY) {
        /* Only in a row file's own columns can other values settle the order of a date. */
        bool is_string = json->kind == WEIR_JSON_STRING;
        bool has_evidence = depth == 1 && !p->rows.is_dump && !schema;
        note_text(p, seen, json->text, is_string ? (has_evidence ? TIMES : 0) : ~TIMES);
        return;
    }
    bool is_array = json->kind == WEIR_JSON_ARRAY;
    seen->kinds &= depth == DEPTH_LIMIT ? 0 : is_array ? KIND(ARRAY) : KIND(STRUCT);
    seen->count++;
    for (const weir_json *item = json->first; item && seen->kinds; item = item->next) {
        weir_bytes name = is_array ? WEIR_EMPTY : item->name;
        note_json(p, member(p, seen, name, false), item, weir_connect_member_schema(schema, name),
                  depth + 1);
    }
}

/* Each returns the row's first column, and counts the row as bad if it cannot be read. */
static weir_bytes note_json_row(profiler *p, weir_bytes text) {
    weir_profile *profile = p->profile;
    profile->is_dump = p->rows.is_dump;
    if (profile->is_dump) {
        weir_record record = {0};
        bool is_record = weir_dump_read(p->rows.kind, text, &p->scratch, &p->headers, &record,
                                        &(weir_dump_notes){0});
        profile->has_keys = profile->has_keys || record.key.data;
        profile->bad_rows += !is_record;
        if (!is_record || !record.value.data) return WEIR_NULL;
        text = record.value;
    }
    const weir_json *json = weir_json_parse(&p->scratch, text, NULL);
    const weir_json *payload = weir_connect_payload(json);
    const weir_json *schema = payload ? weir_json_get(json, "schema") : NULL;
    if (payload) json = payload;
    profile->bad_rows += !json || (json->kind != WEIR_JSON_OBJECT && json->kind != WEIR_JSON_NULL);
    if (!json || json->kind != WEIR_JSON_OBJECT) return WEIR_NULL;
    note_json(p, &profile->row, json, schema, 0);
    const weir_json *first =
        profile->row.first ? weir_json_get(json, profile->row.first->name) : NULL;
    return first && first->kind != WEIR_JSON_NULL ? first->text : WEIR_NULL;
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
    for (weir_value_profile *seen = p->profile->row.first; seen; seen = seen->next, cell++) {
        weir_bytes text = weir_strip(weir_bytes_of(cell->data, cell->size));
        if (weir_spells_null(text)) continue;
        if (cell == csv->cells) first = text;
        note_text(p, seen, text, ~0U);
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
        p->line = row.line;
        weir_bytes key = {0};
        profile->bad_rows += row.fault != NULL;
        if (row.fault && !*profile->first_fault)
            (void)snprintf(profile->first_fault, sizeof profile->first_fault, "%s: %s",
                           weir_rows_place(&p->rows, &row, row.fault_at).text, row.fault);
        if (!row.fault)
            key = p->rows.kind == WEIR_FILE_CSV ? note_csv_row(p) : note_json_row(p, row.text);
        if (key.data) status = weir_latest_put(p->keys, key, WEIR_EMPTY, error);
    }
    profile->is_partial = true;
    return p->out_of_memory ? weir_fail_memory(error) : status;
}

weir_status weir_profile_file(const weir_file *file, weir_profile *profile, weir_error **error) {
    *profile = (weir_profile){.row = {.name = "", .kinds = ~0U}};
    profiler p = {.profile = profile, .keys = weir_latest_new(NULL, KEY_BUDGET)};
    int descriptor = -1;
    int64_t distinct = 0;
    weir_status status =
        p.keys ? weir_file_rows(file, &p.rows, &descriptor, error) : weir_fail_memory(error);
    if (status == WEIR_OK) status = read_rows(&p, error);
    if (status == WEIR_OK) status = weir_latest_drain(p.keys, count_key, &distinct, error);
    profile->first_is_key = distinct > 0 && distinct == profile->rows - profile->bad_rows;
    weir_rows_close(&p.rows);
    if (descriptor >= 0) close(descriptor);
    weir_latest_free(p.keys);
    weir_buf_release(&p.headers);
    weir_pool_release(&p.scratch.pool);
    return status;
}
