#include "kafka/feeds.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/link.h"
#include <malloc.h>
#include <stdlib.h>

enum {
    FIRST_PROMPT_VERSION = 0x020200ff, /* it has fetch.queue.backoff.ms */
    /* What librdkafka spends on a queued message beyond its bytes. */
    MESSAGE_OVERHEAD_BYTES = 330,
    STATISTICS_MS = 5000,
    COUNTS_PER_BUDGET = 16, /* F2 */
    SILENT_MS = 2000,       /* after which no room is kept for a feed */
    UNWANTED_MS = 200,
    TRIM_MS = 100,
    LARGE_BLOCK_BYTES = 512 << 10,
    QUEUES_PER_TURN = 8 /* the end of a turn wastes one queue of messages */
};

struct weir_feed {
    weir_feed *next;
    weir_handle *reader;
    const weir_topic *topic;
    int32_t partition;
    rd_kafka_queue_t *queue;
    int64_t position;   /* after its last message or end */
    int64_t reached;    /* how far librdkafka had fetched at the last weir_feed_has_moved */
    int64_t stale_high; /* what the handle remembered from an earlier feed of this partition */
    bool has_heard;
    bool is_at_end;
    bool is_out_of_range;

    /* Taking turns. */
    bool is_assigned;
    bool has_waited; /* since the last weir_feed_has_moved */
    uint64_t ticket; /* its place in line, or 0 */
    size_t message_bytes;
    size_t queued_bytes; /* at the last count */
    size_t room_bytes;   /* the most that it has had queued since it was last at its end */
    size_t taken_bytes;  /* in this turn */
    int64_t asked_ms;
    int64_t heard_ms;
};

static weir_feeds *feeds_of(weir_link *base) {
    return &((weir_kafka_link *)base)->feeds;
}

static size_t count_interval_bytes(const weir_feeds *feeds) {
    return feeds->setup->buffer_bytes / COUNTS_PER_BUDGET + 1;
}

/* ---- Assignments ---- */

static rd_kafka_error_t *change_assignment(weir_feed *feed, bool assigns) {
    const weir_position position = {feed->topic->name, feed->partition, feed->position};
    rd_kafka_topic_partition_list_t *list = weir_kafka_list(&position, 1);
    rd_kafka_error_t *failure = assigns ? rd_kafka_incremental_assign(feed->reader->rk, list)
                                        : rd_kafka_incremental_unassign(feed->reader->rk, list);
    rd_kafka_topic_partition_list_destroy(list);
    feed->is_assigned = assigns && !failure;
    return failure;
}

static weir_status assign(weir_feeds *feeds, weir_feed *feed, weir_error **error) {
    feed->taken_bytes = 0;
    feed->heard_ms = feeds->polled_ms;
    rd_kafka_error_t *failure = change_assignment(feed, true);
    if (!failure) return WEIR_OK;
    weir_fail(error, WEIR_BROKER, "cannot read partition %d of topic '%s': %s", feed->partition,
              feed->topic->name, rd_kafka_error_string(failure));
    rd_kafka_error_destroy(failure);
    return WEIR_BROKER;
}

static void unassign(weir_feed *feed) {
    rd_kafka_error_t *failure = change_assignment(feed, false);
    if (failure) rd_kafka_error_destroy(failure);
    /* What was prefetched is now outdated, and asking for a message frees it. */
    for (rd_kafka_message_t *left; (left = rd_kafka_consume_queue(feed->queue, 0));)
        rd_kafka_message_destroy(left);
}

/* ---- Taking turns ---- */

/* librdkafka tells only the number of messages, so they are taken to be like those before them. A
 * change of size shows first in the topic's other partitions, but no reply was larger than the
 * largest. */
static size_t estimate_queue(const weir_feeds *feeds, const weir_feed *feed) {
    size_t count = rd_kafka_queue_length(feed->queue);
    if (count == 0) return 0;
    size_t largest = weir_handle_largest_fetch(feed->reader);
    size_t usual = feeds->message_bytes[feed->topic->index];
    size_t like_others = usual && usual < largest / count ? count * usual : largest;
    size_t like_own = count * feed->message_bytes;
    return count * MESSAGE_OVERHEAD_BYTES + (like_own > like_others ? like_own : like_others);
}

