/* A block: one message on a hop. It holds any number of one sender's records, and says where that
 * sender stands after them. docs/architecture.md has the layout. */
#ifndef WEIR_BASE_BLOCK_H
#define WEIR_BASE_BLOCK_H
#include "base/record.h"

enum { WEIR_BLOCK_VERSION = 2, WEIR_BLOCK_HEAD_SIZE = 42 };

typedef struct weir_hop_report {
    int64_t time_ms;    /* the sender's stream time: receivers merge senders by it */
    int64_t clock_ms;   /* no clock behind the hop may pass this */
    int64_t drained_ms; /* the wall time up to which it has sent all it had; -1 if it is behind */
    int64_t stamp_ms;   /* the wall time of the report */
    bool quiet;         /* drained for so long that nobody waits for it */
} weir_hop_report;

typedef struct weir_block {
    weir_hop_report report;
    uint32_t sender;
    uint32_t count;
    weir_bytes entries;
} weir_block;

/* Fills the first WEIR_BLOCK_HEAD_SIZE bytes of a block. */
void weir_block_put_head(uint8_t *at, const weir_block *block);
/* WEIR_INCOMPATIBLE for another version, WEIR_CORRUPT for damage. */
weir_status weir_block_read(weir_bytes message, weir_block *block);

/* An entry is a record with its sender's time and clock when it was sent. */
weir_status weir_block_add_entry(weir_buf *out, const weir_record *record, int64_t time_ms,
                                 int64_t clock_ms);
weir_status weir_block_read_entry(weir_reader *reader, const weir_origins *origins,
                                  weir_record *record, int64_t *time_ms, int64_t *clock_ms);
#endif
