/* A simulated process's transport: the calls that may block, and its links. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static weir_sim_client *client_of(weir_transport *transport) {
    return (weir_sim_client *)transport;
}

static bool goes_unanswered(weir_sim_client *client) {
    return client->cut || weir_sim_chance(client->sim, client->timeouts);
}

static weir_status find(const weir_sim *sim, const weir_position *at, weir_sim_log **log,
                        weir_error **error) {
    *log = weir_sim_find_log(sim, at->topic, at->partition);
    if (*log) return WEIR_OK;
    weir_fail(error, WEIR_NOT_FOUND, "%s has no partition %d", at->topic, at->partition);
    return WEIR_NOT_FOUND;
}

static weir_status describe(weir_transport *base, weir_topic_facts *topics, size_t count,
                            weir_error **error) {
    (void)error;
    if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
    for (weir_topic_facts *facts = topics; facts < topics + count; facts++) {
        const weir_sim_topic *topic = weir_sim_find_topic(client_of(base)->sim, facts->name);
        facts->partition_count = topic ? topic->partition_count : 0;
        facts->replica_count = 1;
        snprintf(facts->id, sizeof facts->id, "%s", topic ? "first" : "");
    }
    return WEIR_OK;
}

static weir_status settings(weir_transport *base, weir_topic_facts *topics, size_t count,
                            weir_arena *arena, weir_error **error) {
    (void)arena, (void)error;
    if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
    for (weir_topic_facts *facts = topics; facts < topics + count; facts++) {
        const weir_sim_topic *topic = weir_sim_find_topic(client_of(base)->sim, facts->name);
        if (topic && topic->limits.hides_settings) topic = NULL;
        facts->settings = topic ? topic->settings.items : NULL;
        facts->setting_count = topic ? topic->settings.count : 0;
    }
    return WEIR_OK;
}

static weir_status create(weir_transport *base, const weir_topic_facts *topics, size_t count,
                          weir_error **error) {
    (void)error;
    weir_sim *sim = client_of(base)->sim;
    for (const weir_topic_facts *facts = topics; facts < topics + count; facts++) {
        if (weir_sim_find_topic(sim, facts->name)) continue;
        if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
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

static weir_status locate(weir_transport *base, int64_t time_ms, weir_position *positions,
                          size_t count, weir_error **error) {
    if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
    for (weir_position *at = positions; at < positions + count; at++) {
        weir_sim_log *log;
        if (find(client_of(base)->sim, at, &log, error)) return WEIR_NOT_FOUND;
        at->offset = offset_at(log, time_ms);
    }
    return WEIR_OK;
}

static weir_status committed(weir_transport *base, const char *group, weir_position *positions,
                             size_t count, weir_error **error) {
    weir_sim *sim = client_of(base)->sim;
    if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
    bool ours = sim->group.name && strcmp(group, sim->group.name) == 0;
    for (weir_position *at = positions; at < positions + count; at++) {
        weir_sim_log *log;
        if (find(sim, at, &log, error)) return WEIR_NOT_FOUND;
        if (ours && log->pending_offsets) return WEIR_UNAVAILABLE;
        at->offset = ours ? log->group_offset : WEIR_NO_OFFSET;
    }
    return WEIR_OK;
}

static weir_status trim(weir_transport *base, const weir_position *positions, size_t count,
                        weir_error **error) {
    weir_sim_client *client = client_of(base);
    for (const weir_position *at = positions; at < positions + count; at++) {
        weir_sim_log *log;
        if (goes_unanswered(client)) return WEIR_UNAVAILABLE;
        if (find(client->sim, at, &log, error)) return WEIR_NOT_FOUND;
        if (at->offset > log->end || !log->topic->deletable) {
            weir_sim_violate(client->sim, "%s cannot be trimmed to %" PRId64, at->topic,
                             at->offset);
            return weir_fail(error, WEIR_BROKER, "%s cannot be trimmed", at->topic);
        }
        if (at->offset > log->start)
            weir_sim_note(client->sim, client->name, "trims %s/%d to %" PRId64, at->topic,
                          at->partition, at->offset);
        weir_sim_trim(client->sim, log, at->offset);
    }
    return WEIR_OK;
}

static weir_status read_log(weir_transport *base, weir_position *from, int64_t until,
                            weir_messages_fn visit, void *user, weir_error **error) {
    weir_sim_client *client = client_of(base);
    weir_sim_log *log;
    if (goes_unanswered(client)) return WEIR_UNAVAILABLE;
    if (find(client->sim, from, &log, error)) return WEIR_NOT_FOUND;
    if (from->offset < log->start || from->offset > log->end)
        return weir_fail(error, WEIR_NOT_FOUND, "%s has no offset %" PRId64, from->topic,
                         from->offset);
    client->calls |= WEIR_SIM_RESTORED;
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

static weir_status append(weir_transport *base, const weir_message *messages, size_t count,
                          weir_error **error) {
    weir_sim *sim = client_of(base)->sim;
    for (const weir_message *message = messages; message < messages + count; message++) {
        weir_sim_log *log;
        weir_position at = {.topic = message->topic->name, .partition = message->partition};
        if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
        if (find(sim, &at, &log, error)) return WEIR_NOT_FOUND;
        weir_sim_append(sim, log, weir_sim_entry_of(sim, message));
    }
    return goes_unanswered(client_of(base)) ? WEIR_UNAVAILABLE : WEIR_OK;
}

static weir_status members(weir_transport *base, const char *name, weir_arena *arena,
                           const weir_group_member **listed, size_t *count, weir_error **error) {
    (void)name;
    const weir_sim_group *group = &client_of(base)->sim->group;
    if (goes_unanswered(client_of(base))) return WEIR_UNAVAILABLE;
    weir_group_member *list = weir_arena_alloc(arena, group->member_count + 1, sizeof *list);
    int32_t *numbers = weir_arena_alloc(arena, WEIR_SIM_MAX_SLOTS, sizeof *numbers);
    if (!list || !numbers) return weir_fail_memory(error);
    for (size_t i = 0; i < group->member_count; i++) {
        weir_sim_slots slots = group->rebalancing ? 0 : group->members[i].assigned;
        size_t slot_count = weir_sim_list_slots(slots, numbers);
        list[i] = (weir_group_member){.address = "", .slots = numbers, .slot_count = slot_count};
        numbers += slot_count;
    }
    *listed = list;
    *count = group->member_count;
    return WEIR_OK;
}

static void close_link(weir_link *base) {
    weir_sim_link *link = weir_sim_link_of(base), **place = &link->sim->links;
    if (link->feed_count) weir_sim_violate(link->sim, "a link was closed before its feeds");
    while (*place != link) place = &(*place)->next;
    *place = link->next;
    weir_sim_free_sender(&link->sender);
    free(link->batch.items);
    free(link->batch_memory);
    free(link);
}

static weir_status make_link(weir_transport *base, const weir_link_setup *setup, weir_link **made,
                             weir_error **error) {
    (void)error;
    weir_sim *sim = client_of(base)->sim;
    weir_sim_link *link = weir_sim_zalloc(sim, sizeof *link);
    sim->link_ops.close = close_link;
    *link = (weir_sim_link){.link.ops = &sim->link_ops,
                            .next = sim->links,
                            .sim = sim,
                            .client = client_of(base),
                            .setup = setup};
    sim->links = link;
    *made = &link->link;
    return WEIR_OK;
}

static void trouble(weir_transport *base, char *text, size_t size) {
    (void)snprintf(text, size, "%s",
                   client_of(base)->cut ? "It is cut off." : "A transaction is still open.");
}

void weir_sim_connect(weir_sim *sim, const char *name, weir_sim_client *client) {
    static const weir_transport_ops ops = {.describe = describe,
                                           .settings = settings,
                                           .create = create,
                                           .locate = locate,
                                           .committed = committed,
                                           .trim = trim,
                                           .read = read_log,
                                           .append = append,
                                           .link = make_link,
                                           .members = members,
                                           .trouble = trouble};
    *client = (weir_sim_client){.transport.ops = &ops, .sim = sim, .name = name};
}
