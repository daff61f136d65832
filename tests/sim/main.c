/* Runs trials, each in a process of its own, so that a crash is reported with its seed. */
#include "allocator.h"
#include "trial.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char usage[] =
    "Usage: weir_sim [OPTION...] FIRST_SEED [LAST_SEED]\n"
    "  --jobs N          trials at once (1)\n"
    "  --trace           print all that happens\n"
    "  --stop            end at the first failure\n"
    "  --pipeline NAME   in place of the one that each seed chooses\n"
    "  --records N       in place of the number that each seed chooses\n"
    "  --fault NAME      in place of those that each seed chooses; it may be repeated\n"
    "  --waive RULE      run without one of the fencing rules\n"
    "  --allocations N   fail every Nth allocation in turn, in place of the other faults\n";

static const char *const rules[] = {"always-send-offsets", "fresh-group",     "check-before-commit",
                                    "check-on-assign",     "abort-when-lost", "disk-after-commit"};

enum { MAX_JOBS = 256, MAX_CPU_SECONDS = 120, EXIT_REPORTED = 3 };

typedef struct job {
    pid_t pid;
    trial trial;
    trial_figures figures;
} job;

typedef struct runner {
    job *jobs; /* shared with the children */
    uint64_t job_count, running;
    uint64_t passed, failed;
    trial_figures total, last;
    bool stop_at_failure;
} runner;

static _Noreturn void refuse(const char *what) {
    fprintf(stderr, "weir_sim: %s\n%sPipelines:", what, usage);
    for (size_t i = 0; i < weir_pipeline_count; i++) fprintf(stderr, " %s", weir_pipelines[i].name);
    fputs("\nFaults:", stderr);
    for (size_t i = 0; i < weir_fault_count; i++) fprintf(stderr, " %s", weir_faults[i].name);
    fputs("\nRules:", stderr);
    for (size_t i = 0; i < COUNT(rules); i++) fprintf(stderr, " %s", rules[i]);
    fputs("\n", stderr);
    exit(2);
}

static uint64_t number_in(const char *text, uint64_t least, uint64_t most) {
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, 10);
    if (errno || end == text || *end || number < least || number > most)
        refuse("a number is missing or out of range");
    return number;
}

static const pipeline *pipeline_called(const char *name) {
    for (size_t i = 0; i < weir_pipeline_count; i++)
        if (strcmp(weir_pipelines[i].name, name) == 0) return &weir_pipelines[i];
    refuse("no such pipeline");
}

static uint32_t fault_called(const char *name) {
    for (size_t i = 0; i < weir_fault_count; i++)
        if (strcmp(weir_faults[i].name, name) == 0) return 1U << i;
    refuse("no such fault");
}

static uint32_t rule_called(const char *name) {
    for (size_t i = 0; i < COUNT(rules); i++)
        if (strcmp(rules[i], name) == 0) return 1U << i;
    refuse("no such rule");
}

static void add_figures(trial_figures *total, const trial_figures *part) {
    total->records += part->records;
    total->results += part->results;
    total->faults += part->faults;
    total->digest += part->digest;
    total->broker.commits += part->broker.commits;
    total->broker.aborts += part->broker.aborts;
    total->broker.rebalances += part->broker.rebalances;
    total->broker.expulsions += part->broker.expulsions;
    total->broker.fenced_commits += part->broker.fenced_commits;
    total->broker.refusals += part->broker.refusals;
    total->broker.compacted += part->broker.compacted;
    total->broker.rebuilds += part->broker.rebuilds;
    total->broker.trimmed += part->broker.trimmed;
}

static void reap(runner *r) {
    int status;
    pid_t pid = wait(&status);
    job *done = r->jobs;
    while (done->pid != pid) done++;
    done->pid = 0;
    r->running--;
    r->last = done->figures;
    add_figures(&r->total, &done->figures);
    ++*(status ? &r->failed : &r->passed);
    if (status && !(WIFEXITED(status) && WEXITSTATUS(status) == EXIT_REPORTED))
        printf("seed %" PRIu64 " crashed: %s\n", done->trial.seed,
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "see the sanitizer's report");
    if (status && done->trial.failed_allocation)
        printf("  after allocation %" PRIu64 " failed\n", done->trial.failed_allocation);
}

