/* The admin thread. It makes every call that waits on the broker, so that workers do not. It
 * answers their requests for offsets first, and between those does the periodic chores in this
 * file. */
#include "base/error.h"
#include "base/times.h"
#include "instance/internal.h"
#include "worker/end_check.h"
#include "worker/rebalance.h"

enum {
    REFRESH_MS = 5000,
    QUICK_REFRESH_MS = 250, /* for slots that watch their ends */
    CHECK_MS = 2000,
    RECHECK_MS = 500,
    CHECKS_TO_BELIEVE = 3, /* one broker's metadata may be behind */
    TRIM_MS = 10000,
    END_OF_RUN_MS = 20,
    RETRY_MS = 20,
    STOPPING_MS = 100
};

/* Some of the partitions of this process, with an offset for each. */
typedef struct selection {
    weir_arena arena;
    weir_assigned_partition **partitions;
    weir_partition_offset *offsets;
    size_t count;
} selection;

/* Gives the offset to select a partition with, or WEIR_NO_OFFSET to leave it out. */
typedef int64_t (*selector)(const weir_runner *runner, size_t index);

static bool add_partition(selection *s, weir_assigned_partition *assigned, int64_t offset) {
    s->partitions =
        weir_arena_grow(&s->arena, s->partitions, s->count, sizeof(weir_assigned_partition *));
    s->offsets = weir_arena_grow(&s->arena, s->offsets, s->count, sizeof *s->offsets);
    if (!s->partitions || !s->offsets) return false;
    s->partitions[s->count] = assigned;
    s->offsets[s->count++] =
        (weir_partition_offset){assigned->topic->name, assigned->number, offset};
    return true;
}

static weir_status select_partitions(weir_instance *instance, selector offset_of, selection *s,
                                     weir_error **error) {
    bool has_room = true;
    weir_lock(&instance->shared);
    for (size_t n = 0; n <= instance->shared.slot_count; n++) {
        weir_runner *runner = instance->shared.owners[n];
        for (size_t i = 0; runner && has_room && i < runner->partition_count; i++) {
            int64_t offset = offset_of(runner, i);
            if (offset != WEIR_NO_OFFSET)
                has_room = add_partition(s, &runner->partitions[i], offset);
        }
    }
    weir_unlock(&instance->shared);
    return has_room ? WEIR_OK : weir_fail_memory(error);
}

static int64_t select_inputs(const weir_runner *runner, size_t index) {
    return index < runner->input_count && runner->phase >= WEIR_RUNNER_RESTORING ? 0
                                                                                 : WEIR_NO_OFFSET;
}

static bool watches_ends(weir_instance *instance) {
    bool found = false;
    weir_lock(&instance->shared);
    for (size_t n = 0; n < instance->shared.slot_count; n++)
        found |= instance->shared.owners[n] && instance->shared.owners[n]->published.watches_ends;
    weir_unlock(&instance->shared);
    return found;
}

/* Learns the inputs' high watermarks: for lag, to confirm ends, and to notice a stalled fetcher. */
static weir_status refresh_watermarks(weir_instance *instance, weir_now now, weir_error **error) {
    weir_transport *transport = instance->shared.transport;
    instance->admin.refreshed_ms = now.steady_ms;
    selection s = {0};
    weir_status status = select_partitions(instance, select_inputs, &s, error);
    if (status == WEIR_OK && s.count > 0)
        status =
            transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, s.offsets, s.count, error);
    weir_lock(&instance->shared);
    for (size_t i = 0; status == WEIR_OK && i < s.count; i++) {
        s.partitions[i]->high.offset = s.offsets[i].offset;
        s.partitions[i]->high.asked_wall_ms = now.wall_ms;
    }
    weir_unlock(&instance->shared);
    weir_arena_release(&s.arena);
    return status;
}

static int64_t select_trimmable(const weir_runner *runner, size_t index) {
    const weir_assigned_partition *assigned = &runner->partitions[index];
    return assigned->commit.needed_from > assigned->deleted_below ? assigned->commit.needed_from
                                                                  : WEIR_NO_OFFSET;
}

