/* An entry's key is a zero byte, which starts no step's name, then the step's name and the entry's
 * number. Its value is a record's position, and then the packed record. */
#include "operators/backlog.h"

#include "operators/chunks.h"

static const weir_bookmark fresh = {.has_fate = -1, .next = -1, .join = {-1, -1, -1}};

static weir_status set_key(weir_step *step, int64_t number) {
    weir_buf_reset(&step->key);
    weir_buf_add_u8(&step->key, 0);
    weir_buf_add(&step->key, weir_bytes_text(step->node->name));
    return weir_buf_add_i64(&step->key, number);
}

static weir_status store(weir_step *step, weir_bytes packed) {
    weir_backlog *backlog = &step->backlog;
    assert(step->context->backlogs); /* B1 */
    if (backlog->count < 1)
        *backlog = (weir_backlog){.owed_ms = WEIR_END_OF_TIME, .bookmark = backlog->bookmark};
    backlog->owed_ms = weir_min(backlog->owed_ms, step->context->position_ms);
    WEIR_TRY(set_key(step, backlog->first + backlog->count++));
    return weir_chunks_put(step->context->backlogs, &step->key, packed);
}

/* Tells the task and the steps downstream that this step has work left (B2). */
static void hold_up(weir_step *step) {
    weir_task_context *context = step->context;
    step->pending.owed_ms = step->backlog.owed_ms;
    context->slice.unfinished = true;
    context->slice.allowance = (int32_t)weir_min(context->slice.allowance, 0);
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
    weir_backlog *backlog = &step->backlog;
    if (WEIR_RARE(backlog->count > 0)) return enqueue(step, record, false);
    weir_bookmark bookmark = fresh;
    weir_status status = step->node->op->fan_out(step, record, &bookmark);
    if (!WEIR_RARE(status == WEIR_PAUSED)) return status;
    backlog->bookmark = bookmark;
    return enqueue(step, record, bookmark.has_fate > 0);
}

static weir_status resume_first(weir_step *step, weir_buf *packed) {
    weir_backlog *backlog = &step->backlog;
    weir_bookmark *bookmark = &backlog->bookmark;
    weir_record record;
    WEIR_TRY(set_key(step, backlog->first));
    WEIR_TRY(weir_chunks_get(step->context->backlogs, &step->key, packed));
    weir_reader reader = weir_reader_of(weir_buf_bytes(packed));
    step->context->position_ms = weir_read_i64(&reader);
    WEIR_TRY(weir_record_unpack(&reader, step->context->origins, &record));
    step->warned = bookmark->next >= 0;       /* it had its chance to warn when it was begun */
    assert(!step->context->slice.unfinished); /* B2: no later step has a backlog */
    if (bookmark->has_fate < 0) weir_step_end_wait(step);
    weir_status status = step->node->op->fan_out(step, &record, bookmark);
    if (status == WEIR_PAUSED) step->counts.waiting += bookmark->has_fate < 0;
    WEIR_TRY(status);
    WEIR_TRY(set_key(step, backlog->first++));
    WEIR_TRY(weir_chunks_delete(step->context->backlogs, &step->key));
    *bookmark = fresh;
    if (--backlog->count > 0) return WEIR_OK;
    backlog->first = backlog->count = backlog->owed_ms = -1;
    step->pending.owed_ms = WEIR_END_OF_TIME;
    return WEIR_OK;
}

weir_status weir_backlog_resume(weir_step *step) {
    const weir_backlog *backlog = &step->backlog;
    weir_task_context *context = step->context;
    weir_buf packed = weir_buf_on(context->heap);
    weir_status status = WEIR_OK;
    int64_t cause_ms = context->position_ms;
    context->slice.allowance = WEIR_SLICE;
    if (backlog->count > 0) step->pending.owed_ms = backlog->owed_ms;
    while (status == WEIR_OK && backlog->count > 0 && !context->slice.unfinished &&
           weir_step_may_continue(step))
        status = resume_first(step, &packed);
    weir_buf_release(&packed);
    context->position_ms = cause_ms;
    if (backlog->count > 0)
        hold_up(step);
    else if (!step->node->op->advance)
        step->pending.behind_ms = WEIR_END_OF_TIME;
    return status == WEIR_PAUSED ? WEIR_OK : status;
}

int64_t weir_backlog_waiting(const weir_step *step) {
    const weir_backlog *backlog = &step->backlog;
    return backlog->count > 0 ? backlog->count - (backlog->bookmark.has_fate > 0) : 0;
}
