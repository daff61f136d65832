/* Aggregation in sliding windows of size D. A record at t has a left window [t - D, t], and a right
 * window [t + 1, t + 1 + D] that exists once a later record lies in it. Records before D share the
 * left window [0, D]. The order of updates is that of Kafka Streams. */
#include "operators/windowed.h"

/* What the key's stored windows say about a record's place among its neighbours. */
typedef struct neighbours {
    weir_window latest;  /* the latest-starting window that holds it, without it */
    int64_t previous_ms; /* the timestamp of the record before it, or WEIR_NO_TIME */
    bool has_right;
} neighbours;

static weir_window window_at(const weir_windowed *self, const weir_record *seen, int64_t start_ms) {
    return weir_window_at(&self->config->shape, seen->key, start_ms);
}

/* The previous record's right window starts to exist if this record is the first in it. */
static weir_status plan_previous_right(weir_windowed *self, weir_record *seen,
                                       const neighbours *near) {
    if (near->previous_ms == WEIR_NO_TIME) return WEIR_OK;
    weir_window window = window_at(self, seen, near->previous_ms + 1);
    if (window.end_ms < seen->timestamp_ms) return WEIR_OK;
    WEIR_TRY(weir_windows_get(&self->store, &window));
    return window.value.data ? WEIR_OK : weir_windowed_plan_add(self, seen, window);
}

/* No record lies between the latest start and this one, so all in that window that are later than
 * this record make up its right window. */
static weir_status plan_right(weir_windowed *self, const weir_record *seen,
                              const neighbours *near) {
    if (near->has_right || !near->latest.value.data) return WEIR_OK;
    if (near->latest.timestamp_ms <= seen->timestamp_ms) return WEIR_OK;
    weir_window window = window_at(self, seen, seen->timestamp_ms + 1);
    window.timestamp_ms = near->latest.timestamp_ms;
    return weir_windowed_plan_copy(self, NULL, window, &near->latest);
}

static weir_status plan_early(weir_windowed *self, weir_record *seen) {
    int64_t time_ms = seen->timestamp_ms;
    weir_window shared = window_at(self, seen, 0);
    WEIR_TRY(weir_windows_get(&self->store, &shared));
    neighbours near = {.latest = shared, .previous_ms = WEIR_NO_TIME};
    if (shared.value.data && shared.timestamp_ms < time_ms) near.previous_ms = shared.timestamp_ms;

    weir_window window;
    for (int64_t from_ms = weir_max(self->from_ms, 1);; from_ms = window.start_ms + 1) {
        WEIR_TRY(weir_windows_first(&self->store, seen->key, from_ms, time_ms + 1, &window));
        if (!window.value.data) break;
        near.has_right = window.start_ms > time_ms;
        if (near.has_right) break;
        if (weir_windowed_ends_slice(self, window.start_ms)) return WEIR_OK;
        near.latest = window;
        WEIR_TRY(weir_windowed_plan_add(self, seen, window));
    }
    WEIR_TRY(plan_right(self, seen, &near));
    WEIR_TRY(plan_previous_right(self, seen, &near));
    return weir_windowed_plan_add(self, seen, shared);
}

static weir_status plan_regular(weir_windowed *self, weir_record *seen) {
    int64_t time_ms = seen->timestamp_ms;
    int64_t size_ms = self->config->shape.size_ms;
    weir_window left = window_at(self, seen, time_ms - size_ms);
    /* The right window is made from the latest as it was, so the first slice sees to it. */
    bool is_first = self->from_ms == WEIR_NO_TIME;
    neighbours near = {.previous_ms = WEIR_NO_TIME, .has_right = !is_first};
    bool has_left = false;

    weir_window window;
    for (int64_t from_ms = is_first ? weir_time_add(time_ms, 1) : self->from_ms;;
         from_ms = window.start_ms - 1) {
        WEIR_TRY(
            weir_windows_last(&self->store, seen->key, from_ms, left.start_ms - size_ms, &window));
        if (!window.value.data || window.start_ms < left.start_ms) break;
        if (window.start_ms > time_ms) {
            near.has_right = true;
            continue;
        }
        if (weir_windowed_ends_slice(self, window.start_ms)) return plan_right(self, seen, &near);
        if (!near.latest.value.data) near.latest = window;
        WEIR_TRY(weir_windowed_plan_add(self, seen, window));
        if (window.start_ms > left.start_ms) continue;
        /* An earlier record with this timestamp has made every window that it calls for. */
        if (window.timestamp_ms == time_ms) return WEIR_OK;
        has_left = true;
        near.previous_ms = window.timestamp_ms;
    }
    /* This is now the latest that ends before the record. */
    if (window.value.data) near.previous_ms = window.timestamp_ms;
    if (window.timestamp_ms < left.start_ms) window.value = WEIR_NULL;
    WEIR_TRY(plan_previous_right(self, seen, &near));
    if (!has_left) WEIR_TRY(weir_windowed_plan_copy(self, seen, left, &window));
    return plan_right(self, seen, &near);
}

static weir_status plan(weir_windowed *self, weir_record *seen) {
    if (weir_windowed_is_closed(self, seen->timestamp_ms)) {
        weir_windowed_note_closed(self, seen->timestamp_ms);
        return WEIR_OK;
    }
    bool is_early = seen->timestamp_ms < self->config->shape.size_ms;
    return is_early ? plan_early(self, seen) : plan_regular(self, seen);
}

static weir_status fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark) {
    return weir_windowed_fan_out(step, record, bookmark, plan);
}

const weir_operator weir_sliding_windows_operator =
    WEIR_WINDOWED_OPERATOR("sliding-window aggregate", fan_out);
