#include "sql/functions/upgrade.h"

#include "sql/functions/moments.h"

#include <math.h>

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

bool weir_part_upgrade(const weir_expr *call, weir_bytes old, weir_text *out) {
    if (weir_fold_of(call) == &weir_moments_fold) return upgrade_total(call, old, out);
    if (weir_fold_of(call) == &weir_distinct_fold) return weir_old_distinct_upgrade(old, out);
    weir_text_add(out, old.data, old.size);
    return !out->failed;
}
