#include "files/gzip.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <unistd.h>
#include <zlib.h>

enum { PACKED_SIZE = 64 << 10, GZIP_ONLY = 16 + MAX_WBITS, MAGIC_SIZE = 2 };

typedef enum state { UNKNOWN, PLAIN, IN_MEMBER, BETWEEN_MEMBERS } state;

struct weir_gzip {
    weir_input_options options;
    state state;
    int64_t fetched;
    z_stream stream; /* `next_in` and `avail_in` serve every state */
    uint8_t packed[PACKED_SIZE];
};

weir_gzip *weir_gzip_new(const weir_input_options *options) {
    weir_gzip *gzip = calloc(1, sizeof *gzip);
    if (!gzip) return NULL;
    gzip->options = *options;
    gzip->stream.next_in = gzip->packed;
    return gzip;
}

void weir_gzip_free(weir_gzip *gzip) {
    if (gzip && gzip->state >= IN_MEMBER) inflateEnd(&gzip->stream);
    free(gzip);
}

int64_t weir_gzip_fetched(const weir_gzip *gzip) {
    return gzip->fetched;
}

static weir_status fetch(weir_gzip *gzip, uint8_t *to, size_t *size, int timeout_ms,
                         weir_error **error) {
    struct pollfd watched = {.fd = gzip->options.descriptor, .events = POLLIN};
    if (gzip->options.live && poll(&watched, 1, timeout_ms) <= 0) return WEIR_UNAVAILABLE;
    ssize_t got = 0;
    do {
        got = gzip->options.live ? read(watched.fd, to, *size)
                                 : pread(watched.fd, to, *size, gzip->fetched);
    } while (got < 0 && errno == EINTR);
    if (got < 0 && errno == EAGAIN && gzip->options.live) return WEIR_UNAVAILABLE;
    if (got < 0)
        return weir_fail(error, WEIR_IO, "cannot read %s: %s", gzip->options.name, strerror(errno));
    gzip->fetched += got;
    *size = (size_t)got;
    return WEIR_OK;
}

static weir_status recognise(weir_gzip *gzip, int timeout_ms, weir_error **error) {
    z_stream *stream = &gzip->stream;
    for (size_t size = 1; stream->avail_in < MAGIC_SIZE && size > 0;) {
        size = PACKED_SIZE - stream->avail_in;
        WEIR_TRY(fetch(gzip, gzip->packed + stream->avail_in, &size, timeout_ms, error));
        stream->avail_in += (uInt)size;
    }
    gzip->state = PLAIN;
    if (!weir_starts_with(weir_bytes_of(gzip->packed, stream->avail_in), "\x1f\x8b"))
        return WEIR_OK;
    if (inflateInit2(stream, GZIP_ONLY) != Z_OK) return weir_fail_memory(error);
    gzip->state = IN_MEMBER;
    return WEIR_OK;
}

/* Several members may follow one another, and tapes pad the last with zeros. */
static weir_status inflate_some(weir_gzip *gzip, weir_error **error) {
    z_stream *stream = &gzip->stream;
    if (gzip->state == BETWEEN_MEMBERS) {
        for (; stream->avail_in > 0 && *stream->next_in == 0; stream->avail_in--) stream->next_in++;
        if (stream->avail_in == 0) return WEIR_OK;
        inflateReset(stream);
        gzip->state = IN_MEMBER;
    }
    int result = inflate(stream, Z_NO_FLUSH);
    if (result == Z_STREAM_END) gzip->state = BETWEEN_MEMBERS;
    if (result == Z_OK || result == Z_STREAM_END || result == Z_BUF_ERROR) return WEIR_OK;
    if (result == Z_MEM_ERROR) return weir_fail_memory(error);
    return weir_fail(error, WEIR_CORRUPT, "%s: the gzip data is damaged (%s). Copy it again.",
                     gzip->options.name, stream->msg ? stream->msg : "no cause given");
}

static weir_status read_inflated(weir_gzip *gzip, uint8_t *to, size_t *size, int timeout_ms,
                                 weir_error **error) {
    z_stream *stream = &gzip->stream;
    stream->next_out = to;
    stream->avail_out = (uInt)*size;
    for (;;) {
        WEIR_TRY(inflate_some(gzip, error));
        *size = (size_t)(stream->next_out - to);
        if (*size > 0) return WEIR_OK;
        if (stream->avail_in > 0) continue;
        size_t got = PACKED_SIZE;
        WEIR_TRY(fetch(gzip, gzip->packed, &got, timeout_ms, error));
        stream->next_in = gzip->packed;
        stream->avail_in = (uInt)got;
        if (got > 0) continue;
        if (gzip->state == BETWEEN_MEMBERS) return WEIR_OK;
        return weir_fail(error, WEIR_CORRUPT,
                         "%s: the gzip data is cut off after %s bytes. Copy it again.",
                         gzip->options.name, weir_grouped(gzip->fetched).text);
    }
}

weir_status weir_gzip_read(weir_gzip *gzip, uint8_t *to, size_t *size, int timeout_ms,
                           weir_error **error) {
    if (gzip->state == UNKNOWN) WEIR_TRY(recognise(gzip, timeout_ms, error));
    if (gzip->state != PLAIN) return read_inflated(gzip, to, size, timeout_ms, error);
    z_stream *stream = &gzip->stream;
    if (stream->avail_in == 0) return fetch(gzip, to, size, timeout_ms, error);
    if (*size > stream->avail_in) *size = stream->avail_in;
    memcpy(to, stream->next_in, *size);
    stream->next_in += *size;
    stream->avail_in -= (uInt)*size;
    return WEIR_OK;
}
