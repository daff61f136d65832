/* Runs a topology in a driver from short text, for unit tests.
 *
 * A record is written `topic key=value@timestamp`, with `~` for null and `[p3]` after the topic for
 * a partition. Outputs are written the same way, without the topic, and joined by ", ". */
#ifndef WEIR_TESTS_PIPELINE_H
#define WEIR_TESTS_PIPELINE_H
#include <weir/weir.h>

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>
#include <string.h>

typedef struct test_pipeline {
    weir_driver *driver;
    weir_ledger *ledger;
    char outputs[4096];
    char rejects[4096]; /* `reason: key=value@timestamp`, likewise joined */
} test_pipeline;

/* Frees the builder. `options` may be NULL; its `user` and `on_reject` are replaced. */
void pipeline_start(test_pipeline *pipeline, weir_builder *builder,
                    const weir_driver_options *options);
void pipeline_stop(test_pipeline *pipeline);

/* The record borrows from `text` and from `topic`. Returns the end of its text. */
const char *pipeline_parse(const char *text, char topic[64], weir_record *record);

/* Pushes records joined by ", ", audits the ledger, and returns the outputs since the last call. */
const char *pipeline_push(test_pipeline *pipeline, const char *records);
const char *pipeline_advance(test_pipeline *pipeline, int64_t elapsed_ms);
const char *pipeline_commit(test_pipeline *pipeline);
const char *pipeline_restart(test_pipeline *pipeline);
const char *pipeline_finish(test_pipeline *pipeline);

/* Both take a new snapshot of the ledger. The advice is NULL if there is none of that kind. */
const weir_tally *pipeline_tally(test_pipeline *pipeline, const char *step);
const weir_advice *pipeline_advice(test_pipeline *pipeline, const char *kind);

/* Checks that the builder is refused with a message that holds `words`, and frees it. */
void assert_refused(weir_builder *builder, const char *words);

/* "left+right", with "-" for a missing side. */
weir_status join_with_plus(void *user, const weir_match *match, weir_buf *out);
/* What follows the value's first "/", or null if it has none. */
weir_status after_slash(void *user, const weir_record *record, weir_buf *out);

#define assert_holds(text, words) assert_non_null(strstr(text, words))
#endif
