#include "files/file.h"

#include "files/guess.h"
#include "files/temp.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WAIT_MS = 100 };

bool weir_is_standard_input(const char *path) {
    return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdin") == 0;
}

static weir_words nearest_file(const char *path) {
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    weir_words hint = {{0}};
    size_t distance = 3;
    DIR *listing = opendir(folder);
    for (const struct dirent *entry; listing && (entry = readdir(listing)) != NULL;) {
        weir_guess guess = {.wanted = weir_bytes_text(name)};
        weir_guess_offer(&guess, weir_bytes_text(entry->d_name));
        if (!guess.best.data || guess.distance >= distance) continue;
        distance = guess.distance;
        hint = weir_guess_hint(&guess);
    }
    if (listing) closedir(listing);
    return hint;
}

static weir_status cannot_read(const char *path, weir_status status, weir_error **error) {
    int cause = errno;
    return weir_fail(error, status, "cannot read %s: %s.%s", path, strerror(cause),
                     cause == ENOENT ? nearest_file(path).text : "");
}

weir_status weir_file_check(const char *path, weir_error **error) {
    struct stat info;
    if (weir_is_standard_input(path)) return WEIR_OK;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        return cannot_read(path, WEIR_NOT_FOUND, error);
    errno = EISDIR;
    if (S_ISDIR(info.st_mode)) return cannot_read(path, WEIR_NOT_FOUND, error);
    if (S_ISREG(info.st_mode) || S_ISFIFO(info.st_mode) || strcmp(path, "/dev/null") == 0)
        return WEIR_OK;
    return weir_fail(error, WEIR_NOT_FOUND, "cannot read %s: it is no file or pipe.", path);
}

static weir_status copy_pipe(weir_file *file, int from, weir_busy_fn on_busy, void *user,
                             weir_error **error) {
    WEIR_TRY(weir_temp_open(&file->spooled, error));
    for (;;) {
        uint8_t chunk[64 << 10];
        if (on_busy) WEIR_TRY(on_busy(user, error));
        if (poll(&(struct pollfd){from, POLLIN, 0}, 1, WAIT_MS) <= 0) continue;
        ssize_t got = read(from, chunk, sizeof chunk);
        if (got == 0) return WEIR_OK;
        if (got < 0 && (errno == EAGAIN || errno == EINTR)) continue;
        if (got < 0) return cannot_read(file->path, WEIR_IO, error);
        if (!weir_write_all(file->spooled, weir_bytes_of(chunk, (size_t)got)))
            return weir_temp_fail(error);
        file->size += got;
    }
}

weir_status weir_file_open(weir_file *file, const char *path, const weir_dialect *dialect,
                           const weir_file *same, weir_busy_fn on_busy, void *user,
                           weir_error **error) {
    *file = (weir_file){.path = path,
                        .spooled = -1,
                        .notation = {.dialect = *dialect, .is_live = weir_is_standard_input(path)}};
    if (file->notation.is_live) return WEIR_OK;
    if (same && same->spooled >= 0) {
        file->size = same->size;
        file->spooled = fcntl(same->spooled, F_DUPFD_CLOEXEC, 0);
        return file->spooled >= 0 ? WEIR_OK : weir_temp_fail(error);
    }
    WEIR_TRY(weir_file_check(path, error));
    int descriptor = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (descriptor < 0) return cannot_read(path, WEIR_IO, error);
    struct stat info;
    weir_status status = WEIR_OK;
    if (fstat(descriptor, &info) == 0 && S_ISREG(info.st_mode)) {
        file->size = info.st_size;
    } else {
        status = copy_pipe(file, descriptor, on_busy, user, error);
    }
    close(descriptor);
    return status;
}

void weir_file_close(weir_file *file) {
    if (file->spooled >= 0) close(file->spooled);
    free(file->notation.columns);
    *file = (weir_file){.spooled = -1};
}

const char *weir_file_name(const weir_file *file) {
    return file->notation.is_live ? "standard input" : file->path;
}

weir_status weir_file_rows(const weir_file *file, weir_rows *rows, int *descriptor,
                           weir_error **error) {
    const weir_notation *notation = &file->notation;
    weir_input_options options = {weir_file_name(file), notation->dialect.encoding,
                                  notation->is_live ? STDIN_FILENO : file->spooled,
                                  notation->is_live};
    *rows = (weir_rows){0};
    *descriptor = -1;
    if (options.descriptor < 0)
        options.descriptor = *descriptor = open(file->path, O_RDONLY | O_CLOEXEC);
    if (options.descriptor < 0) return cannot_read(file->path, WEIR_IO, error);
    WEIR_TRY(weir_rows_open(rows, &options, error));
    rows->hints.kind = notation->dialect.kind;
    rows->hints.delimiter = notation->dialect.delimiter;
    return WEIR_OK;
}

void weir_await_standard_input(void) {
    (void)poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, WAIT_MS);
}
