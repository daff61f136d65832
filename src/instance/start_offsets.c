/* Finds the offsets at which a slot starts, for the runners that have asked. The broker is asked
 * three things, and their order matters:
 *   1. The low watermarks come first, so that no trimming can get ahead of the offsets.
 *   2. Then the group's offsets. If the slot's last owner has sent offsets in a transaction, the
 *      broker answers only once that has committed or aborted.
 *   3. Only then the high watermarks, so that the changelogs hold all that those offsets imply.
 * If the group has no offset for an input, the runner asks again after its restore. That input then
 * starts where the slot's progress store says that it was, or else as the `from` option says. */
#include "base/error.h"
#include "base/times.h"
#include "instance/internal.h"

enum { ASK_AGAIN_MS = 20, TROUBLE_SIZE = 1024 };

typedef struct request {
    weir_runner *runner;
    uint64_t number;
    size_t first; /* of its partitions, in the batch's arrays */
} request;

/* The requests that are put to the broker together. */
typedef struct batch {
    weir_instance *instance;
    weir_arena arena;
    weir_runner_phase phase; /* which all of the runners are in */
    request *requests;
    size_t request_count;
    const weir_assigned_partition **partitions;
    weir_start_offsets *starts;
    bool *chosen; /* the partitions of the next call */
    weir_partition_offset *offsets;
    size_t partition_count;
} batch;

static void add_request(batch *b, weir_runner *runner) {
    if (b->request_count > 0 && runner->phase != b->phase) return;
    b->phase = runner->phase;
    b->requests[b->request_count++] = (request){runner, runner->request.number, b->partition_count};
    b->partition_count += runner->partition_count;
}

/* All new requests of one kind, or else the one unanswered request that has waited longest. */
static void gather(batch *b, int64_t now_ms, int64_t *due_ms) {
    weir_instance *instance = b->instance;
    weir_runner *oldest = NULL;
    weir_lock(&instance->shared);
    for (size_t w = 0; w < instance->shared.worker_count; w++) {
        for (size_t i = 0; i <= instance->shared.slot_count; i++) {
            weir_runner *runner = instance->workers[w].runners[i];
            if (!runner || !runner->request.is_open) continue;
            *due_ms = weir_min(*due_ms, runner->request.retry_ms);
            if (!b->requests) continue;
            if (!runner->request.has_failed)
                add_request(b, runner);
            else if (!oldest || runner->request.retry_ms < oldest->request.retry_ms)
                oldest = runner;
        }
    }
    if (b->request_count == 0 && oldest && oldest->request.retry_ms <= now_ms)
        add_request(b, oldest);
    weir_unlock(&instance->shared);
}

static bool list_partitions(batch *b) {
    size_t count = b->partition_count + 1;
    b->partitions = weir_arena_alloc(&b->arena, count, sizeof(weir_assigned_partition *));
    b->starts = weir_arena_alloc(&b->arena, count, sizeof *b->starts);
    b->chosen = weir_arena_alloc(&b->arena, count, sizeof *b->chosen);
    b->offsets = weir_arena_alloc(&b->arena, count, sizeof *b->offsets);
    if (!b->partitions || !b->starts || !b->chosen || !b->offsets) return false;
    weir_lock(&b->instance->shared);
    for (size_t q = 0; q < b->request_count; q++) {
        const weir_runner *runner = b->requests[q].runner;
        for (size_t i = 0, at = b->requests[q].first; i < runner->partition_count; i++, at++) {
            b->partitions[at] = &runner->partitions[i];
            if (b->phase == WEIR_RUNNER_CHOOSING_OFFSETS)
                b->starts[at] = runner->partitions[i].start;
        }
    }
    weir_unlock(&b->instance->shared);
    return true;
}

/* Asks about the chosen partitions: for `group`'s offsets, or without one for those at `time_ms`.
 * Partition i's answer is left in offsets[i]. */
