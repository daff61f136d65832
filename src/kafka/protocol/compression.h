/* The four ways in which Kafka compresses the records of a batch. */
#ifndef WEIR_KAFKA_PROTOCOL_COMPRESSION_H
#define WEIR_KAFKA_PROTOCOL_COMPRESSION_H
#include "base/buf.h"

/* The numbers are those in a batch's attributes. */
typedef enum weir_compression {
    WEIR_COMPRESSION_NONE,
    WEIR_COMPRESSION_GZIP,
    WEIR_COMPRESSION_SNAPPY,
    WEIR_COMPRESSION_LZ4,
    WEIR_COMPRESSION_ZSTD
} weir_compression;

/* The libraries' working memory, made on first use and then kept. A zeroed one is ready. */
typedef struct weir_compressor {
    struct z_stream_s *deflater;
    struct z_stream_s *inflater;
    struct LZ4F_dctx_s *lz4_reader;
    struct ZSTD_CCtx_s *zstd_writer;
    struct ZSTD_DCtx_s *zstd_reader;
} weir_compressor;

void weir_compressor_release(weir_compressor *compressor);

/* Appends to `out`. It fails only for lack of memory. */
weir_status weir_compress(weir_compressor *compressor, weir_compression kind, weir_bytes plain,
                          weir_buf *out);
/* Appends to `out`. Gives WEIR_CORRUPT if the bytes are damaged, if `kind` is none of the above, or
 * if `out` would grow beyond `limit` bytes. */
weir_status weir_decompress(weir_compressor *compressor, weir_compression kind, weir_bytes packed,
                            size_t limit, weir_buf *out);
#endif
