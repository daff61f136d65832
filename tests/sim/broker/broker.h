/* A simulated Kafka cluster, together with its client library, behind the interface of
 * worker/transport.h. It starts no thread and reads no clock, so a seed replays a run. It has one
 * consumer group, of static members on the cooperative protocol, whose topic has at most 64
 * partitions.
 *
 * Where real Kafka guarantees less than one might hope, and the engine has to make up for it, the
 * simulation guarantees just as little:
 *   S1. Any current member may commit offsets for any partition. The broker checks who is
 * committing only when offsets are sent, so a transaction without offsets is not checked at all.
 *   S2. A member that is expelled during a rebalance rejoins under a new id, still claims its
 *       partitions, and is never told that it lost them.
 *   S3. A transaction's markers reach its partitions, and the group's offsets, one by one.
 *   S4. A member that restarts within its session causes no rebalance, even if it had given up
 *       partitions and was about to ask for one. */
#ifndef WEIR_SIM_BROKER_H
#define WEIR_SIM_BROKER_H
#include "worker/transport.h"

typedef struct weir_sim weir_sim;

/* The rules by which the engine keeps an expelled worker from committing, and local state from
 * running ahead of its changelog. A test waives one to show that the simulation would notice. */
enum {
    WEIR_RULE_ALWAYS_SEND_OFFSETS = 1, /* a commit sends offsets even if they are unchanged */
    WEIR_RULE_FRESH_GROUP = 2,         /* each commit names the member and its generation */
    WEIR_RULE_CHECK_BEFORE_COMMIT = 4, /* the member is still the one that got the assignment */
    WEIR_RULE_CHECK_ON_ASSIGN = 8,     /* a new member id restarts every task */
    WEIR_RULE_ABORT_WHEN_LOST = 16,    /* a lost assignment aborts the open transaction */
    /* State reaches the disk only after its commit. No client can break this, so world.c does. */
    WEIR_RULE_DISK_AFTER_COMMIT = 32
};

typedef struct weir_sim_options {
    /* As realloc, but it never returns NULL. With it, tests of failed allocations leave the broker
     * alone. */
    void *(*reallocate)(void *block, size_t size);
    void (*trace)(int64_t now_ms, const char *who, const char *what); /* may be NULL */
    uint64_t seed;
    int64_t now_ms;
    int64_t session_timeout_ms;
    int64_t transaction_timeout_ms;
    int64_t latency_ms;      /* the longest that a reply or a delivery takes */
    int64_t marker_delay_ms; /* the longest that a marker takes */
    size_t max_batch;        /* messages in one fetch */
    size_t max_message_bytes;
    uint32_t waived_rules; /* WEIR_RULE_ bits */
} weir_sim_options;

weir_sim *weir_sim_new(const weir_sim_options *options);
/* Its clients are closed first. */
void weir_sim_free(weir_sim *sim);

/* Moves the clock forward, and does what the broker and the clients' own threads have due. */
void weir_sim_advance(weir_sim *sim, int64_t now_ms);

/* The first thing that a client did against the transport's contract, or NULL. */
const char *weir_sim_violation(const weir_sim *sim);
/* A hash of all that has been written, and when. Equal runs have equal digests. */
uint64_t weir_sim_digest(const weir_sim *sim);

/* ---- Topics, from outside ---- */

void weir_sim_create(weir_sim *sim, const char *topic, int32_t partition_count);
void weir_sim_create_compacted(weir_sim *sim, const char *topic, int32_t partition_count);

/* What a topic refuses. A zero sets no limit. */
typedef struct weir_sim_limits {
    size_t batch_bytes;
    int64_t before_ms; /* how far a timestamp may lie from the broker's clock */
    int64_t after_ms;
    bool (*is_invalid)(weir_bytes value); /* as with a broker that checks schemas */
    bool needs_keys;
    bool hides_settings; /* as when an ACL denies DescribeConfigs */
} weir_sim_limits;

