/* The part of a handle that librdkafka's callbacks and interceptors are given. It is allocated
 * separately because it may outlive the handle: rd_kafka_destroy sometimes never returns, so
 * another thread calls it, and if Weir gives up waiting for that thread, callbacks can still come.
 */
#ifndef WEIR_KAFKA_CALLBACK_STATE_H
#define WEIR_KAFKA_CALLBACK_STATE_H
#include "kafka/rdkafka_handle.h"

typedef struct weir_callback_state {
    pthread_mutex_t lock;
    weir_rdkafka_handle *handle; /* NULL once abandoned; then the destroying thread frees this */
    rd_kafka_t *rk;              /* NULL once it is destroyed */
    char denied_topic[WEIR_KAFKA_TEXT_SIZE];
    weir_call_thread calls;

    /* Of a handle that could not be made. See `discard` in rdkafka_handle.c. */
    rd_kafka_conf_t *conf;
    struct weir_callback_state *next;

    /* See interceptors.c. */
    bool has_begun; /* librdkafka has taken the settings, and begun to make the handle */
    pthread_cond_t may_fetch;
    size_t allowed_bytes;
    atomic_size_t fetched_bytes;
    atomic_size_t largest_fetch;
    atomic_bool is_broker_old;
} weir_callback_state;

/* Has the handle that is made from `conf` report to `callbacks` on its replies and its threads. */
void weir_add_interceptors(weir_callback_state *callbacks, rd_kafka_conf_t *conf);
#endif
