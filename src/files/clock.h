/* The wall clock of the command and the rooms that serve it. */
#ifndef WEIR_FILES_CLOCK_H
#define WEIR_FILES_CLOCK_H
#include <stdint.h>
#include <time.h>

static inline int64_t weir_wall_clock_ms(void) {
    struct timespec now = {0};
    (void)clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}
#endif
