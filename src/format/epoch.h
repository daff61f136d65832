/* Reads times that are written as numbers. Such a number means milliseconds since 1970, unless the
 * user declares another unit. If none is declared and the number is plausible only in another unit,
 * such as seconds, it is refused, since it would otherwise land in the wrong window unnoticed. */
#ifndef WEIR_FORMAT_EPOCH_H
#define WEIR_FORMAT_EPOCH_H
#include "format/value.h"

typedef enum weir_epoch {
    WEIR_EPOCH_UNDECLARED,
    WEIR_EPOCH_SECONDS,
    WEIR_EPOCH_MILLIS,
    WEIR_EPOCH_MICROS,
    WEIR_EPOCH_NANOS,
    WEIR_EPOCH_SPREADSHEET /* days since 1899-12-30 */
} weir_epoch;

/* The word for a declared unit in TIMESTAMP_UNIT and --epoch; NULL past the last. */
const char *weir_epoch_name(weir_epoch epoch);

/* As milliseconds, these run from 1973 to 2286, and need no closer look. */
static inline bool weir_is_ordinary_time(int64_t number) {
    return number >= 100000000000 && number < 10000000000000;
}
/* The unit in which the number is a plausible time, if it is none in milliseconds. Otherwise it
 * gives WEIR_EPOCH_MILLIS. */
weir_epoch weir_epoch_suggested(int64_t number);
/* Whether its digits are a date of our era, such as 20260304 or 20260304101500. */
bool weir_spells_date(int64_t number);

/* Converts without judging the result. False if that is out of range. */
bool weir_epoch_scale(weir_epoch epoch, int64_t number, int64_t *time_ms);
/* The instant that a number means. A failure's message says how to declare the unit. */
bool weir_epoch_time(weir_scratch *scratch, weir_epoch epoch, int64_t number, int64_t *time_ms);
/* The same for the text of a number, which may have a fraction if the unit is declared. Digits
 * below a millisecond are dropped. */
bool weir_epoch_parse(weir_scratch *scratch, weir_epoch epoch, weir_bytes text, int64_t *time_ms);
#endif
