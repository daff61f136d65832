/* Buffers, packed records and partitioners. */
#include "base/block.h"
#include "base/hash.h"
#include "support/script.h"

#include <librdkafka/rdkafka.h>

static weir_bytes random_bytes(uint64_t *seed, uint8_t room[12]) {
    static const uint8_t alphabet[] = {0, 0, 1, 'a', 0xff};
    size_t size = weir_random_next(seed) % 12;
    for (size_t i = 0; i < size; i++) room[i] = alphabet[weir_random_next(seed) % sizeof alphabet];
    return weir_bytes_of(room, size);
}

static void murmur2_is_javas(void **state) {
    (void)state;
    static const struct {
        const char *key;
        int32_t partition;
    } known[] = {{"21", 0},
                 {"foobar", 6},
                 {"a-little-bit-long-string", 8},
                 {"a-little-bit-longer-string", 11},
                 {"abc", 3}};
    for (size_t i = 0; i < WEIR_COUNT(known); i++) {
        weir_bytes key = weir_bytes_text(known[i].key);
        assert_int_equal(weir_partition_of(WEIR_PARTITIONER_MURMUR2, &key, 12), known[i].partition);
    }
    assert_int_equal(weir_partition_of(WEIR_PARTITIONER_MURMUR2, &WEIR_NULL, 12), -1);
}

static void partitioners_agree_with_librdkafka(void **state) {
    (void)state;
    uint64_t seed = 1;
    for (int i = 0; i < 5000; i++) {
        uint8_t room[12];
        weir_bytes key = random_bytes(&seed, room);
        int32_t count = 1 + (int32_t)(weir_random_next(&seed) % 100);
        assert_int_equal(
            weir_partition_of(WEIR_PARTITIONER_MURMUR2, &key, count),
            rd_kafka_msg_partitioner_murmur2(NULL, key.data, key.size, count, NULL, NULL));
        assert_int_equal(
            weir_partition_of(WEIR_PARTITIONER_CRC32, &key, count),
            rd_kafka_msg_partitioner_consistent(NULL, key.data, key.size, count, NULL, NULL));
        assert_int_equal(
            weir_partition_of(WEIR_PARTITIONER_FNV1A, &key, count),
            rd_kafka_msg_partitioner_fnv1a(NULL, key.data, key.size, count, NULL, NULL));
    }
}

static int sign(int number) {
    return (number > 0) - (number < 0);
}

static void escaping_keeps_order_and_reads_back(void **state) {
    (void)state;
    uint64_t seed = 2;
    weir_buf coded[2] = {0};
    weir_buf scratch = {0};
    for (int i = 0; i < 5000; i++) {
        uint8_t room[2][12];
        weir_bytes plain[2];
        for (int side = 0; side < 2; side++) {
            plain[side] = random_bytes(&seed, room[side]);
            weir_buf_reset(&coded[side]);
            weir_buf_add_escaped(&coded[side], plain[side]);
            weir_buf_add_u8(&coded[side], side ? 0 : 0xff);
        }
        int order = sign(weir_bytes_compare(plain[0], plain[1]));
        if (order)
            assert_int_equal(
                sign(weir_bytes_compare(weir_buf_bytes(&coded[0]), weir_buf_bytes(&coded[1]))),
                order);
        weir_reader reader = weir_reader_of(weir_buf_bytes(&coded[0]));
        weir_bytes back;
        assert_int_equal(weir_read_escaped(&reader, &scratch, &back), WEIR_OK);
        assert_true(weir_bytes_equal(back, plain[0]));
        assert_int_equal(reader.left, 1);
    }
    weir_buf_release(&coded[0]);
    weir_buf_release(&coded[1]);
    weir_buf_release(&scratch);
}

static void a_buffer_tells_null_from_empty_and_keeps_its_failure(void **state) {
    (void)state;
    weir_buf *buf = weir_buf_new();
    assert_non_null(weir_buf_data(buf));
    weir_buf_set_null(buf);
    assert_null(weir_buf_data(buf));
    weir_buf_borrow(buf, &(weir_bytes){(const uint8_t *)"ab", 2});
    for (int i = 0; i < 10; i++) weir_buf_append(buf, weir_buf_data(buf), weir_buf_size(buf));
    assert_int_equal(weir_buf_size(buf), 2048);
    assert_memory_equal(weir_buf_data(buf) + 2044, "abab", 4);
    assert_int_equal(weir_buf_fail(buf, "first"), WEIR_FAILED);
    weir_buf_fail(buf, "second");
    assert_int_equal(weir_buf_append(buf, "x", 1), WEIR_FAILED);
    assert_string_equal(weir_buf_message(buf), "first");
    weir_buf_clear(buf);
    assert_null(weir_buf_extend(buf, SIZE_MAX));
    assert_int_equal(weir_buf_status(buf), WEIR_NO_MEMORY);
    weir_buf_free(buf);
}

static void the_budget_is_hard(void **state) {
    (void)state;
    weir_heap heap;
    weir_heap_init(&heap, 1000);
    weir_buf buf = weir_buf_on(&heap);
    assert_non_null(weir_buf_extend(&buf, 600));
    assert_null(weir_heap_alloc(&heap, 600));
    weir_buf_release(&buf);
    assert_int_equal(weir_heap_used(&heap), 0);
}

static void an_entry_reads_back_and_any_cut_is_noticed(void **state) {
    (void)state;
    weir_record record = weir_record_blank(INT64_MAX);
    record.key = WEIR_EMPTY;
    record.old_value = weir_bytes_text("old");
    record.flags = WEIR_RECORD_WINDOWED;
    record.window_start_ms = 5;
    record.window_end_ms = INT64_MAX;
    weir_buf packed = {0};
    assert_int_equal(weir_block_add_entry(&packed, &record, -1, 7), WEIR_OK);
    for (size_t size = 0; size <= packed.size; size++) {
        weir_reader reader = weir_reader_of(weir_bytes_of(packed.data, size));
        weir_record back;
        int64_t time_ms;
        int64_t clock_ms;
        weir_status status =
            weir_block_read_entry(&reader, &(weir_origins){0}, &back, &time_ms, &clock_ms);
        assert_int_equal(status, size < packed.size ? WEIR_CORRUPT : WEIR_OK);
        if (status != WEIR_OK) continue;
        assert_true(back.key.data && !back.value.data &&
                    weir_bytes_equal(back.old_value, record.old_value));
        assert_true(back.timestamp_ms == INT64_MAX && back.window_end_ms == INT64_MAX);
        assert_true(time_ms == -1 && clock_ms == 7);
    }
    weir_buf_release(&packed);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(murmur2_is_javas),
        cmocka_unit_test(partitioners_agree_with_librdkafka),
        cmocka_unit_test(escaping_keeps_order_and_reads_back),
        cmocka_unit_test(a_buffer_tells_null_from_empty_and_keeps_its_failure),
        cmocka_unit_test(the_budget_is_hard),
        cmocka_unit_test(an_entry_reads_back_and_any_cut_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
