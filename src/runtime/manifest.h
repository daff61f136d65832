/* The manifest: a topic with one record for each topic that an application relies on, written
 * when it first meets that topic. If two processes race, the first record of a name stands. */
#ifndef WEIR_RUNTIME_MANIFEST_H
#define WEIR_RUNTIME_MANIFEST_H
#include "runtime/transport.h"

#define WEIR_ANCHOR_SUFFIX "-weir.anchor-repartition"
#define WEIR_MANIFEST_SUFFIX "-weir.manifest-changelog"
#define WEIR_RECEIPTS_SUFFIX "-weir.seeds-changelog"

typedef struct weir_enrolment {
    const char *name;
    const char *topic_id; /* "" if the client that wrote it could not tell */
    uint64_t fingerprint;
    uint64_t stamp; /* random, so that a checkpoint from before a reset is not believed */
    int32_t kind;   /* WEIR_RESOURCE_ */
    int32_t partition_count;
} weir_enrolment;

typedef struct weir_manifest {
    weir_enrolment *items;
    size_t count;
} weir_manifest;

/* Reads the committed records of a topic that has one partition. */
weir_status weir_read_whole(weir_transport *transport, const char *topic, weir_messages_fn visit,
                            void *user, weir_error **error);

/* The result lives in `arena`. Like the transport's calls, both may give WEIR_UNAVAILABLE. */
weir_status weir_manifest_read(weir_transport *transport, const char *topic, weir_arena *arena,
                               weir_manifest *manifest, weir_error **error);
weir_status weir_manifest_add(weir_transport *transport, const char *topic,
                              const weir_manifest *additions, weir_error **error);

/* NULL if that topic is not enrolled. */
const weir_enrolment *weir_manifest_find(const weir_manifest *manifest, const char *name);
#endif
