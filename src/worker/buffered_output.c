#include "worker/buffered_output.h"

#include "base/error.h"
#include "operators/sink.h"
#include "task/slot_internal.h"
#include <stdio.h>

enum { MOST_BUFFERED_BYTES = 2 << 20, SHORT_KEY_BYTES = 256, ORIGIN_SIZE = 320 };

void weir_buffered_init(weir_buffered_output *buffer, weir_shared *shared) {
    buffer->shared = shared;
    buffer->messages = buffer->bytes = buffer->copy = weir_buf_on(shared->setup.heap);
}

void weir_buffered_drop(weir_buffered_output *buffer) {
    weir_buf_release(&buffer->messages);
    weir_buf_release(&buffer->bytes);
    weir_buf_release(&buffer->copy);
}

bool weir_buffered_is_full(const weir_buffered_output *buffer) {
    size_t size = buffer->messages.size + buffer->bytes.size;
    return size >= MOST_BUFFERED_BYTES || size >= buffer->bytes.heap->limit_bytes / 128;
}

static weir_status store(weir_buffered_output *buffer, const weir_message *message,
                         weir_buffered_message *entry) {
    entry->at = buffer->bytes.size;
    entry->bytes = message->key.size + message->value.size + message->headers.size;
    entry->has_key = message->key.data != NULL;
    weir_buf_add_sized(&buffer->bytes, message->key);
    weir_buf_add_sized(&buffer->bytes, message->value);
    return weir_buf_add_sized(&buffer->bytes, message->headers);
}

weir_status weir_buffered_add(weir_buffered_output *buffer, weir_slot *slot, weir_step *sink,
                              const weir_message *message) {
    weir_buffered_message entry = {.slot = slot,
                                   .sink = sink ? sink->node : NULL,
                                   .topic = message->topic,
                                   .timestamp_ms = message->timestamp_ms,
                                   .partition = message->partition};
    WEIR_TRY(store(buffer, message, &entry));
    if (sink) WEIR_TRY(weir_record_pack(&buffer->bytes, message->result));
    WEIR_TRY(weir_buf_add(&buffer->messages, weir_bytes_of(&entry, sizeof entry)));
    if (weir_buffered_is_full(buffer)) weir_slot_interrupt(slot);
    return WEIR_OK;
}

/* Leaves `rest` at a result's record. */
static weir_message read_message(const weir_buffered_output *buffer, size_t index,
                                 weir_reader *rest) {
    const weir_buffered_message *entry = weir_buffered_at(buffer, index);
    *rest = weir_reader_of(
        weir_bytes_of(buffer->bytes.own + entry->at, buffer->bytes.size - entry->at));
    weir_message message = {
        .topic = entry->topic, .timestamp_ms = entry->timestamp_ms, .partition = entry->partition};
    message.key = weir_read_sized(rest);
    message.value = weir_read_sized(rest);
    message.headers = weir_read_sized(rest);
    return message;
}

weir_message weir_buffered_message_of(const weir_buffered_output *buffer, size_t index) {
    weir_reader rest;
    return read_message(buffer, index, &rest);
}

/* ---- Results ---- */

static weir_status read_result(const weir_buffered_output *buffer, size_t index, weir_step **sink,
                               weir_record *record) {
    const weir_buffered_message *entry = weir_buffered_at(buffer, index);
    weir_reader rest;
    read_message(buffer, index, &rest);
    *sink = weir_slot_step(entry->slot, entry->sink);
    return weir_record_unpack(&rest, (*sink)->context->origins, record);
}

static weir_status reject_result(weir_buffered_output *buffer, size_t index, int32_t reason,
                                 const char *detail, weir_error **error) {
    weir_slot *slot = weir_buffered_at(buffer, index)->slot;
    weir_buffered_at(buffer, index)->is_withdrawn = true;
    weir_step *sink = NULL;
    weir_record record;
    weir_status status = read_result(buffer, index, &sink, &record);
    weir_buf_reset(&buffer->copy);
    if (status == WEIR_OK) status = weir_record_pack(&buffer->copy, &record);
    if (status == WEIR_OK) status = weir_step_unpack(sink, weir_buf_bytes(&buffer->copy), &record);
    if (status == WEIR_OK) status = weir_step_reject(sink, &record, reason, detail);
    WEIR_TRY(weir_task_fail(weir_slot_task(slot, sink->node), status, error));
    return weir_outbox_flush(&slot->outbox, error);
}

