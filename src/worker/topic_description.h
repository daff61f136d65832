/* Reads the settings in a topic's description. */
#ifndef WEIR_WORKER_TOPIC_DESCRIPTION_H
#define WEIR_WORKER_TOPIC_DESCRIPTION_H
#include "worker/transport.h"

/* Kafka's defaults for max.message.bytes and delete.retention.ms. */
enum { WEIR_DEFAULT_MESSAGE_BYTES = 1048588, WEIR_DEFAULT_TOMBSTONE_MS = 86400000 };

/* NULL if the setting is not known. */
const char *weir_topic_setting(const weir_topic_description *topic, const char *name);
int64_t weir_topic_number(const weir_topic_description *topic, const char *name, int64_t fallback);
/* It is true also if the topic's settings are not known. */
bool weir_topic_may_compact(const weir_topic_description *topic);
/* The most that Weir may put into the key, value and headers of one message. */
size_t weir_topic_message_bytes(const weir_topic_description *topic);
#endif
