/* A worker's member of the consumer group. It subscribes to the anchor topic only to take part in
 * rebalances, and fetches nothing. librdkafka calls back when partitions are assigned, revoked or
 * lost, and then waits. The callback only notes the event; the worker acts on it, perhaps by
 * committing, and then lets the rebalance go on with `finish_rebalance`. */
#include "base/error.h"
#include "base/times.h"
#include "kafka/client.h"
#include "kafka/failures.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_TIDY_VERSION = 0x020300ff, /* it can destroy a member that was never assigned */
    CLOSE_MS = 1000,
    COMMIT_MS = 5000,
    FENCING_PERIOD_MS = 60000,
    FENCINGS_PER_WORKER = 2
};

/* librdkafka is told to assign or unassign an empty list, so that it never fetches the anchor. */
void weir_member_finish_rebalance(weir_client *base) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_error_t *failure = client->event.kind == WEIR_REBALANCE_ASSIGN
                                    ? rd_kafka_incremental_assign(client->member.rk, none)
                                    : rd_kafka_incremental_unassign(client->member.rk, none);
    /* It fails only after a fatal error, which the next poll reports. */
    if (failure) rd_kafka_error_destroy(failure);
    rd_kafka_topic_partition_list_destroy(none);
    client->event = (weir_rebalance){0};
}

static void take_rebalance(rd_kafka_t *rk, rd_kafka_resp_err_t code,
                           rd_kafka_topic_partition_list_t *partitions, void *opaque) {
    weir_kafka_client *client = weir_rdkafka_owner(opaque);
    weir_rebalance_kind loss =
        rd_kafka_assignment_lost(rk) ? WEIR_REBALANCE_LOST : WEIR_REBALANCE_REVOKE;
    client->event.kind =
        code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? WEIR_REBALANCE_ASSIGN : loss;
    client->was_assigned |= client->event.kind == WEIR_REBALANCE_ASSIGN;
    if (client->is_closing) {
        weir_member_finish_rebalance(&client->client);
        return;
    }
    free(client->event_partitions);
    client->event_partitions = calloc((size_t)partitions->cnt + 1, sizeof(int32_t));
    for (int i = 0; client->event_partitions && i < partitions->cnt; i++)
        client->event_partitions[i] = partitions->elems[i].partition;
    client->event.partitions = client->event_partitions;
    client->event.partition_count = (size_t)partitions->cnt;
    rd_kafka_yield(rk);
}

static weir_status take_member_error(weir_kafka_client *client, const rd_kafka_message_t *notice,
                                     weir_error **error) {
    const weir_client_setup *setup = client->setup;
    switch (notice->err) {
    case RD_KAFKA_RESP_ERR__FATAL: return WEIR_OK;
    case RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED:
        return weir_fail_acl(error, "Read", "group", setup->group);
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED:
        return weir_fail_acl(error, "Describe", "topic", setup->anchor);
    case RD_KAFKA_RESP_ERR_INCONSISTENT_GROUP_PROTOCOL:
        return weir_fail(error, WEIR_BROKER,
                         "another kind of application is running in group '%s'; stop it, or choose "
                         "another application id",
                         setup->group);
    case RD_KAFKA_RESP_ERR_INVALID_SESSION_TIMEOUT:
        return weir_fail(error, WEIR_BROKER,
                         "Kafka refused the session timeout for group '%s'; set session.timeout.ms "
                         "between the broker's group.min.session.timeout.ms and "
                         "group.max.session.timeout.ms",
                         setup->group);
    case RD_KAFKA_RESP_ERR_GROUP_MAX_SIZE_REACHED:
        return weir_kafka_fail(client->shared, error, WEIR_BROKER,
                               "Kafka does not let this process join group '%s': %s", setup->group,
                               rd_kafka_message_errstr(notice));
    default:
        weir_kafka_log(client->shared, WEIR_LOG_WARNING, "group", "%s",
                       rd_kafka_message_errstr(notice));
        return WEIR_OK;
    }
}

/* Whether this process's members are fenced so often that another process must be using their ids.
 * Once or twice proves nothing: a member fences itself when a request to join that timed out
 * reaches the broker after its repeat. */
static bool has_duplicate_process(weir_kafka_shared *shared) {
    int64_t now_ms = weir_steady_ms();
    if (shared->fenced_count == 0 || now_ms - shared->first_fenced_ms > FENCING_PERIOD_MS) {
        shared->first_fenced_ms = now_ms;
        shared->fenced_count = 0;
    }
    return ++shared->fenced_count > FENCINGS_PER_WORKER * weir_max(shared->options->threads, 1);
}

weir_status weir_member_check(weir_kafka_client *client, weir_rebalance *event,
                              weir_error **error) {
    char why[WEIR_KAFKA_TEXT_SIZE];
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(client->member.rk, why, sizeof why);
    if (!code) return WEIR_OK;
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID && has_duplicate_process(client->shared))
        return weir_fail(error, WEIR_BROKER,
                         "another process has joined as '%s', so it runs on a copy of this one's "
                         "state folder; give each process a folder of its own",
                         client->setup->worker_id);
    weir_client_note_failure(client, why);
    *event = (weir_rebalance){.kind = WEIR_REBALANCE_BROKEN};
    return WEIR_OK;
}

