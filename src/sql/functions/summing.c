/* Aggregates whose state is a few numbers. Adding, subtracting and merging are one operation: a
 * value is a group of one, and to subtract it is to add a group of minus one. */
#include "sql/functions/fold.h"

#include <math.h>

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
    return count_by(part, weir_slot_load(WEIR_TYPE_BIGINT, other.data).integer);
}

static bool count_result(const weir_expr *call, weir_scratch *scratch, weir_bytes part,
                         weir_value *out) {
    (void)scratch;
    return weir_give(out, weir_slot_load(call->type->kind, part.data));
}

/* As stored. Integers and decimals add up exactly, and doubles in `real`. */
typedef struct total {
    int64_t count;
    union {
        weir_decimal exact;
        struct {
            double real;
            double squares; /* of the distances from the mean */
        };
    };
} total;

static total total_in(const uint8_t *data) {
    total loaded;
    memcpy(&loaded, data, sizeof loaded);
    return loaded;
}

static int32_t kind_of(const weir_expr *call) {
    return call->args[0]->type->kind;
}

static inline bool combine(weir_part *part, const total *other) {
    total sum = total_in(part->data);
    int64_t count = (int64_t)((uint64_t)sum.count + (uint64_t)other->count);
    if (kind_of(part->call) != WEIR_TYPE_DOUBLE) {
        if (!weir_decimal_add(sum.exact, other->exact, &sum.exact))
            return weir_scratch_fail(&part->eval->scratch, "a sum needs more than %d digits",
                                     WEIR_DECIMAL_DIGITS);
    } else if (!count) { /* an emptied group forgets its rounding errors */
        sum.exact = 0;
    } else {
        double apart = other->real * (double)sum.count - sum.real * (double)other->count;
        double weight = (double)sum.count * (double)other->count * (double)count;
        sum.squares += other->squares + (weight != 0 ? apart * apart / weight : 0);
        sum.real += other->real;
    }
    sum.count = count;
    memcpy(part->data, &sum, sizeof sum);
    return true;
}

static inline bool total_by(weir_part *part, const weir_value *value, int sign) {
    int32_t kind = kind_of(part->call);
    total one = {.count = sign, .exact = 0};
    if (value->is_null) return true;
    if (kind == WEIR_TYPE_DOUBLE)
        one.real = value->real * sign;
    else if (kind == WEIR_TYPE_DECIMAL)
        one.exact = (weir_decimal)((weir_magnitude)value->decimal * (weir_magnitude)sign);
    else
        one.exact = (weir_decimal)value->integer * sign;
    return combine(part, &one);
}

static bool total_add(weir_part *part, const weir_value *args) {
    return total_by(part, args, 1);
}

static bool total_subtract(weir_part *part, const weir_value *args) {
    return total_by(part, args, -1);
}

static bool total_merge(weir_part *part, weir_bytes other) {
    total loaded = total_in(other.data);
    return combine(part, &loaded);
}

enum { SUM, AVERAGE, DEVIATION };

static bool total_result(const weir_expr *call, weir_scratch *scratch, weir_bytes part,
                         weir_value *out) {
    (void)scratch;
    int variant = ((const weir_function *)call->data)->variant;
    total sum = total_in(part.data);
    if (variant == SUM) /* the low bytes of an integer's sum are that sum wrapped around */
        return weir_give(out, weir_slot_load(kind_of(call), (const uint8_t *)&sum.exact));
    *out = weir_real_value(0);
    if (variant == AVERAGE && sum.count)
        out->real =
            (kind_of(call) == WEIR_TYPE_DOUBLE ? sum.real : (double)sum.exact) / (double)sum.count;
    if (variant == DEVIATION && sum.count > 1 && !(sum.squares < 0))
        out->real = sqrt(sum.squares / (double)(sum.count - 1));
    return true;
}

static const weir_fold counting = {sizeof(int64_t), count_add, count_subtract, count_merge,
                                   count_result};
static const weir_fold totalling = {sizeof(total), total_add, total_subtract, total_merge,
                                    total_result};

const weir_function weir_summing_functions[] = {
    {"AVG", "BIGINT x", "DOUBLE", .fold = &totalling, .variant = AVERAGE,
     .summary = "The mean; 0 if there are no values."},
    {"AVG", "DOUBLE x", "DOUBLE", .fold = &totalling, .variant = AVERAGE},
    {"COUNT", "", "BIGINT", .fold = &counting,
     .summary =
         "How many rows there are, also written `COUNT(*)`; or how many values are not null."},
    {"COUNT", "ANY value", "BIGINT", .fold = &counting},
    {"STDDEV_SAMPLE", "DOUBLE x", "DOUBLE", .fold = &totalling, .variant = DEVIATION,
     .summary = "The sample standard deviation; 0 for fewer than two values."},
    {"SUM", "INTEGER x", "INTEGER", .fold = &totalling,
     .summary =
         "The sum; 0 if there are no values. An INTEGER sum wraps around past 2,147,483,647, "
         "so CAST large values to BIGINT."},
    {"SUM", "BIGINT x", "BIGINT", .fold = &totalling},
    {"SUM", "DECIMAL x", "DECIMAL", .fold = &totalling},
    {"SUM", "DOUBLE x", "DOUBLE", .fold = &totalling},
    {0}};
