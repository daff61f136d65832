/* An example: a script, its input, and how it is deployed. It is plain data, so the shrinker copies
 * and edits it freely.
 *
 * The input is in timestamp order and has no ties. A run on files closes every window at its end,
 * and one on a broker does not. So if the script holds results, waves of sentinels follow the
 * input. They reach every partition at every stage, and their own results are ignored. */
#ifndef WEIR_SCRIPTS_EXAMPLE_H
#define WEIR_SCRIPTS_EXAMPLE_H
#include "script.h"

enum { MAX_ROWS = 80, NO_KEY = -1 };
#define FIRST_ROW_MS (START_MS - INT64_C(86400000))

typedef struct row {
    source_id source;
    int key, reference; /* `k` and `f` as numbers, or NO_KEY */
    int value;
    bool is_tombstone;
    bool is_from_future; /* it is dated decades ahead, so its source rejects it */
    int64_t time_ms;     /* after FIRST_ROW_MS */
    int64_t pause_ms;    /* before it is written, if the input is live */
    int stray;           /* how many partitions lie between it and its key's own */
} row;

typedef struct example {
    uint64_t seed; /* of the simulated world, and of the second order of the statements */
    outline outline;
    row rows[MAX_ROWS];
    size_t row_count;
    int32_t width;
    int32_t partitioners[SOURCE_COUNT];
    bool is_live;
    bool has_faults;
} example;

void weir_example_draw(example *e, uint64_t seed);
/* Sets all of a scenario but its builders. */
void weir_example_stage(const example *e, const script *s, scenario *out);

static inline bool weir_is_sentinel(const input *in) {
    return in->key.size && in->key.data[0] == 'z';
}
#endif
