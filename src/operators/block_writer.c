#include "operators/block_writer.h"

#include "base/checks.h"
#include "base/outbox.h"

enum {
    MIN_BLOCK_BYTES = 8 << 10,
    MAX_BLOCK_BYTES = 128 << 10,
    ALL_BLOCKS_BYTES = 512 << 10,
    ENTRY_OVERHEAD = 128
};

typedef struct weir_open_block {
    weir_buf bytes;
    uint32_t count;
    int64_t last_ms;
} open_block;

weir_status weir_block_writer_open(weir_block_writer *writer, weir_task_context *context,
                                   const weir_topic *topic, int32_t partition_count) {
    int64_t share = ALL_BLOCKS_BYTES / partition_count;
    share = weir_min(weir_max(share, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    *writer = (weir_block_writer){
        .context = context,
        .reported = WEIR_UNKNOWN_FRONTIER,
        .topic = topic,
        .partition_count = partition_count,
        .blocks = weir_heap_zalloc(context->heap, (size_t)partition_count * sizeof(open_block)),
        .block_bytes = (size_t)weir_min(share, (int64_t)topic->max_message_bytes)};
    if (!writer->blocks) return WEIR_NO_MEMORY;
    for (int32_t i = 0; i < partition_count; i++)
        writer->blocks[i].bytes = weir_buf_on(context->heap);
    return WEIR_OK;
}

void weir_block_writer_close(weir_block_writer *writer) {
    if (!writer->blocks) return;
    size_t count = (size_t)writer->partition_count;
    for (size_t i = 0; i < count; i++) weir_buf_release(&writer->blocks[i].bytes);
    weir_heap_free(writer->context->heap, writer->blocks, count * sizeof(open_block));
    writer->blocks = NULL;
}

static size_t entry_bytes(const weir_record *record) {
    return record->key.size + record->value.size + record->old_value.size + record->headers.size +
           ENTRY_OVERHEAD;
}

bool weir_block_fits(const weir_topic *topic, const weir_record *record) {
    return entry_bytes(record) + WEIR_BLOCK_HEAD_SIZE <= topic->max_message_bytes;
}

bool weir_block_writer_is_full(const weir_block_writer *writer, int32_t partition,
                               const weir_record *record) {
    const open_block *block = &writer->blocks[partition];
    return block->count && block->bytes.size + entry_bytes(record) > writer->block_bytes;
}

weir_status weir_block_writer_send(weir_block_writer *writer, int32_t partition,
                                   const weir_frontier *frontier) {
    weir_task_context *context = writer->context;
    open_block *block = &writer->blocks[partition];
    assert(block->count > 0);
    weir_block head = {*frontier, block->last_ms, (uint32_t)context->partition, block->count,
                       WEIR_NULL};
    weir_block_put_head(block->bytes.own, &head);
    weir_message message = {.topic = writer->topic,
                            .key = writer->key,
                            .value = weir_buf_bytes(&block->bytes),
                            .timestamp_ms = context->wall_ms,
                            .partition = partition};
    WEIR_TRY(weir_outbox_add(context->outbox, &message, &context->error));
    block->count = 0;
    if (block->bytes.capacity > 4 * writer->block_bytes) weir_buf_release(&block->bytes);
    return WEIR_OK;
}

weir_status weir_block_writer_add(weir_block_writer *writer, int32_t partition,
                                  const weir_record *record, int64_t position_ms,
                                  int64_t clock_ms) {
    open_block *block = &writer->blocks[partition];
    if (block->count++ == 0) {
        weir_buf_resize(&block->bytes, WEIR_BLOCK_HEAD_SIZE);
        block->last_ms = position_ms;
    }
    block->last_ms = weir_max(block->last_ms, position_ms);
    writer->has_records = true;
    return weir_block_add_entry(&block->bytes, record, position_ms, clock_ms);
}

weir_status weir_block_writer_seal(weir_block_writer *writer, const weir_frontier *frontier) {
    for (int32_t partition = 0; writer->has_records && partition < writer->partition_count;
         partition++)
        if (writer->blocks[partition].count)
            WEIR_TRY(weir_block_writer_send(writer, partition, frontier));
    writer->has_records = false;
    return WEIR_OK;
}
