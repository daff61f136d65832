#include "operators/hop.h"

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

enum { LARGEST_SENT }; /* in `saved` */

typedef struct weir_hop_draft {
    weir_buf bytes;
    uint32_t count;
} draft;

/* A step may stamp a record later than the task's time, and clocks must be able to follow it. */
static int64_t reached_by(const weir_step *step) {
    return weir_max(step->context->time_ms, step->saved[LARGEST_SENT]);
}

/* How far clocks behind the hop may go. Records that steps upstream hold for later (final results,
 * non-matches) count only where other senders, or idle time, could run the clock past them. A lone
 * sender thus behaves as Kafka Streams does. */
static int64_t clock_of(const weir_hop_step *hop) {
    const weir_step *step = &hop->step;
    const weir_context *context = step->context;
    int64_t clock_ms = context->quiet ? WEIR_END_OF_TIME : reached_by(step);
    for (size_t i = 0; i < step->limit_count; i++) clock_ms = weir_min(clock_ms, *step->limits[i]);
    bool holds = context->in_driver ? hop->has_peers
                                    : step->node->idle_ms || (hop->has_peers && !context->quiet);
    for (size_t i = 0; holds && i < hop->hold_count; i++)
        clock_ms = weir_min(clock_ms, *hop->holds[i]);
    return clock_ms;
}

static weir_hop_report report_of(const weir_hop_step *hop) {
    const weir_context *context = hop->step.context;
    return (weir_hop_report){.time_ms = context->time_ms,
                             .clock_ms = clock_of(hop),
                             .drained_ms = context->drained_ms,
                             .stamp_ms = context->wall_ms,
                             .quiet = context->quiet};
}

static bool is_news(const weir_hop_step *hop, const weir_hop_report *report) {
    const weir_hop_report *told = &hop->told;
    if (!hop->has_told || report->clock_ms != told->clock_ms) return true;
    if (hop->step.context->in_driver) return false;
    if (report->quiet != told->quiet || report->time_ms != told->time_ms) return true;
    if (report->quiet) return false;
    if ((report->drained_ms < 0) != (told->drained_ms < 0)) return true;
    return report->drained_ms > told->drained_ms && report->stamp_ms - told->stamp_ms >= REPEAT_MS;
}

static weir_status send_block(weir_hop_step *hop, int32_t partition,
                              const weir_hop_report *report) {
    weir_context *context = hop->step.context;
    draft *block = &hop->drafts[partition];
    if (block->count == 0 && !weir_buf_resize(&block->bytes, WEIR_BLOCK_HEAD_SIZE))
        return block->bytes.status;
    weir_block head = {*report, (uint32_t)context->partition, block->count, WEIR_NULL};
    weir_block_put_head(block->bytes.own, &head);
    weir_message message = {.topic = hop->step.topic,
                            .value = weir_buf_bytes(&block->bytes),
                            .timestamp_ms = context->wall_ms,
                            .partition = partition};
    WEIR_TRY(weir_outbox_add(context->outbox, &message, &context->error));
    block->count = 0;
    if (block->bytes.capacity > 4 * hop->block_bytes) weir_buf_release(&block->bytes);
    return WEIR_OK;
}

bool weir_hop_has_news(const weir_hop_step *hop) {
    if (hop->has_records) return true;
    weir_hop_report report = report_of(hop);
    return is_news(hop, &report);
}

weir_status weir_hop_seal(weir_hop_step *hop) {
    weir_hop_report report = report_of(hop);
    bool news = is_news(hop, &report);
    if (!news && !hop->has_records) return WEIR_OK;
    for (int32_t partition = 0; partition < hop->step.topic->partition_count; partition++)
        if (news || hop->drafts[partition].count) WEIR_TRY(send_block(hop, partition, &report));
    if (news) hop->told = report;
    hop->has_told = true;
    hop->has_records = false;
    return WEIR_OK;
}

static int32_t destination(const weir_step *step, const weir_record *record) {
    const weir_hop_config *config = step->node->config;
    int32_t count = step->topic->partition_count;
    if (config->addressed) return (int32_t)weir_get_u32(record->value.data);
    if (!record->key.data || count == 1) return step->context->partition % count;
    return weir_place(&step->node->placement, record->key, count);
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_hop_step *hop = (weir_hop_step *)step;
    if (!record->key.data && !step->node->null_keys_matter && !step->node->keeps_null_keys)
        return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    int32_t partition = destination(step, record);
    if (partition < 0 || partition >= step->topic->partition_count)
        return weir_step_refuse(step, record, WEIR_REASON_FUNCTION_FAILED,
                                "the partitioner chose a partition that does not exist");
    size_t size = record->key.size + record->value.size + record->old_value.size +
                  record->headers.size + ENTRY_OVERHEAD;
    if (size + WEIR_BLOCK_HEAD_SIZE > step->topic->max_message_bytes)
        return weir_step_reject(step, record, WEIR_REASON_TOO_LARGE,
                                "it exceeds the hop's largest message");
    draft *block = &hop->drafts[partition];
    if (block->count && block->bytes.size + size > hop->block_bytes) {
        weir_hop_report report = report_of(hop);
        report.drained_ms = WEIR_NO_TIME; /* this record is still to come */
        report.quiet = step->context->in_driver;
        hop->has_told = false;
        WEIR_TRY(send_block(hop, partition, &report));
    }
    if (block->count++ == 0) weir_buf_resize(&block->bytes, WEIR_BLOCK_HEAD_SIZE);
    int64_t time_ms = step->context->time_ms;
    if (!step->context->is_untimed) {
        step->saved[LARGEST_SENT] = weir_max(step->saved[LARGEST_SENT], record->timestamp_ms);
        time_ms = weir_max(time_ms, 0); /* a timer may fire before any record has come */
    }
    int64_t clock_ms =
        step->context->delays_hops ? weir_min(clock_of(hop), reached_by(step)) : clock_of(hop);
    WEIR_TRY(weir_block_add_entry(&block->bytes, record, time_ms, clock_ms));
    hop->has_records = true;
    step->counts.out++;
    return weir_step_pass(step, record);
}

static weir_status open_hop(weir_step *step) {
    weir_hop_step *hop = (weir_hop_step *)step;
    int32_t count = step->topic->partition_count;
    hop->drafts = weir_heap_zalloc(step->context->heap, (size_t)count * sizeof(draft));
    if (!hop->drafts) return WEIR_NO_MEMORY;
    for (int32_t i = 0; i < count; i++) hop->drafts[i].bytes = weir_buf_on(step->context->heap);
    int64_t share = weir_min(weir_max(ALL_BLOCKS_BYTES / count, MIN_BLOCK_BYTES), MAX_BLOCK_BYTES);
    hop->block_bytes = (size_t)weir_min(share, (int64_t)step->topic->max_message_bytes);
    return WEIR_OK;
}

static void close_hop(weir_step *step) {
    weir_hop_step *hop = (weir_hop_step *)step;
    if (!hop->drafts) return;
    size_t count = (size_t)step->topic->partition_count;
    for (size_t i = 0; i < count; i++) weir_buf_release(&hop->drafts[i].bytes);
    weir_heap_free(step->context->heap, hop->drafts, count * sizeof(draft));
}

const weir_operator weir_hop_operator = {.name = "hop",
                                         .size = sizeof(weir_hop_step),
                                         .open = open_hop,
                                         .close = close_hop,
                                         .process = process};

const weir_operator weir_hop_exit_operator = {.name = "hop exit", .size = sizeof(weir_step)};
