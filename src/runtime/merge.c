#include "runtime/merge.h"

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
    const weir_hop_report *report = &empty->report;
    if (!empty->is_hop) {
        /* A table that is catching up need not wait for a reader of its topic that is past it. */
        bool is_past = empty->inlet == next->inlet && empty->offset > next->head.record.offset;
        return !empty->inlet->at_end && !is_past;
    }
    if (report->time_ms > next->time_ms) return false;
    if (report->time_ms == next->time_ms && empty->feeds_table <= next->feeds_table) return false;
    /* No clock waits for the senders of strays, so records always do. */
    if (weir_lane_has_strays(empty)) return report->drained_ms < next->frame.seen_ms;
    bool same_hop = empty->inlet == next->inlet;
    if (!same_hop && !empty->inlet->at_end) return true;
    if (weir_lane_is_quiet(empty)) return false;
    /* Between a table and another input the order decides a join, so the sender must have been
     * drained after that record was written. Elsewhere it is enough that it was drained lately. */
    bool decides =
        !same_hop && (empty->feeds_table || next->feeds_table || weir_lane_has_strays(next));
    int64_t needed_ms = weir_time_sub(next->frame.seen_ms, decides ? 0 : WEIR_QUIET_MS);
    return empty->doubted || report->drained_ms < 0 || report->drained_ms < needed_ms;
}

static bool may_go(weir_merge *merge, const weir_lane *next) {
    for (size_t i = 0; i < merge->lane_count; i++) {
        weir_lane *lane = merge->lanes[i];
        if (lane->has_head || !holds_up(lane, next)) continue;
        lane->inlet->starved = true;
        if (weir_lane_has_strays(lane) && !lane->is_neighbour)
            merge->awaited_ms = weir_max(merge->awaited_ms, next->frame.seen_ms);
        return false;
    }
    return true;
}

/* A busy table always has a head that waits for senders. A hop's record that was sent before those
 * heads were written passes them, as it would have without the hop. Otherwise a sender whose time
 * is far ahead would wait for ever. */
static weir_lane *overtaker(weir_merge *merge) {
    weir_lane *best = NULL;
    for (size_t i = 0; i < merge->lane_count; i++) {
        weir_lane *lane = merge->lanes[i];
        if (lane->is_hop && lane->has_head && (!best || goes_before(lane, best))) best = lane;
    }
    for (size_t i = 0; best && i < merge->lane_count; i++) {
        const weir_lane *lane = merge->lanes[i];
        if (!lane->is_hop && lane->has_head && !goes_before(best, lane) &&
            lane->frame.absent_ms <= weir_time_add(best->frame.seen_ms, WEIR_QUIET_MS))
            return NULL;
    }
    return best && may_go(merge, best) ? best : NULL;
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
    if (merge->is_limited) return NULL;
    if (!best || !some_empty || merge->unordered || may_go(merge, best)) return best;
    return best->is_hop ? NULL : overtaker(merge);
}

weir_standing weir_merge_standing(const weir_merge *merge, int64_t wall_ms) {
    weir_standing standing = {WEIR_END_OF_TIME, WEIR_NO_TIME, wall_ms, true};
    for (size_t i = 0; i < merge->lane_count; i++) {
        const weir_lane *lane = merge->lanes[i];
        const weir_inlet *inlet = lane->inlet;
        int64_t next_ms = WEIR_END_OF_TIME;
        int64_t drained_ms = wall_ms;
        bool quiet = lane->is_hop ? weir_lane_is_quiet(lane) : weir_inlet_is_quiet(inlet);
        if (lane->has_head || !inlet->at_end) {
            next_ms = lane->has_head ? lane->time_ms : lane->report.time_ms;
            drained_ms = WEIR_NO_TIME;
            quiet = false;
        } else if (lane->is_hop && !quiet) {
            next_ms = lane->report.time_ms;
            drained_ms = lane->doubted ? WEIR_NO_TIME : lane->report.drained_ms;
        }
        standing.frontier_ms = weir_min(standing.frontier_ms, next_ms);
        standing.latest_ms = weir_max(standing.latest_ms, lane->report.time_ms);
        standing.drained_ms = weir_min(standing.drained_ms, drained_ms);
        standing.quiet &= quiet;
    }
    return standing;
}

/* An end that was confirmed long before other records came, as before a pause, says nothing of the
 * rows that were written with them. */
static bool is_freshly_complete(const weir_merge *merge, const weir_inlet *table) {
    for (size_t i = 0; table->complete && i < merge->lane_count; i++)
        if (merge->lanes[i]->inlet->fed_ms - table->confirmed_ms > WEIR_QUIET_MS) return false;
    return table->complete;
}

int64_t weir_merge_tables_read(const weir_merge *merge) {
    int64_t read_ms = merge->table_limit_ms;
    for (size_t i = 0; i < merge->lane_count; i++) {
        const weir_lane *lane = merge->lanes[i];
        if (!lane->feeds_table) continue;
        if (lane->has_head)
            read_ms = weir_min(read_ms, lane->time_ms);
        else if (lane->is_hop ? !lane->inlet->at_end || !weir_lane_is_quiet(lane)
                              : !is_freshly_complete(merge, lane->inlet))
            read_ms = weir_min(read_ms, weir_max(lane->time_ms, lane->report.time_ms));
    }
    return read_ms;
}
