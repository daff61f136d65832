/* The requests that go through librdkafka's admin API: creating topics and reading their settings,
 * deleting old records, listing a group's members, and deleting an application's group and topics.
 */
#include "base/error.h"
#include "kafka/cluster.h"
#include <stdlib.h>

enum { QUESTION_MS = 3000, CHANGE_MS = 15000, NEVER_MS = 3600000 };

/* One request: begin it, send it with `options` and `queue`, await it, read `reply`, end it. */
typedef struct request {
    weir_kafka *kafka;
    rd_kafka_AdminOptions_t *options;
    rd_kafka_queue_t *queue;
    rd_kafka_event_t *reply;
    bool is_untimed;
} request;

static request begin(weir_kafka *kafka, int timeout_ms) {
    rd_kafka_t *rk = kafka->admin.rk;
    request r = {kafka, rd_kafka_AdminOptions_new(rk, RD_KAFKA_ADMIN_OP_ANY),
                 rd_kafka_queue_new(rk), NULL, timeout_ms == NEVER_MS};
    rd_kafka_AdminOptions_set_request_timeout(r.options, timeout_ms, NULL, 0);
    if (timeout_ms == CHANGE_MS)
        rd_kafka_AdminOptions_set_operation_timeout(r.options, timeout_ms - QUESTION_MS, NULL, 0);
    return r;
}

/* If a request times out while librdkafka is still looking for the group's coordinator, librdkafka
 * later frees it twice. So such a request gets no timeout. If no answer comes, `end` closes the
 * handle instead, and the request goes with it. */
static request begin_with_coordinator(weir_kafka *kafka) {
    return begin(kafka, NEVER_MS);
}

static weir_status await(request *r, const char *what) {
    r->reply = rd_kafka_queue_poll(r->queue, QUESTION_MS + (r->is_untimed ? 0 : CHANGE_MS));
    rd_kafka_resp_err_t code =
        r->reply ? rd_kafka_event_error(r->reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    return code ? weir_cluster_unavailable(r->kafka, what, code) : WEIR_OK;
}

static weir_status end(request *r, weir_status status) {
    if (r->reply) rd_kafka_event_destroy(r->reply);
    rd_kafka_queue_destroy(r->queue);
    rd_kafka_AdminOptions_destroy(r->options);
    if (r->is_untimed && !r->reply) weir_rdkafka_close(&r->kafka->admin);
    return status;
}

/* Whether the same request may succeed in a moment. */
static bool is_transient(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NOT_CONTROLLER:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_THROTTLING_QUOTA_EXCEEDED:
    case RD_KAFKA_RESP_ERR_NON_EMPTY_GROUP: return true;
    default: return code < RD_KAFKA_RESP_ERR_UNKNOWN; /* the client's own */
    }
}

/* `operation` is the ACL's name for what was asked, and `detail` may be NULL. */
static weir_status judge(weir_kafka *kafka, rd_kafka_resp_err_t code, const char *operation,
                         const char *resource, const char *name, const char *detail,
                         weir_error **error) {
    if (!code) return WEIR_OK;
    if (is_transient(code)) return weir_cluster_unavailable(kafka, name, code);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED ||
        code == RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED)
        return weir_fail_acl(error, operation, resource, name);
    const char *fix = code == RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR
                          ? " Add brokers, or ask for fewer replicas with REPLICAS or "
                            "--replication-factor; the default is as many as the sources have."
                          : "";
    return weir_kafka_fail(&kafka->shared, error, WEIR_BROKER, "Kafka refused %s on %s '%s': %s%s",
                           operation, resource, name,
                           detail && *detail ? detail : rd_kafka_err2str(code), fix);
}

static weir_status judge_topics(weir_kafka *kafka, const rd_kafka_topic_result_t **results,
                                size_t count, const char *operation, rd_kafka_resp_err_t harmless,
                                weir_error **error) {
    for (size_t i = 0; i < count; i++) {
        rd_kafka_resp_err_t code = rd_kafka_topic_result_error(results[i]);
        if (code != harmless)
            WEIR_TRY(judge(kafka, code, operation, "topic", rd_kafka_topic_result_name(results[i]),
                           rd_kafka_topic_result_error_string(results[i]), error));
    }
    return WEIR_OK;
}

static weir_topic_description *find_description(weir_topic_description *topics, size_t count,
                                                const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(topics[i].name, name) == 0) return &topics[i];
    return NULL;
}

/* ---- Topics ---- */

