/* The process's side of the transport. Each of its handles is made when first needed. */
#ifndef WEIR_KAFKA_CLUSTER_H
#define WEIR_KAFKA_CLUSTER_H
#include "kafka/handle.h"
#include <pthread.h>

typedef struct weir_offsets_handle {
    weir_handle handle;
    char group[WEIR_ID_SIZE];
} weir_offsets_handle;

typedef enum weir_asker {
    WEIR_ASKER_PROBE,
    WEIR_ASKER_LOCATOR, /* the probe, asking leaders: one may be silent while another broker answers
                         */
    WEIR_ASKER_BROWSER,
    WEIR_ASKER_OFFSETS,
    WEIR_ASKER_COUNT
} weir_asker;

typedef struct weir_kafka {
    weir_transport transport;
    weir_kafka_shared shared;
    pthread_mutex_t lock; /* held for the length of a call, and over all that follows */
    weir_handle probe;
    weir_handle browser;
    weir_offsets_handle offsets[2]; /* the first group asked about, and the latest other one */
    int64_t waited_ms;              /* for the first answer */
    int64_t waited_until_ms;
    int64_t round_trip_ms;
    int64_t silent_since_ms[WEIR_ASKER_COUNT]; /* 0 while it gets answers */
    char trouble[WEIR_KAFKA_TEXT_SIZE];
} weir_kafka;

/* Every call lies between these two. The first locks, and opens the probe; call the second even if
 * that fails. It turns WEIR_UNAVAILABLE into a failure where waiting longer is no use, and
 * replaces handles that have been silent for long. */
weir_status weir_kafka_enter(weir_kafka *kafka, weir_error **error);
weir_status weir_kafka_exit(weir_kafka *kafka, weir_asker asker, weir_status status,
                            weir_error **error);
/* Notes why there was no answer, and returns WEIR_UNAVAILABLE. */
weir_status weir_kafka_later(weir_kafka *kafka, const char *what, rd_kafka_resp_err_t code);

/* ---- topic_ids.c and admin.c: called between the two ---- */

weir_status weir_kafka_find_ids(weir_kafka *kafka, weir_topic_description *topics, size_t count);
weir_status weir_admin_settings(weir_kafka *kafka, weir_topic_description *topics, size_t count,
                                weir_arena *arena, weir_error **error);
weir_status weir_admin_create(weir_kafka *kafka, const weir_topic_description *topics, size_t count,
                              weir_error **error);
weir_status weir_admin_trim(weir_kafka *kafka, const weir_partition_offset *offsets, size_t count,
                            weir_error **error);
weir_status weir_admin_members(weir_kafka *kafka, const char *group, weir_arena *arena,
                               const weir_group_member **members, size_t *count,
                               weir_error **error);
weir_status weir_admin_erase(weir_kafka *kafka, const char *group, const char *const *topics,
                             size_t count, weir_error **error);
#endif
