/* A link's member and its feeds. */
#include "kafka/link.h"

#include "base/error.h"
#include "base/times.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    FIRST_PROMPT_VERSION = 0x020200ff, /* it has fetch.queue.backoff.ms */
    FIRST_TIDY_VERSION = 0x020300ff,   /* it can destroy a member that was never assigned */
    FIRST_SOUND_VERSION = 0x020b01ff,
    CLOSE_MS = 1000,
    FENCING_SPELL_MS = 60000,
    FENCINGS_PER_WORKER = 2,
    /* What librdkafka spends on a queued message beyond its bytes. */
    MESSAGE_OVERHEAD_BYTES = 330
};

struct weir_feed {
    const weir_topic *topic;
    int32_t partition;
    rd_kafka_queue_t *queue;
    int64_t stale_high; /* what the handle remembered from an earlier feed of this partition */
    bool has_heard;
    bool has_ended;
};

void weir_link_explain(weir_kafka_link *link, const char *text) {
    (void)snprintf(link->reason, sizeof link->reason, "%s", text);
    weir_client_redact(link->client, link->reason);
}

static const char *reason(weir_link *base) {
    return ((weir_kafka_link *)base)->reason;
}

static void wake_on(const weir_kafka_link *link, rd_kafka_queue_t *queue) {
    static const uint64_t one = 1;
    if (link->setup->wake_fd >= 0)
        rd_kafka_queue_io_event_enable(queue, link->setup->wake_fd, &one, sizeof one);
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
    rd_kafka_message_t *notice = rd_kafka_consumer_poll(link->data.rk, 0);
    if (notice) rd_kafka_message_destroy(notice);
    notice = rd_kafka_consumer_poll(link->member.rk, 0);
    if (notice) {
        weir_status status = take_member_error(link, notice, error);
        rd_kafka_message_destroy(notice);
        WEIR_TRY(status);
    }
    if (link->event.kind && !link->event.slots) return weir_fail_memory(error);
    WEIR_TRY(weir_handle_check(&link->member, error));
    WEIR_TRY(weir_handle_check(&link->data, error));
    WEIR_TRY(weir_handle_check(&link->producer, error));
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
    wake_on(link, link->member_queue);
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

/* ---- Feeds ---- */

static rd_kafka_error_t *change_assignment(weir_kafka_link *link, const weir_feed *feed,
                                           int64_t offset) {
    const weir_position position = {feed->topic->name, feed->partition, offset};
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(&position, 1);
    rd_kafka_error_t *failure = offset >= 0 ? rd_kafka_incremental_assign(link->data.rk, list)
                                            : rd_kafka_incremental_unassign(link->data.rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    return failure;
}

static int64_t cached_high(const weir_kafka_link *link, const weir_feed *feed) {
    int64_t low = 0;
    int64_t high = WEIR_NO_OFFSET;
    rd_kafka_get_watermark_offsets(link->data.rk, feed->topic->name, feed->partition, &low, &high);
    return weir_max(high, WEIR_NO_OFFSET);
}

static void free_feed(weir_feed *feed) {
    if (feed->queue) {
        rd_kafka_queue_io_event_enable(feed->queue, -1, NULL, 0);
        rd_kafka_queue_destroy(feed->queue);
    }
    free(feed);
}

static weir_status open_feed(weir_link *base, const weir_topic *topic, int32_t partition,
                             int64_t offset, weir_feed **feed, weir_error **error) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    weir_feed *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->topic = topic;
    made->partition = partition;
    made->queue = rd_kafka_queue_get_partition(link->data.rk, topic->name, partition);
    if (!made->queue) {
        free_feed(made);
        return weir_fail_memory(error);
    }
    made->stale_high = cached_high(link, made);
    rd_kafka_queue_forward(made->queue, NULL);
    wake_on(link, made->queue);
    rd_kafka_error_t *failure = change_assignment(link, made, offset);
    if (!failure) {
        *feed = made;
        return WEIR_OK;
    }
    weir_fail(error, WEIR_BROKER, "cannot read partition %d of topic '%s': %s", partition,
              topic->name, rd_kafka_error_string(failure));
    rd_kafka_error_destroy(failure);
    free_feed(made);
    return WEIR_BROKER;
}

static void close_feed(weir_link *base, weir_feed *feed) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    rd_kafka_error_t *failure = change_assignment(link, feed, WEIR_NO_OFFSET);
    if (failure) rd_kafka_error_destroy(failure);
    /* What was prefetched is now outdated, and this frees it. */
    weir_batch batch;
    weir_inbox_fill(&link->inbox, link->client, feed->queue, feed->topic, &batch, NULL);
    weir_inbox_empty(&link->inbox);
    free_feed(feed);
}

