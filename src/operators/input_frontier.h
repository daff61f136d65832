/* The frontier of one input of a step. It is worked out on demand from the steps upstream in the
 * same task that can delay a record: sources, hop exits, and steps that hold or owe results. */
#ifndef WEIR_OPERATORS_INPUT_FRONTIER_H
#define WEIR_OPERATORS_INPUT_FRONTIER_H
#include "operators/step.h"

weir_frontier weir_input_frontier(const weir_step *step, size_t input);
#endif
