/* A caller's mistake gives an error that names it, and never a crash. */
#include "support/script.h"

/* The call gives `status`, and an error with that status and these words. */
#define FAILS(status, words, function, ...)                                                        \
    do {                                                                                           \
        weir_error *error = NULL;                                                                  \
        assert_int_equal(function(__VA_ARGS__, &error), status);                                   \
        assert_int_equal(weir_error_status(error), status);                                        \
        assert_holds(weir_error_message(error), words);                                            \
        weir_error_free(error);                                                                    \
    } while (0)

static void names_are_for_ever_and_end_with_null(void **state) {
    (void)state;
    static const struct {
        const char *(*name_of)(int32_t);
        const char *names;
    } lists[] = {
        {weir_reason_name, "undecodable,bad timestamp,future timestamp,null key,null value,late,no "
                           "match,history expired,function failed,too large,refused,"},
        {weir_warning_name, "misplaced key,partly late,null from error,"},
        {weir_partitioner_name, "murmur2,crc32,fnv1a,any,"},
        {weir_app_phase_name, "starting,restoring,running,recovering,stopping,stopped,failed,"},
    };
    weir_buf *names = weir_buf_new();
    for (size_t i = 0; i < WEIR_COUNT(lists); i++, weir_buf_clear(names)) {
        assert_null(lists[i].name_of(-1));
        for (int32_t n = 0; lists[i].name_of(n); n++) {
            weir_buf_append(names, lists[i].name_of(n), strlen(lists[i].name_of(n)));
            weir_buf_append(names, ",", 1);
        }
        weir_buf_append(names, "", 1);
        assert_holds((const char *)weir_buf_data(names), lists[i].names);
    }
    weir_buf_free(names);
    for (weir_status status = WEIR_SKIP; status >= WEIR_TOO_MANY_REJECTS; status--)
        assert_string_not_equal(weir_status_name(status), weir_status_name(-1000));
}

static void the_first_error_stays(void **state) {
    (void)state;
    weir_error *error = NULL;
    assert_false(weir_error_retriable(error));
    assert_int_equal(weir_error_set(&error, WEIR_UNAVAILABLE, "join", "later"), WEIR_UNAVAILABLE);
    assert_int_equal(weir_error_set(&error, WEIR_IO, NULL, "disk"), WEIR_IO);
    assert_true(weir_error_retriable(error));
    assert_string_equal(weir_error_step(error), "join");
    assert_string_equal(weir_error_message(error), "later");
    weir_error_free(error);

    assert_int_equal(weir_builder_status(script.b, NULL), WEIR_OK);
    assert_non_null(weir_stream_from(script.b, "more", NULL));
    weir_stream_filter(script.b, script.in, "first", NULL);
    weir_stream_map(script.b, script.in, "second", NULL);
    FAILS(WEIR_INVALID, "step 'first'", weir_builder_status, script.b);
}

static void null_handles_are_errors_or_empty(void **state) {
    (void)state;
    weir_ledger *ledger;
    weir_page *page;
    weir_report *report;
    weir_topic_info *info;
    int64_t offset;
    int32_t done;
    FAILS(WEIR_INVALID, "NULL", weir_driver_push_one, NULL, "in", NULL, NULL, 0);
    FAILS(WEIR_INVALID, "NULL", weir_driver_reject, NULL, NULL, 0, NULL);
    FAILS(WEIR_INVALID, "NULL", weir_driver_advance, NULL, 1);
    FAILS(WEIR_INVALID, "NULL", weir_driver_commit, NULL);
    FAILS(WEIR_INVALID, "NULL", weir_driver_restart, NULL);
    FAILS(WEIR_INVALID, "NULL", weir_driver_finish, NULL);
    FAILS(WEIR_INVALID, "NULL", weir_driver_audit, NULL);
    FAILS(WEIR_INVALID, "NULL", weir_driver_ledger, NULL, &ledger);
    FAILS(WEIR_INVALID, "", weir_driver_query, NULL, "store", NULL, &page);
    FAILS(WEIR_INVALID, "", weir_app_run, NULL);
    FAILS(WEIR_INVALID, "", weir_app_poll, NULL, 0, &done);
    FAILS(WEIR_INVALID, "", weir_app_ledger, NULL, &ledger);
    FAILS(WEIR_INVALID, "", weir_app_report, NULL, &report);
    FAILS(WEIR_INVALID, "", weir_app_owner, NULL, 0, NULL);
    FAILS(WEIR_INVALID, "", weir_app_locate, NULL, "store", NULL, NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_app_query, NULL, "store", NULL, &page);
    FAILS(WEIR_INVALID, "", weir_cluster_topic, NULL, "in", &info);
    FAILS(WEIR_INVALID, "", weir_cluster_read, NULL, "in", 0, 0, 1, NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_cluster_offset_at, NULL, "in", 0, 0, &offset);
    FAILS(WEIR_INVALID, "", weir_cluster_committed, NULL, "group", "in", 0, &offset);
    FAILS(WEIR_INVALID, "", weir_cluster_reset, NULL, "app", NULL);
    assert_true(!ledger && !page && !report && !info);

    assert_int_equal(weir_driver_pull(NULL, NULL, 1) + weir_builder_step_count(NULL) +
                         weir_ledger_step_count(NULL) + weir_page_row_count(NULL),
                     0);
    assert_true(!weir_builder_step(NULL, 0) && !weir_ledger_step(NULL, 0) &&
                !weir_ledger_find(NULL, "in") && !weir_ledger_advice(NULL, 0));
    assert_true(!weir_page_row(NULL, 0) && !weir_page_token(NULL) &&
                !weir_page_partitions(NULL, NULL) && !weir_topic_info_setting(NULL, "key"));
    weir_app_stop(NULL);
    weir_app_free(NULL);
    weir_cluster_free(NULL);
    weir_report_free(NULL);
    weir_resources_free(NULL);
}

