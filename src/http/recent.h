/* Remembers the recent past for the status page: the last few rejected records, and samples of the
 * lag. */
#ifndef WEIR_HTTP_RECENT_H
#define WEIR_HTTP_RECENT_H
#include "files/wording.h"

#include <weir/app.h>

typedef struct weir_recent weir_recent;

/* NULL when out of memory. */
weir_recent *weir_recent_new(void);
void weir_recent_free(weir_recent *recent);

/* A weir_event_fn for a weir_recent. It neither waits nor allocates. */
weir_status weir_recent_note_reject(void *recent, const weir_event *event);
/* Samples the lag of `app` on a thread, until it is stopped. False if there is no thread. */
bool weir_recent_start(weir_recent *recent, weir_app *app);
void weir_recent_stop(weir_recent *recent);

/* The JSON members "rejects", newest first, and "lag_history", oldest first. "rejects" is empty
 * unless `shows_rejects`. */
void weir_recent_put(weir_recent *recent, bool shows_rejects, weir_buf *out);

/* The sources' lag, or -1 while that of any is unknown. */
int64_t weir_known_lag(const weir_report *report);
#endif
