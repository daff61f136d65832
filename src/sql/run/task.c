#include "sql/run/task.h"

#include "sql/run/wire.h"

#include <stdlib.h>

/* ---- A task's life ---- */

static bool open_parts(weir_plan_task *task) {
    const weir_plan_step *step = task->step;
    if (!(task->key_shower = weir_codec_new(&step->shape.key))) return false;
    if (step->relation && !(task->converter = weir_sql_converter_new(&step->relation->info)))
        return false;
    if (step->writer && !(task->writer = weir_sql_converter_new(&step->writer->info))) return false;
    if ((step->key || step->reads_key) && !(task->key_reader = weir_codec_new(&task->in->key)))
        return false;
    if (step->key) {
        task->key_writer = weir_codec_new(&step->key->encoding);
        task->key_parts = calloc(weir_key_size(&step->key->encoding) + 1, sizeof(weir_value));
        if (!task->key_writer || !task->key_parts) return false;
    }
    if (!step->array_count) return true;
    task->arrays = calloc(step->array_count, sizeof(weir_items));
    task->items = calloc(step->array_count, sizeof(weir_value));
    return task->arrays && task->items;
}

weir_status weir_run_open(void *user, int32_t partition, void **state, weir_buf *note) {
    (void)partition;
    const weir_plan_step *step = user;
    weir_plan_task *task = calloc(1, sizeof *task);
    if (!task) return WEIR_NO_MEMORY;
    task->step = step;
    task->in = step->parents[0] ? &step->parents[0]->shape : &step->shape;
    if (step->parents[1]) task->eval.inputs[WEIR_INPUT_RIGHT].type = step->parents[1]->shape.row;
    task->eval.inputs[WEIR_INPUT_PSEUDO].values = task->pseudo;
    task->eval.inputs[WEIR_INPUT_KEY].type = task->in->key.columns;
    if (!open_parts(task)) {
        weir_run_close(user, task);
        return WEIR_NO_MEMORY;
    }
    task->account.budget = note ? weir_buf_budget(note) : NULL;
    weir_run_shrink(task);
    *state = task;
    return WEIR_OK;
}

void weir_run_close(void *user, void *state) {
    (void)user;
    weir_plan_task *task = state;
    if (!task) return;
    weir_eval_release(&task->eval);
    weir_pool_release(&task->row_pool);
    weir_codec_free(task->key_reader);
    weir_codec_free(task->key_writer);
    weir_codec_free(task->key_shower);
    weir_sql_converter_free(task->converter);
    weir_sql_converter_free(task->writer);
    free(task->key_parts);
    free(task->arrays);
    free(task->items);
    free(task);
}

/* ---- A record as the inputs of expressions ---- */

static weir_status load_row(weir_plan_task *task, size_t input, weir_bytes row, weir_buf *note) {
    task->eval.inputs[input].row = row;
    if (!row.data || weir_row_fits(task->eval.inputs[input].type, row)) return WEIR_OK;
    return weir_buf_fail(note, "a stored row is damaged, or is from another release");
}

static weir_status load_key(weir_plan_task *task, weir_bytes key, weir_buf *note) {
    weir_value *parts = NULL;
    if (weir_key_size(&task->in->key) && !weir_codec_read(task->key_reader, key, &parts))
        return weir_scratch_report(weir_codec_scratch(task->key_reader), note);
    task->eval.inputs[WEIR_INPUT_KEY].values = parts;
    return WEIR_OK;
}

static weir_value number_if(bool known, int64_t number) {
    return known ? weir_integer_value(number) : weir_null_value();
}

static void load_pseudo(weir_plan_task *task, const weir_record *record) {
    bool windowed = record->flags & WEIR_RECORD_WINDOWED;
    task->pseudo[WEIR_PSEUDO_ROWTIME] = weir_integer_value(record->timestamp_ms);
    task->pseudo[WEIR_PSEUDO_ROWPARTITION] = number_if(record->partition >= 0, record->partition);
    task->pseudo[WEIR_PSEUDO_ROWOFFSET] = number_if(record->offset >= 0, record->offset);
    task->pseudo[WEIR_PSEUDO_WINDOWSTART] = number_if(windowed, record->window_start_ms);
    task->pseudo[WEIR_PSEUDO_WINDOWEND] = number_if(windowed, record->window_end_ms);
}

/* Gives WEIR_SKIP for a record that fails the step's condition, as a null value does. */
static weir_status load(weir_plan_task *task, const weir_record *record, weir_buf *note) {
    const weir_plan_step *step = task->step;
    weir_eval *eval = &task->eval;
    weir_eval_begin(eval);
    eval->inputs[WEIR_INPUT_LEFT].type = task->in->row;
    if (step->reads_pseudo) load_pseudo(task, record);
    if (step->reads_key) WEIR_TRY(load_key(task, record->key, note));
    if (!task->in->aggregates) {
        WEIR_TRY(load_row(task, WEIR_INPUT_LEFT, record->value, note));
    } else if (record->value.data) {
        const weir_value *results =
            weir_aggregates_results(task->in->aggregates, eval, record->value);
        if (!results) return weir_scratch_report(&eval->scratch, note);
        eval->inputs[WEIR_INPUT_COMPUTED].values = results;
    }
    if (step->condition && !(record->value.data && weir_expr_holds(step->condition, eval))) {
        WEIR_TRY(weir_eval_end(eval, note));
        return WEIR_SKIP;
    }
    if (!record->value.data && step->rejects_null_values)
        return weir_buf_reject(note, WEIR_REASON_NULL_VALUE, "a null value is in no group");
    return WEIR_OK;
}

