#include "kafka/shared.h"

#include "base/error.h"
#include <stdio.h>

enum { MESSAGE_SIZE = 2048 };

const char *weir_kafka_split_setting(const char *setting, char name[WEIR_SETTING_NAME_SIZE]) {
    size_t length = strcspn(setting, "=");
    (void)snprintf(name, WEIR_SETTING_NAME_SIZE, "%.*s", (int)length, setting);
    return setting[length] ? setting + length + 1 : NULL;
}

bool weir_kafka_is_secret(const char *name) {
    static const char *const signs[] = {"password", "passphrase", "secret",
                                        "key.pem",  "jaas",       "oauthbearer.config"};
    for (size_t i = 0; i < WEIR_COUNT(signs); i++)
        if (strstr(name, signs[i])) return true;
    return false;
}

void weir_kafka_redact(const weir_kafka_shared *shared, char *text) {
    for (const char *const *given = shared->options->settings; given && *given; given++) {
        char name[WEIR_SETTING_NAME_SIZE];
        const char *value = weir_kafka_split_setting(*given, name);
        if (!value || !*value || !weir_kafka_is_secret(name)) continue;
        size_t length = strlen(value);
        for (char *at = strstr(text, value); at; at = strstr(at + length, value))
            memset(at, '*', length);
    }
}

void weir_kafka_log(const weir_kafka_shared *shared, int32_t level, const char *event,
                    const char *format, ...) {
    const weir_app_options *options = shared->options;
    if (!options->on_log) return;
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_kafka_redact(shared, message);
    options->on_log(options->user, level, event, message);
}

weir_status weir_kafka_fail(const weir_kafka_shared *shared, weir_error **error, weir_status status,
                            const char *format, ...) {
    char message[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    weir_kafka_redact(shared, message);
    return weir_error_set(error, status, NULL, message);
}

weir_status weir_fail_acl(weir_error **error, const char *operations, const char *resource,
                          const char *name) {
    return weir_fail(error, WEIR_BROKER,
                     "Kafka denied access to %s '%s'; add an ACL that allows %s on it (`weir "
                     "explain --app` lists all that are needed)",
                     resource, name, operations);
}
