/* Pushes the records of a pipeline's Kafka topics into a driver, for `weir why`. It merges every
 * partition of every source by time, from the start of the log to where the log ended when the
 * replay was made. It joins no consumer group and writes nothing. */
#ifndef WEIR_CLI_WHY_REPLAY_H
#define WEIR_CLI_WHY_REPLAY_H
#include <weir/cluster.h>
#include <weir/driver.h>
#include <weir/sql.h>

typedef struct weir_replay weir_replay;

/* Borrows `sql` and `cluster`. Streams start at `from_ms` unless that is negative. */
weir_status weir_replay_new(const weir_sql *sql, weir_cluster *cluster, int64_t from_ms,
                            weir_replay **replay, weir_error **error);
void weir_replay_free(weir_replay *replay);

/* 0 for a topic that it does not read. */
int32_t weir_replay_partitions(const weir_replay *replay, const char *topic);
/* Each call feeds the same records. */
weir_status weir_replay_run(weir_replay *replay, weir_driver *driver, weir_error **error);
#endif