static weir_status ask(batch *b, const char *group, int64_t time_ms, weir_error **error) {
    weir_transport *transport = b->instance->shared.transport;
    size_t count = 0;
    for (size_t i = 0; i < b->partition_count; i++)
        if (b->chosen[i])
            b->offsets[count++] = (weir_partition_offset){b->partitions[i]->topic->name,
                                                          b->partitions[i]->number, WEIR_NO_OFFSET};
    if (count == 0) return WEIR_OK;
    WEIR_TRY(group ? transport->ops->committed_offsets(transport, group, b->offsets, count, error)
                   : transport->ops->list_offsets(transport, time_ms, b->offsets, count, error));
    for (size_t i = b->partition_count; i-- > 0;)
        if (b->chosen[i]) b->offsets[i] = b->offsets[--count];
    return WEIR_OK;
}

static weir_status ask_watermarks(batch *b, int64_t which, weir_error **error) {
    for (size_t i = 0; i < b->partition_count; i++)
        b->chosen[i] = b->phase == WEIR_RUNNER_FINDING_OFFSETS || b->starts[i].is_undecided;
    WEIR_TRY(ask(b, NULL, which, error));
    for (size_t i = 0; i < b->partition_count; i++) {
        weir_start_offsets *start = &b->starts[i];
        if (!b->chosen[i]) continue;
        *(which == WEIR_LOW_WATERMARK ? &start->low : &start->high) = b->offsets[i].offset;
    }
    return WEIR_OK;
}

static void choose_inputs(batch *b) {
    for (size_t q = 0; q < b->request_count; q++) {
        const weir_runner *runner = b->requests[q].runner;
        for (size_t i = 0; i < runner->partition_count; i++)
            b->chosen[b->requests[q].first + i] =
                i < runner->input_count && runner->number != WEIR_GLOBAL_SLOT;
    }
}

static weir_status ask_offsets(batch *b, weir_error **error) {
    choose_inputs(b);
    WEIR_TRY(ask(b, b->instance->shared.setup.application, 0, error));
    for (size_t i = 0; i < b->partition_count; i++) {
        weir_start_offsets *start = &b->starts[i];
        start->is_committed = b->chosen[i] && b->offsets[i].offset >= 0;
        start->is_undecided = b->chosen[i] && !start->is_committed;
        start->offset = start->is_committed ? b->offsets[i].offset : start->low;
    }
    return WEIR_OK;
}

static const weir_catalog_entry *entry_of(const batch *b, const weir_assigned_partition *input) {
    return &b->instance->catalog->entries[input->topic->index];
}

static weir_status take_landmark(void *found, const weir_message *messages, size_t count) {
    *(weir_landmark *)found = weir_landmark_of(&messages[count - 1]);
    return WEIR_OK;
}

/* Where topic ids are known, the catalog has compared them already. */
static weir_status check_same_topic(batch *b, const weir_assigned_partition *input,
                                    const weir_start_offsets *start, weir_error **error) {
    const weir_catalog_entry *entry = entry_of(b, input);
    const weir_stored_offset *stored = &start->stored;
    if (stored->offset == 0 || (entry->recorded->topic_id[0] && entry->found->id[0]))
        return WEIR_OK;
    if (stored->predates_landmarks && stored->offset <= start->high)
        return weir_fail(error, WEIR_CORRUPT,
                         "the group has lost its offset in partition %d of topic '%s', which may "
                         "have been recreated. If it was not, set that offset to %lld with "
                         "kafka-consumer-groups; otherwise start over with `weir reset`",
                         input->number, entry->name, (long long)stored->offset);
    int64_t end = stored->landmark.end_offset;
    if (end <= start->low) return WEIR_OK;
    weir_transport *transport = b->instance->shared.transport;
    weir_partition_offset from = {entry->name, input->number, end - 1};
    weir_landmark found = {0};
    if (end <= start->high)
        WEIR_TRY(transport->ops->read_range(transport, &from, end, take_landmark, &found, error));
    bool may_be_compacted = end <= start->high && weir_topic_may_compact(entry->found);
    if (found.end_offset ? found.hash == stored->landmark.hash : may_be_compacted) return WEIR_OK;
    return weir_fail(error, WEIR_CORRUPT,
                     "topic '%s' was deleted and recreated, so the application's offsets in it "
                     "mean nothing; start over with `weir reset`",
                     entry->name);
}

