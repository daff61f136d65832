/* A running lease's traffic: feeding its slot, and sending what the slot makes. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"
#include "runtime/merge.h"
#include "runtime/slot_frontiers.h"
#include "runtime/tombstones.h"
#include <stdio.h>
#include <stdlib.h>

enum { MISSING_TOPIC_MS = 5000, HOP_BATCHES = 4, MOST_PATIENCE_MS = 600000, LONG_WAIT_MS = 30000 };

/* ---- In ---- */

static void tell_end(weir_lease *lease, size_t input, bool is_complete, int64_t wall_ms) {
    weir_tap *tap = &lease->taps[input];
    tap->is_at_end = true;
    tap->is_complete = is_complete;
    tap->end_wall_ms = wall_ms;
    if (!weir_lease_awaits_transaction(lease, input))
        weir_slot_at_end(lease->slot, input, tap->position, is_complete, wall_ms);
}

static weir_status fetch_input(weir_lease *lease, size_t input, bool *busy, weir_error **error) {
    weir_client *client = lease->worker->client;
    weir_tap *tap = &lease->taps[input];
    int64_t wall_ms = lease->worker->now.wall_ms;
    weir_batch batch = {.end_offset = WEIR_NO_OFFSET};
    WEIR_TRY(client->ops->fetch(client, tap->fetcher, &batch, error));
    if (batch.out_of_range) lease->is_stale = true;
    if (batch.count == 0 && batch.end_offset == WEIR_NO_OFFSET) return WEIR_OK;
    *busy = true;
    tap->unheard_since_ms = -1;
    if (batch.count > 0) {
        WEIR_TRY(weir_slot_accept(lease->slot, input, batch.messages, batch.count, wall_ms, error));
        weir_slot_note_landmark(lease->slot, input, &batch.messages[batch.count - 1]);
        tap->position = batch.messages[batch.count - 1].offset + 1;
        tap->is_at_end = false;
        tap->fed_wall_ms = tap->end_wall_ms = wall_ms;
    }
    tap->position = weir_max(tap->position, batch.end_offset);
    int64_t high = client->ops->high_watermark(client, tap->fetcher);
    bool is_complete = high != WEIR_NO_OFFSET && tap->position >= high;
    /* The news may have lain in a queue while the process was paused, so it confirms nothing. */
    if (is_complete || batch.end_offset != WEIR_NO_OFFSET)
        tell_end(lease, input, is_complete, tap->end_wall_ms);
    return WEIR_OK;
}

weir_status weir_lease_fetch(weir_lease *lease, bool *busy, weir_error **error) {
    for (size_t i = 0; i < lease->input_count; i++) {
        const weir_tap *tap = &lease->taps[i];
        /* A hop's batch may hold little, since each commit of each sender adds a block. */
        int left = tap->topic->role == WEIR_ROLE_HOP ? HOP_BATCHES : 1;
        for (int64_t before = -1;
             left-- && before < tap->position && weir_slot_wants(lease->slot, i);) {
            before = tap->position;
            WEIR_TRY(fetch_input(lease, i, busy, error));
        }
    }
    return WEIR_OK;
}

bool weir_lease_is_caught_up(const weir_lease *lease) {
    weir_client *client = lease->worker->client;
    for (size_t i = 0; i < lease->input_count; i++) {
        const weir_tap *tap = &lease->taps[i];
        /* Blocks that the worker has just committed are a moment away, and should be in the next
         * commit rather than wait for the one after. */
        if (tap->topic->role == WEIR_ROLE_HOP &&
            tap->position < lease->worker->exchange.ends[tap->topic->index][tap->partition])
            return false;
        if (tap->is_at_end) continue;
        /* One offset short is a transaction's marker, which takes another fetch to pass. */
        int64_t high = client->ops->high_watermark(client, tap->fetcher);
        if (high == WEIR_NO_OFFSET || tap->position + 1 < high) return false;
    }
    return true;
}

/* An input counts as idle only once the broker has confirmed its end well after its last record.
 */
static void review_end(weir_lease *lease, size_t input, int64_t high, int64_t asked_wall_ms) {
    weir_instance *instance = lease->worker->instance;
    const weir_tap *tap = &lease->taps[input];
    if (!tap->is_at_end) return;
    if (tap->position < high) {
        if (tap->is_complete) tell_end(lease, input, false, tap->end_wall_ms);
        return;
    }
    if (asked_wall_ms > tap->end_wall_ms) tell_end(lease, input, true, asked_wall_ms);
    int64_t idle_wall_ms = tap->fed_wall_ms + WEIR_IDLE_AFTER_MS;
    if (tap->topic->role == WEIR_ROLE_SOURCE && tap->end_wall_ms < idle_wall_ms &&
        lease->worker->now.wall_ms >= idle_wall_ms &&
        !atomic_exchange(&instance->wants_survey, true))
        weir_instance_wake(instance, instance->worker_count);
}

