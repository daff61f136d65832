#include "files/lane.h"

enum { BATCH_BYTES = 256 << 10, RECORDS_PER_PAUSE = 4096 };

/* A record in the sorter is this, then any window's bounds, then key, value and headers. */
typedef struct stored {
    int64_t timestamp_ms;
    int64_t offset;
    int32_t partition;
    uint32_t key_size; /* plus one; 0 is null */
    uint32_t value_size;
    uint32_t headers_size : 28;
    uint32_t flags : 4;
} stored;

weir_status weir_lane_start(weir_lane *lane, weir_driver *driver, size_t sort_budget,
                            weir_error **error) {
    lane->source.driver = driver;
    lane->budget = sort_budget;
    lane->sorted = lane->taken = lane->last_order = 0;
    lane->at = lane->count = 0;
    lane->ended = false;
    lane->reader = weir_source_reader_new(&lane->source);
    return lane->reader ? WEIR_OK : weir_fail_memory(error);
}

void weir_lane_stop(weir_lane *lane) {
    weir_source_reader_free(lane->reader);
    weir_sorter_free(lane->sorter);
    weir_pool_release(&lane->pool);
    lane->reader = NULL;
    lane->sorter = NULL;
}

double weir_lane_progress(const weir_lane *lane) {
    double fetched = lane->reader ? (double)weir_source_reader_fetched(lane->reader) : 0;
    if (!lane->sorter || lane->sorted == 0) return fetched;
    return fetched * (1 + (double)lane->taken / (double)lane->sorted) / 2;
}

static size_t content_size(const weir_record *record) {
    return record->key.size + record->value.size + record->headers.size;
}

static uint8_t *move_part(weir_bytes *part, uint8_t *to) {
    if (!part->data) return to;
    part->data = memcpy(to, part->data, part->size);
    return to + part->size;
}

static void move_content(weir_record *record, uint8_t *to) {
    move_part(&record->headers, move_part(&record->value, move_part(&record->key, to)));
}

/* ---- Through the sorter ---- */

static uint32_t size_code(weir_bytes part) {
    return part.data ? (uint32_t)part.size + 1 : 0;
}

static weir_bytes part_at(const uint8_t **at, uint32_t code) {
    if (code == 0) return WEIR_NULL;
    weir_bytes part = {*at, code - 1};
    *at += part.size;
    return part;
}

static weir_status store(weir_lane *lane, weir_record *record, int64_t order, weir_error **error) {
    stored head = {record->timestamp_ms,     record->offset,
                   record->partition,        size_code(record->key),
                   size_code(record->value), size_code(record->headers) & 0xfffffff,
                   record->flags & 0xf};
    int64_t window[2] = {record->window_start_ms, record->window_end_ms};
    size_t window_size = record->flags & WEIR_RECORD_WINDOWED ? sizeof window : 0;
    uint8_t *item = NULL;
    WEIR_TRY(weir_sorter_add(lane->sorter, order, sizeof head + window_size + content_size(record),
                             &item, error));
    memcpy(item, &head, sizeof head);
    if (window_size) memcpy(item + sizeof head, window, sizeof window);
    move_content(record, item + sizeof head + window_size);
    return WEIR_OK;
}

static void restore(const weir_lane *lane, const uint8_t *item, weir_record *record) {
    stored head;
    int64_t window[2] = {0, 0};
    memcpy(&head, item, sizeof head);
    item += sizeof head;
    if (head.flags & WEIR_RECORD_WINDOWED) {
        memcpy(window, item, sizeof window);
        item += sizeof window;
    }
    *record = (weir_record){.struct_size = sizeof *record,
                            .timestamp_ms = head.timestamp_ms,
                            .window_start_ms = window[0],
                            .window_end_ms = window[1],
                            .topic = lane->source.relation->driver_topic,
                            .offset = head.offset,
                            .partition = head.partition,
                            .flags = head.flags};
    record->key = part_at(&item, head.key_size);
    record->value = part_at(&item, head.value_size);
    record->headers = part_at(&item, head.headers_size);
}

/* `record` is the first. */
static weir_status sort_all(weir_lane *lane, weir_record *record, int64_t *order,
                            weir_error **error) {
    lane->sorter = weir_sorter_new(lane->budget);
    if (!lane->sorter) return weir_fail_memory(error);
    while (record->topic) {
        WEIR_TRY(store(lane, record, *order, error));
        if (++lane->sorted % RECORDS_PER_PAUSE == 0)
            WEIR_TRY(lane->source.patience(lane->source.user, error));
        WEIR_TRY(weir_source_reader_next(lane->reader, record, order, error));
    }
    return WEIR_OK;
}

/* ---- Batches ---- */

static weir_status next(weir_lane *lane, weir_record *record, int64_t *order, weir_error **error) {
    if (!lane->sorter) {
        WEIR_TRY(weir_source_reader_next(lane->reader, record, order, error));
        if (lane->order == WEIR_LANE_AS_READ || !record->topic) return WEIR_OK;
        if (lane->order == WEIR_LANE_HOPEFUL && *order >= lane->last_order) {
            lane->last_order = *order;
            return WEIR_OK;
        }
        if (!weir_source_reader_is_timed(lane->reader) && lane->source.file_count == 1)
            return WEIR_OK;
        if (lane->order == WEIR_LANE_HOPEFUL) {
            lane->order = WEIR_LANE_SORTED;
            return WEIR_START_OVER;
        }
        WEIR_TRY(sort_all(lane, record, order, error));
    }
    weir_bytes item = {0};
    WEIR_TRY(weir_sorter_take(lane->sorter, order, &item, error));
    record->topic = NULL;
    if (item.data) restore(lane, item.data, record);
    lane->taken++;
    return WEIR_OK;
}

weir_status weir_lane_fill(weir_lane *lane, weir_error **error) {
    weir_pool_reset(&lane->pool);
    lane->at = lane->count = 0;
    for (size_t bytes = 0; !lane->ended && lane->count < WEIR_LANE_BATCH && bytes < BATCH_BYTES;) {
        weir_record *record = &lane->records[lane->count];
        weir_status status = next(lane, record, &lane->orders[lane->count], error);
        if (status == WEIR_UNAVAILABLE && lane->count > 0) break;
        if (status != WEIR_OK) return status;
        lane->ended = !record->topic;
        if (lane->ended) break;
        uint8_t *copy = weir_pool_alloc(&lane->pool, content_size(record));
        if (!copy) return weir_fail_memory(error);
        move_content(record, copy);
        bytes += content_size(record);
        lane->count++;
    }
    return WEIR_OK;
}
