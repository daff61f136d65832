/* A process's connection to the cluster, for the operations of weir_transport_ops. One call at a
 * time runs, under a lock. Each handle is opened when it is first needed, and replaced if its
 * requests go unanswered for long. */
#ifndef WEIR_KAFKA_CLUSTER_H
#define WEIR_KAFKA_CLUSTER_H
#include "kafka/rdkafka_handle.h"

enum {
    WEIR_CLUSTER_WAIT_MS = 2000,      /* for the answer to one request */
    WEIR_CLUSTER_FIRST_WAIT_MS = 500, /* short, so that a refused login is noticed soon */
    WEIR_CLUSTER_SILENT_MS = 20000    /* after this long without an answer, a handle is replaced */
};

typedef struct weir_offsets_handle {
    weir_rdkafka_handle handle;
    char group[WEIR_ID_SIZE];
} weir_offsets_handle;

/* Silence is timed for each kind of request separately. The first two share a handle, but a
 * partition's leader may be silent while another broker answers admin requests. */
typedef enum weir_request_kind {
    WEIR_REQUEST_ADMIN,
    WEIR_REQUEST_LIST_OFFSETS,
    WEIR_REQUEST_FETCH,
    WEIR_REQUEST_GROUP_OFFSETS,
    WEIR_REQUEST_KIND_COUNT
} weir_request_kind;

typedef struct weir_kafka {
    weir_transport transport;
    weir_kafka_shared shared;
    pthread_mutex_t lock; /* held during each call; it guards the fields below */
    weir_rdkafka_handle admin;
    weir_rdkafka_handle range_reader;
    weir_offsets_handle offsets[2]; /* the first group asked about, and the latest other one */
    int64_t waited_ms;              /* for the first answer */
    int64_t waited_until_ms;
    int64_t round_trip_ms;
    int64_t silent_since_ms[WEIR_REQUEST_KIND_COUNT]; /* 0 while it gets answers */
    char trouble[WEIR_KAFKA_TEXT_SIZE];               /* why the latest call got no answer */
} weir_kafka;

/* Every call lies between these two. The first takes the lock and opens the admin handle, and the
 * second must follow even if that fails. The second returns the call's `status`, except that
 * WEIR_UNAVAILABLE becomes a failure where waiting longer is no use. */
weir_status weir_cluster_begin_call(weir_kafka *kafka, weir_error **error);
weir_status weir_cluster_end_call(weir_kafka *kafka, weir_request_kind kind, weir_status status,
                                  weir_error **error);
/* Notes why there was no answer, and returns WEIR_UNAVAILABLE. */
weir_status weir_cluster_unavailable(weir_kafka *kafka, const char *what, rd_kafka_resp_err_t code);

/* Closes the handles that make this kind of request. */
void weir_cluster_close_handles(weir_kafka *kafka, weir_request_kind kind);

/* The rest are called between the two, and do what weir_transport_ops says under their names. */

/* ---- metadata.c ---- */

weir_status weir_cluster_describe_topics(weir_kafka *kafka, weir_topic_description *topics,
                                         size_t count, weir_error **error);
weir_status weir_cluster_list_offsets(weir_kafka *kafka, int64_t time_ms,
                                      weir_partition_offset *offsets, size_t count,
                                      weir_error **error);
weir_status weir_cluster_committed_offsets(weir_kafka *kafka, const char *group,
                                           weir_partition_offset *offsets, size_t count,
                                           weir_error **error);

/* ---- records.c ---- */

weir_status weir_cluster_read_range(weir_kafka *kafka, weir_partition_offset *from, int64_t until,
                                    weir_messages_fn visit, void *user, weir_error **error);
weir_status weir_cluster_produce_and_wait(weir_kafka *kafka, const weir_message *messages,
                                          size_t count, weir_error **error);

/* ---- topic_ids.c: fills in the ids of described topics, if librdkafka can tell them ---- */

weir_status weir_cluster_find_topic_ids(weir_kafka *kafka, weir_topic_description *topics,
                                        size_t count);

/* ---- admin.c ---- */

weir_status weir_admin_describe_configs(weir_kafka *kafka, weir_topic_description *topics,
                                        size_t count, weir_arena *arena, weir_error **error);
weir_status weir_admin_create_topics(weir_kafka *kafka, const weir_topic_description *topics,
                                     size_t count, weir_error **error);
weir_status weir_admin_delete_records(weir_kafka *kafka, const weir_partition_offset *offsets,
                                      size_t count, weir_error **error);
weir_status weir_admin_describe_group(weir_kafka *kafka, const char *group, weir_arena *arena,
                                      const weir_group_member **members, size_t *count,
                                      weir_error **error);
weir_status weir_admin_delete_group_and_topics(weir_kafka *kafka, const char *group,
                                               const char *const *topics, size_t count,
                                               weir_error **error);
#endif
