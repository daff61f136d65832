/* Finds the end of a run with `exit_at_end`. It is not enough that every input is at its end, since
 * a hop looks empty while its writer's transaction is open. So the admin thread waits until the
 * group has committed, in turn:
 *   1. the high watermarks that the sources had at the start;
 *   2. the high watermarks of each hop, taken once everything that feeds it has got that far;
 *   3. those of the hops again, after the slots have settled, since their last frontier reports
 *      release the records that were waiting for a slower sender. If new input keeps coming they
 *      never settle, and those records are left to the next run. */
#include "base/error.h"
#include "instance/internal.h"

enum { ASK_MS = 100 };

static bool is_read_by_slots(const weir_layout *layout, const weir_topic *topic) {
    if (topic->role == WEIR_ROLE_HOP) return topic != layout->strays;
    for (size_t n = 0; n < layout->graph->node_count; n++) {
        const weir_node *node = layout->graph->nodes[n];
        if (node->info.kind != WEIR_STEP_SOURCE || node->is_global) continue;
        for (size_t i = 0; i < node->endpoint.topic_count; i++)
            if (strcmp(node->endpoint.topics[i], topic->name) == 0) return true;
    }
    return false;
}

/* A topic has more feeders than any topic that feeds it, so this sorts them upstream first. */
static size_t count_feeders(const weir_layout *layout, const weir_topic *topic) {
    size_t count = 0;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const weir_topic *from = &layout->topics[i];
        if (from != topic && is_read_by_slots(layout, from) &&
            weir_layout_feeds(layout, from, topic))
            count++;
    }
    return count;
}

static size_t list_partitions(const weir_topic *topic, weir_partition_offset *out) {
    for (int32_t p = 0; p < topic->partition_count; p++)
        out[p] = (weir_partition_offset){topic->name, p, WEIR_NO_OFFSET};
    return (size_t)topic->partition_count;
}

/* Any source may send strays, so their topic comes first, and again after each source in `fed`. */
static void add_strays(weir_end_of_run *run, const weir_topic *strays) {
    for (size_t at = run->fed_count + 1; strays && at-- > 0;) {
        if (at > 0 && run->fed[at - 1]->role != WEIR_ROLE_SOURCE) continue;
        memmove((void *)&run->fed[at + 1], (void *)&run->fed[at],
                (run->fed_count++ - at) * sizeof(weir_topic *));
        run->fed[at] = strays;
    }
}

static bool plan(weir_end_of_run *run, const weir_catalog *catalog) {
    const weir_layout *layout = catalog->layout;
    weir_arena *arena = &run->arena;
    size_t most = 1;
    for (size_t i = 0; i < layout->topic_count; i++)
        most += (size_t)layout->topics[i].partition_count;
    size_t *ranks = weir_arena_alloc(arena, layout->topic_count, sizeof *ranks);
    run->fed = weir_arena_alloc(arena, 2 * layout->topic_count, sizeof(weir_topic *));
    run->sources = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    run->awaited = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    run->scratch = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    if (!ranks || !run->fed || !run->sources || !run->awaited || !run->scratch) return false;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const weir_topic *topic = &layout->topics[i];
        if (!is_read_by_slots(layout, topic)) continue;
        if (!catalog->entries[i].is_written) {
            run->source_count += list_partitions(topic, run->sources + run->source_count);
            continue;
        }
        size_t rank = count_feeders(layout, topic);
        size_t at = run->fed_count++;
        for (; at > 0 && ranks[at - 1] > rank; at--) {
            ranks[at] = ranks[at - 1];
            run->fed[at] = run->fed[at - 1];
        }
        ranks[at] = rank;
        run->fed[at] = topic;
    }
    add_strays(run, layout->strays);
    return true;
}

static weir_status find_ends(weir_instance *instance, weir_partition_offset *offsets, size_t count,
                             weir_error **error) {
    weir_transport *transport = instance->shared.transport;
    if (count == 0) return WEIR_OK;
    return transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, offsets, count, error);
}

/* The offset that this process has committed for a partition that it is running, or -1. An offset
 * does not count while long work that its records caused, such as a fan-out, is unfinished. */
static int64_t own_offset(weir_instance *instance, const weir_partition_offset *at) {
    int64_t offset = WEIR_NO_OFFSET;
    weir_lock(&instance->shared);
    const weir_runner *runner = instance->shared.owners[at->partition];
    bool is_running = runner && runner->phase == WEIR_RUNNER_RUNNING;
    for (size_t i = 0; is_running && i < runner->input_count; i++)
        if (runner->partitions[i].topic->name == at->topic)
            offset = runner->published.has_work ? 0 : runner->partitions[i].commit.offset;
    weir_unlock(&instance->shared);
    return offset;
}

