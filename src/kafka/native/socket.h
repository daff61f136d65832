/* A TCP connection that never blocks, with or without TLS. Connecting and the TLS handshake go on
 * within the first reads and writes, so a caller may write at once, and simply finds that nothing
 * is taken yet. Only looking up the host's name may wait. */
#ifndef WEIR_KAFKA_NATIVE_SOCKET_H
#define WEIR_KAFKA_NATIVE_SOCKET_H
#include "kafka/native/tls.h"

/* It must not move while it is open. */
typedef struct weir_socket {
    int fd; /* -1 while it is closed */
    SSL *session;
    bool awaits_room;    /* the latest write stopped because the socket cannot take more yet */
    const char *failure; /* why it is of no more use, as static text; or NULL */
    bool is_untrusted;   /* and the reason is that one side refused the other's certificate */
} weir_socket;

/* Of a host with several addresses, `attempt` chooses one. Close the socket even after a failure.
 */
void weir_socket_open(weir_socket *socket, const weir_tls *tls, const char *host, int32_t port,
                      unsigned attempt);
void weir_socket_close(weir_socket *socket);
/* These return the number of bytes, which is 0 if they would have to wait, or on a failure. */
size_t weir_socket_write(weir_socket *socket, weir_bytes bytes);
size_t weir_socket_read(weir_socket *socket, uint8_t *to, size_t size);
#endif
