/* Which declared fields the JSON of a source has had, at any depth, and some of the undeclared
 * ones. A field that no record has had is probably misspelt, and one of those may be what was
 * meant. */
#ifndef WEIR_FORMAT_SIGHTINGS_H
#define WEIR_FORMAT_SIGHTINGS_H
#include "format/value.h"

enum { WEIR_STRAY_NAME_LIMIT = 32, WEIR_STRAY_NAME_SIZE = 65 };

enum {
    WEIR_SIGHTED = 1,  /* a record had this field, even if it was null */
    WEIR_ENTERED = 2,  /* a record had an object for this STRUCT */
    WEIR_REPORTED = 4, /* as missing */
};

typedef struct weir_sightings {
    size_t changes; /* grows whenever anything below does */
    size_t stray_count;
    char strays[WEIR_STRAY_NAME_LIMIT][WEIR_STRAY_NAME_SIZE];
    uint8_t marks[]; /* for each part of the columns' type, as type.h numbers them */
} weir_sightings;

/* NULL when out of memory. */
weir_sightings *weir_sightings_new(weir_pool *pool, const weir_type *columns);

/* Returns whether the mark is new. Like the next, it accepts NULL. */
static inline bool weir_sightings_mark(weir_sightings *sightings, size_t part, uint8_t mark) {
    if (!sightings || sightings->marks[part] & mark) return false;
    sightings->marks[part] |= mark;
    sightings->changes++;
    return true;
}
void weir_sightings_add_stray(weir_sightings *sightings, weir_bytes name);

/* In these two, `columns` may leave out fields at the end of the type that was sighted. */
void weir_sightings_merge(weir_sightings *into, const weir_sightings *from,
                          const weir_type *columns);
/* `name` is a column or a path such as A->B. `hint` is " Did you mean 'b'?", or empty. */
typedef void (*weir_missing_fn)(void *user, const char *name, const char *hint);
/* Reports each field that is missing from every object so far. With `once`, it leaves out those
 * that it has reported in that way before. */
void weir_sightings_report(weir_sightings *sightings, const weir_type *columns, bool once,
                           weir_missing_fn report, void *user);
#endif
