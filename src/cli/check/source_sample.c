#include "cli/check/source_sample.h"

#include "files/wording.h"
#include "sql/rows.h"

#include <stdio.h>
#include <string.h>

enum { PER_TOPIC = 4000, LEAST_PER_END = 50 };

typedef struct sampler {
    weir_source_sample *sample;
    weir_sql_converter *converter;
    int64_t left;
    int64_t next;
} sampler;

static void note(weir_sample_faults *faults, const weir_record *record, const char *detail) {
    if (faults->count++) return;
    faults->partition = record->partition;
    faults->offset = record->offset;
    (void)snprintf(faults->detail, sizeof faults->detail, "%s", detail);
}

static void place(weir_source_sample *sample, const weir_record *record) {
    weir_bytes key = record->key;
    int32_t window = sample->source->window;
    size_t window_size = window == WEIR_WINDOW_NONE ? 0 : window == WEIR_WINDOW_SESSION ? 16 : 8;
    if (!key.data || key.size < window_size) return;
    key.size -= window_size;
    sample->keyed++;
    for (int32_t partitioner = 0; partitioner < WEIR_PARTITIONER_ANY; partitioner++)
        sample->fits[partitioner] +=
            weir_partition_of(partitioner, &key, sample->topic->partition_count) ==
            record->partition;
}

/* Only the JSON format opens Kafka Connect's envelope. Any other takes it for the key's text. */
static bool is_wrapped(const weir_source_sample *sample, weir_bytes key) {
    static const char start[] = "{\"schema\":";
    return key.size > strlen(start) && memcmp(key.data, start, strlen(start)) == 0 &&
           strcmp(sample->source->key_format, "KAFKA") == 0 && sample->step->is_keyed;
}

static weir_status inspect(void *user, const weir_record *record) {
    sampler *self = user;
    weir_source_sample *sample = self->sample;
    weir_record decoded = *record;
    const char *detail = "";
    sample->read++;
    place(sample, record);
    if (!record->key.data) note(&sample->keyless, record, "");
    if (is_wrapped(sample, record->key)) note(&sample->wrapped_keys, record, "");
    weir_status status = weir_sql_from_message(self->converter, &decoded);
    if (status == WEIR_FAILED) {
        bool is_time =
            weir_sql_converter_fault(self->converter, &detail) == WEIR_REASON_BAD_TIMESTAMP;
        note(is_time ? &sample->untimed : &sample->undecodable, record, detail);
    } else if (status != WEIR_OK) {
        return status;
    } else if (sample->source->time == WEIR_TIME_RECORD && decoded.timestamp_ms < 0) {
        note(&sample->untimed, record, "it has no timestamp");
    } else if (sample->source->time == WEIR_TIME_RECORD && record->value.data) {
        if (sample->earliest_ms < 0 || decoded.timestamp_ms < sample->earliest_ms)
            sample->earliest_ms = decoded.timestamp_ms;
        if (decoded.timestamp_ms > sample->latest_ms) sample->latest_ms = decoded.timestamp_ms;
    }
    if (--self->left > 0) return WEIR_OK;
    self->next = record->offset + 1;
    return WEIR_SKIP;
}

static weir_status read_ends(sampler *self, weir_cluster *cluster, int32_t partition,
                             weir_error **error) {
    const weir_topic_info *topic = self->sample->topic;
    int64_t per_end = PER_TOPIC / 2 / topic->partition_count + LEAST_PER_END;
    int64_t end = topic->high_offsets[partition];
    int64_t from = topic->low_offsets[partition];
    for (int ends = 0; ends < 2 && from < end; ends++) {
        self->left = per_end;
        self->next = end;
        weir_status status =
            weir_cluster_read(cluster, topic->name, partition, from, end, inspect, self, error);
        if (status != WEIR_SKIP) WEIR_TRY(status);
        from = self->next > end - per_end ? self->next : end - per_end;
    }
    return WEIR_OK;
}

weir_status weir_source_sample_take(weir_source_sample *sample, weir_cluster *cluster,
                                    weir_error **error) {
    weir_error *cause = NULL;
    sample->earliest_ms = sample->latest_ms = -1;
    weir_status status = weir_cluster_topic(cluster, sample->source->topic, &sample->topic, &cause);
    if (status != WEIR_OK && status != WEIR_NOT_FOUND)
        weir_error_set(error, status, NULL, weir_error_message(cause));
    weir_error_free(cause);
    if (status != WEIR_OK) return status == WEIR_NOT_FOUND ? WEIR_OK : status;
    sampler self = {.sample = sample, .converter = weir_sql_converter_new(sample->source)};
    if (!self.converter) return weir_fail_memory(error);
    for (int32_t i = 0; status == WEIR_OK && i < sample->topic->partition_count; i++)
        status = read_ends(&self, cluster, i, error);
    weir_sql_converter_free(self.converter);
    return status;
}
