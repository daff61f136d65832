/* JSON read by template must be as the scanner reads it, and JSON written straight into a buffer as
 * the printer prints it. */
#include "unit/format/checks.h"
#include "unit/format/json_agreement.h"

#include "format/json_template.h"

#include <inttypes.h>
#include <stdio.h>

#define PICK(seed, list) ((list)[sample_bits(seed) % WEIR_COUNT(list)])

static weir_pool pool;

static bool one_in(uint64_t *seed, uint64_t count) {
    return sample_bits(seed) % count == 0;
}

/* ---- Reading ---- */

typedef struct member {
    const char *name, *usual;
} member;

static const member members[] = {
    {"s", "\"Weir\""},
    {"S", "\"sixteen or more letters\""},
    {"\\u0073", "\"\""},
    {"b", "true"},
    {"i", "7"},
    {"I", "2147483647"},
    {"l", "1234567890123"},
    {"L", "12345678"},
    {"n", "12.5"},
    {"d", "2"},
    {"day", "19782"},
    {"clock", "45296789"},
    {"ts", "1709210096789"},
    {"raw", "\"AQL/\""},
    {"a", "[3,null]"},
    {"m", "{\"k\":{\"x\":1}}"},
    {"p", "{\"tags\":[\"t\"],\"y\":1}"},
    {"other", "\"x\""},
    {"", "0"},
    {"twelve_chars", "\"x\""},
    {"thirteen_char", "41"},
    {"a_name_of_more_than_two_words", "\"x\""},
    {"a_name_that_is_too_long_for_any_template_to_hold_so_that_the_scanner_has_to_take_over_here",
     "1"},
    {"schema", "null"},
    {"payload", "{\"i\":1}"}};

static const char *const odd_values[] = {"null",
                                         "false",
                                         "0",
                                         "-0",
                                         "-5",
                                         "00",
                                         "01",
                                         "1.0",
                                         "1.5",
                                         "1e2",
                                         "1E2",
                                         "12345678.5",
                                         "99999999",
                                         "100000000",
                                         "86400000",
                                         "2147483648",
                                         "9999999999999999",
                                         "10000000000000000",
                                         "9223372036854775807",
                                         "9223372036854775808",
                                         "-",
                                         "\"7\"",
                                         "\"\"",
                                         "\"a\\\"b\"",
                                         "\"é\"",
                                         "\"\\ud800\"",
                                         "\"\xff\"",
                                         "\"\t\"",
                                         "\"open",
                                         "[]",
                                         "{}",
                                         "{\"x\":1,\"z\":2}",
                                         "[[",
                                         "",
                                         " 1",
                                         "  \"x\"",
                                         "1 "};

/* How one producer writes its records. */
typedef struct layout {
    const member *members[100];
    size_t count;
    const char *start, *colon, *comma, *end;
} layout;

static layout random_layout(uint64_t *seed) {
    static const char *const starts[] = {"{", "{", "{ ", " {\n\t"};
    static const char *const colons[] = {":", ":", ": ", " :  "};
    static const char *const commas[] = {",", ",", ", ", " ,\n"};
    static const char *const ends[] = {"}", "}", " }", "}\r\n"};
    layout made = {.count = sample_bits(seed) % (one_in(seed, 20) ? 100 : 9),
                   .start = PICK(seed, starts),
                   .colon = PICK(seed, colons),
                   .comma = PICK(seed, commas),
                   .end = PICK(seed, ends)};
    for (size_t i = 0; i < made.count; i++) made.members[i] = &PICK(seed, members);
    return made;
}

/* One record in three is unusual in some way. */
static weir_bytes random_record(weir_scratch *scratch, const layout *usual, uint64_t *seed) {
    uint64_t rarity = one_in(seed, 3) ? usual->count + 1 : UINT32_MAX;
    weir_text text = weir_text_on(scratch);
    weir_text_add_string(&text, usual->start);
    size_t count = usual->count + one_in(seed, 4 * rarity);
    for (size_t i = 0, written = 0; i < count; i++) {
        if (one_in(seed, 4 * rarity)) continue;
        const member *own = i == usual->count || one_in(seed, 4 * rarity) ? &PICK(seed, members)
                                                                          : usual->members[i];
        const char *parts[] = {written++ ? usual->comma : "",
                               "\"",
                               own->name,
                               "\"",
                               usual->colon,
                               one_in(seed, rarity) ? PICK(seed, odd_values) : own->usual};
        for (size_t part = 0; part < WEIR_COUNT(parts); part++)
            weir_text_add_string(&text, parts[part]);
    }
    weir_text_add_string(&text, usual->end);
    if (one_in(seed, 30)) weir_text_add_byte(&text, PICK(seed, " }x"));
    if (one_in(seed, 20))
        text.data[sample_bits(seed) % text.size] = (uint8_t)PICK(seed, "\"\\,:}0 e");
    if (one_in(seed, 20)) text.size = sample_bits(seed) % text.size;
    return weir_text_bytes(&text);
}

