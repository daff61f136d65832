/* A link's feeds, and the handles that fetch for them.
 *
 * librdkafka keeps at least one whole batch for each partition that it is assigned, however large
 * that is, so its own limits do not bound its memory. When the feeds' queues together outgrow their
 * budget, some partitions are therefore unassigned, and the feeds take turns. Until then none of
 * that costs anything.
 *   F1. An unassigned feed loses only what was prefetched. It resumes after its last message.
 *   F2. Between two counts of the queues, the handles fetch only a small part of the budget. */
#ifndef WEIR_KAFKA_FEEDS_H
#define WEIR_KAFKA_FEEDS_H
#include "kafka/handle.h"

/* A handle can be assigned a partition only once, so a second feed of it needs a second handle. */
enum { WEIR_MOST_READERS = 3 };

typedef struct weir_reader_handle {
    weir_handle handle;
    rd_kafka_topic_t **topics; /* by index; holding them keeps their metadata fresh */
} weir_reader_handle;

typedef struct weir_feeds {
    weir_client *client;
    const weir_link_setup *setup;
    weir_reader_handle readers[WEIR_MOST_READERS]; /* all but the first are opened when needed */
    weir_inbox inbox;
    weir_feed *first;
    size_t *message_bytes; /* by topic index: the latest average, or 0 */
    size_t waiting_count;  /* feeds that have been asked for messages, and wait for their turn */
    uint64_t last_ticket;
    int64_t polled_ms;
    int64_t polled_before_ms; /* the worker has had a whole turn since then to ask for a feed */
    int64_t trimmed_ms;
} weir_feeds;

/* `arena` must outlast them. Close them even if this fails. */
weir_status weir_feeds_open(weir_feeds *feeds, weir_client *client, const weir_link_setup *setup,
                            weir_arena *arena, weir_error **error);
void weir_feeds_close(weir_feeds *feeds);
weir_status weir_feeds_poll(weir_feeds *feeds, weir_error **error);

/* These are as in weir_link_ops. */
weir_status weir_feed_open(weir_link *base, const weir_topic *topic, int32_t partition,
                           int64_t offset, weir_feed **feed, weir_error **error);
void weir_feed_close(weir_link *base, weir_feed *feed);
weir_status weir_feed_fetch(weir_link *base, weir_feed *feed, weir_batch *batch,
                            weir_error **error);
int64_t weir_feed_high_watermark(weir_link *base, weir_feed *feed);
bool weir_feed_has_moved(weir_link *base, weir_feed *feed);
#endif
