/* A router takes each record of one source partition to its key's home partition. A record that is
 * there already joins the source's own queue, and costs nothing more. Any other is a stray: it goes
 * through the strays topic as it came, and the same source step of its home partition admits it.
 *
 * A stray must not arrive behind records that are later than it. So routers send strays as they
 * are fetched, ahead of the merge, and a task takes a record only when the other partitions have
 * been routed up to its time.
 *   X1. Until a source is known to have strays, its routers send nothing, and a task waits only for
 *       the partitions of its own worker. Input that is well placed stays this way.
 *   X2. From then on, for good, its routers report to each other as the senders of a hop do, and
 *       each has a queue for every other in the task's merge.
 *   X3. Every stray below `sent_below` has been sent. That offset commits with the blocks, so a
 *       stray that is fetched again is not sent again.
 *   X4. That a router had nothing more releases only the records that existed by then. An idle
 *       router sends no reports, so one that waits for a later report asks for it. */
#ifndef WEIR_RUNTIME_ROUTER_H
#define WEIR_RUNTIME_ROUTER_H
#include "operators/block_writer.h"
#include "runtime/lane.h"

/* The key of a block on the strays topic: its router's id, `sent_below` and `asked_ms`. */
enum { WEIR_STRAYS_KEY_SIZE = 24 };

typedef struct weir_router {
    struct weir_slot *slot;
    weir_lane *own;
    int64_t id;        /* the same in every partition: a hash of the step's and the topic's name */
    size_t index;      /* likewise: its place in `routers_by_index` */
    int64_t routed_ms; /* the latest place in the merge of any record that it has seen */
    int64_t sent_below;
    /* These are set once the source has strays. */
    weir_lane **senders;  /* by partition; NULL for its own */
    int64_t *last_strays; /* by partition: the offset after the last stray that went there */
    int64_t asked_ms;     /* it has asked the others for reports from this wall time on */
    int64_t owed_ms;      /* the latest such time that another has asked of it */
    bool has_sent;        /* a stray, in the open transaction */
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
    router->routed_ms = weir_max(router->routed_ms, weir_lane_place(router->own, arrival));
    return WEIR_OK;
}

/* Queues a block of the strays topic for the router that it is meant for. */
weir_status weir_router_accept(struct weir_slot *slot, const weir_message *message,
                               const weir_block *block);

/* Before a run: tells the router's task how far the partitions of this worker are routed. */
weir_status weir_router_look_around(weir_router *router, int64_t wall_ms);

/* After a run: asks for the reports that its task is waiting for, and answers such requests. */
void weir_router_confer(weir_router *router, int64_t wall_ms);

/* As for a hop. */
bool weir_router_has_news(const weir_router *router);
weir_status weir_router_seal(weir_router *router);
#endif
