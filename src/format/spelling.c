#include "format/spelling.h"

#include "format/convert.h"

#include <ctype.h>

static const char *const wide_blanks[] = {"\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x8b",
                                          "\xe3\x80\x80", "\xef\xbb\xbf"};

static size_t blank_length(weir_bytes text, bool at_end) {
    if (text.size == 0) return 0;
    uint8_t edge = text.data[at_end ? text.size - 1 : 0];
    if (edge < 0x80) return edge == ' ' || edge == '\t';
    for (size_t i = 0; i < WEIR_COUNT(wide_blanks); i++) {
        size_t size = strlen(wide_blanks[i]);
        if (size > text.size) continue;
        if (memcmp(text.data + (at_end ? text.size - size : 0), wide_blanks[i], size) == 0)
            return size;
    }
    return 0;
}

weir_bytes weir_trim_slowly(weir_bytes text) {
    for (size_t size; (size = blank_length(text, false)) > 0; text.size -= size) text.data += size;
    for (size_t size; (size = blank_length(text, true)) > 0;) text.size -= size;
    return text;
}

/* Each take_ function consumes from the front of `text` only if it returns true. */
static bool take(weir_bytes *text, const char *prefix) {
    if (!weir_starts_with(*text, prefix)) return false;
    *text = weir_bytes_after(*text, strlen(prefix));
    return true;
}

static bool take_one_of(weir_bytes *text, const char *characters) {
    if (text->size == 0 || *text->data == 0 || !strchr(characters, *text->data)) return false;
    *text = weir_bytes_after(*text, 1);
    return true;
}

static size_t count_digits(weir_bytes text) {
    size_t count = 0;
    while (count < text.size && weir_is_digit(text.data[count])) count++;
    return count;
}

static bool take_space(weir_bytes *text) {
    return take(text, " ") || take(text, "\xc2\xa0") || take(text, "\xe2\x80\xaf") ||
           take(text, "\xe2\x80\x89");
}

/* ---- Numbers ---- */

static void add(weir_plain_number *out, char c) {
    out->text[out->size++] = (uint8_t)c;
}

static size_t copy_digits(weir_bytes *text, weir_plain_number *out) {
    size_t count = count_digits(*text);
    memcpy(out->text + out->size, text->data, count);
    out->size += count;
    *text = weir_bytes_after(*text, count);
    return count;
}

static bool take_separator(weir_bytes *text, int decimal_mark) {
    return take(text, decimal_mark == WEIR_DECIMAL_POINT ? "," : ".") || take_space(text) ||
           take(text, "'") || take(text, "\xe2\x80\x99");
}

/* Groups have three digits; or two before the last, as in India. */
static bool copy_whole_part(weir_bytes *text, int decimal_mark, weir_plain_number *out) {
    bool leading_zero = weir_starts_with(*text, "0");
    size_t first = copy_digits(text, out);
    size_t last = 3;
    for (size_t groups = 0, inner = 0; take_separator(text, decimal_mark); groups++) {
        if (groups == 1) inner = last;
        if (first == 0 || first > 3 || leading_zero) return false;
        if (groups > 0 && (last != inner || inner < 2 || inner > 3 || first > inner)) return false;
        last = copy_digits(text, out);
    }
    return last == 3;
}

static bool take_negation(weir_bytes *text) {
    if (take(text, "-") || take(text, "\xe2\x88\x92")) return true;
    if (text->size < 2 || take(text, "+")) return false;
    uint8_t last = text->data[text->size - 1];
    if (last != '-' && (last != ')' || !take(text, "("))) return false;
    text->size--;
    return true;
}

bool weir_spell_number(weir_bytes text, int decimal_mark, weir_plain_number *out) {
    out->size = 0;
    if (text.size + sizeof "-Infinity" > sizeof out->text) return false;
    if (take_negation(&text)) add(out, '-');
    bool is_infinite = weir_is_word(text, "inf") || weir_is_word(text, "infinity");
    if (is_infinite || (weir_is_word(text, "nan") && out->size == 0)) {
        for (const char *c = is_infinite ? "Infinity" : "NaN"; *c; c++) add(out, *c);
        return true;
    }
    size_t sign_size = out->size;
    if (!copy_whole_part(&text, decimal_mark, out)) return false;
    size_t digits = out->size - sign_size;
    if (digits == 0) add(out, '0');
    if (take(&text, decimal_mark == WEIR_DECIMAL_POINT ? "." : ",") && count_digits(text) > 0) {
        add(out, '.');
        digits += copy_digits(&text, out);
    }
    if (take_one_of(&text, "eE")) {
        add(out, 'e');
        if (!take(&text, "+") && take(&text, "-")) add(out, '-');
        if (copy_digits(&text, out) == 0) return false;
    }
    return digits > 0 && text.size == 0;
}

