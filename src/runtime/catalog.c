/* Listing an application's topics, and creating them. Judging them is in inspect.c. */
#include "runtime/catalog.h"

#include "base/error.h"
#include "base/hash.h"
#include "runtime/placement.h"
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

const char *weir_facts_setting(const weir_topic_description *facts, const char *name) {
    for (size_t i = 0; i < facts->setting_count; i++)
        if (strcmp(facts->settings[i].name, name) == 0) return facts->settings[i].value;
    return NULL;
}

int64_t weir_facts_number(const weir_topic_description *facts, const char *name, int64_t fallback) {
    const char *text = weir_facts_setting(facts, name);
    return text ? strtoll(text, NULL, 10) : fallback;
}

bool weir_facts_may_compact(const weir_topic_description *facts) {
    const char *policy = weir_facts_setting(facts, "cleanup.policy");
    return !policy || strstr(policy, "compact");
}

static weir_listing list_topic(const weir_layout *layout, weir_topic *topic) {
    static const int32_t kinds[] = {[WEIR_ROLE_SOURCE] = WEIR_RESOURCE_SOURCE,
                                    [WEIR_ROLE_SINK] = WEIR_RESOURCE_SINK,
                                    [WEIR_ROLE_HOP] = WEIR_RESOURCE_HOP,
                                    [WEIR_ROLE_CHANGELOG] = WEIR_RESOURCE_CHANGELOG,
                                    [WEIR_ROLE_REJECTS] = WEIR_RESOURCE_REJECTS,
                                    [WEIR_ROLE_FRONTIERS] = WEIR_RESOURCE_FRONTIERS};
    const weir_node *owner = layout->topic_nodes[topic->index];
    weir_listing listing = {.name = topic->name,
                            .kind = kinds[topic->role],
                            .topic = topic,
                            .step = topic == layout->strays    ? "weir.strays"
                                    : !owner                   ? NULL
                                    : owner->derived.is_logged ? owner->state.name
                                                               : owner->name,
                            .is_written = topic->role != WEIR_ROLE_SOURCE};
    for (size_t i = 0; i < layout->graph->node_count; i++)
        if (layout->node_topics[i] == topic && layout->graph->nodes[i]->info.kind == WEIR_STEP_SINK)
            listing.is_written = true;
    return listing;
}

static void list_seeded(weir_catalog *catalog, const weir_seed *seed) {
    weir_listing *listing = catalog->listings;
    weir_listing *end = listing + catalog->count;
    while (listing < end && strcmp(listing->name, seed->topic) != 0) listing++;
    if (listing == end)
        catalog->listings[catalog->count++] =
            (weir_listing){.name = seed->topic, .kind = WEIR_RESOURCE_SINK};
    if (listing->seed) return;
    listing->seed = seed;
    listing->wanted.partition_count = seed->partition_count;
}

static void list_seeds(weir_catalog *catalog) {
    const weir_graph *graph = catalog->layout->graph;
    if (graph->seed_count == 0) return;
    for (size_t i = 0; i < graph->seed_count; i++) list_seeded(catalog, &graph->seeds[i]);
    catalog->receipts = &catalog->listings[catalog->count++];
    *catalog->receipts = (weir_listing){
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
    catalog->listings = weir_arena_alloc(arena, most, sizeof(weir_listing));
    if (!catalog->listings) return false;
    for (size_t i = 0; i < layout->topic_count; i++)
        catalog->listings[catalog->count++] = list_topic(layout, &layout->topics[i]);
    list_seeds(catalog);
    catalog->anchor = &catalog->listings[catalog->count++];
    *catalog->anchor = (weir_listing){
        .name = weir_arena_format(arena, "%s" WEIR_ANCHOR_SUFFIX, catalog->application),
        .kind = WEIR_RESOURCE_ANCHOR};
    catalog->manifest_topic = &catalog->listings[catalog->count++];
    *catalog->manifest_topic = (weir_listing){
        .name = weir_arena_format(arena, "%s" WEIR_MANIFEST_SUFFIX, catalog->application),
        .kind = WEIR_RESOURCE_MANIFEST,
        .is_written = true,
        .wanted.partition_count = 1};
    for (size_t i = 0; i < catalog->count; i++)
        if (!catalog->listings[i].name) return false;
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
        status = weir_listing_choose_settings(made, &made->listings[i], error);
    if (status == WEIR_OK)
        *catalog = made;
    else
        weir_catalog_free(made);
    return status;
}

void weir_catalog_free(weir_catalog *catalog) {
    if (!catalog) return;
    for (size_t i = 0; i < catalog->count; i++) weir_error_free(catalog->listings[i].problem);
    weir_layout_free(catalog->layout);
    weir_arena_release(&catalog->arena);
    free(catalog);
}

weir_status weir_catalog_problem(const weir_catalog *catalog, weir_error **error) {
    for (size_t i = 0; i < catalog->count; i++)
        WEIR_TRY(weir_error_copy(error, catalog->listings[i].problem));
    return WEIR_OK;
}

static weir_status create_missing(weir_catalog *catalog, weir_transport *transport,
                                  weir_error **error) {
    weir_topic_description *missing =
        weir_arena_alloc(&catalog->arena, catalog->count, sizeof *missing);
    if (!missing) return weir_fail_memory(error);
    size_t count = 0;
    for (size_t i = 0; i < catalog->count; i++)
        if (catalog->listings[i].found->partition_count == 0)
            missing[count++] = catalog->listings[i].wanted;
    if (count == 0) return WEIR_OK;
    WEIR_TRY(transport->ops->create_topics(transport, missing, count, error));
    return WEIR_UNAVAILABLE;
}

static weir_status enrol_new(weir_catalog *catalog, weir_transport *transport, uint64_t *seed,
                             weir_error **error) {
    weir_manifest additions = {
        .items = weir_arena_alloc(&catalog->arena, catalog->count, sizeof(weir_enrolment))};
    if (!additions.items) return weir_fail_memory(error);
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_listing *listing = &catalog->listings[i];
        bool relied_on =
            listing->kind == WEIR_RESOURCE_SOURCE || weir_kind_is_internal(listing->kind);
        if (!listing->topic || !relied_on) continue;
        const weir_enrolment *was = listing->enrolment;
        weir_enrolment item =
            was ? *was
                : (weir_enrolment){.name = listing->name,
                                   .topic_id = listing->found->id,
                                   .fingerprint = catalog->layout->fingerprints[i],
                                   .stamp = weir_random_next(seed),
                                   .kind = listing->kind,
                                   .partition_count = listing->found->partition_count,
                                   .partitioner = WEIR_NO_PARTITIONER};
        if (item.partitioner == WEIR_NO_PARTITIONER)
            weir_placement_describe(catalog, listing, &item);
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
    return enrol_new(catalog, transport, seed, error);
}
