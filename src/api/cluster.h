/* A weir_cluster lets a program look at topics and applications without running a topology.
 * cluster.c reads topics and offsets, and resources.c lists and deletes what an application
 * keeps. */
#ifndef WEIR_API_CLUSTER_H
#define WEIR_API_CLUSTER_H
#include "api/connection.h"
#include "base/clocks.h"
#include <weir/cluster.h>

enum { WEIR_CLUSTER_PATIENCE_MS = 10000 };

struct weir_cluster {
    weir_connection connection;
};

/* Sets `status` to the result of `call`, which is repeated while Kafka does not answer. */
#define WEIR_PATIENTLY(cluster, status, call, error)                                               \
    do {                                                                                           \
        int64_t deadline_ms_ = weir_steady_ms() + WEIR_CLUSTER_PATIENCE_MS;                        \
        do {                                                                                       \
            (status) = (call);                                                                     \
        } while (weir_connection_retries(&(cluster)->connection, &(status), deadline_ms_, error)); \
    } while (0)

/* The settings as "key=value", ending with NULL; NULL when out of memory. */
const char *const *weir_settings_list(weir_arena *arena, const weir_topic_description *facts);
#endif
