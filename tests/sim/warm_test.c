/* Once warm, Weir allocates nothing per record. A buffer may still outgrow its largest size so far,
 * and state that grows takes a slab now and then, so the bound is one in hundreds of records. */
#include "allocator.h"
#include "trial.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

enum { WARM_RECORDS = 12000, COUNTED_RECORDS = 8000, RECORDS_PER_ALLOCATION = 200 };

static weir_status discard(void *user, const weir_record *const *records, size_t count) {
    return WEIR_OK;
}

static uint64_t allocations_in_driver(const scenario *s) {
    weir_driver *driver = NULL;
    assert_int_equal(
        weir_driver_new(s->builder,
                        WEIR_OPTIONS(driver, .on_output = discard, .partition_count = s->width),
                        &driver, NULL),
        WEIR_OK);
    weir_allocator = (allocator){.watching = true};
    uint64_t cold = 0;
    for (size_t i = 0; i < WARM_RECORDS + COUNTED_RECORDS; i++) {
        weir_record record = weir_input_record(&s->inputs[i]);
        if (i == WARM_RECORDS) cold = weir_allocator.count;
        assert_int_equal(weir_driver_push(driver, &record, 1, NULL), WEIR_OK);
        if (i % 100 == 0) assert_int_equal(weir_driver_advance(driver, 500, NULL), WEIR_OK);
        if (i % 100 == 0) assert_int_equal(weir_driver_commit(driver, NULL), WEIR_OK);
    }
    weir_allocator.watching = false;
    weir_driver_free(driver);
    assert_true(cold > 0);
    return weir_allocator.count - cold;
}

static uint64_t allocations_in_workers(const scenario *s) {
    world w;
    weir_world_init(&w, s, (world_options){.watches_only_workers = true});
    weir_allocator = (allocator){0};
    assert_true(weir_world_feed(&w, WARM_RECORDS));
    uint64_t cold = weir_allocator.count;
    assert_true(weir_world_feed(&w, WARM_RECORDS + COUNTED_RECORDS));
    uint64_t warm = weir_allocator.count - cold;
    assert_true(cold > 0);
    weir_world_release(&w);
    return warm;
}

static void check_all(uint64_t (*measure)(const scenario *)) {
    bool all_quiet = true;
    for (uint64_t seed = 0; seed < weir_pipeline_count; seed++) {
        scenario s;
        weir_scenario_make(&s, seed, &weir_pipelines[seed], WARM_RECORDS + COUNTED_RECORDS + 1);
        weir_scenario_trickle(&s);
        uint64_t count =
            s.input_count > WARM_RECORDS && !s.keeps_all && !s.crowded ? measure(&s) : 0;
        if (count > COUNTED_RECORDS / RECORDS_PER_ALLOCATION) {
            printf("%s, seed %d: %d allocations\n", s.name, (int)seed, (int)count);
            all_quiet = false;
        }
        weir_scenario_release(&s);
    }
    assert_true(all_quiet);
}

static void a_warm_driver_allocates_nothing_per_record(void **state) {
    check_all(allocations_in_driver);
}

static void warm_workers_allocate_nothing_per_record(void **state) {
    check_all(allocations_in_workers);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_warm_driver_allocates_nothing_per_record),
                                       cmocka_unit_test(warm_workers_allocate_nothing_per_record)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
