/* The producer of a simulated client. Messages reach the broker some time after they are produced,
 * and a call that times out or kills the producer may have taken effect all the same. A call that
 * breaks the contract of worker/transport.h is recorded as a violation, which fails the test. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_FUTURE_MS = 3600000 };

static void drop_queue(weir_sim_sender *self) {
    for (size_t i = 0; i < self->queue.count; i++) free(self->queue.items[i].entry.memory);
    self->queue.count = 0;
}

void weir_sim_free_sender(weir_sim_sender *sender) {
    drop_queue(sender);
    free(sender->queue.items);
    free(sender->delivered.items);
}

static weir_outcome fail(weir_sim_client *client, weir_outcome outcome, const char *reason) {
    weir_sim_sender *self = &client->sender;
    weir_sim_note(client->sim, client->setup->worker_id, "%s: %s",
                  outcome == WEIR_OUTCOME_ABORT ? "must abort" : "fatal", reason);
    drop_queue(self);
    self->reason = reason;
    self->doomed = true;
    if (outcome == WEIR_OUTCOME_FATAL) self->producer = NULL;
    return outcome == WEIR_OUTCOME_ABORT && self->refusal.count ? WEIR_OUTCOME_REFUSED : outcome;
}

static weir_outcome time_out(weir_sim_client *client, weir_sim_call call) {
    client->sender.unfinished = call;
    client->sender.reason = "timed out";
    return WEIR_OUTCOME_RETRY;
}

static weir_outcome misuse(weir_sim_client *client, weir_error **error, const char *what) {
    weir_sim_violate(client->sim, "%s", what);
    weir_fail(error, WEIR_BROKER, "%s", what);
    return WEIR_OUTCOME_STOP;
}

static bool is_reachable(const weir_sim_client *client) {
    return !client->host->cut && !client->sender.stalled;
}

static bool is_fenced(const weir_sim_client *client) {
    return client->setup->transactional && client->sender.epoch != client->sender.producer->epoch;
}

/* What every call checks before it does anything. */
static weir_outcome enter(weir_sim_client *client, weir_sim_call call, weir_error **error) {
    weir_sim_sender *self = &client->sender;
    if (self->unfinished && self->unfinished != call)
        return misuse(client, error, "a call that timed out was followed by a different one");
    self->unfinished = WEIR_SIM_NO_CALL;
    if (call == WEIR_SIM_INIT) return WEIR_OUTCOME_DONE;
    if (!self->producer) return fail(client, WEIR_OUTCOME_FATAL, "the producer is dead");
    if (client->setup->transactional && self->begun == (call == WEIR_SIM_BEGIN))
        return misuse(client, error,
                      self->begun ? "a transaction was begun inside another"
                                  : "a call outside a transaction");
    return WEIR_OUTCOME_DONE;
}

