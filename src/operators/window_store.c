#include "operators/window_store.h"

enum {
    TIME_SIZE = 8,
    PLACE_SIZE = 2 * TIME_SIZE, /* a time and a tie */
    MIN_SEGMENT_MS = 1000,
    SEGMENTS_RETAINED = 4
};

weir_kv_spec weir_windows_part(const weir_window_shape *shape) {
    if (shape->kind == WEIR_WINDOW_UNLIMITED) return (weir_kv_spec){0};
    return (weir_kv_spec){.ordered = !shape->advance_ms,
                          .timed = true,
                          .suffix_bytes = shape->advance_ms ? 0 : PLACE_SIZE};
}

static weir_status drop_hidden(weir_windows *store) {
    if (store->shape->kind == WEIR_WINDOW_UNLIMITED) return WEIR_OK;
    assert(store->saved->segment_ms > 0); /* W2 */
    int64_t lead_ms = weir_windows_lead(store, store->saved->kept_ms);
    if (store->index) WEIR_TRY(weir_kv_expire(store->index, lead_ms));
    return weir_kv_expire(store->rows, lead_ms);
}

weir_status weir_windows_open(weir_windows *store, weir_step *step, const weir_window_shape *shape,
                              weir_windows_saved *saved) {
    *store = (weir_windows){.shape = shape,
                            .saved = saved,
                            .rows = weir_step_part(step, 0),
                            .index = shape->indexed ? weir_step_part(step, 1) : NULL,
                            .at = weir_buf_on(step->context->heap),
                            .index_at = weir_buf_on(step->context->heap)};
    if (saved->segment_ms <= 0) {
        /* Wide enough that what one record touches lies in two segments. */
        int64_t reach_ms = weir_time_add(weir_time_add(shape->size_ms, shape->size_ms), 2);
        saved->segment_ms =
            weir_max(weir_max(reach_ms, MIN_SEGMENT_MS), shape->retention_ms / SEGMENTS_RETAINED);
    }
    saved->kept_ms = weir_max(saved->kept_ms, 0);
    return drop_hidden(store);
}

void weir_windows_close(weir_windows *store) {
    weir_buf_release(&store->at);
    weir_buf_release(&store->index_at);
}

weir_status weir_windows_expire(weir_windows *store, int64_t now_ms, int64_t needed_ms) {
    /* Behind a hop, writes run ahead of the clock. */
    int64_t time_ms = weir_min(store->saved->latest_ms, now_ms);
    int64_t kept_ms = weir_min(weir_time_sub(time_ms, store->shape->retention_ms - 1), needed_ms);
    if (kept_ms <= store->saved->kept_ms) return WEIR_OK;
    store->saved->kept_ms = kept_ms;
    return drop_hidden(store);
}

weir_status weir_windows_stem(const weir_windows *store, weir_buf *at, int64_t lead_ms,
                              weir_bytes key) {
    weir_buf_reset(at);
    uint8_t *stem = weir_buf_reserve(at, TIME_SIZE + key.size);
    if (!stem) return at->status;
    weir_put_i64(stem, lead_ms);
    at->size = TIME_SIZE;
    if (!store->shape->advance_ms) return weir_buf_add_escaped(at, key);
    weir_copy_bytes(stem + TIME_SIZE, key.data, key.size);
    at->size += key.size;
    return WEIR_OK;
}

static int64_t tie_of(const weir_windows *store, const weir_window *window) {
    if (store->shape->duplicates) return weir_max(store->saved->duplicates, 0);
    return store->shape->kind == WEIR_WINDOW_SESSION ? window->start_ms : 0;
}

static inline weir_status locate(weir_windows *store, const weir_window *window) {
    int64_t time_ms = weir_window_time(store->shape, window);
    weir_windows_stem(store, &store->at, weir_windows_lead(store, time_ms), window->key);
    if (store->shape->advance_ms) return store->at.status;
    weir_buf_add_i64(&store->at, time_ms);
    return weir_buf_add_i64(&store->at, tie_of(store, window));
}

static weir_status take_value(weir_bytes stored, weir_window *window) {
    window->value = WEIR_NULL;
    window->was_stored = stored.data != NULL;
    if (!stored.data) return WEIR_OK;
    if (stored.size < TIME_SIZE) return WEIR_CORRUPT;
    window->timestamp_ms = weir_get_i64(stored.data);
    window->value = weir_bytes_after(stored, TIME_SIZE);
    return WEIR_OK;
}

