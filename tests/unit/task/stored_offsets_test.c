/* A slot's stored position in an input: its own, and the one that release 0.1 left. */
#include "base/hash.h"
#include "task/slot_internal.h"

#include <setjmp.h>
#include <stdarg.h>
#include <weir/weir.h>

#include <cmocka.h>

#define assert_ok(call) assert_int_equal(call, WEIR_OK)

static void put_entry_of_release_0_1(weir_slot *slot, const char *step, const char *topic,
                                     int64_t offset) {
    /* The version, the fates of one record, five empty lists, and a list of two numbers. */
    uint8_t entry[10 + 2 * WEIR_VARINT_MAX] = {1, 2, 2, 2, 0, 0, 0, 0, 0, 2};
    uint32_t id = (uint32_t)weir_hash(weir_bytes_text(topic), 0);
    uint8_t *end = weir_put_varint(entry + 10, weir_zigzag(id));
    end = weir_put_varint(end, weir_zigzag(offset));
    assert_ok(weir_kv_put(weir_state_part(slot->progress, 0), weir_bytes_text(step),
                          weir_bytes_of(entry, (size_t)(end - entry)), WEIR_NULL));
}

static void a_position_outlives_releases_and_keeps_its_landmark(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream_to(b, weir_stream_from(b, "in", NULL), "out", NULL);
    weir_layout *layout = NULL;
    assert_ok(weir_layout_new(b, "app", &layout, NULL));
    layout->topics[0].partition_count = 1;
    assert_ok(weir_layout_fit(layout, NULL));
    weir_heap heap;
    weir_heap_init(&heap, 16 << 20);
    weir_slot_setup setup = {.layout = layout, .heap = &heap};
    assert_ok(weir_kv_pool_new_unlogged(&heap, 8 << 20, NULL, &setup.pool, NULL));
    weir_slot *slot = NULL;
    assert_ok(weir_slot_new(&setup, 0, &slot, NULL));

    weir_stored_offset stored;
    put_entry_of_release_0_1(slot, "other", "elsewhere", 900);
    assert_ok(weir_slot_stored_offset(slot, 0, &stored));
    assert_int_equal(stored.offset, -1);
    put_entry_of_release_0_1(slot, "its old name", "in", 300);
    assert_ok(weir_slot_stored_offset(slot, 0, &stored));
    assert_true(stored.offset == 300 && stored.predates_landmarks);

    const weir_message last = {.offset = 6, .value = weir_bytes_text("seventh")};
    for (int64_t offset = 7; offset <= 8; offset++) {
        assert_ok(weir_slot_start(slot, &offset, 1, NULL));
        if (offset == 7) weir_slot_note_landmark(slot, 0, &last);
        assert_ok(weir_slot_save_offsets(slot));
        weir_slot_stop(slot);
        assert_ok(weir_slot_stored_offset(slot, 0, &stored));
        assert_true(stored.offset == offset && !stored.predates_landmarks);
        assert_int_equal(stored.landmark.end_offset, 7);
        assert_int_equal(stored.landmark.hash, weir_landmark_of(&last).hash);
    }
    weir_slot_free(slot);
    weir_kv_pool_free(setup.pool);
    weir_layout_free(layout);
    weir_builder_free(b);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_position_outlives_releases_and_keeps_its_landmark)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
