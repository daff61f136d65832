#include "unit/format/checks.h"
#include "unit/sql/calculator.h"

#include <stdlib.h>

static calculator calc;
static const weir_aggregates *aggregates;

/* The call is compiled between two others, whose parts of the state it must leave alone. */
static bool compile(weir_bytes call, bool subtracts) {
    char sql[200];
    (void)snprintf(sql, sizeof sql, "ARRAY[COLLECT_LIST(b), %.*s, COUNT(*)]", (int)call.size,
                   call.data);
    const weir_ast *list = calculator_parse(&calc, weir_bytes_text(sql));
    aggregates =
        weir_aggregates_compile(&calc.compiler, (const weir_ast *const *)list->args, 3, subtracts);
    return aggregates != NULL;
}

static weir_buf *new_state(void) {
    weir_buf *state = weir_buf_new();
    assert_int_equal(weir_aggregates_initial(aggregates, state), WEIR_OK);
    return state;
}

static void merge_into(weir_buf *state, weir_buf *other) {
    assert_int_equal(weir_aggregates_merge(aggregates, &calc.eval, content_of(other), state),
                     WEIR_OK);
    weir_buf_free(other);
}

static const char *result_of(weir_buf *state) {
    const weir_value *results = weir_aggregates_results(aggregates, &calc.eval, content_of(state));
    assert_non_null(results);
    assert_int_equal(weir_array_items(weir_aggregates_type(aggregates, 0), results[0].bytes).count,
                     results[2].integer);
    const char *shown =
        calculator_show(&calc, weir_aggregates_type(aggregates, 1), results[1], false);
    weir_buf_free(state);
    return shown;
}

/* "CALL: steps". A step is a value for I, D, N and S, or ~ and a value to subtract. A bar turns to
 * the other of two sessions, which are merged at the end. */
static const char *folded(const char *script) {
    const char *at = strchr(script, ':');
    if (!compile(weir_bytes_of(script, (size_t)(at++ - script)), strchr(script, '~')))
        return calculator_failure(&calc, "refused", calc.cx.diag.error);
    weir_buf *sessions[] = {new_state(), new_state()};
    char step[32];
    for (int size = 0, session = 0; sscanf(at, "%31s%n", step, &size) == 1; at += size) {
        session ^= *step == '|';
        if (*step == '|') continue;
        char json[200];
        const char *v = step + (*step == '~');
        (void)snprintf(json, sizeof json, "{\"i\":%s,\"d\":%s,\"n\":%s,\"s\":%s}",
                       strchr(v, '.') ? "null" : v, v, v, v);
        calculator_load(&calc, json);
        calc.eval.offset++;
        assert_int_equal((*step == '~' ? weir_aggregates_subtract : weir_aggregates_add)(
                             aggregates, &calc.eval, sessions[session]),
                         WEIR_OK);
    }
    merge_into(sessions[0], sessions[1]);
    return result_of(sessions[0]);
}

static weir_buf *count_range(int64_t from, int64_t to) {
    static weir_value each;
    weir_buf *state = new_state();
    calc.eval.inputs[1].values = &each;
    for (each.integer = from; each.integer < to; each.integer++)
        assert_int_equal(weir_aggregates_add(aggregates, &calc.eval, state), WEIR_OK);
    return state;
}

TEST(sums_add_subtract_and_merge) {
    CHECK(folded, {"COUNT(*): 1 null | 3 ~3 4", "3"}, {"COUNT(i): 1 null ~null | 3", "2"},
          {"SUM(i): null", "0"}, {"SUM(i): 2147483647 -2 | 2", "2147483647"},
          {"SUM(CAST(i AS BIGINT)): 2147483647 | 2 -5 ~-5", "2147483649"},
          {"SUM(n): 0.1 0.2 | 1.25", "1.5500"}, {"SUM(d): 0.1 0.2 ~0.1 ~0.2", "0.0"},
          {"AVG(i): 2147483647 2147483647 null | 1", "1.431655765E9"},
          {"AVG(n): 1.5 9 ~9 2", "1.75"}, {"AVG(d): null", "null"}, {"STDDEV_SAMPLE(i): 5", "0.0"},
          {"STDDEV_SAMPLE(i): 1 3 | 5", "2.0"}, {"STDDEV_SAMPLE(d): 2 4 6 12 ~12", "2.0"},
          {"SUM(s): 1", "!does not accept parameters (STRING)"});
}

TEST(ranks_keep_the_best) {
    CHECK(folded, {"MAX(s): 9 null 100 | 10", "'9'"}, {"MIN(n): null", "null"},
          {"MIN(d): 3 -1 | 2", "-1.0"}, {"TOPK(i, 3): 1 5 null 2 | 5 3", "[5,5,3]"},
          {"TOPKDISTINCT(s, 2): 5 1 5 | 5 300", "['5','300']"},
          {"TOPK(CAST(d AS INT), d, 2): 1.5 2.25 1.75 2.5",
           "[{'sort_col':2,'col0':2.25},{'sort_col':2,'col0':2.5}]"},
          {"TOPK(i, i): 1", "!parameter 2 of TOPK must be a literal constant"},
          {"TOPK(i, 0): 1", "!of 1 or more"},
          {"MAX(i): 1 ~1", "!MAX cannot be applied to a table source"});
}

TEST(offsets_order_values_across_sessions) {
    CHECK(folded, {"LATEST_BY_OFFSET(s): 1 22 null", "'22'"},
          {"LATEST_BY_OFFSET(s, FALSE): 1 null", "null"},
          {"LATEST_BY_OFFSET(i, 3): 1 | 2 3 | 4 null", "[2,3,4]"},
          {"LATEST_BY_OFFSET(i): | 1 | 2", "2"}, {"EARLIEST_BY_OFFSET(i): null | 1 | 2", "1"},
          {"EARLIEST_BY_OFFSET(i, 3, FALSE): null | 1 | 2 3", "[null,1,2]"},
          {"EARLIEST_BY_OFFSET(i > 1): 2 1", "true"});
}

TEST(collections_keep_their_order) {
    CHECK(folded, {"COLLECT_LIST(s): 1 22 null 1 ~1 | 3", "['1','22',null,'3']"},
          {"COLLECT_SET(ARRAY[i]): 2 1 2 | 1 null", "[[2],[1],[null]]"},
          {"HISTOGRAM(s): 1 2 1 3 ~2 | 1 null", "{'1':3,'3':1,'null':1}"});
}

TEST(damaged_state_is_a_failure) {
    assert_true(compile(weir_bytes_text("MAX(s)"), false));
    weir_buf *whole = count_range(0, 2);
    for (size_t size = 0; size < weir_buf_size(whole); size++) {
        weir_buf *cut = weir_buf_new();
        weir_buf_append(cut, weir_buf_data(whole), size);
        assert_null(weir_aggregates_results(aggregates, &calc.eval, content_of(cut)));
        assert_int_equal(weir_aggregates_add(aggregates, &calc.eval, cut), WEIR_FAILED);
        weir_buf_free(cut);
    }
    weir_buf_free(whole);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(sums_add_subtract_and_merge),
                                       cmocka_unit_test(ranks_keep_the_best),
                                       cmocka_unit_test(offsets_order_values_across_sessions),
                                       cmocka_unit_test(collections_keep_their_order),
                                       cmocka_unit_test(damaged_state_is_a_failure)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
