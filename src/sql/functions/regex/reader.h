/* The cursor over a Java regular expression that both halves of the translation use. translate.c
 * handles the pattern's structure, and characters.c whatever matches one character. */
#ifndef WEIR_SQL_FUNCTIONS_REGEX_READER_H
#define WEIR_SQL_FUNCTIONS_REGEX_READER_H
#include "sql/functions/regex/translate.h"

/* A symbol is a code point, plus WEIR_QUOTED if it stood between \Q and \E. */
enum { WEIR_PATTERN_END = -1, WEIR_QUOTED = 1 << 24, WEIR_REGEX_DEPTH_LIMIT = 100 };

/* What \w lists under the flag U. */
#define WEIR_UNICODE_WORD "\\p{Alphabetic}\\p{M}\\p{Nd}\\p{Pc}\\x{200c}\\x{200d}"

/* Java's flags, in the order of WEIR_REGEX_FLAG_LETTERS. */
#define WEIR_REGEX_FLAG_LETTERS "idmsuxU"
enum {
    WEIR_IGNORES_CASE = 1,
    WEIR_UNIX_LINES = 2,
    WEIR_MULTILINE = 4,
    WEIR_DOT_IS_ALL = 8,
    WEIR_UNICODE_CASE = 16,
    WEIR_COMMENTS = 32,
    WEIR_UNICODE_CLASSES = 64
};

typedef struct weir_regex_reader {
    weir_scratch *scratch;
    weir_translation *out;
    const int32_t *at; /* the symbols end with WEIR_PATTERN_END */
    unsigned flags;
    int depth;
    const int32_t *cased; /* the code points that have another case, once needed; ends with 0 */
} weir_regex_reader;

/* Returns false. */
bool weir_regex_refuse(weir_regex_reader *reader, const char *why);
/* The next symbol, after any spaces and comments that the flags say to skip. */
int32_t weir_regex_peek(weir_regex_reader *reader);

/* Takes the very next symbol, if it is this one. */
static inline bool weir_regex_take(weir_regex_reader *reader, int32_t symbol) {
    if (*reader->at != symbol) return false;
    reader->at++;
    return true;
}

/* Reads a literal, an escape or a class, and adds a pattern that a quantifier may follow. */
bool weir_regex_character(weir_regex_reader *reader, weir_text *out);
#endif
