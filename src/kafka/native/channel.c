#include "kafka/native/channel.h"

#include "base/error.h"
#include "base/times.h"
#include <assert.h>
#include <openssl/rand.h>
#include <stdio.h>
#include <sys/epoll.h>

enum {
    MOST_GREETING_BYTES = 1 << 20, /* more means that the other side is no broker */
    MOST_REPLY_BYTES = 1 << 30,
    MOST_THROTTLE_MS = 60000,
    WARNING_INTERVAL_MS = 30000,
    MOST_DOUBLINGS = 10
};

void weir_channel_fail_memory(weir_channel_context *context) {
    if (context->status == WEIR_OK) context->status = weir_fail_memory(&context->error);
}

void weir_channel_init(weir_channel *channel, weir_channel_context *context,
                       const weir_endpoint *endpoint) {
    *channel = (weir_channel){.context = context,
                              .endpoint = endpoint,
                              .socket = {.fd = -1},
                              .next_greeting = WEIR_API_COUNT};
}

static void count_buffers(weir_channel *channel) {
    channel->context->buffer_bytes -= channel->counted_bytes;
    channel->counted_bytes = channel->in.capacity + channel->out.capacity;
    channel->context->buffer_bytes += channel->counted_bytes;
}

static void empty_buffer(weir_channel *channel, weir_buf *buffer) {
    weir_buf_reset(buffer);
    count_buffers(channel);
    if (channel->context->buffer_bytes <= channel->context->most_buffer_bytes) return;
    weir_buf_release(buffer); /* H3 */
    count_buffers(channel);
}

/* A child of the program may hold a copy of the socket, and then closing it would not end epoll's
 * watch. */
void weir_channel_release(weir_channel *channel) {
    if (channel->events)
        epoll_ctl(channel->context->epoll_fd, EPOLL_CTL_DEL, channel->socket.fd, NULL);
    weir_socket_close(&channel->socket);
    weir_sasl_release(&channel->sasl);
    weir_buf_release(&channel->out);
    weir_buf_release(&channel->in);
    count_buffers(channel);
    channel->state = WEIR_CHANNEL_CLOSED;
    channel->next_greeting = WEIR_API_COUNT;
    channel->events = 0;
    channel->written = channel->head_size = 0;
}

static weir_pending_request take_oldest(weir_channel *channel) {
    weir_pending_request oldest = channel->pending[0];
    memmove(channel->pending, channel->pending + 1, --channel->pending_count * sizeof oldest);
    return oldest;
}

void weir_channel_reset(weir_channel *channel) {
    weir_channel_release(channel);
    while (channel->pending_count) {
        weir_pending_request lost = take_oldest(channel);
        lost.handle(lost.user, lost.number, NULL); /* H1 */
    }
}

/* A broker closes connections that are idle, so that alone is no trouble. */
static void close_after_failure(weir_channel *channel) {
    weir_channel_context *context = channel->context;
    if (channel->state == WEIR_CHANNEL_OPEN && channel->pending_count == 0) {
        weir_channel_reset(channel);
        return;
    }
    (void)snprintf(context->trouble, sizeof context->trouble, "broker %s:%d: %s",
                   channel->endpoint->host, channel->endpoint->port, channel->socket.failure);
    if (channel->socket.is_untrusted && context->status == WEIR_OK)
        context->status =
            weir_fail(&context->error, WEIR_BROKER,
                      "TLS with Kafka failed; check ssl.ca.location and any client certificate. %s",
                      context->trouble);
    /* The first failure may be only that of a host's first address. */
    if (channel->failure_count && context->status == WEIR_OK && !context->missing_api &&
        (!context->warned_ms || context->now_ms - context->warned_ms >= WARNING_INTERVAL_MS)) {
        context->warned_ms = context->now_ms;
        weir_kafka_log(context->shared, WEIR_LOG_WARNING, "connection failed", "%s; trying again",
                       context->trouble);
    }
    channel->attempt += channel->state != WEIR_CHANNEL_OPEN;
    int64_t pause_ms = context->config.reconnect_ms
                       << weir_min(channel->failure_count++, MOST_DOUBLINGS);
    channel->resume_ms = context->now_ms + weir_min(pause_ms, context->config.most_reconnect_ms);
    weir_channel_reset(channel);
}

/* ---- Sending ---- */

static void watch(weir_channel *channel) {
    bool wants_room = channel->socket.awaits_room || channel->socket.failure;
    struct epoll_event event = {.events = EPOLLIN | (wants_room ? EPOLLOUT : 0),
                                .data.ptr = channel};
    if (event.events == channel->events || channel->socket.fd < 0) return;
    int change = channel->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    if (epoll_ctl(channel->context->epoll_fd, change, channel->socket.fd, &event) == 0)
        channel->events = event.events;
    else
        channel->socket.failure = "epoll cannot watch the connection";
}

