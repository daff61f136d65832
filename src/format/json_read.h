/* Reads a JSON value as a value of a given SQL type, nested ones included. json_column.h handles
 * plain strings and integers itself, and calls this for everything else. */
#ifndef WEIR_FORMAT_JSON_READ_H
#define WEIR_FORMAT_JSON_READ_H
#include "format/connect.h"
#include "format/seen_fields.h"
#include "format/value_read.h"

/* Any of these may be NULL. The last two are indexed by the numbers that type.h gives to the parts
 * of a type. */
typedef struct weir_json_context {
    const weir_conventions *conventions;
    const weir_logical_type *logical_types; /* from an attached schema */
    weir_seen_fields *seen_fields;
} weir_json_context;

/* The next value. `part` is the number of `type` in the type that the context is for. */
bool weir_json_read(weir_scan *scan, const weir_json_context *context, const weir_type *type,
                    size_t part, weir_value *out);
/* A whole text as one value. */
bool weir_json_read_text(weir_scratch *scratch, const weir_conventions *conventions,
                         const weir_type *type, weir_bytes text, weir_value *out);
#endif