static bool copy_settings(const rd_kafka_ConfigResource_t *resource,
                          weir_topic_description *description, weir_arena *arena) {
    size_t count = 0;
    const rd_kafka_ConfigEntry_t **entries = rd_kafka_ConfigResource_configs(resource, &count);
    weir_setting *settings = weir_arena_alloc(arena, count + 1, sizeof *settings);
    if (!settings) return false;
    description->settings = settings;
    description->setting_count = 0;
    for (size_t i = 0; i < count; i++) {
        const char *value = rd_kafka_ConfigEntry_value(entries[i]);
        if (!value) continue;
        weir_setting copy = {weir_arena_format(arena, "%s", rd_kafka_ConfigEntry_name(entries[i])),
                             weir_arena_format(arena, "%s", value)};
        if (!copy.name || !copy.value) return false;
        settings[description->setting_count++] = copy;
    }
    return true;
}

static weir_status take_settings(request *r, weir_topic_description *topics, size_t count,
                                 weir_arena *arena, weir_error **error) {
    WEIR_TRY(await(r, "its topics' settings"));
    size_t found = 0;
    const rd_kafka_ConfigResource_t **results = rd_kafka_DescribeConfigs_result_resources(
        rd_kafka_event_DescribeConfigs_result(r->reply), &found);
    for (size_t i = 0; i < found; i++) {
        const char *name = rd_kafka_ConfigResource_name(results[i]);
        rd_kafka_resp_err_t code = rd_kafka_ConfigResource_error(results[i]);
        weir_topic_description *description = find_description(topics, count, name);
        if (code && is_transient(code)) return weir_cluster_unavailable(r->kafka, name, code);
        if (!code && description && !copy_settings(results[i], description, arena))
            return weir_fail_memory(error);
    }
    return WEIR_OK;
}

weir_status weir_admin_describe_configs(weir_kafka *kafka, weir_topic_description *topics,
                                        size_t count, weir_arena *arena, weir_error **error) {
    rd_kafka_ConfigResource_t **resources = weir_arena_alloc(arena, count + 1, sizeof(void *));
    if (!resources) return weir_fail_memory(error);
    size_t existing = 0;
    for (size_t i = 0; i < count; i++)
        if (topics[i].partition_count > 0)
            resources[existing++] =
                rd_kafka_ConfigResource_new(RD_KAFKA_RESOURCE_TOPIC, topics[i].name);
    if (existing == 0) return WEIR_OK;
    request r = begin(kafka, QUESTION_MS);
    rd_kafka_DescribeConfigs(kafka->admin.rk, resources, existing, r.options, r.queue);
    rd_kafka_ConfigResource_destroy_array(resources, existing);
    return end(&r, take_settings(&r, topics, count, arena, error));
}

static weir_status send_creation(weir_kafka *kafka, rd_kafka_NewTopic_t **topics, size_t count,
                                 weir_error **error) {
    request r = begin(kafka, CHANGE_MS);
    rd_kafka_CreateTopics(kafka->admin.rk, topics, count, r.options, r.queue);
    weir_status status = await(&r, "new topics");
    if (status != WEIR_OK) return end(&r, status);
    const rd_kafka_topic_result_t **results =
        rd_kafka_CreateTopics_result_topics(rd_kafka_event_CreateTopics_result(r.reply), &count);
    return end(&r, judge_topics(kafka, results, count, "Create",
                                RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS, error));
}

weir_status weir_admin_create_topics(weir_kafka *kafka, const weir_topic_description *topics,
                                     size_t count, weir_error **error) {
    rd_kafka_NewTopic_t **made = calloc(count + 1, sizeof(void *));
    if (!made) return weir_fail_memory(error);
    char why[WEIR_KAFKA_TEXT_SIZE] = "";
    size_t ready = 0;
    for (; ready < count; ready++) {
        const weir_topic_description *description = &topics[ready];
        made[ready] = rd_kafka_NewTopic_new(description->name, description->partition_count,
                                            description->replica_count, why, sizeof why);
        if (!made[ready]) break;
        for (size_t i = 0; i < description->setting_count; i++)
            rd_kafka_NewTopic_set_config(made[ready], description->settings[i].name,
                                         description->settings[i].value);
    }
    weir_status status = ready == count
                             ? send_creation(kafka, made, count, error)
                             : weir_fail(error, WEIR_INVALID, "cannot create topic '%s': %s",
                                         topics[ready].name, why);
    rd_kafka_NewTopic_destroy_array(made, ready);
    free(made);
    return status;
}

static bool is_unsupported(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION;
}

