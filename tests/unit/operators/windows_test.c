/* Aggregates in each kind of window, as updates and as final results. */
#include "support/script.h"

#include "driver/driver.h"

#include <stdio.h>

#define CONCAT(...) concat(WEIR_OPTIONS(aggregate, .add = script_concat, __VA_ARGS__))
#define SLIDING(...) CONCAT(.window = WEIR_WINDOW_SLIDING, .window_ms = 10, __VA_ARGS__)
#define SESSIONS(...)                                                                              \
    CONCAT(.window = WEIR_WINDOW_SESSION, .window_ms = 10, .merge = script_concat, __VA_ARGS__)
#define COUNT(from, ...)                                                                           \
    weir_table_to(script.b,                                                                        \
                  weir_stream_count(script.b, from, "w", WEIR_OPTIONS(aggregate, __VA_ARGS__)),    \
                  "out", NULL)
#define FINAL .emit = WEIR_EMIT_FINAL

static void concat(const weir_aggregate_options *options) {
    weir_table_to(script.b, weir_stream_aggregate(script.b, script.in, "w", options), "out", NULL);
}

/* ---- Time windows ---- */

static void hopping_windows_close_one_by_one(void **state) {
    (void)state;
    CONCAT(.window_ms = 10, .advance_ms = 5);
    GIVES("k:a@3", "k[0,10]:a@3");
    GIVES("k:b@7", "k[0,10]:ab@7 k[5,15]:b@7");
    GIVES("j:x@10", "j[5,15]:x@10 j[10,20]:x@10");
    GIVES("k:c@6", "k[5,15]:bc@7");
    GIVES("k:d@4 ~:e@11", "!late !null key");
    assert_string_equal(script_tally("w"), "4/0/0/2 partly late 1");
}

static void time_windows_take_null_values_and_null_results(void **state) {
    (void)state;
    CONCAT(.window_ms = 10);
    GIVES("k:~@5 k:nil@4 k:a@2", "k[0,10]:-@5 k[0,10]:~@5 k[0,10]:a@2");
}

static void a_record_in_a_gap_is_absorbed_and_moves_the_clock(void **state) {
    (void)state;
    CONCAT(.window_ms = 10, .advance_ms = 12, FINAL);
    GIVES("k:a@9 k:b@10", "k[0,10]:a@9");
    GIVES("k:c@11 k:d@12 k:e@21 k:f@10 k:g@22", "k[12,22]:de@21");
    assert_string_equal(script_tally("w"), "0/7/0/0");
}

static void an_unlimited_window_never_closes(void **state) {
    (void)state;
    CONCAT(.window = WEIR_WINDOW_UNLIMITED, .window_ms = 7);
    GIVES("k:a@6 k:b@7 k:c@9223372036854775807 k:d@8",
          "k[7,]:b@7 k[7,]:bc@9223372036854775807 k[7,]:bcd@9223372036854775807");
    assert_string_equal(script_tally("w"), "3/1/0/0");
}

static void a_cogroup_has_one_clock(void **state) {
    (void)state;
    weir_stream *both[] = {script.in, weir_stream_from(script.b, "r", NULL)};
    weir_table_to(
        script.b,
        weir_stream_cogroup(script.b, both, 2, "w",
                            WEIR_OPTIONS(aggregate, .add = script_concat, .window_ms = 10)),
        "out", NULL);
    GIVES("k:a@1 k:b@15 r/k:d@3 r/k:e@11", "k[0,10]:a@1 k[10,20]:b@15 !late k[10,20]:be@15");
}

static weir_status fail_from_10(void *user, const weir_record *record, weir_buf *aggregate) {
    if (record->window_start_ms >= 10 && record->value.data[0] == '!')
        return weir_buf_fail(aggregate, "not this window");
    return script_concat(user, record, aggregate);
}

static void a_failure_in_one_window_changes_none(void **state) {
    (void)state;
    concat(WEIR_OPTIONS(aggregate, .add = fail_from_10, .window_ms = 10, .advance_ms = 5));
    GIVES("k:a@9 k:!@12 k:b@12",
          "k[0,10]:a@9 k[5,15]:a@9 !function failed k[5,15]:ab@12 k[10,20]:b@12");
}

