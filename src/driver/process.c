/* Moves records through a driver. A hop sends the same blocks as on Kafka, but here a block is sent
 * after every record, and all hops are emptied before the next input record is read. So each
 * record's effects are complete before the next one's begin, unless a test asks for hops to be
 * delayed. */
#include "driver/driver.h"

#include "base/error.h"
#include "base/hash.h"
#include "operators/reorder.h"
#include "task/slot_frontiers.h"

enum { OUTPUT_BATCH = 256 };

#define EACH_STEP(step, driver)                                                                    \
    for (size_t node_ = 0; node_ < (driver)->layout->graph->node_count; node_++)                   \
        for (int32_t slot_ = 0; slot_ < (driver)->layout->slot_count; slot_++)                     \
            for (weir_step * (step) = (driver)->slots[slot_]->steps[node_];                        \
                 (step) && !(step)->node->is_global; (step) = NULL)

weir_driver_topic *weir_driver_find_topic(const weir_driver *driver, const char *name) {
    for (size_t i = 0; i < driver->topic_count; i++)
        if (strcmp(driver->topics[i]->topic->name, name) == 0) return driver->topics[i];
    return NULL;
}

static weir_task *task_of(const weir_step *step) {
    return weir_slot_task(step->context->events.host, step->node);
}

static size_t input_of(const weir_slot *slot, const weir_topic *topic) {
    size_t index = 0;
    while (slot->input_specs[index].topic != topic) index++;
    return index;
}

static void list_queue(weir_driver *driver, weir_record_queue *queue) {
    weir_entrance_update(queue->entrance);
    if (queue->is_listed) return;
    queue->is_listed = true;
    driver->busy[driver->busy_count++] = queue;
}

static weir_status deliver(weir_driver *driver, weir_message message, weir_error **error) {
    weir_slot *slot = driver->slots[message.partition];
    size_t index = input_of(slot, message.topic);
    WEIR_TRY(weir_slot_accept(slot, index, &message, 1, driver->wall_ms, error));
    const weir_input_partition *input = &slot->inputs[index];
    for (size_t i = 0; i < input->queue_count; i++)
        if (input->queues[i]->queued_below == message.offset + 1)
            list_queue(driver, input->queues[i]);
    return WEIR_OK;
}

/* Hands a hop's frontier to its receivers. A queue without records is listed too if `may_free`,
 * since the frontier may have freed a clock or a record. */
static void report(weir_driver *driver, weir_hop_step *hop, bool may_free) {
    weir_frontier frontier = weir_hop_frontier(hop);
    if (weir_frontier_equals(&frontier, &hop->writer.reported)) return;
    hop->writer.reported = frontier;
    for (int32_t partition = 0; partition < hop->step.topic->partition_count; partition++) {
        weir_slot *slot = driver->slots[partition];
        const weir_input_partition *input = &slot->inputs[input_of(slot, hop->step.topic)];
        weir_record_queue *queue = input->queues[hop->step.context->partition];
        queue->frontier = frontier;
        if (may_free)
            list_queue(driver, queue);
        else
            weir_entrance_update(queue->entrance);
    }
}

/* Says that no source has a record to come before that position. Only reorder buffers care. */
static void move_sources(weir_driver *driver, int64_t position_ms, bool may_free) {
    if (!driver->layout->graph->has_reorder_buffers) return;
    EACH_STEP (step, driver) {
        if (step->node->op == &weir_source_operator) step->frontier.position_ms = position_ms;
        if (step->node->op == &weir_hop_operator) report(driver, (weir_hop_step *)step, may_free);
    }
}

weir_status weir_driver_deliver_outputs(weir_driver *driver) {
    const weir_record *batch[OUTPUT_BATCH];
    while (driver->options.on_output && weir_output_queue_count(&driver->outputs)) {
        size_t count = weir_output_queue_take(&driver->outputs, batch, OUTPUT_BATCH);
        weir_status status = driver->options.on_output(driver->options.user, batch, count);
        if (status != WEIR_OK)
            return weir_fail(&driver->error, status < 0 ? status : WEIR_FAILED,
                             "the output callback stopped the run: %s", weir_status_name(status));
    }
    return WEIR_OK;
}

