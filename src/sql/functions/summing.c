/* The aggregates COUNT, SUM, AVG and STDDEV_SAMPLE, whose state is a few numbers. Adding,
 * subtracting and merging are all one operation: a value counts as a group of one row, and
 * subtracting it adds a group of minus one. */
#include "sql/functions/moments.h"

static bool count_by(weir_part *part, int64_t change) {
    uint64_t count = 0;
    memcpy(&count, part->data, sizeof count);
    count += (uint64_t)change;
    memcpy(part->data, &count, sizeof count);
    return true;
}

static bool count_add(weir_part *part, const weir_value *args) {
    return count_by(part, !part->call->count || !args[0].is_null);
}

static bool count_subtract(weir_part *part, const weir_value *args) {
    return count_by(part, -(!part->call->count || !args[0].is_null));
}

static bool count_merge(weir_part *part, weir_bytes other) {
    return count_by(part, weir_place_load(WEIR_TYPE_BIGINT, other.data).integer);
}

bool weir_count_result(const weir_expr *call, weir_scratch *scratch, weir_bytes part,
                       weir_value *out) {
    (void)scratch;
    return weir_give(out, weir_place_load(call->type->kind, part.data));
}

/* A SUM of integers or decimals, as stored. It is wider than any INT or BIGINT sum can get. */
typedef struct total {
    int64_t count;
    weir_decimal sum;
} total;

static total total_in(const uint8_t *data) {
    total loaded;
    memcpy(&loaded, data, sizeof loaded);
    return loaded;
}

static inline bool check_range(int32_t kind, weir_scratch *scratch, weir_decimal sum) {
    bool fits = kind == WEIR_TYPE_DECIMAL
                    ? weir_decimal_fits(sum, WEIR_DECIMAL_DIGITS)
                    : sum == (int64_t)sum && weir_integer_fits(kind, (int64_t)sum);
    return fits || weir_overflow(scratch, kind);
}

static inline bool combine(weir_part *part, total other, bool must_fit) {
    total both = total_in(part->data);
    int32_t kind = part->call->type->kind;
    both.count = (int64_t)((uint64_t)both.count + (uint64_t)other.count);
    if (__builtin_add_overflow(both.sum, other.sum, &both.sum))
        return weir_overflow(&part->eval->scratch, kind);
    memcpy(part->data, &both, sizeof both);
    return !must_fit || check_range(kind, &part->eval->scratch, both.sum);
}

static inline total total_of(const weir_part *part, const weir_value *value) {
    if (value->is_null) return (total){0, 0};
    return (total){1,
                   part->call->type->kind == WEIR_TYPE_DECIMAL ? value->decimal : value->integer};
}

static bool total_add(weir_part *part, const weir_value *args) {
    return combine(part, total_of(part, args), true);
}

static bool total_subtract(weir_part *part, const weir_value *args) {
    total one = total_of(part, args);
    return combine(part, (total){-one.count, (weir_decimal)(-(weir_magnitude)one.sum)}, false);
}

static bool total_merge(weir_part *part, weir_bytes other) {
    return combine(part, total_in(other.data), false);
}

static bool total_result(const weir_expr *call, weir_scratch *scratch, weir_bytes part,
                         weir_value *out) {
    weir_decimal sum = total_in(part.data).sum;
    return check_range(call->type->kind, scratch, sum) &&
           weir_give(out, weir_place_load(call->type->kind, (const uint8_t *)&sum));
}

static const weir_fold counting = {.least_size = sizeof(int64_t),
                                   .add = count_add,
                                   .subtract = count_subtract,
                                   .merge = count_merge,
                                   .result = weir_count_result};
static const weir_fold totalling = {.least_size = sizeof(total),
                                    .add = total_add,
                                    .subtract = total_subtract,
                                    .merge = total_merge,
                                    .result = total_result};

#define MOMENTS(which) .fold = &weir_moments_fold, .variant = WEIR_##which

const weir_function weir_summing_functions[] = {
    {"AVG", "BIGINT x", "DOUBLE", MOMENTS(AVERAGE),
     .summary = "The mean; null if there are no values."},
    {"AVG", "DECIMAL x", "DOUBLE", MOMENTS(AVERAGE)},
    {"AVG", "DOUBLE x", "DOUBLE", MOMENTS(AVERAGE)},
    {"COUNT", "", "BIGINT", .fold = &counting,
     .summary =
         "How many rows there are, also written `COUNT(*)`; or how many values are not null."},
    {"COUNT", "ANY value", "BIGINT", .fold = &counting},
    {"STDDEV_SAMPLE", "BIGINT x", "DOUBLE", MOMENTS(DEVIATION),
     .summary = "The sample standard deviation; 0 for one value, and null for none."},
    {"STDDEV_SAMPLE", "DECIMAL x", "DOUBLE", MOMENTS(DEVIATION)},
    {"STDDEV_SAMPLE", "DOUBLE x", "DOUBLE", MOMENTS(DEVIATION)},
    {"SUM", "INTEGER x", "INTEGER", .fold = &totalling,
     .summary = "The sum; 0 if there are no values. A record that would take it out of its type's "
                "range is rejected, so CAST to BIGINT if it may pass 2,147,483,647."},
    {"SUM", "BIGINT x", "BIGINT", .fold = &totalling},
    {"SUM", "DECIMAL x", "DECIMAL", .fold = &totalling},
    {"SUM", "DOUBLE x", "DOUBLE", MOMENTS(SUM)},
    {0}};
