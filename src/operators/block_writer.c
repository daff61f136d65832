#include "operators/block_writer.h"

#include "base/outbox.h"

enum {
    MIN_BLOCK_BYTES = 8 << 10,
    MAX_BLOCK_BYTES = 128 << 10,
    ALL_BLOCKS_BYTES = 512 << 10,
    ENTRY_OVERHEAD = 128,
    /* A drained sender that is not yet quiet repeats itself this often, since receivers trust
     * "drained" only for records from about the same moment. */
    REPEAT_MS = 250
};

typedef struct weir_block_draft {
    weir_buf bytes;
    uint32_t count;
} draft;

weir_status weir_block_writer_open(weir_block_writer *writer, weir_context *context,
                                   const weir_topic *topic, int32_t partition_count) {
    int64_t share = ALL_BLOCKS_BYTES / partition_count;
    share = weir_min(weir_max(share, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    *writer = (weir_block_writer){
        .context = context,
        .topic = topic,
        .partition_count = partition_count,
        .drafts = weir_heap_zalloc(context->heap, (size_t)partition_count * sizeof(draft)),
        .block_bytes = (size_t)weir_min(share, (int64_t)topic->max_message_bytes)};
    if (!writer->drafts) return WEIR_NO_MEMORY;
    for (int32_t i = 0; i < partition_count; i++)
        writer->drafts[i].bytes = weir_buf_on(context->heap);
    return WEIR_OK;
}

void weir_block_writer_close(weir_block_writer *writer) {
    if (!writer->drafts) return;
    size_t count = (size_t)writer->partition_count;
    for (size_t i = 0; i < count; i++) weir_buf_release(&writer->drafts[i].bytes);
    weir_heap_free(writer->context->heap, writer->drafts, count * sizeof(draft));
    writer->drafts = NULL;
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
    const draft *block = &writer->drafts[partition];
    return block->count && block->bytes.size + entry_bytes(record) > writer->block_bytes;
}

static weir_status send_block(weir_block_writer *writer, int32_t partition,
                              const weir_hop_report *report) {
    weir_context *context = writer->context;
    draft *block = &writer->drafts[partition];
    if (block->count == 0 && !weir_buf_resize(&block->bytes, WEIR_BLOCK_HEAD_SIZE))
        return block->bytes.status;
    weir_block head = {*report, (uint32_t)context->partition, block->count, WEIR_NULL};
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

weir_status weir_block_writer_make_room(weir_block_writer *writer, int32_t partition,
                                        weir_hop_report report) {
    report.drained_ms = WEIR_NO_TIME; /* the record that did not fit is still to come */
    report.quiet = writer->context->in_driver;
    writer->has_told = false;
    return send_block(writer, partition, &report);
}

weir_status weir_block_writer_add(weir_block_writer *writer, int32_t partition,
                                  const weir_record *record, int64_t time_ms, int64_t clock_ms) {
    draft *block = &writer->drafts[partition];
    if (block->count++ == 0) weir_buf_resize(&block->bytes, WEIR_BLOCK_HEAD_SIZE);
    writer->has_records = true;
    return weir_block_add_entry(&block->bytes, record, time_ms, clock_ms);
}

static bool is_news(const weir_block_writer *writer, const weir_hop_report *report) {
    const weir_hop_report *told = &writer->told;
    if (!writer->has_told || report->clock_ms != told->clock_ms) return true;
    if (writer->context->in_driver) return false;
    if (report->quiet != told->quiet || report->time_ms != told->time_ms) return true;
    if (report->quiet) return false;
    if ((report->drained_ms < 0) != (told->drained_ms < 0)) return true;
    return report->drained_ms > told->drained_ms && report->stamp_ms - told->stamp_ms >= REPEAT_MS;
}

bool weir_block_writer_has_news(const weir_block_writer *writer, const weir_hop_report *report) {
    return writer->has_records || is_news(writer, report);
}

weir_status weir_block_writer_seal(weir_block_writer *writer, const weir_hop_report *report) {
    bool news = is_news(writer, report);
    if (!news && !writer->has_records) return WEIR_OK;
    for (int32_t partition = 0; partition < writer->partition_count; partition++)
        if (news || writer->drafts[partition].count)
            WEIR_TRY(send_block(writer, partition, report));
    if (news) writer->told = *report;
    writer->has_told = true;
    writer->has_records = false;
    return WEIR_OK;
}
