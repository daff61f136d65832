/* Everything that the engine asks of Kafka. src/kafka implements it for a real cluster, and the
 * tests implement it on a simulated broker. An implementation only carries out requests: when to
 * commit, restore, retry or fence is decided by the engine, so the simulation tests the very code
 * that runs on Kafka.
 *
 * There are three objects:
 *   - A `weir_transport` serves one process, much as Kafka's admin client does. Its calls may
 *     block, so workers leave them to another thread.
 *   - A `weir_client` belongs to one worker, and is its group member, consumer and producer.
 *   - A `weir_fetcher` reads one partition for a client.
 *
 * The group subscribes to a single topic, called the anchor. A member that is assigned partition N
 * of the anchor runs the tasks of partition N, and opens fetchers for whatever they read. */
#ifndef WEIR_WORKER_TRANSPORT_H
#define WEIR_WORKER_TRANSPORT_H
#include "base/arena.h"
#include "base/message.h"

enum { WEIR_NO_OFFSET = -1, WEIR_ID_SIZE = 512, WEIR_TOPIC_ID_SIZE = 40 };

/* In place of a time, these make `list_offsets` give the ends of a partition. */
enum { WEIR_HIGH_WATERMARK = -1, WEIR_LOW_WATERMARK = -2 };

typedef struct weir_partition_offset {
    const char *topic;
    int32_t partition;
    int64_t offset;
} weir_partition_offset;

typedef struct weir_setting {
    const char *name;
    const char *value;
} weir_setting;

typedef struct weir_topic_description {
    const char *name;        /* set by the caller */
    int32_t partition_count; /* 0 if the topic does not exist */
    int32_t replica_count;
    bool is_denied;              /* an ACL hides the topic, so `describe_topics` failed */
    char id[WEIR_TOPIC_ID_SIZE]; /* changes if the topic is recreated; "" if not known */
    const weir_setting *settings;
    size_t setting_count;
} weir_topic_description;

typedef struct weir_group_member {
    const char *address;       /* as in its weir_client_setup, or "" */
    const int32_t *partitions; /* of the anchor, that are assigned to it */
    size_t partition_count;
} weir_group_member;

/* Messages are lent for the call. Any status but WEIR_OK ends the reading with that status. */
typedef weir_status (*weir_messages_fn)(void *user, const weir_message *messages, size_t count);

typedef struct weir_client weir_client;

/* The client borrows this until it is closed. The caller may change the two `max_` limits, which
 * takes effect at the next `init_producer`. */
typedef struct weir_client_setup {
    const char *group;
    const char *anchor;       /* the topic that the group subscribes to */
    const char *worker_id;    /* its transactional.id and its group.instance.id */
    const char *address;      /* where this process answers queries, or NULL */
    const weir_topic *topics; /* all of the layout's */
    size_t topic_count;
    size_t fetcher_count;     /* the most partitions that it may read at once */
    size_t buffer_bytes;      /* for prefetched and unsent messages together */
    size_t max_message_bytes; /* the largest message that at least one topic accepts */
    size_t max_batch_bytes;   /* the largest batch that every topic accepts */
    int wake_fd; /* an eventfd to write when there is something new to poll or fetch; or -1 */
    bool transactional;
} weir_client_setup;

/* ---- A process's transport ---- */

/* Any call may return WEIR_UNAVAILABLE without setting the error. That means only that no answer
 * came in time, and the caller should ask again. Every other failure is final and sets the error.
 */
