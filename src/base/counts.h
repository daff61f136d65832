/* The counters behind the ledger. Each task keeps one weir_counts for each of its steps, and counts
 * in it the fate of every record that enters the step. They are committed in the same transaction
 * as the results, so they stay exact after a crash. include/weir/ledger.h shows their sums over all
 * tasks. */
#ifndef WEIR_BASE_COUNTS_H
#define WEIR_BASE_COUNTS_H
#include <weir/base.h>

enum {
    WEIR_REASON_COUNT = WEIR_REASON_REFUSED + 1,
    WEIR_WARNING_COUNT = WEIR_WARNING_NULL_FROM_ERROR + 1
};

/* Further measurements, from which topology/advice.c works out hints such as a longer grace period.
 * They are stored in this order, so a new one goes at the end. */
typedef enum weir_clue {
    /* These three are no longer counted, but state from release 0.1 holds them. Each is the number
     * of misplaced keys that were on the partition which that partitioner would choose. */
    WEIR_CLUE_FITS_MURMUR2,
    WEIR_CLUE_FITS_CRC32,
    WEIR_CLUE_FITS_FNV1A,
    WEIR_CLUE_MATCHES,         /* a join's left records that found a partner */
    WEIR_CLUE_RIGHT_RECORDS,   /* a join's right records */
    WEIR_CLUE_ROWS_CAME_LATER, /* misses whose row arrived afterwards */
    /* Those above are summed over tasks. For those below, the total is the maximum. */
    WEIR_CLUE_WAIT_MS,  /* the wait that would have saved those misses */
    WEIR_CLUE_GRACE_MS, /* the grace that would have kept every late record */
    WEIR_CLUE_AHEAD_MS, /* how far a source's timestamps ran ahead of the wall clock */
    WEIR_CLUE_STALLED,  /* 1 if the step holds results and its input is idle; not stored */
    WEIR_CLUE_COUNT
} weir_clue;

typedef struct weir_counts {
    int64_t in, passed, absorbed, waiting, out;
    int64_t reasons[WEIR_REASON_COUNT];
    int64_t warnings[WEIR_WARNING_COUNT];
    int64_t clues[WEIR_CLUE_COUNT];
} weir_counts;

void weir_counts_add(weir_counts *total, const weir_counts *part);
int64_t weir_counts_rejected(const weir_counts *counts);
#endif
