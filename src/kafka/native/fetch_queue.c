#include "kafka/native/fetch_queue.h"

#include <assert.h>
#include <stdlib.h>

enum { MOST_UNPACKED_BATCH_BYTES = 1 << 30 };

/* The batches of one reply. */
typedef struct weir_fetched_chunk {
    struct weir_fetched_chunk *next;
    size_t capacity;
    weir_reader rest;
    uint8_t bytes[];
} chunk;

void weir_fetch_memory_release(weir_fetch_memory *memory) {
    assert(memory->queued_bytes == 0 && memory->unpacked_bytes == 0);
    weir_compressor_release(&memory->compressor);
    weir_buf_release(&memory->scratch);
    while (memory->spare_count) weir_buf_release(&memory->spares[--memory->spare_count]);
}

weir_status weir_fetch_queue_add(weir_fetch_queue *queue, weir_fetch_memory *memory,
                                 const weir_partition_reply *reply, bool checks_crc,
                                 weir_batch_selection *selection) {
    if (reply->batches.size == 0) return WEIR_OK;
    chunk *added = malloc(sizeof *added + reply->batches.size);
    if (!added) return WEIR_NO_MEMORY;
    weir_status status = weir_select_batches(reply->batches, reply->aborted, checks_crc,
                                             &memory->scratch, added->bytes, selection);
    if (selection->kept_size == 0) {
        free(added);
        return status;
    }
    added->next = NULL;
    added->capacity = reply->batches.size;
    added->rest = weir_reader_of(weir_bytes_of(added->bytes, selection->kept_size));
    *(queue->first ? &queue->last->next : &queue->first) = added;
    queue->last = added;
    queue->bytes += added->capacity;
    memory->queued_bytes += added->capacity;
    return status;
}

static void drop_first(weir_fetch_queue *queue, weir_fetch_memory *memory) {
    chunk *first = queue->first;
    queue->first = first->next;
    queue->bytes -= first->capacity;
    memory->queued_bytes -= first->capacity;
    free(first);
}

/* The buffer that was given back last is used next, since it is still in the processor's cache. */
static void drop_unpacked(weir_fetch_queue *queue, weir_fetch_memory *memory) {
    memory->unpacked_bytes -= queue->unpacked.size;
    if (queue->unpacked.own && memory->spare_count < WEIR_SPARE_BUFFERS &&
        queue->unpacked.capacity <= memory->most_unpacked_bytes / 2)
        memory->spares[memory->spare_count++] = queue->unpacked;
    else
        weir_buf_release(&queue->unpacked);
    queue->unpacked = (weir_buf){0};
    queue->cursor = (weir_record_cursor){0};
}

static weir_status unpack(weir_fetch_queue *queue, weir_fetch_memory *memory) {
    assert(!queue->unpacked.own);
    if (memory->spare_count) queue->unpacked = memory->spares[--memory->spare_count];
    weir_buf_reset(&queue->unpacked);
    weir_reader rest = queue->first->rest;
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && rest.left && queue->unpacked.size < memory->unpack_bytes)
        status = weir_unpack_batch(&rest, &memory->compressor, MOST_UNPACKED_BATCH_BYTES,
                                   &queue->unpacked);
    memory->unpacked_bytes += queue->unpacked.size;
    if (status != WEIR_CORRUPT || queue->unpacked.size == 0) WEIR_TRY(status);
    queue->unpacked_from = queue->first->rest.left - rest.left;
    queue->cursor.batches = weir_reader_of(weir_buf_bytes(&queue->unpacked));
    return WEIR_OK;
}

weir_status weir_fetch_queue_take(weir_fetch_queue *queue, weir_fetch_memory *memory,
                                  weir_record_run *run) {
    run->count = 0;
    if (!queue->first) return WEIR_OK;
    weir_status status =
        weir_record_cursor_is_done(&queue->cursor) ? unpack(queue, memory) : WEIR_OK;
    if (status == WEIR_OK) status = weir_read_records(&queue->cursor, run);
    if (status != WEIR_OK) {
        drop_unpacked(queue, memory);
    } else if (weir_record_cursor_is_done(&queue->cursor)) { /* Q1 */
        weir_read_bytes(&queue->first->rest, queue->unpacked_from);
        if (queue->first->rest.left == 0) drop_first(queue, memory);
    }
    return status;
}

/* When the unpacked batches do not all fit, those that came first keep their room. The others are
 * unpacked again for each take, which is slower, but makes no partition wait. */
void weir_fetch_queue_end_loan(weir_fetch_queue *queue, weir_fetch_memory *memory) {
    bool fits = memory->unpacked_bytes <= memory->most_unpacked_bytes ||
                memory->unpacked_bytes == queue->unpacked.size;
    if (!fits || weir_record_cursor_is_done(&queue->cursor)) drop_unpacked(queue, memory);
}

void weir_fetch_queue_clear(weir_fetch_queue *queue, weir_fetch_memory *memory) {
    drop_unpacked(queue, memory);
    while (queue->first) drop_first(queue, memory);
}
