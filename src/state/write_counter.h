/* Detects a kind of damage that RocksDB does not report. If its MANIFEST file is cut short, RocksDB
 * assumes a crash, forgets the SST files that the lost part named, and replays its write-ahead log
 * over the rest. The database may then hold a checkpoint without the entries that it covers.
 *
 * So every write does two more things: it adds one to a sum, with a merge operator, and it stores
 * its own serial number. The two agree unless some write was lost and a later one was kept.
 *
 * These functions report failures in `cause`, as RocksDB's own do. */
#ifndef WEIR_STATE_WRITE_COUNTER_H
#define WEIR_STATE_WRITE_COUNTER_H
#include <rocksdb/c.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct weir_write_counter {
    uint64_t write_count; /* since the database was made */
} weir_write_counter;

/* A database that has a write counter must be opened with these options. */
void weir_write_counter_configure(rocksdb_options_t *options);

/* Reads the counter. Returns false if some write is missing, or the read fails. */
bool weir_write_counter_load(weir_write_counter *counter, rocksdb_t *db,
                             const rocksdb_readoptions_t *reading, char **cause);

void weir_write_counter_add_to_batch(weir_write_counter *counter, rocksdb_writebatch_t *batch);

/* An SST file is written in key order and the counter's keys sort last, so call this last. */
void weir_write_counter_add_to_file(weir_write_counter *counter, rocksdb_sstfilewriter_t *file,
                                    char **cause);
#endif
