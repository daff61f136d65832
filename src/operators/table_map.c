/* Filter and map values on a table. Unless the result is stored, these keep no state: when asked
 * for an old value or a lookup, they get the parent's and run the callback on it again. */
#include "operators/lookup.h"
#include "operators/table.h"

enum { NEW_VALUE, OLD_VALUE, LOOKED_UP };

static bool is_filter(const weir_step *step) {
    return step->node->op == &weir_table_filter_operator;
}

/* What the step makes of `record`'s key with `value`. */
static weir_status derive(weir_step *step, const weir_record *record, weir_bytes value,
                          size_t scratch, weir_bytes *out) {
    weir_record row = *record;
    row.value = value;
    row.old_value = WEIR_NULL;
    row.input = 0;
    *out = WEIR_NULL;
    if (is_filter(step)) {
        const weir_filter_options *config = step->node->config;
        if (!value.data) return WEIR_OK;
        int64_t keep;
        WEIR_TRY(weir_step_call_number(step, config->keep, &row, &keep, &step->scratch[scratch]));
        if (!keep != !config->negate) *out = value;
        return WEIR_OK;
    }
    const weir_map_values_options *config = step->node->config;
    if (!value.data && !config->tombstones) return WEIR_OK;
    WEIR_TRY(weir_step_call(step, config->value, &row, &step->scratch[scratch]));
    *out = weir_buf_bytes(&step->scratch[scratch]);
    return WEIR_OK;
}

/* A row whose callback fails was rejected when it came, and is absent from the result. */
static weir_status derive_again(weir_step *step, const weir_record *record, weir_bytes value,
                                size_t scratch, weir_bytes *out) {
    step->warned = true;
    weir_status status = derive(step, record, value, scratch, out);
    return status == WEIR_FAILED ? WEIR_OK : status;
}

static weir_status process(weir_step *step, weir_record *record) {
    const weir_node *node = step->node;
    weir_record update = *record;
    update.old_value = WEIR_NULL;
    weir_status status = derive(step, record, record->value, NEW_VALUE, &update.value);
    if (status == WEIR_OK && node->table.is_stored) status = weir_rows_update(step, &update);
    if (status != WEIR_OK) WEIR_TRY(weir_step_fail(step, record, status));
    if (node->table.sends_old && !node->table.is_stored)
        WEIR_TRY(derive_again(step, record, record->old_value, OLD_VALUE, &update.old_value));
    /* The next update's old value will be this absent row, so the one before it must go now. */
    if (status != WEIR_OK)
        return !node->table.is_stored && update.old_value.data ? weir_step_forward(step, &update)
                                                               : WEIR_OK;
    if (is_filter(step) && node->table.sends_old && !node->parents[0]->output.is_versioned &&
        !update.value.data && !update.old_value.data)
        return weir_step_absorb(step, record);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &update);
}

static weir_status lookup(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row) {
    if (step->node->table.is_stored) return weir_rows_lookup(step, at, as_of_ms, row);
    WEIR_TRY(weir_step_lookup(step, 0, at, as_of_ms, row));
    if (!row->value.data) return WEIR_OK;
    weir_record found = weir_record_at_key(at, row->timestamp_ms);
    return derive_again(step, &found, row->value, LOOKED_UP, &row->value);
}

const weir_operator weir_table_filter_operator = {
    .name = "table filter", .size = sizeof(weir_step), .process = process, .lookup = lookup};
const weir_operator weir_table_map_operator = {
    .name = "table map values", .size = sizeof(weir_step), .process = process, .lookup = lookup};
