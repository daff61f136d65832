#include "kafka/native/socket.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <stdio.h>
#include <unistd.h>

static const char closed_by_peer[] = "the broker closed the connection";

static const char *describe_errno(int code) {
    switch (code) {
    case 0:
    case EPIPE:
    case ECONNRESET: return closed_by_peer;
    case ECONNREFUSED: return "the connection was refused";
    case ETIMEDOUT: return "the connection timed out";
    case ENETUNREACH:
    case EHOSTUNREACH: return "there is no route to it";
    case EMFILE:
    case ENFILE: return "too many files are open; raise the limit with ulimit -n";
    default: return "the connection failed";
    }
}

static void dial(weir_socket *own, const struct addrinfo *address) {
    const int on = 1;
    own->fd = socket(address->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (own->fd < 0 || setsockopt(own->fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) != 0 ||
        setsockopt(own->fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on) != 0 ||
        (connect(own->fd, address->ai_addr, address->ai_addrlen) != 0 && errno != EINPROGRESS))
        own->failure = describe_errno(errno);
}

void weir_socket_open(weir_socket *socket, const weir_tls *tls, const char *host, int32_t port,
                      unsigned attempt) {
    *socket = (weir_socket){.fd = -1};
    char service[16];
    (void)snprintf(service, sizeof service, "%d", port);
    struct addrinfo *found = NULL;
    int code = getaddrinfo(host, service, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    if (code != 0) {
        socket->failure = gai_strerror(code);
        return;
    }
    unsigned count = 1;
    for (const struct addrinfo *at = found->ai_next; at; at = at->ai_next) count++;
    const struct addrinfo *chosen = found;
    for (attempt %= count; attempt && chosen->ai_next; attempt--) chosen = chosen->ai_next;
    dial(socket, chosen);
    freeaddrinfo(found);
    if (socket->failure || !tls->context) return;
    socket->session = weir_tls_new_session(tls, &socket->fd, host);
    if (!socket->session) socket->failure = "OpenSSL is out of memory";
}

void weir_socket_close(weir_socket *socket) {
    SSL_free(socket->session);
    if (socket->fd >= 0) close(socket->fd);
    *socket = (weir_socket){.fd = -1};
}

/* Finds out why a call of OpenSSL moved nothing. Returns whether it waits for room to write. */
static bool judge_tls(weir_socket *socket) {
    int system_code = errno;
    int code = SSL_get_error(socket->session, 0);
    if (code == SSL_ERROR_WANT_READ || code == SSL_ERROR_WANT_WRITE)
        return code == SSL_ERROR_WANT_WRITE;
    if (code != SSL_ERROR_SSL) {
        ERR_clear_error();
        socket->failure = describe_errno(code == SSL_ERROR_SYSCALL ? system_code : 0);
        return false;
    }
    socket->failure = weir_tls_take_error();
    socket->is_untrusted = strstr(socket->failure, "certificate") != NULL;
    return false;
}

/* OpenSSL tells why a call failed only if nothing is left over from earlier ones. */
static void clear_errors(void) {
    ERR_clear_error();
    errno = 0;
}

size_t weir_socket_write(weir_socket *socket, weir_bytes bytes) {
    size_t written = 0;
    if (socket->failure) return 0;
    if (socket->session) {
        clear_errors();
        socket->awaits_room =
            !SSL_write_ex(socket->session, bytes.data, bytes.size, &written) && judge_tls(socket);
        return written;
    }
    ssize_t sent = send(socket->fd, bytes.data, bytes.size, MSG_NOSIGNAL);
    socket->awaits_room = sent < 0 && (errno == EAGAIN || errno == EINTR);
    if (sent < 0 && !socket->awaits_room) socket->failure = describe_errno(errno);
    return sent < 0 ? 0 : (size_t)sent;
}

size_t weir_socket_read(weir_socket *socket, uint8_t *to, size_t size) {
    size_t count = 0;
    if (socket->failure) return 0;
    if (socket->session) {
        clear_errors();
        if (!SSL_read_ex(socket->session, to, size, &count)) judge_tls(socket);
        return count;
    }
    ssize_t got = recv(socket->fd, to, size, 0);
    if (got == 0) socket->failure = closed_by_peer;
    if (got < 0 && errno != EAGAIN && errno != EINTR) socket->failure = describe_errno(errno);
    return got < 0 ? 0 : (size_t)got;
}
