/* The batches that have been fetched for one partition and not yet given to the worker. They stay
 * compressed until their turn comes. Then a few at a time are unpacked into a buffer, which the
 * worker's messages point into.
 *   Q1. A batch stays queued until all of its messages are taken. So the unpacked copy may be
 *       dropped at any time between two takes, and is then made again. */
#ifndef WEIR_KAFKA_NATIVE_FETCH_QUEUE_H
#define WEIR_KAFKA_NATIVE_FETCH_QUEUE_H
#include "kafka/protocol/replies.h"

enum { WEIR_SPARE_BUFFERS = 4 };

/* What all the queues of one client share. A zeroed one is ready, once the limits are set. */
typedef struct weir_fetch_memory {
    size_t queued_bytes;
    size_t unpacked_bytes;
    size_t most_unpacked_bytes; /* one queue alone may exceed this */
    size_t unpack_bytes;        /* how much a queue unpacks at once, if its batches are small */
    weir_compressor compressor;
    weir_buf scratch;
    weir_buf spares[WEIR_SPARE_BUFFERS];
    size_t spare_count;
} weir_fetch_memory;

/* A zeroed one is empty. */
typedef struct weir_fetch_queue {
    struct weir_fetched_chunk *first;
    struct weir_fetched_chunk *last;
    size_t bytes;
    weir_buf unpacked;
    size_t unpacked_from; /* how many bytes of the first chunk that was made from */
    weir_record_cursor cursor;
} weir_fetch_queue;

void weir_fetch_memory_release(weir_fetch_memory *memory);

/* Adds the committed batches of a reply. This leaves lent messages as they are. */
weir_status weir_fetch_queue_add(weir_fetch_queue *queue, weir_fetch_memory *memory,
                                 const weir_partition_reply *reply, bool checks_crc,
                                 weir_batch_selection *selection);
/* Lends the next messages until weir_fetch_queue_end_loan, which must come before the next take.
 * Gives WEIR_CORRUPT if the very next one cannot be decompressed or parsed. */
weir_status weir_fetch_queue_take(weir_fetch_queue *queue, weir_fetch_memory *memory,
                                  weir_record_run *run);
void weir_fetch_queue_end_loan(weir_fetch_queue *queue, weir_fetch_memory *memory);
/* Drops everything, which also ends a loan. */
void weir_fetch_queue_clear(weir_fetch_queue *queue, weir_fetch_memory *memory);

static inline bool weir_fetch_queue_is_empty(const weir_fetch_queue *queue) {
    return !queue->first;
}
#endif
