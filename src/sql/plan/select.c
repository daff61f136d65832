/* Plans the SELECT list: it expands stars, names the result's columns, and finds which of them are
 * its key. */
#include "sql/plan/query.h"

static void add_output(weir_query_plan *q, weir_ast *ast, const char *name, weir_span at) {
    if (q->output_count == WEIR_SQL_MAX_COLUMNS)
        weir_refuse(q->cx, at, NULL, "a row may have at most %d columns", WEIR_SQL_MAX_COLUMNS);
    WEIR_APPEND(q->cx, weir_query_output, q->outputs, q->output_count,
                ((weir_query_output){ast, {.name = name, .span = at, .role = WEIR_COLUMN_VALUE}}));
}

static bool is_taken(const weir_query_plan *q, const char *name) {
    for (size_t i = 0; i < q->generated_count; i++)
        if (weir_same(q->generated_names[i], name)) return true;
    return weir_query_sources_with(q, name) > 0;
}

static const char *name_of(weir_query_plan *q, const weir_ast *ast) {
    const weir_term *term = weir_query_term(q, ast);
    if (term && term->kind == WEIR_TERM_PSEUDO && q->source_count > 1 && q->syntax->window.kind &&
        term->index >= WEIR_PSEUDO_WINDOWSTART && !q->is_select)
        return weir_sql_format(q->cx, "%s_%s", q->sources[0].alias, term->name);
    if (term) return weir_query_sources_with(q, term->name) > 1 ? term->label : term->name;
    const char *name = NULL;
    if (ast->kind == WEIR_AST_FIELD) {
        name = ast->text;
        for (size_t number = 1; is_taken(q, name); number++)
            name = weir_sql_format(q->cx, "%s_%zu", ast->text, number);
        WEIR_APPEND(q->cx, const char *, q->generated_names, q->generated_count, name);
        return name;
    }
    do name = weir_sql_format(q->cx, "KSQL_COL_%zu", q->next_column_number++);
    while (is_taken(q, name));
    return name;
}

/* ---- Stars ---- */

static bool is_new_key(const weir_query_plan *q, size_t term) {
    for (size_t i = 0; i < q->new_key_count; i++)
        if (weir_query_term(q, q->new_keys[i]) == &q->terms[term]) return true;
    return false;
}

/* A star lists its columns in several passes. This returns the pass that lists this term, or -1 if
 * none does. The order shows in DELIMITED values, so it must be ksqlDB's: keys come first in a
 * join, and last after PARTITION BY, which also turns a joined source's pseudo-columns into
 * ordinary ones. */
static int star_pass(const weir_query_plan *q, const weir_ast *star, size_t index) {
    const weir_term *term = &q->terms[index];
    bool joins = q->source_count > 1;
    bool partitions = q->syntax->partition_by.count && !(joins && star->qualifier);
    if (term->kind == WEIR_TERM_PSEUDO) {
        if (joins && partitions) return 3;
        return joins && term->index >= WEIR_PSEUDO_WINDOWSTART ? 1 : -1;
    }
    if (q->sources[term->source].relation->columns[term->index].role != WEIR_COLUMN_KEY) return 2;
    if (partitions && !is_new_key(q, index)) return 4;
    return joins ? 0 : 2;
}

static void expand_sources(weir_query_plan *q, const weir_ast *star) {
    size_t first = 0;
    size_t last = q->source_count - 1;
    if (star->qualifier)
        first = last = weir_query_source_named(q, star->qualifier, star->span);
    else if (q->synthetic_key)
        add_output(q, weir_query_ref(q, q->sources[last].key_term, star->span), q->synthetic_key,
                   star->span);
    for (const weir_query_source *source = q->sources + first; source <= q->sources + last;
         source++)
        for (int pass = 0; pass <= 4; pass++)
            for (size_t i = source->first_term; i < source->first_term + source->term_count; i++)
                if (star_pass(q, star, i) == pass)
                    add_output(q, weir_query_ref(q, i, star->span), q->terms[i].label, star->span);
}

static void expand_struct(weir_query_plan *q, const weir_ast *star) {
    weir_ast *whole = weir_query_resolve(q, star->args[0], WEIR_CLAUSE_SELECT);
    const weir_type *type = weir_query_type(q, whole);
    if (type->kind != WEIR_TYPE_STRUCT)
        weir_refuse(q->cx, star->span, NULL, "->* needs a STRUCT, but this is %s",
                    WEIR_TYPE_TEXT(type));
    for (size_t i = 0; i < type->field_count; i++) {
        weir_ast *field = weir_ast_new(q->cx, WEIR_AST_FIELD, star->span);
        field->text = type->fields[i].name;
        weir_ast_add(q->cx, field, whole);
        add_output(q, field, field->text, star->span);
    }
}

/* SIZE_MAX if no output from `first` on is `ast`. */
static size_t find_output(const weir_query_plan *q, const weir_ast *ast, size_t first) {
    for (size_t i = first; i < q->output_count; i++)
        if (weir_ast_equal(q->outputs[i].ast, ast)) return i;
    return SIZE_MAX;
}

