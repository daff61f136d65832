#include "unit/format/checks.h"
#include "unit/sql/calculator.h"

static calculator calc;

static const char *value(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), false);
}

static const char *typed(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), true);
}

/* The input is "CAST(value AS type)", which is taken as that value inserted into that type. */
static const char *inserted(const char *sql) {
    const weir_ast *cast = calculator_parse(&calc, weir_bytes_text(sql));
    const weir_expr *expr = weir_expr_compile_as(&calc.compiler, cast->args[0], cast->type);
    if (!expr) return calculator_failure(&calc, "refused", calc.cx.diag.error);
    return calculator_show(&calc, weir_expr_type(expr), weir_expr_value(expr, &calc.eval), false);
}

TEST(integers_never_wrap) {
    CHECK(typed, {"i / 2", "INTEGER 3"}, {"-i % 4", "INTEGER -3"}, {"i * l", "BIGINT 70000000000"},
          {"2147483647 + i", "!rejected: the result is out of range for INTEGER"},
          {"-9223372036854775808 / (6 - i)", "!rejected: the result is out of range for BIGINT"},
          {"-9223372036854775808 % (6 - i)", "BIGINT 0"}, {"-(-2147483641 - i)", "!rejected"},
          {"i / 0", "!null: division by zero"}, {"d / 0", "DOUBLE 'Infinity'"},
          {"d % 2 + n", "DOUBLE 13.0"}, {"a[2] + 1", "INTEGER null"},
          {"s + '!' + CAST(NULL AS STRING)", "STRING 'Weir!null'"},
          {"s + 1", "!unsupported arithmetic types: STRING and INTEGER"},
          {"ts - 1", "!TIMESTAMPADD"}, {"-s", "!a sign needs a number"});
}

TEST(decimals_follow_the_rules_of_precision_and_scale) {
    CHECK(typed, {"10.25 + 1.5", "DECIMAL(5, 2) 11.75"}, {"10.25 - i", "DECIMAL(13, 2) 3.25"},
          {"10.25 * -1.5", "DECIMAL(7, 3) -15.375"}, {"20.00 / 3.0", "DECIMAL(9, 6) 6.666667"},
          {"10.25 % 1.5", "DECIMAL(3, 2) 1.25"}, {"n / 0", "!null: division by zero"},
          {"n % 0.0", "!null: division by zero"},
          {"n / (n - 9.5)", "DECIMAL(62, 24) 4.166666666666666666666667"},
          {"n * l * l * l * l", "!rejected: a DECIMAL result needs more than 38 digits"},
          {"123456789012345678901234567890123456789.", "!a DECIMAL may have 38 digits"});
}

TEST(comparisons_with_null_are_false) {
    CHECK(value, {"a[2] = 1", "false"}, {"a[2] <> 1", "false"}, {"NOT (a[2] = 1)", "true"},
          {"a[2] IS DISTINCT FROM a[9]", "false"}, {"a[2] IS DISTINCT FROM 1", "true"},
          {"i BETWEEN a[2] AND 9", "false"}, {"a[2] NOT IN (1, NULL)", "true"},
          {"b AND i = 7", "null"}, {"b AND i = 8", "false"}, {"b OR i = 7", "true"},
          {"NOT b", "null"}, {"i = 7 OR i / 0 = 1", "true"}, {"i = NULL", "!comparison with NULL"},
          {"i AND b", "!must be a BOOLEAN, not INTEGER"});
}

TEST(comparisons_cross_types) {
    CHECK(
        value, {"n = 12.50 AND n > i AND n < l AND n = d * 5", "true"},
        {"99999999999999999999999999999999999999. > n", "true"}, {"i BETWEEN 6.5 AND 7E0", "true"},
        {"d / 0 * 0 = d / 0 * 0", "false"}, {"d / 0 * 0 <> d / 0 * 0", "true"},
        {"-0E0 = 0E0", "true"}, {"TO_BYTES('FF', 'hex') < raw", "true"}, {"'😀' < 'ﬁ'", "true"},
        {"day = '2024-02-29' AND ts > day AND clock > '12:34' AND ts < '2024-03'", "true"},
        {"ROWTIME = '2018' AND '2018-01-01T01+01:00' = ROWTIME", "true"},
        {"ROWTIME BETWEEN '2017-12' AND '2018-01-01T00:00:00.001'", "true"},
        {"ROWTIME > 'noon'", "!invalid input syntax for type TIMESTAMP"},
        {"l > '2018'", "!cannot compare BIGINT to STRING"}, {"a = ARRAY[3.0, NULL, 1, 3]", "true"},
        {"a < a", "!has no order"}, {"clock = day", "!cannot compare TIME to DATE"});
}

