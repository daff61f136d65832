/* Fetches a runner's partitions, passes the batches of its inputs to its slot, and tells the slot
 * when an input has come to its end. */
#ifndef WEIR_WORKER_FETCH_H
#define WEIR_WORKER_FETCH_H
#include "worker/runner.h"

weir_status weir_fetch_open(weir_runner *runner, weir_assigned_partition *assigned, int64_t offset,
                            weir_error **error);
/* Does nothing if the partition has no fetcher. */
void weir_fetch_close(weir_runner *runner, weir_assigned_partition *assigned);
/* Takes what has arrived, and moves the partition's fetch offset past it. */
weir_status weir_fetch_batch(weir_runner *runner, weir_assigned_partition *assigned,
                             weir_batch *batch, weir_error **error);

static inline bool weir_batch_has_news(const weir_batch *batch) {
    return batch->count > 0 || batch->end_offset != WEIR_NO_OFFSET;
}

/* How long an input has been quiet is counted from the slot's start. */
void weir_fetch_note_start(weir_runner *runner);
/* Hands the slot one batch of each input that it wants, or a few of a hop. */
weir_status weir_fetch_inputs(weir_runner *runner, bool *is_busy, weir_error **error);
/* Whether the broker has nothing more for the slot, as far as the worker knows. */
bool weir_fetch_is_caught_up(const weir_runner *runner);

/* Tells the slot what the latest high watermark says about an input that is at its end. */
void weir_fetch_review_end(weir_runner *runner, size_t index, weir_watermark high);
/* Warns once for each source that an open transaction has long kept from being read. */
void weir_fetch_warn_of_transactions(weir_runner *runner);
#endif