weir_status weir_member_poll(weir_kafka_client *client, weir_error **error) {
    rd_kafka_message_t *notice = rd_kafka_consumer_poll(client->member.rk, 0);
    if (notice) {
        weir_status status = take_member_error(client, notice, error);
        rd_kafka_message_destroy(notice);
        WEIR_TRY(status);
    }
    if (client->event.kind && !client->event.partitions) return weir_fail_memory(error);
    return weir_rdkafka_check(&client->member, error);
}

weir_status weir_member_subscribe(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    const weir_partition_offset anchor = {client->setup->anchor, RD_KAFKA_PARTITION_UA, 0};
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(&anchor, 1);
    client->has_subscribed = true;
    rd_kafka_resp_err_t code = rd_kafka_subscribe(client->member.rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (!code) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "cannot join group '%s': %s", client->setup->group,
                     rd_kafka_err2str(code));
}

void weir_member_unsubscribe(weir_client *base) {
    rd_kafka_unsubscribe(((weir_kafka_client *)base)->member.rk);
}

void weir_member_get_membership(weir_client *base, weir_membership *membership) {
    rd_kafka_t *rk = ((weir_kafka_client *)base)->member.rk;
    membership->lost = rd_kafka_assignment_lost(rk) != 0;
    char *id = rd_kafka_memberid(rk);
    (void)snprintf(membership->member_id, sizeof membership->member_id, "%s", id ? id : "");
    if (id) rd_kafka_mem_free(rk, id);
}

weir_status weir_member_snapshot_group_metadata(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->group) rd_kafka_consumer_group_metadata_destroy(client->group);
    client->group = rd_kafka_consumer_group_metadata(client->member.rk);
    if (client->group) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "librdkafka has lost track of group '%s'",
                     client->setup->group);
}

static rd_kafka_resp_err_t first_error(rd_kafka_event_t *reply) {
    rd_kafka_resp_err_t code = rd_kafka_event_error(reply);
    const rd_kafka_topic_partition_list_t *list = rd_kafka_event_topic_partition_list(reply);
    for (int i = 0; !code && list && i < list->cnt; i++) code = list->elems[i].err;
    return code;
}

/* It waits on a queue, because the blocking call has no timeout. It never asks for a retry, which
 * would go out under whatever id the member has by then, and so escape fencing. */
weir_outcome weir_member_commit(weir_kafka_client *client, const weir_partition_offset *offsets,
                                size_t count, weir_error **error) {
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(offsets, count);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(client->member.rk);
    rd_kafka_resp_err_t code = rd_kafka_commit_queue(client->member.rk, list, queue, NULL, NULL);
    rd_kafka_event_t *reply = code ? NULL : rd_kafka_queue_poll(queue, COMMIT_MS);
    if (!code) code = reply ? first_error(reply) : RD_KAFKA_RESP_ERR__TIMED_OUT;
    rd_kafka_event_destroy(reply);
    rd_kafka_queue_destroy(queue);
    rd_kafka_topic_partition_list_destroy(list);
    if (!code) return WEIR_OUTCOME_DONE;
    weir_client_note_failure(client, rd_kafka_err2str(code));
    return weir_kafka_is_permanent(code)
               ? weir_kafka_stop(client->setup, code, NULL, client->reason, error)
               : WEIR_OUTCOME_ABORT;
}

static void prepare_member(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, take_rebalance);
}

weir_status weir_member_open(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", setup->group);
    weir_tune(&tuning, true, "group.instance.id", "%s", setup->worker_id);
    if (setup->address)
        weir_tune(&tuning, true, "client.id", WEIR_ADDRESS_PREFIX "%s", setup->address);
    client->member.owner = client;
    WEIR_TRY(weir_rdkafka_open(&client->member, client->shared, WEIR_HANDLE_MEMBER, &tuning,
                               prepare_member, error));
    rd_kafka_poll_set_consumer(client->member.rk);
    client->member_queue = rd_kafka_queue_get_consumer(client->member.rk);
    weir_rdkafka_wake_on(setup->wake_fd, client->member_queue);
    return WEIR_OK;
}

/* Waits briefly, so that a member that has unsubscribed gets its request to leave sent. */
void weir_member_close(weir_kafka_client *client) {
    rd_kafka_t *rk = client->member.rk;
    if (!rk) return;
    client->is_closing = true;
    if (client->event.kind) weir_member_finish_rebalance(&client->client);
    rd_kafka_queue_io_event_enable(client->member_queue, -1, NULL, 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_error_t *failure = rd_kafka_consumer_close_queue(rk, queue);
    int64_t until_ms = weir_steady_ms() + CLOSE_MS;
    while (!failure && !rd_kafka_consumer_closed(rk) && weir_steady_ms() < until_ms)
        rd_kafka_queue_poll_callback(queue, 10);
    if (failure) rd_kafka_error_destroy(failure);
    rd_kafka_queue_destroy(queue);
    rd_kafka_queue_destroy(client->member_queue);
    /* An older assignor aborts the process if the member has joined but has had no assignment, and
     * nothing tells for sure whether it has joined. */
    if (client->has_subscribed && !client->was_assigned && rd_kafka_version() < FIRST_TIDY_VERSION)
        weir_rdkafka_abandon(&client->member);
    else
        weir_rdkafka_close(&client->member);
}
