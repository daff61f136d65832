/* A plan through the public API: what it describes, the steps that it adds, and how they run. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "format/row.h"
#include "sql/plan.h"
#include "sql/rows.h"

#include <cmocka.h>
#include <stdio.h>
#include <stdlib.h>
#include <weir/driver.h>
#include <weir/sql.h>

#define SHOP                                                                                       \
    "CREATE STREAM orders (id STRING KEY, buyer INT, cents INT, note STRING, at BIGINT)"           \
    "  WITH (KAFKA_TOPIC='orders', FORMAT='JSON', TIMESTAMP='at');"                                \
    "CREATE TABLE users (id BIGINT PRIMARY KEY, region STRING, age INT)"                           \
    "  WITH (KAFKA_TOPIC='users', KEY_FORMAT='DELIMITED', VALUE_FORMAT='JSON', LOAD='first');"     \
    "CREATE STREAM unread (x INT) WITH (FORMAT='JSON');"                                           \
    "CREATE STREAM enriched AS SELECT buyer, cents, region FROM orders JOIN users u"               \
    "  ON buyer = u.id;"
#define TOTALS                                                                                     \
    "CREATE TABLE totals AS SELECT region, SUM(cents) AS cents FROM enriched"                      \
    "  WINDOW TUMBLING (SIZE 100 MILLISECONDS) GROUP BY region EMIT FINAL;"

static weir_sql *plan(const char *text, bool rows) {
    weir_sql *sql = NULL;
    weir_error *error = NULL;
    if (weir_sql_new(text, strlen(text), WEIR_OPTIONS(sql, .rows = rows), &sql, &error) != WEIR_OK)
        fail_msg("%s", weir_error_message(error));
    return sql;
}

static weir_builder *build(const char *text, const weir_sql_build_options *options) {
    weir_sql *sql = plan(text, false);
    weir_builder *builder = weir_builder_new();
    assert_int_equal(weir_sql_build(sql, builder, options, NULL), WEIR_OK);
    weir_sql_free(sql); /* the builder keeps what it needs */
    assert_int_equal(weir_builder_check(builder, NULL), WEIR_OK);
    return builder;
}

static const weir_step_info *step_named(const weir_builder *builder, const char *name) {
    for (size_t i = 0; i < weir_builder_step_count(builder); i++)
        if (strcmp(weir_builder_step(builder, i)->name, name) == 0)
            return weir_builder_step(builder, i);
    return NULL;
}

static size_t hops_in(const char *text) {
    weir_builder *builder = build(text, NULL);
    size_t hops = 0;
    for (size_t i = 0; i < weir_builder_step_count(builder); i++)
        hops += weir_builder_step(builder, i)->is_hop != 0;
    weir_builder_free(builder);
    return hops;
}

static void push(weir_driver *driver, const char *topic, const char *key, const char *value) {
    weir_record record = {.struct_size = sizeof record,
                          .topic = topic,
                          .key = weir_bytes_text(key),
                          .value = weir_bytes_text(value),
                          .partition = -1,
                          .offset = -1};
    assert_int_equal(weir_driver_push(driver, &record, 1, NULL), WEIR_OK);
}

/* Kafka keeps these names' hashes, so a new spelling would insert every row again. */
static void inserted_rows_keep_their_names(void **state) {
    (void)state;
    weir_sql *sql = plan(SHOP "insert into orders (note, ROWTIME, id, cents, at, buyer) values"
                              " ('it''s', 5, concat('a', cast(-1.50 as string)), (2+3)*4,"
                              "  unix_timestamp(timestampadd(days, 1, '2024-01-01')), null);",
                         false);
    assert_string_equal(sql->inserts[0].name,
                        "AT=UNIX_TIMESTAMP(TIMESTAMPADD(DAYS, 1, '2024-01-01'));CENTS=(2 + 3) * 4;"
                        "ID=CONCAT('a', CAST(-1.50 AS STRING));NOTE='it''s';ROWTIME=5;");
    weir_sql_free(sql);
}

