/* A client as a whole, and its member. */
#include "kafka/link.h"

#include "base/error.h"
#include "base/times.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_TIDY_VERSION = 0x020300ff, /* it can destroy a member that was never assigned */
    FIRST_SOUND_VERSION = 0x020b01ff,
    CLOSE_MS = 1000,
    FENCING_SPELL_MS = 60000,
    FENCINGS_PER_WORKER = 2
};

void weir_client_explain(weir_kafka_client *client, const char *text) {
    (void)snprintf(client->reason, sizeof client->reason, "%s", text);
    weir_kafka_redact(client->shared, client->reason);
}

static const char *reason(weir_client *base) {
    return ((weir_kafka_client *)base)->reason;
}

void weir_client_wake_on(const weir_client_setup *setup, rd_kafka_queue_t *queue) {
    static const uint64_t one = 1;
    if (setup->wake_fd >= 0)
        rd_kafka_queue_io_event_enable(queue, setup->wake_fd, &one, sizeof one);
}

/* ---- The member ---- */

/* The empty list keeps the member from fetching the anchor. */
static void answer(weir_client *base) {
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
    weir_kafka_client *client = weir_handle_owner(opaque);
    weir_rebalance_kind loss =
        rd_kafka_assignment_lost(rk) ? WEIR_REBALANCE_LOST : WEIR_REBALANCE_REVOKE;
    client->event.kind =
        code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? WEIR_REBALANCE_ASSIGN : loss;
    client->was_assigned |= client->event.kind == WEIR_REBALANCE_ASSIGN;
    if (client->is_closing) {
        answer(&client->client);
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

/* A member can fence itself, when a request to join that timed out arrives after its repeat. Only
 * a second process with the same id keeps on doing it. */
static bool has_twin(weir_kafka_shared *shared) {
    int64_t now_ms = weir_steady_ms();
    if (shared->fenced_count == 0 || now_ms - shared->first_fenced_ms > FENCING_SPELL_MS) {
        shared->first_fenced_ms = now_ms;
        shared->fenced_count = 0;
    }
    return ++shared->fenced_count > FENCINGS_PER_WORKER * weir_max(shared->options->threads, 1);
}

static weir_status check_member(weir_kafka_client *client, weir_rebalance *event,
                                weir_error **error) {
    char why[WEIR_KAFKA_TEXT_SIZE];
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(client->member.rk, why, sizeof why);
    if (!code) return WEIR_OK;
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID && has_twin(client->shared))
        return weir_fail(error, WEIR_BROKER,
                         "another process has joined as '%s', so it runs on a copy of this one's "
                         "state folder; give each process a folder of its own",
                         client->setup->worker_id);
    weir_client_explain(client, why);
    *event = (weir_rebalance){.kind = WEIR_REBALANCE_BROKEN};
    return WEIR_OK;
}

static weir_status poll_client(weir_client *base, weir_rebalance *event, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->producer.rk) rd_kafka_poll(client->producer.rk, 0);
    if (client->poster.rk) rd_kafka_poll(client->poster.rk, 0);
    WEIR_TRY(weir_fetchers_poll(&client->fetchers, error));
    rd_kafka_message_t *notice = rd_kafka_consumer_poll(client->member.rk, 0);
    if (notice) {
        weir_status status = take_member_error(client, notice, error);
        rd_kafka_message_destroy(notice);
        WEIR_TRY(status);
    }
    if (client->event.kind && !client->event.partitions) return weir_fail_memory(error);
    WEIR_TRY(weir_handle_check(&client->member, error));
    WEIR_TRY(weir_handle_check(&client->producer, error));
    WEIR_TRY(weir_handle_check(&client->poster, error));
    *event = client->event;
    return check_member(client, event, error);
}

static weir_status join(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    const weir_partition_offset anchor = {client->setup->anchor, RD_KAFKA_PARTITION_UA, 0};
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(&anchor, 1);
    client->has_subscribed = true;
    rd_kafka_resp_err_t code = rd_kafka_subscribe(client->member.rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (!code) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "cannot join group '%s': %s", client->setup->group,
                     rd_kafka_err2str(code));
}

static void leave(weir_client *base) {
    rd_kafka_unsubscribe(((weir_kafka_client *)base)->member.rk);
}

static void identify(weir_client *base, weir_membership *membership) {
    rd_kafka_t *rk = ((weir_kafka_client *)base)->member.rk;
    membership->lost = rd_kafka_assignment_lost(rk) != 0;
    char *id = rd_kafka_memberid(rk);
    (void)snprintf(membership->member_id, sizeof membership->member_id, "%s", id ? id : "");
    if (id) rd_kafka_mem_free(rk, id);
}

