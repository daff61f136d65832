#include "api/processor.h"

#include "api/call.h"
#include "operators/future.h"

static const char *forward_mistake(const weir_processor *processor, const weir_record *record) {
    if (processor->phase == WEIR_PHASE_INIT) return "`init` cannot forward";
    if (!record || record->struct_size < WEIR_FIRST_RECORD_SIZE)
        return "a forwarded record needs its `struct_size`";
    if (record->timestamp_ms < 0) return "a forwarded record has a negative timestamp";
    if ((!record->key.data && record->key.size) || (!record->value.data && record->value.size) ||
        (!record->headers.data && record->headers.size))
        return "a part of a forwarded record has a size but no data";
    if (processor->config->keeps_keys && processor->input &&
        !weir_bytes_equal(record->key, processor->input->key))
        return "weir_stream_process_values cannot change the key; use weir_stream_process";
    return NULL;
}

static weir_status forward(weir_processor *processor, const weir_node *output,
                           const weir_record *record) {
    const char *mistake = forward_mistake(processor, record);
    if (mistake) return weir_processor_fail(processor, "%s", mistake);
    if (record->timestamp_ms != processor->time_ms)
        WEIR_TRY(
            weir_step_check_timestamp(&processor->step, record->timestamp_ms, &processor->note));
    weir_record result = processor->input ? *processor->input : weir_record_blank(0);
    bool windowed = processor->step.node->output.windowing.kind != WEIR_WINDOW_NONE;
    const weir_record *bounds = processor->input ? processor->input : record;
    result.window_start_ms = windowed ? bounds->window_start_ms : 0;
    result.window_end_ms = windowed ? bounds->window_end_ms : 0;
    result.flags = windowed ? WEIR_RECORD_WINDOWED : 0;
    result.key = record->key;
    result.value = record->value;
    result.old_value = WEIR_NULL;
    result.headers = record->headers;
    result.timestamp_ms = record->timestamp_ms;
    processor->output = output;
    processor->forwarded = true;
    return processor->fatal = weir_step_forward(&processor->step, &result);
}

weir_status weir_processor_forward(weir_processor *processor, const weir_record *record) {
    WEIR_TRY(weir_processor_status(processor));
    return forward(processor, NULL, record);
}

weir_status weir_processor_forward_to(weir_processor *processor, const char *output,
                                      const weir_record *record) {
    WEIR_TRY(weir_processor_status(processor));
    const weir_node *node = processor->step.node;
    for (size_t i = 0; output && i < node->child_count; i++) {
        const weir_node *child = node->children[i].child;
        if (child->op == &weir_output_operator && strcmp(child->config, output) == 0)
            return forward(processor, child, record);
    }
    return weir_processor_fail(processor, "it has no output '%s'; add it with weir_stream_output",
                               output ? output : "");
}

weir_status weir_processor_reject(weir_processor *processor, int32_t reason, const char *message) {
    WEIR_TRY(weir_processor_status(processor));
    return weir_buf_reject(&processor->note, reason, message);
}

void weir_processor_commit(weir_processor *processor) {
    if (processor) processor->step.context->wants_commit = true;
}

int32_t weir_processor_partition(const weir_processor *processor) {
    return processor ? processor->step.context->partition : -1;
}

int64_t weir_processor_stream_time_ms(const weir_processor *processor) {
    return processor ? weir_processor_time(processor) : WEIR_NO_TIME;
}

int64_t weir_processor_wall_time_ms(const weir_processor *processor) {
    return processor ? processor->step.context->wall_ms : WEIR_NO_TIME;
}

weir_status weir_processor_read_options(weir_processor *processor, const void *given, void *out,
                                        size_t size, const char *kind) {
    weir_error *error = NULL;
    if (weir_options_read(given, out, size, kind, &error) == WEIR_OK) return WEIR_OK;
    weir_status status = weir_processor_fail(processor, "%s", weir_error_message(error));
    weir_error_free(error);
    return status;
}

static weir_status check_timer(weir_processor *processor, const weir_bytes *timer) {
    WEIR_TRY(weir_processor_status(processor));
    if (!processor->config->options.punctuate)
        return weir_processor_fail(processor, "timers need a `punctuate` callback");
    return timer && timer->data ? WEIR_OK : weir_processor_fail(processor, "a timer needs a name");
}

static const char *timer_mistake(const weir_timer_options *options) {
    if (options->clock < 0 || options->clock >= WEIR_CLOCK_COUNT)
        return "a timer's `clock` is not a WEIR_CLOCK_ value";
    if (options->interval_ms < 0 || (options->start_ms < 0 && options->start_ms != WEIR_ZERO_MS))
        return "a timer's `interval_ms` or `start_ms` is negative";
    if (!options->interval_ms && !options->start_ms)
        return "a timer needs an `interval_ms` or a `start_ms`";
    return NULL;
}

weir_status weir_processor_schedule(weir_processor *processor, const weir_bytes *timer,
                                    const weir_timer_options *given) {
    WEIR_TRY(check_timer(processor, timer));
    weir_timer_options options;
    WEIR_TRY(weir_processor_read_options(processor, given, &options, sizeof options, "timer"));
    const char *mistake = timer_mistake(&options);
    if (mistake) return weir_processor_fail(processor, "%s", mistake);
    weir_status status =
        weir_timers_set(&processor->timers, *timer, &options, processor->step.context->wall_ms,
                        processor->phase == WEIR_PHASE_INIT);
    weir_processor_set_alarms(processor);
    return weir_processor_keep(processor, status);
}

weir_status weir_processor_cancel(weir_processor *processor, const weir_bytes *timer) {
    WEIR_TRY(check_timer(processor, timer));
    return weir_processor_keep(processor, weir_timers_cancel(&processor->timers, *timer));
}
