#include "files/output.h"

#include "files/temp.h"

#include <assert.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum { BUFFER_SIZE = 128 << 10, NAME_ATTEMPTS = 100, STOPPING_TIMEOUT_MS = 100 };

struct weir_output {
    const char *path;
    int stream; /* a pipe, a device or standard output; -1 for a file */
    int temp;   /* the private copy, or -1 */
    int (*is_stopping)(void);
    bool streaming;
    bool gzipped;
    z_stream deflater;
    char target[PATH_MAX];    /* of a file, with links resolved */
    char temp_name[PATH_MAX]; /* empty while the copy has no name */
    size_t used;
    uint8_t buffer[BUFFER_SIZE];
};

static weir_status fail(const weir_output *output, weir_error **error) {
    if (errno == EPIPE) return WEIR_PIPE_CLOSED;
    return weir_fail(error, WEIR_IO, "cannot write %s: %s",
                     strcmp(output->path, "-") == 0 ? "standard output" : output->path,
                     strerror(errno));
}

/* An absolute path without links, for a file that need not exist yet. */
static bool resolve(const char *path, char resolved[PATH_MAX]) {
    if (realpath(path, resolved)) return true;
    if (errno != ENOENT) return false;
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    char folder[PATH_MAX];
    (void)snprintf(folder, sizeof folder, "%.*s.", (int)(name - path), path);
    if (!realpath(folder, resolved)) return false;
    size_t used = strlen(resolved);
    errno = ENAMETOOLONG;
    return (size_t)snprintf(resolved + used, PATH_MAX - used, "/%s", name) < PATH_MAX - used;
}

static int describe(const char *path, int standard, struct stat *info) {
    return strcmp(path, "-") == 0 ? fstat(standard, info) : stat(path, info);
}

bool weir_same_file(const char *written, const char *read_or_written, bool is_read) {
    struct stat a;
    struct stat b;
    bool has_a = describe(written, STDOUT_FILENO, &a) == 0;
    bool has_b = describe(read_or_written, is_read ? STDIN_FILENO : STDOUT_FILENO, &b) == 0;
    if (has_a || has_b)
        return has_a && has_b && S_ISREG(a.st_mode) && a.st_dev == b.st_dev && a.st_ino == b.st_ino;
    char x[PATH_MAX];
    char y[PATH_MAX];
    return resolve(written, x) && resolve(read_or_written, y) && strcmp(x, y) == 0;
}

static int folder_length(const weir_output *output) {
    return (int)(strrchr(output->target, '/') - output->target) + 1;
}

static void path_of_temp(const weir_output *output, char path[64]) {
    (void)snprintf(path, 64, "/proc/self/fd/%d", output->temp);
}

/* Gives the private copy a hidden name beside its target, and creates it if need be. */
static bool name_temp(weir_output *output) {
    char nameless[64];
    path_of_temp(output, nameless);
    char *name = output->temp_name;
    for (int attempt = 0; attempt < NAME_ATTEMPTS; attempt++) {
        (void)snprintf(name, PATH_MAX, "%.*s.weir-%d-%d", folder_length(output), output->target,
                       (int)getpid(), attempt);
        if (output->temp >= 0) {
            if (linkat(AT_FDCWD, nameless, AT_FDCWD, name, AT_SYMLINK_FOLLOW) == 0) return true;
        } else {
            output->temp = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
            if (output->temp >= 0) return true;
        }
        if (errno != EEXIST) break;
    }
    *name = '\0';
    return false;
}

/* Where the system allows it, the copy has no name, so not even SIGKILL leaves it behind. */
static bool open_temp_file(weir_output *output) {
    if (!resolve(output->path, output->target)) return false;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%.*s", folder_length(output), output->target);
    if (access("/proc/self/fd", X_OK) == 0)
        output->temp = open(path, O_TMPFILE | O_WRONLY | O_CLOEXEC, 0666);
    return output->temp >= 0 || name_temp(output);
}