unsigned weir_spell_marks(weir_bytes text, weir_plain_number readings[2]) {
    unsigned fits = 0;
    if (weir_spell_number(text, WEIR_DECIMAL_POINT, &readings[0])) fits |= WEIR_DECIMAL_POINT;
    if (weir_spell_number(text, WEIR_DECIMAL_COMMA, &readings[1])) fits |= WEIR_DECIMAL_COMMA;
    return fits;
}

bool weir_marks_disagree(unsigned fits, const weir_plain_number readings[2]) {
    return fits == (WEIR_DECIMAL_POINT | WEIR_DECIMAL_COMMA) &&
           !weir_bytes_equal(weir_bytes_of(readings[0].text, readings[0].size),
                             weir_bytes_of(readings[1].text, readings[1].size));
}

/* ---- Dates and times ---- */

static bool take_digits(weir_bytes *text, size_t count, int *out) {
    if (count_digits(*text) < count) return false;
    *out = 0;
    for (size_t i = 0; i < count; i++) *out = *out * 10 + (text->data[i] - '0');
    *text = weir_bytes_after(*text, count);
    return true;
}

/* Returns how many digits it took: from 1 to 4, or none. */
static size_t take_number(weir_bytes *text, int *out) {
    size_t count = count_digits(*text);
    return count <= 4 && take_digits(text, count, out) ? count : 0;
}

static void skip_spaces(weir_bytes *text) {
    while (take_space(text)) continue;
}

static weir_bytes word_at(weir_bytes text) {
    size_t size = 0;
    while (size < text.size && text.data[size] < 0x80 && isalpha(text.data[size])) size++;
    return weir_bytes_of(text.data, size);
}

static bool take_word(weir_bytes *text, const char *word) {
    if (!weir_is_word(word_at(*text), word)) return false;
    *text = weir_bytes_after(*text, strlen(word));
    return true;
}

/* Takes one of `names`, or its first three letters or more. Returns its number from 1, or 0. */
static int take_name(weir_bytes *text, const char *const *names) {
    weir_bytes word = word_at(*text);
    for (int i = 0; word.size >= 3 && names[i]; i++) {
        if (strncasecmp(names[i], (const char *)word.data, word.size) != 0) continue;
        *text = weir_bytes_after(*text, word.size);
        take(text, ".");
        return i + 1;
    }
    return 0;
}

static const char *const months[] = {"January",  "February", "March",  "April",     "May",
                                     "June",     "July",     "August", "September", "October",
                                     "November", "December", NULL};
static const char *const weekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday",    NULL};

static int take_fraction_ms(weir_bytes *text) {
    weir_bytes rest = *text;
    if (!take_one_of(&rest, ".,") || count_digits(rest) == 0) return 0;
    size_t count = count_digits(rest);
    int ms = 0;
    for (size_t i = 0; i < 3; i++) ms = ms * 10 + (i < count ? rest.data[i] - '0' : 0);
    *text = weir_bytes_after(rest, count);
    return ms;
}

/* 10.00.00, as Oracle and Db2 write it. It needs its seconds, since 10.50 may be a fraction. */
static bool is_dotted_clock(weir_bytes text) {
    int part = 0;
    return take_number(&text, &part) && take(&text, ".") && take_digits(&text, 2, &part) &&
           take(&text, ".");
}