/* A star takes in the expressions of PARTITION BY too, before all else. */
static void add_partition_keys(weir_query_plan *q) {
    size_t added = 0;
    for (size_t i = 0; i < q->new_key_count; i++) {
        weir_ast *key = q->new_keys[i];
        if (find_output(q, key, 0) != SIZE_MAX) continue;
        add_output(q, key, name_of(q, key), key->span);
        weir_query_output output = q->outputs[q->output_count - 1];
        memmove(q->outputs + added + 1, q->outputs + added,
                (q->output_count - 1 - added) * sizeof output);
        q->outputs[added++] = output;
    }
}

/* ---- Items ---- */

void weir_query_check_reserved(weir_query_plan *q) {
    for (size_t i = 0; i < q->syntax->item_count && !q->is_select; i++) {
        const weir_select_item *item = &q->syntax->items[i];
        const char *name = item->expr->text;
        if (item->expr->kind != WEIR_AST_COLUMN || weir_pseudo_find(name) < 0) continue;
        if (item->alias.text ? weir_same(item->alias.text, name) : q->source_count == 1)
            weir_refuse(
                q->cx, item->expr->span,
                weir_sql_format(q->cx, "give it another name, as in %s AS %s_COPY", name, name),
                "%s is a reserved column name, so the result cannot have such a column", name);
    }
}

static void add_item(weir_query_plan *q, const weir_select_item *item) {
    weir_ast *ast = weir_query_resolve(q, item->expr, WEIR_CLAUSE_SELECT);
    const char *name = item->alias.text ? item->alias.text : name_of(q, ast);
    int pseudo = weir_pseudo_find(name);
    const weir_term *term = weir_query_term(q, ast);
    bool is_itself = term && term->kind == WEIR_TERM_PSEUDO && (int)term->index == pseudo;
    if (pseudo >= 0 && !is_itself)
        weir_refuse(q->cx, item->alias.text ? item->alias.span : ast->span, NULL,
                    "%s is a reserved column name, so it cannot be an alias", name);
    /* The rows of a windowed table are shown with their bounds anyway. */
    bool is_windowed_table = q->is_grouped ? q->syntax->window.kind : q->is_table;
    if (pseudo >= WEIR_PSEUDO_WINDOWSTART && is_windowed_table) return;
    add_output(q, ast, name, item->alias.text ? item->alias.span : item->expr->span);
}

void weir_query_select(weir_query_plan *q) {
    bool selects_all = false;
    for (size_t i = 0; i < q->syntax->item_count; i++) {
        const weir_ast *ast = q->syntax->items[i].expr;
        if (ast->kind != WEIR_AST_STAR) {
            add_item(q, &q->syntax->items[i]);
        } else if (ast->arg_count) {
            expand_struct(q, ast);
        } else {
            expand_sources(q, ast);
            selects_all |= !ast->qualifier || q->source_count == 1;
        }
    }
    if (selects_all && q->syntax->partition_by.count) add_partition_keys(q);
}

/* ---- Keys ---- */

static _Noreturn void refuse_missing_keys(weir_query_plan *q) {
    const char *wanted = NULL;
    const char *example = NULL;
    for (const weir_key_part *key = q->keys; key < q->keys + q->key_count; key++) {
        if (key->output != SIZE_MAX) continue;
        for (size_t i = 0; i < key->name_count; i++)
            wanted = weir_list_add(q->cx, wanted, i ? " or " : " and ",
                                   weir_ast_text(q->cx, key->names[i]));
        example = weir_list_add(q->cx, example, ", ", weir_ast_text(q->cx, key->names[0]));
    }
    const char *what = "key column";
    const char *help = weir_sql_format(q->cx, "write SELECT %s, ...", example);
    if (q->new_key_count) {
        what = q->is_grouped ? "grouping expression" : "partitioning expression";
    } else if (q->source_count > 1 && !q->sources[q->source_count - 1].is_foreign) {
        what = "join key";
        if (q->synthetic_key)
            help = weir_sql_format(q->cx,
                                   "%s; no single column is this join's key, so it is called %s",
                                   help, q->synthetic_key);
    }
    weir_refuse(q->cx, q->syntax->select_span, help,
                "the SELECT list of %s must include the %s %s, which keys its records",
                q->statement->name.text, what, wanted);
}

void weir_query_match_keys(weir_query_plan *q) {
    bool complete = true;
    for (weir_key_part *key = q->keys; key < q->keys + q->key_count; key++) {
        key->output = SIZE_MAX;
        for (size_t i = 0; i < key->name_count && key->output == SIZE_MAX; i++)
            key->output = find_output(q, key->names[i], 0);
        complete &= key->output != SIZE_MAX;
        if (key->output == SIZE_MAX) continue;
        weir_query_output *output = &q->outputs[key->output];
        size_t again = find_output(q, output->ast, key->output + 1);
        if (again != SIZE_MAX && !q->is_select)
            weir_refuse(q->cx, q->outputs[again].column.span,
                        weir_sql_format(q->cx, "to copy it into the value, write AS_VALUE(%s)",
                                        weir_ast_text(q->cx, output->ast)),
                        "the SELECT list has a key column more than once: as %s and as %s",
                        output->column.name, q->outputs[again].column.name);
        output->column.role = WEIR_COLUMN_KEY;
    }
    if (!complete && !q->is_select) refuse_missing_keys(q);
    /* The missing side of an outer join has a null in its join column, but the key is there. */
    for (const weir_key_part *key = q->keys; key < q->keys + q->key_count && !q->is_select; key++) {
        q->outputs[key->output].ast = key->value;
        q->outputs[key->output].column.type = weir_query_type(q, key->value);
    }
}
