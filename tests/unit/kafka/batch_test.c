/* Record batches: their checksum, their compression, and which of their records are committed. */
#include "base/hash.h"
#include "kafka/protocol/crc32c.h"
#include "kafka/protocol/record_batch.h"
#include "kafka/protocol/wire.h"
#include "support/script.h"

#define BYTES(literal) weir_bytes_of(literal, sizeof(literal) - 1)
#define EACH_CODEC(kind)                                                                           \
    for (weir_compression kind = WEIR_COMPRESSION_GZIP; (kind) <= WEIR_COMPRESSION_ZSTD; (kind)++)

enum { LIMIT = 1 << 24, MOST_MESSAGES = 64, NO_PRODUCER = -1 };
/* Places in a batch's header, and its flags. */
enum { LENGTH = 8, MAGIC = 16, FLAGS = 22, LAST_DELTA = 23, COUNT = 57 };
enum { APPEND_TIME = 8, TRANSACTIONAL = 16, CONTROL = 32 };

static struct {
    weir_compressor compressor;
    weir_batch_builder builder;
    weir_buf log, aborted, scratch, kept, unpacked, headers;
    weir_batch_selection selection;
    weir_message messages[MOST_MESSAGES];
    size_t count;
} t;

static int release(void **state) {
    (void)state;
    weir_buf *const buffers[] = {&t.builder.bytes, &t.log,      &t.aborted, &t.scratch,
                                 &t.kept,          &t.unpacked, &t.headers};
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) weir_buf_release(buffers[i]);
    weir_compressor_release(&t.compressor);
    memset(&t, 0, sizeof t);
    return 0;
}

static uint8_t *close_batch(weir_compression kind) {
    assert_int_equal(weir_batch_builder_close(&t.builder, &t.compressor, kind, &t.scratch),
                     WEIR_OK);
    return t.builder.bytes.own;
}

static void append_closed(int64_t offset, int64_t producer, int flags) {
    t.builder.bytes.own[FLAGS] |= (uint8_t)flags;
    weir_put_i64(t.builder.bytes.own, offset);
    weir_batch_builder_sign(&t.builder, (weir_producer_id){producer, 0}, 0, false);
    weir_buf_add(&t.log, weir_buf_bytes(&t.builder.bytes));
    weir_batch_builder_reset(&t.builder);
}

static void add_records(int count) {
    for (int i = 0; i < count; i++)
        weir_batch_builder_add(&t.builder, &(weir_message){.value = BYTES("value")}, 100 + i);
}

static void append(int64_t offset, int count, int64_t producer, int flags) {
    add_records(count);
    close_batch(WEIR_COMPRESSION_NONE);
    append_closed(offset, producer, flags);
}

static void append_marker(int64_t offset, int64_t producer, bool commits) {
    const uint8_t key[] = {0, 0, 0, commits};
    weir_batch_builder_add(&t.builder, &(weir_message){.key = {key, sizeof key}}, 0);
    close_batch(WEIR_COMPRESSION_NONE);
    append_closed(offset, producer, TRANSACTIONAL | CONTROL);
}

/* What compaction leaves of a batch whose records have all gone. */
static void append_emptied(int64_t offset, int count, int64_t producer, int flags) {
    add_records(count);
    uint8_t *batch = close_batch(WEIR_COMPRESSION_NONE);
    t.builder.bytes.size = WEIR_BATCH_HEADER_SIZE;
    weir_put_u32(batch + LENGTH, WEIR_BATCH_HEADER_SIZE - LENGTH - 4);
    weir_put_u32(batch + COUNT, 0);
    append_closed(offset, producer, flags);
}

static void list_aborted(int64_t producer, int64_t first_offset) {
    weir_buf_add_i64(&t.aborted, producer);
    weir_buf_add_i64(&t.aborted, first_offset);
}

