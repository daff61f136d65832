/* Opens the server's listening socket, and works out the address that other processes are told to
 * send queries to. */
#ifndef WEIR_HTTP_LISTENER_H
#define WEIR_HTTP_LISTENER_H
#include "files/wording.h"

enum { WEIR_ADDRESS_SIZE = 256 };

typedef struct weir_listener {
    int fd; /* or -1 */
    bool is_loopback;
    char address[WEIR_ADDRESS_SIZE];    /* as bound */
    char advertised[WEIR_ADDRESS_SIZE]; /* for other processes */
} weir_listener;

/* The caller closes `fd`, whatever the outcome. */
weir_status weir_listener_open(weir_listener *listener, const char *address, const char *advertised,
                               weir_error **error);
/* Whether `text` is HOST:PORT and nothing more, so that it can go into a URL. */
bool weir_is_host_and_port(const char *text);
/* Whether a Host header is an IP address, localhost or the advertised name. Any other name that
 * leads to loopback may be a web site's, pointed there to read this server from a browser. */
bool weir_listener_goes_by(const weir_listener *listener, const char *host);
#endif
