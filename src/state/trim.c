#include "state/trim.h"

#include "base/times.h"

void weir_trim_init(weir_trim *trim) {
    trim->offset = 0;
    trim->count = 0;
    for (size_t i = 0; i < WEIR_MAX_PARTS; i++) trim->newest_ms[i] = WEIR_NO_TIME;
}

static void remove_mark(weir_trim *trim, size_t at) {
    trim->count--;
    memmove(&trim->marks[at], &trim->marks[at + 1], (trim->count - at) * sizeof *trim->marks);
}

static int64_t gap_without(const weir_trim *trim, size_t at) {
    return weir_time_sub(trim->marks[at + 1].offset, trim->marks[at - 1].offset);
}

/* Keeps the marks evenly spread, so that trimming lags by a small part of the log. */
static void thin(weir_trim *trim) {
    size_t least = 1;
    for (size_t at = 2; at + 1 < trim->count; at++)
        if (gap_without(trim, at) < gap_without(trim, least)) least = at;
    remove_mark(trim, least);
}

void weir_trim_note(weir_trim *trim, int64_t offset) {
    if (trim->count && memcmp(trim->marks[trim->count - 1].newest_ms, trim->newest_ms,
                              sizeof trim->newest_ms) == 0)
        trim->count--;
    if (trim->count == WEIR_TRIM_MARKS) thin(trim);
    weir_trim_mark *mark = &trim->marks[trim->count++];
    mark->offset = offset;
    memcpy(mark->newest_ms, trim->newest_ms, sizeof trim->newest_ms);
}

void weir_trim_advance(weir_trim *trim, const int64_t floors_ms[WEIR_MAX_PARTS]) {
    while (trim->count) {
        for (size_t i = 0; i < WEIR_MAX_PARTS; i++)
            if (trim->marks[0].newest_ms[i] >= floors_ms[i]) return;
        trim->offset = trim->marks[0].offset;
        remove_mark(trim, 0);
    }
}

static uint8_t *put_number(uint8_t *at, int64_t number) {
    weir_put_i64(at, number);
    return at + 8;
}

uint8_t *weir_trim_put(uint8_t *at, const weir_trim *trim, size_t part_count) {
    at = put_number(at, trim->offset);
    *at++ = (uint8_t)trim->count;
    for (const weir_trim_mark *mark = trim->marks; mark < trim->marks + trim->count; mark++) {
        at = put_number(at, mark->offset);
        for (size_t i = 0; i < part_count; i++) at = put_number(at, mark->newest_ms[i]);
    }
    return at;
}

void weir_trim_read(weir_reader *reader, weir_trim *trim, size_t part_count) {
    weir_trim_init(trim);
    trim->offset = weir_read_i64(reader);
    size_t count = weir_read_u8(reader);
    if (count > WEIR_TRIM_MARKS) reader->bad = true;
    for (; count && !reader->bad; count--) {
        int64_t offset = weir_read_i64(reader);
        for (size_t i = 0; i < part_count; i++) trim->newest_ms[i] = weir_read_i64(reader);
        weir_trim_note(trim, offset);
    }
}
