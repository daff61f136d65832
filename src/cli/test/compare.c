/* Compares the records that a case expects with those that its script wrote, and reports each
 * difference. docs/testing-sql.md has the rules. */
#include "cli/test/test.h"
#include "files/guess.h"
#include "format/convert.h"

enum { SHOWN_DIFFERENCES = 5 };

/* ---- Numbers ---- */

/* A number as its digits and the place of its point, so that 1, 1.0 and 1.00 all differ. */
typedef struct numeral {
    bool is_negative, is_whole;
    char digits[512];
    int64_t count, scale;
} numeral;

static bool read_numeral(weir_bytes text, numeral *out) {
    double unused = 0;
    if (!weir_parse_double(text, &unused) || text.size >= sizeof out->digits) return false;
    *out = (numeral){.is_negative = text.data[0] == '-', .is_whole = true};
    for (size_t i = out->is_negative; i < text.size; i++) {
        char c = (char)text.data[i];
        if ((c | 0x20) == 'e') {
            int64_t exponent = 0;
            out->is_whole = false;
            return weir_parse_integer(weir_bytes_after(text, i + 1), &exponent) &&
                   !__builtin_sub_overflow(out->scale, exponent, &out->scale) &&
                   out->scale > INT32_MIN;
        }
        if (c != '.' && (c < '0' || c > '9')) return false;
        out->scale += !out->is_whole;
        out->is_whole &= c != '.';
        if (c != '.' && (c != '0' || out->count)) out->digits[out->count++] = c;
    }
    return true;
}

/* Turns 1.0E3 into 1000. False if that is too long. */
static bool spell_out(numeral *n) {
    if (n->count && n->count - n->scale >= (int64_t)sizeof n->digits) return false;
    for (; n->count && n->scale < 0; n->scale++) n->digits[n->count++] = '0';
    return true;
}

static bool same_numbers(weir_bytes expected, weir_bytes actual, bool expected_as_string) {
    numeral e;
    numeral a;
    if (!read_numeral(expected, &e) || !read_numeral(actual, &a)) return false;
    if (expected_as_string && a.is_whole && !e.is_whole) return false;
    if (e.is_whole && !spell_out(&a)) return false;
    if (a.is_whole) { /* the expected number is truncated */
        if (!spell_out(&e)) return false;
        e.count = e.count > e.scale && e.count ? e.count - e.scale : 0;
        e.scale = 0;
    }
    return e.scale == a.scale && e.count == a.count &&
           (e.is_negative == a.is_negative || !e.count) &&
           memcmp(e.digits, a.digits, (size_t)e.count) == 0;
}

/* ---- Keys and values ---- */

static bool is_upper_case_of(weir_bytes upper, weir_bytes name) {
    for (size_t i = 0; i < name.size && upper.size == name.size; i++) {
        uint8_t c = name.data[i];
        if (upper.data[i] != (c >= 'a' && c <= 'z' ? c - 'a' + 'A' : c)) return false;
    }
    return upper.size == name.size;
}

static const weir_json *member_named(const weir_json *object, weir_bytes name) {
    const weir_json *found = NULL;
    for (const weir_json *member = object->first; member; member = member->next) {
        if (weir_bytes_equal(member->name, name)) return member;
        if (is_upper_case_of(member->name, name)) found = member;
    }
    return found;
}

static bool is_null(const weir_json *json) {
    return !json || json->kind == WEIR_JSON_NULL;
}

static bool matches(const weir_json *expected, const weir_json *actual) {
    if (is_null(expected) || is_null(actual)) return is_null(expected) == is_null(actual);
    if (actual->kind == WEIR_JSON_NUMBER &&
        (expected->kind == WEIR_JSON_NUMBER || expected->kind == WEIR_JSON_STRING))
        return same_numbers(expected->text, actual->text, expected->kind == WEIR_JSON_STRING);
    if (expected->kind != actual->kind || expected->count != actual->count) return false;
    if (expected->kind < WEIR_JSON_ARRAY) return weir_bytes_equal(expected->text, actual->text);
    const weir_json *item = actual->first;
    for (const weir_json *wanted = expected->first; wanted;
         wanted = wanted->next, item = item->next)
        if (!matches(wanted,
                     expected->kind == WEIR_JSON_ARRAY ? item : member_named(actual, wanted->name)))
            return false;
    return true;
}

static bool side_matches(const weir_json *expected, const weir_json *actual, bool is_text) {
    if (!is_text || is_null(expected) || is_null(actual)) return matches(expected, actual);
    return weir_bytes_equal(expected->text, actual->text);
}

/* ---- Records ---- */

static const char *window_type(const weir_test_record *record) {
    return record->window == WEIR_WINDOW_SESSION ? "session" : "time";
}

static bool is_integer(const weir_json *json, int64_t number) {
    int64_t given = 0;
    return weir_test_integer(json, &given) && given == number;
}

static bool window_matches(const weir_json *expected, const weir_test_record *actual) {
    if (!expected || !actual->window) return !expected == !actual->window;
    const weir_json *type = weir_json_get(expected, "type");
    return type && weir_is_word(type->text, window_type(actual)) &&
           is_integer(weir_json_get(expected, "start"), actual->window_start_ms) &&
           is_integer(weir_json_get(expected, "end"), actual->window_end_ms);
}

