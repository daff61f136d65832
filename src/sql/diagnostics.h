/* Makes the errors and warnings about a script. Like a compiler's, each names a file, a line and a
 * column, quotes the line, and points at the place with a caret. */
#ifndef WEIR_SQL_DIAGNOSTICS_H
#define WEIR_SQL_DIAGNOSTICS_H
#include "base/bytes.h"

typedef struct weir_script {
    const char *name; /* for messages, such as a file's path */
    const char *text;
    size_t size;
} weir_script;

/* Bytes `start` up to `end` of a script. A span with no script has no place. */
typedef struct weir_span {
    const weir_script *script;
    uint32_t start;
    uint32_t end;
} weir_span;

/* Keeps the first error and every warning. Start it zeroed. */
typedef struct weir_diag {
    weir_status status;
    char *error; /* NULL with a failed status: out of memory */
    char **warnings;
    size_t warning_count;
} weir_diag;

void weir_diag_release(weir_diag *diag);

/* Records "FILE:LINE:COLUMN: error: ...", the line and a caret, unless there is an error already.
 * Returns NULL, so that a function that makes something can return it. */
void *weir_diag_error(weir_diag *diag, weir_span at, const char *format, ...) WEIR_PRINTF(3);
/* Adds a "help:" line to the error that was just recorded. */
void *weir_diag_help(weir_diag *diag, const char *format, ...) WEIR_PRINTF(2);
void *weir_diag_no_memory(weir_diag *diag);
void weir_diag_warn(weir_diag *diag, weir_span at, const char *format, ...) WEIR_PRINTF(3);

/* Finds the name nearest to `wanted`. Start it as {.wanted = name}. */
typedef struct weir_nearest {
    const char *wanted;
    const char *best; /* NULL while nothing is near enough */
    size_t distance;
} weir_nearest;

void weir_nearest_offer(weir_nearest *nearest, const char *name);
/* Adds "did you mean ...?" to the error that was just recorded, if anything was near. */
void *weir_diag_suggest(weir_diag *diag, const weir_nearest *nearest);
#endif
