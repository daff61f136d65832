/* The fragments of C that the manual quotes, at work. */
#include "support/script.h"

#include <weir/sql.h>

static const weir_bytes_fn buyer_of = after_slash;
static int64_t shown_start_ms;

static void show(const weir_record *row) {
    shown_start_ms = row->window_start_ms;
}

static void windows_and_queries(void **state) {
    (void)state;
    weir_builder *b = script.b;
    weir_stream *purchases = script.in;
    weir_table *hourly =
        weir_stream_count(b, purchases, "hourly",
                          WEIR_OPTIONS(aggregate, .group_by = buyer_of, .window_ms = 3600000,
                                       .grace_ms = 60000, .emit = WEIR_EMIT_FINAL));
    weir_table_to(b, hourly, "out", NULL);
    GIVES("p:/ana@1 p:/ben@3600001 p:/ana@2", "");
    GIVES("p:/ana@3660000", "ana[0,3600000]:2@2");

    weir_driver *driver = script.driver;
    weir_error *error = NULL;
    weir_bytes buyer = weir_bytes_text("ana");
    int64_t midnight = 1;
    weir_page *page;
    if (weir_driver_query(driver, "hourly", WEIR_OPTIONS(query, .key = buyer, .from_ms = midnight),
                          &page, &error) == WEIR_OK) {
        for (size_t i = 0; i < weir_page_row_count(page); i++) show(weir_page_row(page, i));
        weir_page_free(page);
    }
    assert_int_equal(shown_start_ms, 3600000);
}

/* Passes on the first record of each key. */
static weir_status first_only(void *user, weir_processor *p, const weir_record *record) {
    (void)user;
    weir_store *seen = weir_processor_store(p, "seen");
    const weir_record *row;
    weir_status status = weir_store_get(seen, &record->key, &row);
    if (status != WEIR_OK || row) return status;
    weir_store_put(seen, &record->key, &record->key);
    return weir_processor_forward(p, record);
}

static weir_status list_seen(void *user, weir_processor *p, const weir_record *record) {
    (void)user;
    weir_store *store = weir_processor_store(p, "seen");
    weir_bytes customer = record->key;
    weir_cursor *rows = weir_store_scan(store, WEIR_OPTIONS(query, .prefix = customer));
    for (const weir_record *row; (row = weir_cursor_next(rows));) weir_processor_forward(p, row);
    return WEIR_OK;
}

static void processors(void **state) {
    (void)state;
    weir_builder *b = script.b;
    weir_stream *events = script.in;
    weir_builder_add_store(b, "seen", NULL);
    weir_stream *firsts = weir_stream_process_values(
        b, &events, 1, "first-only",
        WEIR_OPTIONS(process, .process = first_only, .stores = (const char *[]){"seen", NULL},
                     .by_key = 1));
    weir_stream_to(b, firsts, "out", NULL);
    weir_stream *questions = weir_stream_from(b, "ask", NULL);
    const weir_process_options *listing =
        WEIR_OPTIONS(process, .process = list_seen, .stores = (const char *[]){"seen", NULL});
    weir_stream_to(b, weir_stream_process(b, &questions, 1, "list", listing), "list", NULL);
    GIVES("a2:x@1 b1:y@2 a2:z@3 a1:w@4", "a2:x@1 b1:y@2 a1:w@4");
    GIVES("ask/a:@5", "list/a1:a1@4 list/a2:a2@1");
}

#define NAMES                                                                                      \
    "CREATE STREAM s (name STRING) WITH (KAFKA_TOPIC='in', VALUE_FORMAT='KAFKA');"                 \
    "CREATE STREAM out WITH (KAFKA_TOPIC='out') AS "

static void sql_into_a_builder(void **state) {
    (void)state;
    const char *text = NAMES "SELECT UCASE(name) FROM s;";
    size_t size = strlen(text);
    weir_builder *builder = weir_builder_new();
    weir_error *error = NULL;
    weir_sql *sql = NULL;
    weir_status status =
        weir_sql_new(text, size, WEIR_OPTIONS(sql, .name = "shop.sql"), &sql, &error);
    if (status == WEIR_OK) status = weir_sql_build(sql, builder, NULL, &error);
    weir_sql_free(sql); /* the builder keeps what it needs */
    assert_int_equal(status, WEIR_OK);
    script_start(builder, NULL);
    GIVES("~:ana@1", "~:ANA@1");
}

static weir_status initial(void *user, const weir_scalar *arguments, weir_scalar *result,
                           weir_buf *out) {
    (void)user, (void)result;
    weir_bytes name = arguments[0].bytes;
    if (name.size == 0 || name.data[0] > 127)
        return weir_buf_fail(out, "the name has no ASCII initial");
    return weir_buf_append(out, name.data, 1);
}

static void own_functions(void **state) {
    (void)state;
    weir_error *error = NULL;
    weir_sql_functions *functions = weir_sql_functions_new();
    weir_status status = weir_sql_functions_add(
        functions, "INITIAL",
        WEIR_OPTIONS(sql_function, .call = initial, .parameters = (int32_t[]){WEIR_TYPE_STRING},
                     .parameter_count = 1, .result = WEIR_TYPE_STRING),
        &error);
    const char *text = NAMES "SELECT INITIAL(name) FROM s;";
    weir_builder *builder = weir_builder_new();
    weir_sql *sql = NULL;
    if (status == WEIR_OK)
        status = weir_sql_new(text, strlen(text), WEIR_OPTIONS(sql, .functions = functions), &sql,
                              &error);
    if (status == WEIR_OK) weir_sql_build(sql, builder, NULL, &error);
    weir_sql_functions_free(functions);
    weir_sql_free(sql);
    script_start(builder, NULL);
    GIVES("~:ana@1 ~:élise@2", "~:a@1 ~:~@2");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRIPT_TEST(windows_and_queries), SCRIPT_TEST(processors),
                                       SCRIPT_TEST(sql_into_a_builder), SCRIPT_TEST(own_functions)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
