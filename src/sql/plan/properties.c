/* Reads a statement's WITH clause into a weir_with. It checks each property by itself; relation.c
 * checks them against the columns. */
#include "format/convert.h"
#include "sql/plan/planner.h"

#include <strings.h>

static const char *const names[WEIR_WITH_COUNT] = {
    [WEIR_WITH_KAFKA_TOPIC] = "KAFKA_TOPIC",
    [WEIR_WITH_FORMAT] = "FORMAT",
    [WEIR_WITH_KEY_FORMAT] = "KEY_FORMAT",
    [WEIR_WITH_VALUE_FORMAT] = "VALUE_FORMAT",
    [WEIR_WITH_KEY_DELIMITER] = "KEY_DELIMITER",
    [WEIR_WITH_VALUE_DELIMITER] = "VALUE_DELIMITER",
    [WEIR_WITH_WRAP_SINGLE_VALUE] = "WRAP_SINGLE_VALUE",
    [WEIR_WITH_PARTITIONS] = "PARTITIONS",
    [WEIR_WITH_REPLICAS] = "REPLICAS",
    [WEIR_WITH_RETENTION_MS] = "RETENTION_MS",
    [WEIR_WITH_CLEANUP_POLICY] = "CLEANUP_POLICY",
    [WEIR_WITH_TIMESTAMP] = "TIMESTAMP",
    [WEIR_WITH_TIMESTAMP_FORMAT] = "TIMESTAMP_FORMAT",
    [WEIR_WITH_TIMESTAMP_UNIT] = "TIMESTAMP_UNIT",
    [WEIR_WITH_STORED] = "STORED",
    [WEIR_WITH_WINDOW_TYPE] = "WINDOW_TYPE",
    [WEIR_WITH_WINDOW_SIZE] = "WINDOW_SIZE",
    [WEIR_WITH_PARTITIONER] = "PARTITIONER",
    [WEIR_WITH_TIME] = "TIME",
    [WEIR_WITH_MAX_FUTURE] = "MAX_FUTURE",
    [WEIR_WITH_IDLE] = "IDLE",
    [WEIR_WITH_LOAD] = "LOAD",
    [WEIR_WITH_HISTORY] = "HISTORY",
    [WEIR_WITH_GLOBAL] = "GLOBAL",
    [WEIR_WITH_TTL] = "TTL",
    [WEIR_WITH_QUERY_ID] = "QUERY_ID"};

typedef struct reader {
    weir_planner *planner;
    weir_sql_context *cx;
    weir_with with;
} reader;

static weir_property_id identify(weir_sql_context *cx, weir_name name) {
    weir_nearest nearest = {.wanted = name.text};
    for (int id = 0; id < WEIR_WITH_COUNT; id++) {
        if (strcasecmp(name.text, names[id]) == 0) return (weir_property_id)id;
        weir_nearest_offer(&nearest, names[id]);
    }
    if (strcasestr(name.text, "SCHEMA"))
        weir_refuse(cx, name.span, "list the columns, and use JSON, DELIMITED or KAFKA",
                    "%s needs a Schema Registry, which Weir does not use", name.text);
    if (strcasecmp(name.text, "KEY") == 0)
        weir_refuse(cx, name.span, "write KEY or PRIMARY KEY after the column's type",
                    "KEY is not a property");
    weir_refuse_name(cx, name.span, &nearest, NULL, "unknown property %s", name.text);
}

static void check_place(weir_sql_context *cx, const weir_statement *s, weir_property_id id,
                        weir_span at) {
    bool inserts =
        s->kind == WEIR_STATEMENT_INSERT_SELECT || s->kind == WEIR_STATEMENT_INSERT_VALUES;
    if (inserts != (id == WEIR_WITH_QUERY_ID))
        weir_refuse(cx, at, NULL, "%s %s for INSERT INTO", names[id],
                    inserts ? "is not" : "is only");
    if (inserts) return;
    if (id == WEIR_WITH_STORED && (s->kind != WEIR_STATEMENT_CREATE_AS || !s->is_table))
        weir_refuse(cx, at, NULL, "STORED is only for CREATE TABLE ... AS SELECT");
    if (id >= WEIR_WITH_WINDOW_TYPE && s->kind != WEIR_STATEMENT_CREATE)
        weir_refuse(cx, at, "set it where the source's columns are declared",
                    "%s describes a source, not a query's result", names[id]);
    if (id >= WEIR_WITH_LOAD && !s->is_table)
        weir_refuse(cx, at, NULL, "%s is only for tables", names[id]);
}