static weir_status resume_lost_inputs(batch *b, weir_error **error) {
    for (size_t i = 0; i < b->partition_count; i++) {
        weir_start_offsets *start = &b->starts[i];
        if (!start->is_undecided) continue;
        start->offset = start->stored.offset >= 0 ? start->stored.offset : start->low;
        if (start->stored.offset >= 0)
            WEIR_TRY(check_same_topic(b, b->partitions[i], start, error));
    }
    return WEIR_OK;
}

/* A partition that was added to a topic after the application first met it has only new records. */
static bool is_new_stream(const batch *b, const weir_assigned_partition *input,
                          const weir_start_offsets *start) {
    return start->is_undecided && start->stored.offset < 0 &&
           input->topic->role == WEIR_ROLE_SOURCE && !input->is_table &&
           (b->instance->shared.options->from != WEIR_FROM_LATEST ||
            input->number < entry_of(b, input)->recorded->partition_count);
}

static weir_status choose_for_new_inputs(batch *b, weir_error **error) {
    const weir_app_options *options = b->instance->shared.options;
    if (options->from == WEIR_FROM_EARLIEST) return WEIR_OK;
    bool by_group = options->from == WEIR_FROM_GROUP;
    for (size_t i = 0; i < b->partition_count; i++)
        b->chosen[i] = is_new_stream(b, b->partitions[i], &b->starts[i]);
    int64_t time_ms = options->from == WEIR_FROM_TIME ? options->from_time_ms : WEIR_HIGH_WATERMARK;
    WEIR_TRY(ask(b, by_group ? options->from_group : NULL, time_ms, error));
    for (size_t i = 0; i < b->partition_count; i++) {
        if (!b->chosen[i]) continue;
        weir_start_offsets *start = &b->starts[i];
        int64_t offset = b->offsets[i].offset;
        if (offset >= 0) start->offset = offset;
        if (offset < 0 && start->high > start->low)
            weir_shared_log(&b->instance->shared, WEIR_LOG_WARNING, "no offset",
                            "group '%s' has no offset for partition %d of topic '%s', which is "
                            "read from its beginning",
                            options->from_group, b->partitions[i]->number,
                            b->partitions[i]->topic->name);
        /* This answer is newer than the watermark. */
        start->high = weir_max(start->high, by_group ? 0 : start->offset);
    }
    return WEIR_OK;
}

static weir_status check_range(const batch *b, const weir_assigned_partition *input,
                               weir_start_offsets *start, weir_error **error) {
    const char *topic = input->topic->name;
    if (start->offset > start->high)
        return weir_fail(error, WEIR_CORRUPT,
                         "partition %d of topic '%s' ends at offset %lld, but was read up to %lld: "
                         "it was recreated or truncated; start over with `weir reset`",
                         input->number, topic, (long long)start->high, (long long)start->offset);
    if (start->offset >= start->low) return WEIR_OK;
    bool is_source = input->topic->role == WEIR_ROLE_SOURCE;
    if (!is_source || !b->instance->shared.options->accept_gaps)
        return weir_fail(error, WEIR_CORRUPT,
                         "offsets %lld to %lld of partition %d of topic '%s' were deleted before "
                         "they were read; %sstart over with `weir reset`",
                         (long long)start->offset, (long long)start->low - 1, input->number, topic,
                         is_source ? "carry on without them with --accept-gaps, or " : "");
    weir_shared_log(&b->instance->shared, WEIR_LOG_WARNING, "gap",
                    "skipping offsets %lld to %lld of partition %d of topic '%s', which were "
                    "deleted before they were read",
                    (long long)start->offset, (long long)start->low - 1, input->number, topic);
    start->skipped = start->low - start->offset;
    start->offset = start->low;
    start->is_committed = false;
    return WEIR_OK;
}

static weir_status find_offsets(batch *b, weir_error **error) {
    WEIR_TRY(ask_watermarks(b, WEIR_LOW_WATERMARK, error));
    WEIR_TRY(ask_offsets(b, error));
    WEIR_TRY(ask_watermarks(b, WEIR_HIGH_WATERMARK, error));
    for (size_t i = 0; i < b->partition_count; i++)
        WEIR_TRY(check_range(b, b->partitions[i], &b->starts[i], error));
    return WEIR_OK;
}

