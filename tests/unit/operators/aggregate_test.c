/* Aggregates without windows, of streams and of tables. */
#include "support/script.h"

#include <stdio.h>
#include <stdlib.h>

#define AGGREGATE(...) WEIR_OPTIONS(aggregate, __VA_ARGS__)

static void to_out(weir_table *table) {
    weir_table_to(script.b, table, "out", NULL);
}

static weir_status write_user(void *user, const weir_record *record, weir_buf *out) {
    (void)record;
    return weir_buf_append(out, user, strlen(user));
}

static void aggregates_keep_the_largest_timestamp(void **state) {
    (void)state;
    to_out(weir_stream_aggregate(script.b, script.in, "all", AGGREGATE(.add = script_concat)));
    GIVES("k:a@10 k:b@5", "k:a@10 k:ab@10");
    GIVES("k:~@20 ~:x@21 :@22", "!null value !null key :@22");
    assert_string_equal(script_tally("all"), "3/0/0/2");
}

static void a_null_result_deletes_and_the_next_record_starts_afresh(void **state) {
    (void)state;
    to_out(
        weir_stream_aggregate(script.b, script.in, "all",
                              AGGREGATE(.user = "0", .initial = write_user, .add = script_concat)));
    GIVES("k:a@10 k:nil@5 k:b@3", "k:0a@10 k:~@10 k:0b@3");
}

static void a_reduce_takes_its_first_value_as_it_is(void **state) {
    (void)state;
    to_out(weir_stream_reduce(script.b, script.in, "all", AGGREGATE(.add = script_concat)));
    GIVES("k:bad@1 k:a@2 k:bad@3 k:b@2", "k:bad@1 k:bada@2 !function failed k:badab@2");
}

static void a_failure_can_stop_the_run(void **state) {
    (void)state;
    to_out(weir_stream_aggregate(
        script.b, script.in, "all",
        AGGREGATE(.add = script_concat,
                  .step = WEIR_OPTIONS(step, .on_failure = WEIR_ON_FAILURE_STOP))));
    script_stops("k:bad@1", WEIR_FAILED, "step 'all': a bad value");
}

static void group_by_gathers_keys_from_every_partition(void **state) {
    (void)state;
    script.options.partition_count = 4;
    to_out(weir_stream_count(script.b, script.in, "n", AGGREGATE(.group_by = script_concat)));
    GIVES("a:x@1 b:x@2 c:y@3 ~:x@4 d:nil@5", "x:1@1 x:2@2 y:1@3 x:3@4 !null key");
}

static weir_status add_with_input(void *user, const weir_record *record, weir_buf *aggregate) {
    weir_buf_append(aggregate, &"LR"[record->input], 1);
    return script_concat(user, record, aggregate);
}

static void a_cogroup_tells_its_inputs_apart(void **state) {
    (void)state;
    script.options.partition_count = 3;
    weir_stream *moved =
        weir_stream_select_key(script.b, weir_stream_from(script.b, "r", NULL), NULL,
                               WEIR_OPTIONS(select_key, .user = "k", .key = write_user));
    weir_stream *both[] = {script.in, moved};
    to_out(weir_stream_cogroup(script.b, both, 2, "both", AGGREGATE(.add = add_with_input)));
    GIVES("k:a@1 r/x:b@2 r/y:c@3", "k:La@1 k:LaRb@2 k:LaRbRc@3");
}

static void a_table_is_counted_by_value(void **state) {
    (void)state;
    weir_table *users = weir_table_from(script.b, "t", NULL);
    to_out(weir_table_count(script.b, users, "n", AGGREGATE(.group_by = script_concat)));
    GIVES("t/u:x@1 t/u:x@2 t/u:y@3", "x:1@1 x:1@2 x:0@3 y:1@3");
    GIVES("t/u:~@4 t/v:~@5 t/v:nil@6", "y:0@4");
    assert_string_equal(script_tally("n.key"), "4/2/0/0");
}

static void a_row_that_cannot_be_grouped_leaves_its_old_group(void **state) {
    (void)state;
    weir_table *users = weir_table_from(script.b, "t", NULL);
    to_out(weir_table_count(script.b, users, "n", AGGREGATE(.group_by = script_concat)));
    GIVES("t/u:x@1 t/u:bad@2 t/u:x@3", "x:1@1 !function failed x:0@2 x:1@3");
}

static void only_the_latest_version_of_a_row_is_grouped(void **state) {
    (void)state;
    weir_table *users = weir_table_from(script.b, "t", WEIR_OPTIONS(source, .history_ms = 100));
    to_out(weir_table_count(script.b, users, "n", AGGREGATE(.group_by = script_concat)));
    GIVES("t/u:x@10 t/u:y@5 t/u:z@12", "x:1@10 x:0@12 z:1@12");
}

static long number_in(const uint8_t *data, size_t size) {
    char text[24] = "";
    memcpy(text, data, size);
    return strtol(text, NULL, 10);
}

static weir_status add_times(const weir_record *record, weir_buf *sum, long factor) {
    char text[24];
    long total = number_in(weir_buf_data(sum), weir_buf_size(sum)) +
                 factor * number_in(record->value.data, record->value.size);
    weir_buf_clear(sum);
    return weir_buf_append(sum, text, (size_t)snprintf(text, sizeof text, "%ld", total));
}

static weir_status plus(void *user, const weir_record *record, weir_buf *sum) {
    (void)user;
    return add_times(record, sum, 1);
}

static weir_status minus(void *user, const weir_record *record, weir_buf *sum) {
    (void)user;
    return add_times(record, sum, -1);
}

