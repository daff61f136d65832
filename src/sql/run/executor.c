#include "sql/run/executor.h"

#include "sql/run/wire.h"

#include <stdlib.h>

/* ---- Opening and closing ---- */

static bool open_programs(weir_executor *executor) {
    const weir_plan_step *step = executor->step;
    weir_pool *pool = &executor->program_pool;
    weir_eval *eval = &executor->eval;
    if (step->condition && !(executor->condition = weir_flat_new(pool, step->condition, eval)))
        return false;
    if (step->values &&
        !(executor->projection = weir_projection_new(pool, step->value_type, step->values, eval)))
        return false;
    if (!step->key || !step->key->from_value) return true;
    size_t count = weir_key_size(&step->key->encoding);
    if (!(executor->key_from_value = WEIR_POOL_NEW(pool, weir_flat *, count))) return false;
    for (size_t i = 0; i < count; i++) {
        const weir_expr *part = step->key->from_value[i];
        if (part && !(executor->key_from_value[i] = weir_flat_new(pool, part, eval))) return false;
    }
    return true;
}

static bool open_parts(weir_executor *executor) {
    const weir_plan_step *step = executor->step;
    if (!(executor->key_renderer = weir_codec_new(&step->shape.key))) return false;
    if (step->relation && !(executor->converter = weir_sql_converter_new(&step->relation->info)))
        return false;
    if (step->writer && !(executor->writer = weir_sql_converter_new(&step->writer->info)))
        return false;
    if ((step->key || step->reads_key) &&
        !(executor->key_reader = weir_codec_new(&executor->in->key)))
        return false;
    if (step->key) {
        executor->key_writer = weir_codec_new(&step->key->encoding);
        executor->key_parts = calloc(weir_key_size(&step->key->encoding) + 1, sizeof(weir_value));
        if (!executor->key_writer || !executor->key_parts) return false;
    }
    if (!step->array_count) return true;
    executor->arrays = calloc(step->array_count, sizeof(weir_items));
    executor->items = calloc(step->array_count, sizeof(weir_value));
    return executor->arrays && executor->items;
}

weir_status weir_executor_open(void *user, int32_t partition, void **state, weir_buf *note) {
    (void)partition;
    const weir_plan_step *step = user;
    weir_executor *executor = calloc(1, sizeof *executor);
    if (!executor) return WEIR_NO_MEMORY;
    executor->step = step;
    executor->in = step->parents[0] ? &step->parents[0]->shape : &step->shape;
    executor->eval.inputs[WEIR_INPUT_LEFT].type = executor->in->row;
    if (step->parents[1])
        executor->eval.inputs[WEIR_INPUT_RIGHT].type = step->parents[1]->shape.row;
    executor->eval.inputs[WEIR_INPUT_PSEUDO].values = executor->pseudo;
    if (!open_parts(executor) || !open_programs(executor)) {
        weir_executor_close(user, executor);
        return WEIR_NO_MEMORY;
    }
    executor->account.budget = note ? weir_buf_budget(note) : NULL;
    weir_executor_shrink(executor);
    *state = executor;
    return WEIR_OK;
}

void weir_executor_close(void *user, void *state) {
    (void)user;
    weir_executor *executor = state;
    if (!executor) return;
    weir_eval_release(&executor->eval);
    weir_pool_release(&executor->row_pool);
    weir_pool_release(&executor->program_pool);
    weir_codec_free(executor->key_reader);
    weir_codec_free(executor->key_writer);
    weir_codec_free(executor->key_renderer);
    weir_sql_converter_free(executor->converter);
    weir_sql_converter_free(executor->writer);
    free(executor->key_parts);
    free(executor->arrays);
    free(executor->items);
    free(executor);
}

/* ---- A record as the inputs of expressions ---- */

static weir_status load_row(weir_executor *executor, size_t input, weir_bytes row, weir_buf *note) {
    executor->eval.inputs[input].row = row;
    if (!row.data || weir_row_fits(executor->eval.inputs[input].type, row)) return WEIR_OK;
    return weir_buf_fail(note, "a stored row is damaged, or is from another release");
}

