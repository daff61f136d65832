#include "check.h"
#include "base/error.h"
#include "sim/allocator.h"
#include "sim/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>
#include <weir/sql.h>

enum { MAX_CPU_SECONDS = 30 };

/* ---- On files ---- */

static bool build(const char *text, weir_builder *builder, weir_error **error) {
    weir_sql *sql = NULL;
    bool built = weir_sql_new(text, strlen(text), NULL, &sql, error) == WEIR_OK &&
                 weir_sql_build(sql, builder, NULL, error) == WEIR_OK &&
                 weir_builder_check(builder, error) == WEIR_OK;
    weir_sql_free(sql);
    return built;
}

/* The input is in order, so nothing may be late, whatever the script holds back. */
static bool has_late_records(const weir_ledger *ledger) {
    for (size_t i = 0; i < weir_ledger_step_count(ledger); i++) {
        const weir_tally *tally = weir_ledger_step(ledger, i);
        if (tally->warnings[WEIR_WARNING_PARTLY_LATE] || tally->reasons[WEIR_REASON_LATE])
            return true;
    }
    return false;
}

verdict weir_reference_make(reference *r, const example *e, uint64_t order, weir_error **error) {
    *r = (reference){0};
    weir_script_write(&r->script, &e->outline);
    weir_example_stage(e, &r->script, &r->scenario);
    r->scenario.model = weir_builder_new();
    char *text = weir_script_text(&r->script, &e->outline, "", order);
    bool has_run = build(text, r->scenario.model, error) &&
                   weir_answer_from_driver(&r->answer, &r->scenario, &r->ledger, error);
    free(text);
    if (!has_run) return FAILS_ON_FILES;
    if (!has_late_records(r->ledger)) return AGREES;
    weir_fail(error, WEIR_FAILED, "a record is late, although the input is in order");
    return FAILS_ON_FILES;
}

void weir_reference_release(reference *r) {
    weir_ledger_free(r->ledger);
    weir_answer_release(&r->answer);
    weir_scenario_release(&r->scenario);
}

/* ---- Comparing ---- */

/* Rejects may differ where a statement reads the intermediate updates of a table, and where the
 * last sentinels are still held on the broker. */
static bool has_exact_rejects(const relation *r) {
    bool reads_updates = r->input_count && r->inputs[0]->form != STREAM;
    return !r->is_delayed && !reads_updates;
}

static bool is_exact_step(const script *s, const char *step) {
    for (const relation *r = s->relations; r < s->relations + MAX_RELATIONS; r++)
        if (!has_exact_rejects(r) && (strcasestr(step, r->name) != NULL)) return false;
    return true;
}

static bool counts_agree(const weir_tally *tally, const char *what, int64_t got, int64_t wanted,
                         weir_error **error) {
    return got == wanted || FAIL(error, "%s has %s = %" PRId64 ", not %" PRId64, tally->step->name,
                                 what, got, wanted);
}

/* Sums over all steps of one statement, since the order of the statements may add a hop to it,
 * which then rejects the null keys. A record that waits for a partner would find none at a file's
 * end. */
static int64_t rejects_of(const weir_ledger *ledger, const char *step, int32_t reason) {
    int64_t count = 0;
    for (size_t i = 0; i < weir_ledger_step_count(ledger); i++) {
        const weir_tally *t = weir_ledger_step(ledger, i);
        if (strncmp(t->step->name, step, strcspn(step, ".") + 1) != 0) continue;
        count += t->reasons[reason] + (reason == WEIR_REASON_NO_MATCH ? t->waiting : 0);
    }
    return count;
}

