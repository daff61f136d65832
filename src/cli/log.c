#include "cli/log.h"

#include "format/convert.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

weir_log_settings weir_logging = {WEIR_LOG_INFO, WEIR_LOG_AS_TEXT};

static const char *const level_names[] = {"error", "warning", "info", "debug"};
static const char *const level_colours[] = {"\033[1;31m", "\033[1;33m", "", "\033[2m"};

/* Guarded by the lock of stderr. */
static bool status_line_shown;

static bool is_terminal(void) {
    const char *term = getenv("TERM");
    return isatty(STDERR_FILENO) && !(term && strcmp(term, "dumb") == 0);
}

static bool wants_colour(void) {
    const char *no_colour = getenv("NO_COLOR");
    return is_terminal() && !(no_colour && *no_colour);
}

bool weir_log_is_live(void) {
    return weir_logging.format == WEIR_LOG_AS_TEXT && weir_logging.level >= WEIR_LOG_INFO &&
           is_terminal();
}

void weir_log_status_line(const char *line) {
    flockfile(stderr);
    if (*line || status_line_shown) (void)fprintf(stderr, "\r%s\033[K", line);
    status_line_shown = *line != '\0';
    funlockfile(stderr);
}

static void put_json(weir_buf *line, int32_t level, const char *event, const char *message) {
    struct timespec now = {0};
    struct tm utc = {0};
    char seconds[32] = "";
    (void)clock_gettime(CLOCK_REALTIME, &now);
    if (gmtime_r(&now.tv_sec, &utc)) (void)strftime(seconds, sizeof seconds, "%FT%T", &utc);
    weir_buf_add_format(line, "{\"time\":\"%s.%03ldZ\",\"level\":\"%s\",\"event\":", seconds,
                        now.tv_nsec / 1000000, level_names[level]);
    weir_buf_add_json_string(line, weir_bytes_text(event));
    weir_buf_add_text(line, ",\"message\":");
    weir_buf_add_json_string(line, weir_bytes_text(message));
    weir_buf_add_text(line, "}");
}

/* SQL's messages start as a compiler's do: "job.sql:3:7: error: ". */
static bool names_its_level(int32_t level, const char *message) {
    char label[16];
    int size = snprintf(label, sizeof label, ": %s: ", level_names[level]);
    const char *found = memmem(message, strcspn(message, "\n"), label, (size_t)size);
    return found && found > message && weir_is_digit(found[-1]);
}

/* Messages quote users' data, so nothing in them may steer the terminal. */
static void put_text(weir_buf *line, int32_t level, const char *message) {
    bool colour = wants_colour();
    if (level != WEIR_LOG_INFO && !names_its_level(level, message))
        weir_buf_add_format(line, "%s%s:%s ", colour ? level_colours[level] : "",
                            level_names[level], colour ? "\033[0m" : "");
    for (size_t left = strlen(message); left > 0;) {
        unsigned char c = (unsigned char)*message;
        size_t length = weir_utf8_length((const uint8_t *)message, (const uint8_t *)message + left);
        bool control = (c < ' ' && c != '\n' && c != '\t') || c == 0x7f ||
                       (length == 2 && c == 0xc2 && (unsigned char)message[1] < 0xa0);
        if (length == 0 || control) {
            length = 1;
            weir_buf_add_format(line, "\\x%02x", c);
        } else if (c != '\n' || left > 1) {
            weir_buf_append(line, message, length);
        }
        message += length;
        left -= length;
    }
}

void weir_log_event(void *user, int32_t level, const char *event, const char *message) {
    (void)user;
    if (level < WEIR_LOG_ERROR || level > weir_logging.level) return;
    weir_buf line = {0};
    if (weir_logging.format == WEIR_LOG_AS_JSON) put_json(&line, level, event, message);
    if (weir_logging.format == WEIR_LOG_AS_TEXT) put_text(&line, level, message);
    bool whole = weir_buf_add_text(&line, "\n") == WEIR_OK;
    flockfile(stderr);
    weir_log_status_line("");
    (void)fputs(whole ? weir_buf_c_text(&line) : "error: out of memory\n", stderr);
    funlockfile(stderr);
    weir_buf_release(&line);
}

void weir_say(int32_t level, const char *event, const char *format, ...) {
    char message[4096];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_log_event(NULL, level, event, message);
}

int weir_give_up(weir_error *error, int exit_status) {
    weir_log_event(NULL, WEIR_LOG_ERROR, "failed",
                   error ? weir_error_message(error) : "out of memory");
    weir_error_free(error);
    return exit_status;
}
