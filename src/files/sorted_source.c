#include "files/sorted_source.h"

enum { BATCH_BYTES = 256 << 10, RECORDS_PER_PAUSE = 4096, NEAR_SORT_BYTES = 8 << 20 };

/* A record in a sorter is this, then any window's bounds, then key, value and headers. */
typedef struct packed_header {
    int64_t timestamp_ms;
    int64_t offset;
    int32_t partition;
    uint32_t key_size; /* plus one; 0 is null */
    uint32_t value_size;
    uint32_t headers_size : 28;
    uint32_t flags : 4;
} packed_header;

weir_status weir_sorted_source_start(weir_sorted_source *source, weir_driver *driver,
                                     size_t sort_budget, weir_error **error) {
    source->files.driver = driver;
    source->budget = sort_budget;
    source->sorted = source->taken = source->last_order = 0;
    source->at = source->count = 0;
    source->ended = source->has_read_all = false;
    source->reader = weir_source_reader_new(&source->files);
    return source->reader ? WEIR_OK : weir_fail_memory(error);
}

void weir_sorted_source_stop(weir_sorted_source *source) {
    weir_source_reader_free(source->reader);
    weir_near_sorter_free(source->near_sorter);
    weir_sorter_free(source->sorter);
    weir_pool_release(&source->pool);
    source->reader = NULL;
    source->near_sorter = NULL;
    source->sorter = NULL;
}

double weir_sorted_source_progress(const weir_sorted_source *source) {
    double fetched = source->reader ? (double)weir_source_reader_fetched(source->reader) : 0;
    if (!source->sorter || source->sorted == 0) return fetched;
    return fetched * (1 + (double)source->taken / (double)source->sorted) / 2;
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

/* ---- Packing records ---- */

static uint32_t size_code(weir_bytes part) {
    return part.data ? (uint32_t)part.size + 1 : 0;
}

static weir_bytes part_at(const uint8_t **at, uint32_t code) {
    if (code == 0) return WEIR_NULL;
    weir_bytes part = {*at, code - 1};
    *at += part.size;
    return part;
}

static size_t window_size(const weir_record *record) {
    return record->flags & WEIR_RECORD_WINDOWED ? 2 * sizeof(int64_t) : 0;
}

static size_t packed_size(const weir_record *record) {
    return sizeof(packed_header) + window_size(record) + content_size(record);
}

static void pack(weir_record *record, uint8_t *item) {
    packed_header head = {record->timestamp_ms,     record->offset,
                          record->partition,        size_code(record->key),
                          size_code(record->value), size_code(record->headers) & 0xfffffff,
                          record->flags & 0xf};
    int64_t window[2] = {record->window_start_ms, record->window_end_ms};
    memcpy(item, &head, sizeof head);
    if (window_size(record)) memcpy(item + sizeof head, window, sizeof window);
    move_content(record, item + sizeof head + window_size(record));
}

/* A NULL item gives the end of the records. */
static void unpack(const weir_sorted_source *source, const uint8_t *item, weir_record *record) {
    record->topic = NULL;
    if (!item) return;
    packed_header head;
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
                            .topic = source->files.relation->driver_topic,
                            .offset = head.offset,
                            .partition = head.partition,
                            .flags = head.flags};
    record->key = part_at(&item, head.key_size);
    record->value = part_at(&item, head.value_size);
    record->headers = part_at(&item, head.headers_size);
}

/* ---- Through the external sort ---- */

/* `record` is the first. */
static weir_status sort_all(weir_sorted_source *source, weir_record *record, int64_t *order,
                            weir_error **error) {
    source->sorter = weir_sorter_new(weir_driver_budget(source->files.driver), source->budget);
    if (!source->sorter) return weir_fail_memory(error);
    while (record->topic) {
        uint8_t *item = NULL;
        WEIR_TRY(weir_sorter_add(source->sorter, *order, packed_size(record), &item, error));
        pack(record, item);
        if (++source->sorted % RECORDS_PER_PAUSE == 0)
            WEIR_TRY(source->files.on_busy(source->files.user, error));
        WEIR_TRY(weir_source_reader_next(source->reader, record, order, error));
    }
    return WEIR_OK;
}

