/* Finds the declared columns that no record has had. Each converter notes the fields that it meets,
 * and adds them to those of its source whenever there is a new one, which soon stops happening. */
#include "sql/run/wire.h"

#include <pthread.h>
#include <stdio.h>

struct weir_source_seen_fields {
    pthread_mutex_t lock;
    weir_seen_fields *key, *value;
};

weir_source_seen_fields *weir_source_seen_fields_new(weir_pool *pool, const weir_relation *source) {
    weir_source_seen_fields *shared = WEIR_POOL_NEW(pool, weir_source_seen_fields, 1);
    if (!shared) return NULL;
    *shared = (weir_source_seen_fields){PTHREAD_MUTEX_INITIALIZER,
                                        weir_seen_fields_new(pool, source->key.columns),
                                        weir_seen_fields_new(pool, source->value.columns)};
    return shared->key && shared->value ? shared : NULL;
}

void weir_share_seen_fields(weir_sql_converter *converter) {
    const weir_relation *r = converter->relation;
    const weir_seen_fields *key = weir_codec_seen_fields(converter->topic_key);
    const weir_seen_fields *value = weir_codec_seen_fields(converter->value_reader);
    size_t changes = (key ? key->changes : 0) + (value ? value->changes : 0);
    if (changes == converter->shared_changes) return;
    converter->shared_changes = changes;
    pthread_mutex_lock(&r->seen_fields->lock);
    if (key) weir_seen_fields_merge(r->seen_fields->key, key, r->key.columns);
    if (value) weir_seen_fields_merge(r->seen_fields->value, value, r->value.columns);
    pthread_mutex_unlock(&r->seen_fields->lock);
}

static void find_missing(const weir_sql_relation *source, bool once, weir_missing_fn report,
                         void *user) {
    const weir_relation *r = (const weir_relation *)source;
    if (!r->seen_fields) return;
    pthread_mutex_lock(&r->seen_fields->lock);
    weir_seen_fields_report(r->seen_fields->key, r->key.columns, once, report, user);
    weir_seen_fields_report(r->seen_fields->value, r->value.columns, once, report, user);
    pthread_mutex_unlock(&r->seen_fields->lock);
}

void weir_sql_missing_fields(const weir_sql_relation *source, weir_missing_fn report, void *user) {
    find_missing(source, false, report, user);
}

typedef struct review {
    const weir_sql_relation *source;
    weir_log_fn log;
    void *user;
} review;

static void warn(void *user, const char *name, const char *hint) {
    const review *self = user;
    char message[800];
    (void)snprintf(message, sizeof message,
                   "%s: no record of '%s' so far has the field %s, so it is always null.%s",
                   self->source->name, self->source->topic, name, hint);
    self->log(self->user, WEIR_LOG_WARNING, "missing field", message);
}

void weir_sql_review(const weir_sql *sql, weir_log_fn log, void *user) {
    review self = {.log = log, .user = user};
    for (size_t i = 0; log && sql && i < sql->source_count; i++) {
        self.source = &sql->sources[i]->info;
        find_missing(self.source, true, warn, &self);
    }
}
