/* Chooses which client reads and writes records for a process's workers, and logs the choice. It is
 * the native one unless the settings, a broker or the user rule that out. Both use the same
 * transactional ids and offsets, so a restart may switch. */
#ifndef WEIR_KAFKA_CHOICE_H
#define WEIR_KAFKA_CHOICE_H
#include "kafka/shared.h"

/* Fails if the user asks for a client that does not exist, or that cannot follow the settings. */
weir_status weir_choice_check(const weir_kafka_shared *shared, weir_error **error);
bool weir_choice_is_native(const weir_kafka_shared *shared);
/* Rules out the native client from now on, or fails if the user insists on it. `api` is static. */
weir_status weir_choice_note_missing_api(weir_kafka_shared *shared, const char *api,
                                         weir_error **error);
/* Logs the choice and its reason, unless that has been done since it last changed. */
void weir_choice_announce(weir_kafka_shared *shared);
#endif
