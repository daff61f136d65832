/* Stream-table joins, and the options that keep them from losing records. */
#include "support/script.h"

#include <stdio.h>
#include <string.h>

static void start(const weir_source_options *orders, const weir_source_options *users,
                  weir_join_options join, const weir_driver_options *driver) {
    weir_builder *b = weir_builder_new();
    join.struct_size = sizeof join;
    join.joiner = join_with_plus;
    weir_stream *stream = weir_stream_from(b, "orders", orders);
    weir_table *table = weir_table_from(b, "users", users);
    weir_stream_to(b, weir_stream_join_table(b, stream, table, "join", &join), "out", NULL);
    script_start(b, driver);
}

static void a_foreign_key_joins_alike_at_any_width(void **state) {
    (void)state;
    for (int32_t width = 1; width <= 7; width += 3) {
        start(NULL, NULL, (weir_join_options){.foreign_key = after_slash},
              WEIR_OPTIONS(driver, .partition_count = width));
        script_push("users/u1:ann@1 users/u2:bob@2");
        GIVES("orders/a:A/u2@3 orders/b:B/u9@4 orders/c:C@5 orders/d:D/u1@6",
              "u2:A/u2+bob@3 !no match !null key u1:D/u1+ann@6");
        assert_string_equal(script.rejects, "no match: u9:B/u9@4, null key: ~:C@5");
        assert_null(script_advice(NULL));
        script_reset();
    }
}

static void a_row_that_comes_later_is_advised_on(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){0}, NULL);
    script_push("orders/c1:o1@1000 users/c1:gold@5000");
    const weir_advice *advice = script_advice("rows came later");
    assert_int_equal(advice->amount_ms, 4000);
    assert_holds(advice->text, "WAIT 4 SECONDS");
    assert_holds(advice->text, "LOAD='first'");
    assert_null(script_advice("nothing matches"));
}

static void a_row_that_comes_days_later_is_taken_for_a_late_load(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){0}, NULL);
    script_push("orders/c1:o1@0 users/c1:gold@864000000");
    assert_holds(script_advice("rows came later")->text,
                 "up to 10 DAYS later. If the table was loaded after the events");
}

static void keys_that_never_meet_are_advised_on(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){.type = WEIR_JOIN_LEFT}, NULL);
    script_push("orders/c1:o1@1");
    assert_null(script_advice(NULL));
    script_push("users/C1:gold@2");
    assert_non_null(script_advice("nothing matches"));
    script_push("orders/C1:o2@3");
    assert_null(script_advice(NULL));
}

static void another_partitioner_needs_no_declaration(void **state) {
    (void)state;
    const char *input = "users/c1:gold@1#3 users/c3:silver@1#1 orders/c1:o1@2#1 orders/c3:o3@2#1";
    const weir_driver_options *four = WEIR_OPTIONS(driver, .partition_count = 4);
    start(NULL, NULL, (weir_join_options){0}, four);
    GIVES(input, "c1:o1+gold@2 c3:o3+silver@2");
    assert_int_equal(script_counts("orders")->warnings[WEIR_WARNING_MISPLACED_KEY], 1);
    assert_null(script_advice(NULL));
    script_reset();
    for (int32_t declared = WEIR_PARTITIONER_CRC32; declared <= WEIR_PARTITIONER_ANY;
         declared += 2) {
        start(WEIR_OPTIONS(source, .partitioner = declared), NULL, (weir_join_options){0}, four);
        GIVES(input, "c1:o1+gold@2 c3:o3+silver@2");
        assert_null(script_advice(NULL));
        script_reset();
    }
}

static void a_delete_in_another_partition_removes_its_row(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){.type = WEIR_JOIN_LEFT},
          WEIR_OPTIONS(driver, .partition_count = 4));
    GIVES("users/k:a@1#0 orders/k:A@2#1 users/k:~@3#2 orders/k:B@4#3", "k:A+a@2 k:B+-@4");
    /* Between partitions the later timestamp wins, and within one the later offset. */
    GIVES("users/k:stale@2#1 orders/k:C@5#0", "k:C+-@5");
    GIVES("users/k:b@7#1 users/k:c@6#1 orders/k:D@8#0", "k:D+c@8");
}

static void a_row_from_the_future_gives_way_to_another_partition(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){0},
          WEIR_OPTIONS(driver, .partition_count = 4, .wall_clock_ms = 1000));
    GIVES("users/k:ahead@1800000#0 users/k:now@900#1 orders/k:A@950#2", "k:A+now@950");
}

static void after_a_reshuffle_the_newest_timestamp_wins(void **state) {
    (void)state;
    start(NULL, WEIR_OPTIONS(source, .partitioner = WEIR_PARTITIONER_ANY),
          (weir_join_options){.type = WEIR_JOIN_LEFT}, WEIR_OPTIONS(driver, .partition_count = 4));
    GIVES("users/k:new@20#0 users/k:old@10#1 orders/k:A@30", "k:A+new@30");
    GIVES("users/k:~@40#2 users/k:stale@35#3 orders/k:B@50", "k:B+-@50");
}

