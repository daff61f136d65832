/* A scenario: one pipeline and its input, both chosen by a seed.
 *
 * The input meets the conditions under which Weir promises one answer: every partition is in
 * timestamp order and no two records tie, apart from a few far in the future. It
 * ends with sentinels, whose keys start with 'z'. They
 * reach every partition at every stage and close all other windows, and their results are ignored.
 *
 * A value is "REFERENCE GROUP #INDEX PADDING". The first two are keys, or "-" for null. A value
 * that starts with '?' does not decode, and one that ends with '!' makes folds fail. */
#ifndef WEIR_SIM_SCENARIO_H
#define WEIR_SIM_SCENARIO_H
#include "base/arena.h"
#include "dice.h"
#include "sim/broker/broker.h"
#include <weir/weir.h>

/* Tables come first, which is their order among the sentinels. REGIONS never changes. */
typedef enum source_id { REGIONS, USERS, ACCOUNTS, ORDERS, PAYMENTS, SOURCE_COUNT } source_id;
extern const char *const weir_source_names[SOURCE_COUNT];

enum { MAX_SINKS = 8, MAX_WIDTH = 7, MAX_LAG_MS = 20000 };
#define START_MS INT64_C(1700000000000)

typedef struct source {
    int32_t width;       /* 0 if the pipeline does not read it */
    bool scattered;      /* keys are placed at random */
    int32_t partitioner; /* of its producers, whatever the pipeline declares */
    int64_t stray_odds;  /* one record in this many is placed at random; 0 for none */
} source;

typedef enum sink_kind {
    SINK_STREAM,  /* compared as a multiset */
    SINK_ORDERED, /* the same, and records of one key from one partition keep their order */
    SINK_TABLE    /* compared by each key's last value */
} sink_kind;

typedef struct sink {
    const char *topic;
    sink_kind kind;
    weir_sim_limits limits;
} sink;

typedef struct input {
    weir_bytes key, value;
    int64_t timestamp_ms;
    int64_t written_ms; /* after the start of a run */
    source_id source;
    int32_t partition;
    bool ends_transaction; /* its producer commits after it */
    bool is_hit;           /* its row has long been readable, so it must not wait */
} input;

typedef enum timing {
    BACKFILL, /* all input is there at the start, and partitions are read at very different speeds
               */
    LIVE,   /* it is written during the run; only for results that no race between inputs alters */
    LAGGING /* live and at the wall clock's time, but the table's producer is behind */
} timing;

typedef struct scenario {
    uint64_t seed;
    const char *name;
    dice dice;
    weir_builder *builder;
    weir_builder *model; /* the same pipeline, for one partition */
    bool is_model;       /* while that one is being built */
    int32_t width;
    source sources[SOURCE_COUNT];
    sink sinks[MAX_SINKS];
    size_t sink_count;
    weir_sim_limits rejects_limits; /* with `batch_bytes`, the rejects topic is made beforehand */
    timing timing;
    bool uses_wall_clock;
    bool limits_time; /* a topic judges timestamps by its clock, which must not leap by days */
    bool at_least_once;
    bool crowded;        /* one record or one tick of the clock causes thousands of results */
    bool is_long;        /* its records cause hundreds of thousands of writes to state */
    size_t record_count; /* if the pipeline needs fewer than usual; else 0 */

    weir_arena arena;
    input *inputs; /* in the order in which one partition would get them */
    size_t input_count;
    int64_t duration_ms; /* over which a run with faults gets its input */
} scenario;

typedef struct pipeline {
    const char *name;
    void (*build)(scenario *s);
} pipeline;
extern const pipeline weir_pipelines[];
extern const size_t weir_pipeline_count;

/* With a `record_count` of 0 the seed chooses it. */
void weir_scenario_make(scenario *s, uint64_t seed, const pipeline *shape, size_t record_count);
/* Makes it live, with a record every few milliseconds. Its answer may then depend on races. */
void weir_scenario_trickle(scenario *s);
void weir_scenario_release(scenario *s);

/* The record to push to a driver. */
weir_record weir_input_record(const input *in);
/* The input whose value this starts with. */
const input *weir_input_of(const scenario *s, weir_bytes value);

/* Bytes for a message: quoted, escaped, without padding, and cut short. */
enum { SHOWN_BYTES = 90 };
typedef struct shown {
    char text[SHOWN_BYTES + 8];
} shown;
shown weir_show(weir_bytes bytes);
#endif
