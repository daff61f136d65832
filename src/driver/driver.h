/* The driver runs a topology inside the calling program, with no broker and no threads, as Kafka
 * Streams' TopologyTestDriver does. Runs on files use it, and so do tests. It runs the same tasks
 * as a worker would, for all partitions, and stands in for Kafka by keeping the topics in memory.
 *
 * driver.c sets a driver up and checks its ledger, and process.c moves records through it. */
#ifndef WEIR_DRIVER_DRIVER_H
#define WEIR_DRIVER_DRIVER_H
#include "driver/output_queue.h"
#include "task/slot_internal.h"
#include <weir/driver.h>

/* What the driver knows of a topic. It keeps no log: a message is passed on as soon as it is sent.
 */
typedef struct weir_driver_topic {
    const weir_topic *topic;
    int64_t *next_offsets;     /* by partition */
    const char *origin;        /* its interned name, if sources read it */
    const weir_node **readers; /* the sources that read it, tables first */
    size_t reader_count;
    weir_prefetcher prefetcher; /* for the records that are pushed to it */
} weir_driver_topic;

struct weir_driver {
    weir_driver_options options;
    weir_heap heap;
    weir_arena arena;
    weir_layout *layout;
    weir_kv_pool *pool;
    weir_slot *globals;         /* NULL if there are no global tables */
    weir_slot **slots;          /* `layout->slot_count` of them */
    weir_driver_topic **topics; /* the layout's topics, then the computed ones */
    size_t topic_count;
    weir_record_queue **busy; /* the hop queues that have records, oldest first */
    size_t busy_count;
    weir_output_queue outputs;
    weir_output_queue
        loopback; /* outputs to topics that a source reads, until they are fed back in */
    weir_requests requests;
    int64_t reached_ms; /* the latest position of any record so far */
    int64_t wall_ms;
    uint64_t random;
    bool delays; /* with `hop_delay_seed`, hops may now keep records until a later call */
    bool wants_commit;
    bool finished;
    bool in_call;
    weir_error *error;
};

weir_status weir_driver_open(weir_graph *graph, const weir_driver_options *options,
                             weir_driver **driver, weir_error **error);
void weir_driver_close(weir_driver *driver);
weir_status weir_driver_start_slots(weir_driver *driver);
/* Starts one slot alone, as that of the global tables must be. */
weir_status weir_driver_start_slot(weir_driver *driver, weir_slot *slot, weir_error **error);

/* NULL if the driver knows no such topic. */
weir_driver_topic *weir_driver_find_topic(const weir_driver *driver, const char *name);
/* The outlet of every slot; `self` is the driver. */
weir_status weir_driver_send(void *self, const weir_message *messages, size_t count,
                             weir_error **error);

/* The next five leave a failure in `driver->error`. */

/* Takes one input record through the topology. Unless `reason` is -1, its source rejects it. */
weir_status weir_driver_process(weir_driver *driver, const weir_driver_topic *driver_topic,
                                const weir_record *record, int32_t reason, const char *detail);
/* Lets time pass in every step: to the end of time, or as far as the wall clock allows. */
weir_status weir_driver_advance_steps(weir_driver *driver, bool to_the_end);
/* Does what a commit would: empties the hops, and makes steps send what they have been caching. */
weir_status weir_driver_flush(weir_driver *driver);
/* Does what a restart would: stops every task, and starts it again from its state. */
weir_status weir_driver_reopen(weir_driver *driver);
/* Gives `on_output` all that is waiting for it. */
weir_status weir_driver_deliver_outputs(weir_driver *driver);

/* `counts` is indexed by node, and zeroed. */
void weir_driver_add_counts(const weir_driver *driver, weir_counts *counts);
weir_status weir_driver_check(weir_driver *driver, const weir_counts *counts, weir_error **error);
#endif
