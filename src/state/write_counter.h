/* RocksDB takes a manifest that is cut short for one that a crash ended, and replays its log over
 * the files that are left: a checkpoint without its entries. So each write adds one to a sum, and
 * stores its own number. The two differ once a write is lost and a later one is not.
 *
 * Failures are reported in `cause`, as RocksDB's own are. */
#ifndef WEIR_STATE_WRITE_COUNTER_H
#define WEIR_STATE_WRITE_COUNTER_H
#include <rocksdb/c.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct weir_write_counter {
    uint64_t write_count; /* since the database was made */
} weir_write_counter;

/* A database that has a tally must be opened with this. */
void weir_write_counter_configure(rocksdb_options_t *options);

/* Reads the tally, and says whether every write up to the last that is there is there too. */
bool weir_write_counter_load(weir_write_counter *counter, rocksdb_t *db,
                             const rocksdb_readoptions_t *reading, char **cause);

void weir_write_counter_add_to_batch(weir_write_counter *counter, rocksdb_writebatch_t *batch);

/* Its keys sort after all others, so this comes last. */
void weir_write_counter_add_to_file(weir_write_counter *counter, rocksdb_sstfilewriter_t *file,
                                    char **cause);
#endif
