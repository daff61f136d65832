/* Writes records to an internal topic, for a hop or for input that was read from the wrong
 * partition. It packs one task's records into a block for each partition, and sends each block as
 * one message (see base/block.h). A block also carries the sender's frontier, so a partition that
 * gets records can go on without waiting for a report. */
#ifndef WEIR_OPERATORS_BLOCK_WRITER_H
#define WEIR_OPERATORS_BLOCK_WRITER_H
#include "base/block.h"
#include "base/message.h"
#include "operators/context.h"

typedef struct weir_block_writer {
    weir_task_context *context;
    const weir_topic *topic;
    int32_t partition_count;        /* it writes to the topic's first partitions only */
    weir_bytes key;                 /* of each message; null unless the caller sets it */
    struct weir_open_block *blocks; /* by partition */
    size_t block_bytes;
    bool has_records;
    weir_frontier reported; /* what its receivers were last told */
} weir_block_writer;

weir_status weir_block_writer_open(weir_block_writer *writer, weir_task_context *context,
                                   const weir_topic *topic, int32_t partition_count);
/* Accepts a zeroed writer. */
void weir_block_writer_close(weir_block_writer *writer);

/* Whether a block that holds only this record would fit one message of the topic. */
bool weir_block_fits(const weir_topic *topic, const weir_record *record);
/* Whether the partition's block must be sent before `record` is added to it. */
bool weir_block_writer_is_full(const weir_block_writer *writer, int32_t partition,
                               const weir_record *record);
/* Sends one partition's block. `frontier` must not be past the record that did not fit. */
weir_status weir_block_writer_send(weir_block_writer *writer, int32_t partition,
                                   const weir_frontier *frontier);
weir_status weir_block_writer_add(weir_block_writer *writer, int32_t partition,
                                  const weir_record *record, int64_t position_ms, int64_t clock_ms);
/* Sends every unsent record. */
weir_status weir_block_writer_seal(weir_block_writer *writer, const weir_frontier *frontier);
#endif
