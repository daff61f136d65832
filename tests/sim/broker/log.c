/* The simulated broker's topics. Each partition is a log in memory, which can be appended to, given
 * transaction markers, trimmed and compacted. */
#include "base/hash.h"
#include "sim/broker/internal.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

weir_sim_topic *weir_sim_find_topic(const weir_sim *sim, const char *name) {
    for (size_t i = 0; i < sim->topics.count; i++)
        if (strcmp(sim->topics.items[i]->name, name) == 0) return sim->topics.items[i];
    return NULL;
}

weir_sim_log *weir_sim_find_log(const weir_sim *sim, const char *topic, int32_t partition) {
    weir_sim_topic *found = weir_sim_find_topic(sim, topic);
    if (!found || partition < 0 || partition >= found->partition_count) return NULL;
    return &found->logs[partition];
}

static weir_setting *find_setting(const weir_sim_topic *topic, const char *name) {
    for (size_t i = 0; i < topic->settings.count; i++)
        if (strcmp(topic->settings.items[i].name, name) == 0) return &topic->settings.items[i];
    return NULL;
}

void weir_sim_set(weir_sim *sim, weir_sim_topic *topic, weir_setting setting) {
    weir_setting *kept = find_setting(topic, setting.name);
    if (!kept) kept = WEIR_SIM_ADD(sim, topic->settings);
    kept->name = weir_sim_keep_text(sim, setting.name);
    kept->value = weir_sim_keep_text(sim, setting.value);
    if (strcmp(setting.name, "cleanup.policy") != 0) return;
    topic->compacted = strstr(setting.value, "compact") != NULL;
    topic->deletable = strstr(setting.value, "delete") != NULL;
}

void weir_sim_create(weir_sim *sim, const char *topic, int32_t partition_count) {
    weir_sim_topic *made = weir_sim_keep(sim, sizeof *made);
    made->name = weir_sim_keep_text(sim, topic);
    made->partition_count = partition_count;
    made->logs = weir_sim_keep(sim, (size_t)partition_count * sizeof *made->logs);
    for (int32_t p = 0; p < partition_count; p++)
        made->logs[p] = (weir_sim_log){.topic = made, .group_offset = WEIR_NO_OFFSET};
    char largest[24];
    snprintf(largest, sizeof largest, "%zu", sim->options.max_message_bytes);
    weir_sim_set(sim, made, (weir_setting){"cleanup.policy", "delete"});
    weir_sim_set(sim, made, (weir_setting){"retention.ms", "-1"});
    weir_sim_set(sim, made, (weir_setting){"retention.bytes", "-1"});
    weir_sim_set(sim, made, (weir_setting){"delete.retention.ms", "86400000"});
    weir_sim_set(sim, made, (weir_setting){"max.message.bytes", largest});
    *WEIR_SIM_ADD(sim, sim->topics) = made;
}

void weir_sim_create_compacted(weir_sim *sim, const char *topic, int32_t partition_count) {
    weir_sim_create(sim, topic, partition_count);
    weir_sim_set(sim, sim->topics.items[sim->topics.count - 1],
                 (weir_setting){"cleanup.policy", "compact"});
}

void weir_sim_limit(weir_sim *sim, const char *topic, const weir_sim_limits *limits) {
    weir_sim_find_topic(sim, topic)->limits = *limits;
}

void weir_sim_free_topic(weir_sim_topic *topic) {
    for (int32_t p = 0; p < topic->partition_count; p++) {
        weir_sim_log *log = &topic->logs[p];
        for (size_t i = 0; i < log->entries.count; i++) free(log->entries.items[i].memory);
        free(log->entries.items);
    }
    free(topic->settings.items);
}

size_t weir_sim_message_bytes(const weir_message *message) {
    return message->key.size + message->value.size + message->headers.size;
}

uint8_t *weir_sim_move(weir_message *message, uint8_t *at) {
    weir_bytes *fields[] = {&message->key, &message->value, &message->headers};
    for (size_t i = 0; i < sizeof fields / sizeof *fields; i++) {
        if (!fields[i]->data) continue;
        fields[i]->data = memcpy(at, fields[i]->data, fields[i]->size);
        at += fields[i]->size;
    }
    return at;
}

weir_sim_entry weir_sim_entry_of(weir_sim *sim, const weir_message *message) {
    weir_sim_entry entry = {.message = *message};
    entry.memory = sim->options.reallocate(NULL, weir_sim_message_bytes(message) + 1);
    weir_sim_move(&entry.message, entry.memory);
    entry.message.topic = NULL;
    /* As librdkafka does. */
    if (entry.message.timestamp_ms == 0) entry.message.timestamp_ms = sim->now_ms;
    return entry;
}

