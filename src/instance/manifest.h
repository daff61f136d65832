/* The manifest is a topic with one record for each topic that an application relies on. A record is
 * written when the application first meets that topic. Later starts compare it with what they find,
 * and so notice a topic that was recreated or a store whose definition has changed. If two
 * processes race, the first record of a name stands. A record of version 1 is replaced when a later
 * release first runs. */
#ifndef WEIR_INSTANCE_MANIFEST_H
#define WEIR_INSTANCE_MANIFEST_H
#include "worker/transport.h"

#define WEIR_ANCHOR_SUFFIX "-weir.anchor-repartition"
#define WEIR_MANIFEST_SUFFIX "-weir.manifest-changelog"
#define WEIR_RECEIPTS_SUFFIX "-weir.seeds-changelog"

enum { WEIR_NO_PARTITIONER = -1 };

typedef struct weir_manifest_record {
    const char *name;
    const char *topic_id; /* "" if the client that wrote it could not tell */
    uint64_t fingerprint;
    uint64_t stamp; /* random, so that a checkpoint from before a reset is not believed */
    int32_t kind;   /* WEIR_RESOURCE_ */
    int32_t partition_count;
    int32_t partitioner; /* of a store: the WEIR_PARTITIONER_ that places its keys, if one does */
    bool has_strays;     /* of a store: some input of its group was not placed that way */
    bool is_v1;
    /* A later record places it otherwise. Compaction would keep that one, so this is written again.
     */
    bool is_contested;
} weir_manifest_record;

typedef struct weir_manifest {
    weir_manifest_record *items;
    size_t count;
} weir_manifest;

/* Reads all committed records of one partition. */
weir_status weir_read_whole(weir_transport *transport, const char *topic, int32_t partition,
                            weir_messages_fn visit, void *user, weir_error **error);

/* The result lives in `arena`. Like the transport's calls, both may give WEIR_UNAVAILABLE. */
weir_status weir_manifest_read(weir_transport *transport, const char *topic, weir_arena *arena,
                               weir_manifest *manifest, weir_error **error);
weir_status weir_manifest_add(weir_transport *transport, const char *topic,
                              const weir_manifest *additions, weir_error **error);

/* NULL if that topic is not recorded. */
const weir_manifest_record *weir_manifest_find(const weir_manifest *manifest, const char *name);
#endif
