/* Writes an application's figures in Prometheus's text format. A figure that is not known is left
 * out. */
#include "format/convert.h"
#include "http/figures.h"

#include <inttypes.h>

/* A metric that is an int64_t field of some struct. */
typedef struct metric {
    /* A counter's name ends in _total. If the field is in milliseconds, the name ends in
     * _seconds. */
    const char *name;
    size_t offset;
    const char *help;
} metric;

#define STEP(field) offsetof(weir_tally, field)
static const metric step_metrics[] = {
    {"step_in_total", STEP(in), "Records that reached the step."},
    {"step_passed_total", STEP(passed), "Records that caused an output."},
    {"step_absorbed_total", STEP(absorbed), "Records for which no output was due."},
    {"step_waiting", STEP(waiting), "Records whose fate is still open."},
    {"step_out_total", STEP(out), "Records that the step sent."}};

#define INPUT(field) offsetof(weir_input_report, field)
static const metric input_metrics[] = {
    {"input_lag_offsets", INPUT(lag),
     "Offsets from the committed one to the end of the partition."},
    {"input_committed_offset", INPUT(committed_offset), "The next offset to commit."},
    {"input_end_offset", INPUT(end_offset), "The end of the partition."},
    {"input_skipped_offsets_total", INPUT(skipped),
     "Offsets that were deleted before they were read."},
    {"input_event_time_seconds", INPUT(clock_ms),
     "The event-time clock of the partition's tasks."}};

#define STORE(field) offsetof(weir_store_report, field)
static const metric store_metrics[] = {
    {"store_memory_entries", STORE(entries), "Entries in memory."},
    {"store_memory_bytes", STORE(memory_bytes), "Memory that the store holds."},
    {"store_disk_bytes", STORE(disk_bytes), "Disk that the store takes."},
    {"store_restored_offsets", STORE(restored), "Changelog offsets replayed by the last restore."},
    {"store_restore_target_offsets", STORE(to_restore), "Changelog offsets in the last restore."}};

#define PROCESS(field) offsetof(weir_report, field)
static const metric process_metrics[] = {
    {"commit_aborts_total", PROCESS(aborts), "Transactions that were aborted."},
    {"commit_last_duration_seconds", PROCESS(commit_last_ms), "How long the last commit took."},
    {"commit_max_duration_seconds", PROCESS(commit_max_ms), "How long the slowest commit took."},
    {"commit_last_timestamp_seconds", PROCESS(last_commit_wall_ms), "When the last commit was."},
    {"memory_bytes", PROCESS(memory_bytes), "Memory in use for state and records."},
    {"memory_limit_bytes", PROCESS(memory_limit_bytes), "The share of the budget for those."}};

static bool ends_with(const char *text, const char *end) {
    return strlen(text) >= strlen(end) && strcmp(text + strlen(text) - strlen(end), end) == 0;
}

static void declare(weir_buf *out, const char *name, const char *help) {
    weir_buf_add_format(out, "# HELP weir_%s %s\n# TYPE weir_%s %s\n", name, help, name,
                        ends_with(name, "_total") ? "counter" : "gauge");
}

/* `labels` is names and values in turn, then NULL. */
static void put_sample(weir_buf *out, const char *name, const char *const *labels, int64_t value) {
    if (value < 0) return;
    weir_buf_add_format(out, "weir_%s", name);
    for (size_t i = 0; labels && labels[i]; i += 2) {
        weir_buf_add_format(out, "%c%s=\"", i ? ',' : '{', labels[i]);
        for (const char *at = labels[i + 1]; *at; at++) {
            if (*at == '"' || *at == '\\' || *at == '\n') weir_buf_add_text(out, "\\");
            weir_buf_append(out, *at == '\n' ? "n" : at, 1);
        }
        weir_buf_add_text(out, labels[i + 2] ? "\"" : "\"}");
    }
    if (strstr(name, "_seconds") && !ends_with(name, "_count"))
        weir_buf_add_format(out, " %" PRId64 ".%03d\n", value / 1000, (int)(value % 1000));
    else
        weir_buf_add_format(out, " %" PRId64 "\n", value);
}

#define LABELS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void put_field(weir_buf *out, const metric *m, const char *const *labels, const void *from) {
    int64_t value;
    memcpy(&value, (const char *)from + m->offset, sizeof value);
    put_sample(out, m->name, labels, value);
}

static weir_words numeral(int32_t number) {
    weir_words words = {0};
    weir_print_integer(words.text, number);
    return words;
}

