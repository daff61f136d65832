/* A hop is two nodes. Its entrance packs records into a block per partition. Its exit, in another
 * task, is fed by that task's merge; the exit's `held_ms` is the smallest clock of its senders. */
#ifndef WEIR_OPERATORS_HOP_H
#define WEIR_OPERATORS_HOP_H
#include "operators/block_writer.h"

typedef struct weir_hop_config {
    /* Part of a foreign-key join, whose result does not depend on the order of senders. */
    bool unordered;
    /* Each value starts with its partition, as 4 bytes. */
    bool addressed;
    /* It carries a copy of a table, which must never lag the original in a driver. */
    bool mirrors;
} weir_hop_config;

typedef struct weir_hop_step {
    weir_step step;
    /* Set by the task. */
    const int64_t **holds; /* `held_ms` of the steps upstream in this task */
    size_t hold_count;
    bool has_peers; /* other tasks send to this hop too */

    weir_block_writer writer;
} weir_hop_step;

extern const weir_operator weir_hop_operator;
extern const weir_operator weir_hop_exit_operator;

static inline bool weir_is_hop_exit(const weir_node *node) {
    return node->op == &weir_hop_exit_operator;
}

static inline bool weir_is_ordered_exit(const weir_node *node) {
    return weir_is_hop_exit(node) && !((const weir_hop_config *)node->config)->unordered;
}

/* Whether weir_hop_seal would send anything. */
bool weir_hop_has_news(const weir_hop_step *hop);
/* Sends every unsent record, and tells every partition if the sender's standing has changed. */
weir_status weir_hop_seal(weir_hop_step *hop);
#endif
