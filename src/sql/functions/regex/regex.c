/* The SQL functions that take a regular expression. They behave as Java's Matcher does, but PCRE2
 * runs them (translate.h). PCRE2's own match limit starts afresh at each place in the text, so it
 * does not bound a call. Instead, a callout at each item of the pattern counts the work of the
 * whole call. */
#include "sql/functions/function.h"
#include "sql/functions/regex/translate.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

enum { STEP_LIMIT = 5000000, STEPS_PER_BYTE = 20, HEAP_LIMIT_KIB = 16384 };

typedef struct regex {
    weir_translation translation;
    pcre2_code *code;
    pcre2_match_data *match;
    pcre2_match_context *context;
    uint32_t group_count;
    size_t steps_left, position;
    size_t last_end; /* of the last match in this text */
} regex;

/* A walk over the matches in one text. */
typedef struct search {
    regex *regex;
    weir_scratch *scratch;
    weir_bytes text;
    size_t from;
    bool failed;
} search;

/* PCRE2 takes its memory from a pool, which is in the budget and is released as a whole. */
static void *take_memory(size_t size, void *pool) {
    return weir_pool_alloc(pool, size);
}

static void leave_memory(void *memory, void *pool) {
    (void)memory, (void)pool;
}

/* Zero lets the match go on, 1 makes it backtrack, and an error ends it. */
static int take_step(pcre2_callout_block *step, void *thing) {
    regex *compiled = thing;
    size_t now = step->current_position;
    size_t cost = 1 + (now > compiled->position ? now - compiled->position : 0);
    compiled->position = now;
    if (cost > compiled->steps_left) return PCRE2_ERROR_MATCHLIMIT;
    compiled->steps_left -= cost;
    weir_bytes text = weir_bytes_of(step->subject, step->subject_length);
    switch (step->callout_number) {
    case WEIR_REGEX_BOUNDARY: return !weir_regex_is_boundary(text, now);
    case WEIR_REGEX_NO_BOUNDARY: return weir_regex_is_boundary(text, now);
    case WEIR_REGEX_LAST_MATCH_END: return now != compiled->last_end;
    default: return 0;
    }
}

static bool fail_for(weir_scratch *scratch, int error) {
    PCRE2_UCHAR cause[120];
    if (error == PCRE2_ERROR_NOMEMORY || error == PCRE2_ERROR_HEAP_FAILED)
        return weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    if (error == PCRE2_ERROR_MATCHLIMIT || error == PCRE2_ERROR_HEAPLIMIT ||
        error == PCRE2_ERROR_DEPTHLIMIT)
        return weir_scratch_reject(scratch,
                                   "the regular expression takes too much work on this text");
    pcre2_get_error_message(error, cause, sizeof cause);
    return weir_scratch_reject(scratch, "the regular expression is refused: %s",
                               (const char *)cause);
}

static bool compile_into(regex *compiled, weir_pool *pool, weir_scratch *scratch, weir_bytes java) {
    if (!weir_regex_translate(scratch, java, &compiled->translation)) return false;
    weir_bytes pattern = compiled->translation.pattern;
    /* PCRE2 drops backtracking that it thinks useless, wrongly so before a callout that can fail,
     * and in release 10.42 before an optional atomic group. */
    uint32_t options = PCRE2_UTF | PCRE2_AUTO_CALLOUT | PCRE2_NO_AUTO_POSSESS;
    pcre2_general_context *memory = pcre2_general_context_create(take_memory, leave_memory, pool);
    pcre2_compile_context *settings = memory ? pcre2_compile_context_create(memory) : NULL;
    if (!settings) return weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    pcre2_set_newline(settings, PCRE2_NEWLINE_LF); /* so a match may start inside a CR LF */
    int error = 0;
    size_t at = 0;
    compiled->code = pcre2_compile(pattern.data, pattern.size, options, &error, &at, settings);
    if (!compiled->code) return fail_for(scratch, error);
    compiled->match = pcre2_match_data_create_from_pattern(compiled->code, memory);
    compiled->context = pcre2_match_context_create(memory);
    if (!compiled->match || !compiled->context) return weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    pcre2_pattern_info(compiled->code, PCRE2_INFO_CAPTURECOUNT, &compiled->group_count);
    pcre2_set_callout(compiled->context, take_step, compiled);
    pcre2_set_heap_limit(compiled->context, HEAP_LIMIT_KIB);
    return true;
}

static regex *compile(weir_pool *pool, weir_scratch *scratch, weir_bytes pattern) {
    regex *compiled = WEIR_POOL_NEW(pool, regex, 1);
    if (compiled) return compile_into(compiled, pool, scratch, pattern) ? compiled : NULL;
    weir_scratch_stop(scratch, WEIR_NO_MEMORY);
    return NULL;
}

