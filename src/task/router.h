/* A router takes each record of one source partition to its key's home partition. A record that is
 * there already joins the source's own queue, and costs nothing more. Any other is a stray: it goes
 * through the strays topic as it came, and the same source step of its home partition admits it.
 *
 * A stray must not arrive behind records that are later than it. So routers send strays as they
 * are fetched, ahead of the merge, and a task takes a record only when the other partitions have
 * been routed up to its time.
 *   X1. Until a source is known to have strays, its routers send nothing, and a task waits only for
 *       the partitions of its own worker. Input that is well placed stays this way.
 *   X2. Once a source has had a stray, each of its routers reports a frontier, as the sender of a
 * hop does. Each task then has a record queue for the router of every other partition, and its
 *       merge waits for those too. That never ends.
 *   X3. Every stray below `sent_below` has been sent. That offset commits with the blocks, so a
 *       stray that is fetched again is not sent again. */
#ifndef WEIR_TASK_ROUTER_H
#define WEIR_TASK_ROUTER_H
#include "operators/block_writer.h"
#include "task/record_queue.h"
#include "task/requests.h"

/* The key of a block on the strays topic is its router's id. */
enum { WEIR_STRAYS_KEY_SIZE = 8 };

typedef struct weir_router {
    struct weir_slot *slot;
    weir_record_queue *own;
    int64_t id;         /* the same in every partition: a hash of the step's and the topic's name */
    size_t index;       /* likewise: its place in `routers_by_index` */
    int64_t routed_ms;  /* the latest position of any record that it has seen */
    int64_t strayed_ms; /* the latest of the strays that it has sent since it last made requests */
    weir_confirmation confirmation;
    int64_t sent_below;
    /* These are set once the source has strays. */
    weir_record_queue **senders; /* by partition; NULL for its own */
    bool has_sent;               /* it has sent a stray in the open transaction */
    weir_block_writer writer;
    uint8_t key[WEIR_STRAYS_KEY_SIZE];
} weir_router;

static inline bool weir_router_has_strays(const weir_router *router) {
    return router->senders != NULL;
}

/* Takes note that the source has strays (X2). */
weir_status weir_router_expect_strays(weir_router *router);
void weir_router_release(weir_router *router);

weir_status weir_router_send(weir_router *router, const weir_record *raw, weir_arrival *arrival);
/* WEIR_SKIP if the record is a stray, which the router has taken care of. Otherwise it is for the
 * source's own queue, perhaps as a reject. */
static inline weir_status weir_router_route(weir_router *router, const weir_record *raw,
                                            weir_arrival *arrival) {
    bool is_stray = arrival->home >= 0 && arrival->home != raw->partition;
    if (WEIR_RARE(is_stray)) return weir_router_send(router, raw, arrival);
    router->routed_ms = weir_max(router->routed_ms, weir_queue_position_of(router->own, arrival));
    return WEIR_OK;
}

/* See weir_input_partition_find_sender. */
weir_status weir_router_find_sender(struct weir_slot *slot, int64_t router_id, int32_t sender,
                                    weir_record_queue **queue);
/* Turns the entries of a block of strays into the body of a source's frame. */
weir_status weir_router_decode(const weir_router *router, weir_bytes entries, weir_buf *body);

/* Before a run: tells the router's task how far the partitions of this worker are routed. */
weir_status weir_router_check_neighbours(weir_router *router);

void weir_router_add_requests(weir_router *router, weir_requests *requests);

/* As for a hop. */
weir_frontier weir_router_frontier(const weir_router *router);
weir_status weir_router_seal(weir_router *router);
#endif
