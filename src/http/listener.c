#include "http/listener.h"

#include "format/convert.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netdb.h>
#include <stdio.h>
#include <unistd.h>

#define DIGITS "0123456789"
#define NAME_CHARACTERS DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-_"

enum { LAST_PORT = 65535, BACKLOG = 128, PORT_SIZE = 6, HOST_SIZE = WEIR_ADDRESS_SIZE - 10 };

typedef struct endpoint {
    char host[HOST_SIZE]; /* without brackets */
    char port[PORT_SIZE];
} endpoint;

/* Reads HOST, HOST:PORT or :PORT, where an IPv6 host is in brackets. */
static bool split(const char *text, endpoint *out) {
    bool is_bracketed = text[0] == '[';
    const char *host = text + is_bracketed;
    size_t size = strspn(host, is_bracketed ? DIGITS "abcdefABCDEF:." : NAME_CHARACTERS);
    if (size >= HOST_SIZE || (is_bracketed && host[size] != ']')) return false;
    *out = (endpoint){0};
    memcpy(out->host, host, size);
    const char *rest = host + size + is_bracketed;
    if (!*rest) return true;
    size_t digits = strspn(rest + 1, DIGITS);
    int64_t port = 0;
    if (*rest != ':' || rest[1 + digits] || digits >= PORT_SIZE ||
        !weir_parse_integer(weir_bytes_of(rest + 1, digits), &port))
        return false;
    memcpy(out->port, rest + 1, digits);
    return port <= LAST_PORT;
}

static void join(char *out, const endpoint *at) {
    bool is_v6 = strchr(at->host, ':') != NULL;
    (void)snprintf(out, WEIR_ADDRESS_SIZE, is_v6 ? "[%s]:%s" : "%s:%s", at->host, at->port);
}

bool weir_is_host_and_port(const char *text) {
    endpoint at;
    return split(text, &at) && at.host[0] && at.port[strspn(at.port, "0")];
}

bool weir_listener_goes_by(const weir_listener *listener, const char *host) {
    endpoint asked;
    endpoint own;
    struct in6_addr number;
    if (!split(host, &asked) || !split(listener->advertised, &own)) return false;
    return inet_pton(AF_INET, asked.host, &number) == 1 ||
           inet_pton(AF_INET6, asked.host, &number) == 1 ||
           strcasecmp(asked.host, "localhost") == 0 || strcasecmp(asked.host, own.host) == 0;
}

/* Sets `at` to the numbers that it was given. False with errno. */
static bool take_port(weir_listener *listener, const struct addrinfo *found, endpoint *at) {
    const int yes = 1;
    struct sockaddr_storage bound;
    socklen_t size = sizeof bound;
    int fd = listener->fd = socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
           bind(fd, found->ai_addr, found->ai_addrlen) == 0 && listen(fd, BACKLOG) == 0 &&
           getsockname(fd, (struct sockaddr *)&bound, &size) == 0 &&
           getnameinfo((struct sockaddr *)&bound, size, at->host, sizeof at->host, at->port,
                       sizeof at->port, NI_NUMERICHOST | NI_NUMERICSERV) == 0;
}

weir_status weir_listener_open(weir_listener *listener, const char *address, const char *advertised,
                               weir_error **error) {
    listener->fd = -1;
    char whole[WEIR_ADDRESS_SIZE + 2];
    (void)snprintf(whole, sizeof whole, "%s%s", strchr(address, ':') ? "" : ":", address);
    endpoint at;
    if (!split(whole, &at) || !at.port[0])
        return weir_fail(error, WEIR_INVALID,
                         "--http takes a port, or an address such as 0.0.0.0:8080 or "
                         "[::1]:8080, not '%s'.",
                         address);
    if (advertised && !weir_is_host_and_port(advertised))
        return weir_fail(error, WEIR_INVALID, "--http-advertise takes HOST:PORT, not '%s'.",
                         advertised);

    struct addrinfo *found = NULL;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    int fault = getaddrinfo(at.host[0] ? at.host : "127.0.0.1", at.port, &hints, &found);
    if (fault)
        return weir_fail(error, WEIR_INVALID, "--http: cannot find the host '%s': %s.", at.host,
                         gai_strerror(fault));
    bool is_taken = take_port(listener, found, &at);
    fault = errno;
    freeaddrinfo(found);
    if (!is_taken)
        return weir_fail(error, WEIR_UNAVAILABLE,
                         "cannot listen on %s: %s. Give --http another address.", address,
                         strerror(fault));

    listener->is_loopback = strncmp(at.host, "127.", 4) == 0 || strcmp(at.host, "::1") == 0;
    join(listener->address, &at);
    if (strcmp(at.host, "0.0.0.0") == 0 || strcmp(at.host, "::") == 0)
        (void)gethostname(at.host, sizeof at.host - 1);
    if (advertised) (void)split(advertised, &at);
    join(listener->advertised, &at);
    return WEIR_OK;
}
