/* A stream-stream join in one slot with changelogs, against a naive join that keeps everything in
 * arrays. The pool has a heap of its own, so it fails if it exceeds its share. Both sides come from
 * one topic, which fixes their order. WEIR_JOIN_ROUNDS=20 runs twenty times as many seeds. */
#include "base/hash.h"
#include "operators/slice.h"
#include "support/ramdisk.h"
#include "task/slot.h"
#include "unit/state/state_rig.h"

#include <weir/weir.h>

enum { LEFT, RIGHT, NONE = -1 };
enum { MAX_INPUTS = 12000, MAX_STATES = 2, VALUE_LEAD = 5, MAX_VALUE = 5000, NOW = 100000000 };
enum { TINY = 384 << 10, SMALL = 1 << 20, AMPLE = 32 << 20 };

typedef struct input {
    int64_t timestamp_ms;
    uint32_t key;
    uint16_t size; /* of its value, which starts with its side and its index */
    uint8_t side;
    bool is_stored, is_waiting; /* in the naive join */
} input;

/* A slice may end between any two non-matches, and a record's matches then overtake the rest. So
 * the two kinds each have their own order, which is summed up in a hash. */
typedef struct answer {
    uint64_t hashes[2];
    int64_t counts[2];
} answer;

static struct {
    uint64_t random;
    weir_join_options join;
    input inputs[MAX_INPUTS];
    int32_t input_count;

    weir_layout *layout;
    weir_requests requests;
    weir_storage_engine *storage;
    test_log logs[MAX_STATES];
    size_t max_message_bytes;
    int64_t cursor; /* as committed */
    answer committed;

    int64_t wall_ms;
    size_t share_bytes;
    weir_heap heap, pool_heap;
    weir_disk *disk;
    weir_kv_pool *pool;
    weir_slot *slot;
    const weir_slot_state *states;
    size_t state_count;
    int64_t fetched;
    answer sent;
} rig;

static struct { int64_t evictions, moves_in_restores, trims, late; } seen;

static uint32_t below(uint32_t bound) {
    return (uint32_t)(weir_random_next(&rig.random) % bound);
}

static void note(answer *to, int32_t left, int32_t right, int64_t timestamp_ms) {
    const int64_t result[] = {left, right, timestamp_ms};
    size_t kind = left == NONE || right == NONE;
    to->hashes[kind] = weir_hash(weir_bytes_of(result, sizeof result), to->hashes[kind]);
    to->counts[kind]++;
}

/* ---- The naive join ---- */

typedef struct model {
    answer answer;
    int64_t clock_ms, side_clocks_ms[2];
    int64_t late, waiting;
} model;

static int64_t reach(int side) {
    return side == LEFT ? rig.join.after_ms : rig.join.before_ms;
}

static bool is_preserved(int side) {
    return rig.join.type == WEIR_JOIN_OUTER || (rig.join.type == WEIR_JOIN_LEFT && side == LEFT);
}

static bool is_closed(const model *m, const input *record) {
    return record->timestamp_ms + reach(record->side) + rig.join.grace_ms < m->clock_ms;
}

static bool is_visible(const model *m, const input *record) {
    return record->timestamp_ms + reach(LEFT) + reach(RIGHT) + rig.join.grace_ms >=
           m->side_clocks_ms[record->side];
}

static int by_place(const void *a, const void *b) {
    const input *x = &rig.inputs[*(const int32_t *)a];
    const input *y = &rig.inputs[*(const int32_t *)b];
    if (x->timestamp_ms != y->timestamp_ms) return x->timestamp_ms < y->timestamp_ms ? -1 : 1;
    if (x->side != y->side) return y->side - x->side;
    if (x->key != y->key) return x->key < y->key ? -1 : 1;
    return (x > y) - (x < y);
}

static int32_t chosen[MAX_INPUTS];

