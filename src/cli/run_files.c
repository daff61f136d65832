/* `weir run` on files. A merger (files/merger.h) pushes the input into an in-process driver, and
 * the driver's output goes to a writer for each result. The outputs appear only if the whole run
 * succeeds, except that a run on standard input prints as it goes. */
#include "base/clocks.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/log.h"
#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/summary.h"
#include "files/ledger_json.h"
#include "files/temp.h"

#include <inttypes.h>

#define INTERRUPTED (-102)

enum { LEAST_READ_FOR_A_SHARE = 1000 };

typedef struct job {
    weir_run *run;
    weir_merger_options input;
    weir_destinations destinations;
    bool is_live;
    weir_builder *builder;
    weir_merger *merger;
    weir_driver *driver;
    weir_ledger *ledger;
    weir_progress progress;
    weir_scratch scratch;
    size_t table_bytes; /* for each table's final rows */
    /* A callback's own failure, which outranks the driver's report of it. */
    weir_status stopped;
    weir_error *cause;
} job;

/* ---- What the driver gives out ---- */

static weir_status take_outputs(void *user, const weir_record *const *records, size_t count) {
    job *j = user;
    if (weir_signal_caught()) j->stopped = INTERRUPTED;
    for (const weir_destination *t = j->destinations.items;
         t < j->destinations.items + j->destinations.count; t++) {
        const char *compared = NULL;
        bool is_its = false;
        for (size_t i = 0; t->writer && i < count && j->stopped == WEIR_OK; i++) {
            if (records[i]->topic != compared)
                is_its = strcmp(records[i]->topic, t->result->driver_topic) == 0;
            compared = records[i]->topic;
            if (is_its) j->stopped = weir_writer_put(t->writer, records[i], &j->cause);
        }
    }
    return j->stopped == WEIR_OK ? WEIR_OK : WEIR_IO;
}

static const char *declared_topic(const weir_sql *sql, const char *driver_topic) {
    const weir_sql_relation *source = NULL;
    for (size_t i = 0; driver_topic && (source = weir_sql_source(sql, i)) != NULL; i++) {
        if (strcmp(source->driver_topic, driver_topic) == 0) return source->topic;
    }
    return driver_topic;
}

static weir_status take_reject(void *user, const weir_event *event) {
    job *j = user;
    weir_scratch_reset(&j->scratch);
    weir_text line = weir_text_on(&j->scratch);
    weir_put_reject(&line, event, declared_topic(j->run->sql, event->record->topic));
    j->stopped = line.failed ? weir_fail_memory(&j->cause)
                             : weir_output_write(j->destinations.rejects->output,
                                                 weir_text_bytes(&line), &j->cause);
    return j->stopped == WEIR_OK ? WEIR_OK : WEIR_IO;
}

/* ---- Watching the run ---- */

static weir_status take_ledger(job *j, weir_error **error) {
    weir_ledger_free(j->ledger);
    j->ledger = NULL;
    return weir_driver_ledger(j->driver, &j->ledger, error);
}

static weir_status check_rejects(job *j, bool has_ended, weir_error **error) {
    const weir_run *run = j->run;
    if (run->reject_limit == WEIR_LIMIT_NONE) return WEIR_OK;
    WEIR_TRY(take_ledger(j, error));
    weir_run_totals totals = weir_run_totals_of(j->ledger);
    int64_t read =
        has_ended || totals.read > LEAST_READ_FOR_A_SHARE ? totals.read : LEAST_READ_FOR_A_SHARE;
    bool is_past = run->reject_limit == WEIR_LIMIT_COUNT
                       ? totals.rejected > run->max_rejects
                       : (double)totals.rejected * 1e6 > (double)run->max_rejects * (double)read;
    if (!is_past) return WEIR_OK;
    weir_summarise_faults(j->ledger);
    return weir_fail(error, WEIR_TOO_MANY_REJECTS,
                     "%" PRId64 " of %" PRId64 " records were rejected, which is more than "
                     "--max-rejects %s allows. To see them, run with --rejects FILE and no limit.",
                     totals.rejected, totals.read, run->reject_limit_text);
}

/* Only a live run checks --max-rejects as it goes. In any other, the rejects so far may come from
 * an unsorted file that will make it start over, and nothing is published before the end anyway. */
static weir_status watch(void *user, const weir_merger_progress *progress, weir_error **error) {
    job *j = user;
    if (weir_signal_caught()) return INTERRUPTED;
    if (weir_progress_is_due(&j->progress))
        weir_progress_draw(&j->progress, progress->records, progress->done, "");
    if (!j->is_live || !j->driver) return WEIR_OK;
    WEIR_TRY(check_rejects(j, false, error));
    for (size_t i = 0; i < j->destinations.count; i++)
        WEIR_TRY(weir_output_flush(j->destinations.items[i].output, error));
    /* Once a LIMIT is printed, nobody wants more: the run ends as if piped into head(1). */
    const weir_destination *first = j->destinations.items;
    bool only_prints =
        j->destinations.count == 1 && first->writer && !weir_output_is_file(first->output);
    return only_prints && weir_writer_is_full(first->writer) ? WEIR_PIPE_CLOSED : WEIR_OK;
}

/* ---- The run ---- */

/* The driver has the whole budget. Sorting and final rows take from it as they grow, up to these
 * parts, and state has the rest. */
static void share_memory(job *j) {
    int64_t all = j->run->memory_bytes;
    int64_t tables = 0;
    for (size_t i = 0; i < j->destinations.count && !j->run->outputs.changes; i++)
        tables += j->destinations.items[i].result && j->destinations.items[i].result->is_table;
    j->input.memory_bytes = (size_t)all / 8;
    j->table_bytes = (size_t)(tables ? all / 4 / tables : 0);
}

