#include "worker/poll_loop.h"

#include "base/times.h"
#include "worker/assignment.h"
#include "worker/budget.h"
#include "worker/commit.h"
#include "worker/end_check.h"
#include "worker/exchange.h"
#include "worker/fetch.h"
#include "worker/recovery.h"
#include "worker/refusals.h"
#include "worker/slot_calls.h"
#include "worker/slot_commit.h"
#include "worker/transaction.h"
#include "worker/watchdog.h"

enum {
    MAX_SLEEP_MS = 100,
    DISK_WAIT_MS = 2,
    /* The records of one pass. */
    FIRST_LIMIT = 32,
    MAX_LIMIT = 4096,
    QUICK_PASS_MS = 40,
    SLOW_PASS_MS = 200,
    OVERDUE_MS = 50, /* a slot that has not run for this long gets a little work in any case */
    /* Commits. */
    EARLY_COMMIT_MS = 10, /* the least time between two, if the second is not yet due */
    EARLY_PAUSE_MS = 2,   /* for the broker to write the last one's markers, and a hop to be read */
    WORK_PER_COMMIT = 3,
    MAX_STRETCH_MS = 2000,
    /* Asking librdkafka for the member's id wakes its group thread. If that first happens in a
     * commit, the thread sends an overdue heartbeat, and a rebalance then races the commit. So the
     * worker asks this often while a commit is coming up. */
    MEMBERSHIP_MS = 25
};

typedef struct running_slot {
    weir_runner *runner;
    int64_t time_ms;
} running_slot;

typedef struct weir_poll_loop {
    running_slot *running; /* in this pass, the one that is furthest behind first */
    size_t limit;          /* on the records of one pass */
    size_t worked;         /* in the last pass */
    int64_t began_ms;      /* of the last pass */
    int64_t asked_membership_ms;
} weir_poll_loop;

typedef struct pass {
    weir_worker *worker;
    running_slot *running;
    size_t running_count;
    size_t starting_count; /* slots that are assigned, and not yet running */
    size_t queued_bytes;   /* the input that the running slots hold in memory */
    int64_t sleep_ms;      /* at most, unless it is busy */
    bool is_busy;
} pass;

bool weir_poll_loop_init(weir_worker *worker, weir_arena *arena) {
    weir_poll_loop *loop = worker->poll_loop = weir_arena_alloc(arena, 1, sizeof *loop);
    if (!loop) return false;
    loop->limit = FIRST_LIMIT;
    loop->running = weir_arena_alloc(arena, worker->shared->slot_count, sizeof(running_slot));
    return loop->running != NULL;
}

/* ---- Starting slots ---- */

static weir_status advance_slot(pass *p, int32_t number, weir_runner **found, weir_error **error) {
    weir_worker *worker = p->worker;
    weir_runner **place = &worker->runners[weir_runner_index(worker->shared, number)];
    if (!*place) WEIR_TRY(weir_runner_new(worker, number, place, error));
    weir_runner *runner = *found = *place;
    if (weir_runner_is_running(runner)) return WEIR_OK;
    /* Every worker has the global tables, and the first one's copy is what the status shows. */
    if (runner->phase <= WEIR_RUNNER_LOCKING && (number != WEIR_GLOBAL_SLOT || worker->index == 0))
        weir_runner_claim(runner);
    return weir_runner_advance(runner, &p->is_busy, error);
}

/* Slots run in order of time, so that the one that holds back the hops' clocks goes first. */
static void add_running(pass *p, weir_runner *runner) {
    running_slot added = {runner, weir_slot_time(runner->slot)};
    size_t at = p->running_count++;
    for (; at > 0 && p->running[at - 1].time_ms > added.time_ms; at--)
        p->running[at] = p->running[at - 1];
    p->running[at] = added;
    p->queued_bytes += weir_slot_queued_bytes(runner->slot);
}

static weir_status advance_assigned_slots(pass *p, weir_error **error) {
    weir_worker *worker = p->worker;
    if (weir_assignment_is_suspended(worker)) return WEIR_OK;
    for (size_t i = 0; i < worker->shared->slot_count; i++) {
        if (!weir_assignment_has(worker, i)) continue;
        weir_runner *runner = NULL;
        WEIR_TRY(advance_slot(p, (int32_t)i, &runner, error));
        if (runner->is_out_of_range && !weir_runner_has_changes(runner)) weir_runner_stop(runner);
        if (weir_runner_is_running(runner))
            add_running(p, runner);
        else
            p->starting_count++;
    }
    /* Slots that start together wait for each other, but those that run do not wait for new ones.
     */
    weir_neighbours *neighbours = &worker->neighbours;
    neighbours->are_starting = p->starting_count && (neighbours->are_starting || !p->running_count);
    return WEIR_OK;
}

/* ---- Running them ---- */

/* Slow callbacks must not hold a transaction open until it times out, so the records of a pass are
 * kept to what takes a short time. */