/* A failure only costs the broker disk space. */
static void trim(weir_instance *instance) {
    weir_transport *transport = instance->shared.transport;
    weir_error *error = NULL;
    selection s = {0};
    weir_status status = select_partitions(instance, select_trimmable, &s, &error);
    if (status == WEIR_OK && s.count > 0)
        status = transport->ops->delete_records(transport, s.offsets, s.count, &error);
    for (size_t i = 0; status == WEIR_OK && i < s.count; i++)
        s.partitions[i]->deleted_below = s.offsets[i].offset;
    if (error && !instance->admin.has_warned_of_trim) {
        instance->admin.has_warned_of_trim = true;
        weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "not trimmed",
                        "internal topics will keep growing: %s", weir_error_message(error));
    }
    weir_error_free(error);
    weir_arena_release(&s.arena);
}

/* Notices a topic that is deleted, recreated or given more partitions. Nothing else would, since
 * the group subscribes only to the anchor, and a fetcher cannot tell that its topic was replaced.
 */
static weir_status check_topics(weir_instance *instance, weir_error **error) {
    const weir_catalog *catalog = instance->catalog;
    weir_admin *admin = &instance->admin;
    weir_arena arena = {0};
    weir_topic_description *found = weir_arena_alloc(&arena, catalog->count, sizeof *found);
    if (!found) return weir_fail_memory(error);
    for (size_t i = 0; i < catalog->count; i++) found[i].name = catalog->entries[i].name;
    weir_status status = instance->shared.transport->ops->describe_topics(
        instance->shared.transport, found, catalog->count, error);
    instance->admin.is_cut_off = status == WEIR_UNAVAILABLE;
    if (status == WEIR_OK) {
        bool believes = admin->changed_count + 1 >= CHECKS_TO_BELIEVE;
        for (size_t i = 0; status == WEIR_OK && i < catalog->count; i++)
            status = weir_catalog_entry_compare(&catalog->entries[i], &found[i],
                                                believes ? error : NULL);
        admin->changed_count = status == WEIR_OK ? 0 : admin->changed_count + 1;
        if (!believes) status = WEIR_OK;
    }
    weir_arena_release(&arena);
    return status;
}

/* If some slot has no owner, this gives the lowest slot that has one, whose worker is to start a
 * rebalance. Otherwise it gives -1, and also during a rebalance, when no slot has an owner. */
static int32_t find_adopter(const weir_instance *instance, const weir_group_member *members,
                            size_t count) {
    size_t owned = 0;
    int32_t lowest = INT32_MAX;
    for (size_t m = 0; m < count; m++) {
        for (size_t i = 0; i < members[m].partition_count; i++) {
            int32_t slot = members[m].partitions[i];
            if (slot < 0 || (size_t)slot >= instance->shared.slot_count) continue;
            owned++;
            if (slot < lowest) lowest = slot;
        }
    }
    return owned > 0 && owned < instance->shared.slot_count ? lowest : -1;
}

/* A static member that restarts between giving up slots and rejoining gets its shrunken share back
 * with no rebalance, and the slots that it gave up would belong to nobody for ever. */
static weir_status look_for_orphans(weir_instance *instance, weir_error **error) {
    weir_transport *transport = instance->shared.transport;
    weir_admin *admin = &instance->admin;
    weir_arena arena = {0};
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status =
        weir_instance_runs_all(instance)
            ? WEIR_OK
            : transport->ops->describe_group(transport, instance->shared.setup.application, &arena,
                                             &members, &count, error);
    int32_t adopter = status == WEIR_OK ? find_adopter(instance, members, count) : -1;
    weir_arena_release(&arena);
    admin->orphan_count = adopter < 0 ? 0 : admin->orphan_count + 1;
    if (admin->orphan_count < CHECKS_TO_BELIEVE) return status;
    admin->orphan_count = 0;
    weir_lock(&instance->shared);
    const weir_runner *runner = instance->shared.owners[adopter];
    weir_unlock(&instance->shared);
    if (!runner) return WEIR_OK;
    weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "orphans",
                    "some partitions have no owner; starting a rebalance");
    weir_rebalance_request(runner->worker);
    return WEIR_OK;
}

