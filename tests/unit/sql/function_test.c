#include "unit/format/checks.h"
#include "unit/sql/calculator.h"

static calculator calc;

static const char *value(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), false);
}

static const char *typed(const char *sql) {
    return calculate(&calc, weir_bytes_text(sql), true);
}

static weir_status repeat(void *calls, const weir_scalar *arguments, weir_scalar *result,
                          weir_buf *out) {
    ++*(int *)calls;
    result->is_null = arguments[1].integer == 0;
    if (arguments[1].integer < 0) return weir_buf_fail(out, "a negative count");
    for (int64_t i = 0; i < arguments[1].integer; i++)
        weir_buf_append(out, arguments[0].bytes.data, arguments[0].bytes.size);
    return WEIR_OK;
}

TEST(calls_choose_a_form_or_say_why_not) {
    CHECK(typed, {"COALESCE(a[2], NULL, l, 0)", "BIGINT 10000000000"},
          {"IFNULL(i / 0, 1)", "!partly: division by zero"},
          {"IFNULL(CAST(NULL AS DATE), '2020-01-01')", "DATE '2020-01-01'"},
          {"ARRAY[NULLIF(i, 7), NULLIF(i, a[2]), AS_VALUE(i)]", "ARRAY<INTEGER> [null,7,7]"},
          {"GREATEST(i, n, d, NULL)", "DOUBLE 12.5"}, {"LEAST(s, NULL, 'a')", "STRING 'Weir'"},
          {"LEAST(i, l)", "!ambiguous"}, {"COALESCE(NULL)", "!ambiguous"},
          {"SUBSTRING(s, l)", "!does not accept parameters (STRING, BIGINT)"},
          {"SUBSTRING(s)", "!SUBSTRING(TEXT text, INTEGER start)"},
          {"SUBSTRNG(s, 1)", "!SUBSTRING"}, {"SUM(i)", "!an aggregate function"});
}

TEST(numbers) {
    CHECK(typed, {"ABS(-i)", "INTEGER 7"}, {"ABS(-n)", "DECIMAL(38, 4) 12.5000"},
          {"ABS(-0E0)", "DOUBLE 0.0"},
          {"ARRAY[CEIL(-1.25), CEIL(1.25), FLOOR(-1.25), FLOOR(1.25)]",
           "ARRAY<DECIMAL(3, 2)> [-1.00,2.00,-2.00,1.00]"},
          {"ARRAY[CEIL(d), FLOOR(-d)]", "ARRAY<DOUBLE> [3.0,-3.0]"},
          {"CEIL(l) - FLOOR(i)", "BIGINT 9999999993"},
          {"ARRAY[ROUND(d), ROUND(-d), ROUND(0.49999999999999994E0), ROUND(i), TRUNC(-d)]",
           "ARRAY<BIGINT> [3,-2,0,7,-2]"},
          {"ARRAY[ROUND(9.5), ROUND(-9.5), TRUNC(9.9)]", "ARRAY<DECIMAL(2, 0)> [10,-9,9]"},
          {"ARRAY[ROUND(n, -1), ROUND(n, 9), ROUND(n, -99), TRUNC(n, 0)]",
           "ARRAY<DECIMAL(38, 4)> [10.0000,12.5000,0.0000,12.0000]"},
          {"ARRAY[ROUND(1.005E0, 2), ROUND(1E300, 2), ROUND(155E0, -1), TRUNC(-1.29E0, 1), "
           "ROUND(d, -2147483648)]",
           "ARRAY<DOUBLE> [1.01,1.0E300,160.0,-1.2,0.0]"},
          {"ROUND(155, -1)", "DOUBLE 160.0"},
          {"ARRAY[EXP(0), LN(1), LOG(1), LOG(2, 8), POWER(2, 10), SQRT(6.25), SQRT(-1)]",
           "ARRAY<DOUBLE> [1.0,0.0,0.0,3.0,1024.0,2.5,'NaN']"},
          {"ARRAY[SIGN(-n), SIGN(0), SIGN(l)]", "ARRAY<INTEGER> [-1,0,1]"});
}

