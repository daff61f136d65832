#include "unit/format/checks.h"
#include "unit/format/samples.h"

#include "format/json.h"
#include "format/zone.h"

#include <stdlib.h>
#include <time.h>

static weir_scratch scratch;
static const weir_type *type;

static const char *finished(weir_text *text) {
    weir_text_add_byte(text, 0);
    return (const char *)text->data;
}

static const char *reprinted(const char *input) {
    weir_value value;
    weir_text text = weir_text_on(&scratch);
    if (!weir_value_parse(&scratch, type, weir_bytes_text(input), &value)) return "!";
    weir_value_print(&text, type, &value);
    return finished(&text);
}

TEST(doubles_print_as_in_java) {
    type = PLAIN(DOUBLE);
    CHECK(reprinted, {"0", "0.0"}, {"-0", "-0.0"}, {"100", "100.0"}, {".001", "0.001"},
          {"0.00099", "9.9E-4"}, {"9999999.5", "9999999.5"}, {"1e7", "1.0E7"}, {"+12.5e-1", "1.25"},
          {"0.30000000000000004", "0.30000000000000004"},
          {"1152921504606846976", "1.15292150460684698E18"},
          {"9223372036854775807", "9.223372036854776E18"}, {"5e-324", "4.9E-324"},
          {"1.7976931348623157e308", "1.7976931348623157E308"}, {"1e999", "Infinity"},
          {"-1e-999", "-0.0"}, {"1e-99999999999", "0.0"}, {"NaN", "NaN"}, {"nan", "!"}, {"", "!"},
          {"1e", "!"}, {"--1", "!"}, {"0x10", "!"});
}

TEST(integers_and_decimals_are_exact) {
    type = PLAIN(BIGINT);
    CHECK(reprinted, {"-9223372036854775808", "-9223372036854775808"}, {"+007", "7"}, {"0", "0"},
          {"9223372036854775807", "9223372036854775807"}, {"9223372036854775808", "!"},
          {"18446744073709551617", "!"}, {"-", "!"}, {"1 ", "!"});
    type = weir_type_decimal(&scratch.pool, 5, 2);
    CHECK(reprinted, {"-.5", "-0.50"}, {"999.990000000000000000000000000000000000000000", "999.99"},
          {"1e2", "100.00"}, {"12E-2", "0.12"}, {"0e900", "0.00"}, {"1000", "!"}, {"0.001", "!"},
          {"1e-900", "!"}, {".", "!"}, {"1.2.3", "!"});
}

TEST(long_products_divide_back) {
    uint64_t seed = 3;
    for (int i = 0; i < 2000; i++) {
        weir_decimal a =
            (weir_decimal)((int64_t)sample_bits(&seed) >> 12) * (int64_t)sample_bits(&seed);
        weir_decimal b = ((weir_decimal)1 << 100) + sample_bits(&seed); /* a little over 10^30 */
        weir_decimal product = 0;
        weir_decimal back = 0;
        assert_true(weir_decimal_multiply(a, b, 28, &product));
        assert_true(weir_decimal_divide(product, b, 28, &back));
        assert_true(back == a);
    }
}

TEST(times_are_iso_8601) {
    type = PLAIN(TIMESTAMP);
    CHECK(reprinted, {"-1", "1969-12-31T23:59:59.999Z"}, {"2024-02-29", "2024-02-29T00:00:00.000Z"},
          {"2024-02-29 23:59:59.123987+0530", "2024-02-29T18:29:59.123Z"},
          {"-9223372036854775808", "-292275055-05-16T16:47:04.192Z"},
          {"+292278994-08-17T07:12:55.807Z", "+292278994-08-17T07:12:55.807Z"},
          {"+292278994-08-17T07:12:55.808Z", "!"}, {"2023-02-29", "!"}, {"2024-01-01T24:00", "!"},
          {"2024-01-01T10:00+19:00", "!"}, {"2024-01-01T10:00:00.", "!"}, {"24-01-01", "!"});
}

TEST(the_calendar_and_zones_agree_with_the_c_library) {
    const char *names[] = {"America/New_York", "Australia/Lord_Howe", "Europe/Dublin",
                           "Asia/Kathmandu", "Africa/Cairo"};
    uint64_t seed = 5;
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        weir_zone zone;
        assert_true(weir_zone_find(&scratch, weir_bytes_text(names[i]), &zone));
        setenv("TZ", names[i], 1);
        tzset();
        for (int k = 0; k < 2000; k++) {
            time_t now = (time_t)(sample_bits(&seed) % 9000000000) - 3000000000;
            struct tm local;
            localtime_r(&now, &local);
            assert_int_equal(weir_zone_offset(&zone, now * 1000), local.tm_gmtoff);
            assert_string_equal(weir_zone_abbreviation(&zone, now * 1000), local.tm_zone);
            int64_t days = weir_floor_divide(now + local.tm_gmtoff, 86400);
            weir_civil date = weir_civil_from_days(days);
            assert_true(date.year == local.tm_year + 1900 && date.month == local.tm_mon + 1 &&
                        date.day == local.tm_mday);
            assert_int_equal(weir_days_from_civil(date), days);
        }
    }
}

TEST(a_zone_name_stays_inside_the_database) {
    const char *names[] = {
        "",       "../zoneinfo/UTC", "/UTC",        "Europe//Paris", "Europe/../UTC",
        "Europe", "posix/UTC",       "Mars/Olympus"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        assert_false(weir_zone_find(&scratch, weir_bytes_text(names[i]), &(weir_zone){0}));
}

TEST(bytes_are_base64) {
    type = PLAIN(BYTES);
    CHECK(reprinted, {"", ""}, {"/w", "/w=="}, {"+/8=", "+/8="}, {"YW\r\nJj", "YWJj"}, {"Y", "!"},
          {"YQ=", "!"}, {"YQ==YQ==", "!"}, {"Y-Q_", "!"});
}

TEST(a_json_tree_keeps_spelling_and_order) {
    weir_bytes input = weir_bytes_text(" {\"z\": [1.50, -0E+2], \"a\": \"\\u0041\", \"z\": {}} ");
    const weir_json *json = weir_json_parse(&scratch, input, NULL);
    weir_text text = weir_text_on(&scratch);
    weir_json_print(&text, json);
    assert_string_equal(finished(&text), "{\"z\":[1.50,-0E+2],\"a\":\"A\",\"z\":{}}");
    assert_int_equal(weir_json_get(json, "z")->kind, WEIR_JSON_OBJECT);
    size_t at = 0;
    assert_null(weir_json_parse(&scratch, weir_bytes_text("[\"a\xff\"]"), &at));
    assert_int_equal(at, 3);
    assert_int_equal(
        weir_json_parse_binary(&scratch, weir_bytes_text("[\"a\xff\"]"), NULL)->first->text.size,
        2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(doubles_print_as_in_java),
        cmocka_unit_test(integers_and_decimals_are_exact),
        cmocka_unit_test(long_products_divide_back),
        cmocka_unit_test(times_are_iso_8601),
        cmocka_unit_test(the_calendar_and_zones_agree_with_the_c_library),
        cmocka_unit_test(a_zone_name_stays_inside_the_database),
        cmocka_unit_test(bytes_are_base64),
        cmocka_unit_test(a_json_tree_keeps_spelling_and_order)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    weir_pool_release(&scratch.pool);
    return failures;
}
