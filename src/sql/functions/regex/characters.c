/* Translates the parts of a Java regular expression that match one character: literals, escapes and
 * classes. reader.h and translate.h declare these functions. */
#include "sql/functions/regex/reader.h"

#include "format/convert.h"

#include <stdio.h>
#include <utf8proc.h>

enum { SHARP_S = 0xdf, LAST_CASED = 0x1e943, CASED_LIMIT = 4096, NAME_SIZE = 48 };

/* Some characters: what can stand in one pair of brackets, and alternatives that cannot, each of
 * which starts with a bar. */
typedef struct set {
    weir_text listed, others;
} set;

static set empty_set(weir_regex_reader *reader) {
    return (set){weir_text_on(reader->scratch), weir_text_on(reader->scratch)};
}

static void add_text(weir_text *out, const weir_text *text) {
    weir_text_add(out, text->data, text->size);
    out->failed |= text->failed;
}

static void write_set(const set *members, bool is_negated, weir_text *out) {
    bool has_others = members->others.size || members->others.failed;
    if (has_others) weir_text_add_string(out, is_negated ? "(?:(?!" : "(?>");
    if (members->listed.size || members->listed.failed) {
        weir_text_add_string(out, is_negated && !has_others ? "[^" : "[");
        add_text(out, &members->listed);
        weir_text_add_byte(out, ']');
    } else {
        weir_text_add_string(out, "(?!)");
    }
    add_text(out, &members->others);
    if (has_others) weir_text_add_string(out, is_negated ? ")[\\s\\S])" : ")");
}

/* ---- Letters and their cases ---- */

static void list_range(set *members, int32_t first, int32_t last) {
    char text[32];
    if (first == last)
        (void)snprintf(text, sizeof text, "\\x{%x}", (unsigned)first);
    else
        (void)snprintf(text, sizeof text, "\\x{%x}-\\x{%x}", (unsigned)first, (unsigned)last);
    weir_text_add_string(&members->listed, text);
}

static int32_t upper_of(int32_t letter) {
    return letter == SHARP_S ? letter : utf8proc_toupper(letter);
}

static int32_t folded(int32_t letter) {
    return utf8proc_tolower(upper_of(letter));
}

static bool list_cased(weir_regex_reader *reader) {
    if (reader->cased) return true;
    int32_t *next = weir_scratch_alloc(reader->scratch, CASED_LIMIT * sizeof *next);
    if (!(reader->cased = next)) return false;
    for (int32_t each = 'A'; each <= LAST_CASED && next < reader->cased + CASED_LIMIT - 1; each++)
        if (utf8proc_toupper(each) != each || utf8proc_tolower(each) != each) *next++ = each;
    *next = 0;
    return true;
}

static bool lies_in(int32_t letter, int32_t first, int32_t last) {
    return letter >= first && letter <= last;
}

/* PCRE2 would ignore the case of every letter, and Java by default ignores it only in ASCII. */
static bool add_range(weir_regex_reader *reader, set *members, int32_t first, int32_t last,
                      bool is_range) {
    list_range(members, first, last);
    if (!(reader->flags & WEIR_IGNORES_CASE)) return true;
    if (!(reader->flags & WEIR_UNICODE_CASE)) {
        for (int32_t each = 'A'; each <= 'z'; each = each == 'Z' ? 'a' : each + 1)
            if (lies_in(each ^ ' ', first, last)) list_range(members, each, each);
        return true;
    }
    /* Java pairs this letter with its capital only when it stands next to another literal. */
    reader->out->needs_no_sharp_s |= !is_range && first == SHARP_S;
    if (!list_cased(reader)) return false;
    int32_t wanted = folded(first);
    for (const int32_t *each = reader->cased; *each; each++) {
        bool is_alike =
            is_range ? lies_in(upper_of(*each), first, last) || lies_in(folded(*each), first, last)
                     : folded(*each) == wanted;
        if (is_alike && !lies_in(*each, first, last)) list_range(members, *each, *each);
    }
    return true;
}

/* ---- Named classes. Each is given as what stands between PCRE2's brackets. ---- */

#define UNICODE_CASED "\\p{Lowercase}\\p{Uppercase}\\p{Lt}"

static void add_named(set *members, const char *listed, bool is_negated) {
    weir_text *out = is_negated ? &members->others : &members->listed;
    if (is_negated) weir_text_add_string(out, "|[^");
    weir_text_add_string(out, listed);
    if (is_negated) weir_text_add_byte(out, ']');
}

