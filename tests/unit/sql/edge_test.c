/* Expressions at the ends of their ranges, and how they fail on a record. */
#include "unit/format/checks.h"
#include "unit/sql/calculator.h"

#define NINES "99999999999999999999999999999999999999" /* 38, as many as a DECIMAL holds */

static calculator calc;

static const char *value(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), false);
}

TEST(numbers) {
    CHECK(value, {"d - 0.75E0", "1.75"}, {"i - d", "4.5"},
          {"0.50000000000000000000000000000000 * 0.25000000000000000000000000000000",
           "0.12500000000000000000000000000000"},
          {"-0.50000000000000000000000000000000000001 * 0.5",
           "!rejected: a DECIMAL product needs more than 38 digits after its point"},
          {"CAST('" NINES "' AS DECIMAL(38, 0)) / 0.001", "!more than 38 digits"},
          {"ROUND(CAST('" NINES "' AS DECIMAL(38, 0)), -1)", "!more than 38 digits"});
}

TEST(a_failure_spreads_through_operators) {
    CHECK(value, {"1 + i / 0", "!null: division by zero"},
          {"i BETWEEN 1 AND i / 0", "!null: division by zero"},
          {"a[i / 0]", "!null: division by zero"});
}

TEST(casts) {
    CHECK(value, {"DATE '2024-02-29' = day AND TIME '12:34:56.789' = clock", "true"},
          {"TIMESTAMP '2024-02-29T13:34:56.789+01:00' = ts", "true"},
          {"CAST(FROM_UNIXTIME(l * 900000000) AS DATE)", "!past the range of a DATE"},
          {"CAST(STRUCT(x := s) AS STRUCT<x INT>)", "!Weir"});
}

TEST(texts_and_bytes) {
    CHECK(value, {"FROM_BYTES(TO_BYTES('X''0aFf''', 'hex'), 'hex')", "'0AFF'"},
          {"FROM_BYTES(TO_BYTES('61ff62', 'hex'), 'ascii')", "'a\uFFFDb'"},
          {"FROM_BYTES(TO_BYTES('c3a9ff62', 'hex'), 'utf8')", "'é\uFFFDb'"},
          {"FROM_BYTES(raw, 'latin1')", "!latin1"}, {"CHR('\\u12zz')", "!is no escape"},
          {"ARRAY_SORT(a, 'down')", "!the direction is ASC or DESC, not \"down\""},
          {"REGEXP_REPLACE(s, 'e', 'x\\')", "!the replacement ends in a backslash"},
          {"REGEXP_EXTRACT(RPAD('', 4097, 'a'), s)", "!may take 4096 bytes"});
}

TEST(a_value_may_take_64_mib) {
    weir_bytes wide = weir_bytes_text("ARRAY[s, s, s, s, s, s, s, s, s]");
    const weir_expr *expr = weir_expr_compile(&calc.compiler, calculator_parse(&calc, wide));
    size_t size = 8 << 20;
    weir_value text = weir_bytes_value(weir_bytes_of(weir_pool_array(&calc.pool, size, 1), size));
    weir_value *row = WEIR_POOL_NEW(&calc.pool, weir_value, calc.columns->field_count);
    row[weir_type_find(calc.columns, "S")] = text;
    calc.eval.inputs[0] = (weir_eval_input){.values = row};
    assert_true(weir_expr_value(expr, &calc.eval).is_null);
    assert_non_null(strstr(calc.eval.cause, "64 MiB"));
}

/* Gives whatever it is told to, valid or not. */
static weir_status echo(void *user, const weir_scalar *arguments, weir_scalar *result,
                        weir_buf *out) {
    (void)user, (void)out;
    *result = arguments[0];
    return WEIR_OK;
}

static weir_status add_echo(weir_sql_functions *functions, const char *name,
                            const int32_t *parameter, int32_t result) {
    return weir_sql_functions_add(functions, name,
                                  WEIR_OPTIONS(sql_function, .call = echo, .parameters = parameter,
                                               .parameter_count = 1, .result = result),
                                  NULL);
}

TEST(a_programs_function_cannot_break_its_type) {
    weir_sql_functions *functions = weir_sql_functions_new();
    assert_int_equal(add_echo(functions, "narrow", &(int32_t){WEIR_TYPE_BIGINT}, WEIR_TYPE_INT),
                     WEIR_OK);
    assert_int_equal(add_echo(functions, "words", &(int32_t){WEIR_TYPE_BYTES}, WEIR_TYPE_STRING),
                     WEIR_OK);
    assert_int_equal(add_echo(functions, "other", NULL, WEIR_TYPE_INT), WEIR_INVALID);
    calc.compiler.functions = functions;
    CHECK(value, {"narrow(i)", "7"}, {"narrow(l)", "!rejected: NARROW: the result is out of range"},
          {"words(TO_BYTES(s, 'utf8'))", "'Weir'"},
          {"words(raw)", "!null: WORDS: the result is not valid UTF-8"});
    calc.compiler.functions = NULL;
    weir_sql_functions_free(functions);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(numbers),
                                       cmocka_unit_test(a_failure_spreads_through_operators),
                                       cmocka_unit_test(casts),
                                       cmocka_unit_test(texts_and_bytes),
                                       cmocka_unit_test(a_value_may_take_64_mib),
                                       cmocka_unit_test(a_programs_function_cannot_break_its_type)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
