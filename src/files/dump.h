/* Parses one record of a topic dump, as `kcat -J`, `rpk topic consume` or Kafka's console consumer
 * prints it. Unlike a file of rows, a dump keeps each record's key, headers, timestamp and
 * partition. */
#ifndef WEIR_FILES_DUMP_H
#define WEIR_FILES_DUMP_H
#include "files/sniff.h"

/* What a dump says besides the record. The console consumer prints only what it is asked to. */
typedef struct weir_dump_notes {
    weir_bytes topic;
    bool lacks_partition;
    bool lacks_time;
    size_t failed_at;
} weir_dump_notes;

/* Sets the record's key, value, headers and timestamp, which is -1 if it has none; and its
 * partition and offset, if the text has them. They lie in `text`, `scratch` and `headers`. On
 * false, `scratch` has the cause. */
bool weir_dump_read(weir_file_kind kind, weir_bytes text, weir_scratch *scratch, weir_buf *headers,
                    weir_record *record, weir_dump_notes *notes);

/* Whether a line starts with one of the console consumer's labels, such as CreateTime:. */
bool weir_has_console_label(weir_bytes line);
#endif
