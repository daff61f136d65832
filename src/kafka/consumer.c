#include "kafka/consumer.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/client.h"
#include <assert.h>
#include <malloc.h>
#include <stdlib.h>

enum {
    FIRST_PROMPT_VERSION = 0x020200ff, /* it has fetch.queue.backoff.ms */
    /* What librdkafka spends on a queued message beyond its bytes. */
    MESSAGE_OVERHEAD_BYTES = 330,
    STATISTICS_MS = 5000,
    COUNTS_PER_BUDGET = 16, /* F2 */
    SILENT_MS = 2000,       /* after which no room is kept for a fetcher */
    UNWANTED_MS = 200,
    TRIM_MS = 100,
    LARGE_BLOCK_BYTES = 512 << 10,
    QUEUES_PER_TURN = 8 /* the end of a turn wastes one queue of messages */
};

struct weir_fetcher {
    weir_fetcher *next;
    weir_rdkafka_handle *handle;
    const weir_topic *topic;
    int32_t partition;
    rd_kafka_queue_t *queue;
    int64_t next_offset; /* where it resumes if it is assigned again (F1) */
    int64_t reached;     /* how far librdkafka had fetched at the last weir_fetcher_has_advanced */
    int64_t stale_high;  /* what the handle remembered from an earlier fetcher of this partition */
    bool has_heard;
    bool is_at_end;
    bool is_out_of_range;

    /* Taking turns. */
    bool is_assigned;
    bool has_waited; /* since the last weir_fetcher_has_advanced */
    uint64_t ticket; /* its place in line, or 0 */
    size_t message_bytes;
    size_t queued_bytes; /* at the last count */
    size_t room_bytes;   /* the most that it has had queued since it was last at its end */
    size_t taken_bytes;  /* in this turn */
    int64_t asked_ms;
    int64_t heard_ms;
};

static weir_consumer *consumer_of(weir_client *base) {
    return &((weir_kafka_client *)base)->consumer;
}

static size_t count_interval_bytes(const weir_consumer *consumer) {
    return consumer->setup->buffer_bytes / COUNTS_PER_BUDGET + 1;
}

/* ---- Assignments ---- */

