#include "operators/prune.h"

#include "operators/rows.h"

static weir_status delete_row(weir_step *step, weir_bytes key, int64_t timestamp_ms) {
    const weir_windowing *windowing = &step->node->output.windowing;
    weir_record tombstone = weir_record_blank(timestamp_ms);
    tombstone.key = key;
    tombstone.partition = step->context->partition;
    if (windowing->kind != WEIR_WINDOW_NONE)
        weir_record_take_window(&tombstone, windowing->kind, windowing->size_ms);
    step->counts.in++;
    return step->process(step, &tombstone);
}

weir_status weir_prune_some(weir_prunable_step *table, int64_t earliest_ms) {
    weir_step *step = &table->step;
    weir_pruning *pruning = table->pruning;
    /* A delete may leave work unfinished downstream, which comes before the next. */
    while (!step->context->slice.unfinished && weir_step_may_continue(step)) {
        weir_bytes last = pruning->has_begun ? weir_buf_bytes(&pruning->last) : WEIR_NULL;
        weir_entry entry;
        WEIR_TRY(weir_kv_seek(weir_step_part(step, 0), WEIR_AFTER, last, WEIR_EMPTY, &entry));
        if (!entry.key.data) {
            pruning->is_done = true;
            table->pruning = NULL;
            return WEIR_OK;
        }
        weir_row row;
        weir_bytes mark;
        pruning->has_begun = true;
        WEIR_TRY(weir_row_read(entry.value, &row));
        WEIR_TRY(weir_buf_assign(&pruning->last, entry.key));
        WEIR_TRY(weir_kv_get(pruning->kept, weir_buf_bytes(&pruning->last), &mark));
        if (mark.data || !row.value.data) continue;
        pruning->deleted++;
        WEIR_TRY(delete_row(step, weir_buf_bytes(&pruning->last),
                            weir_max(row.timestamp_ms, earliest_ms)));
    }
    return WEIR_OK;
}
