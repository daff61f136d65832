#include "sql/functions/regex/reader.h"

#include "format/convert.h"

#include <stdio.h>
#include <utf8proc.h>

#define OTHER_LINE_ENDS "\\x{85}\\x{2028}\\x{2029}"
#define LINE_BREAK "\\r\\n|[\\n-\\r" OTHER_LINE_ENDS "])"
/* The start of a line break that is not the second half of a CR LF. */
#define LINE_END "[\\r" OTHER_LINE_ENDS "]|(?<!\\r)\\n"
#define UNICODE_WORD "[" WEIR_UNICODE_WORD "]"

enum { UNBOUNDED = INT32_MAX, REPEAT_LIMIT = 65535, NAME_LIMIT = 32 };

/* What is known of a capturing group. If it is both kept and optional, Java and PCRE2 may give it
 * different values, and it is marked in `is_unsure`. */
enum {
    IS_KEPT = 1,     /* Java keeps what it captured, although the match backs out of it */
    IS_OPTIONAL = 2, /* a match may leave it out, or repeat it */
    /* Java repeats it by a shortcut (see read_repeat), and records it wrongly if another repeat
     * surrounds that one. */
    IS_REPEATED = 4,
    IS_CLOSED = 8,
    IS_REFERRED_TO = 16
};

typedef struct group {
    unsigned marks;
    const int32_t *name; /* ends with > */
} group;

typedef struct parser {
    weir_regex_reader reader;
    weir_text text;
    group *groups;
    int group_count;
    int lookbehind_depth;
} parser;

/* What is known of a part of the pattern. */
typedef struct part {
    bool may_be_empty;
    bool has_choice; /* an alternative, or a repeat without a fixed count */
    bool has_line_break;
    bool is_assertion;
    int own_group; /* if the part is a capturing group */
} part;

static bool refuse(parser *p, const char *why) {
    return weir_regex_refuse(&p->reader, why);
}

static bool take(parser *p, int32_t symbol) {
    return weir_regex_take(&p->reader, symbol);
}

static bool put(parser *p, const char *text) {
    weir_text_add_string(&p->text, text);
    return true;
}

static bool put_number(parser *p, const char *before, int number, const char *after) {
    char text[32];
    (void)snprintf(text, sizeof text, "%s%d%s", before, number, after);
    return put(p, text);
}

/* Marks the groups that opened after the first `count`. */
static void mark_since(parser *p, int count, unsigned marks) {
    for (int i = count + 1; i <= p->group_count; i++) p->groups[i].marks |= marks;
}

/* ---- Assertions and references ---- */

static const char *line_start(unsigned flags) {
    if (!(flags & WEIR_MULTILINE)) return "\\A";
    if (flags & WEIR_UNIX_LINES) return "(?!\\z)(?<![^\\n])";
    return "(?!\\z)(?<![^\\n\\r" OTHER_LINE_ENDS "])(?!(?<=\\r)\\n)";
}

static const char *line_end(unsigned flags) {
    if (flags & WEIR_UNIX_LINES) return flags & WEIR_MULTILINE ? "(?![^\\n])" : "(?=\\n?\\z)";
    return flags & WEIR_MULTILINE ? "(?=\\z|" LINE_END ")" : "(?=(?:\\r\\n|" LINE_END ")?\\z)";
}

static bool put_callout(parser *p, int number) {
    return put_number(p, "(?C", number, ")");
}

static bool put_boundary(parser *p, bool is_wanted) {
    if (!(p->reader.flags & WEIR_UNICODE_CLASSES))
        return put_callout(p, is_wanted ? WEIR_REGEX_BOUNDARY : WEIR_REGEX_NO_BOUNDARY);
    put(p, is_wanted ? "(?=" : "(?!");
    return put(p,
               "(?<=" UNICODE_WORD ")(?!" UNICODE_WORD ")|(?<!" UNICODE_WORD ")" UNICODE_WORD ")");
}

static bool is_letter(int32_t symbol) {
    return (symbol | ' ') >= 'a' && (symbol | ' ') <= 'z';
}

/* Takes a group's name and the > after it. NULL if there is none. */
static const int32_t *take_name(parser *p) {
    const int32_t *name = p->reader.at;
    if (!is_letter(*name)) return NULL;
    while (is_letter(*p->reader.at) || weir_is_digit(*p->reader.at)) p->reader.at++;
    return p->reader.at - name <= NAME_LIMIT && take(p, '>') ? name : NULL;
}

