/* SQL types. A type never changes once it is made, so threads may share it. The columns of a stream
 * or table are described by a STRUCT type, which also knows where each lies in a packed row
 * (row.h). */
#ifndef WEIR_FORMAT_TYPE_H
#define WEIR_FORMAT_TYPE_H
#include "format/scratch.h"

#include <weir/type.h>

enum {
    WEIR_DECIMAL_DIGITS = 38, /* in a value; a type may allow more */
    WEIR_TYPE_DEPTH_LIMIT = 64,
    WEIR_TYPE_PART_LIMIT = 100000, /* a type with more parts counts as too deep */
    WEIR_TYPE_TEXT_SIZE = 200
};

typedef struct weir_field {
    const char *name;
    const weir_type *type;
    /* Set by weir_type_struct. */
    uint32_t name_size;
    uint32_t place;    /* its offset in the fixed-size part of a packed row */
    uint32_t previous; /* the place of the last variable-size field before it, or 0 */
    uint32_t part;     /* its number among the parts of the STRUCT */
} weir_field;

struct weir_type {
    int32_t kind;             /* WEIR_TYPE_ */
    int32_t precision, scale; /* DECIMAL */
    uint32_t depth;           /* 0 for a type that holds no other */
    uint32_t parts;           /* how many it holds, at any depth */
    const weir_type *item;    /* an ARRAY's items, a MAP's values */
    const weir_type *key;     /* MAP */
    const weir_field *fields; /* STRUCT */
    size_t field_count;
    uint32_t fixed_size; /* STRUCT: the bytes before a packed row's tail */
    uint32_t name_mask;  /* STRUCT: with the next, a hash table of its names; see names.h */
    const uint32_t *name_table;
};

/* A type and the types inside it are its parts. They are numbered depth first, from 0, so that an
 * array can keep a note for each. Given the number of an ARRAY or a MAP, this returns that of its
 * item type. */
static inline size_t weir_item_part(const weir_type *type, size_t part) {
    return part + type->parts - type->item->parts;
}

/* The type of a kind that has no parameters; NULL for DECIMAL, ARRAY, MAP and STRUCT. */
const weir_type *weir_type_of(int32_t kind);

/* These give NULL when out of memory or given a NULL type. Callers check `depth` against
 * WEIR_TYPE_DEPTH_LIMIT, and that 0 <= scale <= precision. */
const weir_type *weir_type_decimal(weir_pool *pool, int32_t precision, int32_t scale);
const weir_type *weir_type_array(weir_pool *pool, const weir_type *item);
const weir_type *weir_type_map(weir_pool *pool, const weir_type *key, const weir_type *item);
/* Reads `name` and `type` of each field, and copies the names. */
const weir_type *weir_type_struct(weir_pool *pool, const weir_field *fields, size_t count);

bool weir_type_equal(const weir_type *a, const weir_type *b);
/* True if it is of `kind`, or holds such a type at any depth. */
bool weir_type_contains(const weir_type *type, int32_t kind);
/* The index of the field of exactly this name, or -1. */
int weir_type_find(const weir_type *row, const char *name);

/* "INTEGER", "ARRAY" and so on. */
const char *weir_kind_name(int32_t kind);
/* Adds the type as SQL, such as MAP<STRING, DECIMAL(4, 2)>. */
void weir_type_print(weir_text *text, const weir_type *type);
/* The same for a message, cut if need be: printf("%s", WEIR_TYPE_TEXT(type)). */
const char *weir_type_text(const weir_type *type, char out[WEIR_TYPE_TEXT_SIZE]);
#define WEIR_TYPE_TEXT(type) weir_type_text(type, (char[WEIR_TYPE_TEXT_SIZE]){0})

static inline bool weir_kind_is_number(int32_t kind) {
    return kind >= WEIR_TYPE_INT && kind <= WEIR_TYPE_DOUBLE;
}
static inline bool weir_kind_is_time(int32_t kind) {
    return kind >= WEIR_TYPE_DATE && kind <= WEIR_TYPE_TIMESTAMP;
}
static inline bool weir_kind_is_variable(int32_t kind) {
    return kind >= WEIR_TYPE_STRING;
}
static inline bool weir_kind_is_nested(int32_t kind) {
    return kind >= WEIR_TYPE_ARRAY;
}

/* The bytes that a value of this kind takes in the fixed part of a row or an array. */
static inline uint32_t weir_place_size(int32_t kind) {
    static const uint8_t sizes[] = {0, 1, 4, 8, 16, 8, 4, 4, 8, 4, 4, 4, 4, 4};
    return sizes[kind];
}
#endif
