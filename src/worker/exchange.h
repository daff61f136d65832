/* Workers exchange frontiers through reports. docs/time.md explains the rule that these serve.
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
#ifndef WEIR_WORKER_EXCHANGE_H
#define WEIR_WORKER_EXCHANGE_H
#include "worker/runner.h"

/* How often a worker looks where the frontiers topic ends. */
enum { WEIR_LOOK_MS = 5000 };

bool weir_exchange_init(weir_worker *worker, weir_arena *arena);
/* Before the client is closed. */
void weir_exchange_close(weir_worker *worker);

/* Takes note of where a partition of a hop, or the frontiers topic, ends. */
weir_status weir_exchange_learn_end(weir_worker *worker, const weir_topic *topic, int32_t partition,
                                    int64_t offset, weir_error **error);

/* Where the worker last learnt that a partition of a hop ends. */
int64_t weir_exchange_hop_end(const weir_worker *worker, const weir_topic *hop, int32_t partition);
/* Whether it is reading the frontiers topic, which it does once it has learnt where that ends. */
bool weir_exchange_is_listening(const weir_worker *worker);
/* Has all workers report their frontiers again. */
void weir_exchange_ask_for_repeat(weir_worker *worker);

/* The requests of all workers, from the last few seconds. They stay at this address. */
const weir_requests *weir_exchange_requests(const weir_worker *worker);

/* Whether reports have stopped coming through the broker, so that the client must be broken. */
bool weir_exchange_has_stalled(const weir_worker *worker);

/* Before the slots run: hands them the reports that have come. */
weir_status weir_exchange_receive(weir_worker *worker, weir_error **error);
/* After they have run: reports what is new, and lowers `*sleep_ms` to when it has more to do. */
weir_status weir_exchange_send(weir_worker *worker, bool is_busy, int64_t *sleep_ms,
                               weir_error **error);
/* Just after a commit, when every sender can report. */
weir_status weir_exchange_committed(weir_worker *worker, weir_error **error);
#endif