static int32_t users_are_wider(void *user, const char *topic) {
    (void)user;
    return strcmp(topic, "users") == 0 ? 6 : 4;
}

static void unequal_widths_are_refused_with_the_fix(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream_join_table(b, weir_stream_from(b, "orders", NULL),
                           weir_table_from(b, "users", NULL), "join",
                           WEIR_OPTIONS(join, .joiner = join_with_plus));
    weir_driver *driver;
    weir_error *error = NULL;
    const weir_driver_options *options = WEIR_OPTIONS(driver, .partitions_of = users_are_wider);
    assert_int_equal(weir_driver_new(b, options, &driver, &error), WEIR_INVALID);
    assert_holds(weir_error_message(error), "'orders' has 4");
    assert_holds(weir_error_message(error), "'users' has 6");
    assert_holds(weir_error_message(error), "PARTITIONER='any'");
    weir_error_free(error);
    weir_builder_free(b);

    start(WEIR_OPTIONS(source, .partitioner = WEIR_PARTITIONER_ANY), NULL, (weir_join_options){0},
          options);
    GIVES("users/k:a@1 orders/k:A@2", "k:A+a@2");
}

static void a_miss_waits_and_keeps_its_keys_order(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){.wait_ms = 100}, NULL);
    GIVES("users/j:x@0 orders/k:A@10 orders/j:B@11 orders/k:C@12", "j:B+x@11");
    assert_int_equal(script_counts("join")->waiting, 2);
    assert_string_equal(script_restart(), "");
    GIVES("users/k:~@13 users/k:a@14 orders/k:D@15", "k:A+a@10 k:C+a@12 k:D+a@15");
    GIVES("orders/m:E@20 orders/j:F@120", "j:F+x@120");
    assert_string_equal(script.rejects, "");
    script_push("orders/n:G@121");
    assert_string_equal(script.rejects, "no match: m:E@20");
    script_finish();
    assert_string_equal(script.rejects, "no match: m:E@20, no match: n:G@121");
}

static void a_row_from_after_the_wait_does_not_match(void **state) {
    (void)state;
    start(NULL, NULL, (weir_join_options){.wait_ms = 100, .type = WEIR_JOIN_LEFT}, NULL);
    GIVES("orders/k:A@10 orders/k:B@11 users/k:a@111", "k:A+-@10 k:B+a@11");
    assert_int_equal(script_advice("rows came later")->amount_ms, 101);
}

static void idle_time_ends_a_wait(void **state) {
    (void)state;
    start(WEIR_OPTIONS(source, .idle_ms = 500), NULL,
          (weir_join_options){.wait_ms = 1000, .type = WEIR_JOIN_LEFT}, NULL);
    GIVES("orders/k:A@10", "");
    assert_string_equal(script_wait(1000), "");
    assert_string_equal(script_wait(1), "k:A+-@10");
}

static void a_queue_longer_than_a_slice_is_released_whole(void **state) {
    (void)state;
    enum { COUNT = 10000 };
    start(NULL, NULL, (weir_join_options){.wait_ms = 100}, NULL);
    weir_record record = script_record("orders/k:A@10");
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(weir_driver_push(script.driver, &record, 1, NULL), WEIR_OK);
    script_push("users/k:a@11");
    assert_int_equal(script_counts("out.sink")->in, COUNT);
    assert_int_equal(script_counts("join")->waiting, 0);
}

static void a_waiting_record_is_not_late_downstream(void **state) {
    (void)state;
    for (int32_t width = 1; width <= 4; width += 3) {
        weir_builder *b = weir_builder_new();
        weir_stream *joined = weir_stream_join_table(
            b, weir_stream_from(b, "orders", NULL), weir_table_from(b, "users", NULL), "join",
            WEIR_OPTIONS(join, .joiner = join_with_plus, .wait_ms = 100));
        weir_stream_count(b, joined, "count",
                          WEIR_OPTIONS(aggregate, .group_by = after_slash, .window_ms = 10,
                                       .emit = WEIR_EMIT_FINAL));
        script_start(b, WEIR_OPTIONS(driver, .partition_count = width));
        script_push(
            "users/j:/g@0 orders/k:A@1 orders/k:B@12 orders/j:C@50 users/k:/g@60 orders/j:D@70");
        assert_string_equal(script.rejects, "");
        assert_int_equal(script_counts("count")->out, 3);
        script_reset();
    }
}