/* What is wrong with a pair, of which one may be NULL; or NULL if nothing is. */
static const char *difference(const weir_json *expected, const weir_test_record *actual) {
    if (!actual) return "is missing";
    if (!expected) return "was not expected";
    const weir_json *time = weir_json_get(expected, "timestamp");
    const weir_json *headers = weir_json_get(expected, "headers");
    if (!side_matches(weir_json_get(expected, "key"), actual->key, actual->key_is_text))
        return "has another key";
    if (!window_matches(weir_json_get(expected, "window"), actual)) return "has another window";
    if (!side_matches(weir_json_get(expected, "value"), actual->value, actual->value_is_text))
        return "has another value";
    if (time && !is_integer(time, actual->timestamp_ms)) return "has another timestamp";
    if (headers ? !matches(headers, actual->headers) : actual->headers->count > 0)
        return "has other headers";
    return NULL;
}

static void put_json(weir_test_case *test, const char *before, const weir_json *json) {
    weir_text text = weir_text_on(test->scratch);
    weir_json_print(&text, json);
    weir_buf_add_text(test->report, before);
    weir_buf_append(test->report, weir_text_bytes(&text).data, text.size);
}

/* As a case would spell it, so that it can be pasted into one. */
static void put_actual(weir_test_case *test, const weir_test_record *record) {
    weir_buf_add_format(test->report, "  actual:   {\"topic\":\"%s\"", record->topic);
    put_json(test, ",\"key\":", record->key);
    put_json(test, ",\"value\":", record->value);
    weir_buf_add_format(test->report, ",\"timestamp\":%lld", (long long)record->timestamp_ms);
    if (record->window)
        weir_buf_add_format(test->report,
                            ",\"window\":{\"start\":%lld,\"end\":%lld,\"type\":\"%s\"}",
                            (long long)record->window_start_ms, (long long)record->window_end_ms,
                            window_type(record));
    if (record->headers->count) put_json(test, ",\"headers\":", record->headers);
    weir_buf_add_text(test->report, "}\n");
}

static const weir_json *next_expected(const weir_json *record, const char *topic) {
    while (record &&
           !weir_bytes_equal(weir_json_get(record, "topic")->text, weir_bytes_text(topic)))
        record = record->next;
    return record;
}

static const weir_test_record *next_actual(const weir_test_record *record, const char *topic) {
    while (record && strcmp(record->topic, topic) != 0) record = record->next;
    return record;
}

static bool compare_topic(weir_test_case *test, const weir_json *list, const char *topic) {
    const weir_json *expected = next_expected(list->first, topic);
    const weir_test_record *actual = next_actual(test->outputs, topic);
    if (!expected && list->count) return true; /* a topic that the case does not name */
    size_t differences = 0;
    size_t expected_count = 0;
    size_t actual_count = 0;
    for (size_t number = 1; expected || actual; number++) {
        const char *fault = difference(expected, actual);
        if (fault && ++differences <= SHOWN_DIFFERENCES) {
            weir_test_fail(test, "record %zu of %s %s", number, topic, fault);
            if (expected) put_json(test, "  expected: ", expected);
            if (expected) weir_buf_add_text(test->report, "\n");
            if (actual) put_actual(test, actual);
        }
        expected_count += expected != NULL;
        actual_count += actual != NULL;
        if (expected) expected = next_expected(expected->next, topic);
        if (actual) actual = next_actual(actual->next, topic);
    }
    if (differences > SHOWN_DIFFERENCES)
        weir_test_fail(test, "and %zu more", differences - SHOWN_DIFFERENCES);
    if (expected_count != actual_count)
        weir_test_fail(test, "expected %zu records on %s, but got %zu", expected_count, topic,
                       actual_count);
    return !differences;
}

/* The topics that the script writes, by `index` from 0, some perhaps twice; NULL past the last. */
static const char *written_topic(const weir_sql *sql, size_t index) {
    size_t results = 0;
    while (weir_sql_result(sql, results)) results++;
    if (index < results) return weir_sql_result(sql, index)->topic;
    const weir_sql_insert *row = weir_sql_inserted(sql, index - results);
    return row ? row->into->topic : NULL;
}

/* The first index of `name` among those; SIZE_MAX if it is not written. */
static size_t find_topic(const weir_sql *sql, weir_bytes name, weir_guess *guess) {
    const char *topic = NULL;
    for (size_t i = 0; (topic = written_topic(sql, i)); i++) {
        if (weir_bytes_equal(name, weir_bytes_text(topic))) return i;
        if (guess) weir_guess_offer(guess, weir_bytes_text(topic));
    }
    return SIZE_MAX;
}

bool weir_test_compare(weir_test_case *test, const weir_json *expected) {
    for (const weir_json *record = expected->first; record; record = record->next) {
        weir_guess guess = {.wanted = weir_json_get(record, "topic")->text};
        if (find_topic(test->sql, guess.wanted, &guess) == SIZE_MAX)
            return weir_test_fail(test, "nothing writes to the topic '%s'.%s",
                                  weir_excerpt(guess.wanted).text, weir_guess_hint(&guess).text);
    }
    bool passed = true;
    const char *topic = NULL;
    for (size_t i = 0; (topic = written_topic(test->sql, i)); i++)
        if (find_topic(test->sql, weir_bytes_text(topic), NULL) == i)
            passed &= compare_topic(test, expected, topic);
    return passed;
}
