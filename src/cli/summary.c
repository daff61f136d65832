#include "cli/summary.h"

#include "cli/log.h"

#include <inttypes.h>

weir_run_totals weir_run_totals_of(const weir_ledger *ledger) {
    weir_run_totals totals = {0};
    const weir_tally *tally = NULL;
    for (size_t i = 0; (tally = weir_ledger_step(ledger, i)) != NULL; i++) {
        if (tally->step->kind == WEIR_STEP_SOURCE) totals.read += tally->in;
        totals.rejected += tally->rejected;
        totals.waiting += tally->waiting;
    }
    return totals;
}

void weir_summarise_flow(const weir_ledger *ledger, bool sinks) {
    const weir_tally *tally = NULL;
    for (size_t i = 0; (tally = weir_ledger_step(ledger, i)) != NULL; i++) {
        const weir_step_info *step = tally->step;
        if (step->kind == WEIR_STEP_SOURCE)
            weir_say(WEIR_LOG_INFO, "read", "%s: read %" PRId64 " record%s", step->name, tally->in,
                     weir_plural(tally->in));
        if (step->kind == WEIR_STEP_SINK && sinks)
            weir_say(WEIR_LOG_INFO, "wrote", "%s: wrote %" PRId64 " record%s", step->name,
                     tally->passed, weir_plural(tally->passed));
    }
}

void weir_summarise_faults(const weir_ledger *ledger) {
    const weir_tally *tally = NULL;
    for (size_t i = 0; (tally = weir_ledger_step(ledger, i)) != NULL; i++) {
        const char *step = tally->step->name;
        for (int32_t reason = 0; weir_reason_name(reason); reason++) {
            if (tally->reasons[reason] > 0)
                weir_say(WEIR_LOG_WARNING, "rejected", "%s: rejected %" PRId64 " as \"%s\"", step,
                         tally->reasons[reason], weir_reason_name(reason));
        }
        for (int32_t warning = 0; weir_warning_name(warning); warning++) {
            if (tally->warnings[warning] > 0)
                weir_say(WEIR_LOG_WARNING, "warned", "%s: counted %" PRId64 " as \"%s\"", step,
                         tally->warnings[warning], weir_warning_name(warning));
        }
        if (tally->waiting > 0)
            weir_say(WEIR_LOG_INFO, "waiting", "%s: %" PRId64 " still waiting", step,
                     tally->waiting);
    }
    const weir_advice *advice = NULL;
    for (size_t i = 0; (advice = weir_ledger_advice(ledger, i)) != NULL; i++)
        weir_say(WEIR_LOG_WARNING, "advice", "%s: %s", advice->step->name, advice->text);
}
