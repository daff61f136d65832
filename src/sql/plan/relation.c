/* Makes a relation, which is a stream or a table, from its columns and its WITH clause. It settles
 * the relation's formats, its topic and its timestamp column. */
#include "sql/plan/planner.h"

static const char *const pseudo_names[WEIR_PSEUDO_COUNT] = {"ROWTIME", "ROWPARTITION", "ROWOFFSET",
                                                            "WINDOWSTART", "WINDOWEND"};

int weir_pseudo_find(const char *name) {
    for (int i = 0; i < WEIR_PSEUDO_COUNT; i++)
        if (weir_same(name, pseudo_names[i])) return i;
    return -1;
}

const char *weir_pseudo_name(int pseudo) {
    return pseudo_names[pseudo];
}

/* ---- Formats ---- */

static const weir_type *key_type(weir_planner *p, const weir_field *parts, size_t count,
                                 weir_span at) {
    for (size_t i = 0; i < count; i++)
        if (weir_type_contains(parts[i].type, WEIR_TYPE_MAP))
            weir_refuse(p->cx, at, "equal maps can be written in different ways",
                        "a key cannot hold a MAP, but %s is %s", parts[i].name,
                        WEIR_TYPE_TEXT(parts[i].type));
    return weir_checked_type(p->cx, weir_type_struct(p->cx->pool, parts, count), at);
}

static bool fits(weir_planner *p, const weir_encoding *encoding) {
    if (weir_encoding_check(encoding, &p->cx->scratch)) return true;
    if (p->cx->scratch.status == WEIR_NO_MEMORY) weir_stop(p->cx);
    return false;
}

static void switch_to_json(weir_encoding *encoding) {
    encoding->format = weir_format_find("JSON");
    encoding->delimiter = 0;
}

weir_encoding weir_plan_key_encoding(weir_planner *p, const weir_encoding *preferred,
                                     const weir_field *parts, size_t count, weir_span at) {
    weir_encoding key = *preferred;
    key.columns = key_type(p, parts, count, at);
    key.bare = count == 1;
    if (!fits(p, &key)) switch_to_json(&key);
    return key;
}

/* `inherited` is NULL for a declared source. */
static weir_encoding choose(weir_format_choice choice, const weir_encoding *inherited,
                            const weir_format *standard) {
    weir_encoding encoding = {.format = choice.format, .delimiter = choice.delimiter};
    if (!encoding.format) encoding.format = inherited ? inherited->format : standard;
    if (!encoding.delimiter && inherited && inherited->format == encoding.format)
        encoding.delimiter = inherited->delimiter;
    if (encoding.delimiter == ',') encoding.delimiter = 0;
    return encoding;
}

/* Where no topic is written, a format that the statement did not ask for gives way to JSON. */
static void check_encoding(weir_planner *p, const weir_relation_draft *draft, bool is_key,
                           weir_encoding *encoding) {
    weir_format_choice choice = is_key ? draft->with->key : draft->with->value;
    const char *side = is_key ? "KEY" : "VALUE";
    weir_span at = choice.format ? choice.span : draft->name.span;
    if (choice.delimiter && encoding->format != weir_format_find("DELIMITED"))
        weir_refuse(p->cx, at, "a delimiter is only for DELIMITED",
                    "%s does not support %s_DELIMITER", weir_format_name(encoding->format), side);
    if (fits(p, encoding)) return;
    if (!choice.format && (p->sql->rows || draft->is_select)) {
        switch_to_json(encoding);
        if (fits(p, encoding)) return;
    }
    const char *cause = weir_sql_format(p->cx, "%s", p->cx->scratch.message);
    switch_to_json(encoding);
    weir_refuse(p->cx, at,
                fits(p, encoding) ? weir_sql_format(p->cx, "write WITH (%s_FORMAT='JSON')", side)
                                  : NULL,
                "the %s of %s does not fit its format: %s", is_key ? "key" : "value",
                draft->name.text, cause);
}

