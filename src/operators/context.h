/* The context is how a task and its steps talk to each other, like a ProcessorContext in Kafka
 * Streams. Each task has one, which all of its steps share. The task lends resources and tells the
 * time through it, and steps leave their requests in it. */
#ifndef WEIR_OPERATORS_CONTEXT_H
#define WEIR_OPERATORS_CONTEXT_H
#include "base/buf.h"
#include "base/record.h"
#include "state/state.h"
#include <weir/ledger.h>

typedef struct weir_step weir_step;

/* The slice of long work that is under way. The task starts it, and slice.h spends it. */
typedef struct weir_work_slice {
    int32_t allowance; /* how many more outputs it may have */
    size_t extra_work; /* results beyond one for each record, until the task has counted them */
    bool unfinished;   /* some step has put work off, so the task must read no input yet */
} weir_work_slice;

/* Who is told about the fates of records. operator.c does the telling. */
typedef struct weir_fate_events {
    void *host; /* for both callbacks, which may be NULL */
    weir_event_fn on_reject;
    weir_event_fn on_trace;
    weir_bytes missed_key; /* for the trace of the next fate */
    weir_buf rendered[3];  /* the key, value and headers of the record as users see it */
} weir_fate_events;

/* What a source knows about the message that it is admitting. source.c sets it. */
typedef struct weir_source_message {
    int64_t written_ms; /* the message's own timestamp, which the record's may differ from */
    int32_t home;       /* the partition that its key belongs in */
} weir_source_message;

typedef struct weir_task_context {
    /* The task sets these when it starts. */
    weir_heap *heap;
    weir_kv_pool *pool;
    const weir_origins *origins;
    struct weir_outbox *outbox;
    weir_kv *backlogs;  /* the part of state that holds the steps' backlogs */
    weir_kv *reordered; /* the part that holds their reorder buffers */
    weir_step **steps;  /* by node index: those of this partition, and the global ones */
    int32_t partition;
    int64_t max_future_ms; /* how far any source lets a timestamp be ahead of the wall clock */
    bool lacks_wall_clock; /* `wall_ms` means nothing */
    bool drains_hops;      /* every hop is emptied before the next record is read */

    /* The task keeps these up to date. */
    int64_t wall_ms;
    int64_t time_ms;     /* the task's stream time, including the current record */
    int64_t position_ms; /* the current record's; negative if it moves no time. See clock.h */
    int64_t reached_ms;  /* the latest position that the input is known to have reached */
    bool has_strays;     /* records of some source come here from other partitions */

    /* Steps make these requests, and the task clears each when it has met it. */
    int64_t wake_ms;    /* call every step's `advance` at this wall time */
    int64_t alarm_ms;   /* the same, at this stream time */
    bool wants_advance; /* the same, right after the current record */
    bool wants_commit;

    const weir_buf *failure; /* the buffer of the callback that last failed, with its message */
    weir_error *error;       /* why the task must stop, or NULL */

    weir_work_slice slice;
    weir_source_message message;
    weir_fate_events events;
} weir_task_context;
#endif
