/* Renders the key and the packed row of a record as JSON, so that people can read it in a reject or
 * a trace. runner.h declares this function. */
#include "format/json.h"
#include "sql/run/runner.h"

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

static weir_status render_key(weir_runner *runner, weir_bytes key, weir_buf *out) {
    const weir_type *columns = runner->step->shape.key.columns;
    weir_text text = weir_text_on(&runner->eval.scratch);
    weir_value *parts = NULL;
    if (columns->field_count && !weir_codec_read(runner->key_renderer, key, &parts))
        weir_json_print_string(&text, key);
    else if (!parts)
        return weir_buf_set_null(out);
    else if (columns->field_count == 1)
        weir_json_print_value(&text, columns->fields[0].type, parts, WEIR_TIMES_ISO);
    else
        print_columns(&text, columns, parts, NULL);
    return put(&text, out);
}

static const weir_value *unpack(weir_runner *runner, weir_bytes value) {
    const weir_shape *shape = &runner->step->shape;
    if (shape->aggregates) return weir_aggregates_results(shape->aggregates, &runner->eval, value);
    weir_value *values = weir_values_new(&runner->eval.scratch, shape->row->field_count);
    if (values) weir_row_unpack(shape->row, value, values);
    return values;
}

static weir_status render_value(weir_runner *runner, weir_bytes value, weir_buf *out) {
    if (!value.data) return weir_buf_set_null(out);
    const weir_value *values = unpack(runner, value);
    if (!values) return weir_scratch_report(&runner->eval.scratch, out);
    weir_text text = weir_text_on(&runner->eval.scratch);
    print_columns(&text, runner->step->shape.row, values, runner->step->shape.filled);
    return put(&text, out);
}

weir_status weir_runner_render(void *user, const weir_record *record, weir_draft *out) {
    weir_plan_step *step = user;
    void *state = atomic_exchange(&step->spare, NULL);
    if (!state && weir_runner_open(step, 0, &state, NULL) != WEIR_OK) return WEIR_NO_MEMORY;
    weir_runner *runner = state;
    weir_eval_begin(&runner->eval);
    weir_status status = render_key(runner, record->key, out->key);
    if (status == WEIR_OK) status = render_value(runner, record->value, out->value);
    weir_runner_done(runner, status);
    weir_runner_close(step, atomic_exchange(&step->spare, runner));
    return status;
}
