#include "sql/syntax/lexer.h"

#include "format/convert.h"

#include <strings.h>

enum { MAX_EXPANDED_SIZE = 1 << 20 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_word_part(char c) {
    return ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || is_digit(c) || c == '_' || c == '@';
}

static weir_span span_between(const weir_lexer *lexer, size_t start, size_t end) {
    return (weir_span){lexer->script, (uint32_t)start, (uint32_t)end};
}

/* The script ends with a zero byte, and has no other. */
static const char *here(const weir_lexer *lexer) {
    return lexer->script->text + lexer->at;
}

void weir_lexer_start(weir_lexer *lexer, weir_sql_context *cx, const weir_script *script) {
    *lexer = (weir_lexer){.cx = cx, .script = script};
    const uint8_t *text = (const uint8_t *)script->text;
    for (size_t at = 0, size; at < script->size; at += size) {
        size = text[at] ? weir_utf8_length(text + at, text + script->size) : 0;
        if (size) continue;
        weir_script readable = {script->name, script->text, at};
        weir_refuse(cx, (weir_span){&readable, (uint32_t)at, (uint32_t)at},
                    "save the file as UTF-8", "byte 0x%02X is not UTF-8 text", text[at]);
    }
}

/* ---- Variables ---- */

static weir_variable *find_variable(const weir_lexer *lexer, const char *name) {
    for (size_t i = 0; i < lexer->variable_count; i++)
        if (strcasecmp(lexer->variables[i].name, name) == 0) return &lexer->variables[i];
    return NULL;
}

void weir_lexer_define(weir_lexer *lexer, weir_variable variable, weir_span at) {
    weir_variable *known = find_variable(lexer, variable.name);
    if (known) {
        if (variable.fixed || !known->fixed) *known = variable;
        return;
    }
    if (lexer->variable_count == WEIR_SQL_MAX_DEFINITIONS)
        weir_refuse(lexer->cx, at, NULL, "a script may have at most %d variables",
                    WEIR_SQL_MAX_DEFINITIONS);
    WEIR_APPEND(lexer->cx, weir_variable, lexer->variables, lexer->variable_count, variable);
}

/* The size of the ${NAME} that `text` starts with, or 0. */
static size_t reference_size(const char *text) {
    if (text[0] != '$' || text[1] != '{' || is_digit(text[2])) return 0;
    size_t size = 2;
    while (is_word_part(text[size])) size++;
    return size > 2 && text[size] == '}' ? size + 1 : 0;
}

/* Adds the value of the reference at the cursor. In a string, one that is not defined may be
 * meant as it stands, as in a regular expression's replacement. */
static void expand(weir_lexer *lexer, weir_text *out, bool in_string) {
    weir_sql_context *cx = lexer->cx;
    size_t size = reference_size(here(lexer));
    weir_span at = span_between(lexer, lexer->at, lexer->at + size);
    const char *name = weir_must(cx, weir_pool_text(cx->pool, here(lexer) + 2, size - 3));
    const weir_variable *variable = find_variable(lexer, name);
    if (variable && variable->value) {
        weir_text_add_string(out, variable->value);
        lexer->expanded_size += strlen(variable->value);
    } else if (in_string) {
        weir_diag_warn(&cx->diag, at, "variable %s is not defined, so this stays as written", name);
        weir_text_add(out, here(lexer), size);
    } else {
        weir_nearest nearest = {.wanted = name};
        for (size_t i = 0; i < lexer->variable_count; i++)
            if (lexer->variables[i].value) weir_nearest_offer(&nearest, lexer->variables[i].name);
        weir_refuse_name(
            cx, at, &nearest,
            weir_sql_format(cx, "write DEFINE %s = '...'; or pass --define %s=...", name, name),
            "variable %s is not defined", name);
    }
    if (lexer->expanded_size > MAX_EXPANDED_SIZE)
        weir_refuse(cx, at, NULL, "variables may add at most 1 MiB to a script");
    lexer->at += size;
}

/* ---- Tokens ---- */

static void skip_blanks(weir_lexer *lexer) {
    for (;;) {
        lexer->at += strspn(here(lexer), " \t\r\n\f\v");
        const char *text = here(lexer);
        if (text[0] == '-' && text[1] == '-') {
            lexer->at += strcspn(text, "\r\n");
        } else if (text[0] == '/' && text[1] == '*') {
            const char *end = strstr(text + 2, "*/");
            if (!end)
                weir_refuse(lexer->cx, span_between(lexer, lexer->at, lexer->at + 2),
                            "end it with */", "this comment never ends");
            lexer->at += (size_t)(end + 2 - text);
        } else {
            return;
        }
    }
}

/* The size of the number that `text` starts with, or 0. */
static size_t number_size(const char *text, weir_sql_token_kind *kind) {
    static const char digits[] = "0123456789";
    if (!is_digit(text[text[0] == '.'])) return 0;
    size_t size = strspn(text, digits);
    *kind = text[size] == '.' ? WEIR_TOKEN_DECIMAL : WEIR_TOKEN_INTEGER;
    if (text[size] == '.') size += 1 + strspn(text + size + 1, digits);
    if ((text[size] | 0x20) != 'e') return size;
    size_t exponent = size + 1 + (text[size + 1] == '+' || text[size + 1] == '-');
    if (!is_digit(text[exponent])) return size;
    *kind = WEIR_TOKEN_DOUBLE;
    return exponent + strspn(text + exponent, digits);
}

static weir_sql_token_kind read_quoted(weir_lexer *lexer, weir_text *out) {
    size_t start = lexer->at++;
    char quote = lexer->script->text[start];
    bool is_string = quote == '\'';
    for (;;) {
        const char *text = here(lexer);
        if (!*text)
            weir_refuse(
                lexer->cx, span_between(lexer, start, start + 1),
                weir_sql_format(lexer->cx, "end it with %c, and double any inside it", quote),
                "this %s never ends", is_string ? "string" : "quoted name");
        if (reference_size(text)) {
            expand(lexer, out, is_string);
            continue;
        }
        lexer->at++;
        if (text[0] == quote && text[1] != quote) break;
        weir_text_add_byte(out, text[0]);
        if (text[0] == quote || (text[0] == '$' && reference_size(text + 1))) lexer->at++;
    }
    if (!is_string && !out->size && !out->failed)
        weir_refuse(lexer->cx, span_between(lexer, start, lexer->at),
                    "a string is written in single quotes", "a name cannot be empty");
    return is_string ? WEIR_TOKEN_STRING : WEIR_TOKEN_QUOTED;
}

/* A variable stands for one name or one number, never for more SQL. */
static weir_sql_token_kind read_word(weir_lexer *lexer, weir_text *out) {
    size_t start = lexer->at;
    for (;;) {
        if (reference_size(here(lexer)))
            expand(lexer, out, false);
        else if (is_word_part(*here(lexer)))
            weir_text_add_byte(out, lexer->script->text[lexer->at++]);
        else
            break;
    }
    weir_text_add_byte(out, 0);
    if (out->failed) weir_stop(lexer->cx);
    char *text = (char *)out->data;
    size_t size = --out->size;
    size_t sign = text[0] == '-';
    weir_sql_token_kind kind = WEIR_TOKEN_WORD;
    if (size > sign && number_size(text + sign, &kind) == size - sign) return kind;

    bool is_word = size > 0;
    for (size_t i = 0; i < size; i++) is_word = is_word && is_word_part(text[i]);
    if (!is_word)
        weir_refuse(lexer->cx, span_between(lexer, start, lexer->at),
                    "put it in single quotes for a string, or in backquotes for a name",
                    "'%.*s' is neither a name nor a number", WEIR_EXCERPT(weir_text_bytes(out)));
    for (size_t i = 0; i < size; i++)
        if (text[i] >= 'a' && text[i] <= 'z') text[i] = (char)(text[i] - 'a' + 'A');
    return WEIR_TOKEN_WORD;
}

static size_t symbol_size(const weir_lexer *lexer) {
    static const char *const pairs[] = {"<=", ">=", "<>", "!=", "||", "->", ":=", "=>", "::", "=="};
    const char *text = here(lexer);
    for (size_t i = 0; i < WEIR_COUNT(pairs); i++)
        if (strncmp(text, pairs[i], 2) == 0) return 2;
    if (strchr("()[],.+-*/%<>=", *text)) return 1;
    const uint8_t *bytes = (const uint8_t *)text;
    size_t size = weir_utf8_length(bytes, bytes + lexer->script->size - lexer->at);
    weir_refuse(lexer->cx, span_between(lexer, lexer->at, lexer->at + size),
                "a string goes in plain single quotes, and an unusual name in backquotes",
                "unexpected character '%.*s'", (int)size, text);
}

static weir_sql_token_kind read_text(weir_lexer *lexer, weir_text *out) {
    const char *text = here(lexer);
    if (!*text || *text == ';') {
        lexer->at += *text == ';';
        return WEIR_TOKEN_END;
    }
    if (strchr("'\"`", *text)) return read_quoted(lexer, out);
    weir_sql_token_kind kind = WEIR_TOKEN_SYMBOL;
    size_t size = number_size(text, &kind);
    if (!size || is_word_part(text[size])) {
        if (is_word_part(*text) || reference_size(text)) return read_word(lexer, out);
        kind = WEIR_TOKEN_SYMBOL;
        size = symbol_size(lexer);
    }
    weir_text_add(out, text, size);
    lexer->at += size;
    return kind;
}

static weir_sql_token read_token(weir_lexer *lexer) {
    size_t previous_end = lexer->at;
    skip_blanks(lexer);
    size_t start = lexer->at;
    weir_scratch_reset(&lexer->cx->scratch);
    weir_text text = weir_text_on(&lexer->cx->scratch);
    weir_sql_token token = {.kind = read_text(lexer, &text)};
    token.span = start == lexer->script->size ? span_between(lexer, previous_end, previous_end)
                                              : span_between(lexer, start, lexer->at);
    token.text = weir_keep_text(lexer->cx, &text);
    return token;
}

const weir_sql_token *weir_lexer_statement(weir_lexer *lexer) {
    for (skip_blanks(lexer); *here(lexer) == ';'; skip_blanks(lexer)) lexer->at++;
    if (!*here(lexer)) return NULL;
    for (size_t count = 0; count <= WEIR_SQL_MAX_TOKENS; count++) {
        if (count == lexer->capacity)
            WEIR_APPEND(lexer->cx, weir_sql_token, lexer->tokens, lexer->capacity,
                        (weir_sql_token){0});
        lexer->tokens[count] = read_token(lexer);
        if (lexer->tokens[count].kind == WEIR_TOKEN_END) return lexer->tokens;
    }
    weir_refuse(lexer->cx, lexer->tokens[0].span, "split it into several statements",
                "a statement may have at most %d words and symbols", WEIR_SQL_MAX_TOKENS);
}