TEST(strings) {
    CHECK(value, {"CONCAT(s, NULL, '!') || CONCAT_WS('-', 'a', NULL, '', 'b')", "'Weir!a--b'"},
          {"CONCAT_WS(NULL, s)", "null"},
          {"ARRAY[UCASE('straße é'), LCASE('ΟΔΟΣ Éa'), INITCAP('éA  bC-d'), TRIM(' a b ')]",
           "['STRASSE É','οδος éa','Éa  Bc-d','a b']"},
          {"ARRAY[LEN('é😀'), LEN(raw)]", "[3,3]"},
          {"ARRAY[SUBSTRING(s, 0, 2), SUBSTRING(s, -2), SUBSTRING(s, 9), SUBSTRING(s, -9, 1), "
           "SUBSTRING(s, 2, -1)]",
           "['We','ir','','W','']"},
          {"ARRAY[SUBSTRING('é😀x', 2, 2), SUBSTRING('é😀x', 3)]", "['😀','?x']"},
          {"ARRAY[INSTR('éaaba', 'a'), INSTR('éaaba', 'a', 3, 2), INSTR(s, 'x'), INSTR(NULL, s)]",
           "[2,5,0,0]"},
          {"ARRAY[INSTR('éaaba', 'a', -1), INSTR('éaaba', 'a', -2, 2), INSTR('aa', 'a', -1, 3)]",
           "[5,2,0]"},
          {"ARRAY[LPAD(s, 7, 'éx'), RPAD(s, 2, 'x'), RPAD(s, 9, ''), LPAD(s, -1, 'x')]",
           "['éxéWeir','We',null,null]"},
          {"LPAD(s, 2000000000, 'x')", "!rejected: LPAD: a value may take 64 MiB"},
          {"ARRAY[REPLACE('aaa', 'aa', 'b'), REPLACE('é!', '', '-'), REPLACE('', '', '-')]",
           "['ba','-é-!-','-']"},
          {"ARRAY[SPLIT(',a,,', ','), SPLIT('é!', ''), SPLIT('', ',')]",
           "[['','a','',''],['é','!'],['']]"},
          {"SPLIT_TO_MAP('a=1&b&a=2=3&c=', '&', '=')", "{'a':'2','c':''}"});
}

TEST(encodings) {
    CHECK(value, {"CHR(233) || CHR('\\ud83d\\ude00')", "'é😀'"},
          {"ARRAY[CHR(1114112), CHR('e9')]", "[null,null]"},
          {"ARRAY[FROM_BYTES(raw, 'HEX'), FROM_BYTES(raw, 'base64')]", "['0102FF','AQL/']"},
          {"FROM_BYTES(SUBSTRING(raw, 3), 'utf8') = CHR(65533)", "true"},
          {"TO_BYTES('0x102ff', 'hex') = raw AND TO_BYTES('AQL/', 'base64') = raw", "true"},
          {"FROM_BYTES(TO_BYTES('é!', 'ascii'), 'ascii')", "'?!'"},
          {"TO_BYTES('abc', 'hex')", "!null: TO_BYTES: \"abc\" is not hex"},
          {"TO_BYTES(s, 'rot13')", "!unknown encoding"},
          {"EXTRACTJSONFIELD('{\"a\":[0,{\"b.c\":1.50}]}', '$.a[1][\"b.c\"]')", "'1.50'"},
          {"EXTRACTJSONFIELD('{\"a\":[0, 1]}', '$.a')", "'[0,1]'"},
          {"EXTRACTJSONFIELD('{\"a\":1}', '$.a.b')", "null"},
          {"EXTRACTJSONFIELD('{\"a\":', '$.a')", "!invalid JSON"},
          {"EXTRACTJSONFIELD('{}', 'a')", "!not a path"});
}

