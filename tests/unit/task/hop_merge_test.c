/* One slot behind a hop, fed blocks by hand: who waits for whom. Orders are re-keyed and joined to
 * users; the test plays both senders of the hop. */
#include "support/script.h"
#include "task/slot_frontiers.h"
#include "task/slot_internal.h"

#include <inttypes.h>
#include <stdio.h>

enum { ORDERS, HOP, USERS, NOW = 1000000 };

typedef struct rig {
    weir_heap heap;
    weir_layout *layout;
    weir_kv_pool *pool;
    weir_slot *slot;
    weir_requests requests;
    size_t inputs[3];
    int64_t ends[3];
    int64_t wall_ms;
    size_t result_count;
    size_t reject_count;
    int64_t last_ms;
    bool in_order;
    char results[512];
} rig;

static weir_status collect(void *self, const weir_message *messages, size_t count,
                           weir_error **error) {
    rig *r = self;
    (void)error;
    for (const weir_message *m = messages; m < messages + count; m++) {
        r->reject_count += m->topic->role == WEIR_ROLE_REJECTS;
        if (m->topic->role != WEIR_ROLE_SINK) continue;
        size_t used = strlen(r->results);
        (void)snprintf(r->results + used, sizeof r->results - used, "%s%.*s@%" PRId64,
                       used ? ", " : "", (int)m->value.size, m->value.data, m->timestamp_ms);
        r->result_count++;
        r->in_order &= m->timestamp_ms >= r->last_ms;
        r->last_ms = m->timestamp_ms;
    }
    return WEIR_OK;
}

static void at_end(rig *r, int input) {
    weir_slot_at_end(r->slot, r->inputs[input], r->ends[input], true, r->wall_ms);
}

static int set_up_join(void **state, int64_t wait_ms) {
    static rig r;
    r = (rig){.wall_ms = NOW, .in_order = true};
    weir_builder *b = weir_builder_new();
    weir_stream *orders = weir_stream_from(b, "orders", NULL);
    weir_stream_to(b,
                   weir_stream_join_table(b, orders, weir_table_from(b, "users", NULL), "join",
                                          WEIR_OPTIONS(join, .joiner = join_with_plus,
                                                       .foreign_key = after_slash,
                                                       .type = WEIR_JOIN_LEFT, .wait_ms = wait_ms)),
                   "out", NULL);
    assert_int_equal(weir_layout_new(b, "app", &r.layout, NULL), WEIR_OK);
    weir_builder_free(b);
    r.layout->topics[weir_layout_find(r.layout, "orders")->index].partition_count = 2;
    r.layout->topics[weir_layout_find(r.layout, "users")->index].partition_count = 1;
    assert_int_equal(weir_layout_fit(r.layout, NULL), WEIR_OK);
    weir_heap_init(&r.heap, 64 << 20);
    assert_int_equal(weir_kv_pool_new_unlogged(&r.heap, 32 << 20, NULL, &r.pool, NULL), WEIR_OK);
    assert_true(weir_requests_new(&r.requests, r.layout->graph, &r.layout->arena));
    weir_slot_setup setup = {r.layout,
                             &r.heap,
                             r.pool,
                             .outlet = {.self = &r, .refuses_future = true, .send = collect},
                             .requests = &r.requests,
                             .rejects = r.layout->rejects,
                             .queue_bytes = 4096};
    assert_int_equal(weir_slot_new(&setup, 0, &r.slot, NULL), WEIR_OK);
    for (size_t i = 0; i < r.slot->input_count; i++) {
        const weir_slot_input *input = &r.slot->input_specs[i];
        r.inputs[input->is_table ? USERS : input->topic->role == WEIR_ROLE_HOP ? HOP : ORDERS] = i;
    }
    assert_int_equal(weir_slot_start(r.slot, r.ends, NOW, NULL), WEIR_OK);
    for (int input = ORDERS; input <= USERS; input++) at_end(&r, input);
    *state = &r;
    return 0;
}

static int set_up(void **state) {
    return set_up_join(state, 0);
}

static int set_up_waiting(void **state) {
    return set_up_join(state, 100);
}

static int tear_down(void **state) {
    rig *r = *state;
    weir_slot_free(r->slot);
    weir_kv_pool_free(r->pool);
    weir_layout_free(r->layout);
    return weir_heap_used(&r->heap) != 0;
}