static bool is_regex(weir_scratch *scratch, weir_bytes pattern) {
    return compile(&scratch->pool, scratch, pattern) != NULL;
}

/* A row's variant says which of the first two arguments is the pattern; the other is the text. */
static bool bind_regex(weir_compiler *compiler, weir_expr *node, const weir_expr *const *given) {
    (void)given;
    return weir_node_check_constant(
        compiler, node->args[((const weir_function *)node->data)->variant], is_regex);
}

static bool suits_text(const search *walk) {
    const weir_translation *translation = &walk->regex->translation;
    for (size_t i = 0; translation->needs_ascii && i < walk->text.size; i++)
        if (walk->text.data[i] > 127)
            return weir_scratch_reject(walk->scratch, "a back reference can ignore case only in "
                                                      "ASCII text; use LCASE on the text instead");
    if (translation->needs_no_sharp_s && memmem(walk->text.data, walk->text.size, "\u1E9E", 3))
        return weir_scratch_reject(walk->scratch, "whether a sharp s matches its capital is not "
                                                  "defined; use LCASE on the text instead");
    return true;
}

static bool is_sure_of(const search *walk, size_t group) {
    return !walk->regex->translation.is_unsure[group] ||
           weir_scratch_reject(walk->scratch, "group %zu is refused: " WEIR_UNSURE_GROUP, group);
}

static bool start_search(const weir_call *call, search *walk) {
    weir_bytes pattern = call->args[call->variant].bytes;
    *walk = (search){.scratch = call->scratch, .text = call->args[!call->variant].bytes};
    if (!weir_utf8_valid(walk->text))
        return weir_scratch_fail(call->scratch, "the text is not valid UTF-8");
    weir_memo *memo = weir_eval_memo(call->eval, call->expr, pattern);
    if (!memo) return false;
    if (!memo->made) memo->made = compile(&memo->pool, call->scratch, pattern);
    if (!(walk->regex = memo->made)) return false;
    walk->regex->steps_left = STEP_LIMIT + STEPS_PER_BYTE * walk->text.size;
    walk->regex->position = walk->regex->last_end = 0;
    return suits_text(walk);
}

/* Null if the group took no part in the match. */
static weir_bytes group_of(const search *walk, size_t group) {
    const size_t *bounds = pcre2_get_ovector_pointer(walk->regex->match) + 2 * group;
    if (bounds[0] == PCRE2_UNSET || bounds[0] > bounds[1]) return WEIR_NULL;
    return weir_bytes_of(walk->text.data + bounds[0], bounds[1] - bounds[0]);
}

static bool next_match(search *walk) {
    weir_bytes text = walk->text;
    if (walk->from > text.size) return false;
    int outcome = pcre2_match(walk->regex->code, text.data, text.size, walk->from,
                              PCRE2_NO_UTF_CHECK, walk->regex->match, walk->regex->context);
    if (outcome < 0) {
        walk->failed = outcome != PCRE2_ERROR_NOMATCH && !fail_for(walk->scratch, outcome);
        return false;
    }
    weir_bytes match = group_of(walk, 0);
    if (!match.data || match.data < text.data + walk->from) return false;
    size_t end = walk->from = (size_t)(match.data - text.data) + match.size;
    walk->regex->last_end = end;
    if (!match.size)
        walk->from +=
            end < text.size ? weir_utf8_length(text.data + end, text.data + text.size) : 1;
    return true;
}

static bool extract(const weir_call *call, weir_value *out) {
    search walk;
    size_t group = call->count > 2 ? (size_t)call->args[2].integer : 0;
    if (!start_search(call, &walk)) return false;
    if (group > walk.regex->group_count) return true;
    if (!is_sure_of(&walk, group)) return false;
    if (call->expr->type->kind == WEIR_TYPE_STRING) {
        if (next_match(&walk)) *out = weir_bytes_value(group_of(&walk, group));
        return !walk.failed;
    }
    weir_values found = {0};
    while (next_match(&walk))
        if (!weir_values_add(call->scratch, &found, weir_bytes_value(group_of(&walk, group))))
            return false;
    return !walk.failed && weir_give_array(call, &found, out);
}

/* Takes what follows a $: a number, as long as it names a group, or {name}. Negative if neither. */
static int take_group(const search *walk, weir_bytes *rest) {
    char name[64] = {0};
    const uint8_t *end =
        rest->size && rest->data[0] == '{' ? memchr(rest->data, '}', rest->size) : NULL;
    if (end && (size_t)(end - rest->data) < sizeof name) {
        memcpy(name, rest->data + 1, (size_t)(end - rest->data) - 1);
        *rest = weir_bytes_after(*rest, (size_t)(end - rest->data) + 1);
        return pcre2_substring_number_from_name(walk->regex->code, (PCRE2_SPTR)name);
    }
    int group = -1;
    for (; rest->size && weir_is_digit(rest->data[0]); *rest = weir_bytes_after(*rest, 1)) {
        int longer = (group < 0 ? 0 : group * 10) + rest->data[0] - '0';
        if ((uint32_t)longer > walk->regex->group_count) break;
        group = longer;
    }
    return group;
}

