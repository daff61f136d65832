/* An instance is one process of an application. It has workers, which run the slots, and an admin
 * thread, which makes the calls to the broker that would block them. All of these are state
 * machines that are told the time and start no thread. An application gives each a thread of its
 * own, and the simulation steps them in turn.
 *
 * new -> deploy -> (step the workers and the admin thread)* -> free */
#ifndef WEIR_INSTANCE_INSTANCE_H
#define WEIR_INSTANCE_INSTANCE_H
#include "worker/slot_calls.h"

typedef struct weir_instance weir_instance;

weir_status weir_instance_new(const weir_instance_setup *setup, weir_instance **instance,
                              weir_error **error);
/* It commits nothing and does not leave the group. Before the workers are done, that is a crash. */
void weir_instance_free(weir_instance *instance);

/* Checks the sources, creates and checks the other topics, compares them with the manifest, and
 * writes the seeds. After WEIR_UNAVAILABLE, call it again. */
weir_status weir_instance_deploy(weir_instance *instance, weir_now now, weir_error **error);

/* Each does a bounded piece of work. They return how many milliseconds their thread can sleep
 * unless it is woken, or WEIR_STEP_DONE once it has stopped for good. */
int64_t weir_instance_step_worker(weir_instance *instance, size_t worker, weir_now now);
int64_t weir_instance_step_admin(weir_instance *instance, weir_now now);
/* A descriptor that should end the worker's sleep by being readable, or -1. It is valid until the
 * worker's next step. */
int weir_instance_worker_wait_fd(weir_instance *instance, size_t worker);

/* ---- These are safe from any thread. ---- */

/* Asks the workers to commit and leave. It is safe in a signal handler too. */
void weir_instance_stop(weir_instance *instance);
/* Stops the instance without a further commit. Takes `error`, which may be NULL. */
void weir_instance_fail(weir_instance *instance, weir_status status, weir_error *error);
/* The first failure, or WEIR_OK if there was none. */
weir_status weir_instance_failure(weir_instance *instance, weir_error **error);

weir_status weir_instance_ledger(weir_instance *instance, weir_ledger **ledger, weir_error **error);
weir_status weir_instance_report(weir_instance *instance, weir_report **report, weir_error **error);
/* NULL until it is deployed. */
const weir_layout *weir_instance_layout(weir_instance *instance);

/* Has each worker in turn call `function` on all of its slots. See worker/slot_calls.h. */
weir_status weir_instance_call_slots(weir_instance *instance, weir_slot_fn function, void *user,
                                     int64_t timeout_ms, weir_error **error);
#endif
