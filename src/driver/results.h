/* A driver's outputs, kept until the caller takes them. */
#ifndef WEIR_DRIVER_RESULTS_H
#define WEIR_DRIVER_RESULTS_H
#include "base/buf.h"
#include "base/message.h"

/* Zeroed, it is empty. Outputs are the caller's to take, so they are outside the budget. */
typedef struct weir_results {
    weir_buf records; /* weir_record, whose byte pointers are set only when it is lent */
    weir_buf bytes;
    size_t lent; /* records before this one have been lent */
    size_t lent_bytes;
} weir_results;

void weir_results_release(weir_results *results);

static inline size_t weir_results_count(const weir_results *results) {
    return results->records.size / sizeof(weir_record) - results->lent;
}

/* Ends earlier loans. */
weir_status weir_results_add(weir_results *results, const weir_message *message, int64_t offset);
/* Lends up to `capacity` records, oldest first, and returns how many. */
size_t weir_results_take(weir_results *results, const weir_record **records, size_t capacity);
#endif
