/* Whatever a broker answers, the reply is refused or its lists can be gone through. The first byte
 * picks the request. */
#include "kafka/protocol/replies.h"

static void check_within(weir_bytes part, weir_bytes whole) {
    if (part.size && (part.data < whole.data || part.data + part.size > whole.data + whole.size))
        __builtin_trap();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size == 0) return 0;
    weir_bytes bytes = {data + 1, size - 1};
    weir_reply reply;
    if (!weir_reply_open(&reply, (weir_api)(data[0] % WEIR_API_COUNT), bytes)) return 0;
    check_within(reply.text, bytes);
    check_within(reply.challenge, bytes);
    check_within(reply.coordinator.host, bytes);
    for (weir_broker_address broker; weir_reply_next_broker(&reply, &broker);) {
        check_within(broker.host, bytes);
        if (reply.brokers.bad) __builtin_trap();
    }
    for (weir_partition_reply found; weir_reply_next_partition(&reply, &found);) {
        check_within(found.topic, bytes);
        check_within(found.aborted, bytes);
        check_within(found.batches, bytes);
    }
    if (reply.from.bad || reply.topics_left || reply.partitions_left) __builtin_trap();
    return 0;
}