/* Only after ISO 8601's T is a number alone known to be an hour. */
static bool read_clock(weir_bytes *text, bool after_t, int64_t *time_ms) {
    const char *colon = is_dotted_clock(*text) ? "." : ":";
    int hour = 0;
    int minute = 0;
    int second = 0;
    size_t digits = count_digits(*text);
    bool is_compact = digits == 4 || digits == 6;
    if (!is_compact && (digits < 1 || digits > 2)) return false;
    take_digits(text, is_compact ? 2 : digits, &hour);
    bool has_minute = is_compact || take(text, colon);
    if (has_minute && !take_digits(text, 2, &minute)) return false;
    bool is_complete = has_minute || (after_t && digits == 2);
    bool has_second = is_compact ? digits == 6 : has_minute && take(text, colon);
    if (has_second && !take_digits(text, 2, &second)) return false;
    int ms = has_second ? take_fraction_ms(text) : 0;
    skip_spaces(text);
    bool before_noon = take_word(text, "am") || take(text, "a.m.");
    bool after_noon = !before_noon && (take_word(text, "pm") || take(text, "p.m."));
    if (before_noon || after_noon ? hour < 1 || hour > 12 : !is_complete) return false;
    if (before_noon || after_noon) hour = hour % 12 + (after_noon ? 12 : 0);
    *time_ms = (((int64_t)hour * 60 + minute) * 60 + second) * 1000 + ms;
    return minute < 60 && second < 60 && *time_ms <= WEIR_DAY_MS;
}

static bool take_enclosed(weir_bytes *text, const char *open, char close) {
    const uint8_t *end =
        weir_starts_with(*text, open) ? memchr(text->data, close, text->size) : NULL;
    if (end) *text = weir_bytes_after(*text, (size_t)(end - text->data) + 1);
    return end != NULL;
}

/* A zone's name adds nothing to an offset: [Europe/Paris] as Java writes it, (Central European
 * Time) as JavaScript does, or CET as Go does. PM and BC, which do add something, are too short. */
static void skip_zone_name(weir_bytes *text) {
    skip_spaces(text);
    weir_bytes word = word_at(*text);
    if (word.size >= 3 && word.size <= 5 && isupper(word.data[word.size - 1])) {
        *text = weir_bytes_after(*text, word.size);
    } else if (!take_word(text, "utc") && !take_enclosed(text, "(", ')')) {
        while (take_enclosed(text, "[", ']')) continue;
    }
}

/* Names such as EST and IST each mean several offsets, so they are not read alone. */
static bool read_offset(weir_bytes *text, int64_t *offset_ms) {
    skip_spaces(text);
    if (take_word(text, "z")) {
        skip_zone_name(text);
        return true;
    }
    if (!take_word(text, "utc")) take_word(text, "gmt");
    bool is_west = take(text, "-") || take(text, "\xe2\x88\x92");
    if (!is_west && !take(text, "+")) return true;
    int hours = 0;
    int minutes = 0;
    if (!take_digits(text, count_digits(*text) % 2 ? 1 : 2, &hours)) return false;
    if ((take(text, ":") || count_digits(*text) > 0) && !take_digits(text, 2, &minutes))
        return false;
    *offset_ms = (int64_t)(hours * 60 + minutes) * (is_west ? -60000 : 60000);
    skip_zone_name(text);
    return hours <= 18 && minutes < 60;
}

static bool read_time_of_day(weir_bytes *text, bool after_t, weir_moment *out) {
    out->has_time = true;
    return read_clock(text, after_t, &out->time_ms) && read_offset(text, &out->offset_ms);
}

static bool set_date(weir_moment *out, int year, size_t year_digits, int month, int day) {
    if (year_digits == 2) year += year < 69 ? 2000 : 1900; /* as POSIX has it */
    if ((year_digits != 2 && year_digits != 4) || month < 1 || month > 12) return false;
    if (day < 1 || day > weir_days_in_month(year, month)) return false;
    out->days = weir_days_from_civil((weir_civil){year, month, day});
    return true;
}

static void skip_punctuation(weir_bytes *text) {
    take_one_of(text, "-/.,");
    skip_spaces(text);
}

static void skip_ordinal(weir_bytes *text) {
    if (!take_word(text, "st") && !take_word(text, "nd") && !take_word(text, "rd"))
        take_word(text, "th");
}

/* "March 4, 2026", or as date(1) prints it: "Mar 4 10:00:00 UTC 2026". */
static bool read_after_month(weir_bytes *text, int month, weir_moment *out) {
    int day = 0;
    int year = 0;
    skip_punctuation(text);
    take_number(text, &day);
    skip_ordinal(text);
    skip_punctuation(text);
    if (weir_starts_with(weir_bytes_after(*text, count_digits(*text)), ":") &&
        count_digits(*text) <= 2) {
        if (!read_time_of_day(text, false, out)) return false;
        skip_spaces(text);
    }
    size_t year_digits = take_number(text, &year);
    return set_date(out, year, year_digits, month, day);
}

