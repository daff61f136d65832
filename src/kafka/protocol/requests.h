/* Writes the requests that the native client sends. Each kind has one fixed version, which every
 * broker from Kafka 2.5 on accepts. Transactions follow the protocol's first form, in which the
 * client tells the coordinator of each partition before it writes there. */
#ifndef WEIR_KAFKA_PROTOCOL_REQUESTS_H
#define WEIR_KAFKA_PROTOCOL_REQUESTS_H
#include "kafka/protocol/record_batch.h"
#include "worker/transport.h"

typedef enum weir_api {
    WEIR_API_VERSIONS,
    WEIR_API_SASL_HANDSHAKE,
    WEIR_API_SASL_AUTHENTICATE,
    WEIR_API_METADATA,
    WEIR_API_FETCH,
    WEIR_API_EPOCH_END,
    WEIR_API_PRODUCE,
    WEIR_API_FIND_COORDINATOR,
    WEIR_API_INIT_PRODUCER,
    WEIR_API_ADD_PARTITIONS,
    WEIR_API_ADD_OFFSETS,
    WEIR_API_COMMIT_OFFSETS,
    WEIR_API_END_TRANSACTION,
    WEIR_API_COUNT
} weir_api;

typedef struct weir_api_form {
    const char *name; /* Kafka's */
    int16_t key;
    int16_t version;
    bool is_compact;
} weir_api_form;

extern const weir_api_form weir_api_forms[WEIR_API_COUNT];

/* Writes the header, and returns where the request starts. Its body follows, from one of the calls
 * below, and then weir_request_end fills in its size. */
size_t weir_request_begin(weir_buf *out, weir_api api, int32_t correlation, const char *client_id);
void weir_request_end(weir_buf *out, size_t start);

/* A list of topics with their partitions, which ends the body of several requests. */
typedef struct weir_request_list {
    weir_buf *out;
    size_t topic_count_at;
    size_t partition_count_at;
    const char *topic; /* the latest */
} weir_request_list;

/* A transactional producer, as it names itself to its coordinator. */
typedef struct weir_transactional_id {
    const char *name; /* NULL if the producer is only idempotent */
    weir_producer_id producer;
} weir_transactional_id;

/* The member on whose behalf a transaction commits offsets. */
typedef struct weir_group_identity {
    const char *group;
    const char *instance_id;
    char member_id[WEIR_ID_SIZE];
    int32_t generation; /* negative if it is not in the group */
} weir_group_identity;

void weir_request_versions(weir_buf *out);
void weir_request_sasl_handshake(weir_buf *out, const char *mechanism);
void weir_request_sasl_authenticate(weir_buf *out, weir_bytes message);

/* `count` calls of the second must follow the first, and then the third. */
void weir_request_metadata(weir_buf *out, size_t count);
void weir_request_metadata_topic(weir_buf *out, const char *topic);
void weir_request_metadata_end(weir_buf *out);

/* Reads committed records only, outside any fetch session. */
weir_request_list weir_request_fetch(weir_buf *out, int32_t wait_ms, int32_t most_bytes);
void weir_request_fetch_partition(weir_request_list *list, const weir_partition_offset *from,
                                  int32_t leader_epoch, int32_t most_bytes);
void weir_request_fetch_end(weir_request_list *list);
/* Asks the leader, whose own epoch is `leader_epoch`, at which offset `past_epoch` ended. */
void weir_request_epoch_end(weir_buf *out, const char *topic, int32_t partition,
                            int32_t leader_epoch, int32_t past_epoch);

weir_request_list weir_request_produce(weir_buf *out, const char *transactional_id,
                                       bool awaits_replicas, int32_t timeout_ms);
void weir_request_produce_batch(weir_request_list *list, const char *topic, int32_t partition,
                                weir_bytes batch);

void weir_request_find_coordinator(weir_buf *out, const char *name, bool is_group);
/* Without a producer id, this fences whoever has the transactional id. With one, it asks for that
 * producer's next epoch, and fails if the producer has been fenced itself (KIP-360). */
void weir_request_init_producer(weir_buf *out, const weir_transactional_id *id, int32_t timeout_ms);
weir_request_list weir_request_add_partitions(weir_buf *out, const weir_transactional_id *id);
void weir_request_add_partition(weir_request_list *list, const char *topic, int32_t partition);
void weir_request_add_offsets(weir_buf *out, const weir_transactional_id *id, const char *group);
/* Of a partition that is repeated, the first offset counts. Returns the number of partitions. */
size_t weir_request_commit_offsets(weir_buf *out, const weir_transactional_id *id,
                                   const weir_group_identity *member,
                                   const weir_partition_offset *offsets, size_t count);
void weir_request_end_transaction(weir_buf *out, const weir_transactional_id *id, bool commits);
#endif
