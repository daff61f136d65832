#include "operators/lifecycle.h"

#include "operators/future.h"

enum { OPERATOR_COUNT = 12 }; /* of the saved numbers */

_Static_assert(sizeof(weir_backlog) == (WEIR_SAVED_COUNT - OPERATOR_COUNT) * sizeof(int64_t),
               "the backlog fills the rest of the saved numbers");

void weir_step_init(weir_step *step, const weir_node *node, weir_task_context *context) {
    assert(node->op->saved.size <= OPERATOR_COUNT * sizeof(int64_t));
    *step = (weir_step){.node = node,
                        .context = context,
                        .process = node->op->process,
                        .user = node->user,
                        .pending = {.held_ms = WEIR_END_OF_TIME,
                                    .due_ms = WEIR_END_OF_TIME,
                                    .owed_ms = WEIR_END_OF_TIME,
                                    .behind_ms = WEIR_END_OF_TIME,
                                    .buffered = WEIR_FINAL_FRONTIER},
                        .frontier = WEIR_UNKNOWN_FRONTIER,
                        .floor_ms = WEIR_NO_TIME,
                        .placement = node->output.placement,
                        .key = weir_buf_on(context->heap)};
    int64_t unset[WEIR_SAVED_COUNT];
    for (size_t i = 0; i < WEIR_SAVED_COUNT; i++) unset[i] = -1;
    weir_step_set_saved(step, unset);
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

void weir_step_get_saved(const weir_step *step, int64_t numbers[WEIR_SAVED_COUNT]) {
    const weir_operator *op = step->node->op;
    for (size_t i = 0; i < OPERATOR_COUNT; i++) numbers[i] = -1;
    memcpy(numbers, (const char *)step + op->saved.offset, op->saved.size);
    memcpy(numbers + OPERATOR_COUNT, &step->backlog, sizeof step->backlog);
}

void weir_step_set_saved(weir_step *step, const int64_t numbers[WEIR_SAVED_COUNT]) {
    const weir_operator *op = step->node->op;
    memcpy((char *)step + op->saved.offset, numbers, op->saved.size);
    memcpy(&step->backlog, numbers + OPERATOR_COUNT, sizeof step->backlog);
}

/* Some of the numbers are counts and durations, but those are far smaller than a time of today. */
bool weir_step_rewind_clocks(weir_step *step) {
    int64_t numbers[WEIR_SAVED_COUNT];
    weir_step_get_saved(step, numbers);
    bool is_frozen = false;
    for (size_t i = 0; i < WEIR_SAVED_COUNT; i++)
        is_frozen |= numbers[i] > weir_context_max_timestamp(step->context);
    if (!is_frozen) return false;
    for (size_t i = 0; i < WEIR_SAVED_COUNT; i++)
        if (numbers[i] > step->context->wall_ms) numbers[i] = WEIR_NO_TIME;
    weir_step_set_saved(step, numbers);
    return true;
}
