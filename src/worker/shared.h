/* What the threads of one process share. The instance fills most of it in before any worker runs,
 * and the rest is either atomic or guarded by one lock. Fields of other structs that are marked
 * "shared" are guarded by the same lock. Nobody holds it while waiting on the broker or the disk.
 */
#ifndef WEIR_WORKER_SHARED_H
#define WEIR_WORKER_SHARED_H
#include "topology/layout.h"
#include "worker/transport.h"
#include <pthread.h>
#include <weir/app.h>

struct weir_disk;
struct weir_runner;

typedef struct weir_now {
    int64_t wall_ms;
    int64_t steady_ms; /* never goes back */
} weir_now;

/* Everything here is borrowed until the instance is freed. */
typedef struct weir_instance_setup {
    weir_graph *graph;
    const char *application;
    const char *process_id; /* the same after a restart, for as long as the disk survives */
    /* Its `bootstrap_servers`, `settings` and `state_dir` are not looked at. */
    const weir_app_options *options;
    weir_transport *transport;
    weir_heap *heap;
    struct weir_disk *disk;
    const int *wake_fds; /* an eventfd for each worker and then the admin thread; or NULL */
    uint64_t seed;       /* differs from run to run */
    /* The first worker may have no thread of its own. A thread that is waiting for it calls this to
     * step it once, which returns false if another thread is doing so. May be NULL. */
    bool (*drive)(void *driver);
    void *driver;
    size_t buffer_bytes; /* for the clients of all workers together */
    /* Unless 0, these replace each pool's and each slot's share of the heap, however small. */
    size_t pool_bytes;
    size_t queue_bytes;
} weir_instance_setup;

/* What workers need to know of a topic's settings and history, as the instance found them. */
typedef struct weir_topic_traits {
    bool is_written;
    bool are_settings_known;
    bool has_lost_start;  /* it is a table's source, and its first records have been deleted */
    int64_t retention_ms; /* -1 means for ever */
    int64_t tombstone_ms; /* its delete.retention.ms; WEIR_END_OF_TIME unless it may be compacted */
    int64_t rewrite_ms;   /* how long a deleted row may stay in a changelog */
    uint64_t stamp;       /* of a changelog; it changes at a reset, which outdates checkpoints */
    atomic_bool has_warned_of_retention;
} weir_topic_traits;

/* Records read from sources, and rejects at all steps. The limit on rejects compares the two. */
typedef struct weir_totals {
    int64_t read;
    int64_t rejected;
} weir_totals;

static inline weir_totals weir_totals_add(weir_totals a, weir_totals b) {
    return (weir_totals){a.read + b.read, a.rejected + b.rejected};
}

/* A topic whose name a sink computed from a record. */
typedef struct weir_computed_topic {
    struct weir_computed_topic *next;
    weir_topic topic;
    char name[];
} weir_computed_topic;

typedef struct weir_shared {
    weir_instance_setup setup;
    const weir_app_options *options;
    weir_transport *transport;
    int64_t commit_interval_ms;
    size_t worker_count;

    /* These are set when the instance is deployed. */
    weir_layout *layout;
    const char *anchor;        /* the topic that the group subscribes to */
    weir_topic_traits *topics; /* by topic index */
    size_t slot_count;
    bool has_globals;

    atomic_bool is_stopping;
    atomic_bool has_failed;
    atomic_bool wants_watermarks; /* a worker asks the admin thread to refresh them at once */
    atomic_size_t workers_done;

    pthread_mutex_t lock; /* guards all that follows */
    pthread_cond_t call_ended;
    weir_error *failure;
    /* By slot number, and then for the global tables: the runner that has it now, or NULL. */
    struct weir_runner **owners;
    weir_totals totals;  /* committed since the process started */
    weir_report commits; /* only its figures on commits and aborts are kept */
    weir_computed_topic *computed_topics;
} weir_shared;

/* `shared` is zeroed. After a failure there is nothing to release. */
bool weir_shared_init(weir_shared *shared, const weir_instance_setup *setup);
void weir_shared_release(weir_shared *shared);

static inline void weir_lock(weir_shared *shared) {
    pthread_mutex_lock(&shared->lock);
}

static inline void weir_unlock(weir_shared *shared) {
    pthread_mutex_unlock(&shared->lock);
}

void weir_shared_log(const weir_shared *shared, int32_t level, const char *event,
                     const char *format, ...) __attribute__((format(printf, 4, 5)));

void weir_wake_worker(const weir_shared *shared, size_t index);
void weir_wake_admin(const weir_shared *shared);

/* Asks the workers to commit and leave. It is safe in a signal handler. */
void weir_shared_stop(weir_shared *shared);
/* Stops every worker without a further commit. Takes `error`, which may be NULL. */
void weir_shared_fail(weir_shared *shared, weir_status status, weir_error *error);

/* Fails if the limit on rejects would be passed once `uncommitted` were committed too. */
weir_status weir_check_reject_limit(weir_shared *shared, weir_totals uncommitted, bool is_at_end,
                                    weir_error **error);
#endif
