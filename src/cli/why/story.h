/* Collects what happened to one key from the trace events of two runs. The first run follows the
 * key's records through every step, even where their key changes, and notes each time that a join
 * finds no partner for one. The second run searches the other side of those joins for what came
 * closest to being the partner. */
#ifndef WEIR_CLI_WHY_STORY_H
#define WEIR_CLI_WHY_STORY_H
#include "cli/why/keys.h"

#include <weir/ledger.h>

enum { WEIR_MOST_EVENTS = 400, WEIR_MOST_MISSES = 20 };

/* A copy of what matters in an event. */
typedef struct weir_story_event {
    const weir_step_info *step; /* NULL for none */
    int64_t number;             /* its place among all events; both runs agree on it */
    const char *topic;
    int64_t offset;
    int64_t timestamp_ms;
    int64_t window_start_ms, window_end_ms;
    int32_t origin_partition, task_partition;
    int32_t fate, reason;
    size_t input;
    bool is_windowed, is_delete, is_miss;
    weir_words key;
    char value[200];
    char detail[200];
} weir_story_event;

/* A join's record that found no partner, and the records of the other side that come closest. */
typedef struct weir_story_miss {
    weir_story_event at;
    weir_bytes key;
    bool *upstream; /* by step: it lies on the other side */
    /* These are records of the other side. */
    weir_story_event before;     /* the key's last update before the miss */
    weir_story_event after;      /* the key's first row after the miss */
    weir_story_event nearest;    /* the key's record that is closest in time */
    weir_story_event dropped;    /* a record of the key that did not get as far as the join */
    weir_story_event unreadable; /* a record that its source rejected, whose text has the key */
    weir_story_event similar;    /* a record whose key is almost the same */
    const char *difference;
    bool has_history; /* the other side is a versioned table */
} weir_story_miss;

typedef struct weir_story {
    const weir_builder *builder;
    weir_bytes wanted;
    weir_pool pool;
    int64_t seen;
    weir_story_event *events;
    size_t event_count;
    int64_t untold; /* events past the most that are kept */
    weir_story_miss *misses;
    size_t miss_count;
    weir_story_event similar; /* a key almost like the wanted one */
    const char *difference;
} weir_story;

/* Forgets everything. False when out of memory. */
bool weir_story_start(weir_story *story);
void weir_story_start_search(weir_story *story);
/* The weir_event_fn of the first run, and of the second. `user` is the story. */
weir_status weir_story_follow(void *user, const weir_event *event);
weir_status weir_story_search(void *user, const weir_event *event);

void weir_story_print(const weir_story *story);
#endif
