/* Loads the token that HTTP clients must present, and checks requests against it. */
#ifndef WEIR_HTTP_TOKEN_H
#define WEIR_HTTP_TOKEN_H
#include "files/wording.h"

enum { WEIR_TOKEN_LIMIT = 4096 };

typedef struct weir_token_secret {
    size_t size; /* 0: none is needed */
    uint8_t bytes[WEIR_TOKEN_LIMIT];
} weir_token_secret;

/* From `path`, or if that is NULL from $WEIR_HTTP_TOKEN. `secret` starts zeroed. */
weir_status weir_token_load(weir_token_secret *secret, const char *path, weir_error **error);
/* Whether an Authorization header, which may be NULL, holds the token: as a bearer token, or as
 * the password that a browser asked for. The time taken does not depend on the token. */
bool weir_token_admits(const weir_token_secret *secret, const char *authorization);
#endif