/* The writers go first, because they use the driver's budget. */
static void free_driver(job *j) {
    for (size_t i = 0; i < j->destinations.count; i++) {
        weir_writer_free(j->destinations.items[i].writer);
        j->destinations.items[i].writer = NULL;
    }
    weir_driver_free(j->driver);
    j->driver = NULL;
}

static weir_status start_writer(job *j, weir_destination *destination, weir_error **error) {
    if (!j->is_live) WEIR_TRY(weir_output_rewind(destination->output, error));
    if (!destination->result) return WEIR_OK;
    weir_writer_options options = {destination->result,
                                   destination->output,
                                   weir_delimiter_for(destination->path),
                                   j->run->outputs.changes,
                                   j->run->inputs.dialect.raw_csv,
                                   weir_driver_budget(j->driver),
                                   j->table_bytes};
    return weir_writer_new(&options, &destination->writer, error);
}

static weir_status attempt(job *j, weir_error **error) {
    free_driver(j);
    WEIR_TRY(weir_driver_new(j->builder,
                             WEIR_OPTIONS(driver, .user = j, .on_output = take_outputs,
                                          .on_reject = j->destinations.rejects ? take_reject : NULL,
                                          .spill_dir = weir_temp_folder(),
                                          .memory_bytes = j->run->memory_bytes,
                                          .wall_clock_ms = weir_wall_clock_ms()),
                             &j->driver, error));
    for (size_t i = 0; i < j->destinations.count; i++)
        WEIR_TRY(start_writer(j, &j->destinations.items[i], error));
    j->progress = weir_progress_start(j->is_live);
    return weir_merger_run(j->merger, j->driver, error);
}

static const char *place_of(const weir_destination *destination) {
    return strcmp(destination->path, "-") == 0 ? "standard output" : destination->path;
}

static void summarise(const job *j) {
    weir_summarise_flow(j->ledger, false);
    for (const weir_destination *t = j->destinations.items;
         t < j->destinations.items + j->destinations.count; t++) {
        if (!t->writer) continue;
        int64_t rows = weir_writer_rows(t->writer);
        weir_say(WEIR_LOG_INFO, "wrote", "%s: wrote %" PRId64 " row%s%s to %s", t->result->name,
                 rows, weir_plural(rows), weir_writer_is_full(t->writer) ? ", its LIMIT," : "",
                 place_of(t));
    }
    weir_summarise_faults(j->ledger);
    if (weir_run_totals_of(j->ledger).rejected == 0) return;
    if (j->destinations.rejects) {
        weir_say(WEIR_LOG_INFO, "rejects", "The rejected records went to %s.",
                 place_of(j->destinations.rejects));
    } else {
        weir_say(WEIR_LOG_INFO, "rejects", "To see the rejected records, add --rejects FILE.");
    }
}

static weir_status execute(job *j, weir_error **error) {
    weir_status status = WEIR_START_OVER;
    while (status == WEIR_START_OVER) status = attempt(j, error);
    weir_progress_clear();
    WEIR_TRY(status);
    WEIR_TRY(check_rejects(j, true, error));
    WEIR_TRY(take_ledger(j, error));
    for (const weir_destination *t = j->destinations.items;
         t < j->destinations.items + j->destinations.count; t++) {
        if (t->writer) WEIR_TRY(weir_writer_finish(t->writer, error));
    }
    if (j->destinations.ledger)
        WEIR_TRY(weir_write_ledger(j->destinations.ledger->output, j->ledger, error));
    if (weir_signal_caught()) return INTERRUPTED;
    WEIR_TRY(weir_destinations_publish(&j->destinations, error));
    summarise(j);
    return WEIR_OK;
}

static weir_status prepare(job *j, weir_error **error) {
    weir_run *run = j->run;
    WEIR_TRY(
        weir_inputs_resolve(&run->inputs, run->sql, run->script, &run->pool, &j->input, error));
    j->is_live = weir_merger_is_live(&j->input);
    run->outputs.changes = run->outputs.changes || j->is_live;
    WEIR_TRY(weir_script_build(
        run->sql, WEIR_OPTIONS(sql_build, .last_rows = !run->outputs.changes), &j->builder, error));
    WEIR_TRY(weir_destinations_open(&j->destinations, run, &j->input, error));
    for (size_t i = 0; i < j->destinations.count; i++)
        weir_output_stop_when(j->destinations.items[i].output, weir_signal_caught);
    share_memory(j);
    j->input.keeps_originals = j->destinations.rejects != NULL;
    j->input.user = j;
    j->input.log = weir_log_event;
    j->input.on_progress = watch;
    return WEIR_OK;
}

int weir_run_on_files(weir_run *run) {
    job j = {.run = run};
    weir_error *error = NULL;
    weir_signals_catch();
    weir_status status = prepare(&j, &error);
    int failure = status == WEIR_OK ? WEIR_EXIT_FAILED : WEIR_EXIT_USAGE;
    if (status == WEIR_OK) status = weir_merger_new(&j.input, &j.merger, &error);
    if (status == WEIR_INVALID) failure = WEIR_EXIT_USAGE;
    if (status == WEIR_OK) status = execute(&j, &error);
    if (j.stopped != WEIR_OK) {
        weir_error_free(error);
        status = j.stopped;
        error = j.cause;
    }
    free_driver(&j);
    weir_ledger_free(j.ledger);
    weir_merger_free(j.merger);
    weir_builder_free(j.builder);
    weir_destinations_close(&j.destinations);
    weir_pool_release(&j.scratch.pool);
    if (status != WEIR_OK) weir_signals_resend();
    if (status != WEIR_OK && status != WEIR_PIPE_CLOSED) return weir_give_up(error, failure);
    weir_error_free(error);
    return WEIR_EXIT_DONE;
}
