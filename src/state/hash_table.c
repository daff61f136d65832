#include "state/hash_table.h"

enum { MIN_CAPACITY = 8, SPLIT_CAPACITY = 8192, MAX_BITS = 18, PREFETCH_AHEAD = 12 };

static size_t shard_count(const weir_hash_table *table) {
    return table->shards ? (size_t)1 << table->bits : 0;
}

static bool holds(uint32_t capacity, uint32_t count) {
    return count <= capacity / 4 * 3;
}

static void place(weir_shard *shard, weir_bucket bucket) {
    uint32_t at = bucket.hash;
    while (shard->buckets[at & (shard->capacity - 1)].item) at++;
    shard->buckets[at & (shard->capacity - 1)] = bucket;
    shard->count++;
}

static void release_shard(weir_shard *shard, weir_allocator *allocator) {
    weir_allocator_free(allocator, shard->buckets, shard->capacity * sizeof(weir_bucket));
    *shard = (weir_shard){0};
}

static bool make_shard(weir_shard *shard, weir_allocator *allocator, uint32_t count) {
    uint32_t capacity = MIN_CAPACITY;
    while (!holds(capacity, count)) capacity *= 2;
    weir_bucket *buckets = weir_allocator_alloc(allocator, capacity * sizeof *buckets);
    if (!buckets) return false;
    memset(buckets, 0, capacity * sizeof *buckets);
    *shard = (weir_shard){buckets, capacity, 0};
    return true;
}

static bool resize(weir_shard *shard, weir_allocator *allocator, uint32_t count) {
    weir_shard resized;
    if (!make_shard(&resized, allocator, count)) return false;
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->buckets[i].item) place(&resized, shard->buckets[i]);
    release_shard(shard, allocator);
    *shard = resized;
    return true;
}

/* Divides a shard's items between two new shards, by one bit of their hash. If memory is short, the
 * first half takes them all. Lookups then miss, but the failure is fatal to the task anyway, and
 * the table can still be released. */
static bool halve(weir_shard *shard, weir_shard *halves, weir_allocator *allocator, unsigned bit) {
    uint32_t upper = 0;
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->buckets[i].item) upper += (shard->buckets[i].hash >> bit) & 1;
    halves[0] = halves[1] = (weir_shard){0};
    /* The table is growing, so a half that only just held its items would be resized at once. */
    uint32_t room = shard->count / 8;
    if (!make_shard(&halves[0], allocator, shard->count - upper + room) ||
        !make_shard(&halves[1], allocator, upper + room)) {
        release_shard(&halves[0], allocator);
        halves[0] = *shard;
        return false;
    }
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->buckets[i].item)
            place(&halves[(shard->buckets[i].hash >> bit) & 1], shard->buckets[i]);
    release_shard(shard, allocator);
    return true;
}

static bool split(weir_hash_table *table, weir_allocator *allocator) {
    size_t count = shard_count(table);
    weir_shard *shards = weir_allocator_alloc(allocator, 2 * count * sizeof *shards);
    if (!shards) return false;
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        if (!halve(&table->shards[i], &shards[2 * i], allocator, 31 - table->bits)) whole = false;
    if (table->bits) weir_allocator_free(allocator, table->shards, count * sizeof *shards);
    table->shards = shards;
    table->bits++;
    return whole;
}

static bool make_room(weir_hash_table *table, weir_allocator *allocator, uint32_t hash) {
    if (!table->shards) table->shards = &table->first;
    weir_shard *shard = weir_shard_of(table, hash);
    /* Splitting doubles the number of shards, so it goes by their average load. Otherwise keys that
     * crowd into one shard could multiply all the others. */
    bool crowded = table->count >> table->bits > SPLIT_CAPACITY / 2;
    if (shard->capacity >= SPLIT_CAPACITY && crowded && table->bits < MAX_BITS) {
        if (!split(table, allocator)) return false;
        shard = weir_shard_of(table, hash);
    }
    return holds(shard->capacity, shard->count + 1) || resize(shard, allocator, shard->count + 1);
}

weir_status weir_hash_table_add(weir_hash_table *table, weir_allocator *allocator, weir_item *item,
                                uint32_t hash) {
    weir_shard *shard = table->shards ? weir_shard_of(table, hash) : NULL;
    if (WEIR_RARE(!shard || !holds(shard->capacity, shard->count + 1))) {
        if (!make_room(table, allocator, hash)) return WEIR_NO_MEMORY;
        shard = weir_shard_of(table, hash);
    }
    place(shard, (weir_bucket){item, hash});
    table->count++;
    return WEIR_OK;
}

void weir_hash_table_remove(weir_hash_table *table, weir_allocator *allocator,
                            weir_bucket *bucket) {
    weir_shard *shard = weir_shard_of(table, bucket->hash);
    uint32_t mask = shard->capacity - 1;
    uint32_t gap = (uint32_t)(bucket - shard->buckets);
    /* Fills the gap by moving back later buckets of the same run, except those that would then lie
     * before the bucket where their probe starts. */
    for (uint32_t at = (gap + 1) & mask; shard->buckets[at].item; at = (at + 1) & mask) {
        if (((at - shard->buckets[at].hash) & mask) < ((at - gap) & mask)) continue;
        shard->buckets[gap] = shard->buckets[at];
        gap = at;
    }
    shard->buckets[gap].item = NULL;
    shard->count--;
    table->count--;
    if (shard->capacity > MIN_CAPACITY && shard->count < shard->capacity / 8)
        (void)resize(shard, allocator,
                     2 * shard->count); /* if it fails, the shard only stays large */
}

void weir_hash_table_visit(const weir_hash_table *table, weir_item_fn visit, void *user) {
    for (size_t s = 0; s < shard_count(table); s++) {
        const weir_shard *shard = &table->shards[s];
        for (uint32_t i = 0; i < shard->capacity; i++) {
            const weir_item *ahead =
                shard->buckets[(i + PREFETCH_AHEAD) & (shard->capacity - 1)].item;
            if (ahead) __builtin_prefetch(ahead);
            if (shard->buckets[i].item) visit(user, shard->buckets[i].item);
        }
    }
}

void weir_hash_table_release(weir_hash_table *table, weir_allocator *allocator) {
    for (size_t i = 0; i < shard_count(table); i++) release_shard(&table->shards[i], allocator);
    if (table->bits)
        weir_allocator_free(allocator, table->shards, shard_count(table) * sizeof(weir_shard));
    *table = (weir_hash_table){0};
}
