#include "kafka/native/sender.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/failures.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LEAST_HELD_BYTES = 2 << 20,
    REQUEST_BYTES = 1 << 20, /* the batch that passes this is a request's last */
    USUAL_MESSAGE_BYTES = 1000000,
    RETRY_MS = 20
};

struct weir_outgoing_batch {
    weir_outgoing_batch *next;
    weir_batch_builder builder;
    size_t plain_size;    /* what it counts for in `held_bytes` */
    size_t payload_bytes; /* of its keys and values */
    int64_t closed_ms;
    bool is_signed;
};

#define EACH_PARTITION(sender, topic, partition)                                                   \
    for (weir_outgoing_topic * (topic) = (sender)->topics; (topic); (topic) = (topic)->next)       \
        for (weir_outgoing_partition * (partition) = (topic)->partitions;                          \
             (partition) < (topic)->partitions + (topic)->leaders->partition_count; (partition)++)

static int32_t number_of(const weir_outgoing_topic *topic,
                         const weir_outgoing_partition *partition) {
    return (int32_t)(partition - topic->partitions);
}

/* ---- Batches ---- */

static weir_outgoing_batch *new_batch(weir_sender *sender) {
    weir_outgoing_batch *batch = sender->spares;
    if (!batch) return calloc(1, sizeof *batch);
    sender->spares = batch->next;
    sender->spare_bytes -= batch->builder.bytes.capacity;
    weir_batch_builder_reset(&batch->builder);
    *batch = (weir_outgoing_batch){.builder = batch->builder};
    return batch;
}

static void free_batch(weir_outgoing_batch *batch) {
    weir_buf_release(&batch->builder.bytes);
    free(batch);
}

static void recycle(weir_sender *sender, weir_outgoing_batch *batch) {
    sender->held_bytes -= batch->plain_size;
    if (sender->spare_bytes + batch->builder.bytes.capacity > sender->most_held_bytes) {
        free_batch(batch);
        return;
    }
    sender->spare_bytes += batch->builder.bytes.capacity;
    batch->next = sender->spares;
    sender->spares = batch;
}

static void drop_first(weir_sender *sender, weir_outgoing_partition *partition) {
    weir_outgoing_batch *first = partition->first;
    partition->first = first->next;
    sender->closed_count--;
    recycle(sender, first);
}

/* The requests in flight stay counted, so that the transaction does not end before they do. */
static void drop_batches(weir_sender *sender) {
    EACH_PARTITION (sender, topic, partition) {
        sender->has_given_up |= partition->first || partition->open;
        if (partition->open) recycle(sender, partition->open);
        partition->open = NULL;
        while (partition->first) drop_first(sender, partition);
    }
    sender->needs_enrolment = false;
}

static weir_status close_batch(weir_sender *sender, weir_outgoing_partition *partition) {
    weir_outgoing_batch *batch = partition->open;
    WEIR_TRY(weir_batch_builder_close(&batch->builder, &sender->compressor,
                                      sender->network->context.config.compression,
                                      &sender->scratch));
    batch->closed_ms = weir_steady_ms();
    partition->open = NULL;
    *(partition->first ? &partition->last->next : &partition->first) = batch;
    partition->last = batch;
    sender->closed_count++;
    sender->needs_enrolment |= partition->enrolment != WEIR_ENROLMENT_DONE;
    return WEIR_OK;
}

weir_status weir_sender_close_batches(weir_sender *sender) {
    EACH_PARTITION (sender, topic, partition)
        if (partition->open) WEIR_TRY(close_batch(sender, partition));
    return WEIR_OK;
}

/* ---- Failures ---- */

static int gravity_of(rd_kafka_resp_err_t code) {
    if (weir_kafka_is_permanent(code)) return 3;
    return weir_kafka_is_fenced(code) ? 2 : code != 0;
}

/* `count` and `bytes` describe the messages that the failure is about. */
static void note_failure(weir_sender *sender, rd_kafka_resp_err_t code, const char *topic,
                         size_t count, size_t bytes) {
    weir_send_failure *failure = &sender->failure;
    weir_refusal_cause cause = WEIR_REFUSED_RECORD;
    if (topic && weir_kafka_is_refusal(sender->setup, code, topic, &cause)) {
        if (failure->refusal.count) return;
        failure->refusal = (weir_refusal){
            .cause = cause, .answer = rd_kafka_err2str(code), .count = count, .bytes = bytes};
        (void)snprintf(failure->refusal.topic, sizeof failure->refusal.topic, "%s", topic);
    } else if (gravity_of(code) > gravity_of(failure->code)) {
        failure->code = code;
        failure->topic = topic;
    }
    drop_batches(sender); /* S5 */
}

