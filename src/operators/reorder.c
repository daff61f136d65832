/* The buffer's entries in the progress state. Every key starts with a hash of the step's name.
 *   'q', position, rank, number     -> the packed record, in chunks. Updates have rank 0, others 1
 *   'r', input, escaped key, number -> for a table's update: its position, its timestamp, and that
 *                                      of the update before it */
#include "operators/reorder.h"

#include "base/hash.h"
#include "operators/chunks.h"
#include "operators/input_frontier.h"
#include "operators/slice.h"

enum { QUEUE = 'q', ROWS = 'r' };
enum { PREFIX_SIZE = 9, PLACE_SIZE = PREFIX_SIZE + 17, ROW_ENTRY_SIZE = 24 };

typedef struct weir_reorder_input {
    int64_t last_ms;   /* the position of its latest record in the buffer */
    int64_t passed_ms; /* the furthest that its frontier has been */
    int64_t latest_ms; /* the `latest_ms` of that frontier */
} input_state;

/* A record's place in the queue. */
typedef struct place {
    int64_t position_ms;
    bool is_update;
    int64_t number;
} place;

static weir_kv *part_of(const weir_reorder *buffer) {
    return buffer->step->context->reordered;
}

static const weir_node *parent_of(const weir_reorder *buffer, size_t input) {
    return buffer->step->node->parents[input];
}

/* ---- Keys ---- */

static uint64_t id_of(const weir_step *step) {
    return weir_hash(weir_bytes_text(step->node->name), 0);
}

static weir_bytes prefix_of(uint8_t room[PREFIX_SIZE], uint64_t id, uint8_t kind) {
    weir_put_i64(room, (int64_t)id);
    room[8] = kind;
    return weir_bytes_of(room, PREFIX_SIZE);
}

/* Flipping the sign bit makes negative positions sort first as bytes. */
static int64_t flip_sign(int64_t number) {
    return (int64_t)((uint64_t)number ^ (uint64_t)INT64_MIN);
}

static weir_status set_key(weir_reorder *buffer, place at) {
    uint8_t room[PREFIX_SIZE];
    weir_buf_assign(&buffer->key, prefix_of(room, buffer->id, QUEUE));
    weir_buf_add_i64(&buffer->key, flip_sign(at.position_ms));
    weir_buf_add_u8(&buffer->key, !at.is_update);
    return weir_buf_add_i64(&buffer->key, at.number);
}

/* Finds the first record at or after `*at`. Its position is WEIR_END_OF_TIME if there is none. */
static weir_status seek(weir_reorder *buffer, place *at) {
    uint8_t room[PREFIX_SIZE];
    weir_entry entry;
    WEIR_TRY(set_key(buffer, *at));
    WEIR_TRY(weir_kv_seek(part_of(buffer), WEIR_AT_OR_AFTER, weir_buf_bytes(&buffer->key),
                          prefix_of(room, buffer->id, QUEUE), &entry));
    *at = (place){.position_ms = WEIR_END_OF_TIME};
    if (!entry.key.data) return WEIR_OK;
    if (entry.key.size != PLACE_SIZE + WEIR_CHUNK_NUMBER_SIZE) return WEIR_CORRUPT;
    const uint8_t *bytes = entry.key.data + PREFIX_SIZE;
    *at = (place){flip_sign(weir_get_i64(bytes)), !bytes[8], weir_get_i64(bytes + 9)};
    return WEIR_OK;
}

/* The record borrows from `copy`. Its key is left in `buffer->key`. */
static weir_status load(weir_reorder *buffer, place at, weir_buf *copy, weir_record *record) {
    WEIR_TRY(set_key(buffer, at));
    WEIR_TRY(weir_chunks_get(part_of(buffer), &buffer->key, copy));
    WEIR_TRY(weir_step_unpack(buffer->step, weir_buf_bytes(copy), record));
    return record->input < buffer->step->node->parent_count ? WEIR_OK : WEIR_CORRUPT;
}

