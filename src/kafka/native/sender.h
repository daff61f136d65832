/* Gathers a transaction's messages into batches, and delivers each exactly once and in order.
 *
 * A batch is closed when it is full, or at a flush. It gets its sequence number when it is first
 * sent, and is kept until the broker acknowledges it. If an attempt fails, the partition waits for
 * its other replies and then sends the same bytes again, oldest first. The broker recognises the
 * batches that it has already.
 *   S1. Only a partition's oldest five batches are ever sent, since a broker remembers no more.
 *   S2. A partition's batches in flight are all on one channel, so their replies come in order.
 *   S3. A broker that has no batch of this producer yet takes any sequence number for the first.
 *       So until one is acknowledged, a partition has only one in flight.
 *   S4. In a transaction, nothing is sent to a partition before the coordinator knows of it.
 *   S5. After a failure nothing more is sent, until weir_sender_begin.
 *   S6. A partition has one run of sequence numbers, however many weir_topics name it. With two,
 *       the broker would drop new batches as repeats. */
#ifndef WEIR_KAFKA_NATIVE_SENDER_H
#define WEIR_KAFKA_NATIVE_SENDER_H
#include "kafka/native/network.h"

typedef struct weir_outgoing_batch weir_outgoing_batch;

typedef enum weir_enrolment {
    WEIR_ENROLMENT_NONE,   /* this transaction has no message for the partition */
    WEIR_ENROLMENT_NEEDED, /* it has, and the coordinator is still to be told */
    WEIR_ENROLMENT_ASKED,
    WEIR_ENROLMENT_DONE
} weir_enrolment;

typedef struct weir_outgoing_partition {
    weir_outgoing_batch *open;
    weir_outgoing_batch *first; /* of the closed ones */
    weir_outgoing_batch *last;
    weir_enrolment enrolment;
    int32_t next_sequence;
    bool is_known; /* S3 */

    weir_channel *channel;
    uint64_t requests[WEIR_MOST_IN_FLIGHT]; /* in flight, oldest first */
    size_t request_count;
    bool must_resend; /* an attempt has failed, so the replies after it count for nothing */
    int64_t retry_ms;
    int64_t delivered; /* one past the last offset that this transaction wrote; else 0 */
} weir_outgoing_partition;

typedef struct weir_outgoing_topic {
    struct weir_outgoing_topic *next;
    weir_topic_leaders *leaders; /* of the weir_topic of this name that has the most partitions */
    weir_outgoing_partition *partitions;
} weir_outgoing_topic;

/* Why the transaction cannot commit. */
typedef struct weir_send_failure {
    rd_kafka_resp_err_t code; /* the gravest that is no refusal, or 0 */
    const char *topic;        /* that it concerns, or NULL */
    weir_refusal refusal;     /* the first; its count is 0 if there was none */
} weir_send_failure;

/* It must not move. */
typedef struct weir_sender {
    weir_network *network;
    const weir_client_setup *setup;
    weir_producer_id producer; /* nothing is sent while it has none */
    weir_outgoing_topic *topics;
    weir_outgoing_topic **topics_by_index; /* NULL for those that it has not written yet */

    size_t held_bytes; /* of all batches, before compression */
    size_t most_held_bytes;
    size_t closed_count;
    size_t in_flight_count;
    bool needs_enrolment; /* a closed batch is held back by S4 */

    weir_send_failure failure;
    bool has_given_up; /* on a batch, so this producer's sequence numbers are of no more use */
    bool has_doubt;    /* an attempt got no clear answer, so it may still reach the log */

    weir_outgoing_batch *spares;
    size_t spare_bytes;
    weir_compressor compressor;
    weir_buf scratch;
} weir_sender;

/* Release it even if this fails. */
weir_status weir_sender_init(weir_sender *sender, weir_network *network,
                             const weir_client_setup *setup, weir_error **error);
void weir_sender_release(weir_sender *sender);

/* Forgets every batch and request, and the producer id with its sequence numbers. */
void weir_sender_restart(weir_sender *sender);
/* Forgets the last transaction's failure, partitions and offsets. No batch may be left. */
void weir_sender_begin(weir_sender *sender);

/* Copies the message. `wall_ms` is the timestamp for Weir's own topics, whose event times travel in
 * the values. It fails only for lack of memory. */
weir_status weir_sender_add(weir_sender *sender, const weir_message *message, int64_t wall_ms);
weir_status weir_sender_close_batches(weir_sender *sender);
/* Sends what can be sent, and gives up on batches that have taken too long. */
void weir_sender_send(weir_sender *sender);

/* Notes a failure. `topic` may be NULL, and must otherwise last as long as the network. */
void weir_sender_fail(weir_sender *sender, rd_kafka_resp_err_t code, const char *topic);
static inline bool weir_sender_has_failed(const weir_sender *sender) {
    return sender->failure.code || sender->failure.refusal.count;
}

/* The first lists and counts the partitions that the coordinator is still to be told of. The second
 * notes that it now knows those. */
size_t weir_sender_list_unenrolled(weir_sender *sender, weir_request_list *list);
void weir_sender_note_enrolled(weir_sender *sender);
/* The name of the topic that a reply is about, or NULL if nothing was ever sent to it. */
const char *weir_sender_topic_name(const weir_sender *sender, weir_bytes name);
int64_t weir_sender_delivered(const weir_sender *sender, const weir_topic *topic,
                              int32_t partition);
#endif
