#include "unit/format/checks.h"
#include "unit/format/samples.h"

#include "format/json.h"

#include <stdio.h>

static weir_pool pool;
static weir_codec *codec;
static const weir_type *columns;

static void use(const char *format, weir_encoding encoding) {
    weir_scratch scratch = {0};
    encoding.format = weir_format_find(format);
    columns = encoding.columns;
    assert_true(weir_encoding_check(&encoding, &scratch));
    weir_codec_free(codec);
    codec = weir_codec_new(&encoding);
}

/* The columns that are not null, as JSON. */
static const char *read_bytes(weir_bytes input) {
    static char shown[1024];
    weir_value *values = NULL;
    if (!weir_codec_read(codec, input, &values)) {
        (void)snprintf(shown, sizeof shown, "!%s @%zu", weir_codec_scratch(codec)->message,
                       weir_codec_failed_at(codec));
        return shown;
    }
    if (!values) return "null";
    weir_scratch scratch = {0};
    weir_text text = weir_text_on(&scratch);
    for (size_t i = 0; i < columns->field_count; i++) {
        if (values[i].is_null) continue;
        weir_text_add_string(&text, text.size ? " " : "");
        weir_text_add_string(&text, columns->fields[i].name);
        weir_text_add_byte(&text, '=');
        weir_json_print_value(&text, columns->fields[i].type, &values[i], WEIR_TIMES_NUMERIC);
    }
    (void)snprintf(shown, sizeof shown, "%.*s", (int)text.size, weir_text_bytes(&text).data);
    weir_pool_release(&scratch.pool);
    return shown;
}

static const char *read_text(const char *input) {
    return read_bytes(weir_bytes_text(input));
}

static const char *rewritten(const char *input) {
    static char shown[1024];
    weir_value *values = NULL;
    weir_buf *out = weir_buf_new();
    assert_true(weir_codec_read(codec, weir_bytes_text(input), &values));
    assert_int_equal(weir_codec_write(codec, values, out), WEIR_OK);
    weir_bytes text = weir_buf_data(out) ? content_of(out) : weir_bytes_text("(null)");
    (void)snprintf(shown, sizeof shown, "%.*s", (int)text.size, text.data);
    weir_buf_free(out);
    return shown;
}

TEST(json_converts_without_loss) {
    use("json", (weir_encoding){.columns = sample_columns(&pool, true)});
    CHECK(read_text, {"null", "null"}, {" { } ", ""},
          {"{\"i\":\"12\",\"l\":-3.0,\"d\":\"1e3\",\"n\":1.5}", "I=12 L=-3 N=1.5000 D=1000.0"},
          {"{\"l\":-9223372036854775808,\"i\":1e2}", "I=100 L=-9223372036854775808"},
          {"{\"s\":1.50}", "S=\"1.50\""}, {"{\"s\":{\"a\": [1, 2]}}", "S=\"{\\\"a\\\":[1,2]}\""},
          {"{\"s\":[1,\"x\",[true]]}", "S=\"[1,\\\"x\\\",[true]]\""},
          {"{\"s\":\"\\u00e9\\ud83d\\ude00\\n\\/\\ufffd\"}", "S=\"é😀\\n/\xef\xbf\xbd\""},
          {"{\"s\":\"\\ud800\"}", "!surrogate"}, {"{\"m\":{\"\\udc00\":{}}}", "!surrogate"},
          {"{\"other\":\"\\ud800\",\"s\":\"é\"}", "S=\"é\""},
          {"{\"l\":-3.9}", "!not a valid BIGINT"}, {"{\"I\":1,\"i\":2}", "I=1"},
          {"{\"i\":2,\"I\":1}", "I=1"}, {"{\"i\":1,\"i\":null}", ""}, {"{\"\\u0069\" : 5}", "I=5"},
          {"{\"d\":\"-Infinity\"}", "D=\"-Infinity\""},
          {"{\"m\":{\"b\":null,\"a\":{\"x\":1,\"y\":2},\"b\":{}}}",
           "M={\"a\":{\"X\":1.0,\"TAGS\":null},\"b\":{\"X\":null,\"TAGS\":null}}"},
          {"{\"i\":2147483648}", "!column I: \"2147483648\" is not a valid INTEGER @5"},
          {"{\"l\":9223372036854775808}", "!not a valid BIGINT"},
          {"{\"n\":0.00001}", "!not a valid DECIMAL(38, 4)"}, {"{\"b\":\"true\"}", "B=true"},
          {"{\"b\":2}", "!BOOLEAN"}, {"{\"clock\":86400000}", "!TIME"},
          {"{\"raw\":\"a\"}", "!base64"},
          {"{\"a\":{}}", "!a JSON object is not a valid ARRAY<INTEGER>"},
          {"{\"p\":{\"tags\":[],\"x\":[]}}", "!column P: field X: a JSON array"},
          {"{\"a\":[1,true]}", "!column A: item 2: \"true\""});
}

