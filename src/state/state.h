/* State stores. Start here to read src/state; docs/state.md has the sizes and the stored formats.
 *
 * A *state* is what Kafka Streams calls a state store: the data of one step in one task, backed by
 * one partition of a changelog topic. It consists of a few *parts*, each a map from bytes to bytes
 * (kv.h), much as a RocksDB database consists of column families. All the states of one thread
 * belong to a *pool*, which holds that thread's share of the memory budget. Only that thread uses
 * them, so nothing locks.
 *
 * Kafka Streams puts a small cache in front of one RocksDB for each store. In Weir the entries live
 * in hash tables and B+ trees in memory, and the whole process has one RocksDB behind them, called
 * the *disk* (disk.h). The disk holds what does not fit in memory, and a copy that lets a restart
 * skip most of the changelog. The changelog is the truth. A write goes through these phases:
 *
 *   1. weir_kv_put changes the entry in memory, where it is now *uncommitted*.
 *   2. The commit sends the entry's last value to the changelog, inside the transaction. The entry
 *      is now *dirty*: committed, but not on disk.
 *   3. Some time later, a background thread writes the dirty entries to disk, followed by a
 *      checkpoint of the changelog offset. The entry is now *clean*. While memory is plentiful,
 *      many entries at once go more cheaply to a *stash* on disk, and stay dirty.
 *   4. If memory runs short, clean entries are evicted. They have then *spilled*, and a get reads
 *      them back from disk.
 *
 * So the disk never holds an uncommitted value, and recovery is the same after a crash and after an
 * aborted transaction: forget what is in memory, and replay the changelog from the checkpoint. A
 * run on files has an *unlogged* pool, which skips phase 2 and opens a disk only if it must spill.
 *
 * Steps use this header and kv.h, workers use changelog.h too, and the instance opens the disk with
 * disk.h. Queues of records use prefetch.h. The other files are private. From the top down, they
 * are:
 *
 *   state.c, restore.c   open and close a state; find its checkpoint and its entries on disk
 *   changelog.c          writes and replays the changelog's messages
 *   pool.c, share        decide when to write back, evict, commit and pause; size a pool's share
 *   writeback, stash.h, checkpoint, evict.c
 *                        write entries and checkpoints to disk, and drop entries from memory
 *   rewrite, trim        keep the changelog short, in place of Kafka's compaction
 *   kv.c, spilled        get, put and seek, in memory and on disk
 *   index, hash_table, tree, dirty_list, bloom, item, slab, allocator, huge_pages
 *                        the data structures in memory
 *   disk, write_batch, storage_engine, rocks, write_counter, folder
 *                        the thread that writes, RocksDB, and the folder that holds it
 *   internal.h           the structs that they share
 *   failure.c            the pool's error */
#ifndef WEIR_STATE_STATE_H
#define WEIR_STATE_STATE_H
#include "base/heap.h"
#include "state/kv.h"

enum { WEIR_MAX_PARTS = 8 };

typedef struct weir_state_spec {
    const char *name;
    weir_kv_spec parts[WEIR_MAX_PARTS];
    size_t part_count;
} weir_state_spec;

typedef struct weir_kv_pool weir_kv_pool;
typedef struct weir_state weir_state;

/* A pool for a run without changelogs, in which every write counts as committed. Its states keep
 * within `share_bytes` by spilling to a temporary folder, made in `spill_dir` (NULL: $TMPDIR) when
 * first needed and removed with the pool. */
weir_status weir_kv_pool_new_unlogged(weir_heap *heap, size_t share_bytes, const char *spill_dir,
                                      weir_kv_pool **pool, weir_error **error);
/* Says that all of its states are about to be closed, and the pool freed. Closing a large state is
 * then much quicker, as its entries are not freed one by one. The pool evicts nothing from now on.
 */
void weir_kv_pool_begin_teardown(weir_kv_pool *pool);
/* Its states must be closed first. */
void weir_kv_pool_free(weir_kv_pool *pool);

/* How pools share their heap with its other users: see share.h. */
typedef struct weir_sharing_rule {
    size_t pool_count;
    size_t headroom_bytes;  /* stays free, beyond what the others have allocated */
    size_t most_left_bytes; /* however much they allocate, the pools leave them no more */
} weir_sharing_rule;

/* From now on the pool's share is not fixed, but follows what the heap's other users leave. */
void weir_kv_pool_share_heap(weir_kv_pool *pool, const weir_sharing_rule *rule);

/* Why the last call on one of its states failed, or NULL. */
const weir_error *weir_kv_pool_error(const weir_kv_pool *pool);

/* Whether its states are written to changelogs. */
bool weir_kv_pool_is_logged(const weir_kv_pool *pool);

/* Whether the pool is under memory pressure. If so, the caller should stop before the next record
 * to maintain it, and perhaps to commit. It is cheap enough to ask after every record. */
bool weir_kv_pool_is_pressed(const weir_kv_pool *pool);
/* Writes back and evicts entries as needed. Bytes that a get or a seek has lent become invalid
 * (K2), so call it only between records. */
weir_status weir_kv_pool_maintain(weir_kv_pool *pool);

/* Opens an empty state, which borrows `spec` until it is closed. A state that has a changelog must
 * then be restored before it is used: see changelog.h. */
weir_status weir_state_open(weir_kv_pool *pool, const weir_state_spec *spec, int32_t partition,
                            weir_state **out);
/* Forgets whatever is not on disk, as a crash would. Accepts NULL. */
void weir_state_close(weir_state *state);

weir_kv *weir_state_part(weir_state *state, size_t index);
#endif
