/* Reads regions from TZif files (RFC 8536), which hold a list of past changes of offset and then a
 * rule for all later years.
 *
 * The C library cannot do this, since it has one zone for the whole process. Debian 12's cctz 2.3
 * gives wrong offsets for some regions in the "slim" files that zic writes by default, and
 * remembers every unknown name for good, although names can come from records. */
#include "format/zone.h"

#include "format/convert.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

enum { NAME_SIZE = 64, FILE_SIZE = 16384, HEADER_SIZE = 44, KIND_SIZE = 6, DAY_S = 86400 };

typedef struct period {
    int32_t offset_s;
    char abbreviation[8];
} period;

/* The `week`th `weekday` (0 is Sunday) of `month`, at `time_s` on the wall clock. Week 5 is last.
 */
typedef struct change_rule {
    int month, week, weekday;
    int32_t time_s;
} change_rule;

typedef struct weir_region {
    const struct weir_region *older;
    char name[NAME_SIZE];
    const uint8_t *times, *kind_indexes; /* in `file` */
    size_t change_count;
    period kinds[256];
    bool has_summer;
    period winter, summer;
    change_rule summer_starts, summer_ends;
    uint8_t file[FILE_SIZE + 1];
} region;

static _Atomic(const region *) newest_region;

static uint64_t big_endian(const uint8_t *at, size_t size) {
    uint64_t number = 0;
    for (size_t i = 0; i < size; i++) number = number << 8 | at[i];
    return number;
}

static int take_number(const char **at) {
    int number = 0;
    for (int i = 0; i < 3 && weir_is_digit(**at); i++) number = number * 10 + *(*at)++ - '0';
    return number;
}

static bool take(const char **at, char byte) {
    if (**at != byte) return false;
    ++*at;
    return true;
}

static int32_t take_seconds(const char **at) {
    bool negative = !take(at, '+') && take(at, '-');
    int32_t seconds = take_number(at) * 3600;
    if (take(at, ':')) seconds += take_number(at) * 60;
    if (take(at, ':')) seconds += take_number(at);
    return negative ? -seconds : seconds;
}

static bool take_period(const char **at, int32_t default_offset_s, period *out) {
    bool bracketed = take(at, '<');
    size_t size = strcspn(*at, bracketed ? ">" : "0123456789+-,\n");
    if (!size || size >= sizeof out->abbreviation) return false;
    memcpy(out->abbreviation, *at, size);
    *at += size;
    take(at, '>');
    out->offset_s = **at == ',' ? default_offset_s : -take_seconds(at);
    return true;
}

static bool take_rule(const char **at, change_rule *rule) {
    if (!take(at, ',') || !take(at, 'M')) return false;
    rule->month = take_number(at);
    rule->week = take(at, '.') ? take_number(at) : 0;
    rule->weekday = take(at, '.') ? take_number(at) : 0;
    rule->time_s = take(at, '/') ? take_seconds(at) : 7200;
    return rule->month >= 1 && rule->month <= 12;
}

/* The counts in a header, in the file's order. */
enum { UT_FLAGS, STANDARD_FLAGS, LEAPS, CHANGES, KINDS, LETTERS, COUNTS };

/* The size of the header at `at` and of its data; 0 if they do not fit in `left` bytes. */
static size_t measure_block(const uint8_t *at, size_t left, size_t time_size, size_t *counts) {
    if (left < HEADER_SIZE || memcmp(at, "TZif", 4) != 0) return 0;
    for (size_t i = 0; i < COUNTS; i++) counts[i] = big_endian(at + 20 + 4 * i, 4);
    size_t size = HEADER_SIZE + counts[UT_FLAGS] + counts[STANDARD_FLAGS] +
                  counts[LEAPS] * (time_size + 4) + counts[CHANGES] * (time_size + 1) +
                  counts[KINDS] * KIND_SIZE + counts[LETTERS];
    return size <= left ? size : 0;
}

static bool parse_file(region *zone, size_t size) {
    size_t counts[COUNTS];
    size_t old = measure_block(zone->file, size, 4, counts);
    size_t current = old ? measure_block(zone->file + old, size - old, 8, counts) : 0;
    if (!current || counts[KINDS] > 256) return false;
    zone->change_count = counts[CHANGES];
    zone->times = zone->file + old + HEADER_SIZE;
    zone->kind_indexes = zone->times + 8 * zone->change_count;
    const uint8_t *kind = zone->kind_indexes + zone->change_count;
    const char *letters = (const char *)kind + counts[KINDS] * KIND_SIZE;
    for (size_t i = 0; i < counts[KINDS]; i++, kind += KIND_SIZE) {
        if (kind[5] >= counts[LETTERS]) return false;
        zone->kinds[i].offset_s = (int32_t)big_endian(kind, 4);
        (void)snprintf(zone->kinds[i].abbreviation, sizeof zone->kinds[i].abbreviation, "%.7s",
                       letters + kind[5]);
    }
    const char *at = (const char *)zone->file + old + current;
    zone->has_summer = take(&at, '\n') && take_period(&at, 0, &zone->winter) &&
                       take_period(&at, zone->winter.offset_s + 3600, &zone->summer) &&
                       take_rule(&at, &zone->summer_starts) && take_rule(&at, &zone->summer_ends);
    return true;
}

