/* A link as a whole, and its member. */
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

void weir_link_explain(weir_kafka_link *link, const char *text) {
    (void)snprintf(link->reason, sizeof link->reason, "%s", text);
    weir_client_redact(link->client, link->reason);
}

static const char *reason(weir_link *base) {
    return ((weir_kafka_link *)base)->reason;
}

void weir_link_wake_on(const weir_link_setup *setup, rd_kafka_queue_t *queue) {
    static const uint64_t one = 1;
    if (setup->wake_fd >= 0)
        rd_kafka_queue_io_event_enable(queue, setup->wake_fd, &one, sizeof one);
}

/* ---- The member ---- */

/* The empty list keeps the member from fetching the anchor. */
static void answer(weir_link *base) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    rd_kafka_topic_partition_list_t *none = rd_kafka_topic_partition_list_new(0);
    rd_kafka_error_t *failure = link->event.kind == WEIR_REBALANCE_ASSIGN
                                    ? rd_kafka_incremental_assign(link->member.rk, none)
                                    : rd_kafka_incremental_unassign(link->member.rk, none);
    /* It fails only after a fatal error, which the next poll reports. */
    if (failure) rd_kafka_error_destroy(failure);
    rd_kafka_topic_partition_list_destroy(none);
    link->event = (weir_rebalance){0};
}

static void take_rebalance(rd_kafka_t *rk, rd_kafka_resp_err_t code,
                           rd_kafka_topic_partition_list_t *partitions, void *opaque) {
    weir_kafka_link *link = weir_handle_owner(opaque);
    weir_rebalance_kind loss =
        rd_kafka_assignment_lost(rk) ? WEIR_REBALANCE_LOST : WEIR_REBALANCE_REVOKE;
    link->event.kind = code == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS ? WEIR_REBALANCE_ASSIGN : loss;
    link->was_assigned |= link->event.kind == WEIR_REBALANCE_ASSIGN;
    if (link->is_closing) {
        answer(&link->link);
        return;
    }
    free(link->event_slots);
    link->event_slots = calloc((size_t)partitions->cnt + 1, sizeof(int32_t));
    for (int i = 0; link->event_slots && i < partitions->cnt; i++)
        link->event_slots[i] = partitions->elems[i].partition;
    link->event.slots = link->event_slots;
    link->event.slot_count = (size_t)partitions->cnt;
    rd_kafka_yield(rk);
}

static weir_status take_member_error(weir_kafka_link *link, const rd_kafka_message_t *notice,
                                     weir_error **error) {
    const weir_link_setup *setup = link->setup;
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
        return weir_client_fail(link->client, error, WEIR_BROKER,
                                "Kafka does not let this process join group '%s': %s", setup->group,
                                rd_kafka_message_errstr(notice));
    default:
        weir_client_log(link->client, WEIR_LOG_WARNING, "group", "%s",
                        rd_kafka_message_errstr(notice));
        return WEIR_OK;
    }
}

/* A member can fence itself, when a request to join that timed out arrives after its repeat. Only
 * a second process with the same id keeps on doing it. */
static bool has_twin(weir_client *client) {
    int64_t now_ms = weir_steady_ms();
    if (client->fenced_count == 0 || now_ms - client->first_fenced_ms > FENCING_SPELL_MS) {
        client->first_fenced_ms = now_ms;
        client->fenced_count = 0;
    }
    return ++client->fenced_count > FENCINGS_PER_WORKER * weir_max(client->options->threads, 1);
}

static weir_status check_member(weir_kafka_link *link, weir_rebalance *event, weir_error **error) {
    char why[WEIR_KAFKA_TEXT_SIZE];
    rd_kafka_resp_err_t code = rd_kafka_fatal_error(link->member.rk, why, sizeof why);
    if (!code) return WEIR_OK;
    if (code == RD_KAFKA_RESP_ERR_FENCED_INSTANCE_ID && has_twin(link->client))
        return weir_fail(error, WEIR_BROKER,
                         "another process has joined as '%s', so it runs on a copy of this one's "
                         "state folder; give each process a folder of its own",
                         link->setup->worker_id);
    weir_link_explain(link, why);
    *event = (weir_rebalance){.kind = WEIR_REBALANCE_BROKEN};
    return WEIR_OK;
}

static weir_status poll_link(weir_link *base, weir_rebalance *event, weir_error **error) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    if (link->producer.rk) rd_kafka_poll(link->producer.rk, 0);
    if (link->poster.rk) rd_kafka_poll(link->poster.rk, 0);
    WEIR_TRY(weir_feeds_poll(&link->feeds, error));
    rd_kafka_message_t *notice = rd_kafka_consumer_poll(link->member.rk, 0);
    if (notice) {
        weir_status status = take_member_error(link, notice, error);
        rd_kafka_message_destroy(notice);
        WEIR_TRY(status);
    }
    if (link->event.kind && !link->event.slots) return weir_fail_memory(error);
    WEIR_TRY(weir_handle_check(&link->member, error));
    WEIR_TRY(weir_handle_check(&link->producer, error));
    WEIR_TRY(weir_handle_check(&link->poster, error));
    *event = link->event;
    return check_member(link, event, error);
}

static weir_status join(weir_link *base, weir_error **error) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    const weir_position anchor = {link->setup->anchor, RD_KAFKA_PARTITION_UA, 0};
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(&anchor, 1);
    link->has_subscribed = true;
    rd_kafka_resp_err_t code = rd_kafka_subscribe(link->member.rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    if (!code) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "cannot join group '%s': %s", link->setup->group,
                     rd_kafka_err2str(code));
}

static void leave(weir_link *base) {
    rd_kafka_unsubscribe(((weir_kafka_link *)base)->member.rk);
}

