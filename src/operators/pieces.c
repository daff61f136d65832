#include "operators/pieces.h"

#include "operators/sink.h"
#include "operators/table.h"

enum { AGGREGATE = 'a', PIECE = 'p', PIECE_KEY_SIZE = 1 + 8 + 8, LEAST_GATHERED_BYTES = 64 << 10 };

typedef struct head {
    int64_t number;
    int64_t count;
    size_t first_bytes, all_bytes;
    bool was_sent; /* the first piece was sent under this id; not so for a session that has grown */
    bool is_owed;  /* there has been an update since */
} head;

/* True if no step after `node` can tell that it left out updates, other than by their count. */
static bool only_last_update_matters(const weir_node *node) {
    for (size_t i = 0; i < node->child_count; i++) {
        const weir_node *child = node->children[i].child;
        if (child->op == &weir_sink_operator) continue;
        if ((child->op != &weir_table_filter_operator && child->op != &weir_table_map_operator) ||
            !only_last_update_matters(child))
            return false;
    }
    return true;
}

void weir_pieces_open(weir_pieces *pieces, weir_step *step, const weir_folds *folds, size_t part,
                      bool is_final) {
    bool is_used = folds->set_aside && !weir_kv_pool_is_logged(step->context->pool) &&
                   !step->node->table.is_looked_up &&
                   (is_final || only_last_update_matters(step->node));
    assert(!is_used || step->node->state.parts[part].scratch); /* P2 */
    *pieces = (weir_pieces){
        .step = step, .folds = folds, .kv = is_used ? weir_step_part(step, part) : NULL};
    pieces->at = pieces->entry = pieces->joined = pieces->whole = pieces->rest =
        weir_buf_on(step->context->heap);
}

void weir_pieces_close(weir_pieces *pieces) {
    weir_buf *bufs[] = {&pieces->at, &pieces->entry, &pieces->joined, &pieces->whole,
                        &pieces->rest};
    for (size_t i = 0; i < WEIR_COUNT(bufs); i++) weir_buf_release(bufs[i]);
}

/* The records in the pieces have all had their fates, so there is none left to reject. */
static weir_status call(weir_pieces *pieces, weir_fold_fn function, weir_record record,
                        weir_bytes value, weir_buf *aggregate) {
    weir_step *step = pieces->step;
    record.value = value;
    record.old_value = WEIR_NULL;
    weir_status status = weir_step_check(step, function(step->user, &record, aggregate), aggregate);
    if (status != WEIR_FAILED) return status;
    return weir_step_stop(step, status, "%s", weir_buf_message(aggregate));
}

/* ---- Entries ---- */

static weir_bytes piece_key(uint8_t room[PIECE_KEY_SIZE], const head *of, int64_t index) {
    room[0] = PIECE;
    weir_put_i64(room + 1, of->number);
    weir_put_i64(room + 9, index);
    return weir_bytes_of(room, PIECE_KEY_SIZE);
}

/* Leaves the entry's key in `at`. An aggregate that is whole has a count of 0. */
static weir_status find(weir_pieces *pieces, const weir_aggregate_id *id, head *found) {
    weir_bytes entry;
    WEIR_TRY(weir_aggregate_id_pack(&pieces->at, AGGREGATE, id));
    WEIR_TRY(weir_kv_get(pieces->kv, weir_buf_bytes(&pieces->at), &entry));
    *found = (head){0};
    if (entry.data) memcpy(found, entry.data, sizeof *found);
    return WEIR_OK;
}

static weir_status keep(weir_pieces *pieces, const head *kept, weir_record update,
                        weir_bytes value) {
    update.value = value;
    update.old_value = WEIR_NULL;
    weir_buf_reset(&pieces->entry);
    WEIR_TRY(weir_record_pack(&pieces->entry, &update));
    return weir_kv_put(pieces->kv, weir_buf_bytes(&pieces->at), weir_bytes_of(kept, sizeof *kept),
                       weir_buf_bytes(&pieces->entry));
}

/* Stores `*value` as the next piece, and replaces it with what is left. */
static weir_status set_aside(weir_pieces *pieces, head *of, const weir_record *update,
                             weir_bytes *value) {
    uint8_t room[PIECE_KEY_SIZE];
    WEIR_TRY(weir_kv_put(pieces->kv, piece_key(room, of, of->count++), *value, WEIR_NULL));
    of->all_bytes += value->size;
    WEIR_TRY(weir_buf_assign(&pieces->rest, *value));
    WEIR_TRY(call(pieces, pieces->folds->set_aside, *update, WEIR_NULL, &pieces->rest));
    *value = weir_buf_bytes(&pieces->rest);
    return WEIR_OK;
}

static weir_status join(weir_pieces *pieces, const head *of) {
    weir_buf_reset(&pieces->joined);
    if (!weir_buf_reserve(&pieces->joined, of->all_bytes)) return pieces->joined.status;
    for (int64_t index = 0; index < of->count; index++) {
        uint8_t room[PIECE_KEY_SIZE];
        weir_bytes piece;
        WEIR_TRY(weir_kv_get(pieces->kv, piece_key(room, of, index), &piece));
        WEIR_TRY(weir_buf_add(&pieces->joined, piece));
    }
    return WEIR_OK;
}

