/* One turn of a working worker: start and restore slots, fetch, run, and decide on a commit. */
#include "base/error.h"
#include "base/times.h"
#include "runtime/crew.h"

enum {
    MAX_SLEEP_MS = 100,
    DISK_WAIT_MS = 2,
    EARLY_COMMIT_MS = 10, /* the least time between commits that are not yet due */
    EARLY_PAUSE_MS = 2,   /* for the broker to write the last one's markers, and a hop to be read */
    /* Taking the member's id wakes its thread. Left until the commit, that sends an overdue
     * heartbeat, and a rebalance then races the commit. */
    IDENTIFY_MS = 25,
    REVIEW_MS = 100,
    MEASURE_MS = 1000,
    OVERDUE_MS = 50,
    RECOMMIT_MS = 3600000, /* the broker forgets an offset that is not committed for a week */
    MAX_TURN_LIMIT = 4096,
    QUICK_TURN_MS = 40,
    SLOW_TURN_MS = 200,
    WORK_PER_COMMIT = 3,
    MAX_STRETCH_MS = 2000
};

typedef struct turn {
    size_t running_count;
    size_t waiting_count; /* granted, and not yet running */
    size_t queued_bytes;  /* the input that the running slots hold in memory */
    int64_t sleep_ms;     /* at most, unless it is busy */
    bool busy;
} turn;

/* Slow callbacks must not hold a transaction open until it times out. */
static void adapt_limit(weir_worker *worker) {
    int64_t took_ms = worker->now.steady_ms - worker->turn_ms;
    if (worker->turn_worked == 0) return;
    if (took_ms > SLOW_TURN_MS)
        worker->turn_limit = worker->turn_limit / 4 + 1;
    else if (took_ms < QUICK_TURN_MS && worker->turn_worked >= worker->turn_limit &&
             worker->turn_limit < MAX_TURN_LIMIT)
        worker->turn_limit *= 2;
    worker->turn_worked = 0;
}

/* A lease that is starting displaces its slot's holder. Any other fills a vacancy, since an
 * expelled worker of this process may have taken its place and then given it up. */
static void hold(weir_lease *lease) {
    weir_instance *instance = lease->worker->instance;
    weir_lease **holder = &instance->holders[weir_lease_index(instance, lease->number)];
    weir_instance_lock(instance);
    if (lease->stage == WEIR_LEASE_IDLE || !*holder) *holder = lease;
    weir_instance_unlock(instance);
}

static weir_status advance_lease(weir_worker *worker, int32_t number, turn *t, weir_error **error) {
    size_t index = weir_lease_index(worker->instance, number);
    if (!worker->leases[index])
        WEIR_TRY(weir_lease_new(worker, number, &worker->leases[index], error));
    weir_lease *lease = worker->leases[index];
    if (lease->stage == WEIR_LEASE_RUNNING) return WEIR_OK;
    if (lease->stage <= WEIR_LEASE_BINDING && (number != WEIR_GLOBAL_SLOT || worker->index == 0))
        hold(lease);
    return weir_lease_advance(lease, &t->busy, error);
}

static weir_status run_lease(weir_lease *lease, size_t limit, turn *t, weir_error **error) {
    weir_worker *worker = lease->worker;
    size_t worked = 0;
    lease->ran_ms = worker->now.steady_ms;
    WEIR_TRY(weir_lease_tend(lease, &worked, error));
    WEIR_TRY(weir_slot_run(lease->slot, worker->now.wall_ms, limit, &worked, error));
    worker->turn_worked += worked;
    if (lease->number != WEIR_GLOBAL_SLOT) worker->open_worked += worked;
    if (worked > 0) t->busy = true;
    return WEIR_OK;
}

