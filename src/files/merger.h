/* Runs a pipeline on files. The merger reads each source's files, sorts their rows by time, merges
 * the sources, pushes the records into a driver, and ends the input.
 *
 * It first assumes that every file is nearly sorted, so that it needs no external sort. When one
 * turns out not to be, weir_merger_run returns WEIR_START_OVER. The caller then discards the driver
 * and all of its output, and calls again with a new one. A run that reads standard input is called
 * live. It cannot start over, so it sorts its other files from the outset. */
#ifndef WEIR_FILES_MERGER_H
#define WEIR_FILES_MERGER_H
#include "files/source_reader.h"

typedef struct weir_file_input {
    const weir_sql_relation *source;
    const char *path; /* "-" is standard input */
    weir_dialect dialect;
} weir_file_input;

typedef struct weir_merger_progress {
    int64_t records; /* read so far */
    double done;     /* from 0 to 1; negative if the size of the input is unknown */
    bool is_waiting; /* for standard input; all that was read has been processed and committed */
} weir_merger_progress;

/* The merger borrows everything here. */
typedef struct weir_merger_options {
    const weir_sql *sql; /* planned for rows */
    const weir_file_input *inputs;
    size_t input_count;
    bool keep_order;      /* sort nothing */
    bool keeps_originals; /* each record carries its row, for a reject to show */
    size_t memory_bytes;  /* the most that sorting takes of the driver's budget */
    void *user;
    weir_log_fn log; /* gets each warning once, however often the run starts over */
    /* Called often, and at least every 100 ms while waiting. Any other status than WEIR_OK ends the
     * run with it. May be NULL. */
    weir_status (*on_progress)(void *user, const weir_merger_progress *progress,
                               weir_error **error);
} weir_merger_options;

typedef struct weir_merger weir_merger;

weir_status weir_merger_new(const weir_merger_options *options, weir_merger **merger,
                            weir_error **error);
void weir_merger_free(weir_merger *merger);

/* Whether one of the inputs is standard input. */
bool weir_merger_is_live(const weir_merger_options *options);

/* The plan's steps are in the driver, which has one partition. */
weir_status weir_merger_run(weir_merger *merger, weir_driver *driver, weir_error **error);
#endif
