#include "operators/windowed.h"

#include "operators/future.h"

static void set_due(weir_windowed *self, int64_t due_ms) {
    self->saved.due_ms = due_ms;
    self->step.pending.held_ms = due_ms == WEIR_NO_TIME ? WEIR_END_OF_TIME : due_ms;
    self->step.pending.due_ms = weir_time_add(self->step.pending.held_ms, self->config->life_ms);
}

static void rewind_cursor(weir_windowed *self) {
    weir_buf_set_null(&self->cursor);
    self->skipped = 0;
}

weir_status weir_windowed_open(weir_step *step) {
    weir_windowed *self = (weir_windowed *)step;
    self->config = step->node->config;
    self->aggregate = self->old = self->plan = self->cursor = self->trigger =
        weir_buf_on(step->context->heap);
    self->saved.sent = weir_max(self->saved.sent, 0);
    set_due(self, self->saved.due_ms);
    rewind_cursor(self);
    weir_sets_open(&self->sets, step, self->config->extra_part, self->config->set_count);
    weir_pieces_open(&self->pieces, step, &self->config->folds, self->config->pieces_part,
                     self->config->is_final);
    return weir_windows_open(&self->store, step, &self->config->shape, &self->saved.store);
}

weir_status weir_windowed_rewind(weir_step *step) {
    const weir_aggregation *config = step->node->config;
    weir_windowed_saved *saved = &((weir_windowed *)step)->saved;
    int64_t lead_ms;
    WEIR_TRY(weir_step_latest_past(step, 0, &lead_ms));
    if (lead_ms == WEIR_NO_TIME || saved->open_ms != WEIR_NO_TIME ||
        config->shape.kind == WEIR_WINDOW_UNLIMITED)
        return WEIR_OK;
    /* Windows that are not aligned are stored by segment, and the last may lie anywhere in it. */
    int64_t span_ms = config->shape.advance_ms ? 1 : saved->store.segment_ms;
    saved->open_ms = weir_min(weir_time_add(lead_ms, span_ms), step->context->wall_ms);
    return WEIR_OK;
}

void weir_windowed_close(weir_step *step) {
    weir_windowed *self = (weir_windowed *)step;
    weir_windows_close(&self->store);
    weir_sets_close(&self->sets);
    weir_pieces_close(&self->pieces);
    weir_buf *bufs[] = {&self->aggregate, &self->old, &self->plan, &self->cursor, &self->trigger};
    for (size_t i = 0; i < WEIR_COUNT(bufs); i++) weir_buf_release(bufs[i]);
}

/* ---- Time ---- */

static inline void tick(weir_windowed *self, int64_t timestamp_ms) {
    int64_t now_ms = weir_clock_tick(&self->step, &self->saved.clock, timestamp_ms);
    if (self->config->shape.kind == WEIR_WINDOW_UNLIMITED) return;
    int64_t open_ms =
        now_ms == WEIR_END_OF_TIME ? now_ms : weir_time_sub(now_ms, self->config->life_ms - 1);
    self->saved.open_ms = weir_max(self->saved.open_ms, open_ms);
}

static inline bool has_due(const weir_windowed *self) {
    return self->saved.due_ms != WEIR_NO_TIME && weir_windowed_is_closed(self, self->saved.due_ms);
}

static weir_status move_to_next_time(weir_windowed *self) {
    weir_windowed_saved *saved = &self->saved;
    /* Guessing the next aligned start spares sorting the keys of a window that is still open. */
    int64_t next_ms = weir_time_add(saved->due_ms, self->config->shape.advance_ms);
    if (next_ms == saved->due_ms || saved->sent == 0 || next_ms > saved->store.latest_ms)
        WEIR_TRY(weir_windows_next_time(&self->store, saved->due_ms, &next_ms));
    saved->sent = 0;
    rewind_cursor(self);
    set_due(self, next_ms);
    return WEIR_OK;
}