static void windows_of_windowed_keys_stay_apart(void **state) {
    (void)state;
    weir_table *fine =
        weir_stream_count(script.b, script.in, "fine", WEIR_OPTIONS(aggregate, .window_ms = 10));
    COUNT(weir_table_to_stream(script.b, fine), .window = WEIR_WINDOW_NONE);
    GIVES("k:a@1 k:b@2 k:c@11", "k[0,10]:1@1 k[0,10]:2@2 k[10,20]:1@11");
    script_reset();
    fine = weir_stream_count(script.b, script.in, "fine", WEIR_OPTIONS(aggregate, .window_ms = 10));
    COUNT(weir_table_to_stream(script.b, fine), .window_ms = 1000);
    GIVES(":a@1 :b@2 :c@11", "0[0,1000]:1@1 0[0,1000]:2@2 10[0,1000]:1@11");
}

/* ---- Sliding windows ---- */

static void sliding_windows_come_in_the_order_of_kafka_streams(void **state) {
    (void)state;
    SLIDING(.grace_ms = 100);
    GIVES("k:a@100", "k[90,100]:a@100");
    GIVES("k:b@104", "k[101,111]:b@104 k[94,104]:ab@104");
    GIVES("k:c@102", "k[101,111]:bc@104 k[94,104]:abc@104 k[92,102]:ac@102 k[103,113]:b@104");
    GIVES("k:d@115", "k[105,115]:d@115 k[105,115]:d@115");
    GIVES("k:~@900 k:e@4", "!null value !late");
}

static void early_records_share_the_first_sliding_window(void **state) {
    (void)state;
    SLIDING(.grace_ms = 100);
    GIVES("k:a@3", "k[0,10]:a@3");
    GIVES("k:b@7", "k[4,14]:b@7 k[0,10]:ab@7");
    GIVES("k:c@5", "k[4,14]:bc@7 k[6,16]:b@7 k[0,10]:abc@7");
}

static void sliding_windows_are_kept_to_their_last_millisecond(void **state) {
    (void)state;
    SLIDING(.grace_ms = 0);
    script_push("k:a@100 j:x@109 j:y@110");
    GIVES("k:b@110", "k[101,111]:b@110 k[100,110]:ab@110");
    GIVES("k:c@105", "k[101,111]:bc@110 k[100,110]:abc@110 k[106,116]:b@110");
    GIVES("i:d@105", "!late");
    assert_string_equal(script_tally("w"), "5/0/0/1 partly late 1");
}

/* ---- Sessions ---- */

static void a_record_between_two_sessions_merges_them(void **state) {
    (void)state;
    SESSIONS(.grace_ms = 100);
    script.header = "h";
    GIVES("k:a@0 k:b@20", "k[0,0]:a@0 k[20,20]:b@20");
    GIVES("k:c@10", "k[0,0]:~@0 k[20,20]:~@20 k[0,20]:abc@20");
    GIVES("k:bad@30", "!function failed");
    GIVES("k:d@15", "k[0,20]:~@20 k[0,20]:abcd@20");
}

static void sessions_are_kept_to_their_last_millisecond(void **state) {
    (void)state;
    SESSIONS(.grace_ms = 0);
    GIVES("k:a@0 i:a@0 j:x@10", "k[0,0]:a@0 i[0,0]:a@0 j[10,10]:x@10");
    GIVES("k:b@10", "k[0,0]:~@0 k[0,10]:ab@10");
    GIVES("i:b@0", "i[0,0]:ab@0");
}

static void an_old_record_joins_a_live_session(void **state) {
    (void)state;
    weir_table_to(script.b,
                  weir_stream_reduce(script.b, script.in, "w",
                                     WEIR_OPTIONS(aggregate, .add = script_concat,
                                                  .window = WEIR_WINDOW_SESSION, .window_ms = 10)),
                  "out", NULL);
    script_push("k:a@100 k:b@110 k:c@120");
    GIVES("k:d@89 k:e@90", "!late k[100,120]:~@120 k[90,120]:abce@120");
}

static void a_long_retention_lets_a_closed_session_revive(void **state) {
    (void)state;
    SESSIONS(.retention_ms = 100);
    script_push("k:a@0 j:x@15");
    GIVES("k:b@8", "k[0,0]:~@0 k[0,8]:ab@8");
    script_reset();
    SESSIONS(.retention_ms = 0);
    script_push("k:a@0 j:x@15");
    GIVES("k:b@8", "k[8,8]:b@8");
}

static weir_status same_group(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    (void)record;
    return weir_buf_append(out, "all", 3);
}

static void count_windows(const weir_aggregate_options *options) {
    weir_table *windows = weir_stream_count(script.b, script.in, "w", options);
    weir_table_to(
        script.b,
        weir_table_count(script.b, windows, "n", WEIR_OPTIONS(aggregate, .group_by = same_group)),
        "out", NULL);
}

