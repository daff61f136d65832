/* Tells a step what can still arrive on one of its inputs. No such frontier is stored. It is worked
 * out on demand, from those steps upstream in the same task that can delay a record: sources, hop
 * exits, and steps that hold results, owe work or have a reorder buffer. */
#ifndef WEIR_OPERATORS_INPUT_FRONTIER_H
#define WEIR_OPERATORS_INPUT_FRONTIER_H
#include "operators/step.h"

/* Only for a step that has `links.inputs`: a hop, or one with held results or a reorder buffer. */
weir_frontier weir_input_frontier(const weir_step *step, size_t input);
#endif