static void a_missing_place_for_the_result_is_an_error(void **state) {
    (void)state;
    FAILS(WEIR_INVALID, "", weir_driver_new, script.b, NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_driver_ledger, script_driver(), NULL);
    FAILS(WEIR_INVALID, "", weir_driver_query, script.driver, "store", NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_app_new, script.b, "app", NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_cluster_new, NULL, NULL);
    FAILS(WEIR_INVALID, "", weir_builder_resources, script.b, "app", NULL, NULL, NULL);
}

static weir_status call_back(void *user, const weir_event *event) {
    (void)event;
    FAILS(WEIR_INVALID, "a callback may not call the driver", weir_driver_commit, script.driver);
    ++*(int *)user;
    return WEIR_OK;
}

static void a_driver_refuses_bad_options_and_records(void **state) {
    (void)state;
    weir_stream_to(script.b, script.in, "out", NULL);
    weir_driver *driver;
    FAILS(WEIR_INVALID, "at least 1 MiB", weir_driver_new, script.b,
          WEIR_OPTIONS(driver, .memory_bytes = 1), &driver);
    FAILS(WEIR_INVALID, "wall_clock_ms", weir_driver_new, script.b,
          WEIR_OPTIONS(driver, .wall_clock_ms = -1), &driver);
    FAILS(WEIR_INVALID, "partitions", weir_driver_new, script.b,
          WEIR_OPTIONS(driver, .partition_count = 1025), &driver);
    assert_null(driver);

    int traces = 0;
    script.options.user = &traces;
    script.options.on_trace = call_back;
    weir_record record = script_record("a:1@1");
    FAILS(WEIR_INVALID, "needs a topic", weir_driver_push_one, script_driver(), NULL, NULL, NULL,
          0);
    FAILS(WEIR_INVALID, "null bytes with a size", weir_driver_push_one, script.driver, "in",
          &(weir_bytes){.size = 1}, NULL, 0);
    FAILS(WEIR_INVALID, "WEIR_REASON_", weir_driver_reject, script.driver, &record, 99, NULL);
    FAILS(WEIR_INVALID, "cannot go back", weir_driver_advance, script.driver, -1);
    assert_int_equal(weir_driver_push_one(script.driver, "in", &record.key, NULL, 7, NULL),
                     WEIR_OK);
    assert_string_equal(script_said(), "a:~@7");
    assert_int_equal(traces, 2);
}

#define REFUSES(words, function, ...) (function(script.b, __VA_ARGS__), script_refuses(words))

static void options_out_of_range_are_named(void **state) {
    (void)state;
    REFUSES("needs a topic", weir_stream_from, "", NULL);
    REFUSES("WEIR_TIME_", weir_stream_from, "a", WEIR_OPTIONS(source, .time = 2));
    REFUSES("WEIR_WINDOW_", weir_stream_from, "a", WEIR_OPTIONS(source, .window = -1));
    REFUSES("negative", weir_table_from, "a", WEIR_OPTIONS(source, .ttl_ms = -1));
    REFUSES("are for tables", weir_stream_from, "a", WEIR_OPTIONS(source, .global = 1));
    REFUSES("lists topic 'a' twice", weir_stream_from, "a",
            WEIR_OPTIONS(source, .more_topics = (const char *[]){"a", NULL}));
    REFUSES("WEIR_ON_FAILURE_", weir_stream_from, "a",
            WEIR_OPTIONS(source, .step = WEIR_OPTIONS(step, .on_failure = 2)));
    REFUSES("WEIR_REJECTS_", weir_stream_from, "a",
            WEIR_OPTIONS(source, .step = WEIR_OPTIONS(step, .rejects = 3)));
    REFUSES("weir_step_options has a struct_size", weir_stream_from, "a",
            WEIR_OPTIONS(source, .step = &(weir_step_options){0}));
    REFUSES("weir_store_options has a struct_size", weir_builder_add_store, "a",
            &(weir_store_options){0});
    REFUSES("either a topic or a callback", weir_stream_to, script.in, NULL, NULL);
    REFUSES("partitioner cannot be used", weir_stream_repartition, script.in, "hop",
            WEIR_OPTIONS(repartition, .partitioner = WEIR_PARTITIONER_ANY));
    REFUSES("1 to 256 branches", weir_stream_branch, script.in, "split", NULL, NULL, 0);
    REFUSES("the unnamed step added after 'in'", weir_stream_merge, script.in, NULL, NULL, NULL);
    REFUSES("at least one stream", weir_stream_cogroup, NULL, 0, "all",
            WEIR_OPTIONS(aggregate, .add = script_concat));
}

