#include "files/merger.h"

#include "base/clocks.h"
#include "files/inserts.h"
#include "files/sorted_source.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 2 * WEIR_SOURCE_BATCH, FRESH_STARTS = 2 };

struct weir_merger {
    weir_merger_options options;
    bool is_live;
    weir_file *files;
    size_t file_count;
    weir_sorted_source *sources; /* tables first, so that they win ties */
    size_t source_count;
    weir_inserts inserts;
    int64_t total_bytes;
    int starts;
    /* Warnings are held back until it is known that the run will not start over and repeat them.
     * Each is an event and a message, as two C strings. */
    weir_buf held;

    weir_driver *driver;
    int64_t clock_ms;
    int64_t latest_ms;
    int64_t pushed;
    size_t count;
    weir_record batch[BATCH];
};

bool weir_merger_is_live(const weir_merger_options *options) {
    for (size_t i = 0; i < options->input_count; i++) {
        if (weir_is_standard_input(options->inputs[i].path)) return true;
    }
    return false;
}

/* ---- Telling the caller ---- */

static void take_warning(void *user, int32_t level, const char *event, const char *message) {
    weir_merger *merger = user;
    if (merger->is_live && merger->options.log)
        merger->options.log(merger->options.user, level, event, message);
    if (!merger->is_live) weir_buf_add_format(&merger->held, "%s%c%s%c", event, 0, message, 0);
}

static void release_warnings(weir_merger *merger) {
    const char *at = (const char *)weir_buf_data(&merger->held);
    for (const char *end = at + weir_buf_size(&merger->held); at < end && merger->options.log;) {
        const char *message = at + strlen(at) + 1;
        merger->options.log(merger->options.user, WEIR_LOG_WARNING, at, message);
        at = message + strlen(message) + 1;
    }
}

static weir_status report(weir_merger *merger, bool is_waiting, weir_error **error) {
    if (!merger->options.on_progress) return WEIR_OK;
    weir_merger_progress progress = {merger->pushed, 0, is_waiting};
    for (const weir_sorted_source *source = merger->sources;
         source < merger->sources + merger->source_count; source++) {
        if (source->sorted > source->taken) progress.records += source->sorted - source->taken;
        progress.done += weir_sorted_source_progress(source);
    }
    bool is_known = merger->total_bytes > 0 && !merger->is_live && merger->driver;
    progress.done = is_known ? progress.done / (double)merger->total_bytes : -1;
    return merger->options.on_progress(merger->options.user, &progress, error);
}

static weir_status report_busy(void *user, weir_error **error) {
    return report(user, false, error);
}

/* ---- Setting up ---- */

static weir_status open_file(weir_merger *merger, const weir_file_input *input,
                             weir_error **error) {
    const weir_file *same = NULL;
    for (size_t i = 0; i < merger->file_count; i++) {
        if (strcmp(merger->files[i].path, input->path) == 0) same = &merger->files[i];
    }
    weir_file *file = &merger->files[merger->file_count++];
    WEIR_TRY(weir_file_open(file, input->path, &input->dialect, same, report_busy, merger, error));
    file->notation.may_presume = !merger->is_live;
    merger->total_bytes += file->size;
    return WEIR_OK;
}

/* All the files of a stream or table are sorted together. Standard input is a source of its own. */
static weir_status add_source(weir_merger *merger, const weir_sql_relation *relation, bool live,
                              weir_error **error) {
    size_t first = merger->file_count;
    for (size_t i = 0; i < merger->options.input_count; i++) {
        const weir_file_input *input = &merger->options.inputs[i];
        if (input->source == relation && weir_is_standard_input(input->path) == live)
            WEIR_TRY(open_file(merger, input, error));
    }
    if (merger->file_count == first) return WEIR_OK;
    weir_sorted_source *source = &merger->sources[merger->source_count++];
    source->files = (weir_source_files){relation,
                                        &merger->files[first],
                                        merger->file_count - first,
                                        NULL,
                                        take_warning,
                                        report_busy,
                                        merger,
                                        merger->options.keeps_originals};
    source->sort = merger->is_live ? WEIR_SORT_ALWAYS : WEIR_SORT_IF_NEEDED;
    if (live || merger->options.keep_order) source->sort = WEIR_SORT_NEVER;
    return WEIR_OK;
}