static void describes_sources_and_results(void **state) {
    (void)state;
    weir_sql *sql = plan(SHOP TOTALS, false);
    const weir_sql_relation *orders = weir_sql_source(sql, 0);
    const weir_sql_relation *users = weir_sql_source(sql, 1);
    assert_null(weir_sql_source(sql, 2));
    assert_string_equal(orders->topic, "orders");
    assert_int_equal(orders->timestamp_column, 4);
    assert_int_equal(orders->columns[0]->role, WEIR_COLUMN_KEY);
    assert_true(orders->columns[2]->is_used);
    assert_false(orders->columns[3]->is_used);
    assert_true(users->is_table && users->load_first && users->columns[2]->is_used);

    const weir_sql_relation *enriched = weir_sql_result(sql, 0);
    const weir_sql_relation *totals = weir_sql_result(sql, 1);
    assert_false(enriched->is_final);
    assert_int_equal(enriched->columns[0]->type->kind, WEIR_TYPE_BIGINT);
    assert_true(totals->is_final && totals->is_table);
    assert_int_equal(totals->window_ms, 100);
    assert_string_equal(totals->key_format, "JSON");
    weir_sql_free(sql);
}

static int32_t only_final(void *user, const weir_sql_relation *result) {
    (void)user;
    return result->is_final;
}

static void steps_are_named_after_what_they_build(void **state) {
    (void)state;
    weir_builder *builder =
        build(SHOP "CREATE STREAM inserted AS SELECT * FROM enriched WHERE cents > 1;" TOTALS,
              WEIR_OPTIONS(sql_build, .wants_sink = only_final, .coalesce = 1));
    assert_string_equal(step_named(builder, "ENRICHED.join")->detail,
                        "CAST(ORDERS.BUYER AS BIGINT) = U.ID");
    assert_string_equal(step_named(builder, "INSERTED.select")->detail, "where CENTS > 1");
    assert_non_null(step_named(builder, "TOTALS.aggregate")->state);
    assert_non_null(step_named(builder, "TOTALS.coalesce"));
    assert_non_null(step_named(builder, "TOTALS.sink"));
    assert_null(step_named(builder, "ENRICHED.sink"));
    weir_builder_free(builder);
}

#define KEYED(with)                                                                                \
    "CREATE STREAM s (k INT KEY, v INT) WITH (FORMAT='JSON');"                                     \
    "CREATE TABLE t (k INT PRIMARY KEY, w INT) WITH (" with ");"

static void a_hop_is_added_only_where_a_key_changes(void **state) {
    (void)state;
    const size_t one = hops_in(KEYED("FORMAT='JSON'") "SELECT * FROM s JOIN t ON v = t.k;");
    assert_true(one > 0);
    assert_int_equal(hops_in(KEYED("FORMAT='JSON'") "SELECT * FROM s JOIN t ON s.k = t.k;"), 0);
    assert_int_equal(hops_in(KEYED("FORMAT='KAFKA'") "SELECT * FROM s JOIN t ON s.k = t.k;"), one);
    assert_int_equal(
        hops_in(KEYED("FORMAT='JSON', GLOBAL=true") "SELECT * FROM s JOIN t ON v = t.k;"), 0);
    assert_int_equal(
        hops_in(KEYED("FORMAT='JSON', PARTITIONER='crc32'") "SELECT * FROM s JOIN t ON s.k = t.k;"),
        one);
    assert_int_equal(
        hops_in(KEYED("FORMAT='JSON'") "SELECT v, COUNT(*) FROM s JOIN t ON v = t.k GROUP BY v;"),
        one);
    assert_int_equal(hops_in(KEYED("FORMAT='JSON'") "CREATE TABLE n WITH (KEY_FORMAT='KAFKA') AS "
                                                    "SELECT k, COUNT(*) FROM s GROUP BY k;"),
                     0);
}

static int32_t wide_table(void *user, const char *topic) {
    (void)user;
    return strcmp(topic, "T") == 0 ? 8 : 2;
}

static weir_status start_unequal(const char *text) {
    weir_builder *builder = build(text, NULL);
    weir_driver *driver = NULL;
    weir_status status =
        weir_driver_new(builder, WEIR_OPTIONS(driver, .partitions_of = wide_table), &driver, NULL);
    weir_driver_free(driver);
    weir_builder_free(builder);
    return status;
}

#define JOIN_COPY(with)                                                                            \
    KEYED("FORMAT='JSON'")                                                                         \
    "CREATE STREAM a " with " AS SELECT * FROM s; CREATE STREAM b AS SELECT * FROM a;"             \
    "SELECT * FROM b JOIN t ON b.k = t.k;"