static void rows_expire_as_the_stream_moves(void **state) {
    (void)state;
    start(NULL, WEIR_OPTIONS(source, .ttl_ms = 100), (weir_join_options){.type = WEIR_JOIN_LEFT},
          NULL);
    GIVES("users/k:a@0 users/j:b@0 users/j:c@50 orders/k:A@99", "k:A+a@99");
    script_restart();
    GIVES("orders/k:B@100 orders/j:C@149", "k:B+-@100 j:C+c@149");
    assert_int_equal(script_counts("users.table")->out, 4);
    script_finish(); /* the end of input deletes no row */
    assert_int_equal(script_counts("users.table")->out, 4);
}

static void history_that_is_gone_is_its_own_reason(void **state) {
    (void)state;
    start(NULL, WEIR_OPTIONS(source, .history_ms = 100), (weir_join_options){0}, NULL);
    script_push("users/k:a@10 users/k:b@500 orders/k:A@20 orders/j:B@20 users/k:c@30");
    assert_string_equal(script.rejects,
                        "history expired: k:A@20, no match: j:B@20, history expired: k:c@30");
    GIVES("users/j:~@450 orders/j:C@20 orders/j:D@460", "!history expired !no match");
}

static void a_left_join_does_not_take_lost_history_for_no_row(void **state) {
    (void)state;
    start(NULL, WEIR_OPTIONS(source, .history_ms = 100),
          (weir_join_options){.type = WEIR_JOIN_LEFT}, NULL);
    GIVES("users/k:a@10 users/k:b@500 orders/k:A@20 orders/j:B@450", "!history expired j:B+-@450");
}

static void the_future_guard_rejects_before_any_clock_moves(void **state) {
    (void)state;
    const weir_driver_options *now = WEIR_OPTIONS(driver, .wall_clock_ms = 1000000);
    start(WEIR_OPTIONS(source, .max_future_ms = 60000), NULL, (weir_join_options){.wait_ms = 100},
          now);
    script_push("orders/k:A@1000 orders/j:B@4102444800000");
    assert_string_equal(script.rejects, "future timestamp: j:B@4102444800000");
    assert_int_equal(script_counts("join")->waiting, 1);
    assert_null(script_advice(NULL));
    script_reset();
    start(NULL, NULL, (weir_join_options){0}, now);
    GIVES("orders/j:A@4600001 orders/j:B@4600000", "!future timestamp !no match");
    assert_holds(script_advice("clock ahead")->text, "MAX_FUTURE");
}

static void a_table_joined_twice_gets_a_task_of_its_own(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_table *users = weir_table_from(b, "users", NULL);
    weir_stream *buyers =
        weir_stream_join_table(b, weir_stream_from(b, "orders", NULL), users, "buyer",
                               WEIR_OPTIONS(join, .joiner = join_with_plus));
    weir_stream_to(b,
                   weir_stream_join_table(
                       b, buyers, users, "friend",
                       WEIR_OPTIONS(join, .joiner = join_with_plus, .foreign_key = after_slash)),
                   "out", NULL);
    script_start(b, WEIR_OPTIONS(driver, .partition_count = 4));
    GIVES("users/u1:ann/u2@1 users/u2:bob@2 orders/u1:A@3", "u2:A+ann/u2+bob@3");
    int32_t first_stage = script_counts("buyer")->step->stage;
    assert_int_not_equal(first_stage, script_counts("friend")->step->stage);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_foreign_key_joins_alike_at_any_width),
        SCRIPT_TEST(a_row_that_comes_later_is_advised_on),
        SCRIPT_TEST(a_row_that_comes_days_later_is_taken_for_a_late_load),
        SCRIPT_TEST(keys_that_never_meet_are_advised_on),
        SCRIPT_TEST(another_partitioner_needs_no_declaration),
        SCRIPT_TEST(a_delete_in_another_partition_removes_its_row),
        SCRIPT_TEST(a_left_join_does_not_take_lost_history_for_no_row),
        SCRIPT_TEST(a_row_from_the_future_gives_way_to_another_partition),
        SCRIPT_TEST(after_a_reshuffle_the_newest_timestamp_wins),
        SCRIPT_TEST(unequal_widths_are_refused_with_the_fix),
        SCRIPT_TEST(a_miss_waits_and_keeps_its_keys_order),
        SCRIPT_TEST(a_row_from_after_the_wait_does_not_match),
        SCRIPT_TEST(idle_time_ends_a_wait),
        SCRIPT_TEST(a_queue_longer_than_a_slice_is_released_whole),
        SCRIPT_TEST(a_waiting_record_is_not_late_downstream),
        SCRIPT_TEST(rows_expire_as_the_stream_moves),
        SCRIPT_TEST(history_that_is_gone_is_its_own_reason),
        SCRIPT_TEST(the_future_guard_rejects_before_any_clock_moves),
        SCRIPT_TEST(a_table_joined_twice_gets_a_task_of_its_own),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