/* PCRE2 has the same ones, but misreads its \D, \S and \W in brackets that also hold a \p. */
static const struct {
    int32_t letter;
    const char *ascii, *unicode;
} shorthands[] = {{'d', "\\d", "\\p{Nd}"},
                  {'D', "\\x00-/:-\\x{10ffff}", "\\p{Nd}"},
                  {'s', "\\s", "\\p{White_Space}"},
                  {'S', "\\x00-\\x08\\x0e-\\x1f!-\\x{10ffff}", "\\p{White_Space}"},
                  {'w', "\\w", WEIR_UNICODE_WORD},
                  {'W', "\\x00-/:-@\\[-\\^`{-\\x{10ffff}", WEIR_UNICODE_WORD},
                  {'h', "\\h", NULL},
                  {'H', "\\H", NULL},
                  {'v', "\\v", NULL},
                  {'V', "\\V", NULL}};

/* False if \ and this letter is no class. */
static bool add_shorthand(const weir_regex_reader *reader, set *members, int32_t letter) {
    for (size_t i = 0; i < WEIR_COUNT(shorthands); i++) {
        if (shorthands[i].letter != letter) continue;
        if (shorthands[i].unicode && (reader->flags & WEIR_UNICODE_CLASSES))
            add_named(members, shorthands[i].unicode, letter < 'a');
        else
            add_named(members, shorthands[i].ascii, false);
        return true;
    }
    return false;
}

/* `ascii` is for \p{Name}, and `unicode` for \p{IsName} or the flag U. Java has no other. */
static const struct {
    const char *name, *ascii, *unicode;
    bool is_one_case;
} properties[] = {{"Lower", "a-z", "\\p{Lowercase}", true},
                  {"Upper", "A-Z", "\\p{Uppercase}", true},
                  {"Alpha", "a-zA-Z", "\\p{Alphabetic}", false},
                  {"Digit", "0-9", "\\p{Nd}", false},
                  {"Alnum", "a-zA-Z0-9", "\\p{Alphabetic}\\p{Nd}", false},
                  {"Punct", "!-/:-@\\[-`{-~", "\\p{P}", false},
                  {"Graph", "!-~", NULL, false},
                  {"Print", " -~", NULL, false},
                  {"Blank", " \\t", "\\p{Zs}\\t", false},
                  {"Cntrl", "\\x00-\\x1f\\x7f", "\\p{Cc}", false},
                  {"XDigit", "0-9a-fA-F", NULL, false},
                  {"Space", "\\s", "\\p{White_Space}", false},
                  {"ASCII", "\\x00-\\x7f", "\\x00-\\x7f", false},
                  {"Lowercase", NULL, "\\p{Lowercase}", true},
                  {"Uppercase", NULL, "\\p{Uppercase}", true},
                  {"Alphabetic", NULL, "\\p{Alphabetic}", false},
                  {"Letter", NULL, "\\p{L}", false},
                  {"Ideographic", NULL, "\\p{Ideographic}", false},
                  {"Punctuation", NULL, "\\p{P}", false},
                  {"Control", NULL, "\\p{Cc}", false},
                  {"White_Space", NULL, "\\p{White_Space}", false},
                  {"WhiteSpace", NULL, "\\p{White_Space}", false}};

static bool take_prefix(const char **name, const char *prefix) {
    if (strncmp(*name, prefix, strlen(prefix)) != 0) return false;
    *name += strlen(prefix);
    return true;
}

static bool is_category(const char *name) {
    static const char all[] = " L Lu Ll Lt Lm Lo LC M Mn Mc Me N Nd Nl No P Pc Pd Ps Pe Pi Pf Po "
                              "S Sm Sc Sk So Z Zs Zl Zp C Cc Cf Cs Co Cn ";
    char word[NAME_SIZE + 2];
    (void)snprintf(word, sizeof word, " %s ", name);
    return strstr(all, word) != NULL;
}

/* NULL if Java lacks it, or PCRE2 has nothing like it. PCRE2 refuses a script that it lacks. */
static const char *property_named(unsigned flags, const char *name, char room[2 * NAME_SIZE]) {
    bool ignores_case = flags & WEIR_IGNORES_CASE;
    bool has_is = take_prefix(&name, "Is");
    bool is_script = !has_is && (take_prefix(&name, "sc=") || take_prefix(&name, "script="));
    bool is_general = !has_is && !is_script &&
                      (take_prefix(&name, "gc=") || take_prefix(&name, "general_category="));
    if (!is_script && is_category(name)) {
        bool is_cased = name[0] == 'L' && name[1] && strchr(ignores_case ? "Cult" : "C", name[1]);
        (void)snprintf(room, (size_t)2 * NAME_SIZE, "\\p{%s}", is_cased ? "L&" : name);
        return room;
    }
    for (size_t i = 0; i < WEIR_COUNT(properties) && !is_script; i++) {
        if (strcmp(name, properties[i].name) != 0) continue;
        if (is_general || (!has_is && !properties[i].ascii)) return NULL;
        bool is_unicode = has_is || (flags & WEIR_UNICODE_CLASSES);
        if (ignores_case && properties[i].is_one_case) return is_unicode ? UNICODE_CASED : "a-zA-Z";
        return is_unicode ? properties[i].unicode : properties[i].ascii;
    }
    if ((!has_is && !is_script) || strchr(name, '=') || strlen(name) < 3) return NULL;
    (void)snprintf(room, (size_t)2 * NAME_SIZE, "\\p{sc:%s}", name);
    return room;
}

