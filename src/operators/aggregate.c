/* Aggregation without windows, of a stream's records or of changes to a table's groups. */
#include "operators/aggregate.h"

#include "operators/rows.h"

/* `*result` lies in the step's first scratch buffer. */
static weir_status fold(weir_step *step, const weir_record *record, weir_bytes previous,
                        weir_bytes *result) {
    const weir_aggregation *config = step->node->config;
    const weir_folds *folds = &config->folds;
    weir_buf *aggregate = &step->scratch[0];
    weir_record seen = *record;
    seen.old_value = WEIR_NULL;
    bool subtracts = config->of_table && record->old_value.data && previous.data;
    *result = previous;
    if (subtracts) {
        seen.value = record->old_value;
        WEIR_TRY(weir_fold_begin(step, folds, &seen, previous, aggregate));
        WEIR_TRY(weir_fold_subtract(step, folds, &seen, aggregate));
        *result = weir_buf_bytes(aggregate);
    }
    if (!record->value.data) return WEIR_OK;
    seen.value = record->value;
    if (!subtracts || !result->data)
        WEIR_TRY(weir_fold_begin(step, folds, &seen, *result, aggregate));
    WEIR_TRY(weir_fold_add(step, folds, &seen, aggregate));
    *result = weir_buf_bytes(aggregate);
    return WEIR_OK;
}

static weir_status update_row(weir_step *step, const weir_record *record, weir_record *update) {
    weir_kv *rows = weir_step_part(step, 0);
    weir_bytes key;
    weir_row row;
    WEIR_TRY(weir_step_key(step, record, &key));
    WEIR_TRY(weir_rows_get(rows, key, &row));
    *update = *record;
    WEIR_TRY(fold(step, record, row.value, &update->value));
    update->timestamp_ms = weir_max(record->timestamp_ms, row.timestamp_ms);
    update->flags &= WEIR_RECORD_WINDOWED;
    update->old_value = WEIR_NULL;
    if (step->node->sends_old) {
        WEIR_TRY(weir_buf_assign(&step->scratch[1], row.value));
        update->old_value = weir_buf_bytes(&step->scratch[1]);
    }
    return weir_rows_put(rows, key, update->value, update->timestamp_ms);
}

static weir_status process(weir_step *step, weir_record *record) {
    const weir_aggregation *config = step->node->config;
    if (!record->key.data) return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    if (!record->value.data && !(config->of_table && record->old_value.data))
        return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    weir_record update;
    weir_status status = update_row(step, record, &update);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &update);
}

const weir_operator weir_aggregate_operator = {
    .name = "aggregate", .size = sizeof(weir_step), .process = process, .lookup = weir_rows_lookup};