/* ---- Rows as they were (R3) ---- */

static bool is_row_update(const weir_reorder *buffer, const weir_record *record) {
    return parent_of(buffer, record->input)->table.is_looked_up && record->key.data &&
           !(record->flags & WEIR_RECORD_NOT_LATEST);
}

/* Leaves in `row_key` what the entries of that row's waiting updates start with. */
static weir_status set_row_prefix(weir_reorder *buffer, size_t input, const weir_record *at) {
    uint8_t room[PREFIX_SIZE];
    int32_t window = parent_of(buffer, input)->output.windowing.kind;
    weir_buf_assign(&buffer->row_key, prefix_of(room, buffer->id, ROWS));
    weir_buf_add_u8(&buffer->row_key, (uint8_t)input);
    WEIR_TRY(weir_buf_add_escaped(&buffer->row_key, at->key));
    return weir_record_add_window(&buffer->row_key, at, window);
}

static weir_status find_update(weir_reorder *buffer, weir_seek way, weir_entry *entry) {
    WEIR_TRY(
        weir_kv_seek(part_of(buffer), way, WEIR_NULL, weir_buf_bytes(&buffer->row_key), entry));
    return entry->key.data && entry->value.size != ROW_ENTRY_SIZE ? WEIR_CORRUPT : WEIR_OK;
}

static weir_status list_update(weir_reorder *buffer, const weir_record *update, place at) {
    weir_entry before;
    assert(parent_of(buffer, update->input)->table.sends_old); /* R3 */
    WEIR_TRY(set_row_prefix(buffer, update->input, update));
    WEIR_TRY(find_update(buffer, WEIR_AT_OR_BEFORE, &before));
    uint8_t entry[ROW_ENTRY_SIZE];
    weir_put_i64(entry, at.position_ms);
    weir_put_i64(entry + 8, update->timestamp_ms);
    weir_put_i64(entry + 16, before.key.data ? weir_get_i64(before.value.data + 8) : WEIR_NO_TIME);
    WEIR_TRY(weir_buf_add_i64(&buffer->row_key, at.number));
    return weir_kv_put(part_of(buffer), weir_buf_bytes(&buffer->row_key),
                       weir_bytes_of(entry, sizeof entry), WEIR_NULL);
}

static weir_status unlist_update(weir_reorder *buffer, const weir_record *update, place at) {
    WEIR_TRY(set_row_prefix(buffer, update->input, update));
    WEIR_TRY(weir_buf_add_i64(&buffer->row_key, at.number));
    return weir_kv_delete(part_of(buffer), weir_buf_bytes(&buffer->row_key));
}

/* Whether the next waiting update of that row has this position. */
static weir_status has_update_at(weir_reorder *buffer, const weir_record *row, int64_t position_ms,
                                 bool *has) {
    weir_entry next;
    WEIR_TRY(set_row_prefix(buffer, row->input, row));
    WEIR_TRY(find_update(buffer, WEIR_AT_OR_AFTER, &next));
    *has = next.key.data && weir_get_i64(next.value.data) == position_ms;
    return WEIR_OK;
}

weir_status weir_reorder_lookup(weir_reorder *buffer, size_t input, const weir_record *at,
                                int64_t as_of_ms, weir_row *row) {
    weir_step *table = weir_step_parent(buffer->step, input);
    weir_entry first = {0};
    /* A versioned table knows what a row was at any time. */
    if (buffer->count && at->key.data &&
        (!table->node->output.is_versioned || as_of_ms == WEIR_END_OF_TIME)) {
        WEIR_TRY(set_row_prefix(buffer, input, at));
        WEIR_TRY(find_update(buffer, WEIR_AT_OR_AFTER, &first));
    }
    if (!first.key.data) return table->node->op->lookup(table, at, as_of_ms, row);
    place waiting = {weir_get_i64(first.value.data), true,
                     weir_get_i64(first.key.data + first.key.size - 8)};
    int64_t written_ms = weir_get_i64(first.value.data + 16);
    weir_record update;
    WEIR_TRY(load(buffer, waiting, &buffer->old_record, &update));
    *row = (weir_row){.value = update.old_value, .timestamp_ms = written_ms};
    return WEIR_OK;
}