TEST(json_validates_what_it_skips) {
    use("JSON",
        (weir_encoding){.columns = ROW_OF(&pool, COLUMN("A", PLAIN(INT)), COLUMN("B", PLAIN(INT))),
                        .wanted = (bool[]){true, false}});
    CHECK(read_text, {"{\"a\":1,\"b\":2,\"x\":[{\"y\":-0.5e+3},\"é\"]}", "A=1"},
          {"{\"a\":1,\"b\":\"two\"}", "!column B"}, {"", "!ends"}, {"[1]", "!an object"},
          {"{\"a\":1", "!ends @6"}, {"{\"a\":1}x", "!nothing more"}, {"{\"a\":1,}", "!a name"},
          {"{\"a\":01}", "!'1'"}, {"{\"x\":1.}", "!a digit"}, {"{\"x\":-}", "!a digit"},
          {"{\"x\":1e}", "!a digit"}, {"{\"x\":tru}", "!a value"}, {"{\"x\":NaN}", "!a value"},
          {"{\"x\":[1,]}", "!a value"}, {"{\"x\":[1}}", "!']'"}, {"{\"x\" 1}", "!':'"},
          {"{\"x\":\"\\q\"}", "!escape"}, {"{\"x\":\"\\u12\"}", "!escape"},
          {"{\"x\":\"tab\there, in a long string\"}", "!0x09"}, {"{\"x\":\"\xc0\xaf\"}", "!UTF-8"},
          {"{\"x\":\"\xed\xa0\x80\"}", "!UTF-8"}, {"{\"\xff\":1}", "!UTF-8"});
    static char deep[100006] = "{\"x\":";
    memset(deep + 5, '[', sizeof deep - 6);
    CHECK(read_text, {deep, "!nested more than 200 deep"});
}

TEST(json_names_may_come_in_any_order_and_number) {
    const char *long_name = "A_NAME_THAT_IS_TOO_LONG_TO_BE_REMEMBERED_BY_A_CODEC";
    use("JSON", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("SIXTEEN_LETTERS_A", PLAIN(INT)),
                                                  COLUMN("SIXTEEN_LETTERS_B", PLAIN(INT)),
                                                  COLUMN(long_name, PLAIN(INT)))});
    for (int i = 0; i < 200; i++) {
        char input[300];
        char expected[200];
        char first = i % 3 ? 'a' : 'b';
        (void)snprintf(input, sizeof input, "{\"other%d\":0,\"sixteen_letters_%c\":%d,\"%s\":7}", i,
                       first, i, long_name);
        (void)snprintf(expected, sizeof expected, "SIXTEEN_LETTERS_%c=%d %s=7", first - 32, i,
                       long_name);
        assert_string_equal(read_text(input), expected);
    }
}

static bool read_yes(void *user, size_t column, weir_bytes text, bool quoted, weir_scratch *scratch,
                     weir_value *out) {
    (void)user;
    *out = weir_integer_value(weir_is_word(text, "yes"));
    return (column == 1 && quoted) || weir_scratch_fail(scratch, "not for me");
}

TEST(json_of_files_matches_any_case_and_loses_no_digit) {
    const weir_type *row = ROW_OF(&pool, COLUMN("Année", PLAIN(INT)), COLUMN("OK", PLAIN(BOOLEAN)),
                                  COLUMN("AT", PLAIN(TIMESTAMP)));
    use("JSON", (weir_encoding){.columns = row, .times = WEIR_TIMES_ISO});
    CHECK(read_text, {"{\"ANNÉE\":2.0,\"okay\":1}", "Année=2"}, {"{\"année\":2.5}", "!INTEGER"});
    CHECK(rewritten, {"{\"at\":\"2013-01-01T01:00-05:00\"}",
                      "{\"Année\":null,\"OK\":null,\"AT\":\"2013-01-01T06:00:00.000Z\"}"});
    use("JSON", (weir_encoding){.columns = row, .times = WEIR_TIMES_ISO, .parse = read_yes});
    CHECK(read_text, {"{\"ok\":\"YES\"}", "OK=true"}, {"{\"at\":5}", "!column AT: not for me @6"});
}

TEST(a_bare_column_stands_alone) {
    use("JSON",
        (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(STRING))), .bare = true});
    CHECK(rewritten, {"\"a\\u0001\"", "\"a\\u0001\""}, {"12", "\"12\""}, {"null", "(null)"});
    use("JSON", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(INT))), .bare = true});
    CHECK(read_text, {"7", "K=7"}, {"\"seven\"", "!column K"});
}

