#include "kafka/native/writer.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/failures.h"
#include <assert.h>
#include <stdio.h>

enum {
    CALL_MS = 1000, /* after which a call gives RETRY */
    TICK_MS = 10,
    MOST_PAUSE_MS = 100
};

#define NO_REQUEST WEIR_API_COUNT

weir_status weir_native_writer_init(weir_native_writer *writer, weir_network *network,
                                    const weir_client_setup *setup, weir_error **error) {
    *writer = (weir_native_writer){
        .network = network, .setup = setup, .predecessor = WEIR_NO_PRODUCER_ID};
    return weir_sender_init(&writer->sender, network, setup, error);
}

void weir_native_writer_release(weir_native_writer *writer) {
    weir_sender_release(&writer->sender);
}

static weir_broker **coordinator_of(weir_native_writer *writer) {
    return &writer->coordinators[writer->api == WEIR_API_COMMIT_OFFSETS];
}

/* ---- Replies ---- */

/* The coordinator is busy for a moment after each transaction, while it writes the markers. So the
 * first pauses are short. */
static void try_again(weir_native_writer *writer, rd_kafka_resp_err_t code) {
    writer->obstacle = code;
    writer->pause_ms = weir_min(writer->pause_ms + writer->pause_ms / 2 + 1, MOST_PAUSE_MS);
    writer->retry_ms = writer->network->context.now_ms + writer->pause_ms;
    if (code != RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS) *coordinator_of(writer) = NULL;
}

/* The gravest code in a reply. A partition is "not attempted" if another one is at fault. */
static rd_kafka_resp_err_t code_of(const weir_native_writer *writer, weir_reply *reply,
                                   const char **topic) {
    rd_kafka_resp_err_t code = (rd_kafka_resp_err_t)reply->code;
    size_t count = 0;
    for (weir_partition_reply found; weir_reply_next_partition(reply, &found); count++) {
        if (!found.code || (code && (!weir_kafka_is_transient(code) ||
                                     found.code == RD_KAFKA_RESP_ERR_OPERATION_NOT_ATTEMPTED)))
            continue;
        code = (rd_kafka_resp_err_t)found.code;
        if (reply->api == WEIR_API_ADD_PARTITIONS)
            *topic = weir_sender_topic_name(&writer->sender, found.topic);
    }
    bool is_incomplete = !code && reply->api == writer->api && count < writer->listed_count;
    return is_incomplete ? RD_KAFKA_RESP_ERR__TRANSPORT : code;
}

static void take_success(weir_native_writer *writer, const weir_reply *reply) {
    switch (reply->api) {
    case WEIR_API_FIND_COORDINATOR:
        if (reply->coordinator.id >= 0)
            *coordinator_of(writer) = weir_network_broker(writer->network, &reply->coordinator);
        if (!*coordinator_of(writer))
            try_again(writer, RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE);
        return;
    case WEIR_API_INIT_PRODUCER:
        writer->sender.producer = reply->producer;
        writer->sender.has_given_up = false; /* those batches had no sequence numbers yet */
        writer->has_reached_goal = writer->goal == WEIR_GOAL_PRODUCER_ID;
        break;
    case WEIR_API_ADD_PARTITIONS:
        writer->is_open = true;
        weir_sender_note_enrolled(&writer->sender);
        break;
    case WEIR_API_ADD_OFFSETS: writer->is_open = writer->has_group = true; break;
    case WEIR_API_END_TRANSACTION:
        writer->is_open = writer->has_group = false;
        writer->has_reached_goal = true;
        break;
    default: writer->has_reached_goal = true;
    }
    writer->obstacle = 0;
    writer->pause_ms = 0;
}

static void take_reply(void *user, uint64_t request, weir_reply *reply) {
    weir_native_writer *writer = user;
    if (request != writer->request) return;
    writer->request = 0;
    const char *topic = NULL;
    rd_kafka_resp_err_t code =
        reply ? code_of(writer, reply, &topic) : RD_KAFKA_RESP_ERR__TRANSPORT;
    /* Until the coordinator is known, nothing has been asked of it. */
    if (*coordinator_of(writer) && writer->api != WEIR_API_INIT_PRODUCER)
        writer->sender.has_doubt |= weir_kafka_is_unclear(code);
    if (reply && !code)
        take_success(writer, reply);
    else if (weir_kafka_is_transient(code))
        try_again(writer, code);
    else
        weir_sender_fail(&writer->sender, code, topic);
}

/* ---- Requests ---- */

