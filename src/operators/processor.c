#include "operators/processor.h"

#include <stdarg.h>
#include <stdio.h>

int64_t weir_processor_time(const weir_processor *processor) {
    return processor->saved.time_ms;
}

static void tick(weir_processor *self) {
    weir_processor_saved *saved = &self->saved;
    int64_t now_ms = weir_clock_tick(&self->step, &saved->clock, self->step.context->time_ms);
    saved->time_ms =
        weir_max(saved->time_ms, now_ms == WEIR_END_OF_TIME ? saved->clock.seen_ms : now_ms);
}

void weir_processor_set_alarms(weir_processor *processor) {
    weir_task_context *context = processor->step.context;
    context->alarm_ms = weir_min(context->alarm_ms, processor->timers.first_ms[WEIR_CLOCK_STREAM]);
    context->wake_ms = weir_min(context->wake_ms, processor->timers.first_ms[WEIR_CLOCK_WALL]);
}

/* ---- Failures (P1) ---- */

weir_status weir_processor_status(const weir_processor *processor) {
    if (!processor || processor->phase == WEIR_PHASE_NONE) return WEIR_INVALID;
    return processor->fatal != WEIR_OK ? processor->fatal : processor->note.status;
}

weir_status weir_processor_fail(weir_processor *processor, const char *format, ...) {
    char message[400];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return weir_buf_fail(&processor->note, message);
}

weir_status weir_processor_keep(weir_processor *processor, weir_status status) {
    assert(processor->phase != WEIR_PHASE_NONE); /* P1: there is a callback to fail */
    if (status == WEIR_SKIP)
        processor->expired = true;
    else if (status == WEIR_TOO_LARGE)
        weir_buf_reject(&processor->note, WEIR_REASON_TOO_LARGE,
                        "what it would store exceeds the changelog's largest message");
    else if (status != WEIR_OK)
        processor->fatal = status;
    return status;
}

/* ---- Callbacks ---- */

static void begin(weir_processor *self, weir_phase phase, const weir_record *input,
                  int64_t time_ms) {
    assert(self->phase == WEIR_PHASE_NONE); /* callbacks never nest, so one `note` is enough */
    self->phase = phase;
    self->input = input;
    self->time_ms = weir_max(time_ms, 0);
    self->forwarded = self->expired = false;
    weir_buf_reset(&self->note);
}

/* Takes what the callback returned. WEIR_FAILED with no `fatal` is its own failure. */
static weir_status end(weir_processor *self, weir_status status) {
    self->phase = WEIR_PHASE_NONE;
    for (weir_cursor *cursor = self->cursors; cursor; cursor = cursor->next) cursor->store = NULL;
    if (self->fatal != WEIR_OK) return self->fatal;
    return weir_step_check(&self->step, status == WEIR_SKIP ? WEIR_OK : status, &self->note);
}

static weir_status end_without_record(weir_processor *self, const char *callback,
                                      weir_status status) {
    status = end(self, status);
    if (status == WEIR_FAILED && self->fatal == WEIR_OK)
        return weir_step_stop(&self->step, status, "its `%s` failed: %s", callback,
                              weir_buf_message(&self->note));
    if (self->expired) self->step.counts.warnings[WEIR_WARNING_PARTLY_LATE]++;
    return status;
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_processor *self = (weir_processor *)step;
    tick(self);
    begin(self, WEIR_PHASE_RUN, record, record->timestamp_ms);
    weir_status status = end(self, self->config->options.process(step->user, self, record));
    if (self->fatal != WEIR_OK) return status;
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    if (self->expired && !self->forwarded)
        return weir_step_reject(step, record, WEIR_REASON_LATE,
                                "it is older than the retention of a store");
    if (self->expired) step->counts.warnings[WEIR_WARNING_PARTLY_LATE]++;
    return self->forwarded ? weir_step_pass(step, record) : weir_step_absorb(step, record);
}

