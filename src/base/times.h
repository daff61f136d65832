/* Arithmetic on times in milliseconds. A record may carry any timestamp, so sums and differences
 * stop at the limits of int64_t instead of overflowing. */
#ifndef WEIR_BASE_TIMES_H
#define WEIR_BASE_TIMES_H
#include <stdint.h>

#define WEIR_NO_TIME ((int64_t)-1) /* a clock that has seen nothing */
#define WEIR_END_OF_TIME INT64_MAX

static inline int64_t weir_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t weir_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t weir_time_add(int64_t a, int64_t b) {
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum)) return b > 0 ? INT64_MAX : INT64_MIN;
    return sum;
}

static inline int64_t weir_time_sub(int64_t a, int64_t b) {
    int64_t difference;
    if (__builtin_sub_overflow(a, b, &difference)) return b < 0 ? INT64_MAX : INT64_MIN;
    return difference;
}
#endif
