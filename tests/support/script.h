/* Tests as scripts: records in, and the text of what comes out, through one driver at a time.
 *
 * An input is "[topic/]key:value@time[#partition]", on topic "in" by default; ~ is null. An output
 * is "[topic/]key[start,end]:value@time", on topic "out" by default, with a window only if it has
 * one. A count is shown as its number, headers as "+name", and a reject as "!reason". */
#ifndef WEIR_TESTS_SCRIPT_H
#define WEIR_TESTS_SCRIPT_H
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/bytes.h"
#include <cmocka.h>
#include <weir/weir.h>

typedef struct script_state {
    weir_builder *b; /* fresh for each test, and after script_reset */
    weir_stream *in; /* of topic "in" */
    weir_driver *driver;
    weir_driver_options options; /* may be edited before the first record */
    const char *header;          /* if set, inputs have a header of this name */
    bool restarts;               /* the driver restarts after every record */
    char rejects[1024]; /* the first few since the start, as "reason: key:value@time, ..." */
} script_state;
extern script_state script;

/* Ends the driver, after an audit, and starts again with a new builder. */
void script_reset(void);
int script_set_up(void **state);
int script_tear_down(void **state);
#define SCRIPT_TEST(test) cmocka_unit_test_setup_teardown(test, script_set_up, script_tear_down)
/* Runs the tests twice: as they are, and with restarts, which must change no output. */
#define SCRIPT_RUN(tests)                                                                          \
    (cmocka_run_group_tests(tests, NULL, NULL) ||                                                  \
     (script.restarts = true, cmocka_run_group_tests_name("with restarts", tests, NULL, NULL)))

/* The driver, which is made at first use. */
weir_driver *script_driver(void);
/* Makes it at once, of another builder, which it takes over. `options` may be NULL. */
void script_start(weir_builder *builder, const weir_driver_options *options);
/* The record of one input. It borrows from `input`, and its topic until the next call. */
weir_record script_record(const char *input);
/* These return what came out, lent until the next. */
const char *script_push(const char *inputs);
const char *script_wait(int64_t elapsed_ms);
const char *script_commit(void);
const char *script_restart(void);
const char *script_finish(void);
/* The same again, with whatever has come out since. */
const char *script_said(void);
/* The rows of a store, read in pages. */
const char *script_query(const char *store, const weir_query_options *given);
#define GIVES(inputs, outputs) assert_string_equal(script_push(inputs), outputs)

/* From a new snapshot of the ledger. The advice is NULL if there is none of that kind, or at all.
 */
const weir_tally *script_counts(const char *step);
const weir_advice *script_advice(const char *kind);
/* "passed/absorbed/waiting/rejected", then " partly late N" if there are any. */
const char *script_tally(const char *step);
/* The builder, or the driver given this input, fails with a message that has these words. */
void script_refuses(const char *words);
void script_stops(const char *input, weir_status status, const char *words);
/* The same for another builder, which it frees. */
void assert_refused(weir_builder *builder, const char *words);
void assert_holds(const char *text, const char *words);

/* "left+right", with "-" for a missing side. */
weir_status join_with_plus(void *user, const weir_match *match, weir_buf *out);
/* What follows the value's first "/", or null if it has none. */
weir_status after_slash(void *user, const weir_record *record, weir_buf *out);
/* Appends the record's value, or "-" for null. The value "bad" fails, and "nil" gives null. */
weir_status script_concat(void *user, const weir_record *record, weir_buf *aggregate);
#endif
