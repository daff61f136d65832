#include "kafka/native/reader.h"

#include "base/error.h"
#include "base/times.h"
#include <assert.h>
#include <stdlib.h>
#include <sys/eventfd.h>

enum {
    /* How long a broker may hold a fetch that finds nothing. A partition that is not in that fetch
     * has to wait for it, so it is short while records flow, and grows while none do. */
    BUSY_WAIT_MS = 15,
    IDLE_WAIT_MS = 1000,
    INTERRUPT_MS = 100, /* a new connection is quicker than waiting for longer than this */
    RETRY_MS = 50,
    UNWANTED_MS = 100,
    NO_EPOCH = -1
};

struct weir_native_fetcher {
    weir_native_fetcher *next;
    weir_native_fetcher *previous;
    const weir_topic *topic;
    int32_t partition;
    weir_topic_leaders *leaders;
    weir_channel_use use;
    weir_fetch_queue queue;
    int64_t position; /* after the last message that the worker has taken */

    uint64_t request; /* that is in flight for it, or 0 */
    int64_t retry_ms;
    int64_t fetch_offset;
    size_t largest_batch;
    int64_t high_watermark;
    int64_t stable_offset;
    int32_t batch_epoch;   /* of the leader that wrote the last fetched batch */
    int32_t checked_epoch; /* of the latest leader that is known to have that batch */
    int32_t asked_epoch;   /* of the leader that `request` went to */

    /* It fetches no more after any of these, and reports them once its queue is empty. */
    bool is_out_of_range;
    bool is_denied;
    const char *damage;

    int16_t warned_code;
    int64_t reported_end; /* if no message has followed; otherwise WEIR_NO_OFFSET */
    int64_t asked_ms;
    bool was_evicted;  /* and the worker has not asked for it since */
    bool has_advanced; /* since the last weir_native_fetcher_has_advanced */
};

static int64_t clamp(int64_t number, int64_t least, int64_t most) {
    return weir_min(weir_max(number, least), most);
}

void weir_native_reader_init(weir_native_reader *reader, weir_network *network,
                             const weir_client_setup *setup) {
    int64_t share = (int64_t)(setup->buffer_bytes / setup->fetcher_count);
    int64_t given = network->context.config.partition_bytes;
    /* The worker may have a take of every fetcher queued at once. */
    size_t take_bytes = (size_t)clamp(share / 4, 16 << 10, 256 << 10);
    *reader = (weir_native_reader){
        .network = network,
        .setup = setup,
        .memory = {.most_unpacked_bytes = setup->buffer_bytes / 4, .unpack_bytes = take_bytes / 4},
        .most_queued_bytes = setup->buffer_bytes / 2,
        .partition_bytes = (size_t)(given ? given : clamp(share / 8, 32 << 10, 512 << 10)),
        .take_bytes = take_bytes};
}

void weir_native_reader_release(weir_native_reader *reader) {
    assert(!reader->first);
    weir_fetch_memory_release(&reader->memory);
    weir_buf_release(&reader->headers);
}

static void wake_worker(const weir_native_reader *reader) {
    if (reader->setup->wake_fd >= 0) eventfd_write(reader->setup->wake_fd, 1);
}

static void append(weir_native_reader *reader, weir_native_fetcher *fetcher) {
    fetcher->next = NULL;
    fetcher->previous = reader->last;
    *(reader->last ? &reader->last->next : &reader->first) = fetcher;
    reader->last = fetcher;
}

static void detach(weir_native_reader *reader, const weir_native_fetcher *fetcher) {
    *(fetcher->previous ? &fetcher->previous->next : &reader->first) = fetcher->next;
    *(fetcher->next ? &fetcher->next->previous : &reader->last) = fetcher->previous;
}

static bool has_stopped(const weir_native_fetcher *fetcher) {
    return fetcher->is_out_of_range || fetcher->is_denied || fetcher->damage;
}

/* ---- Replies ---- */

static void try_later(weir_native_reader *reader, weir_native_fetcher *fetcher) {
    fetcher->retry_ms = reader->network->context.now_ms + RETRY_MS;
    weir_network_refresh(reader->network);
}

