/* Compiles function calls: it finds the row in the table of functions (functions/function.h) whose
 * parameters fit the arguments, and converts the arguments to match. It also runs scalar
 * functions. */
#include "sql/eval/coerce.h"
#include "sql/functions/function.h"

enum { PARAMETER_LIMIT = 32, T = 0, K, S, TEXT, DECIMAL, VARIABLES };

/* One attempt to fit a call to a row. */
typedef struct fit {
    weir_compiler *compiler;
    bool widens; /* an argument may be narrower than its parameter */
    const weir_type *bound[VARIABLES];
    const char *parameters[PARAMETER_LIMIT];
    size_t count;
    size_t repeated; /* the parameter that takes any number of arguments, or SIZE_MAX */
} fit;

static bool take_word(const char **at, const char *word) {
    size_t size = strlen(word);
    if (strncmp(*at, word, size) != 0 || ((*at)[size] >= 'A' && (*at)[size] <= 'Z')) return false;
    *at += size;
    *at += strspn(*at, "<>, ");
    return true;
}

static int take_variable(const char **at) {
    static const char *const names[VARIABLES] = {"T", "K", "S", "TEXT", "DECIMAL"};
    for (int i = 0; i < VARIABLES; i++)
        if (take_word(at, names[i])) return i;
    return -1;
}

static int32_t take_kind(const char **at) {
    for (int32_t kind = WEIR_TYPE_BOOLEAN; kind <= WEIR_TYPE_STRUCT; kind++)
        if (take_word(at, weir_kind_name(kind))) return kind;
    return WEIR_TYPE_NULL;
}

static void read_parameters(fit *attempt, const char *at) {
    attempt->repeated = SIZE_MAX;
    while (*at && attempt->count < PARAMETER_LIMIT) {
        attempt->parameters[attempt->count++] = at;
        at += strcspn(at, "abcdefghijklmnopqrstuvwxyz");
        at += strcspn(at, ",");
        if (at[-1] == '.') attempt->repeated = attempt->count - 1;
        at += strspn(at, ", ");
    }
}

static const char *parameter_of(const fit *attempt, size_t argument, size_t argument_count) {
    if (argument < attempt->repeated) return attempt->parameters[argument];
    size_t after = argument_count - argument;
    bool is_last = after < attempt->count - attempt->repeated;
    return attempt->parameters[is_last ? attempt->count - after : attempt->repeated];
}

static bool suits_variable(int variable, int32_t kind) {
    if (variable == S) return !weir_kind_is_nested(kind);
    if (variable == TEXT) return kind == WEIR_TYPE_STRING || kind == WEIR_TYPE_BYTES;
    return variable != DECIMAL || kind == WEIR_TYPE_DECIMAL;
}

/* `expr` is the argument if `type` is its whole type, else NULL. */
static bool fits_type(fit *attempt, const char **at, const weir_type *type, const weir_expr *expr) {
    if (type->kind == WEIR_TYPE_NULL || take_word(at, "ANY")) return true;
    int variable = take_variable(at);
    int32_t kind = variable < 0 ? take_kind(at) : WEIR_TYPE_NULL;
    if (weir_kind_is_nested(kind))
        return type->kind == kind && (!type->key || fits_type(attempt, at, type->key, NULL)) &&
               fits_type(attempt, at, type->item, NULL);
    const weir_type *wanted = variable < 0 ? weir_type_of(kind) : attempt->bound[variable];
    if (wanted && !attempt->widens && !weir_type_equal(wanted, type)) return false;
    if (!wanted) wanted = type;
    const weir_type *wider = expr ? weir_widen_for(attempt->compiler, wanted, expr, false)
                                  : weir_widen(attempt->compiler, wanted, type);
    if (!wider || variable < 0) return wider && wider->kind == kind;
    attempt->bound[variable] = wider;
    return suits_variable(variable, wider->kind);
}

