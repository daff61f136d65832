/* A first-in, first-out queue of the records that a driver has produced, kept until its caller
 * takes them. */
#ifndef WEIR_DRIVER_OUTPUT_QUEUE_H
#define WEIR_DRIVER_OUTPUT_QUEUE_H
#include "base/buf.h"
#include "base/message.h"

/* Zeroed, it is empty. Outputs are the caller's to take, so they are outside the budget. */
typedef struct weir_output_queue {
    weir_buf records; /* weir_record, whose byte pointers are set only when it is lent */
    weir_buf bytes;
    size_t lent; /* records before this one have been lent */
    size_t lent_bytes;
} weir_output_queue;

void weir_output_queue_release(weir_output_queue *queue);

static inline size_t weir_output_queue_count(const weir_output_queue *queue) {
    return queue->records.size / sizeof(weir_record) - queue->lent;
}

/* Copies the message. Records that were lent before are no longer valid. */
weir_status weir_output_queue_add(weir_output_queue *queue, const weir_message *message,
                                  int64_t offset);
/* Lends up to `capacity` records, oldest first, and returns how many. */
size_t weir_output_queue_take(weir_output_queue *queue, const weir_record **records,
                              size_t capacity);
#endif
