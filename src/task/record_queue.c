#include "task/record_queue.h"

#include "base/times.h"
#include "operators/hop.h"
#include "task/source_entry.h"
#include <assert.h>

enum { SWAPPED = -1 }; /* in place of a spilled frame's number */

void weir_queue_init(weir_record_queue *queue, weir_queue_memory *memory, weir_step *step,
                     bool is_hop) {
    *queue = (weir_record_queue){.is_hop = is_hop,
                                 .feeds_table = step->node->derived.feeds_table,
                                 .position_ms = WEIR_NO_TIME,
                                 .queued_ms = INT64_MIN,
                                 .frontier = WEIR_UNKNOWN_FRONTIER,
                                 .taken_ms = INT64_MIN,
                                 .latest_ms = WEIR_NO_TIME,
                                 .confirmation = WEIR_UNCONFIRMED,
                                 .step = step,
                                 .memory = memory,
                                 .id = memory->queue_count++,
                                 .bytes = weir_buf_on(step->context->heap)};
}

void weir_queue_release(weir_record_queue *queue) {
    weir_buf_release(&queue->bytes);
}

static void read_source_entry(weir_record_queue *queue, weir_reader *reader) {
    weir_arrival *arrival = &queue->head;
    bool is_loaded_first = weir_source_entry_read(reader, arrival);
    queue->position_ms = weir_arrival_position(arrival, is_loaded_first);
    /* A record from the future would keep those behind it from their turn, so it goes at once. */
    if (queue->position_ms > queue->frame.seen_ms && arrival->record.offset < queue->present_below)
        queue->position_ms = 0;
}

static weir_reader reader_from(const weir_record_queue *queue, size_t at) {
    return (weir_reader){queue->bytes.own + at, queue->frame_end - at, false};
}

static weir_status read_head(weir_record_queue *queue) {
    weir_reader reader = reader_from(queue, queue->head_at);
    weir_arrival *head = &queue->head;
    if (weir_is_hop_exit(queue->step->node)) {
        WEIR_TRY(weir_block_read_entry(&reader, queue->memory->origins, &head->record,
                                       &queue->position_ms, &queue->clock_ms));
        weir_queue_discount_future(queue, &queue->position_ms);
    } else {
        read_source_entry(queue, &reader);
    }
    queue->head_end = queue->frame_end - reader.left;
    return WEIR_OK;
}

/* Has state prefetched for the next few records of the head's frame. A damaged entry is left for
 * read_head to report. */
static void prefetch_ahead(weir_record_queue *queue) {
    size_t after_head = queue->frame_end - queue->head_end;
    if (queue->unprefetched_bytes >= after_head) {
        queue->unprefetched_bytes = after_head;
        queue->prefetched_count = 0;
    } else if (queue->prefetched_count) {
        queue->prefetched_count--;
    }
    weir_reader reader = reader_from(queue, queue->frame_end - queue->unprefetched_bytes);
    bool is_hop = weir_is_hop_exit(queue->step->node);
    for (; reader.left && queue->prefetched_count < WEIR_PREFETCH_DISTANCE;
         queue->prefetched_count++) {
        weir_record next;
        int64_t unused_ms[2];
        if (!is_hop)
            next.key = weir_source_entry_skip(&reader);
        else if (weir_block_read_entry(&reader, queue->memory->origins, &next, &unused_ms[0],
                                       &unused_ms[1]) != WEIR_OK)
            return;
        weir_prefetch(&queue->prefetcher, queue->memory->pool, next.key);
        queue->unprefetched_bytes = reader.left;
    }
}

static void consume(weir_record_queue *queue, size_t end) {
    queue->memory->held_bytes -= end - queue->head_at;
    queue->head_at = end;
}

static weir_status append(weir_record_queue *queue, weir_bytes head, weir_bytes tail) {
    weir_buf *bytes = &queue->bytes;
    if (queue->head_at > bytes->size / 2) {
        memmove(bytes->own, bytes->own + queue->head_at, bytes->size - queue->head_at);
        bytes->size -= queue->head_at;
        if (queue->in_frame) queue->frame_end -= queue->head_at;
        queue->head_at = 0;
    }
    weir_buf_add(bytes, head);
    WEIR_TRY(weir_buf_add(bytes, tail));
    queue->memory->held_bytes += head.size + tail.size;
    return WEIR_OK;
}

static weir_bytes spill_key(const weir_record_queue *queue, int64_t number, uint8_t key[16]) {
    weir_put_i64(key, queue->id);
    weir_put_i64(key + 8, number);
    return weir_bytes_of(key, 16);
}

static weir_status spill(weir_record_queue *queue, int64_t number, weir_bytes frame,
                         weir_bytes body) {
    static const weir_state_spec spec = {"weir.queue", {{.scratch = true}}, 1};
    weir_queue_memory *memory = queue->memory;
    uint8_t key[16];
    if (!memory->spill)
        WEIR_TRY(weir_state_open(memory->pool, &spec, memory->partition, &memory->spill));
    return weir_kv_put(weir_state_part(memory->spill, 0), spill_key(queue, number, key), frame,
                       body);
}

