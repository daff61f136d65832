/* What the runtime needs of a broker. A transport decides nothing: fencing, commits, restores and
 * retries are the runtime's, so the simulation tests the code that runs on Kafka.
 *
 * A `weir_transport` serves one process. Its calls may block, so workers never make them. A
 * `weir_link` is one worker's group member, reader and producer. */
#ifndef WEIR_RUNTIME_TRANSPORT_H
#define WEIR_RUNTIME_TRANSPORT_H
#include "base/arena.h"
#include "base/message.h"

enum { WEIR_NO_OFFSET = -1, WEIR_ID_SIZE = 512, WEIR_TOPIC_ID_SIZE = 40 };

/* Times for `locate` that mean the ends of a partition. */
enum { WEIR_HIGH_WATERMARK = -1, WEIR_LOW_WATERMARK = -2 };

typedef struct weir_position {
    const char *topic;
    int32_t partition;
    int64_t offset;
} weir_position;

typedef struct weir_setting {
    const char *name;
    const char *value;
} weir_setting;

typedef struct weir_topic_facts {
    const char *name;        /* set by the caller */
    int32_t partition_count; /* 0 if the topic does not exist */
    int32_t replica_count;
    bool is_denied;              /* an ACL hides it, which fails `describe` */
    char id[WEIR_TOPIC_ID_SIZE]; /* differs once it is recreated; "" if not known */
    const weir_setting *settings;
    size_t setting_count;
} weir_topic_facts;

typedef struct weir_group_member {
    const char *address; /* as in weir_link_setup, or "" */
    const int32_t *slots;
    size_t slot_count;
} weir_group_member;

/* Messages are lent for the call. Any status but WEIR_OK ends the reading with that status. */
typedef weir_status (*weir_messages_fn)(void *user, const weir_message *messages, size_t count);

typedef struct weir_link weir_link;

/* Borrowed until the link is closed. Changes to the two limits take effect at the next `init`. */
typedef struct weir_link_setup {
    const char *group;
    const char *anchor;
    const char *worker_id;    /* the transactional id and the static member's instance id */
    const char *address;      /* where this process answers queries, or NULL */
    const weir_topic *topics; /* the layout's */
    size_t topic_count;
    size_t feed_count;        /* the most partitions that it may read at once */
    size_t buffer_bytes;      /* for prefetched and unsent messages together */
    size_t max_message_bytes; /* the largest that any topic takes */
    size_t max_batch_bytes;   /* the largest that every topic takes */
    int wake_fd; /* an eventfd to write when there is something new to poll or fetch; or -1 */
    bool transactional;
} weir_link_setup;

/* Any call may give WEIR_UNAVAILABLE, with no error set: nothing is wrong but that there was no
 * answer in time, and the caller asks again. Other failures are final and set the error. */
typedef struct weir_transport weir_transport;
typedef struct weir_transport_ops {
    /* Fills in all but the settings. WEIR_UNAVAILABLE while a partition has no leader. */
    weir_status (*describe)(weir_transport *, weir_topic_facts *topics, size_t count,
                            weir_error **error);
    /* Fills in the settings of those that exist, where it is allowed to see them. */
    weir_status (*settings)(weir_transport *, weir_topic_facts *topics, size_t count,
                            weir_arena *arena, weir_error **error);
    /* A topic that exists already is no failure. `replica_count` -1 is the broker's default. */
    weir_status (*create)(weir_transport *, const weir_topic_facts *topics, size_t count,
                          weir_error **error);
    /* Sets each offset to the first at or after `time_ms`, else to the high watermark, which
     * counts the records of open transactions. */
    weir_status (*locate)(weir_transport *, int64_t time_ms, weir_position *positions, size_t count,
                          weir_error **error);
    /* Sets each offset to the group's, or WEIR_NO_OFFSET. WEIR_UNAVAILABLE while an open
     * transaction holds an offset for any of them. */
    weir_status (*committed)(weir_transport *, const char *group, weir_position *positions,
                             size_t count, weir_error **error);
    /* Deletes the records below each offset. */
    weir_status (*trim)(weir_transport *, const weir_position *positions, size_t count,
                        weir_error **error);
    /* Reads committed messages from `from->offset`, which it advances, to below `until` or to the
     * last stable offset, whichever comes first. */
    weir_status (*read)(weir_transport *, weir_position *from, int64_t until,
                        weir_messages_fn visit, void *user, weir_error **error);
    /* Writes messages outside any transaction and waits for them. A retry may repeat them. */
    weir_status (*append)(weir_transport *, const weir_message *messages, size_t count,
                          weir_error **error);
    /* Makes a link, without waiting for the broker. Workers call this themselves. */
    weir_status (*link)(weir_transport *, const weir_link_setup *setup, weir_link **link,
                        weir_error **error);

    /* The group's members. They have no slots while it rebalances. */
    weir_status (*members)(weir_transport *, const char *group, weir_arena *arena,
                           const weir_group_member **members, size_t *count, weir_error **error);
    /* An instance calls none of the rest. */

    /* Deletes the group and the topics, which exist; or nothing, if an ACL forbids any of it. The
     * last topic holds no offsets of the group. */
    weir_status (*erase)(weir_transport *, const char *group, const char *const *topics,
                         size_t count, weir_error **error);
    /* Writes why calls have been going unanswered, as a sentence for users. */
    void (*trouble)(weir_transport *, char *text, size_t size);
    void (*free)(weir_transport *);
} weir_transport_ops;

struct weir_transport {
    const weir_transport_ops *ops;
};

/* ---- A worker's link ---- */

