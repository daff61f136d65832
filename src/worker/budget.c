#include "worker/budget.h"

#include "base/error.h"
#include "base/times.h"
#include "state/changelog.h"

enum { RECORD_ROOM_BYTES = 8 << 20, PROGRESS_PARTS = 2 };

size_t weir_count_input_partitions(const weir_layout *layout) {
    size_t count = 0;
    for (size_t i = 0; i < layout->topic_count; i++) {
        const weir_topic *topic = &layout->topics[i];
        if (topic->role == WEIR_ROLE_SOURCE || topic->role == WEIR_ROLE_HOP)
            count += (size_t)topic->partition_count;
    }
    return count;
}

/* What the heap has even when RocksDB takes all that it may. */
static size_t certain_bytes(const weir_shared *shared) {
    return shared->setup.heap->limit_bytes - weir_disk_most_reserved_bytes(shared->setup.disk);
}

/* The headroom is for the blocks that are being filled for each partition, and for large records on
 * their way through. A growing buffer may be half empty. Queued input gets its eighth as it grows.
 */
weir_sharing_rule weir_budget_sharing_rule(const weir_shared *shared) {
    size_t heap_bytes = certain_bytes(shared);
    int64_t block_bytes = weir_max(1 << 20, (int64_t)shared->slot_count * (16 << 10));
    size_t working_bytes = weir_count_input_partitions(shared->layout) * (size_t)block_bytes +
                           shared->worker_count * RECORD_ROOM_BYTES;
    size_t most_bytes = working_bytes + heap_bytes / 8;
    return (weir_sharing_rule){
        .pool_count = shared->worker_count,
        .headroom_bytes = working_bytes + heap_bytes / 16,
        .most_left_bytes = most_bytes < heap_bytes / 8 * 3 ? most_bytes : heap_bytes / 8 * 3};
}

size_t weir_budget_pool_bytes(const weir_shared *shared) {
    if (shared->setup.pool_bytes) return shared->setup.pool_bytes;
    return (certain_bytes(shared) - weir_budget_sharing_rule(shared).most_left_bytes) /
           shared->worker_count;
}

size_t weir_budget_queue_bytes(const weir_shared *shared) {
    if (shared->setup.queue_bytes) return shared->setup.queue_bytes;
    return certain_bytes(shared) / 8 / shared->worker_count;
}

weir_status weir_budget_check(const weir_shared *shared, weir_error **error) {
    const weir_graph *graph = shared->layout->graph;
    size_t parts = PROGRESS_PARTS;
    for (size_t i = 0; i < graph->node_count; i++) parts += graph->nodes[i]->state.part_count;
    size_t slots = (shared->slot_count + shared->worker_count - 1) / shared->worker_count;
    size_t floor_bytes = weir_kv_pool_floor_bytes(parts * slots);
    size_t pool_bytes = weir_budget_pool_bytes(shared);
    if (shared->setup.pool_bytes || pool_bytes >= floor_bytes) return WEIR_OK;
    int64_t given = shared->options->memory_bytes;
    double budget = given ? (double)given : (double)WEIR_DEFAULT_MEMORY_BYTES;
    double needed = budget * (double)floor_bytes / (double)(pool_bytes + 1);
    return weir_fail(error, WEIR_NO_MEMORY,
                     "the memory budget is too small for this topology on %zu partitions and %zu "
                     "threads; give it at least %.0f MiB",
                     shared->slot_count, shared->worker_count, needed / (1 << 20) + 1);
}
