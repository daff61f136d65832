#include "task/merge.h"

#include "task/entrance.h"

static bool goes_before(const weir_record_queue *a, const weir_record_queue *b) {
    return a->position_ms != b->position_ms ? a->position_ms < b->position_ms
                                            : a->feeds_table > b->feeds_table;
}

void weir_merge_lift_limits(weir_merge *merge) {
    merge->limit_ms = merge->table_limit_ms = WEIR_END_OF_TIME;
}

void weir_merge_limit(weir_merge *merge, const weir_record_queue *queue, int64_t time_ms) {
    if (time_ms == WEIR_END_OF_TIME) return;
    merge->table_limit_ms = weir_min(merge->table_limit_ms, time_ms);
    merge->limit_ms = weir_min(merge->limit_ms, weir_time_sub(time_ms, queue->feeds_table));
}

/* Whether `empty` may still bring a record that belongs before `next`'s head. */
static bool holds_up(const weir_record_queue *empty, const weir_record_queue *next) {
    /* Two readers of one partition are fed together, so the empty one has had that record. */
    if (!empty->is_hop && empty->input == next->input) return false;
    int64_t position_ms = weir_queue_frontier_position(empty);
    return position_ms != next->position_ms ? position_ms < next->position_ms
                                            : empty->feeds_table > next->feeds_table;
}

static bool may_go(weir_merge *merge, const weir_record_queue *next) {
    for (size_t i = 0; i < merge->queue_count; i++) {
        weir_record_queue *queue = merge->queues[i];
        if (queue->has_head || !holds_up(queue, next)) continue;
        queue->input->starved = true;
        merge->awaited = queue;
        return false;
    }
    return true;
}

weir_record_queue *weir_merge_choose(weir_merge *merge) {
    weir_record_queue *best = NULL;
    bool some_empty = false;
    for (size_t i = 0; i < merge->queue_count; i++) {
        weir_record_queue *queue = merge->queues[i];
        if (!queue->has_head)
            some_empty = true;
        else if (!best || goes_before(queue, best))
            best = queue;
    }
    merge->is_limited =
        best && best->position_ms > (best->feeds_table ? merge->table_limit_ms : merge->limit_ms);
    merge->awaited = NULL;
    if (!best || merge->is_limited) return NULL;
    return !some_empty || merge->ignores_order || may_go(merge, best) ? best : NULL;
}