static void model_close(model *m, int32_t end) {
    size_t count = 0;
    for (int32_t i = 0; i < end; i++)
        if (rig.inputs[i].is_waiting && is_closed(m, &rig.inputs[i])) chosen[count++] = i;
    qsort(chosen, count, sizeof *chosen, by_place);
    for (size_t i = 0; i < count; i++) {
        input *record = &rig.inputs[chosen[i]];
        record->is_waiting = false;
        if (is_preserved(record->side))
            note(&m->answer, record->side == LEFT ? chosen[i] : NONE,
                 record->side == RIGHT ? chosen[i] : NONE, record->timestamp_ms);
    }
}

static void model_match(model *m, int32_t index) {
    input *own = &rig.inputs[index];
    m->side_clocks_ms[own->side] = weir_max(m->side_clocks_ms[own->side], own->timestamp_ms);
    own->is_stored = is_visible(m, own);
    bool is_late = is_closed(m, own) || !own->is_stored;
    size_t count = 0;
    for (int32_t i = 0; i < index; i++) {
        const input *other = &rig.inputs[i];
        if (other->key != own->key || other->side == own->side || !is_visible(m, other) ||
            other->timestamp_ms > own->timestamp_ms + reach(own->side) ||
            own->timestamp_ms > other->timestamp_ms + reach(other->side))
            continue;
        if (is_preserved(other->side) && is_closed(m, other))
            is_late = true;
        else
            chosen[count++] = i;
    }
    qsort(chosen, count, sizeof *chosen, by_place);
    for (size_t i = 0; i < count; i++) {
        input *other = &rig.inputs[chosen[i]];
        other->is_waiting = false;
        note(&m->answer, own->side == LEFT ? index : chosen[i],
             own->side == LEFT ? chosen[i] : index,
             weir_max(own->timestamp_ms, other->timestamp_ms));
    }
    own->is_waiting = !count && !is_late;
    m->late += !count && is_late;
}

static model run_model(void) {
    model m = {0};
    for (int32_t i = 0; i < rig.input_count; i++) {
        if (rig.inputs[i].timestamp_ms > m.clock_ms) {
            m.clock_ms = rig.inputs[i].timestamp_ms;
            model_close(&m, i);
        }
        model_match(&m, i);
    }
    for (int32_t i = 0; i < rig.input_count; i++) m.waiting += rig.inputs[i].is_waiting;
    return m;
}

/* ---- The slot ---- */

static weir_bytes value_of(int32_t index, uint8_t bytes[MAX_VALUE]) {
    const input *record = &rig.inputs[index];
    memset(bytes, index, record->size);
    bytes[0] = record->side;
    weir_put_u32(bytes + 1, (uint32_t)index);
    return weir_bytes_of(bytes, record->size);
}

static int32_t index_of(weir_bytes value) {
    if (!value.data) return NONE;
    uint8_t bytes[MAX_VALUE];
    int32_t index = (int32_t)weir_get_u32(value.data + 1);
    assert_true(weir_bytes_equal(value, value_of(index, bytes)));
    return index;
}

static weir_status is_of_side(void *side, const weir_record *record, int64_t *keep, weir_buf *why) {
    (void)why;
    *keep = record->value.data[0] == *(const uint8_t *)side;
    return WEIR_OK;
}

static weir_status name_both(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    const int32_t indexes[] = {index_of(match->left), index_of(match->right)};
    return weir_buf_append(out, indexes, sizeof indexes);
}

static weir_status collect(void *self, const weir_message *messages, size_t count,
                           weir_error **error) {
    (void)self, (void)error;
    for (const weir_message *m = messages; m < messages + count; m++) {
        if (m->topic->role != WEIR_ROLE_SINK) continue;
        int32_t indexes[2];
        memcpy(indexes, m->value.data, sizeof indexes);
        note(&rig.sent, indexes[LEFT], indexes[RIGHT], m->timestamp_ms);
    }
    return WEIR_OK;
}

