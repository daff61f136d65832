/* Mistakes in a topology, the life of callbacks' state, and failing callbacks. */
#include "support/script.h"

#include <stdio.h>
#include <stdlib.h>

static void mistakes_name_their_step(void **state) {
    (void)state;
    const weir_join_options *join = WEIR_OPTIONS(join, .joiner = join_with_plus);
    weir_builder *b = weir_builder_new();
    assert_refused(b, "no source");

    b = weir_builder_new();
    weir_stream_filter(b, weir_stream_from(b, "in", NULL), "big", NULL);
    assert_refused(b, "step 'big': its callback is missing");

    b = weir_builder_new();
    weir_stream_map_values(b, weir_stream_from(b, "in", NULL), "in",
                           WEIR_OPTIONS(map_values, .value = after_slash));
    assert_refused(b, "step 'in': another step has this name");

    b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_stream_join(b, in, in, NULL, join);
    assert_refused(b, "needs a name");

    b = weir_builder_new();
    in = weir_stream_from(b, "in", NULL);
    weir_stream_join_table(b, in, (weir_table *)in, "join", join);
    assert_refused(b, "step 'join': its input is a stream");

    b = weir_builder_new();
    weir_table *global = weir_table_from(b, "in", WEIR_OPTIONS(source, .global = 1));
    weir_table_join(b, global, global, "join", join);
    assert_refused(b, "a global table can only be joined with a stream");

    b = weir_builder_new();
    weir_stream_join_table(b, weir_stream_from(b, "in", NULL), weir_table_from(b, "rows", NULL),
                           "join", WEIR_OPTIONS(join, .joiner = join_with_plus, .grace_ms = 5));
    assert_refused(b, "needs a versioned table");

    b = weir_builder_new();
    in = weir_stream_from(b, "in", NULL);
    weir_stream_join(b, in, in, "join",
                     WEIR_OPTIONS(join, .joiner = join_with_plus, .before_ms = -2, .after_ms = 1));
    assert_refused(b, "its window is empty");
}

static void joins_are_described(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_table *rows = weir_table_from(b, "rows", NULL);
    weir_table *global = weir_table_from(b, "global", WEIR_OPTIONS(source, .global = 1));
#define JOIN(...) WEIR_OPTIONS(join, .joiner = join_with_plus, __VA_ARGS__)
    weir_stream_join(b, in, in, "a", JOIN(.type = WEIR_JOIN_OUTER));
    weir_stream_join_table(b, in, rows, "b", JOIN(.wait_ms = 5));
    weir_stream_join_table(b, in, global, "c", JOIN(.type = WEIR_JOIN_LEFT));
    weir_table_join(b, rows, rows, "d", JOIN(.type = WEIR_JOIN_INNER));
    weir_table_join_foreign(b, rows, rows, "e", JOIN(.foreign_key = after_slash));
    assert_int_equal(weir_builder_check(b, NULL), WEIR_OK);
    char joins[200] = "";
    const weir_step_info *step;
    for (size_t i = 0; (step = weir_builder_step(b, i)) != NULL; i++) {
        size_t used = strlen(joins);
        if (step->join_sides != WEIR_SIDES_NONE || step->join_type != -1 || step->wait_ms)
            (void)snprintf(joins + used, sizeof joins - used, "%s %d %d %d; ", step->name,
                           step->join_sides, step->join_type, (int)step->wait_ms);
    }
    assert_string_equal(joins,
                        "a 1 2 0; b 2 0 5; c 3 1 0; d 4 0 0; e.subscriptions 5 0 0; e 5 0 0; ");
    weir_builder_free(b);
}

