/* Chooses the replication factor and the settings of each topic that Weir creates. The first of
 * these to give a setting decides it:
 *   1. what Weir relies on, such as an internal topic that never expires;
 *   2. the sink or the seed that writes to the topic;
 *   3. the application's options;
 *   4. Weir's defaults, which take after the source topics. */
#include "base/error.h"
#include "base/times.h"
#include "instance/catalog.h"
#include "operators/sink.h"
#include "operators/source.h"

enum { REPORTS_MS = 3600 * 1000 };
enum { BROKER_DEFAULT = -1, UNLIMITED = -1, LEAST_REJECTS_MS = 7 * 24 * 3600 * 1000 };

/* These do nothing if the setting is there already, and give false when out of memory. */
static bool add_setting(weir_arena *arena, weir_topic_description *facts, const char *name,
                        const char *value) {
    if (!name || !value) return false;
    if (weir_topic_setting(facts, name)) return true;
    weir_setting *settings =
        weir_arena_grow(arena, (void *)facts->settings, facts->setting_count, sizeof *settings);
    if (!settings) return false;
    settings[facts->setting_count++] = (weir_setting){name, value};
    facts->settings = settings;
    return true;
}

static bool add_number(weir_arena *arena, weir_topic_description *facts, const char *name,
                       int64_t value) {
    return add_setting(arena, facts, name, weir_arena_format(arena, "%lld", (long long)value));
}

static weir_setting split_setting(weir_arena *arena, const char *text) {
    int length = (int)strcspn(text, "=");
    return (weir_setting){weir_arena_format(arena, "%.*s", length, text), text + length + 1};
}

static bool is_created(const weir_catalog_entry *entry) {
    return entry->kind != WEIR_RESOURCE_SOURCE || entry->is_written || entry->seed;
}

static bool holds_results(const weir_catalog_entry *entry) {
    return entry->kind == WEIR_RESOURCE_SINK || entry->kind == WEIR_RESOURCE_SOURCE;
}

/* The options of `node` if it is a sink that writes to the entry's topic; else NULL. */
static const weir_sink_options *sink_of(const weir_catalog *catalog,
                                        const weir_catalog_entry *entry, const weir_node *node) {
    bool writes = node->op == &weir_sink_operator && entry->topic &&
                  catalog->layout->node_topics[node->index] == entry->topic;
    return writes ? node->config : NULL;
}

/* ---- What is known without a cluster ---- */

static weir_status refuse_conflict(const weir_catalog_entry *entry, const char *what,
                                   weir_error **error) {
    return weir_fail(error, WEIR_INVALID,
                     "the writers of topic '%s' ask for different values of its %s; give one",
                     entry->name, what);
}

static weir_status add_request(weir_arena *arena, weir_catalog_entry *entry, int32_t replica_count,
                               const char *const *settings, weir_error **error) {
    weir_topic_description *asked = &entry->asked;
    if (replica_count && asked->replica_count && replica_count != asked->replica_count)
        return refuse_conflict(entry, "replication factor", error);
    if (replica_count) asked->replica_count = replica_count;
    for (; settings && *settings; settings++) {
        weir_setting setting = split_setting(arena, *settings);
        if (!add_setting(arena, asked, setting.name, setting.value)) return weir_fail_memory(error);
        if (strcmp(weir_topic_setting(asked, setting.name), setting.value) != 0)
            return refuse_conflict(entry, setting.name, error);
    }
    return WEIR_OK;
}

static weir_status gather_requests(weir_catalog *catalog, weir_catalog_entry *entry,
                                   weir_error **error) {
    const weir_graph *graph = catalog->layout->graph;
    for (size_t i = 0; i < graph->node_count; i++) {
        const weir_sink_options *sink = sink_of(catalog, entry, graph->nodes[i]);
        if (sink)
            WEIR_TRY(add_request(&catalog->arena, entry, sink->replication_factor,
                                 sink->topic_settings, error));
    }
    const weir_seed *seed = entry->seed;
    if (!seed) return WEIR_OK;
    return add_request(&catalog->arena, entry, seed->replica_count, seed->topic_settings, error);
}

