/* The rarer letters of date patterns. Expected values are those of Java's DateTimeFormatter. */
#include "unit/format/checks.h"
#include "unit/sql/calculator.h"

static calculator calc;

static const char *value(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), false);
}

/* The input is "text|pattern". */
static const char *parsed(const char *input) {
    char sql[200];
    int size = (int)strcspn(input, "|");
    (void)snprintf(sql, sizeof sql, "CAST(PARSE_TIMESTAMP('%.*s', '%s') AS STRING)", size, input,
                   input + size + 1);
    return value(sql);
}

TEST(letters_print) {
    CHECK(value,
          {"FORMAT_TIMESTAMP(ts, 'u F A N n')", "'2024 5 45296789 45296789000000 789000000'"},
          {"FORMAT_TIMESTAMP(CAST(day AS TIMESTAMP), 'k K h LLL qq QQQQ ccc EEEEE')",
           "'24 0 12 Feb 01 1st quarter Thu T'"},
          {"FORMAT_DATE(FROM_DAYS(-719834), 'uuuu u yyyy G GGGG GGGGG')",
           "'-0001 -1 0002 BC Before Christ B'"},
          {"FORMAT_TIMESTAMP(FROM_UNIXTIME(0), 'X XXX XXXX XXXXX O OOOO', 'Africa/Monrovia')",
           "'-0044 -00:44 -004430 -00:44:30 GMT-0:44:30 GMT-00:44:30'"});
}

TEST(the_fields_of_a_date_must_agree) {
    const char *march = "'-0001-03-01T00:00:00.000'";
    const char *leap_day = "'2024-02-29T00:00:00.000'";
    CHECK(parsed, {"-0001-03-01|uuuu-MM-dd", march}, {"0002-03-01 BC|yyyy-MM-dd G", march},
          {"-0001-03-01 BC|uuuu-MM-dd G", march}, {"-0001 0002-03-01|uuuu yyyy-MM-dd", march},
          {"2024-03-01 BC|uuuu-MM-dd G", "!does not fit"},
          {"2023 2024-03-01|uuuu yyyy-MM-dd", "!does not fit"},
          {"2024-02-29 5|yyyy-MM-dd e", leap_day}, {"2024-02-29 4|yyyy-MM-dd e", "!does not fit"},
          {"2024-02-29 Q1 9|yyyy-MM-dd QQQ w", leap_day},
          {"2024-02-29 Q2|yyyy-MM-dd QQQ", "!does not fit"});
}

TEST(times_of_day_parse) {
    CHECK(parsed, {"11 PM|K a", "'1970-01-01T23:00:00.000'"}, {"12 PM|K a", "!does not fit"},
          {"24|k", "'1970-01-01T00:00:00.000'"}, {"25|k", "!does not fit"},
          {"45296789|A", "'1970-01-01T12:34:56.789'"}, {"86400000|A", "!does not fit"},
          {"45296789000000|N", "'1970-01-01T12:34:56.789'"},
          {"01:02:03 4000000|HH:mm:ss n", "'1970-01-01T01:02:03.004'"});
}

TEST(offsets_parse) {
    CHECK(parsed, {"12 GMT+5:30|HH O", "'1970-01-01T06:30:00.000'"},
          {"12 GMT+05:30|HH OOOO", "'1970-01-01T06:30:00.000'"},
          {"12 GMT+10:30|HH O", "'1970-01-01T01:30:00.000'"},
          {"12 GMT-8|HH O", "'1970-01-01T20:00:00.000'"},
          {"12 GMT|HH O", "'1970-01-01T12:00:00.000'"},
          {"12 GMT-0:44:30|HH O", "'1970-01-01T12:44:30.000'"},
          {"12 -00:44:30|HH XXXXX", "'1970-01-01T12:44:30.000'"},
          {"12 UTC+01:00|HH VV", "'1970-01-01T11:00:00.000'"},
          {"GMT 1:30|O H:mm", "'1970-01-01T01:30:00.000'"},
          {"GMT 1:30|z H:mm", "'1970-01-01T01:30:00.000'"},
          {"GMT+1 1:30|O H:mm", "'1970-01-01T00:30:00.000'"},
          {"GMTZ 12|O''Z'' HH", "'1970-01-01T12:00:00.000'"}, {"12 0100|HH Z", "!does not fit"},
          {"12 GMT+5:99|HH O", "!does not fit"}, {"12 GMT+:|HH O", "!does not fit"});
}

TEST(a_bad_pattern_says_what_is_wrong) {
    CHECK(parsed, {"|HH''h", "!\"HH'h\": a quote is never closed"},
          {"|ddd", "!the letter d is written 3 times, and the most is 2"},
          {"|V", "!a zone is written VV"}, {"|OO", "!written O or OOOO"},
          {"|HH]", "!brackets do not pair"}, {"|[[[[[[[[[[[[[[[[[H", "!nest too deep"},
          {"|#d", "!# is reserved; put it in quotes"});
    CHECK(value, {"LEN(FORMAT_DATE(day, RPAD('d', 1000, '-')))", "1001"},
          {"FORMAT_DATE(day, RPAD('d', 1001, '-'))", "!a date pattern may take 1000 bytes"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(letters_print), cmocka_unit_test(the_fields_of_a_date_must_agree),
        cmocka_unit_test(times_of_day_parse), cmocka_unit_test(offsets_parse),
        cmocka_unit_test(a_bad_pattern_says_what_is_wrong)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
