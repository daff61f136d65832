/* Works out the settings of a librdkafka handle. They are applied in three layers, each over the
 * one before: Weir's defaults, the user's settings, and those that Weir's guarantees need. A user's
 * setting that contradicts the last layer is refused at the start, with the reason. */
#ifndef WEIR_KAFKA_SETTINGS_H
#define WEIR_KAFKA_SETTINGS_H
#include "kafka/shared.h"

/* What a handle is used for, which decides the settings that it gets. */
typedef enum weir_handle_kind {
    WEIR_HANDLE_ADMIN = 1, /* metadata, watermarks and admin requests; it sees open transactions */
    WEIR_HANDLE_GROUP_OFFSETS = 2, /* reads a group's committed offsets */
    WEIR_HANDLE_RANGE_READER = 4,  /* reads a range of offsets, outside any group */
    WEIR_HANDLE_MEMBER = 8,        /* a worker's group member, which fetches nothing */
    WEIR_HANDLE_CONSUMER = 16,     /* fetches a worker's inputs and changelogs */
    WEIR_HANDLE_PRODUCER = 32
} weir_handle_kind;

/* The settings of one handle that Weir computes, such as buffer sizes from the memory budget. */
typedef struct weir_tuning {
    struct {
        const char *name;
        char value[WEIR_ID_SIZE];
        bool is_required; /* otherwise it is a default, and the user's setting wins */
    } items[16];
    size_t count;
} weir_tuning;

/* Adds a setting. `name` is borrowed. */
void weir_tune(weir_tuning *tuning, bool is_required, const char *name, const char *format, ...)
    __attribute__((format(printf, 4, 5)));

/* Fails if the user's settings cannot work. It does not connect. */
weir_status weir_kafka_check_settings(const weir_kafka_shared *shared, weir_error **error);
/* Applies all the layers to `conf`. `tuning` may be NULL. */
weir_status weir_kafka_configure(const weir_kafka_shared *shared, weir_handle_kind kind,
                                 const weir_tuning *tuning, rd_kafka_conf_t *conf,
                                 weir_error **error);

/* The user's value for a setting, or NULL. */
const char *weir_kafka_setting(const weir_kafka_shared *shared, const char *name);
/* The same as a number, or else `otherwise`. */
int64_t weir_kafka_number(const weir_kafka_shared *shared, const char *name, int64_t otherwise);
/* The user's value for a setting that has two names, or NULL. */
const char *weir_kafka_either(const weir_kafka_shared *shared, const char *name, const char *alias);
/* Whether the user has turned off a setting that is true or false. */
bool weir_kafka_is_off(const weir_kafka_shared *shared, const char *name);
/* Whether it is one of the settings that the user cannot change. */
bool weir_kafka_is_fixed(const char *name);
/* How long a transaction or a delivery may take, unless the user says otherwise. */
int64_t weir_kafka_usual_timeout_ms(const weir_kafka_shared *shared);
/* The SASL mechanism and the brokers that the user named, or NULL. */
const char *weir_kafka_mechanism(const weir_kafka_shared *shared);
const char *weir_kafka_servers(const weir_kafka_shared *shared);
/* The value that a numeric setting has in `conf`. */
int64_t weir_conf_number(const rd_kafka_conf_t *conf, const char *name);
#endif
