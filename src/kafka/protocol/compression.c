#include "kafka/protocol/compression.h"

#define ZLIB_CONST
#include <limits.h>
#include <lz4frame.h>
#include <snappy-c.h>
#include <stdlib.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

enum {
    STEP_BYTES = 64 << 10, /* lz4 decodes in place only if there is room for a whole block */
    GZIP_WINDOW = 15 + 16,
    GZIP_MEMORY_LEVEL = 8,
    JAVA_SNAPPY_HEADER_SIZE = 16
};

void weir_compressor_release(weir_compressor *compressor) {
    if (compressor->deflater) deflateEnd(compressor->deflater);
    if (compressor->inflater) inflateEnd(compressor->inflater);
    free(compressor->deflater);
    free(compressor->inflater);
    LZ4F_freeDecompressionContext(compressor->lz4_reader);
    ZSTD_freeCCtx(compressor->zstd_writer);
    ZSTD_freeDCtx(compressor->zstd_reader);
    *compressor = (weir_compressor){0};
}

/* ---- Compressing ---- */

static z_stream *new_gzip_stream(bool deflates) {
    z_stream *stream = calloc(1, sizeof *stream);
    if (!stream) return NULL;
    int code = deflates ? deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW,
                                       GZIP_MEMORY_LEVEL, Z_DEFAULT_STRATEGY)
                        : inflateInit2(stream, GZIP_WINDOW);
    if (code == Z_OK) return stream;
    free(stream);
    return NULL;
}

static weir_status write_gzip(weir_compressor *compressor, weir_bytes plain, weir_buf *out) {
    if (!compressor->deflater) compressor->deflater = new_gzip_stream(true);
    z_stream *stream = compressor->deflater;
    if (!stream || deflateReset(stream) != Z_OK) return WEIR_NO_MEMORY;
    stream->avail_out = (uInt)deflateBound(stream, plain.size);
    stream->next_out = weir_buf_reserve(out, stream->avail_out);
    stream->next_in = plain.data;
    stream->avail_in = (uInt)plain.size;
    if (!stream->next_out || deflate(stream, Z_FINISH) != Z_STREAM_END) return WEIR_NO_MEMORY;
    weir_buf_wrote(out, stream->next_out);
    return WEIR_OK;
}

static weir_status write_snappy(weir_bytes plain, weir_buf *out) {
    size_t size = snappy_max_compressed_length(plain.size);
    uint8_t *to = weir_buf_reserve(out, size);
    if (!to || snappy_compress((const char *)plain.data, plain.size, (char *)to, &size))
        return WEIR_NO_MEMORY;
    weir_buf_wrote(out, to + size);
    return WEIR_OK;
}

/* Java's reader refuses blocks that refer to earlier ones. */
static weir_status write_lz4(weir_bytes plain, weir_buf *out) {
    const LZ4F_preferences_t form = {
        .frameInfo = {.blockSizeID = LZ4F_max64KB, .blockMode = LZ4F_blockIndependent}};
    size_t size = LZ4F_compressFrameBound(plain.size, &form);
    uint8_t *to = weir_buf_reserve(out, size);
    if (!to) return WEIR_NO_MEMORY;
    size = LZ4F_compressFrame(to, size, plain.data, plain.size, &form);
    if (LZ4F_isError(size)) return WEIR_NO_MEMORY;
    weir_buf_wrote(out, to + size);
    return WEIR_OK;
}

static weir_status write_zstd(weir_compressor *compressor, weir_bytes plain, weir_buf *out) {
    if (!compressor->zstd_writer) compressor->zstd_writer = ZSTD_createCCtx();
    size_t size = ZSTD_compressBound(plain.size);
    uint8_t *to = weir_buf_reserve(out, size);
    if (!to || !compressor->zstd_writer) return WEIR_NO_MEMORY;
    size = ZSTD_compressCCtx(compressor->zstd_writer, to, size, plain.data, plain.size,
                             ZSTD_CLEVEL_DEFAULT);
    if (ZSTD_isError(size)) return WEIR_NO_MEMORY;
    weir_buf_wrote(out, to + size);
    return WEIR_OK;
}

weir_status weir_compress(weir_compressor *compressor, weir_compression kind, weir_bytes plain,
                          weir_buf *out) {
    switch (kind) {
    case WEIR_COMPRESSION_GZIP: return write_gzip(compressor, plain, out);
    case WEIR_COMPRESSION_SNAPPY: return write_snappy(plain, out);
    case WEIR_COMPRESSION_LZ4: return write_lz4(plain, out);
    case WEIR_COMPRESSION_ZSTD: return write_zstd(compressor, plain, out);
    default: return weir_buf_add(out, plain);
    }
}

/* ---- Decompressing ---- */

/* One call of a streaming decoder. It takes what it can from `from`, and writes up to `*size` bytes
 * to `to`. Then it sets `*size` to their number, and says whether a frame has ended there. */
typedef weir_status (*decode_fn)(weir_compressor *compressor, weir_reader *from, uint8_t *to,
                                 size_t *size, bool *has_ended);