static void old_values_are_those_last_sent(void **state) {
    (void)state;
    count_windows(WEIR_OPTIONS(aggregate, .window_ms = 10));
    GIVES("a:x@1 b:x@2 a:x@3", "all:1@1 all:2@2 all:2@3");
    script_reset();
    count_windows(WEIR_OPTIONS(aggregate, .window = WEIR_WINDOW_SLIDING, .window_ms = 10));
    GIVES("k:x@100 k:x@104 k:x@115", "all:1@100 all:2@104 all:3@104 all:4@115 all:4@115");
    script_reset();
    count_windows(WEIR_OPTIONS(aggregate, .window = WEIR_WINDOW_SESSION, .window_ms = 10));
    GIVES("k:x@1 k:x@1 k:x@2", "all:1@1 all:1@1 all:0@1 all:1@2");
}

/* ---- Final results ---- */

static void a_final_result_comes_with_the_record_that_closes_its_window(void **state) {
    (void)state;
    CONCAT(.window_ms = 10, .grace_ms = 2, FINAL);
    GIVES("k:a@1 k:b@11 k:c@9 b:y@3 c:z@4 c:nil@4", "");
    script.header = "h";
    GIVES("j:x@12", "b[0,10]:y@3+h k[0,10]:ac@9+h");
    GIVES("k:d@2", "!late");
    assert_string_equal(script_finish(), "j[10,20]:x@12 k[10,20]:b@11");
}

static void a_jump_in_time_loses_no_window(void **state) {
    (void)state;
    CONCAT(.window_ms = 10, FINAL);
    GIVES("k:a@1 k:b@100 k:c@4102444800000", "k[0,10]:a@1 k[100,110]:b@100");
    script_reset();
    SLIDING(FINAL);
    GIVES("k:a@100 k:b@100 k:c@104", "k[90,100]:ab@100");
    GIVES("k:d@900000", "k[94,104]:abc@104 k[101,111]:c@104");
    script_reset();
    SESSIONS(FINAL);
    GIVES("k:a@1 k:b@900000", "k[1,1]:a@1");
}

static void a_session_that_ends_exactly_at_the_gap_goes_on(void **state) {
    (void)state;
    COUNT(script.in, .window = WEIR_WINDOW_SESSION, .window_ms = 10, FINAL);
    GIVES("a:x@0 b:x@5 a:x@10 b:x@100", "b[5,5]:1@5 a[0,10]:2@10");
    script_reset();
    COUNT(script.in, .window = WEIR_WINDOW_SESSION, .window_ms = 10, FINAL);
    GIVES("a:x@0 b:x@5 a:x@11 b:x@100", "a[0,0]:1@0 b[5,5]:1@5 a[11,11]:1@11");
}

static void idle_time_closes_the_window_of_a_quiet_topic(void **state) {
    (void)state;
    COUNT(weir_stream_from(script.b, "r", WEIR_OPTIONS(source, .idle_ms = 1000)),
          .window_ms = 10000, FINAL);
    GIVES("r/s1:5@1000 r/s1:7@2000", "");
    assert_string_equal(script_wait(7000), "");
    assert_string_equal(script_wait(2000), "s1[0,10000]:2@2000");
    GIVES("r/s1:9@3000", "!late");
}

static void the_future_guard_keeps_one_wrong_clock_from_closing_everything(void **state) {
    (void)state;
    COUNT(weir_stream_from(script.b, "r", WEIR_OPTIONS(source, .max_future_ms = 60000)),
          .window_ms = 60000);
    script.options.wall_clock_ms = 700000000;
    GIVES("r/s2:x@4102444800000 r/s1:x@1000 r/s2:x@4102444800000 r/s1:x@2000",
          "!future timestamp s1[0,60000]:1@1000 !future timestamp s1[0,60000]:2@2000");
    GIVES("r/s1:x@604800000", "s1[604800000,604860000]:1@604800000");
}

static void the_largest_timestamps_overflow_nothing(void **state) {
    (void)state;
    const char *inputs = "k:a@9223372036854775806 k:b@9223372036854775807";
    CONCAT(.window_ms = 1000, .grace_ms = INT64_MAX, FINAL);
    GIVES(inputs, "!late k[9223372036854775000,]:a@9223372036854775806");
    script_reset();
    SLIDING(FINAL);
    GIVES(inputs, "!late k[9223372036854775796,9223372036854775806]:a@9223372036854775806");
    script_reset();
    CONCAT(.window = WEIR_WINDOW_SESSION, .window_ms = INT64_MAX, .merge = script_concat, FINAL);
    GIVES("k:a@0 k:b@9223372036854775806", "");
    assert_string_equal(script_finish(), "k[0,9223372036854775806]:ab@9223372036854775806");
}

