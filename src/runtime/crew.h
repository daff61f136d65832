/* The inside of an instance: what its workers and its helper share. */
#ifndef WEIR_RUNTIME_CREW_H
#define WEIR_RUNTIME_CREW_H
#include "runtime/catalog.h"
#include "runtime/worker.h"
#include <pthread.h>

/* Finding the end of a run. See finish.c. */
typedef struct weir_finish {
    weir_arena arena;
    weir_partition_offset *sources; /* with their high watermarks at the start */
    size_t source_count;
    const weir_topic **fed; /* the inputs that the application writes itself, upstream first */
    size_t fed_count;
    size_t next_fed;
    weir_partition_offset *awaited; /* offsets that the group has yet to commit */
    weir_partition_offset *scratch;
    size_t awaited_count;
    int64_t asked_ms;
    bool has_targets;
    bool has_settled;
} weir_finish;

/* Advice that the ledger has given. See advise.c. */
typedef struct weir_adviser {
    weir_arena arena;
    struct weir_tip *tips;
    size_t tip_count;
    int64_t looked_ms;
    int64_t commits; /* at the last look */
    bool has_pending;
} weir_adviser;

typedef struct weir_helper {
    int64_t survey_ms; /* when each chore is next due */
    int64_t watch_ms;
    int64_t trim_ms;
    int64_t finish_ms;
    int64_t surveyed_ms;
    int64_t waiting_warn_ms; /* while slots wait for their offsets: when to say so; else 0 */
    int doubts;              /* looks in a row that found a topic changed */
    int orphan_sightings;    /* looks in a row that found a slot without an owner */
    bool has_begun;
    bool has_warned_of_trim;
    bool is_done;
    weir_finish finish;
    weir_adviser adviser;
} weir_helper;

/* A topic that a sink computed. */
typedef struct weir_computed_topic {
    struct weir_computed_topic *next;
    weir_topic topic;
    char name[];
} weir_computed_topic;

struct weir_instance {
    weir_instance_setup setup;
    const weir_app_options *options;
    weir_transport *transport;
    int64_t commit_interval_ms;
    size_t worker_count;
    int64_t deploy_pause_ms; /* to start at the next attempt, which knows the time */
    int64_t deploy_after_ms;
    int refusals; /* attempts in a row to deploy that found a problem */

    /* Set before `is_deployed`, and unchanged after. */
    weir_catalog *catalog;
    const weir_layout *layout;
    size_t slot_count;
    bool has_globals;
    weir_worker *workers;
    atomic_bool *has_warned; /* by topic: of results older than its retention */

    weir_helper helper;
    atomic_bool is_deployed;
    atomic_bool is_stopping;
    atomic_bool has_failed;
    atomic_bool is_cut_off;   /* the helper's calls go unanswered */
    atomic_bool wants_survey; /* of the inputs' ends, at once */
    atomic_size_t workers_done;

    pthread_mutex_t lock; /* over what follows, and all that is marked "shared" */
    pthread_cond_t visited;
    weir_error *failure;
    weir_lease **holders; /* like a worker's `leases`: the one that speaks for each slot, or NULL */
    weir_intake intake;   /* committed since the process started */
    weir_report totals;   /* its figures on commits */
    weir_computed_topic *computed_topics;
};

static inline void weir_instance_lock(weir_instance *instance) {
    pthread_mutex_lock(&instance->lock);
}

static inline void weir_instance_unlock(weir_instance *instance) {
    pthread_mutex_unlock(&instance->lock);
}

/* Where a slot's lease is in `leases` and `holders`. */
static inline size_t weir_lease_index(const weir_instance *instance, int32_t number) {
    return number == WEIR_GLOBAL_SLOT ? instance->slot_count : (size_t)number;
}

void weir_instance_log(const weir_instance *instance, int32_t level, const char *event,
                       const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Whether this process is running every slot. */
bool weir_instance_runs_all(weir_instance *instance);
/* Wakes a worker, or with `worker_count` the helper. */
void weir_instance_wake(const weir_instance *instance, size_t index);
/* Fails if committing `uncommitted` too would pass the limit on rejects. */
weir_status weir_instance_check_rejects(weir_instance *instance, weir_intake uncommitted,
                                        bool at_end, weir_error **error);

/* bearings.c: answers some of the leases that are asking. Lowers `*due_ms` to when it should next
 * be called. */
weir_status weir_helper_answer(weir_instance *instance, weir_now now, int64_t *due_ms,
                               weir_error **error);
/* advise.c: logs the ledger's advice, each piece once. */
void weir_helper_advise(weir_instance *instance, weir_now now);
/* finish.c: stops the instance once the run has reached its end. */
weir_status weir_helper_finish(weir_instance *instance, weir_now now, weir_error **error);
#endif
