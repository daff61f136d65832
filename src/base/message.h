/* A message: a record as it lies on a topic. Transports pass these in batches. */
#ifndef WEIR_BASE_MESSAGE_H
#define WEIR_BASE_MESSAGE_H
#include "base/bytes.h"

typedef enum weir_topic_role {
    WEIR_ROLE_SOURCE, /* it may be a sink as well */
    WEIR_ROLE_SINK,
    WEIR_ROLE_HOP,
    WEIR_ROLE_CHANGELOG,
    WEIR_ROLE_REJECTS,
    WEIR_ROLE_FRONTIERS
} weir_topic_role;

/* Shared by an application's threads. Once that runs, only `max_message_bytes` may change. */
typedef struct weir_topic {
    const char *name;
    size_t index; /* among the layout's topics; SIZE_MAX for a sink's computed topic */
    weir_topic_role role;
    int32_t partition_count;
    /* Of key, value and headers together. The broker's refusal of a block lowers it. */
    _Atomic size_t max_message_bytes;
    bool trimmed; /* Weir deletes its old records itself */
} weir_topic;

typedef struct weir_message {
    const weir_topic *topic;
    weir_bytes key;
    weir_bytes value;
    weir_bytes headers; /* as in weir_record */
    int64_t timestamp_ms;
    int64_t offset; /* of a fetched message */
    int32_t partition;
    bool lost_headers; /* a fetched message has headers that the client could not read */
    /* In a driver or for `hold`, a sink's record before it was encoded. */
    const weir_record *result;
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

struct weir_step;

/* Where a slot's messages go. */
typedef struct weir_outlet {
    void *self;
    /* Takes messages in order; they are lent for the call. */
    weir_status (*send)(void *self, const weir_message *messages, size_t count, weir_error **error);
    /* Lends a sink's computed topic for the life of the slot. WEIR_NOT_FOUND rejects the record. */
    weir_status (*find)(void *self, const char *name, const weir_topic **topic, weir_error **error);
    /* While `*is_holding`, a sink hands each result to `hold` instead, and leaves its fate to the
     * outlet. Both may be NULL. */
    const bool *is_holding;
    weir_status (*hold)(void *self, struct weir_step *sink, const weir_message *message,
                        weir_error **error);
} weir_outlet;
#endif
