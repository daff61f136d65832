/* Taking a lease from IDLE to RUNNING, and back. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"
#include "runtime/tombstones.h"
#include <stdlib.h>

weir_status weir_lease_new(weir_worker *worker, int32_t number, weir_lease **lease,
                           weir_error **error) {
    size_t node_count = worker->instance->layout->graph->node_count;
    weir_lease *made = calloc(1, sizeof *made);
    weir_counts *counts = calloc(2 * node_count, sizeof *counts);
    if (!made || !counts) {
        free(made);
        free(counts);
        return weir_fail_memory(error);
    }
    *made = (weir_lease){.worker = worker,
                         .number = number,
                         .clock_ms = WEIR_NO_TIME,
                         .counts = counts,
                         .draft = counts + node_count};
    weir_instance_lock(worker->instance);
    *lease = made;
    weir_instance_unlock(worker->instance);
    return WEIR_OK;
}

void weir_lease_free(weir_lease *lease) {
    if (!lease) return;
    weir_lease_stop(lease);
    free(lease->taps);
    free(lease->counts);
    free(lease);
}

static void set_stage(weir_lease *lease, weir_lease_stage stage) {
    weir_instance *instance = lease->worker->instance;
    weir_instance_lock(instance);
    lease->stage = stage;
    lease->is_asking = stage == WEIR_LEASE_ASKING || stage == WEIR_LEASE_PLACING;
    lease->asks_alone = false;
    lease->ask_after_ms = 0;
    lease->wait = (weir_wait){0};
    lease->ticket++;
    weir_instance_unlock(instance);
}

static void ask_helper(weir_lease *lease, weir_lease_stage stage) {
    weir_instance *instance = lease->worker->instance;
    set_stage(lease, stage);
    weir_instance_wake(instance, instance->worker_count);
}

static weir_status open_fetcher(const weir_lease *lease, weir_tap *tap, weir_error **error) {
    weir_client *client = lease->worker->client;
    tap->is_at_end = false;
    tap->unheard_since_ms = -1;
    tap->is_complete = false;
    tap->blocked_reviews = 0;
    return client->ops->open_fetcher(client, tap->topic, tap->partition, tap->position,
                                     &tap->fetcher, error);
}

static void close_fetcher(const weir_lease *lease, weir_tap *tap) {
    weir_client *client = lease->worker->client;
    if (tap->fetcher) client->ops->close_fetcher(client, tap->fetcher);
    tap->fetcher = NULL;
}

void weir_lease_stop(weir_lease *lease) {
    for (size_t i = 0; i < lease->tap_count; i++) {
        close_fetcher(lease, &lease->taps[i]);
        lease->taps[i].state = NULL;
    }
    if (lease->slot) weir_slot_free(lease->slot);
    lease->slot = NULL;
    weir_tombstones_end(lease);
    weir_global_rejects_close(&lease->rejects);
    lease->reject_cursor = (weir_reject_cursor){0};
    lease->rewrites_due_ms = 0;
    lease->bound_count = 0;
    lease->hop_ends = WEIR_ENDS_UNKNOWN;
    lease->is_rewinding = false;
    lease->must_commit = false;
    lease->has_written = false;
    lease->takes_part = false;
    lease->is_stale = false;
    set_stage(lease, WEIR_LEASE_IDLE);
}

void weir_lease_rewind(weir_lease *lease) {
    weir_lease_stop(lease);
    lease->is_rewinding = true;
}

static weir_status pool_failure(const weir_lease *lease, weir_status status, weir_error **error) {
    if (status != WEIR_OK) weir_error_copy(error, weir_kv_pool_error(lease->worker->pool));
    return status;
}

/* ---- Opening ---- */

static weir_tap blank_tap(const weir_topic *topic, int32_t partition, bool is_table) {
    return (weir_tap){.topic = topic,
                      .partition = partition,
                      .is_table = is_table,
                      .committed = WEIR_NO_OFFSET,
                      .high = WEIR_NO_OFFSET};
}

