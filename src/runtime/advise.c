/* Logging what the ledger shows to be wrong. It is best effort: short of memory, it tries later. */
#include "runtime/crew.h"

enum {
    LOOK_MS = 1000,
    /* A join whose table is still loading matches nothing for a while, and that is no fault. */
    LASTING_MS = 10000
};

typedef struct weir_tip {
    const weir_step_info *step;
    const char *kind;
    int64_t first_seen_ms;
    int64_t last_seen_ms;
    bool is_logged;
} weir_tip;

static weir_tip *find_tip(weir_adviser *adviser, const weir_advice *advice) {
    for (size_t i = 0; i < adviser->tip_count; i++) {
        weir_tip *tip = &adviser->tips[i];
        if (tip->step == advice->step && strcmp(tip->kind, advice->kind) == 0) return tip;
    }
    const char *kind = weir_arena_format(&adviser->arena, "%s", advice->kind);
    weir_tip *tips =
        weir_arena_grow(&adviser->arena, adviser->tips, adviser->tip_count, sizeof *tips);
    if (!kind || !tips) return NULL;
    adviser->tips = tips;
    tips[adviser->tip_count] = (weir_tip){.step = advice->step, .kind = kind, .last_seen_ms = -1};
    return &tips[adviser->tip_count++];
}

static void weigh(weir_instance *instance, const weir_advice *advice, int64_t now_ms) {
    weir_adviser *adviser = &instance->helper.adviser;
    weir_tip *tip = find_tip(adviser, advice);
    if (!tip || tip->is_logged) return;
    if (tip->last_seen_ms != adviser->looked_ms) tip->first_seen_ms = now_ms;
    tip->last_seen_ms = now_ms;
    bool may_pass =
        strcmp(tip->kind, "nothing matches") == 0 || strcmp(tip->kind, "held results") == 0;
    tip->is_logged = !may_pass || now_ms - tip->first_seen_ms >= LASTING_MS;
    if (tip->is_logged)
        weir_instance_log(instance, WEIR_LOG_WARNING, "advice", "step '%s': %s", advice->step->name,
                          advice->text);
    else
        adviser->has_pending = true;
}

void weir_helper_advise(weir_instance *instance, weir_now now) {
    weir_adviser *adviser = &instance->helper.adviser;
    weir_instance_lock(instance);
    int64_t commits = instance->totals.commits;
    weir_instance_unlock(instance);
    bool has_news = commits != adviser->commits || adviser->has_pending;
    if (!instance->options->on_log || !has_news || now.steady_ms - adviser->looked_ms < LOOK_MS)
        return;
    weir_ledger *ledger = NULL;
    if (weir_instance_ledger(instance, &ledger, NULL) != WEIR_OK) return;
    adviser->has_pending = false;
    for (size_t i = 0; weir_ledger_advice(ledger, i); i++)
        weigh(instance, weir_ledger_advice(ledger, i), now.steady_ms);
    adviser->commits = commits;
    adviser->looked_ms = now.steady_ms;
    weir_ledger_free(ledger);
}
