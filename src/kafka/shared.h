/* What all the clients and librdkafka handles of one transport share: the program's options, a few
 * facts about the cluster, and the way in which they log and fail. Any thread may use it. */
#ifndef WEIR_KAFKA_SHARED_H
#define WEIR_KAFKA_SHARED_H
#include "base/buf.h"
#include "base/clocks.h"
#include "kafka/kafka.h"
#include <pthread.h>
#include <stdatomic.h>

/* Recent releases declare a function that returns a const int. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wignored-qualifiers"
#include <librdkafka/rdkafka.h>
#pragma GCC diagnostic pop

enum { WEIR_KAFKA_TEXT_SIZE = 768, WEIR_SETTING_NAME_SIZE = 128 };

/* The one setting that is Weir's own, and is kept from librdkafka. See choice.h. */
#define WEIR_CLIENT_SETTING "weir.client"

/* A member tells the others where it answers queries: its client.id is this and then its address.
 */
#define WEIR_ADDRESS_PREFIX "weir@"

/* The program's latest OAUTHBEARER token. */
typedef struct weir_oauth_token {
    pthread_mutex_t lock;
    weir_buf text; /* with its NUL */
    int64_t renew_ms;
    int64_t expires_ms;
} weir_oauth_token;

typedef struct weir_kafka_shared {
    const weir_app_options *options;
    atomic_bool has_connected; /* the cluster has answered once, so its address and login work */
    const char *_Atomic missing_api; /* a request of the native client that a broker lacks */
    atomic_bool has_announced_client;
    atomic_bool has_warned_of_zero_time;
    /* How often the broker has fenced this process's members lately, and since when. */
    atomic_int fenced_count;
    _Atomic int64_t first_fenced_ms;
    weir_oauth_token token;
} weir_kafka_shared;

/* Copies the name in "name=value", and returns the value, or NULL if there is no "=". */
const char *weir_kafka_split_setting(const char *setting, char name[WEIR_SETTING_NAME_SIZE]);
/* Whether the value of a setting with this name must never be shown. */
bool weir_kafka_is_secret(const char *name);
/* Overwrites the values of secret settings in `text`. All text from librdkafka goes through this.
 */
void weir_kafka_redact(const weir_kafka_shared *shared, char *text);
/* These two redact their message. The second is otherwise like weir_fail. */
void weir_kafka_log(const weir_kafka_shared *shared, int32_t level, const char *event,
                    const char *format, ...) __attribute__((format(printf, 4, 5)));
weir_status weir_kafka_fail(const weir_kafka_shared *shared, weir_error **error, weir_status status,
                            const char *format, ...) __attribute__((format(printf, 4, 5)));
/* Fails with a message that names the missing ACL. `resource` is a kind, such as "topic". */
weir_status weir_fail_acl(weir_error **error, const char *operations, const char *resource,
                          const char *name);
#endif