TEST(delimited_quotes_as_the_dialect_does) {
    use("DELIMITED", (weir_encoding){.delimiter = '|',
                                     .columns = ROW_OF(&pool, COLUMN("N", PLAIN(INT)),
                                                       COLUMN("S", PLAIN(STRING)))});
    CHECK(rewritten, {"1|a,b", "1|a,b"}, {"-1|-1", "\"-1\"|-1"}, {"|", "|"},
          {"\"7\"|\"\"\r\n", "7|"}, {"1|\"a|\"\"b\"\"\"", "1|\"a|\"\"b\"\"\""},
          {"1|end ", "1|\"end \""}, {"\"1\" \t|a", "1|a"}, {"1|#", "1|\"#\""});
    CHECK(read_text, {"1", "!1 cells, but there are 2"}, {"1|a|b", "!3 cells"}, {"", "!empty"},
          {"1|\"a", "!never closed"}, {"1|\"a\"b", "!follows"}, {"1|a\n2|b", "!more than one line"},
          {"1.5|a", "!column N"}, {"1|\xff", "!UTF-8"});
    use("DELIMITED",
        (weir_encoding){.delimiter = '|', .columns = ROW_OF(&pool, COLUMN("B", PLAIN(BYTES)))});
    assert_string_equal(read_text("\"\r\""), ""); /* null, as an empty cell is */
}

TEST(kafka_is_big_endian) {
    use("KAFKA", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(INT)))});
    CHECK(read_text, {"\xff\xff\xff\xfe", "K=-2"}, {"\x01\x02\x03\x04", "K=16909060"},
          {"abc", "!takes 4 bytes, not 3"});
    CHECK(rewritten, {"\x01\x02\x03\x04", "\x01\x02\x03\x04"});
    use("KAFKA", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(DOUBLE)))});
    assert_string_equal(read_bytes(weir_bytes_of("\x3f\xf8\0\0\0\0\0\0", 8)), "K=1.5");
    use("KAFKA", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(STRING)))});
    CHECK(read_text, {"", "K=\"\""}, {"\xc3", "!UTF-8"});
    assert_string_equal(read_bytes(weir_bytes_of(NULL, 0)), "null");
    use("KAFKA", (weir_encoding){.columns = ROW_OF(&pool, COLUMN("K", PLAIN(BYTES)))});
    CHECK(read_text, {"\x01\x02\xff", "K=\"AQL/\""});
    CHECK(rewritten, {"\x01\x02\xff", "\x01\x02\xff"});
}

static const char *check_format(const char *name) {
    static weir_scratch scratch;
    assert_false(weir_encoding_check(
        &(weir_encoding){.format = weir_format_find(name), .columns = columns}, &scratch));
    weir_scratch_prefix(&scratch, "!");
    return scratch.message;
}

TEST(formats_refuse_what_they_cannot_carry) {
    columns = ROW_OF(
        &pool, COLUMN("M", weir_type_array(&pool, weir_type_map(&pool, PLAIN(INT), PLAIN(INT)))));
    CHECK(check_format, {"JSON", "!STRING keys"}, {"DELIMITED", "!type 'ARRAY'"},
          {"KAFKA", "!type 'ARRAY'"}, {"NONE", "!no columns"});
    columns = sample_columns(&pool, false);
    CHECK(check_format, {"KAFKA", "!single field"});
    assert_null(weir_format_find("AVRO"));
}

TEST(every_format_reads_what_it_writes) {
    weir_scratch scratch = {0};
    uint64_t seed = 1;
    for (int flavour = 0; flavour < 3; flavour++) {
        use(flavour ? "JSON" : "DELIMITED",
            (weir_encoding){.columns = sample_columns(&pool, flavour),
                            .times = flavour == 2 ? WEIR_TIMES_ISO : WEIR_TIMES_NUMERIC});
        for (int i = 0; i < 1000; i++) {
            weir_scratch_reset(&scratch);
            weir_value row = sample_value(&scratch, columns, &seed);
            if (!row.is_null && !survives(codec, row.bytes))
                fail_msg("flavour %d, row %d: %s", flavour, i, weir_codec_scratch(codec)->message);
        }
    }
    weir_pool_release(&scratch.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(json_converts_without_loss),
        cmocka_unit_test(json_validates_what_it_skips),
        cmocka_unit_test(json_names_may_come_in_any_order_and_number),
        cmocka_unit_test(json_of_files_matches_any_case_and_loses_no_digit),
        cmocka_unit_test(a_bare_column_stands_alone),
        cmocka_unit_test(delimited_quotes_as_the_dialect_does),
        cmocka_unit_test(kafka_is_big_endian),
        cmocka_unit_test(formats_refuse_what_they_cannot_carry),
        cmocka_unit_test(every_format_reads_what_it_writes)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    weir_codec_free(codec);
    weir_pool_release(&pool);
    return failures;
}
