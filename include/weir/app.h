/* An application runs a topology on Kafka, exactly once. Processes that share its id share its
 * work. The id is also its consumer group, and starts the names of its internal topics. */
#ifndef WEIR_APP_H
#define WEIR_APP_H
#include <weir/ledger.h>

typedef struct weir_app weir_app;

/* Where a stream with no committed offset starts. A table starts at its beginning. */
enum { WEIR_FROM_EARLIEST, WEIR_FROM_LATEST, WEIR_FROM_TIME, WEIR_FROM_GROUP };

/* What `max_rejects` counts. */
enum {
    WEIR_LIMIT_NONE,
    WEIR_LIMIT_COUNT, /* the rejects of this process, since it started */
    /* Its ledger's rejects per million records read; until the end, of at least 1,000. */
    WEIR_LIMIT_PER_MILLION
};

/* Writes a token for an OAUTHBEARER login, and sets when it expires, in milliseconds since 1970. It
 * is called at the start, and again when most of that time has passed; if that is left at 0, about
 * once a minute. Any of Weir's threads may call it, but one at a time. Fail with weir_buf_fail: at
 * the start that ends the run, and later it is asked again. */
typedef weir_status (*weir_token_fn)(void *user, weir_buf *token, int64_t *expires_ms);

typedef struct weir_app_options {
    size_t struct_size;
    const char *bootstrap_servers; /* "host:port,..."; or give bootstrap.servers in `settings` */
    /* librdkafka's settings as "key=value", ending with NULL. Those that would break a guarantee
     * are refused by name. "weir.client=native" or "=librdkafka" chooses the client that reads and
     * writes records; by default it is the native one wherever the other settings allow. */
    const char *const *settings;
    /* Kafka's topic settings as "key=value", ending with NULL, for the topics that Weir creates. */
    const char *const *topic_settings;
    /* State is kept in a folder named after the application, inside this one. Each process needs
     * its own. Default: $XDG_STATE_HOME/weir, or ~/.local/state/weir. */
    const char *state_dir;
    const char *from_group; /* with WEIR_FROM_GROUP */
    const char *address;    /* where this process answers queries, for weir_app_owner */

    void *user;         /* for the callbacks below, which workers may call at the same time */
    weir_log_fn on_log; /* default: warnings and errors go to standard error */
    /* These two see records before they commit, so again after an abort or a crash. */
    weir_event_fn on_reject;
    weir_event_fn on_trace;

    int64_t memory_bytes; /* default: 512 MiB */
    /* At most this long from one commit to the next, and less once the input is drained. Default:
     * 100, or with a backlog up to 2,000, if commits would otherwise take most of the time. */
    int64_t commit_interval_ms;
    int64_t from_time_ms;       /* with WEIR_FROM_TIME */
    int64_t max_rejects;        /* past it, the run fails and commits nothing further */
    int32_t reject_limit;       /* WEIR_LIMIT_ */
    int32_t from;               /* WEIR_FROM_ */
    int32_t threads;            /* workers; default: 1 */
    int32_t replication_factor; /* of the topics that Weir creates; default: the broker's */
    /* Stop once all that was in the sources at the start has gone through and is committed. */
    int32_t exit_at_end;
    /* No transactions: after a crash, results may repeat. It is refused for a topology with state,
     * repartitions, flat maps, or tables that are not global. */
    int32_t at_least_once;
    /* Carry on past input that was deleted before it was read, and count it in the report. */
    int32_t accept_gaps;
    int32_t verbose; /* the default log shows WEIR_LOG_INFO too */

    /* With this, security.protocol is sasl_ssl and sasl.mechanism OAUTHBEARER by default. */
    weir_token_fn on_token;
    void *token_user;
} weir_app_options;

/* Checks the topology and the options, and locks the state folder. It does not wait for Kafka. */
WEIR_API weir_status weir_app_new(weir_builder *builder, const char *id,
                                  const weir_app_options *options, weir_app **app,
                                  weir_error **error);
