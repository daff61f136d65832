#include "base/error.h"
#include "base/hash.h"
#include "base/times.h"
#include "operators/hop.h"
#include "runtime/crew.h"
#include "runtime/seeds.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    DEFAULT_COMMIT_INTERVAL_MS = 100,
    /* Another process may be creating and enrolling the topics while this one looks at them. */
    REFUSALS_TO_BELIEVE = 3,
    MOST_SEED_PAUSE_MS = 3000,
    SMALLEST_SAMPLE = 1000
};

static bool make_lock(weir_instance *instance) {
    pthread_condattr_t steady;
    if (pthread_condattr_init(&steady) != 0) return false;
    bool made = pthread_condattr_setclock(&steady, CLOCK_MONOTONIC) == 0 &&
                pthread_cond_init(&instance->visited, &steady) == 0;
    pthread_condattr_destroy(&steady);
    instance->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    return made;
}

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
    const weir_app_options *options = setup->options;
    weir_instance *made = calloc(1, sizeof *made);
    *instance = NULL;
    if (!made || !make_lock(made)) {
        free(made);
        return weir_fail_memory(error);
    }
    made->setup = *setup;
    made->options = options;
    made->transport = setup->transport;
    made->worker_count = options->threads ? (size_t)options->threads : 1;
    made->commit_interval_ms = options->commit_interval_ms
                                   ? weir_max(options->commit_interval_ms, 0)
                                   : DEFAULT_COMMIT_INTERVAL_MS;
    made->totals.last_commit_wall_ms = -1;
    weir_status status =
        weir_catalog_new(setup->graph, setup->application, options, &made->catalog, error);
    if (status == WEIR_OK && options->at_least_once)
        status = check_at_least_once(setup->graph, error);
    if (status == WEIR_OK)
        *instance = made;
    else
        weir_instance_free(made);
    return status;
}

void weir_instance_free(weir_instance *instance) {
    if (!instance) return;
    for (size_t i = 0; instance->workers && i < instance->worker_count; i++)
        weir_worker_release(&instance->workers[i]);
    while (instance->computed_topics) {
        weir_computed_topic *topic = instance->computed_topics;
        instance->computed_topics = topic->next;
        free(topic);
    }
    weir_arena_release(&instance->helper.finish.arena);
    weir_arena_release(&instance->helper.adviser.arena);
    weir_catalog_free(instance->catalog);
    weir_error_free(instance->failure);
    pthread_cond_destroy(&instance->visited);
    pthread_mutex_destroy(&instance->lock);
    free(instance);
}

static weir_status make_workers(weir_instance *instance, weir_error **error) {
    weir_arena *arena = &instance->catalog->arena;
    const weir_layout *layout = instance->catalog->layout;
    instance->layout = layout;
    instance->slot_count = (size_t)layout->slot_count;
    for (size_t i = 0; i < layout->graph->node_count; i++)
        instance->has_globals |= layout->graph->nodes[i]->is_global;
    instance->holders = weir_arena_alloc(arena, instance->slot_count + 1, sizeof(weir_lease *));
    instance->has_warned = weir_arena_alloc(arena, layout->topic_count, sizeof(atomic_bool));
    instance->workers = weir_arena_alloc(arena, instance->worker_count, sizeof(weir_worker));
    if (!instance->holders || !instance->has_warned || !instance->workers)
        return weir_fail_memory(error);
    for (size_t i = 0; i < instance->worker_count; i++)
        WEIR_TRY(weir_worker_init(&instance->workers[i], instance, i, error));
    return WEIR_OK;
}

