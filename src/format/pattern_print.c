/* Prints a time by a compiled pattern. pattern.h declares this function. */
#include "format/convert.h"
#include "format/pattern_items.h"

#include <stdlib.h>

typedef struct moment {
    int64_t time_ms;
    const weir_zone *zone;
    int32_t offset_s;
    int64_t days, of_day_ms; /* on the wall clock */
    weir_civil date;
} moment;

/* Weeks are American: they start on Sunday, and the first is the one that holds January 1st. */
static int64_t days_after_sunday(int64_t days) {
    return weir_floor_remainder(days + 4, 7);
}

static int64_t day_of_year(int64_t days, int64_t year) {
    return days - weir_days_from_civil((weir_civil){year, 1, 1}) + 1;
}

static int64_t date_field(const moment *now, char letter) {
    int64_t saturday = now->days + 6 - days_after_sunday(now->days);
    switch (letter) {
    case 'G': return now->date.year > 0;
    case 'u': return now->date.year;
    case 'y': return now->date.year > 0 ? now->date.year : 1 - now->date.year;
    case 'Y': return weir_civil_from_days(saturday).year;
    case 'w': return (day_of_year(saturday, weir_civil_from_days(saturday).year) + 6) / 7;
    case 'W': return (now->date.day + saturday - now->days + 6) / 7;
    case 'F': return (now->date.day + 6) / 7;
    case 'D': return day_of_year(now->days, now->date.year);
    case 'Q': return (now->date.month + 2) / 3;
    case 'M': return now->date.month;
    case 'd': return now->date.day;
    case 'E': return weir_floor_remainder(now->days + 3, 7) + 1;
    default: return days_after_sunday(now->days) + 1;
    }
}

static int64_t field_of(const moment *now, const weir_pattern_item *item) {
    int64_t hour = now->of_day_ms / 3600000;
    int64_t nanos = now->of_day_ms % 1000 * 1000000;
    switch (item->letter) {
    case 'a': return hour / 12;
    case 'H': return hour;
    case 'k': return hour ? hour : 24;
    case 'K': return hour % 12;
    case 'h': return hour % 12 ? hour % 12 : 12;
    case 'm': return now->of_day_ms / 60000 % 60;
    case 's': return now->of_day_ms / 1000 % 60;
    case 'A': return now->of_day_ms;
    case 'N': return now->of_day_ms * 1000000;
    case 'n': return nanos;
    case 'S':
        for (int i = item->count; i < 9; i++) nanos /= 10;
        return nanos;
    default: return date_field(now, item->letter);
    }
}

static void print_padded(weir_text *out, int64_t number, size_t width) {
    char digits[WEIR_PRINT_SIZE];
    size_t size = weir_print_integer(digits, llabs(number));
    if (number < 0) weir_text_add_byte(out, '-');
    for (size_t i = size; i < width; i++) weir_text_add_byte(out, '0');
    weir_text_add(out, digits, size);
}

/* `form` is as the count of the letter x: +HH[mm], +HHmm, +HH:mm, +HHmm[ss], +HH:mm[:ss]. */
static void print_offset(weir_text *out, int32_t offset_s, int form, size_t hour_width) {
    int32_t size = abs(offset_s);
    bool colons = form == 3 || form == 5;
    weir_text_add_byte(out, offset_s < 0 ? '-' : '+');
    print_padded(out, size / 3600, hour_width);
    if ((form == 1 || hour_width == 1) && size % 3600 == 0) return;
    if (colons) weir_text_add_byte(out, ':');
    print_padded(out, size / 60 % 60, 2);
    if (form < 4 || size % 60 == 0) return;
    if (colons) weir_text_add_byte(out, ':');
    print_padded(out, size % 60, 2);
}

static void print_prefixed(weir_text *out, const char *prefix, int32_t offset_s,
                           size_t hour_width) {
    weir_text_add_string(out, *prefix || offset_s ? prefix : "Z");
    if (offset_s) print_offset(out, offset_s, 5, hour_width);
}

static void print_zone_name(weir_text *out, const moment *now, const weir_pattern_item *item) {
    const char *name = weir_zone_abbreviation(now->zone, now->time_ms);
    if (name && item->letter == 'V') name = weir_region_name(now->zone->region);
    const char *prefix = now->zone ? now->zone->prefix : "UTC";
    if (!name && !now->offset_s && *prefix) name = prefix;
    if (!name || *name == '+' || *name == '-') {
        print_prefixed(out, name ? "GMT" : prefix, now->offset_s, 2);
        return;
    }
    for (const weir_zone_name *known = weir_zone_names; item->count == 4 && known->words; known++)
        if (strcmp(name, known->abbreviation) == 0) name = known->words;
    weir_text_add_string(out, name);
}

static void print_zone(weir_text *out, const moment *now, const weir_pattern_item *item) {
    char letter = item->letter;
    if (letter == 'V' || letter == 'z')
        print_zone_name(out, now, item);
    else if (letter == 'O' || (letter == 'Z' && item->count == 4))
        print_prefixed(out, "GMT", now->offset_s, item->count == 1 ? 1 : 2);
    else if (!now->offset_s && (letter == 'X' || (letter == 'Z' && item->count == 5)))
        weir_text_add_byte(out, 'Z');
    else
        print_offset(out, now->offset_s, letter == 'Z' && item->count < 4 ? 2 : item->count, 2);
}

static void print_field(weir_text *out, const moment *now, const weir_pattern_item *item) {
    int64_t value = field_of(now, item);
    if (!item->least) {
        weir_bytes word = weir_pattern_word(item->letter, item->count, value);
        weir_text_add(out, word.data, word.size);
        return;
    }
    bool is_year = strchr("yuY", item->letter) != NULL;
    if (is_year && item->count == 2) value = llabs(value) % 100;
    if (is_year && item->count == 4 && value > 9999) weir_text_add_byte(out, '+');
    print_padded(out, value, item->least);
}

void weir_pattern_print(const weir_pattern *pattern, int64_t time_ms, const weir_zone *zone,
                        weir_text *out) {
    moment now = {.time_ms = time_ms, .zone = zone, .offset_s = weir_zone_offset(zone, time_ms)};
    int64_t shifted_ms = weir_floor_remainder(time_ms, WEIR_DAY_MS) + now.offset_s * 1000LL;
    now.days = weir_floor_divide(time_ms, WEIR_DAY_MS) + weir_floor_divide(shifted_ms, WEIR_DAY_MS);
    now.of_day_ms = weir_floor_remainder(shifted_ms, WEIR_DAY_MS);
    now.date = weir_civil_from_days(now.days);
    for (const weir_pattern_item *item = pattern->items; item < pattern->items + pattern->count;
         item++) {
        if (!item->letter)
            weir_text_add_byte(out, item->literal);
        else if (strchr("VzOXxZ", item->letter))
            print_zone(out, &now, item);
        else if (item->letter != '[' && item->letter != ']')
            print_field(out, &now, item);
    }
}