static rd_kafka_error_t *change_assignment(weir_fetcher *fetcher, bool assigns) {
    const weir_partition_offset start = {fetcher->topic->name, fetcher->partition,
                                         fetcher->next_offset};
    rd_kafka_topic_partition_list_t *list = weir_rdkafka_list(&start, 1);
    rd_kafka_error_t *failure = assigns ? rd_kafka_incremental_assign(fetcher->handle->rk, list)
                                        : rd_kafka_incremental_unassign(fetcher->handle->rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    fetcher->is_assigned = assigns && !failure;
    return failure;
}

static weir_status assign(weir_consumer *consumer, weir_fetcher *fetcher, weir_error **error) {
    assert(!fetcher->is_assigned && !fetcher->ticket); /* F3 */
    fetcher->taken_bytes = 0;
    fetcher->heard_ms = consumer->polled_ms;
    rd_kafka_error_t *failure = change_assignment(fetcher, true);
    if (!failure) return WEIR_OK;
    weir_fail(error, WEIR_BROKER, "cannot read partition %d of topic '%s': %s", fetcher->partition,
              fetcher->topic->name, rd_kafka_error_string(failure));
    rd_kafka_error_destroy(failure);
    return WEIR_BROKER;
}

static void unassign(weir_fetcher *fetcher) {
    rd_kafka_error_t *failure = change_assignment(fetcher, false);
    if (failure) rd_kafka_error_destroy(failure);
    /* What was prefetched is now outdated, and asking for a message frees it. */
    for (rd_kafka_message_t *left; (left = rd_kafka_consume_queue(fetcher->queue, 0));)
        rd_kafka_message_destroy(left);
}

/* ---- Taking turns ---- */

/* librdkafka tells only how many messages a queue has, so their size is estimated in two ways, and
 * the larger counts. One is the size of this fetcher's latest messages. The other is that of the
 * topic's latest in any partition, which shows a change sooner, but is capped at the largest reply
 * so far. */
static size_t estimate_queue(const weir_consumer *consumer, const weir_fetcher *fetcher) {
    size_t count = rd_kafka_queue_length(fetcher->queue);
    if (count == 0) return 0;
    size_t largest = weir_rdkafka_largest_fetch(fetcher->handle);
    size_t usual = consumer->message_bytes[fetcher->topic->index];
    size_t like_others = usual && usual < largest / count ? count * usual : largest;
    size_t like_own = count * fetcher->message_bytes;
    return count * MESSAGE_OVERHEAD_BYTES + (like_own > like_others ? like_own : like_others);
}

/* Estimates every queue, and returns the room that the assigned fetchers need. */
static size_t count_queues(const weir_consumer *consumer) {
    size_t load = 0;
    for (weir_fetcher *fetcher = consumer->first; fetcher; fetcher = fetcher->next) {
        if (!fetcher->is_assigned) continue;
        fetcher->queued_bytes = estimate_queue(consumer, fetcher);
        if (fetcher->is_at_end || consumer->polled_ms - fetcher->heard_ms > SILENT_MS)
            fetcher->room_bytes = 0;
        if (fetcher->queued_bytes > fetcher->room_bytes)
            fetcher->room_bytes = fetcher->queued_bytes;
        load += fetcher->room_bytes;
    }
    return load;
}

/* A turn is over once the worker has stopped asking for the fetcher's messages, or has taken enough
 * of them to be worth the queue that unassigning it throws away. */
static bool has_had_its_turn(const weir_consumer *consumer, const weir_fetcher *fetcher) {
    if (consumer->polled_before_ms - fetcher->asked_ms > UNWANTED_MS) return true;
    return fetcher->taken_bytes >
           (fetcher->queued_bytes ? QUEUES_PER_TURN * fetcher->room_bytes : 0);
}

/* Of the fetchers that may give up their room, the one that was asked for messages longest ago; or
 * NULL. One that last reported the end of its partition may not: it must first deliver what has
 * come since, or its tasks would take the partition for empty and go on without it. */
static weir_fetcher *choose_to_unassign(const weir_consumer *consumer, bool cuts_turn_short) {
    weir_fetcher *chosen = NULL;
    for (weir_fetcher *fetcher = consumer->first; fetcher; fetcher = fetcher->next)
        if (fetcher->is_assigned && fetcher->room_bytes && !fetcher->is_at_end &&
            (cuts_turn_short || has_had_its_turn(consumer, fetcher)) &&
            (!chosen || fetcher->asked_ms < chosen->asked_ms))
            chosen = fetcher;
    return chosen;
}

static weir_fetcher *first_in_line(const weir_consumer *consumer) {
    weir_fetcher *first = NULL;
    for (weir_fetcher *fetcher = consumer->first; consumer->waiting_count && fetcher;
         fetcher = fetcher->next)
        if (fetcher->ticket && (!first || fetcher->ticket < first->ticket)) first = fetcher;
    return first;
}

static void leave_line(weir_consumer *consumer, weir_fetcher *fetcher) {
    assert(!fetcher->ticket || consumer->waiting_count > 0); /* F3 */
    consumer->waiting_count -= fetcher->ticket != 0;
    fetcher->ticket = 0;
}

/* Each thread allocates from an arena of its own, and the allocator keeps the large blocks that are
 * freed there. Giving them back is slow, so it is done only while memory is short. From then on
 * large blocks are also kept out of the arenas, where the gaps between them added a fifth. */
static void trim_arenas(weir_consumer *consumer) {
    if (consumer->polled_ms - consumer->trimmed_ms < TRIM_MS) return;
    consumer->trimmed_ms = consumer->polled_ms;
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    malloc_trim(0);
#endif
}

/* Unassigns fetchers until the queues fit the budget, and then gives turns to those in line. One
 * fetcher may always be read, even if its batch alone is larger than the budget. */
static weir_status share_room(weir_consumer *consumer, weir_error **error) {
    size_t budget = consumer->setup->buffer_bytes;
    size_t load = count_queues(consumer);
    bool fits = true;
    if (load > budget || consumer->waiting_count) trim_arenas(consumer);
    while (load > budget) {
        weir_fetcher *unwanted = choose_to_unassign(consumer, true);
        fits = unwanted != NULL;
        if (!unwanted || unwanted->room_bytes == load) break;
        unassign(unwanted);
        load -= unwanted->room_bytes;
    }
    for (weir_fetcher *next; (next = first_in_line(consumer));) {
        if (load == 0 || load + next->room_bytes <= budget) {
            leave_line(consumer, next);
            WEIR_TRY(assign(consumer, next, error));
            load += next->room_bytes;
            continue;
        }
        weir_fetcher *unwanted = choose_to_unassign(consumer, false);
        if (!unwanted) break;
        unassign(unwanted);
        load -= unwanted->room_bytes;
    }
    for (size_t i = 0; fits && i < WEIR_MOST_CONSUMER_HANDLES && consumer->handles[i].handle.rk;
         i++)
        weir_rdkafka_allow_fetches(&consumer->handles[i].handle,
                                   2 * count_interval_bytes(consumer));
    return WEIR_OK;
}

static bool is_count_due(const weir_consumer *consumer) {
    for (size_t i = 0; i < WEIR_MOST_CONSUMER_HANDLES && consumer->handles[i].handle.rk; i++)
        if (weir_rdkafka_fetched_bytes(&consumer->handles[i].handle) >=
            count_interval_bytes(consumer))
            return true;
    return false;
}

/* ---- Handles ---- */

static int64_t clamp(int64_t number, int64_t least, int64_t most) {
    return weir_min(weir_max(number, least), most);
}

/* A partition holds up to its limits plus one fetch, and small messages take four times their
 * size. */
static weir_status open_handle(weir_consumer *consumer, weir_consumer_handle *owner,
                               weir_error **error) {
    const weir_client_setup *setup = consumer->setup;
    int64_t share = (int64_t)(setup->buffer_bytes / 4 * 3 / setup->fetcher_count);
    /* Short queues stay in the processor's cache, but an older release pauses when one is full. */
    int64_t depth = rd_kafka_version() < FIRST_PROMPT_VERSION ? 4 : 1;
    int64_t fetch_bytes = clamp(share / 8, 32 << 10, depth * (192 << 10));
    weir_tuning tuning = {0};
    weir_tune(&tuning, true, "group.id", "%s", setup->group);
    weir_tune(&tuning, true, "statistics.interval.ms", "%d", STATISTICS_MS);
    weir_tune(&tuning, false, "queued.min.messages", "%lld",
              (long long)clamp(share / 2 / MESSAGE_OVERHEAD_BYTES, 500, depth * 5000));
    weir_tune(&tuning, false, "queued.max.messages.kbytes", "%lld",
              (long long)clamp(share / 2 / 1024, 64, depth * 1024));
    weir_tune(&tuning, false, "max.partition.fetch.bytes", "%lld", (long long)fetch_bytes);
    if (!weir_kafka_setting(consumer->shared, "message.max.bytes"))
        weir_tune(&tuning, false, "fetch.max.bytes", "%lld",
                  (long long)clamp((int64_t)setup->buffer_bytes / 8, 1 << 20, 8 << 20));
    WEIR_TRY(weir_rdkafka_open(&owner->handle, consumer->shared, WEIR_HANDLE_CONSUMER, &tuning,
                               NULL, error));
    weir_rdkafka_allow_fetches(&owner->handle, 2 * count_interval_bytes(consumer));
    rd_kafka_poll_set_consumer(owner->handle.rk);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        if (topic->role == WEIR_ROLE_SINK || topic->role == WEIR_ROLE_REJECTS) continue;
        owner->topics[i] = rd_kafka_topic_new(owner->handle.rk, topic->name, NULL);
    }
    return WEIR_OK;
}

