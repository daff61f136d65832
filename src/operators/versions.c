#include "operators/versions.h"

enum { SWEPT_PER_PUT = 2 };

weir_versions weir_versions_on(weir_heap *heap, weir_kv *rows, weir_kv *history) {
    return (weir_versions){rows, history, weir_buf_on(heap), weir_buf_on(heap), weir_buf_on(heap)};
}

void weir_versions_release(weir_versions *versions) {
    weir_buf_release(&versions->key);
    weir_buf_release(&versions->swept);
    weir_buf_release(&versions->sweep_key);
}

static weir_status history_key(weir_versions *versions, weir_bytes key, int64_t timestamp_ms,
                               weir_bytes *out) {
    weir_buf_reset(&versions->key);
    weir_buf_add_escaped(&versions->key, key);
    WEIR_TRY(weir_buf_add_i64(&versions->key, timestamp_ms));
    *out = weir_buf_bytes(&versions->key);
    return WEIR_OK;
}

static weir_bytes without_time(weir_bytes key) {
    return weir_bytes_of(key.data, key.size - 8);
}

static weir_status from_history(weir_versions *versions, weir_bytes key, int64_t as_of_ms,
                                weir_row *row) {
    weir_bytes at;
    weir_entry entry;
    WEIR_TRY(history_key(versions, key, as_of_ms, &at));
    WEIR_TRY(weir_kv_seek(versions->history, WEIR_AT_OR_BEFORE, at, without_time(at), &entry));
    return weir_row_read(entry.key.data ? entry.value : WEIR_NULL, row);
}

static weir_status newest(weir_versions *versions, weir_bytes key, weir_row *row) {
    WEIR_TRY(weir_rows_get(versions->rows, key, row));
    return row->value.data ? WEIR_OK : from_history(versions, key, WEIR_END_OF_TIME, row);
}

/* Whether no time from the horizon on needs the history entry at `at`. */
static weir_status is_obsolete(weir_versions *versions, weir_bytes at, int64_t horizon_ms,
                               bool *obsolete) {
    *obsolete = false;
    if (weir_get_i64(at.data + at.size - 8) >= horizon_ms) return WEIR_OK;
    weir_entry next;
    weir_row successor;
    WEIR_TRY(weir_kv_seek(versions->history, WEIR_AFTER, at, without_time(at), &next));
    if (next.key.data) {
        WEIR_TRY(weir_row_read(next.value, &successor));
    } else {
        weir_reader reader = weir_reader_of(at);
        weir_bytes key;
        WEIR_TRY(weir_read_escaped(&reader, &versions->sweep_key, &key));
        WEIR_TRY(weir_rows_get(versions->rows, key, &successor));
    }
    *obsolete = successor.timestamp_ms <= horizon_ms; /* none: it is a delete, long past */
    return WEIR_OK;
}

/* A key's versions go oldest first, or dropping a delete would bring one of them back. The sweep
 * goes on from there, since they may be too many to drop at once. */
static weir_status drop_oldest(weir_versions *versions) {
    weir_entry oldest;
    WEIR_TRY(weir_kv_seek(versions->history, WEIR_AT_OR_AFTER, WEIR_NULL,
                          without_time(weir_buf_bytes(&versions->swept)), &oldest));
    WEIR_TRY(weir_buf_assign(&versions->swept, oldest.key));
    return weir_kv_delete(versions->history, oldest.key);
}

static weir_status sweep(weir_versions *versions, int64_t horizon_ms) {
    for (int i = 0; i < SWEPT_PER_PUT; i++) {
        weir_entry entry;
        WEIR_TRY(weir_kv_seek(versions->history, WEIR_AFTER, weir_buf_bytes(&versions->swept),
                              WEIR_EMPTY, &entry));
        if (!entry.key.data) return weir_buf_assign(&versions->swept, WEIR_EMPTY);
        if (entry.key.size < 10) return WEIR_CORRUPT;
        WEIR_TRY(weir_buf_assign(&versions->swept, entry.key));
        bool obsolete;
        WEIR_TRY(is_obsolete(versions, weir_buf_bytes(&versions->swept), horizon_ms, &obsolete));
        if (obsolete) WEIR_TRY(drop_oldest(versions));
    }
    return WEIR_OK;
}

static weir_status add_to_history(weir_versions *versions, weir_bytes key, weir_bytes value,
                                  int64_t timestamp_ms) {
    weir_bytes at;
    WEIR_TRY(history_key(versions, key, timestamp_ms, &at));
    return weir_rows_remember(versions->history, at, value, timestamp_ms);
}

weir_status weir_versions_put(weir_versions *versions, weir_bytes key, weir_bytes value,
                              int64_t timestamp_ms, int64_t horizon_ms, bool *is_newest) {
    assert(timestamp_ms >= horizon_ms); /* V3 */
    WEIR_TRY(sweep(versions, horizon_ms));
    weir_row last;
    WEIR_TRY(newest(versions, key, &last));
    *is_newest = timestamp_ms >= last.timestamp_ms;
    if (!*is_newest) return add_to_history(versions, key, value, timestamp_ms);
    /* Should the new value then be too large, this copy of the row does no harm. */
    if (last.value.data && last.timestamp_ms < timestamp_ms)
        WEIR_TRY(add_to_history(versions, key, last.value, last.timestamp_ms));
    if (!value.data) WEIR_TRY(add_to_history(versions, key, value, timestamp_ms));
    bool replaces_delete = value.data && !last.value.data && last.timestamp_ms == timestamp_ms;
    WEIR_TRY(weir_rows_put(versions->rows, key, value, timestamp_ms));
    if (!replaces_delete) return WEIR_OK;
    weir_bytes at;
    WEIR_TRY(history_key(versions, key, timestamp_ms, &at));
    return weir_kv_delete(versions->history, at);
}

weir_status weir_versions_drop_after(weir_versions *versions, weir_bytes key, int64_t time_ms) {
    weir_row last;
    WEIR_TRY(newest(versions, key, &last));
    if (last.timestamp_ms <= time_ms) return WEIR_OK;
    WEIR_TRY(weir_kv_delete(versions->rows, key));
    for (;;) {
        weir_bytes at;
        WEIR_TRY(from_history(versions, key, WEIR_END_OF_TIME, &last));
        if (last.timestamp_ms <= time_ms && !last.value.data) return WEIR_OK;
        /* The newest that is left moves to `rows` (V1). */
        if (last.timestamp_ms <= time_ms)
            WEIR_TRY(weir_rows_put(versions->rows, key, last.value, last.timestamp_ms));
        WEIR_TRY(history_key(versions, key, last.timestamp_ms, &at));
        WEIR_TRY(weir_kv_delete(versions->history, at));
        if (last.timestamp_ms <= time_ms) return WEIR_OK;
    }
}

weir_status weir_versions_get(weir_versions *versions, weir_bytes key, int64_t as_of_ms,
                              int64_t horizon_ms, weir_row *row) {
    if (as_of_ms == WEIR_END_OF_TIME) return weir_rows_get(versions->rows, key, row);
    WEIR_TRY(newest(versions, key, row));
    if (row->timestamp_ms <= as_of_ms) return WEIR_OK;
    if (as_of_ms >= horizon_ms) return from_history(versions, key, weir_max(as_of_ms, 0), row);
    *row = (weir_row){.timestamp_ms = WEIR_NO_TIME, .expired = true};
    return WEIR_OK;
}