/* Sends closed windows, with the headers and origin of `result`, while the slice lasts. */
static weir_status send_due(weir_windowed *self, weir_record result) {
    while (has_due(self) && weir_step_may_continue(&self->step)) {
        assert(self->skipped <= self->saved.sent); /* A3 */
        weir_window window;
        WEIR_TRY(
            weir_windows_next_of_time(&self->store, self->saved.due_ms, &self->cursor, &window));
        if (!window.key.data) {
            WEIR_TRY(move_to_next_time(self));
        } else if (++self->skipped > self->saved.sent) {
            self->saved.sent++;
            weir_aggregate_id id = weir_windowed_id(self, &window);
            if (self->pieces.count) WEIR_TRY(weir_pieces_read(&self->pieces, &id, &window.value));
            weir_window_to_record(&window, &result);
            int64_t cause_ms = weir_step_begin_due(&self->step, self->step.pending.due_ms);
            if (window.value.data) WEIR_TRY(weir_step_forward(&self->step, &result));
            self->step.context->position_ms = cause_ms;
        }
    }
    return WEIR_OK;
}

static weir_status resume_closing(weir_windowed *self) {
    weir_record trigger = weir_record_blank(0);
    if (self->trigger.size) {
        WEIR_TRY(weir_step_unpack(&self->step, weir_buf_bytes(&self->trigger), &trigger));
    }
    WEIR_TRY(send_due(self, trigger));
    if (!has_due(self)) weir_buf_reset(&self->trigger);
    return WEIR_OK;
}

static weir_status start_closing(weir_windowed *self, const weir_record *record) {
    if (self->trigger.size) return resume_closing(self);
    WEIR_TRY(send_due(self, *record));
    return has_due(self) ? weir_record_pack(&self->trigger, record) : WEIR_OK;
}

static weir_status expire(weir_windowed *self) {
    WEIR_TRY(
        weir_windows_expire(&self->store, self->saved.clock.now_ms, self->step.pending.held_ms));
    return self->sets.count ? weir_sets_expire(&self->sets, self->saved.store.kept_ms) : WEIR_OK;
}

weir_status weir_windowed_advance(weir_step *step) {
    weir_windowed *self = (weir_windowed *)step;
    tick(self, WEIR_NO_TIME);
    if (has_due(self)) WEIR_TRY(resume_closing(self));
    return expire(self);
}

/* ---- The plan ---- */

/* A planned window, which its value follows. */
typedef struct change {
    int64_t start_ms, end_ms, timestamp_ms;
    size_t size; /* SIZE_MAX deletes */
    bool was_stored;
} change;

weir_status weir_windowed_plan(weir_windowed *self, const weir_window *window) {
    if (!weir_windows_fit(&self->store, window)) return WEIR_TOO_LARGE;
    change planned = {window->start_ms, window->end_ms, window->timestamp_ms,
                      window->value.data ? window->value.size : SIZE_MAX, window->was_stored};
    self->planned++;
    weir_buf_add(&self->plan, weir_bytes_of(&planned, sizeof planned));
    return weir_buf_add(&self->plan, window->value);
}

static weir_status begin_sets(weir_windowed *self, const weir_window *model) {
    weir_aggregate_id id = weir_windowed_id(self, model);
    WEIR_TRY(weir_sets_begin(&self->sets, &self->aggregate));
    return model->value.data ? weir_sets_include(&self->sets, &id) : WEIR_OK;
}

static weir_status plan_sets(weir_windowed *self, const weir_window *window, bool is_copy) {
    weir_aggregate_id id = weir_windowed_id(self, window);
    if (!window->value.data)
        return is_copy ? WEIR_OK : weir_sets_plan(&self->sets, &id, WEIR_SETS_DELETE);
    return weir_sets_plan(&self->sets, &id, is_copy ? WEIR_SETS_COPY : WEIR_SETS_REPLACE);
}

