/* Reads an options struct from a caller that may have been compiled against an older or a newer
 * release. It does for libweir-sql what api/options.h does for libweir. */
#ifndef WEIR_SQL_OPTIONS_H
#define WEIR_SQL_OPTIONS_H
#include <weir/base.h>

/* The sizes that the structs had when they were first released. These never change. */
enum {
    WEIR_FIRST_SQL_OPTIONS_SIZE = 72,
    WEIR_FIRST_SQL_BUILD_OPTIONS_SIZE = 32,
    WEIR_FIRST_SQL_FUNCTION_OPTIONS_SIZE = 56
};

/* Copies the caller's options, which may be NULL, shorter or longer, into the `size` bytes at
 * `out`. On failure `out` is zeroed. */
weir_status weir_sql_read_options(const void *given, void *out, size_t size, size_t first_size,
                                  weir_error **error);
#endif
