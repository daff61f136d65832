#include "topology/ledger.h"

#include "base/error.h"
#include "topology/advice.h"

#include <stdlib.h>

typedef struct line {
    weir_tally tally;
    weir_counts counts;
} line;

struct weir_ledger {
    weir_graph *graph;
    weir_advice_list advice;
    line lines[];
};

weir_status weir_ledger_new(weir_graph *graph, const weir_counts *counts, weir_ledger **ledger,
                            weir_error **error) {
    *ledger = calloc(1, sizeof **ledger + graph->listed_count * sizeof(line));
    if (!*ledger) return weir_fail_memory(error);
    (*ledger)->graph = weir_graph_retain(graph);
    for (size_t i = 0; i < graph->listed_count; i++) {
        line *entry = &(*ledger)->lines[i];
        entry->counts = counts[graph->listed[i]->index];
        entry->tally = (weir_tally){.struct_size = sizeof(weir_tally),
                                    .step = &graph->listed[i]->info,
                                    .in = entry->counts.in,
                                    .passed = entry->counts.passed,
                                    .absorbed = entry->counts.absorbed,
                                    .waiting = entry->counts.waiting,
                                    .rejected = weir_counts_rejected(&entry->counts),
                                    .out = entry->counts.out,
                                    .reasons = entry->counts.reasons,
                                    .warnings = entry->counts.warnings};
    }
    if (weir_advise(graph, counts, &(*ledger)->advice) == WEIR_OK) return WEIR_OK;
    weir_ledger_free(*ledger);
    *ledger = NULL;
    return weir_fail_memory(error);
}

void weir_ledger_free(weir_ledger *ledger) {
    if (!ledger) return;
    weir_graph_release(ledger->graph);
    weir_arena_release(&ledger->advice.arena);
    free(ledger);
}

size_t weir_ledger_step_count(const weir_ledger *ledger) {
    return ledger ? ledger->graph->listed_count : 0;
}

const weir_tally *weir_ledger_step(const weir_ledger *ledger, size_t index) {
    return index < weir_ledger_step_count(ledger) ? &ledger->lines[index].tally : NULL;
}

const weir_tally *weir_ledger_find(const weir_ledger *ledger, const char *name) {
    for (size_t i = 0; name && i < weir_ledger_step_count(ledger); i++)
        if (strcmp(ledger->lines[i].tally.step->name, name) == 0) return &ledger->lines[i].tally;
    return NULL;
}

const weir_advice *weir_ledger_advice(const weir_ledger *ledger, size_t index) {
    return ledger && index < ledger->advice.count ? &ledger->advice.items[index] : NULL;
}
