/* An open channel, with the test at the other end of its socket and in charge of its clock. */
#include "kafka/native/channel.h"
#include "support/script.h"

#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { SHARE_BYTES = 64 << 10, SILENCE_MS = 1000, RECONNECT_MS = 50 };

typedef struct fixture {
    weir_channel_context context;
    weir_channel channel;
    int broker_fd;
    size_t answered_count;
    size_t answered_bytes;
    size_t lost_count;
} fixture;

static int open_channel(void **state) {
    static const weir_endpoint endpoint = {"kafka.test", 9092};
    fixture *f = *state = calloc(1, sizeof *f);
    int fds[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds), 0);
    f->context = (weir_channel_context){.config = {.client_id = "test",
                                                   .silence_ms = SILENCE_MS,
                                                   .reconnect_ms = RECONNECT_MS,
                                                   .most_reconnect_ms = RECONNECT_MS},
                                        .epoll_fd = epoll_create1(0),
                                        .most_buffer_bytes = SHARE_BYTES};
    weir_channel_init(&f->channel, &f->context, &endpoint);
    f->channel.state = WEIR_CHANNEL_OPEN;
    f->channel.login_due_ms = INT64_MAX;
    f->channel.socket.fd = fds[0];
    f->broker_fd = fds[1];
    return 0;
}

static int close_channel(void **state) {
    fixture *f = *state;
    weir_channel_release(&f->channel);
    assert_int_equal(f->context.buffer_bytes, 0);
    close(f->broker_fd);
    close(f->context.epoll_fd);
    free(f);
    return 0;
}

static void take_reply(void *user, uint64_t request, weir_reply *reply) {
    fixture *f = user;
    (void)request;
    f->lost_count += !reply;
    f->answered_count += reply != NULL;
    f->answered_bytes += reply ? reply->challenge.size : 0;
}

/* SaslAuthenticate serves here, since both its request and its reply can have any size. */
static uint64_t ask(fixture *f, size_t size, int64_t wait_ms) {
    static uint8_t bytes[1 << 20];
    assert_true(weir_channel_prepare(&f->channel));
    weir_request_sasl_authenticate(weir_channel_begin(&f->channel, WEIR_API_SASL_AUTHENTICATE),
                                   weir_bytes_of(bytes, size));
    uint64_t request = weir_channel_send(&f->channel, wait_ms, take_reply, f);
    while (read(f->broker_fd, bytes, sizeof bytes) > 0) weir_channel_serve(&f->channel);
    return request;
}

static void answer(fixture *f, uint64_t request, uint32_t size, size_t piece_bytes) {
    size_t total = 24 + (size_t)size;
    uint8_t *reply = calloc(1, total);
    weir_put_u32(reply, (uint32_t)total - 4);
    weir_put_u32(reply + 4, (uint32_t)request);
    weir_put_u32(reply + 12, size);
    for (size_t at = 0; at < total; at += piece_bytes) {
        size_t count = total - at < piece_bytes ? total - at : piece_bytes;
        assert_int_equal(write(f->broker_fd, reply + at, count), count);
        weir_channel_serve(&f->channel);
    }
    free(reply);
}

static void replies_may_come_a_byte_at_a_time(void **state) {
    fixture *f = *state;
    uint64_t first = ask(f, 1, 0);
    uint64_t second = ask(f, 1, 0);
    answer(f, first, 3, 1);
    answer(f, second, 40, 1);
    assert_int_equal(f->answered_count, 2);
    assert_int_equal(f->answered_bytes, 43);
    assert_int_equal(f->lost_count, 0);
}

static void buffers_are_kept_only_within_the_share(void **state) {
    fixture *f = *state;
    answer(f, ask(f, 1000, 0), 1000, 4096);
    assert_true(f->channel.in.capacity > 1000 && f->channel.out.capacity > 1000);
    answer(f, ask(f, 1 << 20, 0), 1 << 20, 4096);
    assert_int_equal(f->answered_bytes, 1000 + (1 << 20));
    assert_in_range(f->channel.in.capacity + f->channel.out.capacity, 0, SHARE_BYTES);
}

static void a_reply_out_of_turn_loses_every_request(void **state) {
    fixture *f = *state;
    ask(f, 1, 0);
    answer(f, ask(f, 1, 0), 0, 4096);
    assert_int_equal(f->answered_count, 0);
    assert_int_equal(f->lost_count, 2);
    assert_non_null(strstr(f->context.trouble, "kafka.test:9092"));
    assert_false(weir_channel_prepare(&f->channel));
}

static void a_silent_broker_is_given_up_after_the_wait_that_it_was_allowed(void **state) {
    fixture *f = *state;
    ask(f, 1, 500);
    f->context.now_ms += 500 + SILENCE_MS;
    weir_channel_review(&f->channel);
    assert_int_equal(f->lost_count, 0);
    f->context.now_ms++;
    weir_channel_review(&f->channel);
    assert_int_equal(f->lost_count, 1);
    assert_true(weir_channel_is_down(&f->channel));
}

static void a_broker_may_hang_up_on_an_idle_connection(void **state) {
    fixture *f = *state;
    answer(f, ask(f, 1, 0), 0, 4096);
    shutdown(f->broker_fd, SHUT_RDWR);
    weir_channel_serve(&f->channel);
    assert_int_equal(f->channel.state, WEIR_CHANNEL_CLOSED);
    assert_false(weir_channel_is_down(&f->channel));
}

#define ON_CHANNEL(test) cmocka_unit_test_setup_teardown(test, open_channel, close_channel)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CHANNEL(replies_may_come_a_byte_at_a_time),
        ON_CHANNEL(buffers_are_kept_only_within_the_share),
        ON_CHANNEL(a_reply_out_of_turn_loses_every_request),
        ON_CHANNEL(a_silent_broker_is_given_up_after_the_wait_that_it_was_allowed),
        ON_CHANNEL(a_broker_may_hang_up_on_an_idle_connection)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
