/* `weir why` tells what became of a key at each step, and why a join missed it. It reruns the
 * pipeline in a driver with tracing on, on files or on a replay of Kafka, and writes nothing. */
#include "base/clocks.h"
#include "cli/brokers.h"
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/log.h"
#include "cli/why/replay.h"
#include "cli/why/story.h"
#include "files/temp.h"

typedef struct question {
    const char *key;
    const char *from;
    int64_t memory_bytes;
    weir_input_args inputs;
    weir_broker_args brokers;
    weir_args defines;

    weir_pool pool;
    weir_sql *sql;
    weir_builder *builder;
    weir_merger_options merger_options;
    weir_merger *merger;
    weir_cluster *cluster;
    weir_replay *replay;
    weir_story story;
    weir_event_fn listener;
} question;

static const weir_flag why_flags[] = {
    {"--key", "KEY", WEIR_FLAG_TEXT, offsetof(question, key),
     "the key to follow; a key of several columns is a JSON object"},
    {"--from", "TIME", WEIR_FLAG_TEXT, offsetof(question, from),
     "on Kafka, read streams from this time on (default: their start)"},
    {"--memory", "512MiB", WEIR_FLAG_SIZE, offsetof(question, memory_bytes),
     "the budget for state and sorting; the rest goes to disk"},
    {0}};

static weir_status trace(void *user, const weir_event *event) {
    question *self = user;
    return self->listener(&self->story, event);
}

/* The search reads the same files again, and would repeat their warnings. */
static void log_once(void *user, int32_t level, const char *event, const char *message) {
    const question *self = user;
    if (self->listener != weir_story_search) weir_log_event(NULL, level, event, message);
}

static weir_status discard(void *user, const weir_record *const *records, size_t count) {
    (void)user, (void)records, (void)count;
    return WEIR_OK;
}

static int32_t partitions_of(void *user, const char *topic) {
    const question *self = user;
    return self->replay ? weir_replay_partitions(self->replay, topic) : 0;
}

static weir_status rerun(question *self, weir_event_fn listener, int64_t wall_ms,
                         weir_error **error) {
    weir_driver *driver = NULL;
    self->listener = listener;
    WEIR_TRY(weir_driver_new(
        self->builder,
        WEIR_OPTIONS(driver, .user = self, .on_trace = trace, .on_output = discard,
                     .partitions_of = partitions_of, .spill_dir = weir_temp_folder(),
                     .memory_bytes = self->memory_bytes, .wall_clock_ms = wall_ms),
        &driver, error));
    weir_status status = self->replay ? weir_replay_run(self->replay, driver, error)
                                      : weir_merger_run(self->merger, driver, error);
    weir_driver_free(driver);
    return status;
}

static weir_status investigate(question *self, weir_error **error) {
    int64_t wall_ms = weir_wall_clock_ms();
    weir_status status = WEIR_START_OVER;
    self->story = (weir_story){.builder = self->builder, .wanted = weir_bytes_text(self->key)};
    while (status == WEIR_START_OVER) {
        if (!weir_story_start(&self->story)) return weir_fail_memory(error);
        status = rerun(self, weir_story_follow, wall_ms, error);
    }
    WEIR_TRY(status);
    weir_story_start_search(&self->story);
    if (self->story.miss_count) WEIR_TRY(rerun(self, weir_story_search, wall_ms, error));
    weir_story_print(&self->story);
    return WEIR_OK;
}

/* On Kafka, what the pipeline wrote to its own sources is already in those topics, so the rerun
 * must not feed it back again. */
static int32_t is_not_read_back(void *user, const weir_sql_relation *result) {
    const weir_sql_relation *source;
    for (size_t i = 0; (source = weir_sql_source(user, i)) != NULL; i++)
        if (strcmp(source->topic, result->topic) == 0) return false;
    return true;
}