static bool is_being_read(const weir_lease *lease, size_t index) {
    if (weir_kv_pool_is_full(lease->worker->pool)) return false;
    if (index >= lease->input_count) return true;
    return lease->stage == WEIR_LEASE_RUNNING && weir_slot_wants(lease->slot, index);
}

/* A new client starts again after the fetcher's last message. If the way from there takes longer
 * than the patience, as it may behind a quota, only more patience gets through. */
static bool has_stalled(weir_worker *worker, weir_tap *tap) {
    bool is_repeat = worker->stalled_tap == tap && worker->stalled_position == tap->position;
    int64_t patience_ms = is_repeat ? 2 * worker->stalled_ms : WEIR_STALL_MS;
    if (worker->now.steady_ms - tap->unheard_since_ms < patience_ms) return false;
    if (worker->client->ops->has_advanced(worker->client, tap->fetcher)) {
        tap->unheard_since_ms = worker->now.steady_ms;
        return false;
    }
    worker->stalled_tap = tap;
    worker->stalled_position = tap->position;
    worker->stalled_ms = weir_min(patience_ms, MOST_PATIENCE_MS / 2);
    return true;
}

/* Every reply to a fetcher carries the high watermark, also when an open transaction holds back the
 * records. So a fetcher that never learns what the helper has learnt is getting no replies. Nor
 * is one that stops short of the watermark without saying that it has come to an end. */
static bool review_tap(weir_lease *lease, size_t index) {
    weir_worker *worker = lease->worker;
    weir_tap *tap = &lease->taps[index];
    int64_t heard = worker->client->ops->high_watermark(worker->client, tap->fetcher);
    weir_instance_lock(worker->instance);
    tap->high = weir_max(tap->high, heard);
    int64_t high = tap->high;
    int64_t asked_wall_ms = tap->high_wall_ms;
    weir_instance_unlock(worker->instance);

    if (index < lease->input_count && lease->stage == WEIR_LEASE_RUNNING) {
        review_end(lease, index, high, asked_wall_ms);
        weir_end_check_review(lease, index);
    }
    bool is_behind = heard < high || (tap->position < high && !tap->is_at_end);
    if (!is_behind || !is_being_read(lease, index))
        tap->unheard_since_ms = -1;
    else if (tap->unheard_since_ms < 0)
        tap->unheard_since_ms = worker->now.steady_ms;
    return tap->unheard_since_ms < 0 || !has_stalled(worker, tap);
}

static void review_wait(weir_lease *lease) {
    weir_instance *instance = lease->worker->instance;
    const weir_wait *was = &lease->wait;
    int64_t now_ms = lease->worker->now.steady_ms;
    weir_wait wait = {.began_ms = now_ms};
    if (weir_slot_find_awaited(lease->slot, &wait.topic, &wait.partition, &wait.position_ms) &&
        wait.topic == was->topic && wait.partition == was->partition &&
        wait.position_ms == was->position_ms)
        wait.began_ms = was->began_ms;
    wait.length_ms = now_ms - wait.began_ms;
    if (wait.length_ms >= LONG_WAIT_MS && was->length_ms < LONG_WAIT_MS)
        weir_instance_log(instance, WEIR_LOG_WARNING, "waiting for a partition",
                          "records of partition %d have waited %d seconds to learn whether "
                          "partition %d has earlier ones for topic '%s'; they go on once some "
                          "process runs that partition and has read up to them",
                          lease->number, LONG_WAIT_MS / 1000, wait.partition, wait.topic->name);
    weir_instance_lock(instance);
    lease->wait = wait;
    weir_instance_unlock(instance);
}

bool weir_lease_review(weir_lease *lease) {
    if (lease->stage == WEIR_LEASE_RUNNING) review_wait(lease);
    for (size_t i = 0; i < lease->tap_count; i++)
        if (lease->taps[i].fetcher && !review_tap(lease, i)) return false;
    return !weir_tombstones_have_stalled(lease);
}

/* ---- Out ---- */

static void warn_of_retention(const weir_worker *worker, const weir_message *message) {
    const weir_instance *instance = worker->instance;
    const weir_topic *topic = message->topic;
    if (topic->role > WEIR_ROLE_SINK || topic->index == SIZE_MAX) return;
    int64_t retention_ms = instance->catalog->listings[topic->index].retention_ms;
    if (retention_ms < 0 || message->timestamp_ms >= worker->now.wall_ms - retention_ms) return;
    atomic_bool *has_warned = &instance->has_warned[topic->index];
    /* Reading first keeps the workers of a backfill from writing to one cache line per record. */
    if (atomic_load(has_warned) || atomic_exchange(has_warned, true)) return;
    weir_instance_log(instance, WEIR_LOG_WARNING, "old results",
                      "results written to topic '%s' have timestamps older than its retention, so "
                      "Kafka may delete them within minutes; raise its retention.ms, or set -1",
                      topic->name);
}

