/* Fails each allocation in turn while a topology is built and a driver is made for it. That gives
 * WEIR_NO_MEMORY, and the sanitizers see to crashes and leaks. */
#include "allocator.h"
#include "base/bytes.h"
#include "scenario.h"

#include <setjmp.h>
#include <stdarg.h>
#include <weir/sql.h>

#include <cmocka.h>

typedef weir_status (*build_fn)(const void *what, weir_builder *builder, weir_sql **sql,
                                weir_error **error);

static weir_status discard(void *user, const weir_record *const *records, size_t count) {
    return WEIR_OK;
}

static weir_status attempt(build_fn build, const void *what, weir_error **error) {
    weir_builder *builder = weir_builder_new();
    weir_sql *sql = NULL;
    weir_driver *driver = NULL;
    weir_status status = build(what, builder, &sql, error);
    if (status == WEIR_OK)
        status =
            weir_driver_new(builder, WEIR_OPTIONS(driver, .on_output = discard), &driver, error);
    weir_driver_free(driver);
    weir_builder_free(builder);
    weir_sql_free(sql);
    return status;
}

/* `spare` allocations may be done without, as those for a warning are. */
static void fail_each_allocation(const char *name, build_fn build, const void *what, int spare) {
    for (uint64_t turn = 1;; turn++) {
        weir_error *error = NULL;
        weir_malloc_watch = (allocator){.watching = true, .fail_at = turn};
        weir_status status = attempt(build, what, &error);
        weir_malloc_watch.watching = false;
        bool has_failed = weir_malloc_watch.count >= turn;
        bool must_fail = has_failed && (status != WEIR_OK || spare-- == 0);
        if (status != (must_fail ? WEIR_NO_MEMORY : WEIR_OK) || must_fail != (error != NULL))
            fail_msg("%s, allocation %d: %s: %s", name, (int)turn, weir_status_name(status),
                     error ? weir_error_message(error) : "no error");
        weir_error_free(error);
        if (has_failed) continue;
        assert_true(turn > 3);
        return;
    }
}

static weir_status build_pipeline(const void *what, weir_builder *builder, weir_sql **sql,
                                  weir_error **error) {
    scenario s = {.dice = dice_for(1, "pipeline"), .builder = builder, .width = 2};
    ((const pipeline *)what)->build(&s);
    return WEIR_OK;
}

static weir_status build_script(const void *text, weir_builder *builder, weir_sql **sql,
                                weir_error **error) {
    WEIR_TRY(weir_sql_new(text, strlen(text), NULL, sql, error));
    return weir_sql_build(*sql, builder, NULL, error);
}

static void every_pipeline(void **state) {
    for (size_t i = 0; i < weir_pipeline_count; i++)
        fail_each_allocation(weir_pipelines[i].name, build_pipeline, &weir_pipelines[i], 0);
}

static void a_script(void **state) {
    fail_each_allocation(
        "the script", build_script,
        "CREATE STREAM o (id STRING KEY, u STRING, n DECIMAL(9,2), tags ARRAY<STRING>)"
        "  WITH (KAFKA_TOPIC='o', VALUE_FORMAT='JSON');"
        "CREATE STREAM p (id STRING KEY, how STRING) WITH (KAFKA_TOPIC='p', VALUE_FORMAT='JSON');"
        "CREATE TABLE u (id STRING PRIMARY KEY, boss STRING)"
        "  WITH (KAFKA_TOPIC='u', VALUE_FORMAT='DELIMITED');"
        "CREATE STREAM a AS SELECT o.u, n * 2 AS n, REGEXP_EXTRACT('a+', boss) AS b"
        "  FROM o JOIN u ON o.u = u.id WHERE boss LIKE 'x%';"
        "CREATE STREAM b AS SELECT o.id, how FROM o LEFT JOIN p"
        "  WITHIN 1 HOUR GRACE PERIOD 1 MINUTE ON o.id = p.id;"
        "CREATE TABLE c AS SELECT u, SUM(n) AS total, COLLECT_SET(id) AS ids FROM o"
        "  WINDOW SESSION (1 MINUTE) GROUP BY u HAVING COUNT(*) > 1;"
        "CREATE TABLE d AS SELECT boss, COUNT(*) AS n FROM u GROUP BY boss;"
        "CREATE TABLE e AS SELECT u.id, d.n FROM u JOIN d ON u.boss = d.boss;"
        "CREATE STREAM f AS SELECT id, EXPLODE(tags) AS tag FROM o;",
        4);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_pipeline),
                                       cmocka_unit_test(a_script)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
