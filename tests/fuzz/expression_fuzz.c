/* Compiles and evaluates expressions, which also reaches date patterns, zones and casts. A flat
 * program must then give what the evaluator gives. */
#include "unit/sql/flat_agreement.h"

#include <stdlib.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static calculator calc;
    const weir_ast *ast = calculator_parse(&calc, weir_bytes_of(data, size));
    const weir_expr *expr = ast ? weir_expr_compile(&calc.compiler, ast) : NULL;
    if (expr) {
        calculator_show(&calc, weir_expr_type(expr), weir_expr_value(expr, &calc.eval), true);
        flat_comparison both = {.exprs = {expr}, .count = 1};
        flat_comparison_compile(&calc, &both);
        if (!flat_comparison_holds(&calc, &both)) abort();
    }
    calculator_release(&calc);
    return 0;
}