weir_status weir_driver_send(void *self, const weir_message *messages, size_t count,
                             weir_error **error) {
    weir_driver *driver = self;
    for (const weir_message *message = messages; message < messages + count; message++) {
        weir_driver_topic *driver_topic = driver->topics[message->topic->index];
        int64_t offset = driver_topic->next_offsets[message->partition]++;
        if (message->topic->role == WEIR_ROLE_HOP) {
            weir_message block = *message;
            block.offset = offset;
            WEIR_TRY(deliver(driver, block, error));
            continue;
        }
        if (driver_topic->reader_count)
            WEIR_TRY(weir_output_queue_add(&driver->loopback, message, offset));
        WEIR_TRY(weir_output_queue_add(&driver->outputs, message, offset));
        if (weir_output_queue_count(&driver->outputs) < OUTPUT_BATCH) continue;
        if (weir_driver_deliver_outputs(driver) != WEIR_OK)
            return weir_error_copy(error, driver->error);
    }
    return WEIR_OK;
}

static weir_status relieve(weir_driver *driver) {
    return weir_kv_pool_is_pressed(driver->pool) ? weir_kv_pool_maintain(driver->pool) : WEIR_OK;
}

/* After each call into a task: sends what its hops have gathered, with their frontiers, and makes
 * room in memory if it is short. */
static weir_status follow_up(weir_driver *driver, weir_task *task, weir_status status) {
    if (status == WEIR_OK && task->hop_count) status = weir_task_seal(task);
    for (size_t i = 0; status == WEIR_OK && i < task->hop_count; i++)
        report(driver, task->hops[i], true);
    if (status == WEIR_OK) status = relieve(driver);
    driver->wants_commit |= task->context.wants_commit;
    return status == WEIR_OK ? status : weir_task_fail(task, status, &driver->error);
}

static weir_status finish_work(weir_driver *driver, weir_task *task, weir_status status) {
    WEIR_TRY(follow_up(driver, task, status));
    while (task->context.slice.unfinished)
        WEIR_TRY(follow_up(driver, task, weir_task_advance(task)));
    return WEIR_OK;
}

/* Chooses the queue whose next record has the smallest timestamp, as Kafka Streams' test driver
 * does. */
static size_t earliest(const weir_driver *driver) {
    size_t best = 0;
    for (size_t i = 0; i < driver->busy_count; i++) {
        const weir_record_queue *queue = driver->busy[i];
        const weir_record_queue *other = driver->busy[best];
        if (!queue->has_head || ((const weir_hop_config *)queue->step->node->config)->mirrors)
            return i;
        int64_t lead_ms = other->head.record.timestamp_ms - queue->head.record.timestamp_ms;
        if (lead_ms > 0 || (lead_ms == 0 && queue->feeds_table > other->feeds_table)) best = i;
    }
    return best;
}

static weir_status run_queue(weir_driver *driver, size_t index) {
    weir_record_queue *queue = driver->busy[index];
    weir_task *task = queue->task;
    weir_status status = queue->has_head ? weir_task_take(task, queue) : weir_task_advance(task);
    if (!queue->has_head) {
        queue->is_listed = false;
        memmove((void *)&driver->busy[index], (void *)&driver->busy[index + 1],
                (--driver->busy_count - index) * sizeof(weir_record_queue *));
    }
    return finish_work(driver, task, status);
}

static weir_status drain(weir_driver *driver) {
    while (driver->busy_count) {
        size_t index = 0;
        if (driver->options.hop_delay_seed) {
            uint64_t choice = weir_random_next(&driver->random);
            if (driver->delays && choice % 3 == 0) break;
            index = (size_t)(choice >> 8) % driver->busy_count;
        } else if (driver->busy_count > 1) {
            index = earliest(driver);
        }
        WEIR_TRY(run_queue(driver, index));
    }
    return WEIR_OK;
}

