#include "base/clocks.h"
#include "base/error.h"
#include "instance/internal.h"
#include "operators/hop.h"
#include <stdlib.h>

/* What `node` would keep between records, or NULL. Global tables are only read. */
static const char *what_it_keeps(const weir_node *node) {
    if (node->is_global) return NULL;
    if (node->output.is_table) return "is a table";
    if (node->derived.is_logged) return "keeps state";
    if (node->op->fan_out) return "stores the work that one record leaves unfinished";
    return weir_is_hop_exit(node) ? "follows a repartition" : NULL;
}

/* Without transactions, a worker that has lost its partitions can go on writing until it finds out.
 * That only repeats a stream's records, but it would put outdated rows after their successors. */
static weir_status check_at_least_once(const weir_graph *graph, weir_error **error) {
    for (size_t i = 0; i < graph->node_count; i++) {
        const char *kept = what_it_keeps(graph->nodes[i]);
        if (kept)
            return weir_fail(
                error, WEIR_INVALID,
                "--at-least-once is only for pipelines without tables, state, flat maps or "
                "repartitions, which could be lost or corrupted without transactions, "
                "and '%s' %s; leave the option out",
                graph->nodes[i]->name, kept);
    }
    return WEIR_OK;
}

weir_status weir_instance_new(const weir_instance_setup *setup, weir_instance **instance,
                              weir_error **error) {
    weir_instance *made = calloc(1, sizeof *made);
    *instance = NULL;
    if (!made || !weir_shared_init(&made->shared, setup)) {
        free(made);
        return weir_fail_memory(error);
    }
    weir_status status =
        weir_catalog_new(setup->graph, setup->application, setup->options, &made->catalog, error);
    if (status == WEIR_OK && setup->options->at_least_once)
        status = check_at_least_once(setup->graph, error);
    if (status == WEIR_OK)
        *instance = made;
    else
        weir_instance_free(made);
    return status;
}

void weir_instance_free(weir_instance *instance) {
    if (!instance) return;
    for (size_t i = 0; instance->workers && i < instance->shared.worker_count; i++)
        weir_worker_release(&instance->workers[i]);
    weir_arena_release(&instance->end_of_run.arena);
    weir_arena_release(&instance->advice_log.arena);
    weir_catalog_free(instance->catalog);
    weir_shared_release(&instance->shared);
    free(instance);
}

int64_t weir_instance_step_worker(weir_instance *instance, size_t worker, weir_now now) {
    return weir_worker_step(&instance->workers[worker], now);
}

int weir_instance_worker_wait_fd(weir_instance *instance, size_t worker) {
    weir_client *client = instance->workers[worker].client;
    return client && client->ops->wait_fd ? client->ops->wait_fd(client) : -1;
}

const weir_layout *weir_instance_layout(weir_instance *instance) {
    return instance->is_deployed ? instance->shared.layout : NULL;
}

bool weir_instance_runs_all(weir_instance *instance) {
    weir_shared *shared = &instance->shared;
    bool runs = true;
    weir_lock(shared);
    for (size_t n = 0; n < shared->slot_count; n++)
        runs &= weir_runner_is_running(shared->owners[n]);
    weir_unlock(shared);
    return runs;
}

void weir_instance_stop(weir_instance *instance) {
    weir_shared_stop(&instance->shared);
}

void weir_instance_fail(weir_instance *instance, weir_status status, weir_error *error) {
    weir_shared_fail(&instance->shared, status, error);
}

weir_status weir_instance_failure(weir_instance *instance, weir_error **error) {
    weir_lock(&instance->shared);
    weir_status status = weir_error_copy(error, instance->shared.failure);
    weir_unlock(&instance->shared);
    return status;
}

weir_status weir_instance_call_slots(weir_instance *instance, weir_slot_fn function, void *user,
                                     int64_t timeout_ms, weir_error **error) {
    if (!instance->is_deployed || instance->shared.is_stopping)
        return weir_fail(error, WEIR_UNAVAILABLE, "the application is not running");
    int64_t until_ms = weir_steady_ms() + timeout_ms;
    for (size_t i = 0; i < instance->shared.worker_count; i++)
        WEIR_TRY(weir_slot_calls_make(&instance->workers[i], function, user,
                                      until_ms - weir_steady_ms(), error));
    return WEIR_OK;
}
