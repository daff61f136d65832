/* The functions that take any type, such as COALESCE and GREATEST, and the table function
 * EXPLODE. */
#include "sql/functions/function.h"

static bool first_present(const weir_call *call, weir_value *out) {
    for (size_t i = 0; i < call->count && out->is_null; i++) *out = call->args[i];
    return true;
}

static bool null_if(const weir_call *call, weir_value *out) {
    if (!weir_value_equal(call->expr->type, &call->args[0], &call->args[1])) *out = call->args[0];
    return true;
}

static bool extreme(const weir_call *call, weir_value *out) {
    for (size_t i = 0; i < call->count; i++)
        weir_keep_extreme(call->expr->type, call->variant, &call->args[i], out);
    return true;
}

/* ksqlDB mixes kinds of numbers here only if one of them is a DOUBLE. */
static bool bind_extreme(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    int32_t kind = node->type->kind;
    for (size_t i = 0; i < node->count && kind < WEIR_TYPE_DOUBLE; i++) {
        int32_t own = given[i]->type->kind;
        if (own == kind || own == WEIR_TYPE_NULL) continue;
        weir_diag_error(
            compiler->diag, node->ast->span,
            "function %s cannot be resolved, as %s and %s leave its parameters ambiguous",
            node->ast->text, weir_kind_name(own), weir_kind_name(kind));
        weir_diag_help(compiler->diag, "CAST them to one type");
        return false;
    }
    return true;
}

const weir_function weir_general_functions[] = {
    {"AS_VALUE", "T key", "T", first_present, .summary = "A copy of a key column, for the value."},
    {"COALESCE", "T value, T more...", "T", first_present, .takes_nulls = true,
     .summary = "The first argument that is not null."},
    {"GREATEST", "S value, S more...", "S", extreme, .variant = 1, .takes_nulls = true,
     .bind = bind_extreme, .summary = "The largest argument that is not null."},
    {"IFNULL", "T value, T fallback", "T", first_present, .takes_nulls = true,
     .summary = "`value`, or `fallback` if it is null."},
    {"LEAST", "S value, S more...", "S", extreme, .variant = -1, .takes_nulls = true,
     .bind = bind_extreme, .summary = "The smallest argument that is not null."},
    {"NULLIF", "T value, T other", "T", null_if, .takes_nulls = true,
     .summary = "Null if the two are equal; otherwise `value`."},
    {0}};

const weir_function weir_table_functions[] = {
    {"EXPLODE", "ARRAY<T> array", "T",
     .summary = "One row for each item. Several in a query go side by side, and the shorter ones "
                "are padded with nulls."},
    {0}};
