/* Pools that borrow what the other users of their heap leave, and give it back. */
#include "state_rig.h"

enum { BUDGET = 16 << 20, VALUE_SIZE = 1000, STEP = BUDGET / 64 };

static const weir_state_spec spec = {"table", {{0}}, 1};
static const weir_sharing_rule rule = {
    .pool_count = 1, .headroom_bytes = BUDGET / 16, .most_left_bytes = BUDGET / 2};

typedef struct fixture {
    char folder[64];
    test_worker w;
    int64_t count;
} fixture;

/* A logged pool has RocksDB in the same budget. */
static void set_up(fixture *f, bool is_logged) {
    *f = (fixture){.w = {.spec = &spec, .share_bytes = BUDGET}};
    test_worker *w = &f->w;
    test_folder_make(f->folder);
    test_log_init(&w->log, "table-changelog", 1 << 20);
    w->options = (weir_disk_options){
        .folder = f->folder, .memory_bytes = BUDGET / 4, .heap = &w->heap, .no_thread = true};
    if (is_logged) {
        assert_ok(test_worker_open(w, NULL));
    } else {
        weir_heap_init(&w->heap, BUDGET);
        assert_ok(weir_kv_pool_new_unlogged(&w->heap, BUDGET / 2, f->folder, &w->pool, NULL));
        assert_ok(weir_state_open(w->pool, &spec, 0, &w->state));
    }
    weir_kv_pool_share_heap(w->pool, &rule);
}

static void tear_down(fixture *f) {
    test_worker_close(&f->w);
    assert_int_equal(weir_heap_room(&f->w.heap), BUDGET);
    assert_int_equal(f->w.heap.state_bytes, 0);
    test_log_release(&f->w.log);
    test_folder_remove(f->folder);
}

/* As a task does, it maintains the pool only when that asks for it. */
static void relieve(fixture *f) {
    if (!weir_kv_pool_is_pressed(f->w.pool)) return;
    assert_ok(weir_kv_pool_is_logged(f->w.pool) ? test_worker_commit(&f->w)
                                                : weir_kv_pool_maintain(f->w.pool));
}

static void add(fixture *f, size_t bytes) {
    for (size_t added = 0; added < bytes; added += VALUE_SIZE) {
        assert_ok(test_put(weir_state_part(f->w.state, 0), 0, f->count++, VALUE_SIZE));
        relieve(f);
    }
}

static void read_all(fixture *f) {
    for (int64_t id = 0; id < f->count; id++) {
        assert_true(test_holds(weir_state_part(f->w.state, 0), 0, id, VALUE_SIZE));
        relieve(f);
    }
}

static weir_kv_pool_figures figures(const fixture *f) {
    return weir_kv_pool_measure(f->w.pool);
}

/* No state is written meanwhile, so it is the others' growth alone that makes the pool spill. */
static void check_giving_back(bool is_logged, bool others_allocate) {
    enum { STEPS = BUDGET / 8 * 3 / STEP };
    fixture f;
    set_up(&f, is_logged);
    add(&f, BUDGET / 16 * 9);
    assert_int_equal(figures(&f).evictions, 0);

    void *blocks[STEPS] = {0};
    size_t reserved = 0;
    for (size_t i = 0; i < STEPS; i++) {
        if (others_allocate)
            assert_non_null(blocks[i] = weir_heap_alloc(&f.w.heap, STEP));
        else
            weir_heap_reserve(&f.w.heap, &reserved, reserved + STEP);
        relieve(&f);
        assert_true(weir_heap_room(&f.w.heap) >= rule.headroom_bytes - STEP);
    }
    read_all(&f);
    size_t squeezed_bytes = figures(&f).memory_bytes;
    assert_true(figures(&f).evictions > 0 && squeezed_bytes < BUDGET / 16 * 9);

    for (size_t i = 0; i < STEPS; i++) weir_heap_free(&f.w.heap, blocks[i], STEP);
    weir_heap_reserve(&f.w.heap, &reserved, 0);
    read_all(&f);
    assert_true(figures(&f).memory_bytes > squeezed_bytes + BUDGET / 8);
    tear_down(&f);
}

static void a_pool_borrows_gives_back_and_borrows_again(void **unused) {
    (void)unused;
    for (int kind = 0; kind < 4; kind++) check_giving_back(kind & 1, kind & 2);
}

static void rocksdb_takes_its_cache_from_state_only_once_it_is_read(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, true);
    add(&f, BUDGET / 2);
    assert_true(weir_heap_capacity(&f.w.heap) > BUDGET - BUDGET / 8);
    add(&f, (size_t)BUDGET * 2);
    read_all(&f);
    assert_in_range(weir_heap_capacity(&f.w.heap), BUDGET - BUDGET / 4, BUDGET - BUDGET / 8);
    assert_true(weir_heap_room(&f.w.heap) >= rule.headroom_bytes);
    tear_down(&f);
}

/* Otherwise a callback that took the whole budget would leave a pool no room to work in. */
static void a_pool_gives_back_only_so_much(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, false);
    void *block = weir_heap_alloc(&f.w.heap, BUDGET / 8 * 5);
    add(&f, BUDGET / 16 * 5);
    assert_int_equal(figures(&f).evictions, 0);
    weir_heap_free(&f.w.heap, block, BUDGET / 8 * 5);
    tear_down(&f);
}

static void pools_of_one_heap_get_equal_shares(void **unused) {
    (void)unused;
    fixture f;
    fixture other = {.w.spec = &spec};
    weir_sharing_rule halves = rule;
    halves.pool_count = 2;
    set_up(&f, false);
    assert_ok(weir_kv_pool_new_unlogged(&f.w.heap, BUDGET / 4, f.folder, &other.w.pool, NULL));
    assert_ok(weir_state_open(other.w.pool, &spec, 0, &other.w.state));
    weir_kv_pool_share_heap(f.w.pool, &halves);
    weir_kv_pool_share_heap(other.w.pool, &halves);
    add(&f, BUDGET);
    add(&other, BUDGET / 4);
    assert_int_equal(figures(&other).evictions, 0);
    assert_in_range(figures(&f).memory_bytes, 1, BUDGET / 2);
    weir_state_close(other.w.state);
    weir_kv_pool_free(other.w.pool);
    tear_down(&f);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pool_borrows_gives_back_and_borrows_again),
        cmocka_unit_test(rocksdb_takes_its_cache_from_state_only_once_it_is_read),
        cmocka_unit_test(a_pool_gives_back_only_so_much),
        cmocka_unit_test(pools_of_one_heap_get_equal_shares)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