static weir_status take_sorted(weir_sorted_source *source, weir_record *record, int64_t *order,
                               weir_error **error) {
    weir_bytes item = {0};
    WEIR_TRY(weir_sorter_take(source->sorter, order, &item, error));
    unpack(source, item.data, record);
    source->taken++;
    return WEIR_OK;
}

/* ---- Through the near sorter ---- */

static weir_status add_near(weir_sorted_source *source, weir_record *record, int64_t order,
                            weir_error **error) {
    if (order < source->last_order) {
        source->sort = WEIR_SORT_ALWAYS;
        return WEIR_START_OVER;
    }
    uint8_t *item = weir_near_sorter_add(source->near_sorter, order, packed_size(record));
    if (!item) return weir_fail_memory(error);
    pack(record, item);
    return WEIR_OK;
}

static weir_status take_near(weir_sorted_source *source, weir_record *record, int64_t *order,
                             weir_error **error) {
    while (!source->has_read_all && !weir_near_sorter_is_full(source->near_sorter)) {
        WEIR_TRY(weir_source_reader_next(source->reader, record, order, error));
        source->has_read_all = !record->topic;
        if (record->topic) WEIR_TRY(add_near(source, record, *order, error));
    }
    unpack(source, weir_near_sorter_take(source->near_sorter, order), record);
    if (record->topic) source->last_order = *order;
    return WEIR_OK;
}

/* `record` is the first. */
static weir_status start_near(weir_sorted_source *source, weir_record *record, int64_t order,
                              weir_error **error) {
    source->near_sorter =
        weir_near_sorter_new(weir_driver_budget(source->files.driver),
                             source->budget < NEAR_SORT_BYTES ? source->budget : NEAR_SORT_BYTES);
    return source->near_sorter ? add_near(source, record, order, error) : weir_fail_memory(error);
}

/* ---- Batches ---- */

static weir_status next(weir_sorted_source *source, weir_record *record, int64_t *order,
                        weir_error **error) {
    if (!source->near_sorter && !source->sorter) {
        WEIR_TRY(weir_source_reader_next(source->reader, record, order, error));
        if (source->sort == WEIR_SORT_NEVER || !record->topic) return WEIR_OK;
        if (!weir_source_reader_is_timed(source->reader) && source->files.file_count == 1) {
            if (*order > source->last_order) source->last_order = *order;
            return WEIR_OK;
        }
        WEIR_TRY(source->sort == WEIR_SORT_ALWAYS ? sort_all(source, record, order, error)
                                                  : start_near(source, record, *order, error));
    }
    return source->sorter ? take_sorted(source, record, order, error)
                          : take_near(source, record, order, error);
}

weir_status weir_sorted_source_fill(weir_sorted_source *source, weir_error **error) {
    weir_pool_reset(&source->pool);
    if (source->near_sorter) weir_near_sorter_recycle(source->near_sorter);
    source->at = source->count = 0;
    for (size_t bytes = 0;
         !source->ended && source->count < WEIR_SOURCE_BATCH && bytes < BATCH_BYTES;) {
        weir_record *record = &source->records[source->count];
        weir_status status = next(source, record, &source->orders[source->count], error);
        if (status == WEIR_UNAVAILABLE && source->count > 0) break;
        if (status != WEIR_OK) return status;
        source->ended = !record->topic;
        if (source->ended) break;
        if (!source->near_sorter) { /* the others lend a record only until the next */
            uint8_t *copy = weir_pool_alloc(&source->pool, content_size(record));
            if (!copy) return weir_fail_memory(error);
            move_content(record, copy);
        }
        bytes += content_size(record);
        source->count++;
    }
    return WEIR_OK;
}
