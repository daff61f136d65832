#include "worker/watchdog.h"

#include "base/times.h"
#include "task/slot_frontiers.h"
#include "worker/assignment.h"
#include "worker/end_check.h"
#include "worker/exchange.h"
#include "worker/fetch.h"
#include "worker/missed_deletes.h"
#include "worker/slot_commit.h"

enum {
    REVIEW_MS = 100,
    MEASURE_MS = 1000,
    LONG_WAIT_MS = 30000,
    MOST_PATIENCE_MS = 600000,
    RECOMMIT_MS = 3600000 /* the broker forgets an offset that is not committed for a week */
};

typedef struct weir_watchdog {
    int64_t reviewed_ms;
    /* The partition whose silence last got the client replaced, at which offset, and after how
     * long. */
    const weir_assigned_partition *stalled;
    int64_t stalled_offset;
    int64_t stalled_ms;
} weir_watchdog;

bool weir_watchdog_init(weir_worker *worker, weir_arena *arena) {
    worker->watchdog = weir_arena_alloc(arena, 1, sizeof(weir_watchdog));
    return worker->watchdog != NULL;
}

/* ---- Fetchers that have gone silent ---- */

static bool is_being_read(const weir_runner *runner, size_t index) {
    if (weir_kv_pool_is_full(runner->worker->pool)) return false;
    if (index >= runner->input_count) return true;
    return weir_runner_is_running(runner) && weir_slot_wants(runner->slot, index);
}

/* A new client starts again after the last message that was fetched. Behind a quota, getting from
 * there to the next message may take longer than the worker's patience every time. So the patience
 * doubles whenever the same offset stalls again. */
static bool has_stalled(weir_worker *worker, weir_assigned_partition *assigned) {
    weir_watchdog *watchdog = worker->watchdog;
    bool is_repeat =
        watchdog->stalled == assigned && watchdog->stalled_offset == assigned->fetch.offset;
    int64_t patience_ms = is_repeat ? 2 * watchdog->stalled_ms : WEIR_STALL_MS;
    if (worker->now.steady_ms - assigned->watch.silent_since_ms < patience_ms) return false;
    if (worker->client->ops->has_advanced(worker->client, assigned->fetch.fetcher)) {
        assigned->watch.silent_since_ms = worker->now.steady_ms;
        return false;
    }
    watchdog->stalled = assigned;
    watchdog->stalled_offset = assigned->fetch.offset;
    watchdog->stalled_ms = weir_min(patience_ms, MOST_PATIENCE_MS / 2);
    return true;
}

/* Every reply to a fetcher carries the high watermark, even when an open transaction holds back the
 * records. So a fetcher is getting no replies if it never learns the watermark that the admin
 * thread has learnt, or if it stops short of it without saying that it is at its end. Returns false
 * then.
 */
static bool review_partition(weir_runner *runner, size_t index) {
    weir_worker *worker = runner->worker;
    weir_assigned_partition *assigned = &runner->partitions[index];
    const weir_fetch_progress *fetch = &assigned->fetch;
    int64_t heard = worker->client->ops->high_watermark(worker->client, fetch->fetcher);
    weir_lock(worker->shared);
    assigned->high.offset = weir_max(assigned->high.offset, heard);
    weir_watermark high = assigned->high;
    weir_unlock(worker->shared);

    if (index < runner->input_count && weir_runner_is_running(runner)) {
        weir_fetch_review_end(runner, index, high);
        weir_end_check_review(runner, index);
    }
    weir_partition_watch *watch = &assigned->watch;
    bool is_behind = heard < high.offset || (fetch->offset < high.offset && !fetch->is_at_end);
    if (!is_behind || !is_being_read(runner, index))
        watch->silent_since_ms = -1;
    else if (watch->silent_since_ms < 0 || watch->reply_count != fetch->reply_count)
        watch->silent_since_ms = worker->now.steady_ms;
    watch->reply_count = fetch->reply_count;
    return watch->silent_since_ms < 0 || !has_stalled(worker, assigned);
}

static bool review_fetchers(weir_runner *runner) {
    for (size_t i = 0; i < runner->partition_count; i++)
        if (runner->partitions[i].fetch.fetcher && !review_partition(runner, i)) return false;
    return !weir_missed_deletes_has_stalled(runner);
}

/* ---- Figures for the status ---- */

static void review_wait(weir_runner *runner) {
    weir_shared *shared = runner->worker->shared;
    const weir_wait *was = &runner->wait;
    int64_t now_ms = runner->worker->now.steady_ms;
    weir_wait wait = {.began_ms = now_ms};
    if (weir_slot_find_awaited(runner->slot, &wait.topic, &wait.partition, &wait.position_ms) &&
        wait.topic == was->topic && wait.partition == was->partition &&
        wait.position_ms == was->position_ms)
        wait.began_ms = was->began_ms;
    wait.length_ms = now_ms - wait.began_ms;
    if (wait.length_ms >= LONG_WAIT_MS && was->length_ms < LONG_WAIT_MS)
        weir_shared_log(shared, WEIR_LOG_WARNING, "waiting for a partition",
                        "records of partition %d have waited %d seconds to learn whether "
                        "partition %d has earlier ones for topic '%s'; they go on once some "
                        "process runs that partition and has read up to them",
                        runner->number, LONG_WAIT_MS / 1000, wait.partition, wait.topic->name);
    weir_lock(shared);
    runner->wait = wait;
    weir_unlock(shared);
}

static void measure_stores(weir_runner *runner) {
    for (size_t i = 0; i < runner->locked_count; i++) {
        weir_assigned_partition *changelog = &runner->partitions[runner->input_count + i];
        weir_state_figures figures = weir_state_measure(changelog->restore.state);
        weir_lock(runner->worker->shared);
        changelog->watch.figures = figures;
        weir_unlock(runner->worker->shared);
    }
}

/* ---- The review ---- */

static const char *review_runner(weir_runner *runner, bool measures) {
    if (weir_runner_is_running(runner)) review_wait(runner);
    if (!review_fetchers(runner)) return "a partition with new records has sent none";
    if (measures) measure_stores(runner);
    if (runner->number == WEIR_GLOBAL_SLOT)
        return runner->is_out_of_range ? "a global table's topic lost records while it was read"
                                       : NULL;
    weir_runner_claim(runner);
    if (weir_runner_is_running(runner) &&
        runner->worker->now.steady_ms - runner->commit.ended_ms >= RECOMMIT_MS)
        weir_runner_require_commit(runner);
    return NULL;
}

const char *weir_watchdog_review(weir_worker *worker) {
    weir_watchdog *watchdog = worker->watchdog;
    int64_t now_ms = worker->now.steady_ms;
    if (now_ms - watchdog->reviewed_ms < REVIEW_MS) return NULL;
    bool measures = now_ms / MEASURE_MS != watchdog->reviewed_ms / MEASURE_MS;
    watchdog->reviewed_ms = now_ms;
    if (weir_assignment_is_overdue(worker)) return "the group has not answered";
    if (weir_exchange_has_stalled(worker)) return "the reports of its frontiers do not come back";
    const char *fault = NULL;
    for (size_t i = 0; !fault && i <= worker->shared->slot_count; i++)
        if (worker->runners[i] && worker->runners[i]->slot)
            fault = review_runner(worker->runners[i], measures);
    return fault;
}