static void put_steps(weir_buf *out, const weir_ledger *ledger) {
    const weir_tally *t = NULL;
    for (size_t m = 0; m < WEIR_COUNT(step_metrics); m++) {
        declare(out, step_metrics[m].name, step_metrics[m].help);
        for (size_t i = 0; (t = weir_ledger_step(ledger, i)) != NULL; i++)
            put_field(out, &step_metrics[m], LABELS("step", t->step->name), t);
    }
    /* Zeros are written too, or a rate would miss the first reject of its kind. */
    declare(out, "step_rejected_total", "Records that the step rejected.");
    for (size_t i = 0; (t = weir_ledger_step(ledger, i)) != NULL; i++)
        for (int32_t r = 0; weir_reason_name(r); r++)
            put_sample(out, "step_rejected_total",
                       LABELS("step", t->step->name, "reason", weir_reason_name(r)), t->reasons[r]);
    declare(out, "step_warnings_total", "Warnings, which are counted beside a record's fate.");
    for (size_t i = 0; (t = weir_ledger_step(ledger, i)) != NULL; i++)
        for (int32_t w = 0; weir_warning_name(w); w++)
            put_sample(out, "step_warnings_total",
                       LABELS("step", t->step->name, "warning", weir_warning_name(w)),
                       t->warnings[w]);
    declare(out, "advice", "1 for each piece of advice that the counts call for.");
    const weir_advice *advice = NULL;
    for (size_t i = 0; (advice = weir_ledger_advice(ledger, i)) != NULL; i++)
        put_sample(out, "advice", LABELS("step", advice->step->name, "kind", advice->kind), 1);
}

static void put_inputs(weir_buf *out, const weir_report *report) {
    for (size_t m = 0; m < WEIR_COUNT(input_metrics); m++) {
        declare(out, input_metrics[m].name, input_metrics[m].help);
        for (size_t i = 0; i < report->input_count; i++) {
            const weir_input_report *input = report->inputs[i];
            weir_words partition = numeral(input->partition);
            put_field(out, &input_metrics[m],
                      LABELS("topic", input->topic, "partition", partition.text, "kind",
                             input->is_hop ? "hop" : "source"),
                      input);
        }
    }
}

static void put_stores(weir_buf *out, const weir_report *report) {
    for (size_t m = 0; m < WEIR_COUNT(store_metrics); m++) {
        declare(out, store_metrics[m].name, store_metrics[m].help);
        for (size_t i = 0; i < report->store_count; i++) {
            const weir_store_report *store = report->stores[i];
            weir_words partition = numeral(store->partition);
            put_field(out, &store_metrics[m],
                      LABELS("store", store->name, "partition", partition.text), store);
        }
    }
}

static void put_gauge(weir_buf *out, const char *name, const char *help, int64_t value) {
    declare(out, name, help);
    put_sample(out, name, NULL, value);
}

static void put_process(weir_buf *out, const weir_report *report) {
    declare(out, "phase", "1 for the phase that the process is in.");
    for (int32_t phase = 0; weir_app_phase_name(phase); phase++)
        put_sample(out, "phase", LABELS("phase", weir_app_phase_name(phase)),
                   phase == report->phase);
    put_gauge(out, "partitions", "Partitions of the whole application.", report->partition_count);
    put_gauge(out, "partitions_owned", "Those that this process owns.", report->partitions_owned);
    put_gauge(out, "partitions_running", "Those that it is processing.",
              report->partitions_running);
    weir_buf_add_text(out, "# HELP weir_commit_duration_seconds How long commits take.\n"
                           "# TYPE weir_commit_duration_seconds summary\n");
    put_sample(out, "commit_duration_seconds_sum", NULL, report->commit_total_ms);
    put_sample(out, "commit_duration_seconds_count", NULL, report->commits);
    for (size_t m = 0; m < WEIR_COUNT(process_metrics); m++) {
        declare(out, process_metrics[m].name, process_metrics[m].help);
        put_field(out, &process_metrics[m], NULL, report);
    }
}

void weir_put_metrics(weir_buf *out, const weir_figures *figures) {
    declare(out, "info", "The application's id and Weir's version.");
    put_sample(out, "info", LABELS("app", figures->id, "version", weir_version()), 1);
    put_process(out, figures->report);
    put_steps(out, figures->ledger);
    put_inputs(out, figures->report);
    put_stores(out, figures->report);
}