static void partitions_on_a_result_make_it_fit_a_wider_topic(void **state) {
    (void)state;
    assert_int_equal(start_unequal(JOIN_COPY("")), WEIR_INVALID);
    assert_int_equal(start_unequal(JOIN_COPY("WITH (PARTITIONS=8)")), WEIR_OK);
}

static weir_status keep_reject(void *user, const weir_event *event) {
    const weir_record *shown = event->rendered;
    (void)snprintf(user, 200, "%s %.*s %.*s", event->step->name, (int)shown->key.size,
                   (const char *)shown->key.data, (int)shown->value.size,
                   (const char *)shown->value.data);
    return WEIR_OK;
}

static void rejects_are_readable_and_failed_expressions_are_counted(void **state) {
    (void)state;
    char reject[200] = "";
    weir_builder *builder = build(SHOP "SELECT 1 / cents FROM orders WHERE 1 / cents = 1;", NULL);
    weir_driver *driver = NULL;
    assert_int_equal(weir_driver_new(builder,
                                     WEIR_OPTIONS(driver, .user = reject, .on_reject = keep_reject),
                                     &driver, NULL),
                     WEIR_OK);
    push(driver, "orders", "\"o\"", "{\"buyer\": 7, \"cents\": 0, \"at\": 1}");
    assert_string_equal(reject, "ENRICHED.join 7 {\"BUYER\":7,\"CENTS\":0}");
    weir_ledger *ledger = NULL;
    assert_int_equal(weir_driver_ledger(driver, &ledger, NULL), WEIR_OK);
    const weir_tally *select = weir_ledger_find(ledger, "RESULT.select");
    assert_int_equal(select->absorbed, 1);
    assert_int_equal(select->warnings[WEIR_WARNING_NULL_FROM_ERROR], 1);
    weir_ledger_free(ledger);
    weir_driver_free(driver);
    weir_builder_free(builder);
}

enum { REGIONS = 5, WINDOWS = 10 };

static weir_status keep_totals(void *user, const weir_record *const *records, size_t count) {
    long(*totals)[WINDOWS] = user;
    for (size_t i = 0; i < count; i++) {
        char value[64];
        (void)snprintf(value, sizeof value, "%.*s", (int)records[i]->value.size,
                       (const char *)records[i]->value.data);
        totals[records[i]->key.data[1] - '0'][records[i]->window_start_ms / 100] +=
            strtol(strchr(value, ':') + 1, NULL, 10);
    }
    return WEIR_OK;
}

static void run_shop(weir_builder *builder, int32_t partitions) {
    long expected[REGIONS][WINDOWS] = {{0}};
    long actual[REGIONS][WINDOWS] = {{0}};
    char key[32];
    char value[96];
    weir_driver *driver = NULL;
    assert_int_equal(weir_driver_new(builder,
                                     WEIR_OPTIONS(driver, .user = actual, .on_output = keep_totals,
                                                  .partition_count = partitions,
                                                  .hop_delay_seed = (uint32_t)partitions - 1),
                                     &driver, NULL),
                     WEIR_OK);
    for (int user = 0; user < 20; user++) {
        (void)snprintf(key, sizeof key, "%d", user);
        (void)snprintf(value, sizeof value, "{\"region\": \"%d\"}", user % REGIONS);
        push(driver, "users", key, value);
    }
    for (int at = 0; at < 100 * WINDOWS; at++) {
        int buyer = at * 7 % 23;
        (void)snprintf(key, sizeof key, "\"%d\"", at);
        (void)snprintf(value, sizeof value, "{\"buyer\": %d, \"cents\": %d, \"at\": %d}", buyer,
                       at % 13, at);
        push(driver, "orders", key, value);
        if (buyer < 20) expected[buyer % REGIONS][at / 100] += at % 13;
        if (at == 450) assert_int_equal(weir_driver_restart(driver, NULL), WEIR_OK);
    }
    assert_int_equal(weir_driver_finish(driver, NULL), WEIR_OK);
    assert_int_equal(weir_driver_audit(driver, NULL), WEIR_OK);
    assert_memory_equal(actual, expected, sizeof actual);
    weir_driver_free(driver);
}

