/* Reads the last records of a source, to see by which partitioner its producers place their keys.
 */
#ifndef WEIR_INSTANCE_SAMPLE_H
#define WEIR_INSTANCE_SAMPLE_H
#include "instance/catalog.h"

typedef struct weir_sampled_key {
    uint64_t hash;
    int32_t partition;
} weir_sampled_key;

typedef struct weir_sample {
    weir_sampled_key *keys;
    size_t key_count;
    size_t misfits[WEIR_PARTITIONER_ANY]; /* keys that each partitioner would have put elsewhere */
    int64_t offset_count;                 /* in all of the source's partitions */
} weir_sample;

/* Decodes the last records of some partitions of the source. With `of_past`, it takes the records
 * just before the group's offsets instead. The sample lives in the catalog's arena. */
weir_status weir_sample_source(weir_catalog *catalog, weir_transport *transport,
                               const weir_node *source, bool of_past, weir_sample *sample,
                               weir_error **error);
#endif
