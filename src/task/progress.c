/* Saves and loads what a step keeps outside its own store: its counters, its clocks and, for an
 * entrance, how far each of its queues has been taken. These lie in the slot's progress store,
 * under the step's name. An entry is a version and then lists of numbers. Each list starts with its
 * length, so that a later release can extend it. */
#include "task/slot_internal.h"

#include "base/error.h"
#include "base/hash.h"
#include "operators/future.h"
#include "operators/lifecycle.h"

enum { VERSION = 1 };
/* A queue's list. Release 0.1 kept a sender's last report in the five fields before USE. */
enum { ID, CURSOR, OFFSET, INDEX, LOADING, USE = 10, HAS_STRAYS, SENT_BELOW, QUEUE_FIELDS };

static void add_numbers(weir_buf *out, const int64_t *numbers, size_t count, int64_t unset) {
    while (count && numbers[count - 1] == unset) count--;
    uint8_t *at = weir_buf_reserve(out, (count + 1) * WEIR_VARINT_MAX);
    if (!at) return;
    at = weir_put_varint(at, count);
    for (size_t i = 0; i < count; i++) at = weir_put_varint(at, weir_zigzag(numbers[i]));
    weir_buf_wrote(out, at);
}

/* Numbers past the stored ones stay as they are. */
static void read_numbers(weir_reader *reader, int64_t *numbers, size_t count) {
    uint64_t stored = weir_read_varint(reader);
    for (uint64_t i = 0; i < stored && !reader->bad; i++) {
        int64_t number = weir_unzigzag(weir_read_varint(reader));
        if (i < count) numbers[i] = number;
    }
}

/* A hop's sender, or a source topic's hash. For strays it is both, the sender counted from 1. */
static int64_t queue_id(const weir_record_queue *queue) {
    if (weir_queue_has_strays(queue))
        return (int64_t)(queue->sender + 1) << 32 | queue_id(queue->router->own);
    if (queue->is_hop) return queue->sender;
    return (uint32_t)weir_hash(weir_bytes_text(queue->input->origin), 0);
}

static void add_queues(weir_slot *slot, const weir_step *step, bool of_strays, weir_buf *out) {
    for (const weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++) {
        if ((input == slot->strays) != of_strays) continue;
        int64_t cursor = weir_input_partition_cursor(input);
        for (size_t i = 0; i < input->queue_count; i++) {
            const weir_record_queue *queue = input->queues[i];
            if (queue->step != step) continue;
            int64_t fields[QUEUE_FIELDS] = {
                [ID] = queue_id(queue),
                [CURSOR] = cursor,
                [OFFSET] = weir_max(queue->offset, queue->is_hop ? 0 : weir_queue_cursor(queue)),
                [INDEX] = queue->is_hop ? queue->index : 0,
                [LOADING] = queue->loading,
                [USE] = queue->use,
                [HAS_STRAYS] = queue->router && weir_router_has_strays(queue->router),
                [SENT_BELOW] = queue->router && !queue->is_hop ? queue->router->sent_below : 0};
            add_numbers(out, fields, QUEUE_FIELDS, 0);
        }
    }
}

static void restore_queue(weir_record_queue *queue, const int64_t *fields) {
    queue->past_use = (weir_queue_use)fields[USE];
    if (queue->past_use == queue->use) queue->loading &= fields[LOADING] != 0;
    /* If someone has moved the group's offset back, the new one holds for every reader. */
    if (!queue->is_hop && fields[CURSOR] > queue->input->fetched) {
        queue->offset = queue->input->fetched;
        return;
    }
    queue->offset = fields[OFFSET];
    queue->index = fields[INDEX];
    if (!queue->is_hop && queue->router) queue->router->sent_below = fields[SENT_BELOW];
}

static weir_status read_queue(weir_slot *slot, const weir_step *step, weir_reader *reader) {
    int64_t fields[QUEUE_FIELDS] = {0};
    read_numbers(reader, fields, QUEUE_FIELDS);
    for (weir_input_partition *input = slot->inputs; input < slot->inputs + slot->input_count;
         input++) {
        for (size_t i = 0; i < input->queue_count; i++) {
            weir_record_queue *queue = input->queues[i];
            if (queue->step != step || queue_id(queue) != fields[ID]) continue;
            restore_queue(queue, fields);
            /* This adds the queues of its strays, whose lists come later. */
            return queue->router && fields[HAS_STRAYS] ? weir_router_expect_strays(queue->router)
                                                       : WEIR_OK;
        }
    }
    return WEIR_OK;
}

