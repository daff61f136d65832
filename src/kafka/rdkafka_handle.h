/* Wraps one rd_kafka_t, which librdkafka calls a handle: a producer or a consumer with its own
 * threads and connections. The wrapper applies the settings, passes on librdkafka's log, remembers
 * what went wrong with connecting, and closes the handle without ever waiting long. */
#ifndef WEIR_KAFKA_RDKAFKA_HANDLE_H
#define WEIR_KAFKA_RDKAFKA_HANDLE_H
#include "kafka/call_thread.h"
#include "kafka/settings.h"

/* A handle's `login_error` when the program has given no token. */
#define WEIR_KAFKA_NO_TOKEN RD_KAFKA_RESP_ERR__NOENT

/* It must not move while it is open. One thread at a time polls it. */
typedef struct weir_rdkafka_handle {
    rd_kafka_t *rk; /* NULL while it is closed */
    struct weir_callback_state *callbacks;
    weir_kafka_shared *shared;
    void *owner; /* for the callbacks that its user adds; set it before opening */
    char last_error[WEIR_KAFKA_TEXT_SIZE]; /* librdkafka's text, or "" */
    rd_kafka_resp_err_t login_error; /* set once its login or the broker's certificate is refused */
    bool found_all_down;             /* librdkafka has reported that it can reach no broker */
    char *statistics;                /* librdkafka's latest, or NULL */
} weir_rdkafka_handle;

/* `prepare` may add callbacks. It and `tuning` may be NULL. */
weir_status weir_rdkafka_open(weir_rdkafka_handle *handle, weir_kafka_shared *shared,
                              weir_handle_kind kind, const weir_tuning *tuning,
                              void (*prepare)(rd_kafka_conf_t *), weir_error **error);
/* Takes a few seconds at most, and does nothing if the handle is closed already. */
void weir_rdkafka_close(weir_rdkafka_handle *handle);
/* Closes it without destroying it, so its threads stay until the process ends. */
void weir_rdkafka_abandon(weir_rdkafka_handle *handle);

/* Finds a handle's `owner` from the opaque pointer of a callback that runs while it is polled. */
void *weir_rdkafka_owner(void *opaque);
/* Fails if the broker has refused the login or is too old, or if its certificate was refused. */
weir_status weir_rdkafka_check(const weir_rdkafka_handle *handle, weir_error **error);
/* Gives the topic that a transaction was not allowed to write, which only librdkafka's log names.
 */
bool weir_rdkafka_denied_topic(const weir_rdkafka_handle *handle, char *name, size_t size);

/* Makes a call that may never return, and that uses nothing but the handle and `user`. Returns
 * false if it has not ended in time. Then the handle owns `user`, and can only be polled and
 * closed. */
bool weir_rdkafka_run(weir_rdkafka_handle *handle, const weir_blocking_call *call, int limit_s);

/* Makes librdkafka's list of these offsets. Of a partition that is repeated, the first one counts.
 */
rd_kafka_topic_partition_list_t *weir_rdkafka_list(const weir_partition_offset *offsets,
                                                   size_t count);
/* Has librdkafka write to the eventfd `wake_fd`, unless it is -1, when `queue` stops being empty.
 */
void weir_rdkafka_wake_on(int wake_fd, rd_kafka_queue_t *queue);

/* ---- Watching and slowing its fetches (interceptors.c) ---- */

/* Lets the handle fetch that much more. Then it pauses until this is called again, or for a second
 * at most. Until the first call there is no limit. */
void weir_rdkafka_allow_fetches(weir_rdkafka_handle *handle, size_t bytes);
/* How much it has fetched since the latest such call. Replies without records do not count. */
size_t weir_rdkafka_fetched_bytes(const weir_rdkafka_handle *handle);
size_t weir_rdkafka_largest_fetch(const weir_rdkafka_handle *handle);
/* The offset that it would fetch next, as of its latest statistics; negative if they do not say. */
int64_t weir_rdkafka_fetch_offset(const weir_rdkafka_handle *handle, const char *topic,
                                  int32_t partition);
#endif
