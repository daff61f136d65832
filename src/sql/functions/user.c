/* Lets a program add scalar functions of its own (weir/function.h). Each becomes one more row in
 * the table of functions, whose `call` converts the arguments and invokes the program's
 * callback. */
#include "sql/functions/function.h"
#include "sql/options.h"
#include "sql/scalar.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { PARAMETER_LIMIT = 16, NAME_SIZE = 64 };

typedef struct own_function {
    weir_function row; /* first, so that a call's row leads back here */
    weir_scalar_fn call;
    void *user;
    void (*release)(void *user);
    struct own_function *next;
    char name[NAME_SIZE];
    char parameters[PARAMETER_LIMIT * sizeof "TIMESTAMP a, "];
} own_function;

struct weir_sql_functions {
    atomic_size_t references;
    own_function *first;
};

weir_sql_functions *weir_sql_functions_new(void) {
    return weir_sql_functions_keep(calloc(1, sizeof(weir_sql_functions)));
}

weir_sql_functions *weir_sql_functions_keep(weir_sql_functions *functions) {
    if (functions) atomic_fetch_add(&functions->references, 1);
    return functions;
}

void weir_sql_functions_free(weir_sql_functions *functions) {
    if (!functions || atomic_fetch_sub(&functions->references, 1) > 1) return;
    while (functions->first) {
        own_function *function = functions->first;
        functions->first = function->next;
        if (function->release) function->release(function->user);
        free(function);
    }
    free(functions);
}

const weir_function *weir_sql_functions_row(const weir_sql_functions *functions, size_t index) {
    const own_function *function = functions ? functions->first : NULL;
    for (; function && index; index--) function = function->next;
    return function ? &function->row : NULL;
}

static void free_buf(void *buf) {
    weir_buf_free(buf);
}

static weir_buf *buf_for(const weir_call *call) {
    weir_memo *memo = weir_eval_memo(call->eval, call->expr, WEIR_EMPTY);
    if (!memo) return NULL;
    if (!memo->made) {
        weir_buf *buf = weir_buf_new();
        if (buf && weir_pool_defer(&memo->pool, free_buf, buf)) memo->made = buf;
    }
    if (memo->made) weir_buf_clear(memo->made);
    return memo->made;
}

static bool take_result(const weir_call *call, const weir_scalar *result, const weir_buf *buf,
                        weir_value *out) {
    int32_t kind = call->expr->type->kind;
    if (kind == WEIR_TYPE_DOUBLE) return weir_give(out, weir_real_value(result->real));
    if (kind == WEIR_TYPE_BOOLEAN) return weir_give(out, weir_integer_value(result->integer != 0));
    if (!weir_kind_is_variable(kind)) {
        *out = weir_integer_value(result->integer);
        return weir_integer_fits(kind, result->integer) ||
               weir_scratch_reject(call->scratch, "the result is out of range");
    }
    weir_bytes bytes =
        result->bytes.data ? result->bytes : weir_bytes_of(weir_buf_data(buf), weir_buf_size(buf));
    if (!bytes.data) return true;
    if (kind == WEIR_TYPE_STRING && !weir_utf8_valid(bytes))
        return weir_scratch_fail(call->scratch, "the result is not valid UTF-8");
    weir_text copy = weir_text_on(call->scratch);
    weir_text_add(&copy, bytes.data, bytes.size);
    return weir_give_text(out, &copy);
}

static bool call_own(const weir_call *call, weir_value *out) {
    const own_function *function = call->expr->data;
    weir_scalar arguments[PARAMETER_LIMIT];
    weir_scalar result = {0};
    for (size_t i = 0; i < call->count; i++)
        arguments[i] = weir_scalar_of(weir_call_type(call, i)->kind, &call->args[i]);
    weir_buf *buf = buf_for(call);
    weir_status status =
        buf ? function->call(function->user, arguments, &result, buf) : WEIR_NO_MEMORY;
    if (status == WEIR_OK) status = weir_buf_status(buf);
    if (status == WEIR_OK) return result.is_null || take_result(call, &result, buf, out);
    if (status == WEIR_NO_MEMORY) return weir_scratch_stop(call->scratch, status);
    const char *message = weir_buf_message(buf);
    return weir_scratch_fail(call->scratch, "%s", *message ? message : weir_status_name(status));
}