static void build(void) {
    static uint8_t sides[] = {LEFT, RIGHT};
    weir_builder *b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_stream *left = weir_stream_filter(
        b, in, "left", WEIR_OPTIONS(filter, .user = &sides[LEFT], .keep = is_of_side));
    weir_stream *right = weir_stream_filter(
        b, in, "right", WEIR_OPTIONS(filter, .user = &sides[RIGHT], .keep = is_of_side));
    rig.join.struct_size = sizeof rig.join;
    rig.join.joiner = name_both;
    weir_stream_to(b, weir_stream_join(b, left, right, "join", &rig.join), "out", NULL);
    assert_ok(weir_layout_new(b, "app", &rig.layout, NULL));
    weir_builder_free(b);
    for (size_t i = 0; i < rig.layout->topic_count; i++)
        if (rig.layout->topics[i].role == WEIR_ROLE_SOURCE)
            rig.layout->topics[i].partition_count = 1;
    assert_ok(weir_layout_fit(rig.layout, NULL));
    assert_true(weir_requests_new(&rig.requests, rig.layout->graph, &rig.layout->arena));
    rig.storage = weir_ramdisk_new(1);
}

static const weir_step *join_step(void) {
    const weir_node *const *node = (const weir_node *const *)rig.layout->graph->nodes;
    while (strcmp((*node)->name, "join") != 0) node++;
    return weir_slot_step(rig.slot, *node);
}

static test_log *join_log(void) {
    return &rig.logs[rig.states[0].state == join_step()->state ? 0 : 1];
}

static void tick(void) {
    do {
        (void)weir_disk_write_next(rig.disk);
        assert_ok(weir_kv_pool_tick(rig.pool, 0));
    } while (weir_kv_pool_is_full(rig.pool) && !weir_kv_pool_wants_commit(rig.pool));
}

static void restore(weir_state *state, test_log *log) {
    weir_checkpoint checkpoint;
    assert_ok(weir_state_bind(state, &log->topic, &checkpoint));
    int64_t offset = checkpoint.offset;
    if (offset < log->whole_from) {
        assert_ok(weir_state_wipe(state));
        weir_state_rebuild_from(state, offset = log->whole_from);
    }
    while (offset < log->committed_end) {
        assert_ok(test_log_replay(log, state, &offset, 1));
        tick();
    }
    assert_true(weir_state_is_whole(state));
}

static void start(size_t share_bytes) {
    weir_heap_init(&rig.heap, 64 << 20);
    weir_heap_init(&rig.pool_heap, rig.share_bytes = share_bytes);
    const weir_disk_options options = {.storage = rig.storage, .no_thread = true};
    assert_ok(weir_disk_open(&options, &rig.disk, NULL));
    assert_ok(weir_kv_pool_new_logged(&rig.pool_heap, share_bytes, rig.disk, &rig.pool, NULL));
    const weir_slot_setup setup = {rig.layout, &rig.heap, rig.pool, .outlet = {.send = collect},
                                   .requests = &rig.requests};
    assert_ok(weir_slot_new(&setup, 0, &rig.slot, NULL));
    rig.states = weir_slot_states(rig.slot, &rig.state_count);
    assert_int_equal(rig.state_count, MAX_STATES);
    for (size_t i = 0; i < rig.state_count; i++) {
        if (!rig.logs[i].topic.name)
            test_log_init(&rig.logs[i], rig.states[i].changelog->name, rig.max_message_bytes);
        restore(rig.states[i].state, &rig.logs[i]);
    }
    rig.fetched = rig.cursor;
    rig.sent = rig.committed;
    assert_ok(weir_slot_start(rig.slot, &rig.cursor, rig.wall_ms, NULL));
    seen.moves_in_restores += weir_state_has_changes(join_step()->state);
}

/* Whatever is not committed is lost. */
static void stop(void) {
    seen.evictions += (int64_t)weir_kv_pool_measure(rig.pool).evictions;
    weir_slot_free(rig.slot);
    weir_kv_pool_free(rig.pool);
    weir_disk_free(rig.disk);
    for (size_t i = 0; i < MAX_STATES; i++) test_log_abort(&rig.logs[i]);
    assert_int_equal(weir_heap_used(&rig.heap) + weir_heap_used(&rig.pool_heap), 0);
}

static void write_changelogs(void) {
    assert_ok(weir_slot_prepare(rig.slot, rig.wall_ms, NULL));
    for (size_t i = 0; i < rig.state_count; i++)
        assert_ok(test_log_write(&rig.logs[i], rig.states[i].state));
}

