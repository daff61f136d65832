/* Which record a task takes next. Neither test driver queues records, so this feeds a slot. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include "task/slot_frontiers.h"
#include <cmocka.h>
#include <weir/weir.h>

typedef struct rig {
    weir_heap heap;
    weir_layout *layout;
    weir_kv_pool *pool;
    weir_slot *slot;
    weir_requests requests;
    int64_t ends[2];
    weir_buf *values; /* of all outputs, in order */
} rig;

static weir_status collect(void *self, const weir_message *messages, size_t count,
                           weir_error **error) {
    (void)error;
    rig *rig = self;
    for (size_t i = 0; i < count; i++)
        weir_buf_append(rig->values, messages[i].value.data, messages[i].value.size);
    return weir_buf_status(rig->values);
}

static void start(rig *rig, weir_builder *builder) {
    weir_heap_init(&rig->heap, 64 << 20);
    rig->values = weir_buf_new();
    assert_int_equal(weir_layout_new(builder, "test", &rig->layout, NULL), WEIR_OK);
    weir_builder_free(builder);
    for (size_t i = 0; i < rig->layout->topic_count; i++) {
        rig->layout->topics[i].partition_count = 1;
        rig->layout->topics[i].max_message_bytes = 1 << 20;
    }
    assert_int_equal(weir_layout_fit(rig->layout, NULL), WEIR_OK);
    assert_int_equal(weir_kv_pool_new_unlogged(&rig->heap, 32 << 20, NULL, &rig->pool, NULL),
                     WEIR_OK);
    assert_true(weir_requests_new(&rig->requests, rig->layout->graph, &rig->layout->arena));
    weir_slot_setup setup = {.layout = rig->layout,
                             .requests = &rig->requests,
                             .heap = &rig->heap,
                             .pool = rig->pool,
                             .outlet = {.self = rig, .send = collect}};
    assert_int_equal(weir_slot_new(&setup, 0, &rig->slot, NULL), WEIR_OK);
    assert_int_equal(weir_slot_start(rig->slot, (int64_t[]){0, 0}, 0, NULL), WEIR_OK);
}

/* Queues a topic's whole content. Each digit is a record's value and its timestamp. */
static void queue(rig *rig, const char *topic, const char *digits) {
    size_t count;
    const weir_slot_input *inputs = weir_slot_inputs(rig->slot, &count);
    size_t input = strcmp(inputs[0].topic->name, topic) != 0;
    int64_t offset = 0;
    for (; digits[offset]; offset++) {
        weir_message message = {.topic = inputs[input].topic,
                                .key = {(const uint8_t *)"k", 1},
                                .value = {(const uint8_t *)&digits[offset], 1},
                                .timestamp_ms = digits[offset] - '0',
                                .offset = offset};
        assert_int_equal(weir_slot_accept(rig->slot, input, &message, 1, 0, NULL), WEIR_OK);
    }
    weir_slot_at_end(rig->slot, input, offset, true, 0);
    rig->ends[input] = offset;
}

static void finish(rig *rig, const char *expected) {
    size_t worked = 0;
    for (int turn = 0; turn < 10; turn++) {
        weir_slot_add_requests(rig->slot, &rig->requests);
        for (size_t input = 0; input < WEIR_COUNT(rig->ends); input++)
            weir_slot_confirm_end(rig->slot, input, rig->ends[input], &rig->requests);
        assert_int_equal(weir_slot_run(rig->slot, 0, 100, &worked, NULL), WEIR_OK);
    }
    assert_int_equal(weir_slot_prepare(rig->slot, 0, NULL), WEIR_OK);
    weir_buf_append(rig->values, "", 1);
    assert_string_equal(weir_buf_data(rig->values), expected);
    weir_buf_free(rig->values);
    weir_slot_free(rig->slot);
    weir_kv_pool_free(rig->pool);
    weir_layout_free(rig->layout);
}

static void the_earliest_head_goes_first_and_a_partition_keeps_its_order(void **state) {
    (void)state;
    weir_builder *builder = weir_builder_new();
    weir_stream *a = weir_stream_from(builder, "A", NULL);
    weir_stream *b = weir_stream_from(builder, "B", NULL);
    weir_stream_to(builder, weir_stream_merge(builder, a, b, NULL, NULL), "out", NULL);
    rig rig = {0};
    start(&rig, builder);
    queue(&rig, "A", "51");
    queue(&rig, "B", "3");
    finish(&rig, "351");
}

static weir_status take_row(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    return weir_buf_borrow(out, &match->right);
}

static void on_a_tie_the_table_goes_before_the_stream(void **state) {
    (void)state;
    weir_builder *builder = weir_builder_new();
    weir_stream *stream = weir_stream_from(builder, "stream", NULL);
    weir_table *table = weir_table_from(builder, "table", NULL);
    stream = weir_stream_join_table(builder, stream, table, "join",
                                    WEIR_OPTIONS(join, .joiner = take_row));
    weir_stream_to(builder, stream, "out", NULL);
    rig rig = {0};
    start(&rig, builder);
    queue(&rig, "stream", "345");
    queue(&rig, "table", "146");
    finish(&rig, "144");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_earliest_head_goes_first_and_a_partition_keeps_its_order),
        cmocka_unit_test(on_a_tie_the_table_goes_before_the_stream),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