static weir_status load_key(weir_executor *executor, weir_bytes key, weir_buf *note) {
    weir_value *parts = NULL;
    if (weir_key_size(&executor->in->key) && !weir_codec_read(executor->key_reader, key, &parts))
        return weir_scratch_report(weir_codec_scratch(executor->key_reader), note);
    executor->eval.inputs[WEIR_INPUT_KEY].values = parts;
    return WEIR_OK;
}

static weir_value number_if(bool known, int64_t number) {
    return known ? weir_integer_value(number) : weir_null_value();
}

static void load_pseudo(weir_executor *executor, const weir_record *record) {
    bool windowed = record->flags & WEIR_RECORD_WINDOWED;
    executor->pseudo[WEIR_PSEUDO_ROWTIME] = weir_integer_value(record->timestamp_ms);
    executor->pseudo[WEIR_PSEUDO_ROWPARTITION] =
        number_if(record->partition >= 0, record->partition);
    executor->pseudo[WEIR_PSEUDO_ROWOFFSET] = number_if(record->offset >= 0, record->offset);
    executor->pseudo[WEIR_PSEUDO_WINDOWSTART] = number_if(windowed, record->window_start_ms);
    executor->pseudo[WEIR_PSEUDO_WINDOWEND] = number_if(windowed, record->window_end_ms);
}

/* Gives WEIR_SKIP for a record that fails the step's condition, as a null value does. */
static weir_status load(weir_executor *executor, const weir_record *record, weir_buf *note) {
    const weir_plan_step *step = executor->step;
    weir_eval *eval = &executor->eval;
    weir_eval_begin(eval);
    eval->inputs[WEIR_INPUT_LEFT].type = executor->in->row;
    if (step->reads_pseudo) load_pseudo(executor, record);
    if (step->reads_key) WEIR_TRY(load_key(executor, record->key, note));
    if (!executor->in->aggregates) {
        WEIR_TRY(load_row(executor, WEIR_INPUT_LEFT, record->value, note));
    } else if (record->value.data) {
        const weir_value *results =
            weir_aggregates_results(executor->in->aggregates, eval, record->value);
        if (!results) return weir_scratch_report(&eval->scratch, note);
        eval->inputs[WEIR_INPUT_COMPUTED].values = results;
    }
    if (step->condition && !(record->value.data && weir_flat_holds(executor->condition))) {
        WEIR_TRY(weir_eval_end(eval, note));
        return WEIR_SKIP;
    }
    if (!record->value.data && step->rejects_null_values)
        return weir_buf_reject(note, WEIR_REASON_NULL_VALUE, "a null value is in no group");
    return WEIR_OK;
}

static weir_status write_value(weir_executor *executor, bool is_null, weir_buf *out) {
    if (is_null)
        weir_buf_set_null(out);
    else
        WEIR_TRY(weir_projection_write(executor->projection, out));
    return weir_eval_end(&executor->eval, out);
}

/* A failure goes to `note`, which for a draft is not the key's buffer. */
static weir_status write_key(weir_executor *executor, const weir_record *record, weir_buf *out,
                             weir_buf *note) {
    const weir_key_program *key = executor->step->key;
    size_t count = weir_key_size(&key->encoding);
    bool from_value = key->from_value && record->value.data;
    if (!key->from_value && !record->key.data) return weir_buf_set_null(out);
    if (!from_value) WEIR_TRY(load_key(executor, record->key, note));
    const weir_expr *const *exprs = from_value ? key->from_value : key->from_key;
    for (size_t i = 0; i < count; i++) {
        if (from_value && exprs[i])
            weir_value_copy(&executor->key_parts[i], weir_flat_run(executor->key_from_value[i]));
        else
            executor->key_parts[i] =
                exprs[i] ? weir_expr_value(exprs[i], &executor->eval) : weir_null_value();
        if (executor->key_parts[i].is_null && key->needs_every_part) return weir_buf_set_null(out);
    }
    weir_status status = weir_wire_write_key(executor->key_writer, executor->key_parts, count, out);
    return status == WEIR_FAILED ? weir_buf_fail(note, weir_buf_message(out)) : status;
}

/* ---- Stateless steps ---- */

static weir_status run_keep(void *state, const weir_record *record, int64_t *out, weir_buf *note) {
    weir_executor *executor = state;
    weir_status status = load(executor, record, note);
    *out = status == WEIR_OK;
    if (status == WEIR_OK) return weir_eval_end(&executor->eval, note);
    return status == WEIR_SKIP ? WEIR_OK : status;
}

