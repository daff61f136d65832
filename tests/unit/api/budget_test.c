/* Callbacks that take their working memory from the budget. */
#include "support/script.h"

enum { BUDGET_BYTES = 32 << 20 };

/* Says how many thirds of the budget it can have at once. */
static weir_status take_thirds(void *user, const weir_record *record, weir_buf *out) {
    (void)user, (void)record;
    weir_budget *budget = weir_buf_budget(out);
    size_t third = weir_budget_size(budget) / 3 + 1;
    void *taken[3];
    char count = '0';
    for (size_t i = 0; i < WEIR_COUNT(taken); i++)
        if ((taken[i] = weir_budget_alloc(budget, third))) count++;
    for (size_t i = 0; i < WEIR_COUNT(taken); i++) weir_budget_free(budget, taken[i], third);
    return weir_buf_append(out, &count, 1);
}

static void the_budget_limits_a_callback_and_takes_its_memory_back(void **state) {
    (void)state;
    script.options.memory_bytes = BUDGET_BYTES;
    weir_stream *counts = weir_stream_map_values(script.b, script.in, "thirds",
                                                 WEIR_OPTIONS(map_values, .value = take_thirds));
    weir_stream_to(script.b, counts, "out", NULL);
    GIVES("k:a@1 k:b@2", "k:2@1 k:2@2");
}

static void the_caller_of_a_driver_draws_on_the_same_budget(void **state) {
    (void)state;
    script.options.memory_bytes = BUDGET_BYTES;
    weir_stream *counts = weir_stream_map_values(script.b, script.in, "thirds",
                                                 WEIR_OPTIONS(map_values, .value = take_thirds));
    weir_stream_to(script.b, counts, "out", NULL);
    GIVES("k:a@1", "k:2@1");
    weir_budget *budget = weir_driver_budget(script.driver);
    void *half = weir_budget_alloc(budget, BUDGET_BYTES / 2);
    GIVES("k:b@2", "k:1@2");
    weir_budget_free(budget, half, BUDGET_BYTES / 2);
    assert_null(weir_driver_budget(NULL));
}

static void a_programs_own_buffer_has_no_limit(void **state) {
    (void)state;
    weir_buf *own = weir_buf_new();
    assert_null(weir_buf_budget(own));
    assert_int_equal(weir_budget_size(NULL), SIZE_MAX);
    void *memory = weir_budget_alloc(NULL, 100);
    assert_non_null(memory);
    weir_budget_free(NULL, memory, 100);
    weir_buf_free(own);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SCRIPT_TEST(the_budget_limits_a_callback_and_takes_its_memory_back),
        SCRIPT_TEST(the_caller_of_a_driver_draws_on_the_same_budget),
        cmocka_unit_test(a_programs_own_buffer_has_no_limit)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
