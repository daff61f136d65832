#include "kafka/settings.h"

#include "base/error.h"
#include "base/times.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

enum {
    READERS = WEIR_HANDLE_RANGE_READER | WEIR_HANDLE_CONSUMER,
    STABLE_READERS = READERS | WEIR_HANDLE_GROUP_OFFSETS | WEIR_HANDLE_MEMBER,
    CONSUMERS = STABLE_READERS | WEIR_HANDLE_ADMIN,
    ALL = CONSUMERS | WEIR_HANDLE_PRODUCER,
    WITH_TOKENS = 64, /* every handle, if the program supplies tokens */
    MOST_IN_FLIGHT = 5,
    TRANSACTION_MS = 10000
};

typedef struct preset {
    unsigned kinds; /* of the handles that get it; 0 only keeps the user from changing it */
    const char *name;
    const char *value;  /* NULL: Weir works it out */
    const char *reason; /* why the user may not change it */
} preset;

/* A release of librdkafka that lacks one of these does without. */
static const preset defaults[] = {
    {ALL, "client.id", "weir", NULL},
    {ALL, "socket.nagle.disable", "true", NULL},
    {ALL, "socket.keepalive.enable", "true", NULL},
    {ALL, "reconnect.backoff.max.ms", "1000", NULL},
    {ALL, "retry.backoff.ms", "10", NULL},
    {ALL, "retry.backoff.max.ms", "100", NULL},
    {ALL, "topic.metadata.refresh.fast.interval.ms", "50", NULL},
    {ALL, "enable.metrics.push", "false", NULL},
    {ALL, "log.connection.close", "false", NULL},
    {READERS, "check.crcs", "true", NULL},
    {READERS, "fetch.wait.max.ms", "15", NULL},
    {READERS, "fetch.queue.backoff.ms", "10", NULL},
    {READERS, "fetch.error.backoff.ms", "100", NULL},
    {WITH_TOKENS, "security.protocol", "sasl_ssl", NULL},
    {WITH_TOKENS, "sasl.mechanism", "OAUTHBEARER", NULL},
    {WEIR_HANDLE_MEMBER, "session.timeout.ms", "10000", NULL},
    {WEIR_HANDLE_MEMBER, "heartbeat.interval.ms", "1000", NULL},
    {WEIR_HANDLE_PRODUCER, "batch.num.messages", "2000", NULL},
    {WEIR_HANDLE_PRODUCER, "queue.buffering.max.messages", "500000", NULL}};

static const preset requirements[] = {
    {CONSUMERS, "enable.auto.commit", "false", "offsets must commit together with the results"},
    {0, "auto.commit.enable", "false", "offsets must commit together with the results"},
    {CONSUMERS, "enable.auto.offset.store", "false", "Weir keeps the offsets itself"},
    {READERS, "auto.offset.reset", "error",
     "deleted input would go unnoticed; choose where to start with --from"},
    {STABLE_READERS, "isolation.level", "read_committed", "aborted records would be counted"},
    {READERS, "enable.partition.eof", "true", "inputs could not be merged by time"},
    {ALL, "allow.auto.create.topics", "false", "a topic could appear with the wrong width"},
    {WEIR_HANDLE_MEMBER, "partition.assignment.strategy", "cooperative-sticky",
     "partitions must stay with their state"},
    {WEIR_HANDLE_PRODUCER, "enable.idempotence", "true", "retries could reorder or repeat records"},
    {WEIR_HANDLE_PRODUCER, "acks", "all", "committed records could be lost"},
    {0, "request.required.acks", "all", "committed records could be lost"},
    {0, "delivery.report.only.error", "false", "checkpoints need every delivery's offset"},
    {0, "partitioner", "murmur2_random", "each sink has its own partitioner"},
    {0, "group.protocol", "classic",
     "Weir's fencing relies on how the classic protocol rebalances, which every broker has"},
    {0, "group.id", NULL, "the group is the application's id"},
    {0, "group.instance.id", NULL, "each worker has its own, from the state folder"},
    {0, "transactional.id", NULL, "each worker has its own, from the state folder"},
    {0, "enabled_events", NULL, "Weir must see every delivery and rebalance"},
    {0, "log.queue", NULL, "Weir takes librdkafka's log itself"}};

static bool names(const char *setting, const char *name) {
    size_t length = strlen(name);
    return strncmp(setting, name, length) == 0 && setting[length] == '=';
}

const char *weir_kafka_setting(const weir_kafka_shared *shared, const char *name) {
    return weir_kafka_either(shared, name, name);
}

int64_t weir_kafka_number(const weir_kafka_shared *shared, const char *name, int64_t otherwise) {
    const char *value = weir_kafka_setting(shared, name);
    return value ? strtoll(value, NULL, 0) : otherwise;
}

