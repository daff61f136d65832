/* Goes through a script statement by statement. It handles CREATE, DROP, SET and DEFINE, and passes
 * queries to query.c and INSERT ... VALUES to values.c. */
#include "format/convert.h"
#include "sql/plan/planner.h"

#include <strings.h>

static const char *kind_of(const weir_relation *r) {
    return r->info.is_table ? "table" : "stream";
}

/* Names become parts of the names of topics and of stored state. */
static void check_name(weir_planner *p, const char *name, weir_span at) {
    enum { LONGEST = 100 };
    size_t size = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-");
    if (!size || name[size] || size > LONGEST)
        weir_refuse(p->cx, at, NULL, "this name may only have 1 to %d letters, digits, '_' or '-'",
                    LONGEST);
}

static void enter(weir_planner *p, weir_relation *r) {
    WEIR_APPEND(p->cx, weir_relation *, p->relations, p->relation_count, r);
}

static bool names_steps(const weir_planner *p, const char *name) {
    for (size_t i = 0; i < p->writer_count; i++)
        if (!p->writers[i]->is_dropped && weir_same(p->writers[i]->name, name)) return true;
    return weir_plan_find_relation(p, name) != NULL;
}

enum { MOST_NAMES = 2 * WEIR_SQL_MAX_DEFINITIONS };

/* Sets `taken[N]` if `name` is STEM_N. */
static void note_number(const char *name, const char *stem, bool *taken) {
    size_t size = strlen(stem);
    int64_t number = 0;
    if (strncmp(name, stem, size) != 0 || name[size] != '_') return;
    const char *digits = name + size + 1;
    if (*digits > '0' && weir_parse_integer(weir_bytes_text(digits), &number) &&
        number <= MOST_NAMES + 1)
        taken[number] = true;
}

/* STEM, or else the first free of STEM_2, STEM_3 and so on. */
static const char *unused_name(weir_planner *p, const char *stem) {
    if (!names_steps(p, stem)) return stem;
    bool taken[MOST_NAMES + 3] = {0};
    for (size_t i = 0; i < p->writer_count; i++)
        if (!p->writers[i]->is_dropped) note_number(p->writers[i]->name, stem, taken);
    for (size_t i = 0; i < p->relation_count; i++)
        if (weir_relation_is_current(p->relations[i]))
            note_number(p->relations[i]->info.name, stem, taken);
    int number = 2;
    while (taken[number]) number++;
    return weir_sql_format(p->cx, "%s_%d", stem, number);
}

static weir_relation *add_writer(weir_planner *p, const weir_statement *s, const weir_with *with,
                                 const char *name, weir_relation *target) {
    weir_planned_query *writer = WEIR_NEW(p->cx, weir_planned_query, 1);
    *writer = (weir_planned_query){
        .name = name, .span = s->name.span, .target = target, .defines = !target};
    if (!writer->span.script) writer->span = s->query->select_span;
    weir_plan_query(p, s, with, writer);
    WEIR_APPEND(p->cx, weir_planned_query *, p->writers, p->writer_count, writer);
    return writer->target;
}

/* ---- CREATE and DROP ---- */

/* Earlier queries go on reading a replaced stream or table, so it may only gain value columns. */
static void replace(weir_planner *p, weir_relation *old, weir_relation *fresh) {
    const char *fault = NULL;
    if (old->info.is_table != fresh->info.is_table || old->is_read_only)
        fault = weir_sql_format(p->cx, "it is a %s%s", old->is_read_only ? "SOURCE " : "",
                                kind_of(old));
    else if (fresh->is_read_only)
        fault = "it would become a read-only SOURCE";
    else if (!weir_same(old->info.topic, fresh->info.topic))
        fault = "its topic would change";
    else if (!weir_keys_alike(&old->key, &fresh->key) || old->info.window != fresh->info.window)
        fault = "its key would change";
    for (size_t i = 0; i < old->info.column_count && !fault; i++) {
        int column = weir_type_find(fresh->info.row_type, old->columns[i].name);
        if (column < 0 || !weir_type_equal(old->columns[i].type, fresh->columns[column].type))
            fault =
                weir_sql_format(p->cx, "column %s would go or change type", old->columns[i].name);
    }
    for (size_t i = 0; i < p->writer_count && !fault; i++) {
        weir_planned_query *writer = p->writers[i];
        if (writer->target != old || writer->is_dropped) continue;
        if (writer->defines)
            writer->is_dropped = true;
        else if (weir_type_equal(old->info.row_type, fresh->info.row_type))
            writer->target = fresh;
        else
            fault = "an INSERT INTO writes its old columns";
    }
    if (fault)
        weir_refuse(p->cx, fresh->span, "edit the first definition instead",
                    "cannot replace %s: %s", old->info.name, fault);
    old->successor = fresh;
    fresh->is_shared |= old->is_shared && !old->is_declared;
}