static bool add_required(weir_arena *arena, weir_catalog_entry *entry) {
    if (holds_results(entry)) return true;
    bool is_keyed = entry->kind == WEIR_RESOURCE_MANIFEST || entry->kind == WEIR_RESOURCE_RECEIPTS;
    if (!add_setting(arena, &entry->wanted, "cleanup.policy", is_keyed ? "compact" : "delete"))
        return false;
    /* A report is of use only for seconds, and Kafka deletes only whole segments. */
    if (entry->kind == WEIR_RESOURCE_FRONTIERS)
        return add_number(arena, &entry->wanted, "retention.ms", REPORTS_MS) &&
               add_number(arena, &entry->wanted, "segment.ms", REPORTS_MS);
    return !weir_kind_is_internal(entry->kind) ||
           (add_number(arena, &entry->wanted, "retention.ms", UNLIMITED) &&
            add_number(arena, &entry->wanted, "retention.bytes", UNLIMITED));
}

static bool add_given(weir_catalog *catalog, weir_catalog_entry *entry) {
    const weir_topic_description *asked = &entry->asked;
    bool has_room = true;
    for (size_t i = 0; i < asked->setting_count; i++)
        has_room &= add_setting(&catalog->arena, &entry->wanted, asked->settings[i].name,
                                asked->settings[i].value);
    for (const char *const *given = catalog->options->topic_settings; given && *given; given++) {
        weir_setting setting = split_setting(&catalog->arena, *given);
        has_room &= add_setting(&catalog->arena, &entry->wanted, setting.name, setting.value);
    }
    return has_room;
}

/* The broker's default might compact a stream, and so delete all but the last event of a key. */
static const char *default_policy(const weir_catalog *catalog, const weir_catalog_entry *entry) {
    const weir_graph *graph = catalog->layout->graph;
    bool holds_rows = entry->is_written;
    for (size_t i = 0; i < graph->node_count; i++) {
        if (!sink_of(catalog, entry, graph->nodes[i])) continue;
        const weir_node *sender = graph->nodes[i]->parents[0];
        holds_rows &= sender->output.is_table && sender->output.windowing.kind == WEIR_WINDOW_NONE;
    }
    if (!holds_rows && !(entry->seed && entry->seed->is_compacted)) return "delete";
    /* Kafka ignores the retention of a topic that is only compacted. */
    bool expires = weir_topic_number(&entry->asked, "retention.ms", UNLIMITED) >= 0 ||
                   weir_topic_number(&entry->asked, "retention.bytes", UNLIMITED) >= 0;
    return expires ? "compact,delete" : "compact";
}

static bool add_defaults(weir_catalog *catalog, weir_catalog_entry *entry) {
    weir_arena *arena = &catalog->arena;
    weir_topic_description *wanted = &entry->wanted;
    if (!add_setting(arena, wanted, "cleanup.policy", default_policy(catalog, entry))) return false;
    /* Trimming frees only whole segments. */
    bool shrinks = entry->kind == WEIR_RESOURCE_HOP || entry->kind == WEIR_RESOURCE_CHANGELOG;
    if (shrinks && !add_setting(arena, wanted, "segment.bytes", "52428800")) return false;
    return add_setting(arena, wanted, "message.timestamp.type", "CreateTime");
}

weir_status weir_catalog_entry_choose_settings(weir_catalog *catalog, weir_catalog_entry *entry,
                                               weir_error **error) {
    weir_topic_description *wanted = &entry->wanted;
    wanted->name = entry->name;
    if (!is_created(entry)) return WEIR_OK;
    WEIR_TRY(gather_requests(catalog, entry, error));
    wanted->replica_count = entry->asked.replica_count;
    if (!wanted->replica_count) wanted->replica_count = catalog->options->replication_factor;
    if (!wanted->replica_count) wanted->replica_count = BROKER_DEFAULT;
    bool has_room = add_required(&catalog->arena, entry) && add_given(catalog, entry) &&
                    add_defaults(catalog, entry);
    return has_room ? WEIR_OK : weir_fail_memory(error);
}

