/* The state of AVG, of STDDEV_SAMPLE, and of a SUM of doubles: a count, a sum and a sum of squares.
 * The sums are exact (exact.h). A DECIMAL is added as its digits, and its scale is applied to the
 * result. */
#ifndef WEIR_SQL_FUNCTIONS_MOMENTS_H
#define WEIR_SQL_FUNCTIONS_MOMENTS_H
#include "sql/functions/exact.h"
#include "sql/functions/fold.h"

enum { WEIR_SUM, WEIR_AVERAGE, WEIR_DEVIATION }; /* the variants of their rows */
enum { WEIR_VALUES, WEIR_NANS, WEIR_ABOVE_ALL, WEIR_BELOW_ALL, WEIR_COUNTERS };

/* NaNs and infinities are only counted, so that they can be taken out again. The stored form is the
 * counters and the two totals; or nothing, if there are no values. */
typedef struct weir_moments {
    int64_t counts[WEIR_COUNTERS];
    weir_exact sum, squares; /* only a deviation needs the squares */
} weir_moments;

extern const weir_fold weir_moments_fold;

size_t weir_moments_size(const weir_moments *moments);
void weir_moments_store(const weir_moments *moments, uint8_t *at);
#endif