static void a_total_does_not_dip_on_an_update(void **state) {
    (void)state;
    to_out(weir_table_reduce(
        script.b, weir_table_from(script.b, "t", NULL), "sum",
        AGGREGATE(.user = "shop", .group_by = write_user, .add = plus, .subtract = minus)));
    GIVES("t/i1:1@1 t/i2:2@2 t/i1:8@3 t/i2:~@2", "shop:1@1 shop:3@2 shop:10@3 shop:8@3");
}

static weir_status give_null(void *user, const weir_record *record, weir_buf *out) {
    (void)user;
    (void)record;
    return weir_buf_set_null(out);
}

static void a_subtraction_to_null_starts_the_group_again(void **state) {
    (void)state;
    to_out(weir_table_aggregate(script.b, weir_table_from(script.b, "t", NULL), "all",
                                AGGREGATE(.user = "g", .group_by = write_user,
                                          .initial = write_user, .group_value = script_concat,
                                          .add = script_concat, .subtract = give_null)));
    GIVES("t/u:a@1 t/v:b@2 t/u:c@3", "g:ga@1 g:gab@2 g:gc@3");
    GIVES("t/u:nil@4 t/v:~@1", "g:~@4 g:~@1");
}

static void a_new_row_has_no_old_value(void **state) {
    (void)state;
    weir_table *counts = weir_stream_count(script.b, script.in, "n", NULL);
    to_out(weir_table_count(script.b, counts, "rows",
                            AGGREGATE(.user = "all", .group_by = write_user)));
    GIVES("a:x@1 b:x@2 c:x@3 a:x@4", "all:1@1 all:2@2 all:3@3 all:3@4");
}

static void wrong_options_are_named(void **state) {
    (void)state;
    const struct {
        const weir_aggregate_options *options;
        const char *words;
    } counts[] = {
        {AGGREGATE(.add = plus), "a count takes no"},
        {AGGREGATE(.group_value = plus), "`group_value`"},
        {AGGREGATE(.window = 9), "`window` is not"},
        {AGGREGATE(.window_ms = 10, .emit = 2), "`emit` is not"},
        {AGGREGATE(.window_ms = 10, .grace_ms = -1), "negative"},
        {AGGREGATE(.window = WEIR_WINDOW_SLIDING), "at least 1"},
        {AGGREGATE(.window = WEIR_WINDOW_SESSION, .advance_ms = 1), "`advance_ms`"},
        {AGGREGATE(.grace_ms = 5), "need windows that close"},
        {AGGREGATE(.window = WEIR_WINDOW_UNLIMITED, .emit = WEIR_EMIT_FINAL), "final results"},
        {AGGREGATE(.window_ms = 10, .grace_ms = 5, .retention_ms = 14), "at least 15"},
        {AGGREGATE(.window = WEIR_WINDOW_SLIDING, .window_ms = 10, .retention_ms = 19),
         "at least 20"},
        {AGGREGATE(.window_ms = INT64_MAX, .advance_ms = 1),
         "step 'n': a record would lie in more"}};
    for (size_t i = 0; i < WEIR_COUNT(counts); i++) {
        assert_null(weir_stream_count(script.b, script.in, "n", counts[i].options));
        script_refuses(counts[i].words);
    }
    weir_stream_count(script.b, script.in, NULL, NULL);
    script_refuses("needs a name");
    weir_stream_count(script.b, NULL, "n", NULL);
    script_refuses("its input is NULL");
    weir_stream_aggregate(script.b, script.in, "n", NULL);
    script_refuses("needs an `add`");
    weir_stream_aggregate(script.b, script.in, "n",
                          AGGREGATE(.add = plus, .window = WEIR_WINDOW_SESSION));
    script_refuses("needs `merge`");
    weir_stream_reduce(script.b, script.in, "n", AGGREGATE(.add = plus, .initial = plus));
    script_refuses("no `initial`");
    weir_stream_cogroup(script.b, &script.in, 0, "n", AGGREGATE(.add = plus));
    script_refuses("at least one stream");
    weir_table_count(script.b, weir_table_from(script.b, "t", NULL), "n", NULL);
    script_refuses("needs `group_by`");
    weir_table_reduce(script.b, weir_table_from(script.b, "t", NULL), "n",
                      AGGREGATE(.group_by = plus, .add = plus));
    script_refuses("needs `subtract`");
    weir_table_count(script.b, weir_table_from(script.b, "t", NULL), "n",
                     AGGREGATE(.group_by = plus, .window_ms = 5));
    script_refuses("has no windows");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(aggregates_keep_the_largest_timestamp),
        SCRIPT_TEST(a_null_result_deletes_and_the_next_record_starts_afresh),
        SCRIPT_TEST(a_reduce_takes_its_first_value_as_it_is),
        SCRIPT_TEST(a_failure_can_stop_the_run),
        SCRIPT_TEST(group_by_gathers_keys_from_every_partition),
        SCRIPT_TEST(a_cogroup_tells_its_inputs_apart),
        SCRIPT_TEST(a_table_is_counted_by_value),
        SCRIPT_TEST(a_row_that_cannot_be_grouped_leaves_its_old_group),
        SCRIPT_TEST(only_the_latest_version_of_a_row_is_grouped),
        SCRIPT_TEST(a_total_does_not_dip_on_an_update),
        SCRIPT_TEST(a_subtraction_to_null_starts_the_group_again),
        SCRIPT_TEST(a_new_row_has_no_old_value),
        SCRIPT_TEST(wrong_options_are_named),
    };
    return SCRIPT_RUN(tests);
}
