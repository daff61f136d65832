#include "kafka/native/notifier.h"

#include "base/error.h"

enum { USEFUL_MS = 5000, MOST_BYTES = 256 << 10 };

void weir_notifier_release(weir_notifier *notifier) {
    weir_buf_release(&notifier->batch.bytes);
}

static void take_reply(void *user, uint64_t request, weir_reply *reply) {
    weir_notifier *notifier = user;
    (void)request;
    weir_partition_reply found = {0};
    if (!reply || !weir_reply_next_partition(reply, &found) || found.code)
        weir_network_refresh(notifier->network);
    notifier->is_denied |= found.code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

/* It leaves room on the channel for the transaction's requests, and for the same reason does not
 * make the leader wait for its replicas. */
void weir_notifier_poll(weir_notifier *notifier) {
    if (notifier->batch.count == 0) return;
    weir_channel *channel = weir_network_leader(notifier->network, notifier->topic,
                                                notifier->partition, WEIR_USE_CONTROL);
    if (!channel || channel->pending_count >= WEIR_MOST_IN_FLIGHT || !weir_channel_prepare(channel))
        return;
    weir_batch_builder_close(&notifier->batch, NULL, WEIR_COMPRESSION_NONE, NULL);
    weir_batch_builder_sign(&notifier->batch, WEIR_NO_PRODUCER_ID, -1, false);
    weir_request_list list =
        weir_request_produce(weir_channel_begin(channel, WEIR_API_PRODUCE), NULL, false, USEFUL_MS);
    weir_request_produce_batch(&list, notifier->topic->name, notifier->partition,
                               weir_buf_bytes(&notifier->batch.bytes));
    weir_channel_send(channel, 0, take_reply, notifier);
    weir_batch_builder_reset(&notifier->batch);
}

weir_status weir_notifier_send(weir_notifier *notifier, const weir_message *message,
                               weir_error **error) {
    weir_topic_leaders *topic = weir_network_topic(notifier->network, message->topic);
    if (!topic) return weir_fail_memory(error);
    if (notifier->is_denied || topic->code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return weir_fail_acl(error, "Write", "topic", topic->name);
    int64_t now_ms = notifier->network->context.now_ms;
    if (topic != notifier->topic || message->partition != notifier->partition ||
        notifier->batch.bytes.size > MOST_BYTES || now_ms - notifier->opened_ms > USEFUL_MS)
        weir_batch_builder_reset(&notifier->batch);
    if (notifier->batch.count == 0) notifier->opened_ms = now_ms;
    notifier->topic = topic;
    notifier->partition = message->partition;
    if (weir_batch_builder_add(&notifier->batch, message, weir_wall_clock_ms()) != WEIR_OK) {
        weir_batch_builder_reset(&notifier->batch);
        return weir_fail_memory(error);
    }
    weir_notifier_poll(notifier);
    return WEIR_OK;
}
