/* Drafts: how a callback makes a whole record. */
#ifndef WEIR_OPERATORS_DRAFT_H
#define WEIR_OPERATORS_DRAFT_H
#include "base/buf.h"
#include "base/record.h"

/* Every draft that Weir lends is the start of one of these. */
typedef struct weir_lent_draft {
    weir_draft draft;
    const weir_record *input;
    bool is_emitting; /* it is a flat map's */
    bool keeps_key;
} weir_lent_draft;

/* Starts a draft for `input` on three buffers. */
void weir_lent_draft_start(weir_lent_draft *lent, const weir_record *input, weir_buf *buffers);
/* Empties it again, for the next result. */
void weir_lent_draft_restart(weir_lent_draft *lent);
/* The buffer that tells how the draft went. */
weir_buf *weir_draft_outcome(const weir_draft *draft);
/* The input with the draft's key, value, headers and timestamp. */
weir_record weir_lent_draft_result(const weir_lent_draft *lent);
#endif
