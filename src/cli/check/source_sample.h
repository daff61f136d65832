/* Reads the first and last records of each partition of a source, and counts what `weir check`
 * needs to know: which records cannot be decoded, what times they have, and which partitioner
 * placed their keys. */
#ifndef WEIR_CLI_CHECK_SOURCE_SAMPLE_H
#define WEIR_CLI_CHECK_SOURCE_SAMPLE_H
#include <weir/cluster.h>
#include <weir/sql.h>

/* Records with one kind of fault, and the first of them. */
typedef struct weir_sample_faults {
    int64_t count;
    int32_t partition;
    int64_t offset;
    char detail[300];
} weir_sample_faults;

typedef struct weir_source_sample {
    const weir_sql_relation *source;
    const weir_step_info *step;
    weir_topic_info *topic; /* NULL if it does not exist */
    int64_t read;
    int64_t keyed;
    int64_t fits[WEIR_PARTITIONER_ANY]; /* keys that are where each partitioner puts them */
    int64_t earliest_ms, latest_ms;     /* -1 if no record had a time */
    weir_sample_faults undecodable, untimed, keyless, wrapped_keys;
} weir_source_sample;

/* Fills in all but `source` and `step`. The caller frees `topic`. */
weir_status weir_source_sample_take(weir_source_sample *sample, weir_cluster *cluster,
                                    weir_error **error);
#endif
