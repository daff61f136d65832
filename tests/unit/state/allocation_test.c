/* Fails each allocation in turn. This file stands in for base/heap.c when it is linked. */
#include "state_rig.h"
#include "support/ramdisk.h"

static size_t calls;
static size_t first_refused = SIZE_MAX;
static size_t refusals;

void weir_heap_init(weir_heap *heap, size_t limit_bytes) {
    *heap = (weir_heap){.limit_bytes = limit_bytes};
}

size_t weir_heap_used(const weir_heap *heap) {
    return heap->used_bytes;
}

bool weir_heap_charge(weir_heap *heap, size_t size) {
    size_t call = calls++;
    if (call >= first_refused && call - first_refused < refusals) return false;
    if (heap) heap->used_bytes += size;
    return true;
}

void weir_heap_refund(weir_heap *heap, size_t size) {
    if (heap) heap->used_bytes -= size;
}

void *weir_heap_realloc(weir_heap *heap, void *block, size_t old_size, size_t new_size) {
    return weir_heap_charge(heap, new_size - old_size) ? realloc(block, new_size) : NULL;
}

void *weir_heap_alloc(weir_heap *heap, size_t size) {
    return weir_heap_realloc(heap, NULL, 0, size);
}

void *weir_heap_zalloc(weir_heap *heap, size_t size) {
    void *block = weir_heap_alloc(heap, size);
    return block ? memset(block, 0, size) : NULL;
}

void weir_heap_free(weir_heap *heap, void *block, size_t size) {
    if (block && heap) heap->used_bytes -= size;
    free(block);
}

enum { PARTS = 4, ROWS = 88 };
static const weir_state_spec spec = {
    "parts", {{0}, {.ordered = true}, {.timed = true}, {.timed = true, .ordered = true}}, PARTS};

static size_t size_of(int64_t id) {
    return 8 + (size_t)id % 5 * 40;
}

static weir_status change(test_worker *w, int64_t id) {
    for (size_t index = 0; index < PARTS; index++) {
        weir_kv *kv = weir_state_part(w->state, index);
        test_key key;
        weir_entry entry;
        WEIR_TRY(test_put(kv, id / 20, id, size_of(id)));
        if (id % 9) continue;
        WEIR_TRY(weir_kv_get(kv, test_key_of(&key, id / 40, id / 2), &entry.value));
        WEIR_TRY(weir_kv_seek(kv, WEIR_AFTER, WEIR_NULL, WEIR_NULL, &entry));
        WEIR_TRY(weir_kv_delete(kv, entry.key));
        WEIR_TRY(weir_kv_seek(kv, WEIR_BEFORE, WEIR_NULL, weir_bytes_of(key.bytes, 8), &entry));
        WEIR_TRY(weir_kv_expire(kv, id / 20 - 2));
    }
    return id % 4 == 3 ? test_worker_commit(w) : WEIR_OK;
}

static weir_status work(test_worker *w) {
    WEIR_TRY(test_worker_open(w, NULL));
    for (int64_t id = 0; id < ROWS; id++) WEIR_TRY(change(w, id));
    assert_true(weir_kv_pool_measure(w->pool).evictions > 0);
    test_worker_close(w);
    WEIR_TRY(test_worker_open(w, NULL));
    WEIR_TRY(test_worker_restore(w));
    return weir_kv_pool_flush(w->pool);
}

static int64_t last_committed_row(const test_log *log) {
    int64_t id = -1;
    for (int64_t offset = 0; offset < log->committed_end; offset++) {
        if (log->messages[offset].key.data[1] != 0) continue;
        for (weir_reader block = weir_reader_of(log->messages[offset].value); block.left;) {
            weir_bytes key = weir_read_sized(&block);
            if (weir_read_sized(&block).data) id = weir_get_i64(key.data + 8);
        }
    }
    return id;
}

/* Whatever failed, a restart has the last row that was committed. */
static void check_recovery(test_worker *w) {
    int64_t id = last_committed_row(&w->log);
    assert_ok(test_worker_open(w, NULL));
    assert_ok(test_worker_restore(w));
    if (id < 0) return;
    for (size_t index = 0; index < PARTS; index++)
        assert_true(test_holds(weir_state_part(w->state, index), id / 20, id, size_of(id)));
}

/* False once the work ends before the refusal. */
static bool refuse_at(size_t first, size_t count) {
    test_worker w = {.spec = &spec,
                     .share_bytes = 32 << 10,
                     .options = {.storage = weir_ramdisk_new(1), .no_thread = true}};
    test_log_init(&w.log, "parts", 1000);
    calls = 0;
    first_refused = first;
    refusals = count;
    weir_status status = work(&w);
    bool refused = calls > first;
    first_refused = SIZE_MAX;
    if (status != WEIR_OK) {
        assert_true(refused);
        assert_int_equal(status, WEIR_NO_MEMORY);
        if (w.pool) assert_int_equal(weir_error_status(weir_kv_pool_error(w.pool)), WEIR_NO_MEMORY);
    }
    test_worker_close(&w);
    check_recovery(&w);
    test_worker_close(&w);
    test_log_release(&w.log);
    weir_ramdisk_free(w.options.storage);
    return refused;
}

/* Two refusals in a row, since a pool frees its spares and tries again. */
static void each_refusal_is_an_error_and_nothing_worse(void **unused) {
    (void)unused;
    size_t first = 0;
    while (refuse_at(first, first % 4 ? 2 : SIZE_MAX)) first++;
    assert_true(first > 200);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_refusal_is_an_error_and_nothing_worse)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
