/* Records which declared fields have appeared in a source's JSON, at any depth, and the names of
 * some fields that were not declared. A declared field that never appears is probably misspelt, so
 * Weir warns of it, and suggests the nearest undeclared name. */
#ifndef WEIR_FORMAT_SEEN_FIELDS_H
#define WEIR_FORMAT_SEEN_FIELDS_H
#include "format/value.h"

enum { WEIR_UNDECLARED_NAME_LIMIT = 32, WEIR_UNDECLARED_NAME_SIZE = 65 };

enum {
    WEIR_FIELD_SEEN = 1,     /* a record had this field, even if it was null */
    WEIR_FIELD_ENTERED = 2,  /* a record had an object for this STRUCT */
    WEIR_FIELD_REPORTED = 4, /* a warning has said that it is missing */
};

typedef struct weir_seen_fields {
    size_t changes; /* grows whenever anything below does */
    size_t undeclared_count;
    char undeclared[WEIR_UNDECLARED_NAME_LIMIT][WEIR_UNDECLARED_NAME_SIZE];
    uint8_t marks[]; /* for each part of the columns' type, as type.h numbers them */
} weir_seen_fields;

/* NULL when out of memory. */
weir_seen_fields *weir_seen_fields_new(weir_pool *pool, const weir_type *columns);

/* Returns whether the mark is new. This function and the next do nothing if given NULL. */
static inline bool weir_seen_fields_mark(weir_seen_fields *seen_fields, size_t part, uint8_t mark) {
    if (!seen_fields || seen_fields->marks[part] & mark) return false;
    seen_fields->marks[part] |= mark;
    seen_fields->changes++;
    return true;
}
void weir_seen_fields_add_undeclared(weir_seen_fields *seen_fields, weir_bytes name);

/* Here and in weir_seen_fields_report, `columns` may lack some fields at the end of the type that
 * the marks were made for. */
void weir_seen_fields_merge(weir_seen_fields *into, const weir_seen_fields *from,
                            const weir_type *columns);
/* `name` is a column or a path such as A->B. `hint` is " Did you mean 'b'?", or empty. */
typedef void (*weir_missing_fn)(void *user, const char *name, const char *hint);
/* Reports each field that is missing from every object so far. With `once`, it leaves out those
 * that it has reported in that way before. */
void weir_seen_fields_report(weir_seen_fields *seen_fields, const weir_type *columns, bool once,
                             weir_missing_fn report, void *user);
#endif