static void settle_key(weir_planner *p, const weir_relation_draft *draft, weir_relation *r) {
    const weir_encoding *inherited = draft->leftmost ? &draft->leftmost->key : NULL;
    if (inherited && draft->key_count && inherited->format == weir_format_find("NONE"))
        inherited = NULL;
    r->key = choose(draft->with->key, inherited, p->settings.key_format);
    r->key.columns = key_type(p, draft->keys, draft->key_count, draft->name.span);
    r->key.bare = draft->key_count == 1;
    r->key_columns = draft->key_columns;
    if (draft->key_count) check_encoding(p, draft, true, &r->key);
}

static void settle_wrapping(weir_planner *p, const weir_with *with, weir_encoding *value) {
    const weir_ast *given = with->given[WEIR_WITH_WRAP_SINGLE_VALUE];
    bool single = value->columns->field_count == 1;
    value->bare = single && (given ? !with->wrap : p->settings.bare_single_values);
    if (given && with->wrap && !weir_format_can_wrap(value->format))
        weir_refuse(p->cx, given->span, NULL, "%s does not support WRAP_SINGLE_VALUE=true",
                    weir_format_name(value->format));
    if (given && !single)
        weir_refuse(p->cx, given->span, NULL,
                    "WRAP_SINGLE_VALUE is only for a value with a single column");
}

static void settle_value(weir_planner *p, const weir_relation_draft *draft, weir_relation *r) {
    const weir_format *standard = p->settings.value_format;
    if (!standard && p->sql->rows) standard = weir_format_find("JSON");
    r->value =
        choose(draft->with->value, draft->leftmost ? &draft->leftmost->value : NULL, standard);
    if (!r->value.format)
        weir_refuse(p->cx, draft->name.span, "write WITH (VALUE_FORMAT='JSON'), or another format",
                    "%s needs a VALUE_FORMAT", draft->name.text);
    weir_field *fields = WEIR_NEW(p->cx, weir_field, draft->column_count);
    r->value_columns = WEIR_NEW(p->cx, size_t, draft->column_count);
    size_t count = 0;
    for (size_t i = 0; i < draft->column_count; i++) {
        if (draft->columns[i].role != WEIR_COLUMN_VALUE) continue;
        r->value_columns[count] = i;
        fields[count++] = r->info.row_type->fields[i];
    }
    r->value.columns = weir_must(p->cx, weir_type_struct(p->cx->pool, fields, count));
    settle_wrapping(p, draft->with, &r->value);
    check_encoding(p, draft, false, &r->value);
}

/* ---- Columns, time and topic ---- */

static void settle_columns(weir_planner *p, const weir_relation_draft *draft, weir_relation *r) {
    size_t count = draft->column_count;
    weir_field *fields = WEIR_NEW(p->cx, weir_field, count);
    const weir_sql_column **list = WEIR_NEW(p->cx, const weir_sql_column *, count);
    r->columns = WEIR_NEW(p->cx, weir_sql_column, count);
    r->used = WEIR_NEW(p->cx, bool, count);
    for (size_t i = 0; i < count; i++) {
        const weir_column_draft *column = &draft->columns[i];
        for (size_t j = 0; j < i; j++)
            if (weir_same(fields[j].name, column->name))
                weir_refuse(p->cx, column->span,
                            draft->leftmost ? "give one of them another name with AS" : NULL,
                            "duplicate column name %s", column->name);
        fields[i] = (weir_field){.name = column->name, .type = column->type};
        r->columns[i] =
            (weir_sql_column){sizeof *r->columns, column->name, column->type, column->role, false};
        list[i] = &r->columns[i];
        /* A table keeps every column, so that its state outlives edits to the queries. */
        r->used[i] = draft->is_table || draft->leftmost || column->role == WEIR_COLUMN_KEY;
    }
    r->info.columns = list;
    r->info.column_count = count;
    r->info.row_type =
        weir_checked_type(p->cx, weir_type_struct(p->cx->pool, fields, count), draft->name.span);
}

