/* The catalog: every topic that an application uses, what Weir needs of it, and what one look at
 * the cluster found. To look again, make a new one. */
#ifndef WEIR_RUNTIME_CATALOG_H
#define WEIR_RUNTIME_CATALOG_H
#include "runtime/manifest.h"
#include "topology/layout.h"
#include <weir/cluster.h>

/* Kafka's defaults for max.message.bytes and delete.retention.ms. */
enum { WEIR_DEFAULT_MESSAGE_BYTES = 1048588, WEIR_DEFAULT_TOMBSTONE_MS = 86400000 };

typedef struct weir_listing {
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
    const weir_enrolment *enrolment; /* NULL if the manifest does not have it */
    int32_t fit;                     /* WEIR_FIT_ */
    weir_error *problem;             /* with WEIR_FIT_REFUSED */
    const char *warning;             /* or NULL */
    int64_t retention_ms;            /* -1: for ever */
    bool has_lost_start;             /* a table's source whose first records have been deleted */
} weir_listing;

typedef struct weir_catalog {
    weir_arena arena;
    const char *application;
    const weir_app_options *options;
    weir_layout *layout;
    weir_listing *listings; /* the layout's topics by index, then the others */
    size_t count;
    weir_listing *anchor;
    weir_listing *manifest_topic;
    weir_listing *receipts; /* NULL if there are no seeds */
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
/* Creates what is missing, or else enrols what is new, and gives WEIR_UNAVAILABLE so that the
 * caller looks again. WEIR_OK once there is nothing to do. */
weir_status weir_catalog_provide(weir_catalog *catalog, weir_transport *transport, uint64_t *seed,
                                 weir_error **error);

/* Fails if a later look at a topic shows it deleted, recreated or of another width. */
weir_status weir_listing_compare(const weir_listing *listing, const weir_topic_description *now,
                                 weir_error **error);

/* Fills in `asked` and `wanted` but for the width, as far as that needs no cluster. */
weir_status weir_listing_choose_settings(weir_catalog *catalog, weir_listing *listing,
                                         weir_error **error);
/* Adds to every `wanted` what it takes from the source topics that were found. */
weir_status weir_catalog_inherit_settings(weir_catalog *catalog, weir_error **error);
/* How the topic that was found differs from what was asked, as a warning; or NULL. */
const char *weir_listing_difference(const weir_listing *listing, weir_arena *arena);

/* NULL if it is not known. */
const char *weir_facts_setting(const weir_topic_description *facts, const char *name);
int64_t weir_facts_number(const weir_topic_description *facts, const char *name, int64_t fallback);
/* True also if its settings are not known. */
bool weir_facts_may_compact(const weir_topic_description *facts);
/* The most that Weir may put in one message of that topic. */
size_t weir_facts_message_bytes(const weir_topic_description *facts);

static inline bool weir_kind_is_internal(int32_t kind) {
    return kind == WEIR_RESOURCE_HOP || kind == WEIR_RESOURCE_CHANGELOG ||
           kind == WEIR_RESOURCE_ANCHOR || kind == WEIR_RESOURCE_MANIFEST ||
           kind == WEIR_RESOURCE_FRONTIERS;
}
#endif
