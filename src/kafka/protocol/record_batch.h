/* Record batches, the unit in which Kafka stores and sends messages. A batch is a header of fixed
 * size and then its records, which may be compressed together. The header has a checksum, and says
 * which producer wrote the batch and whether that was in a transaction. A transaction ends with a
 * control batch, called a marker, in each partition that it wrote. */
#ifndef WEIR_KAFKA_PROTOCOL_RECORD_BATCH_H
#define WEIR_KAFKA_PROTOCOL_RECORD_BATCH_H
#include "base/message.h"
#include "kafka/protocol/compression.h"

enum { WEIR_BATCH_HEADER_SIZE = 61 };

/* What a broker knows an idempotent producer by. A later epoch fences the earlier ones. */
typedef struct weir_producer_id {
    int64_t id; /* negative if it has none */
    int16_t epoch;
} weir_producer_id;

#define WEIR_NO_PRODUCER_ID ((weir_producer_id){-1, -1})

/* ---- Writing ---- */

/* A batch that is being written. A zeroed one is empty. */
typedef struct weir_batch_builder {
    weir_buf bytes;
    int32_t count;
    int64_t first_ms;
    int64_t latest_ms;
} weir_batch_builder;

/* No less than what the message adds to a batch. */
static inline size_t weir_record_size_bound(const weir_message *message) {
    enum { FRAMING_BYTES = 36 };
    /* A length in a header may take one byte more than it does when packed. */
    return FRAMING_BYTES + message->key.size + message->value.size + message->headers.size +
           message->headers.size / 32;
}

/* Empties it, but keeps its memory. */
void weir_batch_builder_reset(weir_batch_builder *builder);
weir_status weir_batch_builder_add(weir_batch_builder *builder, const weir_message *message,
                                   int64_t timestamp_ms);
/* Ends a batch that has records, and compresses them unless that would make them larger. */
weir_status weir_batch_builder_close(weir_batch_builder *builder, weir_compressor *compressor,
                                     weir_compression kind, weir_buf *scratch);
/* Writes the producer and the checksum into a closed batch, which is then ready to send. */
void weir_batch_builder_sign(weir_batch_builder *builder, weir_producer_id producer,
                             int32_t sequence, bool is_transactional);

/* ---- Choosing the committed batches of a reply to Fetch ---- */

typedef struct weir_batch_selection {
    /* Set by the caller, and advanced past every whole batch, whether it is kept or not. */
    int64_t next_offset;
    int32_t leader_epoch; /* of the last of those batches */
    size_t largest_size;  /* of any batch that was seen, even in part */
    size_t kept_size;
    const char *damage; /* why the batch at `next_offset` cannot be read, or NULL */
} weir_batch_selection;

/* Copies to `kept` the batches in `fetched` that hold committed records. It leaves out markers, the
 * batches of the transactions in `aborted`, which is the reply's list of them, and a last batch
 * that the broker has cut off. `kept` must have room for all of `fetched`. */
weir_status weir_select_batches(weir_bytes fetched, weir_bytes aborted, bool checks_crc,
                                weir_buf *scratch, uint8_t *kept, weir_batch_selection *selection);

/* ---- Reading ---- */

/* Takes one batch from those that weir_select_batches has kept, and appends it to `out` with its
 * records decompressed. Gives WEIR_CORRUPT if that fails or `out` would exceed `limit` bytes. After
 * a failure, `kept` and `out` are as they were. */
weir_status weir_unpack_batch(weir_reader *kept, weir_compressor *compressor, size_t limit,
                              weir_buf *out);

/* Goes through the records of what weir_unpack_batch has written. To start, zero it and set
 * `batches`. */
typedef struct weir_record_cursor {
    weir_reader batches; /* those after the present one */
    weir_bytes records;  /* the rest of the present one */
    uint32_t left;       /* how many those are */
    int64_t base_offset;
    int64_t base_ms;
    bool has_append_time; /* the broker has given every record the time `base_ms` */
} weir_record_cursor;

static inline bool weir_record_cursor_is_done(const weir_record_cursor *cursor) {
    return cursor->left == 0 && cursor->batches.left == 0;
}

/* Where weir_read_records puts messages. */
typedef struct weir_record_run {
    weir_message *messages;
    size_t most_count;
    size_t most_bytes; /* the message that passes this is the last */
    const weir_topic *topic;
    int32_t partition;
    int64_t from_offset; /* a batch may start before the offset that was asked for */
    weir_buf *headers;   /* is overwritten with those of the messages */
    size_t count;        /* the result */
} weir_record_run;

/* Keys and values point into the cursor's bytes. It stops before a malformed record, and gives
 * WEIR_CORRUPT if there was no message before that. */
weir_status weir_read_records(weir_record_cursor *cursor, weir_record_run *run);
#endif
