#include "topology/advice.h"

#include "operators/join.h"
#include "operators/source.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

enum { FAR_AHEAD_MS = 10 * 60 * 1000, LONGEST_LIKELY_WAIT_MS = 24 * 60 * 60 * 1000 };

typedef struct adviser {
    weir_advice_list *list;
    const weir_counts *all;
    const weir_node *node;
    const weir_counts *counts;
} adviser;

/* A duration, rounded up to a unit that reads well, as SQL writes it. */
typedef struct duration {
    int64_t ms;
    char text[48];
} duration;

static duration rounded_up(int64_t ms) {
    static const struct {
        int64_t ms;
        const char *name;
    } units[] = {{86400000, "DAY"},
                 {3600000, "HOUR"},
                 {60000, "MINUTE"},
                 {1000, "SECOND"},
                 {1, "MILLISECOND"}};
    size_t unit = 0;
    ms = weir_min(weir_max(ms, 1), INT64_MAX / 2);
    while (ms < 5 * units[unit].ms && ms % units[unit].ms) unit++;
    int64_t count = (ms + units[unit].ms - 1) / units[unit].ms;
    duration result = {.ms = count * units[unit].ms};
    (void)snprintf(result.text, sizeof result.text, "%" PRId64 " %s%s", count, units[unit].name,
                   count == 1 ? "" : "S");
    return result;
}

__attribute__((format(printf, 4, 5))) static weir_status
advise(const adviser *self, const char *kind, int64_t amount_ms, const char *format, ...) {
    char text[640];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    weir_advice_list *list = self->list;
    weir_advice *items = weir_arena_grow(&list->arena, list->items, list->count, sizeof *items);
    const char *kept = weir_arena_format(&list->arena, "%s", text);
    if (!items || !kept) return WEIR_NO_MEMORY;
    items[list->count++] = (weir_advice){sizeof *items, &self->node->info, kind, kept, amount_ms};
    list->items = items;
    return WEIR_OK;
}

static weir_status on_clock_ahead(const adviser *self) {
    int64_t ahead_ms = self->counts->clues[WEIR_CLUE_AHEAD_MS];
    if (ahead_ms < FAR_AHEAD_MS ||
        ((const weir_source_config *)self->node->config)->max_future_ms >= 0)
        return WEIR_OK;
    return advise(self, "clock ahead", ahead_ms,
                  "A timestamp in '%s' was about %s ahead of the wall clock. It moves event time "
                  "there, so the records after it can be late. Write MAX_FUTURE='1 MINUTE' (in C, "
                  "max_future_ms) to reject such records.",
                  self->node->endpoint.topics[0], rounded_up(ahead_ms).text);
}

static weir_status on_no_matches(const adviser *self) {
    const weir_counts *counts = self->counts;
    const int64_t *reasons = counts->reasons;
    int64_t right = counts->clues[WEIR_CLUE_RIGHT_RECORDS];
    int64_t left =
        counts->in - right - reasons[WEIR_REASON_NULL_KEY] - reasons[WEIR_REASON_NULL_VALUE];
    if (self->node->op == &weir_global_join_operator)
        right = self->all[self->node->parents[1]->index].in;
    /* Records that still wait may yet match, and rows that came later are the better advice. */
    if (right == 0 || left <= counts->waiting || counts->clues[WEIR_CLUE_MATCHES] ||
        counts->clues[WEIR_CLUE_ROWS_CAME_LATER])
        return WEIR_OK;
    return advise(
        self, "nothing matches", 0,
        "Both sides have records (%" PRId64 " and %" PRId64 "), but no two have matched. "
        "Their keys may differ in type, KEY_FORMAT, case or spaces, or their times may be far "
        "apart. `weir why --key` tells for one key.",
        left, right);
}

static weir_status on_later_rows(const adviser *self) {
    int64_t misses = self->counts->clues[WEIR_CLUE_ROWS_CAME_LATER];
    if (misses == 0) return WEIR_OK;
    duration wait = rounded_up(self->counts->clues[WEIR_CLUE_WAIT_MS]);
    const char *records = misses == 1 ? "record" : "records";
    if (wait.ms > LONGEST_LIKELY_WAIT_MS)
        return advise(self, "rows came later", wait.ms,
                      "At least %" PRId64 " %s found no row, and the row is stamped up to %s "
                      "later. If the table was loaded after the events, write LOAD='first' on it "
                      "(in C, load_first). Otherwise a WAIT that long on the join (in C, wait_ms) "
                      "would have matched them.",
                      misses, records, wait.text);
    return advise(self, "rows came later", wait.ms,
                  "At least %" PRId64
                  " %s found no row, and the row came afterwards. WAIT %s on the "
                  "join (in C, wait_ms) would have matched them. If the table was loaded after the "
                  "events, write LOAD='first' on it (in C, load_first).",
                  misses, records, wait.text);
}

static weir_status on_late_records(const adviser *self) {
    const weir_counts *counts = self->counts;
    int64_t late = counts->reasons[WEIR_REASON_LATE] + counts->warnings[WEIR_WARNING_PARTLY_LATE];
    if (late == 0 || counts->clues[WEIR_CLUE_GRACE_MS] <= 0) return WEIR_OK;
    duration grace = rounded_up(counts->clues[WEIR_CLUE_GRACE_MS]);
    return advise(self, "late records", grace.ms,
                  "%" PRId64 " %s came after a window had closed. GRACE PERIOD %s (in C, grace_ms) "
                  "would have kept them.",
                  late, late == 1 ? "record" : "records", grace.text);
}

static weir_status on_held_results(const adviser *self) {
    if (!self->counts->clues[WEIR_CLUE_STALLED]) return WEIR_OK;
    return advise(
        self, "held results", 0,
        "Results are held until later records move event time on, and the input is quiet. "
        "Write IDLE='30 SECONDS' on the source (in C, idle_ms) to let time pass with the "
        "wall clock.");
}

weir_status weir_advise(const weir_graph *graph, const weir_counts *counts,
                        weir_advice_list *list) {
    for (size_t i = 0; i < graph->listed_count; i++) {
        const weir_node *node = graph->listed[i];
        adviser self = {list, counts, node, &counts[node->index]};
        if (node->op == &weir_source_operator) WEIR_TRY(on_clock_ahead(&self));
        WEIR_TRY(on_no_matches(&self));
        WEIR_TRY(on_later_rows(&self));
        WEIR_TRY(on_late_records(&self));
        WEIR_TRY(on_held_results(&self));
    }
    return WEIR_OK;
}
