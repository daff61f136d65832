#include "files/input.h"

#include "files/gzip.h"
#include "files/sniff.h"
#include "format/convert.h"

#include <errno.h>
#include <iconv.h>
#include <stdlib.h>

enum {
    CHUNK_SIZE = 128 << 10,
    LONGEST_CHARACTER = 4,
    CHUNK_ROOM = CHUNK_SIZE + LONGEST_CHARACTER,
    LONGEST_EXPANSION = 4 /* UTF-8 bytes for one byte of another encoding */
};

typedef enum mode {
    UNSEEN,    /* too few bytes so far to show a byte-order mark */
    ASCII,     /* so far; the first other byte decides */
    UNCHANGED, /* UTF-8, or a dump, whose strings are binary */
    CONVERTED
} mode;

struct weir_decoder {
    weir_gzip *gzip;
    const char *encoding;
    mode mode;
    iconv_t converter;
    size_t unit; /* bytes to pass over when they do not convert */
    uint8_t *window;
    size_t capacity;
    size_t held; /* bytes at the start of `raw` that are not yet a whole character */
    uint8_t raw[CHUNK_ROOM];
};
typedef struct weir_decoder decoder;

weir_status weir_input_open(weir_input *input, const weir_input_options *options,
                            weir_error **error) {
    decoder *d = calloc(1, sizeof *d);
    *input = (weir_input){.name = options->name, .valid = true, .decoder = d};
    if (!d) return weir_files_no_memory(error);
    d->encoding = options->encoding;
    d->capacity = (size_t)2 * CHUNK_ROOM;
    d->gzip = weir_gzip_new(options);
    d->window = malloc(d->capacity);
    if (!d->gzip || !d->window) return weir_files_no_memory(error);
    input->at = input->end = d->window;
    *input->end = '\n';
    return WEIR_OK;
}

void weir_input_close(weir_input *input) {
    decoder *d = input->decoder;
    if (!d) return;
    if (d->mode == CONVERTED) iconv_close(d->converter);
    weir_gzip_free(d->gzip);
    free(d->window);
    free(d);
    *input = (weir_input){0};
}

/* Moves the unconsumed text to the front, and leaves room for `size` bytes and I1 after it. */
static weir_status make_room(weir_input *input, size_t size, weir_error **error) {
    decoder *d = input->decoder;
    size_t kept = (size_t)(input->end - input->at);
    if (input->at != d->window) memmove(d->window, input->at, kept);
    size_t capacity = kept + size < d->capacity ? d->capacity : kept + kept / 2 + size + 1;
    uint8_t *window = capacity == d->capacity ? d->window : realloc(d->window, capacity);
    if (window) {
        d->window = window;
        d->capacity = capacity;
    }
    input->at = d->window;
    input->end = d->window + kept;
    return window ? WEIR_OK : weir_files_no_memory(error);
}

/* An encoding has too many names to go by, so the converter shows how many zeros it needs. */
static size_t measure_unit(iconv_t converter) {
    size_t unit = 1;
    for (; unit < LONGEST_CHARACTER; unit *= 2) {
        char zeros[LONGEST_CHARACTER] = {0};
        char converted[LONGEST_CHARACTER * LONGEST_EXPANSION];
        char *from = zeros;
        char *to = converted;
        size_t left = unit;
        size_t room = sizeof converted;
        if (iconv(converter, &from, &left, &to, &room) != (size_t)-1 || errno != EINVAL) break;
    }
    (void)iconv(converter, NULL, NULL, NULL, NULL);
    return unit;
}