static weir_status step_gzip(weir_compressor *compressor, weir_reader *from, uint8_t *to,
                             size_t *size, bool *has_ended) {
    z_stream *stream = compressor->inflater;
    stream->next_in = from->at;
    stream->avail_in = (uInt)from->left;
    stream->next_out = to;
    stream->avail_out = *size < UINT_MAX ? (uInt)*size : UINT_MAX;
    int code = inflate(stream, Z_NO_FLUSH);
    weir_read_bytes(from, from->left - stream->avail_in);
    *size = (size_t)(stream->next_out - to);
    *has_ended = code == Z_STREAM_END;
    if (*has_ended) code = inflateReset(stream);
    if (code == Z_MEM_ERROR) return WEIR_NO_MEMORY;
    return code == Z_OK ? WEIR_OK : WEIR_CORRUPT;
}

static weir_status step_lz4(weir_compressor *compressor, weir_reader *from, uint8_t *to,
                            size_t *size, bool *has_ended) {
    size_t taken = from->left;
    size_t code = LZ4F_decompress(compressor->lz4_reader, to, size, from->at, &taken, NULL);
    if (LZ4F_isError(code)) /* the shared library tells its errors apart only by name */
        return strstr(LZ4F_getErrorName(code), "allocation") ? WEIR_NO_MEMORY : WEIR_CORRUPT;
    weir_read_bytes(from, taken);
    *has_ended = code == 0;
    return WEIR_OK;
}

static weir_status step_zstd(weir_compressor *compressor, weir_reader *from, uint8_t *to,
                             size_t *size, bool *has_ended) {
    ZSTD_inBuffer in = {from->at, from->left, 0};
    ZSTD_outBuffer out = {.size = *size};
    out.dst = to;
    size_t code = ZSTD_decompressStream(compressor->zstd_reader, &out, &in);
    if (ZSTD_isError(code))
        return ZSTD_getErrorCode(code) == ZSTD_error_memory_allocation ? WEIR_NO_MEMORY
                                                                       : WEIR_CORRUPT;
    weir_read_bytes(from, in.pos);
    *size = out.pos;
    *has_ended = code == 0;
    return WEIR_OK;
}

static weir_status read_frames(weir_compressor *compressor, decode_fn step, weir_bytes packed,
                               size_t limit, weir_buf *out) {
    weir_reader from = weir_reader_of(packed);
    for (bool has_ended = false; !has_ended || from.left;) {
        uint8_t *to = weir_buf_reserve(out, STEP_BYTES);
        if (!to) return WEIR_NO_MEMORY;
        size_t size = out->room - out->size - 1;
        size_t left = from.left;
        WEIR_TRY(step(compressor, &from, to, &size, &has_ended));
        weir_buf_wrote(out, to + size);
        bool is_cut_off = size == 0 && from.left == left && !has_ended;
        if (is_cut_off || out->size > limit) return WEIR_CORRUPT;
    }
    return WEIR_OK;
}

static weir_status read_snappy_block(weir_bytes block, size_t limit, weir_buf *out) {
    size_t size = 0;
    if (snappy_uncompressed_length((const char *)block.data, block.size, &size) ||
        out->size + size > limit)
        return WEIR_CORRUPT;
    uint8_t *to = weir_buf_reserve(out, size);
    if (!to) return WEIR_NO_MEMORY;
    if (snappy_uncompress((const char *)block.data, block.size, (char *)to, &size))
        return WEIR_CORRUPT;
    weir_buf_wrote(out, to + size);
    return WEIR_OK;
}

/* librdkafka writes one bare block. Java writes a header, and then blocks with their sizes. */
static weir_status read_snappy(weir_bytes packed, size_t limit, weir_buf *out) {
    if (!weir_bytes_starts_with(packed, weir_bytes_of("\x82SNAPPY", 8)))
        return read_snappy_block(packed, limit, out);
    weir_reader from = weir_reader_of(packed);
    weir_read_bytes(&from, JAVA_SNAPPY_HEADER_SIZE);
    while (from.left && !from.bad) {
        weir_bytes block = weir_read_bytes(&from, weir_read_u32(&from));
        if (!from.bad) WEIR_TRY(read_snappy_block(block, limit, out));
    }
    return from.bad ? WEIR_CORRUPT : WEIR_OK;
}

static weir_status decompress(weir_compressor *c, weir_compression kind, weir_bytes packed,
                              size_t limit, weir_buf *out) {
    switch (kind) {
    case WEIR_COMPRESSION_NONE: return weir_buf_add(out, packed);
    case WEIR_COMPRESSION_SNAPPY: return read_snappy(packed, limit, out);
    case WEIR_COMPRESSION_GZIP:
        if (!c->inflater) c->inflater = new_gzip_stream(false);
        return c->inflater ? read_frames(c, step_gzip, packed, limit, out) : WEIR_NO_MEMORY;
    case WEIR_COMPRESSION_LZ4:
        if (!c->lz4_reader) LZ4F_createDecompressionContext(&c->lz4_reader, LZ4F_VERSION);
        return c->lz4_reader ? read_frames(c, step_lz4, packed, limit, out) : WEIR_NO_MEMORY;
    case WEIR_COMPRESSION_ZSTD:
        if (!c->zstd_reader) c->zstd_reader = ZSTD_createDCtx();
        return c->zstd_reader ? read_frames(c, step_zstd, packed, limit, out) : WEIR_NO_MEMORY;
    default: return WEIR_CORRUPT;
    }
}

weir_status weir_decompress(weir_compressor *compressor, weir_compression kind, weir_bytes packed,
                            size_t limit, weir_buf *out) {
    weir_status status = decompress(compressor, kind, packed, limit, out);
    /* A decoder that stopped within a frame would take the next batch for the rest of it. */
    if (status != WEIR_OK) weir_compressor_release(compressor);
    return status;
}
