/* A source turns messages into records, in two halves. Decoding runs as messages arrive, because
 * the task's merge needs their timestamps. It changes no counter, since a decoded record may never
 * be committed. Admitting runs when the merge has chosen the record. It gives the record its fate,
 * so the counters move together with the committed offset. */
#ifndef WEIR_OPERATORS_SOURCE_H
#define WEIR_OPERATORS_SOURCE_H
#include "operators/operator.h"

enum { WEIR_DEFAULT_MAX_FUTURE_MS = 3600000 }; /* as on brokers since Kafka 4 */

typedef struct weir_source_config {
    weir_record_fn decode;
    weir_number_fn timestamp;
    int32_t time;
    int64_t max_future_ms; /* negative: WEIR_DEFAULT_MAX_FUTURE_MS */
    int64_t idle_ms;
    bool load_first;
    bool is_table;
} weir_source_config;

static inline int64_t weir_source_max_future(const weir_source_config *config) {
    return config->max_future_ms < 0 ? WEIR_DEFAULT_MAX_FUTURE_MS : config->max_future_ms;
}

/* A decoded record, or the raw one with the reason it will be rejected for. */
typedef struct weir_arrival {
    weir_record record;
    int64_t written_ms; /* the timestamp of its message */
    const char *detail;
    int32_t reason; /* -1 for a sound record */
    /* The partition that its key belongs in; -1 if any will do. It depends on the key alone, so a
     * record that is read again goes the same way. */
    int32_t home;
    bool is_stray; /* it was read from another partition than its home */
    bool warned;
    bool from_callback; /* the reason is a callback's failure */
} weir_arrival;

extern const weir_operator weir_source_operator;

/* `partition_count` is that of the record's topic. The arrival borrows from `raw` and from the
 * step, until its next call. */
weir_status weir_source_decode(weir_step *step, const weir_record *raw, int32_t partition_count,
                               weir_arrival *arrival);
weir_status weir_source_admit(weir_step *step, weir_arrival *arrival);
#endif