static weir_status serve_globals(weir_worker *worker, turn *t, weir_error **error) {
    weir_instance *instance = worker->instance;
    if (!instance->has_globals) return WEIR_OK;
    WEIR_TRY(advance_lease(worker, WEIR_GLOBAL_SLOT, t, error));
    weir_lease *lease = worker->leases[instance->slot_count];
    if (lease->stage == WEIR_LEASE_RUNNING && !weir_kv_pool_is_full(worker->pool)) {
        bool busy_before = t->busy;
        t->busy = false;
        WEIR_TRY(weir_lease_fetch(lease, &t->busy, error));
        WEIR_TRY(run_lease(lease, worker->turn_limit, t, error));
        if (weir_slot_is_drained(lease->slot)) worker->globals_loaded = true;
        if (t->busy) {
            weir_lease_count(lease);
            weir_instance_lock(instance);
            weir_lease_share_counts(lease);
            for (size_t i = 0; i < lease->input_count; i++)
                lease->taps[i].committed = lease->taps[i].position;
            weir_instance_unlock(instance);
        }
        t->busy |= busy_before;
    }
    if (!worker->globals_loaded) t->waiting_count++;
    return WEIR_OK;
}

/* Keeps `running` in order of time, so that the slot that holds back the hops' clocks goes first.
 */
static void enlist(weir_worker *worker, weir_lease *lease, turn *t) {
    size_t at = t->running_count++;
    t->queued_bytes += weir_slot_queued_bytes(lease->slot);
    lease->time_ms = weir_slot_time(lease->slot);
    for (; at > 0 && worker->running[at - 1]->time_ms > lease->time_ms; at--)
        worker->running[at] = worker->running[at - 1];
    worker->running[at] = lease;
}

static weir_status serve_leases(weir_worker *worker, turn *t, weir_error **error) {
    if (worker->suspended) return WEIR_OK;
    for (size_t i = 0; i < worker->instance->slot_count; i++) {
        if (!worker->granted[i]) continue;
        WEIR_TRY(advance_lease(worker, (int32_t)i, t, error));
        weir_lease *lease = worker->leases[i];
        if (lease->is_stale && !weir_lease_has_changes(lease)) weir_lease_stop(lease);
        if (lease->stage == WEIR_LEASE_RUNNING)
            enlist(worker, lease, t);
        else
            t->waiting_count++;
    }
    /* Slots that start together wait for each other, but those that run do not wait for new ones.
     */
    weir_neighbours *neighbours = &worker->neighbours;
    neighbours->are_starting = t->waiting_count && (neighbours->are_starting || !t->running_count);
    return WEIR_OK;
}

static bool is_full(const weir_worker *worker) {
    return weir_kv_pool_is_full(worker->pool) || weir_held_is_full(&worker->refusals.held);
}

/* Each slot needs the next record of each input at hand, and with many partitions and large records
 * that alone can exceed the budget. `before` is what the slot held before it was fed or run. */
static weir_status limit_queues(weir_lease *lease, size_t before, turn *t, weir_error **error) {
    const weir_instance *instance = lease->worker->instance;
    size_t limit = instance->setup.queue_bytes
                       ? instance->setup.queue_bytes
                       : instance->setup.heap->limit_bytes / 8 / instance->worker_count;
    t->queued_bytes -= before;
    if (t->queued_bytes + weir_slot_queued_bytes(lease->slot) > limit)
        WEIR_TRY(weir_slot_stow(lease->slot, error));
    t->queued_bytes += weir_slot_queued_bytes(lease->slot);
    /* Queues spill into the pool, which must get to say that it is full before the next slot's do.
     */
    weir_kv_pool *pool = lease->worker->pool;
    return weir_kv_pool_is_pressed(pool) ? weir_kv_pool_tick(pool, lease->worker->now.wall_ms)
                                         : WEIR_OK;
}