static void write_some(weir_channel *channel) {
    while (channel->written < channel->out.size) {
        size_t count = weir_socket_write(
            &channel->socket, weir_bytes_after(weir_buf_bytes(&channel->out), channel->written));
        if (count == 0) break;
        channel->written += count;
        channel->moved_ms = channel->context->now_ms;
    }
    if (channel->written == channel->out.size) {
        empty_buffer(channel, &channel->out);
        channel->written = 0;
    }
    watch(channel);
}

static int32_t correlation_of(uint64_t request) {
    return (int32_t)(request & INT32_MAX);
}

weir_buf *weir_channel_begin(weir_channel *channel, weir_api api) {
    weir_channel_context *context = channel->context;
    assert(channel->state != WEIR_CHANNEL_CLOSED && channel->pending_count < WEIR_MOST_PENDING);
    uint64_t number = ++context->last_request;
    channel->pending[channel->pending_count] = (weir_pending_request){.number = number, .api = api};
    channel->request_start =
        weir_request_begin(&channel->out, api, correlation_of(number), context->config.client_id);
    return &channel->out;
}

uint64_t weir_channel_send(weir_channel *channel, int64_t wait_ms, weir_reply_fn handle,
                           void *user) {
    weir_channel_context *context = channel->context;
    if (channel->pending_count == 0) channel->moved_ms = context->now_ms;
    weir_pending_request *request = &channel->pending[channel->pending_count++];
    request->patience_ms = wait_ms + context->config.silence_ms;
    request->handle = handle;
    request->user = user;
    channel->due_ms = context->now_ms + wait_ms;
    weir_request_end(&channel->out, channel->request_start);
    if (channel->out.status != WEIR_OK) {
        weir_channel_fail_memory(context);
        channel->socket.failure = "out of memory";
    }
    write_some(channel);
    return request->number;
}

/* ---- Greeting the broker ---- */

static void become_open(weir_channel *channel, int64_t session_ms) {
    weir_sasl_release(&channel->sasl);
    channel->state = WEIR_CHANNEL_OPEN;
    channel->failure_count = 0;
    channel->login_due_ms =
        session_ms > 0 ? weir_time_add(channel->context->now_ms, session_ms / 4 * 3) : INT64_MAX;
}

static void take_versions(weir_channel *channel, const weir_reply *reply) {
    weir_channel_context *context = channel->context;
    uint32_t missing = context->needed_apis & ~reply->offered;
    if (missing) {
        context->missing_api = weir_api_forms[__builtin_ctz(missing)].name;
        channel->socket.failure = "it lacks a request that the native client needs";
    } else if (context->config.credentials.mechanism) {
        channel->next_greeting = WEIR_API_SASL_HANDSHAKE;
    } else {
        become_open(channel, 0);
    }
}

static void refuse_login(weir_channel *channel, weir_bytes why) {
    weir_channel_context *context = channel->context;
    channel->socket.failure = "the login failed";
    if (context->status != WEIR_OK) return;
    context->status = weir_kafka_fail(
        context->shared, &context->error, WEIR_BROKER,
        "Kafka refused the login; check sasl.mechanism, sasl.username and sasl.password. "
        "Broker %s:%d: %.*s",
        channel->endpoint->host, channel->endpoint->port, (int)why.size, (const char *)why.data);
}

static weir_status start_login(weir_channel *channel) {
    uint8_t random[WEIR_SASL_NONCE_BYTES];
    char nonce[sizeof channel->sasl.nonce];
    if (RAND_bytes(random, sizeof random) != 1) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < sizeof random; i++) (void)snprintf(nonce + 2 * i, 3, "%02x", random[i]);
    return weir_sasl_start(&channel->sasl, &channel->context->config.credentials, nonce);
}

static void take_login_step(weir_channel *channel, const weir_reply *reply) {
    if (reply->code) {
        const char *name = rd_kafka_err2str((rd_kafka_resp_err_t)reply->code);
        refuse_login(channel, reply->text.size ? reply->text : weir_bytes_text(name));
        return;
    }
    weir_status status = reply->api == WEIR_API_SASL_HANDSHAKE
                             ? start_login(channel)
                             : weir_sasl_continue(&channel->sasl, reply->challenge);
    if (status == WEIR_CORRUPT)
        refuse_login(channel, weir_bytes_text("it did not prove that it knows the password"));
    else if (status != WEIR_OK)
        weir_channel_fail_memory(channel->context);
    else if (channel->sasl.message.size)
        channel->next_greeting = WEIR_API_SASL_AUTHENTICATE;
    else
        become_open(channel, reply->session_ms);
}

