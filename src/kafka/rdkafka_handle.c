#include "kafka/rdkafka_handle.h"

#include "base/error.h"
#include "kafka/callback_state.h"
#include "kafka/oauth.h"
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

enum { FIRST_SCRAM_VERSION = 0x020601ff, PURGE_MS = 200, DESTROY_S = 3 };

void *weir_rdkafka_owner(void *opaque) {
    return ((weir_callback_state *)opaque)->handle->owner;
}

/* Passes on librdkafka's log. Until the cluster has answered once, its warnings are only debug
 * messages, because a failure to connect is then reported as one error of Weir's. */
static void take_log(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    weir_callback_state *callbacks = rd_kafka_opaque(rk);
    pthread_mutex_lock(&callbacks->lock);
    if (strstr(text, "Topic authorization failed") && strchr(text, '"'))
        (void)snprintf(callbacks->denied_topic, sizeof callbacks->denied_topic, "%s",
                       strchr(text, '"') + 1);
    if (callbacks->handle) {
        const weir_kafka_shared *shared = callbacks->handle->shared;
        bool is_routine = strcmp(facility, "CONFWARN") == 0 ||
                          strstr(text, "current transaction must be aborted") ||
                          strstr(text, "concurrent operation") ||
                          strstr(text, "Operation not attempted");
        bool is_news = level <= LOG_WARNING && shared->has_connected && !is_routine;
        weir_kafka_log(shared, is_news ? WEIR_LOG_WARNING : WEIR_LOG_DEBUG, "librdkafka", "%s",
                       text);
    }
    pthread_mutex_unlock(&callbacks->lock);
}

static void take_error(rd_kafka_t *rk, int code, const char *text, void *opaque) {
    weir_rdkafka_handle *handle = ((weir_callback_state *)opaque)->handle;
    (void)rk;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        handle->found_all_down = true;
        return;
    }
    if (handle->login_error) return;
    (void)snprintf(handle->last_error, sizeof handle->last_error, "%s", text);
    weir_kafka_redact(handle->shared, handle->last_error);
    /* A broker that goes down in mid-handshake gives the same codes as one that refuses, so once
     * the cluster has answered, the text must say that it was a refusal. */
    bool is_plain = !handle->shared->has_connected || strstr(text, "Authentication failed") ||
                    strstr(text, "certificate");
    if (is_plain && (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL))
        handle->login_error = (rd_kafka_resp_err_t)code;
}

static void take_token_request(rd_kafka_t *rk, const char *config, void *opaque) {
    (void)config;
    weir_rdkafka_handle *handle = ((weir_callback_state *)opaque)->handle;
    if (!weir_oauth_supply_token(handle->shared, rk, handle->last_error))
        handle->login_error = WEIR_KAFKA_NO_TOKEN;
}

bool weir_rdkafka_denied_topic(const weir_rdkafka_handle *handle, char *name, size_t size) {
    weir_callback_state *callbacks = handle->callbacks;
    pthread_mutex_lock(&callbacks->lock);
    (void)snprintf(name, size, "%.*s", (int)strcspn(callbacks->denied_topic, "\""),
                   callbacks->denied_topic);
    pthread_mutex_unlock(&callbacks->lock);
    return name[0] != '\0';
}

weir_status weir_rdkafka_check(const weir_rdkafka_handle *handle, weir_error **error) {
    /* librdkafka would quietly do without the fencing and the stable offsets that 2.5 brought. */
    if (handle->rk && handle->callbacks->is_broker_old && !handle->shared->options->at_least_once)
        return weir_fail(
            error, WEIR_BROKER,
            "this broker is older than Kafka 2.5, or lacks that release's transactions, "
            "which exactly-once needs; upgrade it, or for a pipeline without state use "
            "--at-least-once");
    if (!handle->login_error) return WEIR_OK;
    if (handle->login_error == WEIR_KAFKA_NO_TOKEN)
        return weir_error_set(error, WEIR_BROKER, NULL, handle->last_error);
    if (handle->login_error == RD_KAFKA_RESP_ERR__SSL)
        return weir_fail(error, WEIR_BROKER,
                         "TLS with Kafka failed; check ssl.ca.location and any client certificate. "
                         "%s",
                         handle->last_error);
    if (handle->shared->options->on_token)
        return weir_fail(error, WEIR_BROKER,
                         "Kafka refused the login; check who issues the token, and for whom. %s",
                         handle->last_error);
    const char *mechanism = weir_kafka_mechanism(handle->shared);
    if (mechanism && strstr(mechanism, "SCRAM") && rd_kafka_version() < FIRST_SCRAM_VERSION)
        return weir_fail(error, WEIR_BROKER,
                         "Kafka refused the login. SCRAM with Kafka 4 needs librdkafka 2.6.1 or "
                         "later, and this is %s. %s",
                         rd_kafka_version_str(), handle->last_error);
    return weir_fail(error, WEIR_BROKER,
                     "Kafka refused the login; check sasl.mechanism, sasl.username and "
                     "sasl.password. %s",
                     handle->last_error);
}

/* If librdkafka fails once it has begun to make a handle, it frees the interceptors of `conf`, and
 * destroying that would free them again. So such settings are kept until the process ends. */
