/* Numbers, dates and booleans as people and spreadsheets write them. The caller names a convention;
 * text that reads differently under two of them is ambiguous, which notation.h settles. */
#ifndef WEIR_FILES_SPELLING_H
#define WEIR_FILES_SPELLING_H
#include "files/text.h"

/* Conventions are bits, so that evidence for them can be united. */
enum { WEIR_DECIMAL_POINT = 1, WEIR_DECIMAL_COMMA = 2 };
enum { WEIR_DAY_FIRST = 1, WEIR_MONTH_FIRST = 2, WEIR_YEAR_FIRST = 4 };

typedef struct weir_plain_number {
    uint8_t text[120];
    size_t size;
} weir_plain_number;

/* Rewrites a number without thousands separators, with a point, and with any minus in front. */
bool weir_spell_number(weir_bytes text, int decimal_mark, weir_plain_number *out);

typedef struct weir_moment {
    int64_t days;    /* the date as written */
    int64_t time_ms; /* the time of day as written */
    int64_t offset_ms;
    bool has_time;
    bool needs_order; /* the date is three numbers, and does not start with a whole year */
    bool short_year;  /* and its year has two digits */
} weir_moment;

/* A date, with or without a time and an offset. */
bool weir_spell_moment(weir_bytes text, int order, weir_moment *out);
int64_t weir_moment_ms(const weir_moment *moment);
bool weir_spell_time(weir_bytes text, int64_t *time_ms);

bool weir_spell_boolean(weir_bytes text, int64_t *out);
/* Empty, or NA, N/A, NULL or \N. */
bool weir_spells_null(weir_bytes text);
#endif
