/* Checks a query's joins before any step is added: which streams and tables may be joined, and on
 * what. It also works out which columns name the result's key. */
#include "sql/plan/query.h"

typedef struct checker {
    weir_query_plan *q;
    weir_sql_context *cx;
    weir_ast **equal; /* expressions that the joins so far have made equal to the key */
    size_t equal_count;
    weir_ast *key; /* the value of the key so far, if it has a single part */
} checker;

static bool is_among(weir_ast *const *list, size_t count, const weir_ast *ast) {
    for (size_t i = 0; i < count; i++)
        if (weir_ast_equal(list[i], ast)) return true;
    return false;
}

/* NULL unless the source's key is one column. */
static weir_ast *sole_key(weir_query_plan *q, size_t index) {
    const weir_query_source *source = &q->sources[index];
    if (weir_key_size(&source->relation->key) != 1) return NULL;
    return weir_query_ref(q, source->first_term + source->relation->key_columns[0],
                          q->syntax->span);
}

/* A bit for each source that `ast` reads. */
static uint64_t sources_of(const weir_query_plan *q, const weir_ast *ast) {
    const weir_term *term = weir_query_term(q, ast);
    uint64_t bits = term ? (uint64_t)1 << term->source : 0;
    for (size_t i = 0; i < ast->arg_count; i++) bits |= sources_of(q, ast->args[i]);
    return bits;
}

static size_t source_of(const checker *c, const weir_ast *side) {
    uint64_t bits = sources_of(c->q, side);
    if (!bits || bits & (bits - 1))
        weir_refuse(
            c->cx, side->span, "other conditions go in WHERE",
            "each side of a join's comparison must read exactly one source, but %s reads %s",
            weir_ast_text(c->cx, side), bits ? "several" : "none");
    return (size_t)__builtin_ctzll(bits);
}

static void resolve_condition(const checker *c, size_t index) {
    weir_query_source *join = &c->q->sources[index];
    weir_ast *on = weir_query_resolve(c->q, c->q->syntax->from[index].on, WEIR_CLAUSE_ON);
    if (on->kind == WEIR_AST_AND)
        weir_refuse(c->cx, on->span,
                    "move the others to WHERE, or compare one STRUCT(...) of all the columns",
                    "a join takes one condition, not several");
    if (on->kind != WEIR_AST_EQUAL)
        weir_refuse(c->cx, on->span, "other conditions go in WHERE",
                    "a join's condition must be an equality");
    size_t first = source_of(c, on->args[0]);
    size_t second = source_of(c, on->args[1]);
    if (first == second)
        weir_refuse(c->cx, on->span, NULL,
                    "the two sides of a join must read different sources, but both read %s",
                    c->q->sources[first].alias);
    if ((first > second ? first : second) != index)
        weir_refuse(c->cx, on->span, NULL, "this join must compare %s with a source before it",
                    join->alias);
    join->left = on->args[first > second];
    join->right = on->args[first < second];
}

static void check_timing(const checker *c, size_t index) {
    const weir_from_item *item = &c->q->syntax->from[index];
    const weir_relation *right = c->q->sources[index].relation;
    bool looks_up = right->info.is_table && !c->q->is_table;
    if (!right->info.is_table && !item->before.given)
        weir_refuse(c->cx, item->span, "say how far apart they may lie, as in WITHIN 1 HOUR",
                    "a join of two streams needs a WITHIN clause");
    if (right->info.is_table && item->before.given)
        weir_refuse(c->cx, item->before.span,
                    looks_up ? "to wait for a row that comes late, write WAIT" : NULL,
                    "WITHIN is only for a join of two streams");
    if (item->wait.given && !looks_up)
        weir_refuse(c->cx, item->wait.span, NULL, "WAIT is only for a join of a stream to a table");
    if (item->wait.given && item->grace.given)
        weir_refuse(c->cx, item->wait.span, NULL, "a join has either WAIT or GRACE PERIOD");
    if ((item->wait.given || item->grace.given) && right->source.global)
        weir_refuse(c->cx, item->span, "leave out either the WAIT or GRACE PERIOD, or GLOBAL=true",
                    "a join cannot wait for a GLOBAL table");
    if (item->grace.given && right->info.is_table && !(looks_up && right->source.history_ms))
        weir_refuse(c->cx, item->grace.span,
                    looks_up ? "give the table a HISTORY, or write WAIT instead" : NULL,
                    "GRACE PERIOD is for two streams, or a stream and a table with HISTORY");
    if (item->grace.ms && right->info.is_table && item->grace.ms >= right->source.history_ms)
        weir_refuse(c->cx, item->grace.span, NULL,
                    "GRACE PERIOD must be shorter than the HISTORY of %s", right->info.name);
}

