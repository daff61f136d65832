#include "cli/brokers.h"

#include "cli/log.h"
#include "cli/script.h"
#include "cli/token.h"
#include "format/convert.h"
#include "format/spelling.h"

#include <stdio.h>

const weir_flag weir_broker_flags[] = {
    {"--brokers", "HOST:PORT", WEIR_FLAG_TEXT, offsetof(weir_broker_args, brokers),
     "Kafka's bootstrap servers, separated by commas"},
    {"--app", "ID", WEIR_FLAG_TEXT, offsetof(weir_broker_args, app),
     "the application's name; processes that share it share the work"},
    {"-X", "KEY=VALUE", WEIR_FLAG_PAIRS, offsetof(weir_broker_args, settings),
     "a librdkafka setting"},
    {"-F", "FILE", WEIR_FLAG_LIST, offsetof(weir_broker_args, setting_files),
     "a file of librdkafka settings, one KEY=VALUE a line"},
    {"--oauth-token-command", "COMMAND", WEIR_FLAG_TEXT, offsetof(weir_broker_args, token_command),
     "log in with OAUTHBEARER tokens that this shell command prints"},
    {"--oauth-token-file", "FILE", WEIR_FLAG_TEXT, offsetof(weir_broker_args, token_file),
     "the same from a file, which is read again as tokens expire"},
    {0}};

/* Adds a pointer to a copy of "key=value", without the spaces around either. */
static weir_status add_setting(weir_bytes line, size_t equals_at, weir_pool *pool, weir_buf *list) {
    weir_bytes key = weir_strip(weir_bytes_of(line.data, equals_at));
    weir_bytes value = weir_strip(weir_bytes_after(line, equals_at + 1));
    char *setting = weir_pool_alloc(pool, line.size + 1);
    if (!setting) return WEIR_NO_MEMORY;
    (void)snprintf(setting, line.size + 1, "%.*s=%.*s", (int)key.size, key.data, (int)value.size,
                   value.data);
    return weir_buf_append(list, (const void *)&setting, sizeof setting);
}

/* A line is never repeated in a message, since it may hold a secret. */
static weir_status add_file(const char *path, weir_buf *text, weir_pool *pool, weir_buf *list,
                            weir_error **error) {
    weir_buf_clear(text);
    WEIR_TRY(weir_read_text_file(path, text, error));
    const char *at = weir_buf_c_text(text);
    for (int number = 1; *at; number++) {
        weir_bytes line = weir_strip(weir_bytes_of(at, strcspn(at, "\r\n")));
        at += strcspn(at, "\r\n");
        at += *at == '\r';
        at += *at == '\n';
        if (line.size == 0 || *line.data == '#') continue;
        const uint8_t *equals = memchr(line.data, '=', line.size);
        if (!equals || equals == line.data)
            return weir_fail(error, WEIR_INVALID, "%s:%d: a setting is written KEY=VALUE.", path,
                             number);
        if (add_setting(line, (size_t)(equals - line.data), pool, list) != WEIR_OK)
            return weir_fail_memory(error);
    }
    return WEIR_OK;
}

static weir_status gather(const weir_broker_args *args, weir_pool *pool, weir_buf *text,
                          weir_buf *list, weir_app_options *options, weir_error **error) {
    for (size_t i = 0; i < args->setting_files.count; i++)
        WEIR_TRY(add_file(args->setting_files.items[i], text, pool, list, error));
    weir_buf_append(list, (const void *)args->settings.items,
                    args->settings.count * sizeof(char *));
    size_t size = weir_buf_size(list);
    const char **settings = WEIR_POOL_NEW(pool, const char *, size / sizeof(char *) + 1);
    if (!settings || weir_buf_status(list) != WEIR_OK) return weir_fail_memory(error);
    memcpy((void *)settings, weir_buf_data(list), size);
    options->settings = settings;
    return WEIR_OK;
}

weir_status weir_brokers_resolve(const weir_broker_args *args, weir_pool *pool,
                                 weir_app_options *options, weir_error **error) {
    *options = *WEIR_OPTIONS(app, .bootstrap_servers = args->brokers, .on_log = weir_log_event);
    if (args->token_command && args->token_file)
        return weir_fail(error, WEIR_INVALID,
                         "give --oauth-token-command or --oauth-token-file, not both.");
    if (args->token_command) options->on_token = weir_token_from_command;
    if (args->token_file) options->on_token = weir_token_from_file;
    options->token_user = (void *)(args->token_file ? args->token_file : args->token_command);
    weir_buf text = {0};
    weir_buf list = {0};
    weir_status status = gather(args, pool, &text, &list, options, error);
    weir_buf_release(&text);
    weir_buf_release(&list);
    return status;
}

weir_status weir_read_start(const char *text, weir_app_options *options, weir_error **error) {
    weir_bytes word = weir_bytes_text(text);
    weir_moment moment;
    options->from = WEIR_FROM_TIME;
    options->from_time_ms = -1;
    if (weir_is_word(word, "earliest") || weir_is_word(word, "latest")) {
        options->from = weir_is_word(word, "latest") ? WEIR_FROM_LATEST : WEIR_FROM_EARLIEST;
    } else if (weir_starts_with(word, "group:") && text[strlen("group:")]) {
        options->from = WEIR_FROM_GROUP;
        options->from_group = text + strlen("group:");
    } else if (weir_spell_moment(word, 0, &moment)) {
        options->from_time_ms = weir_moment_ms(&moment);
    } else if (!weir_parse_integer(word, &options->from_time_ms)) {
        options->from_time_ms = -1;
    }
    if (options->from != WEIR_FROM_TIME) options->from_time_ms = 0;
    if (options->from_time_ms >= 0) return WEIR_OK;
    return weir_fail(error, WEIR_INVALID,
                     "--from takes earliest, latest, group:ID, or a time such as "
                     "2026-03-04T10:00:00Z or 1772618400000, not '%s'.",
                     text);
}
