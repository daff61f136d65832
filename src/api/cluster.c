#include "api/cluster.h"

#include "base/error.h"
#include "base/record.h"
#include "base/times.h"
#include <stdlib.h>

typedef struct topic_copy {
    weir_topic_info info;
    weir_arena arena;
} topic_copy;

weir_status weir_cluster_new(const weir_app_options *options, weir_cluster **cluster,
                             weir_error **error) {
    if (!cluster) return weir_fail(error, WEIR_INVALID, "weir_cluster_new was given NULL");
    *cluster = NULL;
    weir_cluster *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    weir_status status = weir_connection_open(&made->connection, options, error);
    if (status == WEIR_OK)
        *cluster = made;
    else
        weir_cluster_free(made);
    return status;
}

void weir_cluster_free(weir_cluster *cluster) {
    if (cluster) weir_connection_close(&cluster->connection);
    free(cluster);
}

const char *const *weir_settings_list(weir_arena *arena, const weir_topic_description *facts) {
    const char **list = weir_arena_alloc(arena, facts->setting_count + 1, sizeof(char *));
    for (size_t i = 0; list && i < facts->setting_count; i++) {
        list[i] =
            weir_arena_format(arena, "%s=%s", facts->settings[i].name, facts->settings[i].value);
        if (!list[i]) return NULL;
    }
    return list;
}

/* Fails unless the topic exists and has that partition. */
static weir_status find_topic(weir_cluster *cluster, const char *name, int32_t partition,
                              weir_topic_description *facts, weir_error **error) {
    if (!cluster || !name)
        return weir_fail(error, WEIR_INVALID, "no cluster or no topic was given");
    weir_transport *transport = cluster->connection.transport;
    weir_status status;
    *facts = (weir_topic_description){.name = name};
    WEIR_PATIENTLY(cluster, status, transport->ops->describe_topics(transport, facts, 1, error),
                   error);
    WEIR_TRY(status);
    if (facts->partition_count == 0)
        return weir_fail(error, WEIR_NOT_FOUND, "topic '%s' does not exist", name);
    if (partition >= 0 && partition < facts->partition_count) return WEIR_OK;
    return weir_fail(error, WEIR_NOT_FOUND, "topic '%s' has no partition %d", name, partition);
}

static weir_status list_offsets(weir_cluster *cluster, int64_t time_ms,
                                weir_partition_offset *marks, size_t count, weir_error **error) {
    weir_transport *transport = cluster->connection.transport;
    weir_status status;
    WEIR_PATIENTLY(cluster, status,
                   transport->ops->list_offsets(transport, time_ms, marks, count, error), error);
    return status;
}

static weir_status copy_watermarks(weir_cluster *cluster, topic_copy *copy, int64_t which,
                                   const int64_t **out, weir_error **error) {
    size_t count = (size_t)copy->info.partition_count;
    weir_partition_offset *marks = weir_arena_alloc(&copy->arena, count, sizeof *marks);
    int64_t *offsets = weir_arena_alloc(&copy->arena, count, sizeof *offsets);
    if (!marks || !offsets) return weir_fail_memory(error);
    for (size_t p = 0; p < count; p++)
        marks[p] = (weir_partition_offset){copy->info.name, (int32_t)p, 0};
    WEIR_TRY(list_offsets(cluster, which, marks, count, error));
    for (size_t p = 0; p < count; p++) offsets[p] = marks[p].offset;
    *out = offsets;
    return WEIR_OK;
}

static weir_status copy_topic(weir_cluster *cluster, weir_topic_description *facts,
                              topic_copy *copy, weir_error **error) {
    weir_transport *transport = cluster->connection.transport;
    weir_status status;
    WEIR_PATIENTLY(cluster, status,
                   transport->ops->describe_configs(transport, facts, 1, &copy->arena, error),
                   error);
    WEIR_TRY(status);
    weir_topic_info *info = &copy->info;
    *info = (weir_topic_info){.struct_size = sizeof *info,
                              .name = weir_arena_format(&copy->arena, "%s", facts->name),
                              .settings = weir_settings_list(&copy->arena, facts),
                              .partition_count = facts->partition_count,
                              .replication_factor = facts->replica_count};
    if (!info->name || !info->settings) return weir_fail_memory(error);
    WEIR_TRY(copy_watermarks(cluster, copy, WEIR_LOW_WATERMARK, &info->low_offsets, error));
    return copy_watermarks(cluster, copy, WEIR_HIGH_WATERMARK, &info->high_offsets, error);
}

