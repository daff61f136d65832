/* Reads and writes the rows of a stored table, which lie in the first part of its step's state. An
 * entry is the row's timestamp, as 8 bytes, and then its value. Some tables must remember when a
 * row was deleted. Such an entry has the bitwise complement of the timestamp, and no value. */
#ifndef WEIR_OPERATORS_ROWS_H
#define WEIR_OPERATORS_ROWS_H
#include "operators/operator.h"

/* A remembered delete gives a null value with its timestamp; no entry gives WEIR_NO_TIME. */
static inline weir_status weir_row_read(weir_bytes entry, weir_row *row) {
    *row = (weir_row){.timestamp_ms = WEIR_NO_TIME};
    if (!entry.data) return WEIR_OK;
    if (entry.size < 8) return WEIR_CORRUPT;
    int64_t stamp = weir_get_i64(entry.data);
    row->timestamp_ms = stamp < 0 ? ~stamp : stamp;
    if (stamp >= 0) row->value = weir_bytes_after(entry, 8);
    return WEIR_OK;
}

static inline weir_status weir_rows_get(weir_kv *rows, weir_bytes key, weir_row *row) {
    weir_bytes entry;
    WEIR_TRY(weir_kv_get(rows, key, &entry));
    return weir_row_read(entry, row);
}

/* A null value is stored as a remembered delete. */
weir_status weir_rows_remember(weir_kv *rows, weir_bytes key, weir_bytes value,
                               int64_t timestamp_ms);
/* A null value deletes the entry. */
weir_status weir_rows_put(weir_kv *rows, weir_bytes key, weir_bytes value, int64_t timestamp_ms);

/* A stream's record as the update of a row, with no old value yet. */
static inline weir_record weir_record_as_update(const weir_record *record) {
    weir_record update = *record;
    update.old_value = WEIR_NULL;
    update.flags &= WEIR_RECORD_WINDOWED;
    return update;
}

/* Stores a table's update, and sets its `old_value` from the store if the node sends old values.
 * That lies in the step's last scratch buffer. */
weir_status weir_rows_update(weir_step *step, weir_record *update);
/* The `lookup` of a stored table. */
weir_status weir_rows_lookup(weir_step *step, const weir_record *at, int64_t as_of_ms,
                             weir_row *row);
#endif