static weir_status hold_message(void *self, weir_step *sink, const weir_message *message,
                                weir_error **error) {
    weir_lease *lease = self;
    weir_worker *worker = lease->worker;
    warn_of_retention(worker, message);
    lease->has_written = true;
    if (worker->mishap == WEIR_OUTCOME_DONE) worker->mishap = weir_worker_begin(worker, error);
    if (worker->mishap != WEIR_OUTCOME_DONE) return WEIR_BROKER;
    return weir_held_add(&worker->refusals.held, lease, sink, message);
}

static weir_status send_messages(void *self, const weir_message *messages, size_t count,
                                 weir_error **error) {
    weir_lease *lease = self;
    weir_worker *worker = lease->worker;
    if (count == 0) return WEIR_OK;
    /* Changelogs are written once the held output is delivered, and never share a call with it. */
    if (worker->refusals.holds_output && messages->topic->role != WEIR_ROLE_CHANGELOG) {
        for (size_t i = 0; i < count; i++) WEIR_TRY(hold_message(lease, NULL, &messages[i], error));
        return WEIR_OK;
    }
    for (size_t i = 0; i < count; i++) warn_of_retention(worker, &messages[i]);
    lease->has_written = true;
    if (worker->mishap == WEIR_OUTCOME_DONE) worker->mishap = weir_worker_begin(worker, error);
    if (worker->mishap == WEIR_OUTCOME_DONE)
        worker->mishap = worker->client->ops->produce(worker->client, messages, count, error);
    return worker->mishap == WEIR_OUTCOME_DONE ? WEIR_OK : WEIR_BROKER;
}

static const weir_computed_topic *recall_topic(weir_instance *instance, const char *name) {
    weir_instance_lock(instance);
    const weir_computed_topic *known = instance->computed_topics;
    while (known && strcmp(known->name, name) != 0) known = known->next;
    weir_instance_unlock(instance);
    return known;
}

static weir_status look_up_topic(weir_worker *worker, const char *name, const weir_topic **topic,
                                 weir_error **error) {
    weir_instance *instance = worker->instance;
    weir_transport *transport = instance->transport;
    weir_topic_description facts = {.name = name};
    weir_arena arena = {0};
    weir_status status = transport->ops->describe_topics(transport, &facts, 1, error);
    /* A broker with ACLs says of a topic that does not exist that access to it is denied. */
    if (facts.is_denied) status = WEIR_OK;
    if (status == WEIR_OK)
        status = transport->ops->describe_configs(transport, &facts, 1, &arena, error);
    size_t max_message_bytes = weir_facts_message_bytes(&facts);
    weir_arena_release(&arena);
    if (status == WEIR_UNAVAILABLE) worker->mishap = WEIR_OUTCOME_ABORT;
    WEIR_TRY(status);
    if (facts.partition_count == 0) {
        (void)snprintf(worker->missing_topic, sizeof worker->missing_topic, "%s", name);
        worker->missing_until_ms = worker->now.steady_ms + MISSING_TOPIC_MS;
        return WEIR_NOT_FOUND;
    }

    size_t name_size = strlen(name) + 1;
    weir_computed_topic *made = calloc(1, sizeof *made + name_size);
    if (!made) return weir_fail_memory(error);
    made->topic = (weir_topic){.name = memcpy(made->name, name, name_size),
                               .index = SIZE_MAX,
                               .role = WEIR_ROLE_SINK,
                               .partition_count = facts.partition_count,
                               .max_message_bytes = max_message_bytes};
    weir_instance_lock(instance);
    made->next = instance->computed_topics;
    instance->computed_topics = made;
    weir_instance_unlock(instance);
    *topic = &made->topic;
    return WEIR_OK;
}

/* The one place where a worker waits on the transport: once for each name. */
static weir_status find_topic(void *self, const char *name, const weir_topic **topic,
                              weir_error **error) {
    weir_worker *worker = ((weir_lease *)self)->worker;
    const weir_computed_topic *known = recall_topic(worker->instance, name);
    if (known) {
        *topic = &known->topic;
        return WEIR_OK;
    }
    if (worker->now.steady_ms < worker->missing_until_ms &&
        strcmp(worker->missing_topic, name) == 0)
        return WEIR_NOT_FOUND;
    return look_up_topic(worker, name, topic, error);
}

weir_outlet weir_lease_outlet(weir_lease *lease) {
    return (weir_outlet){.self = lease,
                         .send = send_messages,
                         .find = find_topic,
                         .is_holding = &lease->worker->refusals.holds_output,
                         .hold = hold_message};
}
