#include "state/bloom.h"

#include "base/hash.h"
#include "base/times.h"

/* A key sets one bit in each word of one block. A full layer is wrong about once in 200 times. */
enum { WORDS = 8, KEYS_PER_BLOCK = 21, MIN_BLOCKS = 8 };

typedef struct block {
    uint32_t words[WORDS];
} block;

typedef struct weir_bloom_layer {
    struct weir_bloom_layer *older;
    int64_t first_ms;
    int64_t last_ms;
    size_t key_count;
    size_t block_count;
    block blocks[];
} layer;

typedef struct probe {
    uint32_t place;
    uint64_t bits;
} probe;

static probe probe_of(weir_bytes key) {
    uint64_t hash = weir_hash(key, 1);
    uint32_t place = (uint32_t)hash;
    return (probe){place, weir_random_next(&hash)};
}

static size_t block_at(const layer *l, probe p) {
    return (size_t)((uint64_t)p.place * l->block_count >> 32);
}

static uint32_t bit_in(probe p, size_t word) {
    return (uint32_t)1 << (p.bits >> (5 * word) & 31);
}

static bool layer_holds(const layer *l, int64_t time_ms, probe p) {
    if (time_ms < l->first_ms || time_ms > l->last_ms) return false;
    const block *b = &l->blocks[block_at(l, p)];
    uint32_t missing = 0;
    for (size_t i = 0; i < WORDS; i++) missing |= bit_in(p, i) & ~b->words[i];
    return !missing;
}

static bool holds(const weir_bloom *bloom, int64_t time_ms, probe p) {
    if (bloom->has_unknown && time_ms >= bloom->unknown_first_ms &&
        time_ms <= bloom->unknown_last_ms)
        return true;
    for (const layer *l = bloom->newest; l; l = l->older)
        __builtin_prefetch(&l->blocks[block_at(l, p)]);
    for (const layer *l = bloom->newest; l; l = l->older)
        if (layer_holds(l, time_ms, p)) return true;
    return false;
}

bool weir_bloom_may_hold(const weir_bloom *bloom, int64_t time_ms, weir_bytes key) {
    return holds(bloom, time_ms, probe_of(key));
}

static size_t layer_bytes(size_t block_count) {
    return sizeof(layer) + block_count * sizeof(block);
}

/* A new layer is as large as all those together that have not begun to expire. So the layers
 * double, which keeps the chain short. */
static void grow(weir_bloom *bloom, weir_bloom_budget *budget, int64_t time_ms) {
    size_t limit_bytes = budget->allocator->limit_bytes;
    size_t least = limit_bytes / 4096 / sizeof(block) + MIN_BLOCKS;
    size_t most = limit_bytes / 32 / sizeof(block) + MIN_BLOCKS;
    size_t count = 0;
    for (const layer *l = bloom->newest; l; l = l->older)
        if (l->first_ms >= bloom->expired_below_ms) count += l->block_count;
    count = count < least ? least : count;
    count = count > most ? most : count;
    if (budget->used_bytes + layer_bytes(count) > limit_bytes / 3) return;
    layer *made = weir_allocator_resize(budget->allocator, NULL, 0, layer_bytes(count));
    if (!made) return;
    *made = (layer){bloom->newest, time_ms, time_ms, 0, count};
    memset(made->blocks, 0, count * sizeof(block));
    bloom->newest = made;
    budget->used_bytes += layer_bytes(count);
}

/* With no room to grow, the newest layer is overfilled. */
void weir_bloom_add(weir_bloom *bloom, weir_bloom_budget *budget, int64_t time_ms, weir_bytes key) {
    probe p = probe_of(key);
    if (holds(bloom, time_ms, p)) return;
    if (!bloom->newest || bloom->newest->key_count >= bloom->newest->block_count * KEYS_PER_BLOCK)
        grow(bloom, budget, time_ms);
    layer *l = bloom->newest;
    if (!l) {
        weir_bloom_add_all(bloom, time_ms, time_ms);
        return;
    }
    block *b = &l->blocks[block_at(l, p)];
    for (size_t i = 0; i < WORDS; i++) b->words[i] |= bit_in(p, i);
    l->key_count++;
    l->first_ms = weir_min(l->first_ms, time_ms);
    l->last_ms = weir_max(l->last_ms, time_ms);
}

void weir_bloom_add_all(weir_bloom *bloom, int64_t first_ms, int64_t last_ms) {
    if (!bloom->has_unknown || first_ms < bloom->unknown_first_ms)
        bloom->unknown_first_ms = first_ms;
    if (!bloom->has_unknown || last_ms > bloom->unknown_last_ms) bloom->unknown_last_ms = last_ms;
    bloom->has_unknown = true;
}

static void drop(layer **link, weir_bloom_budget *budget) {
    layer *l = *link;
    size_t bytes = layer_bytes(l->block_count);
    *link = l->older;
    budget->used_bytes -= bytes;
    (void)weir_allocator_resize(budget->allocator, l, bytes, 0);
}

void weir_bloom_expire(weir_bloom *bloom, weir_bloom_budget *budget, int64_t time_ms) {
    bloom->expired_below_ms = time_ms;
    if (bloom->unknown_last_ms < time_ms) bloom->has_unknown = false;
    for (layer **link = &bloom->newest; *link;) {
        if ((*link)->last_ms < time_ms)
            drop(link, budget);
        else
            link = &(*link)->older;
    }
}

void weir_bloom_clear(weir_bloom *bloom, weir_bloom_budget *budget) {
    while (bloom->newest) drop(&bloom->newest, budget);
    *bloom = (weir_bloom){0};
}
