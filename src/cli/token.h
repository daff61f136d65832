/* Gets OAUTHBEARER tokens for Kafka from a file or from a command; both functions are a
 * weir_token_fn. The text is the token. After a space or on a second line it may say when the token
 * expires, in seconds or milliseconds since 1970. */
#ifndef WEIR_CLI_TOKEN_H
#define WEIR_CLI_TOKEN_H
#include <weir/app.h>

weir_status weir_token_from_file(void *path, weir_buf *token, int64_t *expires_ms);
/* The command is run by /bin/sh, and what it says on standard error is shown. */
weir_status weir_token_from_command(void *command, weir_buf *token, int64_t *expires_ms);
#endif