static weir_status fetch(rig *r, int input, weir_message message) {
    message.offset = r->ends[input]++;
    weir_status status = weir_slot_accept(r->slot, r->inputs[input], &message, 1, r->wall_ms, NULL);
    at_end(r, input);
    return status;
}

static void update_user(rig *r, const char *value, int64_t timestamp_ms) {
    assert_int_equal(fetch(r, USERS,
                           (weir_message){.key = weir_bytes_text("u"),
                                          .value = weir_bytes_text(value),
                                          .timestamp_ms = timestamp_ms}),
                     WEIR_OK);
}

/* A sender that is BEHIND may go on from its last record. One that is DONE has no more. */
typedef enum standing { BEHIND, DONE } standing;

static weir_frontier frontier_at(int64_t position_ms) {
    return (weir_frontier){position_ms, WEIR_END_OF_TIME, position_ms, position_ms, false};
}

/* A block of `count` orders, two milliseconds apart from `time_ms` on. */
static void send_block(rig *r, uint32_t sender, int64_t time_ms, uint32_t count, standing how) {
    weir_buf bytes = {0};
    weir_buf_resize(&bytes, WEIR_BLOCK_HEAD_SIZE);
    for (uint32_t i = 0; i < count; i++) {
        time_ms += i ? 2 : 0;
        weir_record record = weir_record_blank(time_ms);
        record.key = weir_bytes_text("u");
        record.value = weir_bytes_text(sender ? "B" : "A");
        weir_block_add_entry(&bytes, &record, time_ms, time_ms);
    }
    weir_frontier frontier = how == DONE ? WEIR_FINAL_FRONTIER : frontier_at(time_ms);
    frontier.latest_ms = time_ms;
    weir_block_put_head(bytes.own, &(weir_block){frontier, time_ms, sender, count, WEIR_NULL});
    assert_int_equal(fetch(r, HOP, (weir_message){.value = weir_buf_bytes(&bytes)}), WEIR_OK);
    weir_buf_release(&bytes);
}

static void report(rig *r, int32_t sender, int64_t position_ms, int64_t offset) {
    const weir_sender_report heard = {.sender = sender, .frontier = frontier_at(position_ms)};
    assert_int_equal(weir_slot_hear(r->slot, r->inputs[HOP], &heard, offset), WEIR_OK);
}

static const char *run_without_broker(rig *r) {
    for (size_t worked = 1; worked;) {
        worked = 0;
        assert_int_equal(weir_slot_run(r->slot, r->wall_ms, 100, &worked, NULL), WEIR_OK);
    }
    return r->results;
}

static void confirm_ends(rig *r) {
    weir_slot_add_requests(r->slot, &r->requests);
    for (int input = ORDERS; input <= USERS; input++)
        if (weir_slot_awaits_end(r->slot, r->inputs[input], &r->requests))
            weir_slot_confirm_end(r->slot, r->inputs[input], r->ends[input], &r->requests);
}

static const char *run(rig *r) {
    r->results[0] = 0;
    for (int round = 0; round < 3; round++) {
        confirm_ends(r);
        run_without_broker(r);
    }
    return r->results;
}

static void a_backfill_meets_the_rows_of_its_time(void **state) {
    rig *r = *state;
    update_user(r, "old", 5);
    update_user(r, "new", 12);
    send_block(r, 0, 10, 3, BEHIND);
    assert_string_equal(run(r), ""); /* the other sender has not reported */
    send_block(r, 1, 11, 1, BEHIND);
    assert_string_equal(run(r), "A+old@10, B+old@11");
    send_block(r, 1, 13, 1, DONE);
    assert_string_equal(run(r), "A+new@12, B+new@13, A+new@14");
}

static void a_silent_sender_is_awaited_however_long_it_takes(void **state) {
    rig *r = *state;
    update_user(r, "old", 5);
    update_user(r, "new", 20);
    report(r, 1, 6, 0);
    send_block(r, 0, 30, 1, BEHIND);
    r->wall_ms += 3600000;
    assert_string_equal(run(r), "");
    const weir_topic *topic = NULL;
    int32_t sender = -1;
    assert_true(weir_slot_find_awaited(r->slot, &topic, &sender, &(int64_t){0}));
    assert_string_equal(topic->name, "app-join.hop-repartition");
    assert_int_equal(sender, 1);
    send_block(r, 1, 10, 1, BEHIND);
    assert_string_equal(run(r), "B+old@10");
    report(r, 1, 31, r->ends[HOP]);
    assert_string_equal(run(r), "A+new@30");
}

