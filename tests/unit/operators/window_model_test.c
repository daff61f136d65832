/* Final results of seeded inputs against the definitions of the windows: through hops with delays,
 * with disorder within the grace, and with state that has spilled to disk. */
#include "support/script.h"

#include "base/hash.h"

#include <stdlib.h>

enum { RECORDS = 200, KEYS = 4, SEEDS = 12, MOST_RESULTS = 8 * RECORDS };

typedef struct input {
    uint8_t key;
    int64_t time_ms;
} input;

/* `sum` adds up a hash of each record's number, so it stands for the set of records. */
typedef struct result {
    int64_t key, start_ms, end_ms, timestamp_ms;
    uint64_t sum;
} result;

typedef struct results {
    result items[MOST_RESULTS];
    size_t count;
} results;

static input inputs[RECORDS];
static results expected, actual;

static uint64_t mark_of(uint64_t number) {
    return weir_random_next(&number);
}

static void expect(int64_t key, int64_t start_ms, int64_t last_ms, int64_t end_ms) {
    result window = {key, start_ms, end_ms, -1, 0};
    for (size_t i = 0; i < expected.count; i++)
        if (expected.items[i].key == key && expected.items[i].start_ms == start_ms) return;
    for (size_t i = 0; i < RECORDS; i++) {
        int64_t time_ms = inputs[i].time_ms;
        if (inputs[i].key != key || time_ms < start_ms || time_ms > last_ms) continue;
        window.sum += mark_of(i);
        if (time_ms > window.timestamp_ms) window.timestamp_ms = time_ms;
    }
    if (window.timestamp_ms >= 0) expected.items[expected.count++] = window;
}

/* The furthest that a chain of the key's records reaches from `time_ms`, in steps of `gap_ms`. */
static int64_t reach(uint8_t key, int64_t time_ms, int64_t gap_ms, int64_t way) {
    for (size_t i = 0; i < RECORDS; i++) {
        int64_t distance_ms = (inputs[i].time_ms - time_ms) * way;
        if (inputs[i].key != key || distance_ms <= 0 || distance_ms > gap_ms) continue;
        time_ms = inputs[i].time_ms;
        i = SIZE_MAX;
    }
    return time_ms;
}

static void expect_windows_of(const input *record, const weir_aggregate_options *options) {
    int64_t size_ms = options->window_ms, time_ms = record->time_ms;
    if (options->window == WEIR_WINDOW_SESSION) {
        int64_t end_ms = reach(record->key, time_ms, size_ms, 1);
        expect(record->key, reach(record->key, time_ms, size_ms, -1), end_ms, end_ms);
    } else if (options->window == WEIR_WINDOW_SLIDING) {
        int64_t end_ms = time_ms < size_ms ? size_ms : time_ms;
        expect(record->key, end_ms - size_ms, end_ms, end_ms);
        expect(record->key, time_ms + 1, time_ms + 1 + size_ms, time_ms + 1 + size_ms);
    } else {
        for (int64_t start_ms = time_ms - time_ms % options->advance_ms;
             start_ms >= 0 && start_ms + size_ms > time_ms; start_ms -= options->advance_ms)
            expect(record->key, start_ms, start_ms + size_ms - 1, start_ms + size_ms);
    }
}

/* A value is a mark, then the group. An aggregate is a sum, then padding of the size in `user`. */
static weir_status group_of(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    return weir_buf_append(out, record->value.data + 8, 1);
}

static weir_status start_sum(void *user, const weir_record *record, weir_buf *sum) {
    (void)record;
    size_t size = 8 + *(size_t *)user;
    memset(weir_buf_resize(sum, size), 0, size);
    return WEIR_OK;
}

static weir_status add_to_sum(void *user, const weir_record *record, weir_buf *sum) {
    (void)user;
    uint8_t *at = weir_buf_resize(sum, weir_buf_size(sum));
    weir_put_i64(
        at, (int64_t)((uint64_t)weir_get_i64(at) + (uint64_t)weir_get_i64(record->value.data)));
    return WEIR_OK;
}

static weir_status collect(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    assert_true(actual.count < MOST_RESULTS);
    actual.items[actual.count++] =
        (result){record->key.data[0], record->window_start_ms, record->window_end_ms,
                 record->timestamp_ms, (uint64_t)weir_get_i64(record->value.data)};
    return weir_buf_status(out);
}

static int by_bytes(const void *a, const void *b) {
    return memcmp(a, b, sizeof(result));
}