static weir_status save_step(weir_slot *slot, const weir_step *step) {
    const weir_counts *counts = &step->counts;
    const weir_task *task = weir_slot_task(slot, step->node);
    weir_buf *out = &slot->scratch;
    int64_t fates[] = {counts->in, counts->passed, counts->absorbed, counts->waiting, counts->out};
    int64_t times[] = {task->context.time_ms, task->floor_ms,
                       weir_max(task->context.reached_ms, WEIR_NO_TIME)};
    if (step->node->traits.is_hidden && !step->state && !step->node->derived.is_entrance)
        return WEIR_OK;
    weir_buf_reset(out);
    weir_buf_add_u8(out, VERSION);
    add_numbers(out, fates, WEIR_COUNT(fates), 0);
    add_numbers(out, counts->reasons, WEIR_REASON_COUNT, 0);
    add_numbers(out, counts->warnings, WEIR_WARNING_COUNT, 0);
    add_numbers(out, counts->clues, WEIR_CLUE_COUNT, 0);
    int64_t saved[WEIR_SAVED_COUNT];
    weir_step_get_saved(step, saved);
    add_numbers(out, saved, WEIR_SAVED_COUNT, -1);
    add_numbers(out, times, step->node->derived.is_entrance ? WEIR_COUNT(times) : 0, WEIR_NO_TIME);
    if (step->node->derived.is_entrance) {
        add_queues(slot, step, false, out);
        add_queues(slot, step, true, out);
    }
    WEIR_TRY(out->status);
    weir_kv *part = weir_state_part(slot->progress, 0);
    weir_bytes name = weir_bytes_text(step->node->name);
    weir_bytes stored;
    WEIR_TRY(weir_kv_get(part, name, &stored));
    if (weir_bytes_equal(stored, weir_buf_bytes(out))) return WEIR_OK;
    return weir_kv_put(part, name, weir_buf_bytes(out), WEIR_NULL);
}

static weir_status load_step(weir_slot *slot, weir_step *step, weir_error **error) {
    weir_counts *counts = &step->counts;
    weir_task *task = weir_slot_task(slot, step->node);
    weir_bytes stored;
    WEIR_TRY(weir_kv_get(weir_state_part(slot->progress, 0), weir_bytes_text(step->node->name),
                         &stored));
    if (!stored.data) return WEIR_OK;
    step->pending.behind_ms = WEIR_NO_TIME; /* a commit may have cut its work short */
    weir_reader reader = weir_reader_of(stored);
    if (weir_read_u8(&reader) != VERSION)
        return weir_fail_at(error, WEIR_INCOMPATIBLE, step->node->name,
                            "its counters were stored by a newer release; upgrade Weir");
    int64_t fates[5] = {0};
    int64_t times[] = {WEIR_NO_TIME, WEIR_NO_TIME, WEIR_NO_TIME};
    read_numbers(&reader, fates, WEIR_COUNT(fates));
    *counts = (weir_counts){fates[0], fates[1], fates[2], fates[3], .out = fates[4]};
    read_numbers(&reader, counts->reasons, WEIR_REASON_COUNT);
    read_numbers(&reader, counts->warnings, WEIR_WARNING_COUNT);
    read_numbers(&reader, counts->clues, WEIR_CLUE_COUNT);
    int64_t saved[WEIR_SAVED_COUNT];
    weir_step_get_saved(step, saved);
    read_numbers(&reader, saved, WEIR_SAVED_COUNT);
    weir_step_set_saved(step, saved);
    read_numbers(&reader, times, WEIR_COUNT(times));
    while (reader.left && !reader.bad) WEIR_TRY(read_queue(slot, step, &reader));
    if (reader.bad)
        return weir_fail_at(error, WEIR_CORRUPT, step->node->name,
                            "its stored counters are damaged; reset the application");
    task->was_frozen |= times[0] > weir_context_max_timestamp(&task->context);
    if (task->was_frozen) return WEIR_OK;
    task->context.time_ms = weir_max(task->context.time_ms, times[0]);
    task->floor_ms = weir_max(task->floor_ms, times[1]);
    int64_t reached_ms = weir_max(times[0], times[2]);
    if (reached_ms >= 0) task->context.reached_ms = weir_max(task->context.reached_ms, reached_ms);
    task->idle_base_ms = weir_max(task->context.time_ms, task->floor_ms);
    return WEIR_OK;
}

weir_status weir_progress_save(weir_slot *slot) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t index = 0; slot->progress && index < graph->node_count; index++)
        if (weir_slot_runs(slot, graph->nodes[index]))
            WEIR_TRY(save_step(slot, slot->steps[index]));
    return WEIR_OK;
}

weir_status weir_progress_load(weir_slot *slot, weir_error **error) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t index = 0; slot->progress && index < graph->node_count; index++)
        if (weir_slot_runs(slot, graph->nodes[index]))
            WEIR_TRY(load_step(slot, slot->steps[index], error));
    return WEIR_OK;
}
