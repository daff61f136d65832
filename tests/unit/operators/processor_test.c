/* Processors: forwarding, failures and timers. */
#include "support/script.h"

#define PROCESS(...)                                                                               \
    weir_stream_process(script.b, &script.in, 1, "p", WEIR_OPTIONS(process, __VA_ARGS__))
#define TIMER(...) ((void *)WEIR_OPTIONS(timer, __VA_ARGS__))

static void to_out(weir_stream *stream) {
    weir_stream_to(script.b, stream, "out", NULL);
}

static bool says(const weir_record *record, const char *value) {
    return weir_bytes_equal(record->value, weir_bytes_text(value));
}

/* Does what the record's value says. */
static weir_status obey(void *user, weir_processor *p, const weir_record *record) {
    (void)user;
    weir_record result = *record;
    if (says(record, "drop")) return WEIR_OK;
    if (says(record, "twice") || says(record, "half")) weir_processor_forward(p, &result);
    if (says(record, "half")) return WEIR_FAILED;
    if (says(record, "miss")) weir_processor_reject(p, WEIR_REASON_NO_MATCH, "no such thing");
    if (says(record, "store")) weir_store_put(weir_processor_store(p, "none"), &record->key, NULL);
    if (says(record, "timer")) weir_processor_schedule(p, &record->key, TIMER(.interval_ms = 1));
    if (says(record, "left") || says(record, "nowhere"))
        return weir_processor_forward_to(p, says(record, "left") ? "left" : "nowhere", record);
    if (says(record, "rekey")) result.key = weir_bytes_text("new");
    if (says(record, "early")) result.timestamp_ms = -1;
    if (says(record, "bare")) result.headers = WEIR_NULL;
    if (says(record, "which")) result.value = weir_bytes_of(&"01"[record->input], 1);
    weir_processor_forward(p, &result);
    return WEIR_OK; /* whatever failed has stuck */
}

static void each_record_has_one_fate(void **state) {
    (void)state;
    to_out(PROCESS(.process = obey));
    GIVES("k:drop@1 k:twice@2 k:rekey@3 ~:~@4", "k:twice@2 k:twice@2 new:rekey@3 ~:~@4");
    GIVES("k:miss@5 k:early@6", "!no match !function failed");
    GIVES("k:store@7 k:timer@8 k:nowhere@9", "!function failed !function failed !function failed");
    assert_non_null(strstr(script_push("k:half@10"), "k:half@10"));
    assert_string_equal(script_tally("p"), "3/1/0/6");
    script.header = "h";
    GIVES("k:x@11 k:bare@12", "k:x@11+h k:bare@12");
}

static void a_failure_can_stop_the_run(void **state) {
    (void)state;
    to_out(
        PROCESS(.process = obey, .step = WEIR_OPTIONS(step, .on_failure = WEIR_ON_FAILURE_STOP)));
    script_stops("k:store@1", WEIR_FAILED, "step 'p': 'none' is not one of its `stores`");
}

static void a_later_step_that_stops_the_run_cannot_be_ignored(void **state) {
    (void)state;
    weir_stream_aggregate(
        script.b,
        weir_stream_process_values(script.b, &script.in, 1, "p",
                                   WEIR_OPTIONS(process, .process = obey)),
        "all",
        WEIR_OPTIONS(aggregate, .add = script_concat,
                     .step = WEIR_OPTIONS(step, .on_failure = WEIR_ON_FAILURE_STOP)));
    script_stops("k:bad@1", WEIR_FAILED, "step 'all': a bad value");
}

static void named_outputs_get_their_own_records(void **state) {
    (void)state;
    weir_stream *processed = PROCESS(.process = obey);
    weir_stream_to(script.b, weir_stream_output(script.b, processed, "left"), "l", NULL);
    weir_stream_to(script.b, weir_stream_output(script.b, processed, "right"), "r", NULL);
    GIVES("k:left@1 k:all@2", "l/k:left@1 l/k:all@2 r/k:all@2");
    assert_string_equal(script_tally("p.right"), "1/1/0/0");
}

