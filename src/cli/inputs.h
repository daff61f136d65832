/* The flags that say which files a run reads and in what dialect, and the rules that find the files
 * of each source. */
#ifndef WEIR_CLI_INPUTS_H
#define WEIR_CLI_INPUTS_H
#include "cli/script.h"
#include "files/merger.h"

/* Each item is VALUE for every file, or TOPIC=VALUE for one source's. */
typedef struct weir_dialect_args {
    weir_args formats, encodings, delimiters, decimal_marks, date_orders, epochs;
    bool raw_csv;
} weir_dialect_args;

typedef struct weir_input_args {
    weir_args files;
    int order; /* 1: as in the file */
    weir_dialect_args dialect;
} weir_input_args;

extern const weir_flag weir_input_flags[];   /* its target is a weir_input_args */
extern const weir_flag weir_dialect_flags[]; /* its target is that struct's `dialect` */

/* With no `source`, every item applies. */
weir_status weir_dialect_resolve(const weir_dialect_args *args, const weir_sql *sql,
                                 const weir_sql_relation *source, weir_dialect *dialect,
                                 weir_error **error);

/* Finds every source's files, beside `script` if need be, and checks that they can be read. It
 * fills in all of `files` but the memory and the callbacks, allocating from `pool`. Any failure is
 * bad usage. */
weir_status weir_inputs_resolve(const weir_input_args *args, const weir_sql *sql,
                                const char *script, weir_pool *pool, weir_merger_options *files,
                                weir_error **error);
#endif
