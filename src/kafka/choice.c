#include "kafka/choice.h"

#include "base/error.h"
#include "kafka/group_identity.h"
#include "kafka/native/config.h"
#include "kafka/settings.h"
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_SOUND_VERSION = 0x020b01ff, REASON_SIZE = 256 };

#define CLIENT_VARIABLE "WEIR_KAFKA_CLIENT"

static const char *wish_of(const weir_kafka_shared *shared) {
    const char *wish = weir_kafka_setting(shared, WEIR_CLIENT_SETTING);
    if (!wish) wish = secure_getenv(CLIENT_VARIABLE);
    return wish && *wish ? wish : "auto";
}

static const char *source_of_wish(const weir_kafka_shared *shared) {
    return weir_kafka_setting(shared, WEIR_CLIENT_SETTING) ? WEIR_CLIENT_SETTING : CLIENT_VARIABLE;
}

/* Writes why not, if it returns false. */
static bool can_be_native(const weir_kafka_shared *shared, char why[REASON_SIZE]) {
    const char *missing_api = shared->missing_api;
    if (strcmp(wish_of(shared), "librdkafka") == 0)
        (void)snprintf(why, REASON_SIZE, "%s asks for it", source_of_wish(shared));
    else if (missing_api)
        (void)snprintf(why, REASON_SIZE,
                       "a broker lacks the version of %s that the native client needs",
                       missing_api);
    else if (!weir_group_identity_is_readable())
        (void)snprintf(why, REASON_SIZE, "this librdkafka does not tell the group's generation");
    else
        return weir_native_fits_settings(shared, why, REASON_SIZE);
    return false;
}

weir_status weir_choice_check(const weir_kafka_shared *shared, weir_error **error) {
    const char *wish = wish_of(shared);
    char why[REASON_SIZE];
    if (strcmp(wish, "auto") == 0 || strcmp(wish, "librdkafka") == 0) return WEIR_OK;
    if (strcmp(wish, "native") != 0)
        return weir_fail(error, WEIR_INVALID, "%s must be auto, native or librdkafka",
                         source_of_wish(shared));
    if (can_be_native(shared, why)) return WEIR_OK;
    return weir_fail(error, shared->missing_api ? WEIR_BROKER : WEIR_INVALID,
                     "%s is native, but %s; set it to auto", source_of_wish(shared), why);
}

bool weir_choice_is_native(const weir_kafka_shared *shared) {
    char why[REASON_SIZE];
    return can_be_native(shared, why);
}

weir_status weir_choice_note_missing_api(weir_kafka_shared *shared, const char *api,
                                         weir_error **error) {
    if (!atomic_exchange(&shared->missing_api, api)) shared->has_announced_client = false;
    return weir_choice_check(shared, error);
}

void weir_choice_announce(weir_kafka_shared *shared) {
    char why[REASON_SIZE];
    if (atomic_exchange(&shared->has_announced_client, true)) return;
    if (can_be_native(shared, why)) {
        weir_kafka_log(shared, WEIR_LOG_INFO, "kafka client",
                       "the native client reads and writes records, since the settings and the "
                       "brokers allow it; librdkafka %s runs the group",
                       rd_kafka_version_str());
        return;
    }
    weir_kafka_log(shared, WEIR_LOG_INFO, "kafka client",
                   "librdkafka %s reads and writes records, which takes more CPU, because %s",
                   rd_kafka_version_str(), why);
    if (rd_kafka_version() < FIRST_SOUND_VERSION)
        weir_kafka_log(shared, WEIR_LOG_WARNING, "old librdkafka",
                       "librdkafka %s is slower and has known faults; use 2.11.1 or later in "
                       "production",
                       rd_kafka_version_str());
}
