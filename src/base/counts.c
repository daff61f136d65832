#include "base/counts.h"

#include "base/times.h"

const char *weir_reason_name(int32_t reason) {
    static const char *const names[WEIR_REASON_COUNT] = {
        "undecodable", "bad timestamp",   "future timestamp", "null key",  "null value", "late",
        "no match",    "history expired", "function failed",  "too large", "refused"};
    return reason >= 0 && reason < WEIR_REASON_COUNT ? names[reason] : NULL;
}

const char *weir_warning_name(int32_t warning) {
    static const char *const names[WEIR_WARNING_COUNT] = {"misplaced key", "partly late",
                                                          "null from error"};
    return warning >= 0 && warning < WEIR_WARNING_COUNT ? names[warning] : NULL;
}

void weir_counts_add(weir_counts *total, const weir_counts *part) {
    total->in += part->in;
    total->passed += part->passed;
    total->absorbed += part->absorbed;
    total->waiting += part->waiting;
    total->out += part->out;
    for (int i = 0; i < WEIR_REASON_COUNT; i++) total->reasons[i] += part->reasons[i];
    for (int i = 0; i < WEIR_WARNING_COUNT; i++) total->warnings[i] += part->warnings[i];
    for (int i = 0; i < WEIR_CLUE_COUNT; i++) {
        int64_t *clue = &total->clues[i];
        *clue = i < WEIR_CLUE_WAIT_MS ? *clue + part->clues[i] : weir_max(*clue, part->clues[i]);
    }
}

int64_t weir_counts_rejected(const weir_counts *counts) {
    int64_t rejected = 0;
    for (int i = 0; i < WEIR_REASON_COUNT; i++) rejected += counts->reasons[i];
    return rejected;
}