/* The same, and all that can befall a request on its way to the broker. */
static weir_outcome request(weir_sim_client *client, weir_sim_call call, weir_error **error) {
    weir_outcome outcome = enter(client, call, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    weir_sim *sim = client->sim;
    if (!is_reachable(client) || weir_sim_chance(sim, client->host->timeouts))
        return time_out(client, call);
    if (call == WEIR_SIM_INIT) return WEIR_OUTCOME_DONE;
    if (is_fenced(client)) return fail(client, WEIR_OUTCOME_FATAL, "fenced by a newer epoch");
    if (weir_sim_chance(sim, client->host->deaths))
        return fail(client, WEIR_OUTCOME_FATAL, "an injected death");
    if (client->sender.decided) return WEIR_OUTCOME_DONE;
    /* The last transaction's markers come first. */
    if (weir_sim_is_ending(client->sender.producer)) return time_out(client, call);
    if (call == WEIR_SIM_ABORT) return WEIR_OUTCOME_DONE;
    if (client->sender.doomed) return fail(client, WEIR_OUTCOME_ABORT, "it has failed already");
    if (weir_sim_chance(sim, client->host->aborts))
        return fail(client, WEIR_OUTCOME_ABORT, "an injected failure");
    return WEIR_OUTCOME_DONE;
}

static weir_sim_log_offset *find_delivery(weir_sim_sender *self, const weir_sim_log *log) {
    for (size_t i = 0; i < self->delivered.count; i++)
        if (self->delivered.items[i].log == log) return &self->delivered.items[i];
    return NULL;
}

static void append_queued(weir_sim_client *client, size_t count) {
    weir_sim_sender *self = &client->sender;
    for (size_t i = 0; i < count; i++) {
        weir_sim_queued *queued = &self->queue.items[i];
        if (client->setup->transactional)
            weir_sim_add_to_transaction(client->sim, self->producer, queued->log, queued->entry);
        else
            weir_sim_append(client->sim, queued->log, queued->entry);
        weir_sim_log_offset *delivery = find_delivery(self, queued->log);
        if (!delivery) delivery = WEIR_SIM_ADD(client->sim, self->delivered);
        *delivery = (weir_sim_log_offset){.log = queued->log, .offset = queued->log->end};
    }
    self->queue.count -= count;
    memmove(self->queue.items, self->queue.items + count,
            self->queue.count * sizeof *self->queue.items);
}

/* The broker's answer to a batch with this message, or NULL if the message is sound. */
static const char *judge(const weir_sim *sim, const weir_sim_queued *queued,
                         weir_refusal_cause *cause) {
    const weir_sim_topic *topic = queued->log->topic;
    const weir_sim_limits *limits = &topic->limits;
    const weir_message *message = &queued->entry.message;
    int64_t age_ms = sim->now_ms - message->timestamp_ms;
    *cause = WEIR_REFUSED_RECORD;
    if ((topic->compacted || limits->needs_keys) && !message->key.data) return "invalid record";
    if (limits->is_invalid && limits->is_invalid(message->value)) return "invalid record";
    *cause = WEIR_REFUSED_TIMESTAMP;
    if (limits->before_ms && age_ms > limits->before_ms) return "invalid timestamp";
    return limits->after_ms && -age_ms > limits->after_ms ? "invalid timestamp" : NULL;
}

/* Looks at the batch that the first `most` queue start with. Its answer is NULL if it is taken.
 */
static weir_refusal judge_batch(const weir_sim_client *client, size_t most) {
    const weir_sim_queued *queue = client->sender.queue.items;
    weir_refusal batch = {0};
    for (; batch.count < most && queue[batch.count].log == queue->log; batch.count++) {
        size_t bytes = weir_sim_message_bytes(&queue[batch.count].entry.message);
        if (batch.count && batch.bytes + bytes > client->sender.batch_bytes) break;
        batch.bytes += bytes;
        if (!batch.answer) batch.answer = judge(client->sim, &queue[batch.count], &batch.cause);
    }
    if (batch.answer && batch.count > 1 && weir_sim_chance(client->sim, 500))
        batch.cause = WEIR_REFUSED_RECORD;
    size_t limit = queue->log->topic->limits.batch_bytes;
    if (limit && batch.bytes > limit) {
        batch.answer = "too large";
        batch.cause = WEIR_REFUSED_SIZE;
    }
    return batch;
}

static void deliver(weir_sim_client *client, size_t count) {
    weir_sim_sender *self = &client->sender;
    while (count) {
        weir_refusal batch = judge_batch(client, count);
        if (batch.answer) {
            snprintf(batch.topic, sizeof batch.topic, "%s", self->queue.items->log->topic->name);
            self->refusal = batch;
            client->sim->figures.refusals++;
            fail(client, WEIR_OUTCOME_ABORT, batch.answer);
            return;
        }
        append_queued(client, batch.count);
        count -= batch.count;
    }
}

/* Kafka keeps order only within a partition. */
static void deliver_one_partition(weir_sim_client *client) {
    weir_sim_queued *queue = client->sender.queue.items;
    size_t count = client->sender.queue.count;
    const weir_sim_log *log = queue[weir_sim_up_to(client->sim, (int64_t)count - 1)].log;
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        weir_sim_queued queued = queue[i];
        if (queued.log != log) continue;
        memmove(&queue[moved + 1], &queue[moved], (i - moved) * sizeof queued);
        queue[moved++] = queued;
    }
    deliver(client, moved);
}

void weir_sim_run_sender(weir_sim_client *client) {
    weir_sim_sender *self = &client->sender;
    if (!self->queue.count || client->sim->now_ms < self->due_ms || !is_reachable(client)) return;
    if (is_fenced(client) || weir_sim_is_ending(self->producer)) return;
    self->due_ms = weir_sim_reply_ms(client->sim);
    deliver(client, 1 + (size_t)weir_sim_up_to(client->sim, (int64_t)self->queue.count - 1));
}