static bool has_reordered_records(const weir_driver *driver) {
    for (int32_t i = 0;
         driver->layout->graph->has_reorder_buffers && i < driver->layout->slot_count; i++)
        WEIR_EACH_TASK (task, driver->slots[i])
            for (size_t r = 0; r < task->reorder_count; r++)
                if (task->reorders[r]->count) return true;
    return false;
}

/* The input is read to its end for now, so records that wait for anything up to there can go on. */
static weir_status release_reordered(weir_driver *driver) {
    const weir_layout *layout = driver->layout;
    for (bool has_moved = true; has_moved && has_reordered_records(driver);) {
        move_sources(driver, weir_time_add(driver->reached_ms, 1), true);
        WEIR_TRY(drain(driver));
        weir_requests_clear(&driver->requests, layout->graph);
        for (int32_t i = 0; i < layout->slot_count; i++)
            weir_slot_add_requests(driver->slots[i], &driver->requests);
        weir_requests_spread(&driver->requests, layout->graph);
        for (int32_t i = 0; i < layout->slot_count; i++)
            WEIR_EACH_TASK (task, driver->slots[i]) task->changed = false;
        for (int32_t i = 0; i < layout->slot_count; i++)
            WEIR_EACH_TASK (task, driver->slots[i])
                if (task->reorder_count)
                    WEIR_TRY(finish_work(driver, task, weir_task_advance(task)));
        WEIR_TRY(drain(driver));
        has_moved = false;
        for (int32_t i = 0; i < layout->slot_count; i++)
            WEIR_EACH_TASK (task, driver->slots[i]) has_moved |= task->changed;
    }
    if (layout->graph->has_reorder_buffers) weir_requests_clear(&driver->requests, layout->graph);
    return WEIR_OK;
}

static weir_status admit(weir_driver *driver, const weir_driver_topic *driver_topic,
                         const weir_node *source, const weir_record *raw, int32_t reason,
                         const char *detail) {
    int32_t count = driver_topic->topic->partition_count;
    weir_slot *slot =
        source->is_global ? driver->globals : driver->slots[count > 1 ? raw->partition : 0];

    weir_arrival arrival;
    weir_status status = WEIR_OK;
    if (reason < 0)
        status = weir_source_decode(slot->steps[source->index], raw, count, &arrival);
    else
        arrival = (weir_arrival){.record = *raw, .reason = reason, .detail = detail, .home = -1};
    arrival.is_stray = arrival.home >= 0 && arrival.home != raw->partition;
    if (arrival.is_stray) slot = driver->slots[arrival.home];
    weir_task *task = weir_slot_task(slot, source);
    weir_step *step = slot->steps[source->index];
    if (status == WEIR_OK && driver->layout->graph->has_reorder_buffers && !source->is_global) {
        bool is_loaded_first = ((const weir_source_config *)source->config)->load_first;
        int64_t position_ms = weir_arrival_position(&arrival, is_loaded_first);
        driver->reached_ms = weir_max(driver->reached_ms, position_ms);
        step->frontier.latest_ms = weir_max(step->frontier.latest_ms, position_ms);
        move_sources(driver, position_ms, false);
    }
    if (status == WEIR_OK) status = weir_task_admit(task, step, &arrival);
    while (status == WEIR_SKIP) {
        WEIR_TRY(finish_work(driver, task, WEIR_OK));
        status = weir_task_admit(task, step, &arrival);
    }
    WEIR_TRY(finish_work(driver, task, status));
    WEIR_TRY(drain(driver));
    return release_reordered(driver);
}

