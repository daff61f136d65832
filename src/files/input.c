#include "files/input.h"

#include "files/gzip.h"
#include "files/sniff.h"
#include "format/convert.h"

#include <errno.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>

enum {
    CHUNK_SIZE = 128 << 10,
    LONGEST_CHARACTER = 4,
    CHUNK_ROOM = CHUNK_SIZE + LONGEST_CHARACTER,
    LONGEST_EXPANSION = 4 /* UTF-8 bytes for one byte of another encoding */
};

struct weir_decoder {
    weir_gzip *gzip;
    const char *encoding;
    bool has_started; /* enough bytes have come to show a byte-order mark */
    bool converts;
    iconv_t converter;
    int64_t line; /* that the converted text has reached, from 0 */
    uint8_t *buffer;
    size_t capacity;
    size_t held; /* bytes at the start of `raw` that are not yet a whole character */
    uint8_t raw[CHUNK_ROOM];
};
typedef struct weir_decoder decoder;

weir_status weir_input_open(weir_input *input, const weir_input_options *options,
                            weir_error **error) {
    decoder *d = calloc(1, sizeof *d);
    *input = (weir_input){.name = options->name, .valid = true, .decoder = d};
    if (!d) return weir_fail_memory(error);
    d->encoding = options->encoding;
    d->capacity = (size_t)2 * CHUNK_ROOM;
    d->gzip = weir_gzip_new(options);
    d->buffer = malloc(d->capacity);
    if (!d->gzip || !d->buffer) return weir_fail_memory(error);
    input->at = input->end = d->buffer;
    *input->end = '\n';
    return WEIR_OK;
}

void weir_input_close(weir_input *input) {
    decoder *d = input->decoder;
    if (!d) return;
    if (d->converts) iconv_close(d->converter);
    weir_gzip_free(d->gzip);
    free(d->buffer);
    free(d);
    *input = (weir_input){0};
}

/* Moves the unconsumed text to the front, and leaves room for `size` bytes and I1 after it. */
static weir_status make_room(weir_input *input, size_t size, weir_error **error) {
    decoder *d = input->decoder;
    size_t kept = (size_t)(input->end - input->at);
    if (input->at != d->buffer) memmove(d->buffer, input->at, kept);
    size_t capacity = kept + size < d->capacity ? d->capacity : kept + kept / 2 + size + 1;
    uint8_t *buffer = capacity == d->capacity ? d->buffer : realloc(d->buffer, capacity);
    if (buffer) {
        d->buffer = buffer;
        d->capacity = capacity;
    }
    input->at = d->buffer;
    input->end = d->buffer + kept;
    return buffer ? WEIR_OK : weir_fail_memory(error);
}

static weir_status start_converting(weir_input *input, weir_error **error) {
    decoder *d = input->decoder;
    d->converter = iconv_open("UTF-8", d->encoding);
    if ((intptr_t)d->converter == -1)
        return weir_fail(error, WEIR_INVALID,
                         "%s: this system knows no encoding '%s'. 'iconv -l' lists them.",
                         input->name, d->encoding);
    d->converts = true;
    return WEIR_OK;
}

static void hold(decoder *d, weir_bytes rest) {
    memmove(d->raw, rest.data, rest.size);
    d->held = rest.size;
}

static weir_status convert(weir_input *input, weir_bytes chunk, weir_error **error) {
    decoder *d = input->decoder;
    hold(d, chunk);
    size_t room = (chunk.size + 1) * LONGEST_EXPANSION;
    WEIR_TRY(make_room(input, room, error));
    char *from = (char *)d->raw;
    char *to = (char *)input->end;
    size_t left = chunk.size;
    bool is_valid = iconv(d->converter, &from, &left, &to, &room) != (size_t)-1 ||
                    (errno == EINVAL && !input->ended && left <= LONGEST_CHARACTER);
    for (const char *c = (const char *)input->end; c < to; c++) d->line += *c == '\n';
    if (!is_valid)
        return weir_fail(error, WEIR_CORRUPT, "%s:%" PRId64 ": read as %s, " WEIR_NOT_TEXT ".",
                         input->name, d->line + 1, d->encoding);
    /* Some converters keep a letter back, in case an accent follows. */
    if (input->ended) (void)iconv(d->converter, NULL, NULL, &to, &room);
    input->end = (uint8_t *)to;
    hold(d, weir_bytes_of(from, left));
    return WEIR_OK;
}

