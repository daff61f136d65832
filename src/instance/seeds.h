/* A seed is a record that an application writes once in its life, such as a row of INSERT INTO ...
 * VALUES. Each commits together with a receipt in a compacted topic. Like the seeds themselves, the
 * receipts outlive a reset.
 *   S1. Every process writes seeds under the same transactional id, and reads the receipts only
 * after it has taken that id. So no other writer can commit between its reading and its commit. */
#ifndef WEIR_INSTANCE_SEEDS_H
#define WEIR_INSTANCE_SEEDS_H
#include "instance/catalog.h"

/* Writes the seeds that have no receipt, and counts them. Every topic of the catalog exists. After
 * WEIR_UNAVAILABLE another process may be at it, so pause before the next call. */
weir_status weir_seeds_write(const weir_catalog *catalog, weir_transport *transport,
                             int64_t wall_ms, size_t *written, weir_error **error);
#endif
