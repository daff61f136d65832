/* One line of a topic dump, as `kcat -J` writes it. */
#ifndef WEIR_FILES_DUMP_H
#define WEIR_FILES_DUMP_H
#include "files/text.h"

/* Sets the record's key, value, headers, partition, offset and timestamp, which is -1 if the line
 * has none, and `topic`. They lie in `line`, `scratch` and `headers`. On false, `scratch` has the
 * cause. */
bool weir_dump_read(weir_bytes line, weir_scratch *scratch, weir_buf *headers, weir_record *record,
                    weir_bytes *topic, size_t *failed_at);
#endif
