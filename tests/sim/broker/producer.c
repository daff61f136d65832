/* A simulated link as a producer. Messages reach the broker some time after they are produced, and
 * a call that times out or kills the producer may have taken effect all the same. */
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

static weir_outcome fail(weir_sim_link *link, weir_outcome outcome, const char *reason) {
    weir_sim_sender *self = &link->sender;
    weir_sim_note(link->sim, link->setup->worker_id, "%s: %s",
                  outcome == WEIR_OUTCOME_ABORT ? "must abort" : "fatal", reason);
    drop_queue(self);
    self->reason = reason;
    self->doomed = true;
    if (outcome == WEIR_OUTCOME_FATAL) self->producer = NULL;
    return outcome == WEIR_OUTCOME_ABORT && self->refusal.count ? WEIR_OUTCOME_REFUSED : outcome;
}

static weir_outcome time_out(weir_sim_link *link, weir_sim_call call) {
    link->sender.unfinished = call;
    link->sender.reason = "timed out";
    return WEIR_OUTCOME_RETRY;
}

static weir_outcome misuse(weir_sim_link *link, weir_error **error, const char *what) {
    weir_sim_violate(link->sim, "%s", what);
    weir_fail(error, WEIR_BROKER, "%s", what);
    return WEIR_OUTCOME_STOP;
}

static bool is_reachable(const weir_sim_link *link) {
    return !link->client->cut && !link->sender.stalled;
}

static bool is_fenced(const weir_sim_link *link) {
    return link->setup->transactional && link->sender.epoch != link->sender.producer->epoch;
}

/* What every call checks before it does anything. */
static weir_outcome enter(weir_sim_link *link, weir_sim_call call, weir_error **error) {
    weir_sim_sender *self = &link->sender;
    if (self->unfinished && self->unfinished != call)
        return misuse(link, error, "a call that timed out was followed by a different one");
    self->unfinished = WEIR_SIM_NO_CALL;
    if (call == WEIR_SIM_INIT) return WEIR_OUTCOME_DONE;
    if (!self->producer) return fail(link, WEIR_OUTCOME_FATAL, "the producer is dead");
    if (link->setup->transactional && self->begun == (call == WEIR_SIM_BEGIN))
        return misuse(link, error,
                      self->begun ? "a transaction was begun inside another"
                                  : "a call outside a transaction");
    return WEIR_OUTCOME_DONE;
}