size_t weir_plan_timestamp_column(weir_planner *p, const weir_with *with,
                                  const weir_column_draft *columns, size_t count) {
    weir_nearest nearest = {.wanted = with->timestamp};
    for (size_t i = 0; i < count; i++) {
        if (weir_same(columns[i].name, with->timestamp)) return i;
        weir_nearest_offer(&nearest, columns[i].name);
    }
    if (strchr(with->timestamp, '.'))
        weir_refuse(p->cx, with->given[WEIR_WITH_TIMESTAMP]->span,
                    "a field of a STRUCT is written column->field",
                    "the TIMESTAMP column %s does not exist in this statement", with->timestamp);
    weir_refuse_name(p->cx, with->given[WEIR_WITH_TIMESTAMP]->span, &nearest, NULL,
                     "the TIMESTAMP column %s does not exist in this statement", with->timestamp);
}

static weir_time_column find_time(weir_planner *p, const weir_with *with, const weir_type *column) {
    weir_span at = with->given[WEIR_WITH_TIMESTAMP]->span;
    weir_time_column time = {.name = with->timestamp,
                             .path = WEIR_NEW(p->cx, size_t, with->timestamp_depth),
                             .type = column};
    for (; time.depth < with->timestamp_depth; time.depth++) {
        const char *name = with->timestamp_fields[time.depth];
        int field = weir_type_find(time.type, name);
        weir_nearest nearest = {.wanted = name};
        for (size_t i = 0; i < time.type->field_count; i++)
            weir_nearest_offer(&nearest, time.type->fields[i].name);
        if (field < 0)
            weir_refuse_name(p->cx, at, &nearest, NULL, "%s has no field %s: it is %s", time.name,
                             name, WEIR_TYPE_TEXT(time.type));
        time.path[time.depth] = (size_t)field;
        time.type = time.type->fields[field].type;
        time.name = weir_sql_format(p->cx, "%s->%s", time.name, name);
    }
    return time;
}

static void settle_time(weir_planner *p, const weir_relation_draft *draft, weir_relation *r) {
    const weir_with *with = draft->with;
    const weir_ast *format = with->given[WEIR_WITH_TIMESTAMP_FORMAT];
    r->info.timestamp_column = -1;
    r->time_unit = with->timestamp_unit;
    if (!with->timestamp) {
        if (format)
            weir_diag_warn(&p->cx->diag, format->span,
                           "TIMESTAMP_FORMAT has no effect without TIMESTAMP");
        return;
    }
    weir_span at = with->given[WEIR_WITH_TIMESTAMP]->span;
    const weir_type *row = r->info.row_type;
    int column = (int)weir_plan_timestamp_column(p, with, draft->columns, draft->column_count);
    r->time = find_time(p, with, row->fields[column].type);
    int32_t kind = r->time.type->kind;
    bool has_unit = r->time_unit && weir_kind_is_number(kind);
    if (format && kind != WEIR_TYPE_STRING)
        weir_refuse(p->cx, format->span, NULL,
                    "TIMESTAMP_FORMAT is only for a STRING column, but %s is %s", r->time.name,
                    weir_kind_name(kind));
    if (!format && !has_unit && kind != WEIR_TYPE_BIGINT && kind != WEIR_TYPE_TIMESTAMP)
        weir_refuse(p->cx, at,
                    "it must be a TIMESTAMP, a BIGINT of milliseconds, a number with a "
                    "TIMESTAMP_UNIT, or a STRING with a TIMESTAMP_FORMAT",
                    "the TIMESTAMP column %s is %s", r->time.name, weir_kind_name(kind));
    r->info.timestamp_column = column;
    r->info.timestamp_format = with->timestamp_format;
    r->used[column] = true;
    if (!format) return;
    weir_scratch *scratch = &p->cx->scratch;
    r->time.pattern = weir_pattern_compile(p->cx->pool, weir_bytes_text(format->text), scratch);
    if (r->time.pattern) return;
    if (scratch->status == WEIR_NO_MEMORY) weir_stop(p->cx);
    weir_refuse(p->cx, format->span, NULL, "bad TIMESTAMP_FORMAT: %s", scratch->message);
}

