/* The catalog lists every topic that an application uses, with what Weir needs of that topic and
 * what one look at the cluster found. It is not refreshed: to look again, make a new one. */
#ifndef WEIR_INSTANCE_CATALOG_H
#define WEIR_INSTANCE_CATALOG_H
#include "instance/manifest.h"
#include "topology/layout.h"
#include "worker/topic_description.h"
#include <weir/cluster.h>

typedef struct weir_catalog_entry {
    const char *name;
    int32_t kind;      /* WEIR_RESOURCE_ */
    weir_topic *topic; /* NULL if the layout does not have it */
    const char *step;  /* or NULL */
    bool is_written;
    const weir_seed *seed;         /* the first that goes there, or NULL */
    weir_topic_description asked;  /* by the sinks and the seed that write there */
    weir_topic_description wanted; /* to create it with */

    /* Set by weir_catalog_inspect. */
    const weir_topic_description *found;
    const weir_manifest_record *recorded; /* NULL if the manifest does not have it */
    int32_t fit;                          /* WEIR_FIT_ */
    weir_error *problem;                  /* with WEIR_FIT_REFUSED */
    const char *warning;                  /* or NULL */
    int64_t retention_ms;                 /* -1: for ever */
    bool has_lost_start; /* a table's source whose first records have been deleted */
} weir_catalog_entry;

typedef struct weir_catalog {
    weir_arena arena;
    const char *application;
    const weir_app_options *options;
    weir_layout *layout;
    weir_catalog_entry *entries; /* the layout's topics by index, then the others */
    size_t count;
    weir_catalog_entry *anchor;
    weir_catalog_entry *manifest_topic;
    weir_catalog_entry *receipts; /* NULL if there are no seeds */
    weir_manifest manifest;
    bool is_fitted; /* every width is known */
} weir_catalog;

/* Refuses an id that cannot start a topic's name. */
weir_status weir_catalog_check_id(const char *application, weir_error **error);

/* Borrows `application` and `options`. */
weir_status weir_catalog_new(weir_graph *graph, const char *application,
                             const weir_app_options *options, weir_catalog **catalog,
                             weir_error **error);
void weir_catalog_free(weir_catalog *catalog);

/* Judges every topic, changing nothing. A topic that does not fit is no failure here. */
weir_status weir_catalog_inspect(weir_catalog *catalog, weir_transport *transport,
                                 weir_error **error);
/* The first problem found, or WEIR_OK. */
weir_status weir_catalog_problem(const weir_catalog *catalog, weir_error **error);
/* Creates what is missing, or else records in the manifest what is new, and gives WEIR_UNAVAILABLE
 * so that the caller looks again. WEIR_OK once there is nothing to do. */
weir_status weir_catalog_provide(weir_catalog *catalog, weir_transport *transport, uint64_t *seed,
                                 weir_error **error);

/* Fails if a later look at a topic shows it deleted, recreated or of another width. */
weir_status weir_catalog_entry_compare(const weir_catalog_entry *entry,
                                       const weir_topic_description *now, weir_error **error);

/* Fills in `asked` and `wanted` but for the width, as far as that needs no cluster. */
weir_status weir_catalog_entry_choose_settings(weir_catalog *catalog, weir_catalog_entry *entry,
                                               weir_error **error);
/* Adds to every `wanted` what it takes from the source topics that were found. */
weir_status weir_catalog_inherit_settings(weir_catalog *catalog, weir_error **error);
/* How the topic that was found differs from what was asked, as a warning; or NULL. */
const char *weir_catalog_entry_difference(const weir_catalog_entry *entry, weir_arena *arena);

static inline bool weir_kind_is_internal(int32_t kind) {
    return kind == WEIR_RESOURCE_HOP || kind == WEIR_RESOURCE_CHANGELOG ||
           kind == WEIR_RESOURCE_ANCHOR || kind == WEIR_RESOURCE_MANIFEST ||
           kind == WEIR_RESOURCE_FRONTIERS;
}
#endif