static void create(weir_planner *p, const weir_statement *s) {
    weir_with with = weir_plan_properties(p, s);
    check_name(p, s->name.text, s->name.span);
    weir_relation *old = weir_plan_find_relation(p, s->name.text);
    if (old && !s->or_replace) {
        if (s->conditional) return;
        weir_refuse(p->cx, s->name.span, "choose another name, or write CREATE OR REPLACE",
                    "there is already a %s called %s", kind_of(old), s->name.text);
    }
    weir_relation *fresh =
        s->query ? add_writer(p, s, &with, s->name.text, NULL) : weir_plan_declaration(p, s, &with);
    if (old) replace(p, old, fresh);
    enter(p, fresh);
}

static bool uses(const weir_planned_query *writer, const weir_relation *r) {
    for (size_t i = 0; i < writer->read_count; i++)
        for (const weir_relation *read = writer->reads[i]; read; read = read->successor)
            if (read == r) return true;
    return writer->target == r && !writer->defines;
}

static void drop(weir_planner *p, const weir_statement *s) {
    if (s->conditional && !weir_plan_find_relation(p, s->name.text)) return;
    weir_relation *r = weir_plan_relation_named(p, s->name);
    if (r->info.is_table != s->is_table)
        weir_refuse(p->cx, s->name.span, s->is_table ? "write DROP STREAM" : "write DROP TABLE",
                    "%s is a %s", s->name.text, kind_of(r));
    for (size_t i = 0; i < p->writer_count; i++) {
        weir_planned_query *writer = p->writers[i];
        if (!writer->is_dropped && uses(writer, r))
            weir_refuse(p->cx, s->name.span, NULL, "cannot drop %s: the query for %s uses it",
                        s->name.text, writer->target->info.name);
        if (writer->target == r) writer->is_dropped = true;
    }
    r->is_dropped = true;
}

static void change_type(weir_planner *p, const weir_statement *s) {
    weir_parser *parser = &p->parser;
    bool creates = s->kind == WEIR_STATEMENT_CREATE_TYPE;
    if (creates && !weir_syntax_named_type(parser, s->name.text)) {
        WEIR_APPEND(p->cx, weir_field, parser->types, parser->type_count,
                    ((weir_field){.name = s->name.text, .type = s->type}));
        return;
    }
    for (size_t i = 0; i < parser->type_count && !creates; i++) {
        if (!parser->types[i].type || !weir_same(parser->types[i].name, s->name.text)) continue;
        parser->types[i].type = NULL;
        return;
    }
    if (!s->conditional)
        weir_refuse(p->cx, s->name.span,
                    creates ? "choose another name, or DROP TYPE first"
                            : "write DROP TYPE IF EXISTS",
                    creates ? "there is already a type called %s" : "no type %s has been created",
                    s->name.text);
}

/* ---- INSERT, SELECT and SET ---- */

static void insert(weir_planner *p, const weir_statement *s) {
    weir_with with = weir_plan_properties(p, s);
    weir_relation *into = weir_plan_relation_named(p, s->name);
    if (into->is_read_only)
        weir_refuse(p->cx, s->name.span, NULL, "cannot insert into %s, which is a read-only SOURCE",
                    s->name.text);
    if (into->is_declared && into->time_unit && into->time_unit != WEIR_EPOCH_MILLIS &&
        weir_type_contains(into->info.row_type, WEIR_TYPE_TIMESTAMP))
        weir_refuse(p->cx, s->name.span, "declare its TIMESTAMP columns as BIGINT",
                    "cannot insert into %s: a TIMESTAMP is written in milliseconds, and its "
                    "TIMESTAMP_UNIT is another",
                    s->name.text);
    if (!s->query) {
        weir_plan_insert_values(p, s, into);
        return;
    }
    if (into->info.is_table)
        weir_refuse(p->cx, s->name.span, "write CREATE TABLE ... AS SELECT",
                    "INSERT INTO ... SELECT only writes to a stream, and %s is a table",
                    s->name.text);
    if (into->header_count)
        weir_refuse(p->cx, s->name.span, NULL, "cannot insert into %s, which has header columns",
                    s->name.text);
    const char *name = with.query_id;
    if (name) {
        weir_span at = with.given[WEIR_WITH_QUERY_ID]->span;
        check_name(p, name, at);
        name = weir_sql_format(p->cx, "%s.%s", s->name.text, name);
        if (names_steps(p, name))
            weir_refuse(p->cx, at, "give each INSERT its own", "this QUERY_ID is taken");
    } else {
        name = unused_name(
            p, weir_sql_format(p->cx, "%s.from-%s", s->name.text, s->query->from[0].source.text));
    }
    add_writer(p, s, &with, name, into);
}

