/* The sending end of an internal topic. It collects one task's records into a block for each
 * partition, and tells every partition when the task's standing has changed. */
#ifndef WEIR_OPERATORS_BLOCK_WRITER_H
#define WEIR_OPERATORS_BLOCK_WRITER_H
#include "base/block.h"
#include "operators/step.h"

typedef struct weir_block_writer {
    weir_context *context;
    const weir_topic *topic;
    int32_t partition_count;         /* it writes to the topic's first partitions only */
    weir_bytes key;                  /* of each message; the owner may set it */
    struct weir_block_draft *drafts; /* by partition */
    size_t block_bytes;
    weir_hop_report told;
    bool has_told; /* every partition's last report equals `told` */
    bool has_records;
} weir_block_writer;

weir_status weir_block_writer_open(weir_block_writer *writer, weir_context *context,
                                   const weir_topic *topic, int32_t partition_count);
/* Accepts a zeroed writer. */
void weir_block_writer_close(weir_block_writer *writer);

/* Whether a block that holds only this record would fit one message of the topic. */
bool weir_block_fits(const weir_topic *topic, const weir_record *record);
/* Whether the partition's block must be sent before `record` is added to it. */
bool weir_block_writer_is_full(const weir_block_writer *writer, int32_t partition,
                               const weir_record *record);
/* Sends a full block. `report` is where the sender stands before the record that did not fit. */
weir_status weir_block_writer_make_room(weir_block_writer *writer, int32_t partition,
                                        weir_hop_report report);
weir_status weir_block_writer_add(weir_block_writer *writer, int32_t partition,
                                  const weir_record *record, int64_t time_ms, int64_t clock_ms);

/* Whether weir_block_writer_seal would send anything. */
bool weir_block_writer_has_news(const weir_block_writer *writer, const weir_hop_report *report);
/* Sends every unsent record, and tells every partition if `report` is news. */
weir_status weir_block_writer_seal(weir_block_writer *writer, const weir_hop_report *report);
#endif