static weir_status write_value(weir_plan_task *task, bool is_null, weir_buf *out) {
    if (is_null)
        weir_buf_set_null(out);
    else
        WEIR_TRY(weir_expr_project(task->step->value_type, task->step->values, &task->eval, out));
    return weir_eval_end(&task->eval, out);
}

/* A failure goes to `note`, which for a draft is not the key's buffer. */
static weir_status write_key(weir_plan_task *task, const weir_record *record, weir_buf *out,
                             weir_buf *note) {
    const weir_key_program *key = task->step->key;
    size_t count = weir_key_size(&key->encoding);
    bool from_value = key->from_value && record->value.data;
    if (!key->from_value && !record->key.data) return weir_buf_set_null(out);
    if (!from_value) WEIR_TRY(load_key(task, record->key, note));
    const weir_expr *const *exprs = from_value ? key->from_value : key->from_key;
    for (size_t i = 0; i < count; i++) {
        task->key_parts[i] = exprs[i] ? weir_expr_value(exprs[i], &task->eval) : weir_null_value();
        if (task->key_parts[i].is_null && key->needs_every_part) return weir_buf_set_null(out);
    }
    weir_status status = weir_wire_write_key(task->key_writer, task->key_parts, count, out);
    return status == WEIR_FAILED ? weir_buf_fail(note, weir_buf_message(out)) : status;
}

/* ---- Stateless steps ---- */

static weir_status run_keep(void *state, const weir_record *record, int64_t *out, weir_buf *note) {
    weir_plan_task *task = state;
    weir_status status = load(task, record, note);
    *out = status == WEIR_OK;
    if (status == WEIR_OK) return weir_eval_end(&task->eval, note);
    return status == WEIR_SKIP ? WEIR_OK : status;
}

static weir_status run_value(void *state, const weir_record *record, weir_buf *out) {
    WEIR_TRY(load(state, record, out));
    return write_value(state, !record->value.data, out);
}

static weir_status run_key(void *state, const weir_record *record, weir_buf *out) {
    weir_plan_task *task = state;
    WEIR_TRY(load(task, record, out));
    WEIR_TRY(write_key(task, record, out, out));
    return weir_eval_end(&task->eval, out);
}

static weir_status run_map(void *state, const weir_record *record, weir_draft *out) {
    WEIR_TRY(load(state, record, out->value));
    WEIR_TRY(write_key(state, record, out->key, out->value));
    return write_value(state, !record->value.data, out->value);
}

/* Several table functions run side by side, and those that end first give nulls. */
static weir_status emit_rows(weir_plan_task *task, const weir_record *record, size_t rows,
                             weir_draft *out) {
    const weir_plan_step *step = task->step;
    task->eval.inputs[WEIR_INPUT_COMPUTED].values = task->items;
    for (size_t row = weir_draft_resume(out); row < rows; row++) {
        weir_pool_reset(&task->eval.scratch.pool);
        for (size_t i = 0; i < step->array_count; i++)
            task->items[i] = row < task->arrays[i].count ? weir_items_get(&task->arrays[i], row)
                                                         : weir_null_value();
        if (step->key) WEIR_TRY(write_key(task, record, out->key, out->value));
        WEIR_TRY(weir_expr_project(step->value_type, step->values, &task->eval, out->value));
        WEIR_TRY(weir_eval_end(&task->eval, out->value));
        WEIR_TRY(weir_draft_emit(out));
    }
    return weir_eval_end(&task->eval, out->value);
}

static void swap_pools(weir_pool *a, weir_pool *b) {
    weir_pool first = *a;
    *a = *b;
    *b = first;
}

static weir_status run_explode(void *state, const weir_record *record, weir_draft *out) {
    weir_plan_task *task = state;
    const weir_plan_step *step = task->step;
    weir_status status = load(task, record, out->value);
    if (status != WEIR_OK || !record->value.data) return status == WEIR_SKIP ? WEIR_OK : status;
    size_t rows = 0;
    for (size_t i = 0; i < step->array_count; i++) {
        weir_value array = weir_expr_value(step->arrays[i], &task->eval);
        task->arrays[i] = array.is_null
                              ? (weir_items){0}
                              : weir_array_items(weir_expr_type(step->arrays[i]), array.bytes);
        if (task->arrays[i].count > rows) rows = task->arrays[i].count;
    }
    /* The arrays stay in the record's pool, and each row gets one that it need not share. */
    swap_pools(&task->eval.scratch.pool, &task->row_pool);
    status = emit_rows(task, record, rows, out);
    swap_pools(&task->eval.scratch.pool, &task->row_pool);
    return status;
}

