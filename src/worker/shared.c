#include "worker/shared.h"

#include "base/error.h"
#include "base/times.h"
#include "worker/runner.h"
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { DEFAULT_COMMIT_INTERVAL_MS = 100, SMALLEST_SAMPLE = 1000 };

bool weir_shared_init(weir_shared *shared, const weir_instance_setup *setup) {
    const weir_app_options *options = setup->options;
    shared->setup = *setup;
    shared->options = options;
    shared->transport = setup->transport;
    shared->worker_count = options->threads ? (size_t)options->threads : 1;
    shared->commit_interval_ms = options->commit_interval_ms
                                     ? weir_max(options->commit_interval_ms, 0)
                                     : DEFAULT_COMMIT_INTERVAL_MS;
    shared->commits.last_commit_wall_ms = -1;
    shared->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;

    pthread_condattr_t steady;
    if (pthread_condattr_init(&steady) != 0) return false;
    bool is_made = pthread_condattr_setclock(&steady, CLOCK_MONOTONIC) == 0 &&
                   pthread_cond_init(&shared->call_ended, &steady) == 0;
    pthread_condattr_destroy(&steady);
    return is_made;
}

void weir_shared_release(weir_shared *shared) {
    while (shared->computed_topics) {
        weir_computed_topic *topic = shared->computed_topics;
        shared->computed_topics = topic->next;
        free(topic);
    }
    weir_error_free(shared->failure);
    pthread_cond_destroy(&shared->call_ended);
    pthread_mutex_destroy(&shared->lock);
}

void weir_shared_log(const weir_shared *shared, int32_t level, const char *event,
                     const char *format, ...) {
    const weir_app_options *options = shared->options;
    if (!options->on_log) return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    options->on_log(options->user, level, event, message);
}

void weir_wake_worker(const weir_shared *shared, size_t index) {
    if (!shared->setup.wake_fds) return;
    const uint64_t one = 1;
    int saved = errno;
    /* The write fails only if the counter is full, and then its reader is awake already. */
    if (write(shared->setup.wake_fds[index], &one, sizeof one) < 0) errno = saved;
}

void weir_wake_admin(const weir_shared *shared) {
    weir_wake_worker(shared, shared->worker_count);
}

void weir_shared_stop(weir_shared *shared) {
    shared->is_stopping = true;
    for (size_t i = 0; i < shared->worker_count; i++) weir_wake_worker(shared, i);
    weir_wake_admin(shared);
}

void weir_shared_fail(weir_shared *shared, weir_status status, weir_error *error) {
    weir_error_set(&error, status, NULL, NULL);
    weir_lock(shared);
    if (shared->failure)
        weir_error_free(error);
    else
        shared->failure = error;
    weir_unlock(shared);
    shared->has_failed = true;
    weir_shared_stop(shared);
}

/* A limit that is a count applies to this run, so that old rejects do not stop every later one. A
 * limit that is a share applies to the whole ledger, since this run may reject records from a hop
 * that an earlier run read from the source. */
static weir_totals add_committed(weir_shared *shared, weir_totals totals) {
    weir_lock(shared);
    if (shared->options->reject_limit == WEIR_LIMIT_COUNT) {
        totals = weir_totals_add(totals, shared->totals);
    } else {
        for (size_t n = 0; n < shared->slot_count; n++)
            if (shared->owners[n])
                totals = weir_totals_add(totals, shared->owners[n]->published.totals);
    }
    weir_unlock(shared);
    return totals;
}

weir_status weir_check_reject_limit(weir_shared *shared, weir_totals uncommitted, bool is_at_end,
                                    weir_error **error) {
    const weir_app_options *options = shared->options;
    if (options->reject_limit == WEIR_LIMIT_NONE) return WEIR_OK;
    weir_totals totals = add_committed(shared, uncommitted);
    char limit[32];
    if (options->reject_limit == WEIR_LIMIT_COUNT) {
        if (totals.rejected <= options->max_rejects) return WEIR_OK;
        (void)snprintf(limit, sizeof limit, "%lld", (long long)options->max_rejects);
    } else {
        double read = (double)(is_at_end ? totals.read : weir_max(totals.read, SMALLEST_SAMPLE));
        if ((double)totals.rejected * 1e6 <= read * (double)options->max_rejects) return WEIR_OK;
        (void)snprintf(limit, sizeof limit, "%g%%", (double)options->max_rejects / 1e4);
    }
    return weir_fail(error, WEIR_TOO_MANY_REJECTS,
                     "too many rejects: %lld after reading %lld records, and the limit is %s; "
                     "nothing further is committed. Mend the input, or raise the limit",
                     (long long)totals.rejected, (long long)totals.read, limit);
}
