/* An instance: one process of an application. It has workers, which own slots, and a helper, which
 * waits on the broker for them. All are state machines that are told the time and start no thread:
 * an application gives each a thread, and the simulation steps them in turn.
 *
 * new -> deploy -> (step the workers and the helper)* -> free */
#ifndef WEIR_RUNTIME_INSTANCE_H
#define WEIR_RUNTIME_INSTANCE_H
#include "runtime/slot.h"
#include "runtime/transport.h"
#include <weir/app.h>

typedef struct weir_instance weir_instance;
struct weir_disk;

typedef struct weir_now {
    int64_t wall_ms;
    int64_t steady_ms; /* never goes back */
} weir_now;

/* All of it is borrowed until the instance is freed. */
typedef struct weir_instance_setup {
    weir_graph *graph;
    const char *application;
    const char *process_id; /* the same after a restart, for as long as the disk survives */
    /* Its `bootstrap_servers`, `settings` and `state_dir` are not looked at. */
    const weir_app_options *options;
    weir_transport *transport;
    weir_heap *heap;
    struct weir_disk *disk;
    const int *wake_fds; /* an eventfd for each worker and then the helper; or NULL */
    uint64_t seed;       /* differs from run to run */
    /* Steps the first worker for a visitor, if nobody else is doing so. May be NULL. */
    bool (*drive)(void *driver);
    void *driver;
    size_t buffer_bytes; /* for the clients of all workers together */
    /* Unless 0, these replace each pool's and each slot's share of the heap, however small. */
    size_t pool_bytes;
    size_t queue_bytes;
} weir_instance_setup;

weir_status weir_instance_new(const weir_instance_setup *setup, weir_instance **instance,
                              weir_error **error);
/* Commits nothing and says no goodbye: before the workers are done, this is a crash. */
void weir_instance_free(weir_instance *instance);

/* Checks the sources, creates and checks the other topics, agrees with the manifest, and writes
 * the seeds. After WEIR_UNAVAILABLE, call it again. */
weir_status weir_instance_deploy(weir_instance *instance, weir_now now, weir_error **error);

enum { WEIR_STEP_DONE = -1 };

/* Each does a bounded piece of work: for a worker that is committing, one call on its client. They
 * return how many milliseconds they can sleep unless woken, or WEIR_STEP_DONE for good. */
int64_t weir_instance_step_worker(weir_instance *instance, size_t worker, weir_now now);
int64_t weir_instance_step_helper(weir_instance *instance, weir_now now);

/* Asks the workers to commit and leave. Safe in a signal handler. */
void weir_instance_stop(weir_instance *instance);
/* Stops the instance for good. Takes `error`, which may be NULL. */
void weir_instance_fail(weir_instance *instance, weir_status status, weir_error *error);
/* The first failure, which stops every worker; WEIR_OK if there was none. */
weir_status weir_instance_failure(weir_instance *instance, weir_error **error);

/* These are safe from any thread. */
weir_status weir_instance_ledger(weir_instance *instance, weir_ledger **ledger, weir_error **error);
weir_status weir_instance_report(weir_instance *instance, weir_report **report, weir_error **error);
/* NULL until it is deployed. */
const weir_layout *weir_instance_layout(weir_instance *instance);

typedef weir_status (*weir_visit_fn)(void *user, weir_slot *slot, weir_error **error);

/* Has each worker in turn call `visit` on all of its slots, the global one included, at one moment
 * when all their state is committed. WEIR_UNAVAILABLE if one is restoring or `timeout_ms` passes.
 */
weir_status weir_instance_visit(weir_instance *instance, weir_visit_fn visit, void *user,
                                int64_t timeout_ms, weir_error **error);
#endif