static void a_report_does_not_overtake_the_blocks_before_it(void **state) {
    rig *r = *state;
    send_block(r, 0, 20, 1, DONE);
    report(r, 1, 21, r->ends[HOP] + 1);
    assert_string_equal(run(r), "");
    send_block(r, 1, 10, 1, BEHIND);
    assert_string_equal(run(r), "B+-@10, A+-@20");
}

static void a_queue_that_is_behind_still_reaches_a_report(void **state) {
    rig *r = *state;
    for (int64_t ahead = 1; ahead < 10; ahead++) report(r, 1, 20 + ahead, ahead);
    send_block(r, 0, 20, 1, BEHIND);
    assert_string_equal(run(r), "A+-@20");
}

static void a_stream_waits_until_the_end_of_its_table_is_confirmed(void **state) {
    rig *r = *state;
    update_user(r, "old", 1);
    send_block(r, 1, 2, 0, DONE);
    send_block(r, 0, 10, 1, DONE);
    assert_string_equal(run_without_broker(r), "");
    r->ends[USERS]++; /* a row was written first, but is fetched later */
    assert_string_equal(run(r), "");
    r->ends[USERS]--;
    update_user(r, "new", 9);
    assert_string_equal(run(r), "A+new@10");
}

static void time_does_not_run_ahead_of_the_next_record(void **state) {
    rig *r = *state;
    send_block(r, 1, 5, 0, DONE);
    send_block(r, 0, 10, 2, DONE);
    confirm_ends(r);
    while (!r->result_count)
        assert_int_equal(weir_slot_run(r->slot, r->wall_ms, 1, &(size_t){0}, NULL), WEIR_OK);
    assert_int_equal(weir_slot_time(r->slot), 10);
}

static void a_row_does_not_overtake_a_record_in_flight(void **state) {
    rig *r = *state;
    update_user(r, "old", 1);
    send_block(r, 0, 2, 0, DONE);
    report(r, 1, 2, 0);
    run(r);
    update_user(r, "new", 105);
    assert_string_equal(run(r), "");
    send_block(r, 1, 100, 1, DONE);
    assert_string_equal(run(r), "B+old@100");
    assert_true(weir_slot_is_drained(r->slot));
}

static void a_sender_far_ahead_is_not_starved_by_a_busy_table(void **state) {
    rig *r = *state;
    send_block(r, 0, NOW + 600000, 1, BEHIND);
    for (int64_t round = 0; round < 20 && r->result_count == 0; round++) {
        update_user(r, "row", 10 * round + 15);
        run(r);
        report(r, 1, r->requests.awaited[0] + 1, 0);
    }
    assert_int_equal(r->result_count, 1);
}

static void a_fast_senders_blocks_spill_and_come_back_in_order(void **state) {
    rig *r = *state;
    for (int64_t i = 0; i < 200; i++) send_block(r, 0, 100 * i, 50, i == 199 ? DONE : BEHIND);
    run(r);
    assert_in_range(r->slot->queue_memory.held_bytes, 1, 8192);
    assert_true(weir_slot_wants(r->slot, r->inputs[HOP]));
    send_block(r, 1, 1, 10000, DONE);
    run(r);
    assert_int_equal(r->result_count, 20000);
    assert_true(r->in_order);
    assert_int_equal(r->slot->queue_memory.held_bytes, 0);
}

static void a_commit_inside_a_block_repeats_nothing(void **state) {
    rig *r = *state;
    send_block(r, 0, 10, 3, DONE);
    send_block(r, 1, 11, 1, BEHIND);
    assert_string_equal(run(r), "A+-@10, B+-@11");
    assert_int_equal(weir_slot_prepare(r->slot, r->wall_ms, NULL), WEIR_OK);
    assert_int_equal(weir_slot_cursor(r->slot, r->inputs[HOP]), 0);
    weir_slot_stop(r->slot);
    r->ends[HOP] = 0;
    assert_int_equal(weir_slot_start(r->slot, r->ends, r->wall_ms, NULL), WEIR_OK);
    at_end(r, USERS);
    send_block(r, 0, 10, 3, DONE);
    send_block(r, 1, 11, 1, BEHIND);
    send_block(r, 1, 13, 1, DONE);
    assert_string_equal(run(r), "A+-@12, B+-@13, A+-@14");
}

