/* Reads the bytes of a file descriptor, and inflates them with zlib if they are gzipped.
 *
 * It calls inflate itself because gzread will not do: that ignores damage after a complete member,
 * which would lose rows without a word, cannot return early from a pipe that is silent, and moves
 * the file offset that the readers of one file share. */
#ifndef WEIR_FILES_GZIP_H
#define WEIR_FILES_GZIP_H
#include "files/input.h"

typedef struct weir_gzip weir_gzip;

/* NULL when out of memory. */
weir_gzip *weir_gzip_new(const weir_input_options *options);
void weir_gzip_free(weir_gzip *gzip);

/* Reads up to `*size` bytes, and sets `*size` to 0 only at the end. A live descriptor that stays
 * silent for `timeout_ms` gives WEIR_UNAVAILABLE. */
weir_status weir_gzip_read(weir_gzip *gzip, uint8_t *to, size_t *size, int timeout_ms,
                           weir_error **error);
int64_t weir_gzip_fetched(const weir_gzip *gzip);
#endif
