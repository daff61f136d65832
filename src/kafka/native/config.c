#include "kafka/native/config.h"

#include "base/times.h"
#include "kafka/settings.h"
#include <stdio.h>
#include <strings.h>

enum {
    SILENCE_MS = 10000,
    RECONNECT_MS = 50,
    MOST_RECONNECT_MS = 1000,
    BATCH_BYTES = 250000 /* larger ones save nothing, and cost their readers memory */
};

/* Those that this file or tls.c reads. */
static const char *const followed[] = {"bootstrap.servers",
                                       "metadata.broker.list",
                                       "client.id",
                                       "security.protocol",
                                       "sasl.mechanism",
                                       "sasl.mechanisms",
                                       "sasl.username",
                                       "sasl.password",
                                       "ssl.ca.location",
                                       "ssl.ca.pem",
                                       "ssl.certificate.location",
                                       "ssl.certificate.pem",
                                       "ssl.key.location",
                                       "ssl.key.pem",
                                       "ssl.key.password",
                                       "ssl.cipher.suites",
                                       "ssl.curves.list",
                                       "ssl.sigalgs.list",
                                       "ssl.endpoint.identification.algorithm",
                                       "enable.ssl.certificate.verification",
                                       "socket.timeout.ms",
                                       "reconnect.backoff.ms",
                                       "reconnect.backoff.max.ms",
                                       "check.crcs",
                                       "fetch.wait.max.ms",
                                       "max.partition.fetch.bytes",
                                       "fetch.message.max.bytes",
                                       "compression.type",
                                       "compression.codec",
                                       "batch.size",
                                       "batch.num.messages",
                                       "max.in.flight",
                                       "max.in.flight.requests.per.connection",
                                       "transaction.timeout.ms",
                                       "message.timeout.ms",
                                       "delivery.timeout.ms",
                                       "request.timeout.ms",
                                       WEIR_CLIENT_SETTING};

/* Those that concern only the handles that stay on librdkafka, or that Weir overrides anyway. A
 * batch leaves when it is full or at the commit, so there is nothing for linger.ms to decide. */
static const char *const irrelevant[] = {"session.timeout.ms",
                                         "heartbeat.interval.ms",
                                         "max.poll.interval.ms",
                                         "debug",
                                         "log_level",
                                         "statistics.interval.ms",
                                         "message.max.bytes",
                                         "linger.ms",
                                         "queue.buffering.max.ms"};

static const char *const compressions[] = {"none", "gzip", "snappy", "lz4", "zstd"};

/* `count` if it is not there. */
static size_t place_of(const char *name, const char *const *names, size_t count) {
    size_t at = 0;
    while (at < count && strcasecmp(names[at], name) != 0) at++;
    return at;
}

static bool is_known(const char *name) {
    return place_of(name, followed, WEIR_COUNT(followed)) < WEIR_COUNT(followed) ||
           place_of(name, irrelevant, WEIR_COUNT(irrelevant)) < WEIR_COUNT(irrelevant) ||
           weir_kafka_is_fixed(name);
}

static bool protocol_has(const weir_kafka_shared *shared, const char *part) {
    const char *protocol = weir_kafka_setting(shared, "security.protocol");
    return protocol && strcasestr(protocol, part);
}

static size_t compression_of(const weir_kafka_shared *shared) {
    const char *name = weir_kafka_either(shared, "compression.type", "compression.codec");
    return name ? place_of(name, compressions, WEIR_COUNT(compressions)) : WEIR_COMPRESSION_NONE;
}

static weir_credentials credentials_of(const weir_kafka_shared *shared) {
    if (!protocol_has(shared, "sasl")) return (weir_credentials){0};
    const char *mechanism = weir_kafka_mechanism(shared);
    return (weir_credentials){mechanism ? mechanism : "GSSAPI",
                              weir_kafka_setting(shared, "sasl.username"),
                              weir_kafka_setting(shared, "sasl.password")};
}

