#include "runtime/crew.h"
#include "runtime/slot_frontiers.h"

enum { MOST_BLOCKED_REVIEWS = 10 };

bool weir_end_check_init(weir_worker *worker, weir_arena *arena) {
    const weir_layout *layout = worker->instance->layout;
    weir_end_check *check = &worker->end_check;
    size_t most = 0;
    for (size_t i = 0; i < layout->topic_count; i++)
        most += (size_t)layout->topics[i].partition_count;
    check->offsets = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    check->topics = weir_arena_alloc(arena, most, sizeof(weir_topic *));
    return check->offsets && check->topics &&
           weir_requests_new(&check->requests, layout->graph, arena);
}

static void add(weir_end_check *check, const weir_topic *topic, int32_t partition) {
    check->topics[check->count] = topic;
    check->offsets[check->count++] =
        (weir_partition_offset){topic->name, partition, WEIR_NO_OFFSET};
}

static void add_hops(weir_end_check *check, const weir_layout *layout) {
    for (const weir_topic *topic = layout->topics; topic < layout->topics + layout->topic_count;
         topic++)
        for (int32_t p = 0; topic->role == WEIR_ROLE_HOP && p < topic->partition_count; p++)
            add(check, topic, p);
}

void weir_end_check_ask(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    weir_end_check *check = &worker->end_check;
    if (check->stage != WEIR_CHECK_FREE) return;
    check->count = 0;
    weir_requests_clear(&check->requests, instance->layout->graph);
    weir_requests_raise(&check->requests, &worker->exchange.requests, instance->layout->graph);
    bool has_new_slots = false;
    for (size_t number = 0; number < instance->slot_count; number++) {
        weir_lease *lease = worker->leases[number];
        if (!weir_lease_is_running(lease)) continue;
        if (lease->hop_ends == WEIR_ENDS_UNKNOWN) lease->hop_ends = WEIR_ENDS_ASKED;
        has_new_slots |= lease->hop_ends == WEIR_ENDS_ASKED;
        for (size_t i = 0; i < lease->input_count; i++)
            if (weir_slot_awaits_end(lease->slot, i, &check->requests))
                add(check, lease->taps[i].topic, lease->number);
    }
    if (has_new_slots) add_hops(check, instance->layout);
    bool is_look_due = !worker->exchange.fetcher || worker->now.steady_ms >= check->next_look_ms;
    if (instance->layout->frontiers && is_look_due) {
        check->next_look_ms = worker->now.steady_ms + WEIR_LOOK_MS;
        add(check, instance->layout->frontiers, 0);
    }
    if (!check->count) return;
    check->stage = WEIR_CHECK_ASKED;
    weir_instance_wake(instance, instance->worker_count);
}

weir_status weir_end_checks_answer(weir_instance *instance, weir_error **error) {
    weir_transport *transport = instance->transport;
    for (size_t i = 0; i < instance->worker_count; i++) {
        weir_end_check *check = &instance->workers[i].end_check;
        if (check->stage != WEIR_CHECK_ASKED) continue;
        WEIR_TRY(transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, check->offsets,
                                              check->count, error));
        check->stage = WEIR_CHECK_ANSWERED;
        weir_instance_wake(instance, i);
    }
    return WEIR_OK;
}

static bool is_blocked(const weir_tap *tap) {
    return tap->blocked_reviews >= MOST_BLOCKED_REVIEWS && tap->blocked_position == tap->position;
}

static void confirm(weir_lease *lease, const weir_topic *topic, int64_t offset) {
    for (size_t i = 0; weir_lease_is_running(lease) && i < lease->input_count; i++) {
        weir_tap *tap = &lease->taps[i];
        if (tap->topic != topic) continue;
        tap->checked_end = offset;
        weir_slot_confirm_end(lease->slot, i, is_blocked(tap) ? tap->position : offset,
                              &lease->worker->end_check.requests);
    }
}

weir_status weir_end_check_take(weir_worker *worker, weir_error **error) {
    weir_end_check *check = &worker->end_check;
    if (check->stage != WEIR_CHECK_ANSWERED) return WEIR_OK;
    check->stage = WEIR_CHECK_FREE;
    for (size_t i = 0; i < check->count; i++) {
        const weir_partition_offset *end = &check->offsets[i];
        if (check->topics[i]->role == WEIR_ROLE_SOURCE)
            confirm(worker->leases[end->partition], check->topics[i], end->offset);
        else
            WEIR_TRY(weir_exchange_learn_end(worker, check->topics[i], end->partition, end->offset,
                                             error));
    }
    for (size_t number = 0; number < worker->instance->slot_count; number++) {
        weir_lease *lease = worker->leases[number];
        if (!lease || lease->hop_ends != WEIR_ENDS_ASKED) continue;
        lease->hop_ends = WEIR_ENDS_KNOWN;
        worker->exchange.asks_for_repeat = true; /* the slot has missed all reports so far */
    }
    return WEIR_OK;
}

/* The end that the broker gives counts the records of open transactions, and most of those commit
 * in a moment. But one may stay open for minutes. So after a second its records count as not yet
 * written. The second is counted in reviews, since a process that was frozen has seen nothing. */
void weir_end_check_review(weir_lease *lease, size_t input) {
    weir_client *client = lease->worker->client;
    weir_tap *tap = &lease->taps[input];
    if (!weir_slot_is_short_of_end(lease->slot, input)) return;
    if (tap->blocked_position != tap->position) tap->blocked_reviews = 0;
    tap->blocked_position = tap->position;
    if (tap->is_at_end && client->ops->high_watermark(client, tap->fetcher) >= tap->checked_end &&
        weir_slot_wants(lease->slot, input))
        tap->blocked_reviews++;
    if (is_blocked(tap)) weir_slot_give_up_end(lease->slot, input);
}
