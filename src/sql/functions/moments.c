#include "sql/functions/moments.h"

#include <math.h>
#include <sys/param.h>

static bool load(weir_scratch *scratch, weir_bytes part, weir_moments *out) {
    if (!part.size) {
        memset(out->counts, 0, sizeof out->counts);
        weir_exact_of_integer(&out->sum, 0);
        weir_exact_of_integer(&out->squares, 0);
        return true;
    }
    if (part.size < sizeof out->counts) return weir_part_damaged(scratch);
    memcpy(out->counts, part.data, sizeof out->counts);
    part = weir_bytes_after(part, sizeof out->counts);
    return (weir_exact_load(&out->sum, &part) && weir_exact_load(&out->squares, &part) &&
            !part.size) ||
           weir_part_damaged(scratch);
}

size_t weir_moments_size(const weir_moments *moments) {
    if (!moments->counts[WEIR_VALUES]) return 0;
    return sizeof moments->counts + weir_exact_size(&moments->sum) +
           weir_exact_size(&moments->squares);
}

void weir_moments_store(const weir_moments *moments, uint8_t *at) {
    if (!moments->counts[WEIR_VALUES]) return;
    memcpy(at, moments->counts, sizeof moments->counts);
    at = weir_exact_store(&moments->sum, at + sizeof moments->counts);
    weir_exact_store(&moments->squares, at);
}

static bool store(weir_part *part, const weir_moments *moments) {
    uint8_t *at = weir_part_splice(part, 0, part->size, weir_moments_size(moments));
    if (at) weir_moments_store(moments, at);
    return at != NULL;
}

/* ---- Results ---- */

static bool all_are_finite(const weir_moments *moments) {
    const int64_t *counts = moments->counts;
    return counts[WEIR_NANS] <= 0 && counts[WEIR_ABOVE_ALL] <= 0 && counts[WEIR_BELOW_ALL] <= 0;
}

/* The sum of values that are not all finite, and so their mean too. */
static double unbounded_sum(const int64_t *counts) {
    if (counts[WEIR_NANS] > 0 || (counts[WEIR_ABOVE_ALL] > 0 && counts[WEIR_BELOW_ALL] > 0))
        return NAN;
    return counts[WEIR_ABOVE_ALL] > 0 ? INFINITY : -INFINITY;
}

static void divide_by_power_of_ten(weir_exact *number, int64_t exponent) {
    enum { MOST_AT_ONCE = 18, PAST_ANY_DOUBLE = 2000 };
    for (exponent = MIN(exponent, PAST_ANY_DOUBLE); exponent > 0; exponent -= MOST_AT_ONCE) {
        weir_decimal power = 0;
        weir_decimal_shift(1, MIN(exponent, MOST_AT_ONCE), WEIR_ROUND_EXACT, &power);
        weir_exact_divide(number, (uint64_t)power);
    }
}

/* The variance is (n Σx² - (Σx)²) / (n (n - 1)). The subtraction is exact, so nothing cancels. */
static double deviation(const weir_moments *moments, int32_t scale) {
    int64_t count = moments->counts[WEIR_VALUES];
    weir_exact factor;
    weir_exact spread;
    weir_exact_of_integer(&factor, count);
    weir_exact_multiply(&spread, &factor, &moments->squares);
    weir_exact_multiply(&factor, &moments->sum, &moments->sum);
    weir_exact_add(&spread, &factor, -1);
    if (count < 2 || spread.is_negative) return 0;
    weir_exact_divide(&spread, (uint64_t)count);
    weir_exact_divide(&spread, (uint64_t)count - 1);
    divide_by_power_of_ten(&spread, 2 * (int64_t)scale);
    return weir_exact_root(&spread);
}