TEST(in_brings_its_list_to_one_type) {
    CHECK(value, {"i IN (9, 8, '7.0', 6)", "true"}, {"i IN (4294967303, l)", "false"},
          {"i IN (1, a[1] + 4)", "true"}, {"'1.50' IN (TRUE, 1.50)", "true"},
          {"TRUE IN ('n', 'ye')", "true"}, {"p IN (STRUCT(tags := ARRAY['t']))", "true"},
          {"p IN (STRUCT(tags := ARRAY['t'], y := 1))", "false"},
          {"p IN (STRUCT(y := 1), p) AND a IN (ARRAY['3', NULL, '1', '3'])", "true"},
          {"i IN (s)", "!INTEGER = STRING"},
          {"i IN ('seven')", "!invalid input syntax for type INTEGER: \"seven\""});
}

TEST(like_matches_whole_texts) {
    CHECK(value, {"s LIKE 'W%' AND s LIKE '%r' AND s LIKE '_e_r' AND s LIKE '%%Weir%'", "true"},
          {"s LIKE 'w%' OR s LIKE 'Wei' OR s LIKE '_____' OR s LIKE ''", "false"},
          {"'' LIKE '%' AND '' LIKE '' AND 'é😀' LIKE '__'", "true"},
          {"'aXbXbc' LIKE 'a%Xbc'", "true"},
          {"'5%' LIKE '_!%' ESCAPE '!' AND 'a!' LIKE 'a!!' ESCAPE '!'", "true"},
          {"'55' LIKE '_!%' ESCAPE '!'", "false"},
          {"RPAD('', 60000, 'a') LIKE '%' + RPAD('', 30000, 'a') + 'b'",
           "!rejected: LIKE takes too many steps"},
          {"i LIKE '7'", "!LIKE needs a STRING"});
}

TEST(case_runs_only_its_branch) {
    CHECK(typed, {"CASE WHEN b THEN 1 WHEN i = 7 THEN 2 ELSE i / 0 END", "INTEGER 2"},
          {"CASE WHEN i = 0 THEN 1 END", "INTEGER null"},
          {"CASE i WHEN 1 THEN 'one' WHEN 7.0 THEN 'seven' END", "STRING 'seven'"},
          {"CASE a[2] WHEN 1 THEN l ELSE 0 END", "BIGINT 0"},
          {"CASE WHEN b THEN 1 ELSE s END", "!need one type"},
          {"CASE WHEN b THEN NULL END", "!NULL type"});
}

TEST(casts_give_the_value_or_say_why_not) {
    CHECK(value, {"CAST(l AS INT)", "!rejected: 10000000000 does not fit INTEGER"},
          {"CAST(1E30 AS INT)", "!rejected"}, {"CAST(-1E30 AS BIGINT)", "!rejected"},
          {"CAST(d / 0 * 0 AS INT)", "!rejected: NaN"}, {"CAST(-n AS INT)", "-12"},
          {"CAST(1.005E0 AS DECIMAL(3, 2))", "1.01"}, {"CAST(n AS DECIMAL(2, 0))", "13"},
          {"CAST(n AS DECIMAL(2, 1))", "!rejected: 12.5000 does not fit DECIMAL(2, 1)"},
          {"CAST(' 42 ' AS INT)", "42"},
          {"CAST('4.2' AS INT)", "!null: \"4.2\" is not a valid INTEGER"},
          {"CAST('Y' AS BOOLEAN) AND CAST('1' AS BOOLEAN)", "true"},
          {"CAST('2024-02' AS DATE)", "'2024-02-01'"},
          {"CAST('2024-02-29T10' AS TIMESTAMP)", "'2024-02-29T10:00:00.000Z'"},
          {"CAST('2024-2' AS TIMESTAMP)", "!null"},
          {"CAST(FROM_UNIXTIME(-1) AS DATE)", "'1969-12-31'"}, {"CAST(ts AS TIME) = clock", "true"},
          {"CAST(ARRAY[ts] AS STRING) + CAST(clock AS STRING)",
           "'[2024-02-29T12:34:56.789]12:34:56.789'"},
          {"CAST(m AS STRING) + CAST(a AS STRING)", "'{k=Struct{X=1.0}}[3, null, 1, 3]'"},
          {"CAST(p AS STRUCT<tags STRING, y INT>)", "{'TAGS':'[t]','Y':null}"},
          {"CAST(MAP('10' := 1, '9' := 2) AS MAP<INT, DOUBLE>)", "{'9':2.0,'10':1.0}"},
          {"CAST(l AS TIMESTAMP)", "!FROM_UNIXTIME"},
          {"CAST(raw AS STRING)", "!cast of BYTES to STRING is not supported"});
}

