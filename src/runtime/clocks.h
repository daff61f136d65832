/* The system's clocks, for the few places that are not told the time. */
#ifndef WEIR_RUNTIME_CLOCKS_H
#define WEIR_RUNTIME_CLOCKS_H
#include <stdint.h>
#include <time.h>

static inline int64_t weir_clock_ms(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static inline int64_t weir_steady_ms(void) {
    return weir_clock_ms(CLOCK_MONOTONIC);
}
#endif