/* ---- Whose turn it is ---- */

/* A table's update waits for the held results that belong before it. That is soon over while the
 * input is in order. But when old events are replayed against a table of today, new records keep
 * coming behind their own frontier. Then some earlier result is always held, and the update would
 * wait for ever. This notices such records, and lets the updates up to that frontier go. */
static void watch_input(weir_reorder *buffer, input_state *input, const weir_frontier *frontier) {
    if (frontier->latest_ms > input->latest_ms &&
        frontier->latest_ms < weir_time_sub(input->passed_ms, 1))
        buffer->overdue_ms = weir_max(buffer->overdue_ms, input->passed_ms);
    input->latest_ms = weir_max(input->latest_ms, frontier->latest_ms);
    input->passed_ms = weir_max(input->passed_ms, frontier->position_ms);
}

/* Whether no input can still bring a record that belongs before one at this position. */
static bool may_go(weir_reorder *buffer, int64_t position_ms, bool is_update) {
    const weir_node *node = buffer->step->node;
    bool is_free = true;
    for (size_t i = 0; node->order.waits_for_inputs && i < node->parent_count; i++) {
        weir_frontier frontier = weir_input_frontier(buffer->step, i);
        watch_input(buffer, &buffer->inputs[i], &frontier);
        if (is_update && position_ms <= buffer->overdue_ms) frontier.due_ms = WEIR_END_OF_TIME;
        int64_t earliest_ms = weir_frontier_earliest(&frontier);
        bool goes_first =
            node->parents[i]->output.is_table && (!is_update || node->order.awaits_last_update);
        is_free &= goes_first && earliest_ms != WEIR_END_OF_TIME ? position_ms < earliest_ms
                                                                 : position_ms <= earliest_ms;
    }
    return is_free;
}

bool weir_reorder_is_ready(weir_reorder *buffer) {
    return buffer->count && may_go(buffer, buffer->first_ms, buffer->first_is_update);
}

/* Limits a position that the buffer wants to ask for to what the input has reached. A result that
 * was sent before it fell due has a later one, and no source could promise to be past that. Returns
 * INT64_MIN if no record would be freed. */
static int64_t reached(const weir_reorder *buffer, int64_t last_ms) {
    int64_t position_ms = weir_min(last_ms, buffer->step->context->reached_ms);
    return buffer->count && position_ms >= buffer->first_ms ? position_ms : INT64_MIN;
}

int64_t weir_reorder_awaited(const weir_reorder *buffer) {
    int64_t position_ms = reached(buffer, buffer->last_ms);
    const weir_step *step = buffer->step;
    for (size_t i = 0; position_ms != INT64_MIN && i < step->node->parent_count; i++)
        if (weir_input_frontier(step, i).position_ms <= position_ms) return position_ms;
    return INT64_MIN;
}

int64_t weir_reorder_demanded(const weir_reorder *buffer) {
    return buffer->step->node->order.follows_held_results ? reached(buffer, buffer->last_cause_ms)
                                                          : INT64_MIN;
}

static void update_frontier(weir_reorder *buffer) {
    const weir_node *node = buffer->step->node;
    weir_frontier *frontier = &buffer->step->pending.buffered;
    *frontier = WEIR_FINAL_FRONTIER;
    if (!buffer->count) return;
    /* Behind a step that holds results, the buffer's records may have to wait until more input
     * comes. A merge downstream must not stall for that long, so they count as held results
     * themselves. */
    *(node->order.follows_held_results ? &frontier->due_ms : &frontier->position_ms) =
        buffer->first_ms;
    frontier->clock_ms =
        weir_max(weir_time_sub(buffer->first_ms, node->order.delay_ms), WEIR_NO_TIME);
    frontier->is_idle =
        weir_reorder_awaited(buffer) == INT64_MIN && weir_reorder_demanded(buffer) == INT64_MIN;
}