static int take_group_by_name(parser *p) {
    const int32_t *name = take(p, '<') ? take_name(p) : NULL;
    for (int number = 1; name && number <= p->group_count; number++) {
        const int32_t *other = p->groups[number].name;
        for (size_t i = 0; other && other[i] == name[i]; i++)
            if (name[i] == '>') return number;
    }
    return 0;
}

/* Further digits belong to the number only while it names a group. */
static int take_group_by_number(parser *p, int number) {
    while (weir_is_digit(weir_regex_peek(&p->reader)) &&
           number * 10 + *p->reader.at - '0' <= p->group_count)
        number = number * 10 + *p->reader.at++ - '0';
    return number;
}

static bool put_reference(parser *p, int number) {
    if (!number || number > p->group_count || !(p->groups[number].marks & IS_CLOSED))
        return refuse(p, "a back reference must follow the end of its group");
    if (p->lookbehind_depth) return refuse(p, "a lookbehind cannot hold a back reference");
    p->groups[number].marks |= IS_REFERRED_TO;
    bool ignores_case = p->reader.flags & WEIR_IGNORES_CASE;
    p->reader.out->needs_ascii |= ignores_case;
    return put_number(p, ignores_case ? "(?i:\\g{" : "(?:\\g{", number, "})");
}

static bool is_quantifier(int32_t symbol) {
    return symbol == '*' || symbol == '+' || symbol == '?' || symbol == '{';
}

static bool read_escape(parser *p, part *out) {
    int32_t letter = p->reader.at[1];
    if (letter <= 0 || letter > 'z' || !strchr("AzZbBGRk123456789", letter))
        return weir_regex_character(&p->reader, &p->text);
    p->reader.at += 2;
    out->has_line_break = letter == 'R';
    out->may_be_empty = letter != 'R';
    out->is_assertion = strchr("AzZbBG", letter) != NULL;
    switch (letter) {
    case 'A': return put(p, "\\A");
    case 'z': return put(p, "\\z");
    case 'Z': return put(p, line_end(p->reader.flags & ~(unsigned)WEIR_MULTILINE));
    case 'b':
    case 'B': return put_boundary(p, letter == 'b');
    case 'G': return put_callout(p, WEIR_REGEX_LAST_MATCH_END);
    case 'R': /* Java gives back the LF of a CR LF, but not where \R is repeated. */
        out->has_line_break = !is_quantifier(weir_regex_peek(&p->reader));
        return put(p, out->has_line_break ? "(?:" LINE_BREAK : "(?>" LINE_BREAK);
    case 'k': return put_reference(p, take_group_by_name(p));
    default: return put_reference(p, take_group_by_number(p, letter - '0'));
    }
}

/* ---- Groups ---- */

static bool read_alternatives(parser *p, part *out);

static void read_flags(parser *p) {
    for (bool are_set = true;; p->reader.at++) {
        int32_t symbol = *p->reader.at;
        unsigned flag = 0;
        for (size_t i = 0; WEIR_REGEX_FLAG_LETTERS[i]; i++)
            if (WEIR_REGEX_FLAG_LETTERS[i] == symbol) flag = 1U << i;
        if (!flag && (symbol != '-' || !are_set)) return;
        if (flag == WEIR_UNICODE_CLASSES) flag |= WEIR_UNICODE_CASE;
        p->reader.flags = are_set ? p->reader.flags | flag : p->reader.flags & ~flag;
        are_set &= flag != 0;
    }
}

static bool open_capture(parser *p, const int32_t *name, part *out) {
    if (p->lookbehind_depth)
        return refuse(p, "a group in a lookbehind must not capture; write (?:...)");
    out->own_group = ++p->group_count;
    p->groups[p->group_count] = (group){.name = name};
    put(p, name ? "(?<" : "(");
    for (; name && name[-1] != '>'; name++) weir_text_add_byte(&p->text, *name);
    return true;
}

typedef enum group_kind { PLAIN, FLAGS_ONLY, ATOMIC, AHEAD, BEHIND } group_kind;