static const char *text_of(const reader *r, weir_property_id id) {
    const weir_ast *value = r->with.given[id];
    if (value && value->kind != WEIR_AST_STRING)
        weir_refuse(r->cx, value->span, NULL, "%s must be a string in single quotes", names[id]);
    return value ? value->text : NULL;
}

/* The index of the value among `words`, which end with NULL; -1 if it is not given. */
static int choice_of(const reader *r, weir_property_id id, const char *const *words) {
    const char *text = text_of(r, id);
    if (!text) return -1;
    const char *list = NULL;
    for (int i = 0; words[i]; i++) {
        if (strcasecmp(text, words[i]) == 0) return i;
        list = weir_list_add(r->cx, list, words[i + 1] ? ", " : " or ",
                             weir_sql_format(r->cx, "'%s'", words[i]));
    }
    weir_refuse(r->cx, r->with.given[id]->span, NULL, "%s must be %s", names[id], list);
}

static bool truth_of(const reader *r, weir_property_id id) {
    const weir_ast *value = r->with.given[id];
    if (value && value->kind == WEIR_AST_BOOLEAN) return value->integer;
    if (value && value->kind != WEIR_AST_STRING)
        weir_refuse(r->cx, value->span, NULL, "%s must be TRUE or FALSE", names[id]);
    return choice_of(r, id, (const char *const[]){"true", "false", NULL}) == 0;
}

static int32_t count_of(const reader *r, weir_property_id id) {
    const weir_ast *value = r->with.given[id];
    int64_t count = 0;
    if (value && (!value->text || !weir_parse_integer(weir_bytes_text(value->text), &count) ||
                  count < 1 || count > INT32_MAX))
        weir_refuse(r->cx, value->span, NULL, "%s must be a whole number from 1", names[id]);
    return (int32_t)count;
}

/* 0 if it is not given, and WEIR_ZERO_MS for no time at all. */
static int64_t duration_of(const reader *r, weir_property_id id) {
    const weir_ast *value = r->with.given[id];
    if (!value) return 0;
    const char *text = value->kind == WEIR_AST_STRING ? value->text : "";
    if (id == WEIR_WITH_MAX_FUTURE && strcasecmp(text, "unlimited") == 0) return WEIR_UNLIMITED_MS;
    text += strspn(text, " ");
    size_t digits = strspn(text, "0123456789");
    const char *unit = text + digits + strspn(text + digits, " ");
    int64_t count = 0;
    if (!weir_parse_integer(weir_bytes_of(text, digits), &count) || !*unit)
        weir_refuse(r->cx, value->span, NULL, "%s must be a duration such as '30 SECONDS'%s",
                    names[id], id == WEIR_WITH_MAX_FUTURE ? ", or 'unlimited'" : "");
    int64_t ms = weir_syntax_duration_ms(r->cx, count, unit, value->span);
    if (!ms && id != WEIR_WITH_MAX_FUTURE && id != WEIR_WITH_HISTORY)
        weir_refuse(r->cx, value->span, NULL, "%s must be above zero", names[id]);
    return ms ? ms : WEIR_ZERO_MS;
}

const weir_format *weir_plan_format(weir_planner *p, const char *name, weir_span at) {
    static const char *const known[] = {"JSON", "DELIMITED", "KAFKA", "NONE"};
    static const char *const absent[] = {"AVRO", "PROTOBUF", "PROTOBUF_NOSR", "JSON_SR"};
    const char *help = "the formats are JSON, DELIMITED, KAFKA and NONE";
    const weir_format *format = weir_format_find(name);
    if (format) return format;
    for (size_t i = 0; i < WEIR_COUNT(absent); i++)
        if (strcasecmp(name, absent[i]) == 0)
            weir_refuse(p->cx, at, help, "Weir does not read or write %s", absent[i]);
    if (strcasecmp(name, "CSV") == 0) help = "CSV on a topic is called DELIMITED";
    weir_nearest nearest = {.wanted = name};
    for (size_t i = 0; i < WEIR_COUNT(known); i++) weir_nearest_offer(&nearest, known[i]);
    weir_refuse_name(p->cx, at, &nearest, help, "unknown format %s", name);
}