/* Sets `*code` to the first error among the partitions, and `*topic` to where it was. */
static weir_status delete_records(weir_kafka *kafka, const weir_partition_offset *offsets,
                                  size_t count, rd_kafka_resp_err_t *code, const char **topic) {
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(offsets, count);
    rd_kafka_DeleteRecords_t *deletion = rd_kafka_DeleteRecords_new(list);
    rd_kafka_topic_partition_list_destroy(list);
    request r = begin(kafka, QUESTION_MS);
    rd_kafka_DeleteRecords(kafka->admin.rk, &deletion, 1, r.options, r.queue);
    rd_kafka_DeleteRecords_destroy(deletion);
    weir_status status = await(&r, "old records to be deleted");
    *code = r.reply ? rd_kafka_event_error(r.reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    *topic = offsets[0].topic;
    if (status != WEIR_OK) return end(&r, is_unsupported(*code) ? WEIR_OK : status);
    const rd_kafka_topic_partition_list_t *results =
        rd_kafka_DeleteRecords_result_offsets(rd_kafka_event_DeleteRecords_result(r.reply));
    for (size_t i = 0; !*code && i < count; i++) {
        const rd_kafka_topic_partition_t *result =
            rd_kafka_topic_partition_list_find(results, offsets[i].topic, offsets[i].partition);
        *code = result ? result->err : RD_KAFKA_RESP_ERR__NOENT;
        *topic = offsets[i].topic;
    }
    return end(&r, WEIR_OK);
}

weir_status weir_admin_delete_records(weir_kafka *kafka, const weir_partition_offset *offsets,
                                      size_t count, weir_error **error) {
    rd_kafka_resp_err_t code;
    const char *topic;
    WEIR_TRY(delete_records(kafka, offsets, count, &code, &topic));
    if (!is_unsupported(code)) return judge(kafka, code, "Delete", "topic", topic, NULL, error);
    return weir_fail(
        error, WEIR_BROKER,
        "this broker does not support DeleteRecords, which Weir needs to delete what "
        "it no longer needs from '%s'; use Kafka 2.5 or later, or a service that has it",
        topic);
}

/* ---- Groups ---- */

static bool copy_member(const rd_kafka_MemberDescription_t *from, weir_arena *arena,
                        weir_group_member *member) {
    const char *id = rd_kafka_MemberDescription_client_id(from);
    size_t prefix = strlen(WEIR_ADDRESS_PREFIX);
    bool has_address = id && strncmp(id, WEIR_ADDRESS_PREFIX, prefix) == 0;
    const rd_kafka_topic_partition_list_t *partitions =
        rd_kafka_MemberAssignment_partitions(rd_kafka_MemberDescription_assignment(from));
    member->partition_count = partitions ? (size_t)partitions->cnt : 0;
    int32_t *numbers = weir_arena_alloc(arena, member->partition_count + 1, sizeof *numbers);
    for (size_t i = 0; numbers && i < member->partition_count; i++)
        numbers[i] = partitions->elems[i].partition;
    member->partitions = numbers;
    member->address = weir_arena_format(arena, "%s", has_address ? id + prefix : "");
    return numbers && member->address;
}

static weir_status take_members(request *r, const char *group, weir_arena *arena,
                                const weir_group_member **members, size_t *count,
                                weir_error **error) {
    WEIR_TRY(await(r, group));
    size_t found = 0;
    const rd_kafka_ConsumerGroupDescription_t **results =
        rd_kafka_DescribeConsumerGroups_result_groups(
            rd_kafka_event_DescribeConsumerGroups_result(r->reply), &found);
    *count = 0;
    if (found == 0) return WEIR_OK;
    rd_kafka_resp_err_t code =
        rd_kafka_error_code(rd_kafka_ConsumerGroupDescription_error(results[0]));
    if (code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) return WEIR_OK;
    WEIR_TRY(judge(r->kafka, code, "Describe", "group", group, NULL, error));
    *count = rd_kafka_ConsumerGroupDescription_member_count(results[0]);
    weir_group_member *copies = weir_arena_alloc(arena, *count + 1, sizeof *copies);
    if (!copies) return weir_fail_memory(error);
    for (size_t i = 0; i < *count; i++)
        if (!copy_member(rd_kafka_ConsumerGroupDescription_member(results[0], i), arena,
                         &copies[i]))
            return weir_fail_memory(error);
    *members = copies;
    return WEIR_OK;
}

weir_status weir_admin_describe_group(weir_kafka *kafka, const char *group, weir_arena *arena,
                                      const weir_group_member **members, size_t *count,
                                      weir_error **error) {
    request r = begin_with_coordinator(kafka);
    rd_kafka_DescribeConsumerGroups(kafka->admin.rk, &group, 1, r.options, r.queue);
    return end(&r, take_members(&r, group, arena, members, count, error));
}

/* ---- Deleting an application ---- */

static weir_status delete_group(weir_kafka *kafka, const char *group, weir_error **error) {
    rd_kafka_DeleteGroup_t *deletion = rd_kafka_DeleteGroup_new(group);
    request r = begin_with_coordinator(kafka);
    rd_kafka_DeleteGroups(kafka->admin.rk, &deletion, 1, r.options, r.queue);
    rd_kafka_DeleteGroup_destroy(deletion);
    weir_status status = await(&r, group);
    if (status != WEIR_OK) return end(&r, status);
    size_t count = 0;
    const rd_kafka_group_result_t **results =
        rd_kafka_DeleteGroups_result_groups(rd_kafka_event_DeleteGroups_result(r.reply), &count);
    rd_kafka_resp_err_t code =
        rd_kafka_error_code(count ? rd_kafka_group_result_error(results[0]) : NULL);
    if (code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND) return end(&r, WEIR_OK);
    return end(&r, judge(kafka, code, "Delete", "group", group, NULL, error));
}

static weir_status delete_topic(weir_kafka *kafka, const char *name, weir_error **error) {
    rd_kafka_DeleteTopic_t *deletion = rd_kafka_DeleteTopic_new(name);
    request r = begin(kafka, CHANGE_MS);
    rd_kafka_DeleteTopics(kafka->admin.rk, &deletion, 1, r.options, r.queue);
    rd_kafka_DeleteTopic_destroy(deletion);
    weir_status status = await(&r, name);
    if (status != WEIR_OK) return end(&r, status);
    size_t count = 0;
    const rd_kafka_topic_result_t **results =
        rd_kafka_DeleteTopics_result_topics(rd_kafka_event_DeleteTopics_result(r.reply), &count);
    return end(&r, judge_topics(kafka, results, count, "Delete",
                                RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART, error));
}

/* Tests for the ACL to delete the group, without deleting anything: deleting its offsets in `topic`
 * needs the same ACL, and it has none there. */
static weir_status check_group_acl(weir_kafka *kafka, const char *group, const char *topic,
                                   weir_error **error) {
    rd_kafka_topic_partition_list_t *list =
        weir_rdkafka_list(&(weir_partition_offset){topic, 0, 0}, 1);
    rd_kafka_DeleteConsumerGroupOffsets_t *deletion =
        rd_kafka_DeleteConsumerGroupOffsets_new(group, list);
    rd_kafka_topic_partition_list_destroy(list);
    request r = begin_with_coordinator(kafka);
    rd_kafka_DeleteConsumerGroupOffsets(kafka->admin.rk, &deletion, 1, r.options, r.queue);
    rd_kafka_DeleteConsumerGroupOffsets_destroy(deletion);
    weir_status status = await(&r, group);
    if (status == WEIR_OK || !r.reply) return end(&r, status);
    rd_kafka_resp_err_t code = rd_kafka_event_error(r.reply);
    if (code == RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND || is_unsupported(code))
        return end(&r, WEIR_OK);
    return end(&r, judge(kafka, code, "Delete", "group", group, NULL, error));
}

/* The index of a topic that has no Delete ACL of its own, or else 0. Deleting the records below
 * offset 0 needs that ACL, and deletes nothing. */
static weir_status find_most_protected(weir_kafka *kafka, const char *const *topics, size_t count,
                                       size_t *index) {
    for (*index = 0; *index < count; ++*index) {
        rd_kafka_resp_err_t code;
        const char *topic;
        WEIR_TRY(delete_records(kafka, &(weir_partition_offset){topics[*index], 0, 0}, 1, &code,
                                &topic));
        if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED) return WEIR_OK;
        if (is_transient(code) && !is_unsupported(code))
            return weir_cluster_unavailable(kafka, topic, code);
    }
    *index = 0;
    return WEIR_OK;
}

/* The order makes sure that if an ACL refuses any deletion, it refuses the first. A topic without
 * an ACL of its own is deleted first: only an ACL on the cluster can allow that, and that one
 * covers the other topics too. The rest go one at a time and in order, so that after a crash the
 * last one is still there. */
weir_status weir_admin_delete_group_and_topics(weir_kafka *kafka, const char *group,
                                               const char *const *topics, size_t count,
                                               weir_error **error) {
    size_t first = 0;
    if (count > 0) {
        WEIR_TRY(check_group_acl(kafka, group, topics[count - 1], error));
        WEIR_TRY(find_most_protected(kafka, topics, count, &first));
        WEIR_TRY(delete_topic(kafka, topics[first], error));
    }
    WEIR_TRY(delete_group(kafka, group, error));
    for (size_t i = 0; i < count; i++)
        if (i != first) WEIR_TRY(delete_topic(kafka, topics[i], error));
    return WEIR_OK;
}
