/* A message: a record as it lies on a topic. Transports pass these in batches. */
#ifndef WEIR_BASE_MESSAGE_H
#define WEIR_BASE_MESSAGE_H
#include "base/bytes.h"

typedef enum weir_topic_role {
    WEIR_ROLE_SOURCE, /* it may be a sink as well */
    WEIR_ROLE_SINK,
    WEIR_ROLE_HOP,
    WEIR_ROLE_CHANGELOG,
    WEIR_ROLE_REJECTS
} weir_topic_role;

/* Immutable once the application runs, and shared by its threads. */
typedef struct weir_topic {
    const char *name;
    size_t index; /* among the layout's topics; SIZE_MAX for a sink's computed topic */
    weir_topic_role role;
    int32_t partition_count;
    size_t max_message_bytes; /* of key, value and headers together */
    bool trimmed;             /* Weir deletes its old records itself */
} weir_topic;

typedef struct weir_message {
    const weir_topic *topic;
    weir_bytes key;
    weir_bytes value;
    weir_bytes headers; /* as in weir_record */
    int64_t timestamp_ms;
    int64_t offset; /* of a fetched message */
    int32_t partition;
    const weir_record *result; /* in a driver, a sink's record before it was encoded */
} weir_message;

/* A fetched message as its source first sees it. `origin` is the interned name of its topic. */
static inline weir_record weir_record_of_message(const weir_message *message, const char *origin,
                                                 int32_t partition) {
    return (weir_record){.struct_size = sizeof(weir_record),
                         .key = message->key,
                         .value = message->value,
                         .headers = message->headers,
                         .timestamp_ms = message->timestamp_ms,
                         .topic = origin,
                         .offset = message->offset,
                         .partition = partition};
}

/* Where a slot's messages go. */
typedef struct weir_outlet {
    void *self;
    /* Takes messages in order; they are lent for the call. */
    weir_status (*send)(void *self, const weir_message *messages, size_t count, weir_error **error);
    /* Lends a sink's computed topic for the life of the slot. WEIR_NOT_FOUND rejects the record. */
    weir_status (*find)(void *self, const char *name, const weir_topic **topic, weir_error **error);
} weir_outlet;
#endif
