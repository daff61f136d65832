/* Learns what librdkafka shows only to interceptors and in its statistics: how much a handle has
 * fetched, how far it has come in a partition, and how old the broker is. The interceptor for
 * replies runs on the thread that talks to the broker, so by waiting there it also holds back
 * further fetches. */
#include "base/signals.h"
#include "kafka/callback_state.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    FETCH_KEY = 1,
    OFFSET_FETCH_KEY = 9,
    STABLE_OFFSETS_VERSION = 7, /* of OffsetFetch, from Kafka 2.5 */
    EMPTY_REPLY_BYTES = 512,    /* a reply for one partition is smaller unless it has records */
    MOST_PAUSE_S = 1
};

static void count_fetch(weir_callback_state *callbacks, size_t size) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += MOST_PAUSE_S;
    pthread_mutex_lock(&callbacks->lock);
    while (callbacks->fetched_bytes >= callbacks->allowed_bytes &&
           pthread_cond_timedwait(&callbacks->may_fetch, &callbacks->lock, &until) == 0) {
    }
    callbacks->fetched_bytes += size;
    if (size > callbacks->largest_fetch) callbacks->largest_fetch = size;
    pthread_mutex_unlock(&callbacks->lock);
}

static rd_kafka_resp_err_t take_reply(rd_kafka_t *rk, int socket, const char *broker,
                                      int32_t broker_id, int16_t key, int16_t version,
                                      int32_t correlation, size_t size, int64_t round_trip,
                                      rd_kafka_resp_err_t code, void *user) {
    (void)rk, (void)socket, (void)broker, (void)broker_id, (void)correlation, (void)round_trip;
    weir_callback_state *callbacks = user;
    if (code) return RD_KAFKA_RESP_ERR_NO_ERROR;
    if (key == FETCH_KEY && size > EMPTY_REPLY_BYTES) count_fetch(callbacks, size);
    if (key == OFFSET_FETCH_KEY && version < STABLE_OFFSETS_VERSION)
        callbacks->is_broker_old = true;
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* librdkafka's threads block every signal, so a fault in one would pass the program's handler by.
 */
static rd_kafka_resp_err_t take_thread(rd_kafka_t *rk, rd_kafka_thread_type_t type,
                                       const char *name, void *user) {
    (void)rk, (void)type, (void)name, (void)user;
    weir_unblock_crash_signals();
    return RD_KAFKA_RESP_ERR_NO_ERROR;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): librdkafka gives the signature. */
static rd_kafka_resp_err_t take_new(rd_kafka_t *rk, const rd_kafka_conf_t *conf, void *user,
                                    char *why, size_t size) {
    (void)conf, (void)why, (void)size;
    ((weir_callback_state *)user)->has_begun = true;
    rd_kafka_interceptor_add_on_thread_start(rk, "weir", take_thread, NULL);
    return rd_kafka_interceptor_add_on_response_received(rk, "weir", take_reply, user);
}

/* Returning 1 keeps the text. */
static int take_statistics(rd_kafka_t *rk, char *text, size_t size, void *opaque) {
    (void)size;
    weir_rdkafka_handle *handle = ((weir_callback_state *)opaque)->handle;
    if (handle->statistics) rd_kafka_mem_free(rk, handle->statistics);
    handle->statistics = text;
    return 1;
}

void weir_add_interceptors(weir_callback_state *callbacks, rd_kafka_conf_t *conf) {
    callbacks->may_fetch = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    callbacks->allowed_bytes = SIZE_MAX;
    rd_kafka_conf_interceptor_add_on_new(conf, "weir", take_new, callbacks);
    rd_kafka_conf_set_stats_cb(conf, take_statistics);
}

void weir_rdkafka_allow_fetches(weir_rdkafka_handle *handle, size_t bytes) {
    weir_callback_state *callbacks = handle->callbacks;
    pthread_mutex_lock(&callbacks->lock);
    callbacks->allowed_bytes = bytes;
    callbacks->fetched_bytes = 0;
    pthread_cond_broadcast(&callbacks->may_fetch);
    pthread_mutex_unlock(&callbacks->lock);
}

size_t weir_rdkafka_fetched_bytes(const weir_rdkafka_handle *handle) {
    return handle->callbacks->fetched_bytes;
}

size_t weir_rdkafka_largest_fetch(const weir_rdkafka_handle *handle) {
    return handle->callbacks->largest_fetch;
}

/* Where `text` goes on after the next `"name":value`; NULL if it has none. */
static const char *skip_past(const char *text, const char *name, const char *value) {
    char member[WEIR_ID_SIZE];
    int length = snprintf(member, sizeof member, "\"%s\":%s", name, value);
    const char *found = text ? strstr(text, member) : NULL;
    return found ? found + length : NULL;
}

/* Topics are the last list in the statistics that names them, and each has all its partitions. */
int64_t weir_rdkafka_fetch_offset(const weir_rdkafka_handle *handle, const char *topic,
                                  int32_t partition) {
    char value[WEIR_ID_SIZE / 2 + 4];
    const char *at = skip_past(handle->statistics, "topics", "");
    (void)snprintf(value, sizeof value, "\"%s\",", topic);
    at = skip_past(at, "topic", value);
    (void)snprintf(value, sizeof value, "%d,", partition);
    at = skip_past(skip_past(at, "partition", value), "next_offset", "");
    return at ? strtoll(at, NULL, 10) : WEIR_NO_OFFSET;
}