/* Stops it first if it still runs. No other call on it may be in progress. */
WEIR_API void weir_app_free(weir_app *app);

/* Runs until it is stopped, reaches the end that was asked for, or fails. The calling thread is
 * the first worker. An application runs once. */
WEIR_API weir_status weir_app_run(weir_app *app, weir_error **error);
/* The same for about `timeout_ms`, for event loops; a commit or the start may take longer. Call it
 * without long pauses until it fails or sets `*done`. */
WEIR_API weir_status weir_app_poll(weir_app *app, int64_t timeout_ms, int32_t *done,
                                   weir_error **error);
/* Asks it to commit and leave its group. Safe from any thread and from a signal handler. */
WEIR_API void weir_app_stop(weir_app *app);

/* ---- Watching it, from any thread, also after it has stopped ---- */

/* The committed counts of the partitions that this process owns, since the application's first
 * run. */
WEIR_API weir_status weir_app_ledger(weir_app *app, weir_ledger **ledger, weir_error **error);

enum {
    WEIR_APP_STARTING, /* checking topics, or waiting for the group */
    WEIR_APP_RESTORING,
    WEIR_APP_RUNNING,    /* ready: every partition that it owns is being processed */
    WEIR_APP_RECOVERING, /* it lost the broker or the group, and is trying again */
    WEIR_APP_STOPPING,
    WEIR_APP_STOPPED,
    WEIR_APP_FAILED
};
/* Such as "running". NULL past the last. */
WEIR_API const char *weir_app_phase_name(int32_t phase);

typedef struct weir_input_report {
    size_t struct_size;
    const char *topic;
    int64_t committed_offset;
    int64_t end_offset; /* -1 if not yet known */
    int64_t lag;        /* in offsets; -1 if not yet known */
    int64_t skipped;    /* offsets that were deleted unread, and passed under `accept_gaps` */
    int64_t clock_ms;   /* the event time of its partition's tasks; -1 before any record */
    int32_t partition;
    int32_t is_hop;
    /* If records have been waiting for this input for over a second: for how long, and for which
     * partition. That is a sender's if it is a hop. Otherwise 0 and -1. */
    int64_t awaited_ms;
    int64_t awaited_partition;
} weir_input_report;

typedef struct weir_store_report {
    size_t struct_size;
    const char *name;
    const char *changelog;
    int64_t entries; /* in memory */
    int64_t memory_bytes;
    int64_t disk_bytes;
    int64_t restored;   /* changelog offsets replayed by its latest restore, */
    int64_t to_restore; /* out of these */
    int32_t partition;
    int32_t is_restoring;
} weir_store_report;

/* A snapshot of this process. Its counts start with the process. */
typedef struct weir_report {
    size_t struct_size;
    const weir_input_report *const *inputs;
    size_t input_count;
    const weir_store_report *const *stores;
    size_t store_count;
    int64_t lag;     /* summed over the sources' partitions */
    int64_t skipped; /* likewise */
    int64_t commits;
    int64_t aborts;
    int64_t commit_total_ms; /* spent in those commits */
    int64_t commit_last_ms;
    int64_t commit_max_ms;
    int64_t last_commit_wall_ms; /* -1 before the first */
    int64_t memory_bytes;        /* of the budget, in use */
    int64_t memory_limit_bytes;
    int32_t phase;           /* WEIR_APP_ */
    int32_t partition_count; /* of the whole application; 0 while it starts */
    int32_t partitions_owned;
    int32_t partitions_running;
} weir_report;

/* Takes a snapshot, which the caller frees. */
WEIR_API weir_status weir_app_report(weir_app *app, weir_report **report, weir_error **error);
/* Frees all that it points to as well. */
WEIR_API void weir_report_free(weir_report *report);

/* Asks Kafka for the `address` of the process that owns a partition. WEIR_UNAVAILABLE during a
 * rebalance; WEIR_NOT_FOUND if the owner gave none. */
WEIR_API weir_status weir_app_owner(weir_app *app, int32_t partition, weir_buf *address,
                                    weir_error **error);
#endif
