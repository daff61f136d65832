/* Renders the key and the packed row of a record as JSON, so that people can read it in a reject or
 * a trace. executor.h declares this function. */
#include "format/json.h"
#include "sql/run/executor.h"

static void print_columns(weir_text *text, const weir_type *row, const weir_value *values,
                          const bool *filled) {
    weir_text_add_byte(text, '{');
    for (size_t i = 0; i < row->field_count; i++) {
        if (filled && !filled[i]) continue;
        if (text->size > 1) weir_text_add_byte(text, ',');
        weir_json_print_string(text, weir_bytes_text(row->fields[i].name));
        weir_text_add_byte(text, ':');
        weir_json_print_value(text, row->fields[i].type, &values[i], WEIR_TIMES_ISO);
    }
    weir_text_add_byte(text, '}');
}

static weir_status put(const weir_text *text, weir_buf *out) {
    if (text->failed) return weir_scratch_report(text->scratch, out);
    return weir_buf_append(out, text->data, text->size);
}

static weir_status render_key(weir_executor *executor, weir_bytes key, weir_buf *out) {
    const weir_type *columns = executor->step->shape.key.columns;
    weir_text text = weir_text_on(&executor->eval.scratch);
    weir_value *parts = NULL;
    if (columns->field_count && !weir_codec_read(executor->key_renderer, key, &parts))
        weir_json_print_string(&text, key);
    else if (!parts)
        return weir_buf_set_null(out);
    else if (columns->field_count == 1)
        weir_json_print_value(&text, columns->fields[0].type, parts, WEIR_TIMES_ISO);
    else
        print_columns(&text, columns, parts, NULL);
    return put(&text, out);
}

static const weir_value *unpack(weir_executor *executor, weir_bytes value) {
    const weir_shape *shape = &executor->step->shape;
    if (shape->aggregates)
        return weir_aggregates_results(shape->aggregates, &executor->eval, value);
    weir_value *values = weir_values_new(&executor->eval.scratch, shape->row->field_count);
    if (values) weir_row_unpack(shape->row, value, values);
    return values;
}

static weir_status render_value(weir_executor *executor, weir_bytes value, weir_buf *out) {
    if (!value.data) return weir_buf_set_null(out);
    const weir_value *values = unpack(executor, value);
    if (!values) return weir_scratch_report(&executor->eval.scratch, out);
    weir_text text = weir_text_on(&executor->eval.scratch);
    print_columns(&text, executor->step->shape.row, values, executor->step->shape.filled);
    return put(&text, out);
}

weir_status weir_executor_render(void *user, const weir_record *record, weir_draft *out) {
    weir_plan_step *step = user;
    void *state = atomic_exchange(&step->spare, NULL);
    if (!state && weir_executor_open(step, 0, &state, NULL) != WEIR_OK) return WEIR_NO_MEMORY;
    weir_executor *executor = state;
    weir_eval_begin(&executor->eval);
    weir_status status = render_key(executor, record->key, out->key);
    if (status == WEIR_OK) status = render_value(executor, record->value, out->value);
    weir_executor_done(executor, status);
    weir_executor_close(step, atomic_exchange(&step->spare, executor));
    return status;
}