/* Steps are matched by name, since the order of the statements decides their positions. */
static bool ledger_agrees(const weir_ledger *got, const reference *wanted, weir_error **error) {
    for (size_t i = 0; i < weir_ledger_step_count(got); i++) {
        const weir_tally *t = weir_ledger_step(got, i);
        const weir_tally *model = weir_ledger_find(wanted->ledger, t->step->name);
        int64_t sent = t->step->kind == WEIR_STEP_SOURCE && model ? model->in : 0;
        for (size_t p = 0; p < t->step->parent_count; p++)
            sent += weir_ledger_step(got, t->step->parents[p])->out;
        int64_t fates = t->passed + t->absorbed + t->waiting + t->rejected;
        if (!counts_agree(t, "in", t->in, sent, error) ||
            !counts_agree(t, "fates", fates, t->in, error))
            return false;
        if (!is_exact_step(&wanted->script, t->step->name)) continue;
        for (int32_t r = 0; weir_reason_name(r); r++)
            if (!counts_agree(t, weir_reason_name(r), rejects_of(got, t->step->name, r),
                              rejects_of(wanted->ledger, t->step->name, r), error))
                return false;
    }
    return true;
}

static bool answer_agrees(answer *got, const reference *wanted, weir_error **error) {
    for (size_t i = 0; i < MAX_RELATIONS; i++)
        if (!has_exact_rejects(&wanted->script.relations[i]))
            got->copied_rejects = wanted->answer.copied_rejects;
    return weir_answer_equals(got, &wanted->answer, error);
}

static verdict check_order(const example *e, const reference *wanted, weir_error **error) {
    reference other;
    verdict found = weir_reference_make(&other, e, e->seed + 1, error);
    if (found == AGREES && !(answer_agrees(&other.answer, wanted, error) &&
                             ledger_agrees(other.ledger, wanted, error)))
        found = DEPENDS_ON_ORDER;
    weir_reference_release(&other);
    return found;
}

/* The answer is read after the audit, which rebuilds all state and must add no result. */
static verdict check_world(world *w, const reference *wanted) {
    weir_ledger *ledger = NULL;
    if (!weir_world_run(w) || !weir_world_audit(w, &ledger)) return FAILS_ON_BROKER;
    answer got;
    verdict found = AGREES;
    if (!weir_answer_from_broker(&got, w->scenario, w->sim, w->rejects_topic, &w->error) ||
        !answer_agrees(&got, wanted, &w->error))
        found = DIFFERS_ON_BROKER;
    else if (!ledger_agrees(ledger, wanted, &w->error))
        found = LEDGER_DIFFERS;
    weir_answer_release(&got);
    weir_ledger_free(ledger);
    return found;
}

static void check(const example *e, bool trace, outcome *out) {
    weir_error *error = NULL;
    reference wanted;
    verdict found = weir_reference_make(&wanted, e, 0, &error);
    if (found == AGREES) found = check_order(e, &wanted, &error);
    if (found == AGREES) {
        scenario deployed = wanted.scenario;
        deployed.builder = deployed.model;
        world w;
        weir_world_init(&w, &deployed, (world_options){.faults = e->has_faults, .trace = trace});
        found = check_world(&w, &wanted);
        out->results = wanted.answer.count;
        out->faults = w.fault_count;
        weir_error_copy(&error, w.error);
        weir_world_release(&w);
    }
    snprintf(out->message, sizeof out->message, "%s", error ? weir_error_message(error) : "");
    weir_error_free(error);
    weir_reference_release(&wanted);
    out->verdict = found;
}

outcome weir_check(const example *e, bool trace) {
    outcome *shared =
        mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fflush(stdout);
    pid_t child = shared == MAP_FAILED ? -1 : fork();
    if (child == 0) {
        setrlimit(RLIMIT_CPU, &(struct rlimit){MAX_CPU_SECONDS, MAX_CPU_SECONDS + 1});
        int64_t blocks = weir_live_blocks;
        check(e, trace, shared);
        fflush(stdout);
        _exit(shared->verdict == AGREES && weir_live_blocks != blocks);
    }
    int status = 0;
    if (child < 0 || waitpid(child, &status, 0) < 0) {
        perror("weir_scripts: cannot run a check in a child process");
        exit(2);
    }
    outcome result = *shared;
    munmap(shared, sizeof *shared);
    if (status) {
        result.verdict = CRASHES;
        snprintf(result.message, sizeof result.message, "%s",
                 WIFSIGNALED(status) ? strsignal(WTERMSIG(status))
                                     : "it leaked memory, or a sanitizer stopped it");
    }
    return result;
}
