#include "worker/end_check.h"

#include "task/slot_frontiers.h"
#include "worker/exchange.h"

enum { MOST_BLOCKED_REVIEWS = 10 };

enum { FREE, ASKED, ANSWERED };

typedef struct weir_end_check {
    atomic_int state; /* while it is ASKED, `ends` belongs to the admin thread */
    weir_partition_offset *ends;
    const weir_topic **topics; /* of the ends */
    size_t count;
    weir_requests requests; /* as they were known when it was asked */
    int64_t next_look_ms;   /* at the end of the frontiers topic */
} weir_end_check;

bool weir_end_check_init(weir_worker *worker, weir_arena *arena) {
    const weir_layout *layout = worker->shared->layout;
    weir_end_check *check = worker->end_check = weir_arena_alloc(arena, 1, sizeof *check);
    if (!check) return false;
    size_t most = 0;
    for (size_t i = 0; i < layout->topic_count; i++)
        most += (size_t)layout->topics[i].partition_count;
    check->ends = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    check->topics = weir_arena_alloc(arena, most, sizeof(weir_topic *));
    return check->ends && check->topics &&
           weir_requests_new(&check->requests, layout->graph, arena);
}

static void add(weir_end_check *check, const weir_topic *topic, int32_t partition) {
    check->topics[check->count] = topic;
    check->ends[check->count++] = (weir_partition_offset){topic->name, partition, WEIR_NO_OFFSET};
}

static void add_hops(weir_end_check *check, const weir_layout *layout) {
    for (const weir_topic *topic = layout->topics; topic < layout->topics + layout->topic_count;
         topic++)
        for (int32_t p = 0; topic->role == WEIR_ROLE_HOP && p < topic->partition_count; p++)
            add(check, topic, p);
}

void weir_end_check_ask(weir_worker *worker) {
    const weir_layout *layout = worker->shared->layout;
    weir_end_check *check = worker->end_check;
    if (check->state != FREE) return;
    check->count = 0;
    weir_requests_clear(&check->requests, layout->graph);
    weir_requests_raise(&check->requests, weir_exchange_requests(worker), layout->graph);
    bool has_new_slots = false;
    for (size_t number = 0; number < worker->shared->slot_count; number++) {
        weir_runner *runner = worker->runners[number];
        if (!weir_runner_is_running(runner)) continue;
        if (runner->hop_ends == WEIR_ENDS_UNKNOWN) runner->hop_ends = WEIR_ENDS_ASKED;
        has_new_slots |= runner->hop_ends == WEIR_ENDS_ASKED;
        for (size_t i = 0; i < runner->input_count; i++)
            if (weir_slot_awaits_end(runner->slot, i, &check->requests))
                add(check, runner->partitions[i].topic, runner->number);
    }
    if (has_new_slots) add_hops(check, layout);
    bool is_look_due =
        !weir_exchange_is_listening(worker) || worker->now.steady_ms >= check->next_look_ms;
    if (layout->frontiers && is_look_due) {
        check->next_look_ms = worker->now.steady_ms + WEIR_LOOK_MS;
        add(check, layout->frontiers, 0);
    }
    if (!check->count) return;
    check->state = ASKED;
    weir_wake_admin(worker->shared);
}

weir_status weir_end_check_answer(weir_worker *worker, weir_error **error) {
    weir_transport *transport = worker->shared->transport;
    weir_end_check *check = worker->end_check;
    if (check->state != ASKED) return WEIR_OK;
    WEIR_TRY(transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, check->ends, check->count,
                                          error));
    check->state = ANSWERED;
    weir_wake_worker(worker->shared, worker->index);
    return WEIR_OK;
}

static bool is_blocked(const weir_assigned_partition *input) {
    return input->end.blocked_reviews >= MOST_BLOCKED_REVIEWS &&
           input->end.blocked_offset == input->fetch.offset;
}

static void confirm(weir_runner *runner, const weir_topic *topic, int64_t offset) {
    for (size_t i = 0; weir_runner_is_running(runner) && i < runner->input_count; i++) {
        weir_assigned_partition *input = &runner->partitions[i];
        if (input->topic != topic) continue;
        input->end.checked_end = offset;
        weir_slot_confirm_end(runner->slot, i, is_blocked(input) ? input->fetch.offset : offset,
                              &runner->worker->end_check->requests);
    }
}

weir_status weir_end_check_take(weir_worker *worker, weir_error **error) {
    weir_end_check *check = worker->end_check;
    if (check->state != ANSWERED) return WEIR_OK;
    check->state = FREE;
    for (size_t i = 0; i < check->count; i++) {
        const weir_partition_offset *end = &check->ends[i];
        if (check->topics[i]->role == WEIR_ROLE_SOURCE)
            confirm(worker->runners[end->partition], check->topics[i], end->offset);
        else
            WEIR_TRY(weir_exchange_learn_end(worker, check->topics[i], end->partition, end->offset,
                                             error));
    }
    for (size_t number = 0; number < worker->shared->slot_count; number++) {
        weir_runner *runner = worker->runners[number];
        if (!runner || runner->hop_ends != WEIR_ENDS_ASKED) continue;
        runner->hop_ends = WEIR_ENDS_KNOWN;
        weir_exchange_ask_for_repeat(worker); /* the slot has missed all reports so far */
    }
    return WEIR_OK;
}

/* The end that the broker gives counts the records of open transactions, and most of those commit
 * in a moment. But one may stay open for minutes. So after a second its records count as not yet
 * written. The second is counted in reviews, since a process that was frozen has seen nothing. */
void weir_end_check_review(weir_runner *runner, size_t index) {
    weir_client *client = runner->worker->client;
    weir_assigned_partition *input = &runner->partitions[index];
    weir_end_progress *end = &input->end;
    if (!weir_slot_is_short_of_end(runner->slot, index)) return;
    if (end->blocked_offset != input->fetch.offset) end->blocked_reviews = 0;
    end->blocked_offset = input->fetch.offset;
    if (input->fetch.is_at_end &&
        client->ops->high_watermark(client, input->fetch.fetcher) >= end->checked_end &&
        weir_slot_wants(runner->slot, index))
        end->blocked_reviews++;
    if (is_blocked(input)) weir_slot_give_up_end(runner->slot, index);
}
