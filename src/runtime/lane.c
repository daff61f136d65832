#include "runtime/lane.h"

#include "base/times.h"
#include "operators/hop.h"

enum { WARNED = 1, FROM_CALLBACK = 2, REJECTED = 4, STRAY = 8, LOADED_FIRST = 16, RETIMED = 32 };
enum { STOWED = -1 }; /* in place of a spilled frame's number */

void weir_lane_init(weir_lane *lane, weir_queues *queues, weir_step *step, bool is_hop) {
    bool in_driver = step->context->in_driver;
    *lane = (weir_lane){.is_hop = is_hop,
                        .feeds_table = step->node->derived.feeds_table,
                        .time_ms = WEIR_NO_TIME,
                        .queued_ms = INT64_MIN,
                        .frontier = in_driver ? WEIR_FINAL_FRONTIER : WEIR_UNKNOWN_FRONTIER,
                        .taken_ms = INT64_MIN,
                        .latest_ms = WEIR_NO_TIME,
                        .confirmation = WEIR_UNCONFIRMED,
                        .step = step,
                        .queues = queues,
                        .id = queues->lane_count++,
                        .bytes = weir_buf_on(step->context->heap)};
}

void weir_lane_release(weir_lane *lane) {
    weir_buf_release(&lane->bytes);
}

weir_status weir_lane_pack(weir_buf *body, const weir_arrival *arrival, bool is_loaded_first) {
    bool rejected = arrival->reason >= 0;
    bool is_retimed = arrival->written_ms != arrival->record.timestamp_ms;
    weir_buf_add_u8(body,
                    (uint8_t)(arrival->warned * WARNED + rejected * REJECTED +
                              arrival->from_callback * FROM_CALLBACK + arrival->is_stray * STRAY +
                              is_loaded_first * LOADED_FIRST + is_retimed * RETIMED));
    if (is_retimed) weir_buf_add_i64(body, arrival->written_ms);
    if (rejected) {
        weir_buf_add_u8(body, (uint8_t)arrival->reason);
        weir_buf_add_sized(body, weir_bytes_of(arrival->detail, strlen(arrival->detail) + 1));
    }
    return weir_record_pack(body, &arrival->record);
}

static weir_status read_source_entry(weir_lane *lane, weir_reader *reader) {
    weir_arrival *arrival = &lane->head;
    uint8_t marks = weir_read_u8(reader);
    if (marks & RETIMED) arrival->written_ms = weir_read_i64(reader);
    arrival->warned = marks & WARNED;
    arrival->is_stray = marks & STRAY;
    arrival->from_callback = marks & FROM_CALLBACK;
    arrival->reason = marks & REJECTED ? weir_read_u8(reader) : -1;
    if (marks & REJECTED) arrival->detail = (const char *)weir_read_sized(reader).data;
    WEIR_TRY(weir_record_unpack(reader, lane->queues->origins, &arrival->record));
    if (!(marks & RETIMED)) arrival->written_ms = arrival->record.timestamp_ms;
    lane->time_ms = weir_arrival_place(arrival, marks & LOADED_FIRST);
    /* A record from the future would keep those behind it from their turn, so it goes at once. */
    if (lane->time_ms > lane->frame.seen_ms && arrival->record.offset < lane->present_below)
        lane->time_ms = 0;
    return WEIR_OK;
}

static weir_reader reader_from(const weir_lane *lane, size_t at) {
    return (weir_reader){lane->bytes.own + at, lane->frame_end - at, false};
}

static weir_status read_head(weir_lane *lane) {
    weir_reader reader = reader_from(lane, lane->head_at);
    weir_arrival *head = &lane->head;
    if (weir_is_hop_exit(lane->step->node)) {
        WEIR_TRY(weir_block_read_entry(&reader, lane->queues->origins, &head->record,
                                       &lane->time_ms, &lane->clock_ms));
        weir_lane_discount_future(lane, &lane->time_ms);
    } else {
        WEIR_TRY(read_source_entry(lane, &reader));
    }
    lane->head_end = lane->frame_end - reader.left;
    return WEIR_OK;
}

static void consume(weir_lane *lane, size_t end) {
    lane->queues->held_bytes -= end - lane->head_at;
    lane->head_at = end;
}

static weir_status append(weir_lane *lane, weir_bytes head, weir_bytes tail) {
    weir_buf *bytes = &lane->bytes;
    if (lane->head_at > bytes->size / 2) {
        memmove(bytes->own, bytes->own + lane->head_at, bytes->size - lane->head_at);
        bytes->size -= lane->head_at;
        if (lane->in_frame) lane->frame_end -= lane->head_at;
        lane->head_at = 0;
    }
    weir_buf_add(bytes, head);
    WEIR_TRY(weir_buf_add(bytes, tail));
    lane->queues->held_bytes += head.size + tail.size;
    return WEIR_OK;
}

static weir_bytes spill_key(const weir_lane *lane, int64_t number, uint8_t key[16]) {
    weir_put_i64(key, lane->id);
    weir_put_i64(key + 8, number);
    return weir_bytes_of(key, 16);
}

