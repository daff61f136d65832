/* Makes temporary files for sorting and for output that is held back. Each is unlinked as soon as
 * it is open, so nothing is left behind however the process ends. */
#ifndef WEIR_FILES_TEMP_H
#define WEIR_FILES_TEMP_H
#include "files/wording.h"

/* $TMPDIR, or /tmp. */
const char *weir_temp_folder(void);
weir_status weir_temp_open(int *descriptor, weir_error **error);
/* Reports that a temporary file failed for the reason in errno. */
weir_status weir_temp_fail(weir_error **error);

/* These return false with errno set. Reading past the end is EIO. */
bool weir_write_all(int descriptor, weir_bytes bytes);
bool weir_read_all_at(int descriptor, uint8_t *to, size_t size, int64_t offset);
#endif