void weir_sender_fail(weir_sender *sender, rd_kafka_resp_err_t code, const char *topic) {
    note_failure(sender, code, topic, 1, 0);
}

/* ---- Adding messages ---- */

/* Makes room for all of the topic's partitions. `known` is NULL if its name is new. */
static weir_outgoing_topic *widen(weir_sender *sender, weir_outgoing_topic *known,
                                  const weir_topic *topic) {
    weir_arena *arena = &sender->network->arena;
    weir_topic_leaders *leaders = weir_network_topic(sender->network, topic);
    weir_outgoing_partition *partitions =
        weir_arena_alloc(arena, (size_t)topic->partition_count, sizeof *partitions);
    weir_outgoing_topic *wide = known ? known : weir_arena_alloc(arena, 1, sizeof *wide);
    if (!leaders || !partitions || !wide) return NULL;
    if (known) {
        memcpy(partitions, known->partitions,
               (size_t)known->leaders->partition_count * sizeof *partitions);
    } else {
        wide->next = sender->topics;
        sender->topics = wide;
    }
    wide->leaders = leaders;
    wide->partitions = partitions;
    return wide;
}

/* A sink may name one of the layout's topics at run time, after it has got more partitions. */
static weir_outgoing_topic *find_topic(weir_sender *sender, const weir_topic *topic) {
    weir_outgoing_topic *found = sender->topics;
    while (found && strcmp(found->leaders->name, topic->name) != 0) found = found->next; /* S6 */
    if (!found || found->leaders->partition_count < topic->partition_count)
        found = widen(sender, found, topic);
    if (topic->index != SIZE_MAX) sender->topics_by_index[topic->index] = found;
    return found;
}

static bool has_room(const weir_sender *sender, const weir_outgoing_batch *batch, size_t size) {
    const weir_native_config *config = &sender->network->context.config;
    size += batch->plain_size;
    return size <= config->batch_bytes && size <= sender->setup->max_batch_bytes &&
           batch->builder.count < config->batch_count;
}

/* A broker hangs up on a request that is far too large, and would do so on every attempt. */
static bool is_too_large(const weir_sender *sender, const weir_message *message) {
    size_t size = message->key.size + message->value.size + message->headers.size;
    return size > USUAL_MESSAGE_BYTES && size > sender->setup->max_message_bytes &&
           size > message->topic->max_message_bytes;
}

weir_status weir_sender_add(weir_sender *sender, const weir_message *message, int64_t wall_ms) {
    const weir_topic *topic = message->topic;
    assert(message->partition >= 0 && message->partition < topic->partition_count);
    assert(!weir_sender_has_failed(sender)); /* S5 */
    weir_outgoing_topic *target =
        topic->index == SIZE_MAX ? NULL : sender->topics_by_index[topic->index];
    if (WEIR_RARE(!target)) target = find_topic(sender, topic);
    if (!target) return WEIR_NO_MEMORY;
    size_t payload_bytes = message->key.size + message->value.size;
    if (WEIR_RARE(is_too_large(sender, message))) {
        note_failure(sender, RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE, topic->name, 1, payload_bytes);
        return WEIR_OK;
    }
    weir_outgoing_partition *partition = &target->partitions[message->partition];
    if (partition->open && !has_room(sender, partition->open, weir_record_size_bound(message)))
        WEIR_TRY(close_batch(sender, partition));
    weir_outgoing_batch *batch = partition->open ? partition->open : new_batch(sender);
    if (!batch) return WEIR_NO_MEMORY;
    int64_t timestamp_ms = topic->role > WEIR_ROLE_SINK ? wall_ms : message->timestamp_ms;
    if (WEIR_RARE(weir_batch_builder_add(&batch->builder, message, timestamp_ms) != WEIR_OK)) {
        if (!partition->open) free_batch(batch);
        return WEIR_NO_MEMORY;
    }
    partition->open = batch;
    if (partition->enrolment == WEIR_ENROLMENT_NONE)
        partition->enrolment =
            sender->setup->transactional ? WEIR_ENROLMENT_NEEDED : WEIR_ENROLMENT_DONE;
    sender->held_bytes += batch->builder.bytes.size - batch->plain_size;
    batch->plain_size = batch->builder.bytes.size;
    batch->payload_bytes += payload_bytes;
    return WEIR_OK;
}

/* ---- Replies ---- */

static void resend_later(weir_sender *sender, weir_outgoing_partition *partition) {
    partition->must_resend = true;
    partition->retry_ms = sender->network->context.now_ms + RETRY_MS;
    weir_network_refresh(sender->network);
}

