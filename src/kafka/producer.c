/* A worker's producer and its transactions, on librdkafka. Much of this file turns librdkafka's
 * errors into a weir_outcome, which tells the worker whether to retry, abort, start a new producer
 * or stop.
 *
 * librdkafka has one batch in flight for each partition, and its thread spins while messages that
 * are due wait behind that batch. To avoid that, linger.ms is longer than a transaction lasts, so
 * only full batches leave by themselves, and a flush first waits until no partition has a full one
 * left. */
#include "base/error.h"
#include "base/times.h"
#include "kafka/client.h"
#include "kafka/failures.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    WAIT_MS = 1000,         /* for calls that carry on in the background */
    OFFSETS_WAIT_MS = 5000, /* this one starts again when it is repeated */
    OFFSETS_LIMIT_S = 7,
    ROOM_WAIT_MS = 5,
    FRAMING_BYTES = 256,
    DEFAULT_MESSAGE_BYTES = 1000000,
    LINGER_MS = 3000
};

/* ---- Judging failures ---- */

/* Keeps the first refusal of a transaction, and sums up the batch that it was for. */
static bool note_refusal(weir_kafka_client *client, rd_kafka_resp_err_t code, const char *topic,
                         int32_t partition, size_t bytes) {
    weir_refusal *refusal = &client->refusal;
    weir_refusal_cause cause = WEIR_REFUSED_RECORD;
    if (!weir_kafka_is_refusal(client->setup, code, topic, &cause)) return false;
    if (refusal->count == 0) {
        *refusal = (weir_refusal){.cause = cause, .answer = rd_kafka_err2str(code)};
        (void)snprintf(refusal->topic, sizeof refusal->topic, "%s", topic);
        client->refused_partition = partition;
    } else if (partition != client->refused_partition || strcmp(topic, refusal->topic) != 0) {
        return true;
    }
    refusal->count++;
    refusal->bytes += bytes;
    return true;
}

static weir_outcome report_refusal(weir_kafka_client *client) {
    (void)snprintf(client->reason, sizeof client->reason, "topic '%s' refused a record (%s)",
                   client->refusal.topic, client->refusal.answer);
    return WEIR_OUTCOME_REFUSED;
}

void weir_producer_refusal(weir_client *base, weir_refusal *refusal) {
    *refusal = ((weir_kafka_client *)base)->refusal;
}

/* Handles a permanent failure. It stops the worker, unless it concerns a topic whose name a sink
 * computed from a record, in which case only that record is refused. `topic` is NULL if it is not
 * known which. */
static weir_outcome stop(weir_kafka_client *client, rd_kafka_resp_err_t code, const char *topic,
                         weir_error **error) {
    char denied[WEIR_ID_SIZE];
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED &&
        weir_rdkafka_denied_topic(&client->producer, denied, sizeof denied))
        topic = denied;
    if (topic && note_refusal(client, code, topic, -1, 0)) return report_refusal(client);
    return weir_kafka_stop(client->setup, code, topic, client->reason, error);
}

/* Gives DONE unless the producer is dead. */
static weir_outcome check_health(weir_kafka_client *client, weir_error **error) {
    if (weir_rdkafka_check(&client->producer, error) != WEIR_OK) return WEIR_OUTCOME_STOP;
    char why[WEIR_KAFKA_TEXT_SIZE];
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(client->producer.rk, why, sizeof why);
    if (!code) return WEIR_OUTCOME_DONE;
    weir_client_note_failure(client, why);
    return weir_kafka_is_permanent(code) ? stop(client, code, NULL, error) : WEIR_OUTCOME_FATAL;
}

/* Turns `failure` into an outcome, and frees it. The order of the tests matters, since an error may
 * have several flags. */
static weir_outcome judge(weir_kafka_client *client, rd_kafka_error_t *failure,
                          weir_error **error) {
    if (!failure) return WEIR_OUTCOME_DONE;
    rd_kafka_resp_err_t code = rd_kafka_error_code(failure);
    weir_outcome outcome = WEIR_OUTCOME_STOP;
    if (rd_kafka_error_is_fatal(failure))
        outcome = WEIR_OUTCOME_FATAL;
    else if (rd_kafka_error_txn_requires_abort(failure))
        outcome = WEIR_OUTCOME_ABORT;
    else if (rd_kafka_error_is_retriable(failure))
        outcome = WEIR_OUTCOME_RETRY;
    weir_client_note_failure(client, rd_kafka_error_string(failure));
    rd_kafka_error_destroy(failure);

    rd_kafka_poll(client->producer.rk, 0);
    if (weir_kafka_is_permanent(code)) return stop(client, code, NULL, error);
    weir_outcome health = check_health(client, error);
    if (health != WEIR_OUTCOME_DONE) return health;
    if (outcome != WEIR_OUTCOME_STOP) return outcome;
    /* A wrong state is a fault of Weir's. Any other error without a flag leaves the transaction's
     * fate unknown, and a new producer settles that. */
    return code == RD_KAFKA_RESP_ERR__STATE ? stop(client, code, NULL, error) : WEIR_OUTCOME_FATAL;
}

