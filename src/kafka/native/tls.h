/* Sets up OpenSSL from librdkafka's `ssl.` settings, with the same defaults: the broker's
 * certificate must come from a trusted authority, and must name the host that was dialled. */
#ifndef WEIR_KAFKA_NATIVE_TLS_H
#define WEIR_KAFKA_NATIVE_TLS_H
#include "kafka/shared.h"
#include <openssl/ssl.h>

typedef struct weir_tls {
    SSL_CTX *context; /* NULL if connections are not encrypted */
    BIO_METHOD *method;
    bool checks_host;
} weir_tls;

/* Close it even if this fails. */
weir_status weir_tls_open(weir_tls *tls, const weir_kafka_shared *shared, weir_error **error);
void weir_tls_close(weir_tls *tls);
/* Makes a session on the socket `*fd`, which must not move. Returns NULL when out of memory. */
SSL *weir_tls_new_session(const weir_tls *tls, int *fd, const char *host);
/* Takes OpenSSL's latest error on this thread, as static text. */
const char *weir_tls_take_error(void);
#endif