static weir_status run_value(void *state, const weir_record *record, weir_buf *out) {
    WEIR_TRY(load(state, record, out));
    return write_value(state, !record->value.data, out);
}

static weir_status run_key(void *state, const weir_record *record, weir_buf *out) {
    weir_executor *executor = state;
    WEIR_TRY(load(executor, record, out));
    WEIR_TRY(write_key(executor, record, out, out));
    return weir_eval_end(&executor->eval, out);
}

static weir_status run_map(void *state, const weir_record *record, weir_draft *out) {
    WEIR_TRY(load(state, record, out->value));
    WEIR_TRY(write_key(state, record, out->key, out->value));
    return write_value(state, !record->value.data, out->value);
}

/* Several table functions run side by side, and those that end first give nulls. */
static weir_status emit_rows(weir_executor *executor, const weir_record *record, size_t rows,
                             weir_draft *out) {
    const weir_plan_step *step = executor->step;
    executor->eval.inputs[WEIR_INPUT_COMPUTED].values = executor->items;
    for (size_t row = weir_draft_resume(out); row < rows; row++) {
        weir_pool_reset(&executor->eval.scratch.pool);
        for (size_t i = 0; i < step->array_count; i++)
            executor->items[i] = row < executor->arrays[i].count
                                     ? weir_items_get(&executor->arrays[i], row)
                                     : weir_null_value();
        if (step->key) WEIR_TRY(write_key(executor, record, out->key, out->value));
        WEIR_TRY(weir_projection_write(executor->projection, out->value));
        WEIR_TRY(weir_eval_end(&executor->eval, out->value));
        WEIR_TRY(weir_draft_emit(out));
    }
    return weir_eval_end(&executor->eval, out->value);
}

static void swap_pools(weir_pool *a, weir_pool *b) {
    weir_pool first = *a;
    *a = *b;
    *b = first;
}

static weir_status run_explode(void *state, const weir_record *record, weir_draft *out) {
    weir_executor *executor = state;
    const weir_plan_step *step = executor->step;
    weir_status status = load(executor, record, out->value);
    if (status != WEIR_OK || !record->value.data) return status == WEIR_SKIP ? WEIR_OK : status;
    size_t rows = 0;
    for (size_t i = 0; i < step->array_count; i++) {
        weir_value array = weir_expr_value(step->arrays[i], &executor->eval);
        executor->arrays[i] = array.is_null
                                  ? (weir_items){0}
                                  : weir_array_items(weir_expr_type(step->arrays[i]), array.bytes);
        if (executor->arrays[i].count > rows) rows = executor->arrays[i].count;
    }
    /* The arrays must last for all the rows, so they keep their pool, and the rows use a second one
     * that can be reset for each. */
    swap_pools(&executor->eval.scratch.pool, &executor->row_pool);
    status = emit_rows(executor, record, rows, out);
    swap_pools(&executor->eval.scratch.pool, &executor->row_pool);
    return status;
}

static weir_status run_join(void *state, const weir_match *match, weir_buf *out) {
    weir_executor *executor = state;
    weir_eval_begin(&executor->eval);
    executor->eval.inputs[WEIR_INPUT_LEFT].type = executor->in->row;
    WEIR_TRY(load_row(executor, WEIR_INPUT_LEFT, match->left, out));
    WEIR_TRY(load_row(executor, WEIR_INPUT_RIGHT, match->right, out));
    return write_value(executor, false, out);
}

/* ---- Topics ---- */

static weir_status run_decode(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_executor *)state)->converter;
    return weir_wire_report(converter, weir_wire_decode(converter, record, out), out->value);
}

static weir_status run_encode(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_executor *)state)->converter;
    weir_status status = weir_wire_encode(converter, record, out->key, out->value);
    return weir_wire_report(converter, status, out->value);
}

static weir_status run_retime(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_executor *)state)->converter;
    if (record->value.data) {
        weir_status status = weir_wire_time(converter, record->value, &out->timestamp_ms);
        WEIR_TRY(weir_wire_report(converter, status, out->value));
    }
    WEIR_TRY(weir_buf_borrow(out->value, &record->value));
    return weir_draft_emit(out);
}