/* ---- The handle ---- */

static void note_failure(weir_kafka_client *client, rd_kafka_resp_err_t code, const char *topic) {
    if (client->undelivered &&
        (weir_kafka_is_permanent(client->undelivered) || !weir_kafka_is_permanent(code)))
        return;
    client->undelivered = code;
    (void)snprintf(client->undelivered_topic, sizeof client->undelivered_topic, "%s", topic);
}

static bool is_overfull(const weir_kafka_client *client, const weir_unacked *unacked) {
    return unacked->count >= client->batch.count || unacked->bytes >= client->batch.bytes;
}

static void count_queued(weir_kafka_client *client, weir_unacked *unacked, size_t bytes) {
    client->overfull_count -= is_overfull(client, unacked);
    unacked->count++;
    unacked->bytes += bytes;
    client->overfull_count += is_overfull(client, unacked);
}

static void count_settled(weir_kafka_client *client, weir_unacked *unacked, size_t bytes) {
    client->overfull_count -= is_overfull(client, unacked);
    unacked->count--;
    unacked->bytes -= bytes;
    client->overfull_count += is_overfull(client, unacked);
}

static void take_delivery(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    weir_kafka_client *client = weir_rdkafka_owner(opaque);
    weir_unacked *unacked = message->_private;
    if (unacked) count_settled(client, unacked, message->key_len + message->len);
    if (WEIR_RARE(message->err)) {
        const char *topic = rd_kafka_topic_name(message->rkt);
        size_t bytes = message->key_len + message->len;
        if (note_refusal(client, message->err, topic, message->partition, bytes))
            rd_kafka_yield(rk);
        else
            note_failure(client, message->err, topic);
    } else if (unacked) {
        unacked->delivered = weir_max(unacked->delivered, message->offset + 1);
    }
}

static void prepare_producer(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, take_delivery);
}

static size_t setting_of(const weir_kafka_client *client, const char *name) {
    return (size_t)weir_conf_number(rd_kafka_conf(client->producer.rk), name);
}

/* librdkafka refuses a linger as long as a message may take. */
static int64_t linger_ms(const weir_kafka_shared *shared) {
    static const char *const limits[] = {"transaction.timeout.ms", "message.timeout.ms",
                                         "delivery.timeout.ms"};
    int64_t least_ms = LINGER_MS;
    for (size_t i = 0; i < WEIR_COUNT(limits); i++) {
        int64_t given_ms = weir_kafka_number(shared, limits[i], 0);
        if (given_ms > 0) least_ms = weir_min(least_ms, given_ms / 3);
    }
    return least_ms;
}

/* No wait outlasts the transaction that it is part of, and librdkafka refuses a timeout that would,
 * although its own defaults are such. */
static void fit_timeouts(const weir_kafka_shared *shared, int64_t usual_ms, weir_tuning *tuning) {
    static const char *const names[] = {"socket.timeout.ms", "message.timeout.ms",
                                        "delivery.timeout.ms"};
    int64_t limit_ms = weir_kafka_number(shared, "transaction.timeout.ms", usual_ms);
    for (size_t i = 0; i < WEIR_COUNT(names); i++)
        if (weir_kafka_number(shared, names[i], 0) > limit_ms)
            weir_tune(tuning, true, names[i], "%lld", (long long)limit_ms);
}

