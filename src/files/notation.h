/* Turns the text of a file's cells into values. Text with one reading gets it. Text with two, such
 * as 1,234 or 03/04/2026, is read as the user said, or as other values of its column show, or of
 * its file. If they show too little, or disagree, it raises a doubt, and is never guessed. */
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

/* The values that have only one reading, and so show a convention. */
typedef struct weir_witnesses {
    int64_t count;
    int64_t line; /* of the first */
    char text[32];
} weir_witnesses;

/* Each pair is in the order of its conventions' bits. */
typedef struct weir_evidence {
    weir_witnesses marks[2];
    weir_witnesses marks_if_whole[2]; /* by 1,234 in a column of integers, which 1.234 is not */
    weir_witnesses orders[2];
    int64_t ambiguous_numbers; /* of a column */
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
    int64_t line;       /* of the row being read; the caller sets it */
    bool is_live;       /* there will be no survey */
    bool surveying;     /* it only gathers evidence */
    bool surveyed;      /* the evidence covers the whole file */
    bool may_presume;   /* before a survey, it may take 1.234 for what it usually is */
    bool favours_point; /* false for semicolons, which come with decimal commas */
    unsigned presumed;  /* the marks by which ambiguous numbers were read, short of a survey */
    bool uses_order;    /* a column in use has dates of three numbers */
    bool doubt;         /* a parse failed for want of evidence; the caller clears it */
    char warning[256];  /* likewise */
} weir_notation;

/* A weir_parse_fn for a column that is neither a STRING nor nested; `user` is the notation. Text
 * that is not `loose` is a JSON number. */
bool weir_notation_parse(void *user, size_t column, weir_bytes text, bool loose,
                         weir_scratch *scratch, weir_value *out);
/* A survey reads the whole file between these. The second returns whether numbers that were read
 * before it may be wrong. */
void weir_notation_start_survey(weir_notation *notation);
bool weir_notation_end_survey(weir_notation *notation);
/* As seconds, these run from 1973 to 2286; as milliseconds, they lie in early 1970. */
static inline bool weir_looks_like_seconds(int64_t time_ms) {
    return time_ms >= 100000000 && time_ms < 10000000000;
}
/* The event time that a BIGINT column means. False if it is out of range. */
bool weir_notation_event_time(weir_notation *notation, size_t column, int64_t number,
                              int64_t *time_ms);
#endif