TEST(nested_values_are_made_and_read) {
    CHECK(
        typed, {"ARRAY[NULL, 1, '2.5', l]", "ARRAY<DECIMAL(20, 1)> [null,1.0,2.5,10000000000.0]"},
        {"MAP('b' := 1, s := 2, 'b' := 3)", "MAP<STRING, INTEGER> {'Weir':2,'b':3}"},
        {"STRUCT(x := i, y := ARRAY[s])->y[-1]", "STRING 'Weir'"},
        {"ARRAY[a[0], a[1], a[-2], a[5], a[-5], a[l]]", "ARRAY<INTEGER> [null,3,1,null,null,null]"},
        {"ARRAY[m['k']->x, m['K']->x]", "ARRAY<DOUBLE> [1.0,null]"},
        {"ARRAY[1, i / 0]", "!partly: division by zero"}, {"ARRAY[]", "!cannot be empty"},
        {"MAP(s := NULL)", "!cannot all be NULL"},
        {"STRUCT(x := 1, x := 2)", "!duplicate field name X"}, {"p->tag", "!did you mean"},
        {"a['x']", "!must be an integer"});
}

TEST(inserted_values_are_widened_but_never_cut) {
    CHECK(inserted, {"CAST(1 AS DOUBLE)", "1.0"}, {"CAST(1.5 AS DECIMAL(4, 2))", "1.50"},
          {"CAST(12 AS DECIMAL(4, 2))", "12.00"},
          {"CAST(1.555 AS DECIMAL(4, 2))", "!expected type DECIMAL(4, 2)"},
          {"CAST(3000000000 AS INT)", "!expected type INTEGER"},
          {"CAST('1' AS INT)", "!expected type INTEGER"},
          {"CAST('2020-01-02' AS DATE)", "'2020-01-02'"},
          {"CAST(STRUCT(y := ARRAY[1]) AS STRUCT<x INT, y ARRAY<DECIMAL(2, 1)>>)",
           "{'X':null,'Y':[1.0]}"},
          {"CAST(STRUCT(z := 1) AS STRUCT<x INT>)", "!expected type STRUCT"});
}

/* `first`, then `count` items that each have their number in them, then a closing bracket. */
static const char *long_list(const char *first, const char *before, const char *after, int count) {
    static char sql[1 << 18];
    int size = snprintf(sql, sizeof sql, "%s", first);
    for (int i = 0; i < count; i++)
        size += snprintf(sql + size, sizeof sql - (size_t)size, ", %s%d%s", before, i, after);
    (void)snprintf(sql + size, sizeof sql - (size_t)size, ")");
    return sql;
}

TEST(a_short_text_cannot_cost_much_to_compile) {
    CHECK(value, {long_list("p IN (p", "STRUCT(f", " := 1)", 5000), "!too many STRUCTs"});
    CHECK(value, {long_list("STRUCT(x := 1", "f", " := 1", 5000), "!may have 4096 fields"});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integers_never_wrap),
        cmocka_unit_test(decimals_follow_the_rules_of_precision_and_scale),
        cmocka_unit_test(comparisons_with_null_are_false),
        cmocka_unit_test(comparisons_cross_types),
        cmocka_unit_test(in_brings_its_list_to_one_type),
        cmocka_unit_test(like_matches_whole_texts),
        cmocka_unit_test(case_runs_only_its_branch),
        cmocka_unit_test(casts_give_the_value_or_say_why_not),
        cmocka_unit_test(nested_values_are_made_and_read),
        cmocka_unit_test(inserted_values_are_widened_but_never_cut),
        cmocka_unit_test(a_short_text_cannot_cost_much_to_compile)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
