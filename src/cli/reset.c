/* `weir reset` deletes a stopped application's offsets and internal topics, so that it starts over.
 * It lists them and asks first. */
#include "cli/brokers.h"
#include "cli/commands.h"
#include "cli/log.h"
#include "cli/steps.h"

#include <stdio.h>
#include <weir/cluster.h>

typedef struct reset_args {
    weir_broker_args brokers;
    bool yes;
    bool dry_run;
} reset_args;

static const weir_flag reset_flags[] = {
    {"--yes", NULL, WEIR_FLAG_SWITCH, offsetof(reset_args, yes), "delete without asking"},
    {"--dry-run", NULL, WEIR_FLAG_SWITCH, offsetof(reset_args, dry_run),
     "only list what would be deleted"},
    {0}};

static int32_t confirm(void *user, const weir_resources *doomed) {
    const reset_args *args = user;
    weir_print_line("A reset of '%s' deletes:", args->brokers.app);
    for (size_t i = 0; i < doomed->count; i++)
        weir_print_line("  %s (%s)", doomed->items[i]->name,
                        weir_resource_kind_name(doomed->items[i]->kind));
    puts("Sources, results and rejects stay. The next run reads its input again, and adds to those "
         "results.");
    if (args->dry_run || args->yes) return !args->dry_run;
    (void)fflush(stdout);
    (void)fputs("Delete these? [y/N] ", stderr);
    char answer[16] = "";
    if (!fgets(answer, sizeof answer, stdin)) (void)fputc('\n', stderr);
    answer[strcspn(answer, "\r\n")] = 0;
    return strcasecmp(answer, "y") == 0 || strcasecmp(answer, "yes") == 0;
}

static int reset(reset_args *args) {
    weir_pool pool = {0};
    weir_app_options options = {.struct_size = sizeof options};
    weir_cluster *cluster = NULL;
    weir_error *error = NULL;
    weir_status status = weir_brokers_resolve(&args->brokers, &pool, &options, &error);
    if (status == WEIR_OK) status = weir_cluster_new(&options, &cluster, &error);
    int failure = status == WEIR_OK ? WEIR_EXIT_FAILED : WEIR_EXIT_USAGE;
    if (status == WEIR_OK)
        status = weir_cluster_reset(cluster, args->brokers.app,
                                    WEIR_OPTIONS(reset, .user = args, .confirm = confirm), &error);
    weir_cluster_free(cluster);
    weir_pool_release(&pool);
    if (status == WEIR_OK) puts("Deleted.");
    if (status == WEIR_OK || (status == WEIR_SKIP && args->dry_run)) return WEIR_EXIT_DONE;
    if (status == WEIR_SKIP)
        weir_fail(&error, status, "nothing was deleted. To delete without being asked, add --yes.");
    return weir_give_up(error, status == WEIR_INVALID ? WEIR_EXIT_USAGE : failure);
}

int weir_command_reset(int argc, char **argv) {
    reset_args args = {0};
    weir_flag_group groups[] = {{"Kafka", weir_broker_flags, &args.brokers, NULL},
                                {"Options", reset_flags, &args, NULL},
                                {0}};
    weir_usage usage = {
        .synopsis = "weir reset --brokers HOST:PORT --app ID [--yes]",
        .about =
            "Deletes a stopped application's offsets and internal topics, so that it starts over.\n"
            "It lists them and asks first.",
        .groups = groups};
    int exit_status = WEIR_EXIT_DONE;
    if (weir_flags_parse(&usage, argc, argv, &exit_status))
        exit_status =
            args.brokers.app ? reset(&args) : weir_usage_error("reset", "it needs --app ID.");
    weir_flags_free(&usage);
    return exit_status;
}
