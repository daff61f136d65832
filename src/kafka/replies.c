/* What librdkafka shows only to interceptors and in its statistics: the size and the version of
 * each reply, and how far it has fetched. */
#include "base/signals.h"
#include "kafka/relay.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    FETCH_KEY = 1,
    OFFSET_FETCH_KEY = 9,
    STABLE_OFFSETS_VERSION = 7, /* of OffsetFetch, from Kafka 2.5 */
    EMPTY_REPLY_BYTES = 512,    /* a reply for one partition is smaller unless it has records */
    MOST_PAUSE_S = 1
};

/* It runs on the thread that talks to the broker, so while it waits nothing more is fetched. */
static void count_fetch(weir_relay *relay, size_t size) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += MOST_PAUSE_S;
    pthread_mutex_lock(&relay->lock);
    while (relay->fetched_bytes >= relay->allowed_bytes &&
           pthread_cond_timedwait(&relay->may_fetch, &relay->lock, &until) == 0) {
    }
    relay->fetched_bytes += size;
    if (size > relay->largest_fetch) relay->largest_fetch = size;
    pthread_mutex_unlock(&relay->lock);
}

static rd_kafka_resp_err_t take_reply(rd_kafka_t *rk, int socket, const char *broker,
                                      int32_t broker_id, int16_t key, int16_t version,
                                      int32_t correlation, size_t size, int64_t round_trip,
                                      rd_kafka_resp_err_t code, void *user) {
    (void)rk, (void)socket, (void)broker, (void)broker_id, (void)correlation, (void)round_trip;
    weir_relay *relay = user;
    if (code) return RD_KAFKA_RESP_ERR_NO_ERROR;
    if (key == FETCH_KEY && size > EMPTY_REPLY_BYTES) count_fetch(relay, size);
    if (key == OFFSET_FETCH_KEY && version < STABLE_OFFSETS_VERSION) relay->is_broker_old = true;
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
    ((weir_relay *)user)->has_begun = true;
    rd_kafka_interceptor_add_on_thread_start(rk, "weir", take_thread, NULL);
    return rd_kafka_interceptor_add_on_response_received(rk, "weir", take_reply, user);
}

/* Returning 1 keeps the text. */
static int take_statistics(rd_kafka_t *rk, char *text, size_t size, void *opaque) {
    (void)size;
    weir_handle *handle = ((weir_relay *)opaque)->handle;
    if (handle->statistics) rd_kafka_mem_free(rk, handle->statistics);
    handle->statistics = text;
    return 1;
}

void weir_relay_intercept(weir_relay *relay, rd_kafka_conf_t *conf) {
    relay->may_fetch = (pthread_cond_t)PTHREAD_COND_INITIALIZER;
    relay->allowed_bytes = SIZE_MAX;
    rd_kafka_conf_interceptor_add_on_new(conf, "weir", take_new, relay);
    rd_kafka_conf_set_stats_cb(conf, take_statistics);
}

void weir_handle_allow_fetches(weir_handle *handle, size_t bytes) {
    weir_relay *relay = handle->relay;
    pthread_mutex_lock(&relay->lock);
    relay->allowed_bytes = bytes;
    relay->fetched_bytes = 0;
    pthread_cond_broadcast(&relay->may_fetch);
    pthread_mutex_unlock(&relay->lock);
}

size_t weir_handle_fetched_bytes(const weir_handle *handle) {
    return handle->relay->fetched_bytes;
}

size_t weir_handle_largest_fetch(const weir_handle *handle) {
    return handle->relay->largest_fetch;
}

/* Where `text` goes on after the next `"name":value`; NULL if it has none. */
static const char *skip_past(const char *text, const char *name, const char *value) {
    char member[WEIR_ID_SIZE];
    int length = snprintf(member, sizeof member, "\"%s\":%s", name, value);
    const char *found = text ? strstr(text, member) : NULL;
    return found ? found + length : NULL;
}

/* Topics are the last list in the statistics that names them, and each has all its partitions. */
int64_t weir_handle_fetch_offset(const weir_handle *handle, const char *topic, int32_t partition) {
    char value[WEIR_ID_SIZE / 2 + 4];
    const char *at = skip_past(handle->statistics, "topics", "");
    (void)snprintf(value, sizeof value, "\"%s\",", topic);
    at = skip_past(at, "topic", value);
    (void)snprintf(value, sizeof value, "%d,", partition);
    at = skip_past(skip_past(at, "partition", value), "next_offset", "");
    return at ? strtoll(at, NULL, 10) : WEIR_NO_OFFSET;
}
