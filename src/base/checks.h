/* Weir checks its own invariants with assert(), which stays on in every build, because stopping is
 * better than committing wrong results. A check that would slow down the handling of each record
 * is written as
 *
 *   assert(!WEIR_SLOW_CHECKS || condition);
 *
 * and runs only under AddressSanitizer, which is how the `debug` preset builds the tests. */
#ifndef WEIR_BASE_CHECKS_H
#define WEIR_BASE_CHECKS_H
#include <assert.h>

#ifdef __SANITIZE_ADDRESS__
#define WEIR_SLOW_CHECKS 1
#else
#define WEIR_SLOW_CHECKS 0
#endif
#endif
