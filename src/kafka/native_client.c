/* Puts the native reader and writer behind the operations of a worker's client. */
#include "base/error.h"
#include "kafka/client.h"
#include "kafka/group_identity.h"
#include "kafka/native/notifier.h"
#include "kafka/native/reader.h"
#include "kafka/native/writer.h"
#include <stdlib.h>

enum { MOST_HEADERS = 100000 }; /* of one record, for librdkafka */

typedef struct weir_native_parts {
    weir_network network;
    weir_native_reader reader;
    weir_native_writer writer;
    weir_notifier notifier;
    weir_group_identity identity; /* at the latest snapshot */
} weir_native_parts;

static weir_native_parts *parts_of(weir_client *base) {
    return ((weir_kafka_client *)base)->native;
}

weir_status weir_native_open(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    weir_native_parts *parts = client->native = calloc(1, sizeof *parts);
    if (!parts) return weir_fail_memory(error);
    WEIR_TRY(weir_network_open(&parts->network, client->shared, setup, error));
    weir_native_reader_init(&parts->reader, &parts->network, setup);
    parts->notifier.network = &parts->network;
    parts->identity = (weir_group_identity){
        .group = setup->group, .instance_id = setup->worker_id, .generation = -1};
    return weir_native_writer_init(&parts->writer, &parts->network, setup, error);
}

void weir_native_close(weir_kafka_client *client) {
    weir_native_parts *parts = client->native;
    if (!parts) return;
    weir_notifier_release(&parts->notifier);
    weir_native_writer_release(&parts->writer);
    weir_native_reader_release(&parts->reader);
    weir_network_close(&parts->network);
    free(parts);
    client->native = NULL;
}

weir_status weir_native_poll(weir_kafka_client *client, weir_error **error) {
    weir_native_parts *parts = client->native;
    weir_network_serve(&parts->network, 0);
    weir_native_reader_poll(&parts->reader);
    weir_native_writer_poll(&parts->writer);
    weir_notifier_poll(&parts->notifier);
    return weir_network_check(&parts->network, error);
}

const char *weir_native_missing_api(const weir_kafka_client *client) {
    return client->native->network.context.missing_api;
}

bool weir_native_has_fetchers(const weir_kafka_client *client) {
    return client->native->reader.first != NULL;
}

static int wait_fd(weir_client *base) {
    return parts_of(base)->network.context.epoll_fd;
}

/* If the member's id changes between the two questions, the generation is -1 and the commit is
 * aborted, as it must be. */
static weir_status snapshot_group_metadata(weir_client *base, weir_error **error) {
    weir_group_identity *identity = &parts_of(base)->identity;
    WEIR_TRY(weir_member_snapshot_group_metadata(base, error));
    weir_membership membership;
    weir_member_get_membership(base, &membership);
    memcpy(identity->member_id, membership.member_id, sizeof identity->member_id);
    weir_group_identity_read(identity, ((weir_kafka_client *)base)->group);
    return WEIR_OK;
}

/* ---- The consumer ---- */

static weir_status open_fetcher(weir_client *base, const weir_topic *topic, int32_t partition,
                                int64_t offset, weir_fetcher **fetcher, weir_error **error) {
    weir_native_fetcher *made = NULL;
    WEIR_TRY(
        weir_native_fetcher_open(&parts_of(base)->reader, topic, partition, offset, &made, error));
    *fetcher = (weir_fetcher *)made;
    return WEIR_OK;
}

static void close_fetcher(weir_client *base, weir_fetcher *fetcher) {
    weir_native_fetcher_close(&parts_of(base)->reader, (weir_native_fetcher *)fetcher);
}

/* The native client keeps to librdkafka's limit, so that a record's fate does not depend on the
 * client, and so that Weir's own commands can read its reject. */