/* Reads the log as if a fetch at `offset` had given it. */
static weir_status read_log(int64_t offset) {
    t.selection = (weir_batch_selection){.next_offset = offset};
    t.count = 0;
    uint8_t *kept = weir_buf_reserve(&t.kept, t.log.size);
    WEIR_TRY(weir_select_batches(weir_buf_bytes(&t.log), weir_buf_bytes(&t.aborted), true,
                                 &t.scratch, kept, &t.selection));
    weir_buf_reset(&t.unpacked);
    for (weir_reader rest = {kept, t.selection.kept_size, false}; rest.left;)
        WEIR_TRY(weir_unpack_batch(&rest, &t.compressor, LIMIT, &t.unpacked));
    weir_record_cursor cursor = {.batches = weir_reader_of(weir_buf_bytes(&t.unpacked))};
    weir_record_run run = {.messages = t.messages,
                           .most_count = MOST_MESSAGES,
                           .most_bytes = SIZE_MAX,
                           .from_offset = offset,
                           .headers = &t.headers};
    WEIR_TRY(weir_read_records(&cursor, &run));
    t.count = run.count;
    return weir_record_cursor_is_done(&cursor) ? WEIR_OK : weir_read_records(&cursor, &run);
}

/* `expected` lists the offsets of the records, and then where the next fetch starts. */
static void assert_reads(int64_t offset, const char *expected) {
    assert_int_equal(read_log(offset), WEIR_OK);
    weir_buf_reset(&t.scratch);
    for (size_t i = 0; i < t.count; i++)
        weir_buf_add_format(&t.scratch, "%lld ", (long long)t.messages[i].offset);
    weir_buf_add_format(&t.scratch, "> %lld", (long long)t.selection.next_offset);
    assert_string_equal(weir_buf_c_text(&t.scratch), expected);
}

/* ---- Bytes ---- */

static void the_checksum_is_castagnolis(void **state) {
    (void)state;
    assert_int_equal(weir_crc32c(BYTES("123456789")), 0xe3069283);
    static uint8_t bytes[20000];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++) bytes[i] = (uint8_t)weir_random_next(&seed);
    for (size_t size = 0; size < sizeof bytes - 8; size += 1 + size / 64) {
        weir_bytes part = {bytes + size % 8, size};
        assert_int_equal(weir_crc32c(part), weir_crc32c_portable(part));
    }
}

static void records_read_back_with_every_codec(void **state) {
    (void)state;
    static const uint8_t zeros[70000];
    static const size_t sizes[] = {0, 1, 63, 64, 8191, 8192, sizeof zeros};
    static const int64_t times[] = {5, 0, INT64_MAX, -1, 1700000000000};
    weir_message sent[4 * WEIR_COUNT(sizes)];
    for (weir_compression kind = 0; kind <= WEIR_COMPRESSION_ZSTD; kind++) {
        for (size_t i = 0; i < WEIR_COUNT(sent); i++) {
            weir_bytes field = {zeros, sizes[i / 4]};
            sent[i] = (weir_message){.key = i & 1 ? field : WEIR_NULL,
                                     .value = i & 2 ? field : WEIR_NULL,
                                     .headers = i % 3 ? WEIR_NULL : BYTES("\2a\0\1\1\2a\2b"),
                                     .timestamp_ms = times[i % WEIR_COUNT(times)]};
            size_t size = t.builder.count ? t.builder.bytes.size : WEIR_BATCH_HEADER_SIZE;
            weir_batch_builder_add(&t.builder, &sent[i], sent[i].timestamp_ms);
            assert_true(t.builder.bytes.size - size <= weir_record_size_bound(&sent[i]));
        }
        assert_int_equal(close_batch(kind)[FLAGS], kind);
        weir_buf_reset(&t.log);
        append_closed(0, NO_PRODUCER, 0);
        assert_int_equal(read_log(0), WEIR_OK);
        assert_int_equal(t.count, WEIR_COUNT(sent));
        for (size_t i = 0; i < t.count; i++) {
            assert_int_equal(t.messages[i].timestamp_ms, sent[i].timestamp_ms);
            assert_true(weir_bytes_equal(t.messages[i].key, sent[i].key) &&
                        weir_bytes_equal(t.messages[i].value, sent[i].value) &&
                        weir_bytes_equal(t.messages[i].headers, sent[i].headers));
        }
    }
}

static void a_batch_that_would_grow_is_not_compressed(void **state) {
    (void)state;
    add_records(1);
    assert_int_equal(close_batch(WEIR_COMPRESSION_GZIP)[FLAGS], WEIR_COMPRESSION_NONE);
}

