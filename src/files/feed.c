#include "files/feed.h"

#include "base/clocks.h"
#include "files/inserts.h"
#include "files/lane.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { BATCH = 2 * WEIR_LANE_BATCH, FRESH_STARTS = 2 };

struct weir_feed {
    weir_feed_options options;
    bool is_live;
    weir_file *files;
    size_t file_count;
    weir_lane *lanes; /* tables first, so that they win ties */
    size_t lane_count;
    weir_inserts inserts;
    int64_t total_bytes;
    int starts;
    weir_buf held; /* warnings of a run that may start over: event and message, each terminated */

    weir_driver *driver;
    int64_t clock_ms;
    int64_t latest_ms;
    int64_t pushed;
    size_t count;
    weir_record batch[BATCH];
};

bool weir_feed_is_live(const weir_feed_options *options) {
    for (size_t i = 0; i < options->input_count; i++) {
        if (weir_is_standard_input(options->inputs[i].path)) return true;
    }
    return false;
}

/* ---- Telling the caller ---- */

static void take_warning(void *user, int32_t level, const char *event, const char *message) {
    weir_feed *feed = user;
    if (feed->is_live && feed->options.log)
        feed->options.log(feed->options.user, level, event, message);
    if (!feed->is_live) weir_buf_add_format(&feed->held, "%s%c%s%c", event, 0, message, 0);
}

static void release_warnings(weir_feed *feed) {
    const char *at = (const char *)weir_buf_data(&feed->held);
    for (const char *end = at + weir_buf_size(&feed->held); at < end && feed->options.log;) {
        const char *message = at + strlen(at) + 1;
        feed->options.log(feed->options.user, WEIR_LOG_WARNING, at, message);
        at = message + strlen(message) + 1;
    }
}

static weir_status report(weir_feed *feed, bool is_waiting, weir_error **error) {
    if (!feed->options.on_progress) return WEIR_OK;
    weir_feed_progress progress = {feed->pushed, 0, is_waiting};
    for (const weir_lane *lane = feed->lanes; lane < feed->lanes + feed->lane_count; lane++) {
        if (lane->sorted > lane->taken) progress.records += lane->sorted - lane->taken;
        progress.done += weir_lane_progress(lane);
    }
    bool is_known = feed->total_bytes > 0 && !feed->is_live && feed->driver;
    progress.done = is_known ? progress.done / (double)feed->total_bytes : -1;
    return feed->options.on_progress(feed->options.user, &progress, error);
}

static weir_status report_busy(void *user, weir_error **error) {
    return report(user, false, error);
}

/* ---- Setting up ---- */

static weir_status open_file(weir_feed *feed, const weir_feed_input *input, weir_error **error) {
    const weir_file *same = NULL;
    for (size_t i = 0; i < feed->file_count; i++) {
        if (strcmp(feed->files[i].path, input->path) == 0) same = &feed->files[i];
    }
    weir_file *file = &feed->files[feed->file_count++];
    WEIR_TRY(weir_file_open(file, input->path, &input->dialect, same, report_busy, feed, error));
    file->notation.may_presume = !feed->is_live;
    feed->total_bytes += file->size;
    return WEIR_OK;
}

/* A source's files share a lane, and so one sort. Standard input has its own. */
static weir_status add_lane(weir_feed *feed, const weir_sql_relation *source, bool live,
                            weir_error **error) {
    size_t first = feed->file_count;
    for (size_t i = 0; i < feed->options.input_count; i++) {
        const weir_feed_input *input = &feed->options.inputs[i];
        if (input->source == source && weir_is_standard_input(input->path) == live)
            WEIR_TRY(open_file(feed, input, error));
    }
    if (feed->file_count == first) return WEIR_OK;
    weir_lane *lane = &feed->lanes[feed->lane_count++];
    lane->source = (weir_source_files){source,
                                       &feed->files[first],
                                       feed->file_count - first,
                                       NULL,
                                       take_warning,
                                       report_busy,
                                       feed,
                                       feed->options.keeps_originals};
    lane->order = feed->is_live ? WEIR_LANE_SORTED : WEIR_LANE_HOPEFUL;
    if (live || feed->options.keep_order) lane->order = WEIR_LANE_AS_READ;
    return WEIR_OK;
}