static const char *find_unknown(const weir_kafka_shared *shared,
                                char name[WEIR_SETTING_NAME_SIZE]) {
    for (const char *const *given = shared->options->settings; given && *given; given++) {
        weir_kafka_split_setting(*given, name);
        if (!is_known(name)) return name;
    }
    const char *authorities = weir_kafka_setting(shared, "ssl.ca.location");
    if (authorities && strcmp(authorities, "probe") == 0) return "ssl.ca.location=probe";
    return compression_of(shared) == WEIR_COUNT(compressions) ? "compression.type" : NULL;
}

bool weir_native_fits_settings(const weir_kafka_shared *shared, char *why, size_t size) {
    char name[WEIR_SETTING_NAME_SIZE];
    const char *unknown = find_unknown(shared, name);
    weir_credentials login = credentials_of(shared);
    if (shared->options->on_token) login.mechanism = "OAUTHBEARER";
    if (login.mechanism && !weir_sasl_has_mechanism(login.mechanism))
        (void)snprintf(why, size, "the native client cannot log in with %s", login.mechanism);
    else if (login.mechanism && (!login.user || !login.password))
        (void)snprintf(why, size, "sasl.username or sasl.password is missing");
    else if (unknown)
        (void)snprintf(why, size, "the native client does not know the setting '%s'", unknown);
    else
        return true;
    return false;
}

/* librdkafka has two names for some settings. A limit of 0 means none. */
static int64_t least_of(const weir_kafka_shared *shared, const char *name, const char *alias,
                        int64_t most) {
    int64_t given = weir_kafka_number(shared, name, weir_kafka_number(shared, alias, 0));
    return given > 0 ? weir_min(given, most) : most;
}

weir_native_config weir_native_config_of(const weir_kafka_shared *shared, bool is_transactional) {
    const char *client_id = weir_kafka_setting(shared, "client.id");
    int64_t usual_ms = weir_kafka_usual_timeout_ms(shared);
    int64_t transaction_ms = weir_kafka_number(shared, "transaction.timeout.ms", usual_ms);
    int64_t delivery_ms = least_of(shared, "message.timeout.ms", "delivery.timeout.ms", INT32_MAX);
    if (is_transactional) delivery_ms = weir_min(delivery_ms, transaction_ms);
    if (!is_transactional && delivery_ms == INT32_MAX) delivery_ms = usual_ms;
    int64_t reconnect_ms = weir_kafka_number(shared, "reconnect.backoff.ms", RECONNECT_MS);
    return (weir_native_config){
        .client_id = client_id ? client_id : "weir",
        .uses_tls = protocol_has(shared, "ssl"),
        .credentials = credentials_of(shared),
        .silence_ms = weir_kafka_number(shared, "socket.timeout.ms", SILENCE_MS),
        .reconnect_ms = weir_max(reconnect_ms, 1),
        .most_reconnect_ms = weir_max(
            reconnect_ms, weir_kafka_number(shared, "reconnect.backoff.max.ms", MOST_RECONNECT_MS)),
        .checks_crc = !weir_kafka_is_off(shared, "check.crcs"),
        .fetch_wait_ms = weir_kafka_number(shared, "fetch.wait.max.ms", 0),
        .partition_bytes =
            weir_kafka_number(shared, "max.partition.fetch.bytes",
                              weir_kafka_number(shared, "fetch.message.max.bytes", 0)),
        .compression = (weir_compression)compression_of(shared),
        .batch_bytes = (size_t)weir_kafka_number(shared, "batch.size", BATCH_BYTES),
        .batch_count = weir_kafka_number(shared, "batch.num.messages", INT32_MAX),
        .in_flight_count = (size_t)least_of(
            shared, "max.in.flight", "max.in.flight.requests.per.connection", WEIR_MOST_IN_FLIGHT),
        .transaction_ms = weir_min(transaction_ms, INT32_MAX),
        .delivery_ms = delivery_ms,
        .replication_ms =
            weir_min(weir_kafka_number(shared, "request.timeout.ms", delivery_ms), INT32_MAX)};
}
