/* Sends the reports by which workers tell each other their frontiers. They belong to no
 * transaction, so the client's transactional producer cannot send them. A worker that runs every
 * task itself sends none, so this second producer is opened on first use. */
#include "base/error.h"
#include "kafka/client.h"

enum { MOST_QUEUED = 1000, USEFUL_MS = 5000 };

static void take_delivery(rd_kafka_t *rk, const rd_kafka_message_t *message, void *opaque) {
    weir_kafka_client *client = weir_rdkafka_owner(opaque);
    (void)rk;
    client->is_report_denied |= message->err == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
}

static void prepare_producer(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_dr_msg_cb(conf, take_delivery);
}

static weir_status open_producer(weir_kafka_client *client, weir_error **error) {
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "enable.idempotence", "false");
    weir_tune(&tuning, true, "linger.ms", "0");
    weir_tune(&tuning, true, "message.timeout.ms", "%d", USEFUL_MS);
    weir_tune(&tuning, true, "queue.buffering.max.messages", "%d", MOST_QUEUED);
    client->report_producer.owner = client;
    return weir_rdkafka_open(&client->report_producer, client->shared, WEIR_HANDLE_PRODUCER,
                             &tuning, prepare_producer, error);
}

weir_status weir_report_producer_send(weir_client *base, const weir_message *message,
                                      weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (!client->report_producer.rk) WEIR_TRY(open_producer(client, error));
    rd_kafka_resp_err_t code = rd_kafka_producev(
        client->report_producer.rk, RD_KAFKA_V_TOPIC(message->topic->name),
        RD_KAFKA_V_PARTITION(message->partition), RD_KAFKA_V_MSGFLAGS(RD_KAFKA_MSG_F_COPY),
        RD_KAFKA_V_VALUE((void *)message->value.data, message->value.size), RD_KAFKA_V_END);
    if (client->is_report_denied || code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        return weir_fail_acl(error, "Write", "topic", message->topic->name);
    return WEIR_OK;
}
