#include "kafka/oauth.h"

#include "base/error.h"
#include "base/times.h"
#include "kafka/settings.h"
#include <stdio.h>
#include <stdlib.h>

enum {
    UNKNOWN_LIFE_MS = 75000, /* librdkafka asks again after four fifths of it */
    MOST_EXTENSIONS = 32
};

/* The caller holds the token's lock. */
static weir_status renew(weir_kafka_shared *shared, int64_t now_ms, weir_error **error) {
    const weir_app_options *options = shared->options;
    weir_buf fresh = {0};
    int64_t expires_ms = 0;
    weir_status status = options->on_token(options->token_user, &fresh, &expires_ms);
    if (status == WEIR_OK) status = fresh.status;
    if (!expires_ms) expires_ms = weir_clock_ms(CLOCK_REALTIME) + UNKNOWN_LIFE_MS;
    const char *flaw = NULL;
    if (status != WEIR_OK)
        flaw = status == WEIR_FAILED ? weir_buf_message(&fresh) : weir_status_name(status);
    else if (fresh.size == 0)
        flaw = "it is empty";
    else if (expires_ms <= now_ms)
        flaw = "it has expired already";
    else if (weir_buf_add_u8(&fresh, 0) != WEIR_OK)
        flaw = "out of memory";
    if (flaw) {
        weir_fail(error, WEIR_BROKER, "cannot get a token to log in to Kafka: %s", flaw);
        weir_buf_release(&fresh);
        return WEIR_BROKER;
    }
    weir_oauth_token *token = &shared->token;
    weir_buf_release(&token->text);
    token->text = fresh;
    token->expires_ms = expires_ms;
    token->renew_ms = now_ms + (expires_ms - now_ms) / 2;
    return WEIR_OK;
}

/* Splits "name=value,name=value" in place. librdkafka reads that setting only for its own tokens.
 */
static size_t split_extensions(char *text, const char **parts) {
    size_t count = 0;
    for (char *pair; count < 2 * (size_t)MOST_EXTENSIONS && (pair = strsep(&text, ","));) {
        if (!*pair) continue;
        parts[count++] = strsep(&pair, "=");
        parts[count++] = pair ? pair : "";
    }
    return count;
}

static weir_status hand_over(const weir_kafka_shared *shared, rd_kafka_t *rk, weir_error **error) {
    const char *given = weir_kafka_setting(shared, "sasl.oauthbearer.extensions");
    char *extensions = strdup(given ? given : "");
    if (!extensions) return weir_fail_memory(error);
    const char *parts[2 * MOST_EXTENSIONS];
    size_t count = split_extensions(extensions, parts);
    char why[WEIR_KAFKA_TEXT_SIZE];
    rd_kafka_resp_err_t code = rd_kafka_oauthbearer_set_token(
        rk, (const char *)shared->token.text.data, shared->token.expires_ms, "weir", parts, count,
        why, sizeof why);
    free(extensions);
    if (!code) return WEIR_OK;
    return weir_fail(error, WEIR_BROKER, "cannot use the token to log in to Kafka: %s", why);
}

bool weir_oauth_supply_token(weir_kafka_shared *shared, rd_kafka_t *rk,
                             char why[WEIR_KAFKA_TEXT_SIZE]) {
    weir_oauth_token *token = &shared->token;
    weir_error *error = NULL;
    pthread_mutex_lock(&token->lock);
    int64_t now_ms = weir_clock_ms(CLOCK_REALTIME);
    if (now_ms >= token->renew_ms) renew(shared, now_ms, &error);
    /* After a failure, the old token serves for as long as it lasts. */
    bool is_supplied = now_ms < token->expires_ms && hand_over(shared, rk, &error) == WEIR_OK;
    pthread_mutex_unlock(&token->lock);
    if (!is_supplied) rd_kafka_oauthbearer_set_token_failure(rk, "there is no token");
    bool is_fatal = !is_supplied && !shared->has_connected;
    if (is_fatal) {
        (void)snprintf(why, WEIR_KAFKA_TEXT_SIZE, "%s", weir_error_message(error));
    } else if (error) {
        weir_kafka_log(shared, WEIR_LOG_WARNING, "no token", "%s; Weir will ask again",
                       weir_error_message(error));
    }
    weir_error_free(error);
    return !is_fatal;
}