size_t weir_sim_seek(const weir_sim_log *log, int64_t offset) {
    size_t low = 0, high = log->entries.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (log->entries.items[middle].message.offset < offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static void find_stable(weir_sim_log *log) {
    size_t i = weir_sim_seek(log, log->stable);
    while (i < log->entries.count && !log->entries.items[i].open_transaction) i++;
    log->stable = i < log->entries.count ? log->entries.items[i].message.offset : log->end;
}

void weir_sim_append(weir_sim *sim, weir_sim_log *log, weir_sim_entry entry) {
    if (!entry.message.key.data && log->topic->compacted)
        weir_sim_violate(sim, "a message for the compacted %s has no key", log->topic->name);
    if (log->stable == log->end && !entry.open_transaction) log->stable++;
    entry.message.offset = log->end++;
    entry.written_ms = sim->written_ms = sim->now_ms;
    *WEIR_SIM_ADD(sim, log->entries) = entry;
    weir_bytes content = weir_bytes_of(entry.memory, weir_sim_message_bytes(&entry.message));
    sim->digest = weir_hash(content, sim->digest + (uint64_t)sim->now_ms);
}

void weir_sim_mark(weir_sim_log *log, const weir_sim_transactional_id *producer, int64_t from,
                   bool commit) {
    for (size_t i = weir_sim_seek(log, from); i < log->entries.count; i++) {
        weir_sim_entry *entry = &log->entries.items[i];
        if (entry->open_transaction != producer) continue;
        entry->open_transaction = NULL;
        entry->dead = !commit;
    }
    log->end++;
    find_stable(log);
}

/* Removes the dead among the first `count` entries, and returns how many. */
static size_t drop_dead(weir_sim_log *log, size_t count) {
    size_t kept = 0, total = log->entries.count;
    for (size_t i = 0; i < total; i++) {
        if (i < count && log->entries.items[i].dead)
            free(log->entries.items[i].memory);
        else
            log->entries.items[kept++] = log->entries.items[i];
    }
    log->entries.count = kept;
    return total - kept;
}

void weir_sim_trim(weir_sim *sim, weir_sim_log *log, int64_t offset) {
    if (offset <= log->start) return;
    size_t count = weir_sim_seek(log, offset);
    for (size_t i = 0; i < count; i++) log->entries.items[i].dead = true;
    sim->figures.trimmed += drop_dead(log, count);
    log->start = offset;
    find_stable(log);
}

static int by_key_then_offset(const void *a, const void *b) {
    const weir_message *left = &(*(weir_sim_entry *const *)a)->message;
    const weir_message *right = &(*(weir_sim_entry *const *)b)->message;
    int order = weir_bytes_compare(left->key, right->key);
    return order ? order : left->offset < right->offset ? -1 : 1;
}

static void clean(weir_sim *sim, weir_sim_log *log, int64_t tombstone_ms) {
    int64_t spared = weir_sim_chance(sim, 500) ? weir_sim_up_to(sim, log->stable) : 0;
    size_t count = weir_sim_seek(log, log->stable - spared), live = 0;
    weir_sim_entry **sorted = weir_sim_zalloc(sim, count * sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        if (!log->entries.items[i].dead) sorted[live++] = &log->entries.items[i];
    qsort(sorted, live, sizeof *sorted, by_key_then_offset);
    for (size_t i = 0; i < live; i++) {
        weir_sim_entry *entry = sorted[i];
        if (!entry->cleaned_ms) entry->cleaned_ms = sim->now_ms;
        bool replaced =
            i + 1 < live && weir_bytes_equal(entry->message.key, sorted[i + 1]->message.key);
        bool expired = !entry->message.value.data && sim->now_ms - entry->cleaned_ms > tombstone_ms;
        entry->dead = replaced || expired;
    }
    free(sorted);
    sim->figures.compacted += drop_dead(log, count);
}

void weir_sim_compact(weir_sim *sim) {
    for (size_t i = 0; i < sim->topics.count; i++) {
        weir_sim_topic *topic = sim->topics.items[i];
        if (!topic->compacted) continue;
        int64_t tombstone_ms = strtoll(find_setting(topic, "delete.retention.ms")->value, NULL, 10);
        for (int32_t p = 0; p < topic->partition_count; p++)
            clean(sim, &topic->logs[p], tombstone_ms);
    }
}

void weir_sim_pace(weir_sim *sim, const char *topic, int32_t partition, int64_t duration_ms) {
    weir_sim_log *log = weir_sim_find_log(sim, topic, partition);
    assert(log);
    log->paced_end = log->end;
    log->paced_from_ms = sim->now_ms;
    log->paced_for_ms = duration_ms;
}

void weir_sim_scan(weir_sim *sim, const char *topic, weir_sim_visit_fn visit, void *user) {
    const weir_sim_topic *found = weir_sim_find_topic(sim, topic);
    for (int32_t p = 0; found && p < found->partition_count; p++) {
        const weir_sim_log *log = &found->logs[p];
        for (size_t i = 0, count = weir_sim_seek(log, log->stable); i < count; i++) {
            const weir_sim_entry *entry = &log->entries.items[i];
            if (!entry->dead) visit(user, &entry->message, entry->written_ms);
        }
    }
}