static weir_status make_taps(weir_lease *lease, weir_error **error) {
    size_t input_count = 0;
    size_t state_count = 0;
    const weir_slot_input *inputs = weir_slot_inputs(lease->slot, &input_count);
    const weir_slot_state *states = weir_slot_states(lease->slot, &state_count);
    if (lease->number == WEIR_GLOBAL_SLOT) state_count = 0;
    weir_tap *taps = calloc(input_count + state_count + 1, sizeof *taps);
    if (!taps) return weir_fail_memory(error);
    for (size_t i = 0; i < input_count; i++)
        taps[i] = blank_tap(inputs[i].topic, inputs[i].partition, inputs[i].is_table);
    for (size_t i = 0; i < state_count; i++)
        taps[input_count + i] = blank_tap(states[i].changelog, lease->number, false);
    weir_instance_lock(lease->worker->instance);
    lease->taps = taps;
    lease->input_count = input_count;
    lease->tap_count = input_count + state_count;
    weir_instance_unlock(lease->worker->instance);
    return WEIR_OK;
}

static weir_status open_slot(weir_lease *lease, weir_error **error) {
    weir_worker *worker = lease->worker;
    weir_instance *instance = worker->instance;
    const weir_lease *globals = worker->leases[instance->slot_count];
    const weir_outlet outlet =
        lease == globals
            ? weir_global_rejects_open(&lease->rejects, worker->pool, instance->setup.heap)
            : weir_lease_outlet(lease);
    const weir_slot_setup setup = {.layout = instance->layout,
                                   .heap = instance->setup.heap,
                                   .pool = worker->pool,
                                   .globals = globals && globals != lease ? globals->slot : NULL,
                                   .neighbours = &worker->neighbours,
                                   .outlet = outlet,
                                   .requests = &worker->exchange.requests,
                                   .queue_bytes = instance->setup.queue_bytes,
                                   .user = instance->options->user,
                                   .on_reject = instance->options->on_reject,
                                   .on_trace = instance->options->on_trace};
    WEIR_TRY(weir_slot_new(&setup, lease->number, &lease->slot, error));
    if (!lease->taps) WEIR_TRY(make_taps(lease, error));
    size_t count = 0;
    const weir_slot_state *states = weir_slot_states(lease->slot, &count);
    for (size_t i = lease->input_count; i < lease->tap_count; i++)
        lease->taps[i].state = states[i - lease->input_count].state;
    set_stage(lease, WEIR_LEASE_BINDING);
    return WEIR_OK;
}

/* ---- Restoring ---- */

static const weir_listing *listing_of(const weir_lease *lease, const weir_tap *tap) {
    return &lease->worker->instance->catalog->listings[tap->topic->index];
}

/* Why the changelog does not continue the checkpoint, or NULL if it does. */
static const char *flaw_of_checkpoint(const weir_lease *lease, const weir_tap *tap) {
    const weir_listing *listing = listing_of(lease, tap);
    const weir_checkpoint *checkpoint = &tap->replaying;
    if (checkpoint->topic_id != listing->enrolment->stamp) return "it is from before a reset";
    if (checkpoint->offset < tap->low) return "the changelog has been trimmed past it";
    return NULL;
}

static bool is_ahead_of_changelog(const weir_lease *lease, const weir_tap *tap) {
    return tap->replaying.topic_id == listing_of(lease, tap)->enrolment->stamp &&
           tap->replaying.offset > tap->committed;
}

static weir_status begin_replay(weir_lease *lease, weir_tap *tap, weir_error **error) {
    weir_instance *instance = lease->worker->instance;
    if (is_ahead_of_changelog(lease, tap))
        return weir_fail(error, WEIR_CORRUPT,
                         "partition %d of topic '%s' ends at offset %lld, but had committed state "
                         "up to %lld: it was recreated or truncated; start over with `weir reset`",
                         tap->partition, tap->topic->name, (long long)tap->committed,
                         (long long)tap->replaying.offset);
    const char *flaw = tap->replaying.offset >= 0 ? flaw_of_checkpoint(lease, tap) : NULL;
    if (flaw) {
        weir_instance_log(instance, WEIR_LOG_INFO, "rebuilding",
                          "discarding the local copy of partition %d of '%s': %s", tap->partition,
                          tap->topic->name, flaw);
        WEIR_TRY(pool_failure(lease, weir_state_wipe(tap->state), error));
    }
    if (flaw || tap->replaying.offset < 0) {
        tap->replaying = (weir_checkpoint){tap->low, listing_of(lease, tap)->enrolment->stamp};
        weir_state_rebuild_from(tap->state, tap->low);
    }
    tap->position = tap->replaying.offset;
    weir_instance_lock(instance);
    tap->restored = 0;
    tap->to_restore = weir_max(tap->committed - tap->position, 0);
    weir_instance_unlock(instance);
    return tap->position < tap->committed ? open_fetcher(lease, tap, error) : WEIR_OK;
}

