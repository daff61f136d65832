/* A worker's client. Its group member is always a handle of librdkafka. Records are read and
 * written either by the native client (native/), or as a fallback by three more handles: a
 * consumer, a transactional producer, and a producer for reports. Inputs are not read by the
 * member's handle, because librdkafka drops all that a member has prefetched at every rebalance.
 * Only the worker's thread uses a client. */
#ifndef WEIR_KAFKA_CLIENT_H
#define WEIR_KAFKA_CLIENT_H
#include "kafka/consumer.h"
#include <stdio.h>

/* The messages for one partition that the broker has not yet acknowledged, and where the others
 * end. */
typedef struct weir_unacked {
    size_t count;
    size_t bytes;
    int64_t delivered; /* one past the last offset that this transaction wrote; else 0 */
} weir_unacked;

typedef struct weir_producer_topic {
    rd_kafka_topic_t *topic; /* NULL while the producer is closed */
    weir_unacked *unacked;   /* by partition */
} weir_producer_topic;

typedef struct weir_kafka_client {
    weir_client client;
    weir_client_ops ops;
    const weir_client_setup *setup;
    weir_kafka_shared *shared;
    weir_arena arena;
    char reason[WEIR_KAFKA_TEXT_SIZE];

    weir_rdkafka_handle member;
    rd_kafka_queue_t *member_queue;
    rd_kafka_consumer_group_metadata_t *group;
    weir_rebalance event; /* until the worker finishes the rebalance */
    int32_t *event_partitions;
    bool has_subscribed;
    bool was_assigned;
    bool is_closing;

    struct weir_native_parts *native; /* NULL on the fallback, which has all the fields below */

    weir_consumer consumer;

    weir_rdkafka_handle producer;
    weir_producer_topic *producer_topics; /* by topic index */
    weir_unacked batch;                   /* the count or bytes that fill a batch */
    size_t overfull_count;                /* partitions with a whole batch or more unacknowledged */
    bool needs_new_producer;              /* this one has been initialised, or has died trying */
    rd_kafka_resp_err_t undelivered;      /* the gravest failure in this transaction */
    char undelivered_topic[WEIR_ID_SIZE];
    weir_refusal refusal; /* its count is 0 if this transaction has had none */
    int32_t refused_partition;

    weir_rdkafka_handle report_producer;
    bool is_report_denied;
} weir_kafka_client;

weir_status weir_kafka_client_new(weir_kafka_shared *shared, const weir_client_setup *setup,
                                  weir_client **client, weir_error **error);

/* Keeps `text` for the `last_failure` operation. */
static inline void weir_client_note_failure(weir_kafka_client *client, const char *text) {
    (void)snprintf(client->reason, sizeof client->reason, "%s", text);
    weir_kafka_redact(client->shared, client->reason);
}

/* The functions below that take a `weir_client *` are operations of weir_client_ops. */

/* ---- member.c ---- */

weir_status weir_member_open(weir_kafka_client *client, weir_error **error);
void weir_member_close(weir_kafka_client *client);
/* Serves the member's queue, which leaves any rebalance in `client->event`. */
weir_status weir_member_poll(weir_kafka_client *client, weir_error **error);
/* Makes `*event` WEIR_REBALANCE_BROKEN if librdkafka has given up on the member. */
weir_status weir_member_check(weir_kafka_client *client, weir_rebalance *event, weir_error **error);
weir_status weir_member_subscribe(weir_client *base, weir_error **error);
void weir_member_unsubscribe(weir_client *base);
void weir_member_finish_rebalance(weir_client *base);
void weir_member_get_membership(weir_client *base, weir_membership *membership);
weir_status weir_member_snapshot_group_metadata(weir_client *base, weir_error **error);
/* Commits offsets without a transaction. */
weir_outcome weir_member_commit(weir_kafka_client *client, const weir_partition_offset *offsets,
                                size_t count, weir_error **error);

/* ---- native_client.c ---- */

/* Close it even if this fails. */
weir_status weir_native_open(weir_kafka_client *client, weir_error **error);
void weir_native_close(weir_kafka_client *client);
/* Replaces the operations that read and write, except for `init_producer`. */
void weir_native_set_ops(weir_client_ops *ops);
weir_outcome weir_native_init_producer(weir_client *base, weir_error **error);
weir_status weir_native_poll(weir_kafka_client *client, weir_error **error);
/* The name of a request that a broker has turned out to lack, or NULL. */
const char *weir_native_missing_api(const weir_kafka_client *client);
bool weir_native_has_fetchers(const weir_kafka_client *client);

/* ---- report_producer.c ---- */

weir_status weir_report_producer_send(weir_client *base, const weir_message *message,
                                      weir_error **error);

/* ---- producer.c ---- */

weir_status weir_producer_open(weir_kafka_client *client, weir_error **error);
void weir_producer_close(weir_kafka_client *client);
weir_outcome weir_producer_init(weir_client *base, weir_error **error);
weir_outcome weir_producer_begin(weir_client *base, weir_error **error);
weir_outcome weir_producer_produce(weir_client *base, const weir_message *messages, size_t count,
                                   weir_error **error);
weir_outcome weir_producer_flush(weir_client *base, weir_error **error);
void weir_producer_refusal(weir_client *base, weir_refusal *refusal);
int64_t weir_producer_delivered(weir_client *base, const weir_topic *topic, int32_t partition);
weir_outcome weir_producer_send_offsets(weir_client *base, const weir_partition_offset *offsets,
                                        size_t count, weir_error **error);
weir_outcome weir_producer_commit(weir_client *base, weir_error **error);
weir_outcome weir_producer_abort(weir_client *base, weir_error **error);
#endif
