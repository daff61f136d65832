#include "operators/future.h"

#include <inttypes.h>
#include <stdio.h>

void weir_step_explain_future(const weir_step *step, int64_t timestamp_ms,
                              char detail[WEIR_FUTURE_DETAIL_SIZE]) {
    (void)snprintf(detail, WEIR_FUTURE_DETAIL_SIZE,
                   "the timestamp %" PRId64 " is %" PRId64 " ms ahead of the wall clock; if that "
                   "is intended, raise the source's MAX_FUTURE (in C, max_future_ms)",
                   timestamp_ms, weir_time_sub(timestamp_ms, step->context->wall_ms));
}

weir_status weir_step_check_timestamp(const weir_step *step, int64_t timestamp_ms, weir_buf *note) {
    if (timestamp_ms < 0)
        return weir_buf_reject(note, WEIR_REASON_BAD_TIMESTAMP,
                               "a result has a negative timestamp");
    if (timestamp_ms <= weir_context_max_timestamp(step->context)) return WEIR_OK;
    char detail[WEIR_FUTURE_DETAIL_SIZE];
    weir_step_explain_future(step, timestamp_ms, detail);
    return weir_buf_reject(note, WEIR_REASON_FUTURE_TIMESTAMP, detail);
}

weir_status weir_step_latest_past(weir_step *step, size_t part, int64_t *time_ms) {
    uint8_t bound[8];
    weir_entry entry;
    weir_put_i64(bound, step->context->wall_ms);
    WEIR_TRY(weir_kv_seek(weir_step_part(step, part), WEIR_BEFORE,
                          weir_bytes_of(bound, sizeof bound), WEIR_EMPTY, &entry));
    *time_ms = entry.key.data ? weir_get_i64(entry.key.data) : WEIR_NO_TIME;
    return WEIR_OK;
}
