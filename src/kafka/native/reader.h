/* The native client's consumer: it fetches the committed records of its fetchers' partitions from
 * their leaders, ahead of the worker and within the memory budget.
 *
 * Each channel has one fetch in flight, for those of its partitions that have room. A partition
 * needs room for a whole batch, however large. When the batches do not fit together, fetchers that
 * the worker has stopped asking give up theirs, and fetch them again later.
 *   R1. Every committed record from `position` to `fetch_offset` is in the fetcher's queue.
 *   R2. A fetcher that last reported the end of its partition never waits for room and never gives
 *       it up. Its tasks would take the partition for empty, and go on without it. */
#ifndef WEIR_KAFKA_NATIVE_READER_H
#define WEIR_KAFKA_NATIVE_READER_H
#include "kafka/native/fetch_queue.h"
#include "kafka/native/network.h"

enum { WEIR_MOST_FETCHED_MESSAGES = 512 };

typedef struct weir_native_fetcher weir_native_fetcher;

/* It must not move. */
typedef struct weir_native_reader {
    weir_network *network;
    const weir_client_setup *setup;
    weir_native_fetcher *first; /* the one that has gone longest without records comes first */
    weir_native_fetcher *last;
    weir_native_fetcher *lender; /* of the messages that the worker has, or NULL */
    weir_fetch_memory memory;
    size_t most_queued_bytes;
    size_t partition_bytes; /* to ask for at once */
    size_t take_bytes;      /* to give the worker at once */
    int64_t active_ms;      /* when records last came or were taken */
    int64_t polled_ms;
    int64_t polled_before_ms; /* the worker has had a whole turn since then to ask for a fetcher */
    weir_buf headers;
    weir_message messages[WEIR_MOST_FETCHED_MESSAGES];
} weir_native_reader;

void weir_native_reader_init(weir_native_reader *reader, weir_network *network,
                             const weir_client_setup *setup);
/* The fetchers are closed first. */
void weir_native_reader_release(weir_native_reader *reader);
/* Sends the fetches that are due. Call it once in each of the worker's turns, after serving the
 * network. */
void weir_native_reader_poll(weir_native_reader *reader);

/* These are as in weir_client_ops. */
weir_status weir_native_fetcher_open(weir_native_reader *reader, const weir_topic *topic,
                                     int32_t partition, int64_t offset,
                                     weir_native_fetcher **fetcher, weir_error **error);
void weir_native_fetcher_close(weir_native_reader *reader, weir_native_fetcher *fetcher);
weir_status weir_native_fetcher_fetch(weir_native_reader *reader, weir_native_fetcher *fetcher,
                                      weir_batch *batch, weir_error **error);
int64_t weir_native_fetcher_high_watermark(const weir_native_fetcher *fetcher);
bool weir_native_fetcher_has_advanced(weir_native_fetcher *fetcher);
#endif