static weir_status set_up(weir_merger *merger, weir_error **error) {
    size_t count = merger->options.input_count + 1;
    size_t relation_count = 0;
    while (weir_sql_source(merger->options.sql, relation_count)) relation_count++;
    merger->files = calloc(count, sizeof *merger->files);
    merger->sources = calloc(relation_count + 1, sizeof *merger->sources);
    if (!merger->files || !merger->sources) return weir_fail_memory(error);
    size_t live_count = 0;
    for (size_t i = 0; i < merger->options.input_count; i++)
        live_count += weir_is_standard_input(merger->options.inputs[i].path);
    if (live_count > 1)
        return weir_fail(
            error, WEIR_INVALID,
            "standard input can feed only one stream or table. Save it to a file first.");
    for (int tables = 1; tables >= 0; tables--) {
        for (size_t i = 0; i < relation_count; i++) {
            const weir_sql_relation *relation = weir_sql_source(merger->options.sql, i);
            if (!relation->is_table != !tables) continue;
            WEIR_TRY(add_source(merger, relation, false, error));
            WEIR_TRY(add_source(merger, relation, true, error));
        }
    }
    return WEIR_OK;
}

weir_status weir_merger_new(const weir_merger_options *options, weir_merger **merger,
                            weir_error **error) {
    *merger = calloc(1, sizeof **merger);
    if (!*merger) return weir_fail_memory(error);
    (*merger)->options = *options;
    (*merger)->is_live = weir_merger_is_live(options);
    weir_status status = set_up(*merger, error);
    if (status == WEIR_OK) return WEIR_OK;
    weir_merger_free(*merger);
    *merger = NULL;
    return status;
}

void weir_merger_free(weir_merger *merger) {
    if (!merger) return;
    for (size_t i = 0; i < merger->file_count; i++) weir_file_close(&merger->files[i]);
    weir_pool_release(&merger->inserts.pool);
    weir_buf_release(&merger->held);
    free(merger->files);
    free(merger->sources);
    free(merger);
}

/* ---- Merging ---- */

static weir_status keep_time(weir_merger *merger, weir_error **error) {
    int64_t elapsed_ms = weir_wall_clock_ms() - merger->clock_ms;
    if (elapsed_ms <= 0) return WEIR_OK;
    merger->clock_ms += elapsed_ms;
    return weir_driver_advance(merger->driver, elapsed_ms, error);
}

static weir_status push(weir_merger *merger, weir_error **error) {
    size_t count = merger->count;
    merger->count = 0;
    merger->pushed += (int64_t)count;
    if (count > 0) WEIR_TRY(weir_driver_push(merger->driver, merger->batch, count, error));
    return report(merger, false, error);
}

/* The merger's batch points into the source's memory, so it is pushed before that is reused. */
static weir_status refill(weir_merger *merger, weir_sorted_source *source, weir_error **error) {
    WEIR_TRY(push(merger, error));
    for (;;) {
        weir_status status = weir_sorted_source_fill(source, error);
        if (status != WEIR_UNAVAILABLE || !merger->is_live) return status;
        WEIR_TRY(weir_driver_commit(merger->driver, error));
        WEIR_TRY(report(merger, true, error));
        weir_await_standard_input();
        WEIR_TRY(keep_time(merger, error));
    }
}

static weir_merge_phase phase_of(const weir_sorted_source *source) {
    return weir_merge_phase_of(source->files.relation, weir_source_reader_is_timed(source->reader));
}

/* Returns the source whose next record is earliest. `*until` is the latest time up to which its
 * records still come before those of every other source. */
static weir_sorted_source *choose(weir_merger *merger, weir_merge_phase now, int64_t *until) {
    weir_sorted_source *best = NULL;
    *until = INT64_MAX;
    for (weir_sorted_source *source = merger->sources;
         source < merger->sources + merger->source_count; source++) {
        if (source->at == source->count || phase_of(source) != now) continue;
        int64_t order = source->orders[source->at];
        if (best && order >= best->orders[best->at]) {
            if (order < *until) *until = order;
            continue;
        }
        if (best) *until = best->orders[best->at] - 1;
        best = source;
    }
    return best;
}

/* Takes the inserted rows that come before the next record of `source`, or all of this phase's if
 * that is NULL. It lowers `*until`, so that the caller stops before the next inserted row. */
static weir_status take_inserts(weir_merger *merger, weir_merge_phase now,
                                const weir_sorted_source *source, int64_t *until,
                                weir_error **error) {
    for (weir_inserts *inserts = &merger->inserts; inserts->at < inserts->count; inserts->at++) {
        const weir_inserted_row *row = &inserts->rows[inserts->at];
        if (row->phase != now) break;
        int64_t follows_ms = row->order_ms - row->wins_ties;
        if (source && now == WEIR_MERGE_BY_TIME && source->orders[source->at] <= follows_ms) {
            if (follows_ms < *until) *until = follows_ms;
            break;
        }
        weir_record *record = &merger->batch[merger->count++];
        *record = row->record;
        if (now == WEIR_MERGE_LAST) record->timestamp_ms = merger->latest_ms;
        if (record->timestamp_ms > merger->latest_ms) merger->latest_ms = record->timestamp_ms;
        if (merger->count == BATCH) WEIR_TRY(push(merger, error));
    }
    return WEIR_OK;
}

