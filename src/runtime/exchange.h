/* The exchange of frontiers between workers.
 *
 * A worker's report has the frontiers of its senders, and the requests of its waiting records. It
 * goes to the worker's own slots at once, and to the others through the frontiers topic, which
 * every worker reads. So the number of messages does not depend on the number of partitions.
 *   F1. A report names the end of each partition that it speaks of. It holds for a receiver
 *       that has fetched that far, so it cannot overtake a block.
 *   F2. A report states only what is committed, and stays true whoever runs the slot later. So
 *       it needs no transaction, and to lose or repeat one does no harm.
 *   F3. While its records wait, or a sender is not idle, a worker repeats its requests twice a
 *       second, and asks the others to repeat their frontiers. An idle application sends none. */
#ifndef WEIR_RUNTIME_EXCHANGE_H
#define WEIR_RUNTIME_EXCHANGE_H
#include "runtime/lease.h"

/* How often a worker looks where the frontiers topic ends. */
enum { WEIR_LOOK_MS = 5000 };

typedef struct weir_exchange {
    weir_requests requests; /* those of all workers, from the last few seconds */
    weir_requests heard[2]; /* the same: in this period, and in the one before */
    weir_requests own;      /* what its slots requested in this turn */
    weir_requests unsent;
    weir_requests sent; /* since it last repeated them */
    int64_t period_began_ms;
    int64_t repeated_ms;
    int64_t sent_ms;
    int64_t unheard_count; /* of its own reports, since one last came back through the topic */
    int64_t unheard_since_ms;
    bool asks_for_repeat;
    bool owes_repeat;

    int64_t id;            /* of the worker, to know its own reports by */
    int64_t *node_ids;     /* by node index: hashes of their names */
    int64_t **ends;        /* by topic index and partition, for hops: the offsets to name (F1) */
    weir_fetcher *fetcher; /* of the frontiers topic; NULL until its end is known */
    int64_t position;
    int64_t missed_looks; /* at its end, which found reports that the fetcher has not brought */
    weir_buf report;
} weir_exchange;

/* False if out of memory. */
bool weir_exchange_init(weir_worker *worker, weir_arena *arena);
/* Before the client is closed. */
void weir_exchange_close(weir_worker *worker);

/* Takes note of where a partition of a hop, or the frontiers topic, ends. */
weir_status weir_exchange_learn_end(weir_worker *worker, const weir_topic *topic, int32_t partition,
                                    int64_t offset, weir_error **error);

bool weir_exchange_has_stalled(const weir_worker *worker);

/* Before the slots run: hands them the reports that have come. */
weir_status weir_exchange_receive(weir_worker *worker, weir_error **error);
/* After they have run: reports what is new, and lowers `*sleep_ms` to when it has more to do. */
weir_status weir_exchange_send(weir_worker *worker, bool is_busy, int64_t *sleep_ms,
                               weir_error **error);
/* Just after a commit, when every sender can report. */
weir_status weir_exchange_committed(weir_worker *worker, weir_error **error);
#endif