weir_status weir_producer_open(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    int64_t timeout_ms = weir_kafka_usual_timeout_ms(client->shared);
    int64_t largest =
        weir_min(weir_max((int64_t)setup->max_message_bytes, DEFAULT_MESSAGE_BYTES) + FRAMING_BYTES,
                 1000000000);
    int64_t queue_bytes = weir_max((int64_t)setup->buffer_bytes / 16, 2 * largest);
    weir_tuning tuning = {0};
    if (setup->transactional) weir_tune(&tuning, true, "transactional.id", "%s", setup->worker_id);
    weir_tune(&tuning, false,
              setup->transactional ? "transaction.timeout.ms" : "message.timeout.ms", "%lld",
              (long long)timeout_ms);
    if (setup->transactional) fit_timeouts(client->shared, timeout_ms, &tuning);
    weir_tune(&tuning, true, "message.max.bytes", "%lld", (long long)largest);
    weir_tune(&tuning, false, "queue.buffering.max.kbytes", "%lld", (long long)queue_bytes / 1024);
    weir_tune(&tuning, false, "linger.ms", "%lld", (long long)linger_ms(client->shared));
    if (setup->max_batch_bytes <
        (size_t)weir_kafka_number(client->shared, "batch.size", DEFAULT_MESSAGE_BYTES))
        weir_tune(&tuning, true, "batch.size", "%zu", setup->max_batch_bytes);
    client->producer.owner = client;
    client->needs_new_producer = false;
    WEIR_TRY(weir_rdkafka_open(&client->producer, client->shared, WEIR_HANDLE_PRODUCER, &tuning,
                               prepare_producer, error));
    client->batch = (weir_unacked){.count = setting_of(client, "batch.num.messages"),
                                   .bytes = setting_of(client, "batch.size")};
    client->overfull_count = 0;
    for (size_t i = 0; i < setup->topic_count; i++) {
        memset(client->producer_topics[i].unacked, 0,
               (size_t)setup->topics[i].partition_count * sizeof(weir_unacked));
        client->producer_topics[i].topic =
            rd_kafka_topic_new(client->producer.rk, setup->topics[i].name, NULL);
        if (!client->producer_topics[i].topic) return weir_fail_memory(error);
    }
    return WEIR_OK;
}

void weir_producer_close(weir_kafka_client *client) {
    for (size_t i = 0; client->producer_topics && i < client->setup->topic_count; i++) {
        if (client->producer_topics[i].topic)
            rd_kafka_topic_destroy(client->producer_topics[i].topic);
        client->producer_topics[i].topic = NULL;
    }
    weir_rdkafka_close(&client->producer);
}

/* A topic that is new to a handle otherwise costs up to a second when it is first used. */
static void learn_topics(rd_kafka_t *rk) {
    const struct rd_kafka_metadata *metadata = NULL;
    if (!rd_kafka_metadata(rk, 0, NULL, &metadata, WAIT_MS)) rd_kafka_metadata_destroy(metadata);
}

weir_outcome weir_producer_init(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->needs_new_producer) {
        weir_producer_close(client);
        if (weir_producer_open(client, error) != WEIR_OK) return WEIR_OUTCOME_STOP;
    }
    learn_topics(client->producer.rk);
    /* From 2.10 on, the first answer ends the connection that it came by. Without a new one,
     * starting the transactions waits for half a second. */
    if (client->setup->transactional) learn_topics(client->producer.rk);
    weir_outcome outcome = WEIR_OUTCOME_DONE;
    if (client->setup->transactional)
        outcome = judge(client, rd_kafka_init_transactions(client->producer.rk, WAIT_MS), error);
    client->needs_new_producer = outcome != WEIR_OUTCOME_RETRY;
    if (outcome == WEIR_OUTCOME_DONE) learn_topics(client->consumer.handles[0].handle.rk);
    if (outcome == WEIR_OUTCOME_RETRY)
        weir_client_note_failure(
            client, "it has not started the producer's transactions. A cluster of fewer "
                    "than three brokers needs transaction.state.log.replication.factor "
                    "and transaction.state.log.min.isr lowered");
    return outcome;
}

/* ---- Messages ---- */

/* librdkafka takes a timestamp of 0 to mean "now". That is right for Weir's own topics, whose
 * event times travel in the values, but a result must not leap ahead by decades. */
static int64_t timestamp_of(weir_kafka_shared *shared, const weir_message *message) {
    if (message->topic->role > WEIR_ROLE_SINK) return 0;
    if (!WEIR_RARE(message->timestamp_ms == 0)) return message->timestamp_ms;
    if (!atomic_exchange(&shared->has_warned_of_zero_time, true))
        weir_kafka_log(shared, WEIR_LOG_WARNING, "zero timestamp",
                       "results with timestamp 0 are written to topic '%s' with timestamp 1, since "
                       "librdkafka cannot write 0",
                       message->topic->name);
    return 1;
}

static rd_kafka_headers_t *unpack_headers(weir_bytes packed) {
    rd_kafka_headers_t *headers = rd_kafka_headers_new(8);
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&packed, &name, &value))
        rd_kafka_header_add(headers, (const char *)name.data, (ssize_t)name.size, value.data,
                            (ssize_t)value.size);
    return headers;
}

