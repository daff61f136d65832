/* What Kafka's error codes mean to a producer. librdkafka's names for them have Kafka's numbers, so
 * both producers use these rules and give the same outcomes. */
#ifndef WEIR_KAFKA_FAILURES_H
#define WEIR_KAFKA_FAILURES_H
#include "kafka/shared.h"

/* Whether another attempt would fail in the same way, whatever records it had. */
bool weir_kafka_is_permanent(rd_kafka_resp_err_t code);
/* Whether the same request may succeed later, or at another broker. */
bool weir_kafka_is_transient(rd_kafka_resp_err_t code);
/* Whether a request that failed so may take effect all the same. */
bool weir_kafka_is_unclear(rd_kafka_resp_err_t code);
/* Whether the producer's id and epoch are no longer valid. */
bool weir_kafka_is_fenced(rd_kafka_resp_err_t code);
/* Whether some record is to blame, and for what. `topic` is NULL if it is not known which. */
bool weir_kafka_is_refusal(const weir_client_setup *setup, rd_kafka_resp_err_t code,
                           const char *topic, weir_refusal_cause *cause);
/* Explains a permanent failure, and returns WEIR_OUTCOME_STOP. `topic` may be NULL. */
weir_outcome weir_kafka_stop(const weir_client_setup *setup, rd_kafka_resp_err_t code,
                             const char *topic, const char *reason, weir_error **error);
#endif
