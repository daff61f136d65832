/* An outer join says "no partner" only when none can come, and never takes it back. */
#include "support/script.h"

static void start(int32_t type) {
    weir_stream *pairs =
        weir_stream_join(script.b, script.in, weir_stream_from(script.b, "right", NULL), "join",
                         WEIR_OPTIONS(join, .joiner = join_with_plus, .type = type, .before_ms = 10,
                                      .after_ms = 10));
    weir_stream_to(script.b, pairs, "out", NULL);
}

static void a_record_whose_window_has_closed_is_late(void **state) {
    (void)state;
    start(WEIR_JOIN_LEFT);
    GIVES("right/k:p@1 right/j:q@100 k:o@2", "!late");
    assert_string_equal(script_finish(), "");
}

static void a_partner_of_a_non_match_is_late(void **state) {
    (void)state;
    start(WEIR_JOIN_OUTER);
    GIVES("k:o@0 j:x@12", "k:o+-@0");
    GIVES("right/k:p@9", "!late");
    assert_string_equal(script_finish(), "j:x+-@12");
}

static void a_record_that_meets_only_some_partners_is_partly_late(void **state) {
    (void)state;
    start(WEIR_JOIN_LEFT);
    GIVES("k:a@0 k:b@12 right/k:p@9", "k:a+-@0 k:b+p@12");
    assert_string_equal(script_tally("join"), "3/0/0/0 partly late 1");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_record_whose_window_has_closed_is_late),
        SCRIPT_TEST(a_partner_of_a_non_match_is_late),
        SCRIPT_TEST(a_record_that_meets_only_some_partners_is_partly_late),
    };
    return SCRIPT_RUN(tests);
}