static void settle_topic(weir_planner *p, const weir_relation_draft *draft, weir_relation *r) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";
    const weir_with *with = draft->with;
    const char *prefix =
        draft->leftmost && p->settings.topic_prefix ? p->settings.topic_prefix : "";
    const char *topic =
        with->topic ? with->topic : weir_sql_format(p->cx, "%s%s", prefix, r->info.name);
    size_t size = strlen(topic);
    if (!size || (!p->sql->rows && (size > 249 || strspn(topic, allowed) < size)))
        weir_refuse(p->cx, with->topic ? with->given[WEIR_WITH_KAFKA_TOPIC]->span : r->span, NULL,
                    "a topic's name has 1 to 249 letters, digits, '.', '_' or '-'");
    r->info.topic = r->info.driver_topic = topic;
    r->partition_count = with->partition_count;
    weir_plan_topic_properties(p, with, r);
    if (draft->leftmost) {
        const weir_relation *from = draft->leftmost;
        if (!r->partition_count && from->is_widened) r->partition_count = from->partition_count;
        r->is_widened =
            from->is_widened || (r->partition_count && r->partition_count != from->partition_count);
        r->is_shared = p->options.is_shared && p->options.is_shared(p->options.user, topic);
    } else if (!r->partition_count && p->options.partitions_of) {
        r->partition_count = p->options.partitions_of(p->options.user, topic);
    }
}

weir_relation *weir_plan_relation(weir_planner *p, const weir_relation_draft *draft) {
    weir_relation *r = WEIR_NEW(p->cx, weir_relation, 1);
    r->info = (weir_sql_relation){.struct_size = sizeof r->info,
                                  .name = draft->name.text,
                                  .is_table = draft->is_table,
                                  .is_select = draft->is_select,
                                  .window = draft->window,
                                  .window_ms = draft->window_ms,
                                  .limit = -1};
    r->span = draft->name.span;
    r->source = draft->with->source;
    r->source.window = draft->window;
    r->source.window_ms = draft->window_ms;
    r->info.time = r->source.time;
    r->info.load_first = r->source.load_first || r->source.global;
    settle_columns(p, draft, r);
    settle_time(p, draft, r);
    settle_key(p, draft, r);
    settle_value(p, draft, r);
    settle_topic(p, draft, r);
    r->info.key_format = weir_format_name(r->key.format);
    r->info.value_format = weir_format_name(r->value.format);
    r->shape = (weir_shape){.key = r->key,
                            .row = r->info.row_type,
                            .filled = r->used,
                            .is_table = draft->is_table,
                            .is_windowed = draft->window != WEIR_WINDOW_NONE};
    return r;
}

/* ---- CREATE with a list of columns ---- */

static void check_header_column(weir_planner *p, const weir_statement *s, size_t index) {
    const weir_column_syntax *column = &s->columns[index];
    const weir_type *wanted = weir_type_of(WEIR_TYPE_BYTES);
    if (column->role == WEIR_ROLE_HEADERS) {
        weir_field pair[] = {{.name = "KEY", .type = weir_type_of(WEIR_TYPE_STRING)},
                             {.name = "VALUE", .type = wanted}};
        wanted =
            weir_must(p->cx, weir_type_array(p->cx->pool, weir_type_struct(p->cx->pool, pair, 2)));
    }
    if (!weir_type_equal(column->type, wanted))
        weir_refuse(p->cx, column->name.span, NULL, "a %s column must be %s, but %s is %s",
                    column->header ? "HEADER" : "HEADERS", WEIR_TYPE_TEXT(wanted),
                    column->name.text, WEIR_TYPE_TEXT(column->type));
    for (const weir_column_syntax *other = s->columns; other < column; other++)
        if (other->role >= WEIR_ROLE_HEADERS &&
            (!other->header || !column->header || weir_same(other->header, column->header)))
            weir_refuse(p->cx, column->name.span,
                        "declare one HEADERS column, or one HEADER column for each key",
                        "%s already holds this header", other->name.text);
}

