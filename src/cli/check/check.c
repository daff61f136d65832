/* `weir check` samples a pipeline's topics for anything that would make it lose records, and says
 * whether the application's stored state still fits the pipeline. It changes nothing. */
#include "cli/brokers.h"
#include "cli/check/findings.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/script.h"

#include <stdio.h>

typedef struct check {
    weir_broker_args brokers;
    weir_args defines;
    weir_pool pool;
    weir_app_options options;
    weir_sql *sql;
    weir_builder *builder;
    weir_cluster *cluster;
    weir_source_sample *samples;
    size_t sample_count;
} check;

/* Without a cluster, only the id can be at fault. */
static weir_status check_id(const check *self, weir_error **error) {
    weir_resources *resources = NULL;
    weir_status status =
        weir_builder_resources(self->builder, self->brokers.app, NULL, NULL, &resources, error);
    weir_resources_free(resources);
    return status;
}

static weir_status prepare(check *self, const char *script, weir_error **error) {
    WEIR_TRY(weir_script_load(script, &self->defines, false, &self->sql, error));
    WEIR_TRY(weir_script_build(self->sql, NULL, &self->builder, error));
    WEIR_TRY(weir_brokers_resolve(&self->brokers, &self->pool, &self->options, error));
    self->samples =
        WEIR_POOL_NEW(&self->pool, weir_source_sample, weir_builder_step_count(self->builder));
    if (!self->samples) return weir_fail_memory(error);
    const weir_sql_relation *source;
    for (size_t i = 0; (source = weir_sql_source(self->sql, i)) != NULL; i++) {
        const weir_step_info *step;
        for (size_t j = 0; (step = weir_builder_step(self->builder, j)) != NULL; j++)
            if (strcmp(step->name, source->step) == 0)
                self->samples[self->sample_count++] =
                    (weir_source_sample){.source = source, .step = step};
    }
    if (self->brokers.app) WEIR_TRY(check_id(self, error));
    return weir_cluster_new(&self->options, &self->cluster, error);
}

static weir_status examine_state(check *self, weir_findings *findings, weir_error **error) {
    weir_resources *resources = NULL;
    weir_error *cause = NULL;
    weir_status status = weir_builder_resources(self->builder, self->brokers.app, &self->options,
                                                self->cluster, &resources, &cause);
    if (status == WEIR_OK)
        weir_judge_state(findings, resources);
    else if (findings->faults && (status == WEIR_NOT_FOUND || status == WEIR_INVALID))
        puts("Stored state is not checked until these faults are fixed.");
    else
        weir_error_set(error, status, NULL, weir_error_message(cause));
    weir_error_free(cause);
    weir_resources_free(resources);
    return weir_error_status(*error);
}

static weir_status examine(check *self, int *faults, weir_error **error) {
    weir_findings findings = {self->builder, self->samples, self->sample_count, 0};
    for (size_t i = 0; i < self->sample_count; i++) {
        WEIR_TRY(weir_source_sample_take(&self->samples[i], self->cluster, error));
        weir_judge_source(&findings, &self->samples[i]);
    }
    weir_judge_joins(&findings);
    if (self->brokers.app) WEIR_TRY(examine_state(self, &findings, error));
    *faults = findings.faults;
    if (*faults)
        printf("%d fault%s found.\n", *faults, *faults == 1 ? "" : "s");
    else
        puts("No faults found.");
    return WEIR_OK;
}

static int run_check(check *self, const char *script) {
    weir_error *error = NULL;
    int faults = 0;
    weir_status status = prepare(self, script, &error);
    int failure = status == WEIR_OK ? WEIR_EXIT_FAILED : WEIR_EXIT_USAGE;
    if (status == WEIR_OK) status = examine(self, &faults, &error);
    for (size_t i = 0; i < self->sample_count; i++) weir_topic_info_free(self->samples[i].topic);
    weir_cluster_free(self->cluster);
    weir_builder_free(self->builder);
    weir_sql_free(self->sql);
    weir_pool_release(&self->pool);
    if (status != WEIR_OK) return weir_give_up(error, failure);
    return faults ? WEIR_EXIT_FAILED : WEIR_EXIT_DONE;
}

int weir_command_check(int argc, char **argv) {
    check self = {.options.struct_size = sizeof self.options};
    weir_flag_group groups[] = {{"Kafka", weir_broker_flags, &self.brokers, NULL},
                                {"SQL", weir_script_flags, &self.defines, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir check PIPELINE.sql --brokers HOST:PORT [--app ID]",
        .about =
            "Samples a pipeline's topics for what would make it lose records. With --app, it also\n"
            "says which stored state the pipeline keeps, adds or cannot use. It changes nothing.",
        .operand = "PIPELINE.sql",
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status))
        exit_status = groups[0].given ? run_check(&self, usage.operands.items[0])
                                      : weir_usage_error("check", "it needs --brokers HOST:PORT.");
    weir_flags_free(&usage);
    return exit_status;
}
