/* Looks at the cluster, and judges whether each topic there fits the application. A topic that does
 * not fit gets a message that tells the user what to do. */
#include "base/error.h"
#include "instance/placement.h"

#define START_OVER "start over with `weir reset`"

static bool ids_differ(const char *a, const char *b) {
    return a[0] && b[0] && strcmp(a, b) != 0;
}

weir_status weir_catalog_entry_compare(const weir_catalog_entry *entry,
                                       const weir_topic_description *now, weir_error **error) {
    const weir_topic_description *then = entry->found;
    bool holds_nothing = !entry->recorded;
    if (now->partition_count == 0 || ids_differ(then->id, now->id))
        return weir_fail(error, WEIR_NOT_FOUND, "topic '%s' was %s while the application ran; %s",
                         entry->name, now->partition_count ? "deleted and recreated" : "deleted",
                         holds_nothing
                             ? "start the application again to carry on without what it held"
                             : "the stored offsets and state depend on it, so " START_OVER);
    if (now->partition_count == then->partition_count) return WEIR_OK;
    return weir_fail(error, WEIR_INCOMPATIBLE,
                     "topic '%s' went from %d to %d partitions while the application ran, so its "
                     "keys have moved; start the application again to see whether its state fits",
                     entry->name, then->partition_count, now->partition_count);
}

/* ---- One topic. Each check fails into `entry->problem`. ---- */

/* Every application has the others, which hold no keys and have a partition for each slot. */
static bool belongs_to_a_step(const weir_catalog *catalog, const weir_catalog_entry *entry) {
    return entry->topic && catalog->layout->topic_nodes[entry->topic->index];
}

static bool keeps_state(const weir_catalog *catalog) {
    for (size_t i = 0; i < catalog->layout->topic_count; i++) {
        const weir_catalog_entry *entry = &catalog->entries[i];
        if (weir_kind_is_internal(entry->kind) && belongs_to_a_step(catalog, entry)) return true;
    }
    return false;
}

/* A missing source is created if the application writes it, and has never read it. Else 0. */
static int32_t width_to_create(const weir_layout *layout, const weir_catalog_entry *entry) {
    if (entry->recorded) return 0;
    if (entry->wanted.partition_count) return entry->wanted.partition_count;
    for (size_t i = 0; i < layout->graph->node_count; i++) {
        const weir_node *node = layout->graph->nodes[i];
        if (layout->node_topics[i] == entry->topic && node->info.kind == WEIR_STEP_SINK)
            return weir_layout_sink_width(layout, node);
    }
    return 0;
}

static weir_status refuse_missing(weir_catalog_entry *entry) {
    return weir_fail(&entry->problem, WEIR_NOT_FOUND,
                     "%stopic '%s' does not exist; create it, %sor correct its name",
                     entry->topic ? "source " : "", entry->name,
                     entry->seed && !entry->recorded ? "declare its PARTITIONS, " : "");
}

static weir_status judge_source(const weir_catalog *catalog, weir_catalog_entry *entry) {
    const weir_manifest_record *was = entry->recorded;
    const weir_topic_description *found = entry->found;
    if (found->partition_count == 0 && width_to_create(catalog->layout, entry) == 0)
        return refuse_missing(entry);
    if (!was) return WEIR_OK;
    if (ids_differ(was->topic_id, found->id))
        return weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                         "source topic '%s' was deleted and recreated, so the application's "
                         "offsets in it mean nothing; " START_OVER,
                         entry->name);
    if (was->partition_count == found->partition_count || !keeps_state(catalog)) return WEIR_OK;
    return weir_fail(
        &entry->problem, WEIR_INCOMPATIBLE,
        "source topic '%s' has %d partitions, but the stored state was built when it "
        "had %d, so its keys have moved; declare its partitioner as 'any' and " START_OVER,
        entry->name, found->partition_count, was->partition_count);
}

static weir_status judge_history(const weir_catalog *catalog, weir_catalog_entry *entry) {
    const weir_manifest_record *was = entry->recorded;
    const weir_topic_description *found = entry->found;
    if (!was) return WEIR_OK;
    const char *what = entry->kind == WEIR_RESOURCE_HOP ? "hop" : "store";
    const char *step = entry->step ? entry->step : "ledger";
    if (found->partition_count == 0 || ids_differ(was->topic_id, found->id))
        return weir_fail(&entry->problem, WEIR_CORRUPT,
                         "topic '%s' was %s, and the content of %s '%s' went with it; " START_OVER,
                         entry->name, found->partition_count ? "deleted and recreated" : "deleted",
                         what, step);
    if (was->fingerprint == catalog->layout->fingerprints[entry->topic->index]) return WEIR_OK;
    return weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                     "%s '%s' was written by a different topology (its keys, values, windows or "
                     "format have changed; see topic '%s'); undo the change, rename it to start it "
                     "empty, or " START_OVER,
                     what, step, entry->name);
}