TEST(regular_expressions) {
    CHECK(value,
          {"ARRAY[REGEXP_EXTRACT('e.', s), REGEXP_EXTRACT('(x)?(W)', s, 1), REGEXP_EXTRACT('(W)', "
           "s, 2), REGEXP_EXTRACT('\\u0057', s)]",
           "['ei',null,null,'W']"},
          {"REGEXP_EXTRACT_ALL('a*', 'baé')", "['','a','','']"},
          {"REGEXP_REPLACE('a1b22', '(?<n>\\d)(\\d)?', '<$' || '{n}$20\\$>')", "'a<10$>b<220$>'"},
          {"REGEXP_REPLACE(s, 'e', '$1')", "!names no group"},
          {"ARRAY[REGEXP_SPLIT_TO_ARRAY('a, b,', ', ?'), REGEXP_SPLIT_TO_ARRAY('aé', '')]",
           "[['a','b',''],['a','é']]"},
          {"REGEXP_EXTRACT('(', s)", "!the regular expression is refused: a ( is never closed"},
          {"REGEXP_EXTRACT('^(a|aa)+$', RPAD('', 80, 'a') || '!')", "!too much work"},
          {"REGEXP_EXTRACT('[ab]*[cd]', RPAD('', 60000, 'a'))", "!too much work"});
}

TEST(collections) {
    CHECK(value,
          {"ARRAY[ARRAY_DISTINCT(a), ARRAY_EXCEPT(a, ARRAY[1]), ARRAY_INTERSECT(a, ARRAY[1, 3, "
           "9]), ARRAY_UNION(a, ARRAY[9, 1])]",
           "[[3,null,1],[3,null],[3,1],[3,null,1,9]]"},
          {"ARRAY[ARRAY_SORT(a), ARRAY_SORT(a, 'desc'), ARRAY_REMOVE(a, 3), ARRAY_REMOVE(a, NULL)]",
           "[[1,3,3,null],[3,3,1,null],[null,1],[3,1,3]]"},
          {"ARRAY[SLICE(a, 2, 3), SLICE(a, NULL, 1), SLICE(a, 0, 1), SLICE(a, 1, 5)]",
           "[[null,1],[3],null,null]"},
          {"ARRAY_CONCAT(ARRAY[l], ARRAY_CONCAT(NULL, a))", "[10000000000,3,null,1,3]"},
          {"ARRAY[ARRAY_CONTAINS(a, 1), ARRAY_CONTAINS(a, 2), ARRAY_CONTAINS(m['x']->tags, s)]",
           "[true,false,false]"},
          {"ARRAY[ARRAY_MAX(a), ARRAY_MIN(a), ARRAY_LENGTH(a)]", "[3,1,4]"},
          {"ARRAY_JOIN(a) || ARRAY_JOIN(a, NULL)", "'3,null,1,33null13'"},
          {"ARRAY_MAX(ARRAY[a])", "!does not accept"},
          {"ARRAY[GENERATE_SERIES(2, 0), GENERATE_SERIES(1, 1), GENERATE_SERIES(1, 6, 2)]",
           "[[2,1,0],[1],[1,3,5]]"},
          {"GENERATE_SERIES(1, 2, -1)", "!does not lead"},
          {"GENERATE_SERIES(-9223372036854775808, 9223372036854775807)", "!may have 1000000 items"},
          {"MAP_UNION(AS_MAP(ARRAY['x', 'y'], a), MAP('x' := 5))", "{'x':5,'y':null}"},
          {"STRUCT(k := MAP_KEYS(m), v := MAP_VALUES(MAP(2 := 'b', 1 := 'a')), e := ENTRIES(MAP(s "
           ":= i), TRUE))",
           "{'K':['k'],'V':['a','b'],'E':[{'K':'Weir','V':7}]}"});
}

TEST(times) {
    CHECK(
        value,
        {"ARRAY[DATEADD(DAYS, 1, day), DATESUB(HOURS, 47, day), FROM_DAYS(-1)]",
         "['2024-03-01','2024-02-28','1969-12-31']"},
        {"ARRAY[TIMEADD(HOURS, 12, clock), TIMESUB(DAYS, 3, '00:00')]",
         "['00:34:56.789','00:00:00.000']"},
        {"TIMESTAMPSUB(SECONDS, 56, TIMESTAMPADD(MINUTES, -34, ts))", "'2024-02-29T12:00:00.789Z'"},
        {"TIMESTAMPADD(DAYS, l * 100000, ts)", "!out of range"},
        {"DATEADD(1, 1, day)", "!does not accept"},
        {"ARRAY[UNIX_TIMESTAMP(ts), UNIX_DATE(day)]", "[1709210096789,19782]"},
        {"UNIX_TIMESTAMP() > UNIX_TIMESTAMP(ts) AND UNIX_DATE() BETWEEN 19782 AND 99999", "true"},
        {"CONVERT_TZ(ts, 'Europe/Paris', 'GMT-03:30')", "'2024-02-29T08:04:56.789Z'"},
        {"CONVERT_TZ(ts, 'Paris', 'UTC')", "!unknown time zone"});
}