static weir_status provide_topics(weir_instance *instance, weir_error **error) {
    weir_instance_setup *setup = &instance->setup;
    weir_catalog_free(instance->catalog);
    WEIR_TRY(weir_catalog_new(setup->graph, setup->application, instance->options,
                              &instance->catalog, error));
    weir_catalog *catalog = instance->catalog;
    WEIR_TRY(weir_catalog_inspect(catalog, instance->transport, error));
    if (weir_catalog_problem(catalog, NULL) != WEIR_OK)
        return ++instance->refusals < REFUSALS_TO_BELIEVE ? WEIR_UNAVAILABLE
                                                          : weir_catalog_problem(catalog, error);
    instance->refusals = 0;
    return weir_catalog_provide(catalog, instance->transport, &setup->seed, error);
}

/* Processes that start together fence each other's seeds, until random pauses let one through. */
static weir_status write_seeds(weir_instance *instance, weir_now now, weir_error **error) {
    size_t count = 0;
    weir_status status =
        weir_seeds_write(instance->catalog, instance->transport, now.wall_ms, &count, error);
    if (status == WEIR_UNAVAILABLE)
        instance->deploy_pause_ms =
            (int64_t)(weir_random_next(&instance->setup.seed) % MOST_SEED_PAUSE_MS);
    if (status != WEIR_OK || count == 0) return status;
    weir_instance_log(instance, WEIR_LOG_INFO, "seeded",
                      "inserted %zu record%s, which later runs will not insert again", count,
                      count == 1 ? "" : "s");
    if (instance->options->from == WEIR_FROM_LATEST)
        weir_instance_log(instance, WEIR_LOG_WARNING, "seeds skipped",
                          "a stream that starts from latest starts after the inserted records");
    return WEIR_OK;
}

static void log_placement(const weir_instance *instance, const weir_group_layout *group) {
    const weir_graph *graph = instance->layout->graph;
    for (size_t index = 0; !group->placement.partition && index < graph->node_count; index++) {
        const weir_node *node = graph->nodes[index];
        if (!weir_is_keyed_source(node) || weir_layout_group(instance->layout, node) != group)
            continue;
        if (!weir_is_placed(&group->placement))
            weir_instance_log(instance, WEIR_LOG_WARNING, "placement",
                              "the keys of '%s' stay in the partitions where its producers put "
                              "them, since the state from release 0.1 lies there. To have them "
                              "checked and moved, start over with `weir reset`",
                              node->name);
        else if (group->expects_strays ||
                 !weir_same_placement(&node->output.placement, &group->placement))
            weir_instance_log(instance, WEIR_LOG_INFO, "placement",
                              "the keys of '%s' are placed by %s; any that lie elsewhere are moved",
                              node->name, weir_partitioner_name(group->placement.partitioner));
    }
}

weir_status weir_instance_deploy(weir_instance *instance, weir_now now, weir_error **error) {
    if (instance->is_deployed) return WEIR_OK;
    WEIR_TRY(weir_instance_failure(instance, error));
    if (instance->deploy_pause_ms)
        instance->deploy_after_ms = now.steady_ms + instance->deploy_pause_ms;
    instance->deploy_pause_ms = 0;
    if (now.steady_ms < instance->deploy_after_ms) return WEIR_UNAVAILABLE;
    instance->setup.seed += (uint64_t)now.wall_ms;
    weir_error *cause = NULL;
    weir_status status = provide_topics(instance, &cause);
    if (status == WEIR_OK) status = write_seeds(instance, now, &cause);
    if (status == WEIR_UNAVAILABLE) return status;
    if (status == WEIR_OK) status = make_workers(instance, &cause);
    if (status != WEIR_OK) {
        weir_instance_fail(instance, status, cause);
        return weir_instance_failure(instance, error);
    }
    for (size_t i = 0; i < instance->catalog->count; i++) {
        const weir_listing *listing = &instance->catalog->listings[i];
        if (listing->warning)
            weir_instance_log(instance, WEIR_LOG_WARNING, "topic settings", "topic '%s' %s",
                              listing->name, listing->warning);
    }
    for (int32_t i = 0; i < instance->layout->graph->group_count; i++)
        log_placement(instance, &instance->layout->groups[i]);
    instance->is_deployed = true;
    return WEIR_OK;
}