/* The room that the assigned feeds need. */
static size_t count_queues(const weir_feeds *feeds) {
    size_t load = 0;
    for (weir_feed *feed = feeds->first; feed; feed = feed->next) {
        if (!feed->is_assigned) continue;
        feed->queued_bytes = estimate_queue(feeds, feed);
        if (feed->is_at_end || feeds->polled_ms - feed->heard_ms > SILENT_MS) feed->room_bytes = 0;
        if (feed->queued_bytes > feed->room_bytes) feed->room_bytes = feed->queued_bytes;
        load += feed->room_bytes;
    }
    return load;
}

static bool has_had_its_turn(const weir_feeds *feeds, const weir_feed *feed) {
    if (feeds->polled_before_ms - feed->asked_ms > UNWANTED_MS) return true;
    return feed->taken_bytes > (feed->queued_bytes ? QUEUES_PER_TURN * feed->room_bytes : 0);
}

/* The least wanted feed that may give up its room, or NULL. One that has said that it is at its end
 * must first show that it no longer is, or its slot would go on without it. */
static weir_feed *choose_leaver(const weir_feeds *feeds, bool cuts_turn_short) {
    weir_feed *chosen = NULL;
    for (weir_feed *feed = feeds->first; feed; feed = feed->next)
        if (feed->is_assigned && feed->room_bytes && !feed->is_at_end &&
            (cuts_turn_short || has_had_its_turn(feeds, feed)) &&
            (!chosen || feed->asked_ms < chosen->asked_ms))
            chosen = feed;
    return chosen;
}

static weir_feed *first_in_line(const weir_feeds *feeds) {
    weir_feed *first = NULL;
    for (weir_feed *feed = feeds->first; feeds->waiting_count && feed; feed = feed->next)
        if (feed->ticket && (!first || feed->ticket < first->ticket)) first = feed;
    return first;
}

static void leave_line(weir_feeds *feeds, weir_feed *feed) {
    feeds->waiting_count -= feed->ticket != 0;
    feed->ticket = 0;
}

/* Each thread allocates from an arena of its own, and the allocator keeps the large blocks that are
 * freed there. Giving them back is slow, so it is done only while memory is short. From then on
 * large blocks are also kept out of the arenas, where the gaps between them added a fifth. */
static void trim_arenas(weir_feeds *feeds) {
    if (feeds->polled_ms - feeds->trimmed_ms < TRIM_MS) return;
    feeds->trimmed_ms = feeds->polled_ms;
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
    malloc_trim(0);
#endif
}

/* One feed may always be read, even if its batch alone is larger than the budget. */
static weir_status share_room(weir_feeds *feeds, weir_error **error) {
    size_t budget = feeds->setup->buffer_bytes;
    size_t load = count_queues(feeds);
    bool fits = true;
    if (load > budget || feeds->waiting_count) trim_arenas(feeds);
    while (load > budget) {
        weir_feed *leaver = choose_leaver(feeds, true);
        fits = leaver != NULL;
        if (!leaver || leaver->room_bytes == load) break;
        unassign(leaver);
        load -= leaver->room_bytes;
    }
    for (weir_feed *next; (next = first_in_line(feeds));) {
        if (load == 0 || load + next->room_bytes <= budget) {
            leave_line(feeds, next);
            WEIR_TRY(assign(feeds, next, error));
            load += next->room_bytes;
            continue;
        }
        weir_feed *leaver = choose_leaver(feeds, false);
        if (!leaver) break;
        unassign(leaver);
        load -= leaver->room_bytes;
    }
    for (size_t i = 0; fits && i < WEIR_MOST_READERS && feeds->readers[i].handle.rk; i++)
        weir_handle_allow_fetches(&feeds->readers[i].handle, 2 * count_interval_bytes(feeds));
    return WEIR_OK;
}

static bool is_count_due(const weir_feeds *feeds) {
    for (size_t i = 0; i < WEIR_MOST_READERS && feeds->readers[i].handle.rk; i++)
        if (weir_handle_fetched_bytes(&feeds->readers[i].handle) >= count_interval_bytes(feeds))
            return true;
    return false;
}

/* ---- Readers ---- */

static int64_t clamp(int64_t number, int64_t least, int64_t most) {
    return weir_min(weir_max(number, least), most);
}

/* A partition holds up to its limits plus one fetch, and small messages take four times their
 * size. */
