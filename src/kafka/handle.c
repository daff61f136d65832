#include "kafka/handle.h"

#include "base/error.h"
#include "kafka/relay.h"
#include <stdio.h>
#include <stdlib.h>
#include <syslog.h>

enum { FIRST_SCRAM_VERSION = 0x020601ff, MESSAGE_SIZE = 2048, PURGE_MS = 200, DESTROY_S = 3 };

void *weir_handle_owner(void *opaque) {
    return ((weir_relay *)opaque)->handle->owner;
}

void weir_kafka_log(const weir_kafka_shared *shared, int32_t level, const char *event,
                    const char *format, ...) {
    const weir_app_options *options = shared->options;
    if (!options->on_log) return;
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_kafka_redact(shared, message);
    options->on_log(options->user, level, event, message);
}

weir_status weir_kafka_fail(const weir_kafka_shared *shared, weir_error **error, weir_status status,
                            const char *format, ...) {
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_kafka_redact(shared, message);
    return weir_error_set(error, status, NULL, message);
}

weir_status weir_fail_acl(weir_error **error, const char *operations, const char *resource,
                          const char *name) {
    return weir_fail(error, WEIR_BROKER,
                     "Kafka denied access to %s '%s'; add an ACL that allows %s on it (`weir "
                     "explain --app` lists all that are needed)",
                     resource, name, operations);
}

/* Until the cluster has answered once, a failure to connect ends in one error instead. */
static void take_log(const rd_kafka_t *rk, int level, const char *facility, const char *text) {
    weir_relay *relay = rd_kafka_opaque(rk);
    pthread_mutex_lock(&relay->lock);
    if (strstr(text, "Topic authorization failed") && strchr(text, '"'))
        (void)snprintf(relay->denial, sizeof relay->denial, "%s", strchr(text, '"') + 1);
    if (relay->handle) {
        const weir_kafka_shared *shared = relay->handle->shared;
        bool is_routine = strcmp(facility, "CONFWARN") == 0 ||
                          strstr(text, "current transaction must be aborted") ||
                          strstr(text, "concurrent operation") ||
                          strstr(text, "Operation not attempted");
        bool is_news = level <= LOG_WARNING && shared->has_connected && !is_routine;
        weir_kafka_log(shared, is_news ? WEIR_LOG_WARNING : WEIR_LOG_DEBUG, "librdkafka", "%s",
                       text);
    }
    pthread_mutex_unlock(&relay->lock);
}

static void take_error(rd_kafka_t *rk, int code, const char *text, void *opaque) {
    weir_handle *handle = ((weir_relay *)opaque)->handle;
    (void)rk;
    if (code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) {
        handle->found_all_down = true;
        return;
    }
    if (handle->refusal) return;
    (void)snprintf(handle->complaint, sizeof handle->complaint, "%s", text);
    weir_kafka_redact(handle->shared, handle->complaint);
    /* A broker that goes down in mid-handshake gives these codes too. */
    bool is_plain = !handle->shared->has_connected || strstr(text, "Authentication failed") ||
                    strstr(text, "certificate");
    if (is_plain && (code == RD_KAFKA_RESP_ERR__AUTHENTICATION || code == RD_KAFKA_RESP_ERR__SSL))
        handle->refusal = (rd_kafka_resp_err_t)code;
}

static void take_token_request(rd_kafka_t *rk, const char *config, void *opaque) {
    (void)config;
    weir_token_supply(((weir_relay *)opaque)->handle, rk);
}

bool weir_handle_denied_topic(const weir_handle *handle, char *name, size_t size) {
    weir_relay *relay = handle->relay;
    pthread_mutex_lock(&relay->lock);
    (void)snprintf(name, size, "%.*s", (int)strcspn(relay->denial, "\""), relay->denial);
    pthread_mutex_unlock(&relay->lock);
    return name[0] != '\0';
}

weir_status weir_handle_check(const weir_handle *handle, weir_error **error) {
    /* librdkafka would quietly do without the fencing and the stable offsets that 2.5 brought. */
    if (handle->rk && handle->relay->is_broker_old && !handle->shared->options->at_least_once)
        return weir_fail(
            error, WEIR_BROKER,
            "this broker is older than Kafka 2.5, or lacks that release's transactions, "
            "which exactly-once needs; upgrade it, or for a pipeline without state use "
            "--at-least-once");
    if (!handle->refusal) return WEIR_OK;
    if (handle->refusal == WEIR_KAFKA_NO_TOKEN)
        return weir_error_set(error, WEIR_BROKER, NULL, handle->complaint);
    if (handle->refusal == RD_KAFKA_RESP_ERR__SSL)
        return weir_fail(error, WEIR_BROKER,
                         "TLS with Kafka failed; check ssl.ca.location and any client certificate. "
                         "%s",
                         handle->complaint);
    if (handle->shared->options->on_token)
        return weir_fail(error, WEIR_BROKER,
                         "Kafka refused the login; check who issues the token, and for whom. %s",
                         handle->complaint);
    const char *mechanism = weir_kafka_mechanism(handle->shared);
    if (mechanism && strstr(mechanism, "SCRAM") && rd_kafka_version() < FIRST_SCRAM_VERSION)
        return weir_fail(error, WEIR_BROKER,
                         "Kafka refused the login. SCRAM with Kafka 4 needs librdkafka 2.6.1 or "
                         "later, and this is %s. %s",
                         rd_kafka_version_str(), handle->complaint);
    return weir_fail(error, WEIR_BROKER,
                     "Kafka refused the login; check sasl.mechanism, sasl.username and "
                     "sasl.password. %s",
                     handle->complaint);
}