static void take_bounds(const weir_windows *store, const uint8_t *place, weir_window *window) {
    int64_t time_ms = weir_get_i64(place);
    bool is_session = store->shape->kind == WEIR_WINDOW_SESSION;
    window->start_ms = is_session ? weir_get_i64(place + TIME_SIZE) : time_ms;
    window->end_ms = is_session ? time_ms : weir_time_add(time_ms, store->shape->size_ms);
}

weir_status weir_windows_decode(const weir_windows *store, const weir_entry *entry,
                                weir_window *window) {
    bool aligned = store->shape->advance_ms != 0;
    if (entry->key.size < (aligned ? TIME_SIZE : TIME_SIZE + PLACE_SIZE)) return WEIR_CORRUPT;
    take_bounds(store, entry->key.data + (aligned ? 0 : entry->key.size - PLACE_SIZE), window);
    return take_value(entry->value, window);
}

weir_status weir_windows_get(weir_windows *store, weir_window *window) {
    weir_bytes stored = WEIR_NULL;
    if (weir_window_time(store->shape, window) >= store->saved->kept_ms) {
        WEIR_TRY(locate(store, window));
        WEIR_TRY(weir_kv_get(store->rows, weir_buf_bytes(&store->at), &stored));
    }
    return take_value(stored, window);
}

/* Starts `index_at` afresh with what the entries of that time start with, in order of time. */
static weir_status time_stem(weir_windows *store, int64_t time_ms) {
    weir_buf_reset(&store->index_at);
    if (store->index) weir_buf_add_i64(&store->index_at, weir_windows_lead(store, time_ms));
    return weir_buf_add_i64(&store->index_at, time_ms);
}

static weir_status put_index(weir_windows *store, const weir_window *window, int64_t settled_ms) {
    int64_t time_ms = weir_window_time(store->shape, window);
    if (time_ms < settled_ms || (window->was_stored && window->value.data)) return WEIR_OK;
    time_stem(store, time_ms);
    weir_buf_add_i64(&store->index_at, tie_of(store, window));
    WEIR_TRY(weir_buf_add(&store->index_at, window->key));
    weir_bytes at = weir_buf_bytes(&store->index_at);
    return window->value.data ? weir_kv_put(store->index, at, WEIR_NULL, WEIR_NULL)
                              : weir_kv_delete(store->index, at);
}

weir_status weir_windows_put(weir_windows *store, const weir_window *window, int64_t settled_ms) {
    weir_windows_saved *saved = store->saved;
    assert(!WEIR_SLOW_CHECKS || weir_window_time(store->shape, window) >= saved->kept_ms); /* W1 */
    if (store->shape->duplicates) saved->duplicates++;
    WEIR_TRY(locate(store, window));
    if (window->value.data) {
        uint8_t timestamp[TIME_SIZE];
        weir_put_i64(timestamp, window->timestamp_ms);
        WEIR_TRY(weir_kv_put(store->rows, weir_buf_bytes(&store->at),
                             weir_bytes_of(timestamp, sizeof timestamp), window->value));
    } else {
        WEIR_TRY(weir_kv_delete(store->rows, weir_buf_bytes(&store->at)));
    }
    saved->latest_ms = weir_max(saved->latest_ms, weir_window_time(store->shape, window));
    saved->longest_ms = weir_max(saved->longest_ms, window->end_ms - window->start_ms);
    return store->index ? put_index(store, window, settled_ms) : WEIR_OK;
}

bool weir_windows_fit(const weir_windows *store, const weir_window *window) {
    size_t key_size = TIME_SIZE + window->key.size;
    if (!store->shape->advance_ms) {
        key_size += 2 + PLACE_SIZE;
        for (size_t i = 0; i < window->key.size; i++) key_size += window->key.data[i] == 0;
    }
    return weir_kv_fits(store->rows, key_size, TIME_SIZE + window->value.size);
}

/* The key's entry in one segment that is nearest to `from_ms`, going that way. */
static weir_status seek_in_segment(weir_windows *store, int64_t lead_ms, int64_t from_ms,
                                   weir_seek way, weir_window *window) {
    WEIR_TRY(weir_windows_stem(store, &store->at, lead_ms, window->key));
    size_t stem_size = store->at.size;
    weir_buf_add_i64(&store->at, from_ms);
    WEIR_TRY(weir_buf_add_i64(&store->at, way == WEIR_AT_OR_AFTER ? 0 : INT64_MAX));
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(store->rows, way, weir_buf_bytes(&store->at),
                          weir_bytes_of(store->at.data, stem_size), &entry));
    return entry.key.data ? weir_windows_decode(store, &entry, window) : WEIR_OK;
}