static void commit(void) {
    write_changelogs();
    for (size_t i = 0; i < rig.state_count; i++) {
        test_log_commit(&rig.logs[i], rig.states[i].state);
        test_log_trim(&rig.logs[i], weir_state_trim_offset(rig.states[i].state));
    }
    rig.cursor = weir_slot_cursor(rig.slot, 0);
    rig.committed = rig.sent;
    tick();
}

static void run_once(void) {
    size_t worked = 0;
    assert_ok(weir_slot_run(rig.slot, rig.wall_ms, 100, &worked, NULL));
    tick();
    if (weir_kv_pool_wants_commit(rig.pool)) commit();
}

static void fetch(int64_t count) {
    for (; count > 0 && rig.fetched < rig.input_count; count--, rig.fetched++) {
        uint8_t key[4];
        uint8_t value[MAX_VALUE];
        weir_put_u32(key, rig.inputs[rig.fetched].key);
        const weir_message message = {.key = {key, sizeof key},
                                      .value = value_of((int32_t)rig.fetched, value),
                                      .timestamp_ms = rig.inputs[rig.fetched].timestamp_ms,
                                      .offset = rig.fetched};
        assert_ok(weir_slot_accept(rig.slot, 0, &message, 1, rig.wall_ms, NULL));
    }
}

static bool is_busy(void) {
    return weir_slot_has_work(rig.slot) || weir_slot_cursor(rig.slot, 0) < rig.fetched;
}

static void process(int64_t count) {
    fetch(count);
    while (is_busy()) run_once();
}

static void process_the_rest(void) {
    do process(50);
    while (rig.fetched < rig.input_count);
    commit();
}

static void lose_the_disk(void) {
    weir_ramdisk_free(rig.storage);
    rig.storage = weir_ramdisk_new(2);
}

static void begin(weir_join_options join) {
    memset(&rig, 0, sizeof rig);
    rig.join = join;
    rig.wall_ms = NOW;
    rig.max_message_bytes = 1 << 20;
}

static void add_input(int side, uint32_t key, int64_t timestamp_ms, size_t size) {
    assert_true(rig.input_count < MAX_INPUTS);
    rig.inputs[rig.input_count++] = (input){
        .timestamp_ms = timestamp_ms, .key = key, .size = (uint16_t)size, .side = (uint8_t)side};
}

static void end(void) {
    stop();
    for (size_t i = 0; i < MAX_STATES; i++) test_log_release(&rig.logs[i]);
    weir_ramdisk_free(rig.storage);
    weir_layout_free(rig.layout);
}

static void check_and_end(void) {
    model expected = run_model();
    const weir_counts *counts = &join_step()->counts;
    for (size_t kind = 0; kind < 2; kind++) {
        assert_int_equal(rig.committed.counts[kind], expected.answer.counts[kind]);
        assert_int_equal(rig.committed.hashes[kind], expected.answer.hashes[kind]);
    }
    assert_int_equal(counts->in, rig.input_count);
    assert_int_equal(counts->reasons[WEIR_REASON_LATE], expected.late);
    assert_int_equal(counts->waiting, expected.waiting);
    seen.late += expected.late;
    end();
}

/* ---- Random runs ---- */

/* A hot key has far more records than a chain of the log takes, and a large value is beyond an
 * entry of it. Coarse timestamps make many records close at once. */
