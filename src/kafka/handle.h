/* A librdkafka handle, configured for one job, and what it has said of its connections. */
#ifndef WEIR_KAFKA_HANDLE_H
#define WEIR_KAFKA_HANDLE_H
#include "base/buf.h"
#include "kafka/kafka.h"
#include "runtime/clocks.h"
#include <pthread.h>
#include <stdatomic.h>

/* Recent releases declare a function that returns a const int. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-qualifiers"
#include <librdkafka/rdkafka.h>
#pragma GCC diagnostic pop

enum { WEIR_KAFKA_TEXT_SIZE = 768 };

/* A member tells the others its address in its client id, after this. */
#define WEIR_ADDRESS_PREFIX "weir@"

/* The program's latest OAUTHBEARER token. */
typedef struct weir_token {
    pthread_mutex_t lock;
    weir_buf text; /* with its NUL */
    int64_t renew_ms;
    int64_t expires_ms;
} weir_token;

/* What all handles of one transport share. */
typedef struct weir_kafka_shared {
    const weir_app_options *options;
    atomic_bool has_connected; /* the cluster has answered once, so its address and login work */
    atomic_bool has_warned_of_version;
    atomic_bool has_warned_of_zero_time;
    _Atomic int64_t first_fenced_ms; /* of a run of members that were fenced */
    atomic_int fenced_count;
    weir_token token;
} weir_kafka_shared;

typedef enum weir_job {
    WEIR_JOB_PROBE = 1,   /* metadata, watermarks and administration; it sees open transactions */
    WEIR_JOB_OFFSETS = 2, /* reads a group's offsets */
    WEIR_JOB_BROWSER = 4, /* reads topics outside any group */
    WEIR_JOB_MEMBER = 8,
    WEIR_JOB_DATA = 16,
    WEIR_JOB_PRODUCER = 32
} weir_job;

/* A handle's `refusal` when the program has given no token. */
#define WEIR_KAFKA_NO_TOKEN RD_KAFKA_RESP_ERR__NOENT

/* It must not move while it is open. One thread at a time polls it. */
typedef struct weir_handle {
    rd_kafka_t *rk; /* NULL while it is closed */
    struct weir_relay *relay;
    weir_kafka_shared *shared;
    void *owner;
    char complaint[WEIR_KAFKA_TEXT_SIZE]; /* the latest, or "" */
    rd_kafka_resp_err_t refusal;          /* of its login or of the broker's certificate */
    bool found_all_down;
    char *statistics; /* librdkafka's latest, or NULL */
} weir_handle;

/* Settings that Weir works out, as the user's own are written. */
typedef struct weir_tuning {
    struct {
        const char *name;
        char value[WEIR_ID_SIZE];
        bool is_required; /* else the user's setting wins */
    } items[16];
    size_t count;
} weir_tuning;

void weir_tune(weir_tuning *tuning, bool is_required, const char *name, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* ---- settings.c ---- */

weir_status weir_kafka_check_settings(const weir_kafka_shared *shared, weir_error **error);
/* The user's value for a setting, or NULL. */
const char *weir_kafka_setting(const weir_kafka_shared *shared, const char *name);
/* The same as a number, or else `otherwise`. */
int64_t weir_kafka_number(const weir_kafka_shared *shared, const char *name, int64_t otherwise);
/* The SASL mechanism that the user named, or NULL. */
const char *weir_kafka_mechanism(const weir_kafka_shared *shared);
const char *weir_kafka_servers(const weir_kafka_shared *shared);
weir_status weir_kafka_configure(const weir_kafka_shared *shared, weir_job job,
                                 const weir_tuning *tuning, rd_kafka_conf_t *conf,
                                 weir_error **error);
int64_t weir_conf_number(const rd_kafka_conf_t *conf, const char *name);
/* Blots out the values of secret settings. All of librdkafka's text goes through this. */
void weir_kafka_redact(const weir_kafka_shared *shared, char *text);

/* ---- handle.c ---- */

void weir_kafka_log(const weir_kafka_shared *shared, int32_t level, const char *event,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));
/* As weir_fail, redacted. */
weir_status weir_kafka_fail(const weir_kafka_shared *shared, weir_error **error, weir_status status,
                            const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Says that an ACL is missing. `resource` is such as "topic". */
weir_status weir_fail_acl(weir_error **error, const char *operations, const char *resource,
                          const char *name);

/* The `owner` of a handle, from the opaque pointer of a callback that runs while it is polled. */
void *weir_handle_owner(void *opaque);
/* `prepare` may add callbacks. It and `tuning` may be NULL. */
weir_status weir_handle_open(weir_handle *handle, weir_kafka_shared *shared, weir_job job,
                             const weir_tuning *tuning, void (*prepare)(rd_kafka_conf_t *),
                             weir_error **error);
/* A call on a handle that may never return. It must use nothing but the handle and `user`. */
typedef struct weir_errand {
    void *(*run)(void *user);
    void (*release)(void *user);
    void *user;
} weir_errand;

/* Runs it on another thread. False if it has not ended in time: then the handle owns `user`, and
 * can only be polled and closed. */
bool weir_handle_run(weir_handle *handle, const weir_errand *errand, int limit_s);
/* Takes a few seconds at most. */
void weir_handle_close(weir_handle *handle);
/* Closes it without destroying it, so its threads stay until the process ends. */
void weir_handle_abandon(weir_handle *handle);
/* The topic that a transaction was not allowed to write, which only librdkafka's log names. */
bool weir_handle_denied_topic(const weir_handle *handle, char *name, size_t size);
/* Fails if the broker has refused its login or is too old, or it has refused the broker's
 * certificate. */
weir_status weir_handle_check(const weir_handle *handle, weir_error **error);

/* The offsets, each partition once. */
rd_kafka_topic_partition_list_t *weir_kafka_list(const weir_partition_offset *offsets,
                                                 size_t count);

/* ---- replies.c ---- */

/* Lets it fetch that much more, and then pause until the next call, or for a second at most. Until
 * the first call there is no limit. */
void weir_handle_allow_fetches(weir_handle *handle, size_t bytes);
/* Since that call. Replies without records do not count. */
size_t weir_handle_fetched_bytes(const weir_handle *handle);
size_t weir_handle_largest_fetch(const weir_handle *handle);
/* The offset that it would fetch next, as of its latest statistics; negative if they do not say. */
int64_t weir_handle_fetch_offset(const weir_handle *handle, const char *topic, int32_t partition);

/* ---- token.c ---- */

/* Answers librdkafka's call for a token. */
void weir_token_supply(weir_handle *handle, rd_kafka_t *rk);

/* ---- inbox.c: fetched messages ---- */

enum { WEIR_INBOX_SIZE = 512 };

/* A zeroed inbox is empty and ready. */
typedef struct weir_inbox {
    rd_kafka_message_t *fetched[WEIR_INBOX_SIZE];
    size_t fetched_count;
    size_t most_bytes;
    size_t bytes; /* of their keys and values, and the headers of those in `messages` */
    weir_message messages[WEIR_INBOX_SIZE];
    weir_buf *headers;
} weir_inbox;

/* Empties it, and then takes what `queue` has of one partition. */
weir_status weir_inbox_fill(weir_inbox *inbox, const weir_kafka_shared *shared,
                            rd_kafka_queue_t *queue, const weir_topic *topic, weir_batch *batch,
                            weir_error **error);
/* Makes it take about that much at once, if that is less than usual. */
void weir_inbox_limit(weir_inbox *inbox, size_t bytes);
void weir_inbox_empty(weir_inbox *inbox);
void weir_inbox_release(weir_inbox *inbox);
#endif
