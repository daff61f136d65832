#include "operators/lookup_join.h"

#include "base/hash.h"
#include "operators/lookup.h"
#include "operators/rows.h"

static struct weir_recent_miss *miss_of(weir_step *step, weir_bytes key, uint64_t *hash) {
    *hash = weir_hash(key, 0) | 1;
    return &((weir_lookup_step *)step)->misses[(*hash >> 1) % WEIR_REMEMBERED_MISSES];
}

static void note_miss(weir_step *step, const weir_record *record) {
    uint64_t hash;
    struct weir_recent_miss *miss = miss_of(step, record->key, &hash);
    if (miss->key_hash != hash) *miss = (struct weir_recent_miss){hash, record->timestamp_ms};
    ((weir_lookup_step *)step)->has_missed = true;
}

void weir_lookup_note_later_row(weir_step *step, int64_t later_ms) {
    int64_t *clues = step->counts.clues;
    clues[WEIR_CLUE_ROWS_CAME_LATER]++;
    clues[WEIR_CLUE_WAIT_MS] = weir_max(clues[WEIR_CLUE_WAIT_MS], later_ms);
}

static void note_row(weir_step *step, const weir_record *update) {
    step->counts.clues[WEIR_CLUE_RIGHT_RECORDS]++;
    if (!((weir_lookup_step *)step)->has_missed || !update->value.data) return;
    uint64_t hash;
    struct weir_recent_miss *miss = miss_of(step, update->key, &hash);
    if (miss->key_hash != hash) return;
    /* However long a record waits, it never sees a version from after its own time. */
    if (step->node->parents[1]->output.is_versioned && update->timestamp_ms > miss->timestamp_ms)
        return;
    miss->key_hash = 0;
    weir_lookup_note_later_row(step, weir_max(update->timestamp_ms, step->context->time_ms) -
                                         miss->timestamp_ms);
}

static weir_status conclude(weir_step *step, const weir_record *record, const weir_row *row,
                            weir_bytes right_key) {
    const weir_join_options *config = step->node->config;
    if (row->value.data)
        step->counts.clues[WEIR_CLUE_MATCHES]++;
    else if (right_key.data && step->node->op != &weir_global_join_operator)
        note_miss(step, record);
    if (!row->value.data) weir_step_missed(step, right_key);
    /* It may have had a row then, so not even a left join can say that it had none. */
    if (row->expired)
        return weir_step_reject(step, record, WEIR_REASON_HISTORY_EXPIRED,
                                "the record is older than the table's history");
    if (!row->value.data && config->type == WEIR_JOIN_INNER)
        return weir_step_reject(step, record,
                                right_key.data ? WEIR_REASON_NO_MATCH : WEIR_REASON_NULL_KEY, NULL);
    weir_record result = *record;
    weir_match match = {.left = record->value, .right = row->value, .right_key = right_key};
    weir_status status = weir_join_values(step, config->joiner, match, &result, &step->scratch[0]);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);

    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &result);
}

weir_status weir_lookup_conclude(weir_step *step, const weir_record *record, const weir_row *row) {
    return conclude(step, record, row, record->key);
}

weir_status weir_lookup_screen(weir_step *step, weir_record *record) {
    if (record->input == 1) {
        note_row(step, record);
        return weir_step_absorb(step, record);
    }
    /* A hop before an inner join would have rejected a null key first, so this does too. */
    const weir_join_options *config = step->node->config;
    if (!record->value.data && (record->key.data || config->type != WEIR_JOIN_INNER))
        return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    return record->key.data ? WEIR_SKIP : conclude(step, record, &(weir_row){0}, WEIR_NULL);
}

weir_status weir_lookup_join(weir_step *step, const weir_record *record) {
    weir_row row;
    weir_status status = weir_step_lookup(step, 1, record, record->timestamp_ms, &row);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    return conclude(step, record, &row, record->key);
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_status status = weir_lookup_screen(step, record);
    return status == WEIR_SKIP ? weir_lookup_join(step, record) : status;
}

static weir_status process_global(weir_step *step, weir_record *record) {
    const weir_join_options *config = step->node->config;
    if (!record->value.data) return weir_step_reject(step, record, WEIR_REASON_NULL_VALUE, NULL);
    weir_record probe = *record;
    weir_row row = {0};
    weir_status status = WEIR_OK;
    if (config->foreign_key) {
        status = weir_step_call(step, config->foreign_key, record, &step->scratch[1]);
        probe.key = weir_buf_bytes(&step->scratch[1]);
    }
    if (status == WEIR_OK && probe.key.data)
        status = weir_step_lookup(step, 1, &probe, record->timestamp_ms, &row);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    return conclude(step, record, &row, probe.key);
}

const weir_operator weir_lookup_join_operator = {
    .name = "stream-table join", .size = sizeof(weir_lookup_step), .process = process};
const weir_operator weir_global_join_operator = {
    .name = "global join", .size = sizeof(weir_step), .process = process_global};