static weir_api next_request(const weir_native_writer *writer) {
    const weir_sender *sender = &writer->sender;
    if (weir_sender_has_failed(sender) || (writer->goal && writer->has_reached_goal))
        return NO_REQUEST;
    if (sender->producer.id < 0)
        return writer->goal || sender->closed_count ? WEIR_API_INIT_PRODUCER : NO_REQUEST;
    if (sender->needs_enrolment) return WEIR_API_ADD_PARTITIONS;
    if (writer->goal == WEIR_GOAL_OFFSETS && writer->offsets)
        return writer->has_group ? WEIR_API_COMMIT_OFFSETS : WEIR_API_ADD_OFFSETS;
    return writer->goal >= WEIR_GOAL_COMMIT ? WEIR_API_END_TRANSACTION : NO_REQUEST;
}

static void write_request(weir_native_writer *writer, weir_buf *out) {
    const weir_client_setup *setup = writer->setup;
    bool is_init = writer->api == WEIR_API_INIT_PRODUCER;
    const weir_transactional_id id = {setup->transactional ? setup->worker_id : NULL,
                                      is_init ? writer->predecessor : writer->sender.producer};
    writer->listed_count = 0;
    if (is_init) {
        weir_request_init_producer(out, &id,
                                   (int32_t)writer->network->context.config.transaction_ms);
    } else if (writer->api == WEIR_API_ADD_PARTITIONS) {
        weir_request_list list = weir_request_add_partitions(out, &id);
        writer->listed_count = weir_sender_list_unenrolled(&writer->sender, &list);
    } else if (writer->api == WEIR_API_ADD_OFFSETS) {
        weir_request_add_offsets(out, &id, setup->group);
    } else if (writer->api == WEIR_API_COMMIT_OFFSETS) {
        writer->listed_count = weir_request_commit_offsets(out, &id, writer->member,
                                                           writer->offsets, writer->offset_count);
    } else {
        assert(writer->sender.held_bytes == 0 && writer->sender.in_flight_count == 0); /* T1 */
        weir_request_end_transaction(out, &id, writer->goal == WEIR_GOAL_COMMIT);
    }
}

/* A producer without transactions has no coordinator, and gets its id from any broker. */
static void send_next_request(weir_native_writer *writer) {
    const weir_client_setup *setup = writer->setup;
    weir_api api = next_request(writer);
    if (api == NO_REQUEST) return;
    writer->api = api;
    weir_broker *coordinator = *coordinator_of(writer);
    weir_channel *channel =
        coordinator ? &coordinator->channels[WEIR_USE_CONTROL] : weir_network_any(writer->network);
    if (!channel) return;
    if (coordinator && !weir_channel_prepare(channel)) {
        if (weir_channel_is_down(channel)) try_again(writer, RD_KAFKA_RESP_ERR__TRANSPORT);
        return;
    }
    if (coordinator || !setup->transactional) {
        write_request(writer, weir_channel_begin(channel, api));
    } else {
        bool is_group = api == WEIR_API_COMMIT_OFFSETS;
        weir_request_find_coordinator(weir_channel_begin(channel, WEIR_API_FIND_COORDINATOR),
                                      is_group ? setup->group : setup->worker_id, is_group);
    }
    writer->request = weir_channel_send(channel, 0, take_reply, writer);
}

void weir_native_writer_poll(weir_native_writer *writer) {
    weir_sender_send(&writer->sender);
    if (!writer->request && writer->network->context.now_ms >= writer->retry_ms)
        send_next_request(writer);
}

/* ---- Waiting, and outcomes ---- */

static bool is_broken(const weir_native_writer *writer) {
    return writer->network->context.status != WEIR_OK || writer->network->context.missing_api;
}

/* Returns false if the condition still does not hold after CALL_MS. */
static bool await(weir_native_writer *writer, bool (*holds)(const weir_native_writer *)) {
    weir_channel_context *context = &writer->network->context;
    if (holds(writer)) return true;
    weir_network_serve(writer->network, 0);
    for (int64_t until_ms = context->now_ms + CALL_MS;;) {
        weir_native_writer_poll(writer);
        if (holds(writer)) return true;
        if (context->now_ms >= until_ms || is_broken(writer)) return false;
        int64_t pause_ms = writer->retry_ms - context->now_ms;
        weir_network_serve(writer->network, pause_ms > 0 ? weir_min(pause_ms, TICK_MS) : TICK_MS);
    }
}

static bool is_settled(const weir_native_writer *writer) {
    return writer->sender.held_bytes == 0 && writer->sender.in_flight_count == 0;
}

static bool is_quiet(const weir_native_writer *writer) {
    return is_settled(writer) && !writer->request;
}

