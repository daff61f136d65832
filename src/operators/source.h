/* A source has two halves. Decoding runs as messages arrive, before the merge, and changes no
 * counter. Admitting runs in merge order, so counters move together with the input's cursor. */
#ifndef WEIR_OPERATORS_SOURCE_H
#define WEIR_OPERATORS_SOURCE_H
#include "operators/step.h"

typedef struct weir_source_config {
    weir_record_fn decode;
    weir_number_fn timestamp;
    int32_t time;
    int64_t max_future_ms; /* negative: no limit */
    int64_t idle_ms;
    bool load_first;
    bool is_table;
} weir_source_config;

/* A decoded record, or the raw one with the reason it will be rejected for. */
typedef struct weir_arrival {
    weir_record record;
    const char *detail;
    int32_t reason; /* -1 for a sound record */
    bool warned;
    bool from_callback; /* the reason is a callback's failure */
} weir_arrival;

extern const weir_operator weir_source_operator;

/* The arrival borrows from `raw` and from the step, until its next call. */
weir_status weir_source_decode(weir_step *step, const weir_record *raw, weir_arrival *arrival);
/* `partition_count` is that of the record's topic. */
weir_status weir_source_admit(weir_step *step, weir_arrival *arrival, int32_t partition_count);
#endif