static _Noreturn void run_child(job *own) {
    setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS + 1});
    weir_error *error = NULL;
    int64_t blocks = weir_live_blocks;
    bool passed = weir_trial_run(&own->trial, &own->figures, &error);
    if (!passed) puts(weir_error_message(error));
    weir_error_free(error);
    if (passed && weir_live_blocks != blocks) {
        printf("seed %" PRIu64 " leaked %" PRId64 " blocks\n", own->trial.seed,
               weir_live_blocks - blocks);
        passed = false;
    }
    exit(passed ? 0 : EXIT_REPORTED);
}

/* False once no more trials are wanted. */
static bool launch(runner *r, const trial *t) {
    if (r->running == r->job_count) reap(r);
    if (r->failed && r->stop_at_failure) return false;
    job *next = r->jobs;
    while (next->pid) next++;
    *next = (job){.trial = *t};
    pid_t pid = fork();
    if (pid == 0) run_child(next);
    if (pid < 0) refuse(strerror(errno));
    next->pid = pid;
    r->running++;
    return true;
}

static bool sweep_allocations(runner *r, trial t, uint64_t stride) {
    while (r->running) reap(r);
    t.failed_allocation = UINT64_MAX;
    if (!launch(r, &t)) return false;
    reap(r);
    uint64_t count = r->last.allocations;
    for (t.failed_allocation = 1 + t.seed % stride; t.failed_allocation <= count;
         t.failed_allocation += stride)
        if (!launch(r, &t)) return false;
    return true;
}

static void summarise(const runner *r) {
    const trial_figures *all = &r->total;
    printf("%" PRIu64 " records, %" PRIu64 " results, %" PRIu64 " faults, %" PRIu64
           " commits, %" PRIu64 " aborts, %" PRIu64 " rebalances, %" PRIu64 " expulsions, %" PRIu64
           " commits fenced, %" PRIu64 " batches refused, %" PRIu64 " messages compacted, %" PRIu64
           " trimmed, %" PRIu64 " rebuilds from trimmed logs; digest %016" PRIx64
           "\nsimulation: %" PRIu64 " passed, %" PRIu64 " failed\n",
           all->records, all->results, all->faults, all->broker.commits, all->broker.aborts,
           all->broker.rebalances, all->broker.expulsions, all->broker.fenced_commits,
           all->broker.refusals, all->broker.compacted, all->broker.trimmed, all->broker.rebuilds,
           all->digest, r->passed, r->failed);
}

int main(int argc, char **argv) {
    static const struct option options[] = {{"jobs", required_argument, NULL, 'j'},
                                            {"trace", no_argument, NULL, 't'},
                                            {"stop", no_argument, NULL, 's'},
                                            {"pipeline", required_argument, NULL, 'p'},
                                            {"records", required_argument, NULL, 'r'},
                                            {"waive", required_argument, NULL, 'w'},
                                            {"allocations", required_argument, NULL, 'a'},
                                            {"fault", required_argument, NULL, 'f'},
                                            {0}};
    runner r = {.job_count = 1};
    trial t = {0};
    uint64_t stride = 0;
    for (int letter; (letter = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (letter) {
        case 'j': r.job_count = number_in(optarg, 1, MAX_JOBS); break;
        case 't': t.trace = true; break;
        case 's': r.stop_at_failure = true; break;
        case 'p': t.pipeline = pipeline_called(optarg); break;
        case 'r': t.record_count = number_in(optarg, 1, 1000000); break;
        case 'f': t.fault_kinds |= fault_called(optarg); break;
        case 'w': t.waived_rules |= rule_called(optarg); break;
        case 'a': stride = number_in(optarg, 1, UINT32_MAX); break;
        default: refuse("no such option");
        }
    }
    if (argc - optind < 1 || argc - optind > 2) refuse("give one seed, or the first and the last");
    t.seed = number_in(argv[optind], 0, INT64_MAX);
    uint64_t last = number_in(argv[argc - 1], t.seed, INT64_MAX);

    setvbuf(stdout, NULL, _IOLBF, 0);
    r.jobs = mmap(NULL, MAX_JOBS * sizeof *r.jobs, PROT_READ | PROT_WRITE,
                  MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (r.jobs == MAP_FAILED) refuse(strerror(errno));
    while (t.seed <= last && (stride ? sweep_allocations(&r, t, stride) : launch(&r, &t))) t.seed++;
    while (r.running) reap(&r);
    summarise(&r);
    return r.failed != 0;
}