static weir_status decompress(weir_compression kind, weir_bytes packed, size_t limit) {
    weir_buf_reset(&t.unpacked);
    return weir_decompress(&t.compressor, kind, packed, limit, &t.unpacked);
}

static void compressed_bytes_that_are_cut_off_or_too_many_are_refused(void **state) {
    (void)state;
    static const uint8_t zeros[3000];
    EACH_CODEC(kind) {
        weir_buf_reset(&t.log);
        weir_compress(&t.compressor, kind, weir_bytes_of(zeros, sizeof zeros), &t.log);
        for (size_t size = 0; size < t.log.size; size++) {
            assert_int_equal(decompress(kind, weir_bytes_of(t.log.data, size), LIMIT),
                             WEIR_CORRUPT);
            assert_int_equal(decompress(kind, weir_buf_bytes(&t.log), sizeof zeros), WEIR_OK);
            assert_int_equal(t.unpacked.size, sizeof zeros);
        }
        assert_int_equal(decompress(kind, weir_buf_bytes(&t.log), sizeof zeros - 1), WEIR_CORRUPT);
    }
    assert_int_equal(decompress(WEIR_COMPRESSION_ZSTD + 1, BYTES("x"), LIMIT), WEIR_CORRUPT);
}

static void frames_and_javas_snappy_blocks_may_follow_each_other(void **state) {
    (void)state;
    EACH_CODEC(kind) {
        bool is_snappy = kind == WEIR_COMPRESSION_SNAPPY;
        weir_buf_assign(&t.log, is_snappy ? BYTES("\x82SNAPPY\0\0\0\0\1\0\0\0\1") : WEIR_EMPTY);
        for (int i = 0; i < 2; i++) {
            weir_buf_reset(&t.scratch);
            weir_compress(&t.compressor, kind, i ? BYTES("two") : BYTES("one"), &t.scratch);
            if (is_snappy) weir_wire_add_i32(&t.log, (int32_t)t.scratch.size);
            weir_buf_add(&t.log, weir_buf_bytes(&t.scratch));
        }
        assert_int_equal(decompress(kind, weir_buf_bytes(&t.log), LIMIT), WEIR_OK);
        assert_string_equal(weir_buf_c_text(&t.unpacked), "onetwo");
        t.log.size--;
        assert_int_equal(decompress(kind, weir_buf_bytes(&t.log), LIMIT), WEIR_CORRUPT);
    }
}

/* ---- Which records count ---- */

static void aborted_transactions_are_skipped_up_to_their_markers(void **state) {
    (void)state;
    append(0, 2, 1, TRANSACTIONAL);
    append_marker(2, 1, true);
    append(3, 2, 1, TRANSACTIONAL);
    append(5, 1, 2, TRANSACTIONAL);
    append(6, 1, 3, TRANSACTIONAL);
    append(7, 1, 1, 0); /* the same producer, outside its transaction */
    append_marker(8, 2, true);
    append(9, 1, 1, TRANSACTIONAL);
    append_marker(10, 1, false);
    append(11, 1, 1, TRANSACTIONAL);
    append(12, 1, 3, TRANSACTIONAL);
    append_marker(13, 1, true);
    append(14, 1, 1, TRANSACTIONAL);
    append_marker(15, 3, false);
    append(16, 1, 3, TRANSACTIONAL);
    list_aborted(1, 14);
    list_aborted(3, 6);
    list_aborted(1, 3);
    assert_reads(0, "0 1 5 7 11 16 > 17");
    assert_reads(1, "1 5 7 11 16 > 17");
    assert_reads(9, "11 16 > 17");
}

static void compaction_leaves_gaps_that_are_passed(void **state) {
    (void)state;
    add_records(2);
    weir_put_u32(close_batch(WEIR_COMPRESSION_NONE) + LAST_DELTA, 5);
    append_closed(10, NO_PRODUCER, 0);
    assert_reads(0, "10 11 > 16");
    assert_reads(13, "> 16");
    append_emptied(20, 4, 1, TRANSACTIONAL);
    append_emptied(24, 1, 1, TRANSACTIONAL | CONTROL);
    assert_reads(11, "11 > 25");
}

