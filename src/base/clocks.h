/* The system's clocks, for the few places that are not handed the time. Operators and stores never
 * read them, because a seeded simulation could not replay that. */
#ifndef WEIR_BASE_CLOCKS_H
#define WEIR_BASE_CLOCKS_H
#include <stdint.h>
#include <time.h>

static inline int64_t weir_clock_ms(clockid_t clock) {
    struct timespec now = {0};
    (void)clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Milliseconds since 1970. This clock jumps when someone sets the system's time. */
static inline int64_t weir_wall_clock_ms(void) {
    return weir_clock_ms(CLOCK_REALTIME);
}

/* For timeouts and intervals: it never goes back, and its zero means nothing. */
static inline int64_t weir_steady_ms(void) {
    return weir_clock_ms(CLOCK_MONOTONIC);
}
#endif
