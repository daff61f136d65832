#include "instance/sample.h"

#include "base/error.h"
#include "base/hash.h"
#include "operators/lifecycle.h"

enum { SAMPLED_PARTITIONS = 8, SAMPLED_OFFSETS = 256 };

typedef struct sampling {
    weir_catalog *catalog;
    weir_transport *transport;
    weir_step *step;
    weir_sample *sample;
    const char *origin;
    int32_t partition;
    int32_t partition_count;
} sampling;

static weir_status note_key(sampling *s, weir_bytes key) {
    weir_sample *sample = s->sample;
    weir_sampled_key *keys =
        weir_arena_grow(&s->catalog->arena, sample->keys, sample->key_count, sizeof *keys);
    if (!keys) return WEIR_NO_MEMORY;
    keys[sample->key_count++] = (weir_sampled_key){weir_hash(key, 0), s->partition};
    sample->keys = keys;
    for (int32_t partitioner = 0; partitioner < WEIR_PARTITIONER_ANY; partitioner++)
        sample->misfits[partitioner] +=
            weir_partition_of(partitioner, &key, s->partition_count) != s->partition;
    return WEIR_OK;
}

static weir_status note_keys(void *user, const weir_message *messages, size_t count) {
    sampling *s = user;
    for (size_t i = 0; i < count; i++) {
        weir_record raw = weir_record_of_message(&messages[i], s->origin, s->partition);
        weir_arrival arrival;
        WEIR_TRY(weir_source_decode(s->step, &raw, s->partition_count, &arrival));
        if (arrival.reason < 0 && arrival.record.key.data)
            WEIR_TRY(note_key(s, arrival.record.key));
    }
    return WEIR_OK;
}

static weir_status sample_topic(sampling *s, bool of_past, weir_error **error) {
    weir_transport *transport = s->transport;
    size_t count = (size_t)s->partition_count;
    weir_partition_offset *lows = weir_arena_alloc(&s->catalog->arena, 2 * count, sizeof *lows);
    if (!lows) return weir_fail_memory(error);
    weir_partition_offset *ends = lows + count;
    for (size_t p = 0; p < count; p++)
        lows[p] = ends[p] = (weir_partition_offset){s->origin, (int32_t)p, WEIR_NO_OFFSET};
    WEIR_TRY(transport->ops->list_offsets(transport, WEIR_LOW_WATERMARK, lows, count, error));
    WEIR_TRY(
        of_past ? transport->ops->committed_offsets(transport, s->catalog->application, ends, count,
                                                    error)
                : transport->ops->list_offsets(transport, WEIR_HIGH_WATERMARK, ends, count, error));
    for (size_t p = 0, sampled = 0; p < count; p++) {
        if (ends[p].offset <= lows[p].offset) continue;
        s->sample->offset_count += ends[p].offset - lows[p].offset;
        if (sampled++ >= SAMPLED_PARTITIONS) continue;
        s->partition = (int32_t)p;
        lows[p].offset = weir_max(lows[p].offset, ends[p].offset - SAMPLED_OFFSETS);
        WEIR_TRY(
            transport->ops->read_range(transport, &lows[p], ends[p].offset, note_keys, s, error));
    }
    return WEIR_OK;
}

static weir_status sample_topics(sampling *s, bool of_past, weir_error **error) {
    const weir_node *source = s->step->node;
    for (size_t i = 0; i < source->endpoint.topic_count; i++) {
        s->origin = source->endpoint.topics[i];
        s->partition_count = weir_layout_find(s->catalog->layout, s->origin)->partition_count;
        WEIR_TRY(sample_topic(s, of_past, error));
    }
    return WEIR_OK;
}

/* Keys are placed by their decoded bytes, so the source's step runs here, outside any task. */
weir_status weir_sample_source(weir_catalog *catalog, weir_transport *transport,
                               const weir_node *source, bool of_past, weir_sample *sample,
                               weir_error **error) {
    *sample = (weir_sample){0};
    weir_step *step = weir_arena_alloc(&catalog->arena, 1, source->op->size);
    if (!step) return weir_fail_memory(error);
    weir_task_context context = {.wall_ms = WEIR_END_OF_TIME};
    weir_step_init(step, source, &context);
    weir_status status = weir_step_open_user(step);
    if (status == WEIR_OK) {
        sampling s = {.catalog = catalog, .transport = transport, .step = step, .sample = sample};
        status = sample_topics(&s, of_past, error);
        weir_step_close_user(step);
    }
    weir_step_release(step);
    weir_error_copy(error, context.error);
    weir_error_free(context.error);
    return status == WEIR_NO_MEMORY ? weir_fail_memory(error) : status;
}