static weir_status judge_width(const weir_catalog *catalog, weir_catalog_entry *entry) {
    int32_t has = entry->found->partition_count;
    int32_t needs = entry->wanted.partition_count;
    if (!catalog->is_fitted || has == needs) return WEIR_OK;
    bool has_keys = belongs_to_a_step(catalog, entry);
    if (has > needs && !has_keys) return WEIR_OK;
    const char *fix = "add partitions to it, or " START_OVER;
    if (has_keys) fix = entry->recorded ? START_OVER : "delete it, or create it with that many";
    return weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                     "topic '%s' has %d partitions, but this topology needs %d; %s", entry->name,
                     has, needs, fix);
}

static weir_status judge_policy(weir_catalog_entry *entry) {
    const char *policy = weir_topic_setting(entry->found, "cleanup.policy");
    if (!policy || entry->kind == WEIR_RESOURCE_ANCHOR) return WEIR_OK;
    bool compacts = strstr(policy, "compact") != NULL;
    bool deletes = strstr(policy, "delete") != NULL;
    bool expires = deletes && (entry->retention_ms >= 0 ||
                               weir_topic_number(entry->found, "retention.bytes", -1) >= 0);
    bool is_queue = entry->kind == WEIR_RESOURCE_HOP || entry->kind == WEIR_RESOURCE_REJECTS ||
                    entry->kind == WEIR_RESOURCE_FRONTIERS;
    if (is_queue ? compacts : expires)
        return weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                         "Kafka would delete records that Weir needs from topic '%s'; set its "
                         "cleanup.policy=%s%s",
                         entry->name, weir_topic_setting(&entry->wanted, "cleanup.policy"),
                         is_queue ? "" : ", retention.ms=-1 and retention.bytes=-1");
    if (entry->kind == WEIR_RESOURCE_HOP && expires)
        entry->warning = "may expire before it is read, which would stop the application; set "
                         "its retention.ms=-1 and retention.bytes=-1";
    else if (entry->kind == WEIR_RESOURCE_CHANGELOG && !deletes)
        entry->warning = "cannot be trimmed, and will grow without end; set its "
                         "cleanup.policy=delete with retention.ms=-1";
    return WEIR_OK;
}

static weir_status judge(const weir_catalog *catalog, weir_catalog_entry *entry) {
    if (entry->kind == WEIR_RESOURCE_SOURCE) return judge_source(catalog, entry);
    bool has_width = entry->found->partition_count || entry->wanted.partition_count;
    if (entry->kind == WEIR_RESOURCE_SINK)
        return entry->topic || has_width ? WEIR_OK : refuse_missing(entry);
    bool is_internal = weir_kind_is_internal(entry->kind);
    if (is_internal && entry->topic) WEIR_TRY(judge_history(catalog, entry));
    if (entry->found->partition_count == 0) return WEIR_OK;
    if (is_internal) WEIR_TRY(judge_width(catalog, entry));
    return judge_policy(entry);
}

/* ---- All of them ---- */

/* Whether that watermark of any partition is above 0. */
static weir_status has_moved(weir_catalog *catalog, const weir_catalog_entry *entry,
                             int64_t watermark, weir_transport *transport, bool *has,
                             weir_error **error) {
    size_t count = (size_t)entry->found->partition_count;
    weir_partition_offset *marks = weir_arena_alloc(&catalog->arena, count, sizeof *marks);
    if (!marks) return weir_fail_memory(error);
    for (size_t p = 0; p < count; p++)
        marks[p] = (weir_partition_offset){entry->name, (int32_t)p, 0};
    WEIR_TRY(transport->ops->list_offsets(transport, watermark, marks, count, error));
    *has = false;
    for (size_t p = 0; p < count; p++) *has |= marks[p].offset > 0;
    return WEIR_OK;
}

/* A hop or changelog that has records but is not in the manifest is somebody else's. */
static weir_status check_unused(weir_catalog *catalog, weir_catalog_entry *entry,
                                weir_transport *transport, weir_error **error) {
    bool has_records = false;
    WEIR_TRY(has_moved(catalog, entry, WEIR_HIGH_WATERMARK, transport, &has_records, error));
    if (has_records)
        weir_fail(&entry->problem, WEIR_INCOMPATIBLE,
                  "topic '%s' holds records that application '%s' did not write, perhaps those "
                  "of a Kafka Streams application; choose another application id, or delete "
                  "the topic",
                  entry->name, catalog->application);
    return WEIR_OK;
}

