/* The operator behind the Processor API: a step that runs the user's own `process`, `punctuate`,
 * `init` and `finish` callbacks. The functions that those callbacks may call are in api/processor.c
 * and api/processor_store.c.
 *   P1. A callback cannot hide a failure by ignoring a status. If it makes a mistake in a call,
 *       that is kept in `note`, and the callback counts as failed. If state or a later step
 *       fails, that is kept in `fatal`, and stops the task. */
#ifndef WEIR_OPERATORS_PROCESSOR_H
#define WEIR_OPERATORS_PROCESSOR_H
#include "operators/clock.h"
#include "operators/store.h"
#include "operators/timers.h"

typedef struct weir_process_config {
    weir_process_options options; /* for its callbacks */
    const weir_node **stores;     /* stores and global tables */
    size_t store_count;
    bool keeps_keys;
} weir_process_config;

struct weir_store {
    weir_processor *processor;
    weir_step *step;
    weir_record row;
    weir_buf copy, spare; /* `row` lies in `copy`. They swap, as a get's key may lie there too */
};

struct weir_cursor {
    weir_cursor *next;
    weir_store *store; /* NULL while the cursor is free */
    weir_store_query query;
    int64_t left;
    weir_record row;
    weir_buf copy;
};

typedef enum weir_phase {
    WEIR_PHASE_NONE, /* no callback is running */
    WEIR_PHASE_INIT,
    WEIR_PHASE_RUN
} weir_phase;

typedef struct weir_processor_saved {
    weir_clock clock;
    int64_t time_ms;  /* the clock's time, but never the end of time */
    int64_t runs;     /* how often the task has started, for the timers */
    int64_t finished; /* 1 once the `finish` callback has run */
} weir_processor_saved;

struct weir_processor {
    weir_step step;
    const weir_process_config *config;
    weir_store *stores;
    weir_cursor *cursors;
    weir_timers timers;
    weir_processor_saved saved;

    /* Of the running callback. */
    weir_phase phase;
    const weir_record *input; /* or NULL */
    int64_t time_ms;          /* for what it puts */
    const weir_node *output;  /* the named output of the record being forwarded; NULL for all */
    bool forwarded;
    bool expired; /* a store refused a write as too old */
    weir_buf note;
    weir_status fatal;
};

/* Its config is a weir_process_config, and with `punctuate` its parts are a weir_timers'. */
extern const weir_operator weir_processor_operator;
/* A processor's named output. Its config is that name. */
extern const weir_operator weir_output_operator;

/* The failure that is kept for the running callback (P1), or WEIR_OK. Returns WEIR_INVALID outside
 * a callback, and for NULL. */
weir_status weir_processor_status(const weir_processor *processor);
/* Fails the callback for a mistake, and returns WEIR_FAILED. */
weir_status weir_processor_fail(weir_processor *processor, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Keeps the outcome of a call on state (P1), and returns it. */
weir_status weir_processor_keep(weir_processor *processor, weir_status status);

int64_t weir_processor_time(const weir_processor *processor);
/* Asks the task for `advance` when the first timers are due. */
void weir_processor_set_alarms(weir_processor *processor);
#endif
