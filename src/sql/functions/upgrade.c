#include "sql/functions/upgrade.h"

#include "sql/functions/moments.h"

#include <math.h>
#include <weir/aggregate.h>

/* ---- Sums and means ---- */

/* The part of a SUM, an AVG or a STDDEV_SAMPLE. Only integers were averaged exactly. */
typedef struct old_total {
    int64_t count;
    union {
        weir_decimal exact;
        struct {
            double real;
            double squares; /* of the distances from the mean */
        };
    };
} old_total;

/* `number` times 10^`exponent`, as the nearest whole number if `whole`. */
static void scaled(weir_exact *out, double number, int64_t exponent, bool whole) {
    long double product = number * powl(10, (long double)exponent);
    if (whole && fabsl(product) < 0x1p126L)
        weir_exact_of_integer(out, (weir_decimal)roundl(product));
    else
        weir_exact_of_double(out, isfinite((double)product) ? (double)product : 0);
}

/* The old totals were rounded, and the new ones start from them as they are. */
static void convert_doubles(const weir_expr *call, const old_total *old, weir_moments *out) {
    const weir_type *type = call->args[0]->type;
    int infinite = old->real > 0 ? WEIR_ABOVE_ALL : WEIR_BELOW_ALL;
    bool has_squares = weir_variant_of(call) == WEIR_DEVIATION;
    if (!isfinite(old->real) || (has_squares && !isfinite(old->squares))) {
        /* The sum of the other values is lost, so no subtraction may make this group finite. */
        out->counts[isinf(old->real) ? infinite : WEIR_NANS] = INT64_MAX / 4;
        return;
    }
    scaled(&out->sum, old->real, type->scale, type->kind != WEIR_TYPE_DOUBLE);
    if (!has_squares || old->count <= 0) return;
    weir_exact distances;
    scaled(&distances, old->squares, 2 * (int64_t)type->scale, false);
    weir_exact_multiply(&out->squares, &out->sum, &out->sum);
    weir_exact_divide(&out->squares, (uint64_t)old->count);
    /* A quotient this fine could not be stored, and is far below the least double. */
    if (out->squares.low < -WEIR_EXACT_REACH) weir_exact_of_integer(&out->squares, 0);
    weir_exact_add(&out->squares, &distances, 1);
}

static bool upgrade_total(const weir_expr *call, weir_bytes part, weir_text *out) {
    old_total old;
    if (part.size != sizeof old) return weir_part_damaged(out->scratch);
    memcpy(&old, part.data, sizeof old);
    weir_moments moments = {.counts[WEIR_VALUES] = old.count};
    if (weir_variant_of(call) == WEIR_AVERAGE && call->args[0]->type->kind == WEIR_TYPE_BIGINT)
        weir_exact_of_integer(&moments.sum, old.exact);
    else
        convert_doubles(call, &old, &moments);
    uint8_t *at = weir_text_reserve(out, weir_moments_size(&moments));
    if (!at) return false;
    weir_moments_store(&moments, at);
    out->size += weir_moments_size(&moments);
    return true;
}

/* ---- COUNT_DISTINCT ----
 * It kept the sorted hashes of up to 4,096 values, and those go on being counted exactly. Past that
 * it kept a HyperLogLog sketch, from which no exact count can be had. A sketch is known by its odd
 * size: a u16 for each rank, saying how many registers have it, the registers, and a zero byte. */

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
    return (uint64_t)weir_slot_load(WEIR_TYPE_BIGINT, hashes.data + index * HASH_SIZE).integer;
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

bool weir_part_upgrade(const weir_expr *call, weir_bytes old, weir_text *out) {
    if (weir_fold_of(call) == &weir_moments_fold) return upgrade_total(call, old, out);
    if (weir_fold_of(call) == &weir_distinct_fold) {
        if (old.size % HASH_SIZE && old.size != SKETCH_SIZE) return weir_part_damaged(out->scratch);
        weir_text_add(out, &(int64_t){count_of(old)}, COUNT_SIZE);
    }
    weir_text_add(out, old.data, old.size);
    return !out->failed;
}