int64_t weir_instance_step_worker(weir_instance *instance, size_t worker, weir_now now) {
    return weir_worker_step(&instance->workers[worker], now);
}

const weir_layout *weir_instance_layout(weir_instance *instance) {
    return instance->is_deployed ? instance->layout : NULL;
}

bool weir_instance_runs_all(weir_instance *instance) {
    bool runs = true;
    weir_instance_lock(instance);
    for (size_t n = 0; n < instance->slot_count; n++)
        runs &= instance->holders[n] && instance->holders[n]->stage == WEIR_LEASE_RUNNING;
    weir_instance_unlock(instance);
    return runs;
}

void weir_instance_wake(const weir_instance *instance, size_t index) {
    if (!instance->setup.wake_fds) return;
    const uint64_t one = 1;
    int saved = errno;
    /* Only a counter that is already full refuses this, and that wakes its reader too. */
    if (write(instance->setup.wake_fds[index], &one, sizeof one) < 0) errno = saved;
}

void weir_instance_stop(weir_instance *instance) {
    instance->is_stopping = true;
    for (size_t i = 0; i <= instance->worker_count; i++) weir_instance_wake(instance, i);
}

void weir_instance_fail(weir_instance *instance, weir_status status, weir_error *error) {
    weir_error_set(&error, status, NULL, NULL);
    weir_instance_lock(instance);
    if (instance->failure)
        weir_error_free(error);
    else
        instance->failure = error;
    weir_instance_unlock(instance);
    instance->has_failed = true;
    weir_instance_stop(instance);
}

weir_status weir_instance_failure(weir_instance *instance, weir_error **error) {
    weir_instance_lock(instance);
    weir_status status = weir_error_copy(error, instance->failure);
    weir_instance_unlock(instance);
    return status;
}

void weir_instance_log(const weir_instance *instance, int32_t level, const char *event,
                       const char *format, ...) {
    const weir_app_options *options = instance->options;
    if (!options->on_log) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    options->on_log(options->user, level, event, message);
}

/* A count is of this run, so that old rejects do not stop every later one. A share is of the whole
 * ledger, since a run may reject records from a hop that an earlier run read. */
static weir_intake add_committed(weir_instance *instance, weir_intake intake) {
    weir_instance_lock(instance);
    if (instance->options->reject_limit == WEIR_LIMIT_COUNT) {
        intake = weir_intake_add(intake, instance->intake);
    } else {
        for (size_t n = 0; n < instance->slot_count; n++)
            if (instance->holders[n])
                intake = weir_intake_add(intake, instance->holders[n]->counted);
    }
    weir_instance_unlock(instance);
    return intake;
}

weir_status weir_instance_check_rejects(weir_instance *instance, weir_intake uncommitted,
                                        bool at_end, weir_error **error) {
    const weir_app_options *options = instance->options;
    if (options->reject_limit == WEIR_LIMIT_NONE) return WEIR_OK;
    weir_intake intake = add_committed(instance, uncommitted);
    char limit[32];
    if (options->reject_limit == WEIR_LIMIT_COUNT) {
        if (intake.rejected <= options->max_rejects) return WEIR_OK;
        (void)snprintf(limit, sizeof limit, "%lld", (long long)options->max_rejects);
    } else {
        double read = (double)(at_end ? intake.read : weir_max(intake.read, SMALLEST_SAMPLE));
        if ((double)intake.rejected * 1e6 <= read * (double)options->max_rejects) return WEIR_OK;
        (void)snprintf(limit, sizeof limit, "%g%%", (double)options->max_rejects / 1e4);
    }
    return weir_fail(error, WEIR_TOO_MANY_REJECTS,
                     "too many rejects: %lld after reading %lld records, and the limit is %s; "
                     "nothing further is committed. Mend the input, or raise the limit",
                     (long long)intake.rejected, (long long)intake.read, limit);
}
