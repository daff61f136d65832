#include "runtime/merge.h"

#include "runtime/entrance.h"

static bool goes_before(const weir_lane *a, const weir_lane *b) {
    return a->time_ms != b->time_ms ? a->time_ms < b->time_ms : a->feeds_table > b->feeds_table;
}

void weir_merge_lift_limits(weir_merge *merge) {
    merge->limit_ms = merge->table_limit_ms = WEIR_END_OF_TIME;
}

void weir_merge_limit(weir_merge *merge, const weir_lane *lane, int64_t time_ms) {
    if (time_ms == WEIR_END_OF_TIME) return;
    merge->table_limit_ms = weir_min(merge->table_limit_ms, time_ms);
    merge->limit_ms = weir_min(merge->limit_ms, weir_time_sub(time_ms, lane->feeds_table));
}

/* Whether `empty` may still bring a record that belongs before `next`'s head. */
static bool holds_up(const weir_lane *empty, const weir_lane *next) {
    /* Two readers of one partition are fed together, so the empty one has had that record. */
    if (!empty->is_hop && empty->inlet == next->inlet) return false;
    int64_t position_ms = weir_lane_position(empty);
    return position_ms != next->time_ms ? position_ms < next->time_ms
                                        : empty->feeds_table > next->feeds_table;
}

static bool may_go(weir_merge *merge, const weir_lane *next) {
    for (size_t i = 0; i < merge->lane_count; i++) {
        weir_lane *lane = merge->lanes[i];
        if (lane->has_head || !holds_up(lane, next)) continue;
        lane->inlet->starved = true;
        merge->awaited = lane;
        return false;
    }
    return true;
}

weir_lane *weir_merge_choose(weir_merge *merge) {
    weir_lane *best = NULL;
    bool some_empty = false;
    for (size_t i = 0; i < merge->lane_count; i++) {
        weir_lane *lane = merge->lanes[i];
        if (!lane->has_head)
            some_empty = true;
        else if (!best || goes_before(lane, best))
            best = lane;
    }
    merge->is_limited =
        best && best->time_ms > (best->feeds_table ? merge->table_limit_ms : merge->limit_ms);
    merge->awaited = NULL;
    if (!best || merge->is_limited) return NULL;
    return !some_empty || merge->ignores_order || may_go(merge, best) ? best : NULL;
}
