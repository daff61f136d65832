/* Aggregation in session windows. A record merges all the sessions of its key that lie within the
 * gap of it into one, so the step deletes those and stores their union. A key's sessions never
 * overlap, so those to merge are neighbours in the store. */
#include "operators/windowed.h"

/* If the record merely lengthens one session that is in pieces, the new session takes the pieces
 * over. If it merges several, their values are made whole first. */
static weir_status prepare_pieces(weir_windowed *self, weir_window *found) {
    weir_aggregate_id id = weir_windowed_id(self, found);
    if (!self->plan.size) {
        self->heir = id;
        return weir_pieces_has(&self->pieces, &id, &self->passes_pieces);
    }
    if (self->passes_pieces) {
        weir_bytes value = weir_buf_bytes(&self->aggregate);
        WEIR_TRY(weir_pieces_read(&self->pieces, &self->heir, &value));
        WEIR_TRY(weir_buf_assign(&self->aggregate, value));
        self->passes_pieces = false;
    }
    return weir_pieces_read(&self->pieces, &id, &found->value);
}

/* Folds `found` into the aggregate and plans to delete it. */
static weir_status absorb_session(weir_windowed *self, const weir_record *seen, weir_window found) {
    weir_aggregate_id id = weir_windowed_id(self, &found);
    if (self->sets.count) WEIR_TRY(weir_sets_include(&self->sets, &id));
    if (self->pieces.count) WEIR_TRY(prepare_pieces(self, &found));
    weir_record session = *seen;
    weir_window_to_record(&found, &session);
    WEIR_TRY(weir_fold_merge(&self->step, &self->config->folds, &session, &self->aggregate));
    found.value = WEIR_NULL;
    return weir_windowed_plan(self, &found);
}

static weir_status merge_neighbours(weir_windowed *self, const weir_record *seen,
                                    weir_window *merged) {
    const weir_window_shape *shape = &self->config->shape;
    int64_t reach_ms = weir_time_add(seen->timestamp_ms, shape->size_ms);
    int64_t to_ms = weir_time_add(reach_ms, self->saved.store.longest_ms);
    /* The store expires by what was written, which lags the clock after idle time. */
    int64_t retained_ms = weir_time_sub(self->saved.clock.now_ms, shape->retention_ms - 1);
    int64_t from_ms = weir_max(seen->timestamp_ms - shape->size_ms, retained_ms);
    for (;;) {
        weir_window found;
        WEIR_TRY(weir_windows_first(&self->store, seen->key, from_ms, to_ms, &found));
        if (!found.value.data || found.start_ms > reach_ms) return WEIR_OK;
        WEIR_TRY(absorb_session(self, seen, found));
        merged->start_ms = weir_min(merged->start_ms, found.start_ms);
        merged->end_ms = weir_max(merged->end_ms, found.end_ms);
        if (found.end_ms >= reach_ms) return WEIR_OK;
        from_ms = found.end_ms + 1;
    }
}

static weir_status plan(weir_windowed *self, weir_record *seen) {
    const weir_folds *folds = &self->config->folds;
    weir_window merged = {
        .key = seen->key, .start_ms = seen->timestamp_ms, .end_ms = seen->timestamp_ms};
    seen->window_start_ms = seen->window_end_ms = seen->timestamp_ms;
    if (self->sets.count) WEIR_TRY(weir_sets_begin(&self->sets, &self->aggregate));
    WEIR_TRY(weir_fold_begin(&self->step, folds, seen, WEIR_NULL, &self->aggregate));
    WEIR_TRY(merge_neighbours(self, seen, &merged));

    bool is_closed = weir_windowed_is_closed(self, merged.end_ms);
    /* A session of one instant is updated in place, with no delete before it. */
    if (is_closed || merged.start_ms == merged.end_ms) {
        weir_buf_reset(&self->plan);
        self->passes_pieces = false;
    }
    if (is_closed) {
        weir_windowed_note_closed(self, merged.end_ms);
        return WEIR_OK;
    }
    seen->window_start_ms = merged.start_ms;
    seen->window_end_ms = merged.end_ms;
    WEIR_TRY(weir_fold_add(&self->step, folds, seen, &self->aggregate));
    merged.value = weir_buf_bytes(&self->aggregate);
    merged.timestamp_ms = merged.end_ms;
    self->taken = true;
    self->heir = weir_windowed_id(self, &merged);
    if (!merged.value.data) self->passes_pieces = false;
    if (self->sets.count)
        WEIR_TRY(weir_sets_plan(&self->sets, &self->heir,
                                merged.value.data ? WEIR_SETS_REPLACE : WEIR_SETS_DELETE));
    return weir_windowed_plan(self, &merged);
}

static weir_status fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark) {
    return weir_windowed_fan_out(step, record, bookmark, plan);
}

const weir_operator weir_session_windows_operator =
    WEIR_WINDOWED_OPERATOR("session-window aggregate", fan_out);
