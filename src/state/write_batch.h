/* The side of the disk (disk.h) that pools use. All states share one database, so each part has a
 * keyspace of its own, which is a prefix of its keys. A pool submits its writes as a batch, which
 * the disk's thread sorts and writes. */
#ifndef WEIR_STATE_WRITE_BATCH_H
#define WEIR_STATE_WRITE_BATCH_H
#include "state/storage_engine.h"

#include <stdatomic.h>
#include <sys/queue.h>

/* A keyspace is one byte for its kind, 8 bytes that identify the state, and one for the index of
 * the part. A state's stash and checkpoint are stored as if they were its last parts. */
enum {
    WEIR_KEYSPACE_BYTES = 10,
    WEIR_KEYSPACE_LOGGED = 1,
    WEIR_KEYSPACE_SCRATCH = 2,
    WEIR_KEYSPACE_COUNTER = 3
};
enum { WEIR_STASH_PART = 0xfe, WEIR_CHECKPOINT_PART = 0xff };

static inline void weir_put_keyspace(uint8_t *at, uint8_t kind, uint64_t number, size_t part) {
    at[0] = kind;
    weir_put_i64(at + 1, (int64_t)number);
    at[WEIR_KEYSPACE_BYTES - 1] = (uint8_t)part;
}

/* Copies of committed changes, no two of which have the same key. Unlike RocksDB's WriteBatch it is
 * not atomic, but a state's checkpoint is written after that state's entries. */
typedef struct weir_write_batch {
    STAILQ_ENTRY(weir_write_batch) in_queue;
    weir_write *writes;
    size_t count;
    atomic_bool done; /* until then the disk owns it; see weir_disk_status for the outcome */
} weir_write_batch;

void weir_write_batch_sort(weir_write_batch *batch);

/* A pool's exclusive right to the keyspaces of one logged state. When a task moves between two
 * workers of a process, this makes the new owner wait until the old one has closed the state. */
typedef struct weir_claim {
    LIST_ENTRY(weir_claim) in_disk;
    uint64_t number;
} weir_claim;

/* Opens a disk without a thread, in a new folder inside `parent` that is removed with the disk. */
weir_status weir_disk_open_temporary(const char *parent, size_t memory_bytes, weir_disk **disk,
                                     weir_error **error);

weir_storage_engine *weir_disk_storage(const weir_disk *disk);

/* False if that number is claimed already. */
bool weir_disk_claim(weir_disk *disk, weir_claim *claim);
void weir_disk_unclaim(weir_disk *disk, weir_claim *claim);
/* A number for scratch keyspaces that no other state on this disk has had. */
uint64_t weir_disk_scratch_number(weir_disk *disk);

void weir_disk_submit(weir_disk *disk, weir_write_batch *batch);
void weir_disk_await(weir_disk *disk, const weir_write_batch *batch);
/* Writes on the caller's thread, ahead of any batches that wait. */
weir_status weir_disk_write(weir_disk *disk, const weir_write *writes, size_t count,
                            weir_error **error);
/* The first failure of a write, if any (D2). */
weir_status weir_disk_status(weir_disk *disk, weir_error **error);
#endif
