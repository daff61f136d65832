/* Callers that were compiled against an earlier or a later release. */
#include "api/options.h"
#include "support/script.h"

#include <stdio.h>
#include <stdlib.h>

/* A struct as a later release might have it. */
typedef struct later_options {
    weir_source_options first;
    int64_t added[2];
} later_options;

static void a_later_callers_options_pass_only_if_unused(void **state) {
    (void)state;
    later_options options = {.first.struct_size = sizeof options};
    assert_non_null(weir_stream_from(script.b, "a", &options.first));
    options.added[1] = 1;
    weir_stream_from(script.b, "b", &options.first);
    script_refuses("does not know");
}

static void a_later_library_extends_options_with_zeros(void **state) {
    (void)state;
    /* On the heap, so that reading past its end is seen. */
    weir_source_options *given = malloc(sizeof *given);
    *given = *WEIR_OPTIONS(source, .name = "orders", .ttl_ms = 7);
    later_options read;
    memset(&read, 0xFF, sizeof read);
    assert_int_equal(weir_options_read(given, &read, sizeof read, "source", NULL), WEIR_OK);
    assert_memory_equal(&read.first, given, sizeof *given);
    assert_true(read.added[0] == 0 && read.added[1] == 0);
    free(given);
}

static void a_size_that_no_release_had_is_refused(void **state) {
    (void)state;
    const size_t first = offsetof(weir_source_options, ttl_ms) + sizeof(int64_t);
    const size_t sizes[] = {0, sizeof(size_t), first - 8, first + 4, SIZE_MAX - 7};
    for (size_t i = 0; i < WEIR_COUNT(sizes); i++) {
        later_options options = {.first.struct_size = sizes[i]};
        weir_stream_from(script.b, "a", &options.first);
        script_refuses("set it to the size of the struct");
    }
}

static void records_of_a_later_caller_lie_further_apart(void **state) {
    (void)state;
    struct {
        weir_record first;
        int64_t added;
    } records[] = {{script_record("a:1@1"), 0}, {script_record("b:2@2"), 0}};
    records[0].first.struct_size = records[1].first.struct_size = sizeof *records;
    weir_stream_to(script.b, script.in, "out", NULL);
    assert_int_equal(weir_driver_push(script_driver(), &records->first, 2, NULL), WEIR_OK);
    assert_string_equal(script_said(), "a:1@1 b:2@2");
    records->first.struct_size = WEIR_FIRST_RECORD_SIZE - 8;
    assert_int_equal(weir_driver_push(script.driver, &records->first, 1, NULL), WEIR_INVALID);
}

static void the_library_has_the_version_of_its_headers(void **state) {
    (void)state;
    char version[32];
    (void)snprintf(version, sizeof version, "%d.%d.%d", WEIR_VERSION_MAJOR, WEIR_VERSION_MINOR,
                   WEIR_VERSION_PATCH);
    assert_string_equal(weir_version(), version);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(a_later_callers_options_pass_only_if_unused),
        SCRIPT_TEST(a_later_library_extends_options_with_zeros),
        SCRIPT_TEST(a_size_that_no_release_had_is_refused),
        SCRIPT_TEST(records_of_a_later_caller_lie_further_apart),
        SCRIPT_TEST(the_library_has_the_version_of_its_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