typedef struct hook {
    const weir_encoding *encoding;
    size_t fraction_count;
} hook;

/* Files weigh evidence in their hook, so it must not see a value twice. */
static bool count_and_parse(void *user, size_t column, weir_bytes text, bool quoted,
                            weir_scratch *scratch, weir_value *out) {
    hook *self = user;
    self->fraction_count += memchr(text.data, '.', text.size) != NULL;
    return weir_value_read(scratch, self->encoding->columns->fields[column].type, text, quoted,
                           self->encoding->conventions, out);
}

TEST(a_template_reads_as_the_scanner_does) {
    static const weir_conventions conventions[] = {{0}, {.epoch = WEIR_EPOCH_SECONDS}};
    const weir_type *columns = sample_columns(&pool, true);
    weir_scratch scratch = {0};
    size_t accepted = 0;
    size_t refused = 0;
    for (uint64_t round = 0; round < 1500; round++) {
        uint64_t seed = round;
        bool wanted[16];
        for (size_t i = 0; i < WEIR_COUNT(wanted); i++) wanted[i] = !one_in(&seed, 4);
        weir_encoding encoding = {.columns = columns,
                                  .wanted = one_in(&seed, 2) ? wanted : NULL,
                                  .conventions =
                                      one_in(&seed, 3) ? NULL : &PICK(&seed, conventions),
                                  .key_columns = ROW_OF(&pool, COLUMN("S", PLAIN(STRING))),
                                  .parse = one_in(&seed, 2) ? count_and_parse : NULL};
        hook hooks[] = {{&encoding, 0}, {&encoding, 0}};
        json_readers both = json_readers_open(encoding, &hooks[0], &hooks[1]);
        layout usual = random_layout(&seed);
        for (size_t i = 0; i < 100; i++) {
            if (one_in(&seed, 50)) usual = random_layout(&seed);
            weir_scratch_reset(&scratch);
            weir_bytes record = random_record(&scratch, &usual, &seed);
            if (!json_readers_agree(&both, record) ||
                hooks[0].fraction_count != hooks[1].fraction_count)
                fail_msg("round %" PRIu64 ": %.*s\n%s\n%s", round, (int)record.size, record.data,
                         weir_buf_message(both.rows[0]), weir_buf_message(both.rows[1]));
            ++*(weir_buf_status(both.rows[0]) == WEIR_OK ? &accepted : &refused);
        }
        json_readers_close(&both);
    }
    assert_true(accepted > 50000 && refused > 10000);
    weir_pool_release(&scratch.pool);
}

/* Tries the template, and offers it the record as the scanner would. */
static weir_template_outcome try_template(weir_json_template *template, const char *record,
                                          size_t *matched) {
    weir_scan scan = weir_scan_on(&template->codec->reading, weir_bytes_text(record));
    *matched = 0;
    weir_template_outcome outcome = weir_json_template_read(template, &scan, matched);
    if (outcome == WEIR_TEMPLATE_STOPPED)
        weir_json_template_offer(template, weir_bytes_text(record));
    return outcome;
}

static weir_codec *sample_codec(void) {
    return weir_codec_new(&(weir_encoding){.format = weir_format_find("JSON"),
                                           .columns = sample_columns(&pool, true)});
}

TEST(a_template_takes_any_values_and_stops_at_another_name) {
    weir_json_template template = {.codec = sample_codec()};
    size_t matched = 0;
    assert_int_equal(try_template(&template, "{\"s\":\"a\",\"x\":1,\"l\":2}", &matched),
                     WEIR_TEMPLATE_STOPPED);
    assert_int_equal(try_template(&template, "{\"s\":null,\"x\":[],\"l\":-3}", &matched),
                     WEIR_TEMPLATE_READ);
    assert_int_equal(template.codec->values[3].integer, -3);
    assert_int_equal(try_template(&template, "{\"s\":\"a\",\"x\":1,\"l\":{}}", &matched),
                     WEIR_TEMPLATE_FAILED);
    assert_int_equal(try_template(&template, "{\"s\":\"a\",\"x\":1,\"i\":2}", &matched),
                     WEIR_TEMPLATE_STOPPED);
    assert_int_equal(matched, 2);
    weir_codec_free(template.codec);
}

TEST(templates_back_off_while_records_differ_and_return_when_they_settle) {
    enum { RECORDS = 20000 };
    weir_json_template template = {.codec = sample_codec()};
    size_t matched = 0;
    size_t tries = 0;
    for (int i = 0; i < RECORDS; i++) {
        char record[40];
        (void)snprintf(record, sizeof record, "{\"name%d\":1}", i);
        tries += template.count > 0;
        try_template(&template, record, &matched);
    }
    assert_in_range(tries, 1, RECORDS / 100);
    size_t hits = 0;
    for (int i = 0; i < RECORDS; i++)
        hits += try_template(&template, "{\"i\":12345}", &matched) == WEIR_TEMPLATE_READ;
    assert_in_range(hits, RECORDS * 3 / 4, RECORDS);
    weir_codec_free(template.codec);
}

