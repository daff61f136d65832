/* Parses SQL types, such as DECIMAL(10, 2) or MAP<STRING, INT>, and the names that CREATE TYPE has
 * defined. */
#include "sql/syntax/parser.h"

static const struct {
    const char *name;
    int32_t kind;
} plain_types[] = {{"BOOLEAN", WEIR_TYPE_BOOLEAN},    {"INT", WEIR_TYPE_INT},
                   {"INTEGER", WEIR_TYPE_INT},        {"BIGINT", WEIR_TYPE_BIGINT},
                   {"DOUBLE", WEIR_TYPE_DOUBLE},      {"STRING", WEIR_TYPE_STRING},
                   {"VARCHAR", WEIR_TYPE_STRING},     {"BYTES", WEIR_TYPE_BYTES},
                   {"DATE", WEIR_TYPE_DATE},          {"TIME", WEIR_TYPE_TIME},
                   {"TIMESTAMP", WEIR_TYPE_TIMESTAMP}};
enum { PLAIN_TYPE_COUNT = WEIR_COUNT(plain_types), MAX_PRECISION = 1000 };

const weir_type *weir_syntax_named_type(const weir_parser *p, const char *name) {
    for (size_t i = 0; i < PLAIN_TYPE_COUNT; i++)
        if (weir_same(name, plain_types[i].name)) return weir_type_of(plain_types[i].kind);
    for (size_t i = 0; i < p->type_count; i++)
        if (p->types[i].type && weir_same(name, p->types[i].name)) return p->types[i].type;
    return NULL;
}

static _Noreturn void refuse_type(weir_parser *p, weir_name name) {
    static const char *const foreign[][2] = {
        {"TEXT", "STRING"},        {"CHAR", "STRING"}, {"FLOAT", "DOUBLE"},
        {"REAL", "DOUBLE"},        {"LONG", "BIGINT"}, {"SMALLINT", "INT"},
        {"DATETIME", "TIMESTAMP"}, {"BLOB", "BYTES"},  {"NUMERIC", "DECIMAL"}};
    static const char *const compound[] = {"DECIMAL", "ARRAY", "MAP", "STRUCT"};
    weir_nearest nearest = {.wanted = name.text};
    for (size_t i = 0; i < PLAIN_TYPE_COUNT; i++) weir_nearest_offer(&nearest, plain_types[i].name);
    for (size_t i = 0; i < WEIR_COUNT(compound); i++) weir_nearest_offer(&nearest, compound[i]);
    for (size_t i = 0; i < p->type_count; i++)
        if (p->types[i].type) weir_nearest_offer(&nearest, p->types[i].name);
    for (size_t i = 0; i < WEIR_COUNT(foreign); i++)
        if (weir_same(name.text, foreign[i][0]))
            nearest = (weir_nearest){name.text, foreign[i][1], 1};
    weir_refuse_name(p->cx, name.span, &nearest,
                     "the types are BOOLEAN, INT, BIGINT, DOUBLE, DECIMAL, STRING, BYTES, DATE, "
                     "TIME, TIMESTAMP, ARRAY, MAP and STRUCT",
                     "unknown type %s", name.text);
}

static const weir_type *parse_decimal(weir_parser *p, const weir_sql_token *first) {
    if (!weir_syntax_accept(p, "("))
        weir_syntax_expected(p, "a precision and a scale, as in DECIMAL(10, 2)");
    int64_t precision = weir_syntax_integer(p, "the precision");
    weir_syntax_expect(p, ",");
    int64_t scale = weir_syntax_integer(p, "the scale");
    weir_syntax_expect(p, ")");
    weir_span at = weir_syntax_since(p, first);
    if (precision < 1 || precision > MAX_PRECISION)
        weir_refuse(p->cx, at, NULL, "a DECIMAL's precision must lie between 1 and %d",
                    MAX_PRECISION);
    if (scale < 0 || scale > precision)
        weir_refuse(p->cx, at, NULL, "a DECIMAL's scale must lie between 0 and its precision");
    if (scale > WEIR_DECIMAL_DIGITS)
        weir_refuse(p->cx, at, NULL, "a DECIMAL's scale may be at most %d", WEIR_DECIMAL_DIGITS);
    return weir_type_decimal(p->cx->pool, (int32_t)precision, (int32_t)scale);
}

static const weir_type *parse_struct(weir_parser *p) {
    weir_field *fields = NULL;
    size_t count = 0;
    if (weir_syntax_accept(p, "<>") || weir_syntax_accept(p, "< >"))
        return weir_type_struct(p->cx->pool, fields, count);
    weir_syntax_expect(p, "<");
    do {
        weir_name name = weir_syntax_name(p, "a field name");
        for (size_t i = 0; i < count; i++)
            if (weir_same(fields[i].name, name.text))
                weir_refuse(p->cx, name.span, NULL, "duplicate field name %s", name.text);
        weir_field field = {.name = name.text, .type = weir_syntax_type(p)};
        WEIR_APPEND(p->cx, weir_field, fields, count, field);
    } while (count <= WEIR_SQL_MAX_COLUMNS && weir_syntax_accept(p, ","));
    if (count <= WEIR_SQL_MAX_COLUMNS) weir_syntax_expect(p, ">");
    return weir_type_struct(p->cx->pool, fields, count);
}

static const weir_type *parse_collection(weir_parser *p, bool is_map) {
    weir_syntax_expect(p, "<");
    const weir_type *key = is_map ? weir_syntax_type(p) : NULL;
    if (is_map) weir_syntax_expect(p, ",");
    const weir_type *item = weir_syntax_type(p);
    weir_syntax_expect(p, ">");
    return is_map ? weir_type_map(p->cx->pool, key, item) : weir_type_array(p->cx->pool, item);
}

static const weir_type *parse_type(weir_parser *p) {
    const weir_sql_token *first = p->token;
    if (weir_syntax_accept(p, "ARRAY")) return parse_collection(p, false);
    if (weir_syntax_accept(p, "MAP")) return parse_collection(p, true);
    if (weir_syntax_accept(p, "STRUCT")) return parse_struct(p);
    if (weir_syntax_accept(p, "DECIMAL")) return parse_decimal(p, first);
    weir_name name = weir_syntax_name(p, "a type");
    const weir_type *type = weir_syntax_named_type(p, name.text);
    if (!type) refuse_type(p, name);
    /* ksqlDB takes a parameter, as in VARCHAR(20), and ignores it. */
    if (weir_syntax_accept(p, "(")) {
        if (!weir_syntax_accept(p, "STRING")) weir_syntax_integer(p, "a length");
        weir_syntax_expect(p, ")");
    }
    return type;
}

const weir_type *weir_syntax_type(weir_parser *p) {
    const weir_sql_token *first = p->token;
    weir_syntax_descend(p);
    const weir_type *type = parse_type(p);
    weir_syntax_ascend(p);
    return weir_checked_type(p->cx, type, weir_syntax_since(p, first));
}