static bool fits_row(fit *attempt, const weir_function *row, const weir_expr *node) {
    read_parameters(attempt, row->parameters);
    bool repeats = attempt->repeated != SIZE_MAX;
    if (repeats ? node->count + 1 < attempt->count : node->count != attempt->count) return false;
    for (size_t i = 0; i < node->count; i++) {
        const char *at = parameter_of(attempt, i, node->count);
        const weir_expr *arg = node->args[i];
        bool is_unit = weir_node_is(arg, WEIR_AST_UNIT);
        if (take_word(&at, "UNIT") != is_unit) return false;
        if (!is_unit && !fits_type(attempt, &at, arg->type, arg)) return false;
    }
    return true;
}

/* A variable that only nulls were given for is the NULL type. NULL when out of memory. */
static const weir_type *type_from(const fit *attempt, const char **at) {
    weir_pool *pool = attempt->compiler->pool;
    int variable = take_variable(at);
    if (variable >= 0 && attempt->bound[variable]) return attempt->bound[variable];
    if (variable >= 0) return weir_type_of(variable == TEXT ? WEIR_TYPE_STRING : WEIR_TYPE_NULL);
    int32_t kind = take_kind(at);
    if (kind == WEIR_TYPE_ARRAY) return weir_type_array(pool, type_from(attempt, at));
    if (kind != WEIR_TYPE_MAP)
        return weir_type_of(kind == WEIR_TYPE_STRUCT ? WEIR_TYPE_NULL : kind);
    const weir_type *key = type_from(attempt, at);
    return weir_type_map(pool, key, type_from(attempt, at));
}

static bool refuse_arguments(weir_compiler *compiler, const weir_expr *node, const char *why) {
    weir_scratch scratch = {0};
    weir_text types = weir_text_on(&scratch);
    for (size_t i = 0; i < node->count && i < PARAMETER_LIMIT; i++) {
        if (i) weir_text_add_string(&types, ", ");
        bool is_unit = weir_node_is(node->args[i], WEIR_AST_UNIT);
        weir_text_add_string(&types, is_unit ? "UNIT" : WEIR_TYPE_TEXT(node->args[i]->type));
    }
    weir_diag_error(compiler->diag, node->ast->span, "function %s %s (%.*s)", node->ast->text, why,
                    (int)types.size, (const char *)weir_text_bytes(&types).data);
    weir_pool_release(&scratch.pool);
    weir_function_cursor cursor = {.own = compiler->functions};
    for (const weir_function *row; (row = weir_function_next(&cursor, node->ast->text));)
        weir_diag_help(compiler->diag, "it takes %s(%s)", row->name, row->parameters);
    return false;
}

static bool apply_row(const fit *attempt, const weir_function *row, weir_expr *node) {
    weir_compiler *compiler = attempt->compiler;
    const weir_expr **args = WEIR_POOL_NEW(compiler->pool, const weir_expr *, node->count);
    const char *result = row->result;
    if (!weir_node_type(compiler, node->ast, args ? type_from(attempt, &result) : NULL))
        return false;
    for (size_t i = 0; i < node->count; i++) {
        const char *at = parameter_of(attempt, i, node->count);
        args[i] = node->args[i];
        if (take_word(&at, "ANY") || take_word(&at, "UNIT")) continue;
        const weir_type *type = weir_node_type(compiler, node->ast, type_from(attempt, &at));
        if (!type) return false;
        if (weir_type_contains(type, WEIR_TYPE_NULL))
            return refuse_arguments(compiler, node,
                                    "cannot be resolved, as NULL leaves its parameters ambiguous:");
        if (!(args[i] = weir_coerce(compiler, args[i], type))) return false;
    }
    const weir_expr **given = node->args;
    result = row->result;
    node->args = args;
    node->data = row;
    node->type = weir_node_type(compiler, node->ast, type_from(attempt, &result));
    return node->type && (!row->bind || row->bind(compiler, node, given));
}

