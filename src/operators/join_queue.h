/* The entries of a join log that wait for a partner, in the order in which they close. Most records
 * come in order of time, and go to the end of a list. The others go to a pairing heap, which also
 * sorts the list's entries of one timestamp when their turn comes. The links are in the entries, so
 * the queue allocates nothing. A zeroed queue is empty.
 *   Q1. An entry that stops waiting stays linked until it comes to the front. But after
 *       weir_join_queue_first, no linked entry has an earlier timestamp than the one returned, so
 *       the log may then drop those. */
#ifndef WEIR_OPERATORS_JOIN_QUEUE_H
#define WEIR_OPERATORS_JOIN_QUEUE_H
#include "operators/join_record.h"

typedef struct weir_join_queue {
    weir_join_entry *head; /* of the list */
    weir_join_entry *tail;
    weir_join_entry *root; /* of the heap */
    int64_t waiting_count;
} weir_join_queue;

void weir_join_queue_set_waiting(weir_join_queue *queue, weir_join_entry *entry, bool is_waiting);

/* The waiting entry that closes first, or NULL. */
weir_join_entry *weir_join_queue_first(weir_join_queue *queue);
/* Takes out the entry that weir_join_queue_first has just returned. It no longer waits, and the
 * caller may use its `next` until it is made to wait again. */
void weir_join_queue_remove_first(weir_join_queue *queue);
#endif
