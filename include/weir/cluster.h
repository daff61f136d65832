/* Looking at a Kafka cluster without running on it: topics, their records, and what an application
 * keeps there. Calls wait for the broker, and give up after about ten seconds with WEIR_BROKER. */
#ifndef WEIR_CLUSTER_H
#define WEIR_CLUSTER_H
#include <weir/app.h>

typedef struct weir_cluster weir_cluster;

/* Uses `bootstrap_servers`, `settings` and `on_log`. One thread uses a cluster at a time. */
WEIR_API weir_status weir_cluster_new(const weir_app_options *options, weir_cluster **cluster,
                                      weir_error **error);
/* Closes its connections. */
WEIR_API void weir_cluster_free(weir_cluster *cluster);

/* ---- Topics ---- */

typedef struct weir_topic_info {
    size_t struct_size;
    const char *name;
    /* Every setting as "key=value", ending with NULL. Empty without the DescribeConfigs ACL. */
    const char *const *settings;
    const int64_t *low_offsets; /* by partition */
    const int64_t *high_offsets;
    int32_t partition_count;
    int32_t replication_factor;
} weir_topic_info;

/* WEIR_NOT_FOUND if there is no such topic. */
WEIR_API weir_status weir_cluster_topic(weir_cluster *cluster, const char *name,
                                        weir_topic_info **info, weir_error **error);
/* The value of one setting, or NULL. */
WEIR_API const char *weir_topic_info_setting(const weir_topic_info *info, const char *key);
/* Frees all that it points to as well. */
WEIR_API void weir_topic_info_free(weir_topic_info *info);

/* The record is lent for the call. WEIR_SKIP ends the reading, and a failure ends it as such. */
typedef weir_status (*weir_read_fn)(void *user, const weir_record *record);

/* Reads a partition's committed records from offset `from` to below `until`, without joining a
 * group. It stops early at the end of the partition or at an open transaction. */
WEIR_API weir_status weir_cluster_read(weir_cluster *cluster, const char *topic, int32_t partition,
                                       int64_t from, int64_t until, weir_read_fn visit, void *user,
                                       weir_error **error);
/* The first offset at or after a time; the partition's end if there is none. */
WEIR_API weir_status weir_cluster_offset_at(weir_cluster *cluster, const char *topic,
                                            int32_t partition, int64_t time_ms, int64_t *offset,
                                            weir_error **error);
/* A group's committed offset; -1 if it has none. */
WEIR_API weir_status weir_cluster_committed(weir_cluster *cluster, const char *group,
                                            const char *topic, int32_t partition, int64_t *offset,
                                            weir_error **error);

/* ---- What an application needs of a cluster ---- */

enum {
    WEIR_RESOURCE_SOURCE,
    WEIR_RESOURCE_SINK,
    WEIR_RESOURCE_HOP,
    WEIR_RESOURCE_CHANGELOG,
    WEIR_RESOURCE_REJECTS,
    WEIR_RESOURCE_ANCHOR,   /* an empty topic whose partitions the group hands out */
    WEIR_RESOURCE_MANIFEST, /* says which topology wrote the hops and changelogs */
    WEIR_RESOURCE_GROUP,
    WEIR_RESOURCE_TRANSACTIONAL_ID, /* `name` is a prefix */
    WEIR_RESOURCE_RECEIPTS,         /* says which seeds are written */
    WEIR_RESOURCE_FRONTIERS         /* carries the workers' reports of how far they have come */
};
/* Such as "changelog". NULL past the last. */
WEIR_API const char *weir_resource_kind_name(int32_t kind);

enum {
    WEIR_FIT_UNCHECKED,
    WEIR_FIT_KEPT,   /* it exists and fits */
    WEIR_FIT_ADDED,  /* the next run creates it, or starts it empty */
    WEIR_FIT_UNUSED, /* an earlier topology left it, and this one ignores it */
    WEIR_FIT_REFUSED /* the application will not start; see `problem` */
};

typedef struct weir_resource {
    size_t struct_size;
    const char *name;
    const char *step;            /* the store, hop, source or sink that it serves; or NULL */
    const char *const *settings; /* to create it with, as "key=value", ending with NULL */
    const char *acls;            /* the operations to allow, such as "Read, Write" */
    const char *problem;         /* with WEIR_FIT_REFUSED: the cause and the fix; else "" */
    int32_t kind;                /* WEIR_RESOURCE_ */
    int32_t fit;                 /* WEIR_FIT_ */
    int32_t partition_count;     /* 0 where that depends on a cluster that was not asked */
    int32_t is_internal;         /* a reset deletes it */
} weir_resource;

typedef struct weir_resources {
    size_t struct_size;
    const weir_resource *const *items;
    size_t count;
} weir_resources;

/* Lists what application `id` uses. With a `cluster`, which may be NULL, it also finds the widths
 * and whether each topic and the stored state fit. It changes nothing. */
WEIR_API weir_status weir_builder_resources(weir_builder *builder, const char *id,
                                            const weir_app_options *options, weir_cluster *cluster,
                                            weir_resources **resources, weir_error **error);
/* Frees its items as well. */
WEIR_API void weir_resources_free(weir_resources *resources);

/* ---- Starting over ---- */

typedef struct weir_reset_options {
    size_t struct_size;
    void *user;
    /* Is shown what would be deleted. Unless it returns nonzero nothing is, and the result is
     * WEIR_SKIP. NULL deletes without asking. */
    int32_t (*confirm)(void *user, const weir_resources *doomed);
} weir_reset_options;

/* Deletes an application's group and the internal topics in its manifest, never a source, a sink
 * or its rejects. Local state is discarded by the next run. WEIR_UNAVAILABLE while it runs;
 * WEIR_NOT_FOUND if the cluster has no such application. A refused reset changes nothing. */
WEIR_API weir_status weir_cluster_reset(weir_cluster *cluster, const char *id,
                                        const weir_reset_options *options, weir_error **error);
#endif
