/* Works out the offset below which a changelog is no longer needed, so that the worker can delete
 * those messages with DeleteRecords. That offset moves on when a rewrite ends (rewrite.h), and when
 * entries expire.
 *
 * For expiry, it keeps a few marks. A mark is an offset, with the newest time that each part had
 * logged below it. Suppose a mark at offset 500 says that the newest window logged by then starts
 * at 12:00. Once that window has expired, nothing below offset 500 is needed. An entry without a
 * time never expires, so it holds back every later mark until a rewrite. */
#ifndef WEIR_STATE_TRIM_H
#define WEIR_STATE_TRIM_H
#include "base/times.h"
#include "state/state.h"

enum {
    WEIR_TRIM_MARKS = 16,
    WEIR_TRIM_MAX_BYTES = 41 + WEIR_TRIM_MARKS * 8 * (2 + WEIR_MAX_PARTS),
};

/* An offset, with a count of bytes that shows how much lies between two such offsets. */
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
    /* The greatest `start` that has been written into a message. The changelog is trimmed only this
     * far. So a restore that finds messages missing can tell whether Weir deleted them, or
     * something else did. */
    int64_t announced;
    int64_t read_from;                     /* where this copy of the state began to read */
    int64_t end_bytes;                     /* logged so far */
    int64_t newest_ms[WEIR_MAX_PARTS];     /* logged so far */
    weir_trim_mark marks[WEIR_TRIM_MARKS]; /* oldest first */
    size_t count;
} weir_trim;

void weir_trim_init(weir_trim *trim);

static inline void weir_trim_start_reading(weir_trim *trim, int64_t offset) {
    trim->read_from = offset;
}

static inline void weir_trim_note_entry(weir_trim *trim, size_t part, int64_t time_ms) {
    trim->newest_ms[part] = weir_max(trim->newest_ms[part], time_ms);
}

static inline void weir_trim_note_message(weir_trim *trim, size_t size) {
    trim->end_bytes = weir_time_add(trim->end_bytes, (int64_t)size);
}

/* A message, written or replayed, says that nothing below `offset` is needed. */
static inline void weir_trim_announce(weir_trim *trim, int64_t offset) {
    trim->announced = weir_max(trim->announced, offset);
}

/* Adds a mark at `offset`. Every message below it has been noted. */
void weir_trim_add_mark(weir_trim *trim, int64_t offset);
/* Moves `start` past the marks that have expired. Each part has committed the expiry of everything
 * below its time in `expired_below_ms`. */
void weir_trim_advance(weir_trim *trim, const int64_t expired_below_ms[WEIR_MAX_PARTS]);
/* Moves `start` up to `point`, because all that is needed from below it has been logged again. */
void weir_trim_pass(weir_trim *trim, weir_changelog_point point);

/* Writes at most WEIR_TRIM_MAX_BYTES and returns their end. */
uint8_t *weir_trim_put(uint8_t *at, const weir_trim *trim, size_t part_count);
void weir_trim_read(weir_reader *reader, weir_trim *trim, size_t part_count);
#endif
