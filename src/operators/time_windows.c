/* Aggregation in tumbling, hopping and unlimited windows. Their bounds follow from the record's
 * timestamp alone, so this file only lists them, and windowed.c does the rest. */
#include "operators/windowed.h"

static weir_status add_to(weir_windowed *self, weir_record *seen, weir_window window) {
    WEIR_TRY(weir_windows_get(&self->store, &window));
    return weir_windowed_plan_add(self, seen, window);
}

static weir_status plan_unlimited(weir_windowed *self, weir_record *seen) {
    int64_t start_ms = self->config->unlimited_start_ms;
    if (seen->timestamp_ms < start_ms) return WEIR_OK;
    return add_to(self, seen, weir_window_at(&self->config->shape, seen->key, start_ms));
}

static weir_status plan_aligned(weir_windowed *self, weir_record *seen) {
    const weir_window_shape *shape = &self->config->shape;
    int64_t advance_ms = shape->advance_ms;
    int64_t last_ms = seen->timestamp_ms - seen->timestamp_ms % advance_ms;
    int64_t from_ms = weir_max(seen->timestamp_ms - shape->size_ms + 1, 0);
    if (last_ms < from_ms) return WEIR_OK; /* in a gap */
    if (WEIR_RARE(weir_windowed_is_closed(self, last_ms))) {
        weir_windowed_note_closed(self, last_ms);
        return WEIR_OK;
    }

    /* Closed windows are stepped over, not visited. */
    int64_t open_ms = weir_max(from_ms, self->saved.open_ms);
    int64_t start_ms = last_ms;
    if (last_ms - open_ms >= advance_ms) start_ms -= (last_ms - open_ms) / advance_ms * advance_ms;
    if (start_ms - advance_ms >= from_ms) weir_windowed_note_closed(self, start_ms - advance_ms);
    for (start_ms = weir_max(start_ms, self->from_ms);; start_ms += advance_ms) {
        if (weir_windowed_ends_slice(self, start_ms)) return WEIR_OK;
        WEIR_TRY(add_to(self, seen, weir_window_at(shape, seen->key, start_ms)));
        if (start_ms == last_ms) return WEIR_OK;
    }
}

static weir_status fan_out_aligned(weir_step *step, weir_record *record, weir_bookmark *bookmark) {
    const weir_aggregation *config = step->node->config;
    int64_t time_ms = record->timestamp_ms;
    bool is_tumbling = config->shape.advance_ms == config->shape.size_ms;
    if (is_tumbling && !config->set_count && record->key.data &&
        !(record->flags & WEIR_RECORD_WINDOWED) && time_ms >= 0)
        return weir_windowed_add_to_one(step, record, time_ms - time_ms % config->shape.size_ms);
    return weir_windowed_fan_out(step, record, bookmark, plan_aligned);
}

static weir_status fan_out_unlimited(weir_step *step, weir_record *record,
                                     weir_bookmark *bookmark) {
    return weir_windowed_fan_out(step, record, bookmark, plan_unlimited);
}

const weir_operator weir_time_windows_operator =
    WEIR_WINDOWED_OPERATOR("time-window aggregate", fan_out_aligned);
const weir_operator weir_unlimited_window_operator =
    WEIR_WINDOWED_OPERATOR("unlimited-window aggregate", fan_out_unlimited);
