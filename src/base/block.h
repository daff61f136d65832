/* The format of the messages on a hop, which is Weir's repartition topic. A Kafka message costs far
 * more than a record does, so a sending task packs many records into one message, called a block.
 * The block also carries the sender's frontier, which tells the receiver what may still arrive
 * after these records. docs/stored-formats.md has the layout. */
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

/* Write and read a frontier as WEIR_FRONTIER_SIZE bytes. Blocks and workers' reports both use this
 * form. */
void weir_frontier_put(uint8_t *at, const weir_frontier *frontier);
weir_frontier weir_frontier_read(weir_reader *reader);

/* Fills the first WEIR_BLOCK_HEAD_SIZE bytes of a block. */
void weir_block_put_head(uint8_t *at, const weir_block *block);
/* WEIR_INCOMPATIBLE for a later version, WEIR_CORRUPT for damage. */
weir_status weir_block_read(weir_bytes message, weir_block *block);

/* A block's entry is one record, its position, and the `clock_ms` that the sender's frontier had
 * when it sent that record. */
weir_status weir_block_add_entry(weir_buf *out, const weir_record *record, int64_t position_ms,
                                 int64_t clock_ms);
weir_status weir_block_read_entry(weir_reader *reader, const weir_origins *origins,
                                  weir_record *record, int64_t *position_ms, int64_t *clock_ms);
#endif
