/* The operators of all the joins, which api/join.c chooses among. Each has a weir_join_options as
 * its config, except the three steps of a foreign-key join. The first input is the left side. */
#ifndef WEIR_OPERATORS_JOIN_H
#define WEIR_OPERATORS_JOIN_H
#include "operators/operator.h"
#include <weir/join.h>

/* Calls the joiner on the two sides of `match`, and makes what it wrote to `out` the value of
 * `result`. */
static inline weir_status weir_join_values(weir_step *step, weir_join_fn joiner, weir_match match,
                                           weir_record *result, weir_buf *out) {
    match.struct_size = sizeof match;
    match.record = result;
    if (!match.right_key.data && match.right.data) match.right_key = result->key;
    result->value = result->old_value = WEIR_NULL;
    weir_buf_reset(out);
    WEIR_TRY(weir_step_check(step, joiner(step->user, &match, out), out));
    result->value = weir_buf_bytes(out);
    return WEIR_OK;
}

/* Two streams. weir_stream_join_parts gives the parts of its state. */
extern const weir_operator weir_stream_join_operator;

/* A stream and a table, or a global table. These keep no state. */
extern const weir_operator weir_lookup_join_operator;
extern const weir_operator weir_global_join_operator;
/* A stream and a versioned table, with a grace period. Its one part is ordered and timed. */
extern const weir_operator weir_grace_join_operator;
/* A stream and a table, where a record waits for its row. It has three ordered parts. */
extern const weir_operator weir_waiting_join_operator;

/* Two tables. If it has a part, that holds the results it has sent, as in rows.h. */
extern const weir_operator weir_table_join_operator;

/* A foreign-key join is three steps. The first turns left updates into requests. The second, in
 * the right table's task, keeps subscriptions and replies. The third, back in the left table's
 * task, joins each reply that is still current. */
typedef struct weir_foreign_config {
    weir_join_fn joiner;
    weir_bytes_fn foreign_key;
    bool is_inner;
} weir_foreign_config;

extern const weir_operator weir_foreign_request_operator;
/* Its inputs are the requests and the right table. Two ordered parts. */
extern const weir_operator weir_foreign_reply_operator;
/* Its inputs are the replies and the left table. An inner join always has a part: its rows if it is
 * stored, else which keys have a result. */
extern const weir_operator weir_foreign_result_operator;

enum { WEIR_STREAM_JOIN_PARTS = 8 };
void weir_stream_join_parts(weir_kv_spec parts[WEIR_STREAM_JOIN_PARTS]);
#endif
