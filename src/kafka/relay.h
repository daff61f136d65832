/* What librdkafka's callbacks are given. Destroying a handle sometimes never returns, so a thread
 * does it, and if that has to be abandoned this outlives the handle. */
#ifndef WEIR_KAFKA_RELAY_H
#define WEIR_KAFKA_RELAY_H
#include "kafka/handle.h"

typedef struct weir_relay {
    pthread_mutex_t lock;
    weir_handle *handle; /* NULL once it is abandoned, and then the thread frees this */
    rd_kafka_t *rk;      /* NULL once it is destroyed */
    char denial[WEIR_KAFKA_TEXT_SIZE];
    weir_errand overdue; /* zeroed unless one has outstayed its limit */
    pthread_t runner;    /* of the latest errand */

    /* Of a handle that could not be made. See `discard` in handle.c. */
    rd_kafka_conf_t *conf;
    struct weir_relay *next;

    /* See replies.c. */
    bool has_begun; /* librdkafka has taken the settings, and begun to make the handle */
    pthread_cond_t may_fetch;
    size_t allowed_bytes;
    atomic_size_t fetched_bytes;
    atomic_size_t largest_fetch;
    atomic_bool is_broker_old;
} weir_relay;

/* Has the handle that is made from `conf` report to `relay` on its replies and its threads. */
void weir_relay_intercept(weir_relay *relay, rd_kafka_conf_t *conf);
#endif
