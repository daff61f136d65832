/* Connects the client to the scripted cluster, and keeps the time. The linker sends the client's
 * calls here. A connection is a pair of local sockets, and a node's port is its id. */
#include "scripted_cluster.h"

#include "kafka/protocol/wire.h"
#include "sim/allocator.h"
#include <fcntl.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <time.h>
#include <unistd.h>

enum { MOST_WIRES = 64, READ_BYTES = 1 << 16 };

typedef struct wire {
    int32_t node; /* 0 if the wire is free */
    int fd;
    weir_buf in;
    weir_buf out;
    int64_t held_from_ms;
    bool is_silent;
    bool is_doomed;
} wire;

static wire wires[MOST_WIRES];
static int64_t now_ms = 1000000;
size_t wires_connection_count;

static void hang_up(wire *w) {
    close(w->fd);
    weir_buf_release(&w->in);
    weir_buf_release(&w->out);
    *w = (wire){0};
}

void wires_close(void) {
    for (wire *w = wires; w < wires + MOST_WIRES; w++)
        if (w->node) hang_up(w);
    wires_connection_count = 0;
}

static void drop_front(weir_buf *buf, size_t size) {
    buf->size -= size;
    memmove(buf->own, buf->own + size, buf->size);
}

/* Returns false if there is no request to serve now. */
static bool serve_request(wire *w) {
    weir_reader from = weir_reader_of(weir_buf_bytes(&w->in));
    weir_bytes request = weir_wire_array(&from, 1);
    if (from.bad || w->is_silent) return false;
    if (!w->held_from_ms) w->held_from_ms = now_ms;
    if (cluster_holds(w->node, request, now_ms - w->held_from_ms)) return false;
    w->held_from_ms = 0;
    weir_buf reply = {0};
    fault_kind kind = cluster_serve(w->node, request, &reply);
    drop_front(&w->in, 4 + request.size);
    bool stops = kind == FAULT_LOST_REQUEST || kind == FAULT_LATE_REQUEST;
    w->is_doomed |= stops || kind == FAULT_LOST_REPLY;
    w->is_silent = stops || kind == FAULT_SILENCE;
    if (kind == FAULT_SHORT_REPLY) reply.size = 4 + (reply.size - 4) / 8;
    if (!w->is_doomed && !w->is_silent) weir_wire_add_bytes(&w->out, weir_buf_bytes(&reply));
    weir_buf_release(&reply);
    return true;
}

static void serve(wire *w) {
    ssize_t size = 0;
    while ((size = read(w->fd, weir_buf_reserve(&w->in, READ_BYTES), READ_BYTES)) > 0)
        w->in.size += (size_t)size;
    w->is_doomed |= size == 0;
    while (serve_request(w)) continue;
    size = w->out.size ? send(w->fd, w->out.data, w->out.size, MSG_NOSIGNAL) : 0;
    if (size > 0) drop_front(&w->out, (size_t)size);
    if (w->is_doomed) hang_up(w);
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap dictates these names. */
int __real_epoll_wait(int fd, struct epoll_event *events, int most, int wait_ms);

int __wrap_connect(int fd, const struct sockaddr_in *address, socklen_t size) {
    assert_int_equal(size, sizeof *address);
    int pair[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, pair), 0);
    assert_int_equal(dup2(pair[0], fd), fd);
    close(pair[0]);
    wire *w = wires;
    while (w->node) assert_true(++w < wires + MOST_WIRES);
    *w = (wire){.node = ntohs(address->sin_port), .fd = pair[1]};
    assert_in_range(w->node, 1, NODES);
    wires_connection_count++;
    return 0;
}

int __wrap_epoll_wait(int fd, struct epoll_event *events, int most, int wait_ms) {
    bool was_watching = weir_malloc_watch.watching;
    weir_malloc_watch.watching = false;
    for (wire *w = wires; w < wires + MOST_WIRES; w++)
        if (w->node) serve(w);
    weir_malloc_watch.watching = was_watching;
    int count = __real_epoll_wait(fd, events, most, 0);
    if (count == 0) now_ms += wait_ms;
    return count;
}

int __wrap_clock_gettime(clockid_t clock, struct timespec *now) {
    (void)clock;
    *now = (struct timespec){now_ms / 1000, now_ms % 1000 * 1000000};
    return 0;
}
/* NOLINTEND(bugprone-reserved-identifier) */