typedef enum weir_rebalance_kind {
    WEIR_REBALANCE_NONE,
    WEIR_REBALANCE_ASSIGN, /* adds slots; every rebalance ends with one, though it may be empty */
    WEIR_REBALANCE_REVOKE,
    WEIR_REBALANCE_LOST,
    WEIR_REBALANCE_BROKEN /* the link is of no more use: close it and make another */
} weir_rebalance_kind;

typedef struct weir_rebalance {
    weir_rebalance_kind kind;
    const int32_t *slots; /* lent until the answer */
    size_t slot_count;
} weir_rebalance;

typedef struct weir_identity {
    char member_id[WEIR_ID_SIZE]; /* "" while it has none */
    bool lost;                    /* the assignment is lost, and that is not yet answered */
} weir_identity;

/* How a producer's call ended. Only WEIR_OUTCOME_STOP sets the error. */
typedef enum weir_outcome {
    WEIR_OUTCOME_DONE,
    WEIR_OUTCOME_RETRY,   /* no answer yet: repeat the same call, and make no other */
    WEIR_OUTCOME_ABORT,   /* the transaction cannot commit: flush, then abort */
    WEIR_OUTCOME_REFUSED, /* the same, because the broker refused messages: see `refusal` */
    WEIR_OUTCOME_FATAL, /* the producer is dead and the transaction's fate unknown: `init` again */
    WEIR_OUTCOME_STOP   /* trying again cannot help */
} weir_outcome;

typedef enum weir_refusal_cause {
    WEIR_REFUSED_SIZE, /* of one message, or of their batch */
    WEIR_REFUSED_TIMESTAMP,
    WEIR_REFUSED_RECORD, /* anything else in a message, such as a null key in a compacted topic */
    WEIR_REFUSED_TOPIC   /* a topic that is not in the link's setup may not be written */
} weir_refusal_cause;

/* The first batch that the broker refused since `begin`. Any of its messages may be at fault, and
 * unless it had only one, WEIR_REFUSED_RECORD may stand for a timestamp too. */
typedef struct weir_refusal {
    weir_refusal_cause cause;
    const char *answer; /* the broker's, as static text */
    char topic[WEIR_ID_SIZE];
    size_t count;
    size_t bytes; /* of their keys and values */
} weir_refusal;

/* One partition being read, committed messages only. */
typedef struct weir_feed weir_feed;

typedef struct weir_batch {
    const weir_message *messages; /* lent until the link's next fetch or close_feed */
    size_t count;
    /* Set once each time the reader meets the last stable offset, after `messages`: to that
     * offset. Otherwise WEIR_NO_OFFSET. */
    int64_t end_offset;
    bool out_of_range; /* the next offset is not in the log, and the feed gives nothing more */
} weir_batch;

typedef struct weir_link_ops {
    /* Subscribes to the anchor, or unsubscribes, after which its slots are revoked. */
    weir_status (*join)(weir_link *, weir_error **error);
    void (*leave)(weir_link *);
    /* Serves the link without waiting. After an event it is not called until `answer` has been. */
    weir_status (*poll)(weir_link *, weir_rebalance *event, weir_error **error);
    void (*answer)(weir_link *);
    void (*identify)(weir_link *, weir_identity *identity);
    /* Takes the member's id and generation as they are now, for the next `send_offsets`. The
     * broker does not check offsets sent without this. */
    weir_status (*take_group)(weir_link *, weir_error **error);

    weir_status (*open_feed)(weir_link *, const weir_topic *topic, int32_t partition,
                             int64_t offset, weir_feed **feed, weir_error **error);
    void (*close_feed)(weir_link *, weir_feed *feed);
    /* Takes what has arrived, without waiting. */
    weir_status (*fetch)(weir_link *, weir_feed *feed, weir_batch *batch, weir_error **error);
    /* The high watermark in the latest reply to this feed; WEIR_NO_OFFSET before the first. */
    int64_t (*high_watermark)(weir_link *, weir_feed *feed);
    /* Whether the feed has come further since the last such call than its messages show, as it
     * does through aborted records, or has had to wait for other feeds. */
    bool (*has_moved)(weir_link *, weir_feed *feed);

    /* Starts a new producer, which ends the open transaction of any earlier one with its id.
     * Without transactions `begin`, `commit` and `abort` do nothing, and `send_offsets` commits. */
    weir_outcome (*init)(weir_link *, weir_error **error);
    weir_outcome (*begin)(weir_link *, weir_error **error);
    /* Copies the messages, waiting for room if need be. Never WEIR_OUTCOME_RETRY. */
    weir_outcome (*produce)(weir_link *, const weir_message *messages, size_t count,
                            weir_error **error);
    /* DONE once every message is delivered; ABORT or REFUSED once all are settled and some have
     * failed. */
    weir_outcome (*flush)(weir_link *, weir_error **error);
    /* After WEIR_OUTCOME_REFUSED. */
    void (*refusal)(weir_link *, weir_refusal *refusal);
    /* One past the last offset delivered to a partition since `begin`; else
     * WEIR_NO_OFFSET. */
    int64_t (*delivered)(weir_link *, const weir_topic *topic, int32_t partition);
    weir_outcome (*send_offsets)(weir_link *, const weir_position *offsets, size_t count,
                                 weir_error **error);
    weir_outcome (*commit)(weir_link *, weir_error **error);
    weir_outcome (*abort)(weir_link *, weir_error **error);
    /* Writes a message outside any transaction, without waiting. It may be lost or repeated. */
    weir_status (*post)(weir_link *, const weir_message *message, weir_error **error);
    /* Why the last call was not DONE, for the log. Never NULL. */
    const char *(*reason)(weir_link *);

    /* Its feeds are closed first. It neither leaves the group nor ends a transaction. */
    void (*close)(weir_link *);
} weir_link_ops;

struct weir_link {
    const weir_link_ops *ops;
};
#endif
