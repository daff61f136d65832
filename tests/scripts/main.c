/* Checks the generated script of each seed in a range, and shrinks those that fail. */
#include "check.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static const char usage[] =
    "Usage: weir_scripts [OPTION...] FIRST_SEED [LAST_SEED]\n"
    "  --shrink N     shrink and print the first N failures (1)\n"
    "  --trace        print all that happens on the broker, for the shrunk script if there is one\n"
    "  --show         print each script and its input, and run nothing\n"
    "  --json         print each with its answer on files, for a run on a real broker\n";

static const char *const verdicts[] = {[FAILS_ON_FILES] = "fails on files",
                                       [DEPENDS_ON_ORDER] = "depends on the order of statements",
                                       [FAILS_ON_BROKER] = "fails on the broker",
                                       [DIFFERS_ON_BROKER] = "differs on the broker",
                                       [LEDGER_DIFFERS] = "has another ledger on the broker",
                                       [CRASHES] = "crashes"};

typedef struct runner {
    uint64_t shrinks_left;
    bool trace, show, json;
    uint64_t passed, failed, results, faults;
} runner;

static _Noreturn void refuse(const char *what) {
    fprintf(stderr, "weir_scripts: %s\n%s", what, usage);
    exit(2);
}

static uint64_t number_in(const char *text, uint64_t least) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno || end == text || *end || number < least || number > INT64_MAX)
        refuse("a number is missing or out of range");
    return number;
}

static void report(const char *what, uint64_t seed, const outcome *failure) {
    printf("%s %" PRIu64 " %s: %s\n", what, seed, verdicts[failure->verdict], failure->message);
}

static void run_seed(runner *r, uint64_t seed) {
    example e;
    weir_example_draw(&e, seed);
    if (r->show) weir_print_commands(&e, false);
    if (r->json) r->failed += !weir_print_json(&e);
    if (r->show || r->json) return;
    outcome found = weir_check(&e, false);
    r->results += found.results;
    r->faults += found.faults;
    if (found.verdict == AGREES) {
        r->passed++;
    } else {
        r->failed++;
        report("seed", seed, &found);
        if (r->shrinks_left) {
            r->shrinks_left--;
            weir_shrink(&e, &found);
            report("shrunk, seed", seed, &found);
            weir_print_commands(&e, found.verdict == DEPENDS_ON_ORDER);
        }
    }
    if (r->trace) weir_check(&e, true);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"shrink", required_argument, NULL, 'k'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"show", no_argument, NULL, 's'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    runner r = {.shrinks_left = 1};
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (letter) {
        case 'k': r.shrinks_left = number_in(optarg, 0); break;
        case 't': r.trace = true; break;
        case 's': r.show = true; break;
        case 'j': r.json = true; break;
        default: refuse("no such option");
        }
    }
    if (argc - optind < 1 || argc - optind > 2) refuse("give one seed, or the first and the last");
    uint64_t first = number_in(argv[optind], 0), last = number_in(argv[argc - 1], first);
    for (uint64_t seed = first; seed <= last; seed++) run_seed(&r, seed);
    if (!r.show && !r.json)
        printf("%" PRIu64 " results, %" PRIu64 " faults\nscripts: %" PRIu64 " passed, %" PRIu64
               " failed\n",
               r.results, r.faults, r.passed, r.failed);
    return r.failed != 0;
}