static weir_status open_reader(weir_feeds *feeds, weir_reader_handle *reader, weir_error **error) {
    const weir_link_setup *setup = feeds->setup;
    int64_t share = (int64_t)(setup->buffer_bytes / 4 * 3 / setup->feed_count);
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
    if (!weir_client_setting(feeds->client, "message.max.bytes"))
        weir_tune(&tuning, false, "fetch.max.bytes", "%lld",
                  (long long)clamp((int64_t)setup->buffer_bytes / 8, 1 << 20, 8 << 20));
    WEIR_TRY(weir_handle_open(&reader->handle, feeds->client, WEIR_JOB_DATA, &tuning, NULL, error));
    weir_handle_allow_fetches(&reader->handle, 2 * count_interval_bytes(feeds));
    rd_kafka_poll_set_consumer(reader->handle.rk);
    for (size_t i = 0; i < setup->topic_count; i++) {
        const weir_topic *topic = &setup->topics[i];
        if (topic->role == WEIR_ROLE_SINK || topic->role == WEIR_ROLE_REJECTS) continue;
        reader->topics[i] = rd_kafka_topic_new(reader->handle.rk, topic->name, NULL);
    }
    return WEIR_OK;
}

weir_status weir_feeds_open(weir_feeds *feeds, weir_client *client, const weir_link_setup *setup,
                            weir_arena *arena, weir_error **error) {
    feeds->client = client;
    feeds->setup = setup;
    /* The worker may have a batch of every feed queued at once. */
    weir_inbox_limit(&feeds->inbox, setup->buffer_bytes / 4 / setup->feed_count);
    feeds->message_bytes = weir_arena_alloc(arena, setup->topic_count, sizeof(size_t));
    if (!feeds->message_bytes) return weir_fail_memory(error);
    for (size_t i = 0; i < WEIR_MOST_READERS; i++) {
        feeds->readers[i].topics = weir_arena_alloc(arena, setup->topic_count, sizeof(void *));
        if (!feeds->readers[i].topics) return weir_fail_memory(error);
    }
    return open_reader(feeds, &feeds->readers[0], error);
}

void weir_feeds_close(weir_feeds *feeds) {
    weir_inbox_release(&feeds->inbox);
    for (size_t r = 0; r < WEIR_MOST_READERS && feeds->readers[r].handle.rk; r++) {
        weir_reader_handle *reader = &feeds->readers[r];
        for (size_t i = 0; i < feeds->setup->topic_count; i++)
            if (reader->topics[i]) rd_kafka_topic_destroy(reader->topics[i]);
        weir_handle_close(&reader->handle);
    }
}

weir_status weir_feeds_poll(weir_feeds *feeds, weir_error **error) {
    feeds->polled_before_ms = feeds->polled_ms;
    feeds->polled_ms = weir_steady_ms();
    for (size_t i = 0; i < WEIR_MOST_READERS && feeds->readers[i].handle.rk; i++) {
        rd_kafka_message_t *notice = rd_kafka_consumer_poll(feeds->readers[i].handle.rk, 0);
        if (notice) rd_kafka_message_destroy(notice);
        WEIR_TRY(weir_handle_check(&feeds->readers[i].handle, error));
    }
    return feeds->waiting_count || is_count_due(feeds) ? share_room(feeds, error) : WEIR_OK;
}

static bool reads(const weir_feeds *feeds, const weir_handle *reader, const weir_feed *like) {
    for (const weir_feed *feed = feeds->first; feed; feed = feed->next)
        if (feed->reader == reader && feed->partition == like->partition &&
            strcmp(feed->topic->name, like->topic->name) == 0)
            return true;
    return false;
}

static weir_status choose_reader(weir_feeds *feeds, weir_feed *feed, weir_error **error) {
    for (size_t i = 0; i < WEIR_MOST_READERS; i++) {
        weir_reader_handle *reader = &feeds->readers[i];
        if (reads(feeds, &reader->handle, feed)) continue;
        feed->reader = &reader->handle;
        return reader->handle.rk ? WEIR_OK : open_reader(feeds, reader, error);
    }
    return weir_fail(error, WEIR_BROKER,
                     "partition %d of topic '%s' cannot be read in more than %d places at once",
                     feed->partition, feed->topic->name, WEIR_MOST_READERS);
}

/* ---- One feed ---- */

static int64_t cached_high(const weir_feed *feed) {
    int64_t low = 0;
    int64_t high = WEIR_NO_OFFSET;
    rd_kafka_get_watermark_offsets(feed->reader->rk, feed->topic->name, feed->partition, &low,
                                   &high);
    return weir_max(high, WEIR_NO_OFFSET);
}

