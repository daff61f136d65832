/* Looks up a pipeline's steps and prints text about them, for `weir explain`, `weir check` and
 * `weir why`. */
#ifndef WEIR_CLI_STEPS_H
#define WEIR_CLI_STEPS_H
#include "files/wording.h"

#include <weir/builder.h>

size_t weir_step_index(const weir_builder *builder, const weir_step_info *step);
/* By step: whether it is step `index` or leads to it. NULL when out of memory. */
bool *weir_steps_upstream(const weir_builder *builder, size_t index, weir_pool *pool);

/* Prints users' text on one line of standard output, with nothing that a terminal would act on. */
void weir_print_plain(const char *before, const char *text);
/* As printf, in the same way, and then ends the line. */
void weir_print_line(const char *format, ...) WEIR_PRINTF(1);

/* Such as "3 s", "1.5 min" or "250 ms". */
weir_words weir_duration_words(int64_t ms);
weir_words weir_time_words(int64_t timestamp_ms);
#endif
