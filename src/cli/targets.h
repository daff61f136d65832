/* Where a run on files writes: its results, its rejects and its ledger. */
#ifndef WEIR_CLI_TARGETS_H
#define WEIR_CLI_TARGETS_H
#include "cli/run.h"
#include "files/writer.h"

typedef struct weir_target {
    const char *path;
    const weir_sql_relation *result; /* NULL for the rejects and the ledger */
    weir_output *output;
    weir_writer *writer;
} weir_target;

typedef struct weir_targets {
    weir_target *items;
    size_t count;
    weir_target *rejects; /* among the items, or NULL */
    weir_target *ledger;
} weir_targets;

/* Decides them, checks that none would overwrite an input or another, and opens them. Any failure
 * is bad usage. */
weir_status weir_targets_open(weir_targets *targets, weir_run *run, const weir_feed_options *feed,
                              weir_error **error);
/* Discards whatever was not published. */
void weir_targets_close(weir_targets *targets);
/* Makes all of them appear: files first, so that a closed pipe costs none of those. */
weir_status weir_targets_publish(weir_targets *targets, weir_error **error);

/* WEIR_INVALID if writing `path` would replace the script, or a file of settings. */
weir_status weir_run_protect(const weir_run *run, const char *path, weir_error **error);
#endif