static char delimiter_of(const reader *r, weir_property_id id) {
    const char *text = text_of(r, id);
    if (!text) return 0;
    if (weir_same(text, "TAB")) return '\t';
    if (weir_same(text, "SPACE")) return ' ';
    if (text[0] <= ' ' || text[0] == '"' || text[1])
        weir_refuse(r->cx, r->with.given[id]->span, NULL,
                    "%s must be a single visible ASCII character other than \", or TAB or SPACE",
                    names[id]);
    return text[0];
}

static weir_format_choice format_of(const reader *r, weir_property_id id,
                                    weir_property_id delimiter_id) {
    const weir_ast *const *given = r->with.given;
    if (given[id] && given[WEIR_WITH_FORMAT])
        weir_refuse(r->cx, given[id]->span, "write either FORMAT, or KEY_FORMAT and VALUE_FORMAT",
                    "FORMAT already sets %s", names[id]);
    if (!given[id]) id = WEIR_WITH_FORMAT;
    weir_format_choice choice = {.delimiter = delimiter_of(r, delimiter_id)};
    if (!given[id]) return choice;
    choice.span = given[id]->span;
    choice.format = weir_plan_format(r->planner, text_of(r, id), choice.span);
    if (choice.delimiter && choice.format != weir_format_find("DELIMITED"))
        weir_refuse(r->cx, given[delimiter_id]->span, "a delimiter is only for DELIMITED",
                    "%s does not support %s", weir_format_name(choice.format), names[delimiter_id]);
    return choice;
}

static void read_window(reader *r) {
    static const char *const types[] = {"session", "tumbling", "hopping", "sliding", NULL};
    static const int32_t windows[] = {WEIR_WINDOW_NONE, WEIR_WINDOW_SESSION, WEIR_WINDOW_TIME,
                                      WEIR_WINDOW_TIME, WEIR_WINDOW_SLIDING};
    weir_source_options *source = &r->with.source;
    source->window = windows[1 + choice_of(r, WEIR_WITH_WINDOW_TYPE, types)];
    source->window_ms = duration_of(r, WEIR_WITH_WINDOW_SIZE);
    bool has_size = source->window == WEIR_WINDOW_TIME || source->window == WEIR_WINDOW_SLIDING;
    if (has_size && !source->window_ms)
        weir_refuse(r->cx, r->with.given[WEIR_WITH_WINDOW_TYPE]->span,
                    "add, for example, WINDOW_SIZE='10 SECONDS'",
                    "this WINDOW_TYPE needs a WINDOW_SIZE");
    if (!has_size && source->window_ms)
        weir_refuse(r->cx, r->with.given[WEIR_WITH_WINDOW_SIZE]->span, NULL,
                    source->window ? "SESSION windows have no WINDOW_SIZE"
                                   : "WINDOW_SIZE needs a WINDOW_TYPE");
}

static void read_source(reader *r) {
    static const char *const partitioners[] = {[WEIR_PARTITIONER_MURMUR2] = "murmur2",
                                               [WEIR_PARTITIONER_CRC32] = "crc32",
                                               [WEIR_PARTITIONER_FNV1A] = "fnv1a",
                                               [WEIR_PARTITIONER_ANY] = "any",
                                               NULL};
    weir_source_options *source = &r->with.source;
    read_window(r);
    if (r->with.given[WEIR_WITH_PARTITIONER])
        source->partitioner = choice_of(r, WEIR_WITH_PARTITIONER, partitioners);
    if (choice_of(r, WEIR_WITH_TIME, (const char *const[]){"processing", "event", NULL}) == 0)
        source->time = WEIR_TIME_PROCESSING;
    if (source->time == WEIR_TIME_PROCESSING && r->with.timestamp)
        weir_refuse(r->cx, r->with.given[WEIR_WITH_TIME]->span, "leave out one of the two",
                    "TIME='processing' would ignore the TIMESTAMP column");
    source->max_future_ms = duration_of(r, WEIR_WITH_MAX_FUTURE);
    source->idle_ms = duration_of(r, WEIR_WITH_IDLE);
    source->load_first = choice_of(r, WEIR_WITH_LOAD, (const char *const[]){"first", NULL}) == 0;
    source->history_ms = duration_of(r, WEIR_WITH_HISTORY);
    source->global = truth_of(r, WEIR_WITH_GLOBAL);
    source->ttl_ms = duration_of(r, WEIR_WITH_TTL);
}

