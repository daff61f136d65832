/* Parses a time by a compiled pattern. It first collects the fields that the text gives, and then
 * combines them into an instant. pattern.h declares these functions. */
#include "format/convert.h"
#include "format/pattern_items.h"

enum {
    YEAR,
    YEAR_OF_ERA,
    QUARTER,
    MONTH,
    DAY,
    DAY_OF_YEAR,
    WEEKDAY,
    ERA,
    HALF_DAY,
    HOUR_OF_HALF,
    HOUR,
    MINUTE,
    SECOND,
    NANO,
    NANO_OF_DAY,
    FIELDS
};

typedef struct reading {
    weir_bytes rest;
    int64_t fields[FIELDS];
    bool given[FIELDS];
    bool has_zone;
    weir_zone zone;
} reading;

typedef struct parser {
    const weir_pattern *pattern;
    weir_scratch *scratch;
    bool loose;
    reading read;
} parser;

static bool take_text(reading *read, weir_bytes text) {
    if (text.size > read->rest.size) return false;
    for (size_t i = 0; i < text.size; i++)
        if (weir_ascii_upper(read->rest.data[i]) != weir_ascii_upper(text.data[i])) return false;
    read->rest = weir_bytes_after(read->rest, text.size);
    return true;
}

/* A field that is given twice must agree with itself. */
static bool set(reading *read, int field, int64_t value) {
    if (read->given[field] && read->fields[field] != value) return false;
    read->given[field] = true;
    read->fields[field] = value;
    return true;
}

static bool set_within(reading *read, int field, int64_t value, int64_t low, int64_t high) {
    return value >= low && value <= high && set(read, field, value);
}

static bool store(reading *read, char letter, int64_t value) {
    switch (letter) {
    case 'u': return set_within(read, YEAR, value, -999999999, 999999999);
    case 'y':
    case 'Y': return set_within(read, YEAR_OF_ERA, value, 1, 999999999);
    case 'Q': return set_within(read, QUARTER, value, 1, 4);
    case 'M': return set_within(read, MONTH, value, 1, 12);
    case 'd': return set_within(read, DAY, value, 1, 31);
    case 'D': return set_within(read, DAY_OF_YEAR, value, 1, 366);
    case 'E': return set(read, WEEKDAY, value);
    case 'e': return value >= 1 && value <= 7 && set(read, WEEKDAY, (value + 5) % 7 + 1);
    case 'G': return set(read, ERA, value);
    case 'a': return set(read, HALF_DAY, value);
    case 'h': return value <= 12 && set(read, HOUR_OF_HALF, value % 12);
    case 'K': return set_within(read, HOUR_OF_HALF, value, 0, 11);
    case 'H': return set_within(read, HOUR, value, 0, 24);
    case 'k': return value <= 24 && set(read, HOUR, value % 24);
    case 'm': return set_within(read, MINUTE, value, 0, 59);
    case 's': return set_within(read, SECOND, value, 0, 59);
    case 'S':
    case 'n': return set_within(read, NANO, value, 0, 999999999);
    case 'A': return value < WEIR_DAY_MS && set(read, NANO_OF_DAY, value * 1000000);
    case 'N': return set_within(read, NANO_OF_DAY, value, 0, WEIR_DAY_MS * 1000000LL - 1);
    default: return true; /* weeks only repeat what other fields say */
    }
}

static bool take_number(parser *parse, const weir_pattern_item *item) {
    reading *read = &parse->read;
    bool is_year = strchr("yuY", item->letter) != NULL;
    bool negative = is_year && take_text(read, weir_bytes_text("-"));
    bool has_sign = negative || (is_year && take_text(read, weir_bytes_text("+")));
    bool any_width = parse->loose && !item->reserved && item->letter != 'S';
    size_t least = any_width ? 1 : item->least;
    size_t most = any_width ? 18 : item->most;
    if (is_year && item->count >= 4 && !has_sign) most = item->count;
    size_t run = 0;
    while (run < read->rest.size && weir_is_digit(read->rest.data[run])) run++;
    size_t size = run > least + item->reserved ? run - item->reserved : least;
    if (size > most) size = most;
    int64_t value = 0;
    if (run < size || !weir_parse_integer(weir_bytes_of(read->rest.data, size), &value))
        return false;
    read->rest = weir_bytes_after(read->rest, size);
    if (is_year && item->count == 2 && size == 2) value += 2000;
    for (size_t i = size; item->letter == 'S' && i < 9; i++) value *= 10;
    return store(read, item->letter, negative ? -value : value);
}

