/* The helper's chores: everything that waits on the broker, so that workers do not. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"

enum {
    SURVEY_MS = 5000,
    IDLE_SURVEY_MS = 250, /* for slots that watch their ends */
    WATCH_MS = 2000,
    DOUBT_MS = 500,
    DOUBTS_TO_BELIEVE = 3, /* one broker's metadata may be behind */
    TRIM_MS = 10000,
    FINISH_MS = 20,
    RETRY_MS = 20,
    STOPPING_MS = 100
};

/* Some of the taps of this process, with an offset for each. */
typedef struct selection {
    weir_arena arena;
    weir_tap **taps;
    weir_partition_offset *offsets;
    size_t count;
} selection;

/* Gives the offset to select a tap with, or WEIR_NO_OFFSET to leave it out. */
typedef int64_t (*selector)(const weir_lease *lease, size_t tap);

static bool add_tap(selection *s, weir_tap *tap, int64_t offset) {
    s->taps = weir_arena_grow(&s->arena, s->taps, s->count, sizeof(weir_tap *));
    s->offsets = weir_arena_grow(&s->arena, s->offsets, s->count, sizeof *s->offsets);
    if (!s->taps || !s->offsets) return false;
    s->taps[s->count] = tap;
    s->offsets[s->count++] = (weir_partition_offset){tap->topic->name, tap->partition, offset};
    return true;
}

static weir_status select_taps(weir_instance *instance, selector offset_of, selection *s,
                               weir_error **error) {
    bool has_room = true;
    weir_instance_lock(instance);
    for (size_t n = 0; n <= instance->slot_count; n++) {
        weir_lease *lease = instance->holders[n];
        for (size_t i = 0; lease && has_room && i < lease->tap_count; i++) {
            int64_t offset = offset_of(lease, i);
            if (offset != WEIR_NO_OFFSET) has_room = add_tap(s, &lease->taps[i], offset);
        }
    }
    weir_instance_unlock(instance);
    return has_room ? WEIR_OK : weir_fail_memory(error);
}

static int64_t select_inputs(const weir_lease *lease, size_t tap) {
    return tap < lease->input_count && lease->stage >= WEIR_LEASE_RESTORING ? 0 : WEIR_NO_OFFSET;
}

static bool watches_ends(weir_instance *instance) {
    bool found = false;
    weir_instance_lock(instance);
    for (size_t n = 0; n < instance->slot_count; n++)
        found |= instance->holders[n] && instance->holders[n]->watches_ends;
    weir_instance_unlock(instance);
    return found;
}

/* Learns the inputs' high watermarks: for lag, to confirm ends, and to notice a stalled fetcher. */
static weir_status survey(weir_instance *instance, weir_now now, weir_error **error) {
    weir_transport *transport = instance->transport;
    instance->helper.surveyed_ms = now.steady_ms;
    selection s = {0};
    weir_status status = select_taps(instance, select_inputs, &s, error);
    if (status == WEIR_OK && s.count > 0)
        status =
            transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, s.offsets, s.count, error);
    weir_instance_lock(instance);
    for (size_t i = 0; status == WEIR_OK && i < s.count; i++) {
        s.taps[i]->high = s.offsets[i].offset;
        s.taps[i]->high_wall_ms = now.wall_ms;
    }
    weir_instance_unlock(instance);
    weir_arena_release(&s.arena);
    return status;
}

static int64_t select_trimmable(const weir_lease *lease, size_t index) {
    const weir_tap *tap = &lease->taps[index];
    return tap->trim_offset > tap->trimmed ? tap->trim_offset : WEIR_NO_OFFSET;
}

/* A failure only costs the broker disk space. */
static void trim(weir_instance *instance) {
    weir_transport *transport = instance->transport;
    weir_error *error = NULL;
    selection s = {0};
    weir_status status = select_taps(instance, select_trimmable, &s, &error);
    if (status == WEIR_OK && s.count > 0)
        status = transport->ops->delete_records(transport, s.offsets, s.count, &error);
    for (size_t i = 0; status == WEIR_OK && i < s.count; i++)
        s.taps[i]->trimmed = s.offsets[i].offset;
    if (error && !instance->helper.has_warned_of_trim) {
        instance->helper.has_warned_of_trim = true;
        weir_instance_log(instance, WEIR_LOG_WARNING, "not trimmed",
                          "internal topics will keep growing: %s", weir_error_message(error));
    }
    weir_error_free(error);
    weir_arena_release(&s.arena);
}

/* The group watches only the anchor, and a reader does not notice that its topic was replaced. */
static weir_status watch(weir_instance *instance, weir_error **error) {
    const weir_catalog *catalog = instance->catalog;
    weir_helper *helper = &instance->helper;
    weir_arena arena = {0};
    weir_topic_description *facts = weir_arena_alloc(&arena, catalog->count, sizeof *facts);
    if (!facts) return weir_fail_memory(error);
    for (size_t i = 0; i < catalog->count; i++) facts[i].name = catalog->listings[i].name;
    weir_status status = instance->transport->ops->describe_topics(instance->transport, facts,
                                                                   catalog->count, error);
    instance->is_cut_off = status == WEIR_UNAVAILABLE;
    if (status == WEIR_OK) {
        bool believes = helper->doubts + 1 >= DOUBTS_TO_BELIEVE;
        for (size_t i = 0; status == WEIR_OK && i < catalog->count; i++)
            status =
                weir_listing_compare(&catalog->listings[i], &facts[i], believes ? error : NULL);
        helper->doubts = status == WEIR_OK ? 0 : helper->doubts + 1;
        if (!believes) status = WEIR_OK;
    }
    weir_arena_release(&arena);
    return status;
}

