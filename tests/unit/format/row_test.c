#include "unit/format/checks.h"
#include "unit/format/samples.h"

#include "format/json.h"

#include <math.h>
#include <stdlib.h>

static weir_scratch scratch;
static weir_pool *const pool = &scratch.pool;

/* These bytes are in users' state: a change needs a new WEIR_ROW_VERSION. */
TEST(the_stored_layout_is_pinned) {
    const weir_type *list = weir_type_array(pool, PLAIN(STRING));
    const weir_type *type = ROW_OF(pool, COLUMN("I", PLAIN(INT)), COLUMN("S", PLAIN(STRING)),
                                   COLUMN("B", PLAIN(BOOLEAN)), COLUMN("A", list));
    weir_value items[] = {weir_null_value(), weir_bytes_value(weir_bytes_text("z"))};
    weir_value fields[] = {weir_integer_value(-2), weir_bytes_value(weir_bytes_text("hi")),
                           weir_null_value(), weir_null_value()};
    weir_value row;
    assert_true(weir_array_make(&scratch, list, items, 2, &fields[3]));
    assert_true(weir_struct_make(&scratch, type, fields, &row));
    const uint8_t expected[] = {1,   4, 254, 255, 255, 255, 17, 0, 0, 0, 0,  31, 0, 0, 0,  'h',
                                'i', 2, 0,   0,   0,   1,   13, 0, 0, 0, 14, 0,  0, 0, 'z'};
    assert_int_equal(row.bytes.size, sizeof expected);
    assert_memory_equal(row.bytes.data, expected, sizeof expected);
}

TEST(equal_values_have_equal_bytes) {
    const weir_type *type = weir_type_map(pool, PLAIN(INT), PLAIN(DOUBLE));
    weir_value stale = {.integer = 99, .is_null = true};
    weir_value one = weir_integer_value(1);
    weir_value two = weir_integer_value(2);
    weir_value a;
    weir_value b;
    assert_true(weir_map_make(&scratch, type, (weir_value[]){one, two},
                              (weir_value[]){weir_real_value(NAN), stale}, 2, &a));
    assert_true(weir_map_make(
        &scratch, type, (weir_value[]){two, one, two},
        (weir_value[]){weir_real_value(5), weir_real_value(-NAN), weir_null_value()}, 3, &b));
    assert_true(weir_bytes_equal(a.bytes, b.bytes));
    assert_true(isnan(weir_map_find(type, a.bytes, &one).real));
}

TEST(damaged_rows_are_read_within_their_bytes) {
    const weir_type *type = sample_columns(pool, true);
    uint64_t seed = 7;
    for (int i = 0; i < 500; i++) {
        weir_value row = sample_value(&scratch, type, &seed);
        if (row.is_null) continue;
        size_t size = 1 + sample_bits(&seed) % row.bytes.size;
        uint8_t *copy = memcpy(malloc(size), row.bytes.data, size);
        for (int k = 0; k < 4; k++) copy[sample_bits(&seed) % size] = (uint8_t)sample_bits(&seed);
        row.bytes = weir_bytes_of(copy, size);
        weir_text text = weir_text_on(&scratch);
        weir_json_print_value(&text, type, &row, WEIR_TIMES_ISO);
        assert_non_null(weir_json_parse(&scratch, weir_text_bytes(&text), NULL));
        free(copy);
    }
    assert_false(
        weir_row_fits(ROW_OF(pool, COLUMN("B", PLAIN(BOOLEAN))), weir_bytes_of("\2\0\1", 3)));
}

TEST(a_type_that_doubles_at_each_level_is_too_deep) {
    const weir_type *type = PLAIN(INT);
    for (int i = 0; i < 20; i++) type = ROW_OF(pool, COLUMN("A", type), COLUMN("B", type));
    assert_true(type->depth > WEIR_TYPE_DEPTH_LIMIT);
}

TEST(a_warm_scratch_reuses_its_memory_and_has_a_limit) {
    weir_scratch own = {0};
    size_t held[10];
    for (int round = 0; round < 10; round++) {
        weir_scratch_reset(&own);
        for (int i = 0; i < 100; i++) memset(weir_scratch_alloc(&own, 1000), 0, 1000);
        held[round] = own.pool.held;
    }
    assert_int_equal(held[9], held[1]);
    assert_null(weir_scratch_alloc(&own, WEIR_SCRATCH_SIZE_LIMIT));
    assert_int_equal(own.status, WEIR_TOO_LARGE);
    weir_pool_release(&own.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_stored_layout_is_pinned),
        cmocka_unit_test(equal_values_have_equal_bytes),
        cmocka_unit_test(damaged_rows_are_read_within_their_bytes),
        cmocka_unit_test(a_type_that_doubles_at_each_level_is_too_deep),
        cmocka_unit_test(a_warm_scratch_reuses_its_memory_and_has_a_limit)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    weir_pool_release(pool);
    return failures;
}
