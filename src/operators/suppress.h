/* Suppression holds back a table's updates, and sends only each key's last one: when its window has
 * closed, or after a time limit. A newer update of the key absorbs the one that is held. */
#ifndef WEIR_OPERATORS_SUPPRESS_H
#define WEIR_OPERATORS_SUPPRESS_H
#include "operators/operator.h"

typedef struct weir_suppression {
    bool until_close; /* a key's time is its window's end, not that of its first update */
    bool emits_early;
    int64_t hold_ms; /* a key is due once the clock is this far past its time */
    int64_t max_records, max_bytes;
} weir_suppression;

enum { WEIR_SUPPRESS_HELD, WEIR_SUPPRESS_QUEUE }; /* its parts; the queue is ordered */

/* Its config is a weir_suppression. */
extern const weir_operator weir_suppress_operator;
#endif
