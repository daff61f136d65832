/* Seeds: records that an application writes once in its life. Each commits together with a receipt
 * in a compacted topic, which outlives a reset, as the records do.
 *   S1. Every process writes them under one transactional id, and reads the receipts only after it
 *       has taken that id. So no other writer can commit between its reading and its commit. */
#ifndef WEIR_RUNTIME_SEEDS_H
#define WEIR_RUNTIME_SEEDS_H
#include "runtime/catalog.h"

/* Writes the seeds that have no receipt, and counts them. Every topic of the catalog exists. After
 * WEIR_UNAVAILABLE another process may be at it, so pause before the next call. */
weir_status weir_seeds_write(const weir_catalog *catalog, weir_transport *transport,
                             int64_t wall_ms, size_t *written, weir_error **error);
#endif
