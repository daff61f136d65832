#include "worker/transaction.h"

enum { QUICK_MS = 1000, LEAST_LIMIT = 16, LOSSES_TO_WARN = 3 };

typedef struct weir_transaction {
    bool is_open;
    weir_outcome kept_outcome;
    int64_t opened_ms;
    int64_t ended_ms;
    size_t record_count; /* processed since the last one ended */
    size_t limit;        /* on that; SIZE_MAX until one has been too slow */
    bool has_new_loss;   /* which the limit does not allow for yet */
    size_t lost_count;   /* the records of that transaction */
    int slow_losses;     /* since records were last committed */
} weir_transaction;

bool weir_transaction_init(weir_worker *worker, weir_arena *arena) {
    worker->transaction = weir_arena_alloc(arena, 1, sizeof(weir_transaction));
    if (worker->transaction) worker->transaction->limit = SIZE_MAX;
    return worker->transaction != NULL;
}

bool weir_transaction_is_open(const weir_worker *worker) {
    return worker->transaction->is_open;
}

int64_t weir_transaction_ended_ms(const weir_worker *worker) {
    return worker->transaction->ended_ms;
}

/* ---- Sending ---- */

weir_outcome weir_transaction_produce(weir_worker *worker, const weir_message *messages,
                                      size_t count, weir_error **error) {
    weir_transaction *transaction = worker->transaction;
    weir_client *client = worker->client;
    if (!transaction->is_open) {
        transaction->opened_ms = worker->now.steady_ms;
        weir_outcome outcome = client->ops->begin_transaction(client, error);
        if (outcome != WEIR_OUTCOME_DONE)
            return outcome == WEIR_OUTCOME_RETRY ? WEIR_OUTCOME_FATAL : outcome;
        transaction->is_open = true;
    }
    return count ? client->ops->produce(client, messages, count, error) : WEIR_OUTCOME_DONE;
}

weir_status weir_transaction_keep_outcome(weir_worker *worker, weir_outcome outcome) {
    worker->transaction->kept_outcome = outcome;
    return outcome == WEIR_OUTCOME_DONE ? WEIR_OK : WEIR_BROKER;
}

weir_status weir_transaction_send(weir_worker *worker, const weir_message *messages, size_t count,
                                  weir_error **error) {
    if (worker->transaction->kept_outcome != WEIR_OUTCOME_DONE) return WEIR_BROKER;
    return weir_transaction_keep_outcome(worker,
                                         weir_transaction_produce(worker, messages, count, error));
}

weir_outcome weir_transaction_take_outcome(weir_worker *worker) {
    weir_outcome outcome = worker->transaction->kept_outcome;
    worker->transaction->kept_outcome = WEIR_OUTCOME_DONE;
    return outcome;
}

/* ---- Size ---- */

static size_t limit_after_loss(size_t record_count) {
    return record_count / 8 + LEAST_LIMIT;
}

static void allow_for_slow_loss(weir_worker *worker) {
    weir_transaction *transaction = worker->transaction;
    if (transaction->lost_count) transaction->limit = limit_after_loss(transaction->lost_count);
    if (++transaction->slow_losses % LOSSES_TO_WARN == 0)
        weir_shared_log(worker->shared, WEIR_LOG_WARNING, "slow commits",
                        "worker %zu has lost %d slow transactions in a row; if Kafka is up but "
                        "overloaded or has a quota, allow them longer with -X "
                        "transaction.timeout.ms, or spread the partitions over more threads",
                        worker->index, transaction->slow_losses);
}

void weir_transaction_add_records(weir_worker *worker, size_t count) {
    worker->transaction->record_count += count;
}

/* Whether a loss was slow is judged only here. The step that met the loss may have blocked, and so
 * still had the time from before it. */
size_t weir_transaction_allowance(weir_worker *worker) {
    weir_transaction *transaction = worker->transaction;
    if (transaction->has_new_loss && worker->now.steady_ms - transaction->opened_ms > QUICK_MS)
        allow_for_slow_loss(worker);
    transaction->has_new_loss = false;
    return weir_transaction_is_full(worker) ? 0 : transaction->limit - transaction->record_count;
}

bool weir_transaction_is_full(const weir_worker *worker) {
    return worker->transaction->record_count >= worker->transaction->limit;
}

bool weir_transaction_can_shrink(const weir_worker *worker) {
    const weir_transaction *transaction = worker->transaction;
    return transaction->record_count &&
           limit_after_loss(transaction->record_count) < transaction->limit;
}

/* ---- Ending ---- */

static void end(weir_worker *worker) {
    worker->transaction->is_open = false;
    worker->transaction->record_count = 0;
    worker->transaction->ended_ms = worker->now.steady_ms;
}

void weir_transaction_note_committed(weir_worker *worker) {
    weir_transaction *transaction = worker->transaction;
    bool was_quick = worker->now.steady_ms - transaction->opened_ms <= QUICK_MS;
    if (weir_transaction_is_full(worker))
        transaction->limit += transaction->limit / (was_quick ? 1 : LEAST_LIMIT);
    if (transaction->record_count) transaction->slow_losses = 0;
    end(worker);
}

void weir_transaction_note_lost(weir_worker *worker) {
    weir_transaction *transaction = worker->transaction;
    if (transaction->is_open) {
        transaction->has_new_loss = true;
        transaction->lost_count = transaction->record_count;
    }
    end(worker);
}
