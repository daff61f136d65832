/* The entry point of the `weir` command. It picks the subcommand that the first argument names. */
#include "cli/commands.h"
#include "cli/crash.h"
#include "cli/flags.h"
#include "cli/log.h"
#include "files/guess.h"

#include <errno.h>
#include <malloc.h>
#include <stdio.h>

typedef struct command {
    const char *name;
    int (*run)(int argc, char **argv);
    const char *about;
} command;

static const command commands[] = {
    {"run", weir_command_run, "run a pipeline on files, or on Kafka"},
    {"init", weir_command_init, "print the CREATE statements that fit some files"},
    {"explain", weir_command_explain, "show a pipeline's steps, hops, stores and topics"},
    {"test", weir_command_test, "check what a pipeline gives for given records"},
    {"why", weir_command_why, "tell what became of a key, and why a join missed it"},
    {"check", weir_command_check, "look for what would make a pipeline lose records on Kafka"},
    {"reset", weir_command_reset, "make an application on Kafka start over"},
    {0},
};

static void print_help(FILE *to) {
    (void)fputs("Usage: weir COMMAND [OPTION]...\n\n"
                "Runs SQL over streams and tables, on files or on Kafka, and accounts for every "
                "record.\n\nCommands:\n",
                to);
    for (const command *c = commands; c->name; c++)
        (void)fprintf(to, "  %-9s%s\n", c->name, c->about);
    (void)fputs("\n'weir COMMAND --help' lists a command's options; 'weir --version' the version.\n"
                "Exit status: 0 done, 1 failed while running, 2 bad usage or bad SQL.\n",
                to);
}

static int dispatch(int argc, char **argv) {
    weir_guess guess = {.wanted = weir_bytes_text(argv[0])};
    for (const command *c = commands; c->name; c++) {
        if (strcmp(argv[0], c->name) == 0) return c->run(argc, argv);
        weir_guess_offer(&guess, weir_bytes_text(c->name));
    }
    if (strstr(argv[0], ".sql"))
        return weir_usage_error("", "a command comes first, as in 'weir run %s'.", argv[0]);
    return weir_usage_error("", "there is no command '%s'.%s", argv[0],
                            weir_guess_hint(&guess).text);
}

static int start(int argc, char **argv) {
    if (argc < 2) {
        print_help(stderr);
        return WEIR_EXIT_USAGE;
    }
    const char *first = argv[1];
    if (strcmp(first, "--version") == 0 || strcmp(first, "-V") == 0) {
        printf("weir %s\n", weir_version());
        return WEIR_EXIT_DONE;
    }
    if (strcmp(first, "help") != 0 && strcmp(first, "--help") != 0 && strcmp(first, "-h") != 0)
        return dispatch(argc - 1, argv + 1);
    char help[] = "--help";
    if (argc > 2) return dispatch(2, (char *[]){argv[2], help, NULL});
    print_help(stdout);
    return WEIR_EXIT_DONE;
}

/* Once it has freed one large block, glibc keeps all blocks up to that size in its heap. The gaps
 * that growing queues and lists leave there stay resident, outside the memory budget. Fixed
 * thresholds prevent that. The library leaves them alone, since they are the whole process's. */
static void return_large_blocks_to_kernel(void) {
#ifdef __GLIBC__
    mallopt(M_MMAP_THRESHOLD, 1 << 20);
    mallopt(M_TRIM_THRESHOLD, 4 << 20);
#endif
}

int main(int argc, char **argv) {
    return_large_blocks_to_kernel();
    weir_crash_report_install();
    int exit_status = start(argc, argv);
    if ((fflush(stdout) == 0 && !ferror(stdout)) || errno == EPIPE) return exit_status;
    weir_say(WEIR_LOG_ERROR, "failed", "cannot write to standard output: %s", strerror(errno));
    return WEIR_EXIT_FAILED;
}
