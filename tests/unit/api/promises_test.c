/* Promises of the headers and of the advice that no comparison of outputs can check. */
#include "driver/driver.h"
#include "operators/slice.h"
#include "support/script.h"

static weir_status send_previous(void *user, weir_processor *processor, const weir_record *record) {
    weir_store *store = weir_processor_store(processor, user);
    const weir_record *row = NULL;
    weir_store_get(store, &record->key, &row);
    if (row) weir_processor_forward(processor, row);
    return weir_store_put(store, &record->key, &record->value);
}

static void only_a_logged_store_survives_a_restart(void **state) {
    (void)state;
    for (int32_t unlogged = 0; unlogged <= 1; unlogged++) {
        weir_builder *b = weir_builder_new();
        weir_stream *in = weir_stream_from(b, "in", NULL);
        weir_builder_add_store(b, "last", WEIR_OPTIONS(store, .unlogged = unlogged));
        weir_stream *out =
            weir_stream_process(b, &in, 1, "previous",
                                WEIR_OPTIONS(process, .user = "last", .process = send_previous,
                                             .stores = (const char *[]){"last", NULL}));
        weir_stream_to(b, out, "out", NULL);
        script_start(b, NULL);
        GIVES("k:a@1 k:b@2", "k:a@1");
        script_restart();
        GIVES("k:c@3", unlogged ? "" : "k:b@2");
        GIVES("k:d@4", "k:c@3");
        script_reset();
    }
}

static weir_status send_and_schedule(void *user, weir_processor *processor,
                                     const weir_record *record) {
    (void)user;
    weir_processor_forward(processor, record);
    return weir_processor_schedule(
        processor, &record->key, WEIR_OPTIONS(timer, .clock = WEIR_CLOCK_WALL, .interval_ms = 10));
}

static weir_status ask_for_commit(void *user, weir_processor *processor, const weir_bytes *timer,
                                  int64_t time_ms) {
    (void)user, (void)timer, (void)time_ms;
    weir_processor_commit(processor);
    return WEIR_OK;
}

static void a_timer_gets_the_commit_it_asks_for(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_stream *sent = weir_stream_process_values(
        b, &in, 1, "timed",
        WEIR_OPTIONS(process, .process = send_and_schedule, .punctuate = ask_for_commit));
    weir_table_to(b,
                  weir_table_coalesce(b, weir_stream_to_table(b, sent, "rows", NULL), "last", NULL),
                  "out", NULL);
    script_start(b, NULL);
    GIVES("k:a@1 k:b@2", "");
    assert_string_equal(script_wait(10), "k:b@2");
}

static weir_status discard(void *user, const weir_record *const *records, size_t count) {
    (void)user, (void)records, (void)count;
    return WEIR_OK;
}

static void coalesced_updates_may_exceed_the_budget(void **state) {
    (void)state;
    enum { ROWS = 3000 };
    static const uint8_t value[4096];
    weir_builder *b = weir_builder_new();
    weir_table *last = weir_table_coalesce(b, weir_table_from(b, "in", NULL), "last", NULL);
    weir_stream *updates = weir_table_to_stream(b, last);
    weir_table_to(b, weir_stream_to_table(b, updates, "rows", WEIR_OPTIONS(to_table, .stored = 1)),
                  "out", NULL);
    script_start(b, WEIR_OPTIONS(driver, .memory_bytes = 4 << 20, .on_output = discard));
    for (int32_t i = 0; i < ROWS; i++) {
        weir_record record = {.struct_size = sizeof record,
                              .topic = "in",
                              .key = {(const uint8_t *)&i, sizeof i},
                              .value = {value, sizeof value}};
        assert_int_equal(weir_driver_push(script.driver, &record, 1, NULL), WEIR_OK);
    }
    assert_int_equal(weir_driver_commit(script.driver, NULL), WEIR_OK);
    assert_int_equal(script_counts("out.sink")->passed, ROWS);
}

static void no_wait_is_advised_for_a_version_from_after_the_record(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream *orders = weir_stream_from(b, "orders", NULL);
    weir_table *users = weir_table_from(b, "users", WEIR_OPTIONS(source, .history_ms = 60000));
    weir_stream_join_table(b, orders, users, "join", WEIR_OPTIONS(join, .joiner = join_with_plus));
    script_start(b, NULL);
    script_push("orders/c1:o1@1000 users/c1:gold@5000");
    assert_null(script_advice("rows came later"));
    script_push("users/c1:silver@900");
    assert_non_null(script_advice("rows came later"));
}

static void start_hopping(int64_t grace_ms) {
    weir_builder *b = weir_builder_new();
    weir_stream_count(
        b, weir_stream_from(b, "in", NULL), "count",
        WEIR_OPTIONS(aggregate, .window_ms = 30, .advance_ms = 10, .grace_ms = grace_ms));
    script_start(b, NULL);
    script_push("k:a@125 k:b@105");
}

static void the_advised_grace_keeps_a_partly_late_record(void **state) {
    (void)state;
    start_hopping(0);
    assert_int_equal(script_counts("count")->warnings[WEIR_WARNING_PARTLY_LATE], 1);
    const weir_advice *advice = script_advice("late records");
    assert_non_null(advice);
    int64_t grace_ms = advice->amount_ms;
    script_reset();
    start_hopping(grace_ms);
    assert_int_equal(script_counts("count")->warnings[WEIR_WARNING_PARTLY_LATE], 0);
}