static void make_scenario(uint64_t seed) {
    static const int32_t types[] = {WEIR_JOIN_INNER, WEIR_JOIN_LEFT, WEIR_JOIN_OUTER};
    begin((weir_join_options){.type = types[seed % 3]});
    rig.random = seed;
    bool has_hot_key = below(3) == 0;
    rig.join.before_ms = below(has_hot_key ? 20 : 1500);
    rig.join.after_ms = below(has_hot_key ? 20 : 1500);
    rig.join.grace_ms = below(2) ? below(300) : below(8000);
    rig.max_message_bytes = below(2) ? 1 << 20 : 2000;
    uint32_t key_count = 300 << below(6);
    uint32_t step_ms = 2 + below(8);
    uint32_t grain_ms = below(3) ? 1 : 200;
    uint32_t lag_ms = below(3) ? 0 : below(3000);
    uint32_t sizes = below(2) ? 20 : 600;
    for (int64_t now_ms = 20000; rig.input_count < 5000; now_ms += below(step_ms)) {
        if (below(4000) == 0) now_ms += 30000;
        int side = (int)below(2);
        int64_t time_ms = now_ms - (side == RIGHT ? lag_ms : 0) - (below(8) ? 0 : below(4000));
        bool is_large = rig.max_message_bytes > MAX_VALUE && below(200) == 0;
        add_input(side, has_hot_key && below(2) ? below(2) : below(key_count),
                  time_ms - time_ms % grain_ms, is_large ? MAX_VALUE : VALUE_LEAD + below(sizes));
    }
    build();
}

static size_t any_share(void) {
    static const size_t shares[] = {TINY, SMALL, AMPLE};
    return shares[below(3)];
}

static void restart_somehow(void) {
    uint32_t way = below(5);
    if (way == 0) write_changelogs(); /* and then the transaction aborts */
    if (way == 1) {
        commit();
        assert_ok(weir_kv_pool_flush(rig.pool));
    }
    stop();
    if (way == 2) weir_ramdisk_crash(rig.storage, below(200));
    if (way == 3) lose_the_disk();
    start(below(2) ? rig.share_bytes : any_share());
}

static void random_runs_give_what_a_naive_join_gives(void **state) {
    (void)state;
    const char *rounds = getenv("WEIR_JOIN_ROUNDS");
    uint64_t seeds = 24 * (rounds ? strtoull(rounds, NULL, 10) : 1);
    for (uint64_t seed = 1; seed <= seeds; seed++) {
        if (rounds) print_message("seed %d\n", (int)seed);
        make_scenario(seed);
        start(any_share());
        while (rig.fetched < rig.input_count || is_busy()) {
            if (!is_busy()) fetch(1 + below(80));
            run_once();
            if (below(3) == 0) commit();
            /* Unfinished work, such as a restore or a closing, is the best time for a fault. */
            if (below(weir_slot_has_work(rig.slot) ? 4 : 20) == 0) restart_somehow();
        }
        commit();
        seen.trims += join_log()->whole_from > 0;
        check_and_end();
    }
    assert_true(seen.evictions && seen.moves_in_restores && seen.trims && seen.late);
}

/* ---- Particular cases ---- */

static void begin_left_join(int64_t window_ms) {
    begin(
        (weir_join_options){.type = WEIR_JOIN_LEFT, .before_ms = window_ms, .after_ms = window_ms});
    build();
}

static void a_log_many_times_the_new_budget_moves_to_the_overflow(void **state) {
    (void)state;
    begin_left_join(100000);
    for (uint32_t i = 0; i < 8000; i++) add_input(i % 4 == 3, i % 6001, i, 500);
    start(AMPLE);
    process_the_rest();
    assert_true(weir_state_measure(join_step()->state).memory_bytes > (size_t)10 * TINY);
    for (uint32_t i = 0; i < 1000; i++) add_input(RIGHT, 5 * i, 9000, 20);
    add_input(LEFT, 0, 500000, 20);
    /* Each restore starts over with the pages that the log takes, so each gets one slice more. */
    int restarts = 0;
    do {
        stop();
        start(TINY);
        assert_true(++restarts < 100);
        for (int slices = 0; slices < restarts; slices++) run_once();
        commit();
    } while (weir_slot_has_work(rig.slot));
    assert_true(restarts > 3);
    process_the_rest();
    check_and_end();
}

static void records_of_one_timestamp_close_once_across_restarts(void **state) {
    (void)state;
    begin_left_join(10);
    /* One key is so hot that the overflow has some of them too. */
    for (uint32_t i = 0; i < 2 * WEIR_SLICE + 2000; i++)
        add_input(LEFT, i % 8 ? i * 7919 % 10007 : 3000, 1, 20);
    start(AMPLE);
    process_the_rest();
    add_input(RIGHT, 0, 1000, 20);
    fetch(1);
    int restarts = 0;
    for (run_once(), commit(); is_busy(); run_once(), commit(), restarts++) {
        stop();
        start(AMPLE);
    }
    assert_true(restarts > 0);
    check_and_end();
}

