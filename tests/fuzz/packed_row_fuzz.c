/* Stored rows and aggregates may be damaged in any way. Reading them stays within their bytes. */
#include "unit/format/json_agreement.h"
#include "unit/sql/calculator.h"

#include <stdlib.h>

static const char *const reads =
    "STRUCT(a := CAST(m AS STRING), b := ARRAY_SORT(a), c := m[s]->tags[-1], d := -n * n + i / l, "
    "e := ARRAY_DISTINCT(p->tags), f := UCASE(SUBSTRING(s, 2)), g := MAP_UNION(m, m), "
    "h := FORMAT_TIMESTAMP(ts, 'yyyy w HH z', 'Europe/Paris'), i := REGEXP_SPLIT_TO_ARRAY(s, ''), "
    "j := ROUND(n, 1), k := n % 7, l := CAST(n AS DOUBLE), m := s LIKE '%a_', n := clock)";
static const char *const folds[] = {
    "SUM(n)",       "AVG(i)", "STDDEV_SAMPLE(d)", "COUNT_DISTINCT(s)",      "COLLECT_SET(p)",
    "HISTOGRAM(s)", "MIN(n)", "TOPK(s, a, 2)",    "LATEST_BY_OFFSET(i, 3)", "COUNT(*)"};

static void read_row(calculator *calc, weir_bytes row) {
    const weir_expr *expr =
        weir_expr_compile(&calc->compiler, calculator_parse(calc, weir_bytes_text(reads)));
    calc->eval.inputs[0].row = row;
    weir_value whole = weir_bytes_value(row);
    weir_text text = weir_text_on(&calc->eval.scratch);
    weir_json_print_value(&text, calc->columns, &whole, WEIR_TIMES_ISO);
    if (!weir_json_parse(&calc->eval.scratch, weir_text_bytes(&text), NULL)) abort();
    if (weir_row_fits(calc->columns, row) &&
        !json_writers_agree((weir_encoding){.columns = calc->columns}, row))
        abort();
    calculator_show(calc, weir_expr_type(expr), weir_expr_value(expr, &calc->eval), false);
}

static void read_state(calculator *calc, const char *fold, weir_bytes part) {
    const weir_ast *call = calculator_parse(calc, weir_bytes_text(fold));
    const weir_aggregates *aggregates = weir_aggregates_compile(&calc->compiler, &call, 1, false);
    weir_buf *states[] = {weir_buf_new(), weir_buf_new()};
    for (size_t i = 0; i < 2; i++) {
        weir_buf_append(states[i], part.size % 3 ? "\2" : "\1", 1); /* the version */
        weir_buf_append(states[i], &(uint32_t){(uint32_t)part.size}, 4);
        weir_buf_append(states[i], part.data, part.size);
    }
    weir_aggregates_add(aggregates, &calc->eval, states[0]);
    weir_aggregates_merge(aggregates, &calc->eval, content_of(states[1]), states[0]);
    const weir_value *result =
        weir_aggregates_results(aggregates, &calc->eval, content_of(states[0]));
    if (result) calculator_show(calc, weir_aggregates_type(aggregates, 0), *result, false);
    weir_buf_free(states[0]);
    weir_buf_free(states[1]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static calculator calc;
    if (size && data[0] / 2 < sizeof folds / sizeof *folds && data[0] % 2 == 0)
        read_state(&calc, folds[data[0] / 2], weir_bytes_of(data + 1, size - 1));
    else
        read_row(&calc, weir_bytes_of(data, size));
    calculator_release(&calc);
    return 0;
}
