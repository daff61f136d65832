/* The driver: every slot of a topology on one thread, with its topics in memory. */
#ifndef WEIR_DRIVER_DRIVER_H
#define WEIR_DRIVER_DRIVER_H
#include "driver/results.h"
#include "runtime/slot_parts.h"
#include <weir/driver.h>

/* A topic as the driver keeps it. */
typedef struct weir_channel {
    const weir_topic *topic;
    int64_t *next_offsets; /* by partition */
    const char *origin;    /* its interned name, if sources read it */
    const weir_node **readers;
    size_t reader_count;
} weir_channel;

struct weir_driver {
    weir_driver_options options;
    weir_heap heap;
    weir_arena arena;
    weir_layout *layout;
    weir_kv_pool *pool;
    weir_slot *globals;      /* NULL if there are no global tables */
    weir_slot **slots;       /* `layout->slot_count` of them */
    weir_channel **channels; /* the layout's topics, then the computed ones */
    size_t channel_count;
    weir_lane **busy; /* the hop lanes that have records, oldest first */
    size_t busy_count;
    weir_results results;
    weir_results loops; /* outputs that a source reads */
    weir_requests requests;
    int64_t reached_ms; /* the latest position of any record so far */
    int64_t wall_ms;
    uint64_t random;
    bool delays; /* hops may keep records for now */
    bool wants_commit;
    bool finished;
    bool in_call;
    weir_error *error;
};

weir_status weir_driver_open(weir_graph *graph, const weir_driver_options *options,
                             weir_driver **driver, weir_error **error);
void weir_driver_close(weir_driver *driver);
weir_status weir_driver_start_slots(weir_driver *driver);

/* NULL if the driver knows no such topic. */
weir_channel *weir_driver_channel(const weir_driver *driver, const char *name);
/* The outlet of every slot; `self` is the driver. */
weir_status weir_driver_send(void *self, const weir_message *messages, size_t count,
                             weir_error **error);

/* These leave a failure in `driver->error`. A `reason` of -1 enters the record as sound. */
weir_status weir_driver_enter(weir_driver *driver, const weir_channel *channel,
                              const weir_record *record, int32_t reason, const char *detail);
/* Lets time pass in every step: to the end, or as far as the wall clock takes it. */
weir_status weir_driver_sweep(weir_driver *driver, bool to_the_end);
weir_status weir_driver_flush(weir_driver *driver);
weir_status weir_driver_reopen(weir_driver *driver);
/* Gives `on_output` all that is waiting for it. */
weir_status weir_driver_hand_over(weir_driver *driver);

/* `counts` is indexed by node, and zeroed. */
void weir_driver_add_counts(const weir_driver *driver, weir_counts *counts);
weir_status weir_driver_check(weir_driver *driver, const weir_counts *counts, weir_error **error);
#endif
