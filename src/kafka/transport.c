/* Makes the transport, and connects each of its operations to the function that carries it out. */
#include "base/error.h"
#include "kafka/choice.h"
#include "kafka/client.h"
#include "kafka/cluster.h"
#include <stdio.h>
#include <stdlib.h>

/* The body of an operation: it makes `call` under the transport's lock. `call` may use `kafka`. */
#define ASK(kind, call)                                                                            \
    weir_kafka *kafka = (weir_kafka *)transport;                                                   \
    weir_status status = weir_cluster_begin_call(kafka, error);                                    \
    return weir_cluster_end_call(kafka, kind, status == WEIR_OK ? (call) : status, error)

static weir_status describe_topics(weir_transport *transport, weir_topic_description *topics,
                                   size_t count, weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_cluster_describe_topics(kafka, topics, count, error));
}

static weir_status describe_configs(weir_transport *transport, weir_topic_description *topics,
                                    size_t count, weir_arena *arena, weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_admin_describe_configs(kafka, topics, count, arena, error));
}

static weir_status create_topics(weir_transport *transport, const weir_topic_description *topics,
                                 size_t count, weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_admin_create_topics(kafka, topics, count, error));
}

static weir_status list_offsets(weir_transport *transport, int64_t time_ms,
                                weir_partition_offset *offsets, size_t count, weir_error **error) {
    ASK(WEIR_REQUEST_LIST_OFFSETS,
        weir_cluster_list_offsets(kafka, time_ms, offsets, count, error));
}

static weir_status committed_offsets(weir_transport *transport, const char *group,
                                     weir_partition_offset *offsets, size_t count,
                                     weir_error **error) {
    ASK(WEIR_REQUEST_GROUP_OFFSETS,
        weir_cluster_committed_offsets(kafka, group, offsets, count, error));
}

static weir_status delete_records(weir_transport *transport, const weir_partition_offset *offsets,
                                  size_t count, weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_admin_delete_records(kafka, offsets, count, error));
}

static weir_status read_range(weir_transport *transport, weir_partition_offset *from, int64_t until,
                              weir_messages_fn visit, void *user, weir_error **error) {
    ASK(WEIR_REQUEST_FETCH, weir_cluster_read_range(kafka, from, until, visit, user, error));
}

static weir_status produce_and_wait(weir_transport *transport, const weir_message *messages,
                                    size_t count, weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_cluster_produce_and_wait(kafka, messages, count, error));
}

static weir_status describe_group(weir_transport *transport, const char *group, weir_arena *arena,
                                  const weir_group_member **found, size_t *count,
                                  weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_admin_describe_group(kafka, group, arena, found, count, error));
}

static weir_status delete_group_and_topics(weir_transport *transport, const char *group,
                                           const char *const *topics, size_t count,
                                           weir_error **error) {
    ASK(WEIR_REQUEST_ADMIN, weir_admin_delete_group_and_topics(kafka, group, topics, count, error));
}

static weir_status new_client(weir_transport *transport, const weir_client_setup *setup,
                              weir_client **client, weir_error **error) {
    return weir_kafka_client_new(&((weir_kafka *)transport)->shared, setup, client, error);
}

static void explain_silence(weir_transport *transport, char *text, size_t size) {
    weir_kafka *kafka = (weir_kafka *)transport;
    pthread_mutex_lock(&kafka->lock);
    (void)snprintf(text, size, "Kafka at %s is not ready: %s. %s",
                   weir_kafka_servers(&kafka->shared),
                   kafka->trouble[0] ? kafka->trouble : "new topics have not appeared",
                   kafka->admin.last_error);
    pthread_mutex_unlock(&kafka->lock);
}

static void free_transport(weir_transport *transport) {
    weir_kafka *kafka = (weir_kafka *)transport;
    weir_cluster_close_handles(kafka, WEIR_REQUEST_GROUP_OFFSETS);
    weir_cluster_close_handles(kafka, WEIR_REQUEST_FETCH);
    weir_cluster_close_handles(kafka, WEIR_REQUEST_ADMIN);
    weir_buf_release(&kafka->shared.token.text);
    pthread_mutex_destroy(&kafka->lock);
    free(kafka);
}

weir_status weir_kafka_new(const weir_app_options *options, weir_transport **transport,
                           weir_error **error) {
    static const weir_transport_ops ops = {.describe_topics = describe_topics,
                                           .describe_configs = describe_configs,
                                           .create_topics = create_topics,
                                           .list_offsets = list_offsets,
                                           .committed_offsets = committed_offsets,
                                           .delete_records = delete_records,
                                           .read_range = read_range,
                                           .produce_and_wait = produce_and_wait,
                                           .new_client = new_client,
                                           .describe_group = describe_group,
                                           .delete_group_and_topics = delete_group_and_topics,
                                           .explain_silence = explain_silence,
                                           .free = free_transport};
    WEIR_TRY(weir_kafka_check_settings(&(weir_kafka_shared){.options = options}, error));
    WEIR_TRY(weir_choice_check(&(weir_kafka_shared){.options = options}, error));
    weir_kafka *kafka = calloc(1, sizeof *kafka);
    if (!kafka) return weir_fail_memory(error);
    kafka->transport.ops = &ops;
    kafka->shared.options = options;
    kafka->shared.token.lock = kafka->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    *transport = &kafka->transport;
    return WEIR_OK;
}
