/* Finding where a slot starts. The order of the questions matters:
 *   1. The low watermarks, so that no trimming can get ahead of the offsets.
 *   2. The group's offsets, which wait for a predecessor that has sent its own to commit or abort.
 *   3. Only then the high watermarks, so that the changelogs hold all that those offsets imply. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"

enum { ASK_AGAIN_MS = 20, TROUBLE_SIZE = 1024 };

typedef struct question {
    weir_lease *lease;
    uint64_t ticket;
    size_t first; /* of its taps, in the inquiry's arrays */
} question;

/* The questions that are put to the broker together. */
typedef struct inquiry {
    weir_instance *instance;
    weir_arena arena;
    question *questions;
    size_t question_count;
    const weir_tap **taps;
    weir_bearing *bearings;
    bool *chosen; /* the taps of the next call */
    weir_position *positions;
    size_t tap_count;
} inquiry;

static void add_question(inquiry *r, weir_lease *lease) {
    r->questions[r->question_count++] = (question){lease, lease->ticket, r->tap_count};
    r->tap_count += lease->tap_count;
}

/* All new questions, or else the one unanswered question that has waited longest. */
static void gather(inquiry *r, int64_t now_ms, int64_t *due_ms) {
    weir_instance *instance = r->instance;
    weir_lease *oldest = NULL;
    weir_instance_lock(instance);
    for (size_t w = 0; w < instance->worker_count; w++) {
        for (size_t i = 0; i <= instance->slot_count; i++) {
            weir_lease *lease = instance->workers[w].leases[i];
            if (!lease || !lease->is_asking) continue;
            *due_ms = weir_min(*due_ms, lease->ask_after_ms);
            if (!r->questions) continue;
            if (!lease->asks_alone)
                add_question(r, lease);
            else if (!oldest || lease->ask_after_ms < oldest->ask_after_ms)
                oldest = lease;
        }
    }
    if (r->question_count == 0 && oldest && oldest->ask_after_ms <= now_ms) add_question(r, oldest);
    weir_instance_unlock(instance);
}

static bool list_taps(inquiry *r) {
    size_t count = r->tap_count + 1;
    r->taps = weir_arena_alloc(&r->arena, count, sizeof(weir_tap *));
    r->bearings = weir_arena_alloc(&r->arena, count, sizeof *r->bearings);
    r->chosen = weir_arena_alloc(&r->arena, count, sizeof *r->chosen);
    r->positions = weir_arena_alloc(&r->arena, count, sizeof *r->positions);
    if (!r->taps || !r->bearings || !r->chosen || !r->positions) return false;
    for (size_t q = 0; q < r->question_count; q++) {
        const weir_lease *lease = r->questions[q].lease;
        for (size_t i = 0; i < lease->tap_count; i++)
            r->taps[r->questions[q].first + i] = &lease->taps[i];
    }
    return true;
}

/* Asks about the chosen taps: for `group`'s offsets, or without one for those at `time_ms`. Lane
 * i's answer is left in positions[i]. */
static weir_status ask(inquiry *r, const char *group, int64_t time_ms, weir_error **error) {
    weir_transport *transport = r->instance->transport;
    size_t count = 0;
    for (size_t i = 0; i < r->tap_count; i++)
        if (r->chosen[i])
            r->positions[count++] =
                (weir_position){r->taps[i]->topic->name, r->taps[i]->partition, WEIR_NO_OFFSET};
    if (count == 0) return WEIR_OK;
    WEIR_TRY(group ? transport->ops->committed(transport, group, r->positions, count, error)
                   : transport->ops->locate(transport, time_ms, r->positions, count, error));
    for (size_t i = r->tap_count; i-- > 0;)
        if (r->chosen[i]) r->positions[i] = r->positions[--count];
    return WEIR_OK;
}

