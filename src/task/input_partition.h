/* One partition of a source or a hop that a slot reads. It decodes the fetched messages, and puts
 * their records into the queues of the steps that read them. */
#ifndef WEIR_TASK_INPUT_PARTITION_H
#define WEIR_TASK_INPUT_PARTITION_H
#include "task/record_queue.h"
#include "task/stored_offsets.h"

typedef struct weir_input_partition {
    struct weir_slot *slot;
    const weir_topic *topic;
    const char *origin; /* a source's interned name; NULL for a hop */
    int32_t partition;
    weir_record_queue **queues;
    size_t queue_count;
    int64_t fetched; /* the next offset to come */

    bool at_end;
    bool complete; /* at its end, with no open transaction beyond */
    bool has_been_at_end;
    bool starved;         /* a merge is waiting for it */
    int64_t fed_ms;       /* the wall time of its latest messages, or of its start */
    int64_t confirmed_ms; /* the latest wall time at which it was said to be at its end */
    weir_landmark landmark;
} weir_input_partition;

static inline bool weir_input_partition_is_idle(const weir_input_partition *input) {
    return input->complete && input->confirmed_ms - input->fed_ms >= WEIR_IDLE_AFTER_MS;
}

/* `scratch` is for building frames. */
weir_status weir_input_partition_accept(weir_input_partition *input, const weir_message *messages,
                                        size_t count, int64_t wall_ms, weir_buf *scratch,
                                        weir_error **error);
/* See weir_slot_rewind_for_tables. */
weir_status weir_input_partition_rewind_for_tables(weir_input_partition *input, int64_t low,
                                                   weir_error **error);
bool weir_input_partition_wants(const weir_input_partition *input);
int64_t weir_input_partition_cursor(const weir_input_partition *input);

/* The queue for one sender's blocks. On the strays topic, `*queue` is NULL if no router has that
 * id, or the sender is the slot itself. WEIR_CORRUPT if there is no such sender. */
weir_status weir_input_partition_find_sender(weir_input_partition *input, int64_t router_id,
                                             int32_t sender, weir_record_queue **queue);
#endif
