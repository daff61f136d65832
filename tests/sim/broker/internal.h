/* The data that the files of the simulated broker share. Each subject has two sides, which can
 * disagree just as they do over a network: what the broker knows (logs, transactional ids, the
 * group), and what a client believes (its membership, its producer). */
#ifndef WEIR_SIM_BROKER_INTERNAL_H
#define WEIR_SIM_BROKER_INTERNAL_H
#include "sim/broker/broker.h"

enum { WEIR_SIM_MAX_MEMBERS = 64, WEIR_SIM_MAX_PARTITIONS = 64 };

#define WEIR_SIM_LIST(type)                                                                        \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count, capacity;                                                                    \
    }

/* Adds a zeroed item to a list, and gives its address. */
#define WEIR_SIM_ADD(sim, list)                                                                    \
    ((list).items =                                                                                \
         weir_sim_grow(sim, (list).items, (list).count, &(list).capacity, sizeof *(list).items),   \
     &(list).items[(list).count++])

/* ---- Logs ---- */

typedef struct weir_sim_transactional_id weir_sim_transactional_id;

typedef struct weir_sim_entry {
    weir_message message;
    void *memory;                                      /* of the message's bytes */
    const weir_sim_transactional_id *open_transaction; /* its writer, until the marker comes */
    int64_t written_ms;
    int64_t cleaned_ms; /* when the cleaner first passed it, or 0 */
    bool dead;          /* aborted, or about to be removed */
} weir_sim_entry;

/* start <= stable <= end. Markers and cleaned messages have offsets but no entries. */
typedef struct weir_sim_log {
    struct weir_sim_topic *topic;
    WEIR_SIM_LIST(weir_sim_entry) entries;
    int64_t start, stable, end;
    int64_t paced_end, paced_from_ms, paced_for_ms;
    int64_t group_offset;
    uint64_t group_offset_order; /* of the commit that set it, among all commits */
    size_t pending_offsets;
} weir_sim_log;

typedef struct weir_sim_topic {
    const char *name;
    weir_sim_log *logs;
    int32_t partition_count;
    bool compacted, deletable;
    weir_sim_limits limits;
    WEIR_SIM_LIST(weir_setting) settings;
} weir_sim_topic;

/* ---- Transactions ---- */

/* An offset in a log. As a part of a transaction, it is the first that the transaction wrote there,
 * or one that it will commit for the group. */
typedef struct weir_sim_log_offset {
    weir_sim_log *log;
    int64_t offset;
    uint64_t offset_order; /* 0 for a write */
    int64_t marker_ms;
} weir_sim_log_offset;

/* What the coordinator knows under one transactional id. */
struct weir_sim_transactional_id {
    const char *id;
    uint64_t epoch;
    enum { WEIR_SIM_IDLE, WEIR_SIM_OPEN, WEIR_SIM_COMMITTING, WEIR_SIM_ABORTING } phase;
    int64_t deadline_ms;
    WEIR_SIM_LIST(weir_sim_log_offset) parts;
};

/* ---- The group ---- */

/* A set of partitions of the group's topic, with a bit for each. */
typedef uint64_t weir_sim_partitions;

/* What the coordinator knows of a member. */
typedef struct weir_sim_member {
    const char *instance_id;
    uint64_t id;
    int64_t heard_ms;
    bool joined; /* it waits for the rebalance to end */
    weir_sim_partitions claimed;
    int64_t claimed_generation;
    weir_sim_partitions assigned;
} weir_sim_member;

typedef struct weir_sim_group {
    const char *name;
    int32_t partition_count;
    int64_t generation;
    bool rebalancing;
    weir_sim_member members[WEIR_SIM_MAX_MEMBERS];
    size_t member_count;
} weir_sim_group;

