/* Tombstones that Kafka removed before they were read. Compaction removes one no sooner than
 * delete.retention.ms after it was written, so only a table that has been behind for about that
 * long can have missed any. Such a table is checked before its slot starts:
 *   T1. If it is stored and its topics still begin at offset 0, they are read again. A row whose
 *       key is no longer in them was deleted, and the table deletes it before it takes any input.
 *   T2. Otherwise the rows that went cannot be known, or cannot be told from rows that expired. So
 *       if offsets are missing from what is yet to be read, the application stops. */
#ifndef WEIR_RUNTIME_TOMBSTONES_H
#define WEIR_RUNTIME_TOMBSTONES_H
#include "runtime/lease.h"

/* Notes when each table was last caught up, for a commit that is being prepared. */
weir_status weir_slot_note_caught_up(weir_slot *slot);

/* Takes the check of a restored slot one batch further, and sets `*is_over` once it may start. */
weir_status weir_tombstones_check(weir_lease *lease, bool *is_over, bool *busy, weir_error **error);
/* Whether the partition that the check is reading has sent nothing for too long. */
bool weir_tombstones_have_stalled(weir_lease *lease);
/* Has the tables of the slot, which has just started, delete the rows that the check found. */
void weir_tombstones_apply(weir_lease *lease);
/* Frees the check once the tables have done so. */
void weir_tombstones_tend(weir_lease *lease);
/* Frees it now, if there is one. */
void weir_tombstones_end(weir_lease *lease);
#endif
