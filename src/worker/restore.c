#include "worker/restore.h"

#include "base/times.h"
#include "worker/fetch.h"

weir_status weir_restore_lock_states(weir_runner *runner, bool *is_locked, weir_error **error) {
    size_t count = 0;
    const weir_slot_state *states = weir_slot_states(runner->slot, &count);
    for (; runner->input_count + runner->locked_count < runner->partition_count;
         runner->locked_count++) {
        weir_assigned_partition *changelog =
            &runner->partitions[runner->input_count + runner->locked_count];
        weir_restore_progress *restore = &changelog->restore;
        restore->state = states[runner->locked_count].state;
        weir_status status = weir_state_bind(restore->state, changelog->topic, &restore->from);
        if (status == WEIR_UNAVAILABLE) return WEIR_OK;
        WEIR_TRY(weir_worker_pool_status(runner->worker, status, error));
    }
    *is_locked = true;
    return WEIR_OK;
}

/* A checkpoint's `topic_id` is the stamp that its changelog had in the manifest, not Kafka's id. */
static uint64_t stamp_of(const weir_runner *runner, const weir_assigned_partition *changelog) {
    return runner->worker->shared->topics[changelog->topic->index].stamp;
}

static bool is_ahead(const weir_runner *runner, const weir_assigned_partition *changelog) {
    return changelog->restore.from.topic_id == stamp_of(runner, changelog) &&
           changelog->restore.from.offset > changelog->commit.offset;
}

bool weir_restore_is_ahead(const weir_runner *runner) {
    WEIR_EACH_CHANGELOG (changelog, runner)
        if (is_ahead(runner, changelog)) return true;
    return false;
}

/* Why the changelog does not continue the checkpoint, or NULL if it does. */
static const char *flaw_of_checkpoint(const weir_runner *runner,
                                      const weir_assigned_partition *changelog) {
    const weir_checkpoint *checkpoint = &changelog->restore.from;
    if (checkpoint->topic_id != stamp_of(runner, changelog)) return "it is from before a reset";
    if (checkpoint->offset < changelog->start.low) return "the changelog has been trimmed past it";
    return NULL;
}

static weir_status begin_replay(weir_runner *runner, weir_assigned_partition *changelog,
                                weir_error **error) {
    weir_shared *shared = runner->worker->shared;
    weir_restore_progress *restore = &changelog->restore;
    int64_t end = changelog->commit.offset;
    if (is_ahead(runner, changelog))
        return weir_fail(error, WEIR_CORRUPT,
                         "partition %d of topic '%s' ends at offset %lld, but had committed state "
                         "up to %lld: it was recreated or truncated; start over with `weir reset`",
                         changelog->number, changelog->topic->name, (long long)end,
                         (long long)restore->from.offset);
    const char *flaw = restore->from.offset >= 0 ? flaw_of_checkpoint(runner, changelog) : NULL;
    if (flaw) {
        weir_shared_log(shared, WEIR_LOG_INFO, "rebuilding",
                        "discarding the local copy of partition %d of '%s': %s", changelog->number,
                        changelog->topic->name, flaw);
        WEIR_TRY(weir_worker_pool_status(runner->worker, weir_state_wipe(restore->state), error));
    }
    if (flaw || restore->from.offset < 0) {
        restore->from = (weir_checkpoint){changelog->start.low, stamp_of(runner, changelog)};
        weir_state_rebuild_from(restore->state, changelog->start.low);
    }
    weir_lock(shared);
    restore->replayed = 0;
    restore->to_replay = weir_max(end - restore->from.offset, 0);
    weir_unlock(shared);
    if (restore->to_replay == 0) return WEIR_OK;
    return weir_fetch_open(runner, changelog, restore->from.offset, error);
}

weir_status weir_restore_begin(weir_runner *runner, weir_error **error) {
    WEIR_EACH_CHANGELOG (changelog, runner) WEIR_TRY(begin_replay(runner, changelog, error));
    return WEIR_OK;
}

/* Messages beyond the end that was found at the start are not part of the state that the slot's
 * offsets imply, so they are left out. */
static weir_status replay_batch(weir_runner *runner, weir_assigned_partition *changelog,
                                bool *is_busy, weir_error **error) {
    weir_worker *worker = runner->worker;
    weir_restore_progress *restore = &changelog->restore;
    int64_t end = changelog->commit.offset;
    weir_batch batch;
    WEIR_TRY(weir_fetch_batch(runner, changelog, &batch, error));
    if (!weir_batch_has_news(&batch)) return WEIR_OK;
    *is_busy = true;

    size_t count = batch.count;
    while (count > 0 && batch.messages[count - 1].offset >= end) count--;
    weir_checkpoint reached = {weir_min(changelog->fetch.offset, end), restore->from.topic_id};
    weir_status status = weir_state_replay(restore->state, batch.messages, count, &reached);
    WEIR_TRY(weir_worker_pool_status(worker, status, error));
    if (reached.offset == end) weir_fetch_close(runner, changelog);

    weir_lock(worker->shared);
    restore->replayed = reached.offset - restore->from.offset;
    weir_unlock(worker->shared);
    return weir_worker_pool_status(worker, weir_kv_pool_tick(worker->pool, worker->now.wall_ms),
                                   error);
}

weir_status weir_restore_step(weir_runner *runner, bool *is_restored, bool *is_busy,
                              weir_error **error) {
    weir_worker *worker = runner->worker;
    bool is_replaying = false;
    int64_t replayed = 0;
    WEIR_EACH_CHANGELOG (changelog, runner) {
        if (changelog->fetch.fetcher && !weir_kv_pool_is_full(worker->pool))
            WEIR_TRY(replay_batch(runner, changelog, is_busy, error));
        if (!changelog->fetch.fetcher && !weir_state_is_whole(changelog->restore.state))
            return weir_fail(
                error, WEIR_CORRUPT,
                "records that Weir still needs were deleted from partition %d of topic "
                "'%s', by hand or by its retention, so its state cannot be rebuilt; "
                "run it where its state folder is intact, or start over with `weir reset`",
                changelog->number, changelog->topic->name);
        is_replaying |= changelog->fetch.fetcher != NULL;
        replayed += changelog->restore.replayed;
    }
    *is_restored = !is_replaying && !runner->is_out_of_range;
    if (*is_restored && runner->number != WEIR_GLOBAL_SLOT)
        weir_shared_log(worker->shared, WEIR_LOG_INFO, "restored",
                        "partition %d is restored, after replaying %lld offsets", runner->number,
                        (long long)replayed);
    return WEIR_OK;
}
