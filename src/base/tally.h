/* One step's counters in one task. They commit with the results. */
#ifndef WEIR_BASE_TALLY_H
#define WEIR_BASE_TALLY_H
#include <weir/base.h>

enum {
    WEIR_REASON_COUNT = WEIR_REASON_REFUSED + 1,
    WEIR_WARNING_COUNT = WEIR_WARNING_NULL_FROM_ERROR + 1
};

/* Evidence for advice. Stored by position: append only. */
typedef enum weir_clue {
    /* Only release 0.1 counted these three: misplaced keys that each partitioner would have put
     * where they were. */
    WEIR_CLUE_FITS_MURMUR2,
    WEIR_CLUE_FITS_CRC32,
    WEIR_CLUE_FITS_FNV1A,
    WEIR_CLUE_MATCHES,         /* a join's left records that found a partner */
    WEIR_CLUE_RIGHT_RECORDS,   /* a join's right records */
    WEIR_CLUE_ROWS_CAME_LATER, /* misses whose row arrived afterwards */
    /* From here on, partitions combine by their maximum. */
    WEIR_CLUE_WAIT_MS,  /* the wait that would have saved those misses */
    WEIR_CLUE_GRACE_MS, /* the grace that would have kept every late record */
    WEIR_CLUE_AHEAD_MS, /* how far a source's timestamps ran ahead of the wall clock */
    WEIR_CLUE_STALLED,  /* it holds results that its quiet input cannot release; not stored */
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
