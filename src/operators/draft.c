#include "operators/draft.h"

void weir_lent_draft_restart(weir_lent_draft *lent) {
    weir_draft *draft = &lent->draft;
    weir_buf_reset(draft->key);
    weir_buf_reset(draft->value);
    weir_buf_reset(draft->headers);
    if (lent->input->headers.size) weir_buf_borrow(draft->headers, &lent->input->headers);
    draft->timestamp_ms = lent->input->timestamp_ms;
}

void weir_lent_draft_start(weir_lent_draft *lent, const weir_record *input, weir_buf *buffers) {
    *lent = (weir_lent_draft){
        .draft = {sizeof(weir_draft), &buffers[0], &buffers[1], &buffers[2], 0}, .input = input};
    weir_lent_draft_restart(lent);
}

void weir_lent_draft_result(const weir_lent_draft *lent, weir_record *result) {
    const weir_draft *draft = &lent->draft;
    if (result != lent->input) *result = *lent->input;
    if (!lent->keeps_key) result->key = weir_buf_bytes(draft->key);
    result->value = weir_buf_bytes(draft->value);
    result->old_value = WEIR_NULL;
    result->headers = draft->headers->size ? weir_buf_bytes(draft->headers) : WEIR_NULL;
    result->timestamp_ms = draft->timestamp_ms;
}

weir_buf *weir_draft_outcome(const weir_draft *draft) {
    if (draft->value->status != WEIR_OK) return draft->value;
    if (draft->key->status != WEIR_OK) return draft->key;
    if (draft->headers->status != WEIR_OK) return draft->headers;
    return draft->key->warned ? draft->key : draft->value;
}