weir_status weir_consumer_open(weir_consumer *consumer, weir_kafka_shared *shared,
                               const weir_client_setup *setup, weir_arena *arena,
                               weir_error **error) {
    consumer->shared = shared;
    consumer->setup = setup;
    /* The worker may have a batch of every fetcher queued at once. */
    weir_fetch_buffer_limit(&consumer->buffer, setup->buffer_bytes / 4 / setup->fetcher_count);
    consumer->message_bytes = weir_arena_alloc(arena, setup->topic_count, sizeof(size_t));
    if (!consumer->message_bytes) return weir_fail_memory(error);
    for (size_t i = 0; i < WEIR_MOST_CONSUMER_HANDLES; i++) {
        consumer->handles[i].topics = weir_arena_alloc(arena, setup->topic_count, sizeof(void *));
        if (!consumer->handles[i].topics) return weir_fail_memory(error);
    }
    return open_handle(consumer, &consumer->handles[0], error);
}

void weir_consumer_close(weir_consumer *consumer) {
    assert(!consumer->first); /* the fetchers are closed first */
    weir_fetch_buffer_release(&consumer->buffer);
    for (size_t r = 0; r < WEIR_MOST_CONSUMER_HANDLES && consumer->handles[r].handle.rk; r++) {
        weir_consumer_handle *owner = &consumer->handles[r];
        for (size_t i = 0; i < consumer->setup->topic_count; i++)
            if (owner->topics[i]) rd_kafka_topic_destroy(owner->topics[i]);
        weir_rdkafka_close(&owner->handle);
    }
}

