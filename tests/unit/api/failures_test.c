/* A callback that fails or gives an impossible answer costs one counted reject, and the records
 * after it go on. The bad record's value is always "bad". */
#include "support/script.h"

static bool is_bad(weir_bytes bytes) {
    return weir_bytes_equal(bytes, weir_bytes_text("bad"));
}

static weir_status copy(const weir_record *record, weir_draft *out) {
    weir_buf_borrow(out->key, &record->key);
    return weir_buf_borrow(out->value, &record->value);
}

static weir_status skip_bad(void *user, const weir_record *record, weir_draft *out) {
    (void)user;
    return is_bad(record->value) ? WEIR_SKIP : copy(record, out);
}

static weir_status backdate_bad(void *user, const weir_record *record, weir_draft *out) {
    (void)user;
    if (is_bad(record->value)) out->timestamp_ms = -5;
    return copy(record, out);
}

static weir_status emit_backdated(void *user, const weir_record *record, weir_draft *out) {
    backdate_bad(user, record, out);
    return weir_draft_emit(out);
}

static weir_status fail_to_time(void *user, const weir_record *record, int64_t *out,
                                weir_buf *note) {
    (void)user;
    *out = record->timestamp_ms;
    return is_bad(record->value) ? weir_buf_fail(note, "no time") : WEIR_OK;
}

static weir_status choose_too_far(void *user, const weir_record *record, int64_t *out,
                                  weir_buf *note) {
    (void)user, (void)note;
    *out = is_bad(record->value);
    return WEIR_OK;
}

static int32_t place_too_far(void *user, const weir_bytes *key, int32_t partition_count) {
    (void)user;
    return is_bad(*key) ? partition_count : 0;
}

static void to_out(weir_stream *stream) {
    weir_stream_to(script.b, stream, "out", NULL);
}

static void a_source_rejects_what_its_callbacks_cannot_read(void **state) {
    (void)state;
    to_out(weir_stream_from(script.b, "a", WEIR_OPTIONS(source, .decode = skip_bad)));
    to_out(weir_stream_from(script.b, "b", WEIR_OPTIONS(source, .timestamp = fail_to_time)));
    GIVES("a/k:bad@1 a/k:v@2 b/k:bad@3 b/k:v@4", "!undecodable k:v@2 !bad timestamp k:v@4");
    script_reset();
    to_out(weir_stream_from(script.b, "w",
                            WEIR_OPTIONS(source, .window = WEIR_WINDOW_TIME, .window_ms = 10)));
    GIVES("w/7-bytes:v@1", "!undecodable");
}

static void a_negative_timestamp_is_rejected_wherever_it_is_made(void **state) {
    (void)state;
    const weir_map_options *map = WEIR_OPTIONS(map, .map = backdate_bad);
    const weir_flat_map_options *flat = WEIR_OPTIONS(flat_map, .map = emit_backdated);
    to_out(weir_stream_map(script.b, weir_stream_from(script.b, "a", NULL), NULL, map));
    to_out(weir_stream_flat_map(script.b, weir_stream_from(script.b, "b", NULL), NULL, flat));
    weir_stream_to(script.b, script.in, "out", WEIR_OPTIONS(sink, .encode = backdate_bad));
    GIVES("a/k:bad@1 a/k:v@2", "!bad timestamp k:v@2");
    GIVES("b/k:bad@3 b/k:v@4", "!bad timestamp k:v@4");
    GIVES("k:bad@5 k:v@6", "!bad timestamp k:v@6");
}

static void a_branch_or_partition_past_the_last_is_a_failure(void **state) {
    (void)state;
    weir_stream *only;
    weir_stream_branch(script.b, weir_stream_from(script.b, "a", NULL), NULL,
                       WEIR_OPTIONS(branch, .choose = choose_too_far), &only, 1);
    to_out(only);
    to_out(weir_stream_repartition(
        script.b, weir_stream_from(script.b, "b", NULL), "hop",
        WEIR_OPTIONS(repartition, .partition = place_too_far, .partition_count = 2)));
    weir_stream_to(script.b, script.in, "out", WEIR_OPTIONS(sink, .partition = place_too_far));
    GIVES("a/k:bad@1 a/k:v@2", "!function failed k:v@2");
    GIVES("b/bad:v@3 b/k:v@4", "!function failed k:v@4");
    GIVES("bad:v@5 k:v@6", "!function failed k:v@6");
}

static weir_status join_unless_bad(void *user, const weir_match *match, weir_buf *out) {
    return is_bad(match->right) ? weir_buf_fail(out, "no pair") : join_with_plus(user, match, out);
}

static void a_record_with_failed_pairs_is_one_reject_and_keeps_its_other_pairs(void **state) {
    (void)state;
    to_out(weir_stream_join(
        script.b, script.in, weir_stream_from(script.b, "r", NULL), "join",
        WEIR_OPTIONS(join, .joiner = join_unless_bad, .before_ms = 10, .after_ms = 10)));
    GIVES("r/k:x@1 r/k:bad@2 r/k:bad@3 r/k:y@4", "");
    GIVES("k:a@5", "!function failed k:a+x@5 k:a+y@5");
    assert_int_equal(script_counts("join")->rejected, 1);
}