static weir_status run_leases(weir_worker *worker, turn *t, weir_error **error) {
    size_t allowance = weir_worker_allowance(worker);
    size_t limit = allowance && allowance < worker->turn_limit ? allowance : worker->turn_limit;
    size_t end = worker->turn_worked + limit;
    /* A slot trusts that a neighbour's input is at its end, so that must be no older than its own.
     */
    for (size_t i = 0; i < t->running_count && !is_full(worker); i++) {
        weir_lease *lease = worker->running[i];
        if (!weir_slot_has_routers(lease->slot)) continue;
        size_t before = weir_slot_queued_bytes(lease->slot);
        WEIR_TRY(weir_lease_fetch(lease, &t->busy, error));
        WEIR_TRY(limit_queues(lease, before, t, error));
    }
    for (size_t i = 0; i < t->running_count && !is_full(worker); i++) {
        weir_lease *lease = worker->running[i];
        bool has_share = worker->turn_worked < end;
        if (!has_share && worker->now.steady_ms - lease->ran_ms < OVERDUE_MS) continue;
        size_t before = weir_slot_queued_bytes(lease->slot);
        if (!weir_slot_has_routers(lease->slot)) WEIR_TRY(weir_lease_fetch(lease, &t->busy, error));
        WEIR_TRY(run_lease(lease, has_share ? limit : limit / 16 + 1, t, error));
        WEIR_TRY(limit_queues(lease, before, t, error));
        if (weir_kv_pool_is_pressed(worker->pool)) t->busy = true;
    }
    return WEIR_OK;
}

static void measure(weir_lease *lease) {
    weir_instance *instance = lease->worker->instance;
    for (size_t i = lease->input_count; i < lease->input_count + lease->bound_count; i++) {
        weir_state_figures figures = weir_state_measure(lease->taps[i].state);
        weir_instance_lock(instance);
        lease->taps[i].figures = figures;
        weir_instance_unlock(instance);
    }
}

/* Why the client should be replaced, or NULL. */
static const char *review(weir_worker *worker) {
    int64_t now_ms = worker->now.steady_ms;
    if (now_ms - worker->reviewed_ms < REVIEW_MS) return NULL;
    bool measures = now_ms / MEASURE_MS != worker->reviewed_ms / MEASURE_MS;
    worker->reviewed_ms = now_ms;
    if (worker->suspended && now_ms - worker->suspended_ms >= WEIR_STALL_MS)
        return "the group has not answered";
    if (weir_exchange_has_stalled(worker)) return "the reports of its frontiers do not come back";
    for (size_t i = 0; i <= worker->instance->slot_count; i++) {
        weir_lease *lease = worker->leases[i];
        if (!lease || !lease->slot) continue;
        if (!weir_lease_review(lease)) return "a partition with new records has sent none";
        if (measures) measure(lease);
        if (lease->number == WEIR_GLOBAL_SLOT) {
            if (lease->is_stale) return "a global table's topic lost records while it was read";
            continue;
        }
        hold(lease);
        if (lease->stage == WEIR_LEASE_RUNNING && now_ms - lease->committed_ms >= RECOMMIT_MS)
            lease->must_commit = true;
    }
    return NULL;
}

/* A commit takes longer the more partitions it wrote. With a backlog, where nobody is waiting on
 * the latest record, the default interval grows so that commits do not take most of the time. */
static int64_t backlog_interval_ms(const weir_worker *worker) {
    const weir_instance *instance = worker->instance;
    if (instance->options->commit_interval_ms) return instance->commit_interval_ms;
    return weir_max(instance->commit_interval_ms,
                    weir_min(worker->commit_took_ms * WORK_PER_COMMIT, MAX_STRETCH_MS));
}

/* How long after the last commit the next is due. */
static int64_t commit_delay_ms(const weir_worker *worker, const turn *t) {
    int64_t early_ms = weir_min(worker->instance->commit_interval_ms, EARLY_COMMIT_MS);
    if (weir_kv_pool_wants_commit(worker->pool) || is_full(worker)) return 0;
    if (worker->open_worked >= worker->commit_limit) return 0;
    bool is_drained = !t->busy;
    bool is_wanted = worker->visitor_count > 0;
    for (size_t i = 0; i < t->running_count; i++) {
        const weir_lease *lease = worker->running[i];
        if (weir_slot_wants_commit(lease->slot)) return 0;
        is_wanted |= lease->is_stale || (!t->busy && weir_slot_has_sent_strays(lease->slot));
        is_drained = is_drained && weir_lease_is_caught_up(lease);
    }
    if (t->running_count == 0) return t->busy ? early_ms : 0;
    /* With no work to hold up, the last commit's own time counts towards the wait. */
    if (is_drained)
        return weir_min(early_ms, weir_max(early_ms - worker->commit_took_ms, EARLY_PAUSE_MS));
    return is_wanted ? early_ms : backlog_interval_ms(worker);
}