static weir_status unspill(weir_record_queue *queue, int64_t number) {
    weir_kv *part = weir_state_part(queue->memory->spill, 0);
    uint8_t room[16];
    weir_bytes key = spill_key(queue, number, room);
    weir_bytes frame;
    WEIR_TRY(weir_kv_get(part, key, &frame));
    if (frame.size < (number == SWAPPED ? queue->swapped_bytes : sizeof(weir_frame)))
        return WEIR_CORRUPT;
    WEIR_TRY(append(queue, frame, WEIR_NULL));
    return weir_kv_delete(part, key);
}

/* A commit may have fallen inside this block, so some of its records may be taken already. */
static weir_status enter_frame(weir_record_queue *queue) {
    memcpy(&queue->frame, queue->bytes.own + queue->head_at, sizeof queue->frame);
    consume(queue, queue->head_at + sizeof queue->frame);
    queue->frame_end = queue->head_at + queue->frame.size;
    queue->in_frame = true;
    queue->unprefetched_bytes = queue->frame.size;
    if (!queue->is_hop) return WEIR_OK;
    if (queue->offset != queue->frame.offset) queue->index = 0;
    queue->offset = queue->frame.offset;
    for (int64_t taken = 0; taken < queue->index && queue->head_at < queue->frame_end; taken++) {
        WEIR_TRY(read_head(queue));
        consume(queue, queue->head_end);
    }
    return WEIR_OK;
}

static void leave_frame(weir_record_queue *queue) {
    queue->in_frame = false;
    if (!queue->is_hop) return;
    queue->offset++;
    queue->index = 0;
}

/* Between frames. A hop has a queue for each sender, and each in turn may have held the slot's
 * whole share, so their spare room must together stay within it. */
static weir_status shed_room(weir_record_queue *queue) {
    const weir_queue_memory *memory = queue->memory;
    int64_t share = (int64_t)memory->limit_bytes / memory->queue_count;
    size_t kept = (size_t)weir_min(queue->is_hop ? share : INT64_MAX, (int64_t)memory->spare_bytes);
    size_t left = queue->bytes.size - queue->head_at;
    if (queue->bytes.capacity <= kept || queue->bytes.capacity / 4 <= left) return WEIR_OK;
    weir_buf smaller = weir_buf_on(queue->bytes.heap);
    if (left)
        WEIR_TRY(weir_buf_add(&smaller, weir_bytes_of(queue->bytes.own + queue->head_at, left)));
    weir_buf_release(&queue->bytes);
    queue->bytes = smaller;
    queue->head_at = 0;
    return WEIR_OK;
}

static weir_status find_head(weir_record_queue *queue) {
    queue->has_head = false;
    while (!queue->in_frame || queue->head_at == queue->frame_end) {
        if (queue->in_frame) leave_frame(queue);
        WEIR_TRY(shed_room(queue));
        if (queue->head_at == queue->bytes.size) {
            weir_buf_reset(&queue->bytes);
            queue->head_at = 0;
            if (queue->spill_first == queue->spill_next) return WEIR_OK;
            WEIR_TRY(unspill(queue, queue->spill_first++));
        }
        WEIR_TRY(enter_frame(queue));
    }
    WEIR_TRY(read_head(queue));
    queue->has_head = true;
    return WEIR_OK;
}

weir_status weir_queue_push(weir_record_queue *queue, weir_frame frame, weir_bytes body) {
    frame.size = body.size;
    weir_bytes head = weir_bytes_of(&frame, sizeof frame);
    if (queue->spill_first < queue->spill_next || queue->swapped_bytes ||
        (queue->has_head && queue->memory->held_bytes > queue->memory->limit_bytes))
        return spill(queue, queue->spill_next++, head, body);
    WEIR_TRY(append(queue, head, body));
    return find_head(queue);
}

weir_status weir_queue_swap_out(weir_record_queue *queue) {
    if (!queue->has_head || queue->swapped_bytes) return WEIR_OK;
    size_t size = weir_queue_bytes(queue);
    WEIR_TRY(
        spill(queue, SWAPPED, weir_bytes_of(queue->bytes.own + queue->head_at, size), WEIR_NULL));
    weir_buf_release(&queue->bytes);
    queue->memory->held_bytes -= size;
    queue->swapped_bytes = size;
    queue->frame_end -= queue->head_at;
    queue->head_at = 0;
    return WEIR_OK;
}

weir_status weir_queue_swap_in(weir_record_queue *queue) {
    WEIR_TRY(unspill(queue, SWAPPED));
    queue->swapped_bytes = 0;
    /* The merge has chosen the head by this time, which may depend on the wall clock. */
    int64_t time_ms = queue->position_ms;
    WEIR_TRY(read_head(queue));
    queue->position_ms = time_ms;
    return WEIR_OK;
}

weir_status weir_queue_pop(weir_record_queue *queue) {
    assert(queue->has_head && !queue->swapped_bytes);
    if (queue->position_ms != INT64_MIN) queue->taken_ms = queue->position_ms;
    consume(queue, queue->head_end);
    queue->index++;
    WEIR_TRY(find_head(queue));
    if (queue->has_head && weir_prefetcher_is_useful(&queue->prefetcher)) prefetch_ahead(queue);
    return WEIR_OK;
}