static void end_transaction(weir_sim_sender *self) {
    drop_queue(self);
    self->begun = self->doomed = self->decided = self->took_group = false;
}

static weir_outcome init(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_sender *self = &client->sender;
    end_transaction(self);
    self->producer = NULL;
    self->unfinished = WEIR_SIM_NO_CALL;
    weir_outcome outcome = request(client, WEIR_SIM_INIT, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    weir_sim_transactional_id *producer =
        weir_sim_transactional_id_of(client->sim, client->setup->worker_id);
    producer->epoch++;
    weir_sim_decide(client->sim, producer, false);
    if (weir_sim_is_ending(producer)) return time_out(client, WEIR_SIM_INIT);
    self->producer = producer;
    self->epoch = producer->epoch;
    self->batch_bytes = client->setup->max_batch_bytes;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome begin(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_outcome outcome = enter(client, WEIR_SIM_BEGIN, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    client->sender.begun = true;
    client->sender.delivered.count = client->sender.refusal.count = 0;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome produce(weir_client *base, const weir_message *messages, size_t count,
                            weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim *sim = client->sim;
    weir_sim_sender *self = &client->sender;
    weir_outcome outcome = enter(client, WEIR_SIM_PRODUCE, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    if (self->doomed) return fail(client, WEIR_OUTCOME_ABORT, "it has failed already");
    client->host->calls |= WEIR_SIM_PRODUCED;
    if (!self->queue.count) self->due_ms = weir_sim_reply_ms(sim);
    for (const weir_message *message = messages; message < messages + count; message++) {
        weir_sim_log *log = weir_sim_find_log(sim, message->topic->name, message->partition);
        if (!log) return misuse(client, error, "a message for a partition that does not exist");
        if (weir_sim_message_bytes(message) > sim->options.max_message_bytes)
            return misuse(client, error, "a message that is too large");
        if (message->timestamp_ms < 0 || message->timestamp_ms > sim->now_ms + MAX_FUTURE_MS)
            return misuse(client, error, "a timestamp that the broker would refuse for ever");
        weir_sim_queued queued = {log, weir_sim_entry_of(sim, message)};
        *WEIR_SIM_ADD(sim, self->queue) = queued;
    }
    if (weir_sim_chance(sim, client->host->aborts / 4))
        return fail(client, WEIR_OUTCOME_ABORT, "an injected failure");
    if (weir_sim_chance(sim, client->host->deaths / 4))
        return fail(client, WEIR_OUTCOME_FATAL, "an injected death");
    return WEIR_OUTCOME_DONE;
}

static weir_outcome flush(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_sender *self = &client->sender;
    weir_outcome outcome = (self->queue.count ? request : enter)(client, WEIR_SIM_FLUSH, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    if (!client->setup->transactional && self->queue.count) {
        deliver_one_partition(client);
        if (self->queue.count) return time_out(client, WEIR_SIM_FLUSH);
    }
    deliver(client, self->queue.count);
    client->host->calls |= WEIR_SIM_FLUSHED;
    if (!self->doomed) return WEIR_OUTCOME_DONE;
    return self->refusal.count ? WEIR_OUTCOME_REFUSED : WEIR_OUTCOME_ABORT;
}

static void tell_refusal(weir_client *base, weir_refusal *refusal) {
    *refusal = weir_sim_client_of(base)->sender.refusal;
}

static int64_t delivered(weir_client *base, const weir_topic *topic, int32_t partition) {
    weir_sim_client *client = weir_sim_client_of(base);
    const weir_sim_log_offset *delivery =
        find_delivery(&client->sender, weir_sim_find_log(client->sim, topic->name, partition));
    return delivery ? delivery->offset : WEIR_NO_OFFSET;
}

static weir_status post(weir_client *base, const weir_message *message, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim *sim = client->sim;
    weir_sim_log *log = weir_sim_find_log(sim, message->topic->name, message->partition);
    if (!log) return weir_fail(error, WEIR_BROKER, "there is no topic %s", message->topic->name);
    if (!client->host->cut && !weir_sim_chance(sim, client->host->timeouts))
        weir_sim_append(sim, log, weir_sim_entry_of(sim, message));
    return WEIR_OK;
}

/* Why the coordinator refuses these offsets, or NULL (S1). */
static const char *refusal(weir_sim_client *client, const weir_partition_offset *offsets,
                           size_t count) {
    const weir_sim_sender *self = &client->sender;
    bool any = false;
    for (size_t i = 0; i < count; i++) any |= offsets[i].offset >= 0;
    if (!any || (client->setup->transactional && !self->took_group)) return NULL;
    uint64_t id = client->setup->transactional ? self->member_id : client->member.id;
    int64_t generation =
        client->setup->transactional ? self->generation : client->member.generation;
    if (!weir_sim_find_member(client->sim, id)) return "unknown member";
    return generation == client->sim->group.generation ? NULL : "illegal generation";
}

static weir_outcome send_offsets(weir_client *base, const weir_partition_offset *offsets,
                                 size_t count, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim *sim = client->sim;
    weir_outcome outcome = request(client, WEIR_SIM_SEND_OFFSETS, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    const char *refused = refusal(client, offsets, count);
    if (refused) {
        sim->figures.fenced_commits++;
        return fail(client, WEIR_OUTCOME_ABORT, refused);
    }
    for (size_t i = 0; i < count; i++) {
        const weir_partition_offset *at = &offsets[i];
        weir_sim_log *log = weir_sim_find_log(sim, at->topic, at->partition);
        if (!log || at->offset > log->end)
            return misuse(client, error, "an offset outside its log");
        if (at->offset < 0) continue;
        if (at->offset != log->group_offset)
            weir_sim_note(sim, client->setup->worker_id, "offset %s/%d: %" PRId64 " of %" PRId64,
                          at->topic, at->partition, at->offset, log->end);
        if (client->setup->transactional)
            weir_sim_add_offset_to_transaction(sim, client->sender.producer, log, at->offset);
        else
            log->group_offset = at->offset;
    }
    if (weir_sim_chance(sim, client->host->timeouts))
        return time_out(client, WEIR_SIM_SEND_OFFSETS);
    client->host->calls |= WEIR_SIM_SENT_OFFSETS;
    client->sender.took_group = false;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome commit(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_sender *self = &client->sender;
    if (client->setup->transactional) {
        weir_outcome outcome = request(client, WEIR_SIM_COMMIT, error);
        if (outcome != WEIR_OUTCOME_DONE) return outcome;
        deliver(client, self->queue.count);
        weir_sim_decide(client->sim, self->producer, true);
        self->decided = true;
        if (weir_sim_chance(client->sim, client->host->timeouts))
            return time_out(client, WEIR_SIM_COMMIT);
        if (weir_sim_chance(client->sim, client->host->deaths))
            return fail(client, WEIR_OUTCOME_FATAL, "an injected death, after the commit");
    }
    client->host->calls |= WEIR_SIM_COMMITTED;
    end_transaction(self);
    return WEIR_OUTCOME_DONE;
}

static weir_outcome abort_transaction(weir_client *base, weir_error **error) {
    weir_sim_client *client = weir_sim_client_of(base);
    weir_sim_sender *self = &client->sender;
    if (client->setup->transactional) {
        if (self->queue.count)
            return misuse(client, error, "an abort without a flush, which can kill the producer");
        weir_outcome outcome = request(client, WEIR_SIM_ABORT, error);
        if (outcome != WEIR_OUTCOME_DONE) return outcome;
        weir_sim_decide(client->sim, self->producer, false);
    }
    client->host->calls |= WEIR_SIM_ABORTED;
    end_transaction(self);
    return WEIR_OUTCOME_DONE;
}

static const char *reason(weir_client *base) {
    const char *text = weir_sim_client_of(base)->sender.reason;
    return text ? text : "";
}

void weir_sim_sender_ops(weir_client_ops *ops) {
    ops->init_producer = init;
    ops->begin_transaction = begin;
    ops->produce = produce;
    ops->flush = flush;
    ops->get_refusal = tell_refusal;
    ops->delivered_offset = delivered;
    ops->fire_and_forget = post;
    ops->send_offsets = send_offsets;
    ops->commit_transaction = commit;
    ops->abort_transaction = abort_transaction;
    ops->last_failure = reason;
}
