/* Random operations on every kind of part, against a sorted list of all possible keys. */
#include "base/buf.h"
#include "base/hash.h"
#include "state_rig.h"
#include "support/ramdisk.h"

#include <inttypes.h>
#include <unistd.h>

enum { TIMES = 24, NAMES = 50, KEYS = TIMES * NAMES, MAX_KEY = 80, MAX_VALUE = 1500, STATES = 2 };

static const weir_state_spec specs[STATES] = {
    {"mixed", {{0}, {.ordered = true}, {.timed = true}, {.ordered = true, .scratch = true}}, 4},
    {"timed",
     {{.timed = true},
      {.timed = true, .ordered = true},
      {.timed = true, .ordered = true},
      {.timed = true}},
     4},
};

typedef struct key {
    uint8_t bytes[MAX_KEY];
    size_t size;
} key;

/* A value is named by its seed; 0 is absent. */
typedef struct part_model {
    uint32_t values[KEYS];
    int64_t floor_ms;
} part_model;

typedef struct state_model {
    part_model parts[WEIR_MAX_PARTS];
} state_model;

typedef enum venue { UNLOGGED, RAMDISK, ROCKSDB } venue;

typedef struct world {
    uint64_t seed;
    uint64_t random;
    venue venue;
    size_t share_bytes;
    char folder[64];
    int64_t wall_ms;
    weir_heap heap;
    weir_storage_engine *ramdisk;
    weir_disk *disk;
    weir_kv_pool *pool;
    weir_state *states[STATES];
    test_log logs[STATES];
    state_model now[STATES];
    state_model committed[STATES];
} world;

static key keys[KEYS];
static struct {
    uint64_t evictions, disk_reads, rewrites, resumed, trimmed, failed_writes, stash_writes;
} seen;

static weir_bytes key_at(size_t index) {
    return weir_bytes_of(keys[index].bytes, keys[index].size);
}

static int by_bytes(const void *a, const void *b) {
    const key *left = a;
    const key *right = b;
    return weir_bytes_compare(weir_bytes_of(left->bytes, left->size),
                              weir_bytes_of(right->bytes, right->size));
}

/* Names are every short word in 00, 61 and ff, and some that share a long run. */
static int make_keys(void **unused) {
    (void)unused;
    for (size_t i = 0; i < KEYS; i++) {
        key *k = &keys[i];
        size_t name = i % NAMES;
        weir_put_i64(k->bytes, (int64_t)(i / NAMES) * 51);
        k->size = 8;
        if (name >= 30) {
            size_t run = name >= 40 ? 60 : 11;
            memset(k->bytes + k->size, 'a', run);
            k->size += run;
        }
        for (; name; name = (name - 1) / 3) k->bytes[k->size++] = (uint8_t) "\0a\xff"[name % 3];
    }
    qsort(keys, KEYS, sizeof *keys, by_bytes);
    return 0;
}

static size_t pick(world *w, size_t bound) {
    return (size_t)(weir_random_next(&w->random) % bound);
}

static weir_bytes value_of(uint32_t seed, uint8_t bytes[MAX_VALUE]) {
    if (!seed) return WEIR_NULL;
    size_t size = seed % 64 == 0 ? seed / 64 % MAX_VALUE : seed / 64 % 40;
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)((seed >> (i % 4 * 8)) + i);
    return weir_bytes_of(bytes, size);
}

