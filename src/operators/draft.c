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

weir_buf *weir_draft_outcome(const weir_draft *draft) {
    if (draft->value->status != WEIR_OK) return draft->value;
    if (draft->key->status != WEIR_OK) return draft->key;
    if (draft->headers->status != WEIR_OK) return draft->headers;
    return draft->key->warned ? draft->key : draft->value;
}