/* Reads what follows a ( up to the group's content. */
static bool open_group(parser *p, part *out, group_kind *kind, bool *is_negative) {
    weir_regex_peek(&p->reader);
    if (!take(p, '?')) return open_capture(p, NULL, out);
    if (take(p, '>')) {
        *kind = ATOMIC;
        return put(p, "(?>");
    }
    bool looks_back = take(p, '<');
    if ((*is_negative = take(p, '!')) || take(p, '=')) {
        *kind = looks_back ? BEHIND : AHEAD;
        put(p, looks_back ? "(?<" : "(?");
        return put(p, *is_negative ? "!" : "=");
    }
    if (looks_back) {
        const int32_t *name = take_name(p);
        return name ? open_capture(p, name, out)
                    : refuse(p, "a group's name is a letter, then up to 31 letters or digits");
    }
    read_flags(p);
    if (take(p, ':')) return put(p, "(?:");
    *kind = FLAGS_ONLY;
    return take(p, ')') || refuse(p, "Java has no such group or flag after (?");
}

static bool read_group(parser *p, part *out) {
    unsigned flags = p->reader.flags;
    int earlier = p->group_count;
    group_kind kind = PLAIN;
    bool is_negative = false;
    if (!open_group(p, out, &kind, &is_negative)) return false;
    if (kind == FLAGS_ONLY) return out->is_assertion = out->may_be_empty = true;
    if (++p->reader.depth > WEIR_REGEX_DEPTH_LIMIT) return refuse(p, "it nests too deep");
    part content;
    p->lookbehind_depth += kind == BEHIND;
    if (!read_alternatives(p, &content)) return false;
    if (!take(p, ')')) return refuse(p, "a ( is never closed");
    p->lookbehind_depth -= kind == BEHIND;
    p->reader.depth--;
    p->reader.flags = flags;
    content.own_group = out->own_group;
    *out = kind >= AHEAD ? (part){.may_be_empty = true, .is_assertion = true} : content;
    if (kind != PLAIN) mark_since(p, earlier, is_negative ? IS_KEPT | IS_OPTIONAL : IS_KEPT);
    if (out->own_group) p->groups[out->own_group].marks |= IS_CLOSED;
    return put(p, ")");
}

/* ---- Repeats and sequences ---- */

static bool read_atom(parser *p, part *out) {
    unsigned flags = p->reader.flags;
    int32_t symbol = *p->reader.at;
    *out = (part){0};
    if (is_quantifier(symbol))
        return refuse(p, "a *, +, ? or { has nothing to repeat; a plain one needs a backslash");
    if (symbol == '\\') return read_escape(p, out);
    if (take(p, '(')) return read_group(p, out);
    if (take(p, '.'))
        return put(p, flags & WEIR_DOT_IS_ALL   ? "[\\s\\S]"
                      : flags & WEIR_UNIX_LINES ? "[^\\n]"
                                                : "[^\\n\\r" OTHER_LINE_ENDS "]");
    if (!take(p, '^') && !take(p, '$')) return weir_regex_character(&p->reader, &p->text);
    out->is_assertion = out->may_be_empty = true;
    return put(p, symbol == '^' ? line_start(flags) : line_end(flags));
}

static int take_count(parser *p, int otherwise) {
    if (!weir_is_digit(*p->reader.at)) return otherwise;
    int count = 0;
    while (weir_is_digit(*p->reader.at) && count <= REPEAT_LIMIT)
        count = count * 10 + *p->reader.at++ - '0';
    return count;
}

static bool read_counts(parser *p, int *least, int *most) {
    int32_t symbol = *p->reader.at++;
    *least = symbol == '+';
    *most = symbol == '?' ? 1 : UNBOUNDED;
    if (symbol != '{') return true;
    *least = take_count(p, -1);
    *most = take(p, ',') ? take_count(p, UNBOUNDED) : *least;
    return (*least >= 0 && *least <= *most && take(p, '}')) ||
           refuse(p, "a count is written {2}, {2,} or {2,5}; a plain { needs a backslash");
}

