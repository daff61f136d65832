/* A state store that processors read and write: a key-value, window, session or versioned one. It
 * is a hidden step that takes no records. That way it is logged, restored and queried like the
 * state of any other step, and several processors can share it. */
#ifndef WEIR_OPERATORS_STORE_H
#define WEIR_OPERATORS_STORE_H
#include "operators/window_store.h"
#include <weir/processor.h>

typedef struct weir_store_config {
    int32_t kind; /* WEIR_STORE_ */
    weir_window_shape shape;
} weir_store_config;

/* Its parts are those of rows.h, versions.h or window_store.h. */
extern const weir_operator weir_store_operator;

/* Fills in the value and timestamp of the entry with that key and window. A versioned store looks
 * as of `entry->timestamp_ms`. */
weir_status weir_store_read(weir_step *step, weir_window *entry);
/* WEIR_SKIP if the entry is older than the retention, which counts back from the latest time
 * written, or from `limit_ms` if that is earlier. */
weir_status weir_store_write(weir_step *step, const weir_window *entry, int64_t limit_ms);
#endif
