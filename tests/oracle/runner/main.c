/* Runs each scenario of standard input on Weir. The argument is a folder for state.
 *
 * Lines that start with `weir` have no counterpart in Java: rejects, the final ledger, and what
 * comes out when the input ends. They too must not depend on restarts. */
#include "plan.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/time.h>

enum { CPU_SECONDS_PER_EVENT = 5, MOST_HELD = 4096 };

typedef struct run {
    plan plan;
    const char *folder;
    weir_driver *driver;
    weir_error *error;
    weir_status status;
    int64_t event;
    int64_t held_ms[MOST_HELD]; /* the timestamps of the records that joins with tables hold */
    size_t held_count;
} run;

static weir_status print_reject(void *user, const weir_event *event) {
    (void)user;
    printf("weir reject (%s) ", weir_reason_name(event->reason));
    answer(event->step->name, "", event->record);
    return WEIR_OK;
}

/* Says when a table's update would leave a held record without its version of the row. */
static weir_status watch_history(void *user, const weir_event *event) {
    run *run = user;
    int64_t timestamp_ms = event->record->timestamp_ms;
    bool is_update = strcmp(event->step->operation, "versioned table") == 0;
    bool is_joined = event->step->join_sides == WEIR_SIDES_STREAM_TABLE && !event->record->input;
    if (is_joined && event->fate == WEIR_FATE_WAITING) {
        if (run->held_count == MOST_HELD) return WEIR_TOO_LARGE;
        run->held_ms[run->held_count++] = timestamp_ms;
        return WEIR_OK;
    }
    for (size_t i = 0; i < run->held_count; i++) {
        if (is_joined && run->held_ms[i] == timestamp_ms)
            run->held_ms[i] = run->held_ms[--run->held_count];
        else if (is_update && run->held_ms[i] < timestamp_ms - event->step->history_ms)
            printf("weir keeps history from event %" PRId64 "\n", run->event - 1);
        else
            continue;
        break;
    }
    return WEIR_OK;
}

static void print_outputs(run *run) {
    const weir_record *records[16];
    for (size_t count; (count = weir_driver_pull(run->driver, records, 16));) {
        for (size_t i = 0; i < count; i++) {
            answer(records[i]->topic, "", records[i]);
        }
    }
}

static weir_status start(run *run) {
    if (run->driver) return WEIR_OK;
    return weir_driver_new(run->plan.builder,
                           WEIR_OPTIONS(driver, .user = run, .on_reject = print_reject,
                                        .on_trace = watch_history, .spill_dir = run->folder),
                           &run->driver, &run->error);
}

static weir_status push(run *run, line *line) {
    weir_buf *headers = weir_buf_new();
    for (size_t i = 5; i + 1 < line->count; i += 2) {
        weir_bytes name = word_bytes(line->words[i]);
        weir_bytes value = word_bytes(line->words[i + 1]);
        weir_headers_append(headers, &name, &value);
    }
    weir_record record = {.struct_size = sizeof record,
                          .topic = line->words[1],
                          .key = word_bytes(line->words[2]),
                          .value = word_bytes(line->words[3]),
                          .timestamp_ms = strtoll(line->words[4], NULL, 10),
                          .headers = buf_bytes(headers),
                          .partition = -1,
                          .offset = -1};
    weir_status status = weir_driver_push(run->driver, &record, 1, &run->error);
    weir_buf_free(headers);
    return status;
}

/* Records and advances are numbered; a commit or a restart counts as part of the one before. */
static weir_status perform(run *run, line *line) {
    const char *verb = line->words[0];
    if (strcmp(verb, "commit") == 0) return weir_driver_commit(run->driver, &run->error);
    if (strcmp(verb, "restart") == 0) return weir_driver_restart(run->driver, &run->error);
    answer_event("", run->event++);
    if (strcmp(verb, "record") == 0) return push(run, line);
    return weir_driver_advance(run->driver, strtoll(line->words[1], NULL, 10), &run->error);
}

static weir_status check_nothing_waits(run *run) {
    weir_ledger *ledger = NULL;
    weir_status status = weir_driver_ledger(run->driver, &ledger, &run->error);
    for (size_t i = 0; status == WEIR_OK && i < weir_ledger_step_count(ledger); i++) {
        const weir_tally *tally = weir_ledger_step(ledger, i);
        printf("weir ledger %s passed=%" PRId64 " absorbed=%" PRId64 " rejected=%" PRId64 "\n",
               tally->step->name, tally->passed, tally->absorbed, tally->rejected);
        if (tally->waiting != 0)
            status = weir_error_set(&run->error, WEIR_CORRUPT, tally->step->name,
                                    "records still wait after the end of input");
    }
    weir_ledger_free(ledger);
    return status;
}

static weir_status handle(run *run, char *text) {
    if (strncmp(text, "step ", 5) == 0) {
        plan_add(&run->plan, text);
        return WEIR_OK;
    }
    weir_status status = start(run);
    if (status != WEIR_OK) return status;
    line line = line_split(text);
    bool ends = strcmp(line.words[0], "end") == 0;
    if (ends) answer_event("weir finish ", run->event);
    status = ends ? weir_driver_finish(run->driver, &run->error) : perform(run, &line);
    print_outputs(run);
    if (status == WEIR_OK) status = weir_driver_audit(run->driver, &run->error);
    return status == WEIR_OK && ends ? check_nothing_waits(run) : status;
}

static void conclude(run *run) {
    if (run->status != WEIR_OK) printf("error %s\n", weir_error_message(run->error));
    puts("end");
    (void)fflush(stdout);
    weir_error_free(run->error);
    weir_driver_free(run->driver);
    plan_clear(&run->plan);
    *run = (struct run){.folder = run->folder};
    answer_event("", 0);
}

/* An endless loop then ends the process, and is reported like a crash. */
static void restart_cpu_limit(void) {
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_sec = CPU_SECONDS_PER_EVENT}, NULL);
}

int main(int argc, char **argv) {
    static run run;
    run.folder = argc > 1 ? argv[1] : NULL;
    char *text = NULL;
    size_t capacity = 0;
    while (getline(&text, &capacity, stdin) > 1) {
        bool ends = strcmp(text, "end\n") == 0;
        restart_cpu_limit();
        if (run.status == WEIR_OK) run.status = handle(&run, text);
        if (ends) conclude(&run);
    }
    free(text);
    return 0;
}
