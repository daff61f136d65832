/* What the calls made inside a processor's callbacks share. */
#ifndef WEIR_API_PROCESSOR_H
#define WEIR_API_PROCESSOR_H
#include "operators/processor.h"

/* As weir_options_read, but a mistake fails the callback. */
weir_status weir_processor_read_options(weir_processor *processor, const void *given, void *out,
                                        size_t size, const char *kind);
#endif