/* Takes the answer to the partition's oldest request. */
static void settle(weir_sender *sender, const weir_outgoing_topic *topic,
                   weir_outgoing_partition *partition, rd_kafka_resp_err_t code, int64_t offset) {
    memmove(partition->requests, partition->requests + 1,
            --partition->request_count * sizeof(uint64_t));
    sender->in_flight_count--;
    const weir_outgoing_batch *batch = partition->first; /* S2 */
    bool counts = batch && !partition->must_resend;
    sender->has_doubt |= weir_kafka_is_unclear(code);
    if (weir_kafka_is_fenced(code)) {
        weir_sender_fail(sender, code, NULL);
    } else if (counts && !code) {
        if (offset >= 0) partition->delivered = weir_time_add(offset, batch->builder.count);
        partition->is_known = true;
        drop_first(sender, partition);
    } else if (counts && weir_kafka_is_transient(code)) {
        resend_later(sender, partition);
    } else if (counts) {
        note_failure(sender, code, topic->leaders->name, (size_t)batch->builder.count,
                     batch->payload_bytes);
    }
    if (partition->request_count == 0) partition->must_resend = false;
}

static bool awaits(const weir_outgoing_partition *partition, uint64_t request) {
    return partition->request_count && partition->requests[0] == request;
}

static void take_reply(void *user, uint64_t request, weir_reply *reply) {
    weir_sender *sender = user;
    for (weir_partition_reply found; reply && weir_reply_next_partition(reply, &found);) {
        for (weir_outgoing_topic *topic = sender->topics; topic; topic = topic->next)
            if (found.partition >= 0 && found.partition < topic->leaders->partition_count &&
                awaits(&topic->partitions[found.partition], request) &&
                weir_reply_is_for(&found, topic->leaders->name, found.partition))
                settle(sender, topic, &topic->partitions[found.partition],
                       (rd_kafka_resp_err_t)found.code, found.offset);
    }
    EACH_PARTITION (sender, topic, partition)
        if (awaits(partition, request))
            settle(sender, topic, partition, RD_KAFKA_RESP_ERR__TRANSPORT, WEIR_NO_OFFSET);
}

/* ---- Sending ---- */

/* The partition's next batch, if nothing but its channel keeps that from being sent. */
static weir_outgoing_batch *next_batch(const weir_sender *sender,
                                       const weir_outgoing_partition *partition) {
    const weir_channel_context *context = &sender->network->context;
    size_t most = partition->is_known ? context->config.in_flight_count : 1; /* S1, S3 */
    if (partition->enrolment != WEIR_ENROLMENT_DONE || partition->must_resend ||
        partition->request_count >= most || context->now_ms < partition->retry_ms)
        return NULL;
    weir_outgoing_batch *batch = partition->first;
    for (size_t i = 0; i < partition->request_count && batch; i++) batch = batch->next;
    return batch;
}

static weir_channel *channel_if_due(weir_sender *sender, const weir_outgoing_topic *topic,
                                    const weir_outgoing_partition *partition) {
    if (!next_batch(sender, partition)) return NULL;
    weir_channel *channel = weir_network_leader(sender->network, topic->leaders,
                                                number_of(topic, partition), WEIR_USE_PRODUCE);
    return partition->request_count && channel != partition->channel ? NULL : channel; /* S2 */
}

static void sign(const weir_sender *sender, weir_outgoing_partition *partition,
                 weir_outgoing_batch *batch) {
    weir_batch_builder_sign(&batch->builder, sender->producer, partition->next_sequence,
                            sender->setup->transactional);
    uint32_t next = (uint32_t)partition->next_sequence + (uint32_t)batch->builder.count;
    partition->next_sequence = (int32_t)(next & INT32_MAX);
    batch->is_signed = true;
}

/* Sends one batch of each partition that is due on the channel. */
static void send_request(weir_sender *sender, weir_channel *channel) {
    const weir_channel_context *context = &sender->network->context;
    const weir_client_setup *setup = sender->setup;
    weir_buf *out = weir_channel_begin(channel, WEIR_API_PRODUCE);
    weir_request_list list =
        weir_request_produce(out, setup->transactional ? setup->worker_id : NULL, true,
                             (int32_t)context->config.replication_ms);
    EACH_PARTITION (sender, topic, partition) {
        if (out->size >= REQUEST_BYTES || channel_if_due(sender, topic, partition) != channel)
            continue;
        weir_outgoing_batch *batch = next_batch(sender, partition);
        if (!batch->is_signed) sign(sender, partition, batch);
        weir_request_produce_batch(&list, topic->leaders->name, number_of(topic, partition),
                                   weir_buf_bytes(&batch->builder.bytes));
        partition->channel = channel;
        partition->requests[partition->request_count++] = context->last_request;
        sender->in_flight_count++;
    }
    weir_channel_send(channel, context->config.delivery_ms, take_reply, sender);
}

