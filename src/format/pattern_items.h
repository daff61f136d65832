/* The compiled form of a date pattern: a list of items, each a field, a literal byte, or the
 * bracket of an optional section. pattern.c makes it, and pattern_print.c and pattern_parse.c
 * follow it. */
#ifndef WEIR_FORMAT_PATTERN_ITEMS_H
#define WEIR_FORMAT_PATTERN_ITEMS_H
#include "format/pattern.h"

typedef struct weir_pattern_item {
    char letter; /* a pattern letter, '[' or ']'; 0 for `literal` */
    uint8_t literal;
    uint8_t count;       /* how often the letter is repeated */
    uint8_t least, most; /* digits, if it is a number; else 0 */
    uint32_t reserved;   /* digits that the numbers right after it need */
} weir_pattern_item;

struct weir_pattern {
    const char *text;
    weir_pattern_item *items;
    size_t count;
};

/* The English word of a item for a value, such as "Jan" for 1; null if there is no such value. */
weir_bytes weir_pattern_word(char letter, int count, int64_t value);

/* The zone names that people write. Each stands for its region, in winter and in summer alike. */
typedef struct weir_zone_name {
    const char *abbreviation, *words, *region;
} weir_zone_name;
extern const weir_zone_name weir_zone_names[]; /* it ends with NULLs */
#endif