static bool is_allowed(int32_t kind) {
    return kind != WEIR_TYPE_NULL && weir_type_of(kind);
}

static bool is_name(const char *name) {
    size_t size = 0;
    for (; name && name[size]; size++) {
        int letter = weir_ascii_upper(name[size]);
        if ((letter < 'A' || letter > 'Z') && letter != '_' && !(size && weir_is_digit(letter)))
            return false;
    }
    return size > 0 && size < NAME_SIZE;
}

/* What is wrong with the options, or NULL. */
static const char *fault_in(const weir_sql_function_options *options) {
    if (!options->call) return "it needs a `call`";
    if (options->parameter_count > PARAMETER_LIMIT ||
        (options->parameter_count && !options->parameters))
        return "it needs a list of at most 16 `parameters`";
    bool allowed = is_allowed(options->result);
    for (size_t i = 0; i < options->parameter_count; i++)
        allowed &= is_allowed(options->parameters[i]);
    return allowed ? NULL : "its types cannot be NULL, DECIMAL, ARRAY, MAP or STRUCT";
}

static weir_status refuse(weir_error **error, const char *name, const char *why) {
    char message[256];
    (void)snprintf(message, sizeof message, "cannot add the function %.64s: %s",
                   name ? name : "(null)", why);
    return weir_error_set(error, WEIR_INVALID, NULL, message);
}

static void describe(own_function *function, const char *name,
                     const weir_sql_function_options *options) {
    for (size_t i = 0; name[i]; i++) function->name[i] = (char)weir_ascii_upper(name[i]);
    for (size_t i = 0, size = 0; i < options->parameter_count; i++)
        size += (size_t)snprintf(function->parameters + size, sizeof function->parameters - size,
                                 "%s%s %c", i ? ", " : "", weir_kind_name(options->parameters[i]),
                                 (int)('a' + i));
    function->row = (weir_function){function->name,
                                    function->parameters,
                                    weir_kind_name(options->result),
                                    call_own,
                                    .takes_nulls = options->takes_nulls,
                                    .varies = true};
    function->call = options->call;
    function->user = options->user;
    function->release = options->release;
}

static weir_status add(weir_sql_functions *functions, const char *name,
                       const weir_sql_function_options *options, weir_error **error) {
    if (!is_name(name))
        return refuse(error, name, "a name is up to 63 letters, digits and underscores");
    if (functions && atomic_load(&functions->references) > 1)
        return refuse(error, name, "a plan uses this set; add every function before weir_sql_new");
    if (fault_in(options)) return refuse(error, name, fault_in(options));
    own_function *function = functions ? calloc(1, sizeof *function) : NULL;
    if (!function)
        return weir_error_set(error, WEIR_NO_MEMORY, NULL, weir_status_name(WEIR_NO_MEMORY));
    describe(function, name, options);
    own_function **link = &functions->first;
    for (; *link; link = &(*link)->next) {
        if (strcmp((*link)->name, function->name) != 0 ||
            strcmp((*link)->parameters, function->parameters) != 0)
            continue;
        free(function);
        return refuse(error, name, "it was already added with these parameters");
    }
    *link = function;
    return WEIR_OK;
}

weir_status weir_sql_functions_add(weir_sql_functions *functions, const char *name,
                                   const weir_sql_function_options *given, weir_error **error) {
    weir_sql_function_options options;
    weir_status status = weir_sql_read_options(given, &options, sizeof options,
                                               WEIR_FIRST_SQL_FUNCTION_OPTIONS_SIZE, error);
    if (status == WEIR_OK) status = add(functions, name, &options, error);
    /* The caller's `release` must run even if the rest of the options cannot be read. */
    if (status != WEIR_OK && given &&
        given->struct_size >= offsetof(weir_sql_function_options, call) && given->release)
        given->release(given->user);
    return status;
}
