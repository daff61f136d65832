#include "kafka/cluster.h"

#include "base/error.h"
#include "base/times.h"
#include <stdio.h>

/* How long to keep trying a cluster that has never answered, if it refuses connections or not. */
enum { REFUSED_MS = 3000, UNANSWERED_MS = 10000 };

weir_status weir_cluster_unavailable(weir_kafka *kafka, const char *what,
                                     rd_kafka_resp_err_t code) {
    (void)snprintf(kafka->trouble, sizeof kafka->trouble, "asked for %.300s, it gave '%s'", what,
                   rd_kafka_err2str(code));
    return WEIR_UNAVAILABLE;
}

weir_status weir_cluster_begin_call(weir_kafka *kafka, weir_error **error) {
    pthread_mutex_lock(&kafka->lock);
    if (!kafka->waited_until_ms) kafka->waited_until_ms = weir_steady_ms();
    if (kafka->admin.rk) return WEIR_OK;
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "isolation.level", "read_uncommitted");
    WEIR_TRY(
        weir_rdkafka_open(&kafka->admin, &kafka->shared, WEIR_HANDLE_ADMIN, &tuning, NULL, error));
    return weir_rdkafka_check(&kafka->admin, error);
}

/* Gives up on a cluster that has never answered, once it has been tried for long enough. A gap
 * between calls counts only for as long as one call can take, since any more was a freeze of the
 * process. */
static weir_status check_first_contact(weir_kafka *kafka, weir_error **error) {
    int64_t now_ms = weir_steady_ms();
    kafka->waited_ms += weir_min(now_ms - kafka->waited_until_ms,
                                 WEIR_CLUSTER_WAIT_MS + WEIR_CLUSTER_FIRST_WAIT_MS);
    kafka->waited_until_ms = now_ms;
    if (kafka->shared.has_connected ||
        kafka->waited_ms < (kafka->admin.found_all_down ? REFUSED_MS : UNANSWERED_MS))
        return WEIR_OK;
    return weir_kafka_fail(&kafka->shared, error, WEIR_BROKER,
                           "cannot reach Kafka at %s; check the address, that the broker is "
                           "running, and security.protocol. %s",
                           weir_kafka_servers(&kafka->shared),
                           kafka->admin.last_error[0] ? kafka->admin.last_error
                                                      : "It has not answered.");
}

void weir_cluster_close_handles(weir_kafka *kafka, weir_request_kind kind) {
    kafka->silent_since_ms[kind] = 0;
    if (kind == WEIR_REQUEST_ADMIN || kind == WEIR_REQUEST_LIST_OFFSETS)
        weir_rdkafka_close(&kafka->admin);
    if (kind == WEIR_REQUEST_FETCH) weir_rdkafka_close(&kafka->range_reader);
    for (size_t i = 0; kind == WEIR_REQUEST_GROUP_OFFSETS && i < WEIR_COUNT(kafka->offsets); i++)
        weir_rdkafka_close(&kafka->offsets[i].handle);
}

static weir_status serve_handles(weir_kafka *kafka, weir_error **error) {
    const weir_rdkafka_handle *handles[] = {&kafka->admin, &kafka->range_reader,
                                            &kafka->offsets[0].handle, &kafka->offsets[1].handle};
    for (size_t i = 0; i < WEIR_COUNT(handles); i++) {
        if (!handles[i]->rk) continue;
        rd_kafka_poll(handles[i]->rk, 0);
        WEIR_TRY(weir_rdkafka_check(handles[i], error));
    }
    return WEIR_OK;
}

weir_status weir_cluster_end_call(weir_kafka *kafka, weir_request_kind kind, weir_status status,
                                  weir_error **error) {
    int64_t *silent_since_ms = &kafka->silent_since_ms[kind];
    weir_status verdict = serve_handles(kafka, status == WEIR_UNAVAILABLE ? error : NULL);
    if (status != WEIR_UNAVAILABLE) {
        *silent_since_ms = 0;
    } else {
        if (verdict == WEIR_OK) verdict = check_first_contact(kafka, error);
        if (verdict != WEIR_OK) status = verdict;
        if (!*silent_since_ms) *silent_since_ms = weir_steady_ms();
        if (weir_steady_ms() - *silent_since_ms >= WEIR_CLUSTER_SILENT_MS)
            weir_cluster_close_handles(kafka, kind);
    }
    pthread_mutex_unlock(&kafka->lock);
    return status;
}