static weir_status start_converting(weir_input *input, const char *encoding, weir_error **error) {
    decoder *d = input->decoder;
    d->converter = iconv_open("UTF-8", encoding);
    if ((intptr_t)d->converter == -1)
        return weir_files_fail(error, WEIR_INVALID,
                               "%s: this system knows no encoding '%s'. 'iconv -l' lists them.",
                               input->name, encoding);
    d->mode = CONVERTED;
    d->unit = measure_unit(d->converter);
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
    WEIR_PASS(make_room(input, room, error));
    char *from = (char *)d->raw;
    char *to = (char *)input->end;
    size_t left = chunk.size;
    while (left > 0 && iconv(d->converter, &from, &left, &to, &room) == (size_t)-1) {
        if (errno == EINVAL && !input->ended && left <= LONGEST_CHARACTER) break;
        if (room == 0) return weir_files_fail(error, WEIR_IO, "cannot convert %s", input->name);
        size_t skipped = left < d->unit ? left : d->unit;
        from += skipped;
        left -= skipped;
        *to++ = '\xff';
        room--;
        input->valid = false;
    }
    /* Some converters keep a letter back, in case an accent follows. */
    if (input->ended) (void)iconv(d->converter, NULL, NULL, &to, &room);
    input->end = (uint8_t *)to;
    hold(d, weir_view(from, left));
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

static weir_status refuse_encoding(const weir_input *input, const char *why, weir_error **error) {
    return weir_files_fail(error, WEIR_CORRUPT,
                           "%s: the text %s. Name its encoding with --encoding, such as "
                           "--encoding windows-1252, windows-1251, gbk or shift-jis.",
                           input->name, why);
}

static weir_status first_bytes(weir_input *input, weir_bytes chunk, weir_error **error) {
    decoder *d = input->decoder;
    const char *marked = weir_sniff_wide_encoding(chunk);
    const char *binary = weir_sniff_binary(chunk);
    if (binary && !marked && !d->encoding)
        return weir_files_fail(error, WEIR_CORRUPT,
                               "%s is %s, not text. Weir reads JSON, CSV and TSV, plain or "
                               "gzipped; export or unpack it as one of those.",
                               input->name, binary);
    if (marked) return start_converting(input, marked, error);
    bool is_utf8 = weir_starts_with(chunk, "\xef\xbb\xbf");
    if (d->encoding && !is_utf8 && !weir_view_is(weir_view_of(d->encoding), "utf-8"))
        return start_converting(input, d->encoding, error);
    d->mode = is_utf8 || d->encoding || weir_sniff_kcat(chunk) ? UNCHANGED : ASCII;
    return WEIR_OK;
}

/* Decides what the first bytes that are not ASCII mean, and watches that a guess stays true. */
static weir_status review_guess(weir_input *input, weir_bytes text, weir_error **error) {
    weir_charset charset = weir_sniff_charset(text);
    if (charset == WEIR_CHARSET_ASCII) return WEIR_OK;
    if (charset == WEIR_CHARSET_OTHER)
        return refuse_encoding(input, "is neither UTF-8 nor Windows-1252", error);
    if (input->guessed && charset == WEIR_CHARSET_UTF8)
        return refuse_encoding(input, "mixes UTF-8 with another encoding", error);
    if (input->guessed) return WEIR_OK;
    input->guessed = charset == WEIR_CHARSET_WESTERN;
    input->decoder->mode = UNCHANGED;
    return input->guessed ? start_converting(input, "WINDOWS-1252", error) : WEIR_OK;
}

/* `chunk` lies at the end of the window. */
static weir_status take_chunk(weir_input *input, weir_bytes chunk, weir_error **error) {
    decoder *d = input->decoder;
    if (d->mode == UNSEEN && chunk.size < LONGEST_CHARACTER && !input->ended) {
        hold(d, chunk);
        return WEIR_OK;
    }
    if (d->mode == UNSEEN) WEIR_PASS(first_bytes(input, chunk, error));
    weir_bytes whole = {chunk.data, chunk.size - (input->ended ? 0 : unfinished(chunk))};
    if (d->mode == ASCII || input->guessed) WEIR_PASS(review_guess(input, whole, error));
    if (d->mode == CONVERTED) return convert(input, chunk, error);
    if (d->mode != ASCII && input->valid) input->valid = weir_utf8_prefix(whole) == whole.size;
    hold(d, weir_view_from(chunk, whole.size));
    input->end += whole.size;
    return WEIR_OK;
}

static weir_status read_chunk(weir_input *input, int patience_ms, weir_error **error) {
    decoder *d = input->decoder;
    WEIR_PASS(make_room(input, CHUNK_ROOM, error));
    memcpy(input->end, d->raw, d->held);
    size_t size = CHUNK_SIZE;
    WEIR_PASS(weir_gzip_read(d->gzip, input->end + d->held, &size, patience_ms, error));
    input->fetched = weir_gzip_fetched(d->gzip);
    input->ended = size == 0;
    return take_chunk(input, weir_view(input->end, d->held + size), error);
}

weir_status weir_input_more(weir_input *input, weir_error **error) {
    /* Callers scan a long row anew after each call, so it must grow by a share of its length. */
    enum { LONG_ROW_PATIENCE_MS = 20 };
    size_t before = weir_input_text(input).size;
    size_t wanted = before + (before > CHUNK_SIZE ? before / 2 : 1);
    if (wanted > WEIR_ROW_LIMIT && before <= WEIR_ROW_LIMIT) wanted = WEIR_ROW_LIMIT + 1;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && !input->ended && weir_input_text(input).size < wanted)
        status = read_chunk(input, before > CHUNK_SIZE ? LONG_ROW_PATIENCE_MS : 0, error);
    *input->end = '\n';
    return status == WEIR_UNAVAILABLE && weir_input_text(input).size > before ? WEIR_OK : status;
}