static void take_error(weir_native_reader *reader, weir_native_fetcher *fetcher, int16_t code) {
    const char *name = rd_kafka_err2str((rd_kafka_resp_err_t)code);
    switch (code) {
    case RD_KAFKA_RESP_ERR_OFFSET_OUT_OF_RANGE: fetcher->is_out_of_range = true; return;
    case RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED: fetcher->is_denied = true; return;
    case RD_KAFKA_RESP_ERR_INVALID_MSG:
    case RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE: fetcher->damage = name; return;
    /* These pass by themselves when a leader moves or a topic is new. */
    case RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART:
    case RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION:
    case RD_KAFKA_RESP_ERR_REPLICA_NOT_AVAILABLE:
    case RD_KAFKA_RESP_ERR_FENCED_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_UNKNOWN_LEADER_EPOCH:
    case RD_KAFKA_RESP_ERR_OFFSET_NOT_AVAILABLE: break;
    default:
        if (code != fetcher->warned_code)
            weir_kafka_log(reader->network->context.shared, WEIR_LOG_WARNING, "fetch failed",
                           "partition %d of topic '%s': %s; trying again", fetcher->partition,
                           fetcher->topic->name, name);
        fetcher->warned_code = code;
    }
    try_later(reader, fetcher);
}

/* A broker sends a batch that exceeds the limits only for the first partition of a fetch that has
 * any. So those that were served go to the back, and the limit grows to the batches' size. */
static void take_batches(weir_native_reader *reader, weir_native_fetcher *fetcher,
                         const weir_partition_reply *reply) {
    weir_channel_context *context = &reader->network->context;
    weir_batch_selection selection = {.next_offset = fetcher->fetch_offset,
                                      .leader_epoch = fetcher->batch_epoch,
                                      .largest_size = fetcher->largest_batch / 2};
    if (weir_fetch_queue_add(&fetcher->queue, &reader->memory, reply, context->config.checks_crc,
                             &selection) != WEIR_OK)
        weir_channel_fail_memory(context);
    fetcher->high_watermark = weir_max(reply->high_watermark, WEIR_NO_OFFSET);
    fetcher->stable_offset =
        reply->stable_offset < 0 ? fetcher->high_watermark : reply->stable_offset;
    fetcher->damage = selection.damage;
    fetcher->warned_code = 0;
    if (reply->batches.size) fetcher->largest_batch = selection.largest_size;
    if (selection.next_offset == fetcher->fetch_offset) return;
    fetcher->fetch_offset = selection.next_offset;
    fetcher->batch_epoch = selection.leader_epoch;
    fetcher->checked_epoch = fetcher->asked_epoch;
    fetcher->has_advanced = true;
    reader->active_ms = context->now_ms;
    detach(reader, fetcher);
    append(reader, fetcher);
}

/* A leader that was elected without all the records has lost some that were fetched already, and
 * may have other records at their offsets by now. The end is -1 if the leader has never heard of
 * the epoch, as when the topic has been created anew. */
static void take_epoch_end(const weir_native_reader *reader, weir_native_fetcher *fetcher,
                           int64_t end_offset) {
    fetcher->checked_epoch = fetcher->asked_epoch;
    fetcher->is_out_of_range = end_offset < fetcher->fetch_offset;
    if (!fetcher->is_out_of_range) return;
    weir_kafka_log(reader->network->context.shared, WEIR_LOG_WARNING, "log truncated",
                   "the new leader of partition %d of topic '%s' lacks records below offset %lld "
                   "that were read already; keep unclean.leader.election.enable off, and do not "
                   "recreate a topic that is being read",
                   fetcher->partition, fetcher->topic->name, (long long)fetcher->fetch_offset);
}

/* A reply lists partitions in the request's order, so the search starts after the last one found.
 */
static weir_native_fetcher *find_asker(const weir_native_reader *reader, weir_native_fetcher *start,
                                       uint64_t request, const weir_partition_reply *reply) {
    for (int round = 0; round < 2; round++, start = reader->first)
        for (weir_native_fetcher *at = start; at; at = at->next)
            if (at->request == request && weir_reply_is_for(reply, at->topic->name, at->partition))
                return at;
    return NULL;
}

static void take_reply(void *user, uint64_t request, weir_reply *reply) {
    weir_native_reader *reader = user;
    weir_native_fetcher *next = reader->first;
    for (weir_partition_reply found; reply && weir_reply_next_partition(reply, &found);) {
        weir_native_fetcher *fetcher = find_asker(reader, next, request, &found);
        if (!fetcher) continue;
        next = fetcher->next;
        fetcher->request = 0;
        if (found.code)
            take_error(reader, fetcher, found.code);
        else if (reply->api == WEIR_API_FETCH)
            take_batches(reader, fetcher, &found);
        else
            take_epoch_end(reader, fetcher, found.offset);
    }
    /* A reply under a quota lists no partitions. After a lost one, the channel says when to go on.
     */
    for (weir_native_fetcher *fetcher = reader->first; fetcher; fetcher = fetcher->next) {
        if (fetcher->request != request) continue;
        fetcher->request = 0;
        if (reply && reply->code)
            take_error(reader, fetcher, reply->code);
        else if (reply && reply->throttle_ms <= 0)
            try_later(reader, fetcher);
    }
    wake_worker(reader);
}