/* What a member knows of itself. */
typedef struct weir_sim_membership {
    enum {
        WEIR_SIM_OUTSIDE,
        WEIR_SIM_TO_JOIN,
        WEIR_SIM_JOINING,
        WEIR_SIM_SYNCING,
        WEIR_SIM_CALLING_BACK,
        WEIR_SIM_STEADY
    } phase;
    uint64_t id;         /* 0 for none */
    uint64_t offered_id; /* in the reply to its latest join, which may be on its way */
    int64_t generation;
    int64_t due_ms, heard_ms;
    weir_sim_partitions owned, to_add;
    int64_t owned_generation;
    bool subscribed, lost, must_rejoin, owes_assign;
    weir_rebalance_kind event;
    weir_sim_partitions event_partitions;
    bool event_seen;
    int32_t partitions[WEIR_SIM_MAX_PARTITIONS];
} weir_sim_membership;

/* ---- Clients ---- */

typedef enum weir_sim_call {
    WEIR_SIM_NO_CALL,
    WEIR_SIM_INIT,
    WEIR_SIM_BEGIN,
    WEIR_SIM_PRODUCE,
    WEIR_SIM_FLUSH,
    WEIR_SIM_SEND_OFFSETS,
    WEIR_SIM_COMMIT,
    WEIR_SIM_ABORT
} weir_sim_call;

typedef struct weir_sim_queued {
    weir_sim_log *log;
    weir_sim_entry entry;
} weir_sim_queued;

/* What a producer knows of itself. */
typedef struct weir_sim_sender {
    weir_sim_transactional_id *producer; /* NULL before `init_producer`, and once it is dead */
    uint64_t epoch;
    bool begun, doomed, stalled;
    bool decided; /* the commit went through, but its reply was lost */
    weir_sim_call unfinished;
    WEIR_SIM_LIST(weir_sim_queued) queue;
    int64_t due_ms;
    WEIR_SIM_LIST(weir_sim_log_offset) delivered;
    bool took_group;
    uint64_t member_id;
    int64_t generation;
    const char *reason;
    size_t batch_bytes;   /* as the setup was at `init_producer` */
    weir_refusal refusal; /* its count is 0 if this transaction has had none */
} weir_sim_sender;

typedef struct weir_sim_client {
    weir_client client;
    struct weir_sim_client *next;
    weir_sim *sim;
    weir_sim_host *host;
    const weir_client_setup *setup;
    weir_sim_membership member;
    weir_sim_sender sender;
    int64_t awake_ms; /* after a freeze, its own threads may wake later than its worker */
    bool turns_deaf;  /* after its next batch of records */
    bool is_deaf;     /* its fetchers get nothing */
    size_t fetcher_count;
    WEIR_SIM_LIST(weir_message) batch;
    void *batch_memory;

    /* For waivers.c. */
    WEIR_SIM_LIST(weir_sim_log_offset) known_offsets;
    uint64_t assigned_id;  /* the member's real id at its last assignment */
    weir_membership shown; /* what the engine was told then */
} weir_sim_client;

static inline weir_sim_client *weir_sim_client_of(weir_client *client) {
    return (weir_sim_client *)client;
}

struct weir_sim {
    weir_sim_options options;
    uint64_t random, digest, serial;
    int64_t now_ms, written_ms;
    WEIR_SIM_LIST(void *) kept;
    WEIR_SIM_LIST(weir_sim_topic *) topics;
    WEIR_SIM_LIST(weir_sim_transactional_id *) producers;
    weir_sim_group group;
    weir_client_ops honest_ops;
    weir_client_ops client_ops; /* the same, but for the waived rules */
    weir_sim_client *clients;
    weir_sim_figures figures;
    char violation[400];
};