static weir_status set_up(weir_feed *feed, weir_error **error) {
    size_t count = feed->options.input_count + 1;
    size_t sources = 0;
    while (weir_sql_source(feed->options.sql, sources)) sources++;
    feed->files = calloc(count, sizeof *feed->files);
    feed->lanes = calloc(sources + 1, sizeof *feed->lanes);
    if (!feed->files || !feed->lanes) return weir_fail_memory(error);
    size_t live_count = 0;
    for (size_t i = 0; i < feed->options.input_count; i++)
        live_count += weir_is_standard_input(feed->options.inputs[i].path);
    if (live_count > 1)
        return weir_fail(
            error, WEIR_INVALID,
            "standard input can feed only one stream or table. Save it to a file first.");
    for (int tables = 1; tables >= 0; tables--) {
        for (size_t i = 0; i < sources; i++) {
            const weir_sql_relation *source = weir_sql_source(feed->options.sql, i);
            if (!source->is_table != !tables) continue;
            WEIR_TRY(add_lane(feed, source, false, error));
            WEIR_TRY(add_lane(feed, source, true, error));
        }
    }
    return WEIR_OK;
}

weir_status weir_feed_new(const weir_feed_options *options, weir_feed **feed, weir_error **error) {
    *feed = calloc(1, sizeof **feed);
    if (!*feed) return weir_fail_memory(error);
    (*feed)->options = *options;
    (*feed)->is_live = weir_feed_is_live(options);
    weir_status status = set_up(*feed, error);
    if (status == WEIR_OK) return WEIR_OK;
    weir_feed_free(*feed);
    *feed = NULL;
    return status;
}

void weir_feed_free(weir_feed *feed) {
    if (!feed) return;
    for (size_t i = 0; i < feed->file_count; i++) weir_file_close(&feed->files[i]);
    weir_pool_release(&feed->inserts.pool);
    weir_buf_release(&feed->held);
    free(feed->files);
    free(feed->lanes);
    free(feed);
}

/* ---- Merging ---- */

static weir_status keep_time(weir_feed *feed, weir_error **error) {
    int64_t elapsed_ms = weir_wall_clock_ms() - feed->clock_ms;
    if (elapsed_ms <= 0) return WEIR_OK;
    feed->clock_ms += elapsed_ms;
    return weir_driver_advance(feed->driver, elapsed_ms, error);
}

static weir_status push(weir_feed *feed, weir_error **error) {
    size_t count = feed->count;
    feed->count = 0;
    feed->pushed += (int64_t)count;
    if (count > 0) WEIR_TRY(weir_driver_push(feed->driver, feed->batch, count, error));
    return report(feed, false, error);
}

/* The batch points into the lanes, so it goes first. */
static weir_status refill(weir_feed *feed, weir_lane *lane, weir_error **error) {
    WEIR_TRY(push(feed, error));
    for (;;) {
        weir_status status = weir_lane_fill(lane, error);
        if (status != WEIR_UNAVAILABLE || !feed->is_live) return status;
        WEIR_TRY(weir_driver_commit(feed->driver, error));
        WEIR_TRY(report(feed, true, error));
        weir_await_standard_input();
        WEIR_TRY(keep_time(feed, error));
    }
}

static weir_turn turn_of(const weir_lane *lane) {
    return weir_turn_of(lane->source.relation, weir_source_reader_is_timed(lane->reader));
}

/* The lane whose record is next, and the latest place in time up to which it stays so. */
static weir_lane *choose(weir_feed *feed, weir_turn now, int64_t *until) {
    weir_lane *best = NULL;
    *until = INT64_MAX;
    for (weir_lane *lane = feed->lanes; lane < feed->lanes + feed->lane_count; lane++) {
        if (lane->at == lane->count || turn_of(lane) != now) continue;
        int64_t order = lane->orders[lane->at];
        if (best && order >= best->orders[best->at]) {
            if (order < *until) *until = order;
            continue;
        }
        if (best) *until = best->orders[best->at] - 1;
        best = lane;
    }
    return best;
}

/* Takes the inserted rows that go before `lane`'s next record, or with no lane all of this turn's,
 * and keeps `*until` short of the next. */
static weir_status take_inserts(weir_feed *feed, weir_turn now, const weir_lane *lane,
                                int64_t *until, weir_error **error) {
    for (weir_inserts *inserts = &feed->inserts; inserts->at < inserts->count; inserts->at++) {
        const weir_inserted_row *row = &inserts->rows[inserts->at];
        if (row->turn != now) break;
        int64_t follows_ms = row->order_ms - row->wins_ties;
        if (lane && now == WEIR_TURN_BY_TIME && lane->orders[lane->at] <= follows_ms) {
            if (follows_ms < *until) *until = follows_ms;
            break;
        }
        weir_record *record = &feed->batch[feed->count++];
        *record = row->record;
        if (now == WEIR_TURN_LAST) record->timestamp_ms = feed->latest_ms;
        if (record->timestamp_ms > feed->latest_ms) feed->latest_ms = record->timestamp_ms;
        if (feed->count == BATCH) WEIR_TRY(push(feed, error));
    }
    return WEIR_OK;
}