static void check_foreign_join(const checker *c, size_t index) {
    const weir_from_item *item = &c->q->syntax->from[index];
    if (item->join >= WEIR_SQL_JOIN_RIGHT)
        weir_refuse(c->cx, item->span, NULL, "a %s OUTER JOIN on a foreign key is not supported",
                    item->join == WEIR_SQL_JOIN_FULL ? "FULL" : "RIGHT");
    if (index > 1)
        weir_refuse(c->cx, item->on->span,
                    "make the joins before it a table of their own, with CREATE TABLE ... AS",
                    "a foreign-key join of tables must be the first join of its query");
}

static void check_kinds(const checker *c, size_t index) {
    const weir_from_item *item = &c->q->syntax->from[index];
    weir_query_source *join = &c->q->sources[index];
    const weir_relation *right = join->relation;
    if (c->q->is_table && !right->info.is_table)
        weir_refuse(c->cx, item->span, "put the stream first, in FROM",
                    "a table cannot be joined to a stream, only a stream to a table");
    if (!right->info.is_table) return;
    if (!c->q->is_table && item->join >= WEIR_SQL_JOIN_RIGHT)
        weir_refuse(c->cx, item->span, "write JOIN or LEFT JOIN",
                    "a %s OUTER JOIN of a stream to a table is not supported",
                    item->join == WEIR_SQL_JOIN_FULL ? "FULL" : "RIGHT");
    const weir_ast *key = sole_key(c->q, index);
    if (!join->right_keyed)
        weir_refuse(c->cx, join->right->span,
                    key ? weir_sql_format(c->cx, "its primary key is %s", key->text)
                        : "a key of several columns cannot be joined on; make it one STRUCT",
                    "a join to table %s must be on its primary key", right->info.name);
    join->is_foreign = c->q->is_table && !join->left_keyed;
    if (join->is_foreign) check_foreign_join(c, index);
}

static const char *window_words(const weir_relation *r) {
    if (!r->info.window) return "is not windowed";
    return r->info.window == WEIR_WINDOW_SESSION ? "has SESSION windows" : "has time windows";
}

static void check_windows(const checker *c, size_t index) {
    const weir_query_source *join = &c->q->sources[index];
    const weir_relation *left = c->q->sources[0].relation;
    const weir_relation *right = join->relation;
    weir_span at = c->q->syntax->from[index].span;
    if (!weir_same(window_words(left), window_words(right)))
        weir_refuse(c->cx, at, NULL,
                    "cannot join sources that are windowed differently: %s %s, but %s %s",
                    left->info.name, window_words(left), right->info.name, window_words(right));
    if (left->info.window &&
        (!join->left_keyed || !join->right_keyed || left->info.window_ms != right->info.window_ms))
        weir_refuse(c->cx, at, "join them on their keys, with windows of one size",
                    "windowed sources cannot be repartitioned for a join");
}

/* An INT widens to a BIGINT. Any other difference would never match, so it is refused. */
static const weir_type *unify(const checker *c, size_t index) {
    weir_query_source *join = &c->q->sources[index];
    const weir_type *left = weir_query_type(c->q, join->left);
    const weir_type *right = weir_query_type(c->q, join->right);
    if (weir_type_equal(left, right)) return left;
    bool left_is_narrow = left->kind == WEIR_TYPE_INT && right->kind == WEIR_TYPE_BIGINT;
    bool right_is_narrow = right->kind == WEIR_TYPE_INT && left->kind == WEIR_TYPE_BIGINT;
    if (left_is_narrow) return right;
    if (right_is_narrow && !join->relation->source.global) return left;
    const char *text = weir_ast_text(c->cx, join->left);
    weir_refuse(c->cx, c->q->syntax->from[index].on->span,
                weir_sql_format(c->cx, "write CAST(%s AS %s)", text, WEIR_TYPE_TEXT(right)),
                "the types of a join's keys must match, but %s is %s and %s is %s", text,
                WEIR_TYPE_TEXT(left), weir_ast_text(c->cx, join->right), WEIR_TYPE_TEXT(right));
}