weir_status weir_cluster_topic(weir_cluster *cluster, const char *name, weir_topic_info **info,
                               weir_error **error) {
    if (!info) return weir_fail(error, WEIR_INVALID, "weir_cluster_topic was given NULL");
    *info = NULL;
    weir_topic_description facts;
    WEIR_TRY(find_topic(cluster, name, 0, &facts, error));
    topic_copy *copy = calloc(1, sizeof *copy);
    if (!copy) return weir_fail_memory(error);
    weir_status status = copy_topic(cluster, &facts, copy, error);
    if (status == WEIR_OK)
        *info = &copy->info;
    else
        weir_topic_info_free(&copy->info);
    return status;
}

const char *weir_topic_info_setting(const weir_topic_info *info, const char *key) {
    if (!info || !key) return NULL;
    size_t length = strlen(key);
    for (const char *const *setting = info->settings; *setting; setting++)
        if (strncmp(*setting, key, length) == 0 && (*setting)[length] == '=')
            return *setting + length + 1;
    return NULL;
}

void weir_topic_info_free(weir_topic_info *info) {
    topic_copy *copy = (topic_copy *)info;
    if (copy) weir_arena_release(&copy->arena);
    free(copy);
}

typedef struct reading {
    weir_read_fn visit;
    void *user;
    weir_status verdict; /* the caller's, which must not be taken for the broker's */
    int64_t deadline_ms;
} reading;

static weir_status visit_messages(void *user, const weir_message *messages, size_t count) {
    reading *r = user;
    for (size_t i = 0; i < count; i++) {
        weir_record record = weir_record_blank(messages[i].timestamp_ms);
        record.key = messages[i].key;
        record.value = messages[i].value;
        record.headers = messages[i].headers;
        record.topic = messages[i].topic->name;
        record.partition = messages[i].partition;
        record.offset = messages[i].offset;
        r->verdict = r->visit(r->user, &record);
        if (r->verdict != WEIR_OK) return WEIR_SKIP;
    }
    r->deadline_ms = weir_steady_ms() + WEIR_CLUSTER_PATIENCE_MS;
    return WEIR_OK;
}

weir_status weir_cluster_read(weir_cluster *cluster, const char *topic, int32_t partition,
                              int64_t from, int64_t until, weir_read_fn visit, void *user,
                              weir_error **error) {
    if (!visit) return weir_fail(error, WEIR_INVALID, "weir_cluster_read was given no callback");
    weir_topic_description facts;
    WEIR_TRY(find_topic(cluster, topic, partition, &facts, error));
    weir_partition_offset at = {topic, partition, 0};
    weir_partition_offset end = at;
    WEIR_TRY(list_offsets(cluster, WEIR_LOW_WATERMARK, &at, 1, error));
    WEIR_TRY(list_offsets(cluster, WEIR_HIGH_WATERMARK, &end, 1, error));
    at.offset = weir_max(at.offset, from);
    until = weir_min(until, end.offset);
    if (at.offset >= until) return WEIR_OK;

    weir_transport *transport = cluster->connection.transport;
    reading r = {visit, user, WEIR_OK, weir_steady_ms() + WEIR_CLUSTER_PATIENCE_MS};
    weir_status status;
    do {
        status = transport->ops->read_range(transport, &at, until, visit_messages, &r, error);
    } while (weir_connection_retries(&cluster->connection, &status, r.deadline_ms, error));
    if (status != WEIR_SKIP) return status;
    return r.verdict == WEIR_SKIP ? WEIR_OK : weir_error_set(error, r.verdict, NULL, NULL);
}

weir_status weir_cluster_offset_at(weir_cluster *cluster, const char *topic, int32_t partition,
                                   int64_t time_ms, int64_t *offset, weir_error **error) {
    if (!offset) return weir_fail(error, WEIR_INVALID, "weir_cluster_offset_at was given NULL");
    weir_topic_description facts;
    WEIR_TRY(find_topic(cluster, topic, partition, &facts, error));
    weir_partition_offset at = {topic, partition, 0};
    WEIR_TRY(list_offsets(cluster, weir_max(time_ms, 0), &at, 1, error));
    *offset = at.offset;
    return WEIR_OK;
}

weir_status weir_cluster_committed(weir_cluster *cluster, const char *group, const char *topic,
                                   int32_t partition, int64_t *offset, weir_error **error) {
    if (!group || !*group || !offset)
        return weir_fail(error, WEIR_INVALID, "weir_cluster_committed needs a group and a result");
    weir_topic_description facts;
    WEIR_TRY(find_topic(cluster, topic, partition, &facts, error));
    weir_transport *transport = cluster->connection.transport;
    weir_partition_offset at = {topic, partition, WEIR_NO_OFFSET};
    weir_status status;
    WEIR_PATIENTLY(cluster, status,
                   transport->ops->committed_offsets(transport, group, &at, 1, error), error);
    *offset = at.offset;
    return status;
}
