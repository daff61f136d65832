/* The scan of query.h for a window store. The store is sorted by time first, and a query may bound
 * both keys and times. So whenever an entry is out of bounds, the scan works out where the next
 * match could be, and seeks there. */
#include "operators/window_store.h"

enum { LEAD_SIZE = 8, MOST_STARTS_TRIED = 4096 };

typedef struct scan {
    weir_windows *store;
    weir_store_query *query;
    int64_t from_ms, to_ms; /* bounds on an entry's time */
    weir_buf *probe;        /* where to seek next */
    bool inclusive;
    bool ended;
} scan;

static weir_status found(weir_store_query *query, const weir_window *window, weir_bytes store_key) {
    query->row = weir_record_blank(0);
    weir_window_to_record(window, &query->row);
    return weir_query_found(query, store_key);
}

/* Aims at the first key within bounds among the entries that lead with that time. */
static weir_status aim_at_lead(scan *s, int64_t lead_ms) {
    bool reverse = s->query->reverse;
    weir_bytes key = weir_query_first_key(s->query);
    s->inclusive = !reverse;
    if (key.data) return weir_windows_stem(s->store, s->probe, lead_ms, key);
    weir_buf_reset(s->probe);
    if (reverse && lead_ms == INT64_MAX) return weir_buf_set_null(s->probe);
    return weir_buf_add_i64(s->probe, reverse ? lead_ms + 1 : lead_ms);
}

static weir_status aim_past_lead(scan *s, int64_t lead_ms) {
    s->ended = s->query->reverse ? lead_ms <= s->from_ms : lead_ms >= s->to_ms;
    return s->ended ? WEIR_OK : aim_at_lead(s, lead_ms + (s->query->reverse ? -1 : 1));
}

/* Aims at the key's entries from that time on, in the scan's direction. */
static weir_status aim_at_time(scan *s, int64_t lead_ms, weir_bytes key, int64_t time_ms) {
    s->inclusive = false;
    weir_windows_stem(s->store, s->probe, lead_ms, key);
    weir_buf_add_i64(s->probe, time_ms);
    return s->query->reverse ? weir_buf_add_u8(s->probe, UINT8_MAX) : s->probe->status;
}

/* Aims beyond all of the key's entries: no time starts with the byte ff. */
static weir_status aim_past_key(scan *s, int64_t lead_ms, weir_bytes key) {
    s->inclusive = false;
    weir_windows_stem(s->store, s->probe, lead_ms, key);
    return s->query->reverse ? s->probe->status : weir_buf_add_u8(s->probe, UINT8_MAX);
}

static weir_status take_key(const scan *s, const weir_entry *entry, weir_bytes *key) {
    *key = weir_bytes_after(entry->key, LEAD_SIZE);
    if (s->store->shape->advance_ms) return WEIR_OK;
    weir_reader reader = weir_reader_of(*key);
    return weir_read_escaped(&reader, &s->query->scratch[1], key);
}

/* Finds the row, ends the scan, or aims further. */
static weir_status judge(scan *s, const weir_entry *entry) {
    const weir_windows *store = s->store;
    bool reverse = s->query->reverse;
    weir_window window;
    WEIR_TRY(weir_windows_decode(store, entry, &window));
    WEIR_TRY(take_key(s, entry, &window.key));
    int64_t time_ms = weir_window_time(store->shape, &window);
    int64_t lead_ms = weir_get_i64(entry->key.data);
    int64_t first_ms = reverse ? s->to_ms : s->from_ms;
    int64_t first_lead_ms = weir_windows_lead(store, first_ms);

    s->ended = reverse ? lead_ms < weir_windows_lead(store, s->from_ms) : lead_ms > s->to_ms;
    if (s->ended) return WEIR_OK;
    if (reverse ? lead_ms > first_lead_ms : lead_ms < first_lead_ms)
        return aim_at_lead(s, first_lead_ms);
    int side = weir_query_compare_key(s->query, window.key);
    if (side) return side < 0 ? aim_at_lead(s, lead_ms) : aim_past_lead(s, lead_ms);
    if (reverse ? time_ms > first_ms : time_ms < first_ms)
        return aim_at_time(s, lead_ms, window.key, first_ms);
    if (time_ms < s->from_ms || time_ms > s->to_ms) return aim_past_key(s, lead_ms, window.key);
    if (window.start_ms <= s->query->to_ms) return found(s->query, &window, entry->key);
    s->inclusive = false;
    return weir_buf_assign(s->probe, entry->key);
}

/* One key's aligned windows, by trying each start, which spares a hash table from sorting. */
static weir_status try_starts(scan *s) {
    weir_store_query *query = s->query;
    int64_t advance_ms = s->store->shape->advance_ms;
    weir_bytes key = weir_buf_bytes(&query->low);
    if (weir_query_compare_key(query, key)) return WEIR_OK;
    int64_t first = s->from_ms / advance_ms + (s->from_ms % advance_ms != 0);
    int64_t last = s->to_ms / advance_ms;
    if (query->last_key.size >= LEAD_SIZE) {
        int64_t reached = weir_get_i64(query->last_key.data) / advance_ms;
        if (query->reverse) last = weir_min(last, weir_max(reached, 0));
        if (!query->reverse) first = weir_max(first, reached);
    }
    for (int64_t i = 0; i <= last - first; i++) {
        int64_t start_ms = (query->reverse ? last - i : first + i) * advance_ms;
        weir_window window = weir_window_at(s->store->shape, key, start_ms);
        WEIR_TRY(weir_windows_get(s->store, &window));
        weir_bytes store_key = weir_buf_bytes(&s->store->at);
        if (window.value.data && weir_query_is_ahead(query, store_key))
            return found(query, &window, store_key);
    }
    return WEIR_OK;
}

weir_status weir_windows_query(weir_windows *store, weir_store_query *query) {
    const weir_window_shape *shape = store->shape;
    int64_t longest_ms = shape->kind == WEIR_WINDOW_SESSION ? store->saved->longest_ms : 0;
    scan s = {.store = store,
              .query = query,
              .from_ms = weir_max(query->from_ms, store->saved->kept_ms),
              .to_ms = weir_min(weir_time_add(query->to_ms, longest_ms), store->saved->latest_ms),
              .probe = &query->scratch[0],
              .inclusive = query->inclusive};
    if (s.from_ms > s.to_ms) return WEIR_OK;
    if (query->one_key && shape->advance_ms &&
        (s.to_ms - s.from_ms) / shape->advance_ms < MOST_STARTS_TRIED)
        return try_starts(&s);

    if (query->last_key.is_null)
        WEIR_TRY(aim_at_lead(&s, weir_windows_lead(store, query->reverse ? s.to_ms : s.from_ms)));
    else
        WEIR_TRY(weir_buf_assign(s.probe, weir_buf_bytes(&query->last_key)));
    while (!query->found && !s.ended) {
        weir_entry entry;
        WEIR_TRY(weir_kv_seek(store->rows, weir_query_way(query, s.inclusive),
                              weir_buf_bytes(s.probe), WEIR_NULL, &entry));
        if (!entry.key.data) break;
        WEIR_TRY(judge(&s, &entry));
        if (!query->found) WEIR_TRY(weir_query_make_room(query));
    }
    return WEIR_OK;
}
