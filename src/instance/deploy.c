/* Deploying an instance: making sure that its topics exist and fit, writing its seeds, and then
 * making its workers. Other processes may be doing the same at the same moment. */
#include "base/error.h"
#include "base/hash.h"
#include "base/times.h"
#include "instance/internal.h"
#include "instance/seeds.h"

enum {
    /* Another process may be halfway through creating the topics while this one looks at them. */
    PROBLEMS_TO_BELIEVE = 3,
    MOST_SEED_PAUSE_MS = 3000
};

static weir_status provide_topics(weir_instance *instance, weir_error **error) {
    weir_instance_setup *setup = &instance->shared.setup;
    weir_catalog_free(instance->catalog);
    WEIR_TRY(weir_catalog_new(setup->graph, setup->application, instance->shared.options,
                              &instance->catalog, error));
    weir_catalog *catalog = instance->catalog;
    WEIR_TRY(weir_catalog_inspect(catalog, instance->shared.transport, error));
    if (weir_catalog_problem(catalog, NULL) != WEIR_OK)
        return ++instance->deployment.problem_count < PROBLEMS_TO_BELIEVE
                   ? WEIR_UNAVAILABLE
                   : weir_catalog_problem(catalog, error);
    instance->deployment.problem_count = 0;
    return weir_catalog_provide(catalog, instance->shared.transport, &setup->seed, error);
}

/* Processes that start together fence each other's seeds, until random pauses let one through. */
static weir_status write_seeds(weir_instance *instance, weir_now now, weir_error **error) {
    size_t count = 0;
    weir_status status =
        weir_seeds_write(instance->catalog, instance->shared.transport, now.wall_ms, &count, error);
    if (status == WEIR_UNAVAILABLE)
        instance->deployment.pause_ms =
            (int64_t)(weir_random_next(&instance->shared.setup.seed) % MOST_SEED_PAUSE_MS);
    if (status != WEIR_OK || count == 0) return status;
    weir_shared_log(&instance->shared, WEIR_LOG_INFO, "seeded",
                    "inserted %zu record%s, which later runs will not insert again", count,
                    count == 1 ? "" : "s");
    if (instance->shared.options->from == WEIR_FROM_LATEST)
        weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "seeds skipped",
                        "a stream that starts from latest starts after the inserted records");
    return WEIR_OK;
}

/* These are the settings by which Kafka limits the same thing in a compacted topic. A source that
 * promises to forget within some time passes that promise on to the state that is made from it. */
static int64_t rewrite_ms(const weir_catalog *catalog, const weir_catalog_entry *changelog) {
    int64_t ms =
        weir_topic_number(changelog->found, "delete.retention.ms", WEIR_DEFAULT_TOMBSTONE_MS);
    for (size_t i = 0; i < catalog->count; i++) {
        const weir_catalog_entry *entry = &catalog->entries[i];
        if (entry == changelog || entry->kind == WEIR_RESOURCE_SOURCE)
            ms = weir_min(ms, weir_topic_number(entry->found, "max.compaction.lag.ms", ms));
    }
    return ms;
}

static void fill_traits(const weir_catalog *catalog, const weir_catalog_entry *entry,
                        weir_topic_traits *traits) {
    const weir_topic_description *found = entry->found;
    traits->is_written = entry->is_written;
    traits->are_settings_known = found->setting_count > 0;
    traits->has_lost_start = entry->has_lost_start;
    traits->retention_ms = entry->retention_ms;
    traits->tombstone_ms =
        weir_topic_may_compact(found)
            ? weir_topic_number(found, "delete.retention.ms", WEIR_DEFAULT_TOMBSTONE_MS)
            : WEIR_END_OF_TIME;
    if (entry->kind != WEIR_RESOURCE_CHANGELOG) return;
    traits->rewrite_ms = rewrite_ms(catalog, entry);
    traits->stamp = entry->recorded->stamp;
}

static weir_status make_workers(weir_instance *instance, weir_error **error) {
    weir_catalog *catalog = instance->catalog;
    weir_arena *arena = &catalog->arena;
    weir_shared *shared = &instance->shared;
    weir_layout *layout = shared->layout = catalog->layout;
    shared->anchor = catalog->anchor->name;
    shared->slot_count = (size_t)layout->slot_count;
    for (size_t i = 0; i < layout->graph->node_count; i++)
        shared->has_globals |= layout->graph->nodes[i]->is_global;
    shared->owners = weir_arena_alloc(arena, shared->slot_count + 1, sizeof(weir_runner *));
    shared->topics = weir_arena_alloc(arena, layout->topic_count, sizeof(weir_topic_traits));
    instance->workers = weir_arena_alloc(arena, shared->worker_count, sizeof(weir_worker));
    if (!shared->owners || !shared->topics || !instance->workers) return weir_fail_memory(error);
    for (size_t i = 0; i < layout->topic_count; i++)
        fill_traits(catalog, &catalog->entries[i], &shared->topics[i]);
    for (size_t i = 0; i < shared->worker_count; i++)
        WEIR_TRY(weir_worker_init(&instance->workers[i], shared, i, arena, error));
    return WEIR_OK;
}

static void log_placement(const weir_instance *instance, const weir_group_layout *group) {
    const weir_graph *graph = instance->shared.layout->graph;
    for (size_t index = 0; !group->placement.partition && index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (!weir_is_keyed_source(node) ||
            weir_layout_group(instance->shared.layout, node) != group)
            continue;
        if (!weir_is_placed(&group->placement))
            weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "placement",
                            "the keys of '%s' stay in the partitions where its producers put "
                            "them, since the state from release 0.1 lies there. To have them "
                            "checked and moved, start over with `weir reset`",
                            node->name);
        else if (group->expects_strays ||
                 !weir_same_placement(&node->output.placement, &group->placement))
            weir_shared_log(&instance->shared, WEIR_LOG_INFO, "placement",
                            "the keys of '%s' are placed by %s; any that lie elsewhere are moved",
                            node->name, weir_partitioner_name(group->placement.partitioner));
    }
}

weir_status weir_instance_deploy(weir_instance *instance, weir_now now, weir_error **error) {
    if (instance->is_deployed) return WEIR_OK;
    WEIR_TRY(weir_instance_failure(instance, error));
    if (instance->deployment.pause_ms)
        instance->deployment.retry_ms = now.steady_ms + instance->deployment.pause_ms;
    instance->deployment.pause_ms = 0;
    if (now.steady_ms < instance->deployment.retry_ms) return WEIR_UNAVAILABLE;
    instance->shared.setup.seed += (uint64_t)now.wall_ms;
    weir_error *cause = NULL;
    weir_status status = provide_topics(instance, &cause);
    if (status == WEIR_OK) status = write_seeds(instance, now, &cause);
    if (status == WEIR_UNAVAILABLE) return status;
    if (status == WEIR_OK) status = make_workers(instance, &cause);
    if (status != WEIR_OK) {
        weir_instance_fail(instance, status, cause);
        return weir_instance_failure(instance, error);
    }
    for (size_t i = 0; i < instance->catalog->count; i++) {
        const weir_catalog_entry *entry = &instance->catalog->entries[i];
        if (entry->warning)
            weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "topic settings", "topic '%s' %s",
                            entry->name, entry->warning);
    }
    for (int32_t i = 0; i < instance->shared.layout->graph->group_count; i++)
        log_placement(instance, &instance->shared.layout->groups[i]);
    instance->is_deployed = true;
    return WEIR_OK;
}