static bool is_name_symbol(int32_t symbol) {
    return symbol == '_' || symbol == '=' || lies_in(symbol | ' ', 'a', 'z');
}

/* Reads what follows \p or \P. */
static bool add_property(weir_regex_reader *reader, set *members, bool is_negated) {
    char name[NAME_SIZE] = "";
    bool has_braces = weir_regex_take(reader, '{');
    size_t most = has_braces ? sizeof name - 1 : 1;
    for (size_t i = 0; i < most && is_name_symbol(*reader->at); i++) name[i] = (char)*reader->at++;
    char room[2 * NAME_SIZE];
    const char *listed = property_named(reader->flags, name, room);
    if (!listed || (has_braces && !weir_regex_take(reader, '}')))
        return weir_regex_refuse(reader,
                                 "\\p takes a category, a script or a POSIX class, such as "
                                 "\\p{Lu}, \\p{IsGreek} or \\p{Alpha}; write a block as a range");
    add_named(members, listed, is_negated);
    return true;
}

/* ---- Escapes ---- */

/* -1 if there are fewer than `least` digits. */
static int32_t take_digits(weir_regex_reader *reader, int base, int least, int most) {
    int32_t number = 0;
    int count = 0;
    for (; count < most && *reader->at < 128; count++, reader->at++) {
        int digit = weir_hex_digit(*reader->at);
        if (digit < 0 || digit >= base) break;
        number = number * base + digit;
    }
    /* Java would skip a space or a comment here, and read on. */
    const int32_t *end = reader->at;
    if (count < most) weir_regex_peek(reader);
    if (reader->at != end) return -1;
    return count < least ? -1 : number;
}

static int32_t take_utf16(weir_regex_reader *reader) {
    int32_t unit = take_digits(reader, 16, 4, 4);
    if (!lies_in(unit, 0xd800, 0xdbff)) return unit;
    if (!weir_regex_take(reader, '\\') || !weir_regex_take(reader, 'u')) return -1;
    int32_t low = take_digits(reader, 16, 4, 4);
    return lies_in(low, 0xdc00, 0xdfff) ? 0x10000 + (unit - 0xd800) * 0x400 + low - 0xdc00 : -1;
}

/* The character that \ and `letter` begin, or -1. */
static int32_t escaped(weir_regex_reader *reader, int32_t letter) {
    int32_t number = 0;
    switch (letter) {
    case 'a': return '\a';
    case 'e': return 0x1b;
    case 'f': return '\f';
    case 'n': return '\n';
    case 'r': return '\r';
    case 't': return '\t';
    case '0': return take_digits(reader, 8, 1, *reader->at <= '3' ? 3 : 2);
    case 'c': return lies_in(*reader->at, '?', 'z') ? *reader->at++ ^ 64 : -1;
    case 'u': return take_utf16(reader);
    case 'x':
        if (!weir_regex_take(reader, '{')) return take_digits(reader, 16, 2, 2);
        number = take_digits(reader, 16, 1, 7);
        return weir_regex_take(reader, '}') ? number : -1;
    default: return lies_in(letter | ' ', 'a', 'z') || weir_is_digit(letter) ? -1 : letter;
    }
}

/* Reads a character into `*code`; or adds a named class to `members`, and sets it to -1. */
static bool read_member(weir_regex_reader *reader, set *members, int32_t *code) {
    *code = -1;
    if (*reader->at == WEIR_PATTERN_END) return weir_regex_refuse(reader, "a [ is never closed");
    if (!weir_regex_take(reader, '\\')) {
        *code = *reader->at++ & ~WEIR_QUOTED;
        return true;
    }
    int32_t letter = *reader->at;
    if (letter == WEIR_PATTERN_END) return weir_regex_refuse(reader, "it ends in a backslash");
    reader->at++;
    if (letter == 'p' || letter == 'P') return add_property(reader, members, letter == 'P');
    if (add_shorthand(reader, members, letter)) return true;
    *code = escaped(reader, letter);
    if (*code >= 0 && utf8proc_codepoint_valid(*code)) return true;
    return weir_scratch_reject(reader->scratch,
                               "the regular expression is refused: \\%c is incomplete, names no "
                               "character, or is not supported here",
                               (char)letter);
}

/* ---- Classes ---- */

