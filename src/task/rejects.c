/* Tells the program's callbacks of rejects and traces, and copies each reject to the rejects topic.
 * The copy has headers that say why and where it was rejected, and commits with the results. */
#include "task/slot_internal.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>

static void add_text(weir_buf *headers, const char *name, const char *text) {
    weir_bytes name_bytes = weir_bytes_text(name);
    weir_bytes value = weir_bytes_text(text);
    weir_headers_append(headers, &name_bytes, &value);
}

static void add_number(weir_buf *headers, const char *name, int64_t number) {
    char text[24];
    (void)snprintf(text, sizeof text, "%" PRId64, number);
    add_text(headers, name, text);
}

/* A reject that was fed back in and is rejected again carries only its latest story. */
static void add_own_headers(weir_buf *out, weir_bytes headers) {
    weir_bytes name;
    weir_bytes value;
    while (weir_headers_next(&headers, &name, &value))
        if (!weir_bytes_starts_with(name, weir_bytes_text("weir.")))
            weir_headers_append(out, &name, &value);
}

static void add_story(weir_buf *headers, const weir_event *event) {
    const weir_record *record = event->record;
    add_text(headers, "weir.reason", weir_reason_name(event->reason));
    add_text(headers, "weir.step", event->step->name);
    add_text(headers, "weir.detail", event->detail);
    add_text(headers, "weir.topic", record->topic);
    add_number(headers, "weir.partition", record->partition);
    add_number(headers, "weir.offset", record->offset);
    add_number(headers, "weir.timestamp", record->timestamp_ms);
}

static size_t cut(weir_bytes *bytes, size_t room) {
    if (bytes->size > room) bytes->size = room;
    return room - bytes->size;
}

static weir_status send_reject(weir_slot *slot, const weir_event *event) {
    const weir_topic *topic = slot->setup.rejects;
    weir_task_context *context = &slot->tasks[event->step->stage].context;
    weir_buf *headers = &slot->headers;
    weir_message message = {.topic = topic,
                            .key = event->record->key, /* its bytes, so that it can be fed back */
                            .value = event->rendered->value,
                            .timestamp_ms = context->wall_ms,
                            .partition = slot->number % topic->partition_count};
    weir_buf_reset(headers);
    add_own_headers(headers, event->record->headers);
    add_story(headers, event);
    /* What does not fit is cut, and says so; its origin still leads to the whole. */
    if (message.key.size + message.value.size + headers->size > topic->max_message_bytes) {
        weir_buf_reset(headers);
        add_story(headers, event);
        add_number(headers, "weir.cut", (int64_t)message.value.size);
        size_t room =
            topic->max_message_bytes > headers->size ? topic->max_message_bytes - headers->size : 0;
        cut(&message.value, cut(&message.key, room));
    }
    WEIR_TRY(headers->status);
    message.headers = weir_buf_bytes(headers);
    return weir_outbox_add(&slot->outbox, &message, &context->error);
}

static weir_status tell(weir_slot *slot, const weir_event *event, weir_event_fn listener) {
    weir_status status = listener(slot->setup.user, event);
    if (status == WEIR_OK) return WEIR_OK;
    return weir_fail_at(&slot->tasks[event->step->stage].context.error,
                        status < 0 ? status : WEIR_FAILED, event->step->name, "stopped: %s",
                        weir_status_name(status));
}

weir_status weir_slot_on_reject(void *host, const weir_event *event) {
    weir_slot *slot = host;
    if (slot->setup.on_reject) WEIR_TRY(tell(slot, event, slot->setup.on_reject));
    return slot->setup.rejects ? send_reject(slot, event) : WEIR_OK;
}

weir_status weir_slot_on_trace(void *host, const weir_event *event) {
    weir_slot *slot = host;
    return tell(slot, event, slot->setup.on_trace);
}
