#include "cli/token.h"

#include "files/wording.h"
#include "format/convert.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_BYTES = 64 << 10, SILENCE_MS = 30000 };
/* As milliseconds this is in 1973, and as seconds in the year 5138. */
#define FIRST_MILLISECONDS INT64_C(100000000000)

/* No message may quote what was read, or the command, which can hold a secret too. */
WEIR_PRINTF(2) static weir_status fail(weir_buf *token, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return weir_buf_fail(token, message);
}

/* Reads to the end, and closes `fd`. Returns 0 or an errno. */
static int read_all(int fd, char text[MOST_BYTES]) {
    size_t size = 0;
    int code = 0;
    for (ssize_t count = 1; count != 0 && !code;) {
        int ready = poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, SILENCE_MS);
        count = ready > 0 ? read(fd, text + size, MOST_BYTES - 1 - size) : -1;
        if (count > 0) size += (size_t)count;
        if (ready == 0) code = ETIMEDOUT;
        if (ready != 0 && count < 0 && errno != EINTR) code = errno;
        if (size == MOST_BYTES - 1) code = EFBIG;
    }
    text[size] = '\0';
    close(fd);
    return code;
}

static weir_status parse(const char *text, weir_buf *token, int64_t *expires_ms) {
    static const char spaces[] = " \t\r\n";
    text += strspn(text, spaces);
    size_t length = strcspn(text, spaces);
    const char *after = text + length + strspn(text + length, spaces);
    weir_bytes expiry = weir_bytes_of(after, strcspn(after, spaces));
    const char *rest = after + expiry.size + strspn(after + expiry.size, spaces);
    if (*rest || (expiry.size && (!weir_parse_integer(expiry, expires_ms) || *expires_ms <= 0)))
        return fail(token, "give only the token, and perhaps after it the time when it expires, in "
                           "seconds or milliseconds since 1970");
    if (*expires_ms < FIRST_MILLISECONDS) *expires_ms *= 1000;
    return weir_buf_append(token, text, length);
}

weir_status weir_token_from_file(void *path, weir_buf *token, int64_t *expires_ms) {
    char text[MOST_BYTES];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    int code = fd < 0 ? errno : read_all(fd, text);
    if (fd < 0 || code) return fail(token, "cannot read %s: %s", (char *)path, strerror(code));
    return parse(text, token, expires_ms);
}

/* Weir's threads block signals and it ignores some, which the command must not inherit. It gets a
 * process group of its own, so that all of it can be ended. Returns 0 or an errno. */
static int spawn(char *command, int output, pid_t *child) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t signals;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    char shell[] = "/bin/sh";
    char flag[] = "-c";
    int code = posix_spawn(child, shell, &actions, &attributes,
                           (char *[]){shell, flag, command, NULL}, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return code;
}

weir_status weir_token_from_command(void *command, weir_buf *token, int64_t *expires_ms) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return fail(token, "cannot run the token command: %s", strerror(errno));
    pid_t child = 0;
    int code = spawn(command, ends[1], &child);
    close(ends[1]);
    if (code) {
        close(ends[0]);
        return fail(token, "cannot run the token command: %s", strerror(code));
    }
    char text[MOST_BYTES];
    code = read_all(ends[0], text);
    if (code) kill(-child, SIGKILL);
    int how = 0;
    while (waitpid(child, &how, 0) < 0 && errno == EINTR) {
    }
    if (code == ETIMEDOUT)
        return fail(token, "the token command printed nothing for %d s", SILENCE_MS / 1000);
    if (code) return fail(token, "cannot read the token command's output: %s", strerror(code));
    if (WIFSIGNALED(how)) return fail(token, "the token command died of signal %d", WTERMSIG(how));
    if (how) return fail(token, "the token command exited with status %d", WEXITSTATUS(how));
    return parse(text, token, expires_ms);
}
