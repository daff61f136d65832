/* The consumer side of a worker's client: its fetchers, and the librdkafka handles that fetch
 * for them.
 *
 * librdkafka keeps at least one whole batch for each partition that it is assigned, however
 * large that batch is, so its own settings do not bound its memory. Weir therefore estimates the
 * size of each fetcher's queue. When together they outgrow the budget, it unassigns some
 * partitions, and the fetchers take turns: one that is asked for messages while unassigned waits
 * in line for room. While the queues fit, none of this costs anything.
 *   F1. An unassigned fetcher loses only what was prefetched, and resumes after its last
 *       message.
 *   F2. Between two estimates of the queues, the handles fetch only a small part of the budget.
 *   F3. A fetcher is in line only while it is unassigned, and `waiting_count` counts those in
 *       line. */
#ifndef WEIR_KAFKA_CONSUMER_H
#define WEIR_KAFKA_CONSUMER_H
#include "kafka/fetch_buffer.h"
#include "kafka/rdkafka_handle.h"

/* A handle can be assigned a partition only once, so a second fetcher of it needs a second handle.
 */
enum { WEIR_MOST_CONSUMER_HANDLES = 3 };

typedef struct weir_consumer_handle {
    weir_rdkafka_handle handle;
    rd_kafka_topic_t **topics; /* by index; holding them keeps their metadata fresh */
} weir_consumer_handle;

typedef struct weir_consumer {
    weir_kafka_shared *shared;
    const weir_client_setup *setup;
    weir_consumer_handle
        handles[WEIR_MOST_CONSUMER_HANDLES]; /* all but the first are opened when needed */
    weir_fetch_buffer buffer;
    weir_fetcher *first;
    size_t *message_bytes; /* by topic index: the latest average, or 0 */
    size_t waiting_count;  /* fetchers that have been asked for messages, and wait for their turn */
    uint64_t last_ticket;
    int64_t polled_ms;
    int64_t polled_before_ms; /* the worker has had a whole turn since then to ask for a fetcher */
    int64_t trimmed_ms;
} weir_consumer;

/* `arena` must outlast them. Close them even if this fails. */
weir_status weir_consumer_open(weir_consumer *consumer, weir_kafka_shared *shared,
                               const weir_client_setup *setup, weir_arena *arena,
                               weir_error **error);
void weir_consumer_close(weir_consumer *consumer);
weir_status weir_consumer_poll(weir_consumer *consumer, weir_error **error);

/* These are as in weir_client_ops. */
weir_status weir_fetcher_open(weir_client *base, const weir_topic *topic, int32_t partition,
                              int64_t offset, weir_fetcher **fetcher, weir_error **error);
void weir_fetcher_close(weir_client *base, weir_fetcher *fetcher);
weir_status weir_fetcher_fetch(weir_client *base, weir_fetcher *fetcher, weir_batch *batch,
                               weir_error **error);
int64_t weir_fetcher_high_watermark(weir_client *base, weir_fetcher *fetcher);
bool weir_fetcher_has_advanced(weir_client *base, weir_fetcher *fetcher);
#endif
