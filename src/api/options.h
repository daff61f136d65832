/* Reads a struct of options from the caller. The caller may have been compiled against an earlier
 * or a later release, so its struct may be shorter or longer than ours. docs/compatibility.md has
 * the rules. */
#ifndef WEIR_API_OPTIONS_H
#define WEIR_API_OPTIONS_H
#include <weir/base.h>

/* Copies the caller's options, which may be NULL, shorter or longer, into the `size` bytes at
 * `out`. They are a weir_KIND_options. On failure `out` is zeroed. */
weir_status weir_options_read(const void *given, void *out, size_t size, const char *kind,
                              weir_error **error);

/* A caller's record is at least this long. It may be a copy of a longer one that still has that
 * one's `struct_size`, so a flag must announce any later field that Weir is to read. */
enum { WEIR_FIRST_RECORD_SIZE = 128 };
_Static_assert(sizeof(weir_record) == WEIR_FIRST_RECORD_SIZE,
               "weir_driver_process copies a caller's record whole");
#endif