static void identify(weir_link *base, weir_identity *identity) {
    rd_kafka_t *rk = ((weir_kafka_link *)base)->member.rk;
    identity->lost = rd_kafka_assignment_lost(rk) != 0;
    char *id = rd_kafka_memberid(rk);
    (void)snprintf(identity->member_id, sizeof identity->member_id, "%s", id ? id : "");
    if (id) rd_kafka_mem_free(rk, id);
}

static weir_status take_group(weir_link *base, weir_error **error) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    if (link->group) rd_kafka_consumer_group_metadata_destroy(link->group);
    link->group = rd_kafka_consumer_group_metadata(link->member.rk);
    if (link->group) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "librdkafka has lost track of group '%s'",
                     link->setup->group);
}

static void prepare_member(rd_kafka_conf_t *conf) {
    rd_kafka_conf_set_rebalance_cb(conf, take_rebalance);
}

static weir_status open_member(weir_kafka_link *link, weir_error **error) {
    const weir_link_setup *setup = link->setup;
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", setup->group);
    weir_tune(&tuning, true, "group.instance.id", "%s", setup->worker_id);
    if (setup->address)
        weir_tune(&tuning, true, "client.id", WEIR_ADDRESS_PREFIX "%s", setup->address);
    link->member.owner = link;
    WEIR_TRY(weir_handle_open(&link->member, link->client, WEIR_JOB_MEMBER, &tuning, prepare_member,
                              error));
    rd_kafka_poll_set_consumer(link->member.rk);
    link->member_queue = rd_kafka_queue_get_consumer(link->member.rk);
    weir_link_wake_on(setup, link->member_queue);
    return WEIR_OK;
}

/* The wait lets a request to leave get out. A member that has not unsubscribed sends none. */
static void close_member(weir_kafka_link *link) {
    rd_kafka_t *rk = link->member.rk;
    if (!rk) return;
    link->is_closing = true;
    if (link->event.kind) answer(&link->link);
    rd_kafka_queue_io_event_enable(link->member_queue, -1, NULL, 0);
    rd_kafka_queue_t *queue = rd_kafka_queue_new(rk);
    rd_kafka_error_t *failure = rd_kafka_consumer_close_queue(rk, queue);
    int64_t until_ms = weir_steady_ms() + CLOSE_MS;
    while (!failure && !rd_kafka_consumer_closed(rk) && weir_steady_ms() < until_ms)
        rd_kafka_queue_poll_callback(queue, 10);
    if (failure) rd_kafka_error_destroy(failure);
    rd_kafka_queue_destroy(queue);
    rd_kafka_queue_destroy(link->member_queue);
    /* An older assignor aborts the process if the member has joined but has had no assignment, and
     * nothing tells for sure whether it has joined. */
    if (link->has_subscribed && !link->was_assigned && rd_kafka_version() < FIRST_TIDY_VERSION)
        weir_handle_abandon(&link->member);
    else
        weir_handle_close(&link->member);
}

/* ---- The whole ---- */

static void close_link(weir_link *base) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    if (link->group) rd_kafka_consumer_group_metadata_destroy(link->group);
    close_member(link);
    weir_feeds_close(&link->feeds);
    weir_producer_close(link);
    weir_handle_close(&link->poster);
    weir_arena_release(&link->arena);
    free(link->event_slots);
    free(link);
}

static const weir_link_ops link_ops = {.join = join,
                                       .leave = leave,
                                       .poll = poll_link,
                                       .answer = answer,
                                       .identify = identify,
                                       .take_group = take_group,
                                       .open_feed = weir_feed_open,
                                       .close_feed = weir_feed_close,
                                       .fetch = weir_feed_fetch,
                                       .high_watermark = weir_feed_high_watermark,
                                       .has_moved = weir_feed_has_moved,
                                       .init = weir_producer_init,
                                       .begin = weir_producer_begin,
                                       .produce = weir_producer_produce,
                                       .flush = weir_producer_flush,
                                       .refusal = weir_producer_refusal,
                                       .delivered = weir_producer_delivered,
                                       .send_offsets = weir_producer_send_offsets,
                                       .commit = weir_producer_commit,
                                       .abort = weir_producer_abort,
                                       .post = weir_poster_post,
                                       .reason = reason,
                                       .close = close_link};

static weir_status open_link(weir_kafka_link *link, weir_error **error) {
    const weir_link_setup *setup = link->setup;
    link->targets = weir_arena_alloc(&link->arena, setup->topic_count, sizeof(weir_target));
    if (!link->targets) return weir_fail_memory(error);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        link->targets[i].backlogs =
            weir_arena_alloc(&link->arena, (size_t)topic->partition_count, sizeof(weir_backlog));
        if (!link->targets[i].backlogs) return weir_fail_memory(error);
    }
    WEIR_TRY(weir_producer_open(link, error));
    WEIR_TRY(open_member(link, error));
    return weir_feeds_open(&link->feeds, link->client, setup, &link->arena, error);
}

weir_status weir_kafka_link_new(weir_client *client, const weir_link_setup *setup, weir_link **link,
                                weir_error **error) {
    if (rd_kafka_version() < FIRST_SOUND_VERSION &&
        !atomic_exchange(&client->has_warned_of_version, true))
        weir_client_log(client, WEIR_LOG_WARNING, "old librdkafka",
                        "librdkafka %s is slower and has known faults; use 2.11.1 or later in "
                        "production",
                        rd_kafka_version_str());
    weir_kafka_link *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->link.ops = &link_ops;
    made->setup = setup;
    made->client = client;
    weir_status status = open_link(made, error);
    if (status == WEIR_OK)
        *link = &made->link;
    else
        close_link(&made->link);
    return status;
}