static bool take_word(reading *read, char letter, int count) {
    for (int value = 0; value <= 12; value++) {
        weir_bytes word = weir_pattern_word(letter, count, value);
        if (word.data && take_text(read, word)) return store(read, letter, value);
    }
    return false;
}

/* The longest offset that the text starts with. */
static bool take_offset(reading *read) {
    read->zone = (weir_zone){.prefix = ""};
    size_t size = sizeof "+hh:mm:ss" - 1;
    for (size = size < read->rest.size ? size : read->rest.size; size > 0; size--) {
        int32_t offset_s = 0;
        if (!weir_parse_offset(weir_bytes_of(read->rest.data, size), &offset_s)) continue;
        read->zone.offset_s = offset_s;
        read->rest = weir_bytes_after(read->rest, size);
        return true;
    }
    return false;
}

static bool take_prefixed_offset(reading *read) {
    if (!take_text(read, weir_bytes_text("GMT")) && !take_text(read, weir_bytes_text("UTC")))
        return false;
    weir_bytes rest = read->rest;
    read->zone = (weir_zone){.prefix = ""};
    if (!rest.size || (rest.data[0] != '+' && rest.data[0] != '-')) return true;
    if (rest.size < 3 || rest.data[2] != ':') {
        take_offset(read);
        return true;
    }
    /* Only here may an hour of one digit have minutes, as in +5:30. */
    uint8_t padded[sizeof "+0h:mm:ss" - 1] = {rest.data[0], '0'};
    size_t size = rest.size + 1 < sizeof padded ? rest.size + 1 : sizeof padded;
    memcpy(padded + 2, rest.data + 1, size - 2);
    read->rest = weir_bytes_of(padded, size);
    size_t taken = take_offset(read) ? size - read->rest.size - 1 : 0;
    read->rest = weir_bytes_after(rest, taken);
    return true;
}

static bool take_zone_name(parser *parse, bool by_words) {
    reading *read = &parse->read;
    size_t size = 0;
    for (; size < read->rest.size; size++) {
        int byte = weir_ascii_upper(read->rest.data[size]);
        bool in_region = memchr(read->rest.data, '/', size) &&
                         (weir_is_digit(byte) || byte == '-' || byte == '+');
        if ((byte < 'A' || byte > 'Z') && byte != '/' && byte != '_' && !in_region) break;
        if (size > 64) return false;
    }
    weir_bytes name = weir_bytes_of(read->rest.data, size);
    if (take_prefixed_offset(read) || (size <= 1 && take_offset(read))) return true;
    for (const weir_zone_name *known = weir_zone_names; by_words && known->words; known++)
        if (take_text(read, weir_bytes_text(known->words)) ||
            (weir_is_word(name, known->abbreviation) && take_text(read, name)))
            return weir_zone_find(parse->scratch, weir_bytes_text(known->region), &read->zone);
    return take_text(read, name) && weir_zone_find(parse->scratch, name, &read->zone);
}

static bool take_item(parser *parse, const weir_pattern_item *item) {
    reading *read = &parse->read;
    char letter = item->letter;
    if (!letter) return take_text(read, weir_bytes_of(&item->literal, 1));
    if (item->least) return take_number(parse, item);
    if (!strchr("VzOXxZ", letter))
        return parse->loose ? take_word(read, letter, 4) || take_word(read, letter, 3)
                            : take_word(read, letter, item->count);
    read->has_zone = true;
    if (letter == 'V' || letter == 'z') return take_zone_name(parse, letter == 'z');
    if (letter == 'O' || (letter == 'Z' && item->count == 4)) return take_prefixed_offset(read);
    return take_offset(read);
}

/* Takes the items from `*at` to the end of their section, and leaves `*at` after it. */
static bool take_section(parser *parse, size_t *at, bool matches) {
    while (*at < parse->pattern->count) {
        const weir_pattern_item *item = &parse->pattern->items[(*at)++];
        if (item->letter == ']') break;
        if (item->letter == '[') {
            reading before = parse->read;
            if (!take_section(parse, at, matches)) parse->read = before;
        } else if (matches) {
            matches = take_item(parse, item);
        }
    }
    return matches;
}