static void run(const weir_aggregate_options *options, bool suppresses) {
    weir_table *sums = weir_stream_aggregate(script.b, script.in, "w", options);
    if (suppresses) sums = weir_table_suppress(script.b, sums, "hold", NULL);
    weir_stream_foreach(script.b, weir_table_to_stream(script.b, sums), NULL,
                        WEIR_OPTIONS(peek, .visit = collect));
    for (size_t i = 0; i < RECORDS; i++) {
        uint8_t value[9] = {[8] = inputs[i].key};
        weir_put_i64(value, (int64_t)mark_of(i));
        weir_record record = {.struct_size = sizeof record,
                              .topic = "in",
                              .key = {value, 8},
                              .value = {value, 9},
                              .timestamp_ms = inputs[i].time_ms,
                              .partition = -1,
                              .offset = -1};
        assert_int_equal(weir_driver_push(script_driver(), &record, 1, NULL), WEIR_OK);
        if (script.restarts && i % 16 == 0)
            assert_int_equal(weir_driver_restart(script.driver, NULL), WEIR_OK);
    }
    assert_string_equal(script_finish(), "");
    assert_string_equal(strrchr(script_tally("w"), '/'), "/0"); /* nothing was late */
}

static void check_seed(int32_t window, uint32_t seed) {
    uint64_t random = seed;
    bool spills = seed == 1;
    size_t padding = spills ? 20000 : 0;
    int64_t size_ms = 1 + (int64_t)(weir_random_next(&random) % (seed % 2 ? 12 : 900));
    int64_t grace_ms = spills ? 400 * size_ms : seed % 3 ? 3 * size_ms : 0;
    bool suppresses = seed % 4 == 2;
    weir_aggregate_options options =
        *WEIR_OPTIONS(aggregate, .user = &padding, .group_by = group_of, .initial = start_sum,
                      .add = add_to_sum, .merge = window == WEIR_WINDOW_SESSION ? add_to_sum : NULL,
                      .window = window, .window_ms = size_ms, .grace_ms = grace_ms,
                      .emit = suppresses ? WEIR_EMIT_UPDATES : WEIR_EMIT_FINAL);
    if (window == WEIR_WINDOW_TIME) options.advance_ms = 1 + size_ms * (1 + seed % 5) / 4;
    int64_t clock_ms = 0;
    for (size_t i = 0; i < RECORDS; i++) {
        clock_ms += (int64_t)(weir_random_next(&random) % (uint64_t)(size_ms / 2 + 2));
        int64_t delay_ms = (int64_t)(weir_random_next(&random) % (uint64_t)(grace_ms + 1));
        inputs[i] = (input){(uint8_t)(weir_random_next(&random) % KEYS),
                            delay_ms > clock_ms ? clock_ms : clock_ms - delay_ms};
    }
    expected.count = actual.count = 0;
    for (size_t i = 0; i < RECORDS; i++) expect_windows_of(&inputs[i], &options);

    script.options.partition_count = 1 + 3 * (int32_t)(seed / 4 % 3);
    script.options.hop_delay_seed = seed;
    script.options.memory_bytes = spills ? 3 << 20 : 0;
    run(&options, suppresses);
    qsort(expected.items, expected.count, sizeof(result), by_bytes);
    qsort(actual.items, actual.count, sizeof(result), by_bytes);
    if (actual.count != expected.count ||
        memcmp(actual.items, expected.items, actual.count * sizeof(result)) != 0)
        fail_msg("seed %u: its %zu results are not the %zu expected", seed, actual.count,
                 expected.count);
    script_reset();
}

static void check_seeds(int32_t window) {
    for (uint32_t seed = 1; seed <= SEEDS; seed++) check_seed(window, seed);
}

static void time_windows_hold_exactly_their_records(void **state) {
    (void)state;
    check_seeds(WEIR_WINDOW_TIME);
}

static void sliding_windows_hold_exactly_their_records(void **state) {
    (void)state;
    check_seeds(WEIR_WINDOW_SLIDING);
}

static void sessions_hold_exactly_their_records(void **state) {
    (void)state;
    check_seeds(WEIR_WINDOW_SESSION);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(time_windows_hold_exactly_their_records),
        SCRIPT_TEST(sliding_windows_hold_exactly_their_records),
        SCRIPT_TEST(sessions_hold_exactly_their_records),
    };
    return SCRIPT_RUN(tests);
}