static void mistakes_in_seeds(void **state) {
    (void)state;
    const struct {
        const char *topic;
        const weir_seed_options *options;
        const char *words;
    } cases[] = {{"in", NULL, "a seed needs a name"},
                 {NULL, WEIR_OPTIONS(seed, .name = "a"), "a seed needs a topic"},
                 {"in", WEIR_OPTIONS(seed, .name = "a", .partition_count = -1), "out of range"},
                 {"in", WEIR_OPTIONS(seed, .name = "a", .partitioner = WEIR_PARTITIONER_ANY),
                  "partitioner"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        weir_builder *b = weir_builder_new();
        weir_builder_add_seed(b, cases[i].topic, cases[i].options);
        assert_refused(b, cases[i].words);
    }
}

static void stray_handles_are_errors(void **state) {
    (void)state;
    weir_builder *other = weir_builder_new();
    weir_builder *b = weir_builder_new();
    weir_stream_to(b, weir_stream_from(other, "in", NULL), "out", NULL);
    assert_null(weir_stream_from(b, "more", NULL));
    assert_refused(b, "step 'out.sink': its input is not a handle of this builder");
    assert_int_equal(weir_builder_check(other, NULL), WEIR_OK);
    assert_null(weir_stream_from(other, "late", NULL));
    assert_refused(other, "frozen");

    b = weir_builder_new();
    assert_null(weir_table_join_foreign(b, NULL, NULL, "join", NULL));
    assert_refused(b, "its input is NULL");
    assert_null(weir_stream_from(NULL, "in", NULL));
    assert_int_equal(weir_builder_check(NULL, NULL), WEIR_NO_MEMORY);
}

typedef struct lifetime {
    int opened, closed, released;
} lifetime;

static weir_status open_counter(void *user, int32_t partition, void **state, weir_buf *note) {
    if (partition == 5) return weir_buf_fail(note, "no connection");
    ((lifetime *)user)->opened++;
    *state = calloc(1, 1);
    return WEIR_OK;
}

static void close_counter(void *user, void *state) {
    ((lifetime *)user)->closed++;
    free(state);
}

static void release_counter(void *user) {
    ((lifetime *)user)->released++;
}

static weir_status number_in_task(void *state, const weir_record *record, weir_buf *out) {
    (void)record;
    char digit = (char)('0' + ++*(char *)state);
    return weir_buf_append(out, &digit, 1);
}

static weir_builder *numbering(weir_builder *b, lifetime *life) {
    const weir_step_options *step = WEIR_OPTIONS(step, .open = open_counter, .close = close_counter,
                                                 .release = release_counter);
    weir_stream_to(b,
                   weir_stream_map_values(b, weir_stream_from(b, "in", NULL), "number",
                                          WEIR_OPTIONS(map_values, .user = life, .step = step,
                                                       .value = number_in_task)),
                   "out", NULL);
    return b;
}

static void each_task_has_its_own_state_and_release_runs_once(void **state) {
    (void)state;
    lifetime life = {0};
    script_start(numbering(weir_builder_new(), &life), WEIR_OPTIONS(driver, .partition_count = 2));
    GIVES("a:@1#0 b:@2#1 c:@3#0", "a:1@1 b:1@2 c:2@3");
    assert_int_equal(life.released, 0);
    script_reset();
    assert_true(life.opened == 2 && life.closed == 2 && life.released == 1);

    life = (lifetime){0};
    numbering(NULL, &life);
    assert_int_equal(life.released, 1);

    life = (lifetime){0};
    weir_builder *b = numbering(weir_builder_new(), &life);
    weir_driver *driver;
    weir_error *error = NULL;
    assert_int_equal(
        weir_driver_new(b, WEIR_OPTIONS(driver, .partition_count = 7), &driver, &error),
        WEIR_FAILED);
    assert_string_equal(weir_error_message(error), "step 'number': it did not open: no connection");
    weir_error_free(error);
    weir_builder_free(b);
    assert_true(life.opened == 5 && life.closed == 5 && life.released == 1);
}

static weir_status refuse_bad(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    if (record->value.size == 3 && memcmp(record->value.data, "bad", 3) == 0)
        return weir_buf_fail(out, "it is bad");
    if (record->value.size == 0) weir_buf_warn(out, "it is empty");
    return weir_buf_borrow(out, &record->value);
}

static weir_builder *refusing(int32_t on_failure) {
    weir_builder *b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_stream_to(
        b,
        weir_stream_map_values(b, in, "check",
                               WEIR_OPTIONS(map_values, .value = refuse_bad,
                                            .step = WEIR_OPTIONS(step, .on_failure = on_failure))),
        "out", NULL);
    return b;
}

static void a_failing_callback_rejects_or_stops(void **state) {
    (void)state;
    script_start(refusing(WEIR_ON_FAILURE_REJECT), NULL);
    GIVES("a:bad@1 b:@2 c:ok@-5", "!function failed b:@2 !bad timestamp");
    assert_string_equal(script.rejects, "function failed: a:bad@1, bad timestamp: c:ok@-5");
    assert_int_equal(script_counts("check")->warnings[WEIR_WARNING_NULL_FROM_ERROR], 1);
    script_reset();

    script_start(refusing(WEIR_ON_FAILURE_STOP), NULL);
    weir_error *error = NULL;
    weir_record record = script_record("a:bad@1");
    assert_int_equal(weir_driver_push(script.driver, &record, 1, &error), WEIR_FAILED);
    assert_string_equal(weir_error_step(error), "check");
    assert_holds(weir_error_message(error), "it is bad (topic 'in', partition 0, offset 0)");
    weir_error_free(error);
    assert_int_equal(weir_driver_finish(script.driver, NULL), WEIR_FAILED);
    script_stops("a:ok@2", WEIR_FAILED, "it is bad");
}

static void a_row_that_fails_leaves_the_aggregate_behind_it(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_table *checked = weir_table_map_values(b, weir_table_from(b, "in", NULL), "check",
                                                WEIR_OPTIONS(map_values, .value = refuse_bad));
    weir_table_to(b, checked, "out", NULL);
    weir_table_count(b, checked, "count", WEIR_OPTIONS(aggregate, .group_by = after_slash));
    script_start(b, NULL);
    GIVES("k:/g@1 k:bad@2 k:/g@3", "k:/g@1 !function failed k:~@2 k:/g@3");
    assert_int_equal(script_counts("count")->in, 3); /* added, subtracted, added */
}

static void coalescing_sends_each_keys_last_update_at_the_commit(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_table_to(b, weir_table_coalesce(b, weir_table_from(b, "in", NULL), "last", NULL), "out",
                  NULL);
    script_start(b, NULL);
    GIVES("k:1@1 j:1@2 k:2@3", "");
    assert_string_equal(script_commit(), "j:1@2 k:2@3");
    script_push("j:~@4");
    assert_string_equal(script_finish(), "j:~@4");
    assert_int_equal(script_counts("last")->absorbed, 1);
}

static void a_sink_can_feed_a_source_and_compute_its_topic(void **state) {
    (void)state;
    weir_builder *b = weir_builder_new();
    weir_stream_to(b, weir_stream_from(b, "in", NULL), "middle", NULL);
    weir_stream_to(b, weir_stream_from(b, "middle", NULL), NULL,
                   WEIR_OPTIONS(sink, .name = "route", .topic = after_slash));
    script_start(b, WEIR_OPTIONS(driver, .partition_count = 3));
    GIVES("a:/east@1 b:/no good@2",
          "middle/a:/east@1 east/a:/east@1 !function failed middle/b:/no good@2");
    assert_string_equal(script.rejects, "function failed: b:/no good@2");
}

static void a_callers_mistake_does_not_break_the_driver(void **state) {
    (void)state;
    script_start(refusing(WEIR_ON_FAILURE_REJECT), WEIR_OPTIONS(driver, .partition_count = 2));
    weir_record record = script_record("out/a:1@1");
    assert_int_equal(weir_driver_push(script.driver, &record, 1, NULL), WEIR_NOT_FOUND);
    record = script_record("a:1@1#2");
    assert_int_equal(weir_driver_push(script.driver, &record, 1, NULL), WEIR_INVALID);
    record = script_record("a:{@1");
    assert_int_equal(
        weir_driver_reject(script.driver, &record, WEIR_REASON_UNDECODABLE, "line 1", NULL),
        WEIR_OK);
    GIVES("a:1@1", "a:1@1");
    assert_string_equal(script.rejects, "undecodable: a:{@1");
    script_finish();
    assert_int_equal(weir_driver_push(script.driver, &record, 1, NULL), WEIR_INVALID);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(mistakes_name_their_step),
        SCRIPT_TEST(joins_are_described),
        SCRIPT_TEST(mistakes_in_seeds),
        SCRIPT_TEST(stray_handles_are_errors),
        SCRIPT_TEST(each_task_has_its_own_state_and_release_runs_once),
        SCRIPT_TEST(a_failing_callback_rejects_or_stops),
        SCRIPT_TEST(a_row_that_fails_leaves_the_aggregate_behind_it),
        SCRIPT_TEST(coalescing_sends_each_keys_last_update_at_the_commit),
        SCRIPT_TEST(a_sink_can_feed_a_source_and_compute_its_topic),
        SCRIPT_TEST(a_callers_mistake_does_not_break_the_driver),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
