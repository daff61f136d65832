/* The callbacks through which the engine runs SQL. build.c gives each step of the topology a
 * weir_plan_step as its `user`. For each partition, weir_executor_open makes an executor from that,
 * which the other callbacks receive as `state`. */
#ifndef WEIR_SQL_RUN_EXECUTOR_H
#define WEIR_SQL_RUN_EXECUTOR_H
#include "sql/eval/projection.h"
#include "sql/plan.h"

/* Everything that a step changes while it runs on one partition, so that threads can share the
 * plan. */
typedef struct weir_executor {
    const weir_plan_step *step;
    const weir_shape *in;
    weir_account account; /* of all its scratch memory */
    size_t kept_bytes;    /* what that held when it was last shrunk */
    weir_eval eval;
    /* The step's expressions as flat programs, which lie in `program_pool`. */
    weir_flat *condition;
    weir_flat **key_from_value;
    weir_projection *projection;
    weir_pool program_pool;
    weir_codec *key_reader;   /* of the input's keys */
    weir_codec *key_writer;   /* of those that the step computes */
    weir_codec *key_renderer; /* of those that it sends */
    weir_sql_converter *converter, *writer;
    weir_value pseudo[WEIR_PSEUDO_COUNT];
    weir_value *key_parts;
    weir_items *arrays;
    weir_pool row_pool; /* scratch for one row of a table function */
    weir_value *items;
} weir_executor;

weir_status weir_executor_open(void *user, int32_t partition, void **state, weir_buf *note);
void weir_executor_close(void *user, void *state);

/* Frees the executor's scratch memory. What it takes from now on is charged to its `account`. */
void weir_executor_shrink(weir_executor *executor);

/* Every callback ends with this, once it has written its result. There is an executor for each step
 * and partition, so they cannot all keep enough memory for the largest record that they have
 * met. */
static inline weir_status weir_executor_done(weir_executor *executor, weir_status status) {
    enum { USUAL_SCRATCH_BYTES = 64 << 10 };
    if (executor->account.held > executor->kept_bytes + USUAL_SCRATCH_BYTES)
        weir_executor_shrink(executor);
    return status;
}

weir_status weir_executor_decode(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_encode(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_keep(void *state, const weir_record *record, int64_t *out,
                               weir_buf *note);
/* These four skip a record that fails the step's condition. */
weir_status weir_executor_value(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_key(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_map(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_explode(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_join(void *state, const weir_match *match, weir_buf *out);
weir_status weir_executor_retime(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_recode(void *state, const weir_record *record, weir_draft *out);
/* The two halves of that, for windowed records. */
weir_status weir_executor_recode_value(void *state, const weir_record *record, weir_draft *out);
weir_status weir_executor_recode_key(void *state, const weir_record *record, weir_buf *out);

weir_status weir_executor_initial(void *state, const weir_record *record, weir_buf *aggregate);
weir_status weir_executor_add(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_subtract(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_merge(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_set_aside(void *state, const weir_record *record, weir_buf *out);
weir_status weir_executor_gather(void *state, const weir_record *record, weir_buf *out);

/* Shows what the step sent, with its key and value as JSON. */
weir_status weir_executor_render(void *user, const weir_record *record, weir_draft *out);
#endif
