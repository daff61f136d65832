#include "cli/run.h"

#include "cli/commands.h"
#include "cli/log.h"

#include <stdlib.h>

#define DEFAULT_MEMORY ((int64_t)512 << 20)
#define LEAST_MEMORY ((int64_t)16 << 20)

static const weir_flag output_flags[] = {
    {"--out", "TOPIC=FILE", WEIR_FLAG_LIST, offsetof(weir_output_args, files),
     "a result's file: JSON Lines, or .csv or .tsv; - is standard output"},
    {"--changes", NULL, WEIR_FLAG_SWITCH, offsetof(weir_output_args, changes),
     "write every update of a table, not its final rows"},
    {"--rejects", "FILE", WEIR_FLAG_TEXT, offsetof(weir_output_args, rejects),
     "write each rejected record, with its reason and place"},
    {0}};

#define APP(kind, name) WEIR_FLAG_##kind, offsetof(weir_app_args, name)
static const weir_flag app_flags[] = {
    {"--state-dir", "DIR", APP(TEXT, state_dir),
     "where state is kept (default: ~/.local/state/weir)"},
    {"--threads", "N", APP(COUNT, threads), "workers in this process (default: 1)"},
    {"--from", "earliest|latest|TIME|group:ID", APP(TEXT, from),
     "where a stream with no committed offset starts (default: earliest)"},
    {"--exit-at-end", NULL, APP(SWITCH, exit_at_end),
     "stop once all that was there at the start is committed"},
    {"--commit-interval", "100ms", APP(DURATION, commit_interval_ms),
     "the longest time between commits"},
    {"--coalesce", NULL, APP(SWITCH, coalesce), "write only each key's last update per commit"},
    {"--at-least-once", NULL, APP(SWITCH, at_least_once),
     "use no transactions, if the pipeline has no state; results may repeat"},
    {"--accept-gaps", NULL, APP(SWITCH, accept_gaps),
     "go on past input that was deleted unread, and count it"},
    {"--replication-factor", "N", APP(COUNT, replication_factor),
     "of the topics that Weir creates (default: the broker's)"},
    {"--topic-config", "KEY=VALUE", APP(PAIRS, topic_settings),
     "a setting for the topics that Weir creates"},
    {0}};

static const weir_flag http_flags[] = {
    {"--http", "[HOST:]PORT", WEIR_FLAG_TEXT, offsetof(weir_http_settings, address),
     "serve the status page, metrics, probes and queries (default host: 127.0.0.1)"},
    {"--http-token-file", "FILE", WEIR_FLAG_TEXT, offsetof(weir_http_settings, token_file),
     "require this bearer token (default: $WEIR_HTTP_TOKEN, if set)"},
    {"--http-advertise", "HOST:PORT", WEIR_FLAG_TEXT, offsetof(weir_http_settings, advertised),
     "where other processes send queries for this one's keys"},
    {0}};

static const weir_flag common_flags[] = {
    {"--memory", "512MiB", WEIR_FLAG_SIZE, offsetof(weir_run, memory_bytes),
     "the budget for state and sorting; the rest goes to disk"},
    {"--ledger", "FILE", WEIR_FLAG_TEXT, offsetof(weir_run, ledger),
     "write what became of the records at each step, as JSON"},
    {"--max-rejects", "N|N%", WEIR_FLAG_TEXT, offsetof(weir_run, reject_limit_text),
     "fail if more records than this are rejected"},
    {0}};

static bool read_reject_limit(weir_run *run) {
    const char *text = run->reject_limit_text;
    char *end = NULL;
    double limit = strtod(text, &end);
    bool is_share = strcmp(end, "%") == 0;
    if (end == text || end != text + strspn(text, is_share ? "0123456789." : "0123456789"))
        return false;
    if ((*end && !is_share) || limit > (is_share ? 100 : 1e18)) return false;
    run->reject_limit = is_share ? WEIR_LIMIT_PER_MILLION : WEIR_LIMIT_COUNT;
    run->max_rejects = (int64_t)(is_share ? limit * 10000 + 0.5 : limit);
    return true;
}

