#include "runtime/inlet.h"

#include "base/error.h"
#include "base/times.h"
#include "runtime/slot_parts.h"

#include <inttypes.h>

enum {
    SOURCE_LOW_BYTES = 16 << 10,
    FETCH_DELAY_MS = 100 /* how long a message may have existed before a caught-up reader sees it */
};

static weir_status accept_records(weir_inlet *inlet, weir_lane *lane, const weir_message *messages,
                                  size_t count, weir_frame frame, weir_buf *body) {
    weir_buf_reset(body);

    for (const weir_message *message = messages; message < messages + count; message++) {
        if (message->offset < lane->offset) continue; /* another lane is further behind */
        weir_record raw = weir_record_of_message(message, inlet->origin, inlet->partition);
        weir_arrival arrival;
        if (WEIR_RARE(message->lost_headers))
            arrival = (weir_arrival){.record = raw,
                                     .reason = WEIR_REASON_UNDECODABLE,
                                     .home = -1,
                                     .detail = "its headers cannot be read; librdkafka takes at "
                                               "most 100,000"};
        else
            WEIR_TRY(weir_source_decode(lane->step, &raw, inlet->topic->partition_count, &arrival));
        weir_status status =
            lane->router ? weir_router_route(lane->router, &raw, &arrival) : WEIR_OK;
        if (status == WEIR_SKIP) continue;
        WEIR_TRY(status);
        WEIR_TRY(weir_lane_pack(body, &arrival, lane->loading));
    }
    return weir_lane_push(lane, frame, weir_buf_bytes(body));
}

static weir_status queue_block(weir_inlet *inlet, const weir_message *message,
                               const weir_block *block) {
    if (inlet == inlet->slot->strays) return weir_router_accept(inlet->slot, message, block);
    if (block->sender >= inlet->lane_count) return WEIR_CORRUPT;
    weir_lane *lane = inlet->lanes[block->sender];
    if (message->offset < lane->offset) return WEIR_OK;
    weir_frame frame = {.offset = message->offset,
                        .seen_ms = block->report.stamp_ms,
                        .absent_ms = WEIR_NO_TIME,
                        .report = block->report};
    return weir_lane_push(lane, frame, block->entries);
}

static weir_status accept_block(weir_inlet *inlet, const weir_message *message,
                                weir_error **error) {
    weir_block block;
    weir_status status = weir_block_read(message->value, &block);
    if (status == WEIR_OK) status = queue_block(inlet, message, &block);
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
        weir_frame frame = {.seen_ms = wall_ms, .absent_ms = inlet->absent_ms - FETCH_DELAY_MS};
        for (size_t i = 0; i < inlet->lane_count; i++)
            WEIR_TRY(accept_records(inlet, inlet->lanes[i], messages, count, frame, scratch));
    } else {
        for (size_t i = 0; i < count; i++) WEIR_TRY(accept_block(inlet, &messages[i], error));
        weir_inlet_update_limit(inlet);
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

void weir_inlet_update_limit(weir_inlet *inlet) {
    if (inlet == inlet->slot->strays) return;
    int64_t limit_ms = WEIR_END_OF_TIME;
    for (size_t i = 0; i < inlet->lane_count; i++)
        limit_ms = weir_min(limit_ms, weir_lane_limit(inlet->lanes[i]));
    inlet->lanes[0]->step->held_ms = limit_ms;
}
