#include "rig.h"

#include <stdio.h>

enum { PATIENCE_MS = 600000, TICK_MS = 10, RUN = 32, MOST_VALUE_BYTES = 1 << 20 };

client_rig rig;

bool is_among(int code, const int *codes, size_t count) {
    while (count && codes[count - 1] != code) count--;
    return count > 0;
}

static void note_warning(void *user, int32_t level, const char *event, const char *message) {
    (void)user, (void)message;
    size_t size = strlen(rig.warnings);
    if (level <= WEIR_LOG_WARNING)
        (void)snprintf(rig.warnings + size, sizeof rig.warnings - size, "%s;", event);
}

weir_status rig_open(bool is_transactional, const char *setting) {
    cluster_start();
    rig = (client_rig){
        .settings = {"security.protocol=sasl_plaintext", "sasl.mechanism=PLAIN",
                     "sasl.username=ann", "sasl.password=key", "batch.num.messages=2", setting},
        .options = {.bootstrap_servers = "127.0.0.1:1",
                    .settings = rig.settings,
                    .on_log = note_warning},
        .shared = {.options = &rig.options},
        .topic = {.name = TOPIC, .role = WEIR_ROLE_SINK, .partition_count = PARTITIONS},
        .setup = {.group = "group",
                  .worker_id = "worker",
                  .topics = &rig.topic,
                  .topic_count = 1,
                  .fetcher_count = PARTITIONS,
                  .buffer_bytes = 1 << 20,
                  .max_batch_bytes = 1 << 20,
                  .wake_fd = -1,
                  .transactional = is_transactional},
        .value_bytes = 40};
    WEIR_TRY(weir_network_open(&rig.network, &rig.shared, &rig.setup, &rig.error));
    weir_native_reader_init(&rig.reader, &rig.network, &rig.setup);
    return weir_native_writer_init(&rig.writer, &rig.network, &rig.setup, &rig.error);
}

void rig_close(void) {
    while (rig.reader.first) weir_native_fetcher_close(&rig.reader, rig.reader.first);
    weir_native_writer_release(&rig.writer);
    weir_native_reader_release(&rig.reader);
    weir_network_close(&rig.network);
    weir_error_free(rig.error);
    cluster_stop();
}

static void take_turn(void) {
    weir_network_serve(&rig.network, TICK_MS);
    weir_native_reader_poll(&rig.reader);
    weir_native_writer_poll(&rig.writer);
}

void rig_idle(int64_t ms) {
    for (int64_t until_ms = weir_steady_ms() + ms; weir_steady_ms() < until_ms;) take_turn();
}

void assert_error_has(const char *words) {
    assert_non_null(rig.error);
    if (!strstr(weir_error_message(rig.error), words))
        fail_msg("'%s' is not in: %s", words, weir_error_message(rig.error));
}

/* ---- Writing ---- */

/* Its key is shared with the record that comes RUN later. */
static weir_message message_of(int64_t number) {
    static uint8_t keys[RUN][8];
    uint8_t *key = keys[number % RUN];
    static const uint8_t value[MOST_VALUE_BYTES];
    static const uint8_t header[] = {2, 'h', 0};
    weir_put_i64(key, number);
    return (weir_message){.topic = &rig.topic,
                          .key = {key, sizeof *keys},
                          .value = {value, rig.value_bytes},
                          .headers = {header, sizeof header},
                          .timestamp_ms = number,
                          .partition = (int32_t)(number % PARTITIONS)};
}

weir_outcome rig_insist(writer_call call) {
    for (int64_t until_ms = weir_steady_ms() + PATIENCE_MS;;) {
        weir_outcome outcome = call(&rig.writer, &rig.error);
        if (outcome != WEIR_OUTCOME_RETRY) return outcome;
        if (weir_steady_ms() > until_ms) fail_msg("it is stuck: %s", rig.writer.reason);
        take_turn();
    }
}

weir_outcome rig_produce(int64_t first, int64_t end) {
    weir_outcome outcome = WEIR_OUTCOME_DONE;
    while (first < end && outcome == WEIR_OUTCOME_DONE) {
        weir_message messages[RUN];
        size_t count = 0;
        while (count < RUN && first < end) messages[count++] = message_of(first++);
        outcome = weir_native_writer_produce(&rig.writer, messages, count, &rig.error);
    }
    return outcome;
}

static weir_partition_offset sent_offset = {.topic = "source"};