/* broker.c */
void *weir_sim_zalloc(weir_sim *sim, size_t size);
void *weir_sim_grow(weir_sim *sim, void *items, size_t count, size_t *capacity, size_t size);
/* Zeroed memory, and a copy of a string, that last as long as the broker. */
void *weir_sim_keep(weir_sim *sim, size_t size);
const char *weir_sim_keep_text(weir_sim *sim, const char *text);
/* A number from 0 to `most`. */
int64_t weir_sim_up_to(weir_sim *sim, int64_t most);
bool weir_sim_chance(weir_sim *sim, unsigned per_thousand);
/* When a request sent now is answered. */
int64_t weir_sim_reply_ms(weir_sim *sim);
void weir_sim_note(weir_sim *sim, const char *who, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void weir_sim_violate(weir_sim *sim, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* log.c */
weir_sim_topic *weir_sim_find_topic(const weir_sim *sim, const char *name);
/* NULL if there is no such partition. */
weir_sim_log *weir_sim_find_log(const weir_sim *sim, const char *topic, int32_t partition);
void weir_sim_set(weir_sim *sim, weir_sim_topic *topic, weir_setting setting);
size_t weir_sim_message_bytes(const weir_message *message);
/* Copies the message's bytes to `at`, points it there, and returns their end. */
uint8_t *weir_sim_move(weir_message *message, uint8_t *at);
weir_sim_entry weir_sim_entry_of(weir_sim *sim, const weir_message *message);
/* Takes over the entry's memory. */
void weir_sim_append(weir_sim *sim, weir_sim_log *log, weir_sim_entry entry);
/* Writes the marker of the transaction whose first offset here is `from`. */
void weir_sim_mark(weir_sim_log *log, const weir_sim_transactional_id *producer, int64_t from,
                   bool commit);
/* The index of the first entry at or after `offset`. */
size_t weir_sim_seek(const weir_sim_log *log, int64_t offset);
void weir_sim_trim(weir_sim *sim, weir_sim_log *log, int64_t offset);
void weir_sim_free_topic(weir_sim_topic *topic);

/* transaction.c */
weir_sim_transactional_id *weir_sim_transactional_id_of(weir_sim *sim, const char *id);
/* These two open a transaction if there is none. */
void weir_sim_add_to_transaction(weir_sim *sim, weir_sim_transactional_id *producer,
                                 weir_sim_log *log, weir_sim_entry entry);
void weir_sim_add_offset_to_transaction(weir_sim *sim, weir_sim_transactional_id *producer,
                                        weir_sim_log *log, int64_t offset);
void weir_sim_decide(weir_sim *sim, weir_sim_transactional_id *producer, bool commit);
static inline bool weir_sim_is_ending(const weir_sim_transactional_id *producer) {
    return producer->phase == WEIR_SIM_COMMITTING || producer->phase == WEIR_SIM_ABORTING;
}
void weir_sim_run_transactions(weir_sim *sim);

/* group.c */
/* NULL if the group has no member with that id. */
weir_sim_member *weir_sim_find_member(weir_sim *sim, uint64_t id);
/* A join under a new id, which replaces any other of that instance. */
weir_sim_member *weir_sim_admit(weir_sim *sim, const char *instance_id);
void weir_sim_dismiss(weir_sim *sim, weir_sim_member *member);
void weir_sim_run_group(weir_sim *sim);
/* Writes the numbers of `partitions`, and returns how many there are. */
size_t weir_sim_list_partitions(weir_sim_partitions partitions, int32_t *numbers);

/* member.c, fetcher.c and producer.c each fill in their part of a client's calls. */
void weir_sim_member_ops(weir_client_ops *ops);
void weir_sim_fetcher_ops(weir_client_ops *ops);
void weir_sim_sender_ops(weir_client_ops *ops);
void weir_sim_run_member(weir_sim_client *client);
void weir_sim_lose_partitions(weir_sim_membership *self);
void weir_sim_run_sender(weir_sim_client *client);
void weir_sim_free_sender(weir_sim_sender *sender);

/* waivers.c: replaces the operations that `rules` rely on. */
void weir_sim_waive_rules(weir_client_ops *ops, uint32_t rules);
#endif
