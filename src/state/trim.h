/* Works out how much of a changelog has expired. It notes, at a few offsets, the newest time that
 * each part had logged by then; an offset is passed once every part has expired beyond that. */
#ifndef WEIR_STATE_TRIM_H
#define WEIR_STATE_TRIM_H
#include "state/state.h"

enum {
    WEIR_TRIM_MARKS = 16,
    WEIR_TRIM_MAX_BYTES = 41 + WEIR_TRIM_MARKS * 8 * (2 + WEIR_MAX_PARTS),
};

typedef struct weir_changelog_point {
    int64_t offset;
    int64_t bytes; /* logged below it, counted from where this copy of the state began */
} weir_changelog_point;

uint8_t *weir_changelog_point_put(uint8_t *at, weir_changelog_point point);
weir_changelog_point weir_changelog_point_read(weir_reader *reader);

typedef struct weir_trim_mark {
    weir_changelog_point point;
    int64_t newest_ms[WEIR_MAX_PARTS]; /* WEIR_END_OF_TIME for a value that never expires */
} weir_trim_mark;

typedef struct weir_trim {
    weir_changelog_point start; /* nothing below it is needed */
    /* The greatest `start` that a message gives. Trimming goes no further, so a reader can tell
     * whether what it could not read was needed. */
    int64_t announced;
    int64_t read_from; /* where this copy of the state began to read */
    int64_t end_bytes;
    int64_t newest_ms[WEIR_MAX_PARTS];
    weir_trim_mark marks[WEIR_TRIM_MARKS];
    size_t count;
} weir_trim;

void weir_trim_init(weir_trim *trim);
/* `end_bytes` and `newest_ms` now cover every message below `offset`. */
void weir_trim_note(weir_trim *trim, int64_t offset);
/* Each part has committed its expiry of everything below its floor. */
void weir_trim_advance(weir_trim *trim, const int64_t expired_below_ms[WEIR_MAX_PARTS]);
/* All that is needed from below `place` has been logged again. */
void weir_trim_pass(weir_trim *trim, weir_changelog_point point);

/* Writes at most WEIR_TRIM_MAX_BYTES and returns their end. */
uint8_t *weir_trim_put(uint8_t *at, const weir_trim *trim, size_t part_count);
void weir_trim_read(weir_reader *reader, weir_trim *trim, size_t part_count);
#endif
