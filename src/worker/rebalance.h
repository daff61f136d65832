/* A worker's part in the consumer group: subscribing, acting on rebalance events, and leaving. */
#ifndef WEIR_WORKER_REBALANCE_H
#define WEIR_WORKER_REBALANCE_H
#include "worker/worker.h"

bool weir_rebalance_init(weir_worker *worker, weir_arena *arena);
/* Forgets the last client, before a new one is made. */
void weir_rebalance_reset(weir_worker *worker);

void weir_rebalance_subscribe(weir_worker *worker);
bool weir_rebalance_is_subscribed(const weir_worker *worker);

/* Polls for an event, and takes one step with it. Returns false if there was none. */
bool weir_rebalance_step(weir_worker *worker);

/* Has the worker start a rebalance. It is safe from any thread. */
void weir_rebalance_request(weir_worker *worker);

typedef enum weir_leaving {
    WEIR_LEAVING_BUSY,
    WEIR_LEAVING_WAITING,
    WEIR_LEAVING_OVER
} weir_leaving;

/* In place of weir_rebalance_step, once the worker has stopped its slots and unsubscribed. */
weir_leaving weir_rebalance_step_leaving(weir_worker *worker);
#endif