/* What a step holds stops clocks behind hops, and is advised on when the input is quiet. */
static void a_left_join_holds_nothing_once_all_has_matched(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream *left = weir_stream_from(b, "left", NULL);
    weir_stream_join(
        b, left, weir_stream_from(b, "right", NULL), "join",
        WEIR_OPTIONS(join, .joiner = join_with_plus, .type = WEIR_JOIN_LEFT, .after_ms = 100));
    script_start(b, NULL);
    const weir_step *join = weir_slot_step(script.driver->slots[0],
                                           weir_graph_find(script.driver->layout->graph, "join"));
    script_push("left/a:A@1 left/b:B@2 right/a:a@3");
    script_commit();
    assert_int_equal(join->pending.held_ms, 2);
    script_push("right/b:b@4");
    script_commit();
    assert_int_equal(join->pending.held_ms, WEIR_END_OF_TIME);
}

static uint64_t foreign_join_fingerprint(int32_t stored) {
    weir_builder *b = weir_builder_new();
    weir_table *left = weir_table_from(b, "left", NULL);
    weir_table_join_foreign(
        b, left, weir_table_from(b, "right", NULL), "join",
        WEIR_OPTIONS(join, .joiner = join_with_plus, .foreign_key = after_slash, .stored = stored));
    weir_layout *layout;
    assert_int_equal(weir_layout_new(b, "app", &layout, NULL), WEIR_OK);
    uint64_t found = layout->fingerprints[weir_layout_find(layout, "app-join-changelog")->index];
    weir_layout_free(layout);
    weir_builder_free(b);
    return found;
}

static void marks_of_results_are_not_taken_for_stored_rows(void **state) {
    (void)state;
    assert_int_not_equal(foreign_join_fingerprint(0), foreign_join_fingerprint(1));
}

static void a_buffer_appends_a_part_of_what_it_borrowed_from_itself(void **state) {
    (void)state;
    weir_buf *buf = weir_buf_new();
    weir_buf_append(buf, "abcdef", 6);
    weir_buf_borrow(buf, &(weir_bytes){weir_buf_data(buf) + 2, 4});
    assert_int_equal(weir_buf_append(buf, weir_buf_data(buf), 2), WEIR_OK);
    assert_memory_equal(weir_buf_data(buf), "cdefcd", 6);
    weir_buf_free(buf);
}

static void windows_over_windows_join_at_any_width(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    const weir_aggregate_options *windows = WEIR_OPTIONS(aggregate, .window_ms = 10);
    weir_table *inner = weir_stream_count(b, weir_stream_from(b, "in", NULL), "inner", windows);
    weir_table *outer = weir_stream_count(b, weir_table_to_stream(b, inner), "outer", windows);
    const weir_join_options *join = WEIR_OPTIONS(join, .joiner = join_with_plus);
    weir_stream *updates = weir_table_to_stream(b, outer);
    weir_stream_join_table(b, updates, outer, "lookup", join);
    weir_table_join(b, outer, weir_stream_to_table(b, updates, "copy", NULL), "tables", join);
    script_start(b, WEIR_OPTIONS(driver, .partition_count = 7));
    script_push("a:x@1 b:x@2 c:x@3 d:x@4");
    assert_string_equal(script.rejects, "");
    assert_int_equal(script_counts("lookup")->out, 4);
    assert_int_equal(script_counts("tables")->out, 4);
}

/* The last record closes more non-matches than one slice holds, and has a result of its own. */
static void long_work_makes_nothing_late_downstream(void **state) {
    (void)state;
    enum { LONELY = 2 * WEIR_SLICE + 5 };
    weir_builder *b = weir_builder_new();
    weir_stream *joined = weir_stream_join(
        b, weir_stream_from(b, "left", NULL), weir_stream_from(b, "right", NULL), "join",
        WEIR_OPTIONS(join, .type = WEIR_JOIN_LEFT, .joiner = join_with_plus, .before_ms = 9000,
                     .after_ms = 10));
    weir_stream_count(b, joined, "count", WEIR_OPTIONS(aggregate, .window_ms = 100));
    script_start(b, NULL);
    weir_record lonely = script_record("left/a:x@1");
    for (int32_t i = 0; i < LONELY; i++)
        assert_int_equal(weir_driver_push(script.driver, &lonely, 1, NULL), WEIR_OK);
    script_push("right/b:y@1 left/b:x@5000");
    assert_int_equal(script_counts("count")->passed, LONELY + 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(only_a_logged_store_survives_a_restart),
        SCRIPT_TEST(a_timer_gets_the_commit_it_asks_for),
        SCRIPT_TEST(coalesced_updates_may_exceed_the_budget),
        SCRIPT_TEST(no_wait_is_advised_for_a_version_from_after_the_record),
        SCRIPT_TEST(the_advised_grace_keeps_a_partly_late_record),
        SCRIPT_TEST(a_left_join_holds_nothing_once_all_has_matched),
        SCRIPT_TEST(marks_of_results_are_not_taken_for_stored_rows),
        SCRIPT_TEST(a_buffer_appends_a_part_of_what_it_borrowed_from_itself),
        SCRIPT_TEST(long_work_makes_nothing_late_downstream),
        SCRIPT_TEST(windows_over_windows_join_at_any_width),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
