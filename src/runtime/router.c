#include "runtime/router.h"

#include "runtime/slot_parts.h"

static int32_t width_of(const weir_router *router) {
    return router->own->inlet->topic->partition_count;
}

weir_status weir_router_expect_strays(weir_router *router) {
    if (weir_router_has_strays(router)) return WEIR_OK;
    weir_slot *slot = router->slot;
    const weir_lane *own = router->own;
    size_t width = (size_t)width_of(router);
    weir_lane **senders = weir_arena_alloc(&slot->running, width, sizeof(weir_lane *));
    router->last_strays = weir_arena_alloc(&slot->running, width, sizeof(int64_t));
    if (!senders || !router->last_strays) return WEIR_NO_MEMORY;
    for (size_t sender = 0; sender < width; sender++) {
        /* Strays from before this slot started may still be on their way to any partition. */
        router->last_strays[sender] = router->sent_below;
        if (sender == (size_t)slot->number) continue;
        WEIR_TRY(weir_slot_add_lane(slot, slot->strays, own->step, own->merge, &senders[sender]));
        senders[sender]->router = router;
        senders[sender]->sender = (int32_t)sender;
        senders[sender]->report.time_ms = INT64_MIN;
    }
    WEIR_TRY(weir_block_writer_open(&router->writer, own->step->context, slot->strays->topic,
                                    width_of(router)));
    router->writer.key = weir_bytes_of(router->key, sizeof router->key);
    router->senders = senders;
    own->step->context->has_strays = slot->changed = true;
    return WEIR_OK;
}

void weir_router_release(weir_router *router) {
    weir_block_writer_close(&router->writer);
}

/* ---- Sending ---- */

static weir_hop_report report_of(const weir_router *router, int64_t wall_ms) {
    const weir_inlet *inlet = router->own->inlet;
    return (weir_hop_report){.time_ms = router->routed_ms,
                             .clock_ms = WEIR_END_OF_TIME,
                             .drained_ms = inlet->at_end ? wall_ms : WEIR_NO_TIME,
                             .stamp_ms = wall_ms,
                             .quiet = weir_inlet_is_quiet(inlet)};
}

/* Readies the key of the blocks that are about to be sent, and gives their report. */
static weir_hop_report begin_blocks(weir_router *router) {
    weir_put_i64(router->key, router->id);
    weir_put_i64(router->key + 8, router->sent_below);
    weir_put_i64(router->key + 16, router->asked_ms);
    return report_of(router, router->writer.context->wall_ms);
}

weir_status weir_router_send(weir_router *router, const weir_record *raw, weir_arrival *arrival) {
    weir_block_writer *writer = &router->writer;
    int32_t home = arrival->home;
    if (!weir_block_fits(router->slot->strays->topic, raw)) {
        *arrival = (weir_arrival){.record = *raw,
                                  .reason = WEIR_REASON_TOO_LARGE,
                                  .detail = "its key belongs in another partition, and it exceeds "
                                            "the largest message of the topic that leads there"};
        return WEIR_OK;
    }
    int64_t place_ms = weir_lane_place(router->own, arrival);
    WEIR_TRY(weir_router_expect_strays(router));
    if (raw->offset >= router->sent_below) {
        if (weir_block_writer_is_full(writer, home, raw))
            WEIR_TRY(weir_block_writer_make_room(writer, home, begin_blocks(router)));
        /* A block has no negative timestamps, so the message's own travels as the clock. */
        weir_record stray = *raw;
        stray.timestamp_ms = weir_max(raw->timestamp_ms, 0);
        WEIR_TRY(weir_block_writer_add(writer, home, &stray, place_ms, raw->timestamp_ms));
        router->last_strays[home] = router->sent_below = raw->offset + 1;
        router->has_sent = true;
    }
    router->routed_ms = weir_max(router->routed_ms, place_ms);
    return WEIR_SKIP;
}

void weir_router_confer(weir_router *router, int64_t wall_ms) {
    if (!weir_router_has_strays(router)) return;
    weir_block_writer *writer = &router->writer;
    int64_t awaited_ms = router->own->merge->awaited_ms;
    if (awaited_ms > router->asked_ms) {
        router->asked_ms = weir_max(awaited_ms, wall_ms);
        writer->has_told = false;
    }
    bool can_answer = router->own->inlet->at_end && wall_ms >= router->owed_ms;
    if (can_answer && writer->told.drained_ms < router->owed_ms) writer->has_told = false;
}

bool weir_router_has_news(const weir_router *router) {
    if (!weir_router_has_strays(router)) return false;
    weir_hop_report report = report_of(router, router->writer.context->wall_ms);
    return weir_block_writer_has_news(&router->writer, &report);
}