/* Names come from data, so they must not lead out of the database. */
static bool is_region_name(weir_bytes name) {
    if (!name.size || name.size >= NAME_SIZE) return false;
    for (size_t i = 0; i < name.size; i++) {
        uint8_t byte = name.data[i];
        int letter = i == 0 || name.data[i - 1] == '/' ? byte : weir_ascii_upper(byte);
        bool inner = i > 0 && name.data[i - 1] != '/' &&
                     (weir_is_digit(byte) || (byte && strchr("/_+-", byte)));
        if (!inner && (letter < 'A' || letter > 'Z')) return false;
    }
    return true;
}

static bool read_region(region *zone) {
    const char *folder = secure_getenv("TZDIR");
    char path[4096];
    (void)snprintf(path, sizeof path, "%s/%s", folder ? folder : "/usr/share/zoneinfo", zone->name);
    FILE *file = fopen(path, "rbe");
    if (!file) return false;
    size_t size = fread(zone->file, 1, FILE_SIZE, file);
    (void)fclose(file);
    return parse_file(zone, size);
}

static const region *known_region(weir_bytes name) {
    const region *zone = atomic_load(&newest_region);
    while (zone && !weir_bytes_equal(name, weir_bytes_text(zone->name))) zone = zone->older;
    return zone;
}

static bool refuse_name(weir_scratch *scratch, weir_bytes name) {
    return weir_scratch_fail(scratch,
                             "unknown time zone \"%.*s\"; use an offset such as +02:00, or a "
                             "region of the tzdata package such as Europe/Paris",
                             WEIR_EXCERPT(name));
}

static const region *load_region(weir_scratch *scratch, weir_bytes name) {
    region *zone = calloc(1, sizeof *zone);
    if (!zone) {
        weir_scratch_stop(scratch, WEIR_NO_MEMORY);
        return NULL;
    }
    memcpy(zone->name, name.data, name.size);
    if (!read_region(zone)) {
        free(zone);
        refuse_name(scratch, name);
        return NULL;
    }
    /* Two threads may both add a region; the copies are equal. */
    zone->older = atomic_load(&newest_region);
    while (!atomic_compare_exchange_weak(&newest_region, &zone->older, zone)) continue;
    return zone;
}

bool weir_zone_find(weir_scratch *scratch, weir_bytes name, weir_zone *out) {
    static const char *const prefixes[] = {"UTC", "GMT", "UT", ""};
    for (size_t i = 0; i < WEIR_COUNT(prefixes); i++) {
        size_t size = strlen(prefixes[i]);
        if (!name.size || name.size < size || memcmp(name.data, prefixes[i], size) != 0) continue;
        *out = (weir_zone){.prefix = prefixes[i]};
        if (name.size == size || weir_parse_offset(weir_bytes_after(name, size), &out->offset_s))
            return true;
    }
    if (!is_region_name(name)) return refuse_name(scratch, name);
    *out = (weir_zone){.region = known_region(name), .prefix = ""};
    if (!out->region) out->region = load_region(scratch, name);
    return out->region != NULL;
}

static int64_t change_time_s(const change_rule *rule, int64_t year, const period *before) {
    int64_t first = weir_days_from_civil((weir_civil){year, rule->month, 1});
    int64_t day = weir_floor_remainder(rule->weekday - (first + 4), 7) + 7LL * (rule->week - 1);
    if (day >= weir_days_in_month(year, rule->month)) day -= 7;
    return (first + day) * DAY_S + rule->time_s - before->offset_s;
}

static const period *period_at(const region *zone, int64_t time_s) {
    size_t passed = 0;
    for (size_t high = zone->change_count; passed < high;) {
        size_t middle = (passed + high) / 2;
        if ((int64_t)big_endian(zone->times + 8 * middle, 8) <= time_s)
            passed = middle + 1;
        else
            high = middle;
    }
    if (passed < zone->change_count || !zone->has_summer)
        return &zone->kinds[passed ? zone->kind_indexes[passed - 1] : 0];
    int64_t year = weir_civil_from_days(weir_floor_divide(time_s, DAY_S)).year;
    int64_t starts = change_time_s(&zone->summer_starts, year, &zone->winter);
    int64_t ends = change_time_s(&zone->summer_ends, year, &zone->summer);
    bool summer =
        starts < ends ? time_s >= starts && time_s < ends : time_s >= starts || time_s < ends;
    return summer ? &zone->summer : &zone->winter;
}

int32_t weir_zone_offset(const weir_zone *zone, int64_t time_ms) {
    if (!zone || !zone->region) return zone ? zone->offset_s : 0;
    return period_at(zone->region, weir_floor_divide(time_ms, 1000))->offset_s;
}

int32_t weir_zone_local_offset(const weir_zone *zone, int64_t local_ms) {
    if (!zone || !zone->region) return zone ? zone->offset_s : 0;
    int64_t local_s = weir_floor_divide(local_ms, 1000);
    int32_t before = period_at(zone->region, local_s - DAY_S)->offset_s;
    int32_t found = period_at(zone->region, local_s - before)->offset_s;
    return period_at(zone->region, local_s - found)->offset_s == found ? found : before;
}

const char *weir_zone_abbreviation(const weir_zone *zone, int64_t time_ms) {
    if (!zone || !zone->region) return NULL;
    return period_at(zone->region, weir_floor_divide(time_ms, 1000))->abbreviation;
}

const char *weir_region_name(const region *zone) {
    return zone->name;
}
