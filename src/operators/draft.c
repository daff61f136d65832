#include "operators/draft.h"

void weir_drafting_restart(weir_drafting *drafting) {
    weir_draft *draft = &drafting->draft;
    weir_buf_reset(draft->key);
    weir_buf_reset(draft->value);
    weir_buf_reset(draft->headers);
    if (drafting->input->headers.size) weir_buf_borrow(draft->headers, &drafting->input->headers);
    draft->timestamp_ms = drafting->input->timestamp_ms;
}

void weir_drafting_start(weir_drafting *drafting, const weir_record *input, weir_buf *buffers) {
    *drafting = (weir_drafting){
        .draft = {sizeof(weir_draft), &buffers[0], &buffers[1], &buffers[2], 0}, .input = input};
    weir_drafting_restart(drafting);
}

weir_record weir_drafting_result(const weir_drafting *drafting) {
    const weir_draft *draft = &drafting->draft;
    weir_record result = *drafting->input;
    if (!drafting->keeps_key) result.key = weir_buf_bytes(draft->key);
    result.value = weir_buf_bytes(draft->value);
    result.old_value = WEIR_NULL;
    result.headers = draft->headers->size ? weir_buf_bytes(draft->headers) : WEIR_NULL;
    result.timestamp_ms = draft->timestamp_ms;
    return result;
}

weir_buf *weir_draft_telling(const weir_draft *draft) {
    if (draft->value->status != WEIR_OK) return draft->value;
    if (draft->key->status != WEIR_OK) return draft->key;
    if (draft->headers->status != WEIR_OK) return draft->headers;
    return draft->key->warned ? draft->key : draft->value;
}

weir_status weir_drafting_check(weir_step *step, weir_status status,
                                const weir_drafting *drafting) {
    return weir_step_check(step, status, weir_draft_telling(&drafting->draft));
}

weir_status weir_step_draft(weir_step *step, weir_record_fn function, const weir_record *input,
                            weir_record *result) {
    weir_drafting drafting;
    weir_drafting_start(&drafting, input, step->scratch);
    weir_status status = function(step->user, input, &drafting.draft);
    WEIR_TRY(weir_drafting_check(step, status == WEIR_SKIP ? WEIR_OK : status, &drafting));
    *result = weir_drafting_result(&drafting);
    return status;
}
