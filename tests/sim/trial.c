#include "trial.h"
#include "allocator.h"
#include "answer.h"
#include "base/error.h"

#include <inttypes.h>

typedef struct model {
    answer answer;
    weir_ledger *ledger;
} model;

static bool output_agrees(world *w, const model *wanted) {
    answer got;
    bool agrees = weir_answer_from_broker(&got, w->scenario, w->sim, w->rejects_topic, &w->error) &&
                  weir_answer_equals(&got, &wanted->answer, &w->error);
    if (agrees && w->scenario->timing == LAGGING && !w->options.faults && !w->starved)
        agrees = weir_answer_is_prompt(&got, &w->error);
    weir_answer_release(&got);
    return agrees;
}

/* The audit rebuilds all state from the broker. That must hold the ledger, and cause no output. */
static bool audit_agrees(world *w, const model *wanted) {
    weir_ledger *ledger = NULL;
    bool agrees =
        weir_world_audit(w, &ledger) && output_agrees(w, wanted) &&
        (w->scenario->at_least_once || weir_ledger_agrees(ledger, wanted->ledger, &w->error));
    weir_ledger_free(ledger);
    return agrees;
}

static bool world_agrees(const trial *t, const scenario *s, const model *wanted, bool faults,
                         trial_figures *figures, weir_error **error) {
    world w;
    weir_world_init(&w, s,
                    (world_options){.faults = faults,
                                    .trace = t->trace,
                                    .fault_kinds = t->fault_kinds,
                                    .waived_rules = faults ? t->waived_rules : 0});
    weir_malloc_watch = (allocator){.fail_at = t->failed_allocation};
    w.starved = t->failed_allocation != 0;
    bool agrees = weir_world_run(&w);
    if (!faults) figures->allocations = weir_malloc_watch.count;
    agrees = agrees && output_agrees(&w, wanted) && audit_agrees(&w, wanted);
    figures->faults = w.fault_count;
    figures->digest = weir_sim_digest(w.sim);
    figures->broker = *weir_sim_measure(w.sim);
    weir_error_copy(error, w.error);
    weir_world_release(&w);
    return agrees;
}

bool weir_trial_run(const trial *t, trial_figures *figures, weir_error **error) {
    static const char *const timings[] = {"backfill", "live", "lagging"};
    scenario s;
    weir_scenario_make(&s, t->seed,
                       t->pipeline ? t->pipeline : &weir_pipelines[t->seed % weir_pipeline_count],
                       t->record_count);
    model wanted = {0};
    weir_error *cause = NULL;
    const char *failed = NULL;
    if (!weir_answer_from_driver(&wanted.answer, &s, &wanted.ledger, &cause) ||
        !weir_ledger_agrees(wanted.ledger, wanted.ledger, &cause))
        failed = "in the driver";
    else if (!world_agrees(t, &s, &wanted, false, figures, &cause))
        failed = "without faults";
    else if (!t->failed_allocation && !world_agrees(t, &s, &wanted, true, figures, &cause))
        failed = "with faults";
    figures->records = s.input_count;
    figures->results = wanted.answer.count;
    if (failed)
        weir_fail(error, WEIR_FAILED, "seed %" PRIu64 " (%s, %d partitions, %s) %s: %s", t->seed,
                  s.name, s.width, timings[s.timing], failed, weir_error_message(cause));
    weir_error_free(cause);
    weir_ledger_free(wanted.ledger);
    weir_answer_release(&wanted.answer);
    weir_scenario_release(&s);
    return !failed;
}
