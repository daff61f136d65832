/* Sets a driver up, by laying out its topics and making the tasks of every partition, and checks
 * that its ledger balances. */
#include "driver/driver.h"

#include "base/error.h"
#include "operators/backlog.h"
#include "operators/reorder.h"

#include <inttypes.h>
#include <stdlib.h>

enum { MAX_MESSAGE_BYTES = 64 << 20, MAX_PARTITIONS = 1024 };

static weir_status width_of(const weir_driver *driver, const char *topic, int32_t usual,
                            int32_t *width, weir_error **error) {
    const weir_driver_options *options = &driver->options;
    *width = options->partitions_of ? options->partitions_of(options->user, topic) : 0;
    if (*width == 0) *width = usual;
    if (*width >= 0 && *width <= MAX_PARTITIONS) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID, "a driver's topics have 1 to %d partitions; '%s' has %d",
                     MAX_PARTITIONS, topic, *width);
}

static weir_driver_topic *add_topic(weir_driver *driver, const weir_topic *topic) {
    weir_arena *arena = &driver->arena;
    weir_driver_topic *driver_topic = weir_arena_alloc(arena, 1, sizeof *driver_topic);
    int64_t *offsets = weir_arena_alloc(arena, (size_t)topic->partition_count, sizeof(int64_t));
    weir_driver_topic **topics =
        weir_arena_grow(arena, driver->topics, driver->topic_count, sizeof(weir_driver_topic *));
    if (!driver_topic || !offsets || !topics) return NULL;
    *driver_topic = (weir_driver_topic){.topic = topic, .next_offsets = offsets};
    driver->topics = topics;
    return topics[driver->topic_count++] = driver_topic;
}

/* In a driver, every computed topic exists. */
static weir_status find_topic(void *self, const char *name, const weir_topic **found,
                              weir_error **error) {
    weir_driver *driver = self;
    const weir_driver_topic *driver_topic = weir_driver_find_topic(driver, name);
    if (driver_topic && driver_topic->topic->role > WEIR_ROLE_SINK) return WEIR_NOT_FOUND;
    if (!driver_topic) {
        weir_topic *topic = weir_arena_alloc(&driver->arena, 1, sizeof *topic);
        const char *kept = weir_arena_format(&driver->arena, "%s", name);
        if (!topic || !kept) return weir_fail_memory(error);
        *topic = (weir_topic){.name = kept,
                              .index = driver->topic_count,
                              .role = WEIR_ROLE_SINK,
                              .max_message_bytes = MAX_MESSAGE_BYTES};
        WEIR_TRY(width_of(driver, name, driver->options.partition_count, &topic->partition_count,
                          error));
        driver_topic = add_topic(driver, topic);
        if (!driver_topic) return weir_fail_memory(error);
    }
    *found = driver_topic->topic;
    return WEIR_OK;
}

static weir_status add_readers(weir_driver *driver, const weir_node *source) {
    for (size_t i = 0; i < source->endpoint.topic_count; i++) {
        weir_driver_topic *driver_topic =
            weir_driver_find_topic(driver, source->endpoint.topics[i]);
        const weir_node **readers =
            weir_arena_grow(&driver->arena, (void *)driver_topic->readers,
                            driver_topic->reader_count, sizeof(weir_node *));
        if (!readers) return WEIR_NO_MEMORY;
        /* A table reads a record before a stream does, as on equal times in a merge. */
        size_t at = driver_topic->reader_count++;
        for (; at && source->derived.feeds_table && !readers[at - 1]->derived.feeds_table; at--)
            readers[at] = readers[at - 1];
        readers[at] = source;
        driver_topic->readers = readers;
        driver_topic->origin = source->endpoint.topics[i];
    }
    return WEIR_OK;
}

