/* Carries on from a COUNT_DISTINCT that release 0.1 stored; upgrade.h declares these functions.
 *
 * That release kept the sorted hashes of up to 4,096 values, and those go on being counted exactly.
 * Past that it kept a HyperLogLog sketch, from which no exact count can be had. A sketch is known
 * by its odd size: a u16 for each rank, saying how many registers have it, then the registers, and
 * a zero byte. */
#include "sql/functions/upgrade.h"

#include <math.h>
#include <weir/aggregate.h>

enum {
    COUNT_SIZE = sizeof(int64_t),
    HASH_SIZE = sizeof(uint64_t),
    MOST_HASHES = 4096,
    INDEX_BITS = 14,
    REGISTERS = 1 << INDEX_BITS,
    TOP_RANK = 64 - INDEX_BITS + 1,
    TALLY_SIZE = 2 * (TOP_RANK + 1),
    SKETCH_SIZE = TALLY_SIZE + REGISTERS + 1
};

static weir_bytes kept_by(const weir_part *part) {
    return weir_bytes_of(part->data + COUNT_SIZE, part->size - COUNT_SIZE);
}

static uint64_t hash_at(weir_bytes hashes, size_t index) {
    return (uint64_t)weir_place_load(WEIR_TYPE_BIGINT, hashes.data + index * HASH_SIZE).integer;
}

static uint16_t tally_of(const uint8_t *sketch, size_t rank) {
    return (uint16_t)(sketch[2 * rank] | sketch[2 * rank + 1] << 8);
}

static void change_tally(uint8_t *sketch, size_t rank, int by) {
    memcpy(sketch + 2 * rank, &(uint16_t){(uint16_t)(tally_of(sketch, rank) + by)}, 2);
}

static void raise_register(uint8_t *sketch, size_t index, uint8_t rank) {
    uint8_t *held = sketch + TALLY_SIZE + index;
    if (rank <= *held || rank > TOP_RANK) return;
    change_tally(sketch, *held, -1);
    change_tally(sketch, rank, 1);
    *held = rank;
}

static void sketch_hash(uint8_t *sketch, uint64_t hash) {
    uint64_t rest = hash << INDEX_BITS;
    raise_register(sketch, hash >> (64 - INDEX_BITS),
                   (uint8_t)(rest ? __builtin_clzll(rest) + 1 : TOP_RANK));
}

/* Ertl's estimator (arXiv:1702.01284), less its term for counts near 2^64. */
static double estimate(const uint8_t *sketch) {
    double sum = 0;
    for (size_t rank = TOP_RANK; rank > 0; rank--) sum = (sum + tally_of(sketch, rank)) / 2;
    double empty = (double)tally_of(sketch, 0) / REGISTERS;
    double correction = empty;
    for (int doubling = 0; doubling < 32; doubling++) {
        empty *= empty;
        correction += ldexp(empty, doubling);
    }
    return (double)REGISTERS * REGISTERS / (2 * M_LN2) / (sum + REGISTERS * correction);
}

static int64_t count_of(weir_bytes kept) {
    if (kept.size != SKETCH_SIZE) return (int64_t)(kept.size / HASH_SIZE);
    return llround(fmin(fmax(estimate(kept.data), MOST_HASHES + 1), 0x1p62));
}

int64_t weir_old_distinct_count(const weir_part *part) {
    return count_of(kept_by(part));
}

/* The index of the first hash that is not below this one. */
static size_t place_of(weir_bytes hashes, uint64_t hash) {
    size_t low = 0;
    for (size_t high = hashes.size / HASH_SIZE; low < high;) {
        size_t middle = (low + high) / 2;
        if (hash_at(hashes, middle) < hash)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool weir_old_distinct_takes(weir_part *part, uint64_t hash) {
    weir_bytes kept = kept_by(part);
    if (kept.size == SKETCH_SIZE) {
        sketch_hash(part->data + COUNT_SIZE, hash);
        return true;
    }
    size_t place = place_of(kept, hash);
    return place < kept.size / HASH_SIZE && hash_at(kept, place) == hash;
}

/* The other session's set may hold a value that this one has as a hash, and it must count once. */
static bool unite_hashes(weir_part *part, weir_bytes a, weir_bytes b, weir_text *out) {
    size_t a_count = a.size / HASH_SIZE;
    size_t b_count = b.size / HASH_SIZE;
    for (size_t i = 0, j = 0; i < a_count || j < b_count;) {
        bool from_a = j == b_count || (i < a_count && hash_at(a, i) <= hash_at(b, j));
        uint64_t hash = from_a ? hash_at(a, i++) : hash_at(b, j++);
        j += from_a && j < b_count && hash_at(b, j) == hash;
        weir_bytes start = weir_bytes_of(&hash, HASH_SIZE);
        if (!weir_aggregate_set_has(part->state, part->call->index, &start))
            weir_text_add(out, &hash, HASH_SIZE);
    }
    return !out->failed;
}

static bool unite_with_sketch(weir_bytes sketch, weir_bytes other, weir_text *out) {
    weir_text_add(out, sketch.data, sketch.size);
    if (out->failed) return false;
    if (other.size == SKETCH_SIZE)
        for (size_t i = 0; i < REGISTERS; i++)
            raise_register(out->data, i, other.data[TALLY_SIZE + i]);
    else
        for (size_t i = 0; i < other.size / HASH_SIZE; i++)
            sketch_hash(out->data, hash_at(other, i));
    return true;
}

bool weir_old_distinct_merge(weir_part *part, weir_bytes other) {
    weir_bytes own = kept_by(part);
    weir_bytes added = weir_bytes_after(other, COUNT_SIZE);
    weir_text united = weir_text_on(&part->eval->scratch);
    bool is_made = own.size == SKETCH_SIZE     ? unite_with_sketch(own, added, &united)
                   : added.size == SKETCH_SIZE ? unite_with_sketch(added, own, &united)
                                               : unite_hashes(part, own, added, &united);
    uint8_t *at = is_made ? weir_part_splice(part, COUNT_SIZE, own.size, united.size) : NULL;
    return at && memcpy(at, weir_text_bytes(&united).data, united.size);
}

bool weir_old_distinct_upgrade(weir_bytes old, weir_text *out) {
    if (old.size % HASH_SIZE && old.size != SKETCH_SIZE) return weir_part_damaged(out->scratch);
    weir_text_add(out, &(int64_t){count_of(old)}, COUNT_SIZE);
    weir_text_add(out, old.data, old.size);
    return !out->failed;
}
