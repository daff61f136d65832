/* Finds deletes that a table has missed, because Kafka removed their tombstones before they were
 * read. Compaction removes a tombstone no sooner than
 * delete.retention.ms after it was written, so only a table that has been behind for about that
 * long can have missed any. Such a table is checked before its slot starts:
 *   T1. If it is stored and its topics still begin at offset 0, they are read again. A row whose
 *       key is no longer in them was deleted, and the table deletes it before it takes any input.
 *   T2. Otherwise the rows that went cannot be known, or cannot be told from rows that expired. So
 *       if offsets are missing from what is yet to be read, the application stops. */
#ifndef WEIR_WORKER_MISSED_DELETES_H
#define WEIR_WORKER_MISSED_DELETES_H
#include "worker/runner.h"

/* Notes when each table was last caught up, for a commit that is being prepared. */
weir_status weir_slot_note_caught_up(weir_slot *slot);

/* Takes the check of a restored slot one batch further, and sets `*is_over` once it may start. */
weir_status weir_missed_deletes_check(weir_runner *runner, bool *is_over, bool *is_busy,
                                      weir_error **error);
/* Whether the partition that the check is reading has sent nothing for too long. */
bool weir_missed_deletes_has_stalled(weir_runner *runner);
/* Has the tables of the slot, which has just started, delete the rows that the check found. */
void weir_missed_deletes_apply(weir_runner *runner);
/* Logs what they deleted and frees the check, once they are done. */
void weir_missed_deletes_finish(weir_runner *runner);
/* Frees the check now, if there is one. */
void weir_missed_deletes_free(weir_runner *runner);
#endif
