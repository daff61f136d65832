/* An entry's key is a zero byte, which starts no step's name, then the step's name and the entry's
 * number. Its value is a record's position, and then the packed record. */
#include "operators/backlog.h"

#include "operators/chunks.h"

typedef struct backlog {
    int64_t first;   /* the number of its first record */
    int64_t count;   /* of its records */
    int64_t owed_ms; /* the earliest of their positions */
    weir_bookmark bookmark;
} backlog;

_Static_assert(sizeof(backlog) == sizeof(int64_t) * (WEIR_SAVED_COUNT - WEIR_OWN_SAVED_COUNT),
               "it fills the rest of `saved`");

static const weir_bookmark fresh = {-1, {-1, -1, -1, -1}};

static backlog *backlog_of(const weir_step *step) {
    return (backlog *)&step->saved[WEIR_OWN_SAVED_COUNT];
}

static weir_status set_key(weir_step *step, int64_t number) {
    weir_buf_reset(&step->key);
    weir_buf_add_u8(&step->key, 0);
    weir_buf_add(&step->key, weir_bytes_text(step->node->name));
    return weir_buf_add_i64(&step->key, number);
}

static weir_status store(weir_step *step, weir_bytes packed) {
    backlog *log = backlog_of(step);
    if (log->count < 1) *log = (backlog){.owed_ms = WEIR_END_OF_TIME, .bookmark = log->bookmark};
    log->owed_ms = weir_min(log->owed_ms, step->context->position_ms);
    WEIR_TRY(set_key(step, log->first + log->count++));
    return weir_chunks_put(step->context->backlogs, &step->key, packed);
}

static void hold_up(weir_step *step) {
    weir_context *context = step->context;
    step->owed_ms = backlog_of(step)->owed_ms;
    context->unfinished = true;
    context->allowance = (int32_t)weir_min(context->allowance, 0);
    weir_step_fall_behind(step, WEIR_NO_TIME);
}

static weir_status enqueue(weir_step *step, const weir_record *record, bool has_fate) {
    weir_buf packed = weir_buf_on(step->context->heap);
    weir_buf_add_i64(&packed, step->context->position_ms);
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

static weir_status resume_first(weir_step *step, weir_buf *packed) {
    backlog *log = backlog_of(step);
    weir_bookmark *bookmark = &log->bookmark;
    weir_record record;
    WEIR_TRY(set_key(step, log->first));
    WEIR_TRY(weir_chunks_get(step->context->backlogs, &step->key, packed));
    weir_reader reader = weir_reader_of(weir_buf_bytes(packed));
    step->context->position_ms = weir_read_i64(&reader);
    WEIR_TRY(weir_record_unpack(&reader, step->context->origins, &record));
    step->warned = bookmark->place[0] >= 0; /* it had its chance to warn when it was begun */
    if (bookmark->has_fate < 0) weir_step_settle(step);
    weir_status status = step->node->op->fan_out(step, &record, bookmark);
    if (status == WEIR_PAUSED) step->counts.waiting += bookmark->has_fate < 0;
    WEIR_TRY(status);
    WEIR_TRY(set_key(step, log->first++));
    WEIR_TRY(weir_chunks_delete(step->context->backlogs, &step->key));
    *bookmark = fresh;
    if (--log->count > 0) return WEIR_OK;
    log->first = log->count = log->owed_ms = -1;
    step->owed_ms = WEIR_END_OF_TIME;
    return WEIR_OK;
}

weir_status weir_backlog_resume(weir_step *step) {
    const backlog *log = backlog_of(step);
    weir_context *context = step->context;
    weir_buf packed = weir_buf_on(context->heap);
    weir_status status = WEIR_OK;
    int64_t cause_ms = context->position_ms;
    context->allowance = WEIR_SLICE;
    if (log->count > 0) step->owed_ms = log->owed_ms;
    while (status == WEIR_OK && log->count > 0 && !context->unfinished &&
           weir_step_may_continue(step))
        status = resume_first(step, &packed);
    weir_buf_release(&packed);
    context->position_ms = cause_ms;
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
