/* Asks the cluster about topics and offsets: which partitions a topic has, where they begin and
 * end, and what a group has committed. */
#include "base/error.h"
#include "base/times.h"
#include "kafka/cluster.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    OFFSETS_WAIT_MS = 250
}; /* short, since other calls wait while a dead peer delays this one */

/* ---- Topics ---- */

static weir_status take_metadata(weir_kafka *kafka, const rd_kafka_metadata_t *metadata,
                                 weir_topic_description *description, weir_error **error) {
    const rd_kafka_metadata_topic_t *topic = NULL;
    for (int i = 0; i < metadata->topic_cnt && !topic; i++)
        if (strcmp(metadata->topics[i].topic, description->name) == 0) topic = &metadata->topics[i];
    description->partition_count = 0;
    description->id[0] = '\0';
    if (!topic) return weir_cluster_unavailable(kafka, description->name, RD_KAFKA_RESP_ERR__NOENT);
    if (topic->err == RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART ||
        topic->err == RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION)
        return WEIR_OK;
    description->is_denied = topic->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    if (description->is_denied)
        return weir_fail_acl(error, "Read or Write", "topic", description->name);
    if (topic->err) return weir_cluster_unavailable(kafka, description->name, topic->err);
    for (int i = 0; i < topic->partition_cnt; i++) {
        if (topic->partitions[i].leader < 0)
            return weir_cluster_unavailable(kafka, description->name,
                                            RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE);
        /* A partition that is being moved lists its old and its new replicas together. */
        int32_t replicas = topic->partitions[i].replica_cnt;
        if (i == 0 || replicas < description->replica_count) description->replica_count = replicas;
    }
    description->partition_count = topic->partition_cnt;
    return WEIR_OK;
}

/* One request covers all the topics that the handle has objects for. */
weir_status weir_cluster_describe_topics(weir_kafka *kafka, weir_topic_description *topics,
                                         size_t count, weir_error **error) {
    rd_kafka_t *rk = kafka->admin.rk;
    rd_kafka_topic_t **held = calloc(count + 1, sizeof(void *));
    if (!held) return weir_fail_memory(error);
    for (size_t i = 0; i < count; i++) held[i] = rd_kafka_topic_new(rk, topics[i].name, NULL);
    const rd_kafka_metadata_t *metadata = NULL;
    int wait_ms = kafka->shared.has_connected || kafka->waited_ms > WEIR_CLUSTER_WAIT_MS
                      ? WEIR_CLUSTER_WAIT_MS
                      : WEIR_CLUSTER_FIRST_WAIT_MS;
    rd_kafka_resp_err_t code = rd_kafka_metadata(rk, 0, NULL, &metadata, wait_ms);
    for (size_t i = 0; i < count; i++)
        if (held[i]) rd_kafka_topic_destroy(held[i]);
    free(held);
    if (code) return weir_cluster_unavailable(kafka, "its topics", code);
    kafka->shared.has_connected = true;
    weir_status status = WEIR_OK;
    for (size_t i = 0; i < count && status == WEIR_OK; i++)
        status = take_metadata(kafka, metadata, &topics[i], error);
    rd_kafka_metadata_destroy(metadata);
    return status == WEIR_OK ? weir_cluster_find_topic_ids(kafka, topics, count) : status;
}

/* ---- Offsets ---- */

/* Copies the offsets in `list` to `offsets`, and frees the list. A missing one changes nothing. */
static weir_status take_offsets(weir_kafka *kafka, rd_kafka_resp_err_t code,
                                rd_kafka_topic_partition_list_t *list,
                                weir_partition_offset *offsets, size_t count, weir_error **error) {
    const char *topic = offsets[0].topic;
    for (int i = 0; i < list->cnt; i++) {
        if (!list->elems[i].err) continue;
        code = list->elems[i].err;
        topic = list->elems[i].topic;
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) break;
    }
    weir_status status = WEIR_OK;
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        status = weir_fail_acl(error, "Describe", "topic", topic);
    else if (code)
        status = weir_cluster_unavailable(kafka, "offsets", code);
    for (size_t i = 0; status == WEIR_OK && i < count; i++) {
        const rd_kafka_topic_partition_t *found =
            rd_kafka_topic_partition_list_find(list, offsets[i].topic, offsets[i].partition);
        if (found->offset >= 0) offsets[i].offset = found->offset;
    }
    rd_kafka_topic_partition_list_destroy(list);
    return status;
}

