/* Reads a file to find the columns and SQL types that fit its rows, from which `weir init` writes a
 * CREATE statement. */
#ifndef WEIR_FILES_PROFILE_H
#define WEIR_FILES_PROFILE_H
#include "files/file.h"

enum { WEIR_PROFILE_ROWS = 1000000, WEIR_PROFILE_FIELDS = 2000 };

/* What the values of a column, a member or an array's items had in common. */
typedef struct weir_value_profile {
    const char *name;
    unsigned kinds;      /* a bit for each WEIR_TYPE_ that could hold every one of them */
    int64_t count;       /* of those that were not null */
    int64_t least, most; /* of integers and times */
    /* The most digits that a number had before its point, and after it. */
    int32_t whole_digits, scale;
    /* A value such as 1,234 is an integer only under one decimal mark, which `marks_needed`
     * collects. A value such as 1,234,567 proves a mark, which `marks_shown` collects. */
    unsigned marks_needed, marks_shown;
    /* Of the values that were examined, those that look like numbers or times; and the first value
     * that only a STRING can hold. */
    int64_t examined, typed;
    int64_t odd_line;
    weir_words odd_text;
    struct weir_value_profile *first; /* a STRUCT's members, or an ARRAY's items */
    struct weir_value_profile *next;
    struct weir_value_profile *parent, *last;
} weir_value_profile;

typedef struct weir_profile {
    weir_pool pool;
    weir_value_profile row;
    bool is_dump;
    size_t field_count;
    int64_t rows;
    int64_t bad_rows;
    char first_fault[600]; /* where the first row that is no row went wrong, and why */
    bool is_partial;       /* the file has more rows or fields than were looked at */
    bool first_is_key;     /* the first column is never null, and never repeats */
    bool has_keys;         /* of a dump */
} weir_profile;

/* The caller releases the pool, even after a failure. */
weir_status weir_profile_file(const weir_file *file, weir_profile *profile, weir_error **error);
/* The narrowest WEIR_TYPE_ that holds its values. */
int32_t weir_value_profile_kind(const weir_value_profile *seen);
#endif
