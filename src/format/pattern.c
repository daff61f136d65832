#include "format/pattern_items.h"

enum { PATTERN_SIZE_LIMIT = 1000, OPTIONAL_DEPTH_LIMIT = 16, LONGEST_NUMBER = 18 };

const weir_zone_name weir_zone_names[] = {
    {"UTC", "Coordinated Universal Time", "UTC"},
    {"GMT", "Greenwich Mean Time", "GMT"},
    {"EST", "Eastern Standard Time", "America/New_York"},
    {"EDT", "Eastern Daylight Time", "America/New_York"},
    {"CST", "Central Standard Time", "America/Chicago"},
    {"CDT", "Central Daylight Time", "America/Chicago"},
    {"MST", "Mountain Standard Time", "America/Denver"},
    {"MDT", "Mountain Daylight Time", "America/Denver"},
    {"PST", "Pacific Standard Time", "America/Los_Angeles"},
    {"PDT", "Pacific Daylight Time", "America/Los_Angeles"},
    {"AKST", "Alaska Standard Time", "America/Anchorage"},
    {"AKDT", "Alaska Daylight Time", "America/Anchorage"},
    {"HST", "Hawaii-Aleutian Standard Time", "Pacific/Honolulu"},
    {"BST", "British Summer Time", "Europe/London"},
    {"WET", "Western European Standard Time", "Europe/Lisbon"},
    {"WEST", "Western European Summer Time", "Europe/Lisbon"},
    {"CET", "Central European Standard Time", "Europe/Paris"},
    {"CEST", "Central European Summer Time", "Europe/Paris"},
    {"EET", "Eastern European Standard Time", "Europe/Bucharest"},
    {"EEST", "Eastern European Summer Time", "Europe/Bucharest"},
    {"MSK", "Moscow Standard Time", "Europe/Moscow"},
    {"IST", "India Standard Time", "Asia/Kolkata"},
    {"JST", "Japan Standard Time", "Asia/Tokyo"},
    {"KST", "Korean Standard Time", "Asia/Seoul"},
    {"AEST", "Australian Eastern Standard Time", "Australia/Sydney"},
    {"AEDT", "Australian Eastern Daylight Time", "Australia/Sydney"},
    {"NZST", "New Zealand Standard Time", "Pacific/Auckland"},
    {"NZDT", "New Zealand Daylight Time", "Pacific/Auckland"},
    {NULL, NULL, NULL}};

weir_bytes weir_pattern_word(char letter, int count, int64_t value) {
    static const char *const months[] = {"January",   "February", "March",    "April",
                                         "May",       "June",     "July",     "August",
                                         "September", "October",  "November", "December"};
    static const char *const days[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                       "Friday", "Saturday", "Sunday"};
    static const char *const quarters[][4] = {
        {"Q1", "Q2", "Q3", "Q4"}, {"1st quarter", "2nd quarter", "3rd quarter", "4th quarter"}};
    static const char *const eras[][2] = {{"BC", "AD"}, {"Before Christ", "Anno Domini"}};
    const char *word = NULL;
    size_t short_size = 2;
    if (letter == 'a' && value >= 0 && value <= 1) word = value ? "PM" : "AM";
    if (letter == 'G' && value >= 0 && value <= 1) word = eras[count == 4][value];
    if (letter == 'Q' && value >= 1 && value <= 4) word = quarters[count >= 4][value - 1];
    if (letter == 'M' && value >= 1 && value <= 12) word = months[value - 1];
    if (letter == 'E' && value >= 1 && value <= 7) word = days[value - 1];
    if (letter == 'M' || letter == 'E') short_size = 3;
    if (!word) return WEIR_NULL;
    if (count == 4) return weir_bytes_text(word);
    return weir_bytes_of(word, count == 5 ? 1 : short_size);
}

/* How often a letter may be repeated; 0 if it is no pattern letter. */
static size_t repeat_limit(char letter) {
    if (strchr("aFW", letter)) return 1;
    if (strchr("dhHkKmswV", letter)) return 2;
    if (letter == 'D') return 3;
    if (strchr("zO", letter)) return 4;
    if (strchr("GMLQqEecXxZ", letter)) return 5;
    if (letter == 'S') return 9;
    return strchr("yuYAnN", letter) ? LONGEST_NUMBER : 0;
}

