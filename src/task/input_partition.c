#include "task/input_partition.h"

#include "base/error.h"
#include "base/times.h"
#include "task/slot_internal.h"
#include "task/source_entry.h"

#include <inttypes.h>

enum { SOURCE_LOW_BYTES = 16 << 10 };

/* The first row after a run of tombstones. */
typedef struct next_row {
    const weir_message *message; /* the end of the batch if it has none */
    int64_t time_ms;             /* WEIR_END_OF_TIME unless its content gives it a time */
} next_row;

static weir_status find_next_row(const weir_input_partition *input, weir_record_queue *queue,
                                 const weir_message *from, const weir_message *end,
                                 next_row *next) {
    for (*next = (next_row){from, WEIR_END_OF_TIME}; next->message < end; next->message++) {
        if (!next->message->value.data) continue;
        weir_record raw = weir_record_of_message(next->message, input->origin, input->partition);
        weir_arrival arrival;
        WEIR_TRY(weir_source_decode(queue->step, &raw, 1, &arrival));
        if (arrival.reason >= 0 || !arrival.record.value.data) continue;
        if (arrival.record.timestamp_ms != raw.timestamp_ms)
            next->time_ms = arrival.record.timestamp_ms;
        queue->lowers_deletes = next->time_ms < from->timestamp_ms;
        return WEIR_OK;
    }
    if (queue->lowers_deletes) next->time_ms = queue->latest_row_ms;
    return WEIR_OK;
}

/* Where rows are timed by their content, a tombstone has only the time of its writing, which in a
 * backfill is far later than theirs. It cannot belong after the next row of its partition, so it is
 * no later than that. Otherwise it would hold up the rows behind it, and expire their history. */
static void time_table_record(weir_record_queue *queue, weir_arrival *arrival,
                              const next_row *next) {
    int64_t *timestamp_ms = &arrival->record.timestamp_ms;
    if (*timestamp_ms != arrival->written_ms)
        queue->latest_row_ms = weir_max(queue->latest_row_ms, *timestamp_ms);
    else if (!arrival->record.value.data)
        *timestamp_ms = weir_min(*timestamp_ms, weir_max(next->time_ms, queue->latest_row_ms));
}

static weir_status accept_records(weir_input_partition *input, weir_record_queue *queue,
                                  const weir_message *messages, size_t count, weir_frame frame,
                                  weir_buf *body) {
    weir_buf_reset(body);
    next_row next = {messages, WEIR_END_OF_TIME};
    bool is_table = queue->use != WEIR_QUEUE_STREAM;
    for (const weir_message *message = messages; message < messages + count; message++) {
        if (message->offset < queue->offset) continue; /* another queue is further behind */
        weir_record raw = weir_record_of_message(message, input->origin, input->partition);
        if (is_table && message >= next.message) {
            next.time_ms = WEIR_END_OF_TIME;
            if (!message->value.data)
                WEIR_TRY(find_next_row(input, queue, message, messages + count, &next));
        }
        weir_arrival arrival;
        if (WEIR_RARE(message->lost_headers))
            arrival = (weir_arrival){.record = raw,
                                     .reason = WEIR_REASON_UNDECODABLE,
                                     .home = -1,
                                     .detail = "its headers cannot be read; librdkafka takes at "
                                               "most 100,000"};
        else
            WEIR_TRY(
                weir_source_decode(queue->step, &raw, input->topic->partition_count, &arrival));
        if (is_table && arrival.reason < 0) time_table_record(queue, &arrival, &next);
        weir_status status =
            queue->router ? weir_router_route(queue->router, &raw, &arrival) : WEIR_OK;
        if (status == WEIR_SKIP) continue;
        WEIR_TRY(status);
        if (arrival.reason < 0 && arrival.record.timestamp_ms <= frame.seen_ms)
            queue->present_below = message->offset + 1;
        queue->queued_ms = weir_max(queue->queued_ms, weir_queue_position_of(queue, &arrival));
        queue->latest_ms = weir_max(queue->latest_ms, queue->queued_ms);
        WEIR_TRY(weir_source_entry_add(body, &arrival, queue->loading));
    }
    return weir_queue_push(queue, frame, weir_buf_bytes(body));
}

weir_status weir_input_partition_find_sender(weir_input_partition *input, int64_t router_id,
                                             int32_t sender, weir_record_queue **queue) {
    if (input == input->slot->strays)
        return weir_router_find_sender(input->slot, router_id, sender, queue);
    if (sender < 0 || (size_t)sender >= input->queue_count) return WEIR_CORRUPT;
    *queue = input->queues[sender];
    return WEIR_OK;
}

