/* SQL survives the failure of any allocation, and makes none per record once warm. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>
#include <string.h>
#include <weir/driver.h>
#include <weir/sql.h>

static volatile size_t calls;
static volatile size_t refused = SIZE_MAX;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
void *__real_malloc(size_t size);
void *__real_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size);

__attribute__((used)) void *__wrap_malloc(size_t size) {
    return calls++ == refused ? NULL : __real_malloc(size);
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size) {
    return calls++ == refused ? NULL : __real_calloc(count, size);
}

__attribute__((used)) void *__wrap_realloc(void *block, size_t size) {
    return calls++ == refused ? NULL : __real_realloc(block, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static const char script[] =
    "CREATE STREAM s (k STRING KEY, u STRING, n ARRAY<INT>) WITH (FORMAT='JSON');"
    "CREATE TABLE t (u STRING PRIMARY KEY, region STRING) WITH (FORMAT='JSON');"
    "INSERT INTO t VALUES ('a', 'north');"
    "CREATE STREAM j AS SELECT s.u, region, EXPLODE(n) AS x FROM s JOIN t ON s.u = t.u;"
    "CREATE TABLE g WITH (KEY_FORMAT='KAFKA') AS"
    "  SELECT region, SUM(x) AS total FROM j WHERE x > 0 GROUP BY region HAVING COUNT(*) > 0;";

typedef struct seen {
    size_t outputs, rejects;
} seen;

static weir_status count_outputs(void *user, const weir_record *const *records, size_t count) {
    (void)records;
    ((seen *)user)->outputs += count;
    return WEIR_OK;
}

static weir_status count_reject(void *user, const weir_event *event) {
    (void)event;
    ((seen *)user)->rejects++;
    return WEIR_OK;
}

static weir_status push(weir_driver *driver, const char *topic, const char *key,
                        const char *value) {
    weir_record record = {.struct_size = sizeof record,
                          .topic = topic,
                          .key = {(const uint8_t *)key, strlen(key)},
                          .value = {(const uint8_t *)value, strlen(value)},
                          .offset = -1};
    return weir_driver_push(driver, &record, 1, NULL);
}

/* One record that joins and gives four outputs, and one that is rejected. */
static weir_status push_pair(weir_driver *driver) {
    weir_status status = push(driver, "S", "\"k\"", "{\"u\": \"a\", \"n\": [1, 2]}");
    return status == WEIR_OK ? push(driver, "S", "\"k\"", "{\"u\": \"nobody\"}") : status;
}

static weir_status start(seen *counts, weir_driver **driver) {
    weir_sql *sql = NULL;
    weir_builder *builder = weir_builder_new();
    weir_status status = weir_sql_new(script, sizeof script - 1, NULL, &sql, NULL);
    if (status == WEIR_OK) status = weir_sql_build(sql, builder, NULL, NULL);
    weir_sql_free(sql);
    if (status == WEIR_OK)
        status = weir_driver_new(builder,
                                 WEIR_OPTIONS(driver, .user = counts, .on_output = count_outputs,
                                              .on_reject = count_reject),
                                 driver, NULL);
    weir_builder_free(builder);
    return status == WEIR_OK ? push(*driver, "T", "\"a\"", "{\"region\": \"north\"}") : status;
}

static void any_allocation_may_fail(void **state) {
    (void)state;
    size_t failures = 0;
    for (size_t victim = 0;; victim++) {
        seen counts = {0};
        weir_driver *driver = NULL;
        calls = 0;
        refused = victim;
        weir_status status = start(&counts, &driver);
        if (status == WEIR_OK) status = push_pair(driver);
        refused = SIZE_MAX;
        weir_driver_free(driver);
        failures += status != WEIR_OK;
        if (status != WEIR_OK && status != WEIR_NO_MEMORY)
            fail_msg("refusing allocation %zu gave: %s", victim, weir_status_name(status));
        if (status == WEIR_OK && (counts.outputs != 4 || counts.rejects != 1))
            fail_msg("refusing allocation %zu changed the results", victim);
        if (calls <= victim) break;
    }
    assert_true(failures > 100);
}

static void a_warm_pipeline_allocates_nothing(void **state) {
    (void)state;
    seen counts = {0};
    weir_driver *driver = NULL;
    assert_int_equal(start(&counts, &driver), WEIR_OK);
    for (int i = 0; i < 100; i++) assert_int_equal(push_pair(driver), WEIR_OK);
    calls = 0;
    for (int i = 0; i < 1000; i++) assert_int_equal(push_pair(driver), WEIR_OK);
    assert_int_equal(calls, 0);
    assert_int_equal(counts.outputs, 4400);
    assert_int_equal(counts.rejects, 1100);
    weir_driver_free(driver);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(any_allocation_may_fail),
                                       cmocka_unit_test(a_warm_pipeline_allocates_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
