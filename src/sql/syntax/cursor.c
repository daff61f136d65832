/* The parser's cursor: it looks at tokens, takes keywords, names and durations, and reports what
 * was expected when something else comes. parser.h declares these functions. */
#include "format/convert.h"
#include "sql/syntax/parser.h"

#include <strings.h>

static const char *const reserved[] = {
    "AND",   "AS",     "BETWEEN", "BY",     "CASE",  "CAST",   "CREATE", "DISTINCT",
    "ELSE",  "END",    "FALSE",   "FROM",   "FULL",  "GROUP",  "HAVING", "IN",
    "INNER", "INSERT", "INTO",    "IS",     "JOIN",  "LEFT",   "LIKE",   "LIMIT",
    "NOT",   "NULL",   "ON",      "OR",     "OUTER", "RIGHT",  "SELECT", "THEN",
    "TRUE",  "WHEN",   "WHERE",   "WINDOW", "WITH",  "WITHIN", NULL};

static bool is_reserved(const weir_sql_token *token) {
    if (token->kind != WEIR_TOKEN_WORD) return false;
    for (const char *const *word = reserved; *word; word++)
        if (weir_same(*word, token->text)) return true;
    return false;
}

/* The token after `words`, or NULL if they do not come next. */
static const weir_sql_token *match(const weir_sql_token *token, const char *words) {
    for (; *words; token++) {
        size_t size = strcspn(words, " ");
        if (token->kind != WEIR_TOKEN_WORD && token->kind != WEIR_TOKEN_SYMBOL) return NULL;
        if (strncmp(token->text, words, size) != 0 || token->text[size]) return NULL;
        words += size + (words[size] == ' ');
    }
    return token;
}

bool weir_syntax_sees(const weir_parser *p, const char *words) {
    return match(p->token, words) != NULL;
}

bool weir_syntax_accept(weir_parser *p, const char *words) {
    const weir_sql_token *after = match(p->token, words);
    if (after) p->token = after;
    return after != NULL;
}

void weir_syntax_expect(weir_parser *p, const char *words) {
    if (weir_syntax_accept(p, words)) return;
    weir_syntax_expected(p, *words >= 'A' && *words <= 'Z' ? words
                                                           : weir_sql_format(p->cx, "'%s'", words));
}

static const char *help_with(const weir_parser *p, const char *what) {
    static const struct {
        const char *words, *help;
    } habits[] = {{"==", "write = to compare"},
                  {"::", "write CAST(value AS type)"},
                  {"=>", "Weir has no lambda functions"},
                  {"ORDER BY", "a stream has no end to sort by, so there is no ORDER BY"},
                  {"UNION", "to combine streams, write INSERT INTO one SELECT ... FROM the other"},
                  {"OVER (", "write a WINDOW clause after FROM, and GROUP BY"},
                  {"CROSS JOIN", "a join needs an ON condition"},
                  {"USING (", "write ON a.column = b.column"},
                  {"CREATE", "is a ';' missing before this?"},
                  {"INSERT INTO", "is a ';' missing before this?"}};
    for (size_t i = 0; i < WEIR_COUNT(habits); i++)
        if (weir_syntax_sees(p, habits[i].words)) return habits[i].help;
    if (is_reserved(p->token) && strstr(what, "name"))
        return weir_sql_format(p->cx, "%s is a reserved word; as a name, write `%s`",
                               p->token->text, p->token->text);
    return NULL;
}

_Noreturn void weir_syntax_expected(weir_parser *p, const char *what) {
    weir_span at = p->token->span;
    if (p->token->kind == WEIR_TOKEN_END)
        weir_refuse(p->cx, at, NULL, "expected %s, but the statement ends here", what);
    const char *help = help_with(p, what);
    weir_nearest nearest = {.wanted = p->token->text};
    if (!help && p->token->kind == WEIR_TOKEN_WORD && !is_reserved(p->token))
        for (const char *const *word = reserved; *word; word++)
            if (strlen(*word) > 3) weir_nearest_offer(&nearest, *word);
    if (nearest.distance > 1) nearest.best = NULL;
    weir_refuse_name(p->cx, at, &nearest, help, "expected %s, but found '%.*s'", what,
                     WEIR_EXCERPT(weir_bytes_of(at.script->text + at.start, at.end - at.start)));
}