/* ---- Records ---- */

static bool is_counted(const weir_reorder *buffer, const weir_record *record) {
    return !(record->input && buffer->step->node->traits.hides_right);
}

static void note_record(weir_reorder *buffer, const weir_record *record, place at) {
    if (at.position_ms < buffer->first_ms || !buffer->count) {
        buffer->first_ms = at.position_ms;
        buffer->first_is_update = at.is_update;
    } else if (at.position_ms == buffer->first_ms) {
        buffer->first_is_update |= at.is_update;
    }
    buffer->count++;
    buffer->waiting += is_counted(buffer, record);
    buffer->next_number = weir_max(buffer->next_number, at.number + 1);
    buffer->last_ms = weir_max(buffer->last_ms, at.position_ms);
    if (record->input < weir_cause_count(buffer->step->node))
        buffer->last_cause_ms = weir_max(buffer->last_cause_ms, at.position_ms);
    input_state *input = &buffer->inputs[record->input];
    input->last_ms = weir_max(input->last_ms, at.position_ms);
}

static weir_status enqueue(weir_reorder *buffer, const weir_record *record, place at) {
    weir_step *step = buffer->step;
    assert(parent_of(buffer, record->input)->order.is_unsorted ||
           at.position_ms >= buffer->inputs[record->input].last_ms); /* R2 */
    weir_buf_reset(&buffer->record);
    WEIR_TRY(weir_record_pack(&buffer->record, record));
    WEIR_TRY(set_key(buffer, at));
    WEIR_TRY(weir_chunks_put(part_of(buffer), &buffer->key, weir_buf_bytes(&buffer->record)));
    if (step->node->order.waits_for_inputs && is_row_update(buffer, record))
        WEIR_TRY(list_update(buffer, record, at));
    note_record(buffer, record, at);
    update_frontier(buffer);
    if (is_counted(buffer, record)) return weir_step_wait(step, record);
    step->counts.in--;
    return WEIR_OK;
}

/* Work that the step has put off comes before any further record. */
static bool is_busy(const weir_step *step) {
    return step->context->slice.unfinished || step->pending.owed_ms != WEIR_END_OF_TIME;
}

static weir_status process(weir_step *step, weir_record *record) {
    weir_reorder *buffer = step->reorder;
    const weir_node *parent = parent_of(buffer, record->input);
    place at = {step->context->position_ms, parent->output.is_table, buffer->next_number};
    if (!parent->order.is_unsorted) /* R2 */
        at.position_ms = weir_max(at.position_ms, buffer->inputs[record->input].last_ms);
    bool is_first = !buffer->count || at.position_ms < buffer->first_ms ||
                    (at.position_ms == buffer->first_ms && at.is_update > buffer->first_is_update);
    bool must_wait = is_busy(step) || (step->node->order.precedes_table && !at.is_update);
    if (is_first && !must_wait && may_go(buffer, at.position_ms, at.is_update))
        return step->node->op->process(step, record);
    return enqueue(buffer, record, at);
}

static void forget_positions(weir_reorder *buffer) {
    buffer->first_ms = WEIR_END_OF_TIME;
    buffer->last_ms = buffer->last_cause_ms = INT64_MIN;
    for (size_t i = 0; i < buffer->step->node->parent_count; i++)
        buffer->inputs[i].last_ms = INT64_MIN;
}