static weir_status find_lost_starts(weir_catalog *catalog, weir_transport *transport,
                                    weir_error **error) {
    const weir_layout *layout = catalog->layout;
    for (size_t index = 0; index < layout->graph->node_count; index++) {
        const weir_node *node = layout->graph->nodes[index];
        if (node->info.kind != WEIR_STEP_SOURCE || !node->info.is_table) continue;
        for (size_t i = 0; i < node->endpoint.topic_count; i++) {
            weir_catalog_entry *entry =
                &catalog->entries[weir_layout_find(layout, node->endpoint.topics[i])->index];
            if (entry->found->partition_count > 0)
                WEIR_TRY(has_moved(catalog, entry, WEIR_LOW_WATERMARK, transport,
                                   &entry->has_lost_start, error));
        }
    }
    return WEIR_OK;
}

static weir_status look(weir_catalog *catalog, weir_transport *transport, weir_error **error) {
    weir_topic_description *found =
        weir_arena_alloc(&catalog->arena, catalog->count, sizeof *found);
    if (!found) return weir_fail_memory(error);
    for (size_t i = 0; i < catalog->count; i++) {
        found[i].name = catalog->entries[i].name;
        catalog->entries[i].found = &found[i];
    }
    WEIR_TRY(transport->ops->describe_topics(transport, found, catalog->count, error));
    WEIR_TRY(
        transport->ops->describe_configs(transport, found, catalog->count, &catalog->arena, error));
    if (catalog->manifest_topic->found->partition_count == 0) return WEIR_OK;
    return weir_manifest_read(transport, catalog->manifest_topic->name, &catalog->arena,
                              &catalog->manifest, error);
}

static void take_description(const weir_catalog *catalog, weir_catalog_entry *entry) {
    const weir_topic_description *found = entry->found;
    const char *policy = weir_topic_setting(found, "cleanup.policy");
    entry->recorded = weir_manifest_find(&catalog->manifest, entry->name);
    entry->retention_ms =
        policy && strstr(policy, "delete") ? weir_topic_number(found, "retention.ms", -1) : -1;
    if (entry->topic && !weir_kind_is_internal(entry->kind))
        entry->topic->partition_count = found->partition_count;
}

/* Sources that do not fit together are the first source's problem. */
static weir_status fit_widths(weir_catalog *catalog, weir_error **error) {
    weir_catalog_entry *first = NULL;
    for (size_t i = 0; i < catalog->count; i++) {
        weir_catalog_entry *entry = &catalog->entries[i];
        if (entry->kind != WEIR_RESOURCE_SOURCE) continue;
        if (entry->found->partition_count == 0)
            entry->topic->partition_count = width_to_create(catalog->layout, entry);
        if (entry->topic->partition_count == 0) return WEIR_OK;
        if (!first) first = entry;
    }
    if (!first) return weir_fail(error, WEIR_INVALID, "the topology has no source");
    weir_status status = weir_layout_fit(catalog->layout, &first->problem);
    if (status == WEIR_NO_MEMORY) return weir_fail_memory(error);
    catalog->is_fitted = status == WEIR_OK;
    if (!catalog->is_fitted) return WEIR_OK;
    for (size_t i = 0; i < catalog->layout->topic_count; i++) {
        weir_catalog_entry *entry = &catalog->entries[i];
        entry->wanted.partition_count = entry->topic->partition_count;
        entry->topic->max_message_bytes = weir_topic_message_bytes(entry->found);
    }
    catalog->anchor->wanted.partition_count = catalog->layout->slot_count;
    return WEIR_OK;
}

weir_status weir_catalog_inspect(weir_catalog *catalog, weir_transport *transport,
                                 weir_error **error) {
    WEIR_TRY(look(catalog, transport, error));
    for (size_t i = 0; i < catalog->count; i++) take_description(catalog, &catalog->entries[i]);
    WEIR_TRY(fit_widths(catalog, error));
    WEIR_TRY(weir_catalog_inherit_settings(catalog, error));
    weir_placement_recall(catalog);
    WEIR_TRY(find_lost_starts(catalog, transport, error));
    for (size_t i = 0; i < catalog->count; i++) {
        weir_catalog_entry *entry = &catalog->entries[i];
        entry->warning = weir_catalog_entry_difference(entry, &catalog->arena);
        bool exists = entry->found->partition_count > 0;
        bool is_new = weir_kind_is_internal(entry->kind) && entry->topic && !entry->recorded;
        if (judge(catalog, entry) == WEIR_OK && exists && is_new)
            WEIR_TRY(check_unused(catalog, entry, transport, error));
        entry->fit = exists && !is_new ? WEIR_FIT_KEPT : WEIR_FIT_ADDED;
        if (entry->problem) entry->fit = WEIR_FIT_REFUSED;
    }
    return WEIR_OK;
}
