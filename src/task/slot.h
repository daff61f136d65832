/* A slot is the tasks of one partition number: task p of every stage, with their state. Kafka
 * Streams assigns each task on its own. Weir, like Flink with its task slots, keeps these together,
 * so a slot is what a worker is assigned, restores and commits. A slot is told the time, and does
 * no I/O except through its outlet. Its calls come in this order:
 *
 * new -> restore each state -> start -> (accept, run, prepare)* -> free
 *
 * After a failure or an aborted transaction, it can only be freed and made anew. Calls that take an
 * `index` mean that one of its inputs. */
#ifndef WEIR_TASK_SLOT_H
#define WEIR_TASK_SLOT_H
#include "task/requests.h"
#include "topology/layout.h"

typedef struct weir_slot weir_slot;

/* The slot number of the global tables. Each worker has one such slot. It reads every partition of
 * its topics from the start, sends nothing, is never restored or committed, and is read to its
 * end before any other slot runs. */
enum { WEIR_GLOBAL_SLOT = -1 };

/* How long an input must have had nothing before it is idle, and no longer holds clocks back. */
enum { WEIR_IDLE_AFTER_MS = 1000 };

/* The slots that one worker is running. */
typedef struct weir_neighbours {
    weir_slot **slots; /* by number. Each enters itself when it starts, and leaves when it stops */
    bool are_starting; /* some that were to start together have not yet */
} weir_neighbours;

/* All of it is borrowed until the slot is freed. */
typedef struct weir_slot_setup {
    const weir_layout *layout;
    weir_heap *heap;
    weir_kv_pool *pool;
    weir_slot *globals;          /* NULL if there are no global tables */
    weir_neighbours *neighbours; /* NULL in a driver, which hands each record to its home slot */
    weir_outlet outlet;
    const weir_requests *requests; /* those of the whole application, kept up to date */
    size_t queue_bytes;        /* input held in memory, beyond which it spills; 0 for a default */
    bool lacks_wall_clock;     /* the wall time that it is told means nothing */
    bool drains_hops;          /* its caller empties every hop before it reads the next record */
    const weir_topic *rejects; /* where rejects are copied, or NULL */
    void *user;
    weir_event_fn on_reject; /* may be NULL */
    weir_event_fn on_trace;  /* may be NULL */
} weir_slot_setup;

weir_status weir_slot_new(const weir_slot_setup *setup, int32_t number, weir_slot **slot,
                          weir_error **error);
void weir_slot_free(weir_slot *slot);

/* Its logged states. Each has partition `number` of its changelog. */
typedef struct weir_slot_state {
    weir_state *state;
    const weir_topic *changelog;
} weir_slot_state;
const weir_slot_state *weir_slot_states(const weir_slot *slot, size_t *count);

/* Its inputs: source and hop partitions, each once. */
typedef struct weir_slot_input {
    const weir_topic *topic;
    int32_t partition;
    bool is_table; /* a source that some table reads, so it starts at its beginning */
} weir_slot_input;
const weir_slot_input *weir_slot_inputs(const weir_slot *slot, size_t *count);

/* Opens the steps on their restored state. `offsets` has each input's committed offset, from which
 * the caller then fetches. */
weir_status weir_slot_start(weir_slot *slot, const int64_t *offsets, int64_t wall_ms,
                            weir_error **error);

/* After the start, moves an input's cursor back if some table has not read up to it. A table that
 * is new to the topology starts at `low`, the first offset that there is. The input's other readers
 * skip the records that they have had. */
weir_status weir_slot_rewind_for_tables(weir_slot *slot, size_t index, int64_t low,
                                        weir_error **error);

/* Whether to fetch more of an input. Saying no is how a slot applies back-pressure. */
bool weir_slot_wants(const weir_slot *slot, size_t index);
/* Decodes and queues fetched messages, which are lent for the call. */
weir_status weir_slot_accept(weir_slot *slot, size_t index, const weir_message *messages,
                             size_t count, int64_t wall_ms, weir_error **error);
/* Says that the input has nothing more to read after `offset`. That holds until the next accept, so
 * say it after every batch that reaches the end. `complete` is false if an open transaction hides
 * more records. `wall_ms` is the latest time at which the input is known to have been empty. */
void weir_slot_at_end(weir_slot *slot, size_t index, int64_t offset, bool complete,
                      int64_t wall_ms);
/* Whether it has a source with IDLE. Idle time passes only as far as the `wall_ms` above, so the
 * caller should then confirm each end with the broker a few times a second. */
bool weir_slot_watches_ends(const weir_slot *slot);

/* Processes about `limit` records, or fewer if it must wait or the pool is pressed, and adds the
 * work done to `*worked`. Call it at least every 100 ms, input or not. */
weir_status weir_slot_run(weir_slot *slot, int64_t wall_ms, size_t limit, size_t *worked,
                          weir_error **error);

/* Whether it waits for what the worker's other slots have fetched. See router.h. */
bool weir_slot_has_routers(const weir_slot *slot);
/* The input that it holds in memory. */
size_t weir_slot_queued_bytes(const weir_slot *slot);
/* Moves its longer queues out of memory, until their turn comes in the merge. */
weir_status weir_slot_swap_out(weir_slot *slot, weir_error **error);

/* Whether a commit now would carry anything: results, state or a cursor. */
bool weir_slot_has_changes(const weir_slot *slot);
/* Whether it has sent strays that other slots cannot have until the next commit. */
bool weir_slot_has_sent_strays(const weir_slot *slot);
/* Whether a processor asked for a commit. */
bool weir_slot_wants_commit(const weir_slot *slot);

/* Whether work that a record began is unfinished, although the cursor has passed that record. */
bool weir_slot_has_work(const weir_slot *slot);
/* Whether no record is queued, no work is unfinished, and every input is at its end. */
bool weir_slot_is_drained(const weir_slot *slot);
/* Whether, beyond that, every frontier that it waits for or reports is idle. */
bool weir_slot_is_settled(const weir_slot *slot);

/* Makes a run that is under way return as soon as it can. The next run takes up the work. */
void weir_slot_interrupt(weir_slot *slot);

/* Readies a commit: sends what is coalesced or held for hops, and writes counters and clocks to
 * state. The caller then logs the states' changes and commits the cursors. */
weir_status weir_slot_prepare(weir_slot *slot, int64_t wall_ms, weir_error **error);
/* Writes the counters again, if records have met their fates since the prepare. */
weir_status weir_slot_save_counts(weir_slot *slot, weir_error **error);
/* The input's cursor, which is the offset to commit. Every record below it is fully processed. */
int64_t weir_slot_cursor(const weir_slot *slot, size_t index);
/* The largest timestamp that it has processed. */
int64_t weir_slot_time(const weir_slot *slot);

/* Adds its counters to `counts`, which is indexed by node. */
void weir_slot_add_counts(const weir_slot *slot, weir_counts *counts);
/* Its step of that node, or NULL. Queries use this between a commit and the next run. */
weir_step *weir_slot_step(const weir_slot *slot, const weir_node *node);
#endif
