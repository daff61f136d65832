/* The join of two tables on their key. An update on either side looks up the row on the other, and
 * sends the joined row, or a delete if there is no longer one. The join keeps no state unless it is
 * stored, or one table feeds both of its sides. */
#include "operators/join.h"

#include "operators/future.h"
#include "operators/lookup.h"
#include "operators/rows.h"

enum { NEW_VALUE, OLD_VALUE, LOOKED_UP };

typedef struct table_join_step {
    weir_step step;
    weir_buf left; /* of a lookup */
} table_join_step;

static bool has_result(int32_t type, weir_bytes left, weir_bytes right) {
    if (type == WEIR_JOIN_INNER) return left.data && right.data;
    return left.data || (type == WEIR_JOIN_OUTER && right.data);
}

/* Sets `result->value` to the joined row, or null if these sides make none. */
static weir_status join_rows(weir_step *step, weir_bytes left, weir_bytes right, size_t scratch,
                             weir_record *result) {
    const weir_join_options *config = step->node->config;
    result->value = WEIR_NULL;
    if (!has_result(config->type, left, right)) return WEIR_OK;
    return weir_join_values(step, config->joiner, (weir_match){.left = left, .right = right},
                            result, &step->scratch[scratch]);
}

static weir_status join_sides(weir_step *step, size_t input, weir_bytes own, weir_bytes other,
                              size_t scratch, weir_record *result) {
    return join_rows(step, input ? other : own, input ? own : other, scratch, result);
}

/* Whether an update that finds no row on the other side is passed on. */
static weir_status matters_alone(weir_step *step, const weir_record *record, bool *matters) {
    const weir_join_options *config = step->node->config;
    bool is_kept =
        config->type == WEIR_JOIN_OUTER || (config->type == WEIR_JOIN_LEFT && !record->input);
    *matters = is_kept && (record->value.data || record->old_value.data);
    if (*matters || !step->node->state.part_count) return WEIR_OK;
    /* When one table feeds both sides, an update can take both rows away at once. */
    weir_row sent;
    WEIR_TRY(weir_rows_lookup(step, record, WEIR_END_OF_TIME, &sent));
    *matters = sent.value.data && !record->value.data && config->type == WEIR_JOIN_INNER;
    return WEIR_OK;
}

static weir_status process(weir_step *step, weir_record *record) {
    const weir_node *node = step->node;
    if (record->flags & WEIR_RECORD_NOT_LATEST) return weir_step_absorb(step, record);
    weir_row other;
    weir_status status =
        weir_step_lookup(step, 1 - record->input, record, WEIR_END_OF_TIME, &other);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    weir_record update = *record;
    step->counts.clues[WEIR_CLUE_RIGHT_RECORDS] += (int64_t)record->input;
    if (other.value.data) {
        step->counts.clues[WEIR_CLUE_MATCHES]++;
        update.timestamp_ms =
            weir_step_combine_times(step, update.timestamp_ms, other.timestamp_ms);
    } else {
        bool matters;
        WEIR_TRY(matters_alone(step, record, &matters));
        if (record->input == 0 && record->value.data) weir_step_missed(step, record->key);
        if (!matters) return weir_step_absorb(step, record);
    }
    status = join_sides(step, record->input, record->value, other.value, NEW_VALUE, &update);
    update.old_value = WEIR_NULL;
    if (status == WEIR_OK && node->state.part_count) status = weir_rows_update(step, &update);
    if (status != WEIR_OK) WEIR_TRY(weir_step_fail(step, record, status));
    if (node->table.sends_old && !node->state.part_count) {
        weir_record old = update;
        step->warned = true;
        weir_status again =
            join_sides(step, record->input, record->old_value, other.value, OLD_VALUE, &old);
        if (again != WEIR_FAILED) WEIR_TRY(again);
        update.old_value = old.value;
    }
    /* A row whose joiner fails is absent from the result, so the one before it must go. */
    if (status != WEIR_OK)
        return !node->state.part_count && update.old_value.data ? weir_step_forward(step, &update)
                                                                : WEIR_OK;
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &update);
}

static weir_status lookup(weir_step *step, const weir_record *at, int64_t as_of_ms, weir_row *row) {
    if (step->node->table.is_stored) return weir_rows_lookup(step, at, as_of_ms, row);
    weir_row left;
    weir_row right;
    WEIR_TRY(weir_step_lookup(step, 0, at, WEIR_END_OF_TIME, &left));
    /* The second lookup may reuse a buffer that the first was lent from. */
    WEIR_TRY(weir_buf_assign(&((table_join_step *)step)->left, left.value));
    left.value = weir_buf_bytes(&((table_join_step *)step)->left);
    WEIR_TRY(weir_step_lookup(step, 1, at, WEIR_END_OF_TIME, &right));
    weir_record found = weir_record_at_key(at, weir_max(left.value.data ? left.timestamp_ms : 0,
                                                        right.value.data ? right.timestamp_ms : 0));
    step->warned = true;
    weir_status status = join_rows(step, left.value, right.value, LOOKED_UP, &found);
    *row = (weir_row){.value = found.value, .timestamp_ms = found.timestamp_ms};
    return status == WEIR_FAILED ? WEIR_OK : status;
}

static void close_step(weir_step *step) {
    weir_buf_release(&((table_join_step *)step)->left);
}

const weir_operator weir_table_join_operator = {.name = "table-table join",
                                                .size = sizeof(table_join_step),
                                                .close = close_step,
                                                .process = process,
                                                .lookup = lookup};
