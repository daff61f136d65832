/* Parts in an unlogged pool: edge cases, large sizes, and the memory budget. */
#include "state_rig.h"

#include <dirent.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum { HASH, ORDERED, WINDOWS, BUFFER, PARTS, STEMS = PARTS };
static const weir_state_spec spec = {"parts",
                                     {{0},
                                      {.ordered = true},
                                      {.timed = true},
                                      {.timed = true, .ordered = true},
                                      {.timed = true, .ordered = true, .suffix_bytes = 4}},
                                     PARTS + 1};

typedef struct fixture {
    char folder[64];
    weir_heap heap;
    weir_kv_pool *pool;
    weir_state *state;
} fixture;

static void open_in(fixture *f, size_t budget_bytes) {
    weir_heap_init(&f->heap, budget_bytes);
    assert_ok(weir_kv_pool_new_unlogged(&f->heap, budget_bytes, f->folder, &f->pool, NULL));
    assert_ok(weir_state_open(f->pool, &spec, 0, &f->state));
}

static void set_up(fixture *f, size_t budget_bytes) {
    test_folder_make(f->folder);
    open_in(f, budget_bytes);
}

/* The folder can be removed only if the pool left nothing in it. */
static void tear_down(fixture *f) {
    weir_state_close(f->state);
    weir_kv_pool_free(f->pool);
    assert_int_equal(weir_heap_used(&f->heap), 0);
    assert_int_equal(rmdir(f->folder), 0);
}

static weir_kv *part(const fixture *f, size_t index) {
    return weir_state_part(f->state, index);
}

static void relieve(const fixture *f) {
    if (weir_kv_pool_is_pressed(f->pool)) assert_ok(weir_kv_pool_maintain(f->pool));
}

static void assert_holds(weir_kv *kv, weir_bytes key, const char *text) {
    weir_bytes value;
    assert_ok(weir_kv_get(kv, key, &value));
    assert_true(weir_bytes_equal(value, weir_bytes_text(text)));
}

static size_t count_files(const char *path) {
    DIR *listing = opendir(path);
    assert_non_null(listing);
    size_t count = 0;
    for (const struct dirent *file = readdir(listing); file; file = readdir(listing))
        count += file->d_name[0] != '.';
    closedir(listing);
    return count;
}

static void empty_is_not_absent(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 1 << 20);
    for (size_t i = HASH; i <= ORDERED; i++) {
        assert_holds(part(&f, i), WEIR_EMPTY, NULL);
        assert_ok(weir_kv_put(part(&f, i), WEIR_EMPTY, WEIR_NULL, WEIR_NULL));
        assert_holds(part(&f, i), WEIR_EMPTY, "");
        weir_entry entry;
        assert_ok(weir_kv_seek(part(&f, i), WEIR_AT_OR_BEFORE, WEIR_NULL, WEIR_NULL, &entry));
        assert_true(weir_bytes_equal(entry.key, WEIR_EMPTY));
        assert_ok(weir_kv_seek(part(&f, i), WEIR_BEFORE, WEIR_EMPTY, WEIR_NULL, &entry));
        assert_null(entry.key.data);
    }
    assert_int_equal(count_files(f.folder), 0);
    tear_down(&f);
}

static void an_entry_can_be_written_from_itself(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 1 << 20);
    weir_kv *kv = part(&f, ORDERED);
    weir_bytes key = weir_bytes_text("k");
    weir_entry e;
    assert_ok(weir_kv_put(kv, key, weir_bytes_text("abcdef"), WEIR_NULL));
    assert_ok(weir_kv_seek(kv, WEIR_AFTER, WEIR_NULL, WEIR_NULL, &e));
    assert_ok(weir_kv_put(kv, e.key, weir_bytes_after(e.value, 2), weir_bytes_of(e.value.data, 2)));
    assert_holds(kv, key, "cdefab");
    assert_ok(weir_kv_seek(kv, WEIR_AFTER, WEIR_NULL, WEIR_NULL, &e));
    assert_ok(weir_kv_put(kv, e.key, e.value, e.value));
    assert_holds(kv, key, "cdefabcdefab");
    assert_ok(weir_kv_seek(kv, WEIR_AFTER, WEIR_NULL, WEIR_NULL, &e));
    assert_ok(weir_kv_put(kv, e.key, weir_bytes_after(e.value, 1), WEIR_NULL));
    assert_holds(kv, key, "defabcdefab");
    tear_down(&f);
}

static void keys_past_the_limits_are_refused(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 1 << 20);
    assert_true(weir_kv_fits(part(&f, HASH), (1 << 24) - 1, 1 << 30));
    assert_false(weir_kv_fits(part(&f, HASH), 1 << 24, 0));
    assert_false(weir_kv_fits(part(&f, HASH), 0, (1 << 30) + 1));
    assert_holds(part(&f, WINDOWS), weir_bytes_text("short"), NULL);
    assert_int_equal(weir_kv_put(part(&f, WINDOWS), weir_bytes_text("short"), WEIR_NULL, WEIR_NULL),
                     WEIR_INVALID);
    assert_mentions(weir_kv_pool_error(f.pool), "does not start with a time");
    tear_down(&f);
}