static bool read_date(weir_bytes *text, int order, weir_moment *out) {
    int a = 0;
    int b = take_name(text, months);
    int c = 0;
    if (b) return read_after_month(text, b, out);
    if (count_digits(*text) == 8)
        return take_digits(text, 4, &a) && take_digits(text, 2, &b) && take_digits(text, 2, &c) &&
               set_date(out, a, 4, b, c);
    size_t a_digits = take_number(text, &a);
    skip_ordinal(text);
    uint8_t separator = text->size ? *text->data : 0;
    skip_punctuation(text);
    b = take_name(text, months);
    bool is_named = b != 0;
    if (!is_named && (separator == ' ' || separator == ',' || take_number(text, &b) == 0 ||
                      text->size == 0 || *text->data != separator))
        return false;
    skip_punctuation(text);
    size_t c_digits = take_number(text, &c);
    if (a_digits == 4) return set_date(out, a, a_digits, b, c);
    out->needs_order = !is_named;
    out->short_year = !is_named && c_digits == 2;
    if (order == WEIR_YEAR_FIRST && c_digits <= 2) return set_date(out, a, a_digits, b, c);
    if (is_named || order == WEIR_DAY_FIRST) return set_date(out, c, c_digits, b, a);
    return order == WEIR_MONTH_FIRST && set_date(out, c, c_digits, a, b);
}

bool weir_spell_moment(weir_bytes text, int order, weir_moment *out) {
    *out = (weir_moment){0};
    if (take_name(&text, weekdays)) skip_punctuation(&text);
    if (!read_date(&text, order, out)) return false;
    if (text.size == 0 || out->has_time) return text.size == 0;
    bool after_t = take_one_of(&text, "Tt");
    /* Before any other clock than Db2's, a hyphen starts the date's offset. */
    if (!after_t) take_one_of(&text, is_dotted_clock(weir_bytes_after(text, 1)) ? ",:_-" : ",:_");
    skip_spaces(&text);
    if (take_word(&text, "at")) skip_spaces(&text);
    return read_time_of_day(&text, after_t, out) && text.size == 0;
}

unsigned weir_spell_orders(weir_bytes text, weir_moment readings[3]) {
    unsigned fits = 0;
    for (int i = 0; i < 3; i++)
        if (weir_spell_moment(text, 1 << i, &readings[i])) fits |= 1U << i;
    return fits;
}

unsigned weir_sole_order(unsigned fits, const weir_moment readings[3]) {
    if (fits == WEIR_DAY_FIRST || fits == WEIR_MONTH_FIRST) return fits;
    bool agree =
        fits == (WEIR_DAY_FIRST | WEIR_MONTH_FIRST) && readings[0].days == readings[1].days;
    return agree ? WEIR_DAY_FIRST : 0;
}

int64_t weir_moment_ms(const weir_moment *moment) {
    return moment->days * WEIR_DAY_MS + moment->time_ms - moment->offset_ms;
}

bool weir_spell_time(weir_bytes text, int64_t *time_ms) {
    if (count_digits(text) > 2) return false;
    return read_clock(&text, false, time_ms) && text.size == 0 && *time_ms < WEIR_DAY_MS;
}

/* ---- Words ---- */

bool weir_spell_boolean(weir_bytes text, int64_t *out) {
    /* The last four pairs are what Excel writes in German, French, Spanish and Dutch. */
    static const char *const words[][2] = {{"false", "true"}, {"0", "1"},
                                           {"no", "yes"},     {"f", "t"},
                                           {"n", "y"},        {"off", "on"},
                                           {"0.0", "1.0"},    {"falsch", "wahr"},
                                           {"faux", "vrai"},  {"falso", "verdadero"},
                                           {"onwaar", "waar"}};
    for (size_t i = 0; i < WEIR_COUNT(words); i++) {
        *out = weir_is_word(text, words[i][1]);
        if (*out || weir_is_word(text, words[i][0])) return true;
    }
    return false;
}

bool weir_spells_null(weir_bytes text) {
    if (text.size == 0) return true;
    if (text.size > 4 || weir_is_digit(*text.data)) return false;
    return weir_is_word(text, "NA") || weir_is_word(text, "N/A") || weir_is_word(text, "NULL") ||
           weir_is_word(text, "#N/A") || weir_bytes_equal(text, weir_bytes_text("\\N"));
}