static void adapt_limit(weir_poll_loop *loop, int64_t now_ms) {
    int64_t took_ms = now_ms - loop->began_ms;
    if (loop->worked && took_ms > SLOW_PASS_MS)
        loop->limit = loop->limit / 4 + 1;
    else if (took_ms < QUICK_PASS_MS && loop->worked >= loop->limit && loop->limit < MAX_LIMIT)
        loop->limit *= 2;
    loop->worked = 0;
    loop->began_ms = now_ms;
}

static weir_status run_slot(weir_runner *runner, size_t limit, bool *is_busy, weir_error **error) {
    weir_worker *worker = runner->worker;
    size_t worked = 0;
    WEIR_TRY(weir_runner_run(runner, limit, &worked, error));
    worker->poll_loop->worked += worked;
    if (runner->number != WEIR_GLOBAL_SLOT) weir_transaction_add_records(worker, worked);
    *is_busy |= worked > 0;
    return WEIR_OK;
}

static weir_status run_globals(pass *p, weir_error **error) {
    weir_worker *worker = p->worker;
    if (!worker->shared->has_globals) return WEIR_OK;
    weir_runner *runner = NULL;
    WEIR_TRY(advance_slot(p, WEIR_GLOBAL_SLOT, &runner, error));
    if (weir_runner_is_running(runner) && !weir_kv_pool_is_full(worker->pool)) {
        bool is_busy = false;
        WEIR_TRY(weir_fetch_inputs(runner, &is_busy, error));
        WEIR_TRY(run_slot(runner, worker->poll_loop->limit, &is_busy, error));
        if (is_busy) weir_runner_publish_globals(runner);
        p->is_busy |= is_busy;
    }
    if (!runner->is_loaded) p->starting_count++;
    return WEIR_OK;
}

static bool is_out_of_memory(const weir_worker *worker) {
    return weir_kv_pool_is_full(worker->pool) ||
           weir_buffered_is_full(weir_refusals_buffer(worker));
}

/* Each slot needs the next record of each input at hand. With many partitions and large records,
 * that alone can exceed the budget. `before` is what the slot held before it was fed or run. */
static weir_status limit_queues(pass *p, weir_slot *slot, size_t before, weir_error **error) {
    weir_worker *worker = p->worker;
    p->queued_bytes -= before;
    if (p->queued_bytes + weir_slot_queued_bytes(slot) > weir_budget_queue_bytes(worker->shared))
        WEIR_TRY(weir_slot_swap_out(slot, error));
    p->queued_bytes += weir_slot_queued_bytes(slot);
    /* Queues spill into the pool, which must get to evict before the next slot's do too. */
    if (!weir_kv_pool_is_pressed(worker->pool)) return WEIR_OK;
    return weir_kv_pool_tick(worker->pool, worker->now.wall_ms);
}

/* A slot with routers relies on how far its neighbours have fetched (X1 in task/router.h), and that
 * must be no older than its own input. So all such slots fetch before any runs. */
static weir_status fetch_for_routers(pass *p, weir_error **error) {
    for (size_t i = 0; i < p->running_count && !is_out_of_memory(p->worker); i++) {
        weir_runner *runner = p->running[i].runner;
        if (!weir_slot_has_routers(runner->slot)) continue;
        size_t before = weir_slot_queued_bytes(runner->slot);
        WEIR_TRY(weir_fetch_inputs(runner, &p->is_busy, error));
        WEIR_TRY(limit_queues(p, runner->slot, before, error));
    }
    return WEIR_OK;
}

static weir_status run_slots(pass *p, weir_error **error) {
    weir_worker *worker = p->worker;
    const weir_poll_loop *loop = worker->poll_loop;
    size_t allowance = weir_transaction_allowance(worker);
    size_t limit = allowance && allowance < loop->limit ? allowance : loop->limit;
    size_t end = loop->worked + limit;
    WEIR_TRY(fetch_for_routers(p, error));
    for (size_t i = 0; i < p->running_count && !is_out_of_memory(worker); i++) {
        weir_runner *runner = p->running[i].runner;
        bool has_share = loop->worked < end;
        if (!has_share && worker->now.steady_ms - runner->ran_ms < OVERDUE_MS) continue;
        size_t before = weir_slot_queued_bytes(runner->slot);
        if (!weir_slot_has_routers(runner->slot))
            WEIR_TRY(weir_fetch_inputs(runner, &p->is_busy, error));
        WEIR_TRY(run_slot(runner, has_share ? limit : limit / 16 + 1, &p->is_busy, error));
        WEIR_TRY(limit_queues(p, runner->slot, before, error));
        p->is_busy |= weir_kv_pool_is_pressed(worker->pool);
    }
    return WEIR_OK;
}

static weir_status work(pass *p, weir_error **error) {
    weir_worker *worker = p->worker;
    WEIR_TRY(run_globals(p, error));
    WEIR_TRY(advance_assigned_slots(p, error));
    WEIR_TRY(weir_end_check_take(worker, error));
    WEIR_TRY(weir_exchange_receive(worker, error));
    WEIR_TRY(run_slots(p, error));
    WEIR_TRY(weir_exchange_send(worker, p->is_busy, &p->sleep_ms, error));
    return weir_kv_pool_tick(worker->pool, worker->now.wall_ms);
}

