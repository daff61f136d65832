/* `weir test` runs test cases for SQL scripts without a broker. A case is one line of JSON, which
 * holds a script, the records that go in, and the records that must come out. test.c reads the
 * files of cases, and case.c runs each. */
#ifndef WEIR_CLI_TEST_TEST_H
#define WEIR_CLI_TEST_TEST_H
#include "cli/flags.h"
#include "format/json.h"

#include <weir/sql.h>

/* A record that a sink wrote, with its key, value and headers as JSON. */
typedef struct weir_test_record {
    const char *topic;
    const weir_json *key, *value, *headers;
    bool key_is_text, value_is_text; /* so a number may stand for its own spelling */
    int32_t window;                  /* WEIR_WINDOW_ */
    int64_t timestamp_ms, window_start_ms, window_end_ms;
    struct weir_test_record *next;
} weir_test_record;

typedef struct weir_test_case {
    const weir_json *json;
    const char *path; /* of the file that holds it */
    const weir_args *defines;
    weir_scratch *scratch;
    weir_buf *report; /* why it failed, or why its script was rightly refused */
    weir_buf *rejects;
    weir_sql *sql;
    weir_test_record *outputs, **last_output;
} weir_test_case;

/* True if it passes. */
bool weir_test_run(weir_test_case *test);
/* Adds a line to the report, and returns false. */
bool weir_test_fail(weir_test_case *test, const char *format, ...) WEIR_PRINTF(2);

/* ---- records.c: between a case's JSON and the bytes on a topic ---- */

bool weir_test_integer(const weir_json *json, int64_t *out);
/* The message that `input` describes, in the formats of `relation`. It lies in the scratch. */
bool weir_test_encode(weir_test_case *test, const weir_sql_relation *relation,
                      const weir_json *input, weir_buf *headers, weir_record *message);
/* Adds a message to `outputs`. */
bool weir_test_collect(weir_test_case *test, const weir_sql_relation *relation,
                       const weir_record *message);

/* ---- compare.c ---- */

/* Compares `outputs` with `expected`, topic by topic, and reports each difference. */
bool weir_test_compare(weir_test_case *test, const weir_json *expected);
#endif
