/* Plans INSERT ... VALUES. The row is computed and encoded while the script is planned, so a wrong
 * value is an error in the script. */
#include "sql/plan/planner.h"
#include "sql/run/wire.h"
#include "sql/syntax/tree.h"

#include <stdlib.h>

static const size_t rowtime_column = SIZE_MAX;

static size_t column_named(weir_planner *p, const weir_relation *into, weir_name name) {
    if (weir_pseudo_find(name.text) == WEIR_PSEUDO_ROWTIME) return rowtime_column;
    int column = weir_type_find(into->info.row_type, name.text);
    if (column >= 0 && into->columns[column].role == WEIR_COLUMN_HEADER)
        weir_refuse(p->cx, name.span, NULL, "cannot insert into the header column %s", name.text);
    if (column >= 0) return (size_t)column;
    weir_nearest nearest = {.wanted = name.text};
    for (size_t i = 0; i < into->info.column_count; i++)
        weir_nearest_offer(&nearest, into->columns[i].name);
    weir_refuse_name(p->cx, name.span, &nearest, NULL, "%s has no column %s to insert into",
                     into->info.name, name.text);
}

/* The column of each value. With no list, the keys come first. */
static size_t *target_columns(weir_planner *p, const weir_statement *s, const weir_relation *into) {
    size_t key_count = weir_key_size(&into->key);
    size_t count = s->column_count ? s->column_count : key_count + into->value.columns->field_count;
    if (count != s->values.count)
        weir_refuse(p->cx, s->values.span, NULL, "expected %zu values, but found %zu", count,
                    s->values.count);
    size_t *columns = WEIR_NEW(p->cx, size_t, count);
    for (size_t i = 0; i < count && !s->column_count; i++)
        columns[i] = i < key_count ? into->key_columns[i] : into->value_columns[i - key_count];
    for (size_t i = 0; i < s->column_count; i++) {
        weir_name name = s->columns[i].name;
        columns[i] = column_named(p, into, name);
        for (size_t j = 0; j < i; j++)
            if (columns[j] == columns[i])
                weir_refuse(p->cx, name.span, NULL, "duplicate column name %s", name.text);
    }
    return columns;
}

static void refuse_columns(weir_planner *p, const weir_ast *ast) {
    if (ast->kind == WEIR_AST_COLUMN)
        weir_refuse(p->cx, ast->span, "a string is written in single quotes",
                    "VALUES cannot read a column, such as %s", ast->text);
    for (size_t i = 0; i < ast->arg_count; i++) refuse_columns(p, ast->args[i]);
}

static weir_bytes keep(weir_planner *p, const uint8_t *data, size_t size) {
    if (!data) return WEIR_NULL;
    return weir_bytes_of(weir_must(p->cx, weir_pool_text(p->cx->pool, data, size)), size);
}

/* What a statement works with outside the pool. The planner's pool releases it. */
typedef struct weir_insert_encoder {
    weir_eval eval;
    weir_sql_converter *converter;
} weir_insert_encoder;

static void release_encoder(void *thing) {
    weir_insert_encoder *encoder = thing;
    weir_eval_release(&encoder->eval);
    weir_sql_converter_free(encoder->converter);
}

static weir_insert_encoder *encoder_for(weir_planner *p, const weir_relation *into) {
    if (!p->insert_encoder) {
        weir_insert_encoder *encoder = WEIR_NEW(p->cx, weir_insert_encoder, 1);
        if (!weir_pool_defer(p->cx->pool, release_encoder, encoder)) weir_stop(p->cx);
        p->insert_encoder = encoder;
    }
    weir_insert_encoder *encoder = p->insert_encoder;
    weir_sql_converter_free(encoder->converter);
    encoder->converter = weir_sql_converter_new(&into->info);
    weir_must(p->cx, encoder->converter);
    weir_eval_begin(&encoder->eval);
    return encoder;
}

static weir_value evaluate(weir_planner *p, weir_eval *eval, const weir_ast *ast,
                           const weir_type *type) {
    refuse_columns(p, ast);
    const weir_expr *expr = weir_must(p->cx, weir_expr_compile_as(&p->compiler, ast, type));
    weir_value value = weir_expr_value(expr, eval);
    if (eval->failure == WEIR_NO_MEMORY) weir_stop(p->cx);
    if (eval->failure != WEIR_OK) weir_refuse(p->cx, ast->span, NULL, "%s", eval->cause);
    return value;
}

