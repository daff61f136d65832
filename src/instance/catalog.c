/* Lists an application's topics, creates those that are missing, and records them in the manifest.
 */
#include "instance/catalog.h"

#include "base/error.h"
#include "base/hash.h"
#include "instance/placement.h"
#include <stdlib.h>

enum { MAX_ID_LENGTH = 200 };

weir_status weir_catalog_check_id(const char *application, weir_error **error) {
    const char *legal = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    size_t length = application ? strlen(application) : 0;
    if (length > 0 && length <= MAX_ID_LENGTH && strspn(application, legal) == length &&
        application[0] != '.')
        return WEIR_OK;
    return weir_fail(error, WEIR_INVALID,
                     "'%.220s' cannot be an application id: use 1 to %d letters, digits, '.', '_' "
                     "and '-', with no '.' first",
                     application ? application : "", MAX_ID_LENGTH);
}

static weir_catalog_entry list_topic(const weir_layout *layout, weir_topic *topic) {
    static const int32_t kinds[] = {[WEIR_ROLE_SOURCE] = WEIR_RESOURCE_SOURCE,
                                    [WEIR_ROLE_SINK] = WEIR_RESOURCE_SINK,
                                    [WEIR_ROLE_HOP] = WEIR_RESOURCE_HOP,
                                    [WEIR_ROLE_CHANGELOG] = WEIR_RESOURCE_CHANGELOG,
                                    [WEIR_ROLE_REJECTS] = WEIR_RESOURCE_REJECTS,
                                    [WEIR_ROLE_FRONTIERS] = WEIR_RESOURCE_FRONTIERS};
    const weir_node *owner = layout->topic_nodes[topic->index];
    weir_catalog_entry entry = {.name = topic->name,
                                .kind = kinds[topic->role],
                                .topic = topic,
                                .step = topic == layout->strays    ? "weir.strays"
                                        : !owner                   ? NULL
                                        : owner->derived.is_logged ? owner->state.name
                                                                   : owner->name,
                                .is_written = topic->role != WEIR_ROLE_SOURCE};
    for (size_t i = 0; i < layout->graph->node_count; i++)
        if (layout->node_topics[i] == topic && layout->graph->nodes[i]->info.kind == WEIR_STEP_SINK)
            entry.is_written = true;
    return entry;
}

static void list_seeded(weir_catalog *catalog, const weir_seed *seed) {
    weir_catalog_entry *entry = catalog->entries;
    weir_catalog_entry *end = entry + catalog->count;
    while (entry < end && strcmp(entry->name, seed->topic) != 0) entry++;
    if (entry == end)
        catalog->entries[catalog->count++] =
            (weir_catalog_entry){.name = seed->topic, .kind = WEIR_RESOURCE_SINK};
    if (entry->seed) return;
    entry->seed = seed;
    entry->wanted.partition_count = seed->partition_count;
}

static void list_seeds(weir_catalog *catalog) {
    const weir_graph *graph = catalog->layout->graph;
    if (graph->seed_count == 0) return;
    for (size_t i = 0; i < graph->seed_count; i++) list_seeded(catalog, &graph->seeds[i]);
    catalog->receipts = &catalog->entries[catalog->count++];
    *catalog->receipts = (weir_catalog_entry){
        .name = weir_arena_format(&catalog->arena, "%s" WEIR_RECEIPTS_SUFFIX, catalog->application),
        .kind = WEIR_RESOURCE_RECEIPTS,
        .wanted.partition_count = 1};
}

/* At least the number of topics that have seeds. */
static size_t count_seed_runs(const weir_graph *graph) {
    size_t count = 0;
    for (size_t i = 0; i < graph->seed_count; i++)
        count += i == 0 || strcmp(graph->seeds[i].topic, graph->seeds[i - 1].topic) != 0;
    return count;
}

static bool list_topics(weir_catalog *catalog) {
    weir_layout *layout = catalog->layout;
    weir_arena *arena = &catalog->arena;
    size_t most = layout->topic_count + count_seed_runs(layout->graph) + 3;
    catalog->entries = weir_arena_alloc(arena, most, sizeof(weir_catalog_entry));
    if (!catalog->entries) return false;
    for (size_t i = 0; i < layout->topic_count; i++)
        catalog->entries[catalog->count++] = list_topic(layout, &layout->topics[i]);
    list_seeds(catalog);
    catalog->anchor = &catalog->entries[catalog->count++];
    *catalog->anchor = (weir_catalog_entry){
        .name = weir_arena_format(arena, "%s" WEIR_ANCHOR_SUFFIX, catalog->application),
        .kind = WEIR_RESOURCE_ANCHOR};
    catalog->manifest_topic = &catalog->entries[catalog->count++];
    *catalog->manifest_topic = (weir_catalog_entry){
        .name = weir_arena_format(arena, "%s" WEIR_MANIFEST_SUFFIX, catalog->application),
        .kind = WEIR_RESOURCE_MANIFEST,
        .is_written = true,
        .wanted.partition_count = 1};
    for (size_t i = 0; i < catalog->count; i++)
        if (!catalog->entries[i].name) return false;
    return true;
}

