#include "operators/stateless.h"

#include "operators/future.h"

static weir_status pass_on(weir_step *step, weir_record *record) {
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, record);
}

/* Gives `record` its fate after a mapper, and forwards `result` if there is one. */
static weir_status conclude(weir_step *step, const weir_record *record, weir_status status,
                            weir_record *result) {
    if (status == WEIR_SKIP) return weir_step_absorb(step, record);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    WEIR_TRY(weir_step_pass(step, record));
    result->old_value = WEIR_NULL;
    return weir_step_forward(step, result);
}

/* As weir_step_call, but WEIR_SKIP is passed on. */
static weir_status call_mapper(weir_step *step, weir_bytes_fn mapper, const weir_record *record,
                               weir_bytes *result) {
    weir_buf *out = &step->scratch[0];
    weir_buf_reset(out);
    weir_status status = mapper(step->user, record, out);
    WEIR_TRY(weir_step_check(step, status == WEIR_SKIP ? WEIR_OK : status, out));
    *result = weir_buf_bytes(out);
    return status;
}

static weir_status map(weir_step *step, weir_record *record) {
    const weir_map_options *config = step->node->config;
    weir_record result;
    weir_status status = weir_step_call_record(step, config->map, record, &result);
    weir_buf *note = &step->scratch[3];
    if (status == WEIR_OK && result.timestamp_ms != record->timestamp_ms) {
        weir_buf_reset(note);
        status =
            weir_step_check(step, weir_step_check_timestamp(step, result.timestamp_ms, note), note);
    }
    if (status == WEIR_OK) weir_record_drop_window(&result);
    return conclude(step, record, status, &result);
}

static weir_status map_values(weir_step *step, weir_record *record) {
    const weir_map_values_options *config = step->node->config;
    weir_record result = *record;
    return conclude(step, record, call_mapper(step, config->value, record, &result.value), &result);
}

static weir_status rekey(weir_step *step, weir_record *record) {
    const weir_rekey_config *config = step->node->config;
    weir_record result = *record;
    result.input = config->input;
    weir_status status = call_mapper(step, config->key, &result, &result.key);
    if (!config->keep_window) weir_record_drop_window(&result);
    return conclude(step, record, status, &result);
}

static weir_status peek(weir_step *step, weir_record *record) {
    const weir_peek_options *config = step->node->config;
    weir_status status = weir_step_call(step, config->visit, record, &step->scratch[0]);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    return step->node->op == &weir_foreach_operator ? weir_step_absorb(step, record)
                                                    : pass_on(step, record);
}

/* A split sends each record to all of its branches, and all but one absorb it. That keeps every
 * step's `in` equal to its parent's `out`. */
typedef struct split_step {
    weir_step step;
    int64_t chosen;
} split_step;

static weir_status split(weir_step *step, weir_record *record) {
    const weir_branch_options *config = step->node->config;
    int64_t *chosen = &((split_step *)step)->chosen;
    weir_status status =
        weir_step_call_number(step, config->choose, record, chosen, &step->scratch[0]);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    if (*chosen >= (int64_t)step->node->child_count)
        return weir_step_reject_or_stop(step, record, WEIR_REASON_FUNCTION_FAILED,
                                        "the callback chose a branch that does not exist");
    return *chosen < 0 ? weir_step_absorb(step, record) : pass_on(step, record);
}

static weir_status branch(weir_step *step, weir_record *record) {
    const split_step *parent = (const split_step *)weir_step_parent(step, 0);
    return parent->chosen == *(const int64_t *)step->node->config ? pass_on(step, record)
                                                                  : weir_step_absorb(step, record);
}

/* It has no line in the ledger, so its records need no fate. */
static weir_status updates(weir_step *step, weir_record *record) {
    weir_record plain = *record;
    plain.old_value = WEIR_NULL;
    plain.flags &= WEIR_RECORD_WINDOWED;
    return weir_step_forward(step, &plain);
}

#define STATELESS(words, function)                                                                 \
    { .name = (words), .size = sizeof(weir_step), .process = (function) }

const weir_operator weir_map_operator = STATELESS("map", map);
const weir_operator weir_map_values_operator = STATELESS("map values", map_values);
const weir_operator weir_rekey_operator = STATELESS("select key", rekey);
const weir_operator weir_peek_operator = STATELESS("peek", peek);
const weir_operator weir_foreach_operator = STATELESS("foreach", peek);
const weir_operator weir_branch_operator = STATELESS("branch", branch);
const weir_operator weir_merge_operator = STATELESS("merge", pass_on);
const weir_operator weir_updates_operator = STATELESS("to stream", updates);
const weir_operator weir_split_operator = {
    .name = "split", .size = sizeof(split_step), .process = split};