static void a_waiting_join_gives_up_only_once_its_table_is_idle(void **state) {
    rig *r = *state;
    send_block(r, 1, 1, 0, DONE);
    send_block(r, 0, 10, 1, DONE);
    send_block(r, 0, 5000, 1, DONE);
    assert_string_equal(run(r), "");
    r->wall_ms += 60000; /* as after a pause, in which nothing was heard of the table */
    assert_string_equal(run(r), "");
    at_end(r, USERS);
    assert_string_equal(run(r), "A+-@10");
}

static void a_large_result_leaves_no_memory_behind(void **state) {
    rig *r = *state;
    static char row[900000];
    memset(row, 'x', sizeof row - 1);
    update_user(r, row, 5);
    send_block(r, 0, 10, 1, DONE);
    send_block(r, 1, 11, 1, DONE);
    run(r);
    assert_int_equal(r->result_count, 2);
    /* The row is in its store, and the slot keeps room to decode another. */
    assert_in_range(weir_heap_used(&r->heap), sizeof row, sizeof row * 5 / 2);
}

static void a_burst_leaves_no_memory_behind(void **state) {
    rig *r = *state;
    update_user(r, "row", 5);
    send_block(r, 1, 5, 1, BEHIND);
    run(r);
    size_t before = weir_heap_used(&r->heap);
    send_block(r, 0, 10, 20000, BEHIND);
    assert_true(weir_heap_used(&r->heap) > before + 300000);
    send_block(r, 1, 50000, 1, BEHIND);
    run(r);
    assert_int_equal(r->result_count, 20001);
    assert_in_range(weir_heap_used(&r->heap), 0, before + 150000);
}

static void what_a_broker_would_refuse_is_rejected(void **state) {
    rig *r = *state;
    static uint8_t order[2 << 20] = "/u";
    weir_message large = {.value = weir_bytes_of(order, sizeof order), .timestamp_ms = 1};
    assert_int_equal(fetch(r, ORDERS, large), WEIR_OK);
    run(r);
    assert_int_equal(r->reject_count, 1);
    send_block(r, 0, NOW + 58 * 60000, 1, DONE);
    send_block(r, 1, NOW + 60 * 60000, 1, DONE);
    assert_string_equal(run(r), "A+-@4480000");
    assert_int_equal(r->reject_count, 2);
}

static void a_stranger_on_the_hop_is_an_error(void **state) {
    assert_int_equal(fetch(*state, HOP, (weir_message){.value = weir_bytes_text("{}")}),
                     WEIR_INCOMPATIBLE);
    assert_int_equal(fetch(*state, HOP, (weir_message){.value = weir_bytes_text("\1")}),
                     WEIR_CORRUPT);
}

int main(void) {
#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)
    const struct CMUnitTest tests[] = {
        TEST(a_backfill_meets_the_rows_of_its_time),
        TEST(a_silent_sender_is_awaited_however_long_it_takes),
        TEST(a_report_does_not_overtake_the_blocks_before_it),
        TEST(a_queue_that_is_behind_still_reaches_a_report),
        TEST(time_does_not_run_ahead_of_the_next_record),
        TEST(a_stream_waits_until_the_end_of_its_table_is_confirmed),
        TEST(a_row_does_not_overtake_a_record_in_flight),
        TEST(a_sender_far_ahead_is_not_starved_by_a_busy_table),
        TEST(a_fast_senders_blocks_spill_and_come_back_in_order),
        TEST(a_commit_inside_a_block_repeats_nothing),
        cmocka_unit_test_setup_teardown(a_waiting_join_gives_up_only_once_its_table_is_idle,
                                        set_up_waiting, tear_down),
        TEST(a_large_result_leaves_no_memory_behind),
        TEST(a_burst_leaves_no_memory_behind),
        TEST(what_a_broker_would_refuse_is_rejected),
        TEST(a_stranger_on_the_hop_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
