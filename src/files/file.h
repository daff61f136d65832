/* One input file of a run. A run may read a file several times, for instance when it starts over to
 * sort it. So this struct keeps what earlier readings have learnt, and a copy of the content if the
 * file is a pipe. */
#ifndef WEIR_FILES_FILE_H
#define WEIR_FILES_FILE_H
#include "files/notation.h"
#include "files/rows.h"

typedef struct weir_file {
    const char *path; /* "-" is standard input */
    int64_t size;     /* 0 if it is live */
    int spooled;      /* a copy of a pipe, which can be read again; or -1 */
    weir_notation notation;
    bool mixes_topics; /* it is a dump of several, so its source reads only its own */
} weir_file;

/* Called now and then during long work that gives no records, such as copying a pipe or sorting, so
 * that the caller can show progress and notice signals. Any status but WEIR_OK ends the work. */
typedef weir_status (*weir_busy_fn)(void *user, weir_error **error);

bool weir_is_standard_input(const char *path);
/* WEIR_NOT_FOUND, with a message, unless `path` is something that can be read. */
weir_status weir_file_check(const char *path, weir_error **error);

/* A pipe other than standard input is copied to a temporary file; or, if `same` is the same pipe,
 * shares its copy. `on_busy` and `same` may be NULL. */
weir_status weir_file_open(weir_file *file, const char *path, const weir_dialect *dialect,
                           const weir_file *same, weir_busy_fn on_busy, void *user,
                           weir_error **error);
void weir_file_close(weir_file *file);
/* What messages call it. */
const char *weir_file_name(const weir_file *file);

/* Opens its rows from the start. The caller closes `*descriptor`, unless it is -1, after them. */
weir_status weir_file_rows(const weir_file *file, weir_rows *rows, int *descriptor,
                           weir_error **error);
/* Waits a short while for standard input to have something. */
void weir_await_standard_input(void);
#endif
