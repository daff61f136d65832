/* The options of `weir run`. run.c parses and checks the flags and plans the script. It then hands
 * a weir_run to run_files.c or to run_kafka.c. */
#ifndef WEIR_CLI_RUN_H
#define WEIR_CLI_RUN_H
#include "cli/brokers.h"
#include "cli/inputs.h"
#include "files/output.h"
#include "http/http.h"

typedef struct weir_output_args {
    weir_args files;
    const char *rejects;
    bool changes;
} weir_output_args;

typedef struct weir_app_args {
    const char *state_dir;
    const char *from;
    weir_args topic_settings;
    int64_t threads;
    int64_t commit_interval_ms;
    int64_t replication_factor;
    bool exit_at_end;
    bool coalesce;
    bool at_least_once;
    bool accept_gaps;
} weir_app_args;

typedef struct weir_run {
    const char *script;
    weir_sql *sql;
    weir_pool pool;

    weir_input_args inputs;
    weir_output_args outputs;
    weir_broker_args brokers;
    weir_app_args app;
    weir_http_settings http;
    weir_args defines;
    const char *ledger;
    const char *reject_limit_text;
    int64_t memory_bytes;

    int32_t reject_limit; /* WEIR_LIMIT_ */
    int64_t max_rejects;
} weir_run;

/* Each returns an exit status. */
int weir_run_on_files(weir_run *run);
int weir_run_on_kafka(weir_run *run);

#endif
