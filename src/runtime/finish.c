/* Finding the end of a run. That every input is at its end proves nothing: a hop looks finished
 * while its writer's transaction is open. So the helper waits until the group has committed:
 *   1. the sources' high watermarks as they were at the start;
 *   2. each hop's high watermarks, taken once everything that feeds it has got that far;
 *   3. the hops' again, after the slots have settled, since their last reports release the records
 *      that were waiting on a slower sender. If new input keeps coming they never settle, and
 *      those records are left to the next run. */
#include "base/error.h"
#include "runtime/crew.h"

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
static void add_strays(weir_finish *finish, const weir_topic *strays) {
    for (size_t at = finish->fed_count + 1; strays && at-- > 0;) {
        if (at > 0 && finish->fed[at - 1]->role != WEIR_ROLE_SOURCE) continue;
        memmove((void *)&finish->fed[at + 1], (void *)&finish->fed[at],
                (finish->fed_count++ - at) * sizeof(weir_topic *));
        finish->fed[at] = strays;
    }
}

static bool plan(weir_finish *finish, const weir_catalog *catalog) {
    const weir_layout *layout = catalog->layout;
    weir_arena *arena = &finish->arena;
    size_t most = 1;
    for (size_t i = 0; i < layout->topic_count; i++)
        most += (size_t)layout->topics[i].partition_count;
    size_t *ranks = weir_arena_alloc(arena, layout->topic_count, sizeof *ranks);
    finish->fed = weir_arena_alloc(arena, 2 * layout->topic_count, sizeof(weir_topic *));
    finish->sources = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    finish->awaited = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    finish->scratch = weir_arena_alloc(arena, most, sizeof(weir_partition_offset));
    if (!ranks || !finish->fed || !finish->sources || !finish->awaited || !finish->scratch)
        return false;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const weir_topic *topic = &layout->topics[i];
        if (!is_read_by_slots(layout, topic)) continue;
        if (!catalog->listings[i].is_written) {
            finish->source_count += list_partitions(topic, finish->sources + finish->source_count);
            continue;
        }
        size_t rank = count_feeders(layout, topic);
        size_t at = finish->fed_count++;
        for (; at > 0 && ranks[at - 1] > rank; at--) {
            ranks[at] = ranks[at - 1];
            finish->fed[at] = finish->fed[at - 1];
        }
        ranks[at] = rank;
        finish->fed[at] = topic;
    }
    add_strays(finish, layout->strays);
    return true;
}

static weir_status find_ends(weir_instance *instance, weir_partition_offset *offsets, size_t count,
                             weir_error **error) {
    weir_transport *transport = instance->transport;
    if (count == 0) return WEIR_OK;
    return transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, offsets, count, error);
}

/* The offset that this process has committed for a partition that it is running, or -1. An offset
 * does not count while long work that its records caused, such as a fan-out, is unfinished. */
static int64_t own_offset(weir_instance *instance, const weir_partition_offset *at) {
    int64_t offset = WEIR_NO_OFFSET;
    weir_instance_lock(instance);
    const weir_lease *lease = instance->holders[at->partition];
    bool is_running = lease && lease->stage == WEIR_LEASE_RUNNING;
    for (size_t i = 0; is_running && i < lease->input_count; i++)
        if (lease->taps[i].topic->name == at->topic)
            offset = lease->has_work ? 0 : lease->taps[i].committed;
    weir_instance_unlock(instance);
    return offset;
}

