/* What the topics of a C program are created with, on the simulated broker. */
#include "instance/catalog.h"
#include "sim/broker/broker.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <weir/weir.h>

#include <cmocka.h>

#define SETTINGS(...) ((const char *const[]){__VA_ARGS__, NULL})

static weir_status own_time(void *user, const weir_record *record, int64_t *time_ms,
                            weir_buf *failure) {
    (void)user;
    (void)failure;
    *time_ms = (int64_t)record->value.size;
    return WEIR_OK;
}

static const weir_topic_description *wanted(const weir_catalog *catalog, const char *topic) {
    size_t i = 0;
    while (strcmp(catalog->entries[i].name, topic) != 0) assert_true(++i < catalog->count);
    return &catalog->entries[i].wanted;
}

static const char *retention(const weir_catalog *catalog, const char *topic) {
    return weir_topic_setting(wanted(catalog, topic), "retention.ms");
}

static void a_sink_comes_before_the_application_and_that_before_the_sources(void **state) {
    (void)state;
    weir_sim *sim = weir_sim_new(&(weir_sim_options){.reallocate = realloc});
    weir_sim_host host;
    weir_sim_connect(sim, "client", &host);
    const weir_topic_description in = {.name = "in",
                                       .partition_count = 1,
                                       .settings = &(weir_setting){"retention.ms", "5000"},
                                       .setting_count = 1};
    assert_int_equal(host.transport.ops->create_topics(&host.transport, &in, 1, NULL), WEIR_OK);

    weir_builder *b = weir_builder_new();
    weir_stream *plain = weir_stream_from(b, "in", NULL);
    weir_stream *timed =
        weir_stream_from(b, "in", WEIR_OPTIONS(source, .name = "timed", .timestamp = own_time));
    weir_stream_to(b, plain, "copy", NULL);
    weir_stream_to(b, plain, "chosen",
                   WEIR_OPTIONS(sink, .topic_settings = SETTINGS("retention.ms=9", "segment.ms=8"),
                                .replication_factor = 3));
    weir_stream_to(b, timed, "old", NULL);
    weir_stream_to(b, timed, "recent", WEIR_OPTIONS(sink, .retention = WEIR_RETAIN_AS_SOURCES));
    weir_builder_add_seed(
        b, "seeded", WEIR_OPTIONS(seed, .name = "row", .partition_count = 1, .timestamp_ms = 1));
    const weir_app_options *options =
        WEIR_OPTIONS(app, .topic_settings = SETTINGS("segment.ms=7"), .replication_factor = 2);
    weir_catalog *catalog = NULL;
    assert_int_equal(weir_catalog_new(b, "app", options, &catalog, NULL), WEIR_OK);
    assert_int_equal(weir_catalog_inspect(catalog, &host.transport, NULL), WEIR_OK);

    assert_string_equal(retention(catalog, "copy"), "5000");
    assert_string_equal(retention(catalog, "chosen"), "9");
    assert_string_equal(retention(catalog, "old"), "-1");
    assert_string_equal(retention(catalog, "recent"), "5000");
    assert_string_equal(retention(catalog, "seeded"), "-1");
    assert_string_equal(retention(catalog, "app-rejects"), "604800000");
    assert_string_equal(weir_topic_setting(wanted(catalog, "chosen"), "segment.ms"), "8");
    assert_string_equal(weir_topic_setting(wanted(catalog, "copy"), "segment.ms"), "7");
    assert_int_equal(wanted(catalog, "chosen")->replica_count, 3);
    assert_int_equal(wanted(catalog, "copy")->replica_count, 2);
    weir_catalog_free(catalog);
    weir_builder_free(b);
    weir_sim_free(sim);
}

static void expect_refusal(const weir_sink_options *first, const weir_sink_options *second,
                           const char *words) {
    weir_builder *b = weir_builder_new();
    weir_stream *in = weir_stream_from(b, "in", NULL);
    weir_stream_to(b, in, "out", first);
    weir_stream_to(b, in, "out", second);
    weir_resources *resources = NULL;
    weir_error *error = NULL;
    assert_int_equal(weir_builder_resources(b, "app", NULL, NULL, &resources, &error),
                     WEIR_INVALID);
    assert_non_null(strstr(weir_error_message(error), words));
    weir_error_free(error);
    weir_builder_free(b);
}

static void mistakes_are_refused(void **state) {
    (void)state;
    expect_refusal(WEIR_OPTIONS(sink, .topic_settings = SETTINGS("compact")), NULL, "key=value");
    expect_refusal(WEIR_OPTIONS(sink, .replication_factor = -1), NULL, "out of range");
    expect_refusal(WEIR_OPTIONS(sink, .retention = 9), NULL, "WEIR_RETAIN_");
    expect_refusal(WEIR_OPTIONS(sink, .replication_factor = 1),
                   WEIR_OPTIONS(sink, .replication_factor = 2), "its replication factor");
    expect_refusal(WEIR_OPTIONS(sink, .topic_settings = SETTINGS("segment.ms=1")),
                   WEIR_OPTIONS(sink, .topic_settings = SETTINGS("segment.ms=2")),
                   "its segment.ms");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_sink_comes_before_the_application_and_that_before_the_sources),
        cmocka_unit_test(mistakes_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