static bool refuse_name(weir_compiler *compiler, const weir_ast *ast) {
    static const char *const foreign[][2] = {{"LOWER", "LCASE"},
                                             {"UPPER", "UCASE"},
                                             {"LENGTH", "LEN"},
                                             {"CHAR_LENGTH", "LEN"},
                                             {"SUBSTR", "SUBSTRING"},
                                             {"STRPOS", "INSTR"},
                                             {"NVL", "IFNULL"},
                                             {"CEILING", "CEIL"},
                                             {"MEAN", "AVG"},
                                             {"STDDEV", "STDDEV_SAMPLE"},
                                             {"FIRST", "EARLIEST_BY_OFFSET"},
                                             {"LAST", "LATEST_BY_OFFSET"},
                                             {"ARRAY_AGG", "COLLECT_LIST"},
                                             {"UNNEST", "EXPLODE"},
                                             {"NOW", "UNIX_TIMESTAMP"},
                                             {"TO_CHAR", "FORMAT_TIMESTAMP"},
                                             {"STRFTIME", "FORMAT_TIMESTAMP"},
                                             {"DATE_TRUNC", "FORMAT_TIMESTAMP"},
                                             {"TO_TIMESTAMP", "PARSE_TIMESTAMP"},
                                             {"TO_DATE", "PARSE_DATE"},
                                             {"TIMESTAMPTOSTRING", "FORMAT_TIMESTAMP"},
                                             {"STRINGTOTIMESTAMP", "PARSE_TIMESTAMP"}};
    weir_nearest nearest = {.wanted = ast->text};
    weir_function_cursor cursor = {.own = compiler->functions};
    for (const weir_function *row; (row = weir_function_next(&cursor, NULL));)
        weir_nearest_offer(&nearest, row->name);
    for (size_t i = 0; i < WEIR_COUNT(foreign); i++)
        if (strcmp(ast->text, foreign[i][0]) == 0) nearest.best = foreign[i][1];
    weir_diag_error(compiler->diag, ast->span, "there is no function named %s", ast->text);
    weir_diag_suggest(compiler->diag, &nearest);
    return false;
}

bool weir_call_resolve(weir_compiler *compiler, weir_expr *node, weir_function_kind kind) {
    const char *name = node->ast->text;
    weir_function_kind actual = weir_function_kind_of(compiler->functions, name);
    if (actual == WEIR_FUNCTION_UNKNOWN) return refuse_name(compiler, node->ast);
    if (actual != kind) {
        weir_diag_error(compiler->diag, node->ast->span,
                        "%s is %s function, and cannot be used here", name,
                        actual == WEIR_FUNCTION_TABLE ? "a table" : "an aggregate");
        return false;
    }
    for (int widens = 0; widens < 2; widens++) {
        weir_function_cursor cursor = {.own = compiler->functions};
        for (const weir_function *row; (row = weir_function_next(&cursor, name));) {
            fit attempt = {.compiler = compiler, .widens = widens};
            if (fits_row(&attempt, row, node)) return apply_row(&attempt, row, node);
        }
    }
    return refuse_arguments(compiler, node, "does not accept parameters");
}

static bool run_call(const weir_expr *expr, weir_eval *eval, weir_value *out) {
    const weir_function *row = expr->data;
    weir_value room[WEIR_ARGUMENT_ROOM];
    const weir_value *args = weir_expr_arguments(expr, eval, room);
    if (!args) return false;
    *out = weir_null_value();
    for (size_t i = 0; i < expr->count && !row->takes_nulls; i++)
        if (args[i].is_null) return true;
    weir_call call = {expr, eval, &eval->scratch, args, expr->count, row->variant};
    return row->call(&call, out) || weir_scratch_prefix(&eval->scratch, "%s: ", row->name);
}

const weir_expr *weir_compile_call(weir_compiler *compiler, weir_expr *node) {
    if (!weir_call_resolve(compiler, node, WEIR_FUNCTION_SCALAR)) return NULL;
    node->run = run_call;
    if (((const weir_function *)node->data)->varies) return node;
    return weir_node_finish(compiler, node, node->type, run_call);
}
