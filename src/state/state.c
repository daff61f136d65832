#include "base/error.h"
#include "state/internal.h"

enum { MAX_POOL_PARTS = UINT16_MAX + 1 };

static size_t state_size(const weir_state_spec *spec) {
    return sizeof(weir_state) + spec->part_count * sizeof(weir_kv);
}

static weir_status add_numbers(weir_kv_pool *pool) {
    if (pool->part_capacity == MAX_POOL_PARTS)
        return weir_fail(&pool->error, WEIR_INVALID,
                         "one thread cannot hold more than %d parts of states; use more threads or "
                         "instances, or fewer partitions",
                         MAX_POOL_PARTS);
    size_t capacity = pool->part_capacity ? 2 * pool->part_capacity : 16;
    weir_kv **parts = weir_allocator_resize(&pool->allocator, pool->parts,
                                            pool->part_capacity * sizeof(weir_kv *),
                                            capacity * sizeof(weir_kv *));
    if (!parts) return WEIR_NO_MEMORY;
    for (size_t i = pool->part_capacity; i < capacity; i++) parts[i] = NULL;
    pool->parts = parts;
    pool->part_capacity = capacity;
    return WEIR_OK;
}

static weir_status reserve_numbers(weir_kv_pool *pool, size_t count) {
    while (pool->part_capacity - pool->part_count < count) WEIR_TRY(add_numbers(pool));
    return WEIR_OK;
}

/* Until it is bound, every part is scratch. */
static void open_part(weir_state *state, size_t index, uint64_t scratch_number) {
    weir_kv_pool *pool = state->pool;
    size_t number = pool->part_count++;
    while (pool->parts[number]) number = (number + 1) % pool->part_capacity;
    weir_kv *kv = pool->parts[number] = &state->parts[index];
    *kv = (weir_kv){.pool = pool,
                    .state = state,
                    .spec = state->spec->parts[index],
                    .number = (uint16_t)number,
                    .max_entry_bytes = SIZE_MAX};
    weir_index_init(&kv->index, &kv->spec, &pool->allocator, &pool->unsorted);
    weir_put_keyspace(kv->keyspace, WEIR_KEYSPACE_SCRATCH, scratch_number, index);
    weir_spilled_release(kv);
}

weir_status weir_state_open(weir_kv_pool *pool, const weir_state_spec *spec, int32_t partition,
                            weir_state **out) {
    *out = NULL;
    WEIR_TRY(weir_kv_pool_check(pool, reserve_numbers(pool, spec->part_count)));
    weir_state *state = weir_allocator_resize(&pool->allocator, NULL, 0, state_size(spec));
    if (!state) return weir_kv_pool_explain(pool, WEIR_NO_MEMORY);
    *state = (weir_state){.pool = pool, .spec = spec, .partition = partition};
    weir_checkpoint_clear(state);
    uint64_t number = pool->logged ? weir_disk_scratch_number(pool->disk) : pool->scratch_count++;
    for (size_t i = 0; i < spec->part_count; i++) open_part(state, i, number);
    TAILQ_INSERT_TAIL(&pool->states, state, in_pool);
    *out = state;
    return WEIR_OK;
}

/* The disk remembers a failed write, so one here is reported by the next call that needs it. */
void weir_state_close(weir_state *state) {
    if (!state) return;
    weir_kv_pool *pool = state->pool;
    /* Its next owner must see all that it wrote. Landing is left to the pool, as it ends loans. */
    if (state->in_flight && pool->in_flight) weir_disk_await(pool->disk, &pool->batch);
    TAILQ_REMOVE(&pool->states, state, in_pool);
    for (size_t i = 0; i < state->spec->part_count; i++) {
        weir_kv *kv = &state->parts[i];
        if (!kv->logged) (void)weir_spilled_erase(kv);
        weir_kv_clear(kv);
        pool->parts[kv->number] = NULL;
        pool->part_count--;
    }
    if (state->changelog) weir_disk_unclaim(pool->disk, &state->claim);
    weir_checkpoint_clear(state);
    pool->open_bytes -= state->open_bytes;
    (void)weir_allocator_resize(&pool->allocator, state, state_size(state->spec), 0);
}

weir_kv *weir_state_part(weir_state *state, size_t index) {
    return &state->parts[index];
}

weir_state_figures weir_state_measure(const weir_state *state) {
    weir_state_figures figures = {0};
    for (const weir_kv *kv = state->parts; kv < state->parts + state->spec->part_count; kv++) {
        figures.entries += kv->entries;
        figures.memory_bytes += kv->bytes;
        figures.disk_bytes += weir_spilled_measure(kv);
        figures.spilled = figures.spilled || kv->is_cold;
    }
    return figures;
}