/* ---- Sharing the memory ---- */

static bool is_wanted(const weir_native_reader *reader, const weir_native_fetcher *fetcher) {
    return reader->polled_before_ms - fetcher->asked_ms <= UNWANTED_MS;
}

static bool is_starving(const weir_native_reader *reader, const weir_native_fetcher *fetcher) {
    return weir_fetch_queue_is_empty(&fetcher->queue) && !has_stopped(fetcher) &&
           is_wanted(reader, fetcher) && fetcher->reported_end == WEIR_NO_OFFSET;
}

static void evict(weir_native_reader *reader, weir_native_fetcher *fetcher) {
    weir_fetch_queue_clear(&fetcher->queue, &reader->memory);
    fetcher->fetch_offset = fetcher->position; /* R1 */
    fetcher->request = 0;
    fetcher->damage = NULL;
    fetcher->was_evicted = true;
}

static void make_room(weir_native_reader *reader) {
    bool is_needed = false;
    for (weir_native_fetcher *fetcher = reader->first; fetcher; fetcher = fetcher->next) {
        bool is_waiting = is_starving(reader, fetcher);
        fetcher->has_advanced |= is_waiting;
        is_needed |= is_waiting;
    }
    for (weir_native_fetcher *fetcher = reader->last;
         is_needed && fetcher && reader->memory.queued_bytes >= reader->most_queued_bytes;
         fetcher = fetcher->previous)
        if (!weir_fetch_queue_is_empty(&fetcher->queue) && !is_wanted(reader, fetcher) &&
            fetcher != reader->lender && fetcher->reported_end == WEIR_NO_OFFSET) /* R2 */
            evict(reader, fetcher);
}

/* Fetching ahead may fill only half of the room. The rest is for fetchers that have nothing. */
static bool has_room(const weir_native_reader *reader, const weir_native_fetcher *fetcher) {
    size_t queued_bytes = reader->memory.queued_bytes;
    if (!weir_fetch_queue_is_empty(&fetcher->queue))
        return queued_bytes < reader->most_queued_bytes / 2 &&
               fetcher->queue.bytes <= reader->partition_bytes;
    if (fetcher->reported_end != WEIR_NO_OFFSET && is_wanted(reader, fetcher)) return true; /* R2 */
    return queued_bytes < reader->most_queued_bytes && !fetcher->was_evicted;
}

/* ---- Requests ---- */

/* The channel over which the fetcher should ask for something now, or NULL. */
static weir_channel *channel_if_due(weir_native_reader *reader, weir_native_fetcher *fetcher) {
    if (fetcher->request || has_stopped(fetcher) || reader->polled_ms < fetcher->retry_ms ||
        !has_room(reader, fetcher))
        return NULL;
    fetcher->is_denied = fetcher->leaders->code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED;
    fetcher->asked_epoch = fetcher->leaders->leaders[fetcher->partition].epoch;
    return weir_network_leader(reader->network, fetcher->leaders, fetcher->partition, fetcher->use);
}

static bool has_new_leader(const weir_native_fetcher *fetcher) {
    return fetcher->batch_epoch >= 0 && fetcher->asked_epoch >= 0 &&
           fetcher->asked_epoch != fetcher->checked_epoch;
}

static int64_t wait_ms_of(const weir_native_reader *reader, const weir_native_fetcher *fetcher) {
    if (fetcher->high_watermark == WEIR_NO_OFFSET) return 0;
    int64_t given_ms = reader->network->context.config.fetch_wait_ms;
    int64_t quiet_ms =
        fetcher->fetch_offset < fetcher->stable_offset ? 0 : reader->polled_ms - reader->active_ms;
    return weir_min(weir_max(quiet_ms / 2, BUSY_WAIT_MS), given_ms ? given_ms : IDLE_WAIT_MS);
}

static bool joins_fetch(weir_native_reader *reader, weir_native_fetcher *fetcher,
                        const weir_channel *channel) {
    return channel_if_due(reader, fetcher) == channel && !has_new_leader(fetcher);
}

