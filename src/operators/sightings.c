#include "operators/sightings.h"

enum { FIRST_COUNT = 64, MAX_COUNT = 1 << 18, BUDGET_SHARE = 1024 };

weir_status weir_sightings_open(weir_sightings *sightings, weir_heap *heap,
                                const int64_t stored_ms[2]) {
    weir_sighting *slots = weir_heap_alloc(heap, FIRST_COUNT * sizeof *slots);
    if (!slots) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < FIRST_COUNT; i++)
        slots[i] =
            (weir_sighting){{weir_sighting_ticks(stored_ms[0]), weir_sighting_ticks(stored_ms[1])}};
    *sightings = (weir_sightings){heap, slots, FIRST_COUNT, 0};
    return WEIR_OK;
}

void weir_sightings_close(weir_sightings *sightings) {
    weir_heap_free(sightings->heap, sightings->slots, sightings->count * sizeof(weir_sighting));
}

weir_status weir_sightings_adapt(weir_sightings *sightings) {
    size_t most = sightings->heap->limit_bytes / BUDGET_SHARE / sizeof(weir_sighting);
    size_t count = sightings->count;
    while (count < sightings->noted && 2 * count <= most && count < MAX_COUNT) count *= 2;
    sightings->noted = 0;
    if (count == sightings->count) return WEIR_OK;
    weir_sighting *slots = weir_heap_alloc(sightings->heap, count * sizeof *slots);
    if (!slots) return WEIR_NO_MEMORY;
    for (size_t i = 0; i < count; i++) slots[i] = sightings->slots[i & (sightings->count - 1)];
    weir_sightings_close(sightings);
    sightings->slots = slots;
    sightings->count = count;
    return WEIR_OK;
}
