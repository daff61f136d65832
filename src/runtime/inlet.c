#include "runtime/inlet.h"

#include "base/error.h"
#include "base/times.h"
#include "runtime/slot_parts.h"

#include <inttypes.h>

enum { SOURCE_LOW_BYTES = 16 << 10 };

/* The first row after a run of tombstones. */
typedef struct next_row {
    const weir_message *message; /* the end of the batch if it has none */
    int64_t time_ms;             /* WEIR_END_OF_TIME unless its content gives it a time */
} next_row;

static weir_status find_next_row(const weir_inlet *inlet, weir_lane *lane, const weir_message *from,
                                 const weir_message *end, next_row *next) {
    for (*next = (next_row){from, WEIR_END_OF_TIME}; next->message < end; next->message++) {
        if (!next->message->value.data) continue;
        weir_record raw = weir_record_of_message(next->message, inlet->origin, inlet->partition);
        weir_arrival arrival;
        WEIR_TRY(weir_source_decode(lane->step, &raw, 1, &arrival));
        if (arrival.reason >= 0 || !arrival.record.value.data) continue;
        if (arrival.record.timestamp_ms != raw.timestamp_ms)
            next->time_ms = arrival.record.timestamp_ms;
        lane->lowers_deletes = next->time_ms < from->timestamp_ms;
        return WEIR_OK;
    }
    if (lane->lowers_deletes) next->time_ms = lane->latest_row_ms;
    return WEIR_OK;
}

/* Where rows are timed by their content, a tombstone has only the time of its writing, which in a
 * backfill is far later than theirs. It cannot belong after the next row of its partition, so it is
 * no later than that. Otherwise it would hold up the rows behind it, and expire their history. */
static void time_table_record(weir_lane *lane, weir_arrival *arrival, const next_row *next) {
    int64_t *timestamp_ms = &arrival->record.timestamp_ms;
    if (*timestamp_ms != arrival->written_ms)
        lane->latest_row_ms = weir_max(lane->latest_row_ms, *timestamp_ms);
    else if (!arrival->record.value.data)
        *timestamp_ms = weir_min(*timestamp_ms, weir_max(next->time_ms, lane->latest_row_ms));
}

static weir_status accept_records(weir_inlet *inlet, weir_lane *lane, const weir_message *messages,
                                  size_t count, weir_frame frame, weir_buf *body) {
    weir_buf_reset(body);
    next_row next = {messages, WEIR_END_OF_TIME};
    bool is_table = lane->use != WEIR_LANE_STREAM;
    for (const weir_message *message = messages; message < messages + count; message++) {
        if (message->offset < lane->offset) continue; /* another lane is further behind */
        weir_record raw = weir_record_of_message(message, inlet->origin, inlet->partition);
        if (is_table && message >= next.message) {
            next.time_ms = WEIR_END_OF_TIME;
            if (!message->value.data)
                WEIR_TRY(find_next_row(inlet, lane, message, messages + count, &next));
        }
        weir_arrival arrival;
        if (WEIR_RARE(message->lost_headers))
            arrival = (weir_arrival){.record = raw,
                                     .reason = WEIR_REASON_UNDECODABLE,
                                     .home = -1,
                                     .detail = "its headers cannot be read; librdkafka takes at "
                                               "most 100,000"};
        else
            WEIR_TRY(weir_source_decode(lane->step, &raw, inlet->topic->partition_count, &arrival));
        if (is_table && arrival.reason < 0) time_table_record(lane, &arrival, &next);
        weir_status status =
            lane->router ? weir_router_route(lane->router, &raw, &arrival) : WEIR_OK;
        if (status == WEIR_SKIP) continue;
        WEIR_TRY(status);
        if (arrival.reason < 0 && arrival.record.timestamp_ms <= frame.seen_ms)
            lane->present_below = message->offset + 1;
        lane->queued_ms = weir_max(lane->queued_ms, weir_lane_place(lane, &arrival));
        lane->latest_ms = weir_max(lane->latest_ms, lane->queued_ms);
        WEIR_TRY(weir_lane_pack(body, &arrival, lane->loading));
    }
    return weir_lane_push(lane, frame, weir_buf_bytes(body));
}

weir_status weir_inlet_find_sender(weir_inlet *inlet, int64_t router_id, int32_t sender,
                                   weir_lane **lane) {
    if (inlet == inlet->slot->strays)
        return weir_router_find_sender(inlet->slot, router_id, sender, lane);
    if (sender < 0 || (size_t)sender >= inlet->lane_count) return WEIR_CORRUPT;
    *lane = inlet->lanes[sender];
    return WEIR_OK;
}