const char *weir_kafka_either(const weir_kafka_shared *shared, const char *name,
                              const char *alias) {
    const char *value = NULL;
    for (const char *const *given = shared->options->settings; given && *given; given++)
        if (names(*given, name) || names(*given, alias)) value = strchr(*given, '=') + 1;
    return value;
}

/* These are the spellings that librdkafka takes. */
bool weir_kafka_is_off(const weir_kafka_shared *shared, const char *name) {
    const char *value = weir_kafka_setting(shared, name);
    return value && (strcasecmp(value, "false") == 0 || strcasecmp(value, "f") == 0 ||
                     strcmp(value, "0") == 0);
}

bool weir_kafka_is_fixed(const char *name) {
    for (size_t i = 0; i < WEIR_COUNT(requirements); i++)
        if (strcmp(requirements[i].name, name) == 0) return true;
    return false;
}

int64_t weir_kafka_usual_timeout_ms(const weir_kafka_shared *shared) {
    int64_t interval_ms = shared->options->commit_interval_ms;
    return weir_max(TRANSACTION_MS, weir_time_add(interval_ms, TRANSACTION_MS / 2));
}

const char *weir_kafka_mechanism(const weir_kafka_shared *shared) {
    return weir_kafka_either(shared, "sasl.mechanism", "sasl.mechanisms");
}

const char *weir_kafka_servers(const weir_kafka_shared *shared) {
    const char *servers = shared->options->bootstrap_servers;
    if (!servers) servers = weir_kafka_setting(shared, "bootstrap.servers");
    return servers ? servers : weir_kafka_setting(shared, "metadata.broker.list");
}

static weir_status check_requirements(const char *name, const char *value, weir_error **error) {
    const char *bare = strncmp(name, "topic.", 6) == 0 ? name + 6 : name;
    if (strstr(bare, "acks") && strcmp(value, "-1") == 0) value = "all";
    for (size_t i = 0; i < WEIR_COUNT(requirements); i++) {
        const preset *rule = &requirements[i];
        if (strcmp(rule->name, bare) != 0) continue;
        if (rule->value && strcasecmp(rule->value, value) == 0) return WEIR_OK;
        return weir_fail(error, WEIR_INVALID, "the setting '%s' cannot be changed: %s", name,
                         rule->reason);
    }
    return WEIR_OK;
}

static weir_status set(const weir_kafka_shared *shared, rd_kafka_conf_t *conf, const char *name,
                       const char *value, weir_error **error) {
    char why[WEIR_KAFKA_TEXT_SIZE];
    if (rd_kafka_conf_set(conf, name, value, why, sizeof why) == RD_KAFKA_CONF_OK) return WEIR_OK;
    /* The text may hold a part of the value, which redacting would miss. */
    const char *detail =
        weir_kafka_is_secret(name) ? "it does not know it, or cannot use its value" : why;
    return weir_kafka_fail(shared, error, WEIR_INVALID,
                           "librdkafka %s refuses the setting '%s': %s", rd_kafka_version_str(),
                           name, detail);
}

static weir_status set_given(const weir_kafka_shared *shared, rd_kafka_conf_t *conf,
                             weir_error **error) {
    const char *const *given = shared->options->settings;
    for (size_t i = 0; given && given[i]; i++) {
        char name[WEIR_SETTING_NAME_SIZE];
        const char *value = weir_kafka_split_setting(given[i], name);
        /* It is not quoted, since it may be a password that lost its key. */
        if (!value)
            return weir_fail(error, WEIR_INVALID, "Kafka setting number %zu is not key=value",
                             i + 1);
        if (strcmp(name, WEIR_CLIENT_SETTING) == 0) continue;
        WEIR_TRY(check_requirements(name, value, error));
        WEIR_TRY(set(shared, conf, name, value, error));
    }
    return WEIR_OK;
}

static bool is_set_to(const weir_kafka_shared *shared, const char *name, const char *value) {
    const char *given = weir_kafka_setting(shared, name);
    return given && strcasecmp(given, value) == 0;
}

