/* Reads the JSON that Kafka Connect and Debezium write. By default, Connect's converter wraps each
 * key and value in an envelope, {"schema": ..., "payload": ...}. The JSON codec must read that
 * schema, because nothing else tells the scale of a decimal or the unit of a time. */
#ifndef WEIR_FORMAT_CONNECT_H
#define WEIR_FORMAT_CONNECT_H
#include "format/epoch.h"
#include "format/json_scan.h"

/* What a schema says of one value. */
typedef struct weir_logical_type {
    int32_t kind;    /* WEIR_TYPE_DECIMAL, DATE, TIME or TIMESTAMP; else NULL */
    int32_t scale;   /* of a DECIMAL, unless each value carries its own */
    weir_epoch unit; /* of a TIME or a TIMESTAMP */
} weir_logical_type;

/* `schema` may be NULL. */
weir_logical_type weir_connect_logical_type(const weir_json *schema);
/* The schema of an object's member, or of an array's items; NULL if there is none. */
const weir_json *weir_connect_member_schema(const weir_json *schema, weir_bytes name);
/* The payload of an envelope; NULL if `json` is none. */
const weir_json *weir_connect_payload(const weir_json *json);

/* Writes the digits of a decimal whose unscaled value is in base64. They lie in `scratch`. */
bool weir_connect_decimal(weir_scratch *scratch, weir_bytes base64, int32_t scale, weir_bytes *out);
/* Whether it is Debezium's {"scale": 2, "value": "BNI="}, whose parts it then gives. */
bool weir_connect_is_scaled(const weir_json *json, weir_bytes *base64, int32_t *scale);
/* Converts a time's number for a column of `kind`. False if they do not go together. */
bool weir_connect_time(weir_logical_type logical, int64_t number, int32_t kind, int64_t *out);

/* Unwraps the envelopes of one codec. A producer repeats the same schema in every record, so this
 * caches what it learnt from the last one. Start it as {.type = ..., .part = ...}, and release its
 * pool at the end. */
typedef struct weir_envelopes {
    const weir_type *type; /* that the payload is read as */
    size_t part;           /* its number among the parts of the codec's columns */
    weir_pool pool;
    weir_bytes schema;
    bool unwraps;
    weir_logical_type *logical_types; /* for each part of the codec's columns */
} weir_envelopes;

/* A quick test, which is false for nearly every object that is not an envelope. The scanner is at
 * an opening brace. */
static inline bool weir_may_be_envelope(const weir_scan *scan) {
    weir_scan inside = {.at = scan->at + 1, .end = scan->end};
    weir_scan_peek(&inside);
    return inside.end - inside.at > 9 &&
           (!memcmp(inside.at, "\"schema\"", 8) || !memcmp(inside.at, "\"payload\"", 9));
}

/* If the rest of the text is an envelope, it narrows the scanner to the payload and sets
 * `*logical_types`. It is false only when out of memory. */
bool weir_envelopes_open(weir_envelopes *envelopes, weir_scan *scan,
                         const weir_logical_type **logical_types);
#endif
