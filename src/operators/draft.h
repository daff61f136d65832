/* A callback that makes a whole record, such as a mapper, a decoder or an encoder, writes it into a
 * weir_draft (see weir/base.h). This file prepares that draft, and reads the record back out of
 * it. */
#ifndef WEIR_OPERATORS_DRAFT_H
#define WEIR_OPERATORS_DRAFT_H
#include "base/buf.h"
#include "base/record.h"

/* Callbacks see only the first field. weir_draft_emit casts it back to reach the rest. */
typedef struct weir_lent_draft {
    weir_draft draft;
    const weir_record *input;
    bool is_emitting; /* it is a flat map's */
    bool keeps_key;
} weir_lent_draft;

/* Starts a draft of a result of `input`. `buffers` are three: for its key, value and headers. */
void weir_lent_draft_start(weir_lent_draft *lent, const weir_record *input, weir_buf *buffers);
/* Empties it again, for the next result. */
void weir_lent_draft_restart(weir_lent_draft *lent);
/* The one of its buffers that has the callback's failure or warning, if there was any. */
weir_buf *weir_draft_outcome(const weir_draft *draft);
/* Makes `result` the input with the draft's key, value, headers and timestamp. It may be the input
 * itself. */
void weir_lent_draft_result(const weir_lent_draft *lent, weir_record *result);
#endif