static int64_t scattered(int64_t i, int64_t count) {
    return i * 7919 % count;
}

/* Enough keys to split a table several times, and to give a tree four levels. */
static void fill_scan_and_empty(fixture *f, size_t index, int64_t count, size_t value_size) {
    weir_kv *kv = part(f, index);
    for (int64_t i = 0; i < count; i++) {
        assert_ok(test_put(kv, 5, scattered(i, count), value_size));
        relieve(f);
    }
    test_key key;
    weir_bytes from = WEIR_NULL;
    for (int64_t i = 0; i < count; i++) {
        weir_entry entry;
        assert_ok(weir_kv_seek(kv, WEIR_AFTER, from, WEIR_NULL, &entry));
        from = test_key_of(&key, 5, i);
        assert_true(weir_bytes_equal(entry.key, from));
        assert_true(test_is_value(entry.value, i, value_size));
        relieve(f);
    }
    for (int64_t i = 0; i < count; i++) {
        if (i % 16 == 0) assert_true(test_holds(kv, 5, scattered(i, count), value_size));
        assert_ok(weir_kv_delete(kv, test_key_of(&key, 5, scattered(i, count))));
        relieve(f);
    }
    weir_entry entry;
    assert_ok(weir_kv_seek(kv, WEIR_BEFORE, WEIR_NULL, WEIR_NULL, &entry));
    assert_null(entry.key.data);
}

static void large_parts_that_fit_never_touch_a_disk(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 64 << 20);
    fill_scan_and_empty(&f, HASH, 30000, 8);
    fill_scan_and_empty(&f, ORDERED, 30000, 8);
    assert_int_equal(weir_state_measure(f.state).memory_bytes, 0);
    assert_int_equal(count_files(f.folder), 0);
    tear_down(&f);
}

/* The heap's limit is the share, so a single allocation beyond it would fail. */
static void state_ten_times_the_budget_stays_within_it(void **unused) {
    (void)unused;
    for (size_t index = 0; index < PARTS; index++) {
        fixture f;
        set_up(&f, 256 << 10);
        fill_scan_and_empty(&f, index, 6000, 400);
        assert_int_equal(count_files(f.folder), 1);
        tear_down(&f);
    }
}

static void memory_serves_whatever_size_is_in_use(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 256 << 10);
    int64_t id = 0;
    for (size_t size = 8; size <= TEST_MAX_VALUE; size *= 2) {
        for (size_t bytes = 0; bytes < 200 << 10; bytes += size + 64) {
            assert_ok(test_put(part(&f, size / 8 % 3), 0, id++, size));
            relieve(&f);
        }
    }
    assert_true(test_holds(part(&f, 1), 0, 0, 8));
    tear_down(&f);
}

static void a_spilled_queue_is_read_once(void **unused) {
    (void)unused;
    enum { LENGTH = 8000 };
    fixture f;
    set_up(&f, 256 << 10);
    weir_kv *kv = part(&f, ORDERED);
    for (int64_t i = 0; i < 2 * LENGTH; i++) {
        if (i < LENGTH || i % 2) assert_ok(test_put(kv, 0, i, 40));
        test_key key;
        weir_entry front;
        assert_ok(weir_kv_seek(kv, WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_NULL, &front));
        assert_true(weir_bytes_equal(front.key, test_key_of(&key, 0, i < LENGTH ? 0 : i - LENGTH)));
        if (i >= LENGTH) assert_ok(weir_kv_delete(kv, front.key));
        relieve(&f);
    }
    assert_in_range(weir_kv_pool_measure(f.pool).disk_reads, LENGTH / 2, LENGTH + LENGTH / 8);
    tear_down(&f);
}

static void hot_keys_stay_in_memory(void **unused) {
    (void)unused;
    enum { HOT = 50, COUNT = 10000 };
    fixture f;
    set_up(&f, 256 << 10);
    for (int64_t i = 0; i < COUNT; i++) {
        assert_ok(test_put(part(&f, HASH), 0, i, 100));
        assert_true(test_holds(part(&f, HASH), 0, i % HOT, 100));
        relieve(&f);
    }
    assert_true(weir_kv_pool_measure(f.pool).evictions > COUNT / 2);
    assert_true(weir_kv_pool_measure(f.pool).disk_reads <= 2 * HOT);
    tear_down(&f);
}