static weir_status run_join(void *state, const weir_match *match, weir_buf *out) {
    weir_plan_task *task = state;
    weir_eval_begin(&task->eval);
    task->eval.inputs[WEIR_INPUT_LEFT].type = task->in->row;
    WEIR_TRY(load_row(task, WEIR_INPUT_LEFT, match->left, out));
    WEIR_TRY(load_row(task, WEIR_INPUT_RIGHT, match->right, out));
    return write_value(task, false, out);
}

/* ---- Topics ---- */

static weir_status run_decode(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_plan_task *)state)->converter;
    return weir_wire_report(converter, weir_wire_decode(converter, record, out), out->value);
}

static weir_status run_encode(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_plan_task *)state)->converter;
    weir_status status = weir_wire_encode(converter, record, out->key, out->value);
    return weir_wire_report(converter, status, out->value);
}

static weir_status run_retime(void *state, const weir_record *record, weir_draft *out) {
    weir_sql_converter *converter = ((weir_plan_task *)state)->converter;
    if (record->value.data) {
        weir_status status = weir_wire_time(converter, record->value, &out->timestamp_ms);
        WEIR_TRY(weir_wire_report(converter, status, out->value));
    }
    WEIR_TRY(weir_buf_borrow(out->value, &record->value));
    return weir_draft_emit(out);
}

static weir_status run_recode(void *state, const weir_record *record, weir_draft *out) {
    weir_plan_task *task = state;
    weir_record message = *record;
    weir_take_original_header(&message.headers); /* a topic would not have it */
    WEIR_TRY(
        weir_wire_report(task->writer, weir_wire_to_message(task->writer, &message), out->value));
    return run_decode(task, &message, out);
}

weir_status weir_run_recode_value(void *state, const weir_record *record, weir_draft *out) {
    WEIR_TRY(weir_run_recode(state, record, out));
    return weir_draft_emit(out);
}

static weir_status run_recode_key(void *state, const weir_record *record, weir_buf *out) {
    weir_plan_task *task = state;
    weir_record message = {.struct_size = sizeof message, .key = record->key};
    WEIR_TRY(weir_wire_report(task->writer, weir_wire_to_message(task->writer, &message), out));
    return weir_wire_report(task->converter,
                            weir_wire_decode_key(task->converter, message.key, out), out);
}

/* ---- Aggregates ---- */

weir_status weir_run_initial(void *state, const weir_record *record, weir_buf *aggregate) {
    (void)record;
    return weir_aggregates_initial(((weir_plan_task *)state)->step->shape.aggregates, aggregate);
}

static weir_status fold(weir_plan_task *task, const weir_record *record, weir_buf *aggregate,
                        weir_status (*apply)(const weir_aggregates *, weir_eval *, weir_buf *)) {
    weir_eval_begin(&task->eval);
    task->eval.inputs[WEIR_INPUT_LEFT].type = task->step->value_type;
    task->eval.offset = record->offset;
    WEIR_TRY(load_row(task, WEIR_INPUT_LEFT, record->value, aggregate));
    WEIR_TRY(apply(task->step->shape.aggregates, &task->eval, aggregate));
    return weir_eval_end(&task->eval, aggregate);
}

static weir_status run_add(void *state, const weir_record *record, weir_buf *aggregate) {
    return fold(state, record, aggregate, weir_aggregates_add);
}

static weir_status run_subtract(void *state, const weir_record *record, weir_buf *aggregate) {
    return fold(state, record, aggregate, weir_aggregates_subtract);
}

static weir_status run_merge(void *state, const weir_record *record, weir_buf *aggregate) {
    weir_plan_task *task = state;
    weir_eval_begin(&task->eval);
    WEIR_TRY(
        weir_aggregates_merge(task->step->shape.aggregates, &task->eval, record->value, aggregate));
    return weir_eval_end(&task->eval, aggregate);
}

static weir_status run_set_aside(void *state, const weir_record *record, weir_buf *aggregate) {
    (void)record;
    weir_plan_task *task = state;
    weir_eval_begin(&task->eval);
    return weir_aggregates_set_aside(task->step->shape.aggregates, &task->eval, aggregate);
}

static weir_status run_gather(void *state, const weir_record *record, weir_buf *aggregate) {
    weir_plan_task *task = state;
    weir_eval_begin(&task->eval);
    return weir_aggregates_gather(task->step->shape.aggregates, &task->eval, record->value,
                                  aggregate);
}

/* ---- The callbacks themselves ---- */

#define CALLBACK(name, result_pointer)                                                             \
    weir_status weir_run_##name(void *state, const weir_record *record, result_pointer out) {      \
        return weir_run_done(state, run_##name(state, record, out));                               \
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

weir_status weir_run_keep(void *state, const weir_record *record, int64_t *out, weir_buf *note) {
    return weir_run_done(state, run_keep(state, record, out, note));
}

weir_status weir_run_join(void *state, const weir_match *match, weir_buf *out) {
    return weir_run_done(state, run_join(state, match, out));
}
