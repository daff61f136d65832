/* A native client's view of the cluster: the brokers, the channels to them, and which of them leads
 * each partition. It has no thread. Nothing moves unless its owner calls weir_network_serve, and
 * `context.epoll_fd` is readable whenever that would have something to do. */
#ifndef WEIR_KAFKA_NATIVE_NETWORK_H
#define WEIR_KAFKA_NATIVE_NETWORK_H
#include "kafka/native/channel.h"

/* A broker answers the requests of a connection one at a time, so those that may wait there get
 * connections of their own. A fetch can name a partition only once, so each further fetcher of the
 * same partition needs a further one. */
typedef enum weir_channel_use {
    WEIR_USE_CONTROL,
    WEIR_USE_PRODUCE,
    WEIR_USE_FETCH,
    WEIR_USE_COUNT = WEIR_USE_FETCH + 3
} weir_channel_use;

typedef struct weir_broker {
    struct weir_broker *next;
    int32_t id; /* negative for an address from bootstrap.servers */
    weir_endpoint endpoint;
    bool has_moved; /* its channels still lead to its old address */
    weir_channel channels[WEIR_USE_COUNT];
} weir_broker;

typedef struct weir_leader {
    weir_broker *broker; /* NULL while it is not known */
    int32_t epoch;
} weir_leader;

typedef struct weir_topic_leaders {
    struct weir_topic_leaders *next;
    const char *name;
    int16_t code; /* Kafka's error for the whole topic in the latest metadata, or 0 */
    int32_t partition_count;
    weir_leader leaders[];
} weir_topic_leaders;

/* It must not move. Brokers and topics stay where they are until it is closed. */
typedef struct weir_network {
    weir_channel_context context;
    weir_arena arena;
    weir_broker *brokers;
    size_t broker_count; /* in the latest metadata */
    weir_topic_leaders *topics;
    weir_broker *contact; /* is asked whatever any broker can answer */
    int64_t contacted_ms; /* since when it has not been ready, or 0 */
    bool wants_metadata;
    bool awaits_metadata;
    int64_t metadata_due_ms; /* it is not asked for again before then */
} weir_network;

/* It connects only when first used. Close it even if this fails. */
weir_status weir_network_open(weir_network *network, weir_kafka_shared *shared,
                              const weir_client_setup *setup, weir_error **error);
void weir_network_close(weir_network *network);

/* Waits up to `wait_ms` for the brokers, and runs the handlers of the replies that have come. */
void weir_network_serve(weir_network *network, int64_t wait_ms);
/* Fails if a login or a certificate was refused, or if memory ran out. */
weir_status weir_network_check(const weir_network *network, weir_error **error);

/* Starts to follow the topic's leaders. Returns NULL when out of memory. */
weir_topic_leaders *weir_network_topic(weir_network *network, const weir_topic *topic);
/* The channel to a partition's leader, or NULL if that is not known. Either that or a leader that
 * cannot be reached makes the network ask for metadata. */
weir_channel *weir_network_leader(weir_network *network, const weir_topic_leaders *topic,
                                  int32_t partition, weir_channel_use use);
/* Call this when a broker says that it is not the leader, or does not answer. */
void weir_network_refresh(weir_network *network);
/* A prepared channel to some broker, or NULL if there is none yet. */
weir_channel *weir_network_any(weir_network *network);
/* Adds a broker, or notes its new address. Returns NULL if the address is unusable. */
weir_broker *weir_network_broker(weir_network *network, const weir_broker_address *address);
#endif