static weir_pattern_item field_item(char letter, uint8_t count) {
    if (letter == 'L') letter = 'M';
    if (letter == 'q') letter = 'Q';
    if (letter == 'c') letter = 'e';
    if (letter == 'e' && count > 2) letter = 'E';
    weir_pattern_item item = {.letter = letter, .count = count};
    if (strchr("GEaVzOXxZ", letter) || (strchr("MQ", letter) && count > 2)) return item;
    bool fixed =
        letter == 'S' || (letter == 'D' ? count == 3 : count == 2 && !strchr("AnN", letter));
    item.least = count;
    item.most = fixed ? count : LONGEST_NUMBER;
    return item;
}

static void add_literal(weir_pattern *pattern, uint8_t byte) {
    pattern->items[pattern->count++] = (weir_pattern_item){.literal = byte};
}

/* Each of these takes what starts at `*at`. */
static bool take_quoted(weir_pattern *pattern, const char **at, weir_scratch *scratch) {
    if ((*at)[1] == '\'' && (*at)[2] != '\'') add_literal(pattern, '\'');
    for (++*at; **at; ++*at) {
        if (**at == '\'' && *++*at != '\'') return true;
        add_literal(pattern, (uint8_t) * *at);
    }
    return weir_scratch_fail(scratch, "a quote is never closed");
}

static bool take_field(weir_pattern *pattern, const char **at, weir_scratch *scratch) {
    char letter = **at;
    size_t count = strspn(*at, (char[]){letter, 0});
    if (!repeat_limit(letter))
        return weir_scratch_fail(scratch, "unknown pattern letter %c; put plain text in quotes",
                                 letter);
    if (letter == 'V' && count != 2) return weir_scratch_fail(scratch, "a zone is written VV");
    if (letter == 'O' && count != 1 && count != 4)
        return weir_scratch_fail(scratch, "an offset from GMT is written O or OOOO");
    if (count > repeat_limit(letter))
        return weir_scratch_fail(scratch, "the letter %c is written %zu times, and the most is %zu",
                                 letter, count, repeat_limit(letter));
    pattern->items[pattern->count++] = field_item(letter, (uint8_t)count);
    *at += count;
    return true;
}

static bool take_items(weir_pattern *pattern, weir_scratch *scratch) {
    int depth = 0;
    for (const char *at = pattern->text; *at;) {
        int upper = weir_ascii_upper(*at);
        if (upper >= 'A' && upper <= 'Z') {
            if (!take_field(pattern, &at, scratch)) return false;
        } else if (*at == '\'') {
            if (!take_quoted(pattern, &at, scratch)) return false;
        } else if (*at == '[' || *at == ']') {
            depth += *at == '[' ? 1 : -1;
            if (depth < 0 || depth > OPTIONAL_DEPTH_LIMIT)
                return weir_scratch_fail(scratch, "its brackets do not pair, or nest too deep");
            pattern->items[pattern->count++] = (weir_pattern_item){.letter = *at++};
        } else if (strchr("{}#", *at)) {
            return weir_scratch_fail(scratch, "%c is reserved; put it in quotes", *at);
        } else {
            add_literal(pattern, (uint8_t)*at++);
        }
    }
    return true;
}

const weir_pattern *weir_pattern_compile(weir_pool *pool, weir_bytes text, weir_scratch *scratch) {
    if (text.size > PATTERN_SIZE_LIMIT) {
        weir_scratch_fail(scratch, "a date pattern may take %d bytes", PATTERN_SIZE_LIMIT);
        return NULL;
    }
    weir_pattern *pattern = WEIR_POOL_NEW(pool, weir_pattern, 1);
    if (!pattern || !(pattern->text = weir_pool_text(pool, text.data, text.size)) ||
        !(pattern->items = WEIR_POOL_NEW(pool, weir_pattern_item, text.size))) {
        weir_scratch_stop(scratch, WEIR_NO_MEMORY);
        return NULL;
    }
    if (!take_items(pattern, scratch)) {
        weir_scratch_prefix(scratch, "invalid date pattern \"%.*s\": ", WEIR_EXCERPT(text));
        return NULL;
    }
    for (size_t i = pattern->count; i > 1; i--) {
        const weir_pattern_item *after = &pattern->items[i - 1];
        if (after->least) pattern->items[i - 2].reserved = after->least + after->reserved;
    }
    return pattern;
}

static bool has_any(const weir_pattern *pattern, const char *letters) {
    for (size_t i = 0; i < pattern->count; i++)
        if (pattern->items[i].letter && strchr(letters, pattern->items[i].letter)) return true;
    return false;
}

bool weir_pattern_has_date(const weir_pattern *pattern) {
    return has_any(pattern, "GuyYDMdQwWEeF");
}

bool weir_pattern_has_time(const weir_pattern *pattern) {
    return has_any(pattern, "ahKkHmsSAnN");
}
