/* OAUTHBEARER tokens from a file or a command, as weir_token_fn. Either gives the token, and may
 * add after a space or on a second line when it expires, in seconds or milliseconds since 1970. */
#ifndef WEIR_CLI_TOKEN_H
#define WEIR_CLI_TOKEN_H
#include <weir/app.h>

weir_status weir_token_from_file(void *path, weir_buf *token, int64_t *expires_ms);
/* The command is run by /bin/sh, and what it says on standard error is shown. */
weir_status weir_token_from_command(void *command, weir_buf *token, int64_t *expires_ms);
#endif
