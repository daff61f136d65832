/* Prints and parses times by the patterns of Java's DateTimeFormatter, in English, such as
 * yyyy-MM-dd'T'HH:mm:ssX. SQL's date functions and TIMESTAMP_FORMAT take these patterns. */
#ifndef WEIR_FORMAT_PATTERN_H
#define WEIR_FORMAT_PATTERN_H
#include "format/zone.h"

typedef struct weir_pattern weir_pattern;

/* It lies in `pool`, and threads may share it. NULL on failure, with the cause in `scratch`. */
const weir_pattern *weir_pattern_compile(weir_pool *pool, weir_bytes text, weir_scratch *scratch);

/* True if it has a field of a date, or of a time of day. */
bool weir_pattern_has_date(const weir_pattern *pattern);
bool weir_pattern_has_time(const weir_pattern *pattern);

/* Adds the instant as it reads in `zone`; NULL is UTC. */
void weir_pattern_print(const weir_pattern *pattern, int64_t time_ms, const weir_zone *zone,
                        weir_text *out);
/* Fields that the pattern lacks are those of 1970-01-01T00:00. An offset or a zone in the text
 * outranks `zone`. */
bool weir_pattern_parse(const weir_pattern *pattern, weir_bytes text, const weir_zone *zone,
                        weir_scratch *scratch, int64_t *time_ms);
/* The same, as loosely as Java's SimpleDateFormat: a number has any width, a month's name is long
 * or short, and text after the pattern's end is ignored. */
bool weir_pattern_parse_loosely(const weir_pattern *pattern, weir_bytes text, weir_scratch *scratch,
                                int64_t *time_ms);
#endif
