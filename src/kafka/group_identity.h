/* Gets from librdkafka the member's id and generation, which the native writer must send with its
 * offsets.
 *
 * Before 2.8, librdkafka has no getter for the generation, and the bytes into which it serialises a
 * member's metadata have no documented layout. But it can make metadata from given values. So Weir
 * finds the place where the bytes of two known generations differ, takes the number there as a
 * guess, and has librdkafka serialise the guess. It is used only if that gives the very same bytes
 * as the member's own metadata. A wrong guess can therefore abort a commit, but never fence one
 * wrongly. This works on every release, so it is the only way that Weir has. */
#ifndef WEIR_KAFKA_GROUP_IDENTITY_H
#define WEIR_KAFKA_GROUP_IDENTITY_H
#include "kafka/protocol/requests.h"
#include "kafka/shared.h"

/* Whether it works with the librdkafka that is running. */
bool weir_group_identity_is_readable(void);
/* `identity` comes with its group, its instance id and the member id that `metadata` should have.
 * This sets its generation, or sets -1 if the metadata is of another member. */
void weir_group_identity_read(weir_group_identity *identity,
                              const rd_kafka_consumer_group_metadata_t *metadata);
#endif