static weir_status request_offsets(weir_kafka *kafka, int64_t time_ms,
                                   weir_partition_offset *offsets, size_t count,
                                   weir_error **error) {
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(offsets, count);
    for (int i = 0; i < list->cnt; i++) list->elems[i].offset = time_ms;
    int64_t began_ms = weir_steady_ms();
    rd_kafka_resp_err_t code =
        rd_kafka_offsets_for_times(kafka->admin.rk, list, WEIR_CLUSTER_WAIT_MS);
    if (!code) kafka->round_trip_ms = weir_steady_ms() - began_ms;
    return take_offsets(kafka, code, list, offsets, count, error);
}

/* The end is found first, so that no record that arrives meanwhile is passed over. */
weir_status weir_cluster_list_offsets(weir_kafka *kafka, int64_t time_ms,
                                      weir_partition_offset *offsets, size_t count,
                                      weir_error **error) {
    for (size_t i = 0; i < count; i++) offsets[i].offset = WEIR_NO_OFFSET;
    WEIR_TRY(request_offsets(kafka, weir_min(time_ms, WEIR_HIGH_WATERMARK), offsets, count, error));
    for (size_t i = 0; i < count; i++)
        if (offsets[i].offset < 0)
            return weir_cluster_unavailable(kafka, "offsets",
                                            RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE);
    return time_ms < 0 ? WEIR_OK : request_offsets(kafka, time_ms, offsets, count, error);
}

static weir_status open_offsets(weir_kafka *kafka, const char *group, weir_rdkafka_handle **handle,
                                weir_error **error) {
    weir_offsets_handle *chosen = &kafka->offsets[0];
    if (chosen->group[0] && strcmp(chosen->group, group) != 0) chosen = &kafka->offsets[1];
    *handle = &chosen->handle;
    if (chosen->handle.rk && strcmp(chosen->group, group) == 0) return WEIR_OK;
    weir_rdkafka_close(&chosen->handle);
    (void)snprintf(chosen->group, sizeof chosen->group, "%s", group);
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", group);
    return weir_rdkafka_open(&chosen->handle, &kafka->shared, WEIR_HANDLE_GROUP_OFFSETS, &tuning,
                             NULL, error);
}

weir_status weir_cluster_committed_offsets(weir_kafka *kafka, const char *group,
                                           weir_partition_offset *offsets, size_t count,
                                           weir_error **error) {
    weir_rdkafka_handle *handle = NULL;
    WEIR_TRY(open_offsets(kafka, group, &handle, error));
    for (size_t i = 0; i < count; i++) offsets[i].offset = WEIR_NO_OFFSET;
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(offsets, count);
    int wait_ms = (int)weir_min(OFFSETS_WAIT_MS + 2 * kafka->round_trip_ms, WEIR_CLUSTER_WAIT_MS);
    rd_kafka_resp_err_t code = rd_kafka_committed(handle->rk, list, wait_ms);
    /* A refusal to name the group's coordinator comes only by this way. */
    bool is_denied = code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
    for (rd_kafka_message_t *notice; (notice = rd_kafka_consumer_poll(handle->rk, 0));) {
        is_denied |= notice->err == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED;
        rd_kafka_message_destroy(notice);
    }
    weir_status status = take_offsets(kafka, code, list, offsets, count, error);
    if (is_denied) return weir_fail_acl(error, "Describe", "group", group);
    return status == WEIR_OK ? weir_rdkafka_check(handle, error) : status;
}
