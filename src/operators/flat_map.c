/* The flat map. Its callback makes all of a record's results in one call, and none is sent unless
 * that call succeeds. The step keeps as many of them as fit in memory. For the rest, and after a
 * restart, it calls the callback again and skips the results that it has sent already. A callback
 * can spare itself that work by asking weir_draft_resume where to start. */
#include "operators/backlog.h"
#include "operators/draft.h"
#include "operators/future.h"
#include "operators/stateless.h"

enum { KEPT_BYTES = 256 << 10, BATCH_BYTES = 1 << 20 };

typedef struct flat_map_step {
    weir_step step;
    weir_buf results; /* packed */
    size_t read_at;   /* where the next to send starts */
} flat_map_step;

/* The draft that a flat map's callback is lent. */
typedef struct emitting {
    weir_lent_draft lent;
    flat_map_step *self;
    int64_t sent;  /* by earlier calls */
    int64_t made;  /* including those */
    size_t room;   /* results beyond this many bytes are only counted */
    bool may_stop; /* the callback understands WEIR_SKIP */
} emitting;

size_t weir_draft_resume(weir_draft *draft) {
    emitting *e = (emitting *)draft;
    if (!e->lent.is_emitting || e->made) return 0;
    e->made = e->sent;
    e->room = BATCH_BYTES;
    /* The first call must go to the end, to show that no result fails. */
    e->may_stop = e->sent > 0;
    return (size_t)e->sent;
}

weir_status weir_draft_emit(weir_draft *draft) {
    emitting *e = (emitting *)draft;
    weir_lent_draft *lent = &e->lent;
    if (!lent->is_emitting)
        return weir_buf_fail(draft->value, "only a flat map may call weir_draft_emit");
    weir_buf *results = &e->self->results;
    weir_buf *told = weir_draft_outcome(draft);
    if (told->status != WEIR_OK) return told->status;
    if (draft->timestamp_ms != lent->input->timestamp_ms)
        WEIR_TRY(weir_step_check_timestamp(&e->self->step, draft->timestamp_ms, draft->value));
    if (e->made++ >= e->sent && results->size < e->room) {
        weir_record result;
        weir_lent_draft_result(lent, &result);
        WEIR_TRY(weir_record_pack(results, &result));
    }
    if (told->warned) weir_buf_warn(results, weir_buf_message(told));
    weir_lent_draft_restart(lent);
    return e->may_stop && results->size >= e->room ? WEIR_SKIP : WEIR_OK;
}

/* A callback that cannot resume repeats all its work on each call, so it is called as seldom as
 * the budget allows. */
static size_t room_for_results(const weir_heap *heap) {
    size_t spare = weir_heap_room(heap);
    return spare / 16 > BATCH_BYTES ? spare / 16 : BATCH_BYTES;
}

static weir_status call(flat_map_step *self, const weir_record *record, weir_bookmark *bookmark) {
    weir_step *step = &self->step;
    const weir_flat_map_options *config = step->node->config;
    emitting e = {.self = self,
                  .sent = weir_max(bookmark->next, 0),
                  .room = room_for_results(step->context->heap)};
    weir_lent_draft_start(&e.lent, record, step->scratch);
    e.lent.is_emitting = true;
    e.lent.keeps_key = step->node->op == &weir_flat_map_values_operator;
    weir_buf_reset(&self->results);
    self->read_at = 0;
    weir_status status = config->map(step->user, record, &e.lent.draft);
    WEIR_TRY(weir_step_check(step, status == WEIR_SKIP ? WEIR_OK : status,
                             weir_draft_outcome(&e.lent.draft)));
    if (e.sent && !self->results.size)
        weir_buf_fail(&self->results, "called again for a record with many results, it gave fewer");
    if (!e.sent) bookmark->flat_map.total = e.made;
    bookmark->next = e.sent;
    return weir_step_check(step, WEIR_OK, &self->results);
}

static weir_status send_results(flat_map_step *self, weir_bookmark *bookmark) {
    weir_step *step = &self->step;
    weir_reader reader =
        weir_reader_of(weir_bytes_after(weir_buf_bytes(&self->results), self->read_at));
    for (size_t made = 0; bookmark->next < bookmark->flat_map.total; made++) {
        weir_record result;
        if (!reader.left) return WEIR_PAUSED;
        WEIR_TRY(weir_record_unpack(&reader, step->context->origins, &result));
        if (!weir_step_may_fan_out(step, made, result.value.size)) return WEIR_PAUSED;
        self->read_at = self->results.size - reader.left;
        bookmark->next++;
        if (step->node->op == &weir_flat_map_operator) weir_record_drop_window(&result);
        WEIR_TRY(weir_step_forward(step, &result));
    }
    return WEIR_OK;
}

static weir_status map_and_send(flat_map_step *self, weir_record *record, weir_bookmark *bookmark) {
    weir_step *step = &self->step;
    bool is_new = bookmark->has_fate < 0;
    if (is_new || self->read_at == self->results.size) {
        weir_status status = call(self, record, bookmark);
        if (status != WEIR_OK) {
            /* The record may have passed already, in an earlier call. It is counted as rejected
             * instead, or the lost results would show nowhere. */
            step->counts.passed -= !is_new;
            return weir_step_fail(step, record, status);
        }
    }
    if (bookmark->flat_map.total == 0) return weir_step_absorb(step, record);
    if (is_new) WEIR_TRY(weir_step_pass(step, record));
    bookmark->has_fate = 1;
    return send_results(self, bookmark);
}

static weir_status fan_out(weir_step *step, weir_record *record, weir_bookmark *bookmark) {
    flat_map_step *self = (flat_map_step *)step;
    weir_status status = map_and_send(self, record, bookmark);
    if (status != WEIR_PAUSED && self->results.capacity > KEPT_BYTES)
        weir_buf_release(&self->results);
    return status;
}

static weir_status open_step(weir_step *step) {
    ((flat_map_step *)step)->results = weir_buf_on(step->context->heap);
    return WEIR_OK;
}

static void close_step(weir_step *step) {
    weir_buf_release(&((flat_map_step *)step)->results);
}

#define FLAT_MAP(words)                                                                            \
    {                                                                                              \
        .name = (words), .size = sizeof(flat_map_step), .open = open_step, .close = close_step,    \
        .process = weir_backlog_process, .fan_out = fan_out                                        \
    }

const weir_operator weir_flat_map_operator = FLAT_MAP("flat map");
const weir_operator weir_flat_map_values_operator = FLAT_MAP("flat map values");