static size_t changelog_bytes(void) {
    const test_log *log = join_log();
    size_t bytes = 0;
    for (int64_t offset = log->whole_from; offset < log->end; offset++)
        bytes += log->messages[offset].value.size;
    return bytes;
}

static void a_small_commit_logs_only_its_own_records(void **state) {
    (void)state;
    enum { COUNT = 1000, SIZE = 100 };
    begin_left_join(100000);
    for (uint32_t i = 0; i < COUNT; i++) add_input(i % 2, i / 4, i, SIZE);
    start(AMPLE);
    for (int i = 0; i < COUNT; i++) {
        process(1);
        commit();
    }
    assert_in_range(changelog_bytes(), COUNT * SIZE, 2 * COUNT * SIZE);
    check_and_end();
}

static void run_steadily_and_expect_little_to_stay(void) {
    enum { COUNT = 10000, SIZE = 100 };
    int64_t from_ms = rig.inputs[0].timestamp_ms + 1000;
    for (uint32_t i = 0; i < COUNT; i++) add_input(i % 2, i / 3, from_ms + 20 * (int64_t)i, SIZE);
    while (rig.fetched < rig.input_count) {
        process(50);
        commit();
    }
    assert_in_range(weir_state_measure(join_step()->state).memory_bytes, 1, COUNT * SIZE / 5);
}

static void expiry_frees_the_memory_and_the_changelog(void **state) {
    (void)state;
    begin_left_join(500);
    start(AMPLE);
    run_steadily_and_expect_little_to_stay();
    assert_in_range(changelog_bytes(), 1, 200000);
    check_and_end();
}

/* The run ends just before the first segment expires, so the journal still has every record. A
 * record takes more room in the log than there. */
static void the_log_drops_records_before_their_segment_expires(void **state) {
    (void)state;
    enum { COUNT = 9900, SIZE = 100 };
    begin_left_join(50000);
    for (uint32_t i = 0; i < COUNT; i++) add_input(i % 2, i / 3, 20 * (int64_t)i, SIZE);
    start(AMPLE);
    process_the_rest();
    assert_in_range(weir_state_measure(join_step()->state).memory_bytes, changelog_bytes(),
                    2 * changelog_bytes());
    check_and_end();
}

/* The wall clock is put right, which leaves a stored record far in the future. */
static void a_record_from_the_future_holds_nothing_back(void **state) {
    (void)state;
    begin_left_join(500);
    rig.wall_ms = (int64_t)10 * NOW;
    add_input(LEFT, 1 << 20, 1000, 20);
    add_input(RIGHT, 1 << 21, 1000, 20);
    add_input(LEFT, 1 << 22, (int64_t)9 * NOW, 20);
    start(AMPLE);
    for (int i = 0; i < 3; i++) {
        process(1);
        commit();
    }
    assert_int_equal(rig.committed.counts[1], 1);
    stop();
    lose_the_disk();
    rig.wall_ms = NOW;
    start(AMPLE);
    run_steadily_and_expect_little_to_stay();
    /* Every left record of the steady run has a partner, and the first is not sent again. */
    assert_int_equal(rig.committed.counts[1], 1);
    assert_int_equal(join_step()->counts.reasons[WEIR_REASON_LATE], 0);
    end();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_runs_give_what_a_naive_join_gives),
        cmocka_unit_test(a_log_many_times_the_new_budget_moves_to_the_overflow),
        cmocka_unit_test(records_of_one_timestamp_close_once_across_restarts),
        cmocka_unit_test(a_small_commit_logs_only_its_own_records),
        cmocka_unit_test(expiry_frees_the_memory_and_the_changelog),
        cmocka_unit_test(the_log_drops_records_before_their_segment_expires),
        cmocka_unit_test(a_record_from_the_future_holds_nothing_back)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