static bool add_replacement(weir_text *out, const search *walk, weir_bytes rest) {
    if (rest.size > walk->regex->steps_left) return fail_for(walk->scratch, PCRE2_ERROR_MATCHLIMIT);
    walk->regex->steps_left -= rest.size / STEPS_PER_BYTE;
    while (rest.size) {
        uint8_t byte = rest.data[0];
        rest = weir_bytes_after(rest, 1);
        if (byte == '$') {
            int group = take_group(walk, &rest);
            if (group < 0)
                return weir_scratch_fail(
                    walk->scratch, "a $ in the replacement names no group; \\$ is a plain one");
            if (!is_sure_of(walk, (size_t)group)) return false;
            weir_bytes text = group_of(walk, (size_t)group);
            weir_text_add(out, text.data, text.size);
        } else if (byte != '\\') {
            weir_text_add_byte(out, byte);
        } else if (rest.size) {
            weir_text_add_byte(out, rest.data[0]);
            rest = weir_bytes_after(rest, 1);
        } else {
            return weir_scratch_fail(walk->scratch, "the replacement ends in a backslash");
        }
    }
    return !out->failed;
}

/* Takes the last match and what comes before it off `*rest`, and gives the latter. */
static weir_bytes take_until_match(const search *walk, weir_bytes *rest) {
    weir_bytes match = group_of(walk, 0);
    weir_bytes before = weir_bytes_of(rest->data, (size_t)(match.data - rest->data));
    *rest = weir_bytes_after(*rest, before.size + match.size);
    return before;
}

static bool replace(const weir_call *call, weir_value *out) {
    search walk;
    if (!start_search(call, &walk)) return false;
    weir_text replaced = weir_text_on(call->scratch);
    weir_bytes rest = walk.text;
    while (next_match(&walk)) {
        weir_bytes before = take_until_match(&walk, &rest);
        weir_text_add(&replaced, before.data, before.size);
        if (!add_replacement(&replaced, &walk, call->args[2].bytes)) return false;
    }
    weir_text_add(&replaced, rest.data, rest.size);
    return !walk.failed && weir_give_text(out, &replaced);
}

static bool matches_empty_text(const search *walk) {
    search empty = {walk->regex, walk->scratch, WEIR_EMPTY, 0, false};
    walk->regex->last_end = 0;
    return next_match(&empty);
}

static bool split(const weir_call *call, weir_value *out) {
    search walk;
    if (!start_search(call, &walk)) return false;
    weir_values pieces = {0};
    weir_bytes rest = walk.text;
    while (next_match(&walk)) {
        weir_bytes match = group_of(&walk, 0);
        bool at_an_end =
            match.data == walk.text.data || match.data == walk.text.data + walk.text.size;
        if (!match.size && at_an_end) continue;
        if (!weir_values_add(call->scratch, &pieces,
                             weir_bytes_value(take_until_match(&walk, &rest))))
            return false;
    }
    if (walk.failed || !weir_values_add(call->scratch, &pieces, weir_bytes_value(rest)))
        return false;
    /* If the pattern matches an empty text, ksqlDB splits as Java's Pattern.split does. */
    if (walk.text.size && !rest.size && matches_empty_text(&walk))
        while (pieces.count && !pieces.items[pieces.count - 1].bytes.size) pieces.count--;
    return weir_give_array(call, &pieces, out);
}

const weir_function weir_regex_functions[] = {
    {"REGEXP_EXTRACT", "STRING pattern, STRING text", "STRING", extract, .bind = bind_regex,
     .summary = "The first match, or a group of it; null if there is none."},
    {"REGEXP_EXTRACT", "STRING pattern, STRING text, INTEGER group", "STRING", extract,
     .bind = bind_regex},
    {"REGEXP_EXTRACT_ALL", "STRING pattern, STRING text", "ARRAY<STRING>", extract,
     .bind = bind_regex, .summary = "Every match, or a group of each."},
    {"REGEXP_EXTRACT_ALL", "STRING pattern, STRING text, INTEGER group", "ARRAY<STRING>", extract,
     .bind = bind_regex},
    {"REGEXP_REPLACE", "STRING text, STRING pattern, STRING new", "STRING", replace, .variant = 1,
     .bind = bind_regex,
     .summary = "With `new` in place of each match. In `new`, `$1` and `${name}` are groups."},
    {"REGEXP_SPLIT_TO_ARRAY", "STRING text, STRING pattern", "ARRAY<STRING>", split, .variant = 1,
     .bind = bind_regex,
     .summary = "The pieces between matches. If the pattern matches an empty text, empty pieces at "
                "the end are left out."},
    {0}};
