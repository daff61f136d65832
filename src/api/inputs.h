/* Checks and co-partitions the inputs of the builder's calls that take any number of streams, which
 * are cogroups and processors. */
#ifndef WEIR_API_INPUTS_H
#define WEIR_API_INPUTS_H
#include "api/call.h"

enum { WEIR_SUFFIX_SIZE = 32 };

/* Their nodes, in an array that the graph owns; NULL on error. */
weir_node **weir_call_streams(weir_builder *builder, const weir_builder_call *call,
                              weir_stream *const *streams, size_t count);
/* The suffix of a step inserted before one input: `word`, and its number if there are several. */
const char *weir_call_suffix(char *suffix, const char *word, size_t input, size_t count);
/* Replaces inputs by hops where needed to bring equal keys together. False on any error. */
bool weir_call_gather(weir_builder *builder, const weir_builder_call *call, weir_node **inputs,
                      size_t count);
#endif
