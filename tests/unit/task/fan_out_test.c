/* A foreign-key fan-out that is longer than a slice, in one slot that is fed its own hops. */
#include "operators/slice.h"
#include "support/script.h"
#include "task/slot_internal.h"

#include <stdio.h>

enum { SUBSCRIBERS = 2 * WEIR_SLICE + 100, MAX_BLOCKS = 256, NOW = 1000000 };

static struct {
    weir_heap heap;
    weir_layout *layout;
    weir_kv_pool *pool;
    weir_slot *slot;
    int64_t ends[4]; /* by input */
    const weir_topic *topics[MAX_BLOCKS];
    weir_buf blocks[MAX_BLOCKS]; /* sent, and not yet fetched */
    size_t block_count;
    char rows[SUBSCRIBERS]; /* the last byte of each key's latest result */
    size_t result_count;
} rig;

static weir_status collect(void *self, const weir_message *messages, size_t count,
                           weir_error **error) {
    (void)self, (void)error;
    for (const weir_message *m = messages; m < messages + count; m++) {
        if (m->topic->role == WEIR_ROLE_SINK) {
            rig.rows[weir_get_u32(m->key.data)] = (char)m->value.data[m->value.size - 1];
            rig.result_count++;
            continue;
        }
        assert_true(m->topic->role == WEIR_ROLE_HOP && rig.block_count < MAX_BLOCKS);
        rig.topics[rig.block_count] = m->topic;
        WEIR_TRY(weir_buf_assign(&rig.blocks[rig.block_count++], m->value));
    }
    return WEIR_OK;
}

static void fetch(const weir_topic *topic, weir_message message) {
    size_t input = 0;
    while (rig.slot->input_specs[input].topic != topic) input++;
    message.offset = rig.ends[input]++;
    assert_int_equal(weir_slot_accept(rig.slot, input, &message, 1, NOW, NULL), WEIR_OK);
    weir_slot_at_end(rig.slot, input, rig.ends[input], true, NOW);
}

static void update_user(const char *row, int64_t timestamp_ms) {
    fetch(weir_layout_find(rig.layout, "users"), (weir_message){.key = weir_bytes_text("u"),
                                                                .value = weir_bytes_text(row),
                                                                .timestamp_ms = timestamp_ms});
}

static size_t run_and_commit(size_t limit) {
    size_t worked = 0;
    assert_int_equal(weir_slot_run(rig.slot, NOW, limit, &worked, NULL), WEIR_OK);
    assert_int_equal(weir_slot_prepare(rig.slot, NOW, NULL), WEIR_OK);
    return worked;
}

static void settle(void) {
    while (run_and_commit(SUBSCRIBERS) || rig.block_count) {
        for (size_t i = 0; i < rig.block_count; i++) {
            fetch(rig.topics[i], (weir_message){.value = weir_buf_bytes(&rig.blocks[i])});
            weir_buf_release(&rig.blocks[i]);
        }
        rig.block_count = 0;
    }
}

static void start(void) {
    assert_int_equal(weir_slot_start(rig.slot, rig.ends, NOW, NULL), WEIR_OK);
    for (size_t i = 0; i < rig.slot->input_count; i++)
        weir_slot_at_end(rig.slot, i, rig.ends[i], true, NOW);
}

static int set_up(void **state) {
    (void)state;
    memset(&rig, 0, sizeof rig);
    weir_builder *b = weir_builder_new();
    weir_table *joined = weir_table_join_foreign(
        b, weir_table_from(b, "orders", NULL), weir_table_from(b, "users", NULL), "join",
        WEIR_OPTIONS(join, .joiner = join_with_plus, .foreign_key = after_slash));
    weir_table_to(b, joined, "out", NULL);
    assert_int_equal(weir_layout_new(b, "app", &rig.layout, NULL), WEIR_OK);
    weir_builder_free(b);
    for (size_t i = 0; i < rig.layout->topic_count; i++)
        if (rig.layout->topics[i].role == WEIR_ROLE_SOURCE)
            rig.layout->topics[i].partition_count = 1;
    assert_int_equal(weir_layout_fit(rig.layout, NULL), WEIR_OK);
    weir_heap_init(&rig.heap, 64 << 20);
    assert_int_equal(weir_kv_pool_new_unlogged(&rig.heap, 32 << 20, NULL, &rig.pool, NULL),
                     WEIR_OK);
    weir_slot_setup setup = {rig.layout, &rig.heap, rig.pool, .outlet = {.send = collect}};
    assert_int_equal(weir_slot_new(&setup, 0, &rig.slot, NULL), WEIR_OK);
    start();

    update_user("a", 1);
    for (uint32_t i = 0; i < SUBSCRIBERS; i++) {
        uint8_t key[4];
        weir_put_u32(key, i);
        fetch(weir_layout_find(rig.layout, "orders"),
              (weir_message){.key = weir_bytes_of(key, sizeof key),
                             .value = weir_bytes_text("/u"),
                             .timestamp_ms = 2});
    }
    settle();
    assert_int_equal(rig.result_count, SUBSCRIBERS);
    rig.result_count = 0;
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    weir_slot_free(rig.slot);
    weir_kv_pool_free(rig.pool);
    weir_layout_free(rig.layout);
    return weir_heap_used(&rig.heap) != 0;
}

static void a_restart_after_each_slice_serves_every_subscriber_once(void **state) {
    (void)state;
    update_user("b", 3);
    int restarts = 0;
    for (run_and_commit(1); weir_slot_has_work(rig.slot); run_and_commit(1)) {
        weir_slot_stop(rig.slot);
        start();
        restarts++;
    }
    assert_int_equal(restarts, 2);
    settle();
    assert_int_equal(rig.result_count, SUBSCRIBERS);
    for (size_t i = 0; i < SUBSCRIBERS; i++) assert_int_equal(rig.rows[i], 'b');
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test_setup_teardown(
        a_restart_after_each_slice_serves_every_subscriber_once, set_up, tear_down)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
