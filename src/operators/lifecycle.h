/* The calls with which a task starts, saves and ends a step. Operators need none of them. A task
 * starts a step in this order:
 *
 *   weir_step_init, weir_step_set_saved, perhaps weir_step_rewind_clocks and the operator's
 *   `rewind`, weir_step_open_user, the operator's `open`. */
#ifndef WEIR_OPERATORS_LIFECYCLE_H
#define WEIR_OPERATORS_LIFECYCLE_H
#include "operators/operator.h"

/* `step` has the size that its operator asks for, and is zeroed. */
void weir_step_init(weir_step *step, const weir_node *node, weir_task_context *context);
void weir_step_release(weir_step *step);

/* These run the `open` and `close` callbacks of the node's weir_step_options. Close only a step
 * that has opened. */
weir_status weir_step_open_user(weir_step *step);
void weir_step_close_user(weir_step *step);

/* Each commit stores this many numbers for a step: the fields of its operator's saved struct (see
 * WEIR_SAVED), padded to 12 with -1, and then those of its weir_backlog. */
enum { WEIR_SAVED_COUNT = 20 };

void weir_step_get_saved(const weir_step *step, int64_t numbers[WEIR_SAVED_COUNT]);
void weir_step_set_saved(weir_step *step, const int64_t numbers[WEIR_SAVED_COUNT]);

/* Frees a step whose clocks were taken into the future (see future.h). If any saved number is later
 * than a timestamp can be, this resets all that are ahead of the wall clock, so that the step
 * follows its records again. Returns whether it did. */
bool weir_step_rewind_clocks(weir_step *step);
#endif
