/* The table of SQL functions. The compiler checks calls against it, and docs/functions.md is
 * printed from it. A name has one row for each form that it takes, and the first row that fits a
 * call is chosen. To add a function, add a row to the file for its family, such as string.c.
 *
 * Parameters are written "TYPE name, TYPE name". A name that ends in "..." takes any number of
 * arguments. Beside SQL's own types there are:
 *   T, K     any type, the same wherever the letter appears
 *   S        the same, but not an ARRAY, a MAP or a STRUCT
 *   TEXT     the same, but a STRING or BYTES
 *   DECIMAL  the same, but a DECIMAL
 *   ANY      any type
 *   UNIT     a word such as SECONDS; its value is in milliseconds */
#ifndef WEIR_SQL_FUNCTIONS_FUNCTION_H
#define WEIR_SQL_FUNCTIONS_FUNCTION_H
#include "sql/eval/node.h"

typedef struct weir_function weir_function;

/* One call of a scalar function. */
typedef struct weir_call {
    const weir_expr *expr;
    weir_eval *eval;
    weir_scratch *scratch;
    const weir_value *args;
    size_t count;
    int variant; /* its row's */
} weir_call;

struct weir_function {
    const char *name;
    const char *parameters;
    const char *result;
    /* Scalar functions. `*out` starts null. False if it fails. */
    bool (*call)(const weir_call *call, weir_value *out);
    const char *summary; /* for the reference; a later form of a name may have none */
    int variant;         /* when rows share a `call`, this tells it which row it serves */
    bool takes_nulls;    /* default: a null argument gives null, without a call */
    bool varies;         /* the same arguments may give another result */
    /* Optional: checks a call whose arguments have their parameters' types, and may set its type.
     * `given` are the arguments before they were converted. */
    bool (*bind)(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given);
    const struct weir_fold *fold; /* aggregates have this; table functions have neither */
};

/* Each ends with a row that has no name. */
extern const weir_function weir_general_functions[], weir_number_functions[],
    weir_string_functions[], weir_regex_functions[], weir_encoding_functions[],
    weir_collection_functions[], weir_time_functions[], weir_summing_functions[],
    weir_collecting_functions[], weir_distinct_functions[], weir_table_functions[];

/* Goes through the built-in functions and then a program's own. Start it as {.own = functions}. */
typedef struct weir_function_cursor {
    const weir_sql_functions *own;
    size_t family, row;
} weir_function_cursor;
/* The next row of this name, in any case, or of any name if it is NULL. NULL after the last. */
const weir_function *weir_function_next(weir_function_cursor *cursor, const char *name);
/* Adds docs/functions.md. */
void weir_function_reference_print(weir_text *out);

/* Row `index` of a program's own functions, or NULL. */
const weir_function *weir_sql_functions_row(const weir_sql_functions *functions, size_t index);
/* Adds a reference, which weir_sql_functions_free ends. It passes NULL on. */
weir_sql_functions *weir_sql_functions_keep(weir_sql_functions *functions);

/* Chooses the form of a call, converts its arguments, and sets its `type` and its row as `data`. */
bool weir_call_resolve(weir_compiler *compiler, weir_expr *node, weir_function_kind kind);

static inline const weir_type *weir_call_type(const weir_call *call, size_t argument) {
    return call->expr->args[argument]->type;
}

static inline bool weir_give_text(weir_value *out, const weir_text *text) {
    *out = weir_bytes_value(weir_text_bytes(text));
    return !text->failed;
}

static inline bool weir_give_array(const weir_call *call, const weir_values *items,
                                   weir_value *out) {
    return weir_array_make(call->scratch, call->expr->type, items->items, items->count, out);
}

/* Makes `*best` the larger (`sign` 1) or smaller (-1) of itself and `value`. Nulls lose. */
static inline void weir_keep_extreme(const weir_type *type, int sign, const weir_value *value,
                                     weir_value *best) {
    if (!value->is_null && (best->is_null || weir_value_compare(type, value, best) * sign > 0))
        *best = *value;
}

#endif
