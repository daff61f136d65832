/* The first half of a table's aggregation. An update takes a row out of its old group and puts it
 * in its new one. So this step sends a change to each of the two, or a single change if they are
 * the same. A change has the value to add as its `value`, and the one to subtract as its
 * `old_value`. */
#include "operators/aggregate.h"

typedef struct member {
    weir_bytes key; /* null if the row is in no group */
    weir_bytes value;
} member;

/* `bufs` are two buffers for the result. */
static weir_status find_group(weir_step *step, const weir_record *update, weir_bytes value,
                              weir_buf *bufs, member *out) {
    const weir_grouping *grouping = step->node->config;
    *out = (member){0};
    if (!value.data) return WEIR_OK;
    weir_record row = *update;
    row.value = value;
    row.old_value = WEIR_NULL;
    WEIR_TRY(weir_step_call(step, grouping->key, &row, &bufs[0]));
    if (grouping->value && !bufs[0].is_null) {
        WEIR_TRY(weir_step_call(step, grouping->value, &row, &bufs[1]));
        value = weir_buf_bytes(&bufs[1]);
    }
    if (value.data && !bufs[0].is_null) *out = (member){weir_buf_bytes(&bufs[0]), value};
    return WEIR_OK;
}

static weir_status send(weir_step *step, const weir_record *update, weir_bytes key,
                        weir_bytes added, weir_bytes subtracted) {
    weir_record change = *update;
    change.key = key;
    change.value = added;
    change.old_value = subtracted;
    change.window_start_ms = change.window_end_ms = 0;
    change.flags = 0;
    return weir_step_forward(step, &change);
}

static weir_status process(weir_step *step, weir_record *record) {
    if (record->flags & WEIR_RECORD_NOT_LATEST) return weir_step_absorb(step, record);

    /* If a callback fails on the old value, it also failed when that value was new. The value was
     * then rejected and never added, so there is nothing to subtract, and nothing to report again.
     * If a callback fails on the new value, the old one must still leave its group. */
    member old, new;
    step->warned = true;
    weir_status status = find_group(step, record, record->old_value, &step->scratch[0], &old);
    if (status != WEIR_OK && status != WEIR_FAILED) return status;
    step->warned = false;
    status = find_group(step, record, record->value, &step->scratch[2], &new);
    if (status != WEIR_OK)
        WEIR_TRY(weir_step_fail(step, record, status));
    else if (old.key.data || new.key.data)
        WEIR_TRY(weir_step_pass(step, record));
    else
        return weir_step_absorb(step, record);

    if (new.key.data && weir_bytes_equal(old.key, new.key))
        return send(step, record, new.key, new.value, old.value);
    if (old.key.data) WEIR_TRY(send(step, record, old.key, WEIR_NULL, old.value));
    return new.key.data ? send(step, record, new.key, new.value, WEIR_NULL) : WEIR_OK;
}

const weir_operator weir_group_table_operator = {
    .name = "group by", .size = sizeof(weir_step), .process = process};