/* The time that follows `skipped` bytes in the first key at or after `key`; or WEIR_NO_TIME. */
static weir_status time_of_next(weir_kv *kv, weir_bytes key, size_t skipped, int64_t *time_ms) {
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(kv, WEIR_AT_OR_AFTER, key, WEIR_NULL, &entry));
    if (entry.key.data && entry.key.size < skipped + TIME_SIZE) return WEIR_CORRUPT;
    *time_ms = entry.key.data ? weir_get_i64(entry.key.data + skipped) : WEIR_NO_TIME;
    return WEIR_OK;
}

weir_status weir_windows_first(weir_windows *store, weir_bytes key, int64_t from_ms, int64_t to_ms,
                               weir_window *window) {
    *window = (weir_window){.key = key};
    from_ms = weir_max(from_ms, store->saved->kept_ms);
    to_ms = weir_min(to_ms, store->saved->latest_ms);
    if (from_ms > to_ms) return WEIR_OK;
    int64_t segment_ms = store->saved->segment_ms;
    int64_t last_ms = weir_windows_lead(store, to_ms);
    for (int64_t lead_ms = weir_windows_lead(store, from_ms); lead_ms != WEIR_NO_TIME;) {
        WEIR_TRY(seek_in_segment(store, lead_ms, from_ms, WEIR_AT_OR_AFTER, window));
        if (window->value.data || lead_ms >= last_ms) break;
        lead_ms += segment_ms;
        if (lead_ms == last_ms) continue;
        uint8_t lead[TIME_SIZE]; /* there is far to go, so skip empty segments */
        weir_put_i64(lead, lead_ms);
        WEIR_TRY(time_of_next(store->rows, weir_bytes_of(lead, sizeof lead), 0, &lead_ms));
    }
    if (weir_window_time(store->shape, window) > to_ms) window->value = WEIR_NULL;
    return WEIR_OK;
}

weir_status weir_windows_last(weir_windows *store, weir_bytes key, int64_t from_ms, int64_t to_ms,
                              weir_window *window) {
    *window = (weir_window){.key = key};
    from_ms = weir_min(from_ms, store->saved->latest_ms);
    to_ms = weir_max(to_ms, store->saved->kept_ms);
    if (from_ms < to_ms) return WEIR_OK;
    int64_t last_ms = weir_windows_lead(store, to_ms);
    for (int64_t lead_ms = weir_windows_lead(store, from_ms);
         lead_ms >= last_ms && !window->value.data; lead_ms -= store->saved->segment_ms)
        WEIR_TRY(seek_in_segment(store, lead_ms, from_ms, WEIR_AT_OR_BEFORE, window));
    if (weir_window_time(store->shape, window) < to_ms) window->value = WEIR_NULL;
    return WEIR_OK;
}

weir_status weir_windows_next_of_time(weir_windows *store, int64_t time_ms, weir_buf *cursor,
                                      weir_window *window) {
    *window = (weir_window){0};
    WEIR_TRY(time_stem(store, time_ms));
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(store->index ? store->index : store->rows, WEIR_AFTER,
                          weir_buf_bytes(cursor), weir_buf_bytes(&store->index_at), &entry));
    if (!entry.key.data) return WEIR_OK;
    WEIR_TRY(weir_buf_assign(cursor, entry.key));
    if (!store->index) {
        window->key = weir_bytes_after(entry.key, TIME_SIZE);
        return weir_windows_decode(store, &entry, window);
    }
    if (entry.key.size < TIME_SIZE + PLACE_SIZE) return WEIR_CORRUPT;
    window->key = weir_bytes_after(entry.key, TIME_SIZE + PLACE_SIZE);
    take_bounds(store, entry.key.data + TIME_SIZE, window);
    return weir_windows_get(store, window);
}

weir_status weir_windows_next_time(weir_windows *store, int64_t time_ms, int64_t *next_ms) {
    *next_ms = WEIR_NO_TIME;
    if (time_ms >= store->saved->latest_ms) return WEIR_OK;
    WEIR_TRY(time_stem(store, time_ms + 1));
    weir_bytes from = weir_buf_bytes(&store->index_at);
    return store->index ? time_of_next(store->index, from, TIME_SIZE, next_ms)
                        : time_of_next(store->rows, from, 0, next_ms);
}