/* Fetches for `first`, and for every later fetcher that is due on the same channel. */
static void send_fetch(weir_native_reader *reader, weir_native_fetcher *first,
                       weir_channel *channel) {
    int64_t wait_ms = INT32_MAX;
    /* One that is about to try again would interrupt a long wait, and do so on every attempt. */
    for (const weir_native_fetcher *at = reader->first; at; at = at->next)
        if (reader->polled_ms < at->retry_ms) wait_ms = RETRY_MS;
    for (weir_native_fetcher *at = first; at; at = at->next)
        if (joins_fetch(reader, at, channel)) wait_ms = weir_min(wait_ms, wait_ms_of(reader, at));
    int64_t share = (int64_t)reader->setup->buffer_bytes / 8 /
                    weir_max((int64_t)reader->network->broker_count, 1);
    weir_request_list list =
        weir_request_fetch(weir_channel_begin(channel, WEIR_API_FETCH), (int32_t)wait_ms,
                           (int32_t)clamp(share, 256 << 10, 4 << 20));
    uint64_t request = reader->network->context.last_request;
    for (weir_native_fetcher *at = first; at; at = at->next) {
        if (!joins_fetch(reader, at, channel)) continue;
        const weir_partition_offset from = {at->topic->name, at->partition, at->fetch_offset};
        int64_t bytes =
            clamp((int64_t)at->largest_batch, (int64_t)reader->partition_bytes, INT32_MAX);
        weir_request_fetch_partition(&list, &from, at->asked_epoch, (int32_t)bytes);
        at->request = request;
    }
    weir_request_fetch_end(&list);
    weir_channel_send(channel, wait_ms, take_reply, reader);
}

static void send_epoch_check(weir_native_reader *reader, weir_native_fetcher *fetcher,
                             weir_channel *channel) {
    weir_request_epoch_end(weir_channel_begin(channel, WEIR_API_EPOCH_END), fetcher->topic->name,
                           fetcher->partition, fetcher->asked_epoch, fetcher->batch_epoch);
    fetcher->request = weir_channel_send(channel, 0, take_reply, reader);
}

/* The protocol has no way to take back a fetch that the broker is holding, but to hang up. */
static void interrupt_long_waits(weir_native_reader *reader) {
    for (weir_native_fetcher *fetcher = reader->first; fetcher; fetcher = fetcher->next) {
        weir_channel *channel = channel_if_due(reader, fetcher);
        if (channel && channel->pending_count && channel->head_size == 0 &&
            channel->due_ms - reader->polled_ms > INTERRUPT_MS)
            weir_channel_reset(channel);
    }
}

void weir_native_reader_poll(weir_native_reader *reader) {
    reader->polled_before_ms = reader->polled_ms;
    reader->polled_ms = reader->network->context.now_ms;
    if (reader->memory.queued_bytes >= reader->most_queued_bytes) make_room(reader);
    interrupt_long_waits(reader);
    for (weir_native_fetcher *fetcher = reader->first; fetcher; fetcher = fetcher->next) {
        weir_channel *channel = channel_if_due(reader, fetcher);
        if (!channel || !weir_channel_prepare(channel)) continue;
        if (has_new_leader(fetcher))
            send_epoch_check(reader, fetcher, channel);
        else if (channel->pending_count == 0)
            send_fetch(reader, fetcher, channel);
    }
}

/* ---- One fetcher ---- */

static bool is_use_taken(const weir_native_reader *reader, const char *topic, int32_t partition,
                         weir_channel_use use) {
    for (const weir_native_fetcher *other = reader->first; other; other = other->next)
        if (other->use == use && other->partition == partition &&
            strcmp(other->topic->name, topic) == 0)
            return true;
    return false;
}

