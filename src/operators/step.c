/* The life of a step, the fates of its records, and what comes of a callback's failure. */
#include "operators/step.h"

#include "base/error.h"
#include "operators/draft.h"

#include <inttypes.h>
#include <stdio.h>

void weir_step_init(weir_step *step, const weir_node *node, weir_context *context) {
    *step = (weir_step){.node = node,
                        .context = context,
                        .process = node->op->process,
                        .user = node->user,
                        .held_ms = WEIR_END_OF_TIME,
                        .due_ms = WEIR_END_OF_TIME,
                        .owed_ms = WEIR_END_OF_TIME,
                        .frontier = WEIR_UNKNOWN_FRONTIER,
                        .floor_ms = WEIR_NO_TIME,
                        .behind_ms = WEIR_END_OF_TIME,
                        .placement = node->placement,
                        .key = weir_buf_on(context->heap)};
    for (size_t i = 0; i < WEIR_SAVED_COUNT; i++) step->saved[i] = -1;
    for (size_t i = 0; i < WEIR_COUNT(step->scratch); i++)
        step->scratch[i] = weir_buf_on(context->heap);
}

void weir_step_release(weir_step *step) {
    weir_buf_release(&step->key);
    for (size_t i = 0; i < WEIR_COUNT(step->scratch); i++) weir_buf_release(&step->scratch[i]);
}

weir_status weir_step_open_user(weir_step *step) {
    const weir_node *node = step->node;
    weir_buf *note = &step->scratch[0];
    if (!node->options.open) return WEIR_OK;
    weir_status status = weir_step_check(
        step, node->options.open(node->user, step->context->partition, &step->user, note), note);
    if (status != WEIR_OK)
        return weir_step_stop(step, status, "it did not open: %s",
                              status == WEIR_FAILED ? weir_buf_message(note)
                                                    : weir_status_name(status));
    weir_buf_reset(note);
    return WEIR_OK;
}

void weir_step_close_user(weir_step *step) {
    const weir_node *node = step->node;
    if (node->options.open && node->options.close) node->options.close(node->user, step->user);
}

/* The node whose `render` can show a record that `step` received. */
static const weir_node *shape_of(const weir_step *step, const weir_record *record) {
    const weir_node *node = step->node;
    if (node->shown_as) return node->shown_as->shape;
    if (record->input < node->parent_count) return node->parents[record->input]->shape;
    return record->flags & WEIR_RECORD_DECODED ? node->shape : NULL;
}

static weir_status announce(weir_step *step, weir_event_fn listener, const weir_record *record,
                            weir_event event) {
    weir_context *context = step->context;
    const weir_node *shape = shape_of(step, record);
    weir_record rendered = *record;
    if (shape && shape->options.render) {
        weir_drafting drafting;
        weir_drafting_start(&drafting, record, context->rendered);
        weir_status status = shape->options.render(shape->user, record, &drafting.draft);
        /* A record that cannot be rendered is still shown, as it is. */
        if (status == WEIR_OK && drafting.draft.key->status == WEIR_OK &&
            drafting.draft.value->status == WEIR_OK)
            rendered = weir_drafting_result(&drafting);
    }
    event.struct_size = sizeof event;
    event.step = &step->node->info;
    event.record = record;
    event.rendered = &rendered;
    event.partition = context->partition;
    event.clock_ms = context->time_ms;
    event.missed_key = context->missed_key;
    context->missed_key = WEIR_NULL;
    return listener(context->host, &event);
}

weir_status weir_step_trace(weir_step *step, const weir_record *record, int32_t fate) {
    weir_event event = {.fate = fate, .reason = -1, .detail = ""};
    return announce(step, step->context->on_trace, record, event);
}

static const char *usual_detail(int32_t reason) {
    if (reason == WEIR_REASON_NO_MATCH)
        return "the other side of the join had nothing for this key";
    if (reason == WEIR_REASON_NULL_KEY) return "the key to join, group or store it by is null";
    if (reason == WEIR_REASON_NULL_VALUE) return "the record has no value, and this step needs one";
    if (reason == WEIR_REASON_HISTORY_EXPIRED)
        return "it is older than the table's history reaches";
    return "";
}

weir_status weir_step_reject(weir_step *step, const weir_record *record, int32_t reason,
                             const char *detail) {
    weir_context *context = step->context;
    weir_event event = {.fate = WEIR_FATE_REJECTED,
                        .reason = reason,
                        .detail = detail ? detail : usual_detail(reason)};
    step->counts.reasons[reason]++;
    if (context->on_trace) WEIR_TRY(announce(step, context->on_trace, record, event));
    if (!context->on_reject || !weir_step_copies(step, reason)) return WEIR_OK;
    return announce(step, context->on_reject, record, event);
}

weir_status weir_step_reject_late(weir_step *step, const weir_record *record,
                                  int64_t needed_grace_ms) {
    int64_t *clue = &step->counts.clues[WEIR_CLUE_GRACE_MS];
    *clue = weir_max(*clue, needed_grace_ms);
    char detail[80];
    (void)snprintf(detail, sizeof detail, "a grace of %" PRId64 " ms would have kept it",
                   needed_grace_ms);
    return weir_step_reject(step, record, WEIR_REASON_LATE, detail);
}

weir_status weir_step_check_slowly(weir_step *step, weir_status status, weir_buf *out) {
    if (status == WEIR_NO_MEMORY || out->status == WEIR_NO_MEMORY) return WEIR_NO_MEMORY;
    if (status == WEIR_OK && out->status == WEIR_OK) {
        if (!step->warned) step->counts.warnings[WEIR_WARNING_NULL_FROM_ERROR]++;
        step->warned = true;
        return WEIR_OK;
    }
    char message[80];
    (void)snprintf(message, sizeof message, "the callback returned \"%s\"",
                   weir_status_name(status));
    weir_buf_fail(out, message); /* keeps the callback's own message, if it gave one */
    step->context->failure = out;
    return WEIR_FAILED;
}

weir_status weir_step_refuse(weir_step *step, const weir_record *record, int32_t reason,
                             const char *detail) {
    if (step->node->options.on_failure != WEIR_ON_FAILURE_STOP)
        return weir_step_reject(step, record, reason, detail);
    if (!record->topic) return weir_step_stop(step, WEIR_FAILED, "%s", detail);
    return weir_step_stop(step, WEIR_FAILED,
                          "%s (topic '%s', partition %" PRId32 ", offset %" PRId64 ")", detail,
                          record->topic, record->partition, record->offset);
}

weir_status weir_step_fail(weir_step *step, const weir_record *record, weir_status status) {
    if (step->context->error) return status;
    if (status == WEIR_TOO_LARGE)
        return weir_step_reject(step, record, WEIR_REASON_TOO_LARGE,
                                "what it would store exceeds the changelog's largest message");
    const weir_buf *failure = step->context->failure;
    if (status != WEIR_FAILED || !failure) return status;
    int32_t reason = failure->reason ? failure->reason - 1 : WEIR_REASON_FUNCTION_FAILED;
    return weir_step_refuse(step, record, reason, weir_buf_message(failure));
}

weir_status weir_step_stop(weir_step *step, weir_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    weir_fail_with(&step->context->error, status, step->node->name, format, arguments);
    va_end(arguments);
    return status;
}

weir_status weir_step_key(weir_step *step, const weir_record *record, weir_bytes *key) {
    /* The inputs of one step all have the same kind of window. */
    int32_t window = step->node->parents[0]->windowing.kind;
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
        WEIR_TRY(weir_step_relieve(step));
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