static int32_t role_of(weir_planner *p, const weir_statement *s, size_t index) {
    const weir_column_syntax *column = &s->columns[index];
    weir_name name = column->name;
    if (weir_pseudo_find(name.text) >= 0)
        weir_refuse(p->cx, name.span, "every stream and table has it already",
                    "%s is a reserved column name", name.text);
    if (column->role == WEIR_ROLE_VALUE) return WEIR_COLUMN_VALUE;
    if (column->role >= WEIR_ROLE_HEADERS) {
        check_header_column(p, s, index);
        return WEIR_COLUMN_HEADER;
    }
    if (s->is_table != (column->role == WEIR_ROLE_PRIMARY_KEY))
        weir_refuse(p->cx, name.span, NULL,
                    s->is_table ? "%s must be PRIMARY KEY in a table; KEY is for streams"
                                : "%s must be KEY in a stream; PRIMARY KEY is for tables",
                    name.text);
    return WEIR_COLUMN_KEY;
}

weir_relation *weir_plan_declaration(weir_planner *p, const weir_statement *s,
                                     const weir_with *with) {
    if (!s->column_count)
        weir_refuse(p->cx, s->name.span,
                    "list them in brackets after the name; `weir init FILE` writes them for you",
                    "%s has no columns", s->name.text);
    weir_relation_draft draft = {.name = s->name,
                                 .is_table = s->is_table,
                                 .with = with,
                                 .columns = WEIR_NEW(p->cx, weir_column_draft, s->column_count),
                                 .column_count = s->column_count,
                                 .keys = WEIR_NEW(p->cx, weir_field, s->column_count),
                                 .key_columns = WEIR_NEW(p->cx, size_t, s->column_count),
                                 .window = with->source.window,
                                 .window_ms = with->source.window_ms};
    weir_header_column *headers = NULL;
    size_t header_count = 0;
    for (size_t i = 0; i < s->column_count; i++) {
        const weir_column_syntax *column = &s->columns[i];
        int32_t role = role_of(p, s, i);
        draft.columns[i] =
            (weir_column_draft){column->name.text, column->type, column->name.span, role};
        if (role == WEIR_COLUMN_HEADER)
            WEIR_APPEND(p->cx, weir_header_column, headers, header_count,
                        ((weir_header_column){i, column->header}));
        if (role != WEIR_COLUMN_KEY) continue;
        draft.key_columns[draft.key_count] = i;
        draft.keys[draft.key_count++] =
            (weir_field){.name = column->name.text, .type = column->type};
    }
    if (!draft.key_count && s->is_table)
        weir_refuse(p->cx, s->name.span, "write PRIMARY KEY after the type of its key column",
                    "table %s needs a PRIMARY KEY", s->name.text);
    if (!draft.key_count && draft.window)
        weir_refuse(p->cx, s->name.span, "write KEY after the type of its key column",
                    "%s is windowed, so it needs a key column", s->name.text);
    weir_relation *r = weir_plan_relation(p, &draft);
    r->headers = headers;
    r->header_count = header_count;
    r->is_declared = r->is_shared = true;
    r->is_read_only = s->is_source;
    r->seen_fields = weir_source_seen_fields_new(p->cx->pool, r);
    weir_must(p->cx, r->seen_fields);
    return r;
}
