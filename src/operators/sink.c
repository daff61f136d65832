#include "operators/sink.h"

#include "base/outbox.h"
#include "operators/draft.h"

#include <inttypes.h>
#include <stdio.h>

/* Brokers refuse timestamps an hour ahead, which would abort the same transaction for ever. The
 * margin allows for a broker whose clock is behind. */
enum { MAX_AHEAD_MS = 59 * 60 * 1000, MAX_TOPIC_NAME = 249 };

bool weir_is_topic_name(weir_bytes name) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    if (name.size == 0 || name.size > MAX_TOPIC_NAME) return false;
    if (name.size <= 2 && name.data[0] == '.' && name.data[name.size - 1] == '.') return false;
    for (size_t i = 0; i < name.size; i++)
        if (!memchr(allowed, name.data[i], sizeof allowed - 1)) return false;
    return true;
}

static weir_status fail(weir_step *step, weir_buf *note, const char *message) {
    return weir_step_check(step, weir_buf_fail(note, message), note);
}

static weir_status compute_topic(weir_step *step, const weir_record *record,
                                 const weir_topic **topic) {
    const weir_sink_options *config = step->node->config;
    const weir_outlet *outlet = &step->context->outbox->outlet;
    weir_buf *name = &step->scratch[3];
    WEIR_TRY(weir_step_call(step, config->topic, record, name));
    if (!weir_is_topic_name(weir_buf_bytes(name)))
        return fail(step, name, "a topic's name is 1 to 249 letters, digits, '.', '_' or '-'");
    WEIR_TRY(weir_buf_add_u8(name, 0));
    weir_error *error = NULL;
    weir_status status = outlet->find(outlet->self, (const char *)name->data, topic, &error);
    if (status == WEIR_NOT_FOUND) {
        char message[320];
        (void)snprintf(message, sizeof message, "the topic '%s' does not exist, or an ACL hides it",
                       name->data);
        status = fail(step, name, message);
    } else if (status != WEIR_OK) {
        weir_step_stop(step, status, "%s", weir_error_message(error));
    }
    weir_error_free(error);
    return status;
}

static weir_status place(weir_step *step, weir_message *message) {
    const weir_sink_options *config = step->node->config;
    int32_t count = message->topic->partition_count;
    int32_t chosen =
        config->partition ? config->partition(step->node->user, &message->key, count) : -1;
    if (chosen >= count) {
        weir_buf_reset(&step->scratch[3]);
        return fail(step, &step->scratch[3], "the partitioner chose a partition past the last");
    }
    if (chosen < 0 && count > 1)
        chosen = weir_partition_of(config->partitioner, &message->key, count);
    message->partition = chosen < 0 ? step->context->partition % count : chosen;
    return WEIR_OK;
}

static weir_status make_message(weir_step *step, const weir_record *record, weir_message *message) {
    const weir_sink_options *config = step->node->config;
    const weir_record *source = record;
    weir_record encoded;
    *message = (weir_message){.topic = step->topic, .result = record};
    if (config->topic) WEIR_TRY(compute_topic(step, record, &message->topic));
    if (config->encode) {
        weir_status status = weir_step_call_record(step, config->encode, record, &encoded);
        if (status == WEIR_SKIP) return fail(step, &step->scratch[1], "an encoder cannot skip");
        WEIR_TRY(status);
        source = &encoded;
    }
    message->key = source->key;
    message->value = source->value;
    message->headers = source->headers;
    message->timestamp_ms = source->timestamp_ms;
    WEIR_TRY(place(step, message));
    return source->key.data ? weir_step_key(step, source, &message->key) : WEIR_OK;
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_task_context *context = step->context;
    weir_message message;
    weir_status status = make_message(step, record, &message);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    size_t size = message.key.size + message.value.size + message.headers.size;
    if (size > message.topic->max_message_bytes) {
        char detail[120];
        (void)snprintf(detail, sizeof detail, "it has %zu bytes, and its topic takes %zu", size,
                       message.topic->max_message_bytes);
        return weir_step_reject(step, record, WEIR_REASON_TOO_LARGE, detail);
    }
    if (message.timestamp_ms < 0)
        return weir_step_reject(step, record, WEIR_REASON_BAD_TIMESTAMP,
                                "the encoder set a negative timestamp");
    if (context->outbox->outlet.refuses_future &&
        message.timestamp_ms - context->wall_ms > MAX_AHEAD_MS)
        return weir_step_reject(step, record, WEIR_REASON_FUTURE_TIMESTAMP,
                                "brokers refuse a timestamp an hour ahead of their clock");
    const weir_outlet *outlet = &context->outbox->outlet;
    if (outlet->is_buffering && WEIR_RARE(*outlet->is_buffering))
        return outlet->buffer(outlet->self, step, &message, &context->error);
    WEIR_TRY(weir_sink_pass(step, record));
    return weir_outbox_add(context->outbox, &message, &context->error);
}

const weir_operator weir_sink_operator = {
    .name = "sink", .size = sizeof(weir_step), .process = process};