static weir_status merge(weir_feed *feed, weir_turn now, weir_error **error) {
    int64_t until = 0;
    for (weir_lane *lane; (lane = choose(feed, now, &until)) != NULL;) {
        WEIR_TRY(take_inserts(feed, now, lane, &until, error));
        do {
            weir_record *record = &feed->batch[feed->count++];
            *record = lane->records[lane->at++];
            /* A stream with no times of its own sees every table at its newest. */
            if (now == WEIR_TURN_LAST) record->timestamp_ms = feed->latest_ms;
            if (lane->source.relation->time == WEIR_TIME_PROCESSING)
                record->timestamp_ms = feed->clock_ms;
            if (record->timestamp_ms > feed->latest_ms) feed->latest_ms = record->timestamp_ms;
        } while (lane->at < lane->count && feed->count < BATCH && lane->orders[lane->at] <= until);
        if (lane->at == lane->count) {
            WEIR_TRY(refill(feed, lane, error));
            if (feed->is_live) WEIR_TRY(keep_time(feed, error));
        } else if (feed->count == BATCH) {
            WEIR_TRY(push(feed, error));
        }
    }
    return take_inserts(feed, now, NULL, &until, error);
}

static void warn_of_timeless_windows(weir_feed *feed, const weir_lane *lane) {
    const weir_sql_relation *source = lane->source.relation;
    if (lane->count == 0 || turn_of(lane) != WEIR_TURN_LAST || source->time != WEIR_TIME_RECORD)
        return;
    const weir_sql_relation *result = NULL;
    for (size_t i = 0; (result = weir_sql_result(feed->options.sql, i)) != NULL; i++) {
        if (result->window != WEIR_WINDOW_NONE) break;
    }
    if (!result) return;
    char message[512];
    (void)snprintf(message, sizeof message,
                   "%s names no time column, so all of its rows share one time, and one window. "
                   "Add TIMESTAMP='column' to its WITH.",
                   source->name);
    take_warning(feed, WEIR_LOG_WARNING, "no timestamp", message);
}

static weir_status run_once(weir_feed *feed, weir_error **error) {
    weir_lane *end = feed->lanes + feed->lane_count;
    size_t sorting = 0;
    for (weir_lane *lane = feed->lanes; lane < end; lane++) {
        /* So that many unsorted files cannot each cost a run. */
        if (feed->starts > FRESH_STARTS && lane->order == WEIR_LANE_HOPEFUL)
            lane->order = WEIR_LANE_SORTED;
        sorting += lane->order == WEIR_LANE_SORTED;
    }
    for (weir_lane *lane = feed->lanes; lane < end; lane++)
        WEIR_TRY(weir_lane_start(lane, feed->driver,
                                 feed->options.memory_bytes / (sorting ? sorting : 1), error));
    WEIR_TRY(weir_inserts_start(&feed->inserts, feed->options.sql, feed->lane_count > 0,
                                feed->driver, error));
    /* Hopeful lanes first: a disorder in their first batch then wastes no sort. */
    for (int hopeful = 1; hopeful >= 0; hopeful--) {
        for (weir_lane *lane = feed->lanes; lane < end; lane++) {
            if ((lane->order == WEIR_LANE_HOPEFUL) == hopeful) WEIR_TRY(refill(feed, lane, error));
        }
    }
    for (weir_lane *lane = feed->lanes; lane < end; lane++) warn_of_timeless_windows(feed, lane);
    for (weir_turn now = WEIR_TURN_FIRST; now <= WEIR_TURN_LAST; now++)
        WEIR_TRY(merge(feed, now, error));
    return push(feed, error);
}

weir_status weir_feed_run(weir_feed *feed, weir_driver *driver, weir_error **error) {
    feed->driver = driver;
    feed->clock_ms = weir_wall_clock_ms();
    feed->latest_ms = feed->pushed = 0;
    feed->count = 0;
    feed->starts++;
    weir_buf_clear(&feed->held);
    weir_status status = run_once(feed, error);
    for (size_t i = 0; i < feed->lane_count; i++) weir_lane_stop(&feed->lanes[i]);
    if (status == WEIR_OK) status = weir_driver_finish(driver, error);
    if (status != WEIR_START_OVER) release_warnings(feed);
    return status;
}
