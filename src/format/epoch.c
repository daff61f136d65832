#include "format/epoch.h"

#include "format/convert.h"
#include "format/spelling.h"

#include <inttypes.h>

enum { SPREADSHEET_1970 = 25569 };

#define YEAR_10000_MS ((int64_t)WEIR_DAYS_TO_YEAR_10000 * WEIR_DAY_MS)

const char *weir_epoch_name(weir_epoch epoch) {
    static const char *const names[] = {NULL,     "seconds", "millis",
                                        "micros", "nanos",   "spreadsheet"};
    return epoch <= WEIR_EPOCH_SPREADSHEET ? names[epoch] : NULL;
}

/* Each range is about the years 1973 to 2286 in its unit. As milliseconds, the first lies in early
 * 1970, and the others past the year 9999. The last leaves out INT64_MAX, which means "never". */
weir_epoch weir_epoch_suggested(int64_t number) {
    if (number >= 100000000 && number < 10000000000) return WEIR_EPOCH_SECONDS;
    if (number >= YEAR_10000_MS && number < 10000000000000000) return WEIR_EPOCH_MICROS;
    if (number >= 100000000000000000 && number < 9000000000000000000) return WEIR_EPOCH_NANOS;
    return WEIR_EPOCH_MILLIS;
}

bool weir_spells_date(int64_t number) {
    char digits[WEIR_PRINT_SIZE];
    weir_moment moment;
    int64_t date = number >= 100000000 ? number / 1000000 : number;
    return date >= 19000101 && date < 21000101 &&
           weir_spell_moment(weir_bytes_of(digits, weir_print_integer(digits, date)), 0, &moment);
}

/* `one` is the `number` that stands for one whole unit. */
static bool scale(weir_epoch epoch, weir_decimal number, weir_decimal one, int64_t *time_ms) {
    if (epoch == WEIR_EPOCH_SECONDS) number *= 1000;
    if (epoch == WEIR_EPOCH_MICROS) one *= 1000;
    if (epoch == WEIR_EPOCH_NANOS) one *= 1000000;
    if (epoch == WEIR_EPOCH_SPREADSHEET)
        number = (number - SPREADSHEET_1970 * one) * WEIR_DAY_MS + one / 2;
    number = number / one - (number % one < 0);
    *time_ms = (int64_t)number;
    return number == *time_ms;
}

bool weir_epoch_scale(weir_epoch epoch, int64_t number, int64_t *time_ms) {
    return scale(epoch, number, 1, time_ms);
}

static bool check_undeclared(weir_scratch *scratch, int64_t number) {
    weir_epoch suggested = weir_epoch_suggested(number);
    if (suggested != WEIR_EPOCH_MILLIS)
        return weir_scratch_fail(scratch,
                                 "%" PRId64 " looks like epoch %s, not millis. Say which with "
                                 "TIMESTAMP_UNIT='%s' in the WITH clause, or on files with --epoch",
                                 number, weir_epoch_name(suggested), weir_epoch_name(suggested));
    /* A number of eight digits passes even if it spells a date, because some small times do by
     * chance. */
    return number < 100000000 || !weir_spells_date(number) ||
           weir_scratch_fail(scratch,
                             "%" PRId64 " looks like a date, not epoch millis. Declare a STRING "
                             "with a TIMESTAMP_FORMAT, or confirm it with TIMESTAMP_UNIT='millis'",
                             number);
}

/* A declared unit applies to all of a source's time columns. This refuses a value from a column
 * that is in milliseconds after all. */
static bool take_declared(weir_scratch *scratch, weir_epoch epoch, weir_decimal number,
                          weir_decimal one, int64_t *time_ms) {
    bool fits = scale(epoch, number, one, time_ms);
    int64_t whole = (int64_t)(number / one);
    if (fits &&
        (epoch == WEIR_EPOCH_MILLIS || (*time_ms < YEAR_10000_MS && !weir_is_ordinary_time(whole))))
        return true;
    return weir_scratch_fail(scratch,
                             "%" PRId64 " is no plausible time in the unit '%s', which "
                             "TIMESTAMP_UNIT or --epoch declares",
                             whole, weir_epoch_name(epoch));
}

bool weir_epoch_time(weir_scratch *scratch, weir_epoch epoch, int64_t number, int64_t *time_ms) {
    if (epoch) return take_declared(scratch, epoch, number, 1, time_ms);
    *time_ms = number;
    return weir_is_ordinary_time(number) || check_undeclared(scratch, number);
}

bool weir_epoch_parse(weir_scratch *scratch, weir_epoch epoch, weir_bytes text, int64_t *time_ms) {
    static const weir_type fine = {.kind = WEIR_TYPE_DECIMAL, .precision = 29, .scale = 10};
    const weir_decimal one = 10000000000;
    weir_decimal number = 0;
    if (!weir_parse_decimal(text, &fine, WEIR_ROUND_FLOOR, &number) ||
        number / one != (int64_t)(number / one))
        return weir_value_refuse(scratch, weir_type_of(WEIR_TYPE_TIMESTAMP), text);
    if (number % one == 0) return weir_epoch_time(scratch, epoch, (int64_t)(number / one), time_ms);
    if (epoch) return take_declared(scratch, epoch, number, one, time_ms);
    return weir_scratch_fail(scratch,
                             "the time %.*s has a fraction. Declare its unit with TIMESTAMP_UNIT, "
                             "or on files with --epoch: seconds, millis or spreadsheet",
                             WEIR_EXCERPT(text));
}