static weir_outcome send_offset(weir_native_writer *writer, weir_error **error) {
    static const weir_group_identity member = {"group", "worker", "member", GENERATION};
    return weir_native_writer_send_offsets(writer, &member, &sent_offset, 1, error);
}

weir_outcome rig_send_offset(int64_t offset) {
    sent_offset.offset = offset;
    return rig_insist(send_offset);
}

weir_outcome rig_transact(int64_t first, int64_t end) {
    weir_outcome outcome = rig_insist(weir_native_writer_begin);
    if (outcome == WEIR_OUTCOME_DONE) outcome = rig_produce(first, end);
    if (outcome == WEIR_OUTCOME_DONE) outcome = rig_insist(weir_native_writer_flush);
    if (outcome == WEIR_OUTCOME_DONE && rig.setup.transactional) outcome = rig_send_offset(end);
    return outcome == WEIR_OUTCOME_DONE ? rig_insist(weir_native_writer_commit) : outcome;
}

/* After an abort the worker does not ask the broker where it is. */
int64_t rig_recover(weir_outcome outcome, int64_t first) {
    if (outcome != WEIR_OUTCOME_FATAL &&
        rig_insist(weir_native_writer_flush) != WEIR_OUTCOME_FATAL &&
        rig_insist(weir_native_writer_abort) == WEIR_OUTCOME_DONE)
        return first;
    while ((outcome = rig_insist(weir_native_writer_start)) != WEIR_OUTCOME_DONE)
        assert_int_equal(outcome, WEIR_OUTCOME_FATAL);
    return cluster.committed_offset;
}

/* ---- Reading ---- */

void rig_append(int32_t partition, int64_t count) {
    weir_batch_builder batch = {0};
    for (int64_t i = 0; i < count; i++) {
        weir_message message =
            message_of((cluster.logs[partition].end + i) * PARTITIONS + partition);
        weir_batch_builder_add(&batch, &message, message.timestamp_ms);
    }
    weir_batch_builder_close(&batch, NULL, WEIR_COMPRESSION_NONE, NULL);
    weir_batch_builder_sign(&batch, WEIR_NO_PRODUCER_ID, -1, false);
    cluster_append(partition, weir_buf_bytes(&batch.bytes));
    weir_buf_release(&batch.bytes);
}

reading rig_start_reading(int32_t partition, int64_t offset) {
    reading r = {.partition = partition, .count = offset, .end_offset = WEIR_NO_OFFSET};
    r.status = weir_native_fetcher_open(&rig.reader, &rig.topic, partition, offset, &r.fetcher,
                                        &rig.error);
    return r;
}

void rig_fetch(reading *r) {
    weir_batch batch = {.end_offset = WEIR_NO_OFFSET};
    take_turn();
    r->status = weir_network_check(&rig.network, &rig.error);
    if (r->status == WEIR_OK)
        r->status = weir_native_fetcher_fetch(&rig.reader, r->fetcher, &batch, &rig.error);
    for (const weir_message *m = batch.messages; batch.count; batch.count--, m++) {
        weir_message expected = message_of(r->count++ * PARTITIONS + r->partition);
        assert_int_equal(m->timestamp_ms, expected.timestamp_ms);
        assert_int_equal(m->partition, expected.partition);
        assert_true(weir_bytes_equal(m->key, expected.key) &&
                    weir_bytes_equal(m->value, expected.value) &&
                    weir_bytes_equal(m->headers, expected.headers));
    }
    r->end_offset = batch.end_offset;
    r->is_out_of_range = batch.out_of_range;
}

void rig_read(reading *r) {
    r->end_offset = WEIR_NO_OFFSET;
    for (int64_t until_ms = weir_steady_ms() + PATIENCE_MS;
         r->status == WEIR_OK && r->end_offset == WEIR_NO_OFFSET && !r->is_out_of_range;
         rig_fetch(r))
        assert_true(weir_steady_ms() < until_ms);
}

void assert_committed(int64_t end) {
    if (rig.setup.transactional) assert_int_equal(cluster.committed_offset, end);
    for (int32_t partition = 0; partition < PARTITIONS; partition++) {
        reading r = rig_start_reading(partition, 0);
        rig_read(&r);
        assert_int_equal(r.status, WEIR_OK);
        assert_int_equal(r.count, (end + PARTITIONS - 1 - partition) / PARTITIONS);
        assert_int_equal(r.end_offset, cluster.logs[partition].end);
        weir_native_fetcher_close(&rig.reader, r.fetcher);
    }
}

int main(void) {
    return run_writer_cases() + run_reader_cases();
}