static void free_feed(weir_feed *feed) {
    if (feed->queue) {
        rd_kafka_queue_io_event_enable(feed->queue, -1, NULL, 0);
        rd_kafka_queue_destroy(feed->queue);
    }
    free(feed);
}

static weir_status start_feed(weir_feeds *feeds, weir_feed *feed, weir_error **error) {
    WEIR_TRY(choose_reader(feeds, feed, error));
    feed->queue =
        rd_kafka_queue_get_partition(feed->reader->rk, feed->topic->name, feed->partition);
    if (!feed->queue) return weir_fail_memory(error);
    feed->stale_high = cached_high(feed);
    rd_kafka_queue_forward(feed->queue, NULL);
    weir_link_wake_on(feeds->setup, feed->queue);
    return assign(feeds, feed, error);
}

weir_status weir_feed_open(weir_link *base, const weir_topic *topic, int32_t partition,
                           int64_t offset, weir_feed **feed, weir_error **error) {
    weir_feeds *feeds = feeds_of(base);
    weir_feed *made = malloc(sizeof *made);
    if (!made) return weir_fail_memory(error);
    *made = (weir_feed){
        .next = feeds->first, .topic = topic, .partition = partition, .position = offset};
    weir_status status = start_feed(feeds, made, error);
    if (status == WEIR_OK)
        *feed = feeds->first = made;
    else
        free_feed(made);
    return status;
}

void weir_feed_close(weir_link *base, weir_feed *feed) {
    weir_feeds *feeds = feeds_of(base);
    weir_inbox_empty(&feeds->inbox);
    if (feed->is_assigned) unassign(feed);
    leave_line(feeds, feed);
    weir_feed **place = &feeds->first;
    while (*place != feed) place = &(*place)->next;
    *place = feed->next;
    free_feed(feed);
}

static void note_batch(weir_feeds *feeds, weir_feed *feed, const weir_batch *batch) {
    feed->is_out_of_range = batch->out_of_range;
    if (batch->count == 0 && batch->end_offset == WEIR_NO_OFFSET) return;
    feed->has_heard = true;
    feed->heard_ms = feeds->polled_ms;
    feed->is_at_end = batch->end_offset != WEIR_NO_OFFSET;
    feed->position = weir_max(feed->position, batch->end_offset);
    if (batch->count == 0) return;
    feed->position = weir_max(feed->position, batch->messages[batch->count - 1].offset + 1);
    if (feed->message_bytes == 0) feed->room_bytes = 0; /* it was a guess, and a generous one */
    feed->message_bytes = feeds->inbox.bytes / batch->count + 1;
    feeds->message_bytes[feed->topic->index] = feed->message_bytes;
    feed->taken_bytes += feeds->inbox.bytes + batch->count * MESSAGE_OVERHEAD_BYTES;
}

weir_status weir_feed_fetch(weir_link *base, weir_feed *feed, weir_batch *batch,
                            weir_error **error) {
    weir_feeds *feeds = feeds_of(base);
    *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
    if (feed->is_out_of_range) return WEIR_OK;
    feed->asked_ms = feeds->polled_ms;
    if (!feed->is_assigned) {
        feed->has_waited = true;
        feeds->waiting_count += feed->ticket == 0;
        if (feed->ticket == 0) feed->ticket = ++feeds->last_ticket;
        return WEIR_OK;
    }
    WEIR_TRY(weir_inbox_fill(&feeds->inbox, feeds->client, feed->queue, feed->topic, batch, error));
    note_batch(feeds, feed, batch);
    return is_count_due(feeds) ? share_room(feeds, error) : WEIR_OK;
}

int64_t weir_feed_high_watermark(weir_link *base, weir_feed *feed) {
    (void)base;
    int64_t high = cached_high(feed);
    return feed->has_heard || high != feed->stale_high ? high : WEIR_NO_OFFSET;
}

/* librdkafka drops aborted records unseen, and only its statistics tell how far it has come. */
bool weir_feed_has_moved(weir_link *base, weir_feed *feed) {
    (void)base;
    int64_t reached = weir_handle_fetch_offset(feed->reader, feed->topic->name, feed->partition);
    bool has_moved = feed->has_waited || !feed->is_assigned ||
                     (reached > feed->position && reached != feed->reached);
    feed->reached = reached;
    feed->has_waited = false;
    return has_moved;
}