/* ---- Taking after the sources ---- */

/* The most that any source topic has of each. */
typedef struct source_maxima {
    int64_t replica_count;
    int64_t min_in_sync;
    int64_t message_bytes;
} source_maxima;

static source_maxima measure_sources(const weir_catalog *catalog) {
    source_maxima most = {1, 1, WEIR_DEFAULT_MESSAGE_BYTES};
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_topic_description *found = catalog->entries[i].found;
        if (catalog->entries[i].kind != WEIR_RESOURCE_SOURCE || !found->partition_count) continue;
        int64_t min_in_sync = weir_topic_number(found, "min.insync.replicas", 1);
        most.replica_count = weir_max(most.replica_count, found->replica_count);
        most.min_in_sync = weir_max(most.min_in_sync, weir_min(min_in_sync, found->replica_count));
        most.message_bytes =
            weir_max(most.message_bytes, weir_topic_number(found, "max.message.bytes", 0));
    }
    return most;
}

/* Where the sources have no more than the least that Kafka allows, the broker's default stands,
 * since it can only be safer. */
static bool inherit_maxima(weir_arena *arena, weir_topic_description *wanted, source_maxima most) {
    if (wanted->replica_count == BROKER_DEFAULT && most.replica_count > 1)
        wanted->replica_count = (int32_t)most.replica_count;
    if (most.min_in_sync > 1 && !add_number(arena, wanted, "min.insync.replicas",
                                            weir_min(most.min_in_sync, wanted->replica_count)))
        return false;
    return most.message_bytes == WEIR_DEFAULT_MESSAGE_BYTES ||
           add_number(arena, wanted, "max.message.bytes", most.message_bytes);
}

/* How much of its history a topic keeps. INT64_MAX is all of it, and 0 the broker's default. */
typedef struct retention {
    int64_t ms;
    int64_t bytes;
} retention;

static const retention for_ever = {INT64_MAX, INT64_MAX};

static retention longer(retention a, retention b) {
    return (retention){weir_max(a.ms, b.ms), weir_max(a.bytes, b.bytes)};
}

/* A source that Weir may not describe could be keeping everything. */
static retention retention_of(const weir_catalog_entry *source) {
    const weir_topic_description *facts =
        source->found->partition_count ? source->found : &source->wanted;
    const char *policy = weir_topic_setting(facts, "cleanup.policy");
    if (!policy || !strstr(policy, "delete")) return for_ever;
    int64_t ms = weir_topic_number(facts, "retention.ms", 0);
    int64_t bytes = weir_topic_number(facts, "retention.bytes", 0);
    return (retention){ms < 0 ? INT64_MAX : ms, bytes < 0 ? INT64_MAX : bytes};
}

/* Kafka counts retention from a record's timestamp, and a result has the time of the record that
 * caused it. So the sources that count are those whose records cause results, and not a table that
 * is only looked up. */
static retention retention_of_results(const weir_catalog *catalog, const weir_node *sink) {
    const weir_layout *layout = catalog->layout;
    const weir_sink_options *options = sink->config;
    if (options->retention == WEIR_RETAIN_FOR_EVER) return for_ever;
    retention longest = {0};
    bool causes[WEIR_MAX_NODES] = {false};
    causes[sink->index] = true;
    for (size_t index = sink->index + 1; index-- > 0;) {
        const weir_node *node = layout->graph->nodes[index];
        if (!causes[index]) continue;
        for (size_t i = 0; i < weir_cause_count(node); i++) causes[node->parents[i]->index] = true;
        if (node->op != &weir_source_operator) continue;
        const weir_source_config *source = node->config;
        bool sets_time = source->time == WEIR_TIME_RECORD && (source->decode || source->timestamp);
        if (sets_time && options->retention == WEIR_RETAIN_DEFAULT) return for_ever;
        for (size_t i = 0; i < node->endpoint.topic_count; i++) {
            size_t topic = weir_layout_find(layout, node->endpoint.topics[i])->index;
            longest = longer(longest, retention_of(&catalog->entries[topic]));
        }
    }
    return longest;
}

