/* How a source partition with nothing to read moves its frontier.
 *
 * Say that a record at 10 is waiting, and this partition's last record was at 3. The worker asks
 * the broker where the partition ends now, and hears offset 57. The record at 10 existed before
 * that question, so in ordered input everything from offset 57 on is later than it. Once the reader
 * has come to 57, the partition's frontier is past 10.
 *
 * The answer says nothing of records later than 10, so each of those needs a new one. No clock is
 * compared, and a process that is frozen or down confirms nothing. */
#ifndef WEIR_TASK_CONFIRMATION_H
#define WEIR_TASK_CONFIRMATION_H
#include "base/times.h"
#include <stdbool.h>

typedef struct weir_confirmation {
    int64_t offset;     /* the end that the broker last gave */
    int64_t from_ms;    /* the frontier from that offset on */
    int64_t earlier_ms; /* the frontier before it, by the answer before */
} weir_confirmation;

#define WEIR_UNCONFIRMED ((weir_confirmation){0, INT64_MIN, INT64_MIN})

/* The frontier of a reader that has taken everything below `cursor`. */
static inline int64_t weir_confirmed(const weir_confirmation *confirmation, int64_t cursor) {
    return cursor >= confirmation->offset ? confirmation->from_ms : confirmation->earlier_ms;
}

/* A lower position is worth a question too. Otherwise one record from the future would keep the
 * frontier ahead of all that follow it, and they would wait for nothing. */
static inline bool weir_confirmation_is_due(const weir_confirmation *confirmation, int64_t cursor,
                                            int64_t awaited_ms) {
    return awaited_ms != INT64_MIN && cursor >= confirmation->offset &&
           confirmation->from_ms != weir_time_add(awaited_ms, 1);
}

/* An end that the reader has yet to reach is kept, or a busy partition would never reach one. */
static inline void weir_confirm(weir_confirmation *confirmation, int64_t cursor, int64_t awaited_ms,
                                int64_t end_offset) {
    if (weir_confirmation_is_due(confirmation, cursor, awaited_ms))
        *confirmation =
            (weir_confirmation){end_offset, weir_time_add(awaited_ms, 1), confirmation->from_ms};
}
#endif
