/* A slot's side of the exchange of frontiers: the reports that it gives and takes, and the ends of
 * sources that it needs confirmed. Its worker carries these to and from the other slots. */
#ifndef WEIR_TASK_SLOT_FRONTIERS_H
#define WEIR_TASK_SLOT_FRONTIERS_H
#include "task/slot.h"

/* Whether any of its tasks sends records to those of other slots, or gets some from them. */
bool weir_slot_has_peers(const weir_slot *slot);

/* Whether some sender has yet to report that it is idle. */
bool weir_slot_expects_reports(const weir_slot *slot);

/* Adds what its waiting records need, and what those that it has just read will need further on. */
void weir_slot_add_requests(weir_slot *slot, weir_requests *requests);

/* ---- The ends of its sources. See confirmation.h. ---- */

/* Whether it would gain by learning where an input ends now. */
bool weir_slot_awaits_end(const weir_slot *slot, size_t index, const weir_requests *requests);
/* `offset` is where the input ended at some moment after those requests were known. */
void weir_slot_confirm_end(weir_slot *slot, size_t index, int64_t offset,
                           const weir_requests *requests);
/* Whether it has been told of an end that it has not been able to read up to. */
bool weir_slot_is_short_of_end(const weir_slot *slot, size_t index);
/* Takes what it has fetched of the input for its end. */
void weir_slot_give_up_end(weir_slot *slot, size_t index);

/* ---- Reports ---- */

/* What one sender can still send to an internal topic. */
typedef struct weir_sender_report {
    int64_t router_id; /* on the strays topic; else 0 */
    int32_t sender;
    weir_frontier frontier;
} weir_sender_report;

typedef weir_status (*weir_report_fn)(void *user, const weir_sender_report *report);

/* Visits the frontiers for that topic that have changed since they were last visited, or with
 * `repeats` all. A sender whose records are not all committed is left until they are. */
weir_status weir_slot_report(weir_slot *slot, const weir_topic *topic, bool repeats,
                             weir_report_fn visit, void *user);
/* Takes a report, which holds once the slot has fetched the input up to `offset`. */
weir_status weir_slot_hear(weir_slot *slot, size_t index, const weir_sender_report *report,
                           int64_t offset);

/* A frontier that keeps a record waiting: that of a source's partition, or of a hop's sender. False
 * if no record is waiting. */
bool weir_slot_find_awaited(const weir_slot *slot, const weir_topic **topic, int32_t *sender,
                            int64_t *position_ms);
#endif
