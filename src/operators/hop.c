#include "operators/hop.h"

enum { LARGEST_SENT }; /* in `saved` */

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

bool weir_hop_has_news(const weir_hop_step *hop) {
    weir_hop_report report = report_of(hop);
    return weir_block_writer_has_news(&hop->writer, &report);
}

weir_status weir_hop_seal(weir_hop_step *hop) {
    weir_hop_report report = report_of(hop);
    return weir_block_writer_seal(&hop->writer, &report);
}

static int32_t destination(const weir_step *step, const weir_record *record) {
    const weir_hop_config *config = step->node->config;
    int32_t count = step->topic->partition_count;
    if (config->addressed) return (int32_t)weir_get_u32(record->value.data);
    if (!record->key.data || count == 1) return step->context->partition % count;
    return weir_place(&step->placement, record->key, count);
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_hop_step *hop = (weir_hop_step *)step;
    if (!record->key.data && !step->node->null_keys_matter && !step->node->keeps_null_keys)
        return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    int32_t partition = destination(step, record);
    if (partition < 0 || partition >= step->topic->partition_count)
        return weir_step_refuse(step, record, WEIR_REASON_FUNCTION_FAILED,
                                "the partitioner chose a partition that does not exist");
    if (!weir_block_fits(step->topic, record))
        return weir_step_reject(step, record, WEIR_REASON_TOO_LARGE,
                                "it exceeds the hop's largest message");
    if (weir_block_writer_is_full(&hop->writer, partition, record))
        WEIR_TRY(weir_block_writer_make_room(&hop->writer, partition, report_of(hop)));
    int64_t time_ms = step->context->time_ms;
    if (!step->context->is_untimed) {
        step->saved[LARGEST_SENT] = weir_max(step->saved[LARGEST_SENT], record->timestamp_ms);
        time_ms = weir_max(time_ms, 0); /* a timer may fire before any record has come */
    }
    int64_t clock_ms =
        step->context->delays_hops ? weir_min(clock_of(hop), reached_by(step)) : clock_of(hop);
    WEIR_TRY(weir_block_writer_add(&hop->writer, partition, record, time_ms, clock_ms));
    step->counts.out++;
    return weir_step_pass(step, record);
}

static weir_status open_hop(weir_step *step) {
    return weir_block_writer_open(&((weir_hop_step *)step)->writer, step->context, step->topic,
                                  step->topic->partition_count);
}

static void close_hop(weir_step *step) {
    weir_block_writer_close(&((weir_hop_step *)step)->writer);
}

const weir_operator weir_hop_operator = {.name = "hop",
                                         .size = sizeof(weir_hop_step),
                                         .open = open_hop,
                                         .close = close_hop,
                                         .process = process};

const weir_operator weir_hop_exit_operator = {.name = "hop exit", .size = sizeof(weir_step)};