static rd_kafka_resp_err_t produce_one(weir_kafka_client *client, const weir_message *message) {
    const weir_topic *topic = message->topic;
    const weir_producer_topic *known =
        topic->index == SIZE_MAX ? NULL : &client->producer_topics[topic->index];
    rd_kafka_topic_t *target =
        known ? known->topic : rd_kafka_topic_new(client->producer.rk, topic->name, NULL);
    if (!target) return rd_kafka_last_error();
    weir_unacked *unacked = known ? &known->unacked[message->partition] : NULL;
    rd_kafka_headers_t *headers = message->headers.size ? unpack_headers(message->headers) : NULL;
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->producer.rk, RD_KAFKA_V_RKT(target), RD_KAFKA_V_PARTITION(message->partition),
        RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_KEY(message->key.data, message->key.size),
        RD_KAFKA_V_VALUE((void *)message->value.data, message->value.size),
        RD_KAFKA_V_TIMESTAMP(timestamp_of(client->shared, message)), RD_KAFKA_V_OPAQUE(unacked),
        RD_KAFKA_V_HEADERS(headers), RD_KAFKA_V_END);
    if (code && headers) rd_kafka_headers_destroy(headers);
    if (!code && unacked) count_queued(client, unacked, message->key.size + message->value.size);
    if (!known) rd_kafka_topic_destroy(target);
    return code;
}

/* Waits for full batches to be settled, or if there are none for all messages. */
static void send_some(weir_kafka_client *client) {
    if (client->overfull_count)
        rd_kafka_poll(client->producer.rk, ROOM_WAIT_MS);
    else
        rd_kafka_flush(client->producer.rk, WAIT_MS);
}

/* Waits until every message is delivered or has failed, and returns false if that takes too long.
 * Those behind a refused batch are purged, since librdkafka would keep them until they time out. */
static bool settle(weir_kafka_client *client) {
    rd_kafka_t *rk = client->producer.rk;
    if (client->refusal.count == 0 && !rd_kafka_flush(rk, WAIT_MS)) return true;
    for (int64_t until_ms = weir_steady_ms() + WAIT_MS;
         client->refusal.count && weir_steady_ms() < until_ms;) {
        rd_kafka_purge(rk, RD_KAFKA_PURGE_F_QUEUE);
        if (!rd_kafka_flush(rk, ROOM_WAIT_MS)) return true;
    }
    return false;
}

/* Finds out why the open transaction has failed, by trying to begin another. That changes nothing,
 * but librdkafka answers with the cause. */
static weir_outcome ask_why(weir_kafka_client *client, weir_error **error) {
    rd_kafka_error_t *failure = rd_kafka_begin_transaction(client->producer.rk);
    if (failure && rd_kafka_error_txn_requires_abort(failure)) return judge(client, failure, error);
    if (failure) rd_kafka_error_destroy(failure);
    return WEIR_OUTCOME_DONE;
}

/* DONE if every message so far has been or may yet be delivered. */
static weir_outcome check_deliveries(weir_kafka_client *client, weir_error **error) {
    if (client->refusal.count) return report_refusal(client);
    if (weir_kafka_is_permanent(client->undelivered))
        return stop(client, client->undelivered, client->undelivered_topic, error);
    weir_outcome health = check_health(client, error);
    if (health != WEIR_OUTCOME_DONE || !client->undelivered) return health;
    /* Messages are purged once the transaction has failed, and only a call on it says why. */
    if (client->setup->transactional) {
        weir_outcome cause = ask_why(client, error);
        if (cause != WEIR_OUTCOME_DONE) return cause;
    }
    (void)snprintf(client->reason, sizeof client->reason,
                   "a record for topic '%s' was not delivered: %s", client->undelivered_topic,
                   rd_kafka_err2name(client->undelivered));
    return WEIR_OUTCOME_ABORT;
}

weir_outcome weir_producer_produce(weir_client *base, const weir_message *messages, size_t count,
                                   weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t code = produce_one(client, &messages[i]);
        /* This ends, since queued messages time out. */
        while (WEIR_RARE(code == RD_KAFKA_RESP_ERR__QUEUE_FULL) && client->refusal.count == 0 &&
               rd_kafka_outq_len(client->producer.rk) > 0) {
            send_some(client);
            code = produce_one(client, &messages[i]);
        }
        if (!WEIR_RARE(code)) continue;
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) code = produce_one(client, &messages[i]);
        if (!code) continue;
        if (code == RD_KAFKA_RESP_ERR__QUEUE_FULL) code = RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE;
        /* If the transaction has failed, the reports that are still to come say why. */
        settle(client);
        const weir_message *message = &messages[i];
        size_t bytes = message->key.size + message->value.size;
        if (client->refusal.count == 0 &&
            !note_refusal(client, code, message->topic->name, message->partition, bytes))
            note_failure(client, code, message->topic->name);
        return check_deliveries(client, error);
    }
    return WEIR_OUTCOME_DONE;
}

