#include "files/temp.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *weir_temp_folder(void) {
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

weir_status weir_temp_fail(weir_error **error) {
    return weir_fail(error, WEIR_IO,
                     "cannot use a temporary file in %s: %s. Set TMPDIR to a folder with room.",
                     weir_temp_folder(), strerror(errno));
}

weir_status weir_temp_open(int *descriptor, weir_error **error) {
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/weir-XXXXXX", weir_temp_folder());
    *descriptor = mkostemp(path, O_CLOEXEC);
    if (*descriptor < 0) return weir_temp_fail(error);
    (void)unlink(path);
    return WEIR_OK;
}

bool weir_write_all(int descriptor, weir_bytes bytes) {
    while (bytes.size > 0) {
        ssize_t wrote = write(descriptor, bytes.data, bytes.size);
        if (wrote < 0 && errno != EINTR) return false;
        if (wrote > 0) bytes = weir_bytes_after(bytes, (size_t)wrote);
    }
    return true;
}

bool weir_read_all_at(int descriptor, uint8_t *to, size_t size, int64_t offset) {
    for (size_t done = 0; done < size;) {
        ssize_t got = pread(descriptor, to + done, size - done, offset + (int64_t)done);
        if (got == 0) errno = EIO;
        if (got <= 0 && errno != EINTR) return false;
        if (got > 0) done += (size_t)got;
    }
    return true;
}
