/* Time zones: fixed offsets, and the regions of the system's zone database ($TZDIR, or else
 * /usr/share/zoneinfo). A region is read once, and then shared by all threads. */
#ifndef WEIR_FORMAT_ZONE_H
#define WEIR_FORMAT_ZONE_H
#include "format/value.h"

typedef struct weir_zone {
    const struct weir_region *region; /* NULL for a fixed offset */
    int32_t offset_s;
    const char *prefix; /* of a fixed offset: "UTC", "GMT", "UT" or "" */
} weir_zone;

/* Takes what Java's ZoneId does: Z, +02:00, UTC, GMT-8 or Europe/Paris. */
bool weir_zone_find(weir_scratch *scratch, weir_bytes name, weir_zone *out);
/* Reads Z, or a sign and then h, hh, hhmm, hh:mm, hhmmss or hh:mm:ss. */
bool weir_parse_offset(weir_bytes text, int32_t *offset_s);

/* Seconds ahead of UTC at an instant. In these three, a NULL zone is UTC. */
int32_t weir_zone_offset(const weir_zone *zone, int64_t time_ms);
/* The offset of a wall-clock time. In a gap or an overlap, it is the one before the change. */
int32_t weir_zone_local_offset(const weir_zone *zone, int64_t local_ms);
/* Such as PST; NULL for a fixed offset. */
const char *weir_zone_abbreviation(const weir_zone *zone, int64_t time_ms);
const char *weir_region_name(const struct weir_region *zone);
#endif
