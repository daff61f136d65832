/* Reads and writes records outside any group or transaction, and waits until that is done. This is
 * for small jobs, such as the manifest or a sample of a topic. Workers use their clients instead.
 */
#include "base/error.h"
#include "kafka/cluster.h"
#include "kafka/fetch_buffer.h"
#include <stdlib.h>
#include <unistd.h>

enum { PRODUCE_WAIT_MS = 10000, READ_POLL_US = 500, READ_AHEAD_BYTES = 1 << 20 };

typedef struct range_read {
    weir_topic topic;
    weir_partition_offset *from;
    int64_t until;
    weir_messages_fn visit;
    void *user;
    weir_fetch_buffer buffer;
} range_read;

static weir_status visit_range(weir_kafka *kafka, range_read *range, rd_kafka_queue_t *queue,
                               weir_error **error) {
    int64_t heard_ms = weir_steady_ms();
    int64_t patience_ms = WEIR_CLUSTER_WAIT_MS;
    while (range->from->offset < range->until) {
        weir_batch batch;
        WEIR_TRY(weir_fetch_buffer_fill(&range->buffer, &kafka->shared, queue, &range->topic,
                                        &batch, error));
        size_t count = batch.count;
        while (count > 0 && batch.messages[count - 1].offset >= range->until) count--;
        if (count > 0) {
            range->from->offset = batch.messages[count - 1].offset + 1;
            WEIR_TRY(range->visit(range->user, batch.messages, count));
            heard_ms = weir_steady_ms();
        }
        if (count < batch.count || batch.end_offset != WEIR_NO_OFFSET) return WEIR_OK;
        if (batch.out_of_range)
            return weir_fail(
                error, WEIR_NOT_FOUND, "partition %d of topic '%s' does not have offset %lld",
                range->from->partition, range->from->topic, (long long)range->from->offset);
        /* Aborted records are fetched but not delivered, so giving up would lose the way that has
         * been made through them. Behind a quota, each reply is followed by a long silence. */
        if (count == 0 && weir_rdkafka_fetched_bytes(&kafka->range_reader) > 0) {
            weir_rdkafka_allow_fetches(&kafka->range_reader, READ_AHEAD_BYTES);
            heard_ms = weir_steady_ms();
            patience_ms = WEIR_CLUSTER_SILENT_MS;
        }
        if (weir_steady_ms() - heard_ms >= patience_ms)
            return weir_cluster_unavailable(kafka, "records", RD_KAFKA_RESP_ERR__TIMED_OUT);
        if (count == 0) usleep(READ_POLL_US);
    }
    return WEIR_OK;
}

/* librdkafka's simple consumer needs no group, and so no ACL on one. */
static weir_status read_partition(weir_kafka *kafka, range_read *range, weir_error **error) {
    if (!kafka->range_reader.rk)
        WEIR_TRY(weir_rdkafka_open(&kafka->range_reader, &kafka->shared, WEIR_HANDLE_RANGE_READER,
                                   NULL, NULL, error));
    rd_kafka_t *rk = kafka->range_reader.rk;
    rd_kafka_topic_t *topic = rd_kafka_topic_new(rk, range->from->topic, NULL);
    if (!topic)
        return weir_fail(error, WEIR_INVALID, "'%s' is no topic's name", range->from->topic);
    const rd_kafka_metadata_t *metadata = NULL;
    rd_kafka_resp_err_t code = rd_kafka_metadata(rk, 0, topic, &metadata, WEIR_CLUSTER_WAIT_MS);
    if (!code) rd_kafka_metadata_destroy(metadata);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    weir_rdkafka_allow_fetches(&kafka->range_reader, READ_AHEAD_BYTES);
    if (!code &&
        rd_kafka_consume_start_queue(topic, range->from->partition, range->from->offset, queue))
        code = rd_kafka_last_error();
    weir_status status = code ? weir_cluster_unavailable(kafka, "records", code)
                              : visit_range(kafka, range, queue, error);
    weir_fetch_buffer_release(&range->buffer);
    if (!code) rd_kafka_consume_stop(topic, range->from->partition);
    weir_rdkafka_allow_fetches(&kafka->range_reader, SIZE_MAX);
    rd_kafka_queue_destroy(queue);
    rd_kafka_topic_destroy(topic);
    return status;
}

weir_status weir_cluster_read_range(weir_kafka *kafka, weir_partition_offset *from, int64_t until,
                                    weir_messages_fn visit, void *user, weir_error **error) {
    range_read *range = calloc(1, sizeof *range);
    if (!range) return weir_fail_memory(error);
    range->topic = (weir_topic){.name = from->topic, .index = SIZE_MAX};
    range->from = from;
    range->until = until;
    range->visit = visit;
    range->user = user;
    weir_status status = read_partition(kafka, range, error);
    free(range);
    return status;
}

static void take_delivery(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    rd_kafka_resp_err_t *code = weir_rdkafka_owner(opaque);
    (void)rk;
    if (!*code) *code = message->err;
}

static void prepare_producer(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, take_delivery);
}

weir_status weir_cluster_produce_and_wait(weir_kafka *kafka, const weir_message *messages,
                                          size_t count, weir_error **error) {
    rd_kafka_resp_err_t code = RD_KAFKA_RESP_ERR_NO_ERROR;
    weir_rdkafka_handle producer = {.owner = &code};
    /* A repeat is harmless here, and waiting for a producer id costs half a second. */
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "enable.idempotence", "false");
    WEIR_TRY(weir_rdkafka_open(&producer, &kafka->shared, WEIR_HANDLE_PRODUCER, &tuning,
                               prepare_producer, error));
    for (size_t i = 0; i < count && !code; i++) {
        const weir_message *m = &messages[i];
        code = rd_kafka_producev(
            producer.rk, RD_KAFKA_V_TOPIC(m->topic->name), RD_KAFKA_V_PARTITION(m->partition),
            RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY), RD_KAFKA_V_KEY(m->key.data, m->key.size),
            RD_KAFKA_V_VALUE((void *)m->value.data, m->value.size), RD_KAFKA_V_END);
    }
    const rd_kafka_metadata_t *metadata = NULL;
    if (!rd_kafka_metadata(producer.rk, 0, NULL, &metadata, WEIR_CLUSTER_WAIT_MS))
        rd_kafka_metadata_destroy(metadata);
    rd_kafka_resp_err_t unflushed = rd_kafka_flush(producer.rk, PRODUCE_WAIT_MS);
    if (!code) code = unflushed;
    weir_rdkafka_close(&producer);
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return weir_fail_acl(error, "Write", "topic", messages[0].topic->name);
    return code ? weir_cluster_unavailable(kafka, "a write", code) : WEIR_OK;
}