/* Tells other threads how the worker is doing. */
static void publish_progress(const pass *p, bool needs_commit) {
    weir_worker *worker = p->worker;
    bool is_suspended = weir_assignment_is_suspended(worker);
    bool runs_all = !is_suspended && p->starting_count == 0;
    /* A slot that is not running yet may be the one whose record the broker refused. */
    if (!runs_all) weir_refusals_prolong(worker);
    bool is_settled = runs_all && !needs_commit;
    for (size_t i = 0; i < p->running_count; i++) {
        weir_runner_publish_end_of_work(p->running[i].runner);
        is_settled = is_settled && weir_slot_is_settled(p->running[i].runner->slot);
    }
    worker->is_settled = is_settled;
    if (is_suspended) {
        worker->app_phase =
            weir_worker_is_recovering(worker) ? WEIR_APP_RECOVERING : WEIR_APP_STARTING;
    } else {
        weir_worker_set_recovering(worker, false);
        worker->app_phase = runs_all ? WEIR_APP_RUNNING : WEIR_APP_RESTORING;
    }
}

/* ---- When to commit ---- */

/* A commit takes longer the more partitions it wrote. While the worker is catching up, nobody is
 * waiting for the latest record, so the default interval grows to keep commits a small share. */
static int64_t catching_up_interval_ms(const weir_worker *worker) {
    const weir_shared *shared = worker->shared;
    if (shared->options->commit_interval_ms) return shared->commit_interval_ms;
    return weir_max(shared->commit_interval_ms,
                    weir_min(weir_commit_took_ms(worker) * WORK_PER_COMMIT, MAX_STRETCH_MS));
}

/* How long after the last commit the next is due. Once all input is processed, waiting out the
 * interval would only delay the results, so the worker commits early. */
static int64_t commit_delay_ms(const pass *p) {
    const weir_worker *worker = p->worker;
    int64_t early_ms = weir_min(worker->shared->commit_interval_ms, EARLY_COMMIT_MS);
    if (weir_kv_pool_wants_commit(worker->pool) || is_out_of_memory(worker) ||
        weir_transaction_is_full(worker))
        return 0;
    bool is_drained = !p->is_busy;
    bool is_awaited = weir_slot_calls_are_waiting(worker);
    for (size_t i = 0; i < p->running_count; i++) {
        const weir_runner *runner = p->running[i].runner;
        if (weir_slot_wants_commit(runner->slot)) return 0;
        is_awaited |=
            runner->is_out_of_range || (!p->is_busy && weir_slot_has_sent_strays(runner->slot));
        is_drained = is_drained && weir_fetch_is_caught_up(runner);
    }
    if (p->running_count == 0) return p->is_busy ? early_ms : 0;
    /* With no work to hold up, the time that the last commit took counts towards the wait. */
    if (is_drained)
        return weir_min(early_ms, weir_max(early_ms - weir_commit_took_ms(worker), EARLY_PAUSE_MS));
    return is_awaited ? early_ms : catching_up_interval_ms(worker);
}

static int64_t commit_or_sleep(const pass *p) {
    weir_worker *worker = p->worker;
    weir_poll_loop *loop = worker->poll_loop;
    int64_t now_ms = worker->now.steady_ms;
    int64_t ended_ms = weir_transaction_ended_ms(worker);
    int64_t sleep_ms = p->is_busy ? 0 : p->sleep_ms;
    if (weir_kv_pool_is_full(worker->pool)) sleep_ms = DISK_WAIT_MS;
    bool needs_commit = weir_commit_is_needed(worker);
    publish_progress(p, needs_commit);
    int64_t due_ms = needs_commit ? ended_ms + commit_delay_ms(p) : INT64_MAX;
    /* An end check that is asked as a commit starts covers all of that commit's records, and is
     * answered by its end. So none is asked just before, which would still be open by then. */
    if (now_ms >= due_ms || due_ms - now_ms > EARLY_COMMIT_MS) weir_end_check_ask(worker);
    if (!needs_commit) return sleep_ms;
    if (now_ms >= due_ms) {
        loop->worked = 0; /* the commit's time says nothing of how slow the records are */
        weir_commit_start(worker);
        return 0;
    }
    if (now_ms - weir_max(loop->asked_membership_ms, ended_ms) >= MEMBERSHIP_MS) {
        worker->client->ops->get_membership(worker->client, &(weir_membership){0});
        loop->asked_membership_ms = now_ms;
    }
    return weir_min(sleep_ms, weir_min(due_ms - now_ms, MEMBERSHIP_MS));
}

int64_t weir_poll_loop_pass(weir_worker *worker) {
    const char *fault = weir_watchdog_review(worker);
    if (fault) {
        weir_worker_replace_client(worker, fault);
        return 0;
    }
    adapt_limit(worker->poll_loop, worker->now.steady_ms);
    weir_slot_calls_serve(worker);
    pass p = {.worker = worker, .running = worker->poll_loop->running, .sleep_ms = MAX_SLEEP_MS};
    weir_error *error = NULL;
    weir_status status = work(&p, &error);
    if (status == WEIR_OK) return commit_or_sleep(&p);
    weir_worker_fail(worker, status, error);
    return 0;
}
