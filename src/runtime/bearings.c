/* Finding where a slot starts. The order of the questions matters:
 *   1. The low watermarks, so that no trimming can get ahead of the offsets.
 *   2. The group's offsets, which wait for a predecessor that has sent its own to commit or abort.
 *   3. Only then the high watermarks, so that the changelogs hold all that those offsets imply.
 * An input for which the group has no offset is placed by a second question, once the slot has
 * restored its progress: where that says it was, or else as the application's `from` says. */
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
    weir_lease_stage stage; /* of every lease that asks: ASKING or PLACING */
    question *questions;
    size_t question_count;
    const weir_tap **taps;
    weir_bearing *bearings;
    bool *chosen; /* the taps of the next call */
    weir_partition_offset *offsets;
    size_t tap_count;
} inquiry;

static void add_question(inquiry *r, weir_lease *lease) {
    if (r->question_count > 0 && lease->stage != r->stage) return;
    r->stage = lease->stage;
    r->questions[r->question_count++] = (question){lease, lease->ticket, r->tap_count};
    r->tap_count += lease->tap_count;
}

/* All new questions of one kind, or else the one unanswered question that has waited longest. */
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
    r->offsets = weir_arena_alloc(&r->arena, count, sizeof *r->offsets);
    if (!r->taps || !r->bearings || !r->chosen || !r->offsets) return false;
    weir_instance_lock(r->instance);
    for (size_t q = 0; q < r->question_count; q++) {
        const weir_lease *lease = r->questions[q].lease;
        for (size_t i = 0, at = r->questions[q].first; i < lease->tap_count; i++, at++) {
            r->taps[at] = &lease->taps[i];
            if (r->stage == WEIR_LEASE_PLACING) r->bearings[at] = lease->taps[i].bearing;
        }
    }
    weir_instance_unlock(r->instance);
    return true;
}

/* Asks about the chosen taps: for `group`'s offsets, or without one for those at `time_ms`. Lane
 * i's answer is left in offsets[i]. */
static weir_status ask(inquiry *r, const char *group, int64_t time_ms, weir_error **error) {
    weir_transport *transport = r->instance->transport;
    size_t count = 0;
    for (size_t i = 0; i < r->tap_count; i++)
        if (r->chosen[i])
            r->offsets[count++] = (weir_partition_offset){r->taps[i]->topic->name,
                                                          r->taps[i]->partition, WEIR_NO_OFFSET};
    if (count == 0) return WEIR_OK;
    WEIR_TRY(group ? transport->ops->committed_offsets(transport, group, r->offsets, count, error)
                   : transport->ops->list_offsets(transport, time_ms, r->offsets, count, error));
    for (size_t i = r->tap_count; i-- > 0;)
        if (r->chosen[i]) r->offsets[i] = r->offsets[--count];
    return WEIR_OK;
}

