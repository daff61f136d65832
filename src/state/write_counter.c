#include "state/write_counter.h"

#include "state/write_batch.h"

#include <endian.h>

enum { KEY_BYTES = 2 };
static const char sum_key[KEY_BYTES] = {WEIR_KEYSPACE_COUNTER, 0};
static const char number_key[KEY_BYTES] = {WEIR_KEYSPACE_COUNTER, 1};

/* RocksDB's adding operator works on little-endian numbers. */
static const char one[sizeof(uint64_t)] = {1};

void weir_write_counter_configure(rocksdb_options_t *options) {
    rocksdb_options_set_uint64add_merge_operator(options);
}

static uint64_t read_number(rocksdb_t *db, const rocksdb_readoptions_t *reading, const char *key,
                            char **cause) {
    uint64_t number = 0;
    size_t size = 0;
    char *value = rocksdb_get(db, reading, key, KEY_BYTES, &size, cause);
    if (value && size == sizeof number) memcpy(&number, value, size);
    rocksdb_free(value);
    return le64toh(number);
}

bool weir_write_counter_load(weir_write_counter *counter, rocksdb_t *db,
                             const rocksdb_readoptions_t *reading, char **cause) {
    uint64_t sum = read_number(db, reading, sum_key, cause);
    if (!*cause) counter->write_count = read_number(db, reading, number_key, cause);
    return !*cause && sum == counter->write_count;
}

void weir_write_counter_add_to_batch(weir_write_counter *counter, rocksdb_writebatch_t *batch) {
    const uint64_t number = htole64(++counter->write_count);
    rocksdb_writebatch_merge(batch, sum_key, KEY_BYTES, one, sizeof one);
    rocksdb_writebatch_put(batch, number_key, KEY_BYTES, (const char *)&number, sizeof number);
}

void weir_write_counter_add_to_file(weir_write_counter *counter, rocksdb_sstfilewriter_t *file,
                                    char **cause) {
    const uint64_t number = htole64(++counter->write_count);
    rocksdb_sstfilewriter_merge(file, sum_key, KEY_BYTES, one, sizeof one, cause);
    if (*cause) return;
    rocksdb_sstfilewriter_put(file, number_key, KEY_BYTES, (const char *)&number, sizeof number,
                              cause);
}
