/* The native client's producer. The sender delivers its messages, and this part runs the
 * transaction around them: it gets a producer id, tells the coordinator of each partition and of
 * the group, commits the offsets, and ends the transaction. It has one such request in flight at a
 * time, and repeats it until the answer is final.
 *   T1. A transaction is ended only when none of its batches is in flight.
 *   T2. A request without a clear answer may still reach the broker, and would count for whichever
 *       transaction is open by then. So the producer gets a new epoch before its next transaction,
 *       which fences such requests. It does the same after giving up a batch, to get new sequence
 *       numbers.
 *   T3. A transaction with such a request is not aborted, since a late batch could land behind the
 *       marker. The caller starts a new producer instead, which aborts it under a new epoch.
 *   T4. A producer that has been fenced stays so until the caller starts a new one. So when it asks
 *       for an epoch by itself, it names its last one. */
#ifndef WEIR_KAFKA_NATIVE_WRITER_H
#define WEIR_KAFKA_NATIVE_WRITER_H
#include "kafka/native/sender.h"

/* What the worker's present call is waiting for. */
typedef enum weir_writer_goal {
    WEIR_GOAL_NONE,
    WEIR_GOAL_PRODUCER_ID,
    WEIR_GOAL_OFFSETS,
    WEIR_GOAL_COMMIT,
    WEIR_GOAL_ABORT
} weir_writer_goal;

/* It must not move. */
typedef struct weir_native_writer {
    weir_network *network;
    const weir_client_setup *setup;
    weir_sender sender;
    char reason[WEIR_KAFKA_TEXT_SIZE]; /* why the last call did not give DONE */

    weir_producer_id predecessor; /* T4 */
    weir_writer_goal goal;        /* stays for as long as the call gives RETRY */
    bool has_reached_goal;
    int64_t goal_ms; /* when it was set */
    bool is_open;    /* the coordinator has begun the transaction */
    bool has_group;  /* and knows that it has offsets */
    /* Lent while weir_native_writer_send_offsets runs. */
    const weir_group_identity *member;
    const weir_partition_offset *offsets;
    size_t offset_count;

    weir_broker *coordinators[2]; /* of the transactional id and of the group; NULL if not known */
    uint64_t request;             /* in flight, or 0 */
    weir_api api;                 /* of that request, or of the one that it finds a broker for */
    size_t listed_count;          /* the partitions in it */
    int64_t retry_ms;
    int64_t pause_ms;
    rd_kafka_resp_err_t obstacle; /* the latest answer that made it try again, or 0 */
} weir_native_writer;

/* Release it even if this fails. */
weir_status weir_native_writer_init(weir_native_writer *writer, weir_network *network,
                                    const weir_client_setup *setup, weir_error **error);
void weir_native_writer_release(weir_native_writer *writer);
/* Sends what is due, without waiting. Call it after serving the network. */
void weir_native_writer_poll(weir_native_writer *writer);

/* These are as in weir_client_ops. They serve the network while they wait. */
weir_outcome weir_native_writer_start(weir_native_writer *writer, weir_error **error);
weir_outcome weir_native_writer_begin(weir_native_writer *writer, weir_error **error);
weir_outcome weir_native_writer_produce(weir_native_writer *writer, const weir_message *messages,
                                        size_t count, weir_error **error);
weir_outcome weir_native_writer_flush(weir_native_writer *writer, weir_error **error);
/* For transactions only. */
weir_outcome weir_native_writer_send_offsets(weir_native_writer *writer,
                                             const weir_group_identity *member,
                                             const weir_partition_offset *offsets, size_t count,
                                             weir_error **error);
weir_outcome weir_native_writer_commit(weir_native_writer *writer, weir_error **error);
weir_outcome weir_native_writer_abort(weir_native_writer *writer, weir_error **error);
#endif
