/* Draws the line that shows a run's progress. It draws nothing unless standard error is a
 * terminal. */
#ifndef WEIR_CLI_PROGRESS_H
#define WEIR_CLI_PROGRESS_H
#include "files/wording.h"

typedef struct weir_progress {
    bool is_shown;
    int64_t started_ms;
    int64_t drawn_ms;
} weir_progress;

/* `prints_results`: rows go to standard output during the run, so on a terminal they would mix. */
weir_progress weir_progress_start(bool prints_results);
/* Whether it is time to draw again. A run that ends quickly never draws. */
bool weir_progress_is_due(weir_progress *progress);
/* `done` runs from 0 to 1, or is negative if there is no end to measure by. */
void weir_progress_draw(const weir_progress *progress, int64_t records, double done,
                        const char *note);
void weir_progress_clear(void);
#endif