/* Makes the update's value and old value whole (P1). */
static weir_status gather(weir_pieces *pieces, const head *of, weir_record *update) {
    WEIR_TRY(join(pieces, of));
    if (update->value.data) {
        WEIR_TRY(weir_buf_assign(&pieces->whole, update->value));
        WEIR_TRY(call(pieces, pieces->folds->gather, *update, weir_buf_bytes(&pieces->joined),
                      &pieces->whole));
        update->value = weir_buf_bytes(&pieces->whole);
    }
    assert(of->first_bytes <= pieces->joined.size); /* P1 */
    bool has_old = of->was_sent && pieces->step->node->table.sends_old;
    update->old_value = has_old ? weir_bytes_of(pieces->joined.data, of->first_bytes) : WEIR_NULL;
    return WEIR_OK;
}

/* Deletes the pieces, and the entry whose key is in `at`. */
static weir_status drop(weir_pieces *pieces, const head *of) {
    uint8_t room[PIECE_KEY_SIZE];
    for (int64_t index = 0; index < of->count; index++)
        WEIR_TRY(weir_kv_delete(pieces->kv, piece_key(room, of, index)));
    assert(pieces->count > 0);
    pieces->count--;
    return weir_kv_delete(pieces->kv, weir_buf_bytes(&pieces->at));
}

/* ---- Updates ---- */

weir_status weir_pieces_update(weir_pieces *pieces, const weir_aggregate_id *id,
                               weir_record *update, weir_pieces_outcome *outcome) {
    head of;
    WEIR_TRY(find(pieces, id, &of));
    *outcome = (weir_pieces_outcome){.stored = update->value};
    bool is_due = of.all_bytes > 3 * of.first_bytes + LEAST_GATHERED_BYTES;
    if (of.count && update->value.data && !is_due) {
        of.is_owed = true;
        if (update->value.size > WEIR_PIECE_BYTES)
            WEIR_TRY(set_aside(pieces, &of, update, &outcome->stored));
        return keep(pieces, &of, *update, outcome->stored);
    }
    if (of.count) {
        WEIR_TRY(gather(pieces, &of, update));
        WEIR_TRY(drop(pieces, &of));
    }
    *outcome = (weir_pieces_outcome){.stored = update->value, .sends = true};
    if (update->value.size <= WEIR_PIECE_BYTES) return WEIR_OK;
    of = (head){
        .number = ++pieces->last_number, .first_bytes = update->value.size, .was_sent = true};
    pieces->count++;
    WEIR_TRY(set_aside(pieces, &of, update, &outcome->stored));
    return keep(pieces, &of, *update, outcome->stored);
}

weir_status weir_pieces_has(weir_pieces *pieces, const weir_aggregate_id *id, bool *has) {
    head of;
    WEIR_TRY(find(pieces, id, &of));
    *has = of.count > 0;
    return WEIR_OK;
}

weir_status weir_pieces_read(weir_pieces *pieces, const weir_aggregate_id *id, weir_bytes *value) {
    head of;
    WEIR_TRY(find(pieces, id, &of));
    if (!of.count) return WEIR_OK;
    weir_record row = weir_record_blank(id->time_ms);
    row.key = id->key;
    row.value = *value;
    WEIR_TRY(gather(pieces, &of, &row));
    *value = row.value;
    return WEIR_OK;
}

weir_status weir_pieces_move(weir_pieces *pieces, const weir_aggregate_id *from,
                             const weir_aggregate_id *to, weir_record *delete,
                             weir_pieces_outcome *outcome) {
    head of;
    WEIR_TRY(find(pieces, from, &of));
    *outcome = (weir_pieces_outcome){.sends = of.was_sent};
    if (of.was_sent) WEIR_TRY(gather(pieces, &of, delete));
    of.was_sent = false;
    WEIR_TRY(weir_kv_delete(pieces->kv, weir_buf_bytes(&pieces->at)));
    WEIR_TRY(weir_aggregate_id_pack(&pieces->at, AGGREGATE, to));
    return keep(pieces, &of, *delete, WEIR_NULL); /* the update of `to` comes next */
}

weir_status weir_pieces_release(weir_pieces *pieces, weir_aggregate_id *id, weir_record *update,
                                bool *sends) {
    weir_entry first;
    head of;
    WEIR_TRY(weir_kv_seek(pieces->kv, WEIR_AT_OR_AFTER, WEIR_NULL,
                          weir_bytes_of(&(uint8_t){AGGREGATE}, 1), &first));
    if (first.value.size < sizeof of) return WEIR_CORRUPT;
    memcpy(&of, first.value.data, sizeof of);
    WEIR_TRY(weir_buf_assign(&pieces->at, first.key));
    WEIR_TRY(weir_buf_assign(&pieces->entry, weir_bytes_after(first.value, sizeof of)));
    WEIR_TRY(weir_aggregate_id_unpack(weir_buf_bytes(&pieces->at), id));
    WEIR_TRY(weir_step_unpack(pieces->step, weir_buf_bytes(&pieces->entry), update));
    *sends = of.is_owed;
    WEIR_TRY(gather(pieces, &of, update));
    return drop(pieces, &of);
}