static weir_status ask_watermarks(inquiry *r, int64_t which, weir_error **error) {
    for (size_t i = 0; i < r->tap_count; i++) r->chosen[i] = true;
    WEIR_TRY(ask(r, NULL, which, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        weir_bearing *bearing = &r->bearings[i];
        *(which == WEIR_LOW_WATERMARK ? &bearing->low : &bearing->high) = r->positions[i].offset;
    }
    return WEIR_OK;
}

static void choose_inputs(inquiry *r) {
    for (size_t q = 0; q < r->question_count; q++) {
        const weir_lease *lease = r->questions[q].lease;
        for (size_t i = 0; i < lease->tap_count; i++)
            r->chosen[r->questions[q].first + i] =
                i < lease->input_count && lease->number != WEIR_GLOBAL_SLOT;
    }
}

static weir_status ask_offsets(inquiry *r, weir_error **error) {
    choose_inputs(r);
    WEIR_TRY(ask(r, r->instance->setup.application, 0, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        weir_bearing *bearing = &r->bearings[i];
        bearing->is_committed = r->chosen[i] && r->positions[i].offset >= 0;
        bearing->start = bearing->is_committed ? r->positions[i].offset : bearing->low;
    }
    return WEIR_OK;
}

/* A slot commits where it starts before it writes anything. So if it has state but no offsets,
 * they were lost, and to start from the beginning would count every record twice. */
static weir_status check_offsets_exist(inquiry *r, const question *q, weir_error **error) {
    const weir_lease *lease = q->lease;
    const weir_bearing *bearings = &r->bearings[q->first];
    bool has_state = false;
    for (size_t i = 0; i < lease->tap_count; i++) {
        if (bearings[i].is_committed) return WEIR_OK;
        has_state |= i >= lease->input_count && bearings[i].high > 0;
    }
    if (!has_state) return WEIR_OK;
    /* Unless this worker has been expelled, and a successor has got that far meanwhile. */
    choose_inputs(r);
    WEIR_TRY(ask(r, r->instance->setup.application, 0, error));
    for (size_t i = 0; i < lease->input_count; i++)
        if (r->positions[q->first + i].offset >= 0) return WEIR_UNAVAILABLE;
    return weir_fail(
        error, WEIR_CORRUPT,
        "application '%s' has state for partition %d but no offsets in topic '%s': the topic was "
        "recreated, or the group was deleted or expired (offsets.retention.minutes). Set the "
        "group's offsets with kafka-consumer-groups, or start over with `weir reset`",
        r->instance->setup.application, lease->number, lease->taps[0].topic->name);
}

static weir_status place_new_inputs(inquiry *r, weir_error **error) {
    const weir_app_options *options = r->instance->options;
    if (options->from == WEIR_FROM_EARLIEST) return WEIR_OK;
    bool by_group = options->from == WEIR_FROM_GROUP;
    choose_inputs(r);
    for (size_t i = 0; i < r->tap_count; i++)
        r->chosen[i] = r->chosen[i] && !r->bearings[i].is_committed &&
                       r->taps[i]->topic->role == WEIR_ROLE_SOURCE && !r->taps[i]->is_table;
    int64_t time_ms = options->from == WEIR_FROM_TIME ? options->from_time_ms : WEIR_HIGH_WATERMARK;
    WEIR_TRY(ask(r, by_group ? options->from_group : NULL, time_ms, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        if (!r->chosen[i]) continue;
        weir_bearing *bearing = &r->bearings[i];
        int64_t offset = r->positions[i].offset;
        if (offset >= 0) bearing->start = offset;
        if (offset < 0 && bearing->high > bearing->low)
            weir_instance_log(r->instance, WEIR_LOG_WARNING, "no offset",
                              "group '%s' has no offset for partition %d of topic '%s', which is "
                              "read from its beginning",
                              options->from_group, r->taps[i]->partition, r->taps[i]->topic->name);
        /* This answer is newer than the watermark. */
        bearing->high = weir_max(bearing->high, by_group ? 0 : bearing->start);
    }
    return WEIR_OK;
}

static weir_status check_range(const inquiry *r, const weir_tap *tap, weir_bearing *bearing,
                               weir_error **error) {
    const char *topic = tap->topic->name;
    if (bearing->start > bearing->high)
        return weir_fail(error, WEIR_CORRUPT,
                         "partition %d of topic '%s' ends at offset %lld, but was read up to %lld: "
                         "it was recreated or truncated; start over with `weir reset`",
                         tap->partition, topic, (long long)bearing->high,
                         (long long)bearing->start);
    if (bearing->start >= bearing->low) return WEIR_OK;
    bool is_source = tap->topic->role == WEIR_ROLE_SOURCE;
    /* Without transactions, an expelled worker can move a hop's offset back below a trim. */
    const weir_app_options *options = r->instance->options;
    if (!(is_source ? options->accept_gaps : options->at_least_once))
        return weir_fail(error, WEIR_CORRUPT,
                         "offsets %lld to %lld of partition %d of topic '%s' were deleted before "
                         "they were read; %sstart over with `weir reset`",
                         (long long)bearing->start, (long long)bearing->low - 1, tap->partition,
                         topic, is_source ? "carry on without them with --accept-gaps, or " : "");
    weir_instance_log(r->instance, WEIR_LOG_WARNING, "gap",
                      "skipping offsets %lld to %lld of partition %d of topic '%s', which were "
                      "deleted before they were read",
                      (long long)bearing->start, (long long)bearing->low - 1, tap->partition,
                      topic);
    bearing->skipped = bearing->low - bearing->start;
    bearing->start = bearing->low;
    bearing->is_committed = false;
    return WEIR_OK;
}

static weir_status find_bearings(inquiry *r, weir_error **error) {
    if (!list_taps(r)) return weir_fail_memory(error);
    WEIR_TRY(ask_watermarks(r, WEIR_LOW_WATERMARK, error));
    WEIR_TRY(ask_offsets(r, error));
    WEIR_TRY(ask_watermarks(r, WEIR_HIGH_WATERMARK, error));
    for (size_t q = 0; q < r->question_count; q++)
        WEIR_TRY(check_offsets_exist(r, &r->questions[q], error));
    WEIR_TRY(place_new_inputs(r, error));
    for (size_t i = 0; i < r->tap_count; i++)
        WEIR_TRY(check_range(r, r->taps[i], &r->bearings[i], error));
    return WEIR_OK;
}

static void reply(inquiry *r, bool is_answered, int64_t now_ms) {
    weir_instance_lock(r->instance);
    for (size_t q = 0; q < r->question_count; q++) {
        weir_lease *lease = r->questions[q].lease;
        if (lease->ticket != r->questions[q].ticket) continue;
        lease->is_asking = !is_answered;
        lease->asks_alone = true;
        lease->ask_after_ms = now_ms + ASK_AGAIN_MS;
        for (size_t i = 0; is_answered && i < lease->tap_count; i++)
            lease->taps[i].bearing = r->bearings[r->questions[q].first + i];
    }
    weir_instance_unlock(r->instance);
    for (size_t w = 0; is_answered && w < r->instance->worker_count; w++)
        weir_instance_wake(r->instance, w);
}

static void warn_of_long_wait(weir_instance *instance, int64_t now_ms) {
    int64_t *warn_ms = &instance->helper.waiting_warn_ms;
    if (*warn_ms && now_ms < *warn_ms) return;
    if (*warn_ms) {
        char trouble[TROUBLE_SIZE];
        instance->transport->ops->trouble(instance->transport, trouble, sizeof trouble);
        weir_instance_log(instance, WEIR_LOG_WARNING, "waiting", "a partition cannot start yet. %s",
                          trouble);
    }
    *warn_ms = now_ms + WEIR_STALL_MS;
}

weir_status weir_helper_answer(weir_instance *instance, weir_now now, int64_t *due_ms,
                               weir_error **error) {
    inquiry r = {.instance = instance};
    int64_t first_ms = INT64_MAX;
    gather(&r, now.steady_ms, &first_ms);
    *due_ms = weir_min(*due_ms, first_ms);
    if (first_ms == INT64_MAX) instance->helper.waiting_warn_ms = 0;
    if (first_ms > now.steady_ms) return WEIR_OK;

    size_t most = instance->worker_count * (instance->slot_count + 1);
    r.questions = weir_arena_alloc(&r.arena, most, sizeof *r.questions);
    if (!r.questions) return weir_fail_memory(error);
    gather(&r, now.steady_ms, due_ms);
    weir_status status = find_bearings(&r, error);
    reply(&r, status == WEIR_OK, now.steady_ms);
    weir_arena_release(&r.arena);
    if (status == WEIR_UNAVAILABLE) warn_of_long_wait(instance, now.steady_ms);
    return status == WEIR_UNAVAILABLE ? WEIR_OK : status;
}
