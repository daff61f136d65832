/* libweir-sql as a program sees it: rows as scalars, stored tables as JSON, and its own functions.
 */
#include "sql/options.h"
#include "support/script.h"

#include <weir/sql.h>

#define TEXT(string)                                                                               \
    {                                                                                              \
        .bytes = {(const uint8_t *)(string), sizeof(string) - 1 }                                  \
    }

static weir_sql *plan(const char *text, const weir_sql_options *options) {
    weir_sql *sql = NULL;
    weir_error *error = NULL;
    if (weir_sql_new(text, strlen(text), options, &sql, &error) ||
        weir_sql_build(sql, script.b, NULL, &error))
        fail_msg("%s", weir_error_message(error));
    return sql;
}

static void assert_text(weir_bytes bytes, const char *text) {
    assert_int_equal(bytes.size, strlen(text));
    assert_memory_equal(bytes.data, text, bytes.size);
}

static void take_text(weir_buf *buf, const char *text) {
    assert_text(weir_bytes_of(weir_buf_data(buf), weir_buf_size(buf)), text);
    weir_buf_clear(buf);
}

static const char every_kind[] =
    "CREATE TABLE t (id INT PRIMARY KEY, b BOOLEAN, d DOUBLE, price DECIMAL(4, 2), s STRING,"
    "  raw BYTES, m MAP<STRING, ARRAY<INT>>, missing DATE);"
    "CREATE TABLE copy AS SELECT * FROM t;";
static const weir_scalar sample[] = {{.integer = -7},
                                     {.integer = 5},
                                     {.real = 0.5},
                                     TEXT("1.5"),
                                     TEXT("Zoë"),
                                     TEXT("\xFF"),
                                     TEXT("{\"a\": [1, null]}"),
                                     {.is_null = 1}};

static const weir_scalar *pass(weir_sql_converter *in, weir_sql_converter *out, int32_t deleted) {
    weir_record record = {.struct_size = sizeof record};
    const weir_record *result = NULL;
    const weir_scalar *row = NULL;
    assert_int_equal(weir_sql_converter_to_record(in, sample, deleted, &record, NULL), WEIR_OK);
    assert_int_equal(weir_driver_push(script_driver(), &record, 1, NULL), WEIR_OK);
    assert_int_equal(weir_driver_pull(script.driver, &result, 1), 1);
    assert_int_equal(weir_sql_converter_to_row(out, result, &row, NULL), WEIR_OK);
    return row;
}

static void a_row_of_scalars_goes_through(void **state) {
    (void)state;
    weir_sql *sql = plan(every_kind, WEIR_OPTIONS(sql, .rows = 1));
    weir_sql_converter *in = weir_sql_converter_new(weir_sql_source(sql, 0));
    weir_sql_converter *out = weir_sql_converter_new(weir_sql_result(sql, 0));
    script.options.on_output = NULL;
    const weir_scalar *row = pass(in, out, 0);
    assert_true(row[0].integer == -7 && row[1].integer == 1 && row[2].real == 0.5);
    assert_text(row[3].bytes, "1.50");
    assert_text(row[4].bytes, "Zoë");
    assert_text(row[5].bytes, "\xFF");
    assert_text(row[6].bytes, "{\"a\":[1,null]}");
    assert_true(row[7].is_null && !row[6].is_null);
    row = pass(in, out, 1);
    assert_true(row[0].integer == -7 && row[1].is_null && row[6].is_null);

    weir_record record = script_record("k:short@1");
    assert_int_equal(weir_sql_converter_to_row(out, &record, &row, NULL), WEIR_INVALID);
    assert_int_equal(weir_sql_converter_to_row(NULL, &record, &row, NULL), WEIR_INVALID);
    assert_int_equal(weir_sql_converter_to_record(in, sample, 0, &(weir_record){0}, NULL),
                     WEIR_INVALID);
    weir_sql_converter_free(in);
    weir_sql_converter_free(out);
    weir_sql_free(sql);
}

static void a_value_that_does_not_fit_names_its_column(void **state) {
    (void)state;
    static const struct {
        size_t column;
        weir_scalar value;
        const char *words;
    } cases[] = {{0, {.integer = INT64_MAX}, "column ID: the number is out of range"},
                 {3, TEXT("123.4"), "column PRICE: "},
                 {4, TEXT("\xFF"), "column S: the text is not valid UTF-8"},
                 {6, TEXT("{\"a\": 1}"), "column M: "}};
    weir_sql *sql = plan(every_kind, WEIR_OPTIONS(sql, .rows = 1));
    weir_sql_converter *in = weir_sql_converter_new(weir_sql_source(sql, 0));
    for (size_t i = 0; i < WEIR_COUNT(cases); i++) {
        weir_scalar row[WEIR_COUNT(sample)];
        memcpy(row, sample, sizeof row);
        row[cases[i].column] = cases[i].value;
        weir_record record = {.struct_size = sizeof record};
        weir_error *error = NULL;
        assert_int_equal(weir_sql_converter_to_record(in, row, 0, &record, &error), WEIR_FAILED);
        assert_holds(weir_error_message(error), cases[i].words);
        weir_error_free(error);
    }
    weir_sql_converter_free(in);
    weir_sql_free(sql);
}

static void a_plan_describes_its_types(void **state) {
    (void)state;
    weir_sql *sql = plan(every_kind, WEIR_OPTIONS(sql, .rows = 1));
    const weir_type *type = weir_sql_result(sql, 0)->columns[6]->type;
    weir_buf *text = weir_buf_new();
    assert_int_equal(weir_type_kind(type), WEIR_TYPE_MAP);
    assert_int_equal(weir_type_describe(type, text), WEIR_OK);
    take_text(text, "MAP<STRING, ARRAY<INTEGER>>");
    assert_int_equal(weir_type_describe(NULL, text), WEIR_INVALID);
    weir_buf_free(text);
    weir_sql_free(sql);
}

