/* The inside of an instance, for the files of this room. Each part is written by one of them. */
#ifndef WEIR_INSTANCE_INTERNAL_H
#define WEIR_INSTANCE_INTERNAL_H
#include "instance/catalog.h"
#include "instance/instance.h"
#include "worker/runner.h"

/* deploy.c */
typedef struct weir_deployment {
    int64_t pause_ms; /* which begins at the next attempt, since only that knows the time */
    int64_t retry_ms;
    int problem_count; /* attempts in a row that found a topic unfit */
} weir_deployment;

/* admin.c */
typedef struct weir_admin {
    bool has_begun;
    bool is_done;
    atomic_bool is_cut_off; /* its calls go unanswered */
    /* When each chore is next due. */
    int64_t refresh_ms;
    int64_t check_ms;
    int64_t trim_ms;
    int64_t end_of_run_ms;
    int64_t refreshed_ms; /* when it last asked for the watermarks */
    int changed_count;    /* checks in a row that found a topic changed */
    int orphan_count;     /* checks in a row that found a slot without an owner */
    bool has_warned_of_trim;
} weir_admin;

/* end_of_run.c */
typedef struct weir_end_of_run {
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
} weir_end_of_run;

/* advice_log.c */
typedef struct weir_advice_log {
    weir_arena arena;
    struct weir_seen_advice *seen;
    size_t seen_count;
    int64_t looked_ms;
    int64_t commits;  /* at the last look */
    bool has_pending; /* advice that is logged only if it lasts */
} weir_advice_log;

struct weir_instance {
    weir_shared shared;
    /* These two are set before `is_deployed`, and do not change after. */
    weir_catalog *catalog;
    weir_worker *workers;
    atomic_bool is_deployed;

    weir_deployment deployment;
    weir_admin admin;
    weir_end_of_run end_of_run;
    weir_advice_log advice_log;
    int64_t start_warning_ms; /* start_offsets.c: when to say that slots cannot start; or 0 */
};

/* Whether this process is running every slot. */
bool weir_instance_runs_all(weir_instance *instance);

/* The admin thread's larger chores. Like the transport's calls, they may give WEIR_UNAVAILABLE. */

/* Answers some of the runners that are waiting for their offsets. Lowers `*due_ms` to when it
 * should next be called. */
weir_status weir_start_offsets_answer(weir_instance *instance, weir_now now, int64_t *due_ms,
                                      weir_error **error);
/* Stops the instance once all the input that there was at its start is committed. */
weir_status weir_end_of_run_check(weir_instance *instance, weir_now now, weir_error **error);
/* Logs each piece of the ledger's advice once. */
void weir_advice_log_update(weir_instance *instance, weir_now now);
#endif
