/* What the engine exchanges with Kafka, or with the in-process driver that stands in for it. A
 * message is the raw bytes at one offset of a partition. A record (weir_record) is what steps work
 * on: a source makes one from each message, while one message of a hop or a changelog holds
 * many. */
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

/* A topic that the application reads or writes. All of an instance's threads share it, so once they
 * run, only `max_message_bytes` may change. */
typedef struct weir_topic {
    const char *name;
    size_t index; /* in the layout's topics; SIZE_MAX if a sink chose the name at run time */
    weir_topic_role role;
    int32_t partition_count;
    /* The limit on a message's key, value and headers together. It is lowered if the broker refuses
     * a block as too large. */
    _Atomic size_t max_message_bytes;
    bool trimmed; /* Weir deletes the topic's old messages itself, with DeleteRecords */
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
    /* The record that a sink encoded into this message. It is set only when the message is passed
     * on at once: to the in-process driver, or to an outlet's `buffer`. */
    const weir_record *result;
} weir_message;

/* Makes the record that a source starts from. `origin` is the name in the topic's weir_origin (see
 * record.h). */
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

/* The interface through which tasks and stores send messages. A worker implements it with its Kafka
 * producer, and the in-process driver with its own queues. */
typedef struct weir_outlet {
    void *self;
    bool is_unbatched;   /* it takes each message at once, so the outbox need not copy any */
    bool refuses_future; /* as brokers do, with a timestamp that is an hour ahead */
    /* Sends the messages in order. They are valid only during the call. */
    weir_status (*send)(void *self, const weir_message *messages, size_t count, weir_error **error);
    /* Looks up a topic whose name a sink computed from a record. The result stays valid for as long
     * as the slot does. After WEIR_NOT_FOUND the sink rejects the record. */
    weir_status (*find)(void *self, const char *name, const weir_topic **topic, weir_error **error);
    /* While `*is_buffering` is true, a sink passes each result to `buffer` instead of sending it,
     * and the outlet counts it as passed or rejected later. A worker does this to find out which
     * record the broker refuses. Both may be NULL. */
    const bool *is_buffering;
    weir_status (*buffer)(void *self, struct weir_step *sink, const weir_message *message,
                          weir_error **error);
} weir_outlet;
#endif