static bool has_room(const weir_native_writer *writer) {
    return writer->sender.held_bytes <= writer->sender.most_held_bytes / 2;
}

static bool has_final_answer(const weir_native_writer *writer) {
    return writer->has_reached_goal || weir_sender_has_failed(&writer->sender);
}

/* DONE if nothing has gone wrong so far. */
static weir_outcome judge(weir_native_writer *writer, weir_error **error) {
    const weir_send_failure *failure = &writer->sender.failure;
    if (weir_network_check(writer->network, error) != WEIR_OK) return WEIR_OUTCOME_STOP;
    if (writer->network->context.missing_api) {
        (void)snprintf(writer->reason, sizeof writer->reason, "%s",
                       writer->network->context.trouble);
        return WEIR_OUTCOME_FATAL;
    }
    if (failure->refusal.count) {
        (void)snprintf(writer->reason, sizeof writer->reason, "topic '%s' refused a record (%s)",
                       failure->refusal.topic, failure->refusal.answer);
        return WEIR_OUTCOME_REFUSED;
    }
    if (!failure->code) return WEIR_OUTCOME_DONE;
    const char *answer = rd_kafka_err2str(failure->code);
    if (failure->topic)
        (void)snprintf(writer->reason, sizeof writer->reason,
                       "a record for topic '%s' was not delivered: %s", failure->topic, answer);
    else
        (void)snprintf(writer->reason, sizeof writer->reason, "%s", answer);
    if (weir_kafka_is_permanent(failure->code))
        return weir_kafka_stop(writer->setup, failure->code, failure->topic, writer->reason, error);
    return weir_kafka_is_fenced(failure->code) ? WEIR_OUTCOME_FATAL : WEIR_OUTCOME_ABORT;
}

/* For a call that has not finished. `what` is what Kafka has not done. */
static weir_outcome ask_to_retry(weir_native_writer *writer, const char *what, weir_error **error) {
    if (is_broken(writer)) return judge(writer, error);
    bool has_answered = writer->obstacle && writer->obstacle != RD_KAFKA_RESP_ERR__TRANSPORT;
    const char *why =
        has_answered ? rd_kafka_err2str(writer->obstacle) : writer->network->context.trouble;
    (void)snprintf(writer->reason, sizeof writer->reason, "it has not %.300s%s%.400s%s", what,
                   *why ? " (" : "", why, *why ? ")" : "");
    return WEIR_OUTCOME_RETRY;
}

static void set_goal(weir_native_writer *writer, weir_writer_goal goal) {
    writer->goal = goal;
    writer->has_reached_goal = false;
    writer->goal_ms = weir_steady_ms();
}

/* If the coordinator refuses to end a transaction, nobody knows how it has ended. A new producer
 * settles that. */
static weir_outcome pursue(weir_native_writer *writer, const char *what, weir_error **error) {
    weir_writer_goal goal = writer->goal;
    if (!await(writer, has_final_answer) && !is_broken(writer))
        return ask_to_retry(writer, what, error);
    writer->goal = WEIR_GOAL_NONE;
    weir_outcome outcome = judge(writer, error);
    return outcome == WEIR_OUTCOME_ABORT && goal != WEIR_GOAL_OFFSETS ? WEIR_OUTCOME_FATAL
                                                                      : outcome;
}

static weir_outcome run_out_of_memory(weir_native_writer *writer, weir_error **error) {
    weir_channel_fail_memory(&writer->network->context);
    weir_sender_fail(&writer->sender, RD_KAFKA_RESP_ERR__CRIT_SYS_RESOURCE, NULL);
    return judge(writer, error);
}

/* ---- The worker's calls ---- */

static void forget_producer(weir_native_writer *writer, weir_producer_id predecessor) {
    writer->predecessor = predecessor;
    weir_sender_restart(&writer->sender);
    writer->request = 0;
    writer->is_open = writer->has_group = false;
}

weir_outcome weir_native_writer_start(weir_native_writer *writer, weir_error **error) {
    if (writer->goal != WEIR_GOAL_PRODUCER_ID) {
        forget_producer(writer, WEIR_NO_PRODUCER_ID);
        weir_sender_begin(&writer->sender);
        set_goal(writer, WEIR_GOAL_PRODUCER_ID);
    }
    return pursue(
        writer,
        "started the producer's transactions. A cluster of fewer than three brokers needs "
        "transaction.state.log.replication.factor and transaction.state.log.min.isr lowered",
        error);
}