/* Leftover work may turn out to be nothing, and then no commit says that it is over. */
static void share_end_of_work(weir_lease *lease) {
    if (!lease->has_work || weir_slot_has_work(lease->slot) || weir_lease_has_changes(lease))
        return;
    weir_instance_lock(lease->worker->instance);
    lease->has_work = false;
    weir_instance_unlock(lease->worker->instance);
}

static void share_progress(weir_worker *worker, const turn *t, bool needs_commit) {
    for (size_t i = 0; i < t->running_count; i++) share_end_of_work(worker->running[i]);
    bool is_whole = !worker->suspended && t->waiting_count == 0;
    /* A slot that is not running yet may be the one whose record the broker refused. */
    if (!is_whole) weir_refusals_prolong(worker);
    bool is_settled = is_whole && !needs_commit;
    for (size_t i = 0; is_settled && i < t->running_count; i++)
        is_settled = weir_slot_is_settled(worker->running[i]->slot);
    worker->is_settled = is_settled;
    if (!worker->suspended) worker->is_troubled = false;
    if (worker->suspended)
        worker->app_phase = worker->is_troubled ? WEIR_APP_RECOVERING : WEIR_APP_STARTING;
    else
        worker->app_phase = is_whole ? WEIR_APP_RUNNING : WEIR_APP_RESTORING;
}

static int64_t commit_or_sleep(weir_worker *worker, const turn *t) {
    int64_t now_ms = worker->now.steady_ms;
    int64_t sleep_ms = t->busy ? 0 : t->sleep_ms;
    if (weir_kv_pool_is_full(worker->pool)) sleep_ms = DISK_WAIT_MS;
    bool needs_commit = weir_worker_needs_commit(worker);
    share_progress(worker, t, needs_commit);
    int64_t due_ms =
        needs_commit ? worker->commit_ended_ms + commit_delay_ms(worker, t) : INT64_MAX;
    /* A question that is asked as a commit starts covers all of its records, and is answered by its
     * end. One that is still open from just before would keep it from being asked. */
    if (now_ms >= due_ms || due_ms - now_ms > EARLY_COMMIT_MS) weir_end_check_ask(worker);
    if (!needs_commit) return sleep_ms;
    if (now_ms >= due_ms) {
        worker->turn_worked = 0;
        weir_worker_start_commit(worker);
        return 0;
    }
    if (now_ms - weir_max(worker->identified_ms, worker->commit_ended_ms) >= IDENTIFY_MS) {
        weir_membership membership;
        worker->client->ops->get_membership(worker->client, &membership);
        worker->identified_ms = now_ms;
    }
    return weir_min(sleep_ms, weir_min(due_ms - now_ms, IDENTIFY_MS));
}

static weir_status work(weir_worker *worker, turn *t, weir_error **error) {
    WEIR_TRY(serve_globals(worker, t, error));
    WEIR_TRY(serve_leases(worker, t, error));
    WEIR_TRY(weir_end_check_take(worker, error));
    WEIR_TRY(weir_exchange_receive(worker, error));
    WEIR_TRY(run_leases(worker, t, error));
    WEIR_TRY(weir_exchange_send(worker, t->busy, &t->sleep_ms, error));
    return weir_kv_pool_tick(worker->pool, worker->now.wall_ms);
}

int64_t weir_worker_turn(weir_worker *worker) {
    const char *stall = review(worker);
    if (stall) {
        weir_worker_replace_client(worker, stall);
        return 0;
    }
    adapt_limit(worker);
    worker->turn_ms = worker->now.steady_ms;
    weir_worker_receive(worker);
    turn t = {.sleep_ms = MAX_SLEEP_MS};
    weir_error *error = NULL;
    weir_status status = work(worker, &t, &error);
    if (status == WEIR_OK) return commit_or_sleep(worker, &t);
    weir_worker_fail(worker, status, error);
    return 0;
}