/* Feeds sources the outputs that were written to their topics. */
static weir_status process_loopback(weir_driver *driver) {
    weir_status status = WEIR_OK;
    while (status == WEIR_OK && weir_output_queue_count(&driver->loopback)) {
        weir_output_queue round = driver->loopback; /* reading these may write more */
        driver->loopback = (weir_output_queue){0};
        const weir_record *output;
        while (status == WEIR_OK && weir_output_queue_take(&round, &output, 1)) {
            const weir_driver_topic *driver_topic = weir_driver_find_topic(driver, output->topic);
            weir_record raw = *output;
            raw.topic = driver_topic->origin;
            raw.flags = 0;
            raw.window_start_ms = raw.window_end_ms = 0;
            for (size_t i = 0; status == WEIR_OK && i < driver_topic->reader_count; i++)
                status = admit(driver, driver_topic, driver_topic->readers[i], &raw, -1, NULL);
        }
        if (driver->loopback.records.capacity == 0) {
            driver->loopback = round; /* keeps its memory */
        } else {
            weir_output_queue_release(&round);
        }
    }
    return status;
}

static weir_status settle(weir_driver *driver, weir_task *task, weir_status status) {
    WEIR_TRY(finish_work(driver, task, status));
    WEIR_TRY(drain(driver));
    WEIR_TRY(release_reordered(driver));
    return process_loopback(driver);
}

static int32_t choose_partition(const weir_driver_topic *driver_topic, const weir_record *record) {
    int32_t count = driver_topic->topic->partition_count;
    if (record->partition >= 0) return record->partition;
    if (count == 1) return 0;
    const weir_node *source = driver_topic->readers[0];
    weir_record keyed = *record;
    if (source->output.windowing.kind != WEIR_WINDOW_NONE && !(record->flags & WEIR_RECORD_DECODED))
        weir_record_take_window(&keyed, source->output.windowing.kind, 0);
    int32_t chosen = keyed.key.data ? weir_place(&source->output.placement, keyed.key, count) : -1;
    if (chosen >= 0 && chosen < count) return chosen;
    /* Nothing says where it goes, so the partitions take turns. */
    int64_t total = 0;
    for (int32_t i = 0; i < count; i++) total += driver_topic->next_offsets[i];
    return (int32_t)(total % count);
}

weir_status weir_driver_process(weir_driver *driver, const weir_driver_topic *driver_topic,
                                const weir_record *record, int32_t reason, const char *detail) {
    int32_t count = driver_topic->topic->partition_count;
    weir_record raw = *record;
    raw.struct_size = sizeof raw;
    raw.old_value = WEIR_NULL;
    raw.input = 0;
    raw.topic = driver_topic->origin;
    raw.partition = choose_partition(driver_topic, record);
    int64_t *next_offset = &driver_topic->next_offsets[count > 1 ? raw.partition : 0];
    if (raw.offset < 0) raw.offset = *next_offset;
    *next_offset = weir_time_add(raw.offset, 1);
    driver->delays = true;
    for (size_t i = 0; i < driver_topic->reader_count; i++)
        WEIR_TRY(admit(driver, driver_topic, driver_topic->readers[i], &raw, reason, detail));
    if (weir_output_queue_count(&driver->loopback)) WEIR_TRY(process_loopback(driver));
    return driver->wants_commit ? weir_driver_flush(driver) : WEIR_OK;
}

