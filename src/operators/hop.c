#include "operators/hop.h"

#include "operators/input_frontier.h"
#include "operators/reorder.h"

/* How far the receiver's clocks may go. A step upstream may have given a record a later timestamp
 * than its source did, and those clocks must be able to follow it. */
static int64_t clock_of(const weir_hop_step *hop, int64_t input_clock_ms) {
    const weir_step *step = &hop->step;
    int64_t clock_ms = weir_max(input_clock_ms, hop->saved.largest_sent_ms);
    for (size_t i = 0; i < step->links.limit_count; i++)
        clock_ms = weir_min(clock_ms, *step->links.limits[i]);
    return clock_ms;
}

weir_frontier weir_hop_frontier(const weir_hop_step *hop) {
    const weir_step *step = &hop->step;
    weir_frontier frontier = weir_input_frontier(step, 0);
    if (step->reorder) weir_frontier_meet(&frontier, &step->pending.buffered);
    frontier.clock_ms = clock_of(hop, frontier.clock_ms);
    return frontier;
}

weir_status weir_hop_seal(weir_hop_step *hop) {
    if (!hop->writer.has_records) return WEIR_OK;
    weir_frontier frontier = weir_hop_frontier(hop);
    return weir_block_writer_seal(&hop->writer, &frontier);
}

/* The position that the current record travels with. */
static int64_t position_of(weir_hop_step *hop) {
    const weir_step *step = &hop->step;
    const weir_task_context *context = step->context;
    if (!step->node->order.follows_held_results || context->position_ms < 0)
        return context->position_ms;
    /* Where order does not matter, a held result may be sent before the input has reached its
     * position. The receiver would wait for that position in vain, so it is lowered. */
    if (!step->node->order.matters) return weir_min(context->position_ms, context->reached_ms);
    /* The receiver sorts by position, and that must not swap two records of one sender. */
    return hop->saved.last_position_ms =
               weir_max(hop->saved.last_position_ms, context->position_ms);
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
    if (!record->key.data && !step->node->derived.null_keys_matter &&
        !step->node->traits.keeps_null_keys)
        return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    int32_t partition = destination(step, record);
    if (partition < 0 || partition >= step->topic->partition_count)
        return weir_step_reject_or_stop(step, record, WEIR_REASON_FUNCTION_FAILED,
                                        "the partitioner chose a partition that does not exist");
    if (!weir_block_fits(step->topic, record))
        return weir_step_reject(step, record, WEIR_REASON_TOO_LARGE,
                                "it exceeds the hop's largest message");
    int64_t position_ms = position_of(hop);
    if (weir_block_writer_is_full(&hop->writer, partition, record)) {
        weir_frontier frontier = weir_hop_frontier(hop);
        frontier.position_ms = weir_min(frontier.position_ms, position_ms);
        frontier.is_idle = false;
        WEIR_TRY(weir_block_writer_send(&hop->writer, partition, &frontier));
    }
    if (position_ms >= 0)
        hop->saved.largest_sent_ms = weir_max(hop->saved.largest_sent_ms, record->timestamp_ms);
    /* If hops are emptied after each record, no sender can be behind another. */
    bool may_race = !step->context->drains_hops;
    int64_t clock_ms = clock_of(hop, may_race ? position_ms : WEIR_END_OF_TIME);
    WEIR_TRY(weir_block_writer_add(&hop->writer, partition, record, position_ms, clock_ms));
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
                                         .saved = WEIR_SAVED(weir_hop_step),
                                         .open = open_hop,
                                         .close = close_hop,
                                         .process = process};

const weir_operator weir_hop_exit_operator = {.name = "hop exit", .size = sizeof(weir_step)};
