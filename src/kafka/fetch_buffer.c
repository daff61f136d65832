#include "kafka/fetch_buffer.h"

#include "base/error.h"
#include "base/times.h"

enum { BATCH_BYTES = 256 << 10, LEAST_BATCH_BYTES = 16 << 10, MOST_AT_ONCE = 64 };
/* Headers before 2.1 lack this code, but the library that runs may be newer. */
enum { LOG_TRUNCATION = -139 };

void weir_fetch_buffer_clear(weir_fetch_buffer *buffer) {
    for (size_t i = 0; i < buffer->fetched_count; i++) rd_kafka_message_destroy(buffer->fetched[i]);
    buffer->fetched_count = buffer->bytes = 0;
}

void weir_fetch_buffer_limit(weir_fetch_buffer *buffer, size_t bytes) {
    buffer->most_bytes = (size_t)weir_min(weir_max((int64_t)bytes, LEAST_BATCH_BYTES), BATCH_BYTES);
}

void weir_fetch_buffer_release(weir_fetch_buffer *buffer) {
    weir_fetch_buffer_clear(buffer);
    weir_buf_free(buffer->headers);
    buffer->headers = NULL;
}

/* Appends a message's headers to `buffer->headers`. That may move as it grows, so only their size
 * is noted now, and point_at_headers sets the pointers at the end. */
static weir_status pack_headers(weir_fetch_buffer *buffer, const rd_kafka_headers_t *headers,
                                weir_message *message) {
    if (!buffer->headers) buffer->headers = weir_buf_new();
    if (!buffer->headers) return WEIR_NO_MEMORY;
    size_t start = buffer->headers->size;
    const char *name = NULL;
    const void *data = NULL;
    size_t size = 0;
    for (size_t i = 0; !rd_kafka_header_get_all(headers, i, &name, &data, &size); i++) {
        const weir_bytes key = weir_bytes_text(name);
        const weir_bytes value = weir_bytes_of(data, size);
        WEIR_TRY(weir_headers_append(buffer->headers, &key, &value));
    }
    message->headers.size = buffer->headers->size - start;
    return WEIR_OK;
}

static void point_at_headers(weir_fetch_buffer *buffer, size_t count) {
    const uint8_t *at = buffer->headers->data;
    for (size_t i = 0; i < count; i++) {
        weir_bytes *headers = &buffer->messages[i].headers;
        if (headers->size > 0) headers->data = at;
        at += headers->size;
    }
}

/* librdkafka reports the end of a partition, and any error, as a message with `err` set. */
static weir_status take_notice(const weir_kafka_shared *shared, const rd_kafka_message_t *notice,
                               const weir_topic *topic, weir_batch *batch, weir_error **error) {
    switch ((int)notice->err) {
    case RD_KAFKA_RESP_ERR__PARTITION_EOF: batch->end_offset = notice->offset; return WEIR_OK;
    case RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET:
    case LOG_TRUNCATION:
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE: batch->out_of_range = true; return WEIR_OK;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        return weir_fail_acl(error, "Read", "topic", topic->name);
    /* librdkafka would carry on after the records that it could not read. */
    case RD_KAFKA_RESP_ERR__BAD_MSG:
    case RD_KAFKA_RESP_ERR__BAD_COMPRESSION:
    case RD_KAFKA_RESP_ERR__NOT_IMPLEMENTED:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
        return weir_kafka_fail(shared, error, WEIR_CORRUPT,
                               "partition %d of topic '%s' cannot be read at offset %lld: %s",
                               notice->partition, topic->name, (long long)notice->offset,
                               rd_kafka_message_errstr(notice));
    default:
        weir_kafka_log(shared, WEIR_LOG_WARNING, "fetch failed", "partition %d of topic '%s': %s",
                       notice->partition, topic->name, rd_kafka_message_errstr(notice));
        return WEIR_OK;
    }
}

/* The caller copies a whole batch before it next checks its memory budget, so a batch must be
 * limited in bytes. librdkafka can limit only the number of messages. So they are taken a few at a
 * time, as many as should fit if they are like those so far. The messages of hops and changelogs
 * are blocks of records, whose sizes vary too much for that, so those are taken one by one. */
static void take_messages(weir_fetch_buffer *buffer, rd_kafka_queue_t *queue,
                          const weir_topic *topic) {
    bool has_blocks = topic->role == WEIR_ROLE_HOP || topic->role == WEIR_ROLE_CHANGELOG;
    size_t most = buffer->most_bytes ? buffer->most_bytes : BATCH_BYTES;
    for (size_t step = 1; step;) {
        rd_kafka_message_t **next = buffer->fetched + buffer->fetched_count;
        ssize_t taken = rd_kafka_consume_batch_queue(queue, 0, next, step);
        for (ssize_t i = 0; i < taken; i++) buffer->bytes += next[i]->key_len + next[i]->len;
        size_t bytes = buffer->bytes;
        buffer->fetched_count += (size_t)weir_max(taken, 0);
        if (taken < (ssize_t)step || bytes >= most) return;
        size_t fitting = (most - bytes) / (bytes / buffer->fetched_count + 1) + 1;
        int64_t room = WEIR_FETCH_BUFFER_SIZE - (int64_t)buffer->fetched_count;
        step = (size_t)weir_min(weir_min((int64_t)fitting, room), has_blocks ? 1 : MOST_AT_ONCE);
    }
}

weir_status weir_fetch_buffer_fill(weir_fetch_buffer *buffer, const weir_kafka_shared *shared,
                                   rd_kafka_queue_t *queue, const weir_topic *topic,
                                   weir_batch *batch, weir_error **error) {
    weir_fetch_buffer_clear(buffer);
    *batch = (weir_batch){.messages = buffer->messages, .end_offset = WEIR_NO_OFFSET};
    take_messages(buffer, queue, topic);
    if (buffer->headers) weir_buf_reset(buffer->headers);
    for (size_t i = 0; i < buffer->fetched_count && !batch->out_of_range; i++) {
        const rd_kafka_message_t *from = buffer->fetched[i];
        if (WEIR_RARE(from->err)) {
            WEIR_TRY(take_notice(shared, from, topic, batch, error));
            continue;
        }
        weir_message *message = &buffer->messages[batch->count++];
        *message = (weir_message){.topic = topic,
                                  .key = {from->key, from->key_len},
                                  .value = {from->payload, from->len},
                                  .timestamp_ms = rd_kafka_message_timestamp(from, NULL),
                                  .offset = from->offset,
                                  .partition = from->partition};
        batch->end_offset = WEIR_NO_OFFSET;
        /* This is slow even for a message without headers, but librdkafka has no other way to tell,
         * and any record may be rejected, in which case its headers go with it. */
        rd_kafka_headers_t *headers = NULL;
        rd_kafka_resp_err_t code = rd_kafka_message_headers(from, &headers);
        message->lost_headers = code && code != RD_KAFKA_RESP_ERR__NOENT;
        if (!code && pack_headers(buffer, headers, message) != WEIR_OK)
            return weir_fail_memory(error);
    }
    if (buffer->headers && buffer->headers->size > 0) {
        buffer->bytes += buffer->headers->size;
        point_at_headers(buffer, batch->count);
    }
    return WEIR_OK;
}
