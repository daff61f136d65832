#include "support/script.h"

#define SUPPRESS(table, ...)                                                                       \
    weir_table_suppress(script.b, table, "hold", WEIR_OPTIONS(suppress, __VA_ARGS__))
#define WINDOWS(...)                                                                               \
    weir_stream_reduce(script.b, script.in, "w",                                                   \
                       WEIR_OPTIONS(aggregate, .add = script_concat, __VA_ARGS__))

static weir_table *rows(void) {
    return weir_stream_to_table(script.b, script.in, "rows", NULL);
}

static void to_out(weir_table *table) {
    weir_table_to(script.b, table, "out", NULL);
}

static void the_last_update_is_sent_when_its_window_closes(void **state) {
    (void)state;
    to_out(SUPPRESS(WINDOWS(.window_ms = 10, .grace_ms = 2), .time_limit_ms = 0));
    GIVES("k:a@1 k:b@11", "");
    script.header = "last";
    GIVES("k:c@9", "");
    script.header = "closing";
    assert_string_equal(script_tally("hold"), "0/1/2/0");
    GIVES("j:x@12", "k[0,10]:ac@9+last");
    GIVES("k:d@2", "!late");
    assert_string_equal(script_finish(), "j[10,20]:x@12+closing k[10,20]:b@11");
    assert_string_equal(script_tally("hold"), "3/1/0/0");
}

static void a_sliding_window_is_not_released_at_its_last_millisecond(void **state) {
    (void)state;
    to_out(SUPPRESS(WINDOWS(.window = WEIR_WINDOW_SLIDING, .window_ms = 10), .time_limit_ms = 0));
    GIVES("k:a@100 k:b@100", "");
    GIVES("j:x@101", "k[90,100]:ab@100");
}

static void merged_sessions_leave_no_deletes(void **state) {
    (void)state;
    to_out(SUPPRESS(WINDOWS(.window = WEIR_WINDOW_SESSION, .window_ms = 10), .time_limit_ms = 0));
    GIVES("k:a@0 j:x@10 k:b@10 j:y@20", "");
    GIVES("j:z@21", "k[0,10]:ab@10");
}

static void a_deadline_is_set_by_the_first_update(void **state) {
    (void)state;
    to_out(SUPPRESS(rows(), .time_limit_ms = 10));
    GIVES("k:a@0 k:b@8", "");
    GIVES("j:x@10", "k:b@8");
    GIVES("j:~@19 i:old@9", "i:old@9");
    GIVES("k:c@20", "j:~@19");
}

static void a_limit_of_zero_holds_nothing(void **state) {
    (void)state;
    to_out(SUPPRESS(rows(), .time_limit_ms = WEIR_ZERO_MS));
    GIVES("k:a@5 k:b@3", "k:a@5 k:b@3");
}

static void a_full_buffer_emits_early_or_stops(void **state) {
    (void)state;
    to_out(SUPPRESS(rows(), .time_limit_ms = 100, .max_records = 2,
                    .when_full = WEIR_WHEN_FULL_EMIT_EARLY));
    GIVES("b:1@2 a:2@2 b:3@3", "");
    GIVES("c:4@4 d:5@1", "a:2@2 d:5@1");
    script_reset();
    to_out(SUPPRESS(rows(), .time_limit_ms = 100, .max_bytes = 6,
                    .when_full = WEIR_WHEN_FULL_EMIT_EARLY));
    GIVES("a:12@1 b:12@2 b:123@3", "a:12@1");
    script_reset();
    to_out(SUPPRESS(rows(), .time_limit_ms = 10, .max_records = 1));
    GIVES("a:1@0 b:2@10", "a:1@0");
    script_stops("c:3@11", WEIR_TOO_LARGE, "step 'hold': its buffer is full");
}

static weir_status same_group(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    (void)record;
    return weir_buf_append(out, "g", 1);
}

static weir_status note_removal(void *user, const weir_record *record, weir_buf *aggregate) {
    weir_buf_append(aggregate, "-", 1);
    return script_concat(user, record, aggregate);
}

static void to_journal(weir_table *table) {
    to_out(weir_table_aggregate(script.b, table, "journal",
                                WEIR_OPTIONS(aggregate, .group_by = same_group,
                                             .add = script_concat, .subtract = note_removal)));
}

static void the_old_value_is_the_one_last_sent(void **state) {
    (void)state;
    to_journal(SUPPRESS(WINDOWS(.window_ms = 10), .time_limit_ms = 0));
    GIVES("j:1@1 k:a@2 k:b@3 k:c@4 i:x@10", "g:1@1 g:1abc@4");
    script_reset();
    to_journal(SUPPRESS(rows(), .time_limit_ms = 10));
    GIVES("k:a@0 k:b@10 k:c@11 k:d@21", "g:b@10 g:b-bd@21");
}

static weir_status take_right(void *user, const weir_match *match, weir_buf *out) {
    (void)user;
    return weir_buf_borrow(out, &match->right);
}

static void a_join_sees_the_value_from_before_buffering(void **state) {
    (void)state;
    weir_table *held = SUPPRESS(rows(), .time_limit_ms = 10);
    weir_stream_to(
        script.b,
        weir_stream_join_table(script.b, weir_stream_from(script.b, "s", NULL), held, "join",
                               WEIR_OPTIONS(join, .joiner = take_right, .type = WEIR_JOIN_LEFT)),
        "out", NULL);
    GIVES("k:a@0 s/k:?@1", "k:~@1");
    GIVES("j:x@10 s/k:?@11", "k:a@11");
    GIVES("k:b@12 k:c@13 s/k:?@14", "k:a@14");
}

static void wrong_options_are_named(void **state) {
    (void)state;
    weir_table_suppress(script.b, rows(), "hold", NULL);
    script_refuses("step 'hold': its input has no windows that close");
    SUPPRESS(WINDOWS(.window = WEIR_WINDOW_UNLIMITED), .time_limit_ms = 0);
    script_refuses("no windows that close");
    SUPPRESS(WINDOWS(.window_ms = 10), .when_full = WEIR_WHEN_FULL_EMIT_EARLY);
    script_refuses("is not final");
    SUPPRESS(weir_table_from(script.b, "t", WEIR_OPTIONS(source, .history_ms = 5)),
             .time_limit_ms = 5);
    script_refuses("a versioned table");
    SUPPRESS(rows(), .time_limit_ms = -1);
    script_refuses("negative");
    weir_table_suppress(script.b, WINDOWS(.window_ms = 10), NULL, NULL);
    script_refuses("needs a name");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(the_last_update_is_sent_when_its_window_closes),
        SCRIPT_TEST(a_sliding_window_is_not_released_at_its_last_millisecond),
        SCRIPT_TEST(merged_sessions_leave_no_deletes),
        SCRIPT_TEST(a_deadline_is_set_by_the_first_update),
        SCRIPT_TEST(a_limit_of_zero_holds_nothing),
        SCRIPT_TEST(a_full_buffer_emits_early_or_stops),
        SCRIPT_TEST(the_old_value_is_the_one_last_sent),
        SCRIPT_TEST(a_join_sees_the_value_from_before_buffering),
        SCRIPT_TEST(wrong_options_are_named),
    };
    return SCRIPT_RUN(tests);
}
