#include "worker/fetch.h"

#include "base/times.h"
#include "worker/exchange.h"

enum { HOP_BATCHES = 4, LONG_TRANSACTION_MS = 3000 };

weir_status weir_fetch_open(weir_runner *runner, weir_assigned_partition *assigned, int64_t offset,
                            weir_error **error) {
    weir_client *client = runner->worker->client;
    weir_fetch_progress *fetch = &assigned->fetch;
    fetch->offset = offset;
    fetch->reply_count++;
    fetch->is_at_end = fetch->is_complete = false;
    return client->ops->open_fetcher(client, assigned->topic, assigned->number, offset,
                                     &fetch->fetcher, error);
}

void weir_fetch_close(weir_runner *runner, weir_assigned_partition *assigned) {
    weir_client *client = runner->worker->client;
    if (assigned->fetch.fetcher) client->ops->close_fetcher(client, assigned->fetch.fetcher);
    assigned->fetch.fetcher = NULL;
}

weir_status weir_fetch_batch(weir_runner *runner, weir_assigned_partition *assigned,
                             weir_batch *batch, weir_error **error) {
    weir_client *client = runner->worker->client;
    weir_fetch_progress *fetch = &assigned->fetch;
    *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
    WEIR_TRY(client->ops->fetch(client, fetch->fetcher, batch, error));
    runner->is_out_of_range |= batch->out_of_range;
    if (!weir_batch_has_news(batch)) return WEIR_OK;
    fetch->reply_count++;
    if (batch->count > 0) fetch->offset = batch->messages[batch->count - 1].offset + 1;
    fetch->offset = weir_max(fetch->offset, batch->end_offset);
    fetch->is_at_end = batch->end_offset != WEIR_NO_OFFSET;
    return WEIR_OK;
}

/* ---- Inputs ---- */

void weir_fetch_note_start(weir_runner *runner) {
    WEIR_EACH_INPUT (input, runner)
        input->fetch.fed_wall_ms = input->fetch.empty_wall_ms = runner->worker->now.wall_ms;
}

/* Whether an open transaction keeps a source short of the high watermark that it had at the start.
 * Committed records may lie behind that transaction, so the source is not really at its end. */
static bool awaits_transaction(const weir_assigned_partition *input) {
    return input->topic->role == WEIR_ROLE_SOURCE && input->fetch.is_at_end &&
           input->fetch.offset < input->start.high;
}

static void tell_end(weir_runner *runner, size_t index, bool is_complete, int64_t wall_ms) {
    weir_assigned_partition *input = &runner->partitions[index];
    input->fetch.is_at_end = true;
    input->fetch.is_complete = is_complete;
    input->fetch.empty_wall_ms = wall_ms;
    if (!awaits_transaction(input))
        weir_slot_at_end(runner->slot, index, input->fetch.offset, is_complete, wall_ms);
}

static weir_status fetch_input(weir_runner *runner, size_t index, bool *is_busy,
                               weir_error **error) {
    weir_client *client = runner->worker->client;
    weir_fetch_progress *fetch = &runner->partitions[index].fetch;
    int64_t wall_ms = runner->worker->now.wall_ms;
    weir_batch batch;
    WEIR_TRY(weir_fetch_batch(runner, &runner->partitions[index], &batch, error));
    if (!weir_batch_has_news(&batch)) return WEIR_OK;
    *is_busy = true;
    if (batch.count > 0) {
        WEIR_TRY(
            weir_slot_accept(runner->slot, index, batch.messages, batch.count, wall_ms, error));
        weir_slot_note_landmark(runner->slot, index, &batch.messages[batch.count - 1]);
        fetch->fed_wall_ms = fetch->empty_wall_ms = wall_ms;
    }
    int64_t high = client->ops->high_watermark(client, fetch->fetcher);
    bool is_complete = high != WEIR_NO_OFFSET && fetch->offset >= high;
    /* This reply may have lain in a queue while the process was paused. So it does not show that
     * the input is still empty now, and `empty_wall_ms` stays as it is. */
    if (is_complete || fetch->is_at_end) tell_end(runner, index, is_complete, fetch->empty_wall_ms);
    return WEIR_OK;
}

weir_status weir_fetch_inputs(weir_runner *runner, bool *is_busy, weir_error **error) {
    for (size_t i = 0; i < runner->input_count; i++) {
        const weir_assigned_partition *input = &runner->partitions[i];
        /* A hop's batch may hold little, since each commit of each sender adds a block. */
        int left = input->topic->role == WEIR_ROLE_HOP ? HOP_BATCHES : 1;
        for (int64_t before = -1;
             left-- && before < input->fetch.offset && weir_slot_wants(runner->slot, i);) {
            before = input->fetch.offset;
            WEIR_TRY(fetch_input(runner, i, is_busy, error));
        }
    }
    return WEIR_OK;
}

bool weir_fetch_is_caught_up(const weir_runner *runner) {
    weir_client *client = runner->worker->client;
    WEIR_EACH_INPUT (input, runner) {
        /* Blocks that the worker has just committed are a moment away. They should make it into the
         * next commit, rather than wait for the one after. */
        if (input->topic->role == WEIR_ROLE_HOP &&
            input->fetch.offset <
                weir_exchange_hop_end(runner->worker, input->topic, input->number))
            return false;
        if (input->fetch.is_at_end) continue;
        /* If just one offset is left, it is a transaction's marker, and no record. */
        int64_t high = client->ops->high_watermark(client, input->fetch.fetcher);
        if (high == WEIR_NO_OFFSET || input->fetch.offset + 1 < high) return false;
    }
    return true;
}

/* An input counts as idle only once the broker has confirmed its end well after its last record. So
 * when that time has come, the admin thread is asked for fresh watermarks. */
void weir_fetch_review_end(weir_runner *runner, size_t index, weir_watermark high) {
    weir_shared *shared = runner->worker->shared;
    const weir_assigned_partition *input = &runner->partitions[index];
    const weir_fetch_progress *fetch = &input->fetch;
    if (!fetch->is_at_end) return;
    if (fetch->offset < high.offset) {
        if (fetch->is_complete) tell_end(runner, index, false, fetch->empty_wall_ms);
        return;
    }
    if (high.asked_wall_ms > fetch->empty_wall_ms)
        tell_end(runner, index, true, high.asked_wall_ms);
    int64_t idle_wall_ms = fetch->fed_wall_ms + WEIR_IDLE_AFTER_MS;
    if (input->topic->role == WEIR_ROLE_SOURCE && fetch->empty_wall_ms < idle_wall_ms &&
        runner->worker->now.wall_ms >= idle_wall_ms &&
        !atomic_exchange(&shared->wants_watermarks, true))
        weir_wake_admin(shared);
}

void weir_fetch_warn_of_transactions(weir_runner *runner) {
    WEIR_EACH_INPUT (input, runner) {
        if (input->fetch.has_warned_of_transaction || !awaits_transaction(input) ||
            runner->worker->now.wall_ms - input->fetch.fed_wall_ms < LONG_TRANSACTION_MS)
            continue;
        input->fetch.has_warned_of_transaction = true;
        weir_shared_log(runner->worker->shared, WEIR_LOG_WARNING, "open transaction",
                        "a producer's open transaction hides offsets %lld to %lld of partition "
                        "%d of topic '%s', and whatever is joined to them waits until it ends; "
                        "kafka-transactions lists the producer, and can abort it",
                        (long long)input->fetch.offset, (long long)input->start.high - 1,
                        input->number, input->topic->name);
    }
}