static weir_status take_group(weir_client *base, weir_error **error) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->group) rd_kafka_consumer_group_metadata_destroy(client->group);
    client->group = rd_kafka_consumer_group_metadata(client->member.rk);
    if (client->group) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "librdkafka has lost track of group '%s'",
                     client->setup->group);
}

static void prepare_member(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, take_rebalance);
}

static weir_status open_member(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", setup->group);
    weir_tune(&tuning, true, "group.instance.id", "%s", setup->worker_id);
    if (setup->address)
        weir_tune(&tuning, true, "client.id", WEIR_ADDRESS_PREFIX "%s", setup->address);
    client->member.owner = client;
    WEIR_TRY(weir_handle_open(&client->member, client->shared, WEIR_JOB_MEMBER, &tuning,
                              prepare_member, error));
    rd_kafka_poll_set_consumer(client->member.rk);
    client->member_queue = rd_kafka_queue_get_consumer(client->member.rk);
    weir_client_wake_on(setup, client->member_queue);
    return WEIR_OK;
}

/* The wait lets a request to leave get out. A member that has not unsubscribed sends none. */
static void close_member(weir_kafka_client *client) {
    rd_kafka_t *rk = client->member.rk;
    if (!rk) return;
    client->is_closing = true;
    if (client->event.kind) answer(&client->client);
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
        weir_handle_abandon(&client->member);
    else
        weir_handle_close(&client->member);
}

/* ---- The whole ---- */

static void close_client(weir_client *base) {
    weir_kafka_client *client = (weir_kafka_client *)base;
    if (client->group) rd_kafka_consumer_group_metadata_destroy(client->group);
    close_member(client);
    weir_fetchers_close(&client->fetchers);
    weir_producer_close(client);
    weir_handle_close(&client->poster);
    weir_arena_release(&client->arena);
    free(client->event_partitions);
    free(client);
}

static const weir_client_ops client_ops = {.subscribe = join,
                                           .unsubscribe = leave,
                                           .poll = poll_client,
                                           .finish_rebalance = answer,
                                           .get_membership = identify,
                                           .snapshot_group_metadata = take_group,
                                           .open_fetcher = weir_fetcher_open,
                                           .close_fetcher = weir_fetcher_close,
                                           .fetch = weir_fetcher_fetch,
                                           .high_watermark = weir_fetcher_high_watermark,
                                           .has_advanced = weir_fetcher_has_advanced,
                                           .init_producer = weir_producer_init,
                                           .begin_transaction = weir_producer_begin,
                                           .produce = weir_producer_produce,
                                           .flush = weir_producer_flush,
                                           .get_refusal = weir_producer_refusal,
                                           .delivered_offset = weir_producer_delivered,
                                           .send_offsets = weir_producer_send_offsets,
                                           .commit_transaction = weir_producer_commit,
                                           .abort_transaction = weir_producer_abort,
                                           .fire_and_forget = weir_poster_post,
                                           .last_failure = reason,
                                           .close = close_client};

static weir_status open_client(weir_kafka_client *client, weir_error **error) {
    const weir_client_setup *setup = client->setup;
    client->targets = weir_arena_alloc(&client->arena, setup->topic_count, sizeof(weir_target));
    if (!client->targets) return weir_fail_memory(error);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        client->targets[i].backlogs =
            weir_arena_alloc(&client->arena, (size_t)topic->partition_count, sizeof(weir_backlog));
        if (!client->targets[i].backlogs) return weir_fail_memory(error);
    }
    WEIR_TRY(weir_producer_open(client, error));
    WEIR_TRY(open_member(client, error));
    return weir_fetchers_open(&client->fetchers, client->shared, setup, &client->arena, error);
}

weir_status weir_kafka_client_new(weir_kafka_shared *shared, const weir_client_setup *setup,
                                  weir_client **client, weir_error **error) {
    if (rd_kafka_version() < FIRST_SOUND_VERSION &&
        !atomic_exchange(&shared->has_warned_of_version, true))
        weir_kafka_log(shared, WEIR_LOG_WARNING, "old librdkafka",
                       "librdkafka %s is slower and has known faults; use 2.11.1 or later in "
                       "production",
                       rd_kafka_version_str());
    weir_kafka_client *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->client.ops = &client_ops;
    made->setup = setup;
    made->shared = shared;
    weir_status status = open_client(made, error);
    if (status == WEIR_OK)
        *client = &made->client;
    else
        close_client(&made->client);
    return status;
}