/* Strikes off the targets that have been reached. Only those of other processes cost a request. */
static weir_status check_targets(weir_instance *instance, weir_now now, weir_error **error) {
    weir_finish *finish = &instance->helper.finish;
    weir_transport *transport = instance->transport;
    size_t left = 0;
    bool all_elsewhere = true;
    for (size_t i = 0; i < finish->awaited_count; i++) {
        int64_t own = own_offset(instance, &finish->awaited[i]);
        if (finish->awaited[i].offset == 0 || own >= finish->awaited[i].offset) continue;
        all_elsewhere &= own == WEIR_NO_OFFSET;
        finish->awaited[left++] = finish->awaited[i];
    }
    finish->awaited_count = left;
    if (left == 0 || !all_elsewhere || now.steady_ms - finish->asked_ms < ASK_MS) return WEIR_OK;

    finish->asked_ms = now.steady_ms;
    memcpy(finish->scratch, finish->awaited, left * sizeof(weir_partition_offset));
    WEIR_TRY(transport->ops->committed_offsets(transport, instance->setup.application,
                                               finish->scratch, left, error));
    finish->awaited_count = 0;
    for (size_t i = 0; i < left; i++)
        if (finish->scratch[i].offset < finish->awaited[i].offset)
            finish->awaited[finish->awaited_count++] = finish->awaited[i];
    return WEIR_OK;
}

static bool all_running(const weir_instance *instance) {
    for (size_t i = 0; i < instance->worker_count; i++)
        if (instance->workers[i].app_phase != WEIR_APP_RUNNING) return false;
    return true;
}

static weir_status settle(weir_instance *instance, weir_now now, weir_error **error) {
    weir_finish *finish = &instance->helper.finish;
    bool is_over = true;
    for (size_t i = 0; i < instance->worker_count; i++) is_over &= instance->workers[i].is_settled;
    if (!is_over && now.steady_ms - finish->asked_ms >= ASK_MS) {
        finish->asked_ms = now.steady_ms;
        memcpy(finish->scratch, finish->sources,
               finish->source_count * sizeof(weir_partition_offset));
        WEIR_TRY(find_ends(instance, finish->scratch, finish->source_count, error));
        /* One offset more may be just the marker of a transaction that had already ended. */
        for (size_t i = 0; i < finish->source_count; i++)
            is_over |= finish->scratch[i].offset > finish->sources[i].offset + 1;
    }
    finish->has_settled = is_over;
    if (is_over) finish->next_fed = 0;
    return WEIR_OK;
}

/* A slot on its way from one worker to another is in nobody's ledger, so a process that is alone in
 * its group waits for it. */
static weir_status await_handovers(weir_instance *instance, weir_error **error) {
    if (weir_instance_runs_all(instance)) return WEIR_OK;
    weir_transport *transport = instance->transport;
    weir_arena arena = {0};
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status = transport->ops->describe_group(transport, instance->setup.application,
                                                        &arena, &members, &count, error);
    weir_arena_release(&arena);
    return status == WEIR_OK && count <= instance->worker_count ? WEIR_UNAVAILABLE : status;
}

static weir_status take_targets(weir_instance *instance, weir_error **error) {
    weir_finish *finish = &instance->helper.finish;
    if (!finish->scratch && !plan(finish, instance->catalog)) return weir_fail_memory(error);
    WEIR_TRY(find_ends(instance, finish->sources, finish->source_count, error));
    memcpy(finish->awaited, finish->sources, finish->source_count * sizeof(weir_partition_offset));
    finish->awaited_count = finish->source_count;
    finish->has_targets = true;
    return WEIR_OK;
}

weir_status weir_helper_finish(weir_instance *instance, weir_now now, weir_error **error) {
    weir_finish *finish = &instance->helper.finish;
    if (!finish->has_targets) return take_targets(instance, error);
    /* Until then there is nothing to wait for, and the ledger would be empty. */
    if (!all_running(instance)) return WEIR_OK;
    for (;;) {
        WEIR_TRY(check_targets(instance, now, error));
        if (finish->awaited_count > 0) return WEIR_OK;
        if (finish->next_fed == finish->fed_count) break;
        size_t count = list_partitions(finish->fed[finish->next_fed], finish->awaited);
        WEIR_TRY(find_ends(instance, finish->awaited, count, error));
        finish->awaited_count = count;
        finish->next_fed++;
    }
    if (!finish->has_settled) return settle(instance, now, error);

    WEIR_TRY(await_handovers(instance, error));
    WEIR_TRY(weir_instance_check_rejects(instance, (weir_intake){0}, true, error));
    weir_instance_log(instance, WEIR_LOG_INFO, "finished",
                      "all that was in the sources at the start is committed");
    weir_instance_stop(instance);
    return WEIR_OK;
}
