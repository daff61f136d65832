/* Once warm, Weir's own code allocates nothing for each record. Every pipeline of the simulation is
 * given 12,000 records to warm up, and its allocations are counted over the next 8,000.
 *
 * These are exempt:
 *   - One allocation in 200 records. A buffer may still outgrow its largest size so far, and state
 *     that grows takes a new slab now and then.
 *   - The threads other than the workers, whose work follows the clock and not the records.
 *   - librdkafka and RocksDB, which the simulation runs without.
 *   - The pipelines in `exemptions`, each for the reason given there. */
#include "allocator.h"
#include "trial.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    WARM_RECORDS = 12000,
    COUNTED_RECORDS = 8000,
    ALL_RECORDS = WARM_RECORDS + COUNTED_RECORDS,
    MOST_ALLOCATIONS = COUNTED_RECORDS / 200
};

static const struct {
    const char *pipeline, *reason;
} exemptions[] = {
    {"waiting-for-producer", "its input is a fixed minute of records, too few to warm up"},
    {"lookup-versioned", "it keeps every version of every row, so its state never stops growing"},
    {"crowd", "it is one burst of thousands of results, so it has no steady state"}};

static bool is_exempt(const char *name) {
    for (size_t i = 0; i < COUNT(exemptions); i++)
        if (strcmp(exemptions[i].pipeline, name) == 0) return true;
    return false;
}

/* Returns the allocations during the counted records. `on_trace` may be NULL. */
typedef uint64_t (*measure_fn)(const scenario *s, weir_event_fn on_trace);

static weir_status count_results(void *user, const weir_record *const *records, size_t count) {
    *(size_t *)user += count;
    return WEIR_OK;
}

static uint64_t allocations_in_driver(const scenario *s, weir_event_fn on_trace) {
    weir_driver *driver = NULL;
    size_t results = 0;
    assert_int_equal(
        weir_driver_new(s->builder,
                        WEIR_OPTIONS(driver, .user = &results, .on_output = count_results,
                                     .on_trace = on_trace, .partition_count = s->width),
                        &driver, NULL),
        WEIR_OK);
    weir_malloc_watch = (allocator){.watching = true};
    uint64_t cold = 0;
    for (size_t i = 0; i < ALL_RECORDS; i++) {
        weir_record record = weir_input_record(&s->inputs[i]);
        if (i == WARM_RECORDS) {
            cold = weir_malloc_watch.count;
            results = 0;
        }
        assert_int_equal(weir_driver_push(driver, &record, 1, NULL), WEIR_OK);
        if (i % 100 == 0) assert_int_equal(weir_driver_advance(driver, 500, NULL), WEIR_OK);
        if (i % 100 == 0) assert_int_equal(weir_driver_commit(driver, NULL), WEIR_OK);
    }
    weir_malloc_watch.watching = false;
    weir_driver_free(driver);
    if (results == 0) fail_msg("%s gave no results while it was measured", s->name);
    return weir_malloc_watch.count - cold;
}

static uint64_t allocations_in_workers(const scenario *s, weir_event_fn on_trace) {
    world w;
    weir_world_init(&w, s, (world_options){.watches_only_workers = true});
    for (size_t i = 0; i < w.process_count; i++) w.processes[i].options.on_trace = on_trace;
    weir_malloc_watch = (allocator){0};
    assert_true(weir_world_feed(&w, WARM_RECORDS));
    uint64_t cold = weir_malloc_watch.count;
    uint64_t commits_before = weir_sim_measure(w.sim)->commits;
    assert_true(weir_world_feed(&w, ALL_RECORDS));
    uint64_t warm = weir_malloc_watch.count - cold;
    if (weir_sim_measure(w.sim)->commits == commits_before && !s->at_least_once)
        fail_msg("%s committed nothing while it was measured", s->name);
    weir_world_release(&w);
    return warm;
}

static uint64_t allocations_of(size_t index, measure_fn measure, weir_event_fn on_trace) {
    scenario s;
    weir_scenario_make(&s, index, &weir_pipelines[index], ALL_RECORDS + 1);
    weir_scenario_trickle(&s);
    if (s.input_count <= ALL_RECORDS) fail_msg("%s has too few records to be measured", s.name);
    uint64_t count = measure(&s, on_trace);
    weir_scenario_release(&s);
    return count;
}

static void check_all(measure_fn measure) {
    size_t exempt_count = 0, failed_count = 0;
    for (size_t i = 0; i < weir_pipeline_count; i++) {
        const char *name = weir_pipelines[i].name;
        if (is_exempt(name)) {
            exempt_count++;
            continue;
        }
        uint64_t count = allocations_of(i, measure, NULL);
        if (count <= MOST_ALLOCATIONS) continue;
        print_error("%s made %d allocations in %d records once warm, and may make %d\n", name,
                    (int)count, COUNTED_RECORDS, MOST_ALLOCATIONS);
        failed_count++;
    }
    assert_int_equal(exempt_count, COUNT(exemptions));
    assert_int_equal(failed_count, 0);
}

static void a_warm_driver_allocates_nothing_per_record(void **state) {
    check_all(allocations_in_driver);
}

static void warm_workers_allocate_nothing_per_record(void **state) {
    check_all(allocations_in_workers);
}

static weir_status allocate_on_each_event(void *user, const weir_event *event) {
    void *volatile block = malloc(1);
    free(block);
    return WEIR_OK;
}

/* Without this, the tests above would also pass if nothing were counted. */
static void an_allocation_for_each_record_would_show(void **state) {
    assert_true(allocations_of(0, allocations_in_driver, allocate_on_each_event) >=
                COUNTED_RECORDS);
    assert_true(allocations_of(0, allocations_in_workers, allocate_on_each_event) >=
                COUNTED_RECORDS);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_warm_driver_allocates_nothing_per_record),
                                       cmocka_unit_test(warm_workers_allocate_nothing_per_record),
                                       cmocka_unit_test(an_allocation_for_each_record_would_show)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
