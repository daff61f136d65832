/* Turns the text of a file's cells into values. Text with one reading gets it. Text with two, such
 * as 1,234 or 03/04/2026, is read as the user said, or as other values of its column show, or of
 * its file. Failing that it raises a doubt, and is never guessed. */
#ifndef WEIR_FILES_NOTATION_H
#define WEIR_FILES_NOTATION_H
#include "files/sniff.h"
#include "files/spelling.h"

typedef enum weir_epoch {
    WEIR_EPOCH_DEFAULT, /* milliseconds; days in a DATE column */
    WEIR_EPOCH_SECONDS,
    WEIR_EPOCH_MILLIS,
    WEIR_EPOCH_MICROS,
    WEIR_EPOCH_NANOS,
    WEIR_EPOCH_SPREADSHEET /* days since 1899-12-30 */
} weir_epoch;

/* What the user said about a file. Zero leaves it to the content. */
typedef struct weir_dialect {
    const char *encoding;
    weir_file_kind kind;
    int decimal_mark;
    int date_order;
    weir_epoch epoch;
    uint8_t delimiter;
    bool raw_csv; /* keep the apostrophe before text that looks like a formula */
} weir_dialect;

/* The conventions that values have shown. */
typedef struct weir_evidence {
    unsigned marks;
    unsigned marks_if_whole; /* by 1,234 in a column of integers, which 1.234 is not */
    unsigned orders;
} weir_evidence;

typedef struct weir_column_notes {
    weir_evidence evidence;
    bool is_unused; /* so either reading will do */
    bool warned;
    bool has_epoch; /* a time in it was a number */
} weir_column_notes;

typedef struct weir_notation {
    weir_dialect dialect;
    const weir_type *type; /* the columns */
    weir_column_notes *columns;
    weir_evidence file;
    bool is_live;       /* there will be no survey */
    bool surveying;     /* it only gathers evidence */
    bool surveyed;      /* the evidence covers the whole file */
    bool may_presume;   /* before a survey, it may take 1.234 for what it usually is */
    bool favours_point; /* false for semicolons, which come with decimal commas */
    bool presumed;
    bool doubt;        /* a parse failed for want of evidence; the caller clears it */
    char warning[256]; /* likewise */
} weir_notation;

/* A weir_parse_fn for a column that is neither a STRING nor nested; `user` is the notation. Text
 * that is not `loose` is a JSON number. */
bool weir_notation_parse(void *user, size_t column, weir_bytes text, bool loose,
                         weir_scratch *scratch, weir_value *out);
/* The event time that a BIGINT column means. False if it is out of range. */
bool weir_notation_event_time(weir_notation *notation, size_t column, int64_t number,
                              int64_t *time_ms);
#endif