/* Either mistake would otherwise look like a broker that does not answer. */
static weir_status check_tokens(const weir_kafka_shared *shared, weir_error **error) {
    const char *mechanism = weir_kafka_mechanism(shared);
    const char *protocol = weir_kafka_setting(shared, "security.protocol");
    bool is_sasl = protocol && strncasecmp(protocol, "sasl_", 5) == 0;
    bool is_oauth = mechanism && strcmp(mechanism, "OAUTHBEARER") == 0;
    bool makes_own = is_set_to(shared, "sasl.oauthbearer.method", "oidc") ||
                     is_set_to(shared, "enable.sasl.oauthbearer.unsecure.jwt", "true");
    if (!shared->options->on_token && is_sasl && is_oauth && !makes_own)
        return weir_fail(
            error, WEIR_INVALID,
            "OAUTHBEARER needs tokens; give --oauth-token-command or "
            "--oauth-token-file (in C, on_token), or set sasl.oauthbearer.method=oidc");
    if (shared->options->on_token &&
        ((protocol && !is_sasl) || (mechanism && !is_oauth) || makes_own))
        return weir_fail(error, WEIR_INVALID,
                         "tokens are given, but the settings choose another login; leave out "
                         "sasl.mechanism and sasl.oauthbearer.method, and let security.protocol be "
                         "sasl_ssl or sasl_plaintext");
    return WEIR_OK;
}

weir_status weir_kafka_check_settings(const weir_kafka_shared *shared, weir_error **error) {
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    weir_status status = set_given(shared, conf, error);
    rd_kafka_conf_destroy(conf);
    WEIR_TRY(status);
    WEIR_TRY(check_tokens(shared, error));
    const char *servers = weir_kafka_servers(shared);
    if (servers && *servers) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID, "no broker was given; give one as HOST:PORT");
}

int64_t weir_conf_number(const rd_kafka_conf_t *conf, const char *name) {
    char text[32] = "";
    rd_kafka_conf_get(conf, name, text, &(size_t){sizeof text});
    return strtoll(text, NULL, 10);
}

void weir_tune(weir_tuning *tuning, bool is_required, const char *name, const char *format, ...) {
    assert(tuning->count < WEIR_COUNT(tuning->items));
    size_t at = tuning->count++;
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(tuning->items[at].value, sizeof tuning->items[at].value, format, arguments);
    va_end(arguments);
    tuning->items[at].name = name;
    tuning->items[at].is_required = is_required;
}

static weir_status set_tuning(const weir_kafka_shared *shared, rd_kafka_conf_t *conf,
                              const weir_tuning *tuning, bool required, weir_error **error) {
    for (size_t i = 0; i < tuning->count; i++)
        if (tuning->items[i].is_required == required)
            WEIR_TRY(set(shared, conf, tuning->items[i].name, tuning->items[i].value, error));
    return WEIR_OK;
}

/* Weir's defaults yield where a setting of the user's would make librdkafka refuse them. A limit on
 * requests in flight is an upper one, so it is kept to what an idempotent producer allows. */
static void reconcile(const weir_kafka_shared *shared, weir_handle_kind kind, rd_kafka_conf_t *conf,
                      weir_tuning *tuning) {
    static const char *const in_flight[] = {"max.in.flight",
                                            "max.in.flight.requests.per.connection"};
    int64_t backoff_ms = weir_kafka_number(shared, "reconnect.backoff.ms", 0);
    int64_t poll_ms = weir_kafka_number(shared, "max.poll.interval.ms", INT64_MAX);
    if (backoff_ms > weir_conf_number(conf, "reconnect.backoff.max.ms"))
        weir_tune(tuning, false, "reconnect.backoff.max.ms", "%lld", (long long)backoff_ms);
    if (poll_ms < weir_conf_number(conf, "session.timeout.ms"))
        weir_tune(tuning, false, "session.timeout.ms", "%lld", (long long)poll_ms);
    for (size_t i = 0; kind == WEIR_HANDLE_PRODUCER && i < WEIR_COUNT(in_flight); i++)
        if (weir_kafka_number(shared, in_flight[i], 0) > MOST_IN_FLIGHT)
            weir_tune(tuning, true, in_flight[i], "%d", MOST_IN_FLIGHT);
}

weir_status weir_kafka_configure(const weir_kafka_shared *shared, weir_handle_kind kind,
                                 const weir_tuning *tuning, rd_kafka_conf_t *conf,
                                 weir_error **error) {
    unsigned kinds = shared->options->on_token ? kind | WITH_TOKENS : kind;
    for (size_t i = 0; i < WEIR_COUNT(defaults); i++)
        if (defaults[i].kinds & kinds) set(shared, conf, defaults[i].name, defaults[i].value, NULL);
    weir_tuning fitted = tuning ? *tuning : (weir_tuning){0};
    reconcile(shared, kind, conf, &fitted);
    WEIR_TRY(set_tuning(shared, conf, &fitted, false, error));
    WEIR_TRY(set_given(shared, conf, error));
    for (size_t i = 0; i < WEIR_COUNT(requirements); i++)
        if (requirements[i].kinds & kinds)
            WEIR_TRY(set(shared, conf, requirements[i].name, requirements[i].value, error));
    WEIR_TRY(set(shared, conf, "bootstrap.servers", weir_kafka_servers(shared), error));
    return set_tuning(shared, conf, &fitted, true, error);
}