weir_outcome weir_native_writer_begin(weir_native_writer *writer, weir_error **error) {
    assert(!writer->is_open);
    weir_sender *sender = &writer->sender;
    if (sender->producer.id >= 0 && (sender->has_doubt || sender->has_given_up)) /* T2 */
        forget_producer(writer,
                        writer->setup->transactional ? sender->producer : WEIR_NO_PRODUCER_ID);
    weir_sender_begin(sender);
    writer->network->context.trouble[0] = '\0';
    return judge(writer, error);
}

/* Batches time out, so this ends. */
static weir_status wait_for_room(weir_native_writer *writer) {
    WEIR_TRY(weir_sender_close_batches(&writer->sender));
    while (!await(writer, has_room) && !is_broken(writer)) continue;
    return WEIR_OK;
}

weir_outcome weir_native_writer_produce(weir_native_writer *writer, const weir_message *messages,
                                        size_t count, weir_error **error) {
    weir_sender *sender = &writer->sender;
    int64_t wall_ms = weir_wall_clock_ms();
    size_t closed_count = sender->closed_count;
    for (size_t i = 0; i < count && !weir_sender_has_failed(sender) && !is_broken(writer); i++)
        if (weir_sender_add(sender, &messages[i], wall_ms) != WEIR_OK ||
            (sender->held_bytes > sender->most_held_bytes && wait_for_room(writer) != WEIR_OK))
            return run_out_of_memory(writer, error);
    if (sender->closed_count != closed_count) {
        weir_network_serve(writer->network, 0);
        weir_native_writer_poll(writer);
    }
    return judge(writer, error);
}

weir_outcome weir_native_writer_flush(weir_native_writer *writer, weir_error **error) {
    if (weir_sender_close_batches(&writer->sender) != WEIR_OK)
        return run_out_of_memory(writer, error);
    if (await(writer, is_settled)) return judge(writer, error);
    return ask_to_retry(writer, "acknowledged the records that were sent", error);
}

weir_outcome weir_native_writer_send_offsets(weir_native_writer *writer,
                                             const weir_group_identity *member,
                                             const weir_partition_offset *offsets, size_t count,
                                             weir_error **error) {
    assert(writer->setup->transactional && count > 0);
    if (writer->goal != WEIR_GOAL_OFFSETS) set_goal(writer, WEIR_GOAL_OFFSETS);
    /* A broker may take offsets that come without a generation, and check nothing. */
    if (member->generation < 0 || !member->member_id[0])
        weir_sender_fail(&writer->sender, RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID, NULL);
    if (weir_steady_ms() - writer->goal_ms > writer->network->context.config.transaction_ms)
        weir_sender_fail(&writer->sender, RD_KAFKA_RESP_ERR__TIMED_OUT, NULL);
    writer->member = member;
    writer->offsets = offsets;
    writer->offset_count = count;
    weir_outcome outcome = pursue(writer, "taken the offsets", error);
    writer->offsets = NULL;
    return outcome;
}

weir_outcome weir_native_writer_commit(weir_native_writer *writer, weir_error **error) {
    if (writer->goal != WEIR_GOAL_COMMIT) {
        weir_outcome outcome = weir_native_writer_flush(writer, error);
        if (outcome != WEIR_OUTCOME_DONE || !writer->is_open) return outcome;
        set_goal(writer, WEIR_GOAL_COMMIT);
    }
    return pursue(writer, "confirmed the commit", error);
}

weir_outcome weir_native_writer_abort(weir_native_writer *writer, weir_error **error) {
    weir_sender *sender = &writer->sender;
    /* A caller may give up on a commit, which can still succeed. */
    if (writer->goal == WEIR_GOAL_COMMIT) return WEIR_OUTCOME_FATAL;
    if (writer->goal != WEIR_GOAL_ABORT) {
        writer->goal = WEIR_GOAL_NONE;
        weir_sender_fail(sender, RD_KAFKA_RESP_ERR__PURGE_QUEUE, NULL);
        if (!await(writer, is_quiet))
            return ask_to_retry(writer, "answered the transaction's requests", error);
        sender->failure.refusal.count = 0;
        if (weir_kafka_is_fenced(sender->failure.code)) return judge(writer, error);
        if (sender->has_doubt && writer->setup->transactional) { /* T3 */
            (void)snprintf(writer->reason, sizeof writer->reason,
                           "a request of the failed transaction got no clear answer");
            return WEIR_OUTCOME_FATAL;
        }
        sender->failure = (weir_send_failure){0};
        if (!writer->is_open) return judge(writer, error);
        set_goal(writer, WEIR_GOAL_ABORT);
    }
    return pursue(writer, "confirmed the abort", error);
}
