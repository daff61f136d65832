/* What an aggregate keeps beside its value: sets, pieces, and stand-ins for rejected updates. */
#include "driver/driver.h"
#include "support/script.h"
#include "task/slot_internal.h"

#include <stdio.h>

#define AGGREGATE(...) WEIR_OPTIONS(aggregate, __VA_ARGS__)

static int64_t entries_beside(const char *name) {
    const weir_node *node = weir_graph_find(script.driver->layout->graph, name);
    int64_t count = 0;
    assert_int_equal(weir_count_entries(weir_slot_step(script.driver->slots[0], node), 1, &count),
                     WEIR_OK);
    return count;
}

/* The aggregate is the size of its set. The values "bad" and "nil" act after they are added. */
static weir_status remember(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user;
    weir_aggregate_set_add(aggregate, 0, &record->value);
    weir_aggregate_set_add(aggregate, 0, &record->value);
    if (weir_aggregate_set_has(aggregate, 0, &(weir_bytes){(const uint8_t *)"ba", 2}))
        return weir_buf_fail(aggregate, "a bad value");
    if (weir_bytes_equal(record->value, weir_bytes_text("nil")))
        return weir_buf_set_null(aggregate);
    char digit = (char)('0' + weir_aggregate_set_size(aggregate, 0));
    weir_buf_resize(aggregate, 0);
    return weir_buf_append(aggregate, &digit, 1);
}

static weir_status leave_alone(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user, (void)record;
    return weir_buf_status(aggregate);
}

static void aggregate_with(const weir_aggregate_options *options) {
    weir_table_to(script.b, weir_stream_aggregate(script.b, script.in, "all", options), "out",
                  NULL);
}

static void a_set_is_undone_by_a_failure_and_deleted_with_its_row(void **state) {
    (void)state;
    aggregate_with(AGGREGATE(.add = remember, .set_count = 1));
    GIVES("k:a@1 k:b@2 j:a@3 k:a@4", "k:1@1 k:2@2 j:1@3 k:2@4");
    GIVES("k:bad@5 k:c@6", "!function failed k:3@6");
    GIVES("k:nil@7 j:nil@7 k:b@8", "k:~@7 j:~@7 k:1@8");
    assert_int_equal(entries_beside("all"), 3);
}

static void sets_unite_with_their_sessions_and_expire_with_them(void **state) {
    (void)state;
    aggregate_with(AGGREGATE(.add = remember, .merge = leave_alone, .set_count = 1,
                             .window = WEIR_WINDOW_SESSION, .window_ms = 10, .grace_ms = 100));
    script_push("k:a@0 k:b@1 k:b@20 k:c@21 k:d@22");
    GIVES("k:bad@10 k:a@10", "!function failed k[0,1]:~@1 k[20,22]:~@22 k[0,22]:4@22");
    assert_int_equal(entries_beside("all"), 6);
    GIVES("k:a@1000", "k[1000,1000]:1@1000");
    assert_int_equal(entries_beside("all"), 3);
}

static void the_sets_of_sliding_windows_leave_nothing_behind(void **state) {
    (void)state;
    aggregate_with(
        AGGREGATE(.add = remember, .set_count = 1, .window = WEIR_WINDOW_SLIDING, .window_ms = 5));
    script_push("k:a@100 k:b@106 k:c@108 k:b@109 k:a@1000");
    assert_int_equal(entries_beside("all"), 3);
}

static void sets_must_be_asked_for(void **state) {
    (void)state;
    aggregate_with(AGGREGATE(.add = remember));
    GIVES("k:a@1", "!function failed");
    script_reset();
    weir_stream_count(script.b, script.in, "n", AGGREGATE(.set_count = 1));
    script_refuses("only an aggregate of streams takes `set_count`");
}

static weir_status subtract(void *user, const weir_record *record, weir_buf *aggregate) {
    weir_buf_append(aggregate, "-", 1);
    return script_concat(user, record, aggregate);
}

static weir_status one_group(void *user, const weir_record *record, weir_buf *out) {
    (void)user, (void)record;
    return weir_buf_append(out, "g", 1);
}

static void a_rejected_value_is_never_subtracted(void **state) {
    (void)state;
    weir_table *rows = weir_stream_to_table(script.b, script.in, "rows", NULL);
    weir_table *groups = weir_table_aggregate(
        script.b, rows, "all",
        AGGREGATE(.group_by = one_group, .add = script_concat, .subtract = subtract));
    weir_table_to(script.b, groups, "out", NULL);
    GIVES("k:a@1 k:bad@2 j:bad@3 k:bad@4",
          "g:a@1 !function failed !function failed !function failed");
    GIVES("k:b@5 j:~@6", "g:ab@5 g:ab-a@6");
    assert_int_equal(entries_beside("all"), 0);
}

/* ---- Pieces ---- */

enum { RECORD_COUNT = 3000 };

static weir_status empty(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user, (void)record;
    weir_buf_resize(aggregate, 0);
    return weir_buf_status(aggregate);
}

static weir_status put_before(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user;
    size_t size = weir_buf_size(aggregate);
    uint8_t *at = weir_buf_resize(aggregate, record->value.size + size);
    memmove(at + record->value.size, at, size);
    memcpy(at, record->value.data, record->value.size);
    return WEIR_OK;
}

static weir_status length_of(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    char text[24];
    return weir_buf_append(out, text,
                           (size_t)snprintf(text, sizeof text, "%zu", record->value.size));
}

static weir_table *lengths_of_a_growing_aggregate(void) {
    weir_table *all = weir_stream_aggregate(
        script.b, script.in, "all",
        AGGREGATE(.add = script_concat, .set_aside = empty, .gather = put_before));
    return weir_table_map_values(script.b, all, "length",
                                 WEIR_OPTIONS(map_values, .value = length_of));
}

static void push_many(void) {
    for (int i = 0; i < RECORD_COUNT; i++) script_push("k:0123456789@1");
}

static void a_large_aggregate_is_sent_whole_at_a_flush(void **state) {
    (void)state;
    weir_table_to(script.b, lengths_of_a_growing_aggregate(), "out", NULL);
    push_many();
    assert_string_equal(script_commit(), "k:30000@1");
    assert_in_range(script_counts("all")->out, 1, RECORD_COUNT / 20);
    assert_int_equal(entries_beside("all"), 0);
}

static void a_stream_of_its_updates_gets_them_all(void **state) {
    (void)state;
    weir_stream_to(script.b, weir_table_to_stream(script.b, lengths_of_a_growing_aggregate()),
                   "out", NULL);
    push_many();
    assert_int_equal(script_counts("all")->out, RECORD_COUNT);
}

int main(void) {
    const struct CMUnitTest pieces[] = {SCRIPT_TEST(a_large_aggregate_is_sent_whole_at_a_flush),
                                        SCRIPT_TEST(a_stream_of_its_updates_gets_them_all)};
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_set_is_undone_by_a_failure_and_deleted_with_its_row),
        SCRIPT_TEST(sets_unite_with_their_sessions_and_expire_with_them),
        SCRIPT_TEST(the_sets_of_sliding_windows_leave_nothing_behind),
        SCRIPT_TEST(sets_must_be_asked_for), SCRIPT_TEST(a_rejected_value_is_never_subtracted)};
    return cmocka_run_group_tests(pieces, NULL, NULL) || SCRIPT_RUN(tests);
}
