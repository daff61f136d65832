#include "api/connection.h"

#include "api/call.h"
#include "base/clocks.h"
#include "base/error.h"
#include "kafka/kafka.h"
#include <stdio.h>
#include <unistd.h>

enum {
    MAX_THREADS = 256,
    MAX_COMMIT_INTERVAL_MS = 600000,
    MAX_NAME_LENGTH = 255,
    QUOTA_MS = 10000,
    WARNING_QUOTA = 5,
    INFO_QUOTA = 100,
    RETRY_US = 20000
};

/* ---- Callbacks ---- */

/* How many more lines of this event may follow in this period; negative if this one may not. */
static int spend_quota(weir_connection *connection, int32_t level, const char *event) {
    int64_t now_ms = weir_steady_ms();
    pthread_mutex_lock(&connection->log_lock);
    weir_log_quota *quota = connection->quotas;
    const weir_log_quota *last = quota + WEIR_COUNT(connection->quotas) - 1;
    while (quota < last && quota->event && strcmp(quota->event, event) != 0) quota++;
    if (!quota->event || now_ms - quota->began_ms >= QUOTA_MS)
        *quota = (weir_log_quota){event, now_ms, 0};
    int left = (level == WEIR_LOG_INFO ? INFO_QUOTA : WARNING_QUOTA) - ++quota->used;
    pthread_mutex_unlock(&connection->log_lock);
    return left;
}

static void take_log(void *user, int32_t level, const char *event, const char *message) {
    weir_connection *connection = user;
    const weir_app_options *given = &connection->given;
    int left = level == WEIR_LOG_DEBUG ? 1 : spend_quota(connection, level, event);
    if (left < 0) return;
    char last[2200];
    if (left == 0) {
        (void)snprintf(last, sizeof last, "%s (further lines like this are left out for now)",
                       message);
        message = last;
    }
    if (given->on_log)
        given->on_log(given->user, level, event, message);
    else if (level <= (given->verbose ? WEIR_LOG_INFO : WEIR_LOG_WARNING))
        (void)fprintf(stderr, "weir: %s%s\n", level == WEIR_LOG_WARNING ? "warning: " : "",
                      message);
}

static weir_status take_reject(void *user, const weir_event *event) {
    const weir_app_options *given = &((weir_connection *)user)->given;
    return given->on_reject(given->user, event);
}

static weir_status take_trace(void *user, const weir_event *event) {
    const weir_app_options *given = &((weir_connection *)user)->given;
    return given->on_trace(given->user, event);
}

/* ---- Options ---- */

static const char *find_mistake(const weir_app_options *o) {
    if (o->threads < 0 || o->threads > MAX_THREADS) return "threads must be from 1 to 256";
    if (o->memory_bytes < 0) return "memory_bytes is negative";
    if ((o->commit_interval_ms < 0 && o->commit_interval_ms != WEIR_ZERO_MS) ||
        o->commit_interval_ms > MAX_COMMIT_INTERVAL_MS)
        return "the commit interval must be from 0 to 10 minutes";
    if (o->replication_factor < -1) return "replication_factor is negative";
    if (o->from < WEIR_FROM_EARLIEST || o->from > WEIR_FROM_GROUP) return "from is no WEIR_FROM_";
    if ((o->from == WEIR_FROM_GROUP) != (o->from_group && *o->from_group))
        return "WEIR_FROM_GROUP and from_group go together";
    if (o->from_time_ms < 0) return "the time to start from is before 1970";
    if (o->from_time_ms && o->from != WEIR_FROM_TIME) return "from_time_ms needs WEIR_FROM_TIME";
    if (o->reject_limit < WEIR_LIMIT_NONE || o->reject_limit > WEIR_LIMIT_PER_MILLION)
        return "reject_limit is no WEIR_LIMIT_";
    if (o->max_rejects < 0) return "max_rejects is negative";
    if (o->max_rejects && !o->reject_limit) return "max_rejects needs a reject_limit";
    if ((o->address && strlen(o->address) > MAX_NAME_LENGTH) ||
        (o->from_group && strlen(o->from_group) > MAX_NAME_LENGTH))
        return "address and from_group may have at most 255 bytes";
    return NULL;
}

static bool copy_text(weir_arena *arena, const char **text) {
    if (!*text) return true;
    *text = weir_arena_format(arena, "%s", *text);
    return *text != NULL;
}

static bool copy_list(weir_arena *arena, const char *const **list) {
    if (!*list) return true;
    size_t count = 0;
    while ((*list)[count]) count++;
    const char **copy = weir_arena_copy(arena, *list, (count + 1) * sizeof *copy);
    for (size_t i = 0; copy && i < count; i++)
        if (!copy_text(arena, &copy[i])) return false;
    *list = copy;
    return copy != NULL;
}

weir_status weir_connection_open(weir_connection *connection, const weir_app_options *options,
                                 weir_error **error) {
    weir_app_options *given = &connection->given;
    weir_arena *arena = &connection->arena;
    connection->log_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    WEIR_TRY(weir_options_read(options, given, sizeof *given, "app", error));
    const char *mistake = find_mistake(given);
    if (mistake) return weir_fail(error, WEIR_INVALID, "%s", mistake);
    if (!copy_text(arena, &given->bootstrap_servers) || !copy_text(arena, &given->state_dir) ||
        !copy_text(arena, &given->from_group) || !copy_text(arena, &given->address) ||
        !copy_list(arena, &given->settings) || !copy_list(arena, &given->topic_settings))
        return weir_fail_memory(error);
    connection->options = *given;
    connection->options.user = connection;
    connection->options.on_log = take_log;
    if (given->on_reject) connection->options.on_reject = take_reject;
    if (given->on_trace) connection->options.on_trace = take_trace;
    return weir_kafka_new(&connection->options, &connection->transport, error);
}

void weir_connection_close(weir_connection *connection) {
    if (connection->transport) connection->transport->ops->free(connection->transport);
    weir_arena_release(&connection->arena);
}

bool weir_connection_retries(weir_connection *connection, weir_status *status, int64_t deadline_ms,
                             weir_error **error) {
    if (*status != WEIR_UNAVAILABLE) return false;
    if (weir_steady_ms() < deadline_ms) {
        usleep(RETRY_US);
        return true;
    }
    char trouble[2048];
    connection->transport->ops->explain_silence(connection->transport, trouble, sizeof trouble);
    *status = weir_error_set(error, WEIR_BROKER, NULL, trouble);
    return false;
}