static weir_status spill(weir_lane *lane, int64_t number, weir_bytes frame, weir_bytes body) {
    static const weir_state_spec spec = {"weir.queue", {{.scratch = true}}, 1};
    weir_queues *queues = lane->queues;
    uint8_t key[16];
    if (!queues->spill)
        WEIR_TRY(weir_state_open(queues->pool, &spec, queues->partition, &queues->spill));
    return weir_kv_put(weir_state_part(queues->spill, 0), spill_key(lane, number, key), frame,
                       body);
}

static weir_status unspill(weir_lane *lane, int64_t number) {
    weir_kv *part = weir_state_part(lane->queues->spill, 0);
    uint8_t room[16];
    weir_bytes key = spill_key(lane, number, room);
    weir_bytes frame;
    WEIR_TRY(weir_kv_get(part, key, &frame));
    if (frame.size < (number == STOWED ? lane->stowed_bytes : sizeof(weir_frame)))
        return WEIR_CORRUPT;
    WEIR_TRY(append(lane, frame, WEIR_NULL));
    return weir_kv_delete(part, key);
}

/* A commit may have fallen inside this block, so some of its records may be taken already. */
static weir_status enter_frame(weir_lane *lane) {
    memcpy(&lane->frame, lane->bytes.own + lane->head_at, sizeof lane->frame);
    consume(lane, lane->head_at + sizeof lane->frame);
    lane->frame_end = lane->head_at + lane->frame.size;
    lane->in_frame = true;
    if (!lane->is_hop) return WEIR_OK;
    if (lane->offset != lane->frame.offset) lane->index = 0;
    lane->offset = lane->frame.offset;
    for (int64_t taken = 0; taken < lane->index && lane->head_at < lane->frame_end; taken++) {
        WEIR_TRY(read_head(lane));
        consume(lane, lane->head_end);
    }
    return WEIR_OK;
}

static void leave_frame(weir_lane *lane) {
    lane->in_frame = false;
    if (!lane->is_hop) return;
    lane->offset++;
    lane->index = 0;
}

/* Between frames. A hop has a lane for each sender, and each in turn may have held the slot's whole
 * share, so their spare room must together stay within it. */
static weir_status shed_room(weir_lane *lane) {
    const weir_queues *queues = lane->queues;
    int64_t share = (int64_t)queues->limit_bytes / queues->lane_count;
    size_t kept = (size_t)weir_min(lane->is_hop ? share : INT64_MAX, (int64_t)queues->spare_bytes);
    size_t left = lane->bytes.size - lane->head_at;
    if (lane->bytes.capacity <= kept || lane->bytes.capacity / 4 <= left) return WEIR_OK;
    weir_buf smaller = weir_buf_on(lane->bytes.heap);
    if (left)
        WEIR_TRY(weir_buf_add(&smaller, weir_bytes_of(lane->bytes.own + lane->head_at, left)));
    weir_buf_release(&lane->bytes);
    lane->bytes = smaller;
    lane->head_at = 0;
    return WEIR_OK;
}

static weir_status find_head(weir_lane *lane) {
    lane->has_head = false;
    while (!lane->in_frame || lane->head_at == lane->frame_end) {
        if (lane->in_frame) leave_frame(lane);
        WEIR_TRY(shed_room(lane));
        if (lane->head_at == lane->bytes.size) {
            weir_buf_reset(&lane->bytes);
            lane->head_at = 0;
            if (lane->spill_first == lane->spill_next) return WEIR_OK;
            WEIR_TRY(unspill(lane, lane->spill_first++));
        }
        WEIR_TRY(enter_frame(lane));
    }
    WEIR_TRY(read_head(lane));
    lane->has_head = true;
    return WEIR_OK;
}

weir_status weir_lane_push(weir_lane *lane, weir_frame frame, weir_bytes body) {
    frame.size = body.size;
    weir_bytes head = weir_bytes_of(&frame, sizeof frame);
    if (lane->spill_first < lane->spill_next || lane->stowed_bytes ||
        (lane->has_head && lane->queues->held_bytes > lane->queues->limit_bytes))
        return spill(lane, lane->spill_next++, head, body);
    WEIR_TRY(append(lane, head, body));
    return find_head(lane);
}

weir_status weir_lane_stow(weir_lane *lane) {
    if (!lane->has_head || lane->stowed_bytes) return WEIR_OK;
    size_t size = weir_lane_bytes(lane);
    WEIR_TRY(spill(lane, STOWED, weir_bytes_of(lane->bytes.own + lane->head_at, size), WEIR_NULL));
    weir_buf_release(&lane->bytes);
    lane->queues->held_bytes -= size;
    lane->stowed_bytes = size;
    lane->frame_end -= lane->head_at;
    lane->head_at = 0;
    return WEIR_OK;
}

weir_status weir_lane_unstow(weir_lane *lane) {
    WEIR_TRY(unspill(lane, STOWED));
    lane->stowed_bytes = 0;
    /* The merge has chosen the head by this time, which may depend on the wall clock. */
    int64_t time_ms = lane->time_ms;
    WEIR_TRY(read_head(lane));
    lane->time_ms = time_ms;
    return WEIR_OK;
}

weir_status weir_lane_pop(weir_lane *lane) {
    if (lane->time_ms != INT64_MIN) lane->taken_ms = lane->time_ms;
    consume(lane, lane->head_end);
    lane->index++;
    return find_head(lane);
}
