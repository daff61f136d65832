/* The filter on a stream. It is the smallest whole operator, so a new one can start as a copy of
 * this file. operator.h lists what else to add. */
#include "operators/stateless.h"

static weir_status process(weir_step *step, weir_record *record) {
    /* weir_stream_filter, in api/stream.c, made the caller's options the node's config. */
    const weir_filter_options *config = step->node->config;

    /* If the callback fails, weir_step_fail rejects the record, and the task goes on (S2). */
    int64_t answer;
    weir_status status =
        weir_step_call_number(step, config->keep, record, &answer, &step->scratch[0]);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);

    /* Otherwise the record gets one of the other fates (S1), before anything is forwarded. */
    bool is_kept = config->negate ? answer == 0 : answer != 0;
    if (!is_kept) return weir_step_absorb(step, record);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, record);
}

const weir_operator weir_filter_operator = {
    .name = "filter", .size = sizeof(weir_step), .process = process};
