/* Records whose results fill several slices. Each gives the answer that it would give at once. */
#include "support/script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { BUDGET = 32 << 20 };

static struct {
    int64_t count, bytes, sum;
    uint64_t order; /* a hash of the results, in their order */
} seen;

static weir_status add_up(void *user, const weir_record *const *records, size_t count) {
    for (size_t i = 0; i < count; i++) {
        int64_t number = 0;
        memcpy(&number, records[i]->value.data, records[i]->value.size < 8 ? 0 : 8);
        seen.count++;
        seen.bytes += (int64_t)records[i]->value.size;
        seen.sum += user ? (int64_t)__builtin_bswap64((uint64_t)number) : 0;
        seen.order = seen.order * 31 + (uint64_t)number;
    }
    return WEIR_OK;
}

static void start(weir_stream *stream, bool sums_counts) {
    memset(&seen, 0, sizeof seen);
    weir_stream_to(script.b, stream, "out", NULL);
    script.options.on_output = add_up;
    script.options.user = sums_counts ? &seen : NULL;
    script.options.memory_bytes = BUDGET;
}

static void push(const char *topic, const char *value, int64_t timestamp_ms) {
    weir_bytes key = {(const uint8_t *)"k", 1}, bytes = {(const uint8_t *)value, strlen(value)};
    assert_int_equal(weir_driver_push_one(script_driver(), topic, &key, &bytes, timestamp_ms, NULL),
                     WEIR_OK);
}

enum { RESULTS = 6000, RESULT_BYTES = 20000 };

/* The value is the number of a result that fails, or any word. */
static weir_status make_many(void *resumes, const weir_record *record, weir_draft *out) {
    int64_t failing =
        record->value.data[0] <= '9' ? strtol((const char *)record->value.data, NULL, 10) : -1;
    for (int64_t i = resumes ? (int64_t)weir_draft_resume(out) : 0; i < RESULTS; i++) {
        if (i == failing) return weir_buf_fail(out->value, "no");
        uint8_t *at = weir_buf_extend(out->value, RESULT_BYTES);
        if (!at) return WEIR_NO_MEMORY;
        memcpy(at, &i, sizeof i);
        weir_status status = weir_draft_emit(out);
        if (status != WEIR_OK) return status;
    }
    return WEIR_OK;
}

static void a_flat_map_may_give_more_than_memory_holds(void **state) {
    uint64_t order = 0;
    for (uint64_t i = 0; i < RESULTS; i++) order = order * 31 + i;
    for (int resumes = 0; resumes < 2; resumes++) {
        start(weir_stream_flat_map_values(
                  script.b, script.in, "many",
                  WEIR_OPTIONS(flat_map, .map = make_many, .user = resumes ? state : NULL)),
              false);
        push("in", "5999 ", 1);
        assert_int_equal(seen.count, 0);
        push("in", "all", 2);
        assert_int_equal(seen.bytes, (int64_t)RESULTS * RESULT_BYTES);
        assert_int_equal(seen.order, order);
        assert_string_equal(script_tally("many"), "1/0/0/1");
        script_reset();
    }
}

static void joins_in_a_row_multiply(void **state) {
    (void)state;
    enum { FIRST = 300, SECOND = 200 };
    const weir_join_options *options =
        WEIR_OPTIONS(join, .joiner = join_with_plus, .before_ms = 9000, .after_ms = 9000);
    weir_stream *pairs =
        weir_stream_join(script.b, script.in, weir_stream_from(script.b, "b", NULL), "ab", options);
    start(weir_stream_join(script.b, pairs, weir_stream_from(script.b, "c", NULL), "abc", options),
          false);
    for (int i = 0; i < FIRST; i++) push("b", "b", i / 3);
    for (int i = 0; i < SECOND; i++) push("c", "c", 1000 + 20 * i);
    push("in", "a", 5000);
    assert_int_equal(seen.count, FIRST * SECOND);
    assert_string_equal(script_tally("ab"), "301/0/0/0");
    assert_string_equal(script_tally("abc"), "500/0/0/0");
}

static void a_record_may_lie_in_very_many_hopping_windows(void **state) {
    (void)state;
    enum { SIZE = 10000 };
    weir_table *counts = weir_stream_count(
        script.b, script.in, "counts",
        WEIR_OPTIONS(aggregate, .window_ms = SIZE, .advance_ms = 1, .emit = WEIR_EMIT_FINAL));
    start(weir_table_to_stream(script.b, counts), true);
    push("in", "a", 100000);
    push("in", "b", 100500);
    script_finish();
    assert_int_equal(seen.count, SIZE + 500);
    assert_int_equal(seen.sum, 2 * SIZE);
}

static weir_status pad(void *user, const weir_record *record, weir_buf *aggregate) {
    (void)user;
    enum { PADDED = 16000 };
    bool is_new = weir_buf_size(aggregate) == 0;
    uint8_t *at = weir_buf_resize(aggregate, PADDED);
    if (!at) return WEIR_NO_MEMORY;
    if (is_new) memset(at, 0, PADDED);
    if (record->value.data[0] == '!' && at[7] == 0 && at[6] == 0)
        return weir_buf_fail(aggregate, "no");
    if (++at[7] == 0) at[6]++;
    return WEIR_OK;
}

static void a_window_that_fails_in_a_later_slice_leaves_the_others_unchanged(void **state) {
    (void)state;
    weir_table *table = weir_stream_aggregate(
        script.b, script.in, "padded",
        WEIR_OPTIONS(aggregate, .add = pad, .grace_ms = 9, .window_ms = 400, .advance_ms = 1));
    start(weir_table_to_stream(script.b, table), true);
    push("in", "a", 1000);
    push("in", "!", 1001);
    assert_int_equal(seen.count, 400);
    push("in", "b", 1000);
    assert_int_equal(seen.sum, 400 + 2 * 400);
    assert_string_equal(script_tally("padded"), "2/0/0/1");
}

/* Large aggregates make short slices. The last record falls among the others. */
static void sliding_windows_come_out_alike_in_slices(void **state) {
    (void)state;
    for (int64_t base_ms = 0; base_ms <= 100000; base_ms += 100000) {
        int64_t counts[2], sums[2];
        for (int padded = 0; padded < 2; padded++) {
            weir_aggregate_options options = *WEIR_OPTIONS(
                aggregate, .window = WEIR_WINDOW_SLIDING, .window_ms = 1000, .grace_ms = 1000,
                .emit = WEIR_EMIT_FINAL, .add = padded ? pad : NULL);
            weir_table *table = (padded ? weir_stream_aggregate : weir_stream_count)(
                script.b, script.in, "sliding", &options);
            start(weir_table_to_stream(script.b, table), true);
            for (int i = 0; i < 160; i++) push("in", "a", base_ms + 4 * i);
            push("in", "a", base_ms + 610);
            script_finish();
            counts[padded] = seen.count;
            sums[padded] = seen.sum;
            script_reset();
        }
        assert_true(counts[0] > 160);
        assert_int_equal(counts[1], counts[0]);
        assert_int_equal(sums[1], sums[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_flat_map_may_give_more_than_memory_holds),
        SCRIPT_TEST(joins_in_a_row_multiply),
        SCRIPT_TEST(a_record_may_lie_in_very_many_hopping_windows),
        SCRIPT_TEST(a_window_that_fails_in_a_later_slice_leaves_the_others_unchanged),
        SCRIPT_TEST(sliding_windows_come_out_alike_in_slices),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