#define ORDERS                                                                                     \
    "CREATE STREAM s (k STRING KEY, n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='DELIMITED');"

static void a_viewer_reads_a_stored_table(void **state) {
    (void)state;
    weir_sql *sql = plan(
        ORDERS "INSERT INTO s VALUES ('z', 9);"
               "CREATE TABLE sums AS SELECT k, SUM(n) AS n FROM s GROUP BY k HAVING SUM(n) > 2;",
        NULL);
    assert_text(weir_sql_inserted(sql, 0)->value, "9");
    assert_null(weir_sql_inserted(sql, 1));
    script_push("s/a:1@1 s/b:2@2 s/b:3@3");
    weir_sql_viewer *viewer = NULL;
    assert_int_equal(weir_sql_viewer_new(sql, "S", &viewer, NULL), WEIR_NOT_FOUND);
    assert_int_equal(weir_sql_viewer_new(NULL, "SUMS", &viewer, NULL), WEIR_INVALID);
    assert_int_equal(weir_sql_viewer_new(sql, "SUMS", &viewer, NULL), WEIR_OK);
    weir_buf *key = weir_buf_new(), *value = weir_buf_new();
    weir_page *page = NULL;
    assert_int_equal(
        weir_driver_query(script.driver, weir_sql_viewer_store(viewer), NULL, &page, NULL),
        WEIR_OK);
    assert_int_equal(weir_sql_viewer_row(viewer, weir_page_row(page, 0), key, value), WEIR_SKIP);
    assert_int_equal(weir_sql_viewer_row(viewer, weir_page_row(page, 1), key, value), WEIR_OK);
    take_text(key, "\"b\"");
    take_text(value, "{\"K\":\"b\",\"N\":5}");
    weir_bytes wanted = weir_bytes_text("b");
    assert_int_equal(weir_sql_viewer_key(viewer, &wanted, key), WEIR_OK);
    assert_true(weir_bytes_equal(weir_bytes_of(weir_buf_data(key), weir_buf_size(key)),
                                 weir_page_row(page, 1)->key));
    assert_int_equal(weir_sql_viewer_key(NULL, &wanted, key), WEIR_INVALID);
    assert_int_equal(weir_sql_viewer_row(viewer, NULL, key, value), WEIR_INVALID);
    weir_page_free(page);
    weir_buf_free(key);
    weir_buf_free(value);
    weir_sql_viewer_free(viewer);
    weir_sql_free(sql);
}

static weir_status releases_so_far(void *user, const weir_scalar *arguments, weir_scalar *result,
                                   weir_buf *out) {
    (void)arguments, (void)out;
    result->integer = *(int *)user;
    return WEIR_OK;
}

static void count_release(void *user) {
    ++*(int *)user;
}

static void a_function_is_released_once_after_its_last_use(void **state) {
    (void)state;
    int releases = 0;
    weir_sql_function_options *options =
        WEIR_OPTIONS(sql_function, .user = &releases, .release = count_release,
                     .call = releases_so_far, .result = WEIR_TYPE_INT);
    weir_sql_functions *functions = weir_sql_functions_new();
    assert_int_equal(weir_sql_functions_add(functions, "releases", options, NULL), WEIR_OK);
    weir_sql_free(plan(ORDERS
                       "CREATE STREAM out WITH (KAFKA_TOPIC='out') AS SELECT k, releases() FROM s;",
                       WEIR_OPTIONS(sql, .functions = functions)));
    assert_int_equal(weir_sql_functions_add(functions, "too_late", options, NULL), WEIR_INVALID);
    assert_int_equal(weir_sql_functions_add(NULL, "no_set", options, NULL), WEIR_NO_MEMORY);
    options->struct_size -= 8;
    assert_int_equal(weir_sql_functions_add(functions, "cut", options, NULL), WEIR_INVALID);
    weir_sql_functions_free(functions);
    GIVES("s/a:1@1", "a:3@1");
    script_reset();
    assert_int_equal(releases, 4);
}

static void options_of_other_releases_are_read(void **state) {
    (void)state;
    assert_int_equal(WEIR_FIRST_SQL_OPTIONS_SIZE, offsetof(weir_sql_options, rows) + 8);
    assert_int_equal(WEIR_FIRST_SQL_BUILD_OPTIONS_SIZE,
                     offsetof(weir_sql_build_options, coalesce) + 8);
    assert_int_equal(WEIR_FIRST_SQL_FUNCTION_OPTIONS_SIZE,
                     offsetof(weir_sql_function_options, takes_nulls) + 4);
    size_t shorter[] = {16, 7}, longer[] = {32, 7, 0, 0}, read[] = {1, 1, 1};
    assert_int_equal(weir_sql_read_options(shorter, read, sizeof read, 16, NULL), WEIR_OK);
    assert_true(read[1] == 7 && read[2] == 0);
    assert_int_equal(weir_sql_read_options(shorter, read, sizeof read, 24, NULL), WEIR_INVALID);
    assert_int_equal(weir_sql_read_options(longer, read, sizeof read, 16, NULL), WEIR_OK);
    longer[3] = 1;
    assert_int_equal(weir_sql_read_options(longer, read, sizeof read, 16, NULL), WEIR_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_row_of_scalars_goes_through),
        SCRIPT_TEST(a_value_that_does_not_fit_names_its_column),
        SCRIPT_TEST(a_plan_describes_its_types),
        SCRIPT_TEST(a_viewer_reads_a_stored_table),
        SCRIPT_TEST(a_function_is_released_once_after_its_last_use),
        SCRIPT_TEST(options_of_other_releases_are_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
