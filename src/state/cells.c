#include "state/cells.h"

enum { MIN_CAPACITY = 8, SPLIT_CAPACITY = 8192, MAX_BITS = 18, PREFETCH_AHEAD = 12 };

static size_t shard_count(const weir_cells *table) {
    return table->shards ? (size_t)1 << table->bits : 0;
}

static bool holds(uint32_t capacity, uint32_t count) {
    return count <= capacity / 4 * 3;
}

static void place(weir_shard *shard, weir_cell cell) {
    uint32_t at = cell.hash;
    while (shard->cells[at & (shard->capacity - 1)].item) at++;
    shard->cells[at & (shard->capacity - 1)] = cell;
    shard->count++;
}

static void release_shard(weir_shard *shard, weir_stock *stock) {
    weir_stock_give(stock, shard->cells, shard->capacity * sizeof(weir_cell));
    *shard = (weir_shard){0};
}

static bool make_shard(weir_shard *shard, weir_stock *stock, uint32_t count) {
    uint32_t capacity = MIN_CAPACITY;
    while (!holds(capacity, count)) capacity *= 2;
    weir_cell *cells = weir_stock_take(stock, capacity * sizeof *cells);
    if (!cells) return false;
    memset(cells, 0, capacity * sizeof *cells);
    *shard = (weir_shard){cells, capacity, 0};
    return true;
}

static bool resize(weir_shard *shard, weir_stock *stock, uint32_t count) {
    weir_shard resized;
    if (!make_shard(&resized, stock, count)) return false;
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->cells[i].item) place(&resized, shard->cells[i]);
    release_shard(shard, stock);
    *shard = resized;
    return true;
}

/* Deals a shard's cells to two by one bit of their hash. If memory is short, the first takes them
 * all: lookups then miss, but the failure is fatal and the table can still be released. */
static bool halve(weir_shard *shard, weir_shard *halves, weir_stock *stock, unsigned bit) {
    uint32_t upper = 0;
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->cells[i].item) upper += (shard->cells[i].hash >> bit) & 1;
    halves[0] = halves[1] = (weir_shard){0};
    if (!make_shard(&halves[0], stock, shard->count - upper) ||
        !make_shard(&halves[1], stock, upper)) {
        release_shard(&halves[0], stock);
        halves[0] = *shard;
        return false;
    }
    for (uint32_t i = 0; i < shard->capacity; i++)
        if (shard->cells[i].item)
            place(&halves[(shard->cells[i].hash >> bit) & 1], shard->cells[i]);
    release_shard(shard, stock);
    return true;
}

static bool split(weir_cells *table, weir_stock *stock) {
    size_t count = shard_count(table);
    weir_shard *shards = weir_stock_take(stock, 2 * count * sizeof *shards);
    if (!shards) return false;
    bool whole = true;
    for (size_t i = 0; i < count; i++)
        if (!halve(&table->shards[i], &shards[2 * i], stock, 31 - table->bits)) whole = false;
    if (table->bits) weir_stock_give(stock, table->shards, count * sizeof *shards);
    table->shards = shards;
    table->bits++;
    return whole;
}

static bool make_room(weir_cells *table, weir_stock *stock, uint32_t hash) {
    if (!table->shards) table->shards = &table->first;
    weir_shard *shard = weir_shard_of(table, hash);
    /* The average decides, so that keys which crowd one shard cannot multiply the others. */
    bool crowded = table->count >> table->bits > SPLIT_CAPACITY / 2;
    if (shard->capacity >= SPLIT_CAPACITY && crowded && table->bits < MAX_BITS) {
        if (!split(table, stock)) return false;
        shard = weir_shard_of(table, hash);
    }
    return holds(shard->capacity, shard->count + 1) || resize(shard, stock, shard->count + 1);
}

weir_status weir_cells_add(weir_cells *table, weir_stock *stock, weir_item *item, uint32_t hash) {
    weir_shard *shard = table->shards ? weir_shard_of(table, hash) : NULL;
    if (WEIR_RARE(!shard || !holds(shard->capacity, shard->count + 1))) {
        if (!make_room(table, stock, hash)) return WEIR_NO_MEMORY;
        shard = weir_shard_of(table, hash);
    }
    place(shard, (weir_cell){item, hash});
    table->count++;
    return WEIR_OK;
}

void weir_cells_remove(weir_cells *table, weir_stock *stock, weir_cell *cell) {
    weir_shard *shard = weir_shard_of(table, cell->hash);
    uint32_t mask = shard->capacity - 1;
    uint32_t gap = (uint32_t)(cell - shard->cells);
    /* Later cells of the run move back, unless that would put them before their home. */
    for (uint32_t at = (gap + 1) & mask; shard->cells[at].item; at = (at + 1) & mask) {
        if (((at - shard->cells[at].hash) & mask) < ((at - gap) & mask)) continue;
        shard->cells[gap] = shard->cells[at];
        gap = at;
    }
    shard->cells[gap].item = NULL;
    shard->count--;
    table->count--;
    if (shard->capacity > MIN_CAPACITY && shard->count < shard->capacity / 8)
        (void)resize(shard, stock, 2 * shard->count); /* if it fails, the shard only stays large */
}

void weir_cells_visit(const weir_cells *table, weir_item_fn visit, void *user) {
    for (size_t s = 0; s < shard_count(table); s++) {
        const weir_shard *shard = &table->shards[s];
        for (uint32_t i = 0; i < shard->capacity; i++) {
            const weir_item *ahead =
                shard->cells[(i + PREFETCH_AHEAD) & (shard->capacity - 1)].item;
            if (ahead) __builtin_prefetch(ahead);
            if (shard->cells[i].item) visit(user, shard->cells[i].item);
        }
    }
}

void weir_cells_release(weir_cells *table, weir_stock *stock) {
    for (size_t i = 0; i < shard_count(table); i++) release_shard(&table->shards[i], stock);
    if (table->bits) weir_stock_give(stock, table->shards, shard_count(table) * sizeof(weir_shard));
    *table = (weir_cells){0};
}