static bool open_target(weir_output *output) {
    struct stat info;
    bool is_error_stream = strcmp(output->path, "/dev/stderr") == 0;
    if (is_error_stream || strcmp(output->path, "-") == 0 ||
        strcmp(output->path, "/dev/stdout") == 0) {
        output->stream = fcntl(is_error_stream ? STDERR_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
        return output->stream >= 0;
    }
    if (stat(output->path, &info) != 0) return open_temp_file(output);
    if (!S_ISREG(info.st_mode)) {
        output->stream = open(output->path, O_WRONLY | O_CLOEXEC);
        return output->stream >= 0;
    }
    if (access(output->path, W_OK) != 0 || !open_temp_file(output)) return false;
    (void)fchmod(output->temp, info.st_mode & 0777); /* some file systems have no modes */
    return true;
}

weir_status weir_output_open(const char *path, bool streaming, weir_output **output,
                             weir_error **error) {
    weir_output *made = calloc(1, sizeof *made);
    *output = NULL;
    if (!made) return weir_fail_memory(error);
    made->path = path;
    made->stream = made->temp = -1;
    weir_status status = open_target(made) ? WEIR_OK : fail(made, error);
    made->streaming = streaming && made->stream >= 0;
    size_t size = strlen(path);
    if (status == WEIR_OK && size > 3 && weir_is_word(weir_bytes_of(path + size - 3, 3), ".gz")) {
        made->gzipped = deflateInit2(&made->deflater, Z_BEST_SPEED, Z_DEFLATED, 16 + MAX_WBITS, 8,
                                     Z_DEFAULT_STRATEGY) == Z_OK;
        if (!made->gzipped) status = weir_fail_memory(error);
    }
    if (status == WEIR_OK) {
        *output = made;
    } else {
        weir_output_free(made);
    }
    return status;
}

void weir_output_free(weir_output *output) {
    if (!output) return;
    if (output->gzipped) deflateEnd(&output->deflater);
    if (*output->temp_name) (void)unlink(output->temp_name);
    if (output->temp >= 0) close(output->temp);
    if (output->stream >= 0) close(output->stream);
    free(output);
}

bool weir_output_is_file(const weir_output *output) {
    return output->stream < 0;
}

void weir_output_stop_when(weir_output *output, int (*is_stopping)(void)) {
    output->is_stopping = is_stopping;
}

/* A signal that comes in the middle of a write only shortens it, so this asks before each write
 * whether to go on. A pipe that is ready takes PIPE_BUF bytes without blocking. */
static bool write_stream(const weir_output *output, weir_bytes bytes) {
    struct pollfd stream = {output->stream, POLLOUT, 0};
    for (bool has_begun = false; bytes.size > 0; has_begun = true) {
        bool is_stopping = output->is_stopping && output->is_stopping();
        if (is_stopping && (!has_begun || poll(&stream, 1, STOPPING_TIMEOUT_MS) <= 0)) {
            errno = EINTR;
            return false;
        }
        ssize_t wrote = write(output->stream, bytes.data,
                              is_stopping && bytes.size > PIPE_BUF ? PIPE_BUF : bytes.size);
        if (wrote < 0 && (errno != EAGAIN || poll(&stream, 1, -1) < 0)) return false;
        if (wrote > 0) bytes = weir_bytes_after(bytes, (size_t)wrote);
    }
    return true;
}

static weir_status emit(weir_output *output, weir_bytes bytes, weir_error **error) {
    if (output->streaming) return write_stream(output, bytes) ? WEIR_OK : fail(output, error);
    if (output->temp < 0) WEIR_TRY(weir_temp_open(&output->temp, error));
    if (weir_write_all(output->temp, bytes)) return WEIR_OK;
    return weir_output_is_file(output) ? fail(output, error) : weir_temp_fail(error);
}

/* `how` is zlib's flush mode. */
static weir_status empty_buffer(weir_output *output, int how, weir_error **error) {
    weir_bytes bytes = weir_bytes_of(output->buffer, output->used);
    output->used = 0;
    if (!output->gzipped) return emit(output, bytes, error);
    z_stream *stream = &output->deflater;
    stream->next_in = output->buffer;
    stream->avail_in = (uInt)bytes.size;
    do {
        uint8_t packed[BUFFER_SIZE / 4];
        stream->next_out = packed;
        stream->avail_out = sizeof packed;
        (void)deflate(stream, how); /* it fails only on a stream that is not set up */
        WEIR_TRY(emit(output, weir_bytes_of(packed, sizeof packed - stream->avail_out), error));
    } while (stream->avail_out == 0);
    return WEIR_OK;
}

weir_status weir_output_write(weir_output *output, weir_bytes bytes, weir_error **error) {
    /* Callers write whole rows, and a streaming output that is cut short should end with one. */
    if (bytes.size > BUFFER_SIZE - output->used) WEIR_TRY(empty_buffer(output, Z_NO_FLUSH, error));
    for (; bytes.size > BUFFER_SIZE; bytes = weir_bytes_after(bytes, BUFFER_SIZE)) {
        memcpy(output->buffer, bytes.data, output->used = BUFFER_SIZE);
        WEIR_TRY(empty_buffer(output, Z_NO_FLUSH, error));
    }
    if (bytes.size) memcpy(output->buffer + output->used, bytes.data, bytes.size);
    output->used += bytes.size;
    return WEIR_OK;
}

weir_status weir_output_flush(weir_output *output, weir_error **error) {
    if (!output->streaming || output->used == 0) return WEIR_OK;
    return empty_buffer(output, Z_SYNC_FLUSH, error);
}

weir_status weir_output_rewind(weir_output *output, weir_error **error) {
    assert(!output->streaming);
    output->used = 0;
    if (output->gzipped) deflateReset(&output->deflater);
    if (output->temp < 0) return WEIR_OK;
    bool done = ftruncate(output->temp, 0) == 0 && lseek(output->temp, 0, SEEK_SET) == 0;
    return done ? WEIR_OK : fail(output, error);
}

weir_status weir_output_seal(weir_output *output, weir_error **error) {
    /* A small result for a pipe needs no temporary file. */
    if (output->temp < 0 && !output->gzipped) return WEIR_OK;
    WEIR_TRY(empty_buffer(output, Z_FINISH, error));
    if (!weir_output_is_file(output)) return WEIR_OK;
    if (fdatasync(output->temp) != 0 && errno != EINVAL) return fail(output, error);
    return *output->temp_name || name_temp(output) ? WEIR_OK : fail(output, error);
}

weir_status weir_output_publish(weir_output *output, weir_error **error) {
    if (weir_output_is_file(output)) {
        if (rename(output->temp_name, output->target) != 0) return fail(output, error);
        *output->temp_name = '\0';
        return WEIR_OK;
    }
    for (off_t at = 0;;) {
        if (!write_stream(output, weir_bytes_of(output->buffer, output->used)))
            return fail(output, error);
        ssize_t got = output->temp < 0 ? 0 : pread(output->temp, output->buffer, BUFFER_SIZE, at);
        if (got <= 0) return got == 0 ? WEIR_OK : weir_temp_fail(error);
        output->used = (size_t)got;
        at += got;
    }
}
