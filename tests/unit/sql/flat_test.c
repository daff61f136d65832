/* Flat programs and projections must give what the evaluator gives, on random expressions and rows.
 */
#include "unit/format/checks.h"
#include "unit/sql/flat_agreement.h"

#define PICK(seed, list) ((list)[sample_bits(seed) % WEIR_COUNT(list)])

static calculator calc;

/* In a form, # stands for a number, ? for a condition and $ for a string. */
static const char *const numbers[] = {"i",
                                      "l",
                                      "i",
                                      "l",
                                      "d",
                                      "n",
                                      "rowtime",
                                      "0",
                                      "1",
                                      "-1",
                                      "3",
                                      "2147483647",
                                      "9223372036854775807",
                                      "0.5",
                                      "2e0",
                                      "CAST(NULL AS INT)",
                                      "CAST(i AS BIGINT)",
                                      "a[1]"};
static const char *const number_forms[] = {
    "(# + #)", "(# - #)", "(# * #)", "(# / #)",        "(# % #)",
    "(- #)",   "ABS(#)",  "LEN($)",  "CAST(# AS INT)", "CASE WHEN ? THEN # ELSE # END"};
static const char *const strings[] = {
    "s", "s", "''", "'a'", "'Zz'", "'null'", "CAST(NULL AS STRING)", "p->tags[1]"};
static const char *const string_forms[] = {"($ + $)", "UCASE($)", "CAST(# AS STRING)", "s"};
static const char *const conditions[] = {"b",
                                         "b",
                                         "TRUE",
                                         "FALSE",
                                         "CAST(NULL AS BOOLEAN)",
                                         "(day < ts)",
                                         "(clock >= clock)",
                                         "(raw = raw)",
                                         "(a <> a)",
                                         "(ts > '1970-01-02')"};
static const char *const condition_forms[] = {"(# = #)",
                                              "(# <> #)",
                                              "(# < #)",
                                              "(# <= #)",
                                              "(# > #)",
                                              "(# >= #)",
                                              "($ = $)",
                                              "($ <> $)",
                                              "($ < $)",
                                              "(? = ?)",
                                              "(? AND ?)",
                                              "(? OR ?)",
                                              "(? AND ? AND ?)",
                                              "(? OR ? OR ?)",
                                              "(NOT ?)",
                                              "(# IS NULL)",
                                              "($ IS NOT NULL)",
                                              "(? IS NULL)",
                                              "(# BETWEEN # AND #)",
                                              "(# IS DISTINCT FROM #)",
                                              "($ LIKE 'a%')"};

static void expand(weir_text *out, const char *form, int depth, uint64_t *seed) {
    for (; *form; form++) {
        bool is_leaf = depth == 0 || sample_bits(seed) % 4 == 0;
        const char *part = NULL;
        if (*form == '#') part = is_leaf ? PICK(seed, numbers) : PICK(seed, number_forms);
        if (*form == '$') part = is_leaf ? PICK(seed, strings) : PICK(seed, string_forms);
        if (*form == '?') part = is_leaf ? PICK(seed, conditions) : PICK(seed, condition_forms);
        if (part)
            expand(out, part, depth - 1, seed);
        else
            weir_text_add_byte(out, *form);
    }
}

/* Rows of the sample columns. Some have small numbers, and some are null, cut short or damaged. */
static weir_bytes random_row(weir_scratch *scratch, uint64_t *seed) {
    weir_value values[MOST_COMPARED];
    weir_value row;
    for (size_t i = 0; i < calc.columns->field_count; i++) {
        const weir_type *type = calc.columns->fields[i].type;
        values[i] = sample_value(scratch, type, seed);
        if ((type->kind == WEIR_TYPE_INT || type->kind == WEIR_TYPE_BIGINT) &&
            sample_bits(seed) % 2)
            values[i].integer %= 4;
    }
    assert_true(weir_struct_make(scratch, calc.columns, values, &row));
    switch (sample_bits(seed) % 16) {
    case 0: return WEIR_NULL;
    case 1: return weir_bytes_of(row.bytes.data, sample_bits(seed) % row.bytes.size);
    case 2: ((uint8_t *)row.bytes.data)[calc.columns->fields[0].place] = 0; return row.bytes;
    default: return row.bytes;
    }
}

/* `list` is the arguments of a call, which is parsed but not compiled. Returns a bit for each
 * status with which a row ended. */
static unsigned check_list(weir_bytes list, uint64_t *seed) {
    const weir_ast *call = calculator_parse(&calc, list);
    if (!call) fail_msg("%s", calc.cx.diag.error);
    flat_comparison both = {.count = call->arg_count};
    for (size_t i = 0; i < both.count; i++)
        if (!(both.exprs[i] = weir_expr_compile(&calc.compiler, call->args[i])))
            fail_msg("%s", calc.cx.diag.error);
    flat_comparison_compile(&calc, &both);
    weir_scratch scratch = {0};
    unsigned outcomes = 0;
    for (int i = 0; i < 20; i++) {
        calc.eval.inputs[0].row = random_row(&scratch, seed);
        if (!flat_comparison_holds(&calc, &both)) fail_msg("%.*s", (int)list.size, list.data);
        outcomes |= calc.eval.failure == WEIR_OK ? 1 : calc.eval.failure == WEIR_FAILED ? 2 : 4;
    }
    weir_pool_release(&scratch.pool);
    return outcomes;
}

TEST(random_expressions_give_the_same_values_warnings_and_rejects) {
    static const char *const lists[] = {"f(?)", "f(?)", "f(#)", "f($, l, #, raw, ?, s)"};
    weir_scratch scratch = {0};
    unsigned outcomes = 0;
    for (uint64_t round = 0; round < 3000; round++) {
        uint64_t seed = round;
        weir_scratch_reset(&scratch);
        weir_text list = weir_text_on(&scratch);
        expand(&list, PICK(&seed, lists), 1 + (int)(round % 4), &seed);
        outcomes |= check_list(weir_text_bytes(&list), &seed);
    }
    assert_int_equal(outcomes, 7);
    weir_pool_release(&scratch.pool);
}

TEST(columns_of_every_type_are_copied) {
    for (uint64_t seed = 0, round = 0; round < 20; round++)
        check_list(
            weir_bytes_text(
                "f(p, m, a, raw, ts, clock, day, d, n, l, i, b, s, s, CAST(i AS BIGINT), rowtime)"),
            &seed);
}

TEST(a_very_large_expression_is_left_to_the_evaluator) {
    weir_scratch scratch = {0};
    weir_text list = weir_text_on(&scratch);
    weir_text_add_string(&list, "f(b");
    for (int i = 0; i < 100; i++) weir_text_add_string(&list, " OR i = l");
    weir_text_add_byte(&list, ')');
    check_list(weir_text_bytes(&list), &(uint64_t){1});
    weir_pool_release(&scratch.pool);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_expressions_give_the_same_values_warnings_and_rejects),
        cmocka_unit_test(columns_of_every_type_are_copied),
        cmocka_unit_test(a_very_large_expression_is_left_to_the_evaluator)};
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    calculator_release(&calc);
    return failures;
}
