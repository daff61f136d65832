#include "worker/output.h"

#include "worker/refusals.h"
#include "worker/topic_description.h"
#include "worker/transaction.h"
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

enum { MISSING_TOPIC_MS = 5000 };

/* The last computed topic that did not exist, so that a run of records for it asks only once. */
typedef struct weir_output_state {
    char missing_topic[WEIR_ID_SIZE];
    int64_t missing_until_ms;
} weir_output_state;

bool weir_output_init(weir_worker *worker, weir_arena *arena) {
    worker->output = weir_arena_alloc(arena, 1, sizeof(weir_output_state));
    return worker->output != NULL;
}

/* ---- Sending ---- */

static void warn_of_retention(const weir_worker *worker, const weir_message *message) {
    const weir_topic *topic = message->topic;
    if (topic->role > WEIR_ROLE_SINK || topic->index == SIZE_MAX) return;
    weir_topic_traits *traits = &worker->shared->topics[topic->index];
    if (traits->retention_ms < 0 ||
        message->timestamp_ms >= worker->now.wall_ms - traits->retention_ms)
        return;
    /* Reading first keeps the workers of a backfill from writing to one cache line per record. */
    if (atomic_load(&traits->has_warned_of_retention) ||
        atomic_exchange(&traits->has_warned_of_retention, true))
        return;
    weir_shared_log(worker->shared, WEIR_LOG_WARNING, "old results",
                    "results written to topic '%s' have timestamps older than its retention, so "
                    "Kafka may delete them within minutes; raise its retention.ms, or set -1",
                    topic->name);
}

static weir_status buffer_message(void *self, weir_step *sink, const weir_message *message,
                                  weir_error **error) {
    weir_runner *runner = self;
    weir_worker *worker = runner->worker;
    warn_of_retention(worker, message);
    runner->has_sent = true;
    WEIR_TRY(weir_transaction_send(worker, NULL, 0, error));
    return weir_buffered_add(weir_refusals_buffer(worker), runner->slot, sink, message);
}

static weir_status send_messages(void *self, const weir_message *messages, size_t count,
                                 weir_error **error) {
    weir_runner *runner = self;
    weir_worker *worker = runner->worker;
    if (count == 0) return WEIR_OK;
    assert(weir_runner_is_running(runner)); /* E2 */
    /* Changelogs are written after the buffered output is delivered, and in calls of their own. */
    if (*weir_refusals_buffering(worker) && messages->topic->role != WEIR_ROLE_CHANGELOG) {
        for (size_t i = 0; i < count; i++)
            WEIR_TRY(buffer_message(runner, NULL, &messages[i], error));
        return WEIR_OK;
    }
    for (size_t i = 0; i < count; i++) warn_of_retention(worker, &messages[i]);
    runner->has_sent = true;
    return weir_transaction_send(worker, messages, count, error);
}

/* ---- Topics whose names a sink computes ---- */

static const weir_computed_topic *find_known_topic(weir_shared *shared, const char *name) {
    weir_lock(shared);
    const weir_computed_topic *known = shared->computed_topics;
    while (known && strcmp(known->name, name) != 0) known = known->next;
    weir_unlock(shared);
    return known;
}

static weir_status describe_topic(weir_worker *worker, const char *name, const weir_topic **topic,
                                  weir_error **error) {
    weir_shared *shared = worker->shared;
    weir_transport *transport = shared->transport;
    weir_topic_description found = {.name = name};
    weir_arena arena = {0};
    weir_status status = transport->ops->describe_topics(transport, &found, 1, error);
    /* A broker with ACLs says of a topic that does not exist that access to it is denied. */
    if (found.is_denied) status = WEIR_OK;
    if (status == WEIR_OK)
        status = transport->ops->describe_configs(transport, &found, 1, &arena, error);
    size_t max_message_bytes = weir_topic_message_bytes(&found);
    weir_arena_release(&arena);
    if (status == WEIR_UNAVAILABLE) weir_transaction_keep_outcome(worker, WEIR_OUTCOME_ABORT);
    WEIR_TRY(status);
    if (found.partition_count == 0) {
        weir_output_state *output = worker->output;
        (void)snprintf(output->missing_topic, sizeof output->missing_topic, "%s", name);
        output->missing_until_ms = worker->now.steady_ms + MISSING_TOPIC_MS;
        return WEIR_NOT_FOUND;
    }

    size_t name_size = strlen(name) + 1;
    weir_computed_topic *made = calloc(1, sizeof *made + name_size);
    if (!made) return weir_fail_memory(error);
    made->topic = (weir_topic){.name = memcpy(made->name, name, name_size),
                               .index = SIZE_MAX,
                               .role = WEIR_ROLE_SINK,
                               .partition_count = found.partition_count,
                               .max_message_bytes = max_message_bytes};
    weir_lock(shared);
    made->next = shared->computed_topics;
    shared->computed_topics = made;
    weir_unlock(shared);
    *topic = &made->topic;
    return WEIR_OK;
}

/* The worker itself waits for the broker here, but only once for each name. */
static weir_status find_topic(void *self, const char *name, const weir_topic **topic,
                              weir_error **error) {
    weir_worker *worker = ((weir_runner *)self)->worker;
    const weir_computed_topic *known = find_known_topic(worker->shared, name);
    if (known) {
        *topic = &known->topic;
        return WEIR_OK;
    }
    if (worker->now.steady_ms < worker->output->missing_until_ms &&
        strcmp(worker->output->missing_topic, name) == 0)
        return WEIR_NOT_FOUND;
    return describe_topic(worker, name, topic, error);
}

weir_outlet weir_runner_outlet(weir_runner *runner) {
    return (weir_outlet){.self = runner,
                         .refuses_future = true,
                         .send = send_messages,
                         .find = find_topic,
                         .is_buffering = weir_refusals_buffering(runner->worker),
                         .buffer = buffer_message};
}