/* If librdkafka fails once it has begun to make a handle, it frees the interceptors of `conf`, and
 * destroying that would free them again. So such settings are kept until the process ends. */
static void discard(weir_relay *relay, rd_kafka_conf_t *conf) {
    static weir_relay *_Atomic kept;
    if (relay->has_begun) {
        relay->conf = conf;
        relay->next = atomic_exchange(&kept, relay);
    } else {
        rd_kafka_conf_destroy(conf);
        free(relay);
    }
}

weir_status weir_handle_open(weir_handle *handle, weir_kafka_shared *shared, weir_job job,
                             const weir_tuning *tuning, void (*prepare)(rd_kafka_conf_t *),
                             weir_error **error) {
    *handle = (weir_handle){.shared = shared, .owner = handle->owner};
    handle->relay = malloc(sizeof(weir_relay));
    if (!handle->relay) return weir_fail_memory(error);
    *handle->relay = (weir_relay){.lock = PTHREAD_MUTEX_INITIALIZER, .handle = handle};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_opaque(conf, handle->relay);
    rd_kafka_conf_set_log_cb(conf, take_log);
    rd_kafka_conf_set_error_cb(conf, take_error);
    weir_relay_intercept(handle->relay, conf);
    if (shared->options->on_token)
        rd_kafka_conf_set_oauthbearer_token_refresh_cb(conf, take_token_request);
    if (prepare) prepare(conf);
    weir_status status = weir_kafka_configure(shared, job, tuning, conf, error);
    if (status == WEIR_OK) {
        char why[WEIR_KAFKA_TEXT_SIZE];
        rd_kafka_type_t type = job == WEIR_JOB_PRODUCER ? RD_KAFKA_PRODUCER : RD_KAFKA_CONSUMER;
        handle->rk = rd_kafka_new(type, conf, why, sizeof why);
        /* The first token is asked for through a poll, and no connection is made without it. */
        if (handle->rk && shared->options->on_token) rd_kafka_poll(handle->rk, 0);
        if (handle->rk) return WEIR_OK;
        status = weir_kafka_fail(shared, error, WEIR_INVALID,
                                 "librdkafka cannot work with these settings: %s", why);
    }
    discard(handle->relay, conf);
    return status;
}

static bool ends_within(pthread_t thread, int seconds) {
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += seconds;
    return pthread_timedjoin_np(thread, NULL, &until) == 0;
}

bool weir_handle_run(weir_handle *handle, const weir_errand *errand, int limit_s) {
    weir_relay *relay = handle->relay;
    if (pthread_create(&relay->runner, NULL, errand->run, errand->user) != 0)
        errand->run(errand->user);
    else if (!ends_within(relay->runner, limit_s))
        relay->overdue = *errand;
    return !relay->overdue.run;
}

static void *destroy(void *user) {
    weir_relay *relay = user;
    if (relay->overdue.run) {
        pthread_join(relay->runner, NULL);
        relay->overdue.release(relay->overdue.user);
    }
    rd_kafka_destroy_flags(relay->rk, RD_KAFKA_DESTROY_F_NO_CONSUMER_CLOSE);
    pthread_mutex_lock(&relay->lock);
    relay->rk = NULL;
    bool is_abandoned = !relay->handle;
    pthread_mutex_unlock(&relay->lock);
    if (is_abandoned) free(relay);
    return NULL;
}

/* False if the thread is left to finish by itself. */
static bool await_destruction(weir_relay *relay, pthread_t thread) {
    if (ends_within(thread, relay->overdue.run ? 0 : DESTROY_S)) return true;
    pthread_mutex_lock(&relay->lock);
    bool is_destroyed = !relay->rk;
    if (!is_destroyed) relay->handle = NULL;
    pthread_mutex_unlock(&relay->lock);
    if (is_destroyed)
        pthread_join(thread, NULL);
    else
        pthread_detach(thread);
    return is_destroyed;
}

void weir_handle_close(weir_handle *handle) {
    if (!handle->rk) return;
    if (rd_kafka_type(handle->rk) == RD_KAFKA_PRODUCER) {
        rd_kafka_purge(handle->rk, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT |
                                       RD_KAFKA_PURGE_F_NON_BLOCKING);
        rd_kafka_flush(handle->rk, PURGE_MS);
    }
    weir_handle_allow_fetches(handle, SIZE_MAX);
    if (handle->statistics) rd_kafka_mem_free(handle->rk, handle->statistics);
    handle->statistics = NULL;
    weir_relay *relay = handle->relay;
    relay->rk = handle->rk;
    handle->rk = NULL;
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy, relay) != 0) {
        destroy(relay);
    } else if (!await_destruction(relay, thread)) {
        weir_kafka_log(handle->shared, WEIR_LOG_INFO, "abandoned",
                       "a librdkafka handle is slow to close, and is left to it");
        return;
    }
    free(relay);
}

void weir_handle_abandon(weir_handle *handle) {
    pthread_mutex_lock(&handle->relay->lock);
    handle->relay->handle = NULL;
    pthread_mutex_unlock(&handle->relay->lock);
    handle->rk = NULL;
}

rd_kafka_topic_partition_list_t *weir_kafka_list(const weir_partition_offset *offsets,
                                                 size_t count) {
    rd_kafka_topic_partition_list_t *list = rd_kafka_topic_partition_list_new((int)count);
    for (size_t i = 0; i < count; i++) {
        const weir_partition_offset *at = &offsets[i];
        if (!rd_kafka_topic_partition_list_find(list, at->topic, at->partition))
            rd_kafka_topic_partition_list_add(list, at->topic, at->partition)->offset = at->offset;
    }
    return list;
}
