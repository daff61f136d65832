/* Formats that lie inside others, as a later release might write them. tests/formats has the rest.
 */
#include "driver/driver.h"
#include "support/script.h"
#include "task/slot_internal.h"

#include <weir/sql.h>

static void start(void) {
    static const char text[] =
        "CREATE STREAM s (k STRING KEY, n INT) WITH (KAFKA_TOPIC='s', VALUE_FORMAT='DELIMITED');"
        "CREATE TABLE t (k STRING PRIMARY KEY, m INT) WITH (KAFKA_TOPIC='t', "
        "VALUE_FORMAT='DELIMITED');"
        "CREATE TABLE sums WITH (KAFKA_TOPIC='out') AS"
        "  SELECT s.k, SUM(n * m) FROM s JOIN t ON s.k = t.k GROUP BY s.k;";
    weir_sql *sql = NULL;
    assert_int_equal(weir_sql_new(text, sizeof text - 1, NULL, &sql, NULL), WEIR_OK);
    assert_int_equal(weir_sql_build(sql, script.b, NULL, NULL), WEIR_OK);
    weir_sql_free(sql);
    GIVES("t/a:2@1 t/b:1@1 s/a:3@2 s/b:1@2", "a:6@2 b:1@2");
}

/* Raises the version that leads the last `size` bytes of an entry; of all of it, if that is 0. */
static void raise_version(weir_state *state, const char *key, size_t size) {
    weir_kv *part = weir_state_part(state, 0);
    weir_bytes stored;
    uint8_t copy[512];
    assert_int_equal(weir_kv_get(part, weir_bytes_text(key), &stored), WEIR_OK);
    assert_in_range(stored.size, size + 1, sizeof copy);
    memcpy(copy, stored.data, stored.size);
    copy[size ? stored.size - size : 0]++;
    assert_int_equal(
        weir_kv_put(part, weir_bytes_text(key), weir_bytes_of(copy, stored.size), WEIR_NULL),
        WEIR_OK);
}

static void raise_row(const char *store, const char *step) {
    weir_page *page = NULL;
    assert_int_equal(weir_driver_query(script.driver, store, NULL, &page, NULL), WEIR_OK);
    const weir_node *node = weir_graph_find(script.driver->layout->graph, step);
    raise_version(weir_slot_step(script.driver->slots[0], node)->state, "a",
                  weir_page_row(page, 0)->value.size);
    weir_page_free(page);
}

static weir_status expect_another_release(void *user, const weir_event *event) {
    assert_holds(event->detail, "from another release");
    ++*(int *)user;
    return WEIR_OK;
}

static void a_newer_row_or_aggregate_fails_its_record(void **state) {
    (void)state;
    static const char *const stores[][2] = {{"T", "T.table"}, {"SUMS.aggregate", "SUMS.aggregate"}};
    for (size_t i = 0; i < WEIR_COUNT(stores); i++, script_reset()) {
        int rejects = 0;
        script.options.user = &rejects;
        script.options.on_reject = expect_another_release;
        start();
        raise_row(stores[i][0], stores[i][1]);
        GIVES("s/a:1@3 s/b:1@4", "b:2@4");
        assert_int_equal(rejects, 1);
    }
}

static void newer_progress_is_refused(void **state) {
    (void)state;
    start();
    weir_slot *slot = script.driver->slots[0];
    weir_error *error = NULL;
    assert_int_equal(weir_progress_save(slot), WEIR_OK);
    raise_version(slot->progress, "SUMS.sink", 0);
    assert_int_equal(weir_progress_load(slot, &error), WEIR_INCOMPATIBLE);
    assert_holds(weir_error_message(error), "stored by a newer release");
    weir_error_free(error);
}

static void a_newer_page_token_is_refused(void **state) {
    (void)state;
    start();
    weir_page *page = NULL;
    uint8_t token[64];
    weir_query_options *options = WEIR_OPTIONS(query, .limit = 1);
    assert_int_equal(weir_driver_query(script.driver, "T", options, &page, NULL), WEIR_OK);
    options->after = weir_bytes_of(token, weir_page_token(page)->size);
    memcpy(token, weir_page_token(page)->data, options->after.size);
    weir_page_free(page);
    token[0]++;
    assert_int_equal(weir_driver_query(script.driver, "T", options, &page, NULL), WEIR_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRIPT_TEST(a_newer_row_or_aggregate_fails_its_record),
                                       SCRIPT_TEST(newer_progress_is_refused),
                                       SCRIPT_TEST(a_newer_page_token_is_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
