/* Matches the name of a field in the data to a declared column. An exact match is best, but any
 * letter case will do, because SQL upper-cases the names that a script does not quote. */
#ifndef WEIR_FORMAT_NAMES_H
#define WEIR_FORMAT_NAMES_H
#include "format/value.h"

/* Whether they differ at most in the case of their letters, in any script. */
bool weir_names_alike(weir_bytes a, weir_bytes b);
/* Names that are alike have the same hash. */
uint32_t weir_name_hash(weir_bytes name);

/* How well a name matches a field. Of two members for one field, the better wins, or the later. */
typedef enum weir_match_quality {
    WEIR_MATCH_NONE,
    WEIR_MATCH_BY_CASE,
    WEIR_MATCH_EXACT
} weir_match_quality;

/* Sets `*index` to the field of the STRUCT `type` that takes this name. Its cost does not depend on
 * the number of fields. */
weir_match_quality weir_type_match(const weir_type *type, weir_bytes name, size_t *index);
/* Builds the table that weir_type_match looks in. False when out of memory. */
bool weir_type_index_names(weir_pool *pool, weir_type *type);
#endif
