/* Whatever lies on a hop, the slot behind it runs or stops with an error. The input is a list of
 * messages: a byte that picks the hop, a byte of length, and the block. */
#include "task/slot_frontiers.h"
#include <weir/weir.h>

static weir_status join_sides(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    weir_buf_append(out, match->left.data, match->left.size);
    return weir_buf_append(out, match->right.data, match->right.size);
}

static weir_status value_of(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    return weir_buf_borrow(out, &record->value);
}

static weir_status discard(void *self, const weir_message *messages, size_t count,
                           weir_error **error) {
    (void)self, (void)messages, (void)count, (void)error;
    return WEIR_OK;
}

static weir_layout *make_layout(void) {
    weir_builder *b = weir_builder_new();
    weir_table *users = weir_table_from(b, "users", NULL);
    weir_table *orders = weir_table_from(b, "orders", NULL);
    weir_stream *moved =
        weir_stream_repartition(b, weir_stream_from(b, "clicks", NULL), "moved", NULL);
    weir_stream_join(
        b, moved, moved, "pairs",
        WEIR_OPTIONS(join, .joiner = join_sides, .type = WEIR_JOIN_OUTER, .after_ms = 9));
    weir_stream_join_table(b, moved, weir_stream_to_table(b, moved, "latest", NULL), "waits",
                           WEIR_OPTIONS(join, .joiner = join_sides, .wait_ms = 5));
    weir_stream_count(b, moved, "sessions",
                      WEIR_OPTIONS(aggregate, .window = WEIR_WINDOW_SESSION, .window_ms = 5));
    weir_table_count(b, users, "sizes", WEIR_OPTIONS(aggregate, .group_by = value_of));
    weir_table_to(
        b,
        weir_table_join_foreign(b, orders, users, "owners",
                                WEIR_OPTIONS(join, .joiner = join_sides, .foreign_key = value_of)),
        "out", NULL);
    weir_layout *layout;
    if (weir_layout_new(b, "fuzz", &layout, NULL) != WEIR_OK) __builtin_trap();
    weir_builder_free(b);
    for (size_t i = 0; i < layout->topic_count; i++)
        if (layout->topics[i].role == WEIR_ROLE_SOURCE) layout->topics[i].partition_count = 1;
    if (weir_layout_fit(layout, NULL) != WEIR_OK) __builtin_trap();
    return layout;
}

static weir_status feed(weir_slot *slot, weir_requests *requests, weir_reader *reader) {
    size_t count;
    const weir_slot_input *inputs = weir_slot_inputs(slot, &count);
    for (size_t i = 0; i < count; i++) weir_slot_at_end(slot, i, 0, true, 0);
    for (int64_t offset = 0; reader->left; offset++) {
        size_t input = weir_read_u8(reader) % count;
        size_t worked = 0;
        weir_message message = {.topic = inputs[input].topic, .offset = offset};
        message.key = message.value = weir_read_bytes(reader, weir_read_u8(reader));
        WEIR_TRY(weir_slot_accept(slot, input, &message, 1, offset, NULL));
        weir_slot_at_end(slot, input, offset + 1, true, offset);
        for (int round = 0; round < 2; round++) {
            WEIR_TRY(weir_slot_run(slot, offset, 100, &worked, NULL));
            weir_slot_add_requests(slot, requests);
        }
    }
    return weir_slot_prepare(slot, 1000, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static weir_layout *layout;
    static weir_arena arena;
    static weir_requests requests;
    if (!layout) {
        layout = make_layout();
        if (!weir_requests_new(&requests, layout->graph, &arena)) __builtin_trap();
    }
    weir_requests_clear(&requests, layout->graph);
    weir_heap heap;
    weir_heap_init(&heap, 64 << 20);
    weir_slot_setup setup = {
        .layout = layout, .heap = &heap, .requests = &requests, .outlet.send = discard};
    weir_slot *slot = NULL;
    weir_reader reader = weir_reader_of(weir_bytes_of(data, size));
    if (weir_kv_pool_new_unlogged(&heap, 48 << 20, NULL, &setup.pool, NULL) != WEIR_OK ||
        weir_slot_new(&setup, 0, &slot, NULL) != WEIR_OK ||
        weir_slot_start(slot, NULL, 0, NULL) != WEIR_OK)
        __builtin_trap();
    (void)feed(slot, &requests, &reader);
    weir_slot_free(slot);
    weir_kv_pool_free(setup.pool);
    if (weir_heap_used(&heap)) __builtin_trap();
    return 0;
}
