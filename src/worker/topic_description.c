#include "worker/topic_description.h"

#include <stdlib.h>

enum { FRAMING_BYTES = 256 }; /* of a batch and its one record, which the broker's limit includes */

const char *weir_topic_setting(const weir_topic_description *topic, const char *name) {
    for (size_t i = 0; i < topic->setting_count; i++)
        if (strcmp(topic->settings[i].name, name) == 0) return topic->settings[i].value;
    return NULL;
}

int64_t weir_topic_number(const weir_topic_description *topic, const char *name, int64_t fallback) {
    const char *text = weir_topic_setting(topic, name);
    return text ? strtoll(text, NULL, 10) : fallback;
}

bool weir_topic_may_compact(const weir_topic_description *topic) {
    const char *policy = weir_topic_setting(topic, "cleanup.policy");
    return !policy || strstr(policy, "compact");
}

size_t weir_topic_message_bytes(const weir_topic_description *topic) {
    int64_t limit =
        weir_topic_number(topic, "max.message.bytes", WEIR_DEFAULT_MESSAGE_BYTES) - FRAMING_BYTES;
    return limit > 1 ? (size_t)limit : 1;
}