/* Strikes off the targets that have been reached. Only those of other processes cost a request. */
static weir_status check_targets(weir_instance *instance, weir_now now, weir_error **error) {
    weir_end_of_run *run = &instance->end_of_run;
    weir_transport *transport = instance->shared.transport;
    size_t left = 0;
    bool all_elsewhere = true;
    for (size_t i = 0; i < run->awaited_count; i++) {
        int64_t own = own_offset(instance, &run->awaited[i]);
        if (run->awaited[i].offset == 0 || own >= run->awaited[i].offset) continue;
        all_elsewhere &= own == WEIR_NO_OFFSET;
        run->awaited[left++] = run->awaited[i];
    }
    run->awaited_count = left;
    if (left == 0 || !all_elsewhere || now.steady_ms - run->asked_ms < ASK_MS) return WEIR_OK;

    run->asked_ms = now.steady_ms;
    memcpy(run->scratch, run->awaited, left * sizeof(weir_partition_offset));
    WEIR_TRY(transport->ops->committed_offsets(transport, instance->shared.setup.application,
                                               run->scratch, left, error));
    run->awaited_count = 0;
    for (size_t i = 0; i < left; i++)
        if (run->scratch[i].offset < run->awaited[i].offset)
            run->awaited[run->awaited_count++] = run->awaited[i];
    return WEIR_OK;
}

static bool all_running(const weir_instance *instance) {
    for (size_t i = 0; i < instance->shared.worker_count; i++)
        if (instance->workers[i].app_phase != WEIR_APP_RUNNING) return false;
    return true;
}

static weir_status settle(weir_instance *instance, weir_now now, weir_error **error) {
    weir_end_of_run *run = &instance->end_of_run;
    bool is_over = true;
    for (size_t i = 0; i < instance->shared.worker_count; i++)
        is_over &= instance->workers[i].is_settled;
    if (!is_over && now.steady_ms - run->asked_ms >= ASK_MS) {
        run->asked_ms = now.steady_ms;
        memcpy(run->scratch, run->sources, run->source_count * sizeof(weir_partition_offset));
        WEIR_TRY(find_ends(instance, run->scratch, run->source_count, error));
        /* One offset more may be just the marker of a transaction that had already ended. */
        for (size_t i = 0; i < run->source_count; i++)
            is_over |= run->scratch[i].offset > run->sources[i].offset + 1;
    }
    run->has_settled = is_over;
    if (is_over) run->next_fed = 0;
    return WEIR_OK;
}

/* A slot on its way from one worker to another is in nobody's ledger, so a process that is alone in
 * its group waits for it. */
static weir_status await_handovers(weir_instance *instance, weir_error **error) {
    if (weir_instance_runs_all(instance)) return WEIR_OK;
    weir_transport *transport = instance->shared.transport;
    weir_arena arena = {0};
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status = transport->ops->describe_group(
        transport, instance->shared.setup.application, &arena, &members, &count, error);
    weir_arena_release(&arena);
    return status == WEIR_OK && count <= instance->shared.worker_count ? WEIR_UNAVAILABLE : status;
}

static weir_status take_targets(weir_instance *instance, weir_error **error) {
    weir_end_of_run *run = &instance->end_of_run;
    if (!run->scratch && !plan(run, instance->catalog)) return weir_fail_memory(error);
    WEIR_TRY(find_ends(instance, run->sources, run->source_count, error));
    memcpy(run->awaited, run->sources, run->source_count * sizeof(weir_partition_offset));
    run->awaited_count = run->source_count;
    run->has_targets = true;
    return WEIR_OK;
}

weir_status weir_end_of_run_check(weir_instance *instance, weir_now now, weir_error **error) {
    weir_end_of_run *run = &instance->end_of_run;
    if (!run->has_targets) return take_targets(instance, error);
    /* Until then there is nothing to wait for, and the ledger would be empty. */
    if (!all_running(instance)) return WEIR_OK;
    for (;;) {
        WEIR_TRY(check_targets(instance, now, error));
        if (run->awaited_count > 0) return WEIR_OK;
        if (run->next_fed == run->fed_count) break;
        size_t count = list_partitions(run->fed[run->next_fed], run->awaited);
        WEIR_TRY(find_ends(instance, run->awaited, count, error));
        run->awaited_count = count;
        run->next_fed++;
    }
    if (!run->has_settled) return settle(instance, now, error);

    WEIR_TRY(await_handovers(instance, error));
    WEIR_TRY(weir_check_reject_limit(&instance->shared, (weir_totals){0}, true, error));
    weir_shared_log(&instance->shared, WEIR_LOG_INFO, "finished",
                    "all that was in the sources at the start is committed");
    weir_instance_stop(instance);
    return WEIR_OK;
}
