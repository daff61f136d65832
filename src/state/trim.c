#include "state/trim.h"

void weir_trim_init(weir_trim *trim) {
    trim->start = (weir_changelog_point){0, 0};
    trim->announced = trim->read_from = trim->end_bytes = 0;
    trim->count = 0;
    for (size_t i = 0; i < WEIR_MAX_PARTS; i++) trim->newest_ms[i] = WEIR_NO_TIME;
}

static void remove_mark(weir_trim *trim, size_t at) {
    trim->count--;
    memmove(&trim->marks[at], &trim->marks[at + 1], (trim->count - at) * sizeof *trim->marks);
}

static int64_t gap_without(const weir_trim *trim, size_t at) {
    return weir_time_sub(trim->marks[at + 1].point.bytes, trim->marks[at - 1].point.bytes);
}

/* Makes room for a mark by removing the one whose neighbours are closest. That keeps the marks
 * evenly spread, so that trimming lags by only a small share of the changelog. */
static void thin(weir_trim *trim) {
    size_t least = 1;
    for (size_t at = 2; at + 1 < trim->count; at++)
        if (gap_without(trim, at) < gap_without(trim, least)) least = at;
    remove_mark(trim, least);
}

void weir_trim_add_mark(weir_trim *trim, int64_t offset) {
    if (trim->count && memcmp(trim->marks[trim->count - 1].newest_ms, trim->newest_ms,
                              sizeof trim->newest_ms) == 0)
        trim->count--;
    if (trim->count == WEIR_TRIM_MARKS) thin(trim);
    weir_trim_mark *mark = &trim->marks[trim->count++];
    mark->point = (weir_changelog_point){offset, trim->end_bytes};
    memcpy(mark->newest_ms, trim->newest_ms, sizeof trim->newest_ms);
}

void weir_trim_advance(weir_trim *trim, const int64_t expired_below_ms[WEIR_MAX_PARTS]) {
    while (trim->count) {
        for (size_t i = 0; i < WEIR_MAX_PARTS; i++)
            if (trim->marks[0].newest_ms[i] >= expired_below_ms[i]) return;
        weir_trim_pass(trim, trim->marks[0].point);
    }
}

void weir_trim_pass(weir_trim *trim, weir_changelog_point point) {
    if (point.offset > trim->start.offset) trim->start = point;
    while (trim->count && trim->marks[0].point.offset <= point.offset) remove_mark(trim, 0);
}

static uint8_t *put_number(uint8_t *at, int64_t number) {
    weir_put_i64(at, number);
    return at + 8;
}

uint8_t *weir_changelog_point_put(uint8_t *at, weir_changelog_point point) {
    return put_number(put_number(at, point.offset), point.bytes);
}

weir_changelog_point weir_changelog_point_read(weir_reader *reader) {
    int64_t offset = weir_read_i64(reader);
    return (weir_changelog_point){offset, weir_read_i64(reader)};
}

uint8_t *weir_trim_put(uint8_t *at, const weir_trim *trim, size_t part_count) {
    at = put_number(put_number(at, trim->announced), trim->read_from);
    at = put_number(weir_changelog_point_put(at, trim->start), trim->end_bytes);
    *at++ = (uint8_t)trim->count;
    for (const weir_trim_mark *mark = trim->marks; mark < trim->marks + trim->count; mark++) {
        at = weir_changelog_point_put(at, mark->point);
        for (size_t i = 0; i < part_count; i++) at = put_number(at, mark->newest_ms[i]);
    }
    return at;
}

void weir_trim_read(weir_reader *reader, weir_trim *trim, size_t part_count) {
    weir_trim_init(trim);
    trim->announced = weir_read_i64(reader);
    trim->read_from = weir_read_i64(reader);
    trim->start = weir_changelog_point_read(reader);
    int64_t end_bytes = weir_read_i64(reader);
    size_t count = weir_read_u8(reader);
    if (count > WEIR_TRIM_MARKS) reader->bad = true;
    for (; count && !reader->bad; count--) {
        weir_changelog_point point = weir_changelog_point_read(reader);
        for (size_t i = 0; i < part_count; i++) trim->newest_ms[i] = weir_read_i64(reader);
        trim->end_bytes = point.bytes;
        weir_trim_add_mark(trim, point.offset);
    }
    trim->end_bytes = end_bytes;
}
