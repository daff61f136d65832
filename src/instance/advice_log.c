/* Writes the ledger's advice to the log, so that users see it without asking for the ledger. Each
 * piece is logged once. If memory is short, it is simply tried again later. */
#include "instance/internal.h"

enum {
    LOOK_MS = 1000,
    /* A join whose table is still loading matches nothing for a while, and that is no fault. */
    LASTING_MS = 10000
};

typedef struct weir_seen_advice {
    const weir_step_info *step;
    const char *kind;
    int64_t first_seen_ms;
    int64_t last_seen_ms;
    bool is_logged;
} weir_seen_advice;

static weir_seen_advice *find_seen(weir_advice_log *log, const weir_advice *advice) {
    for (size_t i = 0; i < log->seen_count; i++) {
        weir_seen_advice *seen = &log->seen[i];
        if (seen->step == advice->step && strcmp(seen->kind, advice->kind) == 0) return seen;
    }
    const char *kind = weir_arena_format(&log->arena, "%s", advice->kind);
    weir_seen_advice *all = weir_arena_grow(&log->arena, log->seen, log->seen_count, sizeof *all);
    if (!kind || !all) return NULL;
    log->seen = all;
    all[log->seen_count] =
        (weir_seen_advice){.step = advice->step, .kind = kind, .last_seen_ms = -1};
    return &all[log->seen_count++];
}

static void log_if_due(weir_instance *instance, const weir_advice *advice, int64_t now_ms) {
    weir_advice_log *log = &instance->advice_log;
    weir_seen_advice *seen = find_seen(log, advice);
    if (!seen || seen->is_logged) return;
    if (seen->last_seen_ms != log->looked_ms) seen->first_seen_ms = now_ms;
    seen->last_seen_ms = now_ms;
    bool may_pass =
        strcmp(seen->kind, "nothing matches") == 0 || strcmp(seen->kind, "held results") == 0;
    seen->is_logged = !may_pass || now_ms - seen->first_seen_ms >= LASTING_MS;
    if (seen->is_logged)
        weir_shared_log(&instance->shared, WEIR_LOG_WARNING, "advice", "step '%s': %s",
                        advice->step->name, advice->text);
    else
        log->has_pending = true;
}

void weir_advice_log_update(weir_instance *instance, weir_now now) {
    weir_advice_log *log = &instance->advice_log;
    weir_lock(&instance->shared);
    int64_t commits = instance->shared.commits.commits;
    weir_unlock(&instance->shared);
    bool has_news = commits != log->commits || log->has_pending;
    if (!instance->shared.options->on_log || !has_news || now.steady_ms - log->looked_ms < LOOK_MS)
        return;
    weir_ledger *ledger = NULL;
    if (weir_instance_ledger(instance, &ledger, NULL) != WEIR_OK) return;
    log->has_pending = false;
    for (size_t i = 0; weir_ledger_advice(ledger, i); i++)
        log_if_due(instance, weir_ledger_advice(ledger, i), now.steady_ms);
    log->commits = commits;
    log->looked_ms = now.steady_ms;
    weir_ledger_free(ledger);
}