/* How many bytes at the end may be the start of a character that the next chunk completes. */
static size_t unfinished(weir_bytes chunk) {
    for (size_t back = 1; back < LONGEST_CHARACTER && back <= chunk.size; back++) {
        uint8_t byte = chunk.data[chunk.size - back];
        if (byte < 0x80) return 0;
        if (byte >= 0xc0) return back < 2 + (size_t)(byte >= 0xe0) + (byte >= 0xf0) ? back : 0;
    }
    return 0;
}

static weir_status first_bytes(weir_input *input, weir_bytes chunk, weir_error **error) {
    decoder *d = input->decoder;
    const char *marked = weir_sniff_byte_order_mark(chunk);
    const char *binary = weir_sniff_binary(chunk);
    d->has_started = true;
    if (marked) d->encoding = marked;
    if (d->encoding)
        return strcasecmp(d->encoding, "UTF-8") == 0 ? WEIR_OK : start_converting(input, error);
    if (binary)
        return weir_fail(error, WEIR_CORRUPT,
                         "%s is %s, not text. Weir reads JSON, CSV and TSV, plain or "
                         "gzipped; export or unpack it as one of those.",
                         input->name, binary);
    if (!weir_sniff_zero_byte(chunk)) return WEIR_OK;
    return weir_fail(error, WEIR_CORRUPT,
                     "%s:1: the line has a zero byte, so it is binary data, or text that is "
                     "not UTF-8. Name its encoding with --encoding, such as --encoding "
                     "utf-16le.",
                     input->name);
}

/* `chunk` lies at the end of the buffer. */
static weir_status take_chunk(weir_input *input, weir_bytes chunk, weir_error **error) {
    decoder *d = input->decoder;
    if (!d->has_started && chunk.size < LONGEST_CHARACTER && !input->ended) {
        hold(d, chunk);
        return WEIR_OK;
    }
    if (!d->has_started) WEIR_TRY(first_bytes(input, chunk, error));
    if (d->converts) return convert(input, chunk, error);
    weir_bytes whole = {chunk.data, chunk.size - (input->ended ? 0 : unfinished(chunk))};
    if (input->valid) input->valid = weir_utf8_prefix(whole) == whole.size;
    hold(d, weir_bytes_after(chunk, whole.size));
    input->end += whole.size;
    return WEIR_OK;
}

static weir_status read_chunk(weir_input *input, int timeout_ms, weir_error **error) {
    decoder *d = input->decoder;
    WEIR_TRY(make_room(input, CHUNK_ROOM, error));
    memcpy(input->end, d->raw, d->held);
    size_t size = CHUNK_SIZE;
    WEIR_TRY(weir_gzip_read(d->gzip, input->end + d->held, &size, timeout_ms, error));
    input->fetched = weir_gzip_fetched(d->gzip);
    input->ended = size == 0;
    return take_chunk(input, weir_bytes_of(input->end, d->held + size), error);
}

weir_status weir_input_more(weir_input *input, weir_error **error) {
    /* Callers scan a long row anew after each call, so it must grow by a share of its length. */
    enum { LONG_ROW_TIMEOUT_MS = 20 };
    size_t before = weir_input_text(input).size;
    size_t wanted = before + (before > CHUNK_SIZE ? before / 2 : 1);
    if (wanted > WEIR_ROW_LIMIT && before <= WEIR_ROW_LIMIT) wanted = WEIR_ROW_LIMIT + 1;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && !input->ended && weir_input_text(input).size < wanted)
        status = read_chunk(input, before > CHUNK_SIZE ? LONG_ROW_TIMEOUT_MS : 0, error);
    *input->end = '\n';
    return status == WEIR_UNAVAILABLE && weir_input_text(input).size > before ? WEIR_OK : status;
}
