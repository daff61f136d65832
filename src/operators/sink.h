/* A sink turns each record into a message: it runs the user's encoder, chooses the topic and the
 * partition, and hands the message to the task's outbox. It rejects what a broker would refuse. */
#ifndef WEIR_OPERATORS_SINK_H
#define WEIR_OPERATORS_SINK_H
#include "operators/operator.h"

/* Its config is a weir_sink_options. */
extern const weir_operator weir_sink_operator;

/* Counts a result as written. */
static inline weir_status weir_sink_pass(weir_step *sink, const weir_record *record) {
    sink->counts.out++;
    return weir_step_pass(sink, record);
}

/* Whether Kafka accepts `name` for a topic. */
bool weir_is_topic_name(weir_bytes name);
#endif
