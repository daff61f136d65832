/* Converts between days since 1970 and calendar dates, and prints and parses ISO 8601; convert.h
 * declares these functions. The arithmetic counts years from March, so that a leap day comes
 * last. */
#include "format/convert.h"
#include "format/zone.h"

enum { DAYS_IN_400_YEARS = 146097, DAYS_BEFORE_1970 = 719468, YEAR_DIGIT_LIMIT = 9 };

static int64_t days_before_year(int64_t year) {
    return year * 365 + weir_floor_divide(year, 4) - weir_floor_divide(year, 100) +
           weir_floor_divide(year, 400);
}

static int days_before_month(int months_after_march) {
    return (153 * months_after_march + 2) / 5;
}

int64_t weir_days_from_civil(weir_civil date) {
    return days_before_year(date.year - (date.month < 3)) +
           days_before_month((date.month + 9) % 12) + date.day - 1 - DAYS_BEFORE_1970;
}

weir_civil weir_civil_from_days(int64_t days) {
    days += DAYS_BEFORE_1970;
    int64_t year = weir_floor_divide(days * 400, DAYS_IN_400_YEARS) + 1;
    while (days_before_year(year) > days) year--;
    int day = (int)(days - days_before_year(year));
    int month = (5 * day + 2) / 153;
    return (weir_civil){year + (month >= 10), (month + 2) % 12 + 1,
                        day - days_before_month(month) + 1};
}

int weir_days_in_month(int64_t year, int month) {
    if (month == 2) return 28 + (year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    return 30 + ((month + month / 8) & 1);
}

static char *put_digits(char *at, int64_t number, int width) {
    for (int i = width - 1; i >= 0; i--, number /= 10) at[i] = (char)('0' + number % 10);
    return at + width;
}

size_t weir_print_date(char *out, int64_t days) {
    weir_civil date = weir_civil_from_days(days);
    char *at = out;
    int64_t year = date.year < 0 ? -date.year : date.year;
    if (date.year < 0 || year > 9999) *at++ = date.year < 0 ? '-' : '+';
    at = year > 9999 ? at + weir_print_integer(at, year) : put_digits(at, year, 4);
    *at++ = '-';
    at = put_digits(at, date.month, 2);
    *at++ = '-';
    return (size_t)(put_digits(at, date.day, 2) - out);
}

size_t weir_print_time(char *out, int64_t time_ms) {
    time_ms = weir_floor_remainder(time_ms, WEIR_DAY_MS);
    *put_digits(out, time_ms / 3600000, 2) = ':';
    *put_digits(out + 3, time_ms / 60000 % 60, 2) = ':';
    *put_digits(out + 6, time_ms / 1000 % 60, 2) = '.';
    return (size_t)(put_digits(out + 9, time_ms % 1000, 3) - out);
}

size_t weir_print_timestamp(char *out, int64_t time_ms) {
    size_t size = weir_print_date(out, weir_floor_divide(time_ms, WEIR_DAY_MS));
    out[size++] = 'T';
    return size + weir_print_time(out + size, time_ms);
}

static bool take(weir_bytes *text, char byte) {
    if (!text->size || text->data[0] != (uint8_t)byte) return false;
    *text = weir_bytes_after(*text, 1);
    return true;
}

static bool take_digits(weir_bytes *text, size_t least, size_t most, int *out) {
    size_t count = 0;
    for (*out = 0; count < most && count < text->size && weir_is_digit(text->data[count]); count++)
        *out = *out * 10 + text->data[count] - '0';
    if (count < least) return false;
    *text = weir_bytes_after(*text, count);
    return true;
}

static bool take_date(weir_bytes *text, int64_t *days) {
    bool negative = take(text, '-');
    bool has_sign = negative || take(text, '+');
    int year = 0;
    weir_civil date = {0};
    if (!take_digits(text, 4, has_sign ? YEAR_DIGIT_LIMIT : 4, &year) || !take(text, '-') ||
        !take_digits(text, 2, 2, &date.month) || !take(text, '-') ||
        !take_digits(text, 2, 2, &date.day))
        return false;
    date.year = negative ? -year : year;
    if (date.month < 1 || date.month > 12 || date.day < 1 ||
        date.day > weir_days_in_month(date.year, date.month))
        return false;
    *days = weir_days_from_civil(date);
    return true;
}

static bool take_time(weir_bytes *text, int64_t *time_ms) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!take_digits(text, 2, 2, &hour) || !take(text, ':') || !take_digits(text, 2, 2, &minute))
        return false;
    bool has_seconds = take(text, ':');
    if (has_seconds && !take_digits(text, 2, 2, &second)) return false;
    *time_ms = ((hour * 60LL + minute) * 60 + second) * 1000;
    if (has_seconds && take(text, '.')) {
        size_t before = text->size;
        for (int digit = 0, worth = 100; take_digits(text, 1, 1, &digit); worth /= 10)
            *time_ms += (int64_t)digit * worth;
        if (text->size == before) return false;
    }
    return hour < 24 && minute < 60 && second < 60;
}

bool weir_parse_date(weir_bytes text, int64_t *days) {
    return take_date(&text, days) && !text.size && *days == (int32_t)*days;
}

bool weir_parse_time(weir_bytes text, int64_t *time_ms) {
    return take_time(&text, time_ms) && !text.size;
}

bool weir_parse_offset(weir_bytes text, int32_t *offset_s) {
    *offset_s = 0;
    if (weir_is_word(text, "Z")) return true;
    bool negative = take(&text, '-');
    if (!negative && !take(&text, '+')) return false;
    int parts[3] = {0};
    if (!take_digits(&text, text.size == 1 ? 1 : 2, 2, &parts[0])) return false;
    bool colons = text.size && text.data[0] == ':';
    for (int i = 1; i < 3 && text.size; i++)
        if ((colons && !take(&text, ':')) || !take_digits(&text, 2, 2, &parts[i]) || parts[i] > 59)
            return false;
    int seconds = parts[0] * 3600 + parts[1] * 60 + parts[2];
    *offset_s = negative ? -seconds : seconds;
    return !text.size && seconds <= 18 * 3600;
}

bool weir_join_time(int64_t days, int64_t more_ms, int64_t *time_ms) {
    weir_decimal total = (weir_decimal)days * WEIR_DAY_MS + more_ms;
    *time_ms = (int64_t)total;
    return *time_ms == total;
}

bool weir_parse_timestamp(weir_bytes text, int64_t *time_ms) {
    int64_t days = 0;
    int64_t of_day = 0;
    int32_t offset_s = 0;
    if (!take_date(&text, &days)) return false;
    if (text.size) {
        if (!take(&text, 'T') && !take(&text, 't') && !take(&text, ' ')) return false;
        if (!take_time(&text, &of_day)) return false;
        if (text.size && !weir_parse_offset(text, &offset_s)) return false;
    }
    return weir_join_time(days, of_day - offset_s * 1000LL, time_ms);
}
