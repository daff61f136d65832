/* Patterns are written as for Java 17, and matched by PCRE2. The two give the same syntax different
 * meanings in many places, so nothing is passed on as it is: a pattern is parsed by Java's rules,
 * and written out with every flag, class and anchor spelt in full. What cannot be made to match
 * alike is refused. tests/sql/test_regex.py compares the result with Java itself. */
#ifndef WEIR_SQL_FUNCTIONS_REGEX_TRANSLATE_H
#define WEIR_SQL_FUNCTIONS_REGEX_TRANSLATE_H
#include "format/value.h"

enum { WEIR_REGEX_SIZE_LIMIT = 4096, WEIR_REGEX_GROUP_LIMIT = WEIR_REGEX_SIZE_LIMIT / 2 + 1 };

/* The numbers of the callouts that stand for assertions that PCRE2 cannot express. */
enum {
    WEIR_REGEX_BOUNDARY = 1,
    WEIR_REGEX_NO_BOUNDARY,
    WEIR_REGEX_LAST_MATCH_END,
};

#define WEIR_UNSURE_GROUP                                                                          \
    "Java may give this group a value from a path that it abandoned; take the group out of the "   \
    "repeat, lookaround or atomic group around it"

typedef struct weir_translation {
    weir_bytes pattern; /* for PCRE2, with PCRE2_UTF as its only option of syntax */
    /* It matches as Java does only on text that is ASCII, or that has no capital sharp s. */
    bool needs_ascii, needs_no_sharp_s;
    /* Java does not undo what these groups captured on a path that it then gave up. */
    bool is_unsure[WEIR_REGEX_GROUP_LIMIT];
} weir_translation;

/* The new pattern lies in `scratch`. A refusal has the status WEIR_INVALID. */
bool weir_regex_translate(weir_scratch *scratch, weir_bytes java, weir_translation *out);

/* Whether Java's \b holds at this place in valid UTF-8. */
bool weir_regex_is_boundary(weir_bytes text, size_t at);
#endif
