#include "sql/rows.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>

static void collect(void *user, int32_t level, const char *event, const char *message) {
    assert_int_equal(level, WEIR_LOG_WARNING);
    assert_string_equal(event, "missing field");
    weir_buf_append(user, message, strlen(message) + 1);
}

/* Each call has a converter of its own, as each task has. */
static void decode(const weir_sql *sql, const char *value) {
    weir_sql_converter *converter = weir_sql_converter_new(weir_sql_source(sql, 0));
    weir_record record = {.struct_size = sizeof record, .value = weir_bytes_text(value)};
    assert_int_equal(weir_sql_from_message(converter, &record), WEIR_OK);
    weir_sql_converter_free(converter);
}

static void reports_once_what_no_task_has_seen(void **state) {
    (void)state;
    static const char text[] =
        "CREATE STREAM s (a INT, b INT, amount INT) WITH (KAFKA_TOPIC='t', VALUE_FORMAT='JSON');"
        "SELECT * FROM s;";
    static const char warning[] = "S: no record of 't' so far has the field AMOUNT, so it is "
                                  "always null. Did you mean 'amuont'?";
    weir_sql *sql = NULL;
    weir_buf *log = weir_buf_new();
    assert_int_equal(weir_sql_new(text, sizeof text - 1, NULL, &sql, NULL), WEIR_OK);
    weir_sql_review(sql, collect, log);
    assert_int_equal(weir_buf_size(log), 0);
    decode(sql, "{\"a\":1}");
    decode(sql, "{\"b\":1,\"amuont\":2}");
    weir_sql_review(sql, collect, log);
    weir_sql_review(sql, collect, log);
    assert_string_equal((const char *)weir_buf_data(log), warning);
    assert_int_equal(weir_buf_size(log), sizeof warning);
    weir_sql_review(sql, NULL, NULL);
    weir_sql_review(NULL, collect, log);
    weir_buf_free(log);
    weir_sql_free(sql);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(reports_once_what_no_task_has_seen)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
