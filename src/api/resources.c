/* The public functions that list the topics, consumer group and transactional ids which an
 * application needs, and that delete its own when it is reset. */
#include "api/call.h"
#include "api/cluster.h"
#include "base/error.h"
#include "instance/catalog.h"
#include <stdlib.h>

typedef struct resource_list {
    weir_resources resources;
    weir_arena arena;
    const weir_resource **items;
    bool is_short; /* of memory */
} resource_list;

const char *weir_resource_kind_name(int32_t kind) {
    static const char *const names[] = {"source",           "sink",     "hop",      "changelog",
                                        "rejects",          "anchor",   "manifest", "group",
                                        "transactional id", "receipts", "frontiers"};
    return kind >= 0 && (size_t)kind < WEIR_COUNT(names) ? names[kind] : NULL;
}

void weir_resources_free(weir_resources *resources) {
    resource_list *list = (resource_list *)resources;
    if (list) weir_arena_release(&list->arena);
    free(list);
}

static const char *keep(resource_list *list, const char *text) {
    const char *copy = text ? weir_arena_format(&list->arena, "%s", text) : NULL;
    if (text && !copy) list->is_short = true;
    return copy;
}

/* Copies the resource and its text. */
static void add(resource_list *list, weir_resource resource) {
    static const char *const none[] = {NULL};
    resource.struct_size = sizeof resource;
    resource.name = keep(list, resource.name);
    resource.step = keep(list, resource.step);
    resource.problem = keep(list, resource.problem ? resource.problem : "");
    resource.is_internal =
        weir_kind_is_internal(resource.kind) || resource.kind == WEIR_RESOURCE_GROUP;
    if (!resource.settings) resource.settings = none;
    if (!resource.acls) resource.acls = "";
    const weir_resource *copy = weir_arena_copy(&list->arena, &resource, sizeof resource);
    const weir_resource **items =
        weir_arena_grow(&list->arena, list->items, list->resources.count, sizeof(void *));
    if (!copy || !items || !resource.name) list->is_short = true;
    if (list->is_short) return;
    items[list->resources.count++] = copy;
    list->resources.items = list->items = items;
}

/* Read and Write each imply Describe. Create is not needed for a topic made beforehand. */
static const char *acls_of(const weir_catalog_entry *entry) {
    switch (entry->kind) {
    case WEIR_RESOURCE_SOURCE:
        return entry->is_written || entry->seed ? "Read, Write, Create, DescribeConfigs"
                                                : "Read, DescribeConfigs";
    case WEIR_RESOURCE_SINK:
    case WEIR_RESOURCE_REJECTS: return "Write, Create, DescribeConfigs";
    case WEIR_RESOURCE_ANCHOR: return "Read, Create";
    default:
        return entry->topic && entry->topic->trimmed
                   ? "Read, Write, Delete, Create, DescribeConfigs"
                   : "Read, Write, Create, DescribeConfigs";
    }
}

static void add_listing(resource_list *list, const weir_catalog_entry *entry) {
    int32_t found = entry->found ? entry->found->partition_count : 0;
    const char *const *settings = weir_settings_list(&list->arena, &entry->wanted);
    if (!settings) list->is_short = true;
    add(list, (weir_resource){.name = entry->name,
                              .step = entry->step,
                              .settings = settings,
                              .acls = acls_of(entry),
                              .problem = weir_error_message(entry->problem),
                              .kind = entry->kind,
                              .fit = entry->fit,
                              .partition_count = found ? found : entry->wanted.partition_count});
}

/* `layout`, if there is one, has those to leave out. */
static void add_enrolled(resource_list *list, const weir_manifest *manifest,
                         const weir_layout *layout) {
    for (size_t i = 0; i < manifest->count; i++) {
        const weir_manifest_record *item = &manifest->items[i];
        if (!weir_kind_is_internal(item->kind) || (layout && weir_layout_find(layout, item->name)))
            continue;
        add(list, (weir_resource){.name = item->name,
                                  .kind = item->kind,
                                  .fit = layout ? WEIR_FIT_UNUSED : WEIR_FIT_UNCHECKED,
                                  .partition_count = item->partition_count});
    }
}

static void add_catalog(resource_list *list, const weir_catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++) add_listing(list, &catalog->entries[i]);
    add_enrolled(list, &catalog->manifest, catalog->layout);
    add(list,
        (weir_resource){.name = catalog->application, .acls = "Read", .kind = WEIR_RESOURCE_GROUP});
    if (catalog->options->at_least_once) return;
    add(list, (weir_resource){.name = weir_arena_format(&list->arena, "%s-", catalog->application),
                              .acls = "Write",
                              .kind = WEIR_RESOURCE_TRANSACTIONAL_ID});
}

static weir_status make_catalog(weir_builder *builder, const char *id,
                                const weir_app_options *options, weir_cluster *cluster,
                                weir_catalog **catalog, weir_error **error) {
    weir_catalog_free(*catalog);
    WEIR_TRY(weir_catalog_new(builder, id, options, catalog, error));
    return cluster ? weir_catalog_inspect(*catalog, cluster->connection.transport, error) : WEIR_OK;
}

