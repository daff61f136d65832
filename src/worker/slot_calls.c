#include "worker/slot_calls.h"

#include "base/clocks.h"
#include "worker/slot_commit.h"

enum { LOOK_AGAIN_MS = 5 };

typedef enum call_state { CALL_WAITING, CALL_TAKEN, CALL_OVER } call_state;

/* It lives on the caller's stack, so the caller cannot give up once the worker has taken it. */
typedef struct call {
    struct call *next;
    weir_slot_fn function;
    void *user;
    weir_error **error;
    weir_status status;
    call_state state;
} call;

typedef struct weir_slot_calls {
    call *first; /* shared */
    atomic_size_t count;
} weir_slot_calls;

bool weir_slot_calls_init(weir_worker *worker, weir_arena *arena) {
    worker->slot_calls = weir_arena_alloc(arena, 1, sizeof(weir_slot_calls));
    return worker->slot_calls != NULL;
}

bool weir_slot_calls_are_waiting(const weir_worker *worker) {
    return worker->slot_calls->count > 0;
}

/* ---- These are called with the lock. ---- */

static void enqueue(weir_slot_calls *calls, call *added) {
    call **end = &calls->first;
    while (*end) end = &(*end)->next;
    *end = added;
    calls->count++;
}

static void dequeue(weir_slot_calls *calls, const call *removed) {
    call **at = &calls->first;
    while (*at != removed) at = &(*at)->next;
    *at = removed->next;
    calls->count--;
}

static bool runs_all_that_it_owns(const weir_worker *worker) {
    const weir_shared *shared = worker->shared;
    for (size_t n = 0; n <= shared->slot_count; n++) {
        const weir_runner *owner = shared->owners[n];
        if (owner && owner->worker == worker && !weir_runner_is_running(owner)) return false;
    }
    return true;
}

static bool is_all_committed(const weir_worker *worker) {
    if (!runs_all_that_it_owns(worker) || !weir_worker_has_loaded_globals(worker)) return false;
    for (size_t n = 0; n < worker->shared->slot_count; n++)
        if (weir_runner_has_changes(worker->runners[n])) return false;
    return true;
}

static void wait_a_little(const weir_worker *worker, const call *awaited) {
    weir_shared *shared = worker->shared;
    if (shared->setup.drive && worker->index == 0) {
        weir_unlock(shared);
        bool has_driven = shared->setup.drive(shared->setup.driver);
        weir_lock(shared);
        if (has_driven || awaited->state == CALL_OVER) return;
    }
    int64_t until_ms = weir_steady_ms() + LOOK_AGAIN_MS;
    const struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    pthread_cond_timedwait(&shared->call_ended, &shared->lock, &until);
}

static void await(weir_worker *worker, call *awaited, int64_t timeout_ms) {
    int64_t began_ms = weir_steady_ms();
    enqueue(worker->slot_calls, awaited);
    weir_wake_worker(worker->shared, worker->index);
    while (awaited->state != CALL_OVER) {
        wait_a_little(worker, awaited);
        bool is_in_vain =
            weir_steady_ms() - began_ms >= timeout_ms || !runs_all_that_it_owns(worker);
        if (awaited->state == CALL_WAITING && is_in_vain) {
            dequeue(worker->slot_calls, awaited);
            return;
        }
    }
}

/* ---- The caller's side, and the worker's ---- */

weir_status weir_slot_calls_make(weir_worker *worker, weir_slot_fn function, void *user,
                                 int64_t timeout_ms, weir_error **error) {
    call made = {.function = function, .user = user, .error = error};
    weir_lock(worker->shared);
    if (runs_all_that_it_owns(worker)) await(worker, &made, timeout_ms);
    weir_unlock(worker->shared);
    if (made.state == CALL_OVER) return made.status;
    return weir_fail(error, WEIR_UNAVAILABLE,
                     "a partition is being restored or is busy; try again");
}

static weir_status call_slots(const weir_worker *worker, const call *taken) {
    for (size_t n = 0; n <= worker->shared->slot_count; n++)
        if (weir_runner_is_running(worker->runners[n]))
            WEIR_TRY(taken->function(taken->user, worker->runners[n]->slot, taken->error));
    return WEIR_OK;
}

void weir_slot_calls_serve(weir_worker *worker) {
    weir_shared *shared = worker->shared;
    weir_slot_calls *calls = worker->slot_calls;
    /* It makes only as many as are waiting now, so that callers cannot keep it from its work. */
    for (size_t left = calls->count; left > 0; left--) {
        weir_lock(shared);
        call *taken = is_all_committed(worker) ? calls->first : NULL;
        if (taken) {
            dequeue(calls, taken);
            taken->state = CALL_TAKEN;
        }
        weir_unlock(shared);
        if (!taken) return;
        weir_status status = call_slots(worker, taken);
        weir_lock(shared);
        taken->status = status;
        taken->state = CALL_OVER;
        pthread_cond_broadcast(&shared->call_ended);
        weir_unlock(shared);
    }
}