static void check_partitions(const checker *c, size_t index) {
    const weir_query_source *join = &c->q->sources[index];
    const weir_relation *left = c->q->sources[0].relation;
    const weir_relation *right = join->relation;
    for (size_t i = 1; i <= index; i++)
        if (!c->q->sources[i].left_keyed) return;
    if (c->q->planner->sql->rows || !join->right_keyed || !left->is_declared ||
        !right->is_declared || right->source.global ||
        left->source.partitioner != right->source.partitioner ||
        left->source.partitioner == WEIR_PARTITIONER_ANY)
        return;
    if (left->partition_count && right->partition_count &&
        left->partition_count != right->partition_count)
        weir_refuse(c->cx, c->q->syntax->from[index].span,
                    "add PARTITIONER='any' to the WITH clause of one of them, to reshuffle it",
                    "partition counts must match for a join, but %s has %d and %s has %d",
                    left->info.name, left->partition_count, right->info.name,
                    right->partition_count);
}

static weir_ast *widened(const checker *c, weir_ast *ast, const weir_type *type) {
    return weir_type_equal(weir_query_type(c->q, ast), type) ? ast
                                                             : weir_ast_cast(c->cx, ast, type);
}

static void note_key(checker *c, size_t index, const weir_type *type) {
    weir_query_source *join = &c->q->sources[index];
    weir_join_kind kind = c->q->syntax->from[index].join;
    if (!join->left_keyed || kind == WEIR_SQL_JOIN_FULL) c->equal_count = 0;
    if (kind != WEIR_SQL_JOIN_FULL) {
        if (!join->left_keyed) c->equal[c->equal_count++] = join->left;
        c->equal[c->equal_count++] = join->right;
    }
    join->left = widened(c, join->left_keyed ? c->key : join->left, type);
    join->right = widened(c, join->right, type);
    weir_ast *value = kind == WEIR_SQL_JOIN_RIGHT ? join->right : join->left;
    if (kind == WEIR_SQL_JOIN_FULL) {
        value = weir_ast_new(c->cx, WEIR_AST_CALL, join->left->span);
        value->text = "COALESCE";
        weir_ast_add(c->cx, value, join->left);
        weir_ast_add(c->cx, value, join->right);
    }
    weir_term key = {.kind = WEIR_TERM_JOIN_KEY,
                     .source = index,
                     .name = "ROWKEY",
                     .type = type,
                     .definition = value};
    join->key_term = weir_query_add_term(c->q, key);
    c->key = weir_query_ref(c->q, join->key_term, join->left->span);
}

static void check_join(checker *c, size_t index) {
    weir_query_source *join = &c->q->sources[index];
    const weir_ast *right_key = sole_key(c->q, index);
    join->left_keyed = is_among(c->equal, c->equal_count, join->left);
    join->right_keyed = right_key && weir_ast_equal(right_key, join->right);
    check_windows(c, index);
    check_kinds(c, index);
    check_timing(c, index);
    if (c->q->is_table &&
        (join->relation->source.global || c->q->sources[0].relation->source.global))
        weir_refuse(c->cx, c->q->syntax->from[index].span, "declare the table without GLOBAL=true",
                    "a GLOBAL table can only be joined to a stream");
    const weir_type *type = unify(c, index);
    check_partitions(c, index);
    if (!join->is_foreign) {
        note_key(c, index, type);
        return;
    }
    join->left = widened(c, join->left, type);
    join->right = widened(c, join->right, type);
}

static void name_key(const checker *c) {
    weir_query_plan *q = c->q;
    weir_key_part *key = q->keys = WEIR_NEW(c->cx, weir_key_part, 1);
    q->key_count = 1;
    key->value = c->key;
    for (size_t i = 0; i < c->equal_count; i++)
        if (c->equal[i]->kind == WEIR_AST_REF)
            WEIR_APPEND(c->cx, weir_ast *, key->names, key->name_count, c->equal[i]);
    if (key->name_count) return;
    const char *name = "ROWKEY";
    for (size_t number = 1; weir_query_sources_with(q, name); number++)
        name = weir_sql_format(c->cx, "ROWKEY_%zu", number);
    weir_term *term = &q->terms[c->key->integer];
    c->key->text = term->name = term->label = q->synthetic_key = name;
    WEIR_APPEND(c->cx, weir_ast *, key->names, key->name_count, c->key);
}

void weir_query_check_joins(weir_query_plan *q) {
    checker c = {q, q->cx, WEIR_NEW(q->cx, weir_ast *, q->source_count + 1), 0, sole_key(q, 0)};
    if (c.key) c.equal[c.equal_count++] = c.key;
    for (size_t i = 1; i < q->source_count; i++) resolve_condition(&c, i);
    for (size_t i = 1; i < q->source_count; i++) check_join(&c, i);
    if (q->source_count > 1 && !q->sources[q->source_count - 1].is_foreign) name_key(&c);
}