weir_outcome weir_producer_flush(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    int64_t until_ms = client->overfull_count ? weir_steady_ms() + WAIT_MS : 0;
    while (client->overfull_count && client->refusal.count == 0 && weir_steady_ms() < until_ms)
        send_some(client);
    if (settle(client)) return check_deliveries(client, error);
    weir_client_note_failure(client, "it has not acknowledged the records that were sent");
    weir_outcome health = check_health(client, error);
    return health == WEIR_OUTCOME_DONE ? WEIR_OUTCOME_RETRY : health;
}

int64_t weir_producer_delivered(weir_client *base, const weir_topic *topic, int32_t partition) {
    int64_t end =
        ((weir_kafka_client *)base)->producer_topics[topic->index].unacked[partition].delivered;
    return end > 0 ? end : WEIR_NO_OFFSET;
}

/* ---- Transactions ---- */

weir_outcome weir_producer_begin(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    const weir_client_setup *setup = client->setup;
    client->undelivered = RD_KAFKA_RESP_ERR_NO_ERROR;
    client->refusal.count = 0;
    for (size_t i = 0; i < setup->topic_count; i++)
        for (int32_t partition = 0; partition < setup->topics[i].partition_count; partition++)
            client->producer_topics[i].unacked[partition].delivered = 0;
    if (!setup->transactional) return check_health(client, error);
    return judge(client, rd_kafka_begin_transaction(client->producer.rk), error);
}

typedef struct offsets_call {
    rd_kafka_t *rk;
    rd_kafka_topic_partition_list_t *list;
    rd_kafka_consumer_group_metadata_t *group;
    rd_kafka_error_t *failure;
} offsets_call;

static void send_offsets(void *user) {
    offsets_call *o = user;
    o->failure = rd_kafka_send_offsets_to_transaction(o->rk, o->list, o->group, OFFSETS_WAIT_MS);
}

static void free_offsets_call(void *user) {
    offsets_call *o = user;
    rd_kafka_topic_partition_list_destroy(o->list);
    if (o->group) rd_kafka_consumer_group_metadata_destroy(o->group);
    if (o->failure) rd_kafka_error_destroy(o->failure);
    free(o);
}

/* Once the group's coordinator has died, librdkafka 2.14 can wait here for ever, whatever timeout
 * it is given. The next producer fences the one that is left waiting. */
static weir_outcome add_to_transaction(weir_kafka_client *client,
                                       const weir_partition_offset *offsets, size_t count,
                                       weir_error **error) {
    offsets_call *o = malloc(sizeof *o);
    if (!o) {
        weir_fail_memory(error);
        return WEIR_OUTCOME_STOP;
    }
    assert(client->group); /* without the group's metadata the broker could not fence the commit */
    *o =
        (offsets_call){client->producer.rk, weir_rdkafka_list(offsets, count), client->group, NULL};
    if (!weir_rdkafka_run(&client->producer,
                          &(weir_blocking_call){send_offsets, free_offsets_call, o},
                          OFFSETS_LIMIT_S)) {
        client->group = NULL;
        weir_client_note_failure(client, "librdkafka did not return from sending offsets");
        return WEIR_OUTCOME_FATAL;
    }
    rd_kafka_error_t *failure = o->failure;
    o->failure = NULL;
    o->group = NULL;
    free_offsets_call(o);
    return judge(client, failure, error);
}

weir_outcome weir_producer_send_offsets(weir_client *base, const weir_partition_offset *offsets,
                                        size_t count, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    return client->setup->transactional ? add_to_transaction(client, offsets, count, error)
                                        : weir_member_commit(client, offsets, count, error);
}

weir_outcome weir_producer_commit(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (!client->setup->transactional) return WEIR_OUTCOME_DONE;
    return judge(client, rd_kafka_commit_transaction(client->producer.rk, WAIT_MS), error);
}

/* A refused batch has used up sequence numbers, and librdkafka does not reset them, so the broker
 * would refuse that partition's next batch too. The abort comes first all the same, since a new
 * producer that finds a transaction open waits for half a second. */
weir_outcome weir_producer_abort(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    weir_outcome outcome = WEIR_OUTCOME_DONE;
    if (client->setup->transactional && client->needs_new_producer)
        outcome = judge(client, rd_kafka_abort_transaction(client->producer.rk, WAIT_MS), error);
    if (outcome != WEIR_OUTCOME_DONE || client->refusal.count == 0) return outcome;
    return weir_producer_init(base, error);
}