/* The lowest slot that has an owner, if some other slot has none; else -1. While the group
 * rebalances, no slot has one. */
static int32_t find_adopter(const weir_instance *instance, const weir_group_member *members,
                            size_t count) {
    size_t owned = 0;
    int32_t lowest = INT32_MAX;
    for (size_t m = 0; m < count; m++) {
        for (size_t i = 0; i < members[m].partition_count; i++) {
            int32_t slot = members[m].partitions[i];
            if (slot < 0 || (size_t)slot >= instance->slot_count) continue;
            owned++;
            if (slot < lowest) lowest = slot;
        }
    }
    return owned > 0 && owned < instance->slot_count ? lowest : -1;
}

/* A static member that restarts between giving up slots and rejoining gets its shrunken share back
 * with no rebalance, and the slots that it gave up would belong to nobody for ever. */
static weir_status look_for_orphans(weir_instance *instance, weir_error **error) {
    weir_transport *transport = instance->transport;
    weir_helper *helper = &instance->helper;
    weir_arena arena = {0};
    const weir_group_member *members = NULL;
    size_t count = 0;
    weir_status status =
        weir_instance_runs_all(instance)
            ? WEIR_OK
            : transport->ops->describe_group(transport, instance->setup.application, &arena,
                                             &members, &count, error);
    int32_t adopter = status == WEIR_OK ? find_adopter(instance, members, count) : -1;
    weir_arena_release(&arena);
    helper->orphan_sightings = adopter < 0 ? 0 : helper->orphan_sightings + 1;
    if (helper->orphan_sightings < DOUBTS_TO_BELIEVE) return status;
    helper->orphan_sightings = 0;
    weir_instance_lock(instance);
    const weir_lease *lease = instance->holders[adopter];
    weir_instance_unlock(instance);
    if (!lease) return WEIR_OK;
    weir_instance_log(instance, WEIR_LOG_WARNING, "orphans",
                      "some partitions have no owner; starting a rebalance");
    lease->worker->should_rejoin = true;
    return WEIR_OK;
}

static weir_status do_chore(weir_instance *instance, weir_now now, weir_error **error) {
    weir_helper *helper = &instance->helper;
    int64_t now_ms = now.steady_ms;
    if (now_ms >= helper->watch_ms) {
        weir_status status = watch(instance, error);
        helper->watch_ms = now_ms + (helper->doubts ? DOUBT_MS : WATCH_MS);
        return status == WEIR_OK ? look_for_orphans(instance, error) : status;
    }
    if (atomic_exchange(&instance->wants_survey, false)) return survey(instance, now, error);
    if (now_ms >= helper->trim_ms) {
        helper->trim_ms = now_ms + TRIM_MS;
        trim(instance);
    } else if (now_ms >= helper->survey_ms) {
        helper->survey_ms = now_ms + IDLE_SURVEY_MS;
        weir_helper_advise(instance, now);
        if (now_ms - helper->surveyed_ms < SURVEY_MS && !watches_ends(instance)) return WEIR_OK;
        return survey(instance, now, error);
    }
    return WEIR_OK;
}

static void begin(weir_instance *instance, int64_t now_ms) {
    weir_helper *helper = &instance->helper;
    helper->has_begun = true;
    helper->surveyed_ms = now_ms;
    helper->survey_ms = now_ms + IDLE_SURVEY_MS;
    helper->watch_ms = now_ms + WATCH_MS;
    helper->trim_ms = now_ms + TRIM_MS;
    helper->finish_ms = instance->options->exit_at_end ? now_ms : INT64_MAX;
}

static int64_t wind_down(weir_instance *instance) {
    if (instance->workers_done < instance->worker_count) return STOPPING_MS;
    if (!instance->helper.is_done && !instance->has_failed && !instance->is_cut_off) trim(instance);
    instance->helper.is_done = true;
    return WEIR_STEP_DONE;
}

static bool went_well(weir_status status) {
    return status == WEIR_OK || status == WEIR_UNAVAILABLE;
}

int64_t weir_instance_step_helper(weir_instance *instance, weir_now now) {
    weir_helper *helper = &instance->helper;
    if (instance->is_stopping) return wind_down(instance);
    if (!helper->has_begun) begin(instance, now.steady_ms);
    weir_error *error = NULL;
    weir_status status = weir_end_checks_answer(instance, &error);
    int64_t due_ms = INT64_MAX;
    if (status == WEIR_UNAVAILABLE) due_ms = now.steady_ms + RETRY_MS;
    if (went_well(status) && now.steady_ms >= helper->finish_ms) {
        helper->finish_ms = now.steady_ms + FINISH_MS;
        status = weir_helper_finish(instance, now, &error);
    }
    if (went_well(status)) status = weir_helper_answer(instance, now, &due_ms, &error);
    if (went_well(status)) status = do_chore(instance, now, &error);
    if (!went_well(status)) {
        weir_instance_fail(instance, status, error);
        return 0;
    }
    if (instance->wants_survey) return 0;
    due_ms = weir_min(weir_min(due_ms, helper->finish_ms), helper->survey_ms);
    due_ms = weir_min(weir_min(due_ms, helper->watch_ms), helper->trim_ms);
    return weir_max(due_ms - now.steady_ms, 0);
}