static weir_status open_placed_inputs(weir_lease *lease, weir_error **error) {
    for (size_t i = 0; i < lease->input_count; i++) {
        weir_tap *tap = &lease->taps[i];
        if (tap->fetcher || tap->bearing.is_unplaced) continue;
        tap->position = tap->committed;
        WEIR_TRY(open_fetcher(lease, tap, error));
    }
    return WEIR_OK;
}

static weir_status begin_restore(weir_lease *lease, weir_error **error) {
    for (size_t i = lease->input_count; i < lease->tap_count; i++)
        WEIR_TRY(begin_replay(lease, &lease->taps[i], error));
    WEIR_TRY(open_placed_inputs(lease, error)); /* to be prefetched meanwhile */
    set_stage(lease, WEIR_LEASE_RESTORING);
    return WEIR_OK;
}

/* State is bound before the broker is asked, so that no other worker of this process can move a
 * checkpoint past the answer. */
static weir_status bind_states(weir_lease *lease, weir_error **error) {
    while (lease->input_count + lease->bound_count < lease->tap_count) {
        weir_tap *tap = &lease->taps[lease->input_count + lease->bound_count];
        weir_status status = weir_state_bind(tap->state, tap->topic, &tap->replaying);
        if (status == WEIR_UNAVAILABLE) return WEIR_OK;
        WEIR_TRY(pool_failure(lease, status, error));
        if (is_ahead_of_changelog(lease, tap)) lease->is_rewinding = false;
        lease->bound_count++;
    }
    if (lease->is_rewinding) return begin_restore(lease, error);
    ask_helper(lease, WEIR_LEASE_ASKING);
    return WEIR_OK;
}

/* False while the helper has not answered. */
static bool take_bearings(weir_lease *lease) {
    weir_instance *instance = lease->worker->instance;
    weir_instance_lock(instance);
    bool is_answered = !lease->is_asking;
    if (is_answered) lease->is_seeded = true;
    for (size_t i = 0; is_answered && i < lease->tap_count; i++) {
        weir_tap *tap = &lease->taps[i];
        bool is_input = i < lease->input_count;
        tap->low = tap->bearing.low;
        tap->high = tap->bearing.high;
        tap->high_wall_ms = -1;
        tap->skipping = tap->bearing.skipped;
        tap->committed = is_input ? tap->bearing.start : tap->bearing.high;
        if (is_input && !tap->bearing.is_committed) lease->is_seeded = false;
    }
    weir_instance_unlock(instance);
    return is_answered;
}

static weir_status replay_batch(weir_lease *lease, weir_tap *tap, bool *busy, weir_error **error) {
    weir_worker *worker = lease->worker;
    weir_batch batch = {.end_offset = WEIR_NO_OFFSET};
    WEIR_TRY(worker->client->ops->fetch(worker->client, tap->fetcher, &batch, error));
    if (batch.out_of_range) lease->is_stale = true;
    if (batch.count == 0 && batch.end_offset == WEIR_NO_OFFSET) return WEIR_OK;
    *busy = true;

    int64_t reached = batch.count ? batch.messages[batch.count - 1].offset + 1 : tap->position;
    tap->position = weir_min(weir_max(reached, batch.end_offset), tap->committed);
    tap->unheard_since_ms = -1;
    tap->is_at_end = batch.end_offset != WEIR_NO_OFFSET;
    size_t count = batch.count;
    while (count > 0 && batch.messages[count - 1].offset >= tap->committed) count--;
    bool is_whole = tap->position == tap->committed;
    weir_checkpoint checkpoint = tap->replaying;
    checkpoint.offset = tap->position;
    WEIR_TRY(pool_failure(lease, weir_state_replay(tap->state, batch.messages, count, &checkpoint),
                          error));
    if (is_whole) close_fetcher(lease, tap);

    weir_instance_lock(worker->instance);
    tap->restored = tap->position - tap->replaying.offset;
    weir_instance_unlock(worker->instance);
    return pool_failure(lease, weir_kv_pool_tick(worker->pool, worker->now.wall_ms), error);
}

