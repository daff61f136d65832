/* A worker's client: a member, readers and a producer. The member subscribes to the anchor and
 * fetches nothing. Inputs are read by handles of their own, since a rebalance drops all that a
 * member has prefetched. */
#ifndef WEIR_KAFKA_LINK_H
#define WEIR_KAFKA_LINK_H
#include "kafka/feeds.h"

/* What the producer has been given for one partition. */
typedef struct weir_backlog {
    size_t count; /* messages that are not yet settled */
    size_t bytes;
    int64_t delivered; /* one past the last offset since `begin`; else 0 */
} weir_backlog;

typedef struct weir_target {
    rd_kafka_topic_t *topic; /* the producer's; NULL until it is needed */
    weir_backlog *backlogs;  /* by partition */
} weir_target;

typedef struct weir_kafka_client {
    weir_client client;
    const weir_client_setup *setup;
    weir_kafka_shared *shared;
    weir_arena arena;
    char reason[WEIR_KAFKA_TEXT_SIZE];

    weir_handle member;
    rd_kafka_queue_t *member_queue;
    rd_kafka_consumer_group_metadata_t *group;
    weir_rebalance event; /* not yet answered */
    int32_t *event_partitions;
    bool has_subscribed;
    bool was_assigned;
    bool is_closing;

    weir_fetchers fetchers;

    weir_handle producer;
    weir_target *targets;            /* by topic index */
    weir_backlog batch;              /* the count or bytes that fill one */
    size_t overfull_count;           /* backlogs of a whole batch or more */
    bool is_spent;                   /* the producer has been initialised, or has died trying */
    rd_kafka_resp_err_t undelivered; /* the gravest failure in this transaction */
    char undelivered_topic[WEIR_ID_SIZE];
    weir_refusal refusal; /* its count is 0 if this transaction has had none */
    int32_t refused_partition;

    weir_handle poster;
    bool is_post_denied;
} weir_kafka_client;

weir_status weir_kafka_client_new(weir_kafka_shared *shared, const weir_client_setup *setup,
                                  weir_client **client, weir_error **error);
/* Wakes the worker whenever that queue stops being empty. */
void weir_client_wake_on(const weir_client_setup *setup, rd_kafka_queue_t *queue);
/* Notes why a call was not done. */
void weir_client_explain(weir_kafka_client *client, const char *text);

weir_status weir_poster_post(weir_client *base, const weir_message *message, weir_error **error);

/* ---- producer.c: its operations are those of weir_client_ops ---- */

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