/* Takes one name off a path such as a->b. It is in upper case, unless it has quotes of its own. */
static const char *take_name(const reader *r, const char **path) {
    const char *text = *path;
    bool is_quoted = *text == '`' || *text == '"';
    const char *end = strstr(text, "->");
    while (is_quoted && end && !memchr(text + 1, *text, (size_t)(end - text - 1)))
        end = strstr(end + 1, "->");
    size_t size = end ? (size_t)(end - text) : strlen(text);
    *path = end ? end + 2 + strspn(end + 2, " ") : NULL;
    while (end && size && text[size - 1] == ' ') size--;
    if (is_quoted && size > 2 && text[size - 1] == text[0])
        return weir_sql_format(r->cx, "%.*s", (int)(size - 2), text + 1);
    char *name = WEIR_NEW(r->cx, char, size + 1);
    for (size_t i = 0; i < size; i++) name[i] = (char)weir_ascii_upper(text[i]);
    return name;
}

static weir_epoch unit_of(const reader *r) {
    static const char *const long_names[] = {NULL, "seconds", "milliseconds", "microseconds",
                                             "nanoseconds"};
    const char *words[WEIR_EPOCH_SPREADSHEET + 1];
    const char *text = text_of(r, WEIR_WITH_TIMESTAMP_UNIT);
    for (weir_epoch unit = WEIR_EPOCH_SECONDS; text && unit <= WEIR_EPOCH_NANOS; unit++)
        if (strcasecmp(text, long_names[unit]) == 0) return unit;
    for (size_t i = 0; i < WEIR_COUNT(words); i++) words[i] = weir_epoch_name((weir_epoch)(i + 1));
    return (weir_epoch)(choice_of(r, WEIR_WITH_TIMESTAMP_UNIT, words) + 1);
}

static void read_timestamp(reader *r) {
    weir_with *with = &r->with;
    const char *path = text_of(r, WEIR_WITH_TIMESTAMP);
    if (path) with->timestamp = take_name(r, &path);
    while (path) {
        const char *field = take_name(r, &path);
        WEIR_APPEND(r->cx, const char *, with->timestamp_fields, with->timestamp_depth, field);
    }
    with->timestamp_format = text_of(r, WEIR_WITH_TIMESTAMP_FORMAT);
    with->timestamp_unit = unit_of(r);
}

weir_with weir_plan_properties(weir_planner *p, const weir_statement *s) {
    reader r = {.planner = p, .cx = p->cx};
    weir_with *with = &r.with;
    for (size_t i = 0; i < s->property_count; i++) {
        weir_name name = s->properties[i].name;
        weir_property_id id = identify(p->cx, name);
        check_place(p->cx, s, id, name.span);
        if (with->given[id]) weir_refuse(p->cx, name.span, NULL, "%s is set twice", names[id]);
        with->given[id] = s->properties[i].value;
    }
    with->topic = text_of(&r, WEIR_WITH_KAFKA_TOPIC);
    with->query_id = text_of(&r, WEIR_WITH_QUERY_ID);
    read_timestamp(&r);
    with->key = format_of(&r, WEIR_WITH_KEY_FORMAT, WEIR_WITH_KEY_DELIMITER);
    with->value = format_of(&r, WEIR_WITH_VALUE_FORMAT, WEIR_WITH_VALUE_DELIMITER);
    with->wrap = truth_of(&r, WEIR_WITH_WRAP_SINGLE_VALUE);
    with->stored = truth_of(&r, WEIR_WITH_STORED);
    with->partition_count = count_of(&r, WEIR_WITH_PARTITIONS);
    read_source(&r);
    return r.with;
}