/* Steps go parents first, across hops too, so that none closes before it has all its input. */
weir_status weir_driver_advance_steps(weir_driver *driver, bool to_the_end) {
    driver->delays = false;
    WEIR_TRY(drain(driver));
    EACH_STEP (step, driver) {
        step->context->wall_ms = driver->wall_ms;
        step->context->wake_ms = WEIR_END_OF_TIME;
        int64_t floor_ms = weir_task_idle_floor(task_of(step), driver->wall_ms);
        if (floor_ms >= 0)
            step->context->reached_ms = weir_max(step->context->reached_ms, floor_ms);
        driver->reached_ms = weir_max(driver->reached_ms, step->context->reached_ms);
    }
    if (to_the_end) driver->reached_ms = WEIR_END_OF_TIME;
    move_sources(driver, weir_time_add(driver->reached_ms, 1), true);
    for (int32_t stage = 0; driver->globals && stage < driver->layout->graph->stage_count; stage++)
        driver->globals->tasks[stage].context.wall_ms = driver->wall_ms;
    EACH_STEP (step, driver) {
        weir_task *task = task_of(step);
        const weir_operator *op = step->node->op;
        int64_t floor_ms =
            to_the_end ? WEIR_END_OF_TIME : weir_task_idle_floor(task, driver->wall_ms);
        if (op->advance || step->reorder)
            WEIR_TRY(settle(driver, task, weir_task_advance_step(task, step, floor_ms)));
        if (op->flush && to_the_end)
            WEIR_TRY(settle(driver, task, weir_task_flush_step(task, step)));
        if (op == &weir_hop_operator) WEIR_TRY(settle(driver, task, WEIR_OK));
    }
    EACH_STEP (step, driver)
        task_of(step)->floor_ms = weir_task_idle_floor(task_of(step), driver->wall_ms);
    return WEIR_OK;
}

weir_status weir_driver_flush(weir_driver *driver) {
    driver->delays = false;
    WEIR_TRY(drain(driver));
    WEIR_TRY(release_reordered(driver));
    WEIR_TRY(process_loopback(driver));
    EACH_STEP (step, driver) {
        if (step->node->op->flush)
            WEIR_TRY(settle(driver, task_of(step), weir_task_flush_step(task_of(step), step)));
    }
    EACH_STEP (step, driver) step->context->wants_commit = false;
    driver->wants_commit = false;
    return WEIR_OK;
}

/* A worker's slot knows nothing of its senders until it hears their frontiers. A driver hands each
 * record to its source itself, and so knows at the start that nothing is on its way. */
weir_status weir_driver_start_slot(weir_driver *driver, weir_slot *slot, weir_error **error) {
    WEIR_TRY(weir_slot_start(slot, NULL, driver->wall_ms, error));
    for (size_t i = 0; i < slot->input_count; i++)
        for (size_t q = 0; q < slot->inputs[i].queue_count; q++)
            slot->inputs[i].queues[q]->frontier = WEIR_FINAL_FRONTIER;
    WEIR_EACH_TASK (task, slot) {
        weir_task_update_frontiers(task);
        for (size_t i = 0; i < task->entrance_count; i++)
            task->entrances[i]->step->frontier = WEIR_FINAL_FRONTIER;
    }
    return WEIR_OK;
}

weir_status weir_driver_start_slots(weir_driver *driver) {
    for (int32_t i = 0; i < driver->layout->slot_count; i++)
        WEIR_TRY(weir_driver_start_slot(driver, driver->slots[i], &driver->error));
    return weir_driver_advance_steps(driver, false);
}

/* A stopped slot keeps its states, but one without a changelog would not outlive a restart. */
static weir_status empty_unlogged_states(weir_slot *slot) {
    const weir_graph *graph = slot->setup.layout->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        weir_state **state = &slot->node_states[index];
        if (!*state || node->derived.is_logged) continue;
        weir_state_close(*state);
        *state = NULL;
        WEIR_TRY(weir_state_open(slot->setup.pool, &node->state, slot->number, state));
    }
    return WEIR_OK;
}

weir_status weir_driver_reopen(weir_driver *driver) {
    WEIR_TRY(weir_driver_flush(driver));
    for (int32_t i = 0; i < driver->layout->slot_count; i++)
        WEIR_TRY(weir_slot_prepare(driver->slots[i], driver->wall_ms, &driver->error));
    for (int32_t i = 0; i < driver->layout->slot_count; i++) weir_slot_stop(driver->slots[i]);
    driver->busy_count = 0;
    for (int32_t i = 0; i < driver->layout->slot_count; i++)
        WEIR_TRY(empty_unlogged_states(driver->slots[i]));
    return weir_driver_start_slots(driver);
}
