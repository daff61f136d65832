/* The rules by which input text becomes a value. They are the same in every format, on topics and
 * in files. Text that can be read in only one way is accepted, however it is spelt. Text that can
 * be read in two, such as 1,234 or 03/04/2026, is refused unless the conventions say which is
 * meant. No number is rounded to fit an integer or a DECIMAL. */
#ifndef WEIR_FORMAT_VALUE_READ_H
#define WEIR_FORMAT_VALUE_READ_H
#include "format/epoch.h"

/* How a source writes its values. Zero means that nothing is known. */
typedef struct weir_conventions {
    int decimal_mark; /* as in spelling.h */
    int date_order;
    weir_epoch epoch;
    bool is_unused; /* nothing reads the value, so any of its readings will do */
} weir_conventions;

/* Reads a value of a type that is not nested. Text that is not `loose` is a JSON number or word;
 * loose text may be spelt as people do, or be a word for null. `conventions` is NULL for text that
 * Weir wrote itself, in which a time is always a number of milliseconds or days. */
bool weir_value_read(weir_scratch *scratch, const weir_type *type, weir_bytes text, bool loose,
                     const weir_conventions *conventions, weir_value *out);
/* The part of it that takes a number in plain digits, with an optional point and exponent. */
bool weir_parse_number(const weir_type *type, weir_bytes text, weir_value *out);
#endif