/* Gives `window` the value and timestamp that it has with the record added, and stores nothing. */
static inline weir_status fold_into(weir_windowed *self, weir_record *seen, weir_window *window) {
    const weir_folds *folds = &self->config->folds;
    seen->window_start_ms = window->start_ms;
    seen->window_end_ms = window->end_ms;
    WEIR_TRY(weir_fold_begin(&self->step, folds, seen, window->value, &self->aggregate));
    WEIR_TRY(weir_fold_add(&self->step, folds, seen, &self->aggregate));
    /* Sliding windows find their neighbours by the timestamp of each one's latest record. */
    int64_t latest_ms = window->value.data ? window->timestamp_ms : WEIR_NO_TIME;
    window->timestamp_ms =
        self->config->shape.kind == WEIR_WINDOW_SLIDING
            ? weir_max(seen->timestamp_ms, latest_ms)
            : weir_step_combine_times(&self->step, seen->timestamp_ms, latest_ms);
    window->value = weir_buf_bytes(&self->aggregate);
    return WEIR_OK;
}

/* `model` is the window whose value `window` has, if that is another. */
static inline weir_status plan_add(weir_windowed *self, weir_record *seen, weir_window window,
                                   const weir_window *model) {
    if (weir_windowed_is_closed(self, window.start_ms)) {
        weir_windowed_note_closed(self, window.start_ms);
        return WEIR_OK;
    }
    if (self->sets.count) WEIR_TRY(begin_sets(self, model ? model : &window));
    WEIR_TRY(fold_into(self, seen, &window));
    self->taken = true;
    if (self->sets.count) WEIR_TRY(plan_sets(self, &window, model != NULL));
    return weir_windowed_plan(self, &window);
}

weir_status weir_windowed_plan_add(weir_windowed *self, weir_record *seen, weir_window window) {
    return plan_add(self, seen, window, NULL);
}

weir_status weir_windowed_plan_copy(weir_windowed *self, weir_record *seen, weir_window window,
                                    const weir_window *model) {
    window.value = model->value;
    if (seen) return plan_add(self, seen, window, model);
    if (self->sets.count) {
        WEIR_TRY(begin_sets(self, model));
        WEIR_TRY(plan_sets(self, &window, true));
    }
    return weir_windowed_plan(self, &window);
}

/* Leaves in `window` the value to store. */
static weir_status update_pieces(weir_windowed *self, weir_window *window, weir_record *update,
                                 bool *sends) {
    weir_aggregate_id id = weir_windowed_id(self, window);
    weir_pieces_outcome outcome;
    bool moves = self->passes_pieces;
    self->passes_pieces = false; /* the delete of the shorter session is first in the plan */
    WEIR_TRY(moves ? weir_pieces_move(&self->pieces, &id, &self->heir, update, &outcome)
                   : weir_pieces_update(&self->pieces, &id, update, &outcome));
    window->value = outcome.stored;
    *sends = outcome.sends;
    return WEIR_OK;
}

static weir_status store_and_send(weir_windowed *self, weir_window window, weir_record *result) {
    weir_window_to_record(&window, result);
    if (self->step.node->table.sends_old) {
        weir_window old = window;
        WEIR_TRY(weir_windows_get(&self->store, &old));
        WEIR_TRY(weir_buf_assign(&self->old, old.value));
        result->old_value = weir_buf_bytes(&self->old);
    }
    bool sends = true;
    if (weir_pieces_concern(&self->pieces, window.value))
        WEIR_TRY(update_pieces(self, &window, result, &sends));
    WEIR_TRY(weir_windows_put(&self->store, &window, self->saved.open_ms));
    return sends ? weir_step_forward(&self->step, result) : WEIR_OK;
}

static weir_status store_until_due(weir_windowed *self, weir_window window, weir_record *result) {
    int64_t time_ms = weir_window_time(&self->config->shape, &window);
    if (weir_pieces_concern(&self->pieces, window.value)) {
        weir_window_to_record(&window, result);
        WEIR_TRY(update_pieces(self, &window, result, &(bool){false}));
    }
    if (window.value.data && (self->saved.due_ms == WEIR_NO_TIME || time_ms < self->saved.due_ms))
        set_due(self, time_ms);
    return weir_windows_put(&self->store, &window, self->saved.open_ms);
}

