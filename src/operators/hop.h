/* A hop is two nodes. Its entrance packs records into a block per partition. Its exit, in another
 * task, is fed by that task's merge, and has the meet of all the senders' frontiers. */
#ifndef WEIR_OPERATORS_HOP_H
#define WEIR_OPERATORS_HOP_H
#include "operators/block_writer.h"
#include "operators/operator.h"

typedef struct weir_hop_config {
    bool of_foreign_join;
    /* Each value starts with its partition, as 4 bytes. */
    bool addressed;
    /* It carries a copy of a table, which must never lag the original in a driver. */
    bool mirrors;
} weir_hop_config;

typedef struct weir_hop_step {
    weir_step step;
    weir_block_writer writer;
    struct {
        int64_t largest_sent_ms;  /* the largest timestamp that it has sent */
        int64_t last_position_ms; /* of the last record, if it follows held results */
    } saved;
} weir_hop_step;

extern const weir_operator weir_hop_operator;
extern const weir_operator weir_hop_exit_operator;

static inline bool weir_is_hop_exit(const weir_node *node) {
    return node->op == &weir_hop_exit_operator;
}

/* What this task can still send through the hop. */
weir_frontier weir_hop_frontier(const weir_hop_step *hop);
/* Sends every unsent record. */
weir_status weir_hop_seal(weir_hop_step *hop);
#endif