static weir_status do_chore(weir_instance *instance, weir_now now, weir_error **error) {
    weir_admin *admin = &instance->admin;
    int64_t now_ms = now.steady_ms;
    if (now_ms >= admin->check_ms) {
        weir_status status = check_topics(instance, error);
        admin->check_ms = now_ms + (admin->changed_count ? RECHECK_MS : CHECK_MS);
        return status == WEIR_OK ? look_for_orphans(instance, error) : status;
    }
    if (atomic_exchange(&instance->shared.wants_watermarks, false))
        return refresh_watermarks(instance, now, error);
    if (now_ms >= admin->trim_ms) {
        admin->trim_ms = now_ms + TRIM_MS;
        trim(instance);
    } else if (now_ms >= admin->refresh_ms) {
        admin->refresh_ms = now_ms + QUICK_REFRESH_MS;
        weir_advice_log_update(instance, now);
        if (now_ms - admin->refreshed_ms < REFRESH_MS && !watches_ends(instance)) return WEIR_OK;
        return refresh_watermarks(instance, now, error);
    }
    return WEIR_OK;
}

static void begin(weir_instance *instance, int64_t now_ms) {
    weir_admin *admin = &instance->admin;
    admin->has_begun = true;
    admin->refreshed_ms = now_ms;
    admin->refresh_ms = now_ms + QUICK_REFRESH_MS;
    admin->check_ms = now_ms + CHECK_MS;
    admin->trim_ms = now_ms + TRIM_MS;
    admin->end_of_run_ms = instance->shared.options->exit_at_end ? now_ms : INT64_MAX;
}

static int64_t wind_down(weir_instance *instance) {
    if (instance->shared.workers_done < instance->shared.worker_count) return STOPPING_MS;
    if (!instance->admin.is_done && !instance->shared.has_failed && !instance->admin.is_cut_off)
        trim(instance);
    instance->admin.is_done = true;
    return WEIR_STEP_DONE;
}

static weir_status answer_end_checks(weir_instance *instance, weir_error **error) {
    for (size_t i = 0; i < instance->shared.worker_count; i++)
        WEIR_TRY(weir_end_check_answer(&instance->workers[i], error));
    return WEIR_OK;
}

static bool went_well(weir_status status) {
    return status == WEIR_OK || status == WEIR_UNAVAILABLE;
}

int64_t weir_instance_step_admin(weir_instance *instance, weir_now now) {
    weir_admin *admin = &instance->admin;
    if (instance->shared.is_stopping) return wind_down(instance);
    if (!admin->has_begun) begin(instance, now.steady_ms);
    weir_error *error = NULL;
    weir_status status = answer_end_checks(instance, &error);
    int64_t due_ms = INT64_MAX;
    if (status == WEIR_UNAVAILABLE) due_ms = now.steady_ms + RETRY_MS;
    if (went_well(status) && now.steady_ms >= admin->end_of_run_ms) {
        admin->end_of_run_ms = now.steady_ms + END_OF_RUN_MS;
        status = weir_end_of_run_check(instance, now, &error);
    }
    if (went_well(status)) status = weir_start_offsets_answer(instance, now, &due_ms, &error);
    if (went_well(status)) status = do_chore(instance, now, &error);
    if (!went_well(status)) {
        weir_instance_fail(instance, status, error);
        return 0;
    }
    if (instance->shared.wants_watermarks) return 0;
    due_ms = weir_min(weir_min(due_ms, admin->end_of_run_ms), admin->refresh_ms);
    due_ms = weir_min(weir_min(due_ms, admin->check_ms), admin->trim_ms);
    return weir_max(due_ms - now.steady_ms, 0);
}