/* Requests that are still in flight then are given up too, by closing their connections. */
static void give_up(weir_sender *sender, const char *topic_name) {
    weir_sender_fail(sender, RD_KAFKA_RESP_ERR__MSG_TIMED_OUT, topic_name);
    weir_network_refresh(sender->network);
    EACH_PARTITION (sender, topic, partition)
        if (partition->request_count) weir_channel_reset(partition->channel);
}

static void check_waiting(weir_sender *sender, weir_outgoing_topic *topic,
                          const weir_outgoing_batch *oldest) {
    const weir_channel_context *context = &sender->network->context;
    rd_kafka_resp_err_t code = (rd_kafka_resp_err_t)topic->leaders->code;
    if (weir_kafka_is_permanent(code)) {
        topic->leaders->code = 0; /* the next transaction asks again */
        weir_sender_fail(sender, code, topic->leaders->name);
    } else if (context->now_ms - oldest->closed_ms > context->config.delivery_ms) {
        give_up(sender, topic->leaders->name);
    }
}

void weir_sender_send(weir_sender *sender) {
    if (sender->closed_count == 0) return;
    size_t most_pending = sender->network->context.config.in_flight_count;
    EACH_PARTITION (sender, topic, partition) {
        if (partition->first) check_waiting(sender, topic, partition->first);
        for (weir_channel *channel;
             sender->producer.id >= 0 && (channel = channel_if_due(sender, topic, partition)) &&
             channel->pending_count < most_pending && weir_channel_prepare(channel);)
            send_request(sender, channel);
    }
}

/* ---- Transactions ---- */

size_t weir_sender_list_unenrolled(weir_sender *sender, weir_request_list *list) {
    size_t count = 0;
    EACH_PARTITION (sender, topic, partition) {
        if (partition->enrolment == WEIR_ENROLMENT_NONE ||
            partition->enrolment == WEIR_ENROLMENT_DONE)
            continue;
        partition->enrolment = WEIR_ENROLMENT_ASKED;
        weir_request_add_partition(list, topic->leaders->name, number_of(topic, partition));
        count++;
    }
    return count;
}

void weir_sender_note_enrolled(weir_sender *sender) {
    sender->needs_enrolment = false;
    EACH_PARTITION (sender, topic, partition) {
        if (partition->enrolment == WEIR_ENROLMENT_ASKED)
            partition->enrolment = WEIR_ENROLMENT_DONE;
        sender->needs_enrolment |= partition->first && partition->enrolment != WEIR_ENROLMENT_DONE;
    }
}

const char *weir_sender_topic_name(const weir_sender *sender, weir_bytes name) {
    for (const weir_outgoing_topic *topic = sender->topics; topic; topic = topic->next)
        if (weir_bytes_equal(name, weir_bytes_text(topic->leaders->name)))
            return topic->leaders->name;
    return NULL;
}

int64_t weir_sender_delivered(const weir_sender *sender, const weir_topic *topic,
                              int32_t partition) {
    const weir_outgoing_topic *target = sender->topics_by_index[topic->index];
    int64_t end = target ? target->partitions[partition].delivered : 0;
    return end > 0 ? end : WEIR_NO_OFFSET;
}

void weir_sender_begin(weir_sender *sender) {
    assert(sender->held_bytes == 0 && sender->in_flight_count == 0);
    sender->failure = (weir_send_failure){0};
    EACH_PARTITION (sender, topic, partition) {
        partition->enrolment = WEIR_ENROLMENT_NONE;
        partition->delivered = 0;
    }
}

void weir_sender_restart(weir_sender *sender) {
    drop_batches(sender);
    EACH_PARTITION (sender, topic, partition)
        *partition = (weir_outgoing_partition){.delivered = partition->delivered};
    sender->producer = WEIR_NO_PRODUCER_ID;
    sender->in_flight_count = 0;
    sender->has_given_up = sender->has_doubt = false;
}

weir_status weir_sender_init(weir_sender *sender, weir_network *network,
                             const weir_client_setup *setup, weir_error **error) {
    *sender = (weir_sender){
        .network = network,
        .setup = setup,
        .producer = WEIR_NO_PRODUCER_ID,
        .topics_by_index = weir_arena_alloc(&network->arena, setup->topic_count, sizeof(void *)),
        .most_held_bytes = (size_t)weir_max((int64_t)setup->buffer_bytes / 16, LEAST_HELD_BYTES)};
    if (!sender->topics_by_index) return weir_fail_memory(error);
    for (size_t i = 0; i < setup->topic_count; i++)
        if (!weir_network_topic(network, &setup->topics[i])) return weir_fail_memory(error);
    return WEIR_OK;
}

void weir_sender_release(weir_sender *sender) {
    drop_batches(sender);
    while (sender->spares) free_batch(new_batch(sender));
    weir_compressor_release(&sender->compressor);
    weir_buf_release(&sender->scratch);
}