weir_span weir_syntax_since(const weir_parser *p, const weir_sql_token *first) {
    weir_span span = first->span;
    if (p->token > first) span.end = p->token[-1].span.end;
    return span;
}

bool weir_syntax_sees_name(const weir_parser *p) {
    return p->token->kind == WEIR_TOKEN_QUOTED ||
           (p->token->kind == WEIR_TOKEN_WORD && !is_reserved(p->token));
}

weir_name weir_syntax_name(weir_parser *p, const char *what) {
    if (!weir_syntax_sees_name(p)) weir_syntax_expected(p, what);
    const weir_sql_token *token = p->token++;
    return (weir_name){token->text, token->span};
}

const char *weir_syntax_string(weir_parser *p, const char *what) {
    if (p->token->kind != WEIR_TOKEN_STRING) weir_syntax_expected(p, what);
    return p->token++->text;
}

int64_t weir_syntax_integer(weir_parser *p, const char *what) {
    int64_t number = 0;
    if (p->token->kind != WEIR_TOKEN_INTEGER ||
        !weir_parse_integer(weir_bytes_text(p->token->text), &number))
        weir_syntax_expected(p, what);
    p->token++;
    return number;
}

static const struct {
    const char *plural;
    int64_t ms;
} units[] = {{"MILLISECONDS", 1},
             {"SECONDS", 1000},
             {"MINUTES", 60000},
             {"HOURS", 3600000},
             {"DAYS", WEIR_DAY_MS}};

int64_t weir_syntax_unit_ms(const char *word) {
    size_t size = strlen(word);
    for (size_t i = 0; i < WEIR_COUNT(units); i++)
        if (size + 1 >= strlen(units[i].plural) && strncasecmp(word, units[i].plural, size) == 0)
            return units[i].ms;
    return 0;
}

int64_t weir_syntax_duration_ms(weir_sql_context *cx, int64_t count, const char *unit,
                                weir_span at) {
    const int64_t most_days = 100000000; /* so that sums of durations cannot overflow */
    int64_t unit_ms = weir_syntax_unit_ms(unit);
    if (!unit_ms) {
        weir_nearest nearest = {.wanted = unit};
        for (size_t i = 0; i < WEIR_COUNT(units); i++)
            weir_nearest_offer(&nearest, units[i].plural);
        weir_refuse_name(cx, at, &nearest,
                         "the units are MILLISECONDS, SECONDS, MINUTES, HOURS and DAYS",
                         "unknown time unit '%s'", unit);
    }
    if (count < 0 || count > most_days * WEIR_DAY_MS / unit_ms)
        weir_refuse(cx, at, NULL, "a duration must lie between 0 and %lld days",
                    (long long)most_days);
    return count * unit_ms;
}

weir_duration weir_syntax_duration(weir_parser *p) {
    const weir_sql_token *first = p->token;
    int64_t count = weir_syntax_integer(p, "a duration such as 30 SECONDS");
    const char *unit = weir_syntax_name(p, "a time unit such as SECONDS").text;
    weir_span span = weir_syntax_since(p, first);
    return (weir_duration){true, weir_syntax_duration_ms(p->cx, count, unit, span), span};
}

void weir_syntax_descend(weir_parser *p) {
    if (++p->depth > WEIR_SQL_MAX_DEPTH)
        weir_refuse(p->cx, p->token->span, NULL, "SQL may be nested at most %d deep",
                    WEIR_SQL_MAX_DEPTH);
}

void weir_syntax_ascend(weir_parser *p) {
    p->depth--;
}