static bool add_member(weir_regex_reader *reader, set *members) {
    bool is_vertical = reader->at[0] == '\\' && reader->at[1] == 'v';
    int32_t first;
    int32_t last;
    if (!read_member(reader, members, &first)) return false;
    bool has_hyphen = weir_regex_peek(reader) == '-';
    if (is_vertical && has_hyphen) return weir_regex_refuse(reader, "write \\x0B to start a range");
    if (first < 0) return true;
    if (!has_hyphen || reader->at[1] == '[' || reader->at[1] == ']')
        return add_range(reader, members, first, first, false);
    reader->at++;
    weir_regex_peek(reader);
    if (!read_member(reader, members, &last)) return false;
    if (last < first) return weir_regex_refuse(reader, "a range must end above its start");
    return add_range(reader, members, first, last, true);
}

static bool read_class(weir_regex_reader *reader, weir_text *out);

static bool is_intersection(weir_regex_reader *reader) {
    return weir_regex_peek(reader) == '&' && reader->at[1] == '&';
}

/* Reads up to the end of the class or an &&. Java's reading of an operand after && depends on its
 * release, unless that is all classes or all characters. */
static bool read_operand(weir_regex_reader *reader, bool is_first, set *members) {
    bool has_class = false;
    bool has_member = false;
    while (!is_intersection(reader) &&
           (*reader->at != ']' || (is_first && !has_class && !has_member))) {
        bool is_class = weir_regex_take(reader, '[');
        if (*reader->at == '&' && !is_class && (!is_first || (reader->flags & WEIR_COMMENTS)))
            return weir_regex_refuse(reader, "write a plain & in this class as \\&");
        if (is_class) weir_text_add_byte(&members->others, '|');
        if (!(is_class ? read_class(reader, &members->others) : add_member(reader, members)))
            return false;
        *(is_class ? &has_class : &has_member) = true;
    }
    return has_class != has_member || (is_first && has_class) ||
           weir_regex_refuse(reader, "put each side of && in brackets of its own");
}

static bool is_posix_class(const int32_t *at) {
    if (*at++ != ':') return false;
    while (lies_in(*at, 'a', 'z')) at++;
    return at[0] == ':' && at[1] == ']';
}

/* Reads what follows a [. */
static bool read_class(weir_regex_reader *reader, weir_text *out) {
    if (is_posix_class(reader->at))
        return weir_regex_refuse(reader, "Java has no [:name:]; write \\p{Alpha} and the like");
    if (++reader->depth > WEIR_REGEX_DEPTH_LIMIT)
        return weir_regex_refuse(reader, "it nests too deep");
    bool is_negated = weir_regex_take(reader, '^');
    set members = empty_set(reader);
    if (!read_operand(reader, true, &members)) return false;
    while (is_intersection(reader)) {
        reader->at += 2;
        set right = empty_set(reader);
        set both = empty_set(reader);
        if (!read_operand(reader, false, &right)) return false;
        weir_text_add_string(&both.others, "|(?=");
        write_set(&members, false, &both.others);
        weir_text_add_byte(&both.others, ')');
        write_set(&right, false, &both.others);
        members = both;
    }
    reader->at++;
    reader->depth--;
    write_set(&members, is_negated, out);
    return true;
}

bool weir_regex_character(weir_regex_reader *reader, weir_text *out) {
    if (weir_regex_take(reader, '[')) return read_class(reader, out);
    set members = empty_set(reader);
    int32_t code;
    if (!read_member(reader, &members, &code) ||
        (code >= 0 && !add_range(reader, &members, code, code, false)))
        return false;
    write_set(&members, false, out);
    return true;
}

/* ---- Word boundaries ---- */

static int32_t character_at(weir_bytes text, size_t at) {
    int32_t code = 0;
    utf8proc_iterate(text.data + at, (utf8proc_ssize_t)(text.size - at), &code);
    return code;
}

static size_t step_back(weir_bytes text, size_t at) {
    for (at--; at && (text.data[at] & 0xc0) == 0x80;) at--;
    return at;
}

static bool is_letter_or_digit(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_LO) ||
           category == UTF8PROC_CATEGORY_ND;
}

/* Unlike \w, this knows every script. An accent belongs to a word if its letter does. */
static bool is_in_word(weir_bytes text, size_t at) {
    int32_t code = character_at(text, at);
    if (code == '_') return true;
    while (at && utf8proc_category(code) == UTF8PROC_CATEGORY_MN)
        code = character_at(text, at = step_back(text, at));
    return is_letter_or_digit(code);
}

bool weir_regex_is_boundary(weir_bytes text, size_t at) {
    /* An accent is in a word just when what it follows is, so a run of them is read only once. */
    if (at && at < text.size && text.data[at - 1] != '_' &&
        utf8proc_category(character_at(text, at)) == UTF8PROC_CATEGORY_MN)
        return false;
    return (at && is_in_word(text, step_back(text, at))) !=
           (at < text.size && is_in_word(text, at));
}
