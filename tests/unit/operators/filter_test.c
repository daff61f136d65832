/* The filter on a stream. A new operator's test can start as a copy of this file; support/script.h
 * explains how records are written here. */
#include "support/script.h"

/* Keeps values of one byte, and fails on a null value. */
static weir_status is_short(void *user, const weir_record *record, int64_t *out, weir_buf *note) {
    (void)user;
    if (!record->value.data) return weir_buf_fail(note, "it has no value");
    *out = record->value.size == 1;
    return WEIR_OK;
}

static void add_filter(const weir_filter_options *options) {
    weir_stream *kept = weir_stream_filter(script.b, script.in, "short", options);
    weir_stream_to(script.b, kept, "out", NULL);
}

static void each_record_is_passed_absorbed_or_rejected(void **state) {
    (void)state;
    add_filter(WEIR_OPTIONS(filter, .keep = is_short));
    GIVES("k:a@1 k:bb@2 k:~@3 k:c@4", "k:a@1 !function failed k:c@4");
    assert_string_equal(script_tally("short"), "2/1/0/1");
}

static void a_negated_filter_keeps_the_others(void **state) {
    (void)state;
    add_filter(WEIR_OPTIONS(filter, .keep = is_short, .negate = 1));
    GIVES("k:a@1 k:bb@2 k:~@3", "k:bb@2 !function failed");
}

int main(void) {
    const struct CMUnitTest tests[] = {SCRIPT_TEST(each_record_is_passed_absorbed_or_rejected),
                                       SCRIPT_TEST(a_negated_filter_keeps_the_others)};
    return SCRIPT_RUN(tests);
}
