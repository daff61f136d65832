/* A Kafka cluster of two nodes within the test's own thread, which fails on request. It has one
 * topic, one transactional id and one group. Like a broker before Kafka 3.7, it does not ask the
 * coordinator before it appends, so a request that comes late can do real harm.
 *
 * It fails the test if the client breaks a rule of the protocol. It runs whenever the client calls
 * epoll_wait, and time passes only while the client waits there, so every run is the same. */
#ifndef WEIR_TESTS_KAFKA_SCRIPTED_CLUSTER_H
#define WEIR_TESTS_KAFKA_SCRIPTED_CLUSTER_H
#include "kafka/protocol/requests.h"
#include "support/script.h"

#define TOPIC "t"
enum { NODES = 2, PARTITIONS = 2, REMEMBERED_BATCHES = 5, MOST_LATE_REQUESTS = 64 };
enum { GENERATION = 9, SESSION_MS = 60000 };

typedef enum fault_kind {
    FAULT_NONE,
    FAULT_ERROR,        /* it answers with `code`, and does nothing */
    FAULT_ERROR_AFTER,  /* it answers with `code`, although it has carried out the request */
    FAULT_LOST_REQUEST, /* it hangs up at once */
    FAULT_LOST_REPLY,   /* it carries out all the requests that have come, and then hangs up */
    FAULT_LATE_REQUEST, /* it hangs up, and keeps the request for cluster_serve_late_requests */
    FAULT_SILENCE,      /* it carries out the request, and ignores the connection from then on */
    FAULT_SHORT_REPLY,  /* it carries out the request, and sends only the start of the reply */
    FAULT_KIND_COUNT
} fault_kind;

/* Strikes `times` requests of one kind, after `skipped` of them have gone well. */
typedef struct fault {
    weir_api api;
    fault_kind kind;
    int code;
    int skipped;
    int times;
} fault;

typedef struct appended_batch {
    int32_t sequence;
    int32_t count;
    int64_t offset;
} appended_batch;

typedef struct partition_log {
    int32_t leader;
    int32_t epoch;
    int code;               /* that all fetches get, or 0 */
    int64_t last_epoch_end; /* where the epoch before this one ended */
    weir_buf batches;
    weir_buf aborted; /* a producer id, a first offset and a last offset for each transaction */
    int64_t end;
    int64_t open_from; /* the first offset of the open transaction, or -1 */
    bool is_enrolled;
    weir_producer_id producer;                 /* that wrote last */
    appended_batch latest[REMEMBERED_BATCHES]; /* of that producer, the newest first */
    weir_buf attempts; /* the header of each batch that was ever sent here */
} partition_log;

typedef struct scripted_cluster {
    fault fault;
    uint64_t seed; /* unless it is 0, one request in `odds` meets a fault that will pass */
    unsigned odds;
    int32_t throttle_ms; /* for the next reply to Fetch, which is then empty */
    size_t counts[WEIR_API_COUNT];

    partition_log logs[PARTITIONS];
    int32_t coordinator; /* of the transactional id; the other node has the group */
    weir_producer_id producer;
    int16_t replaced_epoch; /* that the producer itself had raised last, or -1 */
    bool is_open;
    bool has_group;
    bool has_committed; /* the latest transaction */
    int64_t pending_offset;
    int64_t committed_offset;
    weir_buf late[MOST_LATE_REQUESTS];
    size_t late_count;
} scripted_cluster;

extern scripted_cluster cluster;

void cluster_start(void);
void cluster_stop(void);
/* The other node becomes the leader, and has only the batches below `kept_end`. */
void cluster_move_leader(int32_t partition, int64_t kept_end);
/* Appends a batch that is ready to send. */
void cluster_append(int32_t partition, weir_bytes batch);
/* What another process does by starting a producer with the same transactional id. */
void cluster_fence(void);
void cluster_serve_late_requests(void);

/* ---- Between scripted_cluster.c and wires.c ---- */

/* Whether the request is a fetch that would find nothing, and may be held for longer. */
bool cluster_holds(int32_t node, weir_bytes request, int64_t held_ms);
/* `request` and `reply` lack their sizes. Returns what is to happen to the connection. */
fault_kind cluster_serve(int32_t node, weir_bytes request, weir_buf *reply);

extern size_t wires_connection_count; /* of all that were made */
void wires_close(void);
#endif
