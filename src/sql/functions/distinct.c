/* COUNT_DISTINCT keeps the sorted 64-bit hashes of its values. Past EXACT_LIMIT of them it turns
 * into a HyperLogLog sketch, so that its state stays bounded. A sketch is known by its odd size: a
 * u16 for each rank, saying how many registers have it, then the registers, then a zero byte. */
#include "sql/functions/fold.h"

#include <math.h>
#include <xxhash.h>

enum {
    EXACT_LIMIT = 4096,
    INDEX_BITS = 14,
    REGISTERS = 1 << INDEX_BITS,
    TOP_RANK = 64 - INDEX_BITS + 1,
    TALLY_SIZE = 2 * (TOP_RANK + 1),
    SKETCH_SIZE = TALLY_SIZE + REGISTERS + 1
};

static uint64_t hash_at(const uint8_t *hashes, size_t index) {
    return (uint64_t)weir_slot_load(WEIR_TYPE_BIGINT, hashes + index * sizeof(uint64_t)).integer;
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

static bool make_sketch(weir_part *part) {
    uint8_t sketch[SKETCH_SIZE] = {0};
    change_tally(sketch, 0, REGISTERS);
    for (size_t i = 0; i < part->size / sizeof(uint64_t); i++)
        sketch_hash(sketch, hash_at(part->data, i));
    uint8_t *at = weir_part_splice(part, 0, part->size, sizeof sketch);
    return at && memcpy(at, sketch, sizeof sketch);
}

static bool add_hash(weir_part *part, uint64_t hash) {
    if (part->size == SKETCH_SIZE) {
        sketch_hash(part->data, hash);
        return true;
    }
    size_t count = part->size / sizeof hash;
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (hash_at(part->data, middle) == hash) return true;
        if (hash_at(part->data, middle) < hash)
            low = middle + 1;
        else
            high = middle;
    }
    uint8_t *at = weir_part_splice(part, low * sizeof hash, 0, sizeof hash);
    return at && memcpy(at, &hash, sizeof hash) && (count < EXACT_LIMIT || make_sketch(part));
}

static bool add(weir_part *part, const weir_value *args) {
    const weir_type *type = part->call->args[0]->type;
    weir_value value = args[0];
    if (value.is_null) return true;
    if (type->kind == WEIR_TYPE_DOUBLE && isnan(value.real)) value.integer = WEIR_NAN_BITS;
    weir_bytes bytes = weir_value_bytes(type, &value);
    return add_hash(part, XXH3_64bits(bytes.data, bytes.size));
}

static bool merge(weir_part *part, weir_bytes other) {
    if (other.size != SKETCH_SIZE) {
        for (size_t i = 0; i < other.size / sizeof(uint64_t); i++)
            if (!add_hash(part, hash_at(other.data, i))) return false;
        return true;
    }
    if (part->size != SKETCH_SIZE && !make_sketch(part)) return false;
    for (size_t i = 0; i < REGISTERS; i++)
        raise_register(part->data, i, other.data[TALLY_SIZE + i]);
    return true;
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

static bool result(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out) {
    (void)call;
    if (part.size == SKETCH_SIZE)
        return weir_give(out, weir_integer_value(llround(
                                  fmin(fmax(estimate(part.data), EXACT_LIMIT + 1), 0x1p62))));
    *out = weir_integer_value((int64_t)(part.size / sizeof(uint64_t)));
    return part.size % sizeof(uint64_t) == 0 || weir_part_damaged(scratch);
}

static const weir_fold distinct = {.add = add, .merge = merge, .result = result};

const weir_function weir_distinct_functions[] = {
    {"COUNT_DISTINCT", "T value", "BIGINT", .fold = &distinct,
     .summary = "How many different values there are. Exact up to 4,096; above that it is an "
                "estimate, typically within 1%."},
    {0}};