weir_status weir_router_seal(weir_router *router) {
    if (!weir_router_has_strays(router)) return WEIR_OK;
    weir_hop_report report = begin_blocks(router);
    router->has_sent = false;
    return weir_block_writer_seal(&router->writer, &report);
}

/* ---- Receiving ---- */

static weir_status decode_strays(const weir_router *router, const weir_block *block,
                                 weir_buf *body) {
    const weir_lane *own = router->own;
    weir_buf_reset(body);
    for (weir_reader reader = weir_reader_of(block->entries); reader.left;) {
        weir_record raw;
        weir_arrival arrival;
        int64_t place_ms;
        int64_t timestamp_ms;
        WEIR_TRY(
            weir_block_read_entry(&reader, own->queues->origins, &raw, &place_ms, &timestamp_ms));
        raw.timestamp_ms = timestamp_ms;
        WEIR_TRY(weir_source_decode(own->step, &raw, 1, &arrival));
        arrival.is_stray = true;
        /* Only the sender could see the row that followed a tombstone. */
        if (!raw.value.data && arrival.reason < 0 && place_ms >= 0)
            arrival.record.timestamp_ms = place_ms;
        WEIR_TRY(weir_lane_pack(body, &arrival, place_ms < 0));
    }
    return WEIR_OK;
}

weir_status weir_router_accept(weir_slot *slot, const weir_message *message,
                               const weir_block *block) {
    if (message->key.size != WEIR_STRAYS_KEY_SIZE) return WEIR_CORRUPT;
    weir_router *router = NULL;
    for (size_t i = 0; i < slot->router_count; i++)
        if (slot->routers[i]->id == weir_get_i64(message->key.data)) router = slot->routers[i];
    if (!router) return WEIR_OK; /* its source has been taken out of the topology */
    WEIR_TRY(weir_router_expect_strays(router));
    if (block->sender >= (uint32_t)width_of(router)) return WEIR_CORRUPT;
    weir_lane *lane = router->senders[block->sender];
    if (!lane || message->offset < lane->offset) return WEIR_OK;
    router->owed_ms = weir_max(router->owed_ms, weir_get_i64(message->key.data + 16));
    WEIR_TRY(decode_strays(router, block, &slot->scratch));
    weir_frame frame = {.offset = message->offset,
                        .seen_ms = block->report.stamp_ms,
                        .absent_ms = WEIR_NO_TIME,
                        .report = block->report,
                        .sent_below = weir_get_i64(message->key.data + 8)};
    return weir_lane_push(lane, frame, weir_buf_bytes(&slot->scratch));
}

/* ---- The partitions of one worker ---- */

/* The same router of another partition, if this worker is running that. */
static const weir_router *neighbour_of(const weir_router *router, int32_t partition) {
    const weir_slot *slot = router->slot->setup.neighbours->slots[partition];
    return slot && slot != router->slot ? slot->routers_by_index[router->index] : NULL;
}

/* A neighbour's standing is known without a report, once all that it sent here has arrived. */
static void refresh_reports(weir_router *router, int64_t wall_ms) {
    for (int32_t sender = 0; sender < width_of(router); sender++) {
        weir_lane *lane = router->senders[sender];
        if (!lane) continue;
        const weir_router *neighbour = neighbour_of(router, sender);
        lane->is_neighbour = neighbour != NULL;
        if (!neighbour || lane->has_head) continue;
        lane->doubted = false;
        if (neighbour->last_strays &&
            neighbour->last_strays[router->slot->number] > lane->heard_below) {
            lane->report.drained_ms = WEIR_NO_TIME;
            lane->report.quiet = false;
        } else {
            lane->report = report_of(neighbour, wall_ms);
        }
    }
}

weir_status weir_router_look_around(weir_router *router, int64_t wall_ms) {
    const weir_slot *slot = router->slot;
    /* Until the strays topic has been read to its end, the source may have had some. */
    bool knows_all = !slot->setup.neighbours->are_starting && slot->strays->absent_ms >= 0;
    int64_t routed_ms = knows_all ? WEIR_END_OF_TIME : INT64_MIN;
    for (int32_t p = 0; !weir_router_has_strays(router) && p < width_of(router); p++) {
        const weir_router *neighbour = neighbour_of(router, p);
        if (!neighbour) continue;
        if (weir_router_has_strays(neighbour)) WEIR_TRY(weir_router_expect_strays(router));
        if (!neighbour->own->inlet->at_end) routed_ms = weir_min(routed_ms, neighbour->routed_ms);
    }
    if (weir_router_has_strays(router))
        refresh_reports(router, wall_ms);
    else
        weir_merge_limit(router->own->merge, router->own, routed_ms);
    return WEIR_OK;
}
