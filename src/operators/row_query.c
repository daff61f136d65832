/* The scan of query.h for stored tables and key-value stores, versioned or not. Their store key is
 * the row's key, followed by its window if it has one. */
#include "operators/query.h"

enum { PROBE, UNESCAPED, REACHED, PASSED }; /* the query's scratch buffers */

typedef struct scan {
    weir_store_query *query;
    const weir_windowing *windowing;
    weir_kv *rows;
    weir_versions *versions; /* NULL unless the scan is as of a time */
    int64_t horizon_ms;
} scan;

static bool is_in_time(const scan *s, const weir_record *row) {
    bool is_session = s->windowing->kind == WEIR_WINDOW_SESSION;
    return (is_session ? row->window_end_ms : row->window_start_ms) >= s->query->from_ms &&
           row->window_start_ms <= s->query->to_ms;
}

/* Finds the row at `at`, if there is one and it meets the conditions. */
static weir_status try_row(const scan *s, weir_bytes at, int *side) {
    weir_store_query *query = s->query;
    weir_record *record = &query->row;
    *record = weir_record_blank(0);
    record->key = at;
    if (s->windowing->kind != WEIR_WINDOW_NONE &&
        !weir_record_take_window(record, s->windowing->kind, s->windowing->size_ms))
        return WEIR_CORRUPT;
    *side = weir_query_compare_key(query, record->key);
    if (*side || !is_in_time(s, record)) return WEIR_OK;
    weir_row row;
    WEIR_TRY(s->versions ? weir_versions_get(s->versions, at, query->as_of_ms, s->horizon_ms, &row)
                         : weir_rows_get(s->rows, at, &row));
    record->value = row.value;
    record->timestamp_ms = row.timestamp_ms;
    return row.value.data ? weir_query_found(query, at) : WEIR_OK;
}

/* What every key within the bounds starts with. */
static weir_bytes shared_prefix(const weir_store_query *query) {
    size_t size = 0;
    while (size < query->low.size && size < query->high.size &&
           query->low.data[size] == query->high.data[size])
        size++;
    return size ? weir_bytes_of(query->low.data, size) : WEIR_EMPTY;
}

/* The next key that has a history. It may have no row now, and still have had one. */
static weir_status next_in_history(const scan *s, weir_bytes from, bool inclusive,
                                   weir_bytes *next) {
    weir_buf *probe = &s->query->scratch[PROBE];
    weir_buf_assign(probe, WEIR_NULL);
    if (from.data) weir_buf_add_escaped(probe, from);
    /* No timestamp starts with the byte ff, so this lies after all of the key's versions. */
    if (from.data && inclusive == s->query->reverse) weir_buf_add_u8(probe, UINT8_MAX);
    WEIR_TRY(probe->status);
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(s->versions->history, weir_query_way(s->query, true),
                          weir_buf_bytes(probe), WEIR_EMPTY, &entry));
    *next = WEIR_NULL;
    weir_reader reader = weir_reader_of(entry.key);
    return entry.key.data ? weir_read_escaped(&reader, &s->query->scratch[UNESCAPED], next)
                          : WEIR_OK;
}

/* `*next` is null at the end. */
static weir_status next_key(const scan *s, weir_bytes from, bool inclusive, weir_bytes *next) {
    weir_store_query *query = s->query;
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(s->rows, weir_query_way(query, inclusive), from, shared_prefix(query),
                          &entry));
    *next = entry.key;
    if (!s->versions) return WEIR_OK;
    weir_bytes past;
    WEIR_TRY(next_in_history(s, from, inclusive, &past));
    if (!past.data || (next->data && (weir_bytes_compare(past, *next) > 0) != query->reverse))
        return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&query->scratch[REACHED], past));
    *next = weir_buf_bytes(&query->scratch[REACHED]);
    return WEIR_OK;
}

static weir_status run(const scan *s) {
    weir_store_query *query = s->query;
    bool windowed = s->windowing->kind != WEIR_WINDOW_NONE;
    int side = 0;
    if (query->one_key && !windowed) {
        weir_bytes key = weir_buf_bytes(&query->low);
        return weir_query_is_ahead(query, key) ? try_row(s, key, &side) : WEIR_OK;
    }
    weir_bytes at = weir_buf_bytes(&query->last_key);
    bool inclusive = query->inclusive;
    /* With a window after it, a key may sort beyond the upper bound although it is within it. */
    if (!at.data && !(windowed && query->reverse)) {
        at = weir_query_first_key(query);
        inclusive = !query->reverse;
    }
    for (; side <= 0 || windowed; inclusive = false) {
        WEIR_TRY(next_key(s, at, inclusive, &at));
        if (!at.data) break;
        WEIR_TRY(try_row(s, at, &side));
        if (query->found) break;
        WEIR_TRY(weir_buf_assign(&query->scratch[PASSED], at));
        at = weir_buf_bytes(&query->scratch[PASSED]);
        WEIR_TRY(weir_query_make_room(query));
    }
    return WEIR_OK;
}

weir_status weir_query_versions(weir_step *step, weir_store_query *query, weir_versions *versions,
                                int64_t horizon_ms) {
    return run(&(scan){query, &step->node->output.windowing, weir_step_part(step, 0),
                       query->as_of_ms == WEIR_END_OF_TIME ? NULL : versions, horizon_ms});
}

weir_status weir_query_next(weir_store_query *query, weir_step *step, bool may_evict) {
    assert(step->node->table.is_stored);
    query->found = false;
    query->evicting_step = may_evict ? step : NULL;
    WEIR_TRY(weir_query_make_room(query));
    if (step->node->op->query) return step->node->op->query(step, query);
    return weir_query_versions(step, query, NULL, 0);
}
