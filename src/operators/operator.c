#include "operators/operator.h"

#include "base/outbox.h"
#include "operators/draft.h"

#include <inttypes.h>
#include <stdio.h>

int64_t weir_step_fateless(const weir_step *step) {
    const weir_counts *counts = &step->counts;
    /* An outlet may hold a sink's results back, and then gives them their fates itself. */
    bool may_defer = !step->node->child_count && step->context->outbox->outlet.is_buffering;
    if (step->node->traits.is_hidden || may_defer) return 0;
    return counts->in - counts->passed - counts->absorbed - counts->waiting -
           weir_counts_rejected(counts);
}

/* The node whose `render` can show a record that `step` received. */
static const weir_node *describer_of(const weir_step *step, const weir_record *record) {
    const weir_node *node = step->node;
    if (node->traits.shown_as) return node->traits.shown_as->output.described_by;
    if (record->input < node->parent_count)
        return node->parents[record->input]->output.described_by;
    return record->flags & WEIR_RECORD_DECODED ? node->output.described_by : NULL;
}

static weir_status announce(weir_step *step, weir_event_fn listener, const weir_record *record,
                            weir_event event) {
    weir_task_context *context = step->context;
    const weir_node *describer = describer_of(step, record);
    weir_record rendered = *record;
    if (describer && describer->options.render) {
        weir_lent_draft lent;
        weir_lent_draft_start(&lent, record, context->events.rendered);
        weir_status status = describer->options.render(describer->user, record, &lent.draft);
        /* A record that cannot be rendered is still shown, as it is. */
        if (status == WEIR_OK && lent.draft.key->status == WEIR_OK &&
            lent.draft.value->status == WEIR_OK)
            weir_lent_draft_result(&lent, &rendered);
    }
    event.struct_size = sizeof event;
    event.step = &step->node->info;
    event.record = record;
    event.rendered = &rendered;
    event.partition = context->partition;
    event.clock_ms = context->time_ms;
    event.missed_key = context->events.missed_key;
    context->events.missed_key = WEIR_NULL;
    return listener(context->events.host, &event);
}

weir_status weir_step_trace(weir_step *step, const weir_record *record, int32_t fate) {
    weir_event event = {.fate = fate, .reason = -1, .detail = ""};
    return announce(step, step->context->events.on_trace, record, event);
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
    weir_task_context *context = step->context;
    weir_event event = {.fate = WEIR_FATE_REJECTED,
                        .reason = reason,
                        .detail = detail ? detail : usual_detail(reason)};
    step->counts.reasons[reason]++;
    if (context->events.on_trace) WEIR_TRY(announce(step, context->events.on_trace, record, event));
    if (!context->events.on_reject || !weir_step_copies(step, reason)) return WEIR_OK;
    return announce(step, context->events.on_reject, record, event);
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

weir_status weir_step_reject_or_stop(weir_step *step, const weir_record *record, int32_t reason,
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
    return weir_step_reject_or_stop(step, record, reason, weir_buf_message(failure));
}

weir_status weir_step_call_record(weir_step *step, weir_record_fn function,
                                  const weir_record *input, weir_record *result) {
    weir_lent_draft lent;
    weir_lent_draft_start(&lent, input, step->scratch);
    weir_status status = function(step->user, input, &lent.draft);
    WEIR_TRY(weir_step_check(step, status == WEIR_SKIP ? WEIR_OK : status,
                             weir_draft_outcome(&lent.draft)));
    weir_lent_draft_result(&lent, result);
    return status;
}
