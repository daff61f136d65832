/* Visits: other threads' calls on slots, made for them by the slots' workers. */
#include "base/error.h"
#include "runtime/clocks.h"
#include "runtime/crew.h"

enum { LOOK_AGAIN_MS = 5 };

typedef enum visit_state { VISIT_WAITING, VISIT_RECEIVED, VISIT_OVER } visit_state;

/* It lives on the visitor's stack, so the visitor cannot leave once it is received. */
typedef struct weir_visit {
    struct weir_visit *next;
    weir_worker *worker;
    weir_visit_fn call;
    void *user;
    weir_error **error;
    weir_status status;
    visit_state state;
} weir_visit;

static void remove_visit(weir_worker *worker, const weir_visit *visit) {
    weir_visit **at = &worker->visits;
    while (*at != visit) at = &(*at)->next;
    *at = visit->next;
    worker->visitor_count--;
}

/* Whether every slot that the worker speaks for is running. Called with the lock. */
static bool is_running(const weir_worker *worker) {
    const weir_instance *instance = worker->instance;
    for (size_t n = 0; n <= instance->slot_count; n++) {
        const weir_lease *lease = instance->holders[n];
        if (lease && lease->worker == worker && lease->stage != WEIR_LEASE_RUNNING) return false;
    }
    return true;
}

/* Called with the lock. */
static bool is_presentable(const weir_worker *worker) {
    if (!is_running(worker) || (worker->instance->has_globals && !worker->globals_loaded))
        return false;
    for (size_t n = 0; n < worker->instance->slot_count; n++)
        if (worker->leases[n] && weir_lease_has_changes(worker->leases[n])) return false;
    return true;
}

static weir_status call_slots(const weir_worker *worker, const weir_visit *visit) {
    for (size_t n = 0; n <= worker->instance->slot_count; n++) {
        const weir_lease *lease = worker->leases[n];
        if (lease && lease->stage == WEIR_LEASE_RUNNING)
            WEIR_TRY(visit->call(visit->user, lease->slot, visit->error));
    }
    return WEIR_OK;
}

void weir_worker_receive(weir_worker *worker) {
    weir_instance *instance = worker->instance;
    /* Only as many as are waiting now, so that visitors cannot keep the worker from its work. */
    for (size_t left = worker->visitor_count; left > 0; left--) {
        weir_instance_lock(instance);
        weir_visit *visit = is_presentable(worker) ? worker->visits : NULL;
        if (visit) {
            remove_visit(worker, visit);
            visit->state = VISIT_RECEIVED;
        }
        weir_instance_unlock(instance);
        if (!visit) return;
        weir_status status = call_slots(worker, visit);
        weir_instance_lock(instance);
        visit->status = status;
        visit->state = VISIT_OVER;
        pthread_cond_broadcast(&instance->visited);
        weir_instance_unlock(instance);
    }
}

static void wait_a_little(weir_instance *instance, const weir_visit *visit) {
    const weir_instance_setup *setup = &instance->setup;
    if (setup->drive && visit->worker->index == 0) {
        weir_instance_unlock(instance);
        bool has_driven = setup->drive(setup->driver);
        weir_instance_lock(instance);
        if (has_driven || visit->state == VISIT_OVER) return;
    }
    int64_t until_ms = weir_steady_ms() + LOOK_AGAIN_MS;
    const struct timespec until = {until_ms / 1000, until_ms % 1000 * 1000000};
    pthread_cond_timedwait(&instance->visited, &instance->lock, &until);
}

/* Called with the lock. */
static void await_visit(weir_instance *instance, weir_visit *visit, int64_t timeout_ms) {
    weir_worker *worker = visit->worker;
    int64_t began_ms = weir_steady_ms();
    weir_visit **end = &worker->visits;
    while (*end) end = &(*end)->next;
    *end = visit;
    worker->visitor_count++;
    weir_instance_wake(instance, worker->index);
    while (visit->state != VISIT_OVER) {
        wait_a_little(instance, visit);
        bool is_in_vain = weir_steady_ms() - began_ms >= timeout_ms || !is_running(worker);
        if (visit->state == VISIT_WAITING && is_in_vain) {
            remove_visit(worker, visit);
            return;
        }
    }
}

weir_status weir_instance_visit(weir_instance *instance, weir_visit_fn visit, void *user,
                                int64_t timeout_ms, weir_error **error) {
    if (!instance->is_deployed || instance->is_stopping)
        return weir_fail(error, WEIR_UNAVAILABLE, "the application is not running");
    int64_t until_ms = weir_steady_ms() + timeout_ms;
    for (size_t i = 0; i < instance->worker_count; i++) {
        weir_visit call = {
            .worker = &instance->workers[i], .call = visit, .user = user, .error = error};
        weir_instance_lock(instance);
        if (is_running(call.worker)) await_visit(instance, &call, until_ms - weir_steady_ms());
        weir_instance_unlock(instance);
        if (call.state != VISIT_OVER)
            return weir_fail(error, WEIR_UNAVAILABLE,
                             "a partition is being restored or is busy; try again");
        WEIR_TRY(call.status);
    }
    return WEIR_OK;
}
