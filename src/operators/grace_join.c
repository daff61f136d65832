/* A stream-table join that holds every record for a grace period before it looks the row up, so
 * that a versioned table has time to catch up. The records are stored by timestamp, key and order
 * of arrival, and leave in that order. One that comes after its grace period is joined at once. */
#include "operators/clock.h"
#include "operators/lookup_join.h"

enum { KEY = 1, PACKED, LEAVING }; /* the scratch buffers; the first is the result's */

typedef struct grace_saved {
    weir_clock clock;
    int64_t last_number;      /* records are numbered as they come */
    int64_t expired_below_ms; /* no record that is older can be stored any more */
} grace_saved;

typedef struct grace_step {
    weir_lookup_step lookup;
    grace_saved saved;
} grace_step;

static grace_saved *saved_of(weir_step *step) {
    return &((grace_step *)step)->saved;
}

static int64_t horizon_at(const weir_step *step, int64_t now_ms) {
    const weir_join_options *config = step->node->config;
    return now_ms == WEIR_END_OF_TIME ? now_ms : weir_time_sub(now_ms, config->grace_ms);
}

static void set_held(weir_step *step, int64_t held_ms) {
    const weir_join_options *config = step->node->config;
    step->pending.held_ms = held_ms;
    step->pending.due_ms = weir_time_add(held_ms, config->grace_ms);
}

static weir_status release(weir_step *step, weir_entry entry) {
    WEIR_TRY(weir_buf_assign(&step->scratch[LEAVING], entry.value));
    WEIR_TRY(weir_kv_delete(weir_step_part(step, 0), entry.key));
    weir_record record;
    WEIR_TRY(weir_step_unpack(step, weir_buf_bytes(&step->scratch[LEAVING]), &record));
    weir_step_end_wait(step);
    step->warned = false;
    int64_t cause_ms = weir_step_begin_due(step, step->pending.due_ms);
    weir_status status = weir_lookup_join(step, &record);
    step->context->position_ms = cause_ms;
    return status;
}

static weir_status advance(weir_step *step) {
    weir_kv *held = weir_step_part(step, 0);
    int64_t horizon_ms =
        horizon_at(step, weir_clock_tick(step, &saved_of(step)->clock, WEIR_NO_TIME));
    if (step->pending.held_ms > horizon_ms) return WEIR_OK;
    for (;;) {
        weir_entry first;
        WEIR_TRY(weir_kv_seek(held, WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_EMPTY, &first));
        set_held(step, first.key.data ? weir_get_i64(first.key.data) : WEIR_END_OF_TIME);
        if (!first.key.data || step->pending.held_ms > horizon_ms || !weir_step_may_continue(step))
            break;
        WEIR_TRY(release(step, first));
    }
    saved_of(step)->expired_below_ms = weir_max(weir_min(horizon_ms, step->pending.held_ms), 0);
    return weir_kv_expire(held, saved_of(step)->expired_below_ms);
}

static weir_status hold(weir_step *step, const weir_record *record) {
    weir_buf *key = &step->scratch[KEY];
    weir_buf *packed = &step->scratch[PACKED];
    weir_bytes own_key;
    WEIR_TRY(weir_step_key(step, record, &own_key));
    weir_buf_reset(key);
    weir_buf_add_i64(key, record->timestamp_ms);
    weir_buf_add_escaped(key, own_key);
    WEIR_TRY(weir_buf_add_i64(key, ++saved_of(step)->last_number));
    weir_buf_reset(packed);
    WEIR_TRY(weir_record_pack(packed, record));
    return weir_kv_put(weir_step_part(step, 0), weir_buf_bytes(key), weir_buf_bytes(packed),
                       WEIR_NULL);
}

static weir_status take_record(weir_step *step, weir_record *record) {
    weir_status status = weir_lookup_screen(step, record);
    if (status != WEIR_SKIP) return status;
    weir_clock *clock = &saved_of(step)->clock;
    int64_t late_below_ms =
        weir_max(horizon_at(step, clock->now_ms), saved_of(step)->expired_below_ms);
    if (record->timestamp_ms < late_below_ms) return weir_lookup_join(step, record);
    status = hold(step, record);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    WEIR_TRY(weir_step_wait(step, record));
    set_held(step, weir_min(step->pending.held_ms, record->timestamp_ms));
    weir_clock_tick(step, clock, record->timestamp_ms);
    return advance(step);
}

static weir_status process(weir_step *step, weir_record *record) {
    int64_t cause_ms = weir_step_keep_order(step, &saved_of(step)->clock);
    weir_status status = take_record(step, record);
    step->context->position_ms = cause_ms;
    return status;
}

static weir_status open_step(weir_step *step) {
    weir_kv *held = weir_step_part(step, 0);
    weir_entry first;
    WEIR_TRY(weir_kv_expire(held, weir_max(saved_of(step)->expired_below_ms, 0)));
    WEIR_TRY(weir_kv_seek(held, WEIR_AT_OR_AFTER, WEIR_NULL, WEIR_EMPTY, &first));
    if (first.key.data) set_held(step, weir_get_i64(first.key.data));
    return WEIR_OK;
}

const weir_operator weir_grace_join_operator = {.name = "stream-table join with grace",
                                                .size = sizeof(grace_step),
                                                .saved = WEIR_SAVED(grace_step),
                                                .open = open_step,
                                                .process = process,
                                                .advance = advance,
                                                .recount = weir_step_recount};
