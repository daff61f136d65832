/* Opens and closes the states of a pool, and gives each of their parts a number in it. */
#include "base/error.h"
#include "state/checkpoint.h"
#include "state/internal.h"

enum { MAX_POOL_PARTS = UINT16_MAX + 1 };

static size_t state_size(const weir_state_spec *spec) {
    return sizeof(weir_state) + spec->part_count * sizeof(weir_kv);
}

static weir_status add_numbers(weir_kv_pool *pool) {
    if (pool->parts.capacity == MAX_POOL_PARTS)
        return weir_fail(&pool->error, WEIR_INVALID,
                         "one thread cannot hold more than %d parts of states; use more threads or "
                         "instances, or fewer partitions",
                         MAX_POOL_PARTS);
    size_t capacity = pool->parts.capacity ? 2 * pool->parts.capacity : 16;
    weir_kv **parts = weir_allocator_resize(&pool->allocator, pool->parts.by_number,
                                            pool->parts.capacity * sizeof(weir_kv *),
                                            capacity * sizeof(weir_kv *));
    if (!parts) return WEIR_NO_MEMORY;
    for (size_t i = pool->parts.capacity; i < capacity; i++) parts[i] = NULL;
    pool->parts.by_number = parts;
    pool->parts.capacity = capacity;
    return WEIR_OK;
}

static weir_status reserve_numbers(weir_kv_pool *pool, size_t count) {
    while (pool->parts.capacity - pool->parts.count < count) WEIR_TRY(add_numbers(pool));
    return WEIR_OK;
}

/* Every part starts in a scratch keyspace. weir_state_bind moves the logged ones to the keyspace of
 * their changelog partition. */
static void open_part(weir_state *state, size_t index, uint64_t scratch_number) {
    weir_kv_pool *pool = state->pool;
    size_t number = pool->parts.count++;
    while (pool->parts.by_number[number]) number = (number + 1) % pool->parts.capacity;
    weir_kv *kv = pool->parts.by_number[number] = &state->parts[index];
    weir_kv_init(state, index, (uint16_t)number);
    weir_spilled_set_keyspace(kv, WEIR_KEYSPACE_SCRATCH, scratch_number, index);
}

weir_status weir_state_open(weir_kv_pool *pool, const weir_state_spec *spec, int32_t partition,
                            weir_state **out) {
    *out = NULL;
    WEIR_TRY(weir_kv_pool_check(pool, reserve_numbers(pool, spec->part_count)));
    weir_state *state = weir_allocator_resize(&pool->allocator, NULL, 0, state_size(spec));
    if (!state) return weir_kv_pool_explain(pool, WEIR_NO_MEMORY);
    *state = (weir_state){.pool = pool, .spec = spec, .partition = partition};
    weir_checkpoint_clear(state);
    uint64_t number =
        pool->logged ? weir_disk_scratch_number(pool->disk) : pool->parts.next_scratch_number++;
    for (size_t i = 0; i < spec->part_count; i++) open_part(state, i, number);
    weir_writeback_add_state(state);
    *out = state;
    return WEIR_OK;
}

/* Erasing a scratch part may fail. The disk remembers that (D2), so the next call that needs the
 * disk reports it. */
void weir_state_close(weir_state *state) {
    if (!state) return;
    weir_kv_pool *pool = state->pool;
    weir_writeback_remove_state(state);
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        assert(!kv->step_bytes);
        if (!kv->logged) (void)weir_spilled_erase(kv);
        weir_kv_clear(kv);
        pool->parts.by_number[kv->number] = NULL;
        pool->parts.count--;
    }
    if (state->changelog) weir_disk_unclaim(pool->disk, &state->claim);
    weir_checkpoint_clear(state);
    weir_uncommitted_clear(state);
    (void)weir_allocator_resize(&pool->allocator, state, state_size(state->spec), 0);
}

weir_kv *weir_state_part(weir_state *state, size_t index) {
    return &state->parts[index];
}

weir_state_figures weir_state_measure(const weir_state *state) {
    weir_state_figures figures = {.disk_bytes = state->stash.bytes};
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++) {
        figures.entries += kv->entries;
        figures.memory_bytes += kv->bytes + kv->step_bytes;
        figures.disk_bytes += weir_spilled_measure(kv);
        figures.spilled = figures.spilled || kv->spilled.any;
    }
    return figures;
}
