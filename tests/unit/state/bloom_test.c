/* The Bloom filter of evicted keys never forgets one, whatever memory it is given. */
#include "state/bloom.h"
#include "state_rig.h"

typedef struct fixture {
    weir_heap heap;
    weir_allocator allocator;
    weir_bloom_budget budget;
    weir_bloom bloom;
} fixture;

static void set_up(fixture *f, size_t heap_bytes, size_t limit_bytes) {
    *f = (fixture){.allocator = {.heap = &f->heap, .limit_bytes = limit_bytes},
                   .budget = {&f->allocator, 0}};
    weir_heap_init(&f->heap, heap_bytes);
}

static void add(fixture *f, int64_t time_ms, int64_t count) {
    test_key key;
    for (int64_t id = 0; id < count; id++)
        weir_bloom_add(&f->bloom, &f->budget, time_ms, test_key_of(&key, time_ms, id));
}

static int64_t count_held(const fixture *f, int64_t time_ms, int64_t from, int64_t count) {
    test_key key;
    int64_t held = 0;
    for (int64_t id = from; id < from + count; id++)
        held += weir_bloom_may_hold(&f->bloom, time_ms, test_key_of(&key, time_ms, id));
    return held;
}

static void tear_down(fixture *f) {
    weir_bloom_clear(&f->bloom, &f->budget);
    assert_int_equal(f->budget.used_bytes + weir_heap_used(&f->heap), 0);
}

static void short_memory_costs_only_accuracy(void **unused) {
    (void)unused;
    enum { COUNT = 20000 };
    const size_t limits[][2] = {{1 << 20, 1 << 20}, {1 << 20, 16 << 10}, {2000, 1 << 20}, {1, 1}};
    for (size_t i = 0; i < WEIR_COUNT(limits); i++) {
        fixture f;
        set_up(&f, limits[i][0], limits[i][1]);
        add(&f, 5, COUNT);
        assert_int_equal(count_held(&f, 5, 0, COUNT), COUNT);
        assert_int_equal(count_held(&f, 6, 0, COUNT), 0);
        assert_true(f.budget.used_bytes <= limits[i][1] / 3);
        if (i == 0) assert_true(count_held(&f, 5, COUNT, COUNT) < COUNT / 20);
        tear_down(&f);
    }
}

static void its_size_follows_what_has_not_expired(void **unused) {
    (void)unused;
    enum { COUNT = 500, LIVE = 10 };
    fixture f;
    set_up(&f, 4 << 20, 4 << 20);
    weir_bloom_add_all(&f.bloom, 0, 3);
    assert_int_equal(count_held(&f, 3, COUNT, COUNT), COUNT);
    for (int64_t time_ms = 0; time_ms < 300; time_ms++) {
        add(&f, time_ms, COUNT);
        if (time_ms < LIVE) continue;
        weir_bloom_expire(&f.bloom, &f.budget, time_ms - LIVE);
        assert_int_equal(count_held(&f, time_ms - LIVE, 0, COUNT), COUNT);
        assert_true(f.budget.used_bytes < (size_t)6 * COUNT * LIVE);
    }
    assert_int_equal(count_held(&f, 3, 0, COUNT), 0);
    tear_down(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(short_memory_costs_only_accuracy),
        cmocka_unit_test(its_size_follows_what_has_not_expired),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