static void take_greeting(void *user, uint64_t request, weir_reply *reply) {
    (void)request;
    if (reply && reply->api == WEIR_API_VERSIONS)
        take_versions(user, reply);
    else if (reply)
        take_login_step(user, reply);
}

static void greet(weir_channel *channel, weir_api api) {
    channel->state = WEIR_CHANNEL_GREETING;
    channel->next_greeting = WEIR_API_COUNT;
    weir_buf *out = weir_channel_begin(channel, api);
    if (api == WEIR_API_VERSIONS)
        weir_request_versions(out);
    else if (api == WEIR_API_SASL_HANDSHAKE)
        weir_request_sasl_handshake(out, channel->context->config.credentials.mechanism);
    else
        weir_request_sasl_authenticate(out, weir_buf_bytes(&channel->sasl.message));
    weir_channel_send(channel, 0, take_greeting, channel);
}

bool weir_channel_prepare(weir_channel *channel) {
    weir_channel_context *context = channel->context;
    if (context->now_ms < channel->resume_ms || context->status != WEIR_OK) return false;
    if (channel->state == WEIR_CHANNEL_CLOSED) {
        weir_socket_open(&channel->socket, &context->tls, channel->endpoint->host,
                         channel->endpoint->port, channel->attempt);
        context->now_ms = weir_steady_ms(); /* the name may have taken a while to look up */
        greet(channel, WEIR_API_VERSIONS);
    }
    if (channel->state != WEIR_CHANNEL_OPEN || channel->socket.failure) return false;
    if (context->now_ms < channel->login_due_ms)
        return channel->pending_count < WEIR_MOST_PENDING && channel->out.size == 0;
    if (channel->pending_count == 0) greet(channel, WEIR_API_SASL_HANDSHAKE);
    return false;
}

/* ---- Receiving ---- */

static size_t read_some(weir_channel *channel, uint8_t *to, size_t size) {
    size_t count = weir_socket_read(&channel->socket, to, size);
    if (count) channel->moved_ms = channel->context->now_ms;
    return count;
}

/* Returns true once `in` holds a whole reply to the oldest request. */
static bool receive(weir_channel *channel) {
    while (channel->head_size < sizeof channel->head) {
        size_t count = read_some(channel, channel->head + channel->head_size,
                                 sizeof channel->head - channel->head_size);
        if (count == 0) return false;
        channel->head_size += count;
    }
    uint32_t size = weir_get_u32(channel->head) - 4;
    if (channel->pending_count == 0 ||
        size > (channel->state == WEIR_CHANNEL_OPEN ? MOST_REPLY_BYTES : MOST_GREETING_BYTES) ||
        (int32_t)weir_get_u32(channel->head + 4) != correlation_of(channel->pending[0].number)) {
        channel->socket.failure = "it sent something that is no reply; check security.protocol";
        return false;
    }
    /* A buffer that grows would double, and could then be twice as large as any reply. */
    if (size >= channel->in.capacity) weir_buf_release(&channel->in);
    while (channel->in.size < size) {
        uint8_t *to = weir_buf_reserve(&channel->in, size - channel->in.size);
        if (!to) weir_channel_fail_memory(channel->context);
        size_t count = to ? read_some(channel, to, size - channel->in.size) : 0;
        if (count == 0) return false;
        weir_buf_wrote(&channel->in, to + count);
    }
    return true;
}

static void deliver(weir_channel *channel) {
    weir_reply reply;
    if (!weir_reply_open(&reply, channel->pending[0].api, weir_buf_bytes(&channel->in))) {
        channel->socket.failure = "it sent a malformed reply";
        return;
    }
    if (reply.throttle_ms > 0)
        channel->resume_ms =
            channel->context->now_ms + weir_min(reply.throttle_ms, MOST_THROTTLE_MS);
    weir_pending_request request = take_oldest(channel);
    request.handle(request.user, request.number, &reply);
    channel->head_size = 0;
    empty_buffer(channel, &channel->in);
}

void weir_channel_serve(weir_channel *channel) {
    if (channel->state == WEIR_CHANNEL_CLOSED) return;
    while (!channel->socket.failure && receive(channel)) deliver(channel);
    if (channel->next_greeting != WEIR_API_COUNT) greet(channel, channel->next_greeting);
    write_some(channel);
    if (channel->socket.failure) close_after_failure(channel);
}

/* Under a quota the broker reads nothing until `resume_ms`, so that time is not silence. */
void weir_channel_review(weir_channel *channel) {
    int64_t silent_ms = channel->context->now_ms - weir_max(channel->moved_ms, channel->resume_ms);
    if (channel->pending_count && silent_ms > channel->pending[0].patience_ms &&
        !channel->socket.failure)
        channel->socket.failure = "it did not answer in time";
    if (channel->socket.failure) close_after_failure(channel);
}