static void a_batch_that_is_cut_off_is_left_for_the_next_fetch(void **state) {
    (void)state;
    append(0, 2, NO_PRODUCER, 0);
    size_t first_size = t.log.size;
    append(2, 9, NO_PRODUCER, 0);
    size_t second_size = t.log.size - first_size;
    while (--t.log.size >= first_size) {
        assert_reads(0, "0 1 > 2");
        assert_null(t.selection.damage);
        bool has_length = t.log.size - first_size >= LENGTH + 4;
        assert_int_equal(t.selection.largest_size, has_length ? second_size : first_size);
    }
}

static void the_time_of_appending_replaces_every_timestamp(void **state) {
    (void)state;
    append(0, 3, NO_PRODUCER, APPEND_TIME);
    assert_reads(0, "0 1 2 > 3");
    for (size_t i = 0; i < t.count; i++) assert_int_equal(t.messages[i].timestamp_ms, 102);
}

/* ---- Damage ---- */

static void any_changed_byte_after_the_epoch_is_noticed(void **state) {
    (void)state;
    append(0, 1, NO_PRODUCER, 0);
    size_t start = t.log.size;
    append(1, 3, NO_PRODUCER, 0);
    for (size_t at = start + MAGIC; at < t.log.size; at++) {
        t.log.own[at] ^= 3;
        assert_reads(0, "0 > 1");
        assert_non_null(strstr(t.selection.damage, at == start + MAGIC ? "before 0.11" : "CRC"));
        t.log.own[at] ^= 3;
    }
}

static void a_wrong_count_of_records_is_noticed(void **state) {
    (void)state;
    for (uint32_t count = 2; count <= 4; count += 2) {
        weir_buf_reset(&t.log);
        add_records(3);
        weir_put_u32(close_batch(WEIR_COMPRESSION_NONE) + COUNT, count);
        append_closed(0, NO_PRODUCER, 0);
        assert_int_equal(read_log(0), WEIR_CORRUPT);
    }
}

static void malformed_headers_are_noticed(void **state) {
    (void)state;
    /* The count is missing, negative or too large; a name is null; something follows. */
    const weir_bytes endings[] = {BYTES(""),       BYTES("\1"),   BYTES("\4\2a\1"),
                                  BYTES("\2\1\1"), BYTES("\0\0"), BYTES("\2\2a\1")};
    for (size_t i = 0; i < WEIR_COUNT(endings); i++) {
        weir_buf_reset(&t.log);
        add_records(1);
        t.builder.bytes.size--;
        weir_buf_add(&t.builder.bytes, endings[i]);
        t.builder.bytes.own[WEIR_BATCH_HEADER_SIZE] += (uint8_t)(2 * endings[i].size - 2);
        close_batch(WEIR_COMPRESSION_NONE);
        append_closed(0, NO_PRODUCER, 0);
        assert_int_equal(read_log(0), i + 1 < WEIR_COUNT(endings) ? WEIR_CORRUPT : WEIR_OK);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_checksum_is_castagnolis, release),
        cmocka_unit_test_teardown(records_read_back_with_every_codec, release),
        cmocka_unit_test_teardown(a_batch_that_would_grow_is_not_compressed, release),
        cmocka_unit_test_teardown(compressed_bytes_that_are_cut_off_or_too_many_are_refused,
                                  release),
        cmocka_unit_test_teardown(frames_and_javas_snappy_blocks_may_follow_each_other, release),
        cmocka_unit_test_teardown(aborted_transactions_are_skipped_up_to_their_markers, release),
        cmocka_unit_test_teardown(compaction_leaves_gaps_that_are_passed, release),
        cmocka_unit_test_teardown(a_batch_that_is_cut_off_is_left_for_the_next_fetch, release),
        cmocka_unit_test_teardown(the_time_of_appending_replaces_every_timestamp, release),
        cmocka_unit_test_teardown(any_changed_byte_after_the_epoch_is_noticed, release),
        cmocka_unit_test_teardown(a_wrong_count_of_records_is_noticed, release),
        cmocka_unit_test_teardown(malformed_headers_are_noticed, release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
