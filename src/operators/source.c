#include "operators/source.h"

#include "operators/draft.h"
#include "operators/future.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct source_step {
    weir_step step;
    char detail[WEIR_FUTURE_DETAIL_SIZE];
} source_step;

static weir_status turn_away(weir_arrival *arrival, const weir_record *raw, int32_t reason,
                             const char *detail) {
    *arrival =
        (weir_arrival){.record = *raw, .reason = reason, .detail = detail, .home = arrival->home};
    return WEIR_OK;
}

static weir_status callback_failed(weir_step *step, weir_arrival *arrival, const weir_record *raw,
                                   weir_status status, int32_t usual_reason) {
    if (status == WEIR_SKIP)
        return turn_away(arrival, raw, usual_reason, "a decoder cannot skip a record");
    if (status != WEIR_FAILED) return status;
    const weir_buf *failure = step->context->failure;
    turn_away(arrival, raw, failure->reason ? failure->reason - 1 : usual_reason,
              weir_buf_message(failure));
    arrival->from_callback = true;
    return WEIR_OK;
}

static weir_status run_callbacks(weir_step *step, const weir_record *raw, weir_arrival *arrival) {
    const weir_source_config *config = step->node->config;
    const weir_windowing *windowing = &step->node->output.windowing;
    weir_record *record = &arrival->record;
    if (windowing->kind != WEIR_WINDOW_NONE && record->key.data &&
        !weir_record_take_window(record, windowing->kind, windowing->size_ms))
        return turn_away(arrival, raw, WEIR_REASON_UNDECODABLE,
                         "the key is too short to end with a window");
    if (config->decode) {
        weir_status status = weir_step_call_record(step, config->decode, record, record);
        if (status != WEIR_OK)
            return callback_failed(step, arrival, raw, status, WEIR_REASON_UNDECODABLE);
    }
    if (!config->timestamp) return WEIR_OK;
    int64_t timestamp_ms;
    weir_status status =
        weir_step_call_number(step, config->timestamp, record, &timestamp_ms, &step->scratch[3]);
    if (status != WEIR_OK)
        return callback_failed(step, arrival, raw, status, WEIR_REASON_BAD_TIMESTAMP);
    record->timestamp_ms = timestamp_ms;
    return WEIR_OK;
}

static int32_t home_of(const weir_step *step, weir_bytes key, int32_t partition_count) {
    if (partition_count < 2 || !step->node->derived.placement_matters || !key.data) return -1;
    int32_t home = weir_place(&step->placement, key, partition_count);
    return home >= 0 && home < partition_count ? home : -1;
}

weir_status weir_source_decode(weir_step *step, const weir_record *raw, int32_t partition_count,
                               weir_arrival *arrival) {
    const weir_source_config *config = step->node->config;
    char *detail = ((source_step *)step)->detail;
    const size_t detail_size = sizeof((source_step *)step)->detail;
    *arrival =
        (weir_arrival){.record = *raw, .written_ms = raw->timestamp_ms, .reason = -1, .home = -1};
    if (!(raw->flags & WEIR_RECORD_DECODED)) {
        /* A warning is counted when the record is admitted. */
        step->warned = false;
        weir_status status = run_callbacks(step, raw, arrival);
        arrival->warned = step->warned;
        step->counts.warnings[WEIR_WARNING_NULL_FROM_ERROR] -= step->warned;
        if (status != WEIR_OK || arrival->reason >= 0) return status;
    }
    weir_record *record = &arrival->record;
    arrival->home = home_of(step, record->key, partition_count);
    record->flags &= WEIR_RECORD_WINDOWED;
    if (config->time == WEIR_TIME_PROCESSING) record->timestamp_ms = step->context->wall_ms;
    if (record->timestamp_ms < 0) {
        (void)snprintf(detail, detail_size, "the timestamp %" PRId64 " is before 1970 or missing",
                       record->timestamp_ms);
        return turn_away(arrival, raw, WEIR_REASON_BAD_TIMESTAMP, detail);
    }
    int64_t ahead_ms = weir_time_sub(record->timestamp_ms, step->context->wall_ms);
    if (ahead_ms <= weir_source_max_future(config) ||
        (config->max_future_ms < 0 && step->context->lacks_wall_clock))
        return WEIR_OK;
    weir_step_explain_future(step, record->timestamp_ms, detail);
    return turn_away(arrival, raw, WEIR_REASON_FUTURE_TIMESTAMP, detail);
}

weir_status weir_source_admit(weir_step *step, weir_arrival *arrival) {
    weir_record *record = &arrival->record;
    assert(!step->context->slice.unfinished); /* S4 */
    step->counts.in++;
    step->context->message.written_ms = arrival->written_ms;
    step->context->message.home = step->context->partition;
    if (step->node->is_global && record->key.data)
        step->context->message.home =
            weir_place(&step->placement, record->key, step->topic->partition_count);
    step->context->has_strays |= arrival->is_stray;
    step->counts.warnings[WEIR_WARNING_NULL_FROM_ERROR] += arrival->warned;
    if (arrival->from_callback)
        return weir_step_reject_or_stop(step, record, arrival->reason, arrival->detail);
    if (arrival->reason >= 0)
        return weir_step_reject(step, record, arrival->reason, arrival->detail);
    step->counts.warnings[WEIR_WARNING_MISPLACED_KEY] += arrival->is_stray;

    int64_t *ahead_ms = &step->counts.clues[WEIR_CLUE_AHEAD_MS];
    if (!step->context->lacks_wall_clock)
        *ahead_ms = weir_max(*ahead_ms, record->timestamp_ms - step->context->wall_ms);
    record->flags |= WEIR_RECORD_DECODED; /* so that a trace renders it */
    WEIR_TRY(weir_step_pass(step, record));
    record->flags &= ~(uint32_t)WEIR_RECORD_DECODED;
    return weir_step_forward(step, record);
}

const weir_operator weir_source_operator = {.name = "source", .size = sizeof(source_step)};