/* It uses up `moments`. */
static bool result_of(const weir_expr *call, weir_scratch *scratch, weir_moments *moments,
                      weir_value *out) {
    int variant = weir_variant_of(call);
    int64_t count = moments->counts[WEIR_VALUES];
    int32_t scale = call->args[0]->type->scale;
    if (variant != WEIR_SUM && count <= 0) return weir_give(out, weir_null_value());
    if (!all_are_finite(moments))
        return weir_give(
            out, weir_real_value(variant == WEIR_DEVIATION ? NAN : unbounded_sum(moments->counts)));
    if (variant == WEIR_AVERAGE) {
        weir_exact_divide(&moments->sum, (uint64_t)count);
        divide_by_power_of_ten(&moments->sum, scale);
    }
    *out = weir_real_value(variant == WEIR_DEVIATION ? deviation(moments, scale)
                                                     : weir_exact_round(&moments->sum));
    return isfinite(out->real) || weir_overflow(scratch, WEIR_TYPE_DOUBLE);
}

static bool result(const weir_expr *call, weir_scratch *scratch, weir_bytes part, weir_value *out) {
    weir_moments moments;
    return load(scratch, part, &moments) && result_of(call, scratch, &moments, out);
}

/* ---- Changes ---- */

static void count_by(int64_t *count, int64_t change) {
    *count = (int64_t)((uint64_t)*count + (uint64_t)change); /* damaged state may hold anything */
}

static void take_in(const weir_expr *call, weir_moments *moments, const weir_value *value,
                    int sign) {
    int32_t kind = call->args[0]->type->kind;
    count_by(&moments->counts[WEIR_VALUES], sign);
    if (kind == WEIR_TYPE_DOUBLE && !isfinite(value->real)) {
        int infinite = value->real > 0 ? WEIR_ABOVE_ALL : WEIR_BELOW_ALL;
        count_by(&moments->counts[isnan(value->real) ? WEIR_NANS : infinite], sign);
        return;
    }
    weir_exact term;
    if (kind == WEIR_TYPE_DOUBLE)
        weir_exact_of_double(&term, value->real);
    else
        weir_exact_of_integer(&term, kind == WEIR_TYPE_DECIMAL ? value->decimal : value->integer);
    weir_exact_add(&moments->sum, &term, sign);
    if (weir_variant_of(call) != WEIR_DEVIATION) return;
    weir_exact square;
    weir_exact_multiply(&square, &term, &term);
    weir_exact_add(&moments->squares, &square, sign);
}

static bool change(weir_part *part, const weir_value *value, int sign) {
    enum { SAFE_LIMBS = 15 }; /* no result of totals below 2^960 can overflow */
    weir_scratch *scratch = &part->eval->scratch;
    weir_moments moments;
    if (!load(scratch, weir_bytes_of(part->data, part->size), &moments)) return false;
    if (!value->is_null) take_in(part->call, &moments, value, sign);
    if (!store(part, &moments)) return false;
    bool is_safe = moments.sum.low + moments.sum.count <= SAFE_LIMBS &&
                   moments.squares.low + moments.squares.count <= SAFE_LIMBS;
    return sign < 0 || is_safe || result_of(part->call, scratch, &moments, &(weir_value){0});
}

static bool add(weir_part *part, const weir_value *args) {
    return change(part, args, 1);
}

static bool subtract(weir_part *part, const weir_value *args) {
    return change(part, args, -1);
}

static bool merge(weir_part *part, weir_bytes other) {
    weir_moments own;
    weir_moments added;
    if (!load(&part->eval->scratch, weir_bytes_of(part->data, part->size), &own) ||
        !load(&part->eval->scratch, other, &added))
        return false;
    for (size_t i = 0; i < WEIR_COUNTERS; i++) count_by(&own.counts[i], added.counts[i]);
    weir_exact_add(&own.sum, &added.sum, 1);
    weir_exact_add(&own.squares, &added.squares, 1);
    return store(part, &own);
}

const weir_fold weir_moments_fold = {
    .add = add, .subtract = subtract, .merge = merge, .result = result};
