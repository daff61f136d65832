/* Output that a worker holds in memory until it commits, instead of sending it as it goes. A worker
 * does that for a while after the broker has refused a record, so that it can send the same output
 * again without that record. See refusals.h.
 *   H1. A buffered result has no fate yet. It gets one before the counters are logged.
 *   H2. Output is buffered only inside a transaction, and is dropped when that is lost. */
#ifndef WEIR_WORKER_BUFFERED_OUTPUT_H
#define WEIR_WORKER_BUFFERED_OUTPUT_H
#include "worker/worker.h"

typedef struct weir_buffered_message {
    weir_slot *slot;
    const weir_node *sink; /* of a result; NULL for a reject or a hop's block */
    const weir_topic *topic;
    size_t at;    /* in `bytes`: its key, value and headers, and then a result's record */
    size_t bytes; /* of key, value and headers together */
    int64_t timestamp_ms;
    int32_t partition;
    bool has_key;
    bool is_shortened; /* a reject that has lost its record */
    bool is_withdrawn; /* it will not be sent */
} weir_buffered_message;

typedef struct weir_buffered_output {
    weir_shared *shared;
    weir_buf messages; /* of weir_buffered_message, in the order to send them */
    weir_buf bytes;
    weir_buf copy; /* of the message being withdrawn, since that adds to `bytes` */
} weir_buffered_output;

void weir_buffered_init(weir_buffered_output *buffer, weir_shared *shared);
/* Forgets all that it holds, and frees its memory. */
void weir_buffered_drop(weir_buffered_output *buffer);

static inline size_t weir_buffered_count(const weir_buffered_output *buffer) {
    return buffer->messages.size / sizeof(weir_buffered_message);
}

/* Lent until something is added. */
static inline weir_buffered_message *weir_buffered_at(const weir_buffered_output *buffer,
                                                      size_t index) {
    return (weir_buffered_message *)(void *)buffer->messages.own + index;
}

/* Whether it is time to commit. */
bool weir_buffered_is_full(const weir_buffered_output *buffer);

/* `sink` and `message->result` are NULL unless it is a result. */
weir_status weir_buffered_add(weir_buffered_output *buffer, weir_slot *slot, weir_step *sink,
                              const weir_message *message);
/* Its bytes are lent until something is added. */
weir_message weir_buffered_message_of(const weir_buffered_output *buffer, size_t index);

/* Acts on the broker's refusal of one message. A result is rejected, and its reject is buffered in
 * turn. A reject is changed so that it may be taken, or as a last resort left out. */
weir_status weir_buffered_refuse(weir_buffered_output *buffer, size_t index, int32_t reason,
                                 const char *detail, weir_error **error);
/* The broker has taken all that was not withdrawn: passes the results, and forgets everything. */
weir_status weir_buffered_pass(weir_buffered_output *buffer, weir_error **error);
#endif