static void set(weir_planner *p, const weir_statement *s) {
    weir_settings *settings = &p->settings;
    const char *name = s->name.text;
    const char *value = s->value;
    bool sets_start = value && strstr(name, "auto.offset.reset");
    if (weir_same(name, "ksql.persistence.default.format.key")) {
        settings->key_format = weir_plan_format(p, value ? value : "KAFKA", s->span);
    } else if (weir_same(name, "ksql.persistence.default.format.value")) {
        settings->value_format = value ? weir_plan_format(p, value, s->span) : NULL;
    } else if (weir_same(name, "ksql.persistence.wrap.single.values")) {
        settings->bare_single_values = value && strcasecmp(value, "false") == 0;
        if (value && !settings->bare_single_values && strcasecmp(value, "true") != 0)
            weir_refuse(p->cx, s->span, NULL, "this setting must be 'true' or 'false'");
    } else if (weir_same(name, "ksql.output.topic.name.prefix")) {
        settings->topic_prefix = value;
    } else if (sets_start && strcasecmp(value, "latest") == 0) {
        weir_diag_warn(&p->cx->diag, s->span, "this has no effect; pass --from latest");
    } else if (value && !(sets_start && strcasecmp(value, "earliest") == 0)) {
        weir_diag_warn(&p->cx->diag, s->name.span, "this setting has no effect in Weir%s",
                       strstr(name, "cache.max.bytes") ? "; to emit fewer updates, pass --coalesce"
                                                       : "");
    }
}

static void run(weir_planner *p, const weir_statement *s) {
    switch (s->kind) {
    case WEIR_STATEMENT_CREATE:
    case WEIR_STATEMENT_CREATE_AS: create(p, s); break;
    case WEIR_STATEMENT_INSERT_SELECT:
    case WEIR_STATEMENT_INSERT_VALUES: insert(p, s); break;
    case WEIR_STATEMENT_SELECT:
        enter(p, add_writer(p, s, &(weir_with){0}, unused_name(p, "RESULT"), NULL));
        break;
    case WEIR_STATEMENT_CREATE_TYPE:
    case WEIR_STATEMENT_DROP_TYPE: change_type(p, s); break;
    case WEIR_STATEMENT_DROP: drop(p, s); break;
    case WEIR_STATEMENT_DEFINE:
        weir_lexer_define(&p->lexer, (weir_variable){s->name.text, s->value, false}, s->name.span);
        break;
    case WEIR_STATEMENT_SET: set(p, s); break;
    }
    if (p->relation_count > WEIR_SQL_MAX_DEFINITIONS ||
        p->writer_count > WEIR_SQL_MAX_DEFINITIONS ||
        p->parser.type_count > WEIR_SQL_MAX_DEFINITIONS)
        weir_refuse(
            p->cx, s->span, NULL,
            "a script may have at most %d streams and tables, and as many queries and types",
            WEIR_SQL_MAX_DEFINITIONS);
}

static void take_define(weir_planner *p, const char *pair) {
    weir_sql_context *cx = p->cx;
    size_t size = strcspn(pair, "=");
    if (!size || !pair[size])
        weir_refuse(cx, (weir_span){0}, NULL, "a variable is given as NAME=VALUE");
    const char *name = weir_sql_format(cx, "%.*s", (int)size, pair);
    const char *value = pair + size + 1;
    if (!weir_utf8_valid(weir_bytes_text(value)))
        weir_refuse(cx, (weir_span){0}, NULL, "the value of variable %s is not UTF-8 text", name);
    weir_lexer_define(&p->lexer, (weir_variable){name, value, true}, (weir_span){0});
}

void weir_plan_script(weir_planner *p) {
    p->compiler = (weir_compiler){p->cx->pool, &p->cx->diag, .functions = p->options.functions};
    p->settings.key_format = weir_format_find("KAFKA");
    p->parser.cx = p->cx;
    weir_lexer_start(&p->lexer, p->cx, &p->sql->script);
    for (const char *const *pair = p->options.defines; pair && *pair; pair++) take_define(p, *pair);
    for (const weir_sql_token *tokens; (tokens = weir_lexer_statement(&p->lexer));) {
        weir_statement statement = weir_syntax_statement(&p->parser, tokens);
        run(p, &statement);
    }
    weir_plan_link(p);
}