static weir_status merge(weir_merger *merger, weir_merge_phase now, weir_error **error) {
    int64_t until = 0;
    for (weir_sorted_source *source; (source = choose(merger, now, &until)) != NULL;) {
        WEIR_TRY(take_inserts(merger, now, source, &until, error));
        do {
            weir_record *record = &merger->batch[merger->count++];
            *record = source->records[source->at++];
            /* A stream with no times of its own sees every table at its newest. */
            if (now == WEIR_MERGE_LAST) record->timestamp_ms = merger->latest_ms;
            if (source->files.relation->time == WEIR_TIME_PROCESSING)
                record->timestamp_ms = merger->clock_ms;
            if (record->timestamp_ms > merger->latest_ms) merger->latest_ms = record->timestamp_ms;
        } while (source->at < source->count && merger->count < BATCH &&
                 source->orders[source->at] <= until);
        if (source->at == source->count) {
            WEIR_TRY(refill(merger, source, error));
            if (merger->is_live) WEIR_TRY(keep_time(merger, error));
        } else if (merger->count == BATCH) {
            WEIR_TRY(push(merger, error));
        }
    }
    return take_inserts(merger, now, NULL, &until, error);
}

static void warn_of_timeless_windows(weir_merger *merger, const weir_sorted_source *source) {
    const weir_sql_relation *relation = source->files.relation;
    if (source->count == 0 || phase_of(source) != WEIR_MERGE_LAST ||
        relation->time != WEIR_TIME_RECORD)
        return;
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = weir_sql_result(merger->options.sql, i)) != NULL; i++) {
        if (result->window != WEIR_WINDOW_NONE) break;
    }
    if (!result) return;
    char message[512];
    (void)snprintf(message, sizeof message,
                   "%s names no time column, so all of its rows share one time, and one window. "
                   "Add TIMESTAMP='column' to its WITH.",
                   relation->name);
    take_warning(merger, WEIR_LOG_WARNING, "no timestamp", message);
}

static weir_status run_once(weir_merger *merger, weir_error **error) {
    weir_sorted_source *end = merger->sources + merger->source_count;
    size_t sorting = 0;
    for (weir_sorted_source *source = merger->sources; source < end; source++) {
        /* After a few fresh starts, sort everything, so that many unsorted files do not each cost a
         * run. */
        if (merger->starts > FRESH_STARTS && source->sort == WEIR_SORT_IF_NEEDED)
            source->sort = WEIR_SORT_ALWAYS;
        sorting += source->sort != WEIR_SORT_NEVER;
    }
    for (weir_sorted_source *source = merger->sources; source < end; source++)
        WEIR_TRY(weir_sorted_source_start(
            source, merger->driver, merger->options.memory_bytes / (sorting ? sorting : 1), error));
    WEIR_TRY(weir_inserts_start(&merger->inserts, merger->options.sql, merger->source_count > 0,
                                merger->driver, error));
    /* Start with the sources that are assumed to be nearly sorted. If a first batch shows that one
     * is not, the run starts over before it has spent time on sorting the others. */
    for (int optimistic = 1; optimistic >= 0; optimistic--) {
        for (weir_sorted_source *source = merger->sources; source < end; source++) {
            if ((source->sort == WEIR_SORT_IF_NEEDED) == optimistic)
                WEIR_TRY(refill(merger, source, error));
        }
    }
    for (weir_sorted_source *source = merger->sources; source < end; source++)
        warn_of_timeless_windows(merger, source);
    for (weir_merge_phase now = WEIR_MERGE_FIRST; now <= WEIR_MERGE_LAST; now++)
        WEIR_TRY(merge(merger, now, error));
    return push(merger, error);
}

weir_status weir_merger_run(weir_merger *merger, weir_driver *driver, weir_error **error) {
    merger->driver = driver;
    merger->clock_ms = weir_wall_clock_ms();
    merger->latest_ms = merger->pushed = 0;
    merger->count = 0;
    merger->starts++;
    weir_buf_clear(&merger->held);
    weir_status status = run_once(merger, error);
    for (size_t i = 0; i < merger->source_count; i++) weir_sorted_source_stop(&merger->sources[i]);
    if (status == WEIR_OK) status = weir_driver_finish(driver, error);
    if (status != WEIR_START_OVER) release_warnings(merger);
    return status;
}
