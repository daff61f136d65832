/* A bound on the newest timestamp that each side of a join has stored for a key. Most records have
 * no partner, and this tells so without a seek. Keys share slots, so a bound may be too high. */
#ifndef WEIR_OPERATORS_SIGHTINGS_H
#define WEIR_OPERATORS_SIGHTINGS_H
#include "base/bytes.h"
#include "base/heap.h"
#include "base/times.h"

enum { WEIR_SIGHTING_SHIFT = 10 }; /* times are rounded up, to about a second */

typedef struct weir_sighting {
    uint32_t ticks[2]; /* by side */
} weir_sighting;

typedef struct weir_sightings {
    weir_heap *heap;
    weir_sighting *slots;
    size_t count; /* a power of two */
    size_t noted; /* since the last weir_sightings_adapt */
} weir_sightings;

/* `stored_ms` bounds what each side holds already. */
weir_status weir_sightings_open(weir_sightings *sightings, weir_heap *heap,
                                const int64_t stored_ms[2]);
void weir_sightings_close(weir_sightings *sightings);
/* Call it about once a window. It grows if so many records came that most slots were hit. */
weir_status weir_sightings_adapt(weir_sightings *sightings);

static inline uint32_t weir_sighting_ticks(int64_t time_ms) {
    return (uint32_t)weir_min((weir_max(time_ms, 0) >> WEIR_SIGHTING_SHIFT) + 1, UINT32_MAX);
}

/* Notes a record of one side, and returns the other side's bound for its key. */
static inline int64_t weir_sightings_meet(weir_sightings *sightings, uint64_t key_hash, size_t side,
                                          int64_t time_ms) {
    uint32_t *ticks = sightings->slots[key_hash & (sightings->count - 1)].ticks;
    if (ticks[side] < weir_sighting_ticks(time_ms)) ticks[side] = weir_sighting_ticks(time_ms);
    sightings->noted++;
    if (ticks[1 - side] == UINT32_MAX) return WEIR_END_OF_TIME;
    return (int64_t)ticks[1 - side] << WEIR_SIGHTING_SHIFT;
}
#endif