static void closing_takes_as_many_slices_as_it_needs(void **state) {
    (void)state;
    CONCAT(.window_ms = 5000, .advance_ms = 1, FINAL);
    GIVES("k:a@5000 j:b@5000", "");
    script.header = "h";
    const char *all = script_push("k:c@20000");
    for (int start = 1; start <= 5000; start++) {
        char pair[96];
        int size = snprintf(pair, sizeof pair, "j[%d,%d]:b@5000+h k[%d,%d]:a@5000+h", start,
                            start + 5000, start, start + 5000);
        assert_memory_equal(all, pair, (size_t)size);
        all += size + (start < 5000);
    }
    assert_string_equal(all, "");
}

/* A driver finishes each record's work, so this starts a short slice itself, as a worker would. */
static void close_for_a_slice_and_restart(int64_t time_ms, int32_t allowance) {
    weir_step *step = weir_slot_step(script.driver->slots[0], weir_graph_find(script.b, "w"));
    step->floor_ms = time_ms;
    step->context->slice.allowance = allowance;
    assert_int_equal(step->node->op->advance(step), WEIR_OK);
    assert_int_equal(step->counts.out, allowance);
    step->context->slice.unfinished = step->context->wants_advance = false;
    assert_int_equal(weir_driver_restart(script.driver, NULL), WEIR_OK);
}

static void a_restart_in_the_middle_of_closing_repeats_and_loses_nothing(void **state) {
    (void)state;
    CONCAT(.window_ms = 10, .grace_ms = 10, FINAL);
    GIVES("c:3@1 a:1@2 d:5@11 b:2@3", "");
    close_for_a_slice_and_restart(100, 2);
    assert_string_equal(script_said(), "a[0,10]:1@2 b[0,10]:2@3 c[0,10]:3@1 d[10,20]:5@11");
    script_reset();
    SESSIONS(FINAL);
    GIVES("c:3@1 a:1@1 d:5@2 b:2@1", "");
    close_for_a_slice_and_restart(100, 2);
    assert_string_equal(script_said(), "a[1,1]:1@1 b[1,1]:2@1 c[1,1]:3@1 d[2,2]:5@2");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(hopping_windows_close_one_by_one),
        SCRIPT_TEST(time_windows_take_null_values_and_null_results),
        SCRIPT_TEST(a_record_in_a_gap_is_absorbed_and_moves_the_clock),
        SCRIPT_TEST(an_unlimited_window_never_closes),
        SCRIPT_TEST(a_cogroup_has_one_clock),
        SCRIPT_TEST(a_failure_in_one_window_changes_none),
        SCRIPT_TEST(windows_of_windowed_keys_stay_apart),
        SCRIPT_TEST(sliding_windows_come_in_the_order_of_kafka_streams),
        SCRIPT_TEST(early_records_share_the_first_sliding_window),
        SCRIPT_TEST(sliding_windows_are_kept_to_their_last_millisecond),
        SCRIPT_TEST(a_record_between_two_sessions_merges_them),
        SCRIPT_TEST(sessions_are_kept_to_their_last_millisecond),
        SCRIPT_TEST(an_old_record_joins_a_live_session),
        SCRIPT_TEST(a_long_retention_lets_a_closed_session_revive),
        SCRIPT_TEST(old_values_are_those_last_sent),
        SCRIPT_TEST(a_final_result_comes_with_the_record_that_closes_its_window),
        SCRIPT_TEST(a_jump_in_time_loses_no_window),
        SCRIPT_TEST(a_session_that_ends_exactly_at_the_gap_goes_on),
        SCRIPT_TEST(idle_time_closes_the_window_of_a_quiet_topic),
        SCRIPT_TEST(the_future_guard_keeps_one_wrong_clock_from_closing_everything),
        SCRIPT_TEST(the_largest_timestamps_overflow_nothing),
        SCRIPT_TEST(closing_takes_as_many_slices_as_it_needs),
        SCRIPT_TEST(a_restart_in_the_middle_of_closing_repeats_and_loses_nothing),
    };
    return SCRIPT_RUN(tests);
}