/* A year with a sign implies its era, so the other fields can only agree with it. */
static bool resolve_year(reading *read) {
    const int64_t *fields = read->fields;
    if (!read->given[YEAR] && !read->given[YEAR_OF_ERA]) return true;
    if (!read->given[YEAR])
        return set(read, YEAR, fields[ERA] ? fields[YEAR_OF_ERA] : 1 - fields[YEAR_OF_ERA]);
    return set(read, ERA, fields[YEAR] > 0) &&
           set(read, YEAR_OF_ERA, fields[YEAR] > 0 ? fields[YEAR] : 1 - fields[YEAR]);
}

static bool resolve_date(reading *read, bool loose, int64_t *days) {
    const int64_t *fields = read->fields;
    if (!resolve_year(read) || (read->given[MONTH] && !set(read, QUARTER, (fields[MONTH] + 2) / 3)))
        return false;
    weir_civil date = {fields[YEAR], (int)fields[MONTH], (int)fields[DAY]};
    /* Java would move February 30th to some other day. */
    if (date.day > weir_days_in_month(date.year, date.month)) return false;
    *days = weir_days_from_civil(date);
    if (read->given[DAY_OF_YEAR]) {
        int64_t counted =
            weir_days_from_civil((weir_civil){date.year, 1, 1}) + fields[DAY_OF_YEAR] - 1;
        if (read->given[DAY] && counted != *days) return false;
        *days = counted;
        return weir_civil_from_days(counted).year == date.year;
    }
    return loose || !read->given[WEEKDAY] || !read->given[DAY] || !read->given[YEAR] ||
           weir_floor_remainder(*days + 3, 7) + 1 == fields[WEEKDAY];
}

static bool resolve_time(const reading *read, int64_t *of_day_ms) {
    const int64_t *fields = read->fields;
    int64_t hour = read->given[HOUR] ? fields[HOUR] : fields[HALF_DAY] * 12 + fields[HOUR_OF_HALF];
    *of_day_ms =
        ((hour * 60 + fields[MINUTE]) * 60 + fields[SECOND]) * 1000 + fields[NANO] / 1000000;
    if (read->given[NANO_OF_DAY]) *of_day_ms = fields[NANO_OF_DAY] / 1000000;
    return *of_day_ms <= WEIR_DAY_MS &&
           (!read->given[HALF_DAY] || hour % 24 / 12 == fields[HALF_DAY]);
}

static bool parse_all(parser *parse, weir_bytes text, const weir_zone *zone, int64_t *time_ms) {
    reading *read = &parse->read;
    *read = (reading){.rest = text.data ? text : WEIR_EMPTY,
                      .fields = {[YEAR] = 1970, [MONTH] = 1, [DAY] = 1, [ERA] = 1}};
    int64_t days = 0;
    int64_t of_day_ms = 0;
    int64_t local_ms = 0;
    if (take_section(parse, &(size_t){0}, true) && (parse->loose || !read->rest.size) &&
        resolve_date(read, parse->loose, &days) && resolve_time(read, &of_day_ms) &&
        weir_join_time(days, of_day_ms, &local_ms)) {
        int32_t offset_s = weir_zone_local_offset(read->has_zone ? &read->zone : zone, local_ms);
        if (weir_join_time(days, of_day_ms - offset_s * 1000LL, time_ms)) return true;
    }
    return parse->scratch->status != WEIR_NO_MEMORY &&
           weir_scratch_fail(parse->scratch, "\"%.*s\" does not fit the pattern \"%.100s\"",
                             WEIR_EXCERPT(text), parse->pattern->text);
}

bool weir_pattern_parse(const weir_pattern *pattern, weir_bytes text, const weir_zone *zone,
                        weir_scratch *scratch, int64_t *time_ms) {
    return parse_all(&(parser){.pattern = pattern, .scratch = scratch}, text, zone, time_ms);
}

bool weir_pattern_parse_loosely(const weir_pattern *pattern, weir_bytes text, weir_scratch *scratch,
                                int64_t *time_ms) {
    parser parse = {.pattern = pattern, .scratch = scratch, .loose = true};
    return parse_all(&parse, text, NULL, time_ms);
}
