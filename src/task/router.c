#include "task/router.h"

#include "task/slot_internal.h"
#include "task/source_entry.h"

static int32_t width_of(const weir_router *router) {
    return router->own->input->topic->partition_count;
}

weir_status weir_router_expect_strays(weir_router *router) {
    if (weir_router_has_strays(router)) return WEIR_OK;
    weir_slot *slot = router->slot;
    const weir_record_queue *own = router->own;
    size_t width = (size_t)width_of(router);
    weir_record_queue **senders =
        weir_arena_alloc(&slot->running, width, sizeof(weir_record_queue *));
    if (!senders) return WEIR_NO_MEMORY;
    for (size_t sender = 0; sender < width; sender++) {
        if (sender == (size_t)slot->number) continue;
        WEIR_TRY(weir_slot_add_queue(slot, slot->strays, own->step, own->merge, &senders[sender]));
        senders[sender]->router = router;
        senders[sender]->sender = (int32_t)sender;
    }
    WEIR_TRY(weir_block_writer_open(&router->writer, own->step->context, slot->strays->topic,
                                    width_of(router)));
    weir_put_i64(router->key, router->id);
    router->writer.key = weir_bytes_of(router->key, sizeof router->key);
    router->senders = senders;
    own->step->context->has_strays = slot->changed = true;
    return WEIR_OK;
}

void weir_router_release(weir_router *router) {
    weir_block_writer_close(&router->writer);
}

/* ---- Sending ---- */

weir_frontier weir_router_frontier(const weir_router *router) {
    const weir_input_partition *input = router->own->input;
    int64_t routed_ms = router->own->loading ? router->routed_ms : weir_max(router->routed_ms, 0);
    bool is_idle = weir_input_partition_is_idle(input);
    return (weir_frontier){
        .position_ms = weir_max(routed_ms, weir_confirmed(&router->confirmation, input->fetched)),
        .due_ms = WEIR_END_OF_TIME,
        .clock_ms = is_idle ? WEIR_END_OF_TIME : routed_ms,
        .latest_ms = weir_max(router->routed_ms, WEIR_NO_TIME),
        .is_idle = is_idle};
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
    int64_t position_ms = weir_queue_position_of(router->own, arrival);
    WEIR_TRY(weir_router_expect_strays(router));
    if (raw->offset >= router->sent_below) {
        if (weir_block_writer_is_full(writer, home, raw)) {
            weir_frontier frontier = weir_router_frontier(router);
            frontier.clock_ms = frontier.latest_ms;
            frontier.is_idle = false;
            WEIR_TRY(weir_block_writer_send(writer, home, &frontier));
        }
        /* A block has no negative timestamps, so the message's own travels as the clock. */
        weir_record stray = *raw;
        stray.timestamp_ms = weir_max(raw->timestamp_ms, 0);
        WEIR_TRY(weir_block_writer_add(writer, home, &stray, position_ms, raw->timestamp_ms));
        router->strayed_ms = weir_max(router->strayed_ms, position_ms);
        router->sent_below = raw->offset + 1;
        router->has_sent = true;
    }
    router->routed_ms = weir_max(router->routed_ms, position_ms);
    return WEIR_SKIP;
}

void weir_router_add_requests(weir_router *router, weir_requests *requests) {
    int64_t *awaited_ms = &requests->awaited[router->own->step->node->derived.component];
    *awaited_ms = weir_max(*awaited_ms, router->strayed_ms);
    router->strayed_ms = INT64_MIN;
}

weir_status weir_router_seal(weir_router *router) {
    if (!weir_router_has_strays(router)) return WEIR_OK;
    weir_frontier frontier = weir_router_frontier(router);
    router->has_sent = false;
    return weir_block_writer_seal(&router->writer, &frontier);
}

/* ---- Receiving ---- */

weir_status weir_router_decode(const weir_router *router, weir_bytes entries, weir_buf *body) {
    const weir_record_queue *own = router->own;
    weir_buf_reset(body);
    for (weir_reader reader = weir_reader_of(entries); reader.left;) {
        weir_record raw;
        weir_arrival arrival;
        int64_t position_ms;
        int64_t timestamp_ms;
        WEIR_TRY(weir_block_read_entry(&reader, own->memory->origins, &raw, &position_ms,
                                       &timestamp_ms));
        raw.timestamp_ms = timestamp_ms;
        WEIR_TRY(weir_source_decode(own->step, &raw, 1, &arrival));
        arrival.is_stray = true;
        /* Only the sender could see the row that followed a tombstone. */
        if (!raw.value.data && arrival.reason < 0 && position_ms >= 0)
            arrival.record.timestamp_ms = position_ms;
        WEIR_TRY(weir_source_entry_add(body, &arrival, position_ms < 0));
    }
    return WEIR_OK;
}

weir_status weir_router_find_sender(weir_slot *slot, int64_t router_id, int32_t sender,
                                    weir_record_queue **queue) {
    weir_router *router = NULL;
    for (size_t i = 0; i < slot->router_count; i++)
        if (slot->routers[i]->id == router_id) router = slot->routers[i];
    if (!router) return WEIR_OK; /* its source has been taken out of the topology */
    WEIR_TRY(weir_router_expect_strays(router));
    if (sender < 0 || sender >= width_of(router)) return WEIR_CORRUPT;
    *queue = router->senders[sender];
    return WEIR_OK;
}

/* ---- The partitions of one worker ---- */

/* The same router of another partition, if this worker is running that. */
static const weir_router *neighbour_of(const weir_router *router, int32_t partition) {
    const weir_slot *slot = router->slot->setup.neighbours->slots[partition];
    return slot && slot != router->slot ? slot->routers_by_index[router->index] : NULL;
}

weir_status weir_router_check_neighbours(weir_router *router) {
    const weir_slot *slot = router->slot;
    /* Until the strays topic has been read to its end, the source may have had some. */
    bool knows_all = !slot->setup.neighbours->are_starting && slot->strays->has_been_at_end;
    int64_t routed_ms = knows_all ? WEIR_END_OF_TIME : INT64_MIN;
    for (int32_t p = 0; !weir_router_has_strays(router) && p < width_of(router); p++) {
        const weir_router *neighbour = neighbour_of(router, p);
        if (!neighbour) continue;
        if (weir_router_has_strays(neighbour)) WEIR_TRY(weir_router_expect_strays(router));
        if (!neighbour->own->input->at_end) routed_ms = weir_min(routed_ms, neighbour->routed_ms);
    }
    if (!weir_router_has_strays(router))
        weir_merge_limit(router->own->merge, router->own, routed_ms);
    return WEIR_OK;
}
