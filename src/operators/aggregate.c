/* Aggregation without windows. It keeps one row for each key, folds each record into that row, and
 * sends the new row on. When a table is aggregated, the records come from group_table.c, and each
 * may also bring a value to subtract. */
#include "operators/aggregate.h"

#include "operators/future.h"
#include "operators/pieces.h"
#include "operators/rows.h"
#include "operators/sets.h"
#include "operators/stand_ins.h"

enum { AGGREGATE, OLD_VALUE, STAND_IN }; /* in the step's scratch */
enum { MAX_KEPT_BYTES = 256 << 10 };

typedef struct aggregate_step {
    weir_step step;
    weir_sets sets;
    weir_pieces pieces;
    struct {
        int64_t stand_in_count;
    } saved;
} aggregate_step;

/* `*result` lies in the step's scratch. `leaving` is the value to subtract first, or null. */
static weir_status fold(weir_step *step, const weir_record *record, weir_bytes leaving,
                        weir_bytes previous, weir_bytes *result) {
    const weir_folds *folds = &((const weir_aggregation *)step->node->config)->folds;
    weir_buf *aggregate = &step->scratch[AGGREGATE];
    weir_record seen = *record;
    seen.old_value = WEIR_NULL;
    bool subtracts = leaving.data && previous.data;
    *result = previous;
    if (subtracts) {
        seen.value = leaving;
        WEIR_TRY(weir_fold_begin(step, folds, &seen, previous, aggregate));
        WEIR_TRY(weir_fold_subtract(step, folds, &seen, aggregate));
        *result = weir_buf_bytes(aggregate);
    }
    if (!record->value.data) {
        if (!subtracts) WEIR_TRY(weir_buf_assign(aggregate, previous));
        *result = weir_buf_bytes(aggregate);
        return WEIR_OK;
    }
    seen.value = record->value;
    if (!subtracts || !result->data)
        WEIR_TRY(weir_fold_begin(step, folds, &seen, *result, aggregate));
    WEIR_TRY(weir_fold_add(step, folds, &seen, aggregate));
    *result = weir_buf_bytes(aggregate);
    return WEIR_OK;
}

static weir_status update_row(aggregate_step *self, const weir_record *record, weir_bytes leaving,
                              weir_record *update, bool *sends) {
    weir_step *step = &self->step;
    weir_kv *rows = weir_step_part(step, 0);
    weir_sets *sets = &self->sets;
    weir_aggregate_id id = {0};
    weir_row row;
    WEIR_TRY(weir_step_key(step, record, &id.key));
    WEIR_TRY(weir_rows_get(rows, id.key, &row));
    if (sets->count) {
        weir_sets_reset(sets);
        WEIR_TRY(weir_sets_begin(sets, &step->scratch[AGGREGATE]));
        WEIR_TRY(weir_sets_include(sets, &id));
    }
    *update = *record;
    WEIR_TRY(fold(step, record, leaving, row.value, &update->value));
    if (sets->count)
        WEIR_TRY(
            weir_sets_plan(sets, &id, update->value.data ? WEIR_SETS_REPLACE : WEIR_SETS_DELETE));
    update->timestamp_ms = weir_step_combine_times(step, record->timestamp_ms, row.timestamp_ms);
    update->flags &= WEIR_RECORD_WINDOWED;
    update->old_value = WEIR_NULL;
    if (step->node->table.sends_old) {
        WEIR_TRY(weir_buf_assign(&step->scratch[OLD_VALUE], row.value));
        update->old_value = weir_buf_bytes(&step->scratch[OLD_VALUE]);
    }
    weir_pieces_outcome outcome = {update->value, true};
    if (weir_pieces_concern(&self->pieces, update->value))
        WEIR_TRY(weir_pieces_update(&self->pieces, &id, update, &outcome));
    *sends = outcome.sends;
    WEIR_TRY(weir_rows_put(rows, id.key, outcome.stored, update->timestamp_ms));
    return sets->count ? weir_sets_apply(sets, id.key) : WEIR_OK;
}

static weir_status process(weir_step *step, weir_record *record) {
    aggregate_step *self = (aggregate_step *)step;
    const weir_aggregation *config = step->node->config;
    weir_bytes leaving = config->of_table ? record->old_value : WEIR_NULL;
    if (!record->key.data) return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    if (!record->value.data && !leaving.data)
        return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    if (WEIR_RARE(leaving.data && self->saved.stand_in_count > 0))
        WEIR_TRY(weir_stand_in_take(weir_step_part(step, config->extra_part),
                                    &self->saved.stand_in_count, record->key, &leaving,
                                    &step->scratch[STAND_IN]));
    weir_record update;
    bool sends = false;
    weir_status status = update_row(self, record, leaving, &update, &sends);
    if (WEIR_RARE(status != WEIR_OK)) {
        WEIR_TRY(weir_step_fail(step, record, status));
        if (!config->of_table || !record->value.data) return WEIR_OK;
        return weir_stand_in_add(weir_step_part(step, config->extra_part),
                                 &self->saved.stand_in_count, record->key, record->value, leaving);
    }
    WEIR_TRY(weir_step_pass(step, record));
    return sends ? weir_step_forward(step, &update) : WEIR_OK;
}

static weir_status flush(weir_step *step) {
    weir_pieces *pieces = &((aggregate_step *)step)->pieces;
    while (pieces->count) {
        weir_aggregate_id id;
        weir_record update;
        bool sends;
        WEIR_TRY(weir_pieces_release(pieces, &id, &update, &sends));
        WEIR_TRY(weir_rows_put(weir_step_part(step, 0), id.key, update.value, update.timestamp_ms));
        if (sends) WEIR_TRY(weir_step_forward(step, &update));
        WEIR_TRY(weir_step_make_room(step));
    }
    for (size_t i = 0; i < WEIR_COUNT(step->scratch); i++)
        if (step->scratch[i].capacity > MAX_KEPT_BYTES) weir_buf_release(&step->scratch[i]);
    return WEIR_OK;
}

static weir_status open_aggregate(weir_step *step) {
    aggregate_step *self = (aggregate_step *)step;
    const weir_aggregation *config = step->node->config;
    weir_sets_open(&self->sets, step, config->extra_part, config->set_count);
    weir_pieces_open(&self->pieces, step, &config->folds, config->pieces_part, false);
    return WEIR_OK;
}

static void close_aggregate(weir_step *step) {
    weir_sets_close(&((aggregate_step *)step)->sets);
    weir_pieces_close(&((aggregate_step *)step)->pieces);
}

const weir_operator weir_aggregate_operator = {.name = "aggregate",
                                               .size = sizeof(aggregate_step),
                                               .saved = WEIR_SAVED(aggregate_step),
                                               .open = open_aggregate,
                                               .close = close_aggregate,
                                               .process = process,
                                               .flush = flush,
                                               .lookup = weir_rows_lookup};