static void a_table_row_whose_joiner_fails_leaves_the_result(void **state) {
    (void)state;
    weir_table *joined = weir_table_join(script.b, weir_table_from(script.b, "l", NULL),
                                         weir_table_from(script.b, "r", NULL), "join",
                                         WEIR_OPTIONS(join, .joiner = join_unless_bad));
    weir_table_to(script.b,
                  weir_table_count(script.b, joined, "count",
                                   WEIR_OPTIONS(aggregate, .group_by = after_slash)),
                  "out", NULL);
    GIVES("l/k:a@1 r/k:x/g@2", "g:1@2");
    GIVES("r/k:bad@3", "!function failed g:0@3");
    GIVES("r/k:y/g@4", "g:1@4");
}

static weir_status key_unless_bad(void *user, const weir_record *record, weir_buf *out) {
    return is_bad(record->value) ? weir_buf_fail(out, "no key") : after_slash(user, record, out);
}

static void a_row_whose_foreign_key_fails_loses_its_result_and_its_subscription(void **state) {
    (void)state;
    weir_table *joined = weir_table_join_foreign(
        script.b, weir_table_from(script.b, "l", NULL), weir_table_from(script.b, "r", NULL),
        "join", WEIR_OPTIONS(join, .joiner = join_with_plus, .foreign_key = key_unless_bad));
    weir_table_to(script.b, joined, "out", NULL);
    GIVES("r/u:x@1 l/k:a/u@2", "k:a/u+x@2");
    GIVES("l/k:bad@3", "!function failed k:~@3");
    GIVES("r/u:y@4", "");
    GIVES("l/k:b/u@5", "k:b/u+y@5");
}

/* The value says which mistake to make. */
static weir_status blunder(void *user, weir_processor *processor, const weir_record *record) {
    (void)user;
    weir_record result = *record;
    weir_timer_options timer = {.struct_size = sizeof timer, .interval_ms = 1};
    switch (record->value.data[0]) {
    case '1': result.struct_size = 0; break;
    case '2': result.key.data = NULL; break;
    case '3': timer.clock = 2; break;
    case '4': timer.interval_ms = 0; break;
    case '5': timer.struct_size = 1; break;
    default: return weir_processor_forward(processor, record);
    }
    if (record->value.data[0] <= '2') return weir_processor_forward(processor, &result);
    return weir_processor_schedule(processor, &record->key, &timer);
}

static weir_status never(void *user, weir_processor *processor, const weir_bytes *timer,
                         int64_t time_ms) {
    (void)user, (void)processor, (void)timer, (void)time_ms;
    return WEIR_FAILED;
}

static void a_processors_mistake_stops_the_run_when_asked_and_is_named(void **state) {
    (void)state;
    static const char *const mistakes[][2] = {{"k:1@1", "needs its `struct_size`"},
                                              {"k:2@1", "a size but no data"},
                                              {"k:3@1", "WEIR_CLOCK_"},
                                              {"k:4@1", "an `interval_ms` or a `start_ms`"},
                                              {"k:5@1", "struct_size"}};
    const weir_step_options *step = WEIR_OPTIONS(step, .on_failure = WEIR_ON_FAILURE_STOP);
    for (size_t i = 0; i < WEIR_COUNT(mistakes); i++, script_reset()) {
        to_out(weir_stream_process(
            script.b, &script.in, 1, "own",
            WEIR_OPTIONS(process, .step = step, .process = blunder, .punctuate = never)));
        GIVES("k:v@0", "k:v@0");
        script_stops(mistakes[i][0], WEIR_FAILED, mistakes[i][1]);
    }
}

static weir_status refuse_output(void *user, const weir_record *const *records, size_t count) {
    (void)user, (void)records, (void)count;
    return WEIR_IO;
}

static void a_failed_output_callback_stops_the_driver(void **state) {
    (void)state;
    script.options.on_output = refuse_output;
    to_out(script.in);
    script_stops("k:v@1", WEIR_IO, "the output callback stopped the run");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_source_rejects_what_its_callbacks_cannot_read),
        SCRIPT_TEST(a_negative_timestamp_is_rejected_wherever_it_is_made),
        SCRIPT_TEST(a_branch_or_partition_past_the_last_is_a_failure),
        SCRIPT_TEST(a_record_with_failed_pairs_is_one_reject_and_keeps_its_other_pairs),
        SCRIPT_TEST(a_table_row_whose_joiner_fails_leaves_the_result),
        SCRIPT_TEST(a_row_whose_foreign_key_fails_loses_its_result_and_its_subscription),
        SCRIPT_TEST(a_processors_mistake_stops_the_run_when_asked_and_is_named),
        SCRIPT_TEST(a_failed_output_callback_stops_the_driver),
    };
    return SCRIPT_RUN(tests);
}