static void encode(weir_planner *p, const weir_statement *s, weir_insert_encoder *encoder,
                   const weir_value *values, weir_insert *made) {
    weir_sql_insert *insert = &made->info;
    const weir_type *type = insert->into->row_type;
    size_t size = weir_row_size(type, values);
    if (size > WEIR_VALUE_SIZE_LIMIT)
        weir_refuse(p->cx, s->values.span, NULL, "the row is too large");
    uint8_t *row = WEIR_NEW(p->cx, uint8_t, size);
    weir_row_store(type, values, row);
    made->row = weir_bytes_of(row, size);

    weir_record message = {.struct_size = sizeof message};
    weir_status status = weir_wire_message_of_row(encoder->converter, made->row, &message);
    if (status == WEIR_NO_MEMORY) weir_stop(p->cx);
    const char *detail = NULL;
    weir_sql_converter_fault(encoder->converter, &detail);
    if (status != WEIR_OK) weir_refuse(p->cx, s->values.span, NULL, "%s", detail);
    if (insert->into->is_table && !message.key.data)
        weir_refuse(p->cx, s->values.span, NULL, "a row of table %s needs its PRIMARY KEY",
                    insert->into->name);
    insert->key = keep(p, message.key.data, message.key.size);
    insert->value = keep(p, message.value.data, message.value.size);
}

static int compare_words(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* Names the row, so that an application writes it only once. Kafka keeps a hash of the name, so its
 * spelling is a stored format. It is made from the expressions, since their values may differ at
 * each start, and it stays the same when columns are added or reordered. */
static const char *seed_name(weir_planner *p, const weir_statement *s, const weir_relation *into,
                             const size_t *columns) {
    const char **parts = WEIR_NEW(p->cx, const char *, s->values.count);
    size_t count = 0;
    for (size_t i = 0; i < s->values.count; i++) {
        if (s->values.items[i]->kind == WEIR_AST_NULL) continue;
        const char *name =
            columns[i] == rowtime_column ? "ROWTIME" : into->columns[columns[i]].name;
        parts[count++] =
            weir_sql_format(p->cx, "%s=%s;", name, weir_ast_text(p->cx, s->values.items[i]));
    }
    qsort(parts, count, sizeof *parts, compare_words);
    weir_text text = weir_text_on(&p->cx->scratch);
    for (size_t i = 0; i < count; i++) weir_text_add_string(&text, parts[i]);
    return weir_keep_text(p->cx, &text);
}

void weir_plan_insert_values(weir_planner *p, const weir_statement *s, weir_relation *into) {
    if (into->info.window)
        weir_refuse(p->cx, s->name.span, NULL, "cannot insert values into %s, which is windowed",
                    s->name.text);
    size_t *columns = target_columns(p, s, into);
    weir_insert_encoder *encoder = encoder_for(p, into);
    weir_value *values = weir_values_new(&encoder->eval.scratch, into->info.column_count);
    if (!values) weir_stop(p->cx);
    for (size_t i = 0; i < into->info.column_count; i++) values[i] = weir_null_value();

    weir_insert insert = {
        .info = {.struct_size = sizeof insert.info, .into = &into->info, .timestamp_ms = -1}};
    for (size_t i = 0; i < s->values.count; i++) {
        const weir_ast *ast = s->values.items[i];
        if (columns[i] != rowtime_column) {
            values[columns[i]] = evaluate(p, &encoder->eval, ast, into->columns[columns[i]].type);
            continue;
        }
        weir_value time = evaluate(p, &encoder->eval, ast, weir_type_of(WEIR_TYPE_BIGINT));
        if (time.is_null || time.integer < 0)
            weir_refuse(p->cx, ast->span, NULL, "ROWTIME cannot be null or negative");
        insert.info.timestamp_ms = time.integer;
    }
    encode(p, s, encoder, values, &insert);
    if (!p->sql->rows) insert.name = seed_name(p, s, into, columns);
    WEIR_APPEND(p->cx, weir_insert, p->sql->inserts, p->sql->insert_count, insert);
    into->is_shared = true;
}