static weir_status prepare_kafka(question *self, weir_app_options *options, weir_error **error) {
    WEIR_TRY(weir_script_build(
        self->sql, WEIR_OPTIONS(sql_build, .user = self->sql, .wants_sink = is_not_read_back),
        &self->builder, error));
    WEIR_TRY(weir_brokers_resolve(&self->brokers, &self->pool, options, error));
    if (self->from) WEIR_TRY(weir_read_start(self->from, options, error));
    if (options->from != WEIR_FROM_EARLIEST && options->from != WEIR_FROM_TIME)
        return weir_fail(error, WEIR_INVALID, "here --from takes a time, or earliest.");
    return weir_cluster_new(options, &self->cluster, error);
}

static weir_status prepare_files(question *self, const char *script, weir_error **error) {
    weir_merger_options *options = &self->merger_options;
    WEIR_TRY(weir_script_build(self->sql, NULL, &self->builder, error));
    WEIR_TRY(weir_inputs_resolve(&self->inputs, self->sql, script, &self->pool, options, error));
    if (weir_merger_is_live(options))
        return weir_fail(
            error, WEIR_INVALID,
            "the input is read twice, so it cannot be standard input. Save it to a file.");
    options->memory_bytes = (size_t)self->memory_bytes / 8;
    options->user = self;
    options->log = log_once;
    return WEIR_OK;
}

static int why(question *self, const char *script, bool on_kafka) {
    weir_error *error = NULL;
    weir_app_options options = {.struct_size = sizeof options};
    weir_status status = weir_script_load(script, &self->defines, !on_kafka, &self->sql, &error);
    if (status == WEIR_OK)
        status =
            on_kafka ? prepare_kafka(self, &options, &error) : prepare_files(self, script, &error);
    int failure = status == WEIR_OK ? WEIR_EXIT_FAILED : WEIR_EXIT_USAGE;
    if (status == WEIR_OK && !on_kafka)
        status = weir_merger_new(&self->merger_options, &self->merger, &error);
    if (status == WEIR_INVALID) failure = WEIR_EXIT_USAGE;
    if (status == WEIR_OK && on_kafka)
        status = weir_replay_new(self->sql, self->cluster,
                                 options.from == WEIR_FROM_TIME ? options.from_time_ms : -1,
                                 &self->replay, &error);
    if (status == WEIR_OK) status = investigate(self, &error);
    weir_replay_free(self->replay);
    weir_cluster_free(self->cluster);
    weir_merger_free(self->merger);
    weir_builder_free(self->builder);
    weir_sql_free(self->sql);
    weir_pool_release(&self->story.pool);
    weir_pool_release(&self->pool);
    return status == WEIR_OK ? WEIR_EXIT_DONE : weir_give_up(error, failure);
}

int weir_command_why(int argc, char **argv) {
    question self = {.memory_bytes = (int64_t)512 << 20};
    enum { FILES = 1, DIALECT, KAFKA };
    weir_flag_group groups[] = {{"Options", why_flags, &self, NULL},
                                {"On files", weir_input_flags, &self.inputs, NULL},
                                {"File dialects", weir_dialect_flags, &self.inputs.dialect, NULL},
                                {"On Kafka", weir_broker_flags, &self.brokers, NULL},
                                {"SQL", weir_script_flags, &self.defines, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir why PIPELINE.sql --key KEY [--in TOPIC=FILE]...\n"
                    "       weir why PIPELINE.sql --key KEY --brokers HOST:PORT",
        .about =
            "Tells what became of a key at each step, and why a join missed it. It reruns the\n"
            "pipeline on its inputs, and writes nothing.",
        .operand = "PIPELINE.sql",
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status)) {
        const char *file_flag = groups[FILES].given ? groups[FILES].given : groups[DIALECT].given;
        if (!self.key)
            exit_status = weir_usage_error("why", "it needs --key KEY.");
        else if (file_flag && groups[KAFKA].given)
            exit_status = weir_usage_error("why", "%s is for files, and %s for Kafka.", file_flag,
                                           groups[KAFKA].given);
        else if (self.from && !groups[KAFKA].given)
            exit_status = weir_usage_error("why", "--from is for Kafka.");
        else
            exit_status = why(&self, usage.operands.items[0], groups[KAFKA].given != NULL);
    }
    weir_flags_free(&usage);
    return exit_status;
}
