#include "base/block.h"

#include "base/times.h"

void weir_frontier_put(uint8_t *at, const weir_frontier *frontier) {
    weir_put_i64(at, frontier->position_ms);
    weir_put_i64(at + 8, frontier->due_ms);
    weir_put_i64(at + 16, frontier->clock_ms);
    weir_put_i64(at + 24, frontier->latest_ms);
    at[32] = frontier->is_idle;
}

weir_frontier weir_frontier_read(weir_reader *reader) {
    weir_frontier frontier;
    frontier.position_ms = weir_read_i64(reader);
    frontier.due_ms = weir_read_i64(reader);
    frontier.clock_ms = weir_read_i64(reader);
    frontier.latest_ms = weir_read_i64(reader);
    frontier.is_idle = weir_read_u8(reader) != 0;
    return frontier;
}

void weir_block_put_head(uint8_t *at, const weir_block *block) {
    at[0] = WEIR_BLOCK_VERSION;
    weir_put_u32(at + 1, block->sender);
    weir_put_u32(at + 5, block->count);
    weir_put_i64(at + 9, block->last_ms);
    weir_frontier_put(at + 17, &block->frontier);
}

/* In place of a frontier, version 1 has the sender's stream time and clock. Its entries are laid
 * out like those of version 2. */
static void read_head_v1(weir_reader *reader, weir_block *block) {
    enum { WALL_TIMES_SIZE = 16 };
    weir_read_u8(reader); /* whether the sender was quiet */
    block->sender = weir_read_u32(reader);
    block->count = weir_read_u32(reader);
    int64_t time_ms = block->last_ms = weir_read_i64(reader);
    int64_t clock_ms = weir_min(weir_read_i64(reader), time_ms);
    weir_read_bytes(reader, WALL_TIMES_SIZE);
    block->frontier = (weir_frontier){time_ms, WEIR_END_OF_TIME, clock_ms, time_ms, false};
}

weir_status weir_block_read(weir_bytes message, weir_block *block) {
    weir_reader reader = weir_reader_of(message);
    uint8_t version = weir_read_u8(&reader);
    if (!version || version > WEIR_BLOCK_VERSION)
        return reader.bad ? WEIR_CORRUPT : WEIR_INCOMPATIBLE;
    if (version == 1) {
        read_head_v1(&reader, block);
    } else {
        block->sender = weir_read_u32(&reader);
        block->count = weir_read_u32(&reader);
        block->last_ms = weir_read_i64(&reader);
        block->frontier = weir_frontier_read(&reader);
    }
    block->entries = weir_read_bytes(&reader, reader.left);
    return reader.bad ? WEIR_CORRUPT : WEIR_OK;
}

/* An entry stores each time as its difference from another, which is nearly always 0 and so takes
 * one byte. The subtraction wraps around, so that any two times can be stored. */
static uint64_t difference(int64_t a, int64_t b) {
    return weir_zigzag((int64_t)((uint64_t)a - (uint64_t)b));
}

static int64_t with_difference(int64_t base, uint64_t coded) {
    return (int64_t)((uint64_t)base + (uint64_t)weir_unzigzag(coded));
}

weir_status weir_block_add_entry(weir_buf *out, const weir_record *record, int64_t position_ms,
                                 int64_t clock_ms) {
    weir_record_pack(out, record);
    uint8_t *at = weir_buf_reserve(out, (size_t)2 * WEIR_VARINT_MAX + 1);
    if (!at) return out->status;
    at = weir_put_varint(at, difference(position_ms, record->timestamp_ms));
    *at++ = clock_ms == WEIR_END_OF_TIME;
    if (clock_ms != WEIR_END_OF_TIME) at = weir_put_varint(at, difference(clock_ms, position_ms));
    weir_buf_wrote(out, at);
    return WEIR_OK;
}

weir_status weir_block_read_entry(weir_reader *reader, const weir_origins *origins,
                                  weir_record *record, int64_t *position_ms, int64_t *clock_ms) {
    WEIR_TRY(weir_record_unpack(reader, origins, record));
    *position_ms = with_difference(record->timestamp_ms, weir_read_varint(reader));
    *clock_ms = weir_read_u8(reader) ? WEIR_END_OF_TIME
                                     : with_difference(*position_ms, weir_read_varint(reader));
    return reader->bad || record->timestamp_ms < 0 ? WEIR_CORRUPT : WEIR_OK;
}