/* No setting of the topic shows these, so a client learns of them only by being refused. */
void weir_sim_limit(weir_sim *sim, const char *topic, const weir_sim_limits *limits);

/* Appends to a partition. With a `writer`, that is in the transaction of that name, which never
 * times out; it stays open until weir_sim_end. */
void weir_sim_write(weir_sim *sim, const char *writer, const char *topic,
                    const weir_message *message);
void weir_sim_end(weir_sim *sim, const char *writer, bool commit);

/* Makes what a partition holds now come slowly: evenly over `duration_ms`. Its high watermark stays
 * true, so readers are behind rather than at its end. */
void weir_sim_pace(weir_sim *sim, const char *topic, int32_t partition, int64_t duration_ms);

typedef void (*weir_sim_visit_fn)(void *user, const weir_message *message, int64_t written_ms);
/* Visits what a read_committed reader would get, partition by partition. */
void weir_sim_scan(weir_sim *sim, const char *topic, weir_sim_visit_fn visit, void *user);

/* NULL if no transaction is open, and the group has committed the end of every partition for which
 * it has an offset. Otherwise the transactional id or the topic that is in the way. */
const char *weir_sim_backlog(const weir_sim *sim);
/* When a message was last appended. */
int64_t weir_sim_written_ms(const weir_sim *sim);
/* Whether every partition is with a live member, and no rebalance is under way. */
bool weir_sim_is_balanced(const weir_sim *sim);

/* Runs the log cleaner over some of each compacted partition. A tombstone goes once it has been
 * cleaned for longer than its topic's delete.retention.ms. */
void weir_sim_compact(weir_sim *sim);

typedef struct weir_sim_figures {
    uint64_t commits, aborts, rebalances, expulsions, fenced_commits, compacted, trimmed;
    uint64_t refusals; /* of batches */
    uint64_t rebuilds; /* of a state from a changelog that was trimmed */
} weir_sim_figures;
const weir_sim_figures *weir_sim_measure(const weir_sim *sim);

/* ---- Hosts and their clients ---- */

/* Calls that a host notes in `calls`, so that a test can strike with a fault right after one. */
enum {
    WEIR_SIM_PRODUCED = 1,
    WEIR_SIM_FLUSHED = 2,
    WEIR_SIM_TOOK_GROUP = 4,
    WEIR_SIM_SENT_OFFSETS = 8,
    WEIR_SIM_COMMITTED = 16,
    WEIR_SIM_ABORTED = 32,
    WEIR_SIM_REVOKED = 64,
    WEIR_SIM_ASSIGNED = 128,
    WEIR_SIM_RESTORED = 256,
    WEIR_SIM_CALL_KINDS = 9
};

/* One process's connection to the broker, and the faults that it suffers. A test may change those
 * at any time. */
typedef struct weir_sim_host {
    weir_transport transport;
    weir_sim *sim;
    const char *name;
    bool frozen; /* its own threads stand still: no heartbeats and no deliveries */
    bool cut;    /* it cannot reach the broker */
    /* Of a thousand calls: how many time out, fail their transaction, and kill the producer. */
    unsigned timeouts, aborts, deaths;
    unsigned calls; /* gathers WEIR_SIM_ bits until the caller clears them */
} weir_sim_host;

/* Borrows `name`. A host needs no freeing, once its clients are closed. */
void weir_sim_connect(weir_sim *sim, const char *name, weir_sim_host *host);

/* The coordinator forgets one of the host's members at once, as an operator can make it. */
void weir_sim_expel(weir_sim_host *host);
/* One of its members is told that its generation is over, so it loses its partitions but not its
 * id. */
void weir_sim_outdate(weir_sim_host *host);
/* One of its clients never gets an answer again: for its producer, or soon for its fetchers. */
void weir_sim_stall(weir_sim_host *host);
#endif