static weir_status queue_block(weir_input_partition *input, const weir_message *message,
                               weir_block *block, int64_t wall_ms) {
    bool has_strays = input == input->slot->strays;
    if (has_strays && message->key.size != WEIR_STRAYS_KEY_SIZE) return WEIR_CORRUPT;
    weir_record_queue *queue = NULL;
    WEIR_TRY(weir_input_partition_find_sender(
        input, has_strays ? weir_get_i64(message->key.data) : 0, (int32_t)block->sender, &queue));
    if (!queue || message->offset < queue->offset) return WEIR_OK;
    if (has_strays) {
        WEIR_TRY(weir_router_decode(queue->router, block->entries, &input->slot->scratch));
        block->entries = weir_buf_bytes(&input->slot->scratch);
    }
    weir_queue_discount_future(queue, &block->last_ms);
    weir_queue_discount_future(queue, &block->frontier.latest_ms);
    queue->frontier = block->frontier;
    queue->queued_below = message->offset + 1;
    queue->queued_ms = weir_max(queue->queued_ms, block->last_ms);
    return weir_queue_push(queue, (weir_frame){.offset = message->offset, .seen_ms = wall_ms},
                           block->entries);
}

static weir_status accept_block(weir_input_partition *input, const weir_message *message,
                                int64_t wall_ms, weir_error **error) {
    weir_block block;
    weir_status status = weir_block_read(message->value, &block);
    if (status == WEIR_OK) status = queue_block(input, message, &block, wall_ms);
    if (status == WEIR_CORRUPT || status == WEIR_INCOMPATIBLE)
        return weir_fail(error, status,
                         "the message at offset %" PRId64 " of '%s', partition %" PRId32 ", %s",
                         message->offset, input->topic->name, input->partition,
                         status == WEIR_INCOMPATIBLE
                             ? "is not in this release's format; upgrade Weir, or reset the "
                               "application if something else wrote to the topic"
                             : "is damaged or from a sender that no longer exists; reset the "
                               "application");
    return status;
}

weir_status weir_input_partition_accept(weir_input_partition *input, const weir_message *messages,
                                        size_t count, int64_t wall_ms, weir_buf *scratch,
                                        weir_error **error) {
    if (input->origin) {
        weir_frame frame = {.seen_ms = wall_ms};
        for (size_t i = 0; i < input->queue_count; i++)
            WEIR_TRY(accept_records(input, input->queues[i], messages, count, frame, scratch));
    } else {
        for (size_t i = 0; i < count; i++)
            WEIR_TRY(accept_block(input, &messages[i], wall_ms, error));
    }
    input->fetched = messages[count - 1].offset + 1;
    input->at_end = input->complete = input->starved = false;
    input->fed_ms = wall_ms;
    return WEIR_OK;
}

weir_status weir_input_partition_rewind_for_tables(weir_input_partition *input, int64_t low,
                                                   weir_error **error) {
    int64_t committed = input->fetched;
    for (size_t i = 0; input->origin && committed > low && i < input->queue_count; i++) {
        weir_record_queue *queue = input->queues[i];
        if (queue->use == WEIR_QUEUE_STREAM) {
            queue->offset = weir_max(queue->offset, committed);
            continue;
        }
        if (queue->past_use == WEIR_QUEUE_STREAM) {
            queue->offset = low;
            if (queue->router) queue->router->sent_below = 0;
        }
        /* Reading it again would repeat the updates that it has already sent on. */
        if (queue->past_use == WEIR_QUEUE_TABLE && queue->use == WEIR_QUEUE_STORED_TABLE)
            return weir_fail(error, WEIR_INCOMPATIBLE,
                             "table '%s' now needs its rows, but was read so far without storing "
                             "them; rename it to load it from the beginning of topic '%s', or "
                             "start over with `weir reset`",
                             queue->step->node->name, input->origin);
        input->fetched = weir_min(input->fetched, queue->offset);
    }
    return WEIR_OK;
}

/* A hop must be read past the fast senders' blocks to reach those of the one that is awaited. */
bool weir_input_partition_wants(const weir_input_partition *input) {
    /* Every task of the slot needs the blocks that lie behind one task's strays. A router stops
     * reading when its own queue is full, and that is what bounds the strays under way. */
    if (input == input->slot->strays) return true;
    size_t queued = 0;
    bool is_awaited = input->starved;
    bool has_spilled = false;
    bool runs_ahead = !input->origin;
    for (size_t i = 0; i < input->queue_count; i++) {
        const weir_record_queue *queue = input->queues[i];
        has_spilled |= queue->spill_first < queue->spill_next;
        queued += weir_queue_bytes(queue);
        if (!input->origin || !queue->router) continue;
        /* Other partitions wait for a router, and for a commit too if it has strays. */
        is_awaited |= !queue->has_head;
        runs_ahead |= weir_router_has_strays(queue->router);
    }
    size_t low_bytes = runs_ahead ? input->slot->queue_memory.limit_bytes / 8 : SOURCE_LOW_BYTES;
    return is_awaited || (!has_spilled && queued <= low_bytes);
}

int64_t weir_input_partition_cursor(const weir_input_partition *input) {
    int64_t cursor = input->fetched;
    for (size_t i = 0; i < input->queue_count; i++) {
        const weir_record_queue *queue = input->queues[i];
        if (queue->has_head)
            cursor = weir_min(cursor, queue->is_hop ? queue->offset : queue->head.record.offset);
    }
    return cursor;
}
