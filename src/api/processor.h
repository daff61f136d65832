/* The public functions that a processor's callbacks call while they run. processor.c has those that
 * forward records and set timers, and processor_store.c those on stores. A mistake in such a call
 * fails the callback; see P1 in operators/processor.h. */
#ifndef WEIR_API_PROCESSOR_H
#define WEIR_API_PROCESSOR_H
#include "operators/processor.h"

/* As weir_options_read, but a mistake fails the callback. */
weir_status weir_processor_read_options(weir_processor *processor, const void *given, void *out,
                                        size_t size, const char *kind);
#endif