static void limit_headers(weir_message *message) {
    size_t count = 0;
    weir_bytes name;
    weir_bytes value;
    for (weir_bytes rest = message->headers; rest.size && weir_headers_next(&rest, &name, &value);)
        count++;
    message->lost_headers = count > MOST_HEADERS;
    if (message->lost_headers) message->headers = WEIR_NULL;
}

static weir_status fetch(weir_client *base, weir_fetcher *fetcher, weir_batch *batch,
                         weir_error **error) {
    weir_native_reader *reader = &parts_of(base)->reader;
    WEIR_TRY(weir_native_fetcher_fetch(reader, (weir_native_fetcher *)fetcher, batch, error));
    for (size_t i = 0; reader->headers.size > MOST_HEADERS && i < batch->count; i++)
        if (reader->messages[i].headers.size > MOST_HEADERS) limit_headers(&reader->messages[i]);
    return WEIR_OK;
}

static int64_t high_watermark(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    return weir_native_fetcher_high_watermark((weir_native_fetcher *)fetcher);
}

static bool has_advanced(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    return weir_native_fetcher_has_advanced((weir_native_fetcher *)fetcher);
}

/* ---- The producer ---- */

static weir_native_writer *writer_of(weir_client *base) {
    return &parts_of(base)->writer;
}

static weir_outcome noted(weir_client *base, weir_outcome outcome) {
    if (outcome != WEIR_OUTCOME_DONE)
        weir_client_note_failure((weir_kafka_client *)base, writer_of(base)->reason);
    return outcome;
}

weir_outcome weir_native_init_producer(weir_client *base, weir_error **error) {
    return noted(base, weir_native_writer_start(writer_of(base), error));
}

static weir_outcome begin_transaction(weir_client *base, weir_error **error) {
    return noted(base, weir_native_writer_begin(writer_of(base), error));
}

static weir_outcome produce(weir_client *base, const weir_message *messages, size_t count,
                            weir_error **error) {
    return noted(base, weir_native_writer_produce(writer_of(base), messages, count, error));
}

static weir_outcome flush(weir_client *base, weir_error **error) {
    return noted(base, weir_native_writer_flush(writer_of(base), error));
}

static void get_refusal(weir_client *base, weir_refusal *refusal) {
    *refusal = writer_of(base)->sender.failure.refusal;
}

static int64_t delivered_offset(weir_client *base, const weir_topic *topic, int32_t partition) {
    return weir_sender_delivered(&writer_of(base)->sender, topic, partition);
}

static weir_outcome send_offsets(weir_client *base, const weir_partition_offset *offsets,
                                 size_t count, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (!client->setup->transactional) return weir_member_commit(client, offsets, count, error);
    return noted(base, weir_native_writer_send_offsets(writer_of(base), &client->native->identity,
                                                       offsets, count, error));
}

static weir_outcome commit_transaction(weir_client *base, weir_error **error) {
    return noted(base, weir_native_writer_commit(writer_of(base), error));
}

static weir_outcome abort_transaction(weir_client *base, weir_error **error) {
    return noted(base, weir_native_writer_abort(writer_of(base), error));
}

static weir_status fire_and_forget(weir_client *base, const weir_message *message,
                                   weir_error **error) {
    return weir_notifier_send(&parts_of(base)->notifier, message, error);
}

void weir_native_set_ops(weir_client_ops *ops) {
    ops->wait_fd = wait_fd;
    ops->snapshot_group_metadata = snapshot_group_metadata;
    ops->open_fetcher = open_fetcher;
    ops->close_fetcher = close_fetcher;
    ops->fetch = fetch;
    ops->high_watermark = high_watermark;
    ops->has_advanced = has_advanced;
    ops->begin_transaction = begin_transaction;
    ops->produce = produce;
    ops->flush = flush;
    ops->get_refusal = get_refusal;
    ops->delivered_offset = delivered_offset;
    ops->send_offsets = send_offsets;
    ops->commit_transaction = commit_transaction;
    ops->abort_transaction = abort_transaction;
    ops->fire_and_forget = fire_and_forget;
}
