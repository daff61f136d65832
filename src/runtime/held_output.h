/* Output that a worker holds in memory until it commits, instead of sending it as it goes. A worker
 * does that for a while after the broker has refused a record, so that it can send the same output
 * again without that record. See refusals.h.
 *   H1. A held result has no fate yet. It gets one before the counters are logged.
 *   H2. Output is held only inside a transaction, and is dropped when that is lost. */
#ifndef WEIR_RUNTIME_HELD_OUTPUT_H
#define WEIR_RUNTIME_HELD_OUTPUT_H
#include "runtime/lease.h"

typedef struct weir_held_message {
    weir_lease *lease;
    const weir_node *sink; /* of a result; NULL for a reject or a hop's block */
    const weir_topic *topic;
    size_t at;    /* in `bytes`: its key, value and headers, and then a result's record */
    size_t bytes; /* of key, value and headers together */
    int64_t timestamp_ms;
    int32_t partition;
    bool has_key;
    bool is_shortened; /* a reject that has lost its record */
    bool is_withdrawn; /* it will not be sent */
} weir_held_message;

typedef struct weir_held_output {
    weir_buf messages; /* of weir_held_message, in the order to send them */
    weir_buf bytes;
    weir_buf copy; /* of the message being withdrawn, since that adds to `bytes` */
} weir_held_output;

void weir_held_init(weir_held_output *held, weir_heap *heap);
/* Forgets all that it holds, and frees its memory. */
void weir_held_drop(weir_held_output *held);

static inline size_t weir_held_count(const weir_held_output *held) {
    return held->messages.size / sizeof(weir_held_message);
}

/* Lent until something is added. */
static inline weir_held_message *weir_held_at(const weir_held_output *held, size_t index) {
    return (weir_held_message *)(void *)held->messages.own + index;
}

/* Whether it is time to commit. */
bool weir_held_is_full(const weir_held_output *held);

/* `sink` and `message->result` are NULL unless it is a result. */
weir_status weir_held_add(weir_held_output *held, weir_lease *lease, weir_step *sink,
                          const weir_message *message);
/* Its bytes are lent until something is added. */
weir_message weir_held_message_of(const weir_held_output *held, size_t index);

/* Acts on the broker's refusal of one message. A result is rejected, and its reject is held in
 * turn. A reject is changed so that it may be taken, or as a last resort left out. */
weir_status weir_held_refuse(weir_held_output *held, size_t index, int32_t reason,
                             const char *detail, weir_error **error);
/* The broker has taken all that was not withdrawn: passes the results, and forgets everything. */
weir_status weir_held_pass(weir_held_output *held, weir_error **error);
#endif
