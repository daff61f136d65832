#include "http/tables.h"

#include <stdlib.h>
#include <weir/query.h>

/* Some stores, such as a join's buffer, cannot be queried. This finds out without reading anything,
 * by making a query with an invalid limit: that is refused as invalid only if the store was
 * found. */
static bool has_rows(weir_app *app, const char *store) {
    weir_page *none = NULL;
    return weir_app_query(app, store, WEIR_OPTIONS(query, .limit = -1), &none, NULL) ==
           WEIR_INVALID;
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
    if (!has_rows(subject->app, store)) return WEIR_OK;
    weir_served_table *items = realloc(tables->items, (tables->count + 1) * sizeof *items);
    if (!items) return WEIR_NO_MEMORY;
    items[tables->count++] = (weir_served_table){name, store};
    tables->items = items;
    return WEIR_OK;
}

weir_status weir_tables_list(weir_tables *tables, const weir_http_subject *subject,
                             const weir_app_options *options) {
    *tables = (weir_tables){.subject = subject, .options = options};
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = weir_sql_result(subject->sql, i)) != NULL; i++)
        WEIR_TRY(offer(tables, result->name));
    const weir_step_info *step = NULL;
    for (size_t i = 0; (step = weir_builder_step(subject->builder, i)) != NULL; i++)
        if (step->state) WEIR_TRY(offer(tables, step->state));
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
