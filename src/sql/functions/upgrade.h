/* Carries on from aggregates that release 0.1 stored, as version 1 of the state. Each is converted
 * when it is read, and stored in the new form when its group next changes. */
#ifndef WEIR_SQL_FUNCTIONS_UPGRADE_H
#define WEIR_SQL_FUNCTIONS_UPGRADE_H
#include "sql/functions/fold.h"

extern const weir_fold weir_distinct_fold;

/* Adds to `out` the present form of one call's part. False if it is damaged. */
bool weir_part_upgrade(const weir_expr *call, weir_bytes old, weir_text *out);

/* Release 0.1 did not keep the values of a COUNT_DISTINCT, so they cannot move to its set. What it
 * kept stays in the part, after the count. The first function below writes such a part, and the
 * others are for a part that has old values. */
bool weir_old_distinct_upgrade(weir_bytes old, weir_text *out);

/* How many values it stands for. */
int64_t weir_old_distinct_count(const weir_part *part);
/* True if it accounts for the value with this hash, which then stays out of the set. */
bool weir_old_distinct_takes(weir_part *part, uint64_t hash);
/* Adds what another session's part has. Either may have none. */
bool weir_old_distinct_merge(weir_part *part, weir_bytes other);
#endif
