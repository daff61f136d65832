/* A simulated process's transport. It answers requests about topics and offsets at once, unless a
 * fault leaves them unanswered, and it makes clients. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static weir_sim_host *host_of(weir_transport *transport) {
    return (weir_sim_host *)transport;
}

static bool goes_unanswered(weir_sim_host *host) {
    return host->cut || weir_sim_chance(host->sim, host->timeouts);
}

static weir_status find(const weir_sim *sim, const weir_partition_offset *at, weir_sim_log **log,
                        weir_error **error) {
    *log = weir_sim_find_log(sim, at->topic, at->partition);
    if (*log) return WEIR_OK;
    weir_fail(error, WEIR_NOT_FOUND, "%s has no partition %d", at->topic, at->partition);
    return WEIR_NOT_FOUND;
}

static weir_status describe_topics(weir_transport *base, weir_topic_description *topics,
                                   size_t count, weir_error **error) {
    (void)error;
    if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
    for (weir_topic_description *facts = topics; facts < topics + count; facts++) {
        const weir_sim_topic *topic = weir_sim_find_topic(host_of(base)->sim, facts->name);
        facts->partition_count = topic ? topic->partition_count : 0;
        facts->replica_count = 1;
        snprintf(facts->id, sizeof facts->id, "%s", topic ? "first" : "");
    }
    return WEIR_OK;
}

static weir_status describe_configs(weir_transport *base, weir_topic_description *topics,
                                    size_t count, weir_arena *arena, weir_error **error) {
    (void)arena, (void)error;
    if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
    for (weir_topic_description *facts = topics; facts < topics + count; facts++) {
        const weir_sim_topic *topic = weir_sim_find_topic(host_of(base)->sim, facts->name);
        if (topic && topic->limits.hides_settings) topic = NULL;
        facts->settings = topic ? topic->settings.items : NULL;
        facts->setting_count = topic ? topic->settings.count : 0;
    }
    return WEIR_OK;
}

static weir_status create_topics(weir_transport *base, const weir_topic_description *topics,
                                 size_t count, weir_error **error) {
    (void)error;
    weir_sim *sim = host_of(base)->sim;
    for (const weir_topic_description *facts = topics; facts < topics + count; facts++) {
        if (weir_sim_find_topic(sim, facts->name)) continue;
        if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
        weir_sim_create(sim, facts->name, facts->partition_count);
        for (size_t i = 0; i < facts->setting_count; i++)
            weir_sim_set(sim, weir_sim_find_topic(sim, facts->name), facts->settings[i]);
    }
    return WEIR_OK;
}

static int64_t offset_at(const weir_sim_log *log, int64_t time_ms) {
    if (time_ms == WEIR_LOW_WATERMARK) return log->start;
    for (size_t i = 0; time_ms >= 0 && i < log->entries.count; i++)
        if (log->entries.items[i].message.timestamp_ms >= time_ms)
            return log->entries.items[i].message.offset;
    return log->end;
}

static weir_status list_offsets(weir_transport *base, int64_t time_ms,
                                weir_partition_offset *offsets, size_t count, weir_error **error) {
    if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
    for (weir_partition_offset *at = offsets; at < offsets + count; at++) {
        weir_sim_log *log;
        if (find(host_of(base)->sim, at, &log, error)) return WEIR_NOT_FOUND;
        at->offset = offset_at(log, time_ms);
    }
    return WEIR_OK;
}

static weir_status committed_offsets(weir_transport *base, const char *group,
                                     weir_partition_offset *offsets, size_t count,
                                     weir_error **error) {
    weir_sim *sim = host_of(base)->sim;
    if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
    bool ours = sim->group.name && strcmp(group, sim->group.name) == 0;
    for (weir_partition_offset *at = offsets; at < offsets + count; at++) {
        weir_sim_log *log;
        if (find(sim, at, &log, error)) return WEIR_NOT_FOUND;
        if (ours && log->pending_offsets) return WEIR_UNAVAILABLE;
        at->offset = ours ? log->group_offset : WEIR_NO_OFFSET;
    }
    return WEIR_OK;
}

static weir_status delete_records(weir_transport *base, const weir_partition_offset *offsets,
                                  size_t count, weir_error **error) {
    weir_sim_host *host = host_of(base);
    for (const weir_partition_offset *at = offsets; at < offsets + count; at++) {
        weir_sim_log *log;
        if (goes_unanswered(host)) return WEIR_UNAVAILABLE;
        if (find(host->sim, at, &log, error)) return WEIR_NOT_FOUND;
        if (at->offset > log->end || !log->topic->deletable) {
            weir_sim_violate(host->sim, "%s cannot be trimmed to %" PRId64, at->topic, at->offset);
            return weir_fail(error, WEIR_BROKER, "%s cannot be trimmed", at->topic);
        }
        if (at->offset > log->start)
            weir_sim_note(host->sim, host->name, "trims %s/%d to %" PRId64, at->topic,
                          at->partition, at->offset);
        weir_sim_trim(host->sim, log, at->offset);
    }
    return WEIR_OK;
}

static weir_status read_range(weir_transport *base, weir_partition_offset *from, int64_t until,
                              weir_messages_fn visit, void *user, weir_error **error) {
    weir_sim_host *host = host_of(base);
    weir_sim_log *log;
    if (goes_unanswered(host)) return WEIR_UNAVAILABLE;
    if (find(host->sim, from, &log, error)) return WEIR_NOT_FOUND;
    if (from->offset < log->start || from->offset > log->end)
        return weir_fail(error, WEIR_NOT_FOUND, "%s has no offset %" PRId64, from->topic,
                         from->offset);
    host->calls |= WEIR_SIM_RESTORED;
    if (until > log->stable) until = log->stable;
    size_t end = weir_sim_seek(log, until);
    for (size_t i = weir_sim_seek(log, from->offset); i < end; i++) {
        const weir_sim_entry *entry = &log->entries.items[i];
        weir_status status = entry->dead ? WEIR_OK : visit(user, &entry->message, 1);
        if (status != WEIR_OK) return status;
        from->offset = entry->message.offset + 1;
    }
    if (from->offset < until) from->offset = until;
    return WEIR_OK;
}

static weir_status produce_and_wait(weir_transport *base, const weir_message *messages,
                                    size_t count, weir_error **error) {
    weir_sim *sim = host_of(base)->sim;
    for (const weir_message *message = messages; message < messages + count; message++) {
        weir_sim_log *log;
        weir_partition_offset at = {.topic = message->topic->name, .partition = message->partition};
        if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
        if (find(sim, &at, &log, error)) return WEIR_NOT_FOUND;
        weir_sim_append(sim, log, weir_sim_entry_of(sim, message));
    }
    return goes_unanswered(host_of(base)) ? WEIR_UNAVAILABLE : WEIR_OK;
}

static weir_status describe_group(weir_transport *base, const char *name, weir_arena *arena,
                                  const weir_group_member **listed, size_t *count,
                                  weir_error **error) {
    (void)name;
    const weir_sim_group *group = &host_of(base)->sim->group;
    if (goes_unanswered(host_of(base))) return WEIR_UNAVAILABLE;
    weir_group_member *list = weir_arena_alloc(arena, group->member_count + 1, sizeof *list);
    int32_t *numbers = weir_arena_alloc(arena, WEIR_SIM_MAX_PARTITIONS, sizeof *numbers);
    if (!list || !numbers) return weir_fail_memory(error);
    for (size_t i = 0; i < group->member_count; i++) {
        weir_sim_partitions partitions = group->rebalancing ? 0 : group->members[i].assigned;
        size_t partition_count = weir_sim_list_partitions(partitions, numbers);
        list[i] = (weir_group_member){
            .address = "", .partitions = numbers, .partition_count = partition_count};
        numbers += partition_count;
    }
    *listed = list;
    *count = group->member_count;
    return WEIR_OK;
}

static void close_client(weir_client *base) {
    weir_sim_client *client = weir_sim_client_of(base), **place = &client->sim->clients;
    if (client->fetcher_count) weir_sim_violate(client->sim, "a link was closed before its feeds");
    while (*place != client) place = &(*place)->next;
    *place = client->next;
    weir_sim_free_sender(&client->sender);
    free(client->batch.items);
    free(client->known_offsets.items);
    free(client->batch_memory);
    free(client);
}

static weir_status new_client(weir_transport *base, const weir_client_setup *setup,
                              weir_client **made, weir_error **error) {
    (void)error;
    weir_sim *sim = host_of(base)->sim;
    weir_sim_client *client = weir_sim_zalloc(sim, sizeof *client);
    sim->client_ops.close = close_client;
    *client = (weir_sim_client){.client.ops = &sim->client_ops,
                                .next = sim->clients,
                                .sim = sim,
                                .host = host_of(base),
                                .setup = setup};
    sim->clients = client;
    *made = &client->client;
    return WEIR_OK;
}

static void explain_silence(weir_transport *base, char *text, size_t size) {
    (void)snprintf(text, size, "%s",
                   host_of(base)->cut ? "It is cut off." : "A transaction is still open.");
}

void weir_sim_connect(weir_sim *sim, const char *name, weir_sim_host *host) {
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
                                           .explain_silence = explain_silence};
    *host = (weir_sim_host){.transport.ops = &ops, .sim = sim, .name = name};
}
