/* The client's side of a login with a password: SASL PLAIN (RFC 4616) and SCRAM (RFC 5802). PLAIN
 * sends the password itself. In SCRAM each side proves to the other that it knows it. */
#ifndef WEIR_KAFKA_PROTOCOL_SASL_H
#define WEIR_KAFKA_PROTOCOL_SASL_H
#include "base/buf.h"

enum { WEIR_SASL_NONCE_BYTES = 24, WEIR_SASL_DIGEST_BYTES = 64 };

typedef struct weir_credentials {
    const char *mechanism; /* NULL if there is no login */
    const char *user;
    const char *password;
} weir_credentials;

/* One login. A zeroed one is ready to start. */
typedef struct weir_sasl {
    const weir_credentials *credentials;
    weir_buf message;    /* what to send next; empty once the login is complete */
    weir_buf transcript; /* what both of SCRAM's proofs sign */
    char nonce[WEIR_SASL_NONCE_BYTES * 2 + 1];
    char expected[WEIR_SASL_DIGEST_BYTES * 2]; /* the broker's proof, or "" until it is known */
} weir_sasl;

bool weir_sasl_has_mechanism(const char *mechanism);
/* Makes the first message. `nonce` is printable text without commas, which is never used twice. */
weir_status weir_sasl_start(weir_sasl *sasl, const weir_credentials *credentials,
                            const char *nonce);
/* Takes the broker's answer, and makes the next message. Gives WEIR_CORRUPT if the answer is
 * malformed, or does not prove that the broker knows the password. */
weir_status weir_sasl_continue(weir_sasl *sasl, weir_bytes answer);
void weir_sasl_release(weir_sasl *sasl);
#endif