weir_status weir_native_fetcher_open(weir_native_reader *reader, const weir_topic *topic,
                                     int32_t partition, int64_t offset,
                                     weir_native_fetcher **fetcher, weir_error **error) {
    assert(offset >= 0 && partition >= 0 && partition < topic->partition_count);
    weir_channel_use use = WEIR_USE_FETCH;
    while (use < WEIR_USE_COUNT && is_use_taken(reader, topic->name, partition, use)) use++;
    if (use == WEIR_USE_COUNT)
        return weir_fail(error, WEIR_BROKER,
                         "partition %d of topic '%s' cannot be read in more than %d places at once",
                         partition, topic->name, WEIR_USE_COUNT - WEIR_USE_FETCH);
    weir_topic_leaders *leaders = weir_network_topic(reader->network, topic);
    weir_native_fetcher *made = leaders ? malloc(sizeof *made) : NULL;
    if (!made) return weir_fail_memory(error);
    *made = (weir_native_fetcher){.topic = topic,
                                  .partition = partition,
                                  .leaders = leaders,
                                  .use = use,
                                  .position = offset,
                                  .fetch_offset = offset,
                                  .high_watermark = WEIR_NO_OFFSET,
                                  .stable_offset = WEIR_NO_OFFSET,
                                  .batch_epoch = NO_EPOCH,
                                  .reported_end = WEIR_NO_OFFSET,
                                  .asked_ms = reader->polled_ms};
    append(reader, made);
    reader->active_ms = reader->network->context.now_ms;
    wake_worker(reader);
    *fetcher = made;
    return WEIR_OK;
}

static void end_loan(weir_native_reader *reader) {
    if (reader->lender) weir_fetch_queue_end_loan(&reader->lender->queue, &reader->memory);
    reader->lender = NULL;
}

void weir_native_fetcher_close(weir_native_reader *reader, weir_native_fetcher *fetcher) {
    end_loan(reader);
    weir_fetch_queue_clear(&fetcher->queue, &reader->memory);
    detach(reader, fetcher);
    free(fetcher);
}

static weir_status fail_to_read(const weir_native_fetcher *fetcher, const char *why,
                                weir_error **error) {
    return weir_fail(error, WEIR_CORRUPT,
                     "partition %d of topic '%s' cannot be read at offset %lld: %s",
                     fetcher->partition, fetcher->topic->name, (long long)fetcher->position, why);
}

static weir_status take_messages(weir_native_reader *reader, weir_native_fetcher *fetcher,
                                 weir_batch *batch, weir_error **error) {
    weir_record_run run = {.messages = reader->messages,
                           .most_count = WEIR_COUNT(reader->messages),
                           .most_bytes = reader->take_bytes,
                           .topic = fetcher->topic,
                           .partition = fetcher->partition,
                           .from_offset = fetcher->position,
                           .headers = &reader->headers};
    while (run.count == 0 && !weir_fetch_queue_is_empty(&fetcher->queue)) {
        end_loan(reader);
        reader->lender = fetcher;
        weir_status status = weir_fetch_queue_take(&fetcher->queue, &reader->memory, &run);
        if (status == WEIR_CORRUPT)
            return fail_to_read(fetcher, "a batch's records are malformed", error);
        if (status != WEIR_OK) return weir_fail_memory(error);
    }
    batch->count = run.count;
    if (run.count == 0) return WEIR_OK;
    fetcher->position = weir_time_add(run.messages[run.count - 1].offset, 1);
    fetcher->reported_end = WEIR_NO_OFFSET;
    reader->active_ms = reader->polled_ms;
    return WEIR_OK;
}

weir_status weir_native_fetcher_fetch(weir_native_reader *reader, weir_native_fetcher *fetcher,
                                      weir_batch *batch, weir_error **error) {
    *batch = (weir_batch){.messages = reader->messages, .end_offset = WEIR_NO_OFFSET};
    end_loan(reader);
    if (fetcher->was_evicted) wake_worker(reader);
    fetcher->was_evicted = false;
    fetcher->asked_ms = reader->polled_ms;
    WEIR_TRY(take_messages(reader, fetcher, batch, error));
    if (!weir_fetch_queue_is_empty(&fetcher->queue)) return WEIR_OK;
    fetcher->position = fetcher->fetch_offset; /* R1 */
    if (has_stopped(fetcher)) {
        if (batch->count) return WEIR_OK;
        if (fetcher->is_denied) return weir_fail_acl(error, "Read", "topic", fetcher->topic->name);
        if (fetcher->damage) return fail_to_read(fetcher, fetcher->damage, error);
        batch->out_of_range = true;
    } else if (fetcher->position == fetcher->stable_offset &&
               fetcher->position != fetcher->reported_end) {
        batch->end_offset = fetcher->reported_end = fetcher->position;
    }
    return WEIR_OK;
}

int64_t weir_native_fetcher_high_watermark(const weir_native_fetcher *fetcher) {
    return fetcher->high_watermark;
}

bool weir_native_fetcher_has_advanced(weir_native_fetcher *fetcher) {
    bool has_advanced = fetcher->has_advanced;
    fetcher->has_advanced = false;
    return has_advanced;
}
