/* Reads JSON as values of SQL types. */
#ifndef WEIR_FORMAT_JSON_READ_H
#define WEIR_FORMAT_JSON_READ_H
#include "format/json_scan.h"

/* The next value. */
bool weir_json_read(weir_scan *scan, const weir_type *type, weir_value *out);

/* How well a name matches a field. Of two members for one field, the better wins, or the later. */
typedef enum weir_match_quality {
    WEIR_MATCH_NONE,
    WEIR_MATCH_BY_CASE,
    WEIR_MATCH_EXACT
} weir_match_quality;

/* Sets `*index` to the field of `type` that takes a member's name. On a topic, only the name
 * itself and its upper case match; in a file, any case does. */
weir_match_quality weir_json_match(const weir_type *type, weir_bytes name, bool for_files,
                                   size_t *index);
#endif