static weir_status begin_seeding(weir_lease *lease, weir_error **error) {
    WEIR_TRY(open_placed_inputs(lease, error));
    lease->must_commit = lease->number != WEIR_GLOBAL_SLOT;
    set_stage(lease, WEIR_LEASE_SEEDING);
    return WEIR_OK;
}

/* Only now can the progress state say whether an input without an offset is new, or has lost it. */
static weir_status place_inputs(weir_lease *lease, weir_error **error) {
    weir_instance *instance = lease->worker->instance;
    bool needs_helper = false;
    for (size_t i = 0; i < lease->input_count; i++) {
        weir_bearing *bearing = &lease->taps[i].bearing;
        if (!bearing->is_unplaced) continue;
        weir_stored_position stored;
        WEIR_TRY(pool_failure(lease, weir_slot_stored_position(lease->slot, i, &stored), error));
        weir_instance_lock(instance);
        bearing->stored = stored;
        bearing->is_unplaced = stored.offset >= 0 || instance->options->from != WEIR_FROM_EARLIEST;
        weir_instance_unlock(instance);
        needs_helper |= bearing->is_unplaced;
    }
    if (!needs_helper) return begin_seeding(lease, error);
    ask_helper(lease, WEIR_LEASE_PLACING);
    return WEIR_OK;
}

static weir_status restore(weir_lease *lease, bool *busy, weir_error **error) {
    weir_worker *worker = lease->worker;
    bool is_whole = true;
    int64_t replayed = 0;
    for (size_t i = lease->input_count; i < lease->tap_count; i++) {
        weir_tap *tap = &lease->taps[i];
        if (tap->fetcher && !weir_kv_pool_is_full(worker->pool))
            WEIR_TRY(replay_batch(lease, tap, busy, error));
        if (!tap->fetcher && !weir_state_is_whole(tap->state))
            return weir_fail(
                error, WEIR_CORRUPT,
                "records that Weir still needs were deleted from partition %d of topic "
                "'%s', by hand or by its retention, so its state cannot be rebuilt; "
                "run it where its state folder is intact, or start over with `weir reset`",
                tap->partition, tap->topic->name);
        is_whole &= !tap->fetcher;
        replayed += tap->restored;
    }
    if (lease->is_stale) {
        weir_lease_stop(lease);
    } else if (is_whole) {
        if (lease->number != WEIR_GLOBAL_SLOT)
            weir_instance_log(worker->instance, WEIR_LOG_INFO, "restored",
                              "partition %d is restored, after replaying %lld offsets",
                              lease->number, (long long)replayed);
        return place_inputs(lease, error);
    }
    return WEIR_OK;
}

/* ---- Starting ---- */

static weir_intake total(const weir_graph *graph, const weir_counts *counts) {
    weir_intake intake = {0};
    for (size_t i = 0; i < graph->listed_count; i++) {
        const weir_node *node = graph->listed[i];
        if (node->info.kind == WEIR_STEP_SOURCE) intake.read += counts[node->index].in;
        intake.rejected += weir_counts_rejected(&counts[node->index]);
    }
    return intake;
}

weir_intake weir_lease_count(weir_lease *lease) {
    const weir_graph *graph = lease->worker->instance->layout->graph;
    memset(lease->draft, 0, graph->node_count * sizeof *lease->draft);
    weir_slot_add_counts(lease->slot, lease->draft);
    weir_intake intake = total(graph, lease->draft);
    const weir_lease *globals = lease->worker->leases[lease->worker->instance->slot_count];
    if (lease->number != 0 || !globals) return intake;
    /* Slot 0 answers for the global tables, whose rejects it copies. */
    return weir_intake_add(
        intake, (weir_intake){total(graph, globals->counts).read, lease->reject_cursor.copied});
}