weir_status weir_consumer_poll(weir_consumer *consumer, weir_error **error) {
    consumer->polled_before_ms = consumer->polled_ms;
    consumer->polled_ms = weir_steady_ms();
    for (size_t i = 0; i < WEIR_MOST_CONSUMER_HANDLES && consumer->handles[i].handle.rk; i++) {
        rd_kafka_message_t *notice = rd_kafka_consumer_poll(consumer->handles[i].handle.rk, 0);
        if (notice) rd_kafka_message_destroy(notice);
        WEIR_TRY(weir_rdkafka_check(&consumer->handles[i].handle, error));
    }
    return consumer->waiting_count || is_count_due(consumer) ? share_room(consumer, error)
                                                             : WEIR_OK;
}

static bool reads(const weir_consumer *consumer, const weir_rdkafka_handle *handle,
                  const weir_fetcher *like) {
    for (const weir_fetcher *fetcher = consumer->first; fetcher; fetcher = fetcher->next)
        if (fetcher->handle == handle && fetcher->partition == like->partition &&
            strcmp(fetcher->topic->name, like->topic->name) == 0)
            return true;
    return false;
}

static weir_status choose_handle(weir_consumer *consumer, weir_fetcher *fetcher,
                                 weir_error **error) {
    for (size_t i = 0; i < WEIR_MOST_CONSUMER_HANDLES; i++) {
        weir_consumer_handle *owner = &consumer->handles[i];
        if (reads(consumer, &owner->handle, fetcher)) continue;
        fetcher->handle = &owner->handle;
        return owner->handle.rk ? WEIR_OK : open_handle(consumer, owner, error);
    }
    return weir_fail(error, WEIR_BROKER,
                     "partition %d of topic '%s' cannot be read in more than %d places at once",
                     fetcher->partition, fetcher->topic->name, WEIR_MOST_CONSUMER_HANDLES);
}

/* ---- One fetcher ---- */

static int64_t cached_high(const weir_fetcher *fetcher) {
    int64_t low = 0;
    int64_t high = WEIR_NO_OFFSET;
    rd_kafka_get_watermark_offsets(fetcher->handle->rk, fetcher->topic->name, fetcher->partition,
                                   &low, &high);
    return weir_max(high, WEIR_NO_OFFSET);
}

static void free_fetcher(weir_fetcher *fetcher) {
    if (fetcher->queue) {
        rd_kafka_queue_io_event_enable(fetcher->queue, -1, NULL, 0);
        rd_kafka_queue_destroy(fetcher->queue);
    }
    free(fetcher);
}

static weir_status start_fetcher(weir_consumer *consumer, weir_fetcher *fetcher,
                                 weir_error **error) {
    WEIR_TRY(choose_handle(consumer, fetcher, error));
    fetcher->queue =
        rd_kafka_queue_get_partition(fetcher->handle->rk, fetcher->topic->name, fetcher->partition);
    if (!fetcher->queue) return weir_fail_memory(error);
    fetcher->stale_high = cached_high(fetcher);
    rd_kafka_queue_forward(fetcher->queue, NULL);
    weir_rdkafka_wake_on(consumer->setup->wake_fd, fetcher->queue);
    return assign(consumer, fetcher, error);
}

