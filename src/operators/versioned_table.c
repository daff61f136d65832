/* A table that keeps a history of each row, so that a join can look the row up as it was at the
 * time of a stream's record. versions.h has the store. */
#include "operators/table.h"

#include "operators/clock.h"
#include "operators/future.h"
#include "operators/input_frontier.h"
#include "operators/query.h"

typedef struct versioned_saved {
    weir_clock clock;
    int64_t unused;           /* keeps the next field in its stored place */
    int64_t latest_delete_ms; /* the largest timestamp of any delete */
} versioned_saved;

typedef struct versioned_step {
    weir_prunable_step prunable;
    weir_versions versions;
    versioned_saved saved;
} versioned_step;

static versioned_saved *saved_of(weir_step *step) {
    return &((versioned_step *)step)->saved;
}

static int64_t horizon_of(weir_step *step) {
    return weir_time_sub(saved_of(step)->clock.now_ms, step->node->output.history_ms);
}

/* The table may be far ahead of a record that is held or on its way to a join, and must still have
 * that record's version when it comes. */
static int64_t limit_for_readers(const weir_step *step) {
    int64_t oldest_ms = WEIR_END_OF_TIME;
    for (size_t i = 0; i < step->links.reader_count; i++) {
        const weir_step *join = step->links.readers[i];
        weir_frontier stream = weir_input_frontier(join, 0);
        if (join->reorder) weir_frontier_meet(&stream, &join->pending.buffered);
        int64_t coming_ms =
            weir_time_sub(weir_frontier_earliest(&stream), join->node->order.delay_ms);
        oldest_ms = weir_min(oldest_ms, weir_min(coming_ms, join->pending.held_ms));
    }
    return weir_time_add(oldest_ms, step->node->output.history_ms);
}

static weir_status add_version(weir_step *step, weir_record *update) {
    weir_versions *versions = &((versioned_step *)step)->versions;
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, update, &key));
    if (step->node->table.sends_old) {
        weir_row old;
        WEIR_TRY(weir_rows_get(versions->rows, key, &old));
        WEIR_TRY(weir_buf_assign(&step->scratch[3], old.value));
        update->old_value = weir_buf_bytes(&step->scratch[3]);
    }
    WEIR_TRY(weir_versions_drop_after(versions, key, weir_context_max_timestamp(step->context)));
    bool is_newest;
    WEIR_TRY(weir_versions_put(versions, key, update->value, update->timestamp_ms, horizon_of(step),
                               &is_newest));
    if (!update->value.data)
        saved_of(step)->latest_delete_ms =
            weir_max(saved_of(step)->latest_delete_ms, update->timestamp_ms);
    if (!is_newest) update->flags |= WEIR_RECORD_NOT_LATEST;
    weir_clock_tick(step, &saved_of(step)->clock,
                    weir_min(update->timestamp_ms, limit_for_readers(step)));
    return WEIR_OK;
}

static weir_status process_version(weir_step *step, weir_record *record) {
    if (!record->key.data) return weir_step_reject(step, record, WEIR_REASON_NULL_KEY, NULL);
    if (record->timestamp_ms < horizon_of(step))
        return weir_step_reject(step, record, WEIR_REASON_HISTORY_EXPIRED,
                                "the update is older than the table's history");
    weir_record update = weir_record_as_update(record);
    weir_status status = add_version(step, &update);
    if (status != WEIR_OK) return weir_step_fail(step, record, status);
    WEIR_TRY(weir_step_pass(step, record));
    return weir_step_forward(step, &update);
}

static weir_status advance_versioned(weir_step *step) {
    return weir_prune(step, saved_of(step)->clock.now_ms);
}

static weir_status lookup_version(weir_step *step, const weir_record *at, int64_t as_of_ms,
                                  weir_row *row) {
    weir_bytes key;
    WEIR_TRY(weir_step_key(step, at, &key));
    WEIR_TRY(weir_versions_get(&((versioned_step *)step)->versions, key, as_of_ms, horizon_of(step),
                               row));
    /* A key that was deleted since then may have been swept away with all of its versions. */
    row->expired |=
        !row->value.data && as_of_ms < weir_min(horizon_of(step), saved_of(step)->latest_delete_ms);
    return WEIR_OK;
}

static weir_status query_versions(weir_step *step, weir_store_query *query) {
    return weir_query_versions(step, query, &((versioned_step *)step)->versions, horizon_of(step));
}

static weir_status open_versioned(weir_step *step) {
    ((versioned_step *)step)->versions =
        weir_versions_on(step->context->heap, weir_step_part(step, 0), weir_step_part(step, 1));
    return WEIR_OK;
}

static void close_versioned(weir_step *step) {
    weir_versions_release(&((versioned_step *)step)->versions);
}

const weir_operator weir_versioned_table_operator = {.name = "versioned table",
                                                     .size = sizeof(versioned_step),
                                                     .saved = WEIR_SAVED(versioned_step),
                                                     .open = open_versioned,
                                                     .close = close_versioned,
                                                     .process = process_version,
                                                     .advance = advance_versioned,
                                                     .lookup = lookup_version,
                                                     .query = query_versions};
