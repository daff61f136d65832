/* What a prefetcher learns from the lookups that it watches. */
#include "state/prefetch.h"
#include "state_rig.h"

enum { TABLE, WINDOWS, ORDERED, SMALL, PARTS, ENTRIES = 2000, WINDOW_MS = 60000 };

static const weir_state_spec spec = {
    "parts", {{0}, {.timed = true}, {.ordered = true}, {0}}, PARTS};

typedef struct fixture {
    weir_kv_pool *pool;
    weir_state *state;
    weir_prefetcher prefetcher;
} fixture;

/* A record's key is its id, and in WINDOWS a time precedes that. */
static void write_entry(const fixture *f, size_t part, int64_t time_ms, int64_t id) {
    static const uint8_t value[100];
    test_key key;
    weir_bytes bytes = weir_bytes_after(test_key_of(&key, time_ms, id), part == WINDOWS ? 0 : 8);
    assert_ok(weir_kv_put(weir_state_part(f->state, part), bytes,
                          weir_bytes_of(value, sizeof value), WEIR_NULL));
}

static int set_up(void **state) {
    static fixture f;
    f = (fixture){0};
    assert_ok(weir_kv_pool_new_unlogged(NULL, 32 << 20, NULL, &f.pool, NULL));
    assert_ok(weir_state_open(f.pool, &spec, 0, &f.state));
    for (int64_t id = 0; id < ENTRIES; id++)
        for (size_t part = 0; part < SMALL; part++) write_entry(&f, part, 0, id);
    *state = &f;
    return 0;
}

static int tear_down(void **state) {
    fixture *f = *state;
    weir_state_close(f->state);
    weir_kv_pool_free(f->pool);
    return 0;
}

/* Each record writes to every part, under its own key plus `shift`. */
static void run_round(fixture *f, int64_t time_ms, int64_t shift) {
    for (int64_t i = 0; i < WEIR_PREFETCH_ROUND; i++) {
        test_key key;
        weir_bytes bytes = weir_bytes_after(test_key_of(&key, 0, i % 100), 8);
        weir_prefetch(&f->prefetcher, f->pool, bytes);
        bool is_watched = weir_prefetcher_wants_to_watch(&f->prefetcher);
        if (is_watched) weir_prefetcher_watch(&f->prefetcher, f->pool, bytes);
        for (size_t part = 0; part < PARTS; part++) write_entry(f, part, time_ms, i % 100 + shift);
        if (is_watched) weir_prefetcher_stop_watching(f->pool);
    }
}

static void it_learns_large_hash_parts_and_follows_windows(void **state) {
    fixture *f = *state;
    run_round(f, 0, 0);
    assert_int_equal(f->prefetcher.target_count, 2);
    assert_int_equal(f->prefetcher.targets[0].time_ms, -1);
    assert_int_equal(f->prefetcher.targets[1].time_ms, 0);
    run_round(f, WINDOW_MS, 0);
    run_round(f, WINDOW_MS, 0);
    assert_int_equal(f->prefetcher.target_count, 2);
    assert_int_equal(f->prefetcher.targets[1].time_ms, WINDOW_MS);
}

static void it_forgets_parts_that_are_asked_for_other_keys(void **state) {
    fixture *f = *state;
    run_round(f, 0, 0);
    run_round(f, 0, 1);
    assert_true(weir_prefetcher_is_useful(&f->prefetcher));
    run_round(f, 0, 1);
    assert_false(weir_prefetcher_is_useful(&f->prefetcher));
}

/* AddressSanitizer is the judge here. */
static void it_survives_closed_parts_and_odd_keys(void **state) {
    static const uint8_t zeros[WEIR_PREFETCH_KEY_BYTES + 1];
    fixture *f = *state;
    run_round(f, 0, 0);
    weir_prefetch(&f->prefetcher, f->pool, WEIR_NULL);
    for (size_t size = 0; size <= sizeof zeros; size++)
        weir_prefetch(&f->prefetcher, f->pool, weir_bytes_of(zeros, size));
    assert_ok(weir_kv_expire(weir_state_part(f->state, WINDOWS), WINDOW_MS));
    run_round(f, WINDOW_MS, 0);
    weir_state_close(f->state);
    f->state = NULL;
    weir_prefetch(&f->prefetcher, f->pool, weir_bytes_of(zeros, 8));
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {TEST(it_learns_large_hash_parts_and_follows_windows),
                                       TEST(it_forgets_parts_that_are_asked_for_other_keys),
                                       TEST(it_survives_closed_parts_and_odd_keys)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