static void process_values_keeps_keys_and_windows(void **state) {
    (void)state;
    weir_stream *last = weir_table_to_stream(
        script.b,
        weir_stream_reduce(script.b, script.in, "w",
                           WEIR_OPTIONS(aggregate, .add = script_concat, .window_ms = 10)));
    to_out(weir_stream_process_values(script.b, &last, 1, "p",
                                      WEIR_OPTIONS(process, .process = obey)));
    GIVES("k:a@1 j:rekey@2", "k[0,10]:a@1 !function failed");
}

static void inputs_are_told_apart(void **state) {
    (void)state;
    weir_stream *both[] = {script.in, weir_stream_from(script.b, "r", NULL)};
    to_out(weir_stream_process(script.b, both, 2, NULL, WEIR_OPTIONS(process, .process = obey)));
    GIVES("r/k:which@1 k:which@2", "k:1@1 k:0@2");
}

/* ---- Timers ---- */

static const char *timer_name = "t";

static weir_status set_timer(void *options, weir_processor *p) {
    weir_bytes name = weir_bytes_text(timer_name);
    return weir_processor_schedule(p, &name, options);
}

static weir_status ring(void *user, weir_processor *p, const weir_bytes *timer, int64_t time_ms) {
    (void)user;
    if (timer->data[0] == '!') return weir_processor_reject(p, 0, "it cannot ring");
    return weir_processor_forward(p, &(weir_record){.struct_size = sizeof(weir_record),
                                                    .key = *timer,
                                                    .value = WEIR_EMPTY,
                                                    .timestamp_ms = time_ms});
}

static weir_status ring_last(void *user, weir_processor *p) {
    weir_bytes name = weir_bytes_text("end");
    return ring(user, p, &name, weir_processor_stream_time_ms(p));
}

static weir_status manage_timers(void *user, weir_processor *p, const weir_record *record) {
    (void)user;
    if (says(record, "cancel")) return weir_processor_cancel(p, &record->key);
    if (says(record, "slow"))
        return weir_processor_schedule(p, &record->key, TIMER(.interval_ms = 100, .start_ms = 100));
    if (!says(record, "soon")) return WEIR_OK;
    return weir_processor_schedule(p, &record->key, TIMER(.start_ms = record->timestamp_ms + 5));
}

#define TIMED(...)                                                                                 \
    to_out(PROCESS(.process = manage_timers, .punctuate = ring, .init = set_timer,                 \
                   .user = TIMER(__VA_ARGS__)))

static void missed_rounds_collapse_into_one_call(void **state) {
    (void)state;
    TIMED(.interval_ms = 10);
    GIVES("k:@3 k:@9 k:@12 k:@47", "t:@3 t:@12 t:@47");
    GIVES("k:@49 k:@50", "t:@50");
}

static void a_timer_can_be_anchored(void **state) {
    (void)state;
    TIMED(.interval_ms = 10, .start_ms = 15);
    GIVES("k:@14 k:@15 k:@24 k:@26", "t:@15 t:@26");
}

static void wall_clock_timers_fire_without_records(void **state) {
    (void)state;
    script.options.wall_clock_ms = 1003;
    TIMED(.interval_ms = 10, .clock = WEIR_CLOCK_WALL);
    assert_string_equal(script_wait(9), "");
    GIVES("k:@5000", "");
    assert_string_equal(script_wait(1), "t:@1013");
    assert_string_equal(script_wait(35), "t:@1048");
    assert_string_equal(script_wait(5), "t:@1053");
    script_reset();
    script.options.wall_clock_ms = 1003;
    TIMED(.interval_ms = 10, .start_ms = 5, .clock = WEIR_CLOCK_WALL);
    assert_string_equal(script_wait(1), "");
    assert_string_equal(script_wait(1), "t:@1005");
}

