#include "cli/why/replay.h"

#include "files/wording.h"
#include "sql/rows.h"

#include <stdlib.h>

enum { ALL_CHUNKS_BYTES = 128 << 20, CHUNK_RECORDS = 20000 };

typedef struct timed_record {
    weir_record record;
    int64_t time_ms;
} timed_record;

/* One partition, read a chunk at a time. */
typedef struct cursor {
    const weir_sql_relation *source;
    weir_sql_converter *converter;
    int32_t partition;
    int64_t start, next, end;
    size_t chunk_bytes;
    weir_pool chunk;
    timed_record *records;
    size_t count, taken;
} cursor;

struct weir_replay {
    weir_cluster *cluster;
    cursor *cursors;
    size_t count;
};

int32_t weir_replay_partitions(const weir_replay *replay, const char *topic) {
    int32_t count = 0;
    for (size_t i = 0; i < replay->count; i++)
        count += strcmp(replay->cursors[i].source->topic, topic) == 0;
    return count;
}

static weir_status add_cursors(weir_replay *replay, const weir_sql_relation *source,
                               const weir_topic_info *info, int64_t from_ms, weir_error **error) {
    cursor *cursors =
        realloc(replay->cursors, (replay->count + (size_t)info->partition_count) * sizeof *cursors);
    if (!cursors) return weir_fail_memory(error);
    replay->cursors = cursors;
    for (int32_t partition = 0; partition < info->partition_count; partition++) {
        cursor *c = &cursors[replay->count++];
        *c = (cursor){source, weir_sql_converter_new(source), partition,
                      info->low_offsets[partition], .end = info->high_offsets[partition]};
        if (!c->converter) return weir_fail_memory(error);
        if (from_ms >= 0 && !source->is_table)
            WEIR_TRY(weir_cluster_offset_at(replay->cluster, source->topic, partition, from_ms,
                                            &c->start, error));
    }
    return WEIR_OK;
}

weir_status weir_replay_new(const weir_sql *sql, weir_cluster *cluster, int64_t from_ms,
                            weir_replay **replay, weir_error **error) {
    *replay = calloc(1, sizeof **replay);
    if (!*replay) return weir_fail_memory(error);
    (*replay)->cluster = cluster;
    const weir_sql_relation *source;
    for (size_t i = 0; (source = weir_sql_source(sql, i)) != NULL; i++) {
        if (weir_replay_partitions(*replay, source->topic)) continue;
        weir_topic_info *info = NULL;
        WEIR_TRY(weir_cluster_topic(cluster, source->topic, &info, error));
        weir_status status = add_cursors(*replay, source, info, from_ms, error);
        weir_topic_info_free(info);
        WEIR_TRY(status);
    }
    return WEIR_OK;
}

void weir_replay_free(weir_replay *replay) {
    if (!replay) return;
    for (size_t i = 0; i < replay->count; i++) {
        weir_sql_converter_free(replay->cursors[i].converter);
        weir_pool_release(&replay->cursors[i].chunk);
    }
    free(replay->cursors);
    free(replay);
}

static bool copy_bytes(cursor *c, weir_bytes *bytes, size_t *room) {
    if (!bytes->data) return true;
    *room -= bytes->size < *room ? bytes->size : *room;
    bytes->data = (const uint8_t *)weir_pool_text(&c->chunk, bytes->data, bytes->size);
    return bytes->data != NULL;
}

static weir_status keep_record(void *user, const weir_record *record) {
    cursor *c = user;
    timed_record *kept = &c->records[c->count++];
    weir_record decoded = *record;
    bool has_time =
        weir_sql_from_message(c->converter, &decoded) == WEIR_OK && !c->source->load_first;
    *kept = (timed_record){*record, has_time ? decoded.timestamp_ms : -1};
    kept->record.topic = c->source->topic;
    if (!copy_bytes(c, &kept->record.key, &c->chunk_bytes) ||
        !copy_bytes(c, &kept->record.value, &c->chunk_bytes) ||
        !copy_bytes(c, &kept->record.headers, &c->chunk_bytes))
        return WEIR_NO_MEMORY;
    if (c->count < CHUNK_RECORDS && c->chunk_bytes) return WEIR_OK;
    c->next = record->offset + 1;
    return WEIR_SKIP;
}

static weir_status refill(weir_replay *replay, cursor *c, weir_error **error) {
    if (c->taken < c->count || c->next >= c->end) return WEIR_OK;
    int64_t from = c->next;
    weir_pool_reset(&c->chunk);
    c->records = weir_pool_alloc(
        &c->chunk, (size_t)(c->end - from < CHUNK_RECORDS ? c->end - from : CHUNK_RECORDS) *
                       sizeof *c->records);
    if (!c->records) return weir_fail_memory(error);
    c->count = c->taken = 0;
    c->chunk_bytes = ALL_CHUNKS_BYTES / replay->count;
    c->next = c->end; /* unless the chunk fills first */
    weir_status status = weir_cluster_read(replay->cluster, c->source->topic, c->partition, from,
                                           c->end, keep_record, c, error);
    return status == WEIR_SKIP ? WEIR_OK : status;
}

static bool goes_before(const cursor *a, const cursor *b) {
    int64_t a_ms = a->records[a->taken].time_ms;
    int64_t b_ms = b->records[b->taken].time_ms;
    return a_ms != b_ms ? a_ms < b_ms : a->source->is_table && !b->source->is_table;
}

weir_status weir_replay_run(weir_replay *replay, weir_driver *driver, weir_error **error) {
    cursor *end = replay->cursors + replay->count;
    for (cursor *c = replay->cursors; c < end; c++) c->next = c->start;
    for (;;) {
        cursor *first = NULL;
        for (cursor *c = replay->cursors; c < end; c++) {
            WEIR_TRY(refill(replay, c, error));
            if (c->taken < c->count && (!first || goes_before(c, first))) first = c;
        }
        if (!first) return WEIR_OK;
        WEIR_TRY(weir_driver_push(driver, &first->records[first->taken++].record, 1, error));
    }
}