/* `earlier` groups opened before the atom. */
static bool read_repeat(parser *p, part *atom, int earlier) {
    int least;
    int most;
    bool is_counted = *p->reader.at == '{';
    if (!read_counts(p, &least, &most)) return false;
    weir_regex_peek(&p->reader);
    bool is_lazy = take(p, '?');
    bool is_possessive = !is_lazy && take(p, '+');
    if (atom->is_assertion)
        return refuse(p, "an anchor, a lookaround or a flag cannot be repeated");
    if (atom->has_line_break) return refuse(p, "write (?>\\R) for \\R in a group that is repeated");
    /* Java ends a repeat at its first empty round, and PCRE2 does so only past the least count. */
    if (atom->may_be_empty && most > 1 && (is_counted || least))
        return refuse(p, "a part that can match nothing may be repeated only with * or ?");
    if (p->lookbehind_depth && least != most)
        return refuse(p, "each alternative of a lookbehind must have a fixed length");

    /* Java repeats a part that has no choices without recording each round for backtracking. */
    bool is_shortcut = is_possessive || (!atom->has_choice && (most > 1 || is_counted));
    bool tracks_own = atom->own_group && !is_possessive && !atom->may_be_empty;
    for (int i = earlier + 1; i <= p->group_count; i++) {
        group *inner = &p->groups[i];
        if (is_shortcut && !(tracks_own && i == atom->own_group)) inner->marks |= IS_KEPT;
        if (most > 1 && (inner->marks & IS_REPEATED)) inner->marks |= IS_KEPT;
        if (is_shortcut) inner->marks |= IS_REPEATED;
        inner->marks |= IS_OPTIONAL;
    }
    atom->may_be_empty |= !least;
    atom->has_choice |= least != most;
    put_number(p, "{", least, ",");
    if (most != UNBOUNDED) put_number(p, "", most, "");
    return put(p, is_lazy ? "}?" : is_possessive ? "}+" : "}");
}

static bool read_sequence(parser *p, part *out) {
    *out = (part){.may_be_empty = true};
    for (;;) {
        int32_t symbol = weir_regex_peek(&p->reader);
        if (symbol == WEIR_PATTERN_END || symbol == '|' || symbol == ')') return true;
        int earlier = p->group_count;
        part atom;
        if (!read_atom(p, &atom)) return false;
        if (is_quantifier(weir_regex_peek(&p->reader)) && !read_repeat(p, &atom, earlier))
            return false;
        out->may_be_empty &= atom.may_be_empty;
        out->has_choice |= atom.has_choice;
        out->has_line_break |= atom.has_line_break;
    }
}

static bool read_alternatives(parser *p, part *out) {
    int earlier = p->group_count;
    if (!read_sequence(p, out)) return false;
    while (take(p, '|')) {
        part next;
        put(p, "|");
        if (!read_sequence(p, &next)) return false;
        out->may_be_empty |= next.may_be_empty;
        out->has_line_break |= next.has_line_break;
        out->has_choice = true;
        mark_since(p, earlier, IS_OPTIONAL);
    }
    return true;
}

/* Java takes out \Q and \E before it parses. */
static void decode(weir_bytes text, int32_t *out) {
    bool is_quoted = false;
    bool is_escaped = false;
    for (size_t at = 0; at < text.size;) {
        if (!is_escaped && text.data[at] == '\\' && at + 1 < text.size &&
            text.data[at + 1] == (is_quoted ? 'E' : 'Q')) {
            is_quoted = !is_quoted;
            at += 2;
            continue;
        }
        at += (size_t)utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), out);
        is_escaped = !is_escaped && !is_quoted && *out == '\\';
        *out++ |= is_quoted ? WEIR_QUOTED : 0;
    }
    *out = WEIR_PATTERN_END;
}

bool weir_regex_translate(weir_scratch *scratch, weir_bytes java, weir_translation *out) {
    *out = (weir_translation){0};
    parser p = {.reader = {.scratch = scratch, .out = out}, .text = weir_text_on(scratch)};
    if (java.size > WEIR_REGEX_SIZE_LIMIT) return refuse(&p, "it may take 4096 bytes");
    if (!weir_utf8_valid(java)) return refuse(&p, "it is not valid UTF-8");
    int32_t *symbols = weir_scratch_alloc(scratch, (java.size + 1) * sizeof *symbols);
    p.groups = weir_scratch_alloc(scratch, (java.size + 1) * sizeof *p.groups);
    if (!symbols || !p.groups) return false;
    decode(java, symbols);
    p.reader.at = symbols;
    if (!read_alternatives(&p, &(part){0})) return false;
    if (*p.reader.at != WEIR_PATTERN_END) return refuse(&p, "a ) closes nothing");
    for (int i = 1; i <= p.group_count; i++) {
        unsigned marks = p.groups[i].marks;
        out->is_unsure[i] = (marks & IS_KEPT) && (marks & IS_OPTIONAL);
        if (out->is_unsure[i] && (marks & IS_REFERRED_TO)) return refuse(&p, WEIR_UNSURE_GROUP);
    }
    out->pattern = weir_text_bytes(&p.text);
    return !p.text.failed;
}