/* `file_flag` and `kafka_flag` are the first that were given of either kind, or NULL. */
static int start(weir_run *run, const char *file_flag, const char *kafka_flag) {
    const weir_broker_args *kafka = &run->brokers;
    if (file_flag && kafka_flag)
        return weir_usage_error(
            "run", "%s is for a run on files, and %s for one on Kafka.%s", file_flag, kafka_flag,
            run->outputs.rejects ? " There, rejects go to the topic APP-rejects." : "");
    if (kafka_flag && !kafka->brokers && !kafka->settings.count && !kafka->setting_files.count)
        return weir_usage_error("run", "%s is for a run on Kafka, which needs --brokers HOST:PORT.",
                                kafka_flag);
    if (kafka_flag && !kafka->app)
        return weir_usage_error(
            "run", "a run on Kafka needs --app ID, which names its group and its state.");
    if (!run->http.address && (run->http.token_file || run->http.advertised))
        return weir_usage_error("run", "%s needs --http [HOST:]PORT.",
                                run->http.token_file ? "--http-token-file" : "--http-advertise");
    if (run->reject_limit_text && !read_reject_limit(run))
        return weir_usage_error(
            "run", "--max-rejects takes a count such as 100 or a share such as 0.5%%, not '%s'.",
            run->reject_limit_text);
    if (run->memory_bytes < LEAST_MEMORY)
        return weir_usage_error("run", "--memory must be at least 16MiB, and 32MiB on Kafka.");
    weir_error *error = NULL;
    if (weir_script_load(run->script, &run->defines, !kafka_flag, &run->sql, &error) != WEIR_OK)
        return weir_give_up(error, WEIR_EXIT_USAGE);
    return kafka_flag ? weir_run_on_kafka(run) : weir_run_on_files(run);
}

static const char *first_given(const weir_flag_group *groups, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (groups[i].given) return groups[i].given;
    }
    return NULL;
}

int weir_command_run(int argc, char **argv) {
    enum { FILE_GROUPS = 3, KAFKA_GROUPS = 3 };
    weir_run run = {.memory_bytes = DEFAULT_MEMORY};
    weir_flag_group groups[] = {{"Reading files", weir_input_flags, &run.inputs, NULL},
                                {"Writing files", output_flags, &run.outputs, NULL},
                                {"If a file is ambiguous (write TOPIC=VALUE for one source only)",
                                 weir_dialect_flags, &run.inputs.dialect, NULL},
                                {"Reaching Kafka", weir_broker_flags, &run.brokers, NULL},
                                {"Running on Kafka", app_flags, &run.app, NULL},
                                {"Watching a run on Kafka", http_flags, &run.http, NULL},
                                {"Either way", common_flags, &run, NULL},
                                {"SQL", weir_script_flags, &run.defines, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir run PIPELINE.sql [--in TOPIC=FILE]... [--out TOPIC=FILE]... [OPTION]...\n"
                    "       weir run PIPELINE.sql --brokers HOST:PORT --app ID [OPTION]...",
        .about =
            "Runs a pipeline on files, or with --brokers on Kafka, exactly once.\n"
            "TOPIC is a KAFKA_TOPIC, or the name of a stream or table. A source with no --in is\n"
            "read from TOPIC.jsonl, .json, .csv or .tsv beside the SQL file. The only final\n"
            "result goes to standard output, unless --out names it.",
        .operand = "PIPELINE.sql",
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status)) {
        run.script = usage.operands.items[0];
        exit_status = start(&run, first_given(groups, FILE_GROUPS),
                            first_given(groups + FILE_GROUPS, KAFKA_GROUPS));
    }
    weir_sql_free(run.sql);
    weir_pool_release(&run.pool);
    weir_flags_free(&usage);
    return exit_status;
}