/* A reject must be there to replay for as long as its record is, and long enough to be noticed. */
static retention retention_of_rejects(const weir_catalog *catalog) {
    retention longest = {0};
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i].kind == WEIR_RESOURCE_SOURCE)
            longest = longer(longest, retention_of(&catalog->entries[i]));
    if (longest.ms) longest.ms = weir_max(longest.ms, LEAST_REJECTS_MS);
    return longest;
}

static retention needed_retention(const weir_catalog *catalog, const weir_catalog_entry *entry) {
    const weir_graph *graph = catalog->layout->graph;
    if (entry->kind == WEIR_RESOURCE_REJECTS) return retention_of_rejects(catalog);
    retention longest = {0};
    for (size_t i = 0; i < graph->node_count; i++)
        if (sink_of(catalog, entry, graph->nodes[i]))
            longest = longer(longest, retention_of_results(catalog, graph->nodes[i]));
    /* A seed with a time of its own may be of any age, and is never written again. */
    for (size_t i = 0; entry->seed && i < graph->seed_count; i++)
        if (graph->seeds[i].timestamp_ms >= 0 && strcmp(graph->seeds[i].topic, entry->name) == 0)
            return for_ever;
    return longest;
}

static bool add_limit(weir_arena *arena, weir_topic_description *facts, const char *name,
                      int64_t limit) {
    return limit == 0 || add_number(arena, facts, name, limit == INT64_MAX ? UNLIMITED : limit);
}

static bool inherit_retention(weir_catalog *catalog, weir_catalog_entry *entry) {
    weir_topic_description *wanted = &entry->wanted;
    if (!strstr(weir_topic_setting(wanted, "cleanup.policy"), "delete")) return true;
    retention needed = needed_retention(catalog, entry);
    return add_limit(&catalog->arena, wanted, "retention.ms", needed.ms) &&
           add_limit(&catalog->arena, wanted, "retention.bytes", needed.bytes);
}

/* The sources are listed first, so one that Weir creates has its settings before others take after
 * it. */
weir_status weir_catalog_inherit_settings(weir_catalog *catalog, weir_error **error) {
    source_maxima most = measure_sources(catalog);
    for (size_t i = 0; i < catalog->count; i++) {
        weir_catalog_entry *entry = &catalog->entries[i];
        if (!is_created(entry)) continue;
        if (!inherit_maxima(&catalog->arena, &entry->wanted, most) ||
            !inherit_retention(catalog, entry))
            return weir_fail_memory(error);
    }
    return WEIR_OK;
}

/* ---- A topic that exists ---- */

/* A cleanup policy is a list in any order. */
static bool is_same_value(const char *name, const char *a, const char *b) {
    if (strcmp(name, "cleanup.policy") != 0) return strcmp(a, b) == 0;
    return !strstr(a, "compact") == !strstr(b, "compact") &&
           !strstr(a, "delete") == !strstr(b, "delete");
}

const char *weir_catalog_entry_difference(const weir_catalog_entry *entry, weir_arena *arena) {
    const char *advice = "Weir does not change a topic that exists, so alter it or the pipeline";
    const weir_topic_description *asked = &entry->asked;
    const weir_topic_description *found = entry->found;
    if (found->partition_count == 0) return NULL;
    if (found->replica_count < asked->replica_count)
        return weir_arena_format(arena, "has a replication factor of %d, and not %d; %s",
                                 found->replica_count, asked->replica_count, advice);
    for (size_t i = 0; i < asked->setting_count; i++) {
        const weir_setting *setting = &asked->settings[i];
        const char *value = weir_topic_setting(found, setting->name);
        if (value && !is_same_value(setting->name, value, setting->value))
            return weir_arena_format(arena, "has %s=%s, and not %s; %s", setting->name, value,
                                     setting->value, advice);
    }
    return NULL;
}
