#include "kafka/client.h"

#include "base/error.h"
#include "kafka/choice.h"
#include <stdlib.h>

static weir_outcome init_producer(weir_client *base, weir_error **error);

static const char *last_failure(weir_client *base) {
    return ((weir_kafka_client *)base)->reason;
}

static weir_status poll_fallback(weir_kafka_client *client, weir_error **error) {
    if (client->producer.rk) rd_kafka_poll(client->producer.rk, 0);
    if (client->report_producer.rk) rd_kafka_poll(client->report_producer.rk, 0);
    WEIR_TRY(weir_consumer_poll(&client->consumer, error));
    WEIR_TRY(weir_rdkafka_check(&client->producer, error));
    return weir_rdkafka_check(&client->report_producer, error);
}

static weir_status poll_client(weir_client *base, weir_rebalance *event, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    WEIR_TRY(client->native ? weir_native_poll(client, error) : poll_fallback(client, error));
    WEIR_TRY(weir_member_poll(client, error));
    *event = client->event;
    const char *missing_api = client->native ? weir_native_missing_api(client) : NULL;
    if (!missing_api) return weir_member_check(client, event, error);
    weir_client_note_failure(client, "a broker lacks a request that the native client needs");
    *event = (weir_rebalance){.kind = WEIR_REBALANCE_BROKEN};
    return weir_choice_note_missing_api(client->shared, missing_api, error);
}

static void close_client(weir_client *base) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->group) rd_kafka_consumer_group_metadata_destroy(client->group);
    weir_member_close(client);
    weir_native_close(client);
    weir_consumer_close(&client->consumer);
    weir_producer_close(client);
    weir_rdkafka_close(&client->report_producer);
    weir_arena_release(&client->arena);
    free(client->event_partitions);
    free(client);
}

static const weir_client_ops fallback_ops = {.subscribe = weir_member_subscribe,
                                             .unsubscribe = weir_member_unsubscribe,
                                             .poll = poll_client,
                                             .finish_rebalance = weir_member_finish_rebalance,
                                             .get_membership = weir_member_get_membership,
                                             .snapshot_group_metadata =
                                                 weir_member_snapshot_group_metadata,
                                             .open_fetcher = weir_fetcher_open,
                                             .close_fetcher = weir_fetcher_close,
                                             .fetch = weir_fetcher_fetch,
                                             .high_watermark = weir_fetcher_high_watermark,
                                             .has_advanced = weir_fetcher_has_advanced,
                                             .init_producer = init_producer,
                                             .begin_transaction = weir_producer_begin,
                                             .produce = weir_producer_produce,
                                             .flush = weir_producer_flush,
                                             .get_refusal = weir_producer_refusal,
                                             .delivered_offset = weir_producer_delivered,
                                             .send_offsets = weir_producer_send_offsets,
                                             .commit_transaction = weir_producer_commit,
                                             .abort_transaction = weir_producer_abort,
                                             .fire_and_forget = weir_report_producer_send,
                                             .last_failure = last_failure,
                                             .close = close_client};

static weir_status open_fallback(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    client->ops = fallback_ops;
    client->producer_topics =
        weir_arena_alloc(&client->arena, setup->topic_count, sizeof(weir_producer_topic));
    if (!client->producer_topics) return weir_fail_memory(error);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        client->producer_topics[i].unacked =
            weir_arena_alloc(&client->arena, (size_t)topic->partition_count, sizeof(weir_unacked));
        if (!client->producer_topics[i].unacked) return weir_fail_memory(error);
    }
    WEIR_TRY(weir_producer_open(client, error));
    return weir_consumer_open(&client->consumer, client->shared, setup, &client->arena, error);
}

static weir_status open_client(weir_kafka_client *client, weir_error **error) {
    WEIR_TRY(weir_member_open(client, error));
    if (!weir_choice_is_native(client->shared)) return open_fallback(client, error);
    client->ops = fallback_ops;
    weir_native_set_ops(&client->ops);
    return weir_native_open(client, error);
}

/* This is the first call that reaches a broker, so it is where an old one shows. The client then
 * changes to the fallback by itself, unless it has fetchers; in that case the next poll says that
 * it is broken. */
static weir_outcome init_producer(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    weir_outcome outcome =
        client->native ? weir_native_init_producer(base, error) : weir_producer_init(base, error);
    const char *missing_api = client->native ? weir_native_missing_api(client) : NULL;
    if (!missing_api || outcome == WEIR_OUTCOME_STOP) {
        if (outcome == WEIR_OUTCOME_DONE) weir_choice_announce(client->shared);
        return outcome;
    }
    if (weir_choice_note_missing_api(client->shared, missing_api, error) != WEIR_OK)
        return WEIR_OUTCOME_STOP;
    if (weir_native_has_fetchers(client)) return WEIR_OUTCOME_RETRY;
    weir_native_close(client);
    return open_fallback(client, error) == WEIR_OK ? WEIR_OUTCOME_RETRY : WEIR_OUTCOME_STOP;
}

weir_status weir_kafka_client_new(weir_kafka_shared *shared, const weir_client_setup *setup,
                                  weir_client **client, weir_error **error) {
    weir_kafka_client *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->client.ops = &made->ops;
    made->setup = setup;
    made->shared = shared;
    weir_status status = open_client(made, error);
    if (status == WEIR_OK)
        *client = &made->client;
    else
        close_client(&made->client);
    return status;
}
