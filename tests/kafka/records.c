/* Reads or writes one partition through a worker's client, which a setting makes either the native
 * one or librdkafka.
 *
 *   kafka_records read  BROKERS TOPIC MEMORY OFFSET [SETTING...]
 *   kafka_records write BROKERS TOPIC MEMORY ID     [SETTING...]
 *
 * A record is the line "OFFSET TIMESTAMP KEY VALUE [NAME VALUE]...". Bytes are "x" and then hex
 * digits, or "-" for null. Reading ends with the line "end OFFSET HIGH_WATERMARK". Writing ignores
 * the offsets, and ends a transaction at each line "commit" or "abort". */
#include "base/buf.h"
#include "kafka/kafka.h"
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

static weir_error *error;
static weir_client *client;

static void require(bool holds) {
    if (holds) return;
    (void)fprintf(stderr, "%s\n",
                  error ? weir_error_message(error) : client->ops->last_failure(client));
    _Exit(1);
}

static void print_bytes(weir_bytes bytes) {
    printf(bytes.data ? " x" : " -");
    for (size_t i = 0; i < 2 * bytes.size; i++)
        putchar_unlocked("0123456789abcdef"[bytes.data[i / 2] >> (i % 2 ? 0 : 4) & 15]);
}

static void print_message(const weir_message *message) {
    printf("%lld %lld", (long long)message->offset, (long long)message->timestamp_ms);
    print_bytes(message->key);
    print_bytes(message->value);
    for (weir_bytes rest = message->headers, name, value;
         weir_headers_next(&rest, &name, &value);) {
        print_bytes(name);
        print_bytes(value);
    }
    printf("\n");
}

static void read_all(const weir_topic *topic, int64_t offset) {
    weir_fetcher *fetcher = NULL;
    require(client->ops->open_fetcher(client, topic, 0, offset, &fetcher, &error) == WEIR_OK);
    weir_batch batch = {.end_offset = WEIR_NO_OFFSET};
    while (batch.end_offset == WEIR_NO_OFFSET && !batch.out_of_range) {
        weir_rebalance event = {0};
        if (batch.count == 0) poll(NULL, 0, 1);
        require(client->ops->poll(client, &event, &error) == WEIR_OK);
        require(client->ops->fetch(client, fetcher, &batch, &error) == WEIR_OK);
        for (size_t i = 0; i < batch.count; i++) print_message(&batch.messages[i]);
    }
    if (batch.out_of_range)
        printf("out of range\n");
    else
        printf("end %lld %lld\n", (long long)batch.end_offset,
               (long long)client->ops->high_watermark(client, fetcher));
    client->ops->close_fetcher(client, fetcher);
}

static int digit_of(char hex) {
    return hex <= '9' ? hex - '0' : hex - 'a' + 10;
}

/* The bytes overwrite their digits. */
static weir_bytes take_bytes(char **rest) {
    char *word = strsep(rest, " \n");
    size_t size = strlen(word) / 2;
    if (*word == '-') return WEIR_NULL;
    for (size_t i = 0; i < size; i++)
        word[i] = (char)(digit_of(word[2 * i + 1]) << 4 | digit_of(word[2 * i + 2]));
    return weir_bytes_of(word, size);
}

static void write_line(const weir_topic *topic, char *line) {
    weir_buf headers = {0};
    weir_message message = {.topic = topic};
    strsep(&line, " ");
    message.timestamp_ms = strtoll(strsep(&line, " "), NULL, 10);
    message.key = take_bytes(&line);
    message.value = take_bytes(&line);
    while (line && *line) {
        weir_bytes name = take_bytes(&line);
        weir_bytes value = take_bytes(&line);
        weir_headers_append(&headers, &name, &value);
    }
    message.headers = weir_buf_bytes(&headers);
    require(client->ops->produce(client, &message, 1, &error) == WEIR_OUTCOME_DONE);
    weir_buf_release(&headers);
}

static void insist(weir_outcome (*call)(weir_client *, weir_error **)) {
    weir_outcome outcome = WEIR_OUTCOME_RETRY;
    while (outcome == WEIR_OUTCOME_RETRY) outcome = call(client, &error);
    require(outcome == WEIR_OUTCOME_DONE);
}

static void write_all(const weir_topic *topic) {
    const weir_client_ops *ops = client->ops;
    char *line = NULL;
    insist(ops->init_producer);
    insist(ops->begin_transaction);
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        if (*line != 'c' && *line != 'a') {
            write_line(topic, line);
            continue;
        }
        insist(ops->flush);
        insist(*line == 'c' ? ops->commit_transaction : ops->abort_transaction);
        insist(ops->begin_transaction);
    }
    free(line);
}

int main(int count, char **arguments) {
    if (count < 6) return 2;
    const weir_app_options options = {.bootstrap_servers = arguments[2],
                                      .settings = (const char *const *)arguments + 6};
    const weir_topic topic = {.name = arguments[3], .partition_count = 1};
    const weir_client_setup setup = {.group = "records",
                                     .anchor = topic.name,
                                     .worker_id = arguments[5],
                                     .topics = &topic,
                                     .topic_count = 1,
                                     .fetcher_count = 1,
                                     .buffer_bytes = strtoull(arguments[4], NULL, 10),
                                     .max_message_bytes = 1000000,
                                     .max_batch_bytes = 1000000,
                                     .wake_fd = -1,
                                     .transactional = true};
    weir_transport *transport = NULL;
    require(weir_kafka_new(&options, &transport, &error) == WEIR_OK);
    require(transport->ops->new_client(transport, &setup, &client, &error) == WEIR_OK);
    if (strcmp(arguments[1], "read") == 0)
        read_all(&topic, strtoll(arguments[5], NULL, 10));
    else
        write_all(&topic);
    client->ops->close(client);
    transport->ops->free(transport);
    return 0;
}
