/* Parses any JSON text into a tree, and prints trees and SQL values as JSON. Numbers keep their
 * spelling, and members their order. Records do not go through a tree, which would be slow:
 * json_row.h reads them straight into columns. */
#ifndef WEIR_FORMAT_JSON_H
#define WEIR_FORMAT_JSON_H
#include "format/value.h"

enum { WEIR_JSON_DEPTH_LIMIT = 200 };

typedef enum weir_json_kind {
    WEIR_JSON_NULL,
    WEIR_JSON_FALSE,
    WEIR_JSON_TRUE,
    WEIR_JSON_NUMBER,
    WEIR_JSON_STRING,
    WEIR_JSON_ARRAY,
    WEIR_JSON_OBJECT
} weir_json_kind;

typedef struct weir_json {
    weir_json_kind kind;
    weir_bytes source; /* the value as written */
    weir_bytes text;   /* a string's content, unescaped; otherwise as `source` */
    weir_bytes name;   /* of an object's member */
    size_t count;      /* of items or members */
    const struct weir_json *first, *next;
} weir_json;

/* The tree lies in `scratch` and points into `text`. NULL on failure; then `*failed_at`, unless it
 * is NULL, is the place in bytes from 0. */
const weir_json *weir_json_parse(weir_scratch *scratch, weir_bytes text, size_t *failed_at);
/* The same, except that a string may hold bytes that are not UTF-8, as in kcat's dumps. */
const weir_json *weir_json_parse_binary(weir_scratch *scratch, weir_bytes text, size_t *failed_at);
/* The same as the first, but whatever follows the first value is ignored. */
const weir_json *weir_json_parse_first(weir_scratch *scratch, weir_bytes text);
/* The last member of this name; NULL if there is none, or if `object` is NULL or no object. */
const weir_json *weir_json_get(const weir_json *object, const char *name);

/* Adds the tree without spaces. */
void weir_json_print(weir_text *out, const weir_json *json);
/* Adds a quoted string. A byte that is not UTF-8 becomes U+FFFD. */
void weir_json_print_string(weir_text *out, weir_bytes string);
/* Adds a SQL value. JSON names are strings, so a MAP's keys of another type are written as
 * weir_value_print writes them. */
void weir_json_print_value(weir_text *out, const weir_type *type, const weir_value *value,
                           weir_time_style times);

/* Adds a value that is not null as plain text, as a CSV cell holds it: times in ISO 8601 (a
 * TIMESTAMP ends in Z), BYTES in base64, and nested values as JSON. */
void weir_value_print(weir_text *out, const weir_type *type, const weir_value *value);
/* Reads what that prints, and epoch numbers for times. On failure the message quotes the text. */
bool weir_value_parse(weir_scratch *scratch, const weir_type *type, weir_bytes text,
                      weir_value *out);
#endif