static void an_application_refuses_bad_options(void **state) {
    (void)state;
#define APP(...) WEIR_OPTIONS(app, __VA_ARGS__)
    const struct {
        const weir_app_options *options;
        const char *words;
    } cases[] = {
        {APP(.threads = 257), "threads"},
        {APP(.memory_bytes = -1), "memory_bytes"},
        {APP(.commit_interval_ms = 600001), "commit interval"},
        {APP(.replication_factor = -2), "replication_factor"},
        {APP(.from = 4), "WEIR_FROM_"},
        {APP(.from = WEIR_FROM_GROUP), "go together"},
        {APP(.from = WEIR_FROM_TIME, .from_time_ms = -1), "before 1970"},
        {APP(.from_time_ms = 1), "needs WEIR_FROM_TIME"},
        {APP(.reject_limit = 3), "WEIR_LIMIT_"},
        {APP(.max_rejects = -1), "negative"},
        {APP(.max_rejects = 1), "needs a reject_limit"},
    };
    weir_app *app;
    for (size_t i = 0; i < WEIR_COUNT(cases); i++)
        FAILS(WEIR_INVALID, cases[i].words, weir_app_new, script.b, "app", cases[i].options, &app);
    FAILS(WEIR_INVALID, "cannot be an application id", weir_app_new, script.b, "../up", NULL, &app);
    assert_null(app);
}

static void a_seed_is_checked_and_a_driver_ignores_it(void **state) {
    (void)state;
    weir_builder_add_seed(script.b, "in", NULL);
    script_refuses("a seed needs a name");
    weir_builder_add_seed(script.b, NULL, WEIR_OPTIONS(seed, .name = "first"));
    script_refuses("a seed needs a topic");
    weir_builder_add_seed(script.b, "in", WEIR_OPTIONS(seed, .name = "first", .key.size = 3));
    script_refuses("null bytes with a size");
    weir_builder_add_seed(script.b, "in", WEIR_OPTIONS(seed, .name = "first"));
    weir_stream_to(script.b, script.in, "out", NULL);
    GIVES("a:1@1", "a:1@1");
}

static void a_table_cannot_have_a_history_with_a_ttl_or_when_global(void **state) {
    (void)state;
    weir_table_from(script.b, "t", WEIR_OPTIONS(source, .history_ms = 5, .ttl_ms = 5));
    script_refuses("a history or a TTL");
    script_reset();
    weir_table_from(script.b, "t", WEIR_OPTIONS(source, .history_ms = 5, .global = 1));
    script_refuses("a global table cannot have a history");
}

static void two_steps_cannot_share_an_internal_topic(void **state) {
    (void)state;
    weir_stream_count(script.b, script.in, "a b", NULL);
    weir_stream_count(script.b, script.in, "a_20b", NULL);
    script_stops("k:v@1", WEIR_INVALID, "a_20b-changelog' is already in use; rename the step");
}

static void repartitions_of_different_widths_cannot_be_joined(void **state) {
    (void)state;
    weir_stream *sides[2];
    for (int32_t i = 0; i < 2; i++)
        sides[i] = weir_stream_repartition(script.b, script.in, i ? "right" : "left",
                                           WEIR_OPTIONS(repartition, .partition_count = 2 + i));
    weir_stream_join(script.b, sides[0], sides[1], "join",
                     WEIR_OPTIONS(join, .joiner = join_with_plus, .after_ms = 1));
    script_stops("k:v@1", WEIR_INVALID, "Leave out the repartition's partition count");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(names_are_for_ever_and_end_with_null),
        SCRIPT_TEST(the_first_error_stays),
        SCRIPT_TEST(a_table_cannot_have_a_history_with_a_ttl_or_when_global),
        SCRIPT_TEST(two_steps_cannot_share_an_internal_topic),
        SCRIPT_TEST(repartitions_of_different_widths_cannot_be_joined),
        SCRIPT_TEST(null_handles_are_errors_or_empty),
        SCRIPT_TEST(a_missing_place_for_the_result_is_an_error),
        SCRIPT_TEST(a_driver_refuses_bad_options_and_records),
        SCRIPT_TEST(options_out_of_range_are_named),
        SCRIPT_TEST(an_application_refuses_bad_options),
        SCRIPT_TEST(a_seed_is_checked_and_a_driver_ignores_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