static void init_does_not_undo_a_change_to_its_timer(void **state) {
    (void)state;
    TIMED(.interval_ms = 10);
    GIVES("k:@1 t:slow@2 k:@50 k:@100", "t:@1 t:@100");
    GIVES("t:cancel@101 k:@300 k:@400", "");
}

static void a_timer_that_init_no_longer_sets_is_dropped(void **state) {
    (void)state;
    TIMED(.interval_ms = 10, .start_ms = 1);
    timer_name = "old";
    GIVES("k:@1", "old:@1");
    timer_name = "t";
    assert_int_equal(weir_driver_restart(script.driver, NULL), WEIR_OK);
    GIVES("k:@11 k:@21", "t:@11 t:@21");
}

static void each_key_can_have_a_timer(void **state) {
    (void)state;
    to_out(PROCESS(.process = manage_timers, .punctuate = ring, .finish = ring_last));
    GIVES("c:soon@1 b:soon@2 a:soon@2 d:soon@3 d:cancel@4 e:soon@4 e:soon@5", "");
    GIVES("k:@9 k:@10 k:@99", "c:@9 a:@9 b:@9 e:@10");
    assert_string_equal(script_finish(), "end:@99");
}

static weir_status keep_none(void *user, const weir_record *record, int64_t *keep, weir_buf *note) {
    (void)user;
    (void)record;
    *keep = 0;
    return weir_buf_status(note);
}

static void records_that_never_reach_the_processor_move_its_time(void **state) {
    (void)state;
    script.in =
        weir_stream_filter(script.b, script.in, NULL, WEIR_OPTIONS(filter, .keep = keep_none));
    TIMED(.interval_ms = 10);
    GIVES("k:@3 k:@9 k:@12", "t:@3 t:@12");
}

static void a_failure_without_a_record_stops_the_run(void **state) {
    (void)state;
    to_out(PROCESS(.process = manage_timers, .punctuate = ring));
    GIVES("!:soon@1", "");
    script_stops("k:@6", WEIR_FAILED, "step 'p': its `punctuate` failed: it cannot ring");
    TIMED(.interval_ms = -1);
    script_stops("k:@1", WEIR_FAILED, "its `init` failed: a timer's `interval_ms`");
    to_out(PROCESS(.process = obey, .init = ring_last));
    script_stops("k:@1", WEIR_FAILED, "`init` cannot forward");
}

static void wrong_topologies_are_named(void **state) {
    (void)state;
    PROCESS(.init = ring_last);
    script_refuses("step 'p': it needs a `process` callback");
    PROCESS(.process = obey, .stores = (const char *[]){"in", NULL});
    script_refuses("no store or global table is called 'in'");
    weir_stream_process(script.b, &script.in, 1, NULL,
                        WEIR_OPTIONS(process, .process = obey, .punctuate = ring));
    script_refuses("needs a name");
    weir_stream_output(script.b, script.in, "left");
    script_refuses("only a processor has named outputs");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(each_record_has_one_fate),
        SCRIPT_TEST(a_failure_can_stop_the_run),
        SCRIPT_TEST(a_later_step_that_stops_the_run_cannot_be_ignored),
        SCRIPT_TEST(named_outputs_get_their_own_records),
        SCRIPT_TEST(process_values_keeps_keys_and_windows),
        SCRIPT_TEST(inputs_are_told_apart),
        SCRIPT_TEST(missed_rounds_collapse_into_one_call),
        SCRIPT_TEST(a_timer_can_be_anchored),
        SCRIPT_TEST(wall_clock_timers_fire_without_records),
        SCRIPT_TEST(init_does_not_undo_a_change_to_its_timer),
        SCRIPT_TEST(a_timer_that_init_no_longer_sets_is_dropped),
        SCRIPT_TEST(each_key_can_have_a_timer),
        SCRIPT_TEST(records_that_never_reach_the_processor_move_its_time),
        SCRIPT_TEST(a_failure_without_a_record_stops_the_run),
        SCRIPT_TEST(wrong_topologies_are_named),
    };
    return SCRIPT_RUN(tests);
}
