/* Decides between the native client and librdkafka, and reads the user's settings for the former.
 * Settings have librdkafka's names and meanings. One that the native client does not know is never
 * ignored: it selects librdkafka. */
#ifndef WEIR_KAFKA_NATIVE_CONFIG_H
#define WEIR_KAFKA_NATIVE_CONFIG_H
#include "kafka/protocol/compression.h"
#include "kafka/protocol/sasl.h"
#include "kafka/shared.h"

enum { WEIR_MOST_IN_FLIGHT = 5 }; /* a broker recognises repeats of only that many batches */

typedef struct weir_native_config {
    const char *client_id;
    bool uses_tls;
    weir_credentials credentials;
    int64_t silence_ms; /* how long a broker may keep a reply waiting, beyond what was asked */
    int64_t reconnect_ms;
    int64_t most_reconnect_ms;

    bool checks_crc;
    int64_t fetch_wait_ms;   /* 0 to choose by how busy the partitions are */
    int64_t partition_bytes; /* of one fetch; 0 to choose by the budget */

    weir_compression compression;
    size_t batch_bytes;
    int64_t batch_count;
    size_t in_flight_count;
    int64_t transaction_ms;
    int64_t delivery_ms;
    int64_t replication_ms; /* how long a leader may wait for its replicas */
} weir_native_config;

/* Returns true if the native client can work with the settings, or else writes why not. */
bool weir_native_fits_settings(const weir_kafka_shared *shared, char *why, size_t size);
/* The settings must fit. The result borrows their text. */
weir_native_config weir_native_config_of(const weir_kafka_shared *shared, bool is_transactional);
#endif
