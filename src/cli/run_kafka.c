/* `weir run` on Kafka. It starts an application, and the HTTP server if one was asked for, and
 * waits until the application ends or a signal stops it. Then it prints a summary and writes the
 * ledger. */
#include "base/clocks.h"
#include "cli/commands.h"
#include "cli/destinations.h"
#include "cli/log.h"
#include "cli/progress.h"
#include "cli/run.h"
#include "cli/signals.h"
#include "cli/summary.h"
#include "files/ledger_json.h"

#include <inttypes.h>
#include <stdio.h>

enum { POLL_MS = 250, REVIEW_MS = 5000, THREAD_LIMIT = 1024, REPLICA_LIMIT = 32767 };

typedef struct service {
    weir_run *run;
    weir_builder *builder;
    weir_app *app;
    weir_http *http;
    weir_output *ledger;
} service;

static weir_status read_options(weir_run *run, weir_app_options *options, weir_error **error) {
    const weir_app_args *app = &run->app;
    WEIR_TRY(weir_brokers_resolve(&run->brokers, &run->pool, options, error));
    if (app->from) WEIR_TRY(weir_read_start(app->from, options, error));
    if (app->threads > THREAD_LIMIT)
        return weir_fail(error, WEIR_INVALID, "--threads takes at most %d.", THREAD_LIMIT);
    if (app->replication_factor > REPLICA_LIMIT)
        return weir_fail(error, WEIR_INVALID, "--replication-factor takes at most %d.",
                         REPLICA_LIMIT);
    options->topic_settings = app->topic_settings.items;
    options->state_dir = app->state_dir;
    options->memory_bytes = run->memory_bytes;
    options->commit_interval_ms = app->commit_interval_ms;
    options->max_rejects = run->max_rejects;
    options->reject_limit = run->reject_limit;
    options->threads = (int32_t)app->threads;
    options->replication_factor = (int32_t)app->replication_factor;
    options->exit_at_end = app->exit_at_end;
    options->at_least_once = app->at_least_once;
    options->accept_gaps = app->accept_gaps;
    return WEIR_OK;
}

static weir_status prepare(service *s, weir_app_options *options, weir_error **error) {
    weir_run *run = s->run;
    WEIR_TRY(read_options(run, options, error));
    WEIR_TRY(weir_script_build(run->sql, WEIR_OPTIONS(sql_build, .coalesce = run->app.coalesce),
                               &s->builder, error));
    if (run->http.address) WEIR_TRY(weir_http_new(&run->http, options, &s->http, error));
    if (!run->ledger) return WEIR_OK;
    WEIR_TRY(weir_run_protect(run, run->ledger, error));
    return weir_output_open(run->ledger, false, &s->ledger, error);
}

/* The ledger includes the application's earlier runs. `*read_before` is what it had read when this
 * process first looked, so that the progress line counts only this run. */
static void draw(const service *s, const weir_progress *progress, int64_t *read_before) {
    weir_report *report = NULL;
    weir_ledger *ledger = NULL;
    if (weir_app_report(s->app, &report, NULL) == WEIR_OK &&
        weir_app_ledger(s->app, &ledger, NULL) == WEIR_OK) {
        int64_t read = weir_run_totals_of(ledger).read;
        if (report->commits == 0 || read < *read_before) *read_before = read;
        read -= *read_before;
        bool has_end = s->run->app.exit_at_end && report->lag >= 0 && read > 0;
        char note[160];
        (void)snprintf(note, sizeof note, "%s, lag %s", weir_app_phase_name(report->phase),
                       report->lag < 0 ? "unknown" : weir_grouped(report->lag).text);
        weir_progress_draw(progress, read,
                           has_end ? (double)read / (double)(read + report->lag) : -1, note);
    }
    weir_ledger_free(ledger);
    weir_report_free(report);
}

static weir_status serve(const service *s, weir_error **error) {
    weir_progress progress = weir_progress_start(false);
    weir_status status = WEIR_OK;
    int64_t read_before = 0;
    int64_t reviewed_ms = weir_wall_clock_ms();
    for (int32_t done = 0; status == WEIR_OK && !done;) {
        status = weir_app_poll(s->app, progress.is_shown ? POLL_MS : REVIEW_MS, &done, error);
        if (weir_progress_is_due(&progress)) draw(s, &progress, &read_before);
        if (!done && weir_wall_clock_ms() - reviewed_ms < REVIEW_MS) continue;
        weir_sql_review(s->run->sql, weir_log_event, NULL);
        reviewed_ms = weir_wall_clock_ms();
    }
    weir_progress_clear();
    return status;
}

static void summarise(const service *s, const weir_ledger *ledger) {
    const char *id = s->run->brokers.app;
    weir_say(WEIR_LOG_INFO, "summary",
             "Committed on this process's partitions, since %s first ran:", id);
    weir_summarise_flow(ledger, true);
    weir_summarise_faults(ledger);
    if (weir_run_totals_of(ledger).rejected > 0)
        weir_say(WEIR_LOG_INFO, "rejects", "The rejected records are in the topic %s-rejects.", id);
    weir_report *report = NULL;
    if (weir_app_report(s->app, &report, NULL) == WEIR_OK && report->skipped > 0)
        weir_say(WEIR_LOG_WARNING, "gap", "%" PRId64 " offsets were deleted before they were read.",
                 report->skipped);
    weir_report_free(report);
}

static weir_status execute(const service *s, weir_error **error) {
    weir_signals_stop(s->app);
    weir_status status = serve(s, error);
    weir_signals_stop(NULL);
    if (weir_signal_caught())
        weir_say(WEIR_LOG_INFO, "stopped", "Stopped by a signal: %s.",
                 strsignal(weir_signal_caught()));
    weir_ledger *ledger = NULL;
    weir_status counted = weir_app_ledger(s->app, &ledger, error);
    if (counted == WEIR_OK && (status == WEIR_OK || weir_run_totals_of(ledger).read > 0))
        summarise(s, ledger);
    if (status == WEIR_OK) status = counted;
    if (status == WEIR_OK && s->ledger) status = weir_write_ledger(s->ledger, ledger, error);
    weir_ledger_free(ledger);
    if (status != WEIR_OK || !s->ledger) return status;
    WEIR_TRY(weir_output_seal(s->ledger, error));
    status = weir_output_publish(s->ledger, error);
    return status == WEIR_PIPE_CLOSED ? WEIR_OK : status;
}

int weir_run_on_kafka(weir_run *run) {
    service s = {.run = run};
    weir_app_options options;
    weir_error *error = NULL;
    weir_signals_catch();
    int failure = WEIR_EXIT_USAGE;
    weir_status status = prepare(&s, &options, &error);
    if (status == WEIR_UNAVAILABLE) failure = WEIR_EXIT_FAILED;
    if (status == WEIR_OK) {
        status = weir_app_new(s.builder, run->brokers.app, &options, &s.app, &error);
        if (status != WEIR_INVALID) failure = WEIR_EXIT_FAILED;
    }
    const weir_http_subject subject = {run->brokers.app, run->sql, s.builder, s.app};
    if (status == WEIR_OK && s.http) status = weir_http_start(s.http, &subject, &error);
    if (status == WEIR_OK) status = execute(&s, &error);
    weir_http_stop(s.http);
    weir_app_free(s.app);
    weir_http_free(s.http);
    weir_builder_free(s.builder);
    weir_output_free(s.ledger);
    return status == WEIR_OK ? WEIR_EXIT_DONE : weir_give_up(error, failure);
}
