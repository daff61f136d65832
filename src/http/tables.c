#include "http/tables.h"

#include <stdlib.h>
#include <weir/cluster.h>
#include <weir/query.h>

/* Some state, such as a join's buffer, has a name but no rows. A bad limit is refused at once, but
 * only after the store has been found. */
static bool has_rows(weir_app *app, const char *store) {
    weir_page *none = NULL;
    return weir_app_query(app, store, WEIR_OPTIONS(query, .limit = -1), &none, NULL) ==
           WEIR_INVALID;
}

static const weir_step_info *find_placer(const weir_builder *builder, const char *store) {
    const weir_step_info *step = NULL;
    for (size_t i = 0; (step = weir_builder_step(builder, i)) != NULL; i++)
        if (step->state && strcmp(step->state, store) == 0) break;
    while (step && !step->is_hop && step->parent_count)
        step = weir_builder_step(builder, step->parents[0]);
    return step;
}

static weir_status offer(weir_tables *tables, const char *name) {
    const weir_http_subject *subject = tables->subject;
    const weir_served_table *known = weir_tables_find(tables, name);
    if (known && strcmp(known->name, name) == 0) return WEIR_OK;
    weir_sql_viewer *viewer = NULL;
    weir_status status = weir_sql_viewer_new(subject->sql, name, &viewer, NULL);
    if (status != WEIR_OK) return status == WEIR_NOT_FOUND ? WEIR_OK : status;
    const char *store = weir_sql_viewer_store(viewer);
    weir_sql_viewer_free(viewer);
    const weir_step_info *placer = find_placer(subject->builder, store);
    if (!placer || !has_rows(subject->app, store)) return WEIR_OK;
    weir_served_table *items = realloc(tables->items, (tables->count + 1) * sizeof *items);
    if (!items) return WEIR_NO_MEMORY;
    items[tables->count++] = (weir_served_table){name, store, placer, 0};
    tables->items = items;
    return WEIR_OK;
}

weir_status weir_tables_list(weir_tables *tables, const weir_http_subject *subject,
                             const weir_app_options *options) {
    *tables = (weir_tables){subject, options, .lock = PTHREAD_MUTEX_INITIALIZER};
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = weir_sql_result(subject->sql, i)) != NULL; i++)
        WEIR_PASS(offer(tables, result->name));
    const weir_step_info *step = NULL;
    for (size_t i = 0; (step = weir_builder_step(subject->builder, i)) != NULL; i++)
        if (step->state) WEIR_PASS(offer(tables, step->state));
    return WEIR_OK;
}

weir_served_table *weir_tables_find(const weir_tables *tables, const char *name) {
    weir_served_table *alike = NULL;
    for (size_t i = 0; i < tables->count; i++) {
        if (strcmp(tables->items[i].name, name) == 0) return &tables->items[i];
        if (!alike && strcasecmp(tables->items[i].name, name) == 0) alike = &tables->items[i];
    }
    return alike;
}

static bool is_topic_of(const weir_resource *resource, const weir_step_info *placer) {
    if (placer->is_hop)
        return resource->kind == WEIR_RESOURCE_HOP && strcmp(resource->step, placer->name) == 0;
    return placer->topic_count && strcmp(resource->name, placer->topics[0]) == 0;
}

static weir_status learn_widths(weir_tables *tables, weir_error **error) {
    weir_cluster *cluster = NULL;
    weir_resources *resources = NULL;
    weir_status status = weir_cluster_new(tables->options, &cluster, error);
    if (status == WEIR_OK)
        status = weir_builder_resources(tables->subject->builder, tables->subject->id,
                                        tables->options, cluster, &resources, error);
    for (size_t r = 0; status == WEIR_OK && r < resources->count; r++)
        for (size_t i = 0; i < tables->count; i++)
            if (!tables->items[i].width &&
                is_topic_of(resources->items[r], tables->items[i].placer))
                tables->items[i].width = resources->items[r]->partition_count;
    weir_resources_free(resources);
    weir_cluster_free(cluster);
    return status;
}

weir_status weir_tables_width(weir_tables *tables, const weir_served_table *table, int32_t *width,
                              weir_error **error) {
    pthread_mutex_lock(&tables->lock);
    weir_status status = table->width ? WEIR_OK : learn_widths(tables, error);
    *width = table->width;
    pthread_mutex_unlock(&tables->lock);
    if (status != WEIR_OK || *width) return status;
    return weir_files_fail(error, WEIR_UNAVAILABLE, "the partitions of %s are not known yet",
                           table->name);
}