static void discard(weir_callback_state *callbacks, rd_kafka_conf_t *conf) {
    static weir_callback_state *_Atomic kept;
    if (callbacks->has_begun) {
        callbacks->conf = conf;
        callbacks->next = atomic_exchange(&kept, callbacks);
    } else {
        rd_kafka_conf_destroy(conf);
        free(callbacks);
    }
}

weir_status weir_rdkafka_open(weir_rdkafka_handle *handle, weir_kafka_shared *shared,
                              weir_handle_kind kind, const weir_tuning *tuning,
                              void (*prepare)(rd_kafka_conf_t *), weir_error **error) {
    *handle = (weir_rdkafka_handle){.shared = shared, .owner = handle->owner};
    handle->callbacks = malloc(sizeof(weir_callback_state));
    if (!handle->callbacks) return weir_fail_memory(error);
    *handle->callbacks = (weir_callback_state){.lock = PTHREAD_MUTEX_INITIALIZER, .handle = handle};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, handle->callbacks);
    rd_kafka_conf_set_log_cb(conf, take_log);
    rd_kafka_conf_set_error_cb(conf, take_error);
    weir_add_interceptors(handle->callbacks, conf);
    if (shared->options->on_token)
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, take_token_request);
    if (prepare) prepare(conf);
    weir_status status = weir_kafka_configure(shared, kind, tuning, conf, error);
    if (status == WEIR_OK) {
        char why[WEIR_KAFKA_TEXT_SIZE];
        rd_kafka_type_t type = kind == WEIR_HANDLE_PRODUCER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER;
        handle->rk = rd_kafka_new(type, conf, why, sizeof why);
        /* The first token is asked for through a poll, and no connection is made without it. */
        if (handle->rk && shared->options->on_token) rd_kafka_poll(handle->rk, 0);
        if (handle->rk) return WEIR_OK;
        status = weir_kafka_fail(shared, error, WEIR_INVALID,
                                 "librdkafka cannot work with these settings: %s", why);
    }
    discard(handle->callbacks, conf);
    return status;
}

static bool ends_within(pthread_t thread, int seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += seconds;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

bool weir_rdkafka_run(weir_rdkafka_handle *handle, const weir_blocking_call *call, int limit_s) {
    return weir_call_thread_run(&handle->callbacks->calls, call, limit_s);
}

static void *destroy(void *user) {
    weir_callback_state *callbacks = user;
    weir_call_thread_stop(&callbacks->calls);
    rd_kafka_destroy_flags(callbacks->rk, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    pthread_mutex_lock(&callbacks->lock);
    callbacks->rk = NULL;
    bool is_abandoned = !callbacks->handle;
    pthread_mutex_unlock(&callbacks->lock);
    if (is_abandoned) free(callbacks);
    return NULL;
}

/* Waits for the thread that destroys a handle. Returns false if it is left to finish by itself. */
static bool await_destruction(weir_callback_state *callbacks, pthread_t thread) {
    if (ends_within(thread, callbacks->calls.is_overdue ? 0 : DESTROY_S)) return true;
    pthread_mutex_lock(&callbacks->lock);
    bool is_destroyed = !callbacks->rk;
    if (!is_destroyed) callbacks->handle = NULL;
    pthread_mutex_unlock(&callbacks->lock);
    if (is_destroyed)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return is_destroyed;
}

void weir_rdkafka_close(weir_rdkafka_handle *handle) {
    if (!handle->rk) return;
    if (rd_kafka_type(handle->rk) == RD_KAFKA_PRODUCER) {
        rd_kafka_purge(handle->rk, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                       RD_KAFKA_PURGE_F_NON_BLOCKING);
        rd_kafka_flush(handle->rk, PURGE_MS);
    }
    weir_rdkafka_allow_fetches(handle, SIZE_MAX);
    if (handle->statistics) rd_kafka_mem_free(handle->rk, handle->statistics);
    handle->statistics = NULL;
    weir_callback_state *callbacks = handle->callbacks;
    callbacks->rk = handle->rk;
    handle->rk = NULL;
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy, callbacks) != 0) {
        destroy(callbacks);
    } else if (!await_destruction(callbacks, thread)) {
        weir_kafka_log(handle->shared, WEIR_LOG_INFO, "abandoned",
                       "a librdkafka handle is slow to close, and is left to it");
        return;
    }
    free(callbacks);
}

void weir_rdkafka_abandon(weir_rdkafka_handle *handle) {
    pthread_mutex_lock(&handle->callbacks->lock);
    handle->callbacks->handle = NULL;
    pthread_mutex_unlock(&handle->callbacks->lock);
    handle->rk = NULL;
}

rd_kafka_topic_partition_list_t *weir_rdkafka_list(const weir_partition_offset *offsets,
                                                   size_t count) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        const weir_partition_offset *at = &offsets[i];
        if (!rd_kafka_topic_partition_list_find(list, at->topic, at->partition))
            rd_kafka_topic_partition_list_add(list, at->topic, at->partition)->offset = at->offset;
    }
    return list;
}

void weir_rdkafka_wake_on(int wake_fd, rd_kafka_queue_t *queue) {
    static const uint64_t one = 1;
    if (wake_fd >= 0) rd_kafka_queue_io_event_enable(queue, wake_fd, &one, sizeof one);
}