weir_status weir_fetcher_open(weir_client *base, const weir_topic *topic, int32_t partition,
                              int64_t offset, weir_fetcher **fetcher, weir_error **error) {
    weir_consumer *consumer = consumer_of(base);
    weir_fetcher *made = malloc(sizeof *made);
    if (!made) return weir_fail_memory(error);
    *made = (weir_fetcher){
        .next = consumer->first, .topic = topic, .partition = partition, .next_offset = offset};
    weir_status status = start_fetcher(consumer, made, error);
    if (status == WEIR_OK)
        *fetcher = consumer->first = made;
    else
        free_fetcher(made);
    return status;
}

void weir_fetcher_close(weir_client *base, weir_fetcher *fetcher) {
    weir_consumer *consumer = consumer_of(base);
    weir_fetch_buffer_clear(&consumer->buffer);
    if (fetcher->is_assigned) unassign(fetcher);
    leave_line(consumer, fetcher);
    weir_fetcher **place = &consumer->first;
    while (*place != fetcher) place = &(*place)->next;
    *place = fetcher->next;
    free_fetcher(fetcher);
}

static void note_batch(weir_consumer *consumer, weir_fetcher *fetcher, const weir_batch *batch) {
    fetcher->is_out_of_range = batch->out_of_range;
    if (batch->count == 0 && batch->end_offset == WEIR_NO_OFFSET) return;
    fetcher->has_heard = true;
    fetcher->heard_ms = consumer->polled_ms;
    fetcher->is_at_end = batch->end_offset != WEIR_NO_OFFSET;
    fetcher->next_offset = weir_max(fetcher->next_offset, batch->end_offset);
    if (batch->count == 0) return;
    fetcher->next_offset =
        weir_max(fetcher->next_offset, batch->messages[batch->count - 1].offset + 1);
    if (fetcher->message_bytes == 0)
        fetcher->room_bytes = 0; /* it was a guess, and a generous one */
    fetcher->message_bytes = consumer->buffer.bytes / batch->count + 1;
    consumer->message_bytes[fetcher->topic->index] = fetcher->message_bytes;
    fetcher->taken_bytes += consumer->buffer.bytes + batch->count * MESSAGE_OVERHEAD_BYTES;
}

weir_status weir_fetcher_fetch(weir_client *base, weir_fetcher *fetcher, weir_batch *batch,
                               weir_error **error) {
    weir_consumer *consumer = consumer_of(base);
    *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
    if (fetcher->is_out_of_range) return WEIR_OK;
    fetcher->asked_ms = consumer->polled_ms;
    if (!fetcher->is_assigned) {
        fetcher->has_waited = true;
        consumer->waiting_count += fetcher->ticket == 0;
        if (fetcher->ticket == 0) fetcher->ticket = ++consumer->last_ticket;
        return WEIR_OK;
    }
    WEIR_TRY(weir_fetch_buffer_fill(&consumer->buffer, consumer->shared, fetcher->queue,
                                    fetcher->topic, batch, error));
    note_batch(consumer, fetcher, batch);
    return is_count_due(consumer) ? share_room(consumer, error) : WEIR_OK;
}

int64_t weir_fetcher_high_watermark(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    int64_t high = cached_high(fetcher);
    return fetcher->has_heard || high != fetcher->stale_high ? high : WEIR_NO_OFFSET;
}

/* librdkafka drops aborted records unseen, and only its statistics tell how far it has come. */
bool weir_fetcher_has_advanced(weir_client *base, weir_fetcher *fetcher) {
    (void)base;
    int64_t reached =
        weir_rdkafka_fetch_offset(fetcher->handle, fetcher->topic->name, fetcher->partition);
    bool has_moved = fetcher->has_waited || !fetcher->is_assigned ||
                     (reached > fetcher->next_offset && reached != fetcher->reached);
    fetcher->reached = reached;
    fetcher->has_waited = false;
    return has_moved;
}
