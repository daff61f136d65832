/* Judges the samples that `weir check` has taken, and prints each problem that it finds together
 * with its fix. */
#ifndef WEIR_CLI_CHECK_FINDINGS_H
#define WEIR_CLI_CHECK_FINDINGS_H
#include "cli/check/source_sample.h"
#include "files/wording.h"

typedef struct weir_findings {
    const weir_builder *builder;
    const weir_source_sample *samples;
    size_t sample_count;
    int faults;
} weir_findings;

void weir_judge_source(weir_findings *findings, const weir_source_sample *sample);
/* Partition counts and times, between the sources that are joined. */
void weir_judge_joins(weir_findings *findings);
/* Lists what the application keeps, adds and cannot use. */
void weir_judge_state(weir_findings *findings, const weir_resources *resources);
#endif
