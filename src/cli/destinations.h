/* Decides where a run on files writes its results, its rejects and its ledger, and opens those
 * outputs. It refuses any that would overwrite an input. */
#ifndef WEIR_CLI_DESTINATIONS_H
#define WEIR_CLI_DESTINATIONS_H
#include "cli/run.h"
#include "files/writer.h"

typedef struct weir_destination {
    const char *path;
    const weir_sql_relation *result; /* NULL for the rejects and the ledger */
    weir_output *output;
    weir_writer *writer;
} weir_destination;

typedef struct weir_destinations {
    weir_destination *items;
    size_t count;
    weir_destination *rejects; /* among the items, or NULL */
    weir_destination *ledger;
} weir_destinations;

/* Works out the destinations from the flags, checks that none would overwrite an input or another
 * destination, and opens them. Any failure is bad usage. */
weir_status weir_destinations_open(weir_destinations *destinations, weir_run *run,
                                   const weir_merger_options *files, weir_error **error);
/* Discards whatever was not published. */
void weir_destinations_close(weir_destinations *destinations);
/* Publishes every output. Files go first, so that they are not lost if the reader of a pipe has
 * gone. */
weir_status weir_destinations_publish(weir_destinations *destinations, weir_error **error);

/* WEIR_INVALID if writing `path` would replace the script, or a file of settings. */
weir_status weir_run_protect(const weir_run *run, const char *path, weir_error **error);
#endif
