/* The progress state: an entry for each step, under its name. It has a version, then lists of
 * numbers, each led by its length so that a later release can extend it. */
#include "runtime/slot_parts.h"

#include "base/error.h"
#include "base/hash.h"
#include "operators/future.h"
#include "operators/lifecycle.h"
#include "runtime/notes.h"

enum { VERSION = 1 };
/* A lane's list. Release 0.1 kept a sender's last report in the five fields before USE. */
enum { ID, CURSOR, OFFSET, INDEX, LOADING, USE = 10, HAS_STRAYS, SENT_BELOW, LANE_FIELDS };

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
static int64_t lane_id(const weir_lane *lane) {
    if (weir_lane_has_strays(lane))
        return (int64_t)(lane->sender + 1) << 32 | lane_id(lane->router->own);
    if (lane->is_hop) return lane->sender;
    return (uint32_t)weir_hash(weir_bytes_text(lane->inlet->origin), 0);
}

static void add_lanes(weir_slot *slot, const weir_step *step, bool of_strays, weir_buf *out) {
    for (const weir_inlet *inlet = slot->inlets; inlet < slot->inlets + slot->input_count;
         inlet++) {
        if ((inlet == slot->strays) != of_strays) continue;
        int64_t cursor = weir_inlet_cursor(inlet);
        for (size_t i = 0; i < inlet->lane_count; i++) {
            const weir_lane *lane = inlet->lanes[i];
            if (lane->step != step) continue;
            int64_t fields[LANE_FIELDS] = {
                [ID] = lane_id(lane),
                [CURSOR] = cursor,
                [OFFSET] = weir_max(lane->offset, lane->is_hop ? 0 : weir_lane_cursor(lane)),
                [INDEX] = lane->is_hop ? lane->index : 0,
                [LOADING] = lane->loading,
                [USE] = lane->use,
                [HAS_STRAYS] = lane->router && weir_router_has_strays(lane->router),
                [SENT_BELOW] = lane->router && !lane->is_hop ? lane->router->sent_below : 0};
            add_numbers(out, fields, LANE_FIELDS, 0);
        }
    }
}

static void restore_lane(weir_lane *lane, const int64_t *fields) {
    lane->past_use = (weir_lane_use)fields[USE];
    if (lane->past_use == lane->use) lane->loading &= fields[LOADING] != 0;
    /* If someone has moved the group's offset back, the new one holds for every reader. */
    if (!lane->is_hop && fields[CURSOR] > lane->inlet->fetched) {
        lane->offset = lane->inlet->fetched;
        return;
    }
    lane->offset = fields[OFFSET];
    lane->index = fields[INDEX];
    if (!lane->is_hop && lane->router) lane->router->sent_below = fields[SENT_BELOW];
}

static weir_status read_lane(weir_slot *slot, const weir_step *step, weir_reader *reader) {
    int64_t fields[LANE_FIELDS] = {0};
    read_numbers(reader, fields, LANE_FIELDS);
    for (weir_inlet *inlet = slot->inlets; inlet < slot->inlets + slot->input_count; inlet++) {
        for (size_t i = 0; i < inlet->lane_count; i++) {
            weir_lane *lane = inlet->lanes[i];
            if (lane->step != step || lane_id(lane) != fields[ID]) continue;
            restore_lane(lane, fields);
            /* This adds the lanes of its strays, whose lists come later. */
            return lane->router && fields[HAS_STRAYS] ? weir_router_expect_strays(lane->router)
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
        add_lanes(slot, step, false, out);
        add_lanes(slot, step, true, out);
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
    while (reader.left && !reader.bad) WEIR_TRY(read_lane(slot, step, &reader));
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
    if (!slot->progress || slot->setup.in_driver) return WEIR_OK;
    return weir_slot_save_notes(slot);
}

weir_status weir_progress_load(weir_slot *slot, weir_error **error) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t index = 0; slot->progress && index < graph->node_count; index++)
        if (weir_slot_runs(slot, graph->nodes[index]))
            WEIR_TRY(load_step(slot, slot->steps[index], error));
    return WEIR_OK;
}