static weir_status choose_offsets(batch *b, weir_error **error) {
    WEIR_TRY(ask_watermarks(b, WEIR_LOW_WATERMARK, error));
    WEIR_TRY(ask_watermarks(b, WEIR_HIGH_WATERMARK, error));
    WEIR_TRY(resume_lost_inputs(b, error));
    WEIR_TRY(choose_for_new_inputs(b, error));
    for (size_t i = 0; i < b->partition_count; i++) {
        weir_start_offsets *start = &b->starts[i];
        if (!start->is_undecided) continue;
        start->is_undecided = false;
        WEIR_TRY(check_range(b, b->partitions[i], start, error));
        if (start->stored.offset >= 0)
            weir_shared_log(&b->instance->shared, WEIR_LOG_WARNING, "offset restored",
                            "the group's offset in partition %d of topic '%s' was deleted or has "
                            "expired; carrying on from %lld, where the last commit left it. To "
                            "read a topic again, use `weir reset`",
                            b->partitions[i]->number, b->partitions[i]->topic->name,
                            (long long)start->stored.offset);
    }
    return WEIR_OK;
}

static weir_status answer_batch(batch *b, weir_error **error) {
    if (!list_partitions(b)) return weir_fail_memory(error);
    return b->phase == WEIR_RUNNER_FINDING_OFFSETS ? find_offsets(b, error)
                                                   : choose_offsets(b, error);
}

static void reply(batch *b, bool is_answered, int64_t now_ms) {
    weir_lock(&b->instance->shared);
    for (size_t q = 0; q < b->request_count; q++) {
        weir_runner *runner = b->requests[q].runner;
        if (runner->request.number != b->requests[q].number) continue;
        runner->request.is_open = !is_answered;
        runner->request.has_failed = true;
        runner->request.retry_ms = now_ms + ASK_AGAIN_MS;
        for (size_t i = 0; is_answered && i < runner->partition_count; i++)
            runner->partitions[i].start = b->starts[b->requests[q].first + i];
    }
    weir_unlock(&b->instance->shared);
    for (size_t w = 0; is_answered && w < b->instance->shared.worker_count; w++)
        weir_wake_worker(&b->instance->shared, w);
}

static void warn_of_long_wait(weir_instance *instance, int64_t now_ms) {
    int64_t *warn_ms = &instance->start_warning_ms;
    if (*warn_ms && now_ms < *warn_ms) return;
    if (*warn_ms) {
        char trouble[TROUBLE_SIZE];
        instance->shared.transport->ops->explain_silence(instance->shared.transport, trouble,
                                                         sizeof trouble);
        weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "waiting",
                        "a partition cannot start yet. %s", trouble);
    }
    *warn_ms = now_ms + WEIR_STALL_MS;
}

weir_status weir_start_offsets_answer(weir_instance *instance, weir_now now, int64_t *due_ms,
                                      weir_error **error) {
    batch b = {.instance = instance};
    int64_t first_ms = INT64_MAX;
    gather(&b, now.steady_ms, &first_ms);
    *due_ms = weir_min(*due_ms, first_ms);
    if (first_ms == INT64_MAX) instance->start_warning_ms = 0;
    if (first_ms > now.steady_ms) return WEIR_OK;

    size_t most = instance->shared.worker_count * (instance->shared.slot_count + 1);
    b.requests = weir_arena_alloc(&b.arena, most, sizeof *b.requests);
    if (!b.requests) return weir_fail_memory(error);
    gather(&b, now.steady_ms, due_ms);
    weir_status status = answer_batch(&b, error);
    reply(&b, status == WEIR_OK, now.steady_ms);
    weir_arena_release(&b.arena);
    if (status == WEIR_UNAVAILABLE) warn_of_long_wait(instance, now.steady_ms);
    return status == WEIR_UNAVAILABLE ? WEIR_OK : status;
}