void weir_lease_share_counts(weir_lease *lease) {
    size_t node_count = lease->worker->instance->layout->graph->node_count;
    memcpy(lease->counts, lease->draft, node_count * sizeof *lease->counts);
    lease->counted = lease->intake;
    lease->has_work = weir_slot_has_work(lease->slot);
    lease->clock_ms = weir_max(weir_slot_time(lease->slot), WEIR_NO_TIME);
}

static weir_status recall_tables(weir_lease *lease, size_t input, weir_error **error) {
    weir_tap *tap = &lease->taps[input];
    WEIR_TRY(weir_slot_recall_tables(lease->slot, input, tap->low, error));
    int64_t from = weir_slot_cursor(lease->slot, input);
    if (from == tap->position) return WEIR_OK;
    weir_instance_log(lease->worker->instance, WEIR_LOG_INFO, "loading",
                      "a table has not had offsets %lld to %lld of partition %d of topic '%s', so "
                      "they are read again for it alone",
                      (long long)from, (long long)tap->position - 1, tap->partition,
                      tap->topic->name);
    close_fetcher(lease, tap);
    tap->position = from;
    return open_fetcher(lease, tap, error);
}

static weir_status start_slot(weir_lease *lease, weir_error **error) {
    weir_worker *worker = lease->worker;
    int64_t *offsets = calloc(lease->input_count + 1, sizeof *offsets);
    if (!offsets) return weir_fail_memory(error);
    for (size_t i = 0; i < lease->input_count; i++) {
        weir_tap *tap = &lease->taps[i];
        offsets[i] = tap->committed;
        tap->fed_wall_ms = tap->end_wall_ms = worker->now.wall_ms;
    }
    weir_status status = weir_slot_start(lease->slot, offsets, worker->now.wall_ms, error);
    free(offsets);
    WEIR_TRY(status);
    weir_tombstones_apply(lease);
    for (size_t i = 0; i < lease->input_count; i++) WEIR_TRY(recall_tables(lease, i, error));
    lease->intake = weir_lease_count(lease);
    lease->ran_ms = worker->now.steady_ms;
    lease->committed_ms = worker->now.steady_ms;
    weir_instance_lock(worker->instance);
    weir_lease_share_counts(lease);
    lease->watches_ends = weir_slot_watches_ends(lease->slot);
    lease->stage = WEIR_LEASE_RUNNING;
    weir_instance_unlock(worker->instance);
    return WEIR_OK;
}

static weir_status start_when_ready(weir_lease *lease, bool *busy, weir_error **error) {
    const weir_worker *worker = lease->worker;
    if (lease->number == WEIR_GLOBAL_SLOT) return start_slot(lease, error);
    bool is_checked = false;
    WEIR_TRY(pool_failure(lease, weir_tombstones_check(lease, &is_checked, busy, error), error));
    bool has_globals = worker->globals_loaded || !worker->instance->has_globals;
    return is_checked && lease->is_seeded && has_globals ? start_slot(lease, error) : WEIR_OK;
}

static weir_status advance(weir_lease *lease, bool *busy, weir_error **error) {
    switch (lease->stage) {
    case WEIR_LEASE_IDLE: return open_slot(lease, error);
    case WEIR_LEASE_BINDING: return bind_states(lease, error);
    case WEIR_LEASE_ASKING: return take_bearings(lease) ? begin_restore(lease, error) : WEIR_OK;
    case WEIR_LEASE_RESTORING: return restore(lease, busy, error);
    case WEIR_LEASE_PLACING: return take_bearings(lease) ? begin_seeding(lease, error) : WEIR_OK;
    case WEIR_LEASE_SEEDING: return start_when_ready(lease, busy, error);
    default: return WEIR_OK;
    }
}

weir_status weir_lease_advance(weir_lease *lease, bool *busy, weir_error **error) {
    weir_lease_stage before = lease->stage;
    WEIR_TRY(advance(lease, busy, error));
    if (lease->stage != before) *busy = true;
    return WEIR_OK;
}

bool weir_lease_has_changes(const weir_lease *lease) {
    return lease->stage == WEIR_LEASE_RUNNING &&
           (lease->has_written || weir_slot_has_changes(lease->slot));
}