/* Ids that are even exist. With a suffix of 4 bytes, a stem is the upper half of an id. */
static void absent_keys_and_stems_seldom_reach_the_disk(void **unused) {
    (void)unused;
    enum { COUNT = 4000 };
    fixture f;
    set_up(&f, 512 << 10);
    for (int64_t i = 0; i < COUNT; i++) {
        assert_ok(test_put(part(&f, HASH), 0, 2 * i, 200));
        assert_ok(test_put(part(&f, STEMS), 0, (2 * i << 32) + 7, 200));
        relieve(&f);
    }
    assert_true(weir_kv_pool_measure(f.pool).evictions > COUNT);
    for (int64_t odd = 1; odd >= 0; odd--) {
        for (int64_t id = odd; id < (int64_t)2 * COUNT; id += 2) {
            test_key key;
            weir_entry found;
            weir_bytes from = test_key_of(&key, 0, id << 32);
            weir_bytes stem = weir_bytes_of(from.data, from.size - 4);
            assert_ok(weir_kv_seek(part(&f, STEMS), WEIR_AT_OR_AFTER, from, stem, &found));
            assert_int_equal(test_is_value(found.value, (id << 32) + 7, 200), !odd);
            assert_int_equal(test_holds(part(&f, HASH), 0, id, 200), !odd);
            relieve(&f);
        }
        if (odd) assert_true(weir_kv_pool_measure(f.pool).disk_reads < COUNT / 10);
    }
    tear_down(&f);
}

/* With the heap closed, any allocation fails, even one that follows a free. */
static void a_warm_pool_allocates_nothing(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 64 << 20);
    for (int64_t time = 0; time < 80; time++) {
        if (time == 50) f.heap.limit_bytes = 0;
        for (int64_t id = 0; id < 400; id++)
            for (size_t index = 0; index < PARTS; index++)
                assert_ok(test_put(part(&f, index), index < WINDOWS ? 0 : time, id, 20));
        weir_entry entry;
        assert_ok(weir_kv_seek(part(&f, WINDOWS), WEIR_AFTER, WEIR_NULL, WEIR_NULL, &entry));
        assert_ok(weir_kv_expire(part(&f, WINDOWS), time));
        assert_ok(weir_kv_expire(part(&f, BUFFER), time));
    }
    assert_int_equal(weir_state_measure(f.state).entries, PARTS * 400);
    tear_down(&f);
}

static void a_teardown_frees_the_entries_that_closing_left(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 512 << 10);
    for (int64_t id = 0; id < 1000; id++) {
        for (size_t index = 0; index < PARTS; index++)
            assert_ok(test_put(part(&f, index), id / 100, id, id % 50 ? 100 : 2000));
        relieve(&f);
    }
    weir_kv_pool_begin_teardown(f.pool);
    weir_state_close(f.state);
    f.state = NULL;
    assert_ok(weir_kv_pool_maintain(f.pool));
    tear_down(&f);
}

static weir_status spill(const fixture *f) {
    for (int64_t id = 0; id < 1000; id++) {
        WEIR_TRY(test_put(part(f, HASH), 0, id, 100));
        WEIR_TRY(weir_kv_pool_maintain(f->pool));
    }
    return WEIR_OK;
}

/* It forks, so it runs before RocksDB has started any thread. */
static void only_a_killed_runs_folder_is_removed_by_the_next(void **unused) {
    (void)unused;
    fixture f;
    set_up(&f, 64 << 10);
    pid_t child = fork();
    if (child == 0) _exit(spill(&f) == WEIR_OK ? raise(SIGKILL) : 1);
    int outcome;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_true(WIFSIGNALED(outcome));
    assert_int_equal(count_files(f.folder), 1);

    fixture other = f;
    open_in(&other, 64 << 10);
    assert_ok(spill(&other));
    assert_ok(spill(&f));
    assert_int_equal(count_files(f.folder), 2);
    weir_state_close(other.state);
    weir_kv_pool_free(other.pool);
    tear_down(&f);
}

static void a_folder_that_cannot_be_made_is_named(void **unused) {
    (void)unused;
    fixture f = {.folder = "/dev/null/spill"};
    open_in(&f, 64 << 10);
    assert_int_equal(spill(&f), WEIR_IO);
    assert_mentions(weir_kv_pool_error(f.pool), "/dev/null/spill: Not a directory");
    weir_state_close(f.state);
    weir_kv_pool_free(f.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_a_killed_runs_folder_is_removed_by_the_next),
        cmocka_unit_test(empty_is_not_absent),
        cmocka_unit_test(an_entry_can_be_written_from_itself),
        cmocka_unit_test(keys_past_the_limits_are_refused),
        cmocka_unit_test(large_parts_that_fit_never_touch_a_disk),
        cmocka_unit_test(state_ten_times_the_budget_stays_within_it),
        cmocka_unit_test(memory_serves_whatever_size_is_in_use),
        cmocka_unit_test(a_spilled_queue_is_read_once),
        cmocka_unit_test(hot_keys_stay_in_memory),
        cmocka_unit_test(absent_keys_and_stems_seldom_reach_the_disk),
        cmocka_unit_test(a_warm_pool_allocates_nothing),
        cmocka_unit_test(a_teardown_frees_the_entries_that_closing_left),
        cmocka_unit_test(a_folder_that_cannot_be_made_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