typedef struct weir_transport weir_transport;
typedef struct weir_transport_ops {
    /* Fills in all but the settings. Returns WEIR_UNAVAILABLE while a partition has no leader. */
    weir_status (*describe_topics)(weir_transport *, weir_topic_description *topics, size_t count,
                                   weir_error **error);
    /* Fills in the settings of each topic that exists, unless an ACL hides them. */
    weir_status (*describe_configs)(weir_transport *, weir_topic_description *topics, size_t count,
                                    weir_arena *arena, weir_error **error);
    /* Skips topics that exist already. A `replica_count` of -1 asks for the broker's default. */
    weir_status (*create_topics)(weir_transport *, const weir_topic_description *topics,
                                 size_t count, weir_error **error);
    /* Sets each offset to that of the first record at or after `time_ms`, or to the high watermark
     * if there is none. The high watermark counts the records of open transactions too. */
    weir_status (*list_offsets)(weir_transport *, int64_t time_ms, weir_partition_offset *offsets,
                                size_t count, weir_error **error);
    /* Sets each offset to the one that the group has committed, or to WEIR_NO_OFFSET. Returns
     * WEIR_UNAVAILABLE while an open transaction holds an offset for any of these partitions. */
    weir_status (*committed_offsets)(weir_transport *, const char *group,
                                     weir_partition_offset *offsets, size_t count,
                                     weir_error **error);
    /* Deletes the records below each offset. */
    weir_status (*delete_records)(weir_transport *, const weir_partition_offset *offsets,
                                  size_t count, weir_error **error);
    /* Reads committed messages, starting at `from->offset`, which it advances. It stops before
     * `until` or at the last stable offset, whichever comes first. */
    weir_status (*read_range)(weir_transport *, weir_partition_offset *from, int64_t until,
                              weir_messages_fn visit, void *user, weir_error **error);
    /* Writes messages outside any transaction, and waits until they are delivered. A caller that
     * has to ask again may write them twice. */
    weir_status (*produce_and_wait)(weir_transport *, const weir_message *messages, size_t count,
                                    weir_error **error);
    /* The one call that does not wait for the broker, so workers make it themselves. */
    weir_status (*new_client)(weir_transport *, const weir_client_setup *setup,
                              weir_client **client, weir_error **error);
    /* Lists the group's members. During a rebalance they have no partitions. */
    weir_status (*describe_group)(weir_transport *, const char *group, weir_arena *arena,
                                  const weir_group_member **members, size_t *count,
                                  weir_error **error);
    /* For a reset. Deletes the group and the topics, or nothing if an ACL forbids any part of that.
     * The topics must exist, and the group must have no offsets in the last of them. */
    weir_status (*delete_group_and_topics)(weir_transport *, const char *group,
                                           const char *const *topics, size_t count,
                                           weir_error **error);
    /* Writes why calls have been going unanswered, as a sentence for users. */
    void (*explain_silence)(weir_transport *, char *text, size_t size);
    void (*free)(weir_transport *);
} weir_transport_ops;

struct weir_transport {
    const weir_transport_ops *ops;
};

/* ---- A worker's client ---- */

typedef enum weir_rebalance_kind {
    WEIR_REBALANCE_NONE,
    WEIR_REBALANCE_ASSIGN, /* adds partitions; it ends every rebalance, even if it adds none */
    WEIR_REBALANCE_REVOKE, /* the member is to give partitions up, and may commit first */
    WEIR_REBALANCE_LOST,   /* others may have its partitions already, so it must not commit */
    WEIR_REBALANCE_BROKEN  /* the client is of no more use: close it and make another */
} weir_rebalance_kind;

typedef struct weir_rebalance {
    weir_rebalance_kind kind;
    const int32_t *partitions; /* of the anchor; lent until `finish_rebalance` */
    size_t partition_count;
} weir_rebalance;

typedef struct weir_membership {
    char member_id[WEIR_ID_SIZE]; /* "" while it has none */
    bool lost; /* its assignment is lost; this stays true until that rebalance is finished */
} weir_membership;

/* How a call on the producer ended, and so what the caller must do next. Only WEIR_OUTCOME_STOP
 * sets the error. */
typedef enum weir_outcome {
    WEIR_OUTCOME_DONE,
    WEIR_OUTCOME_RETRY,   /* no answer yet: repeat the same call, and make no other */
    WEIR_OUTCOME_ABORT,   /* the transaction cannot commit: flush, then abort */
    WEIR_OUTCOME_REFUSED, /* the same, because the broker refused messages: see `get_refusal` */
    WEIR_OUTCOME_FATAL,   /* the producer died, and may have committed: call `init_producer` */
    WEIR_OUTCOME_STOP     /* trying again cannot help */
} weir_outcome;

typedef enum weir_refusal_cause {
    WEIR_REFUSED_SIZE, /* of one message, or of their batch */
    WEIR_REFUSED_TIMESTAMP,
    WEIR_REFUSED_RECORD, /* anything else in a message, such as a null key in a compacted topic */
    WEIR_REFUSED_TOPIC   /* an ACL forbids writing to a topic that is not in the client's setup */
} weir_refusal_cause;

/* The first batch that the broker refused in this transaction. The broker does not say which of its
 * messages is at fault. If the batch has several, a bad timestamp may show as WEIR_REFUSED_RECORD.
 */
typedef struct weir_refusal {
    weir_refusal_cause cause;
    const char *answer; /* the broker's, as static text */
    char topic[WEIR_ID_SIZE];
    size_t count; /* of the batch's messages */
    size_t bytes; /* of their keys and values */
} weir_refusal;

/* Reads one partition, as a consumer with isolation.level=read_committed does. */
typedef struct weir_fetcher weir_fetcher;

