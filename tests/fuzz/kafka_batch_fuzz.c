/* Whatever batches a fetch brings, they give records or an error, and those records can be written
 * and read again unchanged. The input is a byte for the codec of that second batch, a byte for the
 * number of aborted transactions, their list, and the batches. Checksums are ignored at first,
 * since the fuzzer would get no further. */
#include "kafka/protocol/record_batch.h"
#include <stdlib.h>

enum { LIMIT = 1 << 20, RUN = 7 };

static weir_compressor compressor;

static void check(bool holds) {
    if (!holds) __builtin_trap();
}

/* Batches that were unpacked, and the messages that were last read from them. */
typedef struct reading {
    uint8_t *unpacked;
    size_t size;
    weir_buf headers;
    weir_record_cursor cursor;
    weir_message messages[RUN];
} reading;

static void start(reading *r, weir_bytes fetched, weir_bytes aborted, bool checks_crc) {
    *r = (reading){0};
    uint8_t *kept = malloc(fetched.size + 1);
    weir_batch_selection selection = {0};
    check(weir_select_batches(fetched, aborted, checks_crc, &r->headers, kept, &selection) ==
          WEIR_OK);
    weir_reader rest = weir_reader_of(weir_bytes_of(kept, selection.kept_size));
    weir_buf unpacked = {0};
    while (rest.left && weir_unpack_batch(&rest, &compressor, LIMIT, &unpacked) == WEIR_OK)
        continue;
    free(kept);
    /* A copy of the exact size, so that the sanitizer sees a read past its end. */
    r->size = unpacked.size;
    r->unpacked = r->size ? memcpy(malloc(r->size), unpacked.data, r->size) : NULL;
    weir_buf_release(&unpacked);
    r->cursor.batches = weir_reader_of(weir_bytes_of(r->unpacked, r->size));
}

static size_t take(reading *r) {
    weir_record_run run = {
        .messages = r->messages, .most_count = RUN, .most_bytes = SIZE_MAX, .headers = &r->headers};
    return weir_read_records(&r->cursor, &run) == WEIR_OK ? run.count : 0;
}

static void finish(reading *r) {
    free(r->unpacked);
    weir_buf_release(&r->headers);
}

static void write_and_read(const weir_message *messages, size_t count, weir_compression kind) {
    weir_batch_builder builder = {0};
    weir_buf scratch = {0};
    for (const weir_message *m = messages; m < messages + count; m++)
        check(weir_batch_builder_add(&builder, m, m->timestamp_ms) == WEIR_OK);
    check(weir_batch_builder_close(&builder, &compressor, kind, &scratch) == WEIR_OK);
    weir_batch_builder_sign(&builder, WEIR_NO_PRODUCER_ID, -1, false);
    reading again;
    start(&again, weir_buf_bytes(&builder.bytes), WEIR_EMPTY, true);
    check(take(&again) == count);
    for (const weir_message *m = again.messages; m < again.messages + count; m++, messages++)
        check(weir_bytes_equal(m->key, messages->key) &&
              weir_bytes_equal(m->value, messages->value) &&
              weir_bytes_equal(m->headers, messages->headers) &&
              m->timestamp_ms == messages->timestamp_ms);
    finish(&again);
    weir_buf_release(&builder.bytes);
    weir_buf_release(&scratch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    weir_reader from = weir_reader_of(weir_bytes_of(data, size));
    weir_compression kind = (weir_compression)(weir_read_u8(&from) % (WEIR_COMPRESSION_ZSTD + 1));
    weir_bytes aborted = weir_read_bytes(&from, (uint64_t)(weir_read_u8(&from) % 4) * 16);
    reading r;
    start(&r, weir_read_bytes(&from, from.left), aborted, false);
    size_t count = take(&r);
    if (count && r.size < LIMIT / 2) write_and_read(r.messages, count, kind);
    while (take(&r)) continue;
    finish(&r);
    return 0;
}
