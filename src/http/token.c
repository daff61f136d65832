#include "http/token.h"

#include "format/convert.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define VARIABLE "WEIR_HTTP_TOKEN"

static weir_status keep(weir_token_secret *secret, weir_bytes text, const char *source,
                        weir_error **error) {
    bool fits = text.size <= WEIR_TOKEN_LIMIT;
    text = weir_ascii_trim(text);
    for (size_t i = 0; i < text.size; i++) fits &= text.data[i] > ' ' && text.data[i] <= '~';
    if (!fits || !text.size)
        return weir_fail(error, WEIR_INVALID,
                         "%s must hold one token of 1 to %d visible ASCII characters, such "
                         "as `openssl rand -hex 32` prints.",
                         source, WEIR_TOKEN_LIMIT);
    memcpy(secret->bytes, text.data, text.size);
    secret->size = text.size;
    return WEIR_OK;
}

weir_status weir_token_load(weir_token_secret *secret, const char *path, weir_error **error) {
    if (!path) {
        const char *text = getenv(VARIABLE);
        return text ? keep(secret, weir_bytes_text(text), VARIABLE, error) : WEIR_OK;
    }
    uint8_t text[WEIR_TOKEN_LIMIT + 1];
    FILE *file = fopen(path, "re");
    size_t size = file ? fread(text, 1, sizeof text, file) : 0;
    int fault = !file || ferror(file) ? errno : 0;
    if (file) (void)fclose(file);
    /* The path is left out, in case it is the token itself. */
    if (fault)
        return weir_fail(error, WEIR_INVALID, "cannot read the file of --http-token-file: %s.",
                         strerror(fault));
    return keep(secret, weir_bytes_of(text, size), path, error);
}

static bool matches(const weir_token_secret *secret, weir_bytes given) {
    volatile size_t difference = secret->size ^ given.size;
    for (size_t i = 0; i < given.size && i < WEIR_TOKEN_LIMIT; i++)
        difference |= (size_t)(secret->bytes[i] ^ given.data[i]);
    return difference == 0;
}

static bool password_matches(const weir_token_secret *secret, weir_bytes encoded) {
    weir_scratch scratch = {0};
    weir_bytes pair = {0};
    const uint8_t *colon = weir_base64_decode(&scratch, encoded, &pair) && pair.size
                               ? memchr(pair.data, ':', pair.size)
                               : NULL;
    bool is_right = colon && matches(secret, weir_bytes_between(colon + 1, pair.data + pair.size));
    weir_pool_release(&scratch.pool);
    return is_right;
}

bool weir_token_admits(const weir_token_secret *secret, const char *authorization) {
    if (!secret->size) return true;
    if (!authorization) return false;
    weir_bytes scheme = weir_bytes_of(authorization, strcspn(authorization, " "));
    weir_bytes given = weir_ascii_trim(weir_bytes_text(authorization + scheme.size));
    if (weir_is_word(scheme, "Bearer")) return matches(secret, given);
    return weir_is_word(scheme, "Basic") && password_matches(secret, given);
}