static inline weir_status store_window(weir_windowed *self, weir_window window,
                                       weir_record *result) {
    /* A1, A3: a closed session may be merged away, but no closed window gets a new value. */
    assert(!window.value.data ||
           !weir_windowed_is_closed(self, weir_window_time(&self->config->shape, &window)));
    return self->config->is_final ? store_until_due(self, window, result)
                                  : store_and_send(self, window, result);
}

static weir_status carry_out(weir_windowed *self, weir_record *result) {
    if (self->sets.count) WEIR_TRY(weir_sets_apply(&self->sets, result->key));
    weir_window window = {.key = result->key};
    for (size_t at = 0; at < self->plan.size; at += window.value.size) {
        change planned;
        memcpy(&planned, self->plan.data + at, sizeof planned);
        at += sizeof planned;
        window.start_ms = planned.start_ms;
        window.end_ms = planned.end_ms;
        window.timestamp_ms = planned.timestamp_ms;
        window.was_stored = planned.was_stored;
        window.value = planned.size == SIZE_MAX ? WEIR_NULL
                                                : weir_bytes_of(self->plan.data + at, planned.size);
        WEIR_TRY(store_window(self, window, result));
    }
    return WEIR_OK;
}

/* ---- Records ---- */

/* A record is late if it has windows and all of them are closed. If only some are, it is counted as
 * partly late. With final results, a record that is taken has no result of its own. */
static weir_status give_fate_or_reject_late(weir_windowed *self, const weir_record *record) {
    weir_step *step = &self->step;
    if (WEIR_RARE(self->closed_ms != WEIR_NO_TIME)) {
        int64_t age_ms = self->saved.clock.now_ms - self->closed_ms;
        int64_t graceless_ms = self->config->life_ms - self->config->grace_ms;
        int64_t needed_grace_ms = weir_time_sub(age_ms, graceless_ms - 1);
        if (!self->taken) return weir_step_reject_late(step, record, needed_grace_ms);
        /* None of its windows ends before it, so this grace keeps them all open. */
        weir_step_note_partly_late(step, self->saved.clock.now_ms - record->timestamp_ms);
    }
    return self->taken && !self->config->is_final ? weir_step_pass(step, record)
                                                  : weir_step_absorb(step, record);
}

static weir_status plan_slice(weir_windowed *self, weir_record *seen, const weir_bookmark *bookmark,
                              weir_windowed_fn plan) {
    weir_buf_reset(&self->plan);
    weir_sets_reset(&self->sets);
    self->passes_pieces = false;
    self->planned = 0;
    self->from_ms = bookmark->next;
    self->next_ms = WEIR_NO_TIME;
    self->taken = bookmark->windows.taken > 0;
    self->closed_ms = bookmark->windows.closed_ms;
    return plan(self, seen);
}

/* The record gets its fate once every slice has been planned, and only then is any carried out. */
static weir_status follow_plan(weir_windowed *self, const weir_record *record, weir_record *seen,
                               weir_bookmark *bookmark) {
    bool is_last = self->next_ms == WEIR_NO_TIME;
    bool is_checked = bookmark->has_fate > 0 || (is_last && self->from_ms == WEIR_NO_TIME);
    if (is_last && bookmark->has_fate < 0) {
        WEIR_TRY(give_fate_or_reject_late(self, record));
        bookmark->has_fate = 1;
    }
    if (self->config->shape.kind == WEIR_WINDOW_SESSION)
        seen->headers = WEIR_NULL;                 /* as in Kafka Streams */
    assert(!is_checked || bookmark->has_fate > 0); /* A2 */
    if (is_checked) WEIR_TRY(carry_out(self, seen));
    if (is_checked && is_last) return WEIR_OK;
    bookmark->next = self->next_ms;
    bookmark->windows.taken = self->taken;
    bookmark->windows.closed_ms = self->closed_ms;
    return WEIR_PAUSED;
}

