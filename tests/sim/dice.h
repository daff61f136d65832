/* Seeded choices. Each concern has dice of its own, so that a change to one leaves the others. */
#ifndef WEIR_SIM_DICE_H
#define WEIR_SIM_DICE_H
#include "base/hash.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct dice {
    uint64_t state;
} dice;

static inline dice dice_for(uint64_t seed, const char *concern) {
    return (dice){weir_hash(weir_bytes_text(concern), seed)};
}

static inline uint64_t roll(dice *d) {
    return weir_random_next(&d->state);
}

/* Both ends are included. */
static inline int64_t between(dice *d, int64_t low, int64_t high) {
    return low + (int64_t)(roll(d) % (uint64_t)(high - low + 1));
}

static inline bool one_in(dice *d, int64_t count) {
    return between(d, 1, count) == 1;
}

#define ONE_OF(d, ...)                                                                             \
    ((const int64_t[]){__VA_ARGS__}[roll(d) % COUNT(((const int64_t[]){__VA_ARGS__}))])
#endif
