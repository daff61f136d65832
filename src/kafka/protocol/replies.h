/* Reads the replies to the requests of requests.h. weir_reply_open checks a whole reply and takes
 * its single fields. Its lists are then gone through with the `next` calls, which cannot fail. All
 * bytes point into the reply. Error codes are Kafka's own numbers, and 0 means success. */
#ifndef WEIR_KAFKA_PROTOCOL_REPLIES_H
#define WEIR_KAFKA_PROTOCOL_REPLIES_H
#include "kafka/protocol/requests.h"

typedef struct weir_broker_address {
    int32_t id;
    weir_bytes host;
    int32_t port;
} weir_broker_address;

/* What a reply says of one partition. Metadata gives a topic that has an error as partition -1. */
typedef struct weir_partition_reply {
    weir_bytes topic;
    int32_t partition;
    int16_t code;
    int32_t leader;         /* Metadata; negative if there is none */
    int32_t leader_epoch;   /* Metadata */
    int64_t offset;         /* Produce: the batch's first. OffsetForLeaderEpoch: the epoch's end. */
    int64_t high_watermark; /* Fetch, as are the rest */
    int64_t stable_offset;
    weir_bytes aborted; /* for weir_select_batches */
    weir_bytes batches;
} weir_partition_reply;

typedef struct weir_reply {
    weir_api api;
    int16_t code;                    /* of the request as a whole */
    int32_t throttle_ms;             /* how long a quota bars further requests */
    weir_bytes text;                 /* SaslAuthenticate: the broker's reason for `code` */
    weir_bytes challenge;            /* SaslAuthenticate */
    int64_t session_ms;              /* SaslAuthenticate: how long the login lasts; 0 for ever */
    uint32_t offered;                /* ApiVersions: a bit for each weir_api that the broker has */
    weir_producer_id producer;       /* InitProducerId */
    weir_broker_address coordinator; /* FindCoordinator */

    /* The places in its lists. */
    weir_reader brokers;
    weir_reader from;
    weir_bytes topic;
    uint64_t topics_left;
    uint64_t partitions_left;
} weir_reply;

/* `bytes` is what follows the reply's size and correlation id. Returns false if it is malformed. */
bool weir_reply_open(weir_reply *reply, weir_api api, weir_bytes bytes);
bool weir_reply_next_broker(weir_reply *reply, weir_broker_address *broker);
bool weir_reply_next_partition(weir_reply *reply, weir_partition_reply *partition);

static inline bool weir_reply_is_for(const weir_partition_reply *reply, const char *topic,
                                     int32_t partition) {
    return reply->partition == partition && weir_bytes_equal(reply->topic, weir_bytes_text(topic));
}
#endif