weir_status weir_windowed_fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark,
                                  weir_windowed_fn plan) {
    weir_windowed *self = (weir_windowed *)step;
    int32_t kind = self->config->shape.kind;
    if (!record->key.data) return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    if (!record->value.data && kind == WEIR_WINDOW_SLIDING)
        return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    weir_record seen = *record;
    if (WEIR_RARE(record->flags & WEIR_RECORD_WINDOWED))
        WEIR_TRY(weir_step_key(step, record, &seen.key));
    seen.flags = WEIR_RECORD_WINDOWED;
    seen.old_value = WEIR_NULL;
    if (bookmark->windows.taken < 0) tick(self, record->timestamp_ms);
    weir_status status = plan_slice(self, &seen, bookmark, plan);
    step->context->slice.extra_work += self->planned / 2;
    if (WEIR_RARE(status != WEIR_OK)) {
        /* Only a callback that is not pure can fail on what it has planned before. */
        if (bookmark->has_fate > 0)
            --*(self->config->is_final ? &step->counts.absorbed : &step->counts.passed);
        WEIR_TRY(weir_step_fail(step, record, status));
    } else {
        WEIR_TRY(follow_plan(self, record, &seen, bookmark));
    }
    if (has_due(self)) WEIR_TRY(start_closing(self, record));
    return expire(self);
}

weir_status weir_windowed_add_to_one(weir_step *step, weir_record *record, int64_t start_ms) {
    weir_windowed *self = (weir_windowed *)step;
    assert(!self->sets.count && !(record->flags & WEIR_RECORD_WINDOWED) && record->key.data);
    weir_record seen = *record;
    seen.flags = WEIR_RECORD_WINDOWED;
    seen.old_value = WEIR_NULL;
    weir_window window = weir_window_at(&self->config->shape, seen.key, start_ms);
    tick(self, record->timestamp_ms);
    self->taken = !weir_windowed_is_closed(self, start_ms);
    self->closed_ms = self->taken ? WEIR_NO_TIME : start_ms;
    weir_status status = WEIR_OK;
    if (self->taken) {
        status = weir_windows_get(&self->store, &window);
        if (status == WEIR_OK) status = fold_into(self, &seen, &window);
        if (status == WEIR_OK && !weir_windows_fit(&self->store, &window)) status = WEIR_TOO_LARGE;
    }
    WEIR_TRY(status == WEIR_OK ? give_fate_or_reject_late(self, record)
                               : weir_step_fail(step, record, status));
    if (status == WEIR_OK && self->taken) WEIR_TRY(store_window(self, window, &seen));
    if (has_due(self)) WEIR_TRY(start_closing(self, record));
    return expire(self);
}

weir_status weir_windowed_flush(weir_step *step) {
    weir_windowed *self = (weir_windowed *)step;
    while (self->pieces.count) {
        weir_aggregate_id id;
        weir_record update;
        bool sends;
        WEIR_TRY(weir_pieces_release(&self->pieces, &id, &update, &sends));
        weir_window whole = {
            id.key, update.value, id.start_ms, update.window_end_ms, update.timestamp_ms, true};
        if (id.time_ms >= self->saved.store.kept_ms)
            WEIR_TRY(weir_windows_put(&self->store, &whole, self->saved.open_ms));
        if (sends && !self->config->is_final) WEIR_TRY(weir_step_forward(step, &update));
        WEIR_TRY(weir_step_make_room(step));
    }
    return WEIR_OK;
}

weir_status weir_windowed_lookup(weir_step *step, const weir_record *at, int64_t as_of_ms,
                                 weir_row *row) {
    (void)as_of_ms;
    weir_window window = {
        .key = at->key, .start_ms = at->window_start_ms, .end_ms = at->window_end_ms};
    if (at->key.data && (at->flags & WEIR_RECORD_WINDOWED))
        WEIR_TRY(weir_windows_get(&((weir_windowed *)step)->store, &window));
    *row = (weir_row){.value = window.value, .timestamp_ms = window.timestamp_ms};
    return WEIR_OK;
}

weir_status weir_windowed_query(weir_step *step, weir_store_query *query) {
    return weir_windows_query(&((weir_windowed *)step)->store, query);
}