/* What one `fetch` gives. */
typedef struct weir_batch {
    const weir_message *messages; /* lent until the client's next `fetch` or `close_fetcher` */
    size_t count;
    /* The last stable offset, if the fetcher has just reached it, so that nothing follows
     * `messages` for now. Otherwise, and in later fetches that find nothing, WEIR_NO_OFFSET. */
    int64_t end_offset;
    bool out_of_range; /* the next offset is not in the log, and the fetcher gives nothing more */
} weir_batch;

typedef struct weir_client_ops {
    /* -- The group member -- */

    /* Joins the group, by subscribing to the anchor. */
    weir_status (*subscribe)(weir_client *, weir_error **error);
    /* Starts to leave the group. A later `poll` revokes the member's partitions. */
    void (*unsubscribe)(weir_client *);
    /* Does the client's housekeeping without waiting, and gives the next rebalance event, if any.
     * After an event, the caller must call `finish_rebalance` before it polls again. */
    weir_status (*poll)(weir_client *, weir_rebalance *event, weir_error **error);
    /* A descriptor that is readable while `poll` has replies to take in. A client that has one has
     * no threads to do that, so its caller must wake for it as for `wake_fd`. May be NULL. */
    int (*wait_fd)(weir_client *);
    /* Says that the caller has acted on the event, which lets the group's rebalance go on. */
    void (*finish_rebalance)(weir_client *);
    void (*get_membership)(weir_client *, weir_membership *membership);
    /* Notes the member's id and generation as they are now, for the next `send_offsets`. They are
     * what the broker fences a commit by: it accepts any offsets that come without them. */
    weir_status (*snapshot_group_metadata)(weir_client *, weir_error **error);

    /* -- The consumer -- */

    weir_status (*open_fetcher)(weir_client *, const weir_topic *topic, int32_t partition,
                                int64_t offset, weir_fetcher **fetcher, weir_error **error);
    void (*close_fetcher)(weir_client *, weir_fetcher *fetcher);
    /* Takes the messages that have arrived, without waiting. */
    weir_status (*fetch)(weir_client *, weir_fetcher *fetcher, weir_batch *batch,
                         weir_error **error);
    /* The high watermark in the broker's latest reply to this fetcher, or WEIR_NO_OFFSET before the
     * first reply. */
    int64_t (*high_watermark)(weir_client *, weir_fetcher *fetcher);
    /* Tells a fetcher that gives no messages for a good reason from one that has stalled. It is
     * true if, since the last such call, the fetcher has skipped records, such as aborted ones, or
     * has had to wait for memory that other fetchers were using. */
    bool (*has_advanced)(weir_client *, weir_fetcher *fetcher);

    /* -- The producer. If the setup is not transactional, the calls that begin, commit and abort a
     * transaction ask nothing of the broker, and `send_offsets` commits the offsets at once. -- */

    /* Starts a new producer. That fences any earlier one with the same transactional id, and ends
     * the transaction that it left open. */
    weir_outcome (*init_producer)(weir_client *, weir_error **error);
    weir_outcome (*begin_transaction)(weir_client *, weir_error **error);
    /* Copies the messages, waiting for room if need be. It never gives WEIR_OUTCOME_RETRY. */
    weir_outcome (*produce)(weir_client *, const weir_message *messages, size_t count,
                            weir_error **error);
    /* Gives DONE once every message is delivered. If some fail, it gives ABORT or REFUSED, but only
     * once none is in flight any more. */
    weir_outcome (*flush)(weir_client *, weir_error **error);
    /* Says what the broker refused, after WEIR_OUTCOME_REFUSED. */
    void (*get_refusal)(weir_client *, weir_refusal *refusal);
    /* One past the last offset that the latest transaction wrote to a partition, or WEIR_NO_OFFSET
     * if it wrote nothing there. */
    int64_t (*delivered_offset)(weir_client *, const weir_topic *topic, int32_t partition);
    /* Adds the group's offsets to the transaction. */
    weir_outcome (*send_offsets)(weir_client *, const weir_partition_offset *offsets, size_t count,
                                 weir_error **error);
    weir_outcome (*commit_transaction)(weir_client *, weir_error **error);
    weir_outcome (*abort_transaction)(weir_client *, weir_error **error);
    /* Writes a message outside any transaction, without waiting. It may be lost or repeated. */
    weir_status (*fire_and_forget)(weir_client *, const weir_message *message, weir_error **error);

    /* Why the last call did not give DONE, or why the client is broken, for the log. Never NULL. */
    const char *(*last_failure)(weir_client *);
    /* The caller closes the fetchers first. This neither leaves the group nor ends a transaction.
     */
    void (*close)(weir_client *);
} weir_client_ops;

struct weir_client {
    const weir_client_ops *ops;
};
#endif
