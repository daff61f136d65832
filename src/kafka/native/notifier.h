/* Sends the messages of `fire_and_forget`, which belong to no transaction and have no producer id.
 * Each is tried once. Until the leader's channel is ready they wait in one batch, which is dropped
 * when it has grown large or old, or when a message for another partition comes. */
#ifndef WEIR_KAFKA_NATIVE_NOTIFIER_H
#define WEIR_KAFKA_NATIVE_NOTIFIER_H
#include "kafka/native/network.h"

/* It must not move. To start, zero it and set `network`. */
typedef struct weir_notifier {
    weir_network *network;
    weir_topic_leaders *topic; /* of the latest message */
    int32_t partition;
    weir_batch_builder batch;
    int64_t opened_ms;
    bool is_denied;
} weir_notifier;

void weir_notifier_release(weir_notifier *notifier);
/* Fails if an ACL has forbidden an earlier message. */
weir_status weir_notifier_send(weir_notifier *notifier, const weir_message *message,
                               weir_error **error);
/* Sends what is waiting, if it can. Call it after serving the network. */
void weir_notifier_poll(weir_notifier *notifier);
#endif