#define EXPECT(w, condition)                                                                       \
    do {                                                                                           \
        if (!(condition)) fail_msg("seed %" PRIu64 ": %s", (w)->seed, #condition);                 \
    } while (0)

static bool is_value(weir_bytes got, uint32_t seed) {
    uint8_t bytes[MAX_VALUE];
    return weir_bytes_equal(got, value_of(seed, bytes));
}

/* ---- Operations ---- */

typedef struct target {
    weir_kv *kv;
    part_model *model;
    const weir_kv_spec *spec;
} target;

static target target_of(world *w, size_t state, size_t part) {
    return (target){weir_state_part(w->states[state], part), &w->now[state].parts[part],
                    &specs[state].parts[part]};
}

static size_t first_live(const target *t) {
    size_t index = 0;
    while (index < KEYS && weir_get_i64(keys[index].bytes) < t->model->floor_ms) index += NAMES;
    return index;
}

static size_t pick_live(world *w, const target *t) {
    size_t first = first_live(t);
    /* With few keys, most of a changelog is soon outdated. */
    size_t span = w->seed % 3 == 0 ? NAMES : t->spec->timed ? 6 * NAMES : KEYS;
    return first + pick(w, KEYS - first < span ? KEYS - first : span);
}

static weir_bytes check_get(world *w, const target *t, size_t index) {
    weir_bytes got;
    EXPECT(w, weir_kv_get(t->kv, key_at(index), &got) == WEIR_OK);
    EXPECT(w, is_value(got, t->model->values[index]));
    return got;
}

static void put(world *w, const target *t, size_t index) {
    uint8_t bytes[MAX_VALUE];
    uint32_t seed = (uint32_t)pick(w, UINT32_MAX) + 1;
    weir_bytes value = value_of(seed, bytes);
    size_t cut = pick(w, value.size + 1);
    EXPECT(w, weir_kv_put(t->kv, key_at(index), weir_bytes_of(bytes, cut),
                          weir_bytes_after(value, cut)) == WEIR_OK);
    t->model->values[index] = seed;
}

static void erase(world *w, const target *t, size_t index) {
    EXPECT(w, weir_kv_delete(t->kv, key_at(index)) == WEIR_OK);
    t->model->values[index] = 0;
}

/* The index of the entry that a seek must find, or KEYS. */
static size_t model_seek(const target *t, weir_seek way, weir_bytes from, weir_bytes prefix) {
    bool forward = way == WEIR_AT_OR_AFTER || way == WEIR_AFTER;
    int least = way == WEIR_AFTER || way == WEIR_BEFORE;
    for (size_t i = 0; i < KEYS; i++) {
        size_t index = forward ? i : KEYS - 1 - i;
        if (!t->model->values[index] || !weir_bytes_starts_with(key_at(index), prefix)) continue;
        if (!from.data || weir_bytes_compare(key_at(index), from) * (forward ? 1 : -1) >= least)
            return index;
    }
    return KEYS;
}

static weir_bytes pick_cut_key(world *w, size_t index) {
    weir_bytes bytes = key_at(index);
    if (pick(w, 2)) bytes.size = pick(w, (bytes.size < 11 ? bytes.size : 11) + 1);
    return bytes;
}

static void scan(world *w, const target *t) {
    weir_seek way = (weir_seek)pick(w, 4);
    size_t near = pick_live(w, t);
    weir_bytes prefix = pick(w, 2) ? WEIR_NULL : pick_cut_key(w, near);
    weir_bytes from = pick(w, 3) ? pick_cut_key(w, pick(w, 2) ? near : pick(w, KEYS)) : WEIR_NULL;
    size_t habit = pick(w, 6);
    for (size_t left = 1 + pick(w, 12); left; left--) {
        weir_entry got;
        size_t index = model_seek(t, way, from, prefix);
        EXPECT(w, weir_kv_seek(t->kv, way, from, prefix, &got) == WEIR_OK);
        EXPECT(w, weir_bytes_equal(got.key, index < KEYS ? key_at(index) : WEIR_NULL));
        if (index == KEYS) return;
        EXPECT(w, is_value(got.value, t->model->values[index]));
        if (habit <= 1) erase(w, t, index);
        if (habit == 2) put(w, t, pick_live(w, t));
        if (habit == 0) continue; /* as a queue does, from the same start again */
        from = habit <= 2 ? key_at(index) : got.key;
        way = way == WEIR_AT_OR_AFTER || way == WEIR_AFTER ? WEIR_AFTER : WEIR_BEFORE;
    }
}

static void expire(world *w, const target *t) {
    if (!t->spec->timed || first_live(t) >= KEYS - 2 * NAMES) return;
    t->model->floor_ms += (int64_t)pick(w, 51);
    memset(t->model->values, 0, first_live(t) * sizeof *t->model->values);
    EXPECT(w, weir_kv_expire(t->kv, t->model->floor_ms) == WEIR_OK);
}

/* A value stays lent while other keys are read and written (K2). */
static void borrow(world *w, const target *t) {
    size_t index = pick_live(w, t);
    weir_bytes lent = check_get(w, t, index);
    for (int i = 0; i < 4; i++) {
        size_t other = pick_live(w, t);
        (void)check_get(w, t, other);
        if (other != index) put(w, t, other);
    }
    EXPECT(w, is_value(lent, t->model->values[index]));
}

static void operate(world *w) {
    size_t state = pick(w, STATES);
    target t = target_of(w, state, pick(w, specs[state].part_count));
    size_t roll = pick(w, 100);
    if (roll < 45)
        put(w, &t, pick_live(w, &t));
    else if (roll < 60)
        erase(w, &t, pick_live(w, &t));
    else if (roll < 80)
        (void)check_get(w, &t, pick(w, 4) ? pick_live(w, &t) : pick(w, KEYS));
    else if (roll < 88)
        scan(w, &t);
    else if (roll < 97)
        borrow(w, &t);
    else if (roll < 98)
        weir_kv_prefetch(t.kv, pick_cut_key(w, pick(w, KEYS)));
    else
        expire(w, &t);
}

static void check_part(world *w, const target *t) {
    weir_bytes from = WEIR_NULL;
    for (size_t index = 0; index <= KEYS; index++) {
        if (index < KEYS && !t->model->values[index]) continue;
        weir_entry got;
        EXPECT(w, weir_kv_seek(t->kv, WEIR_AFTER, from, WEIR_NULL, &got) == WEIR_OK);
        from = index < KEYS ? key_at(index) : WEIR_NULL;
        EXPECT(w, weir_bytes_equal(got.key, from));
        if (index < KEYS) EXPECT(w, is_value(got.value, t->model->values[index]));
    }
}

static void check_all(world *w) {
    for (size_t s = 0; s < STATES; s++) {
        for (size_t p = 0; p < specs[s].part_count; p++) {
            target t = target_of(w, s, p);
            check_part(w, &t);
        }
    }
}

/* ---- Commits and faults ---- */

/* False if a write to the disk has failed. */
static bool survived(world *w, weir_status status) {
    if (status == WEIR_OK) return true;
    EXPECT(w, status == WEIR_IO && w->venue == RAMDISK);
    EXPECT(w, strstr(weir_error_message(weir_kv_pool_error(w->pool)), "is full"));
    seen.failed_writes++;
    return false;
}

static bool tick(world *w) {
    w->wall_ms += (int64_t)pick(w, 300);
    if (w->disk && pick(w, 3) == 0) (void)weir_disk_write_next(w->disk);
    return survived(w, weir_kv_pool_tick(w->pool, w->wall_ms));
}

static bool restore(world *w, size_t s) {
    test_log *log = &w->logs[s];
    weir_checkpoint at;
    if (!survived(w, weir_state_bind(w->states[s], &log->topic, &at))) return false;
    EXPECT(w, at.offset <= log->committed_end);
    if (at.offset >= 0) EXPECT(w, at.topic_id == 7);
    if (at.offset < log->whole_from) {
        if (!survived(w, weir_state_wipe(w->states[s]))) return false;
        at.offset = 0;
    }
    seen.resumed += at.offset > 0;
    while (at.offset < log->committed_end) {
        if (!survived(w, test_log_replay(log, w->states[s], &at.offset, 1 + pick(w, 40))))
            return false;
        for (int ticks = 0; !ticks || weir_kv_pool_is_full(w->pool); ticks++) {
            EXPECT(w, ticks < 100000);
            if (!tick(w)) return false;
            if (ticks && !w->ramdisk) (void)usleep(1000);
        }
    }
    for (size_t p = 0; p < specs[s].part_count; p++) {
        if (specs[s].parts[p].scratch) w->now[s].parts[p] = (part_model){0};
        target t = target_of(w, s, p);
        EXPECT(w, weir_kv_expire(t.kv, t.model->floor_ms) == WEIR_OK);
    }
    return true;
}

static void close_states(world *w) {
    for (size_t s = 0; s < STATES; s++) {
        weir_state_close(w->states[s]);
        w->states[s] = NULL;
        test_log_abort(&w->logs[s]);
    }
    memcpy(w->now, w->committed, sizeof w->now);
}

static bool open_states(world *w) {
    for (size_t s = 0; s < STATES; s++) {
        EXPECT(w, weir_state_open(w->pool, &specs[s], 3, &w->states[s]) == WEIR_OK);
        if (w->disk && !restore(w, s)) return false;
    }
    check_all(w);
    return true;
}

static void stop(world *w) {
    close_states(w);
    if (w->pool) {
        weir_kv_pool_figures figures = weir_kv_pool_measure(w->pool);
        EXPECT(w, figures.dirty_bytes == 0);
        seen.evictions += figures.evictions;
        seen.rewrites += figures.rewrites;
        seen.stash_writes += figures.stash_writes;
        seen.disk_reads += figures.disk_reads;
    }
    weir_kv_pool_free(w->pool);
    weir_disk_free(w->disk);
    w->pool = NULL;
    w->disk = NULL;
    EXPECT(w, weir_heap_used(&w->heap) == 0);
}

static bool start(world *w) {
    if (w->venue == UNLOGGED) {
        assert_ok(weir_kv_pool_new_unlogged(&w->heap, w->share_bytes, w->folder, &w->pool, NULL));
        return open_states(w);
    }
    weir_disk_options options = {
        .folder = w->folder, .storage = w->ramdisk, .no_thread = w->ramdisk != NULL};
    weir_status status = weir_disk_open(&options, &w->disk, NULL);
    if (status == WEIR_IO && w->ramdisk) return false;
    assert_ok(status);
    assert_ok(weir_kv_pool_new_logged(&w->heap, w->share_bytes, w->disk, &w->pool, NULL));
    return open_states(w);
}

static void crash(world *w) {
    do {
        stop(w);
        if (!w->ramdisk) continue;
        weir_ramdisk_crash(w->ramdisk, pick(w, 2) ? pick(w, 20) : pick(w, 2000));
        if (pick(w, 6) == 0) {
            weir_ramdisk_free(w->ramdisk);
            w->ramdisk = weir_ramdisk_new(w->random);
        }
        if (pick(w, 3) == 0) weir_ramdisk_fail_after(w->ramdisk, pick(w, 1000));
    } while (!start(w));
}

static void log_changes(world *w) {
    for (size_t s = 0; s < STATES; s++) assert_ok(test_log_write(&w->logs[s], w->states[s]));
}

static void commit(world *w) {
    log_changes(w);
    for (size_t s = 0; s < STATES; s++) {
        test_log_commit(&w->logs[s], w->states[s]);
        int64_t trim_offset = weir_state_trim_offset(w->states[s]);
        seen.trimmed += trim_offset > w->logs[s].whole_from;
        test_log_trim(&w->logs[s], trim_offset);
    }
    memcpy(w->committed, w->now, sizeof w->now);
}

static bool abort_transaction(world *w) {
    if (pick(w, 2)) log_changes(w);
    if (!tick(w)) return false;
    close_states(w);
    return open_states(w);
}

static bool turn(world *w) {
    for (size_t left = pick(w, 30); left && !weir_kv_pool_is_pressed(w->pool); left--) operate(w);
    if (!tick(w)) return false;
    if (w->venue == UNLOGGED) {
        EXPECT(w, !weir_kv_pool_is_pressed(w->pool));
        return true;
    }
    size_t roll = pick(w, 200);
    if (roll < 2) return abort_transaction(w);
    if (roll < 4) return false;
    if (roll < 60 || weir_kv_pool_wants_commit(w->pool)) commit(w);
    if (roll < 6) return survived(w, weir_kv_pool_flush(w->pool));
    return tick(w);
}

static void run(uint64_t seed, venue where, size_t turns) {
    world *w = calloc(1, sizeof *w);
    assert_non_null(w);
    w->seed = w->random = seed;
    w->venue = where;
    w->share_bytes = (size_t)32 << 10 << pick(w, where == RAMDISK ? 6 : 3);
    weir_heap_init(&w->heap, SIZE_MAX);
    if (where == RAMDISK)
        w->ramdisk = weir_ramdisk_new(seed);
    else
        test_folder_make(w->folder);
    for (size_t s = 0; s < STATES; s++) test_log_init(&w->logs[s], specs[s].name, 2000);

    assert_true(start(w));
    for (; turns; turns--)
        if (!turn(w)) crash(w);
    check_all(w);
    stop(w);

    for (size_t s = 0; s < STATES; s++) test_log_release(&w->logs[s]);
    weir_ramdisk_free(w->ramdisk);
    if (where != RAMDISK) test_folder_remove(w->folder);
    free(w);
}

/* WEIR_STATE_ROUNDS multiplies the seeds. */
static void run_seeds(venue where, uint64_t count, size_t turns) {
    const char *rounds = getenv("WEIR_STATE_ROUNDS");
    if (rounds) count *= strtoull(rounds, NULL, 10);
    memset(&seen, 0, sizeof seen);
    for (uint64_t seed = 1; seed <= count; seed++) run(seed, where, turns);
    assert_true(seen.evictions > 1000 && seen.disk_reads > 1000);
}

static void an_unlogged_pool_spills_and_agrees(void **unused) {
    (void)unused;
    run_seeds(UNLOGGED, 2, 600);
}

static void a_logged_pool_agrees_through_every_fault(void **unused) {
    (void)unused;
    run_seeds(RAMDISK, 12, 600);
    assert_true(seen.resumed > 10 && seen.trimmed > 5 && seen.failed_writes > 3);
    assert_true(seen.rewrites > 5 && seen.stash_writes > 1000);
}

static void rocksdb_and_its_thread_agree(void **unused) {
    (void)unused;
    run_seeds(ROCKSDB, 2, 600);
    assert_true(seen.resumed > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unlogged_pool_spills_and_agrees),
        cmocka_unit_test(a_logged_pool_agrees_through_every_fault),
        cmocka_unit_test(rocksdb_and_its_thread_agree),
    };
    return cmocka_run_group_tests(tests, make_keys, NULL);
}
