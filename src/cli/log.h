/* Writes everything that the command says on standard error, as text or as JSON Lines. Any thread
 * may call these functions. */
#ifndef WEIR_CLI_LOG_H
#define WEIR_CLI_LOG_H
#include "files/wording.h"

enum { WEIR_LOG_AS_TEXT, WEIR_LOG_AS_JSON };

typedef struct weir_log_settings {
    int level;  /* WEIR_LOG_ERROR to WEIR_LOG_DEBUG */
    int format; /* WEIR_LOG_AS_ */
} weir_log_settings;

/* Set by the flag parser, before any thread starts. */
extern weir_log_settings weir_logging;

/* A weir_log_fn; it ignores `user`. */
void weir_log_event(void *user, int32_t level, const char *event, const char *message);
void weir_say(int32_t level, const char *event, const char *format, ...) WEIR_PRINTF(3);
/* Logs `error`, frees it, and returns `exit_status`. */
int weir_give_up(weir_error *error, int exit_status);

/* Whether standard error is a terminal that wants a status line. */
bool weir_log_is_live(void);
/* Draws a line that the next one, or the next message, replaces. "" clears it. */
void weir_log_status_line(const char *line);
#endif
