/* The flags that say which Kafka cluster to connect to, and as which application. Every command
 * that talks to Kafka shares them. */
#ifndef WEIR_CLI_BROKERS_H
#define WEIR_CLI_BROKERS_H
#include "cli/flags.h"

#include <weir/app.h>

typedef struct weir_broker_args {
    const char *brokers;
    const char *app;
    weir_args settings;
    weir_args setting_files;
    const char *token_command;
    const char *token_file;
} weir_broker_args;

extern const weir_flag weir_broker_flags[];

/* Starts `options` with the servers, the settings, the tokens and the log. -X outranks -F. The
 * settings lie in `pool`. Any failure is bad usage. */
weir_status weir_brokers_resolve(const weir_broker_args *args, weir_pool *pool,
                                 weir_app_options *options, weir_error **error);
/* Reads --from: earliest, latest, group:ID, or a time as a date or as epoch milliseconds. */
weir_status weir_read_start(const char *text, weir_app_options *options, weir_error **error);
#endif
