/* In the list, `next` is the next entry. In the heap it is the next sibling; a root has none. */
#include "operators/join_queue.h"

/* Makes one heap of two. Only `b` may be NULL. */
static weir_join_entry *meld(weir_join_entry *a, weir_join_entry *b) {
    if (!b) return a;
    bool is_a_first =
        weir_join_closes_before(a->place, weir_join_entry_key(a), b->place, weir_join_entry_key(b));
    weir_join_entry *parent = is_a_first ? a : b;
    weir_join_entry *child = is_a_first ? b : a;
    child->next = parent->child;
    parent->child = child;
    return parent;
}

/* Melds siblings in pairs, and then the pairs from the last to the first. That keeps the amortized
 * cost of a removal logarithmic. */
static weir_join_entry *meld_siblings(weir_join_entry *first) {
    weir_join_entry *pairs = NULL;
    while (first) {
        weir_join_entry *second = first->next;
        weir_join_entry *rest = second ? second->next : NULL;
        weir_join_entry *pair = meld(first, second);
        pair->next = pairs;
        pairs = pair;
        first = rest;
    }
    weir_join_entry *root = NULL;
    while (pairs) {
        weir_join_entry *pair = pairs;
        pairs = pair->next;
        pair->next = NULL;
        root = meld(pair, root);
    }
    return root;
}

void weir_join_queue_set_waiting(weir_join_queue *queue, weir_join_entry *entry, bool is_waiting) {
    queue->waiting_count += is_waiting - entry->is_waiting;
    entry->is_waiting = is_waiting;
    if (!is_waiting || entry->is_queued) return;
    entry->is_queued = true;
    entry->next = entry->child = NULL;
    if (!queue->head)
        queue->head = queue->tail = entry;
    else if (entry->place.timestamp_ms >= queue->tail->place.timestamp_ms)
        queue->tail = queue->tail->next = entry;
    else
        queue->root = meld(entry, queue->root);
}

void weir_join_queue_remove_first(weir_join_queue *queue) {
    weir_join_entry *first = queue->root;
    weir_join_queue_set_waiting(queue, first, false);
    first->is_queued = false;
    queue->root = meld_siblings(first->child);
}

weir_join_entry *weir_join_queue_first(weir_join_queue *queue) {
    while (queue->root && !queue->root->is_waiting) weir_join_queue_remove_first(queue);
    while (queue->head &&
           (!queue->root || queue->head->place.timestamp_ms <= queue->root->place.timestamp_ms)) {
        weir_join_entry *entry = queue->head;
        queue->head = entry->next;
        entry->next = NULL;
        entry->is_queued = entry->is_waiting;
        if (entry->is_waiting) queue->root = meld(entry, queue->root);
    }
    return queue->root;
}
