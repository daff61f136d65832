/* An aggregate's callbacks may keep sets beside its value, as COUNT_DISTINCT does (see
 * weir_aggregate_set_add). Each member is an entry of its own, so adding one costs the same however
 * many there are, and no set has to fit a changelog message.
 *
 *   'a', aggregate id            -> its number, then the size of each of its sets
 *   'm', number, set, member     -> nothing
 *   'n'                          -> the last number given out
 *
 * Members are listed under a number because a session changes its id whenever it grows.
 *
 * For each record, the step calls `reset`. Then, for each aggregate that the record changes, it
 * calls `begin`, `include` for the stored aggregates that it is made from, the user's callbacks,
 * and `plan`. If all that succeeds, it calls `apply`. A step without sets calls only `open`,
 * `close` and `reset`.
 *   M1. Only `apply` and `expire` write, so a record that fails changes no set. */
#ifndef WEIR_OPERATORS_SETS_H
#define WEIR_OPERATORS_SETS_H
#include "operators/aggregate_id.h"
#include "operators/step.h"

typedef struct weir_sets {
    weir_kv *kv;
    size_t count; /* of each aggregate's sets */

    /* The aggregate that is being folded has the members of its sources, and those added. */
    weir_buf sources, sizes, added;
    weir_status failure; /* of state, while a callback ran */

    weir_buf plan;
    int64_t oldest_ms;  /* no aggregate with sets is older */
    int64_t expiry_due; /* how many members the next `expire` may delete beyond its usual few */
    weir_buf at, cursor;
} weir_sets;

/* `part` is an ordered part of the step's state, unless `count` is 0. */
void weir_sets_open(weir_sets *sets, weir_step *step, size_t part, size_t count);
void weir_sets_close(weir_sets *sets);

static inline void weir_sets_reset(weir_sets *sets) {
    if (sets->count) weir_buf_reset(&sets->plan);
}

/* Starts an aggregate with empty sets, and lets callbacks reach them through its buffer. */
weir_status weir_sets_begin(weir_sets *sets, weir_buf *aggregate);
/* Gives it the members of a stored aggregate of the same key too. */
weir_status weir_sets_include(weir_sets *sets, const weir_aggregate_id *stored);

typedef enum weir_sets_change {
    WEIR_SETS_REPLACE, /* it takes the place of the aggregates that it includes */
    WEIR_SETS_COPY,    /* they stay as they are */
    WEIR_SETS_DELETE   /* they go, and it is not stored */
} weir_sets_change;
weir_status weir_sets_plan(weir_sets *sets, const weir_aggregate_id *id, weir_sets_change change);
/* Makes the planned changes, which are all to aggregates of `key`. */
weir_status weir_sets_apply(weir_sets *sets, weir_bytes key);

/* Deletes some members of aggregates that are older than `time_ms`. It deletes more than were added
 * since the last call, so expiry keeps up without ever taking long. */
weir_status weir_sets_expire(weir_sets *sets, int64_t time_ms);
#endif