static weir_status lay_out(weir_driver *driver, weir_graph *graph, weir_error **error) {
    WEIR_TRY(weir_layout_new(graph, "driver", &driver->layout, error));
    weir_layout *layout = driver->layout;
    for (weir_topic *topic = layout->topics; topic < layout->topics + layout->topic_count;
         topic++) {
        topic->max_message_bytes = MAX_MESSAGE_BYTES;
        int32_t usual = topic->role == WEIR_ROLE_SOURCE ? driver->options.partition_count : 0;
        if (topic->role <= WEIR_ROLE_SINK)
            WEIR_TRY(width_of(driver, topic->name, usual, &topic->partition_count, error));
    }
    WEIR_TRY(weir_layout_fit(layout, error));
    for (size_t i = 0; i < layout->topic_count; i++)
        if (!add_topic(driver, &layout->topics[i])) return weir_fail_memory(error);
    for (size_t i = 0; i < graph->node_count; i++)
        if (graph->nodes[i]->op == &weir_source_operator &&
            add_readers(driver, graph->nodes[i]) != WEIR_OK)
            return weir_fail_memory(error);
    return WEIR_OK;
}

static weir_status make_slots(weir_driver *driver, weir_error **error) {
    const weir_layout *layout = driver->layout;
    const weir_driver_options *options = &driver->options;
    weir_slot_setup setup = {.layout = layout,
                             .heap = &driver->heap,
                             .pool = driver->pool,
                             .outlet = {.self = driver,
                                        .is_unbatched = true,
                                        .send = weir_driver_send,
                                        .find = find_topic},
                             .requests = &driver->requests,
                             .lacks_wall_clock = options->wall_clock_ms == 0,
                             .drains_hops = options->hop_delay_seed == 0,
                             .user = options->user,
                             .on_reject = options->on_reject,
                             .on_trace = options->on_trace};
    size_t queue_count = 0;
    bool has_globals = false;
    for (size_t i = 0; i < layout->graph->node_count; i++) {
        const weir_node *node = layout->graph->nodes[i];
        has_globals |= node->is_global;
        if (node->op == &weir_hop_operator)
            queue_count += (size_t)layout->stage_widths[node->info.stage] *
                           (size_t)layout->node_topics[i]->partition_count;
    }
    driver->busy = weir_arena_alloc(&driver->arena, queue_count, sizeof(weir_record_queue *));
    driver->slots =
        weir_arena_alloc(&driver->arena, (size_t)layout->slot_count, sizeof(weir_slot *));
    if (!driver->busy || !driver->slots ||
        !weir_requests_new(&driver->requests, layout->graph, &driver->arena))
        return weir_fail_memory(error);
    if (has_globals) {
        WEIR_TRY(weir_slot_new(&setup, WEIR_GLOBAL_SLOT, &driver->globals, error));
        WEIR_TRY(weir_driver_start_slot(driver, driver->globals, error));
        setup.globals = driver->globals;
    }
    for (int32_t i = 0; i < layout->slot_count; i++)
        WEIR_TRY(weir_slot_new(&setup, i, &driver->slots[i], error));
    return weir_driver_start_slots(driver);
}

/* Queues and the work on a record get up to a quarter of the budget. */
static weir_status make_pool(weir_driver *driver, weir_error **error) {
    size_t budget_bytes = driver->heap.limit_bytes;
    const weir_sharing_rule rule = {.pool_count = 1,
                                    .headroom_bytes = ((size_t)32 << 20) + budget_bytes / 16,
                                    .most_left_bytes = budget_bytes / 4};
    WEIR_TRY(weir_kv_pool_new_unlogged(&driver->heap, budget_bytes - rule.most_left_bytes,
                                       driver->options.spill_dir, &driver->pool, error));
    weir_kv_pool_share_heap(driver->pool, &rule);
    return WEIR_OK;
}

