/* A simulated link as a reader. Replies come late, so what a feed says of its end may be stale. */
#include "base/error.h"
#include "sim/broker/internal.h"

#include <stdlib.h>

struct weir_feed {
    const weir_topic *topic;
    weir_sim_log *log;
    int64_t position;
    int64_t reported_end;
    int64_t shown; /* how far its messages, or the last `has_moved`, said that it had come */
    /* The latest reply: how far its messages reach, and the partition's ends at the time. */
    int64_t fetched, stable, high;
    int64_t due_ms;
    bool out_of_range;
};

static weir_status open_feed(weir_link *base, const weir_topic *topic, int32_t partition,
                             int64_t offset, weir_feed **feed, weir_error **error) {
    weir_sim_link *link = weir_sim_link_of(base);
    weir_sim_log *log = weir_sim_find_log(link->sim, topic->name, partition);
    if (!log)
        return weir_fail(error, WEIR_BROKER, "%s has no partition %d", topic->name, partition);
    link->feed_count++;
    link->sim->figures.rebuilds +=
        topic->role == WEIR_ROLE_CHANGELOG && offset > 0 && offset == log->start;
    if (offset < 0) weir_sim_violate(link->sim, "a feed of %s has no offset", topic->name);
    *feed = weir_sim_zalloc(link->sim, sizeof **feed);
    **feed = (weir_feed){.topic = topic,
                         .log = log,
                         .position = offset,
                         .shown = offset,
                         .reported_end = WEIR_NO_OFFSET,
                         .fetched = offset,
                         .stable = WEIR_NO_OFFSET,
                         .high = WEIR_NO_OFFSET,
                         .due_ms = weir_sim_reply_ms(link->sim)};
    return WEIR_OK;
}

/* Loans really end, so that the sanitizer sees any later use. */
static void end_loan(weir_sim_link *link) {
    free(link->batch_memory);
    link->batch_memory = NULL;
    link->batch.count = 0;
}

static void close_feed(weir_link *base, weir_feed *feed) {
    weir_sim_link *link = weir_sim_link_of(base);
    end_loan(link);
    link->feed_count--;
    free(feed);
}

static int64_t servable_end(const weir_sim *sim, const weir_sim_log *log) {
    int64_t elapsed_ms = sim->now_ms - log->paced_from_ms;
    if (elapsed_ms >= log->paced_for_ms) return log->stable;
    int64_t paced = log->paced_end * elapsed_ms / log->paced_for_ms;
    return paced < log->stable ? paced : log->stable;
}

static void take_reply(weir_sim_link *link, weir_feed *feed) {
    int64_t now_ms = link->sim->now_ms;
    if (link->client->cut || now_ms < feed->due_ms || now_ms < link->awake_ms) return;
    feed->due_ms = weir_sim_reply_ms(link->sim);
    feed->fetched = servable_end(link->sim, feed->log);
    feed->stable = feed->log->stable;
    feed->high = feed->log->end;
    feed->out_of_range = feed->position < feed->log->start || feed->position > feed->log->end;
}

static void lend(weir_sim_link *link, weir_feed *feed) {
    weir_sim *sim = link->sim;
    const weir_sim_log *log = feed->log;
    size_t most = 1 + (size_t)weir_sim_up_to(sim, (int64_t)sim->options.max_batch - 1), bytes = 0;
    size_t at = weir_sim_seek(log, feed->position), end = weir_sim_seek(log, feed->fetched);
    for (; at < end && link->batch.count < most; at++) {
        if (log->entries.items[at].dead) continue;
        weir_message *message = WEIR_SIM_ADD(sim, link->batch);
        *message = log->entries.items[at].message;
        message->topic = feed->topic;
        bytes += weir_sim_message_bytes(message);
    }
    feed->position = at < end ? log->entries.items[at].message.offset : feed->fetched;
    uint8_t *memory = link->batch_memory = sim->options.reallocate(NULL, bytes + 1);
    for (size_t i = 0; i < link->batch.count; i++)
        memory = weir_sim_move(&link->batch.items[i], memory);
}

static weir_status fetch(weir_link *base, weir_feed *feed, weir_batch *batch, weir_error **error) {
    (void)error;
    weir_sim_link *link = weir_sim_link_of(base);
    end_loan(link);
    *batch = (weir_batch){.end_offset = WEIR_NO_OFFSET};
    if (link->is_deaf) return WEIR_OK;
    if (feed->position >= feed->fetched && !feed->out_of_range) take_reply(link, feed);
    if (feed->position < feed->fetched && feed->position < feed->log->start)
        feed->out_of_range = true;
    batch->out_of_range = feed->out_of_range;
    if (feed->out_of_range) return WEIR_OK;
    if (feed->position < feed->fetched) lend(link, feed);
    batch->messages = link->batch.items;
    batch->count = link->batch.count;
    if (batch->count) feed->shown = batch->messages[batch->count - 1].offset + 1;
    link->is_deaf = link->turns_deaf && batch->count > 0;
    /* The end takes a fetch of its own, so it often comes after the last messages. */
    if (feed->position == feed->stable && feed->reported_end != feed->stable &&
        (!batch->count || weir_sim_chance(link->sim, 500)))
        batch->end_offset = feed->reported_end = feed->stable;
    return WEIR_OK;
}

static int64_t high_watermark(weir_link *base, weir_feed *feed) {
    (void)base;
    return feed->high;
}

static bool has_moved(weir_link *base, weir_feed *feed) {
    (void)base;
    bool moved = feed->position > feed->shown;
    feed->shown = feed->position;
    return moved;
}

void weir_sim_feed_ops(weir_link_ops *ops) {
    ops->open_feed = open_feed;
    ops->close_feed = close_feed;
    ops->fetch = fetch;
    ops->has_moved = has_moved;
    ops->high_watermark = high_watermark;
}
