/* A block: one message on a hop. It holds any number of one sender's records, and that sender's
 * frontier after them. docs/architecture.md has the layout. */
#ifndef WEIR_BASE_BLOCK_H
#define WEIR_BASE_BLOCK_H
#include "base/frontier.h"
#include "base/record.h"

enum { WEIR_BLOCK_VERSION = 2, WEIR_FRONTIER_SIZE = 33, WEIR_BLOCK_HEAD_SIZE = 50 };

typedef struct weir_block {
    weir_frontier frontier;
    int64_t last_ms; /* the latest position of its records */
    uint32_t sender;
    uint32_t count;
    weir_bytes entries;
} weir_block;

/* A frontier takes WEIR_FRONTIER_SIZE bytes, in a block and in a worker's report alike. */
void weir_frontier_put(uint8_t *at, const weir_frontier *frontier);
weir_frontier weir_frontier_read(weir_reader *reader);

/* Fills the first WEIR_BLOCK_HEAD_SIZE bytes of a block. */
void weir_block_put_head(uint8_t *at, const weir_block *block);
/* WEIR_INCOMPATIBLE for a later version, WEIR_CORRUPT for damage. */
weir_status weir_block_read(weir_bytes message, weir_block *block);

/* An entry is a record with its position, and the clock of its sender's frontier at that moment. */
weir_status weir_block_add_entry(weir_buf *out, const weir_record *record, int64_t position_ms,
                                 int64_t clock_ms);
weir_status weir_block_read_entry(weir_reader *reader, const weir_origins *origins,
                                  weir_record *record, int64_t *position_ms, int64_t *clock_ms);
#endif
