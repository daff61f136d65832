/* A client's fetchers, and the handles that fetch for them.
 *
 * librdkafka keeps at least one whole batch for each partition that it is assigned, however large
 * that is, so its own limits do not bound its memory. When the fetchers' queues together outgrow
 * their budget, some partitions are therefore unassigned, and the fetchers take turns. Until then
 * none of that costs anything. F1. An unassigned fetcher loses only what was prefetched. It resumes
 * after its last message. F2. Between two counts of the queues, the handles fetch only a small part
 * of the budget. */
#ifndef WEIR_KAFKA_FEEDS_H
#define WEIR_KAFKA_FEEDS_H
#include "kafka/handle.h"

/* A handle can be assigned a partition only once, so a second fetcher of it needs a second handle.
 */
enum { WEIR_MOST_READERS = 3 };

typedef struct weir_reader_handle {
    weir_handle handle;
    rd_kafka_topic_t **topics; /* by index; holding them keeps their metadata fresh */
} weir_reader_handle;

typedef struct weir_fetchers {
    weir_kafka_shared *shared;
    const weir_client_setup *setup;
    weir_reader_handle readers[WEIR_MOST_READERS]; /* all but the first are opened when needed */
    weir_inbox inbox;
    weir_fetcher *first;
    size_t *message_bytes; /* by topic index: the latest average, or 0 */
    size_t waiting_count;  /* fetchers that have been asked for messages, and wait for their turn */
    uint64_t last_ticket;
    int64_t polled_ms;
    int64_t polled_before_ms; /* the worker has had a whole turn since then to ask for a fetcher */
    int64_t trimmed_ms;
} weir_fetchers;

/* `arena` must outlast them. Close them even if this fails. */
weir_status weir_fetchers_open(weir_fetchers *fetchers, weir_kafka_shared *shared,
                               const weir_client_setup *setup, weir_arena *arena,
                               weir_error **error);
void weir_fetchers_close(weir_fetchers *fetchers);
weir_status weir_fetchers_poll(weir_fetchers *fetchers, weir_error **error);

/* These are as in weir_client_ops. */
weir_status weir_fetcher_open(weir_client *base, const weir_topic *topic, int32_t partition,
                              int64_t offset, weir_fetcher **fetcher, weir_error **error);
void weir_fetcher_close(weir_client *base, weir_fetcher *fetcher);
weir_status weir_fetcher_fetch(weir_client *base, weir_fetcher *fetcher, weir_batch *batch,
                               weir_error **error);
int64_t weir_fetcher_high_watermark(weir_client *base, weir_fetcher *fetcher);
bool weir_fetcher_has_advanced(weir_client *base, weir_fetcher *fetcher);
#endif
