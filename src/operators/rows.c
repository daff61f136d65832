#include "operators/rows.h"

weir_status weir_rows_remember(weir_kv *rows, weir_bytes key, weir_bytes value,
                               int64_t timestamp_ms) {
    uint8_t stamp[8];
    weir_put_i64(stamp, value.data ? timestamp_ms : ~timestamp_ms);
    return weir_kv_put(rows, key, weir_bytes_of(stamp, sizeof stamp), value);
}

weir_status weir_rows_put(weir_kv *rows, weir_bytes key, weir_bytes value, int64_t timestamp_ms) {
    return value.data ? weir_rows_remember(rows, key, value, timestamp_ms)
                      : weir_kv_delete(rows, key);
}

weir_status weir_rows_update(weir_step *step, weir_record *update) {
    weir_kv *rows = weir_step_part(step, 0);
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, update, &key));
    update->old_value = WEIR_NULL;
    update->flags &= ~(uint32_t)WEIR_RECORD_NOT_LATEST;
    if (step->node->table.sends_old) {
        weir_row old;
        WEIR_TRY(weir_rows_get(rows, key, &old));
        WEIR_TRY(weir_buf_assign(&step->scratch[3], old.value));
        update->old_value = weir_buf_bytes(&step->scratch[3]);
    }
    return weir_rows_put(rows, key, update->value, update->timestamp_ms);
}

weir_status weir_rows_lookup(weir_step *step, const weir_record *at, int64_t as_of_ms,
                             weir_row *row) {
    (void)as_of_ms;
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, at, &key));
    return weir_rows_get(weir_step_part(step, 0), key, row);
}
