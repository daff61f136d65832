/* Aggregates as release 0.1 stored them, in the forms that the fixture in tests/formats lacks. */
#include "driver/driver.h"
#include "support/script.h"
#include "task/slot_internal.h"

#include <math.h>
#include <stdio.h>
#include <weir/sql.h>
#include <xxhash.h>

static void start(const char *kind, const char *column, const char *query) {
    char text[600];
    int size = snprintf(text, sizeof text,
                        "CREATE %s s (k STRING %s KEY, g STRING, v %s) "
                        "WITH (KAFKA_TOPIC='s', VALUE_FORMAT='DELIMITED');"
                        "CREATE TABLE t WITH (KAFKA_TOPIC='out') AS %s;",
                        kind, *kind == 'T' ? "PRIMARY" : "", column, query);
    weir_sql *sql = NULL;
    assert_int_equal(weir_sql_new(text, (size_t)size, NULL, &sql, NULL), WEIR_OK);
    assert_int_equal(weir_sql_build(sql, script.b, NULL, NULL), WEIR_OK);
    weir_sql_free(sql);
}

/* Gives the only stored group this state, with the same part for each call, and empty sets. */
static void store_old(const void *part, size_t size, int call_count) {
    const weir_node *node = weir_graph_find(script.driver->layout->graph, "T.aggregate");
    weir_state *state = weir_slot_step(script.driver->slots[0], node)->state;
    weir_entry group;
    assert_int_equal(
        weir_kv_seek(weir_state_part(state, 0), WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_NULL, &group),
        WEIR_OK);
    weir_buf *old = weir_buf_new();
    weir_buf_append(old, group.value.data, 8); /* its timestamp */
    weir_buf_append(old, "\1", 1);
    for (int i = 0; i < call_count; i++) {
        weir_buf_append(old, &(uint32_t){(uint32_t)size}, 4);
        weir_buf_append(old, part, size);
    }
    assert_int_equal(
        weir_kv_put(weir_state_part(state, 0), group.key, weir_buf_bytes(old), WEIR_NULL), WEIR_OK);
    weir_buf_free(old);
}

typedef struct old_doubles {
    int64_t count;
    double sum, squared_distances;
} old_doubles;

static void totals_of_doubles_carry_on(void **state) {
    (void)state;
    start("TABLE", "DOUBLE", "SELECT g, SUM(v), AVG(v), STDDEV_SAMPLE(v) FROM s GROUP BY g");
    script_push("s/a:g,1@1 s/b:g,3@1 s/c:g,8@1");
    store_old(&(old_doubles){3, 12, 26}, sizeof(old_doubles), 3);
    GIVES("s/c:g,NaN@2 s/c:g,5@3", "g:NaN,NaN,NaN@2 g:9.0,3.0,2.0@3");
}

static void decimals_that_were_averaged_as_doubles_carry_on(void **state) {
    (void)state;
    start("STREAM", "DECIMAL(5, 2)", "SELECT k, AVG(v) FROM s GROUP BY k");
    script_push("s/a:g,0.1@1");
    store_old(&(old_doubles){2, 0.1 + 0.2, 0.005}, sizeof(old_doubles), 1);
    GIVES("s/a:g,0.3@2", "a:0.2@2");
}

static void a_total_that_was_lost_to_nan_is_not_made_up(void **state) {
    (void)state;
    start("TABLE", "DOUBLE", "SELECT g, SUM(v) FROM s GROUP BY g");
    script_push("s/a:g,2.5@1 s/b:g,NaN@1");
    store_old(&(old_doubles){2, NAN, NAN}, sizeof(old_doubles), 1);
    GIVES("s/b:g,4@2 s/a:~@3 s/b:~@4 s/a:g,1@5", "g:NaN@2 g:NaN@3 g:0.0@4 g:1.0@5");
}

static void a_sum_that_had_wrapped_is_not_published_again(void **state) {
    (void)state;
    start("STREAM", "INT", "SELECT k, SUM(v) FROM s GROUP BY k");
    script_push("s/a:g,1@1");
    store_old((int64_t[]){2, 4000000000, 0}, 24, 1);
    GIVES("s/a:g,1@2 s/a:g,-2000000000@3", "!function failed a:2000000000@3");
}

static void hashes_of_distinct_values_count_once_when_sessions_meet(void **state) {
    (void)state;
    start("STREAM", "STRING",
          "SELECT k, COUNT_DISTINCT(v) FROM s WINDOW SESSION (10 MILLISECONDS) GROUP BY k");
    script_push("s/a:g,@0");
    uint64_t x = XXH3_64bits("x", 1);
    uint64_t y = XXH3_64bits("y", 1);
    store_old((uint64_t[]){x < y ? x : y, x < y ? y : x}, 16, 1);
    GIVES("s/a:g,x@0 s/a:g,z@0 s/a:g,y@20", "a[0,0]:2@0 a[0,0]:3@0 a[20,20]:1@20");
    GIVES("s/a:g,w@10", "a[0,0]:~@0 a[20,20]:~@20 a[0,20]:4@20");
}

static void a_sketch_goes_on_estimating(void **state) {
    (void)state;
    enum { REGISTERS = 1 << 14, TALLY_SIZE = 104, RANK = 3 };
    static uint8_t sketch[TALLY_SIZE + REGISTERS + 1];
    memcpy(sketch + sizeof(uint16_t) * RANK, &(uint16_t){REGISTERS}, 2);
    memset(sketch + TALLY_SIZE, RANK, REGISTERS);
    start("STREAM", "INT", "SELECT k, COUNT_DISTINCT(v) / 1000 FROM s GROUP BY k");
    script_push("s/a:g,@0");
    store_old(sketch, sizeof sketch, 1);
    GIVES("s/a:g,1@1", "a:94@1"); /* 2^RANK * REGISTERS / (2 ln 2) */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(totals_of_doubles_carry_on),
        SCRIPT_TEST(decimals_that_were_averaged_as_doubles_carry_on),
        SCRIPT_TEST(a_total_that_was_lost_to_nan_is_not_made_up),
        SCRIPT_TEST(a_sum_that_had_wrapped_is_not_published_again),
        SCRIPT_TEST(hashes_of_distinct_values_count_once_when_sessions_meet),
        SCRIPT_TEST(a_sketch_goes_on_estimating)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