static weir_status punctuate(weir_processor *self, int clock, int64_t now_ms) {
    while (weir_timers_may_be_due(&self->timers, clock, now_ms) &&
           weir_step_may_continue(&self->step)) {
        weir_bytes name;
        WEIR_TRY(weir_timers_take(&self->timers, clock, now_ms, &name));
        if (!name.data) continue;
        begin(self, WEIR_PHASE_RUN, NULL, now_ms);
        WEIR_TRY(end_without_record(
            self, "punctuate",
            self->config->options.punctuate(self->step.user, self, &name, now_ms)));
    }
    return WEIR_OK;
}

/* Earlier steps may still have records to send while the task's work is unfinished. */
static bool has_input_ended(weir_processor *self) {
    return self->step.floor_ms == WEIR_END_OF_TIME &&
           self->saved.clock.now_ms == WEIR_END_OF_TIME && !self->step.context->slice.unfinished;
}

static weir_status advance(weir_step *step) {
    weir_processor *self = (weir_processor *)step;
    const weir_process_options *options = &self->config->options;
    weir_task_context *context = step->context;
    weir_processor_saved *saved = &self->saved;
    tick(self);
    if (options->punctuate) {
        WEIR_TRY(punctuate(self, WEIR_CLOCK_STREAM, saved->time_ms));
        WEIR_TRY(punctuate(self, WEIR_CLOCK_WALL, context->wall_ms));
        weir_processor_set_alarms(self);
    }
    if (!options->finish || saved->finished > 0 || !has_input_ended(self)) return WEIR_OK;
    saved->finished = 1;
    begin(self, WEIR_PHASE_RUN, NULL, saved->time_ms);
    return end_without_record(self, "finish", options->finish(step->user, self));
}

/* ---- Life ---- */

static weir_status open_step(weir_step *step) {
    weir_processor *self = (weir_processor *)step;
    const weir_process_config *config = self->config = step->node->config;
    weir_heap *heap = step->context->heap;
    if (config->store_count) {
        self->stores = weir_heap_zalloc(heap, config->store_count * sizeof *self->stores);
        if (!self->stores) return WEIR_NO_MEMORY;
    }
    for (size_t i = 0; i < config->store_count; i++)
        self->stores[i] = (weir_store){.processor = self,
                                       .step = step->context->steps[config->stores[i]->index],
                                       .copy = weir_buf_on(heap),
                                       .spare = weir_buf_on(heap)};
    weir_processor_saved *saved = &self->saved;
    if (config->options.punctuate) {
        saved->runs = weir_max(saved->runs, 0) + 1;
        WEIR_TRY(weir_timers_open(&self->timers, step, saved->runs));
    }
    if (!config->options.init) return WEIR_OK;
    begin(self, WEIR_PHASE_INIT, NULL, saved->time_ms);
    return end_without_record(self, "init", config->options.init(step->user, self));
}

static void close_step(weir_step *step) {
    weir_processor *self = (weir_processor *)step;
    weir_heap *heap = step->context->heap;
    while (self->cursors) {
        weir_cursor *cursor = self->cursors;
        self->cursors = cursor->next;
        weir_query_release(&cursor->query);
        weir_buf_release(&cursor->copy);
        weir_heap_free(heap, cursor, sizeof *cursor);
    }
    if (self->stores) {
        for (size_t i = 0; i < self->config->store_count; i++) {
            weir_buf_release(&self->stores[i].copy);
            weir_buf_release(&self->stores[i].spare);
        }
        weir_heap_free(heap, self->stores, self->config->store_count * sizeof *self->stores);
    }
    weir_timers_close(&self->timers);
    weir_buf_release(&self->note);
}

const weir_operator weir_processor_operator = {.name = "processor",
                                               .size = sizeof(weir_processor),
                                               .saved = WEIR_SAVED(weir_processor),
                                               .open = open_step,
                                               .close = close_step,
                                               .process = process,
                                               .advance = advance};

static weir_status process_output(weir_step *step, weir_record *record) {
    const weir_node *chosen = ((weir_processor *)weir_step_parent(step, 0))->output;
    if (chosen && chosen != step->node) return weir_step_absorb(step, record);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, record);
}

const weir_operator weir_output_operator = {
    .name = "output", .size = sizeof(weir_step), .process = process_output};