TEST(date_patterns_print) {
    CHECK(value,
          {"FORMAT_TIMESTAMP(ts, 'EEEE d MMMM yy G, h:mm:ss.SS a')",
           "'Thursday 29 February 24 AD, 12:34:56.78 PM'"},
          {"FORMAT_TIMESTAMP(ts, 'EEE MMM D Q QQQ w W e k K SSSSSS ''at'' [H]')",
           "'Thu Feb 60 1 Q1 9 5 5 12 0 789000 at 12'"},
          {"FORMAT_TIMESTAMP(ts, 'HH z zzzz VV X XX XXX Z O', 'America/Los_Angeles')",
           "'04 PST Pacific Standard Time America/Los_Angeles -08 -0800 -08:00 -0800 GMT-8'"},
          {"FORMAT_TIMESTAMP(ts, 'z X x Z ZZZZ') || FORMAT_TIMESTAMP(ts, ' z X', '+05:30')",
           "'GMT Z +00 +0000 GMT +05:30 +0530'"},
          {"FORMAT_DATE('2024-12-30', 'YYYY-ww yyyy') || FORMAT_TIME(clock, ' HH''h''')",
           "'2025-01 2024 12h'"},
          {"FORMAT_DATE(day, 'HH')", "!a field that a DATE lacks"},
          {"FORMAT_TIME(clock, 'yyyy')", "!a field that a TIME lacks"},
          {"FORMAT_DATE(day, 'yyyy-MM-ddT')", "!unknown pattern letter T"});
}

TEST(date_patterns_parse) {
    CHECK(
        value, {"PARSE_TIMESTAMP('20240229123456789', 'yyyyMMddHHmmssSSS') = ts", "true"},
        {"PARSE_TIMESTAMP('thu, 29 feb 2024 12:05 am +0100', 'EEE, d MMM yyyy hh:mm a Z')",
         "'2024-02-28T23:05:00.000Z'"},
        {"PARSE_TIMESTAMP('Fri 2024-02-29', 'EEE yyyy-MM-dd')", "!does not fit"},
        {"PARSE_TIMESTAMP('24 366', 'yy DDD')", "'2024-12-31T00:00:00.000Z'"},
        {"PARSE_TIMESTAMP('2023-02-31', 'yyyy-MM-dd[ HH:mm[:ss]]')", "!null"},
        {"PARSE_TIMESTAMP('2023-1-01', 'yyyy-MM-dd')",
         "!null: PARSE_TIMESTAMP: \"2023-1-01\" does not fit the pattern"},
        {"PARSE_TIMESTAMP('2024-07-01 12 CET', 'yyyy-MM-dd HH z')", "'2024-07-01T10:00:00.000Z'"},
        {"PARSE_TIMESTAMP('12 Asia/Tokyo', 'HH VV', 'Europe/Paris')", "'1970-01-01T03:00:00.000Z'"},
        {"PARSE_TIMESTAMP('2024-03-31 02:30', 'yyyy-MM-dd HH:mm', 'Europe/Paris')",
         "'2024-03-31T01:30:00.000Z'"},
        {"PARSE_TIMESTAMP('2024-10-27 02:30', 'yyyy-MM-dd HH:mm', 'Europe/Paris')",
         "'2024-10-27T00:30:00.000Z'"},
        {"ARRAY[PARSE_DATE('2024-2-9 and more', 'yyyy-MM-dd'), PARSE_DATE('March 1960', 'MMM "
         "yyyy')]",
         "['2024-02-09','1960-03-01']"},
        {"PARSE_DATE('2024-13-01', 'yyyy-MM-dd')", "!does not fit"},
        {"PARSE_TIME('1:02 pm', 'h:mm a')", "'13:02:00.000'"});
}