/* ---- Writing ---- */

TEST(rows_are_written_as_they_are_printed) {
    const weir_type *types[] = {
        sample_columns(&pool, true), weir_type_struct(&pool, NULL, 0),
        ROW_OF(&pool, COLUMN("A \"quoted\" name of more than two steps", PLAIN(STRING)),
               COLUMN("", PLAIN(STRING)), COLUMN("TWELVE_CHARS", PLAIN(STRING)))};
    weir_scratch scratch = {0};
    for (uint64_t round = 0; round < 6000; round++) {
        uint64_t seed = round;
        weir_encoding encoding = {.columns = PICK(&seed, types),
                                  .times = one_in(&seed, 2) ? WEIR_TIMES_ISO : WEIR_TIMES_NUMERIC};
        weir_scratch_reset(&scratch);
        weir_value row = sample_value(&scratch, encoding.columns, &seed);
        if (row.is_null) continue;
        if (row.bytes.size > 1 && one_in(&seed, 4))
            ((uint8_t *)row.bytes.data)[1 + sample_bits(&seed) % (row.bytes.size - 1)] =
                (uint8_t)sample_bits(&seed);
        if (!json_writers_agree(encoding, row.bytes)) fail_msg("round %" PRIu64, round);
    }
    weir_pool_release(&scratch.pool);
}

static void check_string(const weir_type *columns, weir_bytes text) {
    weir_buf *row = weir_buf_new();
    weir_value value = weir_bytes_value(text);
    assert_int_equal(weir_row_write(columns, &value, row), WEIR_OK);
    assert_true(json_writers_agree((weir_encoding){.columns = columns}, content_of(row)));
    weir_buf_free(row);
}

TEST(a_character_is_escaped_wherever_it_lies) {
    static uint8_t text[WEIR_SMALL_RECORD_SIZE + 1];
    const weir_type *columns = ROW_OF(&pool, COLUMN("S", PLAIN(STRING)));
    memset(text, 'x', sizeof text);
    check_string(columns, weir_bytes_of(text, sizeof text));
    for (size_t size = 0; size < 40; size++) {
        check_string(columns, weir_bytes_of(text, size));
        for (size_t at = 0; at < size; at++) {
            for (const char *odd = "\"\\\x1f\xff"; *odd; odd++) {
                text[at] = (uint8_t)*odd;
                check_string(columns, weir_bytes_of(text, size));
            }
            text[at] = 'x';
        }
    }
}

TEST(strings_that_overlap_in_a_damaged_row_stay_inside_the_buffer) {
    const weir_type *text = PLAIN(STRING);
    const weir_type *columns =
        ROW_OF(&pool, COLUMN("A", text), COLUMN("B", text), COLUMN("C", text));
    uint8_t row[2000];
    memset(row, 'x', sizeof row);
    memcpy(row, (uint8_t[]){WEIR_ROW_VERSION, 0}, 2);
    memcpy(row + 2, (uint32_t[]){sizeof row, columns->fixed_size, sizeof row}, 12);
    assert_true(
        json_writers_agree((weir_encoding){.columns = columns}, weir_bytes_of(row, sizeof row)));
}

static void check_integer(int64_t number) {
    char ours[WEIR_PRINT_SIZE] = "";
    char expected[WEIR_PRINT_SIZE];
    assert_int_equal(weir_print_integer(ours, number),
                     snprintf(expected, sizeof expected, "%" PRId64, number));
    assert_string_equal(ours, expected);
}

TEST(integers_print_as_in_the_c_library) {
    uint64_t seed = 1;
    check_integer(INT64_MIN);
    check_integer(INT64_MAX);
    for (int64_t number = 0; number < 10000; number++) check_integer(number * 10001);
    for (int64_t power = 1; power <= INT64_MAX / 10;) {
        power *= 10;
        for (int64_t near = power - 1; near <= power + 1; near++)
            check_integer(near), check_integer(-near);
    }
    for (int i = 0; i < 20000; i++) check_integer((int64_t)sample_bits(&seed) >> i % 64);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_template_reads_as_the_scanner_does),
        cmocka_unit_test(a_template_takes_any_values_and_stops_at_another_name),
        cmocka_unit_test(templates_back_off_while_records_differ_and_return_when_they_settle),
        cmocka_unit_test(rows_are_written_as_they_are_printed),
        cmocka_unit_test(a_character_is_escaped_wherever_it_lies),
        cmocka_unit_test(strings_that_overlap_in_a_damaged_row_stay_inside_the_buffer),
        cmocka_unit_test(integers_print_as_in_the_c_library)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    weir_pool_release(&pool);
    return failures;
}