weir_status weir_builder_resources(weir_builder *builder, const char *id,
                                   const weir_app_options *options, weir_cluster *cluster,
                                   weir_resources **resources, weir_error **error) {
    if (!resources) return weir_fail(error, WEIR_INVALID, "weir_builder_resources was given NULL");
    *resources = NULL;
    weir_app_options read;
    WEIR_TRY(weir_builder_check(builder, error));
    WEIR_TRY(weir_options_read(options, &read, sizeof read, "app", error));
    resource_list *list = calloc(1, sizeof *list);
    if (!list) return weir_fail_memory(error);
    list->resources.struct_size = sizeof list->resources;
    weir_catalog *catalog = NULL;
    weir_status status;
    if (cluster)
        WEIR_PATIENTLY(cluster, status, make_catalog(builder, id, &read, cluster, &catalog, error),
                       error);
    else
        status = make_catalog(builder, id, &read, NULL, &catalog, error);
    if (status == WEIR_OK) add_catalog(list, catalog);
    if (status == WEIR_OK && list->is_short) status = weir_fail_memory(error);
    weir_catalog_free(catalog);
    if (status == WEIR_OK)
        *resources = &list->resources;
    else
        weir_resources_free(&list->resources);
    return status;
}

/* ---- Resetting ---- */

/* The manifest comes last, so that a reset that fails halfway can be repeated. */
static weir_status list_doomed(weir_transport *transport, const char *id, resource_list *list,
                               weir_error **error) {
    weir_topic_description own[] = {
        {.name = weir_arena_format(&list->arena, "%s" WEIR_ANCHOR_SUFFIX, id)},
        {.name = weir_arena_format(&list->arena, "%s" WEIR_MANIFEST_SUFFIX, id)}};
    if (!own[0].name || !own[1].name) return weir_fail_memory(error);
    WEIR_TRY(transport->ops->describe_topics(transport, own, WEIR_COUNT(own), error));
    if (own[0].partition_count == 0 && own[1].partition_count == 0)
        return weir_fail(error, WEIR_NOT_FOUND,
                         "this cluster has no application '%s'; check its id and the brokers, "
                         "unless it was reset already",
                         id);
    weir_manifest manifest = {0};
    if (own[1].partition_count > 0)
        WEIR_TRY(weir_manifest_read(transport, own[1].name, &list->arena, &manifest, error));
    add(list, (weir_resource){.name = id, .kind = WEIR_RESOURCE_GROUP});
    add_enrolled(list, &manifest, NULL);
    for (size_t i = 0; i < WEIR_COUNT(own); i++)
        add(list, (weir_resource){.name = own[i].name,
                                  .kind = i ? WEIR_RESOURCE_MANIFEST : WEIR_RESOURCE_ANCHOR,
                                  .partition_count = own[i].partition_count});
    return list->is_short ? weir_fail_memory(error) : WEIR_OK;
}

static weir_status check_stopped(weir_cluster *cluster, const char *id, weir_arena *arena,
                                 weir_error **error) {
    weir_transport *transport = cluster->connection.transport;
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status;
    WEIR_PATIENTLY(cluster, status,
                   transport->ops->describe_group(transport, id, arena, &members, &count, error),
                   error);
    if (status != WEIR_OK || count == 0) return status;
    return weir_fail(error, WEIR_UNAVAILABLE,
                     "application '%s' is running, with %zu workers; stop it first. One that was "
                     "killed counts as running until its session ends, 10 seconds by default",
                     id, count);
}

/* A reset that failed halfway has deleted some of the topics already. Brokers learn of a deletion
 * after it has been confirmed, so this is over only when they list none of the topics. */
static weir_status erase(weir_transport *transport, const char *id, resource_list *list,
                         weir_error **error) {
    size_t count = list->resources.count - 1; /* all but the group */
    weir_topic_description *facts = weir_arena_alloc(&list->arena, count, sizeof *facts);
    const char **topics = weir_arena_alloc(&list->arena, count, sizeof(char *));
    if (!facts || !topics) return weir_fail_memory(error);
    for (size_t i = 0; i < count; i++) facts[i].name = list->items[i + 1]->name;
    WEIR_TRY(transport->ops->describe_topics(transport, facts, count, error));
    size_t existing = 0;
    for (size_t i = 0; i < count; i++)
        if (facts[i].partition_count > 0) topics[existing++] = facts[i].name;
    WEIR_TRY(transport->ops->delete_group_and_topics(transport, id, topics, existing, error));
    return existing ? WEIR_UNAVAILABLE : WEIR_OK;
}

static weir_status reset(weir_cluster *cluster, const char *id, const weir_reset_options *options,
                         resource_list *list, weir_error **error) {
    weir_transport *transport = cluster->connection.transport;
    weir_status status;
    WEIR_PATIENTLY(cluster, status, list_doomed(transport, id, list, error), error);
    WEIR_TRY(status);
    WEIR_TRY(check_stopped(cluster, id, &list->arena, error));
    if (options->confirm && !options->confirm(options->user, &list->resources)) return WEIR_SKIP;

    /* It may have been started while the question was open. */
    if (options->confirm) WEIR_TRY(check_stopped(cluster, id, &list->arena, error));
    WEIR_PATIENTLY(cluster, status, erase(transport, id, list, error), error);
    return status;
}

weir_status weir_cluster_reset(weir_cluster *cluster, const char *id,
                               const weir_reset_options *options, weir_error **error) {
    if (!cluster) return weir_fail(error, WEIR_INVALID, "weir_cluster_reset was given no cluster");
    weir_reset_options read;
    WEIR_TRY(weir_catalog_check_id(id, error));
    WEIR_TRY(weir_options_read(options, &read, sizeof read, "reset", error));
    resource_list list = {.resources.struct_size = sizeof(weir_resources)};
    weir_status status = reset(cluster, id, &read, &list, error);
    weir_arena_release(&list.arena);
    return status;
}