static weir_status check_topic_settings(const char *const *given, weir_error **error) {
    for (; given && *given; given++)
        if (**given == '=' || !strchr(*given, '='))
            return weir_fail(error, WEIR_INVALID, "write the topic setting '%s' as key=value",
                             *given);
    return WEIR_OK;
}

weir_status weir_catalog_new(weir_graph *graph, const char *application,
                             const weir_app_options *options, weir_catalog **catalog,
                             weir_error **error) {
    *catalog = NULL;
    WEIR_TRY(weir_catalog_check_id(application, error));
    WEIR_TRY(check_topic_settings(options->topic_settings, error));
    weir_catalog *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->application = application;
    made->options = options;
    weir_status status = weir_layout_new(graph, application, &made->layout, error);
    if (status == WEIR_OK && !list_topics(made)) status = weir_fail_memory(error);
    for (size_t i = 0; status == WEIR_OK && i < made->count; i++)
        status = weir_catalog_entry_choose_settings(made, &made->entries[i], error);
    if (status == WEIR_OK)
        *catalog = made;
    else
        weir_catalog_free(made);
    return status;
}

void weir_catalog_free(weir_catalog *catalog) {
    if (!catalog) return;
    for (size_t i = 0; i < catalog->count; i++) weir_error_free(catalog->entries[i].problem);
    weir_layout_free(catalog->layout);
    weir_arena_release(&catalog->arena);
    free(catalog);
}

weir_status weir_catalog_problem(const weir_catalog *catalog, weir_error **error) {
    for (size_t i = 0; i < catalog->count; i++)
        WEIR_TRY(weir_error_copy(error, catalog->entries[i].problem));
    return WEIR_OK;
}

static weir_status create_missing(weir_catalog *catalog, weir_transport *transport,
                                  weir_error **error) {
    weir_topic_description *missing =
        weir_arena_alloc(&catalog->arena, catalog->count, sizeof *missing);
    if (!missing) return weir_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->entries[i].found->partition_count == 0)
            missing[count++] = catalog->entries[i].wanted;
    if (count == 0) return WEIR_OK;
    WEIR_TRY(transport->ops->create_topics(transport, missing, count, error));
    return WEIR_UNAVAILABLE;
}

static weir_status record_new(weir_catalog *catalog, weir_transport *transport, uint64_t *seed,
                              weir_error **error) {
    weir_manifest additions = {
        .items = weir_arena_alloc(&catalog->arena, catalog->count, sizeof(weir_manifest_record))};
    if (!additions.items) return weir_fail_memory(error);
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_catalog_entry *entry = &catalog->entries[i];
        bool relied_on = entry->kind == WEIR_RESOURCE_SOURCE || weir_kind_is_internal(entry->kind);
        if (!entry->topic || !relied_on) continue;
        const weir_manifest_record *was = entry->recorded;
        weir_manifest_record item =
            was ? *was
                : (weir_manifest_record){.name = entry->name,
                                         .topic_id = entry->found->id,
                                         .fingerprint = catalog->layout->fingerprints[i],
                                         .stamp = weir_random_next(seed),
                                         .kind = entry->kind,
                                         .partition_count = entry->found->partition_count,
                                         .partitioner = WEIR_NO_PARTITIONER};
        if (item.partitioner == WEIR_NO_PARTITIONER) weir_placement_describe(catalog, entry, &item);
        if (!was || was->is_v1 || was->is_contested || was->partitioner != item.partitioner)
            additions.items[additions.count++] = item;
    }
    if (additions.count == 0) return WEIR_OK;
    WEIR_TRY(weir_manifest_add(transport, catalog->manifest_topic->name, &additions, error));
    return WEIR_UNAVAILABLE;
}

weir_status weir_catalog_provide(weir_catalog *catalog, weir_transport *transport, uint64_t *seed,
                                 weir_error **error) {
    WEIR_TRY(create_missing(catalog, transport, error));
    WEIR_TRY(weir_placement_choose(catalog, transport, error));
    return record_new(catalog, transport, seed, error);
}
