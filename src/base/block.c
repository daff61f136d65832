#include "base/block.h"

#include "base/times.h"

void weir_block_put_head(uint8_t *at, const weir_block *block) {
    at[0] = WEIR_BLOCK_VERSION;
    at[1] = block->report.quiet;
    weir_put_u32(at + 2, block->sender);
    weir_put_u32(at + 6, block->count);
    weir_put_i64(at + 10, block->report.time_ms);
    weir_put_i64(at + 18, block->report.clock_ms);
    weir_put_i64(at + 26, block->report.drained_ms);
    weir_put_i64(at + 34, block->report.stamp_ms);
}

weir_status weir_block_read(weir_bytes message, weir_block *block) {
    weir_reader reader = weir_reader_of(message);
    uint8_t version = weir_read_u8(&reader); /* all so far are laid out alike */
    if (!version || version > WEIR_BLOCK_VERSION)
        return reader.bad ? WEIR_CORRUPT : WEIR_INCOMPATIBLE;
    block->report.quiet = weir_read_u8(&reader) != 0;
    block->sender = weir_read_u32(&reader);
    block->count = weir_read_u32(&reader);
    block->report.time_ms = weir_read_i64(&reader);
    block->report.clock_ms = weir_read_i64(&reader);
    block->report.drained_ms = weir_read_i64(&reader);
    block->report.stamp_ms = weir_read_i64(&reader);
    block->entries = weir_read_bytes(&reader, reader.left);
    return reader.bad ? WEIR_CORRUPT : WEIR_OK;
}

/* Times are written as wrapping differences, which are nearly always 0. */
static uint64_t difference(int64_t a, int64_t b) {
    return weir_zigzag((int64_t)((uint64_t)a - (uint64_t)b));
}

static int64_t with_difference(int64_t base, uint64_t coded) {
    return (int64_t)((uint64_t)base + (uint64_t)weir_unzigzag(coded));
}

weir_status weir_block_add_entry(weir_buf *out, const weir_record *record, int64_t time_ms,
                                 int64_t clock_ms) {
    weir_record_pack(out, record);
    uint8_t *at = weir_buf_reserve(out, (size_t)2 * WEIR_VARINT_MAX + 1);
    if (!at) return out->status;
    at = weir_put_varint(at, difference(time_ms, record->timestamp_ms));
    *at++ = clock_ms == WEIR_END_OF_TIME;
    if (clock_ms != WEIR_END_OF_TIME) at = weir_put_varint(at, difference(clock_ms, time_ms));
    weir_buf_wrote(out, at);
    return WEIR_OK;
}

weir_status weir_block_read_entry(weir_reader *reader, const weir_origins *origins,
                                  weir_record *record, int64_t *time_ms, int64_t *clock_ms) {
    WEIR_TRY(weir_record_unpack(reader, origins, record));
    *time_ms = with_difference(record->timestamp_ms, weir_read_varint(reader));
    *clock_ms = weir_read_u8(reader) ? WEIR_END_OF_TIME
                                     : with_difference(*time_ms, weir_read_varint(reader));
    return reader->bad || record->timestamp_ms < 0 ? WEIR_CORRUPT : WEIR_OK;
}
