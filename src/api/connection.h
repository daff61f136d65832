/* A connection to Kafka, as both a weir_app and a weir_cluster have one. It checks and copies the
 * user's weir_app_options, opens the transport, and passes log lines on to the user while limiting
 * how often one event may repeat. */
#ifndef WEIR_API_CONNECTION_H
#define WEIR_API_CONNECTION_H
#include "worker/transport.h"
#include <pthread.h>
#include <weir/app.h>

typedef struct weir_log_quota {
    const char *event;
    int64_t began_ms;
    int used;
} weir_log_quota;

/* It must not move once it is opened. */
typedef struct weir_connection {
    weir_arena arena;
    weir_app_options given;   /* checked, with its strings copied */
    weir_app_options options; /* the same, but its callbacks are the connection's own */
    weir_transport *transport;
    pthread_mutex_t log_lock;
    weir_log_quota quotas[32];
} weir_connection;

/* Reads and checks the caller's options. `connection` starts zeroed, and is closed in any case. */
weir_status weir_connection_open(weir_connection *connection, const weir_app_options *options,
                                 weir_error **error);
void weir_connection_close(weir_connection *connection);

/* Takes the status of a call on the transport. True, after a pause, if the call should be made
 * again; once `deadline_ms` has passed, it turns WEIR_UNAVAILABLE into a failure instead. */
bool weir_connection_retries(weir_connection *connection, weir_status *status, int64_t deadline_ms,
                             weir_error **error);
#endif
