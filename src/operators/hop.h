/* A hop is a repartition: it moves each record to the partition of its key, through an internal
 * topic. It is made of two nodes. The first, which is the hop proper, packs records into blocks and
 * sends them. The second is its exit. That runs in the receiving task, which merges the records of
 * all senders and forwards them from there, so the exit has no functions of its own. */
#ifndef WEIR_OPERATORS_HOP_H
#define WEIR_OPERATORS_HOP_H
#include "operators/block_writer.h"
#include "operators/operator.h"

typedef struct weir_hop_config {
    bool of_foreign_join;
    /* Each value starts with its partition, as 4 bytes. */
    bool addressed;
    /* It carries a copy of a table. A driver must not let the copy lag behind the original. */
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
