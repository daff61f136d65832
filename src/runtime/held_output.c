#include "runtime/held_output.h"

#include "base/error.h"
#include "operators/sink.h"
#include "runtime/crew.h"
#include "runtime/slot_parts.h"
#include <stdio.h>

enum { MOST_HELD_BYTES = 2 << 20, SHORT_KEY_BYTES = 256, ORIGIN_SIZE = 320 };

void weir_held_init(weir_held_output *held, weir_heap *heap) {
    held->messages = held->bytes = held->copy = weir_buf_on(heap);
}

void weir_held_drop(weir_held_output *held) {
    weir_buf_release(&held->messages);
    weir_buf_release(&held->bytes);
    weir_buf_release(&held->copy);
}

bool weir_held_is_full(const weir_held_output *held) {
    size_t size = held->messages.size + held->bytes.size;
    return size >= MOST_HELD_BYTES || size >= held->bytes.heap->limit_bytes / 128;
}

static weir_status store(weir_held_output *held, const weir_message *message,
                         weir_held_message *entry) {
    entry->at = held->bytes.size;
    entry->bytes = message->key.size + message->value.size + message->headers.size;
    entry->has_key = message->key.data != NULL;
    weir_buf_add_sized(&held->bytes, message->key);
    weir_buf_add_sized(&held->bytes, message->value);
    return weir_buf_add_sized(&held->bytes, message->headers);
}

weir_status weir_held_add(weir_held_output *held, weir_lease *lease, weir_step *sink,
                          const weir_message *message) {
    weir_held_message entry = {.lease = lease,
                               .sink = sink ? sink->node : NULL,
                               .topic = message->topic,
                               .timestamp_ms = message->timestamp_ms,
                               .partition = message->partition};
    WEIR_TRY(store(held, message, &entry));
    if (sink) WEIR_TRY(weir_record_pack(&held->bytes, message->result));
    WEIR_TRY(weir_buf_add(&held->messages, weir_bytes_of(&entry, sizeof entry)));
    if (weir_held_is_full(held)) weir_slot_interrupt(lease->slot);
    return WEIR_OK;
}

/* Leaves `rest` at a result's record. */
static weir_message read_message(const weir_held_output *held, size_t index, weir_reader *rest) {
    const weir_held_message *entry = weir_held_at(held, index);
    *rest =
        weir_reader_of(weir_bytes_of(held->bytes.own + entry->at, held->bytes.size - entry->at));
    weir_message message = {
        .topic = entry->topic, .timestamp_ms = entry->timestamp_ms, .partition = entry->partition};
    message.key = weir_read_sized(rest);
    message.value = weir_read_sized(rest);
    message.headers = weir_read_sized(rest);
    return message;
}

weir_message weir_held_message_of(const weir_held_output *held, size_t index) {
    weir_reader rest;
    return read_message(held, index, &rest);
}

/* ---- Results ---- */

static weir_status read_result(const weir_held_output *held, size_t index, weir_step **sink,
                               weir_record *record) {
    const weir_held_message *entry = weir_held_at(held, index);
    weir_reader rest;
    read_message(held, index, &rest);
    *sink = weir_slot_step(entry->lease->slot, entry->sink);
    return weir_record_unpack(&rest, (*sink)->context->origins, record);
}

static weir_status reject_result(weir_held_output *held, size_t index, int32_t reason,
                                 const char *detail, weir_error **error) {
    weir_slot *slot = weir_held_at(held, index)->lease->slot;
    weir_held_at(held, index)->is_withdrawn = true;
    weir_step *sink = NULL;
    weir_record record;
    weir_status status = read_result(held, index, &sink, &record);
    weir_buf_reset(&held->copy);
    if (status == WEIR_OK) status = weir_record_pack(&held->copy, &record);
    if (status == WEIR_OK) status = weir_step_unpack(sink, weir_buf_bytes(&held->copy), &record);
    if (status == WEIR_OK) status = weir_step_reject(sink, &record, reason, detail);
    WEIR_TRY(weir_task_fail(weir_slot_task(slot, sink->node), status, error));
    return weir_outbox_flush(&slot->outbox, error);
}

weir_status weir_held_pass(weir_held_output *held, weir_error **error) {
    for (size_t i = 0; i < weir_held_count(held); i++) {
        const weir_held_message *entry = weir_held_at(held, i);
        if (!entry->sink || entry->is_withdrawn) continue;
        weir_step *sink = NULL;
        weir_record record;
        weir_status status = read_result(held, i, &sink, &record);
        if (status == WEIR_OK) status = weir_sink_pass(sink, &record);
        WEIR_TRY(weir_task_fail(weir_slot_task(entry->lease->slot, entry->sink), status, error));
    }
    weir_buf_reset(&held->messages);
    weir_buf_reset(&held->bytes);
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

static weir_status change_reject(weir_held_output *held, size_t index, int32_t reason,
                                 const char *detail) {
    weir_held_message *entry = weir_held_at(held, index);
    weir_message reject = weir_held_message_of(held, index);
    char origin[ORIGIN_SIZE];
    name_origin(reject.headers, origin);
    bool needs_key = reason == WEIR_REASON_NULL_KEY;
    if (entry->is_shortened && !needs_key) {
        entry->is_withdrawn = true;
        weir_bytes why = find_header(reject.headers, "weir.reason");
        weir_instance_log(entry->lease->worker->instance, WEIR_LOG_WARNING, "reject not copied",
                          "the record from %s is counted as '%.*s', but even a note of it cannot "
                          "be written: %s; change that topic's settings",
                          origin, (int)why.size, why.data, detail);
        return WEIR_OK;
    }

    weir_buf *copy = &held->copy;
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
    return store(held, &reject, entry);
}

weir_status weir_held_refuse(weir_held_output *held, size_t index, int32_t reason,
                             const char *detail, weir_error **error) {
    if (weir_held_at(held, index)->sink) return reject_result(held, index, reason, detail, error);
    return change_reject(held, index, reason, detail) == WEIR_OK ? WEIR_OK
                                                                 : weir_fail_memory(error);
}
