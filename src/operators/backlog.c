/* An entry's key is a zero byte, which starts no step's name, then the step's name and the entry's
 * number. A packed record fills as many entries as it needs, each led by whether more follow. */
#include "operators/backlog.h"

typedef struct backlog {
    int64_t first, end; /* the numbers of its entries; equal if it has none */
    int64_t count;      /* of its records */
    weir_bookmark bookmark;
} backlog;

_Static_assert(sizeof(backlog) == sizeof(int64_t) * (WEIR_SAVED_COUNT - WEIR_OWN_SAVED_COUNT),
               "it fills the rest of `saved`");

static const weir_bookmark fresh = {-1, {-1, -1, -1, -1}};

static backlog *backlog_of(const weir_step *step) {
    return (backlog *)&step->saved[WEIR_OWN_SAVED_COUNT];
}

static weir_status entry_key(weir_step *step, int64_t number, weir_bytes *key) {
    weir_buf_reset(&step->key);
    weir_buf_add_u8(&step->key, 0);
    weir_buf_add(&step->key, weir_bytes_text(step->node->name));
    WEIR_TRY(weir_buf_add_i64(&step->key, number));
    *key = weir_buf_bytes(&step->key);
    return WEIR_OK;
}

static weir_status store(weir_step *step, weir_bytes packed) {
    weir_kv *entries = step->context->backlogs;
    backlog *log = backlog_of(step);
    while (packed.size) {
        weir_bytes key;
        WEIR_TRY(entry_key(step, log->end++, &key));
        size_t size = packed.size;
        while (size > 1 && !weir_kv_fits(entries, key.size, 1 + size)) size /= 2;
        uint8_t more = size < packed.size;
        WEIR_TRY(
            weir_kv_put(entries, key, weir_bytes_of(&more, 1), weir_bytes_of(packed.data, size)));
        packed = weir_bytes_after(packed, size);
    }
    log->count = weir_max(log->count, 0) + 1;
    return WEIR_OK;
}

static void hold_up(weir_step *step) {
    weir_context *context = step->context;
    context->unfinished = true;
    context->allowance = (int32_t)weir_min(context->allowance, 0);
    weir_step_fall_behind(step, WEIR_NO_TIME);
}

static weir_status enqueue(weir_step *step, const weir_record *record, bool has_fate) {
    weir_buf packed = weir_buf_on(step->context->heap);
    weir_status status = weir_record_pack(&packed, record);
    if (status == WEIR_OK) status = store(step, weir_buf_bytes(&packed));
    weir_buf_release(&packed);
    WEIR_TRY(status);
    hold_up(step);
    return has_fate ? WEIR_OK : weir_step_wait(step, record);
}

weir_status weir_backlog_process(weir_step *step, weir_record *record) {
    backlog *log = backlog_of(step);
    if (WEIR_RARE(log->count > 0)) return enqueue(step, record, false);
    weir_bookmark bookmark = fresh;
    weir_status status = step->node->op->fan_out(step, record, &bookmark);
    if (!WEIR_RARE(status == WEIR_PAUSED)) return status;
    log->bookmark = bookmark;
    return enqueue(step, record, bookmark.has_fate > 0);
}

/* Copies out the first record, and gives the number of the entry after it. */
static weir_status load_first(weir_step *step, weir_buf *packed, int64_t *next) {
    weir_buf_reset(packed);
    *next = backlog_of(step)->first;
    for (bool more = true; more;) {
        weir_bytes key;
        weir_bytes entry;
        WEIR_TRY(entry_key(step, (*next)++, &key));
        WEIR_TRY(weir_kv_get(step->context->backlogs, key, &entry));
        if (!entry.size) return WEIR_CORRUPT;
        more = entry.data[0];
        WEIR_TRY(weir_buf_add(packed, weir_bytes_after(entry, 1)));
    }
    return WEIR_OK;
}

static weir_status resume_first(weir_step *step, weir_buf *packed) {
    backlog *log = backlog_of(step);
    weir_bookmark *bookmark = &log->bookmark;
    weir_record record;
    int64_t next;
    WEIR_TRY(load_first(step, packed, &next));
    WEIR_TRY(weir_step_unpack(step, weir_buf_bytes(packed), &record));
    step->warned = bookmark->place[0] >= 0; /* it had its chance to warn when it was begun */
    if (bookmark->has_fate < 0) weir_step_settle(step);
    weir_status status = step->node->op->fan_out(step, &record, bookmark);
    if (status == WEIR_PAUSED) step->counts.waiting += bookmark->has_fate < 0;
    WEIR_TRY(status);
    for (weir_bytes key; log->first < next; log->first++) {
        WEIR_TRY(entry_key(step, log->first, &key));
        WEIR_TRY(weir_kv_delete(step->context->backlogs, key));
    }
    *bookmark = fresh;
    if (--log->count == 0) log->first = log->end = log->count = -1;
    return WEIR_OK;
}

weir_status weir_backlog_resume(weir_step *step) {
    const backlog *log = backlog_of(step);
    weir_context *context = step->context;
    weir_buf packed = weir_buf_on(context->heap);
    weir_status status = WEIR_OK;
    context->allowance = WEIR_SLICE;
    while (status == WEIR_OK && log->count > 0 && !context->unfinished &&
           weir_step_may_continue(step))
        status = resume_first(step, &packed);
    weir_buf_release(&packed);
    if (log->count > 0)
        hold_up(step);
    else if (!step->node->op->advance)
        step->behind_ms = WEIR_END_OF_TIME;
    return status == WEIR_PAUSED ? WEIR_OK : status;
}

int64_t weir_backlog_waiting(const weir_step *step) {
    const backlog *log = backlog_of(step);
    return log->count > 0 ? log->count - (log->bookmark.has_fate > 0) : 0;
}
