/* Lets a rejected record show the line of the file that it came from. A step sees only the columns
 * that its query uses, and standard input cannot be read again. So when rejects are to be written,
 * each record carries its row's text in its first header. Headers stay with a record through
 * sorting, repartitions and the buffers of joins. */
#ifndef WEIR_FILES_ORIGINAL_H
#define WEIR_FILES_ORIGINAL_H
#include "format/value.h"

typedef struct weir_original {
    weir_bytes file;
    int64_t line;
    weir_bytes text;
} weir_original;

/* Sets `*headers` to the original and then those that it had. They lie in `out`, and `room` is for
 * this function's own use. */
weir_status weir_original_attach(const weir_original *original, weir_buf *room, weir_buf *out,
                                 weir_bytes *headers);
/* False if the record has none. */
bool weir_original_find(weir_bytes headers, weir_original *out);
#endif