static weir_status queue_block(weir_inlet *inlet, const weir_message *message, weir_block *block,
                               int64_t wall_ms) {
    bool has_strays = inlet == inlet->slot->strays;
    if (has_strays && message->key.size != WEIR_STRAYS_KEY_SIZE) return WEIR_CORRUPT;
    weir_lane *lane = NULL;
    WEIR_TRY(weir_inlet_find_sender(inlet, has_strays ? weir_get_i64(message->key.data) : 0,
                                    (int32_t)block->sender, &lane));
    if (!lane || message->offset < lane->offset) return WEIR_OK;
    if (has_strays) {
        WEIR_TRY(weir_router_decode(lane->router, block->entries, &inlet->slot->scratch));
        block->entries = weir_buf_bytes(&inlet->slot->scratch);
    }
    weir_lane_discount_future(lane, &block->last_ms);
    weir_lane_discount_future(lane, &block->frontier.latest_ms);
    lane->frontier = block->frontier;
    lane->queued_below = message->offset + 1;
    lane->queued_ms = weir_max(lane->queued_ms, block->last_ms);
    return weir_lane_push(lane, (weir_frame){.offset = message->offset, .seen_ms = wall_ms},
                          block->entries);
}

static weir_status accept_block(weir_inlet *inlet, const weir_message *message, int64_t wall_ms,
                                weir_error **error) {
    weir_block block;
    weir_status status = weir_block_read(message->value, &block);
    if (status == WEIR_OK) status = queue_block(inlet, message, &block, wall_ms);
    if (status == WEIR_CORRUPT || status == WEIR_INCOMPATIBLE)
        return weir_fail(error, status,
                         "the message at offset %" PRId64 " of '%s', partition %" PRId32 ", %s",
                         message->offset, inlet->topic->name, inlet->partition,
                         status == WEIR_INCOMPATIBLE
                             ? "is not in this release's format; upgrade Weir, or reset the "
                               "application if something else wrote to the topic"
                             : "is damaged or from a sender that no longer exists; reset the "
                               "application");
    return status;
}

weir_status weir_inlet_accept(weir_inlet *inlet, const weir_message *messages, size_t count,
                              int64_t wall_ms, weir_buf *scratch, weir_error **error) {
    if (inlet->origin) {
        weir_frame frame = {.seen_ms = wall_ms};
        for (size_t i = 0; i < inlet->lane_count; i++)
            WEIR_TRY(accept_records(inlet, inlet->lanes[i], messages, count, frame, scratch));
    } else {
        for (size_t i = 0; i < count; i++)
            WEIR_TRY(accept_block(inlet, &messages[i], wall_ms, error));
    }
    inlet->fetched = messages[count - 1].offset + 1;
    inlet->at_end = inlet->complete = inlet->starved = false;
    inlet->fed_ms = wall_ms;
    return WEIR_OK;
}

weir_status weir_inlet_recall_tables(weir_inlet *inlet, int64_t low, weir_error **error) {
    int64_t committed = inlet->fetched;
    for (size_t i = 0; inlet->origin && committed > low && i < inlet->lane_count; i++) {
        weir_lane *lane = inlet->lanes[i];
        if (lane->use == WEIR_LANE_STREAM) {
            lane->offset = weir_max(lane->offset, committed);
            continue;
        }
        if (lane->past_use == WEIR_LANE_STREAM) {
            lane->offset = low;
            if (lane->router) lane->router->sent_below = 0;
        }
        /* Reading it again would repeat the updates that it has already sent on. */
        if (lane->past_use == WEIR_LANE_TABLE && lane->use == WEIR_LANE_STORED_TABLE)
            return weir_fail(error, WEIR_INCOMPATIBLE,
                             "table '%s' now needs its rows, but was read so far without storing "
                             "them; rename it to load it from the beginning of topic '%s', or "
                             "start over with `weir reset`",
                             lane->step->node->name, inlet->origin);
        inlet->fetched = weir_min(inlet->fetched, lane->offset);
    }
    return WEIR_OK;
}

/* A hop must be read past the fast senders' blocks to reach those of the one that is awaited. */
bool weir_inlet_wants(const weir_inlet *inlet) {
    /* Every task of the slot needs the blocks that lie behind one task's strays. A router stops
     * reading when its own queue is full, and that is what bounds the strays under way. */
    if (inlet == inlet->slot->strays) return true;
    size_t queued = 0;
    bool is_awaited = inlet->starved;
    bool has_spilled = false;
    bool runs_ahead = !inlet->origin;
    for (size_t i = 0; i < inlet->lane_count; i++) {
        const weir_lane *lane = inlet->lanes[i];
        has_spilled |= lane->spill_first < lane->spill_next;
        queued += weir_lane_bytes(lane);
        if (!inlet->origin || !lane->router) continue;
        /* Other partitions wait for a router, and for a commit too if it has strays. */
        is_awaited |= !lane->has_head;
        runs_ahead |= weir_router_has_strays(lane->router);
    }
    size_t low_bytes = runs_ahead ? inlet->slot->queues.limit_bytes / 8 : SOURCE_LOW_BYTES;
    return is_awaited || (!has_spilled && queued <= low_bytes);
}

int64_t weir_inlet_cursor(const weir_inlet *inlet) {
    int64_t cursor = inlet->fetched;
    for (size_t i = 0; i < inlet->lane_count; i++) {
        const weir_lane *lane = inlet->lanes[i];
        if (lane->has_head)
            cursor = weir_min(cursor, lane->is_hop ? lane->offset : lane->head.record.offset);
    }
    return cursor;
}