static weir_status ask_watermarks(inquiry *r, int64_t which, weir_error **error) {
    for (size_t i = 0; i < r->tap_count; i++)
        r->chosen[i] = r->stage == WEIR_LEASE_ASKING || r->bearings[i].is_unplaced;
    WEIR_TRY(ask(r, NULL, which, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        weir_bearing *bearing = &r->bearings[i];
        if (!r->chosen[i]) continue;
        *(which == WEIR_LOW_WATERMARK ? &bearing->low : &bearing->high) = r->offsets[i].offset;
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
        bearing->is_committed = r->chosen[i] && r->offsets[i].offset >= 0;
        bearing->is_unplaced = r->chosen[i] && !bearing->is_committed;
        bearing->start = bearing->is_committed ? r->offsets[i].offset : bearing->low;
    }
    return WEIR_OK;
}

static const weir_listing *listing_of(const inquiry *r, const weir_tap *tap) {
    return &r->instance->catalog->listings[tap->topic->index];
}

static weir_status take_landmark(void *found, const weir_message *messages, size_t count) {
    *(weir_landmark *)found = weir_landmark_of(&messages[count - 1]);
    return WEIR_OK;
}

/* Where topic ids are known, the catalog has compared them already. */
static weir_status check_same_topic(inquiry *r, const weir_tap *tap, const weir_bearing *bearing,
                                    weir_error **error) {
    const weir_listing *listing = listing_of(r, tap);
    const weir_stored_position *stored = &bearing->stored;
    if (stored->offset == 0 || (listing->enrolment->topic_id[0] && listing->found->id[0]))
        return WEIR_OK;
    if (stored->predates_landmarks && stored->offset <= bearing->high)
        return weir_fail(error, WEIR_CORRUPT,
                         "the group has lost its offset in partition %d of topic '%s', which may "
                         "have been recreated. If it was not, set that offset to %lld with "
                         "kafka-consumer-groups; otherwise start over with `weir reset`",
                         tap->partition, listing->name, (long long)stored->offset);
    int64_t end = stored->landmark.end_offset;
    if (end <= bearing->low) return WEIR_OK;
    weir_transport *transport = r->instance->transport;
    weir_partition_offset from = {listing->name, tap->partition, end - 1};
    weir_landmark found = {0};
    if (end <= bearing->high)
        WEIR_TRY(transport->ops->read_range(transport, &from, end, take_landmark, &found, error));
    bool may_be_compacted = end <= bearing->high && weir_facts_may_compact(listing->found);
    if (found.end_offset ? found.hash == stored->landmark.hash : may_be_compacted) return WEIR_OK;
    return weir_fail(error, WEIR_CORRUPT,
                     "topic '%s' was deleted and recreated, so the application's offsets in it "
                     "mean nothing; start over with `weir reset`",
                     listing->name);
}

static weir_status resume_lost_inputs(inquiry *r, weir_error **error) {
    for (size_t i = 0; i < r->tap_count; i++) {
        weir_bearing *bearing = &r->bearings[i];
        if (!bearing->is_unplaced) continue;
        bearing->start = bearing->stored.offset >= 0 ? bearing->stored.offset : bearing->low;
        if (bearing->stored.offset >= 0) WEIR_TRY(check_same_topic(r, r->taps[i], bearing, error));
    }
    return WEIR_OK;
}

/* A partition that was added to a topic after the application first met it has only new records. */
static bool is_new_stream(const inquiry *r, const weir_tap *tap, const weir_bearing *bearing) {
    return bearing->is_unplaced && bearing->stored.offset < 0 &&
           tap->topic->role == WEIR_ROLE_SOURCE && !tap->is_table &&
           (r->instance->options->from != WEIR_FROM_LATEST ||
            tap->partition < listing_of(r, tap)->enrolment->partition_count);
}

static weir_status place_new_inputs(inquiry *r, weir_error **error) {
    const weir_app_options *options = r->instance->options;
    if (options->from == WEIR_FROM_EARLIEST) return WEIR_OK;
    bool by_group = options->from == WEIR_FROM_GROUP;
    for (size_t i = 0; i < r->tap_count; i++)
        r->chosen[i] = is_new_stream(r, r->taps[i], &r->bearings[i]);
    int64_t time_ms = options->from == WEIR_FROM_TIME ? options->from_time_ms : WEIR_HIGH_WATERMARK;
    WEIR_TRY(ask(r, by_group ? options->from_group : NULL, time_ms, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        if (!r->chosen[i]) continue;
        weir_bearing *bearing = &r->bearings[i];
        int64_t offset = r->offsets[i].offset;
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
    if (!is_source || !r->instance->options->accept_gaps)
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

static weir_status find_offsets(inquiry *r, weir_error **error) {
    WEIR_TRY(ask_watermarks(r, WEIR_LOW_WATERMARK, error));
    WEIR_TRY(ask_offsets(r, error));
    WEIR_TRY(ask_watermarks(r, WEIR_HIGH_WATERMARK, error));
    for (size_t i = 0; i < r->tap_count; i++)
        WEIR_TRY(check_range(r, r->taps[i], &r->bearings[i], error));
    return WEIR_OK;
}

static weir_status place_inputs(inquiry *r, weir_error **error) {
    WEIR_TRY(ask_watermarks(r, WEIR_LOW_WATERMARK, error));
    WEIR_TRY(ask_watermarks(r, WEIR_HIGH_WATERMARK, error));
    WEIR_TRY(resume_lost_inputs(r, error));
    WEIR_TRY(place_new_inputs(r, error));
    for (size_t i = 0; i < r->tap_count; i++) {
        weir_bearing *bearing = &r->bearings[i];
        if (!bearing->is_unplaced) continue;
        bearing->is_unplaced = false;
        WEIR_TRY(check_range(r, r->taps[i], bearing, error));
        if (bearing->stored.offset >= 0)
            weir_instance_log(r->instance, WEIR_LOG_WARNING, "offset restored",
                              "the group's offset in partition %d of topic '%s' was deleted or has "
                              "expired; carrying on from %lld, where the last commit left it. To "
                              "read a topic again, use `weir reset`",
                              r->taps[i]->partition, r->taps[i]->topic->name,
                              (long long)bearing->stored.offset);
    }
    return WEIR_OK;
}

static weir_status find_bearings(inquiry *r, weir_error **error) {
    if (!list_taps(r)) return weir_fail_memory(error);
    return r->stage == WEIR_LEASE_ASKING ? find_offsets(r, error) : place_inputs(r, error);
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
        instance->transport->ops->explain_silence(instance->transport, trouble, sizeof trouble);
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
