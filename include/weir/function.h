/* A program's own SQL functions. */
#ifndef WEIR_FUNCTION_H
#define WEIR_FUNCTION_H
#include <weir/type.h>

/* Computes one result, which starts zeroed. A STRING or BYTES result is what it writes to `out`,
 * unless it points `result->bytes` at an argument or a constant. If it fails `out`, the expression
 * gives null and a warning is counted; a number out of range rejects the record. Several threads
 * may call it at once. */
typedef weir_status (*weir_scalar_fn)(void *user, const weir_scalar *arguments, weir_scalar *result,
                                      weir_buf *out);

/* A program's own SQL function. One name may have several, with different parameters. Types are
 * WEIR_TYPE_ values other than NULL, DECIMAL, ARRAY, MAP and STRUCT. */
typedef struct weir_sql_function_options {
    size_t struct_size;
    void *user;
    /* Called exactly once with `user`, after its last use, even if adding the function failed. */
    void (*release)(void *user);
    weir_scalar_fn call;
    const int32_t *parameters;
    size_t parameter_count;
    int32_t result;
    int32_t takes_nulls; /* default: a null argument gives null, without a call */
} weir_sql_function_options;

/* A set of functions, for weir_sql_options. It cannot change while a plan uses it. */
typedef struct weir_sql_functions weir_sql_functions;

/* NULL when out of memory. */
WEIR_API weir_sql_functions *weir_sql_functions_new(void);
/* Plans keep what they need of the set. */
WEIR_API void weir_sql_functions_free(weir_sql_functions *functions);
/* `name` is in any letter case, and hides any built-in function of that name. */
WEIR_API weir_status weir_sql_functions_add(weir_sql_functions *functions, const char *name,
                                            const weir_sql_function_options *options,
                                            weir_error **error);
#endif