weir_status weir_buffered_pass(weir_buffered_output *buffer, weir_error **error) {
    for (size_t i = 0; i < weir_buffered_count(buffer); i++) {
        const weir_buffered_message *entry = weir_buffered_at(buffer, i);
        if (!entry->sink || entry->is_withdrawn) continue;
        weir_step *sink = NULL;
        weir_record record;
        weir_status status = read_result(buffer, i, &sink, &record);
        if (status == WEIR_OK) status = weir_sink_pass(sink, &record);
        WEIR_TRY(weir_task_fail(weir_slot_task(entry->slot, entry->sink), status, error));
    }
    weir_buf_reset(&buffer->messages);
    weir_buf_reset(&buffer->bytes);
    return WEIR_OK;
}

/* ---- Rejects ---- */

static weir_bytes find_header(weir_bytes headers, const char *wanted) {
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value))
        if (weir_bytes_equal(name, weir_bytes_text(wanted)) && value.data) return value;
    return WEIR_EMPTY;
}

/* As "topic/partition/offset". */
static void name_origin(weir_bytes headers, char origin[ORIGIN_SIZE]) {
    weir_bytes topic = find_header(headers, "weir.topic");
    weir_bytes partition = find_header(headers, "weir.partition");
    weir_bytes offset = find_header(headers, "weir.offset");
    (void)snprintf(origin, ORIGIN_SIZE, "%.*s/%.*s/%.*s", (int)topic.size, topic.data,
                   (int)partition.size, partition.data, (int)offset.size, offset.data);
}

static void add_header(weir_buf *headers, const char *name, const char *text) {
    weir_bytes name_bytes = weir_bytes_text(name);
    weir_bytes value = weir_bytes_text(text);
    weir_headers_append(headers, &name_bytes, &value);
}

/* Keeps only the headers that tell its story, whose origin still leads to the whole record. */
static void add_short_headers(weir_buf *out, const weir_message *reject) {
    weir_bytes name;
    weir_bytes value;
    for (weir_bytes rest = reject->headers; weir_headers_next(&rest, &name, &value);)
        if (weir_bytes_starts_with(name, weir_bytes_text("weir.")))
            weir_headers_append(out, &name, &value);
    if (find_header(reject->headers, "weir.cut").size) return;
    char size[24];
    (void)snprintf(size, sizeof size, "%zu", reject->value.size);
    add_header(out, "weir.cut", size);
}

static weir_status change_reject(weir_buffered_output *buffer, size_t index, int32_t reason,
                                 const char *detail) {
    weir_buffered_message *entry = weir_buffered_at(buffer, index);
    weir_message reject = weir_buffered_message_of(buffer, index);
    char origin[ORIGIN_SIZE];
    name_origin(reject.headers, origin);
    bool needs_key = reason == WEIR_REASON_NULL_KEY;
    if (entry->is_shortened && !needs_key) {
        entry->is_withdrawn = true;
        weir_bytes why = find_header(reject.headers, "weir.reason");
        weir_shared_log(buffer->shared, WEIR_LOG_WARNING, "reject not copied",
                        "the record from %s is counted as '%.*s', but even a note of it cannot "
                        "be written: %s; change that topic's settings",
                        origin, (int)why.size, why.data, detail);
        return WEIR_OK;
    }

    weir_buf *copy = &buffer->copy;
    weir_buf_reset(copy);
    if (needs_key) {
        weir_buf_add(copy, reject.headers);
        add_header(copy, "weir.key", "null");
        reject.key = weir_bytes_text(origin);
    } else {
        add_short_headers(copy, &reject);
        entry->is_shortened = true;
        reject.value.size = 0;
        if (reject.key.size > SHORT_KEY_BYTES) reject.key.size = SHORT_KEY_BYTES;
    }
    size_t header_bytes = copy->size;
    weir_buf_add(copy, reject.key);
    WEIR_TRY(weir_buf_add(copy, reject.value));
    reject.headers = weir_bytes_of(copy->own, header_bytes);
    if (reject.key.data) reject.key.data = copy->own + header_bytes;
    if (reject.value.data) reject.value.data = copy->own + header_bytes + reject.key.size;
    return store(buffer, &reject, entry);
}

weir_status weir_buffered_refuse(weir_buffered_output *buffer, size_t index, int32_t reason,
                                 const char *detail, weir_error **error) {
    if (weir_buffered_at(buffer, index)->sink)
        return reject_result(buffer, index, reason, detail, error);
    return change_reject(buffer, index, reason, detail) == WEIR_OK ? WEIR_OK
                                                                   : weir_fail_memory(error);
}
