/* One connection to one broker, over which requests go out and their replies come back in the same
 * order. A channel connects when it is first needed, checks the broker's versions, logs in, and
 * logs in again before the session ends. It never repeats a request; its users decide that.
 *   H1. Each request that is sent gets exactly one call of its handler, unless the channel is
 *       freed.
 *   H2. Handlers run only within weir_channel_serve, weir_channel_review and weir_channel_reset.
 *       They note what happened, and send nothing.
 *   H3. An empty buffer is kept only while those of all channels fit in their share of the budget,
 *       so neither many brokers nor one huge batch hold on to memory. */
#ifndef WEIR_KAFKA_NATIVE_CHANNEL_H
#define WEIR_KAFKA_NATIVE_CHANNEL_H
#include "kafka/native/config.h"
#include "kafka/native/socket.h"
#include "kafka/protocol/replies.h"

enum { WEIR_HOST_SIZE = 256, WEIR_MOST_PENDING = 16 };

/* What all the channels of one client share. */
typedef struct weir_channel_context {
    weir_kafka_shared *shared;
    weir_native_config config;
    weir_tls tls;
    int epoll_fd;
    int64_t now_ms;
    uint64_t last_request;
    size_t buffer_bytes; /* of all channels */
    size_t most_buffer_bytes;
    uint32_t needed_apis;    /* a bit for each weir_api */
    const char *missing_api; /* one of those that a broker lacks, or NULL */
    weir_status status;      /* of a failure that trying again cannot mend */
    weir_error *error;
    char trouble[WEIR_KAFKA_TEXT_SIZE]; /* why a connection last failed, or "" */
    int64_t warned_ms;
} weir_channel_context;

/* `reply` is NULL if it was lost. The broker may then have carried out the request, or may yet. */
typedef void (*weir_reply_fn)(void *user, uint64_t request, weir_reply *reply);

typedef struct weir_pending_request {
    uint64_t number;
    weir_api api;
    int64_t patience_ms;
    weir_reply_fn handle;
    void *user;
} weir_pending_request;

typedef struct weir_endpoint {
    char host[WEIR_HOST_SIZE];
    int32_t port;
} weir_endpoint;

typedef enum weir_channel_state {
    WEIR_CHANNEL_CLOSED,
    WEIR_CHANNEL_GREETING, /* it awaits the broker's versions, or a step of the login */
    WEIR_CHANNEL_OPEN
} weir_channel_state;

/* It must not move. */
typedef struct weir_channel {
    weir_channel_context *context;
    const weir_endpoint *endpoint;
    weir_channel_state state;
    weir_socket socket;
    uint32_t events; /* that epoll watches for */
    weir_sasl sasl;
    weir_api next_greeting; /* to send, or WEIR_API_COUNT */
    int64_t login_due_ms;
    unsigned attempt;       /* chooses among the host's addresses */
    unsigned failure_count; /* since it was last open */
    int64_t resume_ms;      /* it sends nothing before then, after a failure or under a quota */
    int64_t moved_ms;       /* when bytes last came or went */
    int64_t due_ms;         /* when the broker stops waiting on the latest request's behalf */

    weir_buf out;
    size_t written;       /* of `out` */
    size_t request_start; /* in `out`, of the one that is being made */
    uint8_t head[8];      /* a reply's size and correlation id */
    size_t head_size;
    weir_buf in;          /* the rest of that reply */
    size_t counted_bytes; /* its part of the context's `buffer_bytes` */
    weir_pending_request pending[WEIR_MOST_PENDING];
    size_t pending_count;
} weir_channel;

void weir_channel_init(weir_channel *channel, weir_channel_context *context,
                       const weir_endpoint *endpoint);
void weir_channel_release(weir_channel *channel);

/* Whether it takes a request now. If not, this starts whatever is needed to get there. */
bool weir_channel_prepare(weir_channel *channel);
/* Whether its latest attempt to connect has failed, so that the broker may be gone. */
static inline bool weir_channel_is_down(const weir_channel *channel) {
    return channel->failure_count > 0;
}

/* Starts a request on a prepared channel, and returns the buffer to append its body to. */
weir_buf *weir_channel_begin(weir_channel *channel, weir_api api);
/* Sends it, and returns its number, which is never 0. The request lets the broker wait for
 * `wait_ms`. */
uint64_t weir_channel_send(weir_channel *channel, int64_t wait_ms, weir_reply_fn handle,
                           void *user);

/* Reads and writes what it can. Call it when epoll names the channel. */
void weir_channel_serve(weir_channel *channel);
/* Closes the connection if it has failed, or if the broker has been silent for too long. */
void weir_channel_review(weir_channel *channel);
/* Closes the connection and gives up its requests. The next one may be made at once. */
void weir_channel_reset(weir_channel *channel);
/* Notes that memory ran out, which ends the client. */
void weir_channel_fail_memory(weir_channel_context *context);
#endif
