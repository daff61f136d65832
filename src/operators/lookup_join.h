/* What the stream-table joins share. lookup_join.c joins each record at once, grace_join.c holds it
 * for a fixed time first, and waiting_join.c holds it until its row comes. All three screen a
 * record in the same way when it arrives, and conclude in the same way once they know its row. */
#ifndef WEIR_OPERATORS_LOOKUP_JOIN_H
#define WEIR_OPERATORS_LOOKUP_JOIN_H
#include "operators/join.h"

enum { WEIR_REMEMBERED_MISSES = 1024 };

typedef struct weir_lookup_step {
    weir_step step;
    /* A sample of recent misses, to tell the user when their rows came just after them. */
    struct weir_recent_miss {
        uint64_t key_hash; /* 0 for none */
        int64_t timestamp_ms;
    } misses[WEIR_REMEMBERED_MISSES];
    bool has_missed;
} weir_lookup_step;

/* Gives their fate to the records that need no lookup: updates of the table, and stream records
 * with a null key or value. Returns WEIR_SKIP for any other, which the caller must then join. */
weir_status weir_lookup_screen(weir_step *step, weir_record *record);
/* Gives a stream record its fate, with `row` as its partner. It uses the first scratch buffer. */
weir_status weir_lookup_conclude(weir_step *step, const weir_record *record, const weir_row *row);
/* Notes for advice that a miss would have matched, had it waited this long. */
void weir_lookup_note_later_row(weir_step *step, int64_t later_ms);
/* Looks the record's row up, as of its time, and concludes. */
weir_status weir_lookup_join(weir_step *step, const weir_record *record);
#endif