TEST(a_pattern_may_change_from_row_to_row) {
    const weir_ast *ast = calculator_parse(&calc, weir_bytes_text("REGEXP_EXTRACT(s, 'abc')"));
    const weir_expr *expr = weir_expr_compile(&calc.compiler, ast);
    const example rows[] = {
        {"{\"s\":\"a.\"}", "'ab'"}, {"{\"s\":\"c\"}", "'c'"}, {"{\"s\":\"a.\"}", "'ab'"}};
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        calculator_load(&calc, rows[i].input);
        assert_string_equal(
            calculator_show(&calc, PLAIN(STRING), weir_expr_value(expr, &calc.eval), false),
            rows[i].expected);
    }
}

TEST(a_constant_that_cannot_work_is_refused_or_warned_of) {
    CHECK(value, {"FORMAT_TIMESTAMP(ts, 'y', 'Nowhere')", "!refused"},
          {"PARSE_DATE(s, 'bb')", "!refused"}, {"EXTRACTJSONFIELD(s, '')", "!refused"});
    const char *failing[] = {"1 / 0", "50000 * 50000"};
    for (size_t i = 0; i < sizeof failing / sizeof *failing; i++) {
        value(failing[i]);
        assert_int_equal(calc.cx.diag.warning_count, 1);
    }
}

TEST(a_program_adds_its_own_functions) {
    int calls = 0;
    weir_sql_functions *functions = weir_sql_functions_new();
    const int32_t parameters[] = {WEIR_TYPE_STRING, WEIR_TYPE_BIGINT};
    weir_sql_function_options *options =
        WEIR_OPTIONS(sql_function, .call = repeat, .user = &calls, .parameters = parameters,
                     .parameter_count = 2, .result = WEIR_TYPE_STRING);
    assert_int_equal(weir_sql_functions_add(functions, "Repeat", options, NULL), WEIR_OK);
    assert_int_equal(weir_sql_functions_add(functions, "concat", options, NULL), WEIR_OK);
    assert_int_equal(weir_sql_functions_add(functions, "sum", options, NULL), WEIR_OK);
    const char *refused[] = {"REPEAT", "two words", "", NULL};
    for (size_t i = 0; i < sizeof refused / sizeof *refused; i++)
        assert_int_equal(weir_sql_functions_add(functions, refused[i], options, NULL),
                         WEIR_INVALID);
    options->result = WEIR_TYPE_ARRAY;
    assert_int_equal(weir_sql_functions_add(functions, "other", options, NULL), WEIR_INVALID);
    calc.compiler.functions = functions;
    CHECK(value, {"repeat(repeat(s, 2), 2)", "'WeirWeirWeirWeir'"}, {"repeat(s, 0)", "null"},
          {"repeat(s, -1)", "!null: REPEAT: a negative count"}, {"repeat(s, a[2])", "null"},
          {"repeat(s)", "!REPEAT(STRING a, BIGINT b)"});
    assert_int_equal(calls, 4);
    CHECK(value, {"concat(s, 2)", "'WeirWeir'"}, {"sum(s, 2)", "'WeirWeir'"},
          {"concat(s, s)", "!CONCAT(STRING a, BIGINT b)"});
    calc.compiler.functions = NULL;
    weir_sql_functions_free(functions);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_choose_a_form_or_say_why_not),
        cmocka_unit_test(numbers),
        cmocka_unit_test(strings),
        cmocka_unit_test(encodings),
        cmocka_unit_test(regular_expressions),
        cmocka_unit_test(collections),
        cmocka_unit_test(times),
        cmocka_unit_test(date_patterns_print),
        cmocka_unit_test(date_patterns_parse),
        cmocka_unit_test(a_pattern_may_change_from_row_to_row),
        cmocka_unit_test(a_constant_that_cannot_work_is_refused_or_warned_of),
        cmocka_unit_test(a_program_adds_its_own_functions)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
