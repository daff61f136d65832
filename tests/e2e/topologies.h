/* The topologies of the tests on a real broker. Values are text with commas between fields. */
#ifndef WEIR_TESTS_E2E_TOPOLOGIES_H
#define WEIR_TESTS_E2E_TOPOLOGIES_H
#include <weir/weir.h>

/* The value of the command line's NAME=VALUE, or `fallback`. */
const char *text_argument(const char *name, const char *fallback);
int64_t number_argument(const char *name, int64_t fallback);

/* Builds the `parts=` that are named, all from one stream of orders, on topics PREFIX.NAME. */
weir_builder *build_topology(void);
#endif