static weir_status fetch(weir_link *base, weir_feed *feed, weir_batch *batch, weir_error **error) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    if (feed->has_ended) {
        *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
        return WEIR_OK;
    }
    WEIR_TRY(weir_inbox_fill(&link->inbox, link->client, feed->queue, feed->topic, batch, error));
    feed->has_heard |= batch->count > 0 || batch->end_offset != WEIR_NO_OFFSET;
    feed->has_ended = batch->out_of_range;
    return WEIR_OK;
}

static int64_t high_watermark(weir_link *base, weir_feed *feed) {
    int64_t high = cached_high((weir_kafka_link *)base, feed);
    return feed->has_heard || high != feed->stale_high ? high : WEIR_NO_OFFSET;
}

static int64_t clamp(int64_t number, int64_t least, int64_t most) {
    return weir_min(weir_max(number, least), most);
}

/* A partition holds up to its limits plus one fetch, and small messages take four times their
 * size. */
static weir_status open_data(weir_kafka_link *link, weir_error **error) {
    const weir_link_setup *setup = link->setup;
    int64_t share = (int64_t)(setup->buffer_bytes / 4 * 3 / setup->feed_count);
    /* Short queues stay in the processor's cache, but an older release pauses when one is full. */
    int64_t depth = rd_kafka_version() < FIRST_PROMPT_VERSION ? 4 : 1;
    int64_t fetch_bytes = clamp(share / 8, 32 << 10, depth * (192 << 10));
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", setup->group);
    weir_tune(&tuning, false, "queued.min.messages", "%lld",
              (long long)clamp(share / 2 / MESSAGE_OVERHEAD_BYTES, 500, depth * 5000));
    weir_tune(&tuning, false, "queued.max.messages.kbytes", "%lld",
              (long long)clamp(share / 2 / 1024, 64, depth * 1024));
    weir_tune(&tuning, false, "max.partition.fetch.bytes", "%lld", (long long)fetch_bytes);
    if (!weir_client_setting(link->client, "message.max.bytes"))
        weir_tune(&tuning, false, "fetch.max.bytes", "%d", 8 << 20);
    WEIR_TRY(weir_handle_open(&link->data, link->client, WEIR_JOB_DATA, &tuning, NULL, error));
    rd_kafka_poll_set_consumer(link->data.rk);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        if (topic->role == WEIR_ROLE_SINK || topic->role == WEIR_ROLE_REJECTS) continue;
        link->read_topics[i] = rd_kafka_topic_new(link->data.rk, topic->name, NULL);
    }
    return WEIR_OK;
}

/* ---- The whole ---- */

static void close_link(weir_link *base) {
    weir_kafka_link *link = (weir_kafka_link *)base;
    weir_inbox_release(&link->inbox);
    if (link->group) rd_kafka_consumer_group_metadata_destroy(link->group);
    close_member(link);
    for (size_t i = 0; link->read_topics && i < link->setup->topic_count; i++)
        if (link->read_topics[i]) rd_kafka_topic_destroy(link->read_topics[i]);
    weir_handle_close(&link->data);
    weir_producer_close(link);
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
                                       .open_feed = open_feed,
                                       .close_feed = close_feed,
                                       .fetch = fetch,
                                       .high_watermark = high_watermark,
                                       .init = weir_producer_init,
                                       .begin = weir_producer_begin,
                                       .produce = weir_producer_produce,
                                       .flush = weir_producer_flush,
                                       .delivered = weir_producer_delivered,
                                       .send_offsets = weir_producer_send_offsets,
                                       .commit = weir_producer_commit,
                                       .abort = weir_producer_abort,
                                       .reason = reason,
                                       .close = close_link};

static weir_status open_link(weir_kafka_link *link, weir_error **error) {
    const weir_link_setup *setup = link->setup;
    link->read_topics = weir_arena_alloc(&link->arena, setup->topic_count, sizeof(void *));
    link->targets = weir_arena_alloc(&link->arena, setup->topic_count, sizeof(weir_target));
    if (!link->read_topics || !link->targets) return weir_fail_memory(error);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        link->targets[i].backlogs =
            weir_arena_alloc(&link->arena, (size_t)topic->partition_count, sizeof(weir_backlog));
        if (!link->targets[i].backlogs) return weir_fail_memory(error);
    }
    WEIR_TRY(weir_producer_open(link, error));
    WEIR_TRY(open_member(link, error));
    return open_data(link, error);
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
