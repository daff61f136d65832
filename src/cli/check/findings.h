/* What `weir check` makes of its samples. Each finding is printed with its fix. */
#ifndef WEIR_CLI_CHECK_FINDINGS_H
#define WEIR_CLI_CHECK_FINDINGS_H
#include "cli/check/survey.h"
#include "files/text.h"

typedef struct weir_findings {
    const weir_builder *builder;
    const weir_survey *samples;
    size_t sample_count;
    int faults;
} weir_findings;

void weir_judge_source(weir_findings *findings, const weir_survey *sample);
/* Partition counts and times, between the sources that are joined. */
void weir_judge_joins(weir_findings *findings);
/* Lists what the application keeps, adds and cannot use. */
void weir_judge_state(weir_findings *findings, const weir_resources *resources);
#endif