weir_status weir_driver_open(weir_graph *graph, const weir_driver_options *options,
                             weir_driver **driver, weir_error **error) {
    weir_driver *made = calloc(1, sizeof *made);
    if (!made) return weir_fail_memory(error);
    made->options = *options;
    made->wall_ms = options->wall_clock_ms;
    made->reached_ms = INT64_MIN;
    made->random = options->hop_delay_seed;
    weir_heap_init(&made->heap, (size_t)options->memory_bytes);
    weir_status status = lay_out(made, graph, &made->error);
    if (status == WEIR_OK) status = make_pool(made, &made->error);
    if (status == WEIR_OK) status = make_slots(made, &made->error);
    if (status == WEIR_OK) {
        *driver = made;
        return WEIR_OK;
    }
    weir_error_copy(error, made->error);
    weir_driver_close(made);
    return status;
}

void weir_driver_close(weir_driver *driver) {
    if (driver->pool) weir_kv_pool_begin_teardown(driver->pool);
    for (int32_t i = 0; driver->slots && i < driver->layout->slot_count; i++)
        weir_slot_free(driver->slots[i]);
    weir_slot_free(driver->globals);
    if (driver->pool) weir_kv_pool_free(driver->pool);
    weir_output_queue_release(&driver->outputs);
    weir_output_queue_release(&driver->loopback);
    weir_layout_free(driver->layout);
    weir_arena_release(&driver->arena);
    weir_error_free(driver->error);
    free(driver);
}

void weir_driver_add_counts(const weir_driver *driver, weir_counts *counts) {
    if (driver->globals) weir_slot_add_counts(driver->globals, counts);
    for (int32_t i = 0; i < driver->layout->slot_count; i++)
        weir_slot_add_counts(driver->slots[i], counts);
}

static weir_status recount(weir_driver *driver, const weir_node *node, int64_t *waiting) {
    *waiting = 0;
    for (int32_t i = 0; i < driver->layout->slot_count; i++) {
        weir_step *step = weir_slot_step(driver->slots[i], node);
        int64_t stored = 0;
        if (step && node->op->recount) WEIR_TRY(node->op->recount(step, &stored));
        if (step) *waiting += stored + weir_backlog_waiting(step);
        if (step && step->reorder) *waiting += step->reorder->waiting;
    }
    return WEIR_OK;
}

static weir_status mismatch(weir_error **error, const weir_node *node, const char *what,
                            int64_t counted, int64_t expected) {
    if (counted == expected) return WEIR_OK;
    return weir_fail_at(error, WEIR_CORRUPT, node->name,
                        "the ledger does not balance: %s (%" PRId64 " against %" PRId64 ")", what,
                        counted, expected);
}

weir_status weir_driver_check(weir_driver *driver, const weir_counts *counts, weir_error **error) {
    const weir_graph *graph = driver->layout->graph;
    for (size_t index = 0; index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        const weir_counts *own = &counts[index];
        if (weir_is_hop_exit(node) && driver->busy_count == 0)
            WEIR_TRY(mismatch(error, node, "a hop gave out other than it took", own->out,
                              counts[node->parents[0]->index].out));
        if (node->traits.is_hidden) continue;
        int64_t fates = own->passed + own->absorbed + own->waiting + weir_counts_rejected(own);
        WEIR_TRY(mismatch(error, node, "inputs and fates differ", own->in, fates));
        int64_t sent = 0;
        for (size_t i = 0; i < node->parent_count - node->traits.hides_right; i++) {
            const weir_node *parent = node->parents[i];
            if (parent->traits.is_hidden && !weir_is_hop_exit(parent)) parent = parent->parents[0];
            if (weir_is_local_input(node, i)) sent += counts[parent->index].out;
        }
        if (node->parent_count)
            WEIR_TRY(mismatch(error, node, "it got other than its parents sent", own->in, sent));
        int64_t stored;
        weir_status status = recount(driver, node, &stored);
        if (status != WEIR_OK)
            return weir_fail_at(error, status, node->name, "its state cannot be read");
        WEIR_TRY(mismatch(error, node, "waiting and stored records differ", own->waiting, stored));
    }
    return WEIR_OK;
}