static void the_answer_does_not_depend_on_partitions_or_restarts(void **state) {
    (void)state;
    weir_builder *builder = build(SHOP TOTALS, WEIR_OPTIONS(sql_build, .wants_sink = only_final));
    for (int32_t partitions = 1; partitions <= 7; partitions += 3) run_shop(builder, partitions);
    weir_builder_free(builder);
}

static void rows_go_in_and_come_out_without_an_encoding(void **state) {
    (void)state;
    weir_sql *sql = plan("CREATE TABLE t (a INT PRIMARY KEY, b STRING PRIMARY KEY, at BIGINT)"
                         "  WITH (TIMESTAMP='at');"
                         "SELECT at + 1, b FROM t;",
                         true);
    weir_builder *builder = weir_builder_new();
    weir_driver *driver = NULL;
    assert_int_equal(weir_sql_build(sql, builder, NULL, NULL), WEIR_OK);
    assert_int_equal(weir_driver_new(builder, NULL, &driver, NULL), WEIR_OK);
    weir_sql_converter *in = weir_sql_converter_new(weir_sql_source(sql, 0));
    weir_sql_converter *out = weir_sql_converter_new(weir_sql_result(sql, 0));
    weir_value row[] = {weir_integer_value(1), weir_bytes_value(weir_bytes_text("x")),
                        weir_integer_value(50)};
    weir_record record = {.struct_size = sizeof record, .offset = -1};
    for (int deleted = 0; deleted <= 1; deleted++) {
        const weir_record *result = NULL;
        const weir_value *values = NULL;
        assert_int_equal(weir_sql_from_values(in, row, deleted, &record), WEIR_OK);
        assert_int_equal(weir_driver_push(driver, &record, 1, NULL), WEIR_OK);
        assert_int_equal(weir_driver_pull(driver, &result, 1), 1);
        assert_int_equal(result->timestamp_ms, 50);
        assert_int_equal(weir_sql_to_values(out, result, &values), WEIR_OK);
        assert_true(deleted ? values[0].is_null : values[0].integer == 51);
        assert_true(weir_is_word(values[1].bytes, "x"));
    }
    const char *detail = NULL;
    row[2] = weir_null_value();
    assert_int_equal(weir_sql_from_values(in, row, 0, &record), WEIR_FAILED);
    assert_int_equal(weir_sql_converter_fault(in, &detail), WEIR_REASON_BAD_TIMESTAMP);
    assert_string_equal(detail, "the timestamp column AT is null");
    weir_sql_converter_free(in);
    weir_sql_converter_free(out);
    weir_driver_free(driver);
    weir_builder_free(builder);
    weir_sql_free(sql);
}

static void keep_warning(void *user, int32_t level, const char *event, const char *message) {
    (void)event;
    assert_int_equal(level, WEIR_LOG_WARNING);
    (void)snprintf(user, 400, "%s", message);
}

static void an_outer_join_without_grace_warns(void **state) {
    (void)state;
    static const char text[] = "CREATE STREAM a (k INT KEY, v INT) WITH (FORMAT='JSON');\n"
                               "CREATE STREAM b (k INT KEY, v INT) WITH (FORMAT='JSON');\n"
                               "SELECT * FROM a LEFT JOIN b WITHIN 1 HOUR ON a.k = b.k;";
    char warning[400] = "";
    weir_sql *sql = NULL;
    assert_int_equal(
        weir_sql_new(text, sizeof text - 1,
                     WEIR_OPTIONS(sql, .user = warning, .on_log = keep_warning, .name = "p.sql"),
                     &sql, NULL),
        WEIR_OK);
    assert_non_null(strstr(warning, "p.sql:3:17: warning: with no GRACE PERIOD"));
    weir_sql_free(sql);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(describes_sources_and_results),
        cmocka_unit_test(inserted_rows_keep_their_names),
        cmocka_unit_test(steps_are_named_after_what_they_build),
        cmocka_unit_test(a_hop_is_added_only_where_a_key_changes),
        cmocka_unit_test(partitions_on_a_result_make_it_fit_a_wider_topic),
        cmocka_unit_test(rejects_are_readable_and_failed_expressions_are_counted),
        cmocka_unit_test(the_answer_does_not_depend_on_partitions_or_restarts),
        cmocka_unit_test(rows_go_in_and_come_out_without_an_encoding),
        cmocka_unit_test(an_outer_join_without_grace_warns)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
