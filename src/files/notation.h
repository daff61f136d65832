/* Works out how a file writes its numbers and dates, and passes that on to format/value_read.h.
 * Some text can be read in two ways, such as 1,234 or 03/04/2026. It is read as the user's flags
 * say, or else as the unambiguous values in its column or its file show, such as 1,5 or 25/03/2026.
 * If those are too few or disagree, parsing fails and sets `doubt`. The caller may then prescan the
 * whole file for more evidence. Weir never guesses. */
#ifndef WEIR_FILES_NOTATION_H
#define WEIR_FILES_NOTATION_H
#include "files/sniff.h"
#include "format/value_read.h"

/* What the user said about a file. Zero leaves it to the content. */
typedef struct weir_dialect {
    const char *encoding;
    weir_file_kind kind;
    weir_conventions conventions;
    uint8_t delimiter;
} weir_dialect;

/* Counts the values that can be read in only one way, and so show a convention. It keeps the first
 * for messages. */
typedef struct weir_examples {
    int64_t count;
    int64_t line; /* of the first */
    char text[32];
} weir_examples;

/* In `marks`, the first entry is for a decimal point and the second for a comma. In `orders`, the
 * first is for the day first and the second for the month first. */
typedef struct weir_evidence {
    weir_examples marks[2];
    /* Weaker evidence: in a column of integers, the comma of 1,234 must be grouping thousands. */
    weir_examples marks_if_whole[2];
    weir_examples orders[2];
    int64_t ambiguous_numbers; /* of a column */
} weir_evidence;

typedef struct weir_column_notes {
    weir_evidence evidence;
    bool is_unused; /* so either reading will do */
} weir_column_notes;

typedef struct weir_notation {
    weir_dialect dialect;
    const weir_type *type; /* the columns */
    weir_column_notes *columns;
    weir_evidence file;
    int64_t line;       /* of the row being read; the caller sets it */
    bool is_live;       /* there will be no prescan */
    bool prescanning;   /* it only gathers evidence */
    bool prescanned;    /* the evidence covers the whole file */
    bool may_presume;   /* before a prescan, it may take 1.234 for what it usually is */
    bool favours_point; /* false for semicolons, which come with decimal commas */
    unsigned presumed;  /* the marks that ambiguous numbers were read with so far */
    bool uses_order;    /* a column in use has dates of three numbers */
    bool doubt;         /* a parse failed for want of evidence; the caller clears it */
} weir_notation;

/* A spreadsheet saves a date that has lost its format as days since 1899. These are 1980 to 2049;
 * as days since 1970, they would start in 2050. */
static inline bool weir_looks_like_serial_date(int64_t number) {
    return number >= 29221 && number < 54789;
}

/* A weir_parse_fn for a column whose type has a fixed size; `user` is the notation. Text
 * that is not `loose` is a JSON number. */
bool weir_notation_parse(void *user, size_t column, weir_bytes text, bool loose,
                         weir_scratch *scratch, weir_value *out);
/* A prescan reads the whole file between these. The second returns whether numbers that were read
 * before it may be wrong. */
void weir_notation_start_prescan(weir_notation *notation);
bool weir_notation_end_prescan(weir_notation *notation);
#endif
