/* `weir explain` plans a script and prints its stages, steps, repartitions and stores, as a list or
 * as a Mermaid flowchart. It reads no data and needs no broker. */
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/script.h"
#include "cli/steps.h"

#include <stdio.h>
#include <weir/cluster.h>

typedef struct explain_args {
    const char *app;
    int format;
    bool coalesce;
    weir_args defines;
} explain_args;

enum { AS_TEXT, AS_MERMAID };

static const weir_flag explain_flags[] = {
    {"--app", "ID", WEIR_FLAG_TEXT, offsetof(explain_args, app),
     "also list the topics and rights that this application needs"},
    {"--format", "text|mermaid", WEIR_FLAG_CHOICE, offsetof(explain_args, format),
     "a list (default), or a flowchart"},
    {"--coalesce", NULL, WEIR_FLAG_SWITCH, offsetof(explain_args, coalesce),
     "as 'weir run --coalesce' would build it"},
    {0}};

static int32_t stage_count(const weir_builder *builder) {
    int32_t count = 0;
    for (size_t i = 0; i < weir_builder_step_count(builder); i++) {
        if (weir_builder_step(builder, i)->stage >= count)
            count = weir_builder_step(builder, i)->stage + 1;
    }
    return count;
}

/* ---- As text ---- */

static void print_step(const weir_builder *builder, const weir_step_info *step) {
    weir_print_plain("  ", step->name);
    weir_print_plain(": ", step->operation);
    if (*step->detail) weir_print_plain(", ", step->detail);
    for (size_t i = 0; i < step->parent_count; i++)
        weir_print_plain(i ? ", " : "\n      from:  ",
                         weir_builder_step(builder, step->parents[i])->name);
    for (size_t i = 0; i < step->topic_count; i++)
        weir_print_plain(i ? ", " : "\n      topic: ", step->topics[i]);
    if (step->state) weir_print_plain("\n      store: ", step->state);
    putchar('\n');
}

static void print_steps(const weir_builder *builder) {
    size_t hops = 0;
    size_t stores = 0;
    for (int32_t stage = 0; stage < stage_count(builder); stage++) {
        printf("Stage %d\n", stage + 1);
        for (size_t i = 0; i < weir_builder_step_count(builder); i++) {
            const weir_step_info *step = weir_builder_step(builder, i);
            if (step->stage != stage) continue;
            print_step(builder, step);
            hops += step->is_hop != 0;
            stores += step->state != NULL;
        }
        putchar('\n');
    }
    printf("Steps: %zu. Hops (repartitions): %zu. Stores: %zu.\n", weir_builder_step_count(builder),
           hops, stores);
}

static void print_resources(const weir_resources *resources) {
    puts("\nOn Kafka (Weir creates every topic that it writes, if it may):");
    for (size_t i = 0; i < resources->count; i++) {
        const weir_resource *resource = resources->items[i];
        weir_print_plain("  ", resource->name);
        printf(": %s", weir_resource_kind_name(resource->kind));
        if (resource->step) weir_print_plain(" of ", resource->step);
        if (resource->partition_count) printf("\n      partitions: %d", resource->partition_count);
        for (size_t j = 0; resource->settings && resource->settings[j]; j++)
            weir_print_plain(j ? ", " : "\n      settings: ", resource->settings[j]);
        printf("\n      allow: %s\n", resource->acls);
    }
}

/* ---- As a flowchart ---- */

/* Names and conditions are users' text, so any character that Mermaid or HTML could act on is
 * written as an entity. */
static void print_label(const char *before, const char *text) {
    (void)fputs(before, stdout);
    for (; *text; text++) {
        unsigned char c = (unsigned char)*text;
        if (c < ' ' || c == 0x7f) {
            putchar(' ');
        } else if (strchr("\"#&<>`%$\\*[]{}|;:", c)) {
            printf("#%d;", c);
        } else {
            putchar(c);
        }
    }
}

static void print_node(const weir_step_info *step, size_t index) {
    const char *open = "[";
    const char *close = "]";
    if (step->kind != WEIR_STEP_OPERATOR || step->is_hop || step->state) {
        open = step->is_hop ? "{{" : step->state ? "[(" : "([";
        close = step->is_hop ? "}}" : step->state ? ")]" : "])";
    }
    printf("    s%zu%s", index, open);
    print_label("\"", step->name);
    print_label("<br>", step->operation);
    if (*step->detail) print_label("<br>", step->detail);
    for (size_t i = 0; i < step->topic_count; i++) print_label("<br>topic ", step->topics[i]);
    printf("\"%s\n", close);
}

static void print_flowchart(const weir_builder *builder) {
    size_t count = weir_builder_step_count(builder);
    puts("flowchart TD");
    for (int32_t stage = 0; stage < stage_count(builder); stage++) {
        printf("  subgraph stage%d [\"Stage %d\"]\n", stage + 1, stage + 1);
        for (size_t i = 0; i < count; i++) {
            if (weir_builder_step(builder, i)->stage == stage)
                print_node(weir_builder_step(builder, i), i);
        }
        puts("  end");
    }
    for (size_t i = 0; i < count; i++) {
        const weir_step_info *step = weir_builder_step(builder, i);
        for (size_t j = 0; j < step->parent_count; j++)
            printf("  s%zu --> s%zu\n", step->parents[j], i);
    }
}

/* ---- The command ---- */

/* A script that names no formats runs only on files, and is explained as it would run there. */
static weir_status plan(const char *script, const explain_args *args, weir_sql **sql,
                        weir_error **error) {
    weir_status status =
        weir_script_load(script, &args->defines, false, sql, args->app ? error : NULL);
    if (status == WEIR_OK || args->app) return status;
    weir_sql_free(*sql);
    return weir_script_load(script, &args->defines, true, sql, error);
}

static int explain(const char *script, const explain_args *args) {
    weir_sql *sql = NULL;
    weir_builder *builder = NULL;
    weir_resources *resources = NULL;
    weir_error *error = NULL;
    weir_status status = plan(script, args, &sql, &error);
    if (status == WEIR_OK)
        status = weir_script_build(sql, WEIR_OPTIONS(sql_build, .coalesce = args->coalesce),
                                   &builder, &error);
    if (status == WEIR_OK && args->app)
        status = weir_builder_resources(builder, args->app, NULL, NULL, &resources, &error);
    if (status == WEIR_OK && args->format == AS_MERMAID) print_flowchart(builder);
    if (status == WEIR_OK && args->format == AS_TEXT) {
        print_steps(builder);
        if (resources) print_resources(resources);
    }
    weir_resources_free(resources);
    weir_builder_free(builder);
    weir_sql_free(sql);
    return status == WEIR_OK ? WEIR_EXIT_DONE : weir_give_up(error, WEIR_EXIT_USAGE);
}

int weir_command_explain(int argc, char **argv) {
    explain_args args = {0};
    weir_flag_group groups[] = {{"Options", explain_flags, &args, NULL},
                                {"SQL", weir_script_flags, &args.defines, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir explain PIPELINE.sql [--app ID] [--format text|mermaid]",
        .about = "Shows a pipeline's steps, hops and stores. It reads no data and needs no broker.",
        .operand = "PIPELINE.sql",
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status))
        exit_status = explain(usage.operands.items[0], &args);
    weir_flags_free(&usage);
    return exit_status;
}