/* The same, and all that can befall a request on its way to the broker. */
static weir_outcome request(weir_sim_link *link, weir_sim_call call, weir_error **error) {
    weir_outcome outcome = enter(link, call, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    weir_sim *sim = link->sim;
    if (!is_reachable(link) || weir_sim_chance(sim, link->client->timeouts))
        return time_out(link, call);
    if (call == WEIR_SIM_INIT) return WEIR_OUTCOME_DONE;
    if (is_fenced(link)) return fail(link, WEIR_OUTCOME_FATAL, "fenced by a newer epoch");
    if (weir_sim_chance(sim, link->client->deaths))
        return fail(link, WEIR_OUTCOME_FATAL, "an injected death");
    if (link->sender.decided) return WEIR_OUTCOME_DONE;
    /* The last transaction's markers come first. */
    if (weir_sim_is_ending(link->sender.producer)) return time_out(link, call);
    if (call == WEIR_SIM_ABORT) return WEIR_OUTCOME_DONE;
    if (link->sender.doomed) return fail(link, WEIR_OUTCOME_ABORT, "it has failed already");
    if (weir_sim_chance(sim, link->client->aborts))
        return fail(link, WEIR_OUTCOME_ABORT, "an injected failure");
    return WEIR_OUTCOME_DONE;
}

static weir_sim_stake *find_delivery(weir_sim_sender *self, const weir_sim_log *log) {
    for (size_t i = 0; i < self->delivered.count; i++)
        if (self->delivered.items[i].log == log) return &self->delivered.items[i];
    return NULL;
}

static void append_parcels(weir_sim_link *link, size_t count) {
    weir_sim_sender *self = &link->sender;
    for (size_t i = 0; i < count; i++) {
        weir_sim_parcel *parcel = &self->queue.items[i];
        if (link->setup->transactional)
            weir_sim_stake_entry(link->sim, self->producer, parcel->log, parcel->entry);
        else
            weir_sim_append(link->sim, parcel->log, parcel->entry);
        weir_sim_stake *delivery = find_delivery(self, parcel->log);
        if (!delivery) delivery = WEIR_SIM_ADD(link->sim, self->delivered);
        *delivery = (weir_sim_stake){.log = parcel->log, .offset = parcel->log->end};
    }
    self->queue.count -= count;
    memmove(self->queue.items, self->queue.items + count,
            self->queue.count * sizeof *self->queue.items);
}

/* The broker's answer to a batch with this message, or NULL if the message is sound. */
static const char *judge(const weir_sim *sim, const weir_sim_parcel *parcel,
                         weir_refusal_cause *cause) {
    const weir_sim_topic *topic = parcel->log->topic;
    const weir_sim_limits *limits = &topic->limits;
    const weir_message *message = &parcel->entry.message;
    int64_t age_ms = sim->now_ms - message->timestamp_ms;
    *cause = WEIR_REFUSED_RECORD;
    if ((topic->compacted || limits->needs_keys) && !message->key.data) return "invalid record";
    if (limits->is_invalid && limits->is_invalid(message->value)) return "invalid record";
    *cause = WEIR_REFUSED_TIMESTAMP;
    if (limits->before_ms && age_ms > limits->before_ms) return "invalid timestamp";
    return limits->after_ms && -age_ms > limits->after_ms ? "invalid timestamp" : NULL;
}

/* Looks at the batch that the first `most` parcels start with. Its answer is NULL if it is taken.
 */
static weir_refusal judge_batch(const weir_sim_link *link, size_t most) {
    const weir_sim_parcel *parcels = link->sender.queue.items;
    weir_refusal batch = {0};
    for (; batch.count < most && parcels[batch.count].log == parcels->log; batch.count++) {
        size_t bytes = weir_sim_message_bytes(&parcels[batch.count].entry.message);
        if (batch.count && batch.bytes + bytes > link->sender.batch_bytes) break;
        batch.bytes += bytes;
        if (!batch.answer) batch.answer = judge(link->sim, &parcels[batch.count], &batch.cause);
    }
    if (batch.answer && batch.count > 1 && weir_sim_chance(link->sim, 500))
        batch.cause = WEIR_REFUSED_RECORD;
    size_t limit = parcels->log->topic->limits.batch_bytes;
    if (limit && batch.bytes > limit) {
        batch.answer = "too large";
        batch.cause = WEIR_REFUSED_SIZE;
    }
    return batch;
}

static void deliver(weir_sim_link *link, size_t count) {
    weir_sim_sender *self = &link->sender;
    while (count) {
        weir_refusal batch = judge_batch(link, count);
        if (batch.answer) {
            snprintf(batch.topic, sizeof batch.topic, "%s", self->queue.items->log->topic->name);
            self->refusal = batch;
            link->sim->figures.refusals++;
            fail(link, WEIR_OUTCOME_ABORT, batch.answer);
            return;
        }
        append_parcels(link, batch.count);
        count -= batch.count;
    }
}

/* Kafka keeps order only within a partition. */
static void deliver_one_partition(weir_sim_link *link) {
    weir_sim_parcel *parcels = link->sender.queue.items;
    size_t count = link->sender.queue.count;
    const weir_sim_log *log = parcels[weir_sim_up_to(link->sim, (int64_t)count - 1)].log;
    size_t moved = 0;
    for (size_t i = 0; i < count; i++) {
        weir_sim_parcel parcel = parcels[i];
        if (parcel.log != log) continue;
        memmove(&parcels[moved + 1], &parcels[moved], (i - moved) * sizeof parcel);
        parcels[moved++] = parcel;
    }
    deliver(link, moved);
}

void weir_sim_run_sender(weir_sim_link *link) {
    weir_sim_sender *self = &link->sender;
    if (!self->queue.count || link->sim->now_ms < self->due_ms || !is_reachable(link)) return;
    if (is_fenced(link) || weir_sim_is_ending(self->producer)) return;
    self->due_ms = weir_sim_reply_ms(link->sim);
    deliver(link, 1 + (size_t)weir_sim_up_to(link->sim, (int64_t)self->queue.count - 1));
}

static void end_transaction(weir_sim_sender *self) {
    drop_queue(self);
    self->begun = self->doomed = self->decided = self->took_group = false;
}

static weir_outcome init(weir_link *base, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim_sender *self = &link->sender;
    end_transaction(self);
    self->producer = NULL;
    self->unfinished = WEIR_SIM_NO_CALL;
    weir_outcome outcome = request(link, WEIR_SIM_INIT, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    weir_sim_producer *producer = weir_sim_producer_of(link->sim, link->setup->worker_id);
    producer->epoch++;
    weir_sim_decide(link->sim, producer, false);
    if (weir_sim_is_ending(producer)) return time_out(link, WEIR_SIM_INIT);
    self->producer = producer;
    self->epoch = producer->epoch;
    self->batch_bytes = link->setup->max_batch_bytes;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome begin(weir_link *base, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_outcome outcome = enter(link, WEIR_SIM_BEGIN, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    link->sender.begun = true;
    link->sender.delivered.count = link->sender.refusal.count = 0;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome produce(weir_link *base, const weir_message *messages, size_t count,
                            weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim *sim = link->sim;
    weir_sim_sender *self = &link->sender;
    weir_outcome outcome = enter(link, WEIR_SIM_PRODUCE, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    if (self->doomed) return fail(link, WEIR_OUTCOME_ABORT, "it has failed already");
    link->client->calls |= WEIR_SIM_PRODUCED;
    if (!self->queue.count) self->due_ms = weir_sim_reply_ms(sim);
    for (const weir_message *message = messages; message < messages + count; message++) {
        weir_sim_log *log = weir_sim_find_log(sim, message->topic->name, message->partition);
        if (!log) return misuse(link, error, "a message for a partition that does not exist");
        if (weir_sim_message_bytes(message) > sim->options.max_message_bytes)
            return misuse(link, error, "a message that is too large");
        if (message->timestamp_ms < 0 || message->timestamp_ms > sim->now_ms + MAX_FUTURE_MS)
            return misuse(link, error, "a timestamp that the broker would refuse for ever");
        weir_sim_parcel parcel = {log, weir_sim_entry_of(sim, message)};
        *WEIR_SIM_ADD(sim, self->queue) = parcel;
    }
    if (weir_sim_chance(sim, link->client->aborts / 4))
        return fail(link, WEIR_OUTCOME_ABORT, "an injected failure");
    if (weir_sim_chance(sim, link->client->deaths / 4))
        return fail(link, WEIR_OUTCOME_FATAL, "an injected death");
    return WEIR_OUTCOME_DONE;
}

static weir_outcome flush(weir_link *base, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim_sender *self = &link->sender;
    weir_outcome outcome = (self->queue.count ? request : enter)(link, WEIR_SIM_FLUSH, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    if (!link->setup->transactional && self->queue.count) {
        deliver_one_partition(link);
        if (self->queue.count) return time_out(link, WEIR_SIM_FLUSH);
    }
    deliver(link, self->queue.count);
    link->client->calls |= WEIR_SIM_FLUSHED;
    if (!self->doomed) return WEIR_OUTCOME_DONE;
    return self->refusal.count ? WEIR_OUTCOME_REFUSED : WEIR_OUTCOME_ABORT;
}

static void tell_refusal(weir_link *base, weir_refusal *refusal) {
    *refusal = weir_sim_link_of(base)->sender.refusal;
}

static int64_t delivered(weir_link *base, const weir_topic *topic, int32_t partition) {
    weir_sim_link *link = weir_sim_link_of(base);
    const weir_sim_stake *delivery =
        find_delivery(&link->sender, weir_sim_find_log(link->sim, topic->name, partition));
    return delivery ? delivery->offset : WEIR_NO_OFFSET;
}

static weir_status post(weir_link *base, const weir_message *message, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim *sim = link->sim;
    weir_sim_log *log = weir_sim_find_log(sim, message->topic->name, message->partition);
    if (!log) return weir_fail(error, WEIR_BROKER, "there is no topic %s", message->topic->name);
    if (!link->client->cut && !weir_sim_chance(sim, link->client->timeouts))
        weir_sim_append(sim, log, weir_sim_entry_of(sim, message));
    return WEIR_OK;
}

/* Why the coordinator refuses these offsets, or NULL (S1). */
static const char *refusal(weir_sim_link *link, const weir_position *offsets, size_t count) {
    const weir_sim_sender *self = &link->sender;
    bool any = false;
    for (size_t i = 0; i < count; i++) any |= offsets[i].offset >= 0;
    if (!any || (link->setup->transactional && !self->took_group)) return NULL;
    uint64_t id = link->setup->transactional ? self->member_id : link->member.id;
    int64_t generation = link->setup->transactional ? self->generation : link->member.generation;
    if (!weir_sim_find_member(link->sim, id)) return "unknown member";
    return generation == link->sim->group.generation ? NULL : "illegal generation";
}

static weir_outcome send_offsets(weir_link *base, const weir_position *offsets, size_t count,
                                 weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim *sim = link->sim;
    weir_outcome outcome = request(link, WEIR_SIM_SEND_OFFSETS, error);
    if (outcome != WEIR_OUTCOME_DONE) return outcome;
    const char *refused = refusal(link, offsets, count);
    if (refused) {
        sim->figures.fenced_commits++;
        return fail(link, WEIR_OUTCOME_ABORT, refused);
    }
    for (size_t i = 0; i < count; i++) {
        const weir_position *at = &offsets[i];
        weir_sim_log *log = weir_sim_find_log(sim, at->topic, at->partition);
        if (!log || at->offset > log->end) return misuse(link, error, "an offset outside its log");
        if (at->offset < 0) continue;
        if (at->offset != log->group_offset)
            weir_sim_note(sim, link->setup->worker_id, "offset %s/%d: %" PRId64 " of %" PRId64,
                          at->topic, at->partition, at->offset, log->end);
        if (link->setup->transactional)
            weir_sim_stake_offset(sim, link->sender.producer, log, at->offset);
        else
            log->group_offset = at->offset;
    }
    if (weir_sim_chance(sim, link->client->timeouts)) return time_out(link, WEIR_SIM_SEND_OFFSETS);
    link->client->calls |= WEIR_SIM_SENT_OFFSETS;
    link->sender.took_group = false;
    return WEIR_OUTCOME_DONE;
}

static weir_outcome commit(weir_link *base, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim_sender *self = &link->sender;
    if (link->setup->transactional) {
        weir_outcome outcome = request(link, WEIR_SIM_COMMIT, error);
        if (outcome != WEIR_OUTCOME_DONE) return outcome;
        deliver(link, self->queue.count);
        weir_sim_decide(link->sim, self->producer, true);
        self->decided = true;
        if (weir_sim_chance(link->sim, link->client->timeouts))
            return time_out(link, WEIR_SIM_COMMIT);
        if (weir_sim_chance(link->sim, link->client->deaths))
            return fail(link, WEIR_OUTCOME_FATAL, "an injected death, after the commit");
    }
    link->client->calls |= WEIR_SIM_COMMITTED;
    end_transaction(self);
    return WEIR_OUTCOME_DONE;
}

static weir_outcome abort_transaction(weir_link *base, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim_sender *self = &link->sender;
    if (link->setup->transactional) {
        if (self->queue.count)
            return misuse(link, error, "an abort without a flush, which can kill the producer");
        weir_outcome outcome = request(link, WEIR_SIM_ABORT, error);
        if (outcome != WEIR_OUTCOME_DONE) return outcome;
        weir_sim_decide(link->sim, self->producer, false);
    }
    link->client->calls |= WEIR_SIM_ABORTED;
    end_transaction(self);
    return WEIR_OUTCOME_DONE;
}

static const char *reason(weir_link *base) {
    const char *text = weir_sim_link_of(base)->sender.reason;
    return text ? text : "";
}

void weir_sim_sender_ops(weir_link_ops *ops) {
    ops->init = init;
    ops->begin = begin;
    ops->produce = produce;
    ops->flush = flush;
    ops->refusal = tell_refusal;
    ops->delivered = delivered;
    ops->post = post;
    ops->send_offsets = send_offsets;
    ops->commit = commit;
    ops->abort = abort_transaction;
    ops->reason = reason;
}
