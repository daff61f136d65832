#include "operators/step.h"

#include "base/error.h"

weir_status weir_step_stop(weir_step *step, weir_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_fail_with(&step->context->error, status, step->node->name, format, arguments);
    va_end(arguments);
    return status;
}

weir_status weir_step_key(weir_step *step, const weir_record *record, weir_bytes *key) {
    /* The inputs of one step all have the same kind of window. */
    int32_t window = step->node->parents[0]->output.windowing.kind;
    *key = record->key;
    if (window == WEIR_WINDOW_NONE) return WEIR_OK;
    weir_buf_assign(&step->key, record->key);
    WEIR_TRY(weir_record_add_window(&step->key, record, window));
    *key = weir_buf_bytes(&step->key);
    return WEIR_OK;
}

static weir_status count_entries(const weir_step *step, weir_kv *kv, weir_buf *last,
                                 int64_t *count) {
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(kv, WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_EMPTY, &entry));
    for (; entry.key.data; (*count)++) {
        WEIR_TRY(weir_buf_assign(last, entry.key));
        WEIR_TRY(weir_step_make_room(step));
        WEIR_TRY(weir_kv_seek(kv, WEIR_AFTER, weir_buf_bytes(last), WEIR_EMPTY, &entry));
    }
    return WEIR_OK;
}

weir_status weir_count_entries(weir_step *step, size_t part, int64_t *count) {
    weir_buf last = weir_buf_on(step->context->heap);
    weir_status status = count_entries(step, weir_step_part(step, part), &last, count);
    weir_buf_release(&last);
    return status;
}

weir_status weir_step_recount(weir_step *step, int64_t *waiting) {
    return weir_count_entries(step, 0, waiting);
}