static weir_status run_recode(void *state, const weir_record *record, weir_draft *out) {
    weir_executor *executor = state;
    weir_record message = *record;
    weir_take_original_header(&message.headers); /* a topic would not have it */
    WEIR_TRY(weir_wire_report(executor->writer, weir_wire_to_message(executor->writer, &message),
                              out->value));
    return run_decode(executor, &message, out);
}

weir_status weir_executor_recode_value(void *state, const weir_record *record, weir_draft *out) {
    WEIR_TRY(weir_executor_recode(state, record, out));
    return weir_draft_emit(out);
}

static weir_status run_recode_key(void *state, const weir_record *record, weir_buf *out) {
    weir_executor *executor = state;
    weir_record message = {.struct_size = sizeof message, .key = record->key};
    WEIR_TRY(
        weir_wire_report(executor->writer, weir_wire_to_message(executor->writer, &message), out));
    return weir_wire_report(executor->converter,
                            weir_wire_decode_key(executor->converter, message.key, out), out);
}

/* ---- Aggregates ---- */

weir_status weir_executor_initial(void *state, const weir_record *record, weir_buf *aggregate) {
    (void)record;
    return weir_aggregates_initial(((weir_executor *)state)->step->shape.aggregates, aggregate);
}

static weir_status fold(weir_executor *executor, const weir_record *record, weir_buf *aggregate,
                        weir_status (*apply)(const weir_aggregates *, weir_eval *, weir_buf *)) {
    weir_eval_begin(&executor->eval);
    executor->eval.inputs[WEIR_INPUT_LEFT].type = executor->step->value_type;
    executor->eval.offset = record->offset;
    WEIR_TRY(load_row(executor, WEIR_INPUT_LEFT, record->value, aggregate));
    WEIR_TRY(apply(executor->step->shape.aggregates, &executor->eval, aggregate));
    return weir_eval_end(&executor->eval, aggregate);
}

static weir_status run_add(void *state, const weir_record *record, weir_buf *aggregate) {
    return fold(state, record, aggregate, weir_aggregates_add);
}

static weir_status run_subtract(void *state, const weir_record *record, weir_buf *aggregate) {
    return fold(state, record, aggregate, weir_aggregates_subtract);
}

static weir_status run_merge(void *state, const weir_record *record, weir_buf *aggregate) {
    weir_executor *executor = state;
    weir_eval_begin(&executor->eval);
    WEIR_TRY(weir_aggregates_merge(executor->step->shape.aggregates, &executor->eval, record->value,
                                   aggregate));
    return weir_eval_end(&executor->eval, aggregate);
}

static weir_status run_set_aside(void *state, const weir_record *record, weir_buf *aggregate) {
    (void)record;
    weir_executor *executor = state;
    weir_eval_begin(&executor->eval);
    return weir_aggregates_set_aside(executor->step->shape.aggregates, &executor->eval, aggregate);
}

static weir_status run_gather(void *state, const weir_record *record, weir_buf *aggregate) {
    weir_executor *executor = state;
    weir_eval_begin(&executor->eval);
    return weir_aggregates_gather(executor->step->shape.aggregates, &executor->eval, record->value,
                                  aggregate);
}

/* ---- The callbacks themselves ---- */

#define CALLBACK(name, result_pointer)                                                             \
    weir_status weir_executor_##name(void *state, const weir_record *record, result_pointer out) { \
        return weir_executor_done(state, run_##name(state, record, out));                          \
    }

CALLBACK(value, weir_buf *)
CALLBACK(key, weir_buf *)
CALLBACK(map, weir_draft *)
CALLBACK(explode, weir_draft *)
CALLBACK(decode, weir_draft *)
CALLBACK(encode, weir_draft *)
CALLBACK(retime, weir_draft *)
CALLBACK(recode, weir_draft *)
CALLBACK(recode_key, weir_buf *)
CALLBACK(add, weir_buf *)
CALLBACK(subtract, weir_buf *)
CALLBACK(merge, weir_buf *)
CALLBACK(set_aside, weir_buf *)
CALLBACK(gather, weir_buf *)

weir_status weir_executor_keep(void *state, const weir_record *record, int64_t *out,
                               weir_buf *note) {
    return weir_executor_done(state, run_keep(state, record, out, note));
}

weir_status weir_executor_join(void *state, const weir_match *match, weir_buf *out) {
    return weir_executor_done(state, run_join(state, match, out));
}
