/* Parses numbers, dates and booleans as people and spreadsheets write them, such as 1.234,50 or "4
 * March 2026". The caller says which convention to apply: a decimal point or a comma, and which
 * part of a date comes first. Text that reads differently under two conventions is ambiguous, and
 * value_read.h decides what to do about that. */
#ifndef WEIR_FORMAT_SPELLING_H
#define WEIR_FORMAT_SPELLING_H
#include "format/value.h"

weir_bytes weir_trim_slowly(weir_bytes text);

/* Without the spaces, tabs, no-break spaces and zero-width marks at either end. */
static inline weir_bytes weir_strip(weir_bytes text) {
    bool is_tight =
        text.size == 0 || ((int8_t)text.data[0] > ' ' && (int8_t)text.data[text.size - 1] > ' ');
    return is_tight ? text : weir_trim_slowly(text);
}

/* Conventions are bits, so that evidence for them can be united. */
enum { WEIR_DECIMAL_POINT = 1, WEIR_DECIMAL_COMMA = 2 };
enum { WEIR_DAY_FIRST = 1, WEIR_MONTH_FIRST = 2, WEIR_YEAR_FIRST = 4 };

typedef struct weir_plain_number {
    uint8_t text[120];
    size_t size;
} weir_plain_number;

/* Rewrites a number without thousands separators, with a point, and with any minus in front. */
bool weir_spell_number(weir_bytes text, int decimal_mark, weir_plain_number *out);
/* Reads it with a point and with a comma, and returns the marks that fit. */
unsigned weir_spell_marks(weir_bytes text, weir_plain_number readings[2]);
/* Whether both marks fit, and give different numbers. */
bool weir_marks_disagree(unsigned fits, const weir_plain_number readings[2]);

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
/* Reads a date that needs an order in all three, and returns the orders that fit. */
unsigned weir_spell_orders(weir_bytes text, weir_moment readings[3]);
/* The order of such a date, if the date itself leaves no doubt of its meaning; else 0. */
unsigned weir_sole_order(unsigned fits, const weir_moment readings[3]);
int64_t weir_moment_ms(const weir_moment *moment);
bool weir_spell_time(weir_bytes text, int64_t *time_ms);

bool weir_spell_boolean(weir_bytes text, int64_t *out);
/* Empty, or NA, N/A, NULL or \N. */
bool weir_spells_null(weir_bytes text);
#endif
