#include "format/convert.h"
#include "format/spelling.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void reads_numbers_by_their_decimal_mark(void **state) {
    (void)state;
    /* The text, then its reading with a decimal point and with a decimal comma. */
    static const char *const cases[][3] = {{"12", "12", "12"},
                                           {"1,234", "1234", "1.234"},
                                           {"1.234", "1.234", "1234"},
                                           {"0,123", "", "0.123"},
                                           {"1234,567", "", "1234.567"},
                                           {"1,234,567", "1234567", ""},
                                           {"1.234,5", "", "1234.5"},
                                           {"12,34,567.5", "1234567.5", ""},
                                           {"1,23,4567", "", ""},
                                           {"1,234,56", "", ""},
                                           {"123,45,678", "", ""},
                                           {"1 234", "1234", "1234"},
                                           {"1'234.5", "1234.5", ""},
                                           {"12 34", "", ""},
                                           {"(5)", "-5", "-5"},
                                           {"5-", "-5", "-5"},
                                           {"\u22125,5", "", "-5.5"},
                                           {"--5", "", ""},
                                           {"(5", "", ""},
                                           {",5", "", "0.5"},
                                           {"1,5E+03", "", "1.5e03"},
                                           {"1e", "", ""},
                                           {"-inf", "-Infinity", "-Infinity"},
                                           {".", "", ""},
                                           {"-", "", ""},
                                           {"$5", "", ""},
                                           {"5%", "", ""}};
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        for (int mark = WEIR_DECIMAL_POINT; mark <= WEIR_DECIMAL_COMMA; mark++) {
            weir_plain_number plain;
            if (!weir_spell_number(weir_bytes_text(cases[i][0]), mark, &plain)) plain.size = 0;
            if (!weir_bytes_equal(weir_bytes_of(plain.text, plain.size),
                                  weir_bytes_text(cases[i][mark])))
                fail_msg("%s with mark %d is '%.*s'", cases[i][0], mark, (int)plain.size,
                         plain.text);
        }
    }
}

static void reads_dates_and_times(void **state) {
    (void)state;
    static const struct {
        const char *text;
        int order;
        const char *utc;
    } cases[] = {{"2026/3/4", 0, "2026-03-04T00:00:00.000"},
                 {"20260304T101500Z", 0, "2026-03-04T10:15:00.000"},
                 {"2026-03-04 10:15:00,1239 +0530", 0, "2026-03-04T04:45:00.123"},
                 {"2026-03-04 10:15:00-08", 0, "2026-03-04T18:15:00.000"},
                 {"2026-03-04 10:15:00 +0000 UTC", 0, "2026-03-04T10:15:00.000"},
                 {"2026-03-04 24:00", 0, "2026-03-05T00:00:00.000"},
                 {"Wed, 04 Mar 2026 10:15:00 GMT", 0, "2026-03-04T10:15:00.000"},
                 {"Wed Mar  4 10:15:00 UTC 2026", 0, "2026-03-04T10:15:00.000"},
                 {"March 4th, 2026 at 12:05 AM", 0, "2026-03-04T00:05:00.000"},
                 {"Sept. 4 2026 12pm", 0, "2026-09-04T12:00:00.000"},
                 {"04/Mar/2026:10:15:00 -0100", 0, "2026-03-04T11:15:00.000"},
                 {"4-MAR-26", 0, "2026-03-04T00:00:00.000"},
                 {"03/04/2026", WEIR_DAY_FIRST, "2026-04-03T00:00:00.000"},
                 {"3/4/99 1:05 PM", WEIR_MONTH_FIRST, "1999-03-04T13:05:00.000"},
                 {"26.03.04", WEIR_YEAR_FIRST, "2026-03-04T00:00:00.000"},
                 {"03/04/2026", 0, ""},
                 {"13/04/2026", WEIR_MONTH_FIRST, ""},
                 {"2026-02-29", 0, ""},
                 {"2026-03/04", 0, ""},
                 {"2026-03-04 10:15 EST", 0, ""},
                 {"2026-03-04 13:00 PM", 0, ""},
                 {"2026-03-04 10:60", 0, ""},
                 {"2026-03-04 10", 0, ""},
                 {"March 2026", 0, ""},
                 {"Marzo 4 2026", 0, ""}};
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_moment moment;
        char utc[WEIR_PRINT_SIZE] = "";
        if (weir_spell_moment(weir_bytes_text(cases[i].text), cases[i].order, &moment))
            utc[weir_print_timestamp(utc, weir_moment_ms(&moment))] = '\0';
        if (strcmp(utc, cases[i].utc) != 0) fail_msg("%s is '%s'", cases[i].text, utc);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_numbers_by_their_decimal_mark),
                                       cmocka_unit_test(reads_dates_and_times)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
