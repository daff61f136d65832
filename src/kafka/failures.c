#include "kafka/failures.h"

#include "base/error.h"

static bool is_unsupported(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION ||
           code == RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT;
}

bool weir_kafka_is_permanent(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
    case RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE:
    case RD_KAFKA_RESP_ERR__INVALID_ARG: return true;
    default: return is_unsupported(code);
    }
}

/* Whether a sink chose this topic at run time, so that it is not one of the layout's. */
static bool is_computed(const weir_client_setup *setup, const char *topic) {
    for (size_t i = 0; topic && i < setup->topic_count; i++)
        if (strcmp(setup->topics[i].name, topic) == 0) return false;
    return topic != NULL;
}

bool weir_kafka_is_refusal(const weir_client_setup *setup, rd_kafka_resp_err_t code,
                           const char *topic, weir_refusal_cause *cause) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE:
    case RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE: *cause = WEIR_REFUSED_SIZE; return true;
    case RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP: *cause = WEIR_REFUSED_TIMESTAMP; return true;
    case RD_KAFKA_RESP_ERR_INVALID_RECORD:
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_POLICY_VIOLATION: *cause = WEIR_REFUSED_RECORD; return true;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
    case RD_KAFKA_RESP_ERR_TOPIC_EXCEPTION:
        *cause = WEIR_REFUSED_TOPIC;
        return is_computed(setup, topic);
    default: return false;
    }
}

/* A coordinator that has moved or lost its replicas may have written the request to its log. */
bool weir_kafka_is_unclear(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR__TRANSPORT:
    case RD_KAFKA_RESP_ERR_UNKNOWN:
    case RD_KAFKA_RESP_ERR_REQUEST_TIMED_OUT:
    case RD_KAFKA_RESP_ERR_NETWORK_EXCEPTION:
    case RD_KAFKA_RESP_ERR_COORDINATOR_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_COORDINATOR:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS_AFTER_APPEND: return true;
    default: return false;
    }
}

bool weir_kafka_is_transient(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_BROKER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_COORDINATOR_LOAD_IN_PROGRESS:
    case RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS:
    case RD_KAFKA_RESP_ERR_CONCURRENT_TRANSACTIONS:
    case RD_KAFKA_RESP_ERR_OPERATION_NOT_ATTEMPTED:
    case RD_KAFKA_RESP_ERR_KAFKA_STORAGE_ERROR:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH: return true;
    default: return code != RD_KAFKA_RESP_ERR_UNKNOWN && weir_kafka_is_unclear(code);
    }
}

bool weir_kafka_is_fenced(rd_kafka_resp_err_t code) {
    switch (code) {
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH:
    case RD_KAFKA_RESP_ERR_INVALID_TXN_STATE:
    case RD_KAFKA_RESP_ERR_INVALID_PRODUCER_ID_MAPPING:
    case RD_KAFKA_RESP_ERR_TRANSACTION_COORDINATOR_FENCED:
    case RD_KAFKA_RESP_ERR_PRODUCER_FENCED: return true;
    default: return false;
    }
}

static const char *remedy(rd_kafka_resp_err_t code) {
    return code == RD_KAFKA_RESP_ERR_INVALID_TRANSACTION_TIMEOUT
               ? "; shorten the commit interval or transaction.timeout.ms"
               : "";
}

weir_outcome weir_kafka_stop(const weir_client_setup *setup, rd_kafka_resp_err_t code,
                             const char *topic, const char *reason, weir_error **error) {
    if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED && topic)
        weir_fail_acl(error, "Write", "topic", topic);
    else if (code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED)
        weir_fail(
            error, WEIR_BROKER,
            "Kafka denied access to a topic; add an ACL that allows Write on it, or Read on a "
            "source (`weir explain --app` lists all that are needed). %s",
            reason);
    else if (code == RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED)
        weir_fail_acl(error, "Read", "group", setup->group);
    else if (code == RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED)
        weir_fail_acl(error, "Write", "transactional id", setup->worker_id);
    else if (is_unsupported(code) && setup->transactional)
        weir_fail(error, WEIR_BROKER,
                  "this broker does not support transactions, which exactly-once needs (%s); use "
                  "Kafka 2.5 or later, or a service that has them, or for a pipeline without state "
                  "--at-least-once",
                  rd_kafka_err2str(code));
    else if (is_unsupported(code))
        weir_fail(error, WEIR_BROKER,
                  "this broker does not support idempotent producers (%s); use Kafka 2.5 or later, "
                  "or a service that has them",
                  rd_kafka_err2str(code));
    else if (topic)
        weir_fail(error, WEIR_BROKER, "Kafka refused a record for topic '%s' (%s)%s", topic,
                  rd_kafka_err2str(code), remedy(code));
    else
        weir_fail(error, WEIR_BROKER, "Kafka refused the producer (%s)%s", reason, remedy(code));
    return WEIR_OUTCOME_STOP;
}
