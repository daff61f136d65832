#include "operators/store.h"

#include "operators/clock.h"

typedef struct store_step {
    weir_step step;
    weir_windows windows;
    weir_versions versions;
    union {
        weir_windows_saved windows; /* of a window or session store */
        weir_clock clock;           /* of a versioned store */
    } saved;
} store_step;

static int32_t kind_of(const weir_step *step) {
    return ((const weir_store_config *)step->node->config)->kind;
}

static bool has_windows(const weir_step *step) {
    return step->node->output.windowing.kind != WEIR_WINDOW_NONE;
}

static weir_status open_step(weir_step *step) {
    store_step *self = (store_step *)step;
    const weir_store_config *config = step->node->config;
    if (has_windows(step))
        return weir_windows_open(&self->windows, step, &config->shape, &self->saved.windows);
    if (config->kind == WEIR_STORE_VERSIONED)
        self->versions =
            weir_versions_on(step->context->heap, weir_step_part(step, 0), weir_step_part(step, 1));
    return WEIR_OK;
}

static void close_step(weir_step *step) {
    weir_windows_close(&((store_step *)step)->windows);
    weir_versions_release(&((store_step *)step)->versions);
}

static int64_t horizon_of(weir_step *step) {
    return weir_time_sub(((store_step *)step)->saved.clock.now_ms, step->node->output.history_ms);
}

weir_status weir_store_read(weir_step *step, weir_window *entry) {
    store_step *self = (store_step *)step;
    if (has_windows(step) && self->windows.shape->duplicates)
        return weir_windows_first(&self->windows, entry->key, entry->start_ms, entry->start_ms,
                                  entry);
    if (has_windows(step)) return weir_windows_get(&self->windows, entry);
    weir_row row;
    WEIR_TRY(kind_of(step) == WEIR_STORE_VERSIONED
                 ? weir_versions_get(&self->versions, entry->key, entry->timestamp_ms,
                                     horizon_of(step), &row)
                 : weir_rows_get(weir_step_part(step, 0), entry->key, &row));
    entry->value = row.value;
    entry->timestamp_ms = row.timestamp_ms;
    return WEIR_OK;
}

static weir_status write_window(weir_windows *windows, const weir_window *entry, int64_t limit_ms) {
    if (windows->shape->duplicates && !entry->value.data) return WEIR_OK;
    if (weir_window_time(windows->shape, entry) < windows->saved->kept_ms)
        return entry->value.data ? WEIR_SKIP : WEIR_OK;
    WEIR_TRY(weir_windows_put(windows, entry, 0));
    return weir_windows_expire(windows, limit_ms, WEIR_END_OF_TIME);
}

static weir_status write_version(store_step *self, const weir_window *entry, int64_t limit_ms) {
    int64_t horizon_ms = horizon_of(&self->step);
    if (entry->timestamp_ms < horizon_ms) return WEIR_SKIP;
    bool is_newest;
    WEIR_TRY(weir_versions_put(&self->versions, entry->key, entry->value, entry->timestamp_ms,
                               horizon_ms, &is_newest));
    weir_clock *clock = &self->saved.clock;
    clock->seen_ms = weir_max(clock->seen_ms, entry->timestamp_ms);
    clock->now_ms = weir_max(clock->now_ms, weir_min(clock->seen_ms, limit_ms));
    return WEIR_OK;
}

weir_status weir_store_write(weir_step *step, const weir_window *entry, int64_t limit_ms) {
    store_step *self = (store_step *)step;
    if (has_windows(step)) return write_window(&self->windows, entry, limit_ms);
    if (kind_of(step) == WEIR_STORE_VERSIONED) return write_version(self, entry, limit_ms);
    return weir_rows_put(weir_step_part(step, 0), entry->key, entry->value, entry->timestamp_ms);
}

static weir_status find_next(weir_step *step, weir_store_query *query) {
    store_step *self = (store_step *)step;
    if (has_windows(step)) return weir_windows_query(&self->windows, query);
    return weir_query_versions(step, query, &self->versions, horizon_of(step));
}

const weir_operator weir_store_operator = {.name = "store",
                                           .size = sizeof(store_step),
                                           .saved = WEIR_SAVED(store_step),
                                           .open = open_step,
                                           .close = close_step,
                                           .query = find_next};