/* The frontier stays at the record until the step has dealt with it. */
static weir_status release_first(weir_reorder *buffer, place *at) {
    weir_step *step = buffer->step;
    weir_record record;
    assert(at->position_ms == buffer->first_ms); /* R1 */
    WEIR_TRY(load(buffer, *at, &buffer->record, &record));
    WEIR_TRY(weir_chunks_delete(part_of(buffer), &buffer->key));
    if (is_row_update(buffer, &record)) WEIR_TRY(unlist_update(buffer, &record, *at));
    if (is_counted(buffer, &record)) {
        assert(buffer->waiting > 0); /* R4 */
        buffer->waiting--;
        weir_step_end_wait(step);
    } else {
        step->counts.in++;
    }
    step->context->position_ms = at->position_ms;
    step->warned = false;
    bool is_superseded = false;
    if (step->node->order.awaits_last_update && is_row_update(buffer, &record))
        WEIR_TRY(has_update_at(buffer, &record, at->position_ms, &is_superseded)); /* R6 */
    WEIR_TRY(is_superseded ? weir_step_absorb(step, &record)
                           : step->node->op->process(step, &record));
    if (--buffer->count) WEIR_TRY(seek(buffer, at));
    buffer->first_ms = at->position_ms;
    buffer->first_is_update = at->is_update;
    if (!buffer->count) forget_positions(buffer);
    update_frontier(buffer);
    return WEIR_OK;
}

weir_status weir_reorder_release(weir_reorder *buffer) {
    weir_task_context *context = buffer->step->context;
    int64_t cause_ms = context->position_ms;
    place at = {.position_ms = buffer->first_ms, .is_update = true};
    if (weir_reorder_is_ready(buffer)) WEIR_TRY(seek(buffer, &at));
    while (!is_busy(buffer->step) && weir_reorder_is_ready(buffer) &&
           weir_step_may_continue(buffer->step))
        WEIR_TRY(release_first(buffer, &at));
    context->position_ms = cause_ms;
    update_frontier(buffer);
    return WEIR_OK;
}

/* ---- Life ---- */

weir_status weir_reorder_has_records(const weir_step *step, bool *has_records) {
    uint8_t room[PREFIX_SIZE];
    weir_entry entry;
    WEIR_TRY(weir_kv_seek(step->context->reordered, WEIR_AT_OR_AFTER, WEIR_NULL,
                          prefix_of(room, id_of(step), QUEUE), &entry));
    *has_records = entry.key.data != NULL;
    return WEIR_OK;
}

weir_status weir_reorder_open(weir_reorder *buffer, weir_step *step) {
    weir_heap *heap = step->context->heap;
    size_t input_count = step->node->parent_count;
    *buffer = (weir_reorder){.step = step, .id = id_of(step), .overdue_ms = INT64_MIN};
    buffer->key = buffer->row_key = buffer->record = buffer->old_record = weir_buf_on(heap);
    step->reorder = buffer;
    step->process = process;
    buffer->inputs = weir_heap_zalloc(heap, input_count * sizeof(input_state));
    if (!buffer->inputs) return WEIR_NO_MEMORY;
    forget_positions(buffer);
    for (place at = {INT64_MIN, true, 0};; at.number++) {
        weir_record record;
        WEIR_TRY(seek(buffer, &at));
        if (at.position_ms == WEIR_END_OF_TIME) break;
        WEIR_TRY(load(buffer, at, &buffer->record, &record));
        note_record(buffer, &record, at);
        WEIR_TRY(weir_step_make_room(step));
    }
    update_frontier(buffer);
    return WEIR_OK;
}

void weir_reorder_close(weir_reorder *buffer) {
    weir_step *step = buffer->step;
    weir_heap_free(step->context->heap, buffer->inputs,
                   buffer->inputs ? step->node->parent_count * sizeof(input_state) : 0);
    weir_buf *bufs[] = {&buffer->key, &buffer->row_key, &buffer->record, &buffer->old_record};
    for (size_t i = 0; i < WEIR_COUNT(bufs); i++) weir_buf_release(bufs[i]);
}
