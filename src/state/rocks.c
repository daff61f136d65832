#include "state/rocks.h"

#include "base/error.h"
#include "state/folder.h"
#include "state/write_counter.h"

#include <errno.h>
#include <pthread.h>
#include <rocksdb/c.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    BATCH_BYTES = 128 << 10,
    MIN_FILE_BYTES = 2 << 20,
    BUFFERED_KEY_BYTES = 32,
    MIN_MEMORY_BYTES = 2 << 20,
    MAX_WRITE_BUFFER_BYTES = 16 << 20,
    BLOCK_BYTES = 4 << 10,
    READ_BYTES_PER_MEASUREMENT = 256 << 10,
    /* How many sorted runs start a compaction, and how many more slow writes down or stop them. */
    RUNS_WHILE_UNREAD = 30,
    RUNS_ONCE_READ = 10,
    RUNS_TO_SLOWDOWN = 20,
    RUNS_TO_STOP = 30,
    LOOKUPS_TO_COUNT_AS_READ = 4096
};

/* What RocksDB has taken of the memory budget. Its cache fills only if entries are read back, so
 * until then state can use that memory. */
typedef struct reservation {
    weir_heap *heap; /* NULL if none is kept */
    size_t most_bytes;
    atomic_size_t read_bytes; /* since the last measurement */
    pthread_mutex_t mutex;    /* guards the rest */
    size_t bytes;
} reservation;

typedef struct rocks {
    weir_storage_engine storage;
    weir_folder folder;
    rocksdb_t *db;
    rocksdb_options_t *options;
    size_t buffer_bytes;
    reservation reserved;
    atomic_size_t lookups; /* gets and seeks */
    rocksdb_readoptions_t *reading;
    rocksdb_writeoptions_t *writing;
    pthread_mutex_t mutex; /* held for a write, and over what follows */
    bool has_buffered;     /* the write buffer may not be empty */
    int run_limit;
    weir_write_counter counter; /* not kept in a temporary folder, which is never opened again */
} rocks;

typedef struct rocks_cursor {
    rocks *owner;
    rocksdb_readoptions_t *reading;
    rocksdb_iterator_t *iterator; /* reads its bounds from the buffers below, at each move */
    weir_buf low;
    weir_buf high;
    bool forward;
} rocks_cursor;

static const char *chars(weir_bytes bytes) {
    return (const char *)bytes.data;
}

/* Turns RocksDB's error text into a status and an error, and frees it. `cause` is NULL after a
 * success. */
static weir_status check(rocks *r, char *cause, const char *action, weir_error **error) {
    if (!cause) return WEIR_OK;
    weir_status status;
    if (!r->folder.temporary && (strstr(cause, "Corruption") || strstr(cause, strerror(ENOENT)))) {
        weir_folder_mark_damaged(&r->folder);
        status = weir_fail(error, WEIR_CORRUPT,
                           "the state folder %s is damaged (%s); the next start empties it and "
                           "rebuilds it from the changelogs",
                           r->folder.path, cause);
    } else {
        status = weir_folder_fail(r->folder.path, action, cause, error);
    }
    rocksdb_free(cause);
    return status;
}

static size_t property(rocks *r, const char *name) {
    uint64_t value = 0;
    return rocksdb_property_int(r->db, name, &value) == 0 ? value : r->reserved.most_bytes;
}

/* Compactions and open files cannot be measured, and get the sixth that open_database leaves them.
 * The reservation never falls, because what RocksDB frees stays with malloc for its threads. */
static void reserve_memory(rocks *r) {
    reservation *own = &r->reserved;
    if (!own->heap) return;
    size_t bytes = own->most_bytes / 6 + property(r, "rocksdb.size-all-mem-tables") +
                   property(r, "rocksdb.block-cache-usage");
    if (bytes > own->most_bytes) bytes = own->most_bytes;
    pthread_mutex_lock(&own->mutex);
    if (bytes > own->bytes) weir_heap_reserve(own->heap, &own->bytes, bytes);
    pthread_mutex_unlock(&own->mutex);
}

/* A read may have brought about this much into the cache. */
static void note_read(rocks *r, size_t size) {
    if (atomic_fetch_add(&r->reserved.read_bytes, size) + size < READ_BYTES_PER_MEASUREMENT) return;
    atomic_store(&r->reserved.read_bytes, 0);
    reserve_memory(r);
}

static void note_lookup(rocks *r) {
    atomic_fetch_add_explicit(&r->lookups, 1, memory_order_relaxed);
    note_read(r, BLOCK_BYTES);
}

static weir_status read_value(rocks *r, const rocksdb_readoptions_t *options, weir_bytes key,
                              weir_buf *value, weir_error **error) {
    char *cause = NULL;
    rocksdb_pinnableslice_t *found =
        rocksdb_get_pinned(r->db, options, chars(key), key.size, &cause);
    WEIR_TRY(check(r, cause, "read", error));
    if (!found) return weir_buf_assign(value, WEIR_NULL);
    size_t size = 0;
    const char *data = rocksdb_pinnableslice_value(found, &size);
    weir_status status = weir_buf_assign(value, size ? weir_bytes_of(data, size) : WEIR_EMPTY);
    rocksdb_pinnableslice_destroy(found);
    return status;
}

static weir_status get(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                       weir_error **error) {
    rocks *r = (rocks *)self;
    WEIR_TRY(read_value(r, r->reading, key, value, error));
    note_lookup(r);
    note_read(r, value->size);
    return WEIR_OK;
}

static weir_status get_once(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                            weir_error **error) {
    rocksdb_readoptions_t *options = rocksdb_readoptions_create();
    rocksdb_readoptions_set_fill_cache(options, 0);
    weir_status status = read_value((rocks *)self, options, key, value, error);
    rocksdb_readoptions_destroy(options);
    return status;
}

static void add_to_batch(rocks *r, rocksdb_writebatch_t *batch, const weir_write *w, char **cause) {
    /* Deleting whole files frees their space without waiting for a compaction. That call includes
     * the end of its range, so it is given a slightly lower end. */
    if (w->kind == WEIR_WRITE_EXPIRY)
        rocksdb_delete_file_in_range(r->db, chars(w->key), w->key.size, chars(w->value),
                                     w->value.size - 1, cause);
    if (w->kind != WEIR_WRITE_KEY)
        rocksdb_writebatch_delete_range(batch, chars(w->key), w->key.size, chars(w->value),
                                        w->value.size);
    else if (w->value.data)
        rocksdb_writebatch_put(batch, chars(w->key), w->key.size, chars(w->value), w->value.size);
    else
        rocksdb_writebatch_delete(batch, chars(w->key), w->key.size);
}

static char *write_through_buffer(rocks *r, const weir_write *writes, size_t count,
                                  bool only_ranges) {
    rocksdb_writebatch_t *batch = rocksdb_writebatch_create();
    char *cause = NULL;
    size_t bytes = 0;
    for (size_t i = 0; i < count && !cause; i++) {
        if (!only_ranges || writes[i].kind != WEIR_WRITE_KEY) {
            add_to_batch(r, batch, &writes[i], &cause);
            bytes += writes[i].key.size + writes[i].value.size;
        }
        if (cause || !bytes || (bytes < BATCH_BYTES && i + 1 < count)) continue;
        r->has_buffered = true;
        if (!r->folder.temporary) weir_write_counter_add_to_batch(&r->counter, batch);
        rocksdb_write(r->db, r->writing, batch, &cause);
        rocksdb_writebatch_clear(batch);
        bytes = 0;
    }
    rocksdb_writebatch_destroy(batch);
    return cause;
}

static char *write_file(rocks *r, const char *path, const weir_write *writes, size_t count) {
    char *cause = NULL;
    rocksdb_envoptions_t *env = rocksdb_envoptions_create();
    rocksdb_sstfilewriter_t *file = rocksdb_sstfilewriter_create(env, r->options);
    rocksdb_sstfilewriter_open(file, path, &cause);
    for (const weir_write *w = writes; w < writes + count && !cause; w++) {
        if (w->kind != WEIR_WRITE_KEY) continue;
        if (w->value.data)
            rocksdb_sstfilewriter_put(file, chars(w->key), w->key.size, chars(w->value),
                                      w->value.size, &cause);
        else
            rocksdb_sstfilewriter_delete(file, chars(w->key), w->key.size, &cause);
    }
    if (!cause && !r->folder.temporary) weir_write_counter_add_to_file(&r->counter, file, &cause);
    if (!cause) rocksdb_sstfilewriter_finish(file, &cause);
    rocksdb_sstfilewriter_destroy(file);
    rocksdb_envoptions_destroy(env);
    return cause;
}

static char *empty_buffer(rocks *r) {
    if (!r->has_buffered) return NULL;
    char *cause = NULL;
    rocksdb_flushoptions_t *options = rocksdb_flushoptions_create();
    rocksdb_flush(r->db, options, &cause);
    rocksdb_flushoptions_destroy(options);
    r->has_buffered = cause != NULL;
    return cause;
}

/* The file must become the newest run, as if it had been flushed, since both a crash and universal
 * compaction go by that order. So the write buffer is emptied first, and a snapshot is held, which
 * makes RocksDB give the file the next sequence number instead of fitting it in lower down. */
static char *ingest(rocks *r, const weir_write *writes, size_t count) {
    char path[sizeof r->folder.database + 16];
    (void)snprintf(path, sizeof path, "%s/slice", r->folder.database);
    (void)remove(path); /* a crash may have left it linked to a live file */
    char *cause = write_through_buffer(r, writes, count, true);
    if (!cause) cause = write_file(r, path, writes, count);
    if (!cause) cause = empty_buffer(r);
    if (!cause) {
        rocksdb_ingestexternalfileoptions_t *options = rocksdb_ingestexternalfileoptions_create();
        rocksdb_ingestexternalfileoptions_set_move_files(options, 1);
        const rocksdb_snapshot_t *snapshot = rocksdb_create_snapshot(r->db);
        rocksdb_ingest_external_file(r->db, (const char *[]){path}, 1, options, &cause);
        rocksdb_release_snapshot(r->db, snapshot);
        rocksdb_ingestexternalfileoptions_destroy(options);
    }
    (void)remove(path);
    return cause;
}

/* Compaction costs about as much as writing did, and it mainly serves lookups, each of which may
 * visit every run. While state fits in memory there are hardly any, so more runs may gather. If
 * RocksDB cannot store the new options, the next write reports what is wrong with the disk. */
static void compact_sooner_if_read(rocks *r) {
    if (r->run_limit == RUNS_ONCE_READ || atomic_load(&r->lookups) < LOOKUPS_TO_COUNT_AS_READ)
        return;
    r->run_limit = RUNS_ONCE_READ;
    static const char *const names[] = {"level0_file_num_compaction_trigger",
                                        "level0_slowdown_writes_trigger",
                                        "level0_stop_writes_trigger"};
    static const int beyond[] = {0, RUNS_TO_SLOWDOWN, RUNS_TO_STOP};
    char texts[WEIR_COUNT(names)][16];
    const char *values[WEIR_COUNT(names)];
    for (size_t i = 0; i < WEIR_COUNT(names); i++) {
        (void)snprintf(texts[i], sizeof texts[i], "%d", r->run_limit + beyond[i]);
        values[i] = texts[i];
    }
    char *cause = NULL;
    rocksdb_set_options(r->db, (int)WEIR_COUNT(names), names, values, &cause);
    rocksdb_free(cause);
}

/* A batch that would fill much of a write buffer is written as an SST file and ingested, which
 * takes a third of the work. Only the batches of write-backs are that large, and they come one at a
 * time. */
static weir_status write_all(weir_storage_engine *self, const weir_write *writes, size_t count,
                             weir_error **error) {
    rocks *r = (rocks *)self;
    size_t bytes = 0;
    for (const weir_write *w = writes; w < writes + count; w++)
        if (w->kind == WEIR_WRITE_KEY) bytes += w->key.size + w->value.size + BUFFERED_KEY_BYTES;
    pthread_mutex_lock(&r->mutex);
    char *cause = count > 1 && bytes >= r->buffer_bytes / 4
                      ? ingest(r, writes, count)
                      : write_through_buffer(r, writes, count, false);
    /* If this came first, its compaction could end during the ingestion, and RocksDB would then
     * keep the merged files until its next flush or compaction. */
    compact_sooner_if_read(r);
    pthread_mutex_unlock(&r->mutex);
    reserve_memory(r);
    return check(r, cause, "write to", error);
}

static weir_status sync_writes(weir_storage_engine *self, weir_error **error) {
    rocks *r = (rocks *)self;
    char *cause = NULL;
    rocksdb_flush_wal(r->db, 1, &cause);
    return check(r, cause, "write to", error);
}

static uint64_t measure(weir_storage_engine *self, weir_bytes low, weir_bytes high) {
    const char *from = chars(low);
    const char *to = chars(high);
    uint64_t bytes = 0;
    char *cause = NULL;
    rocksdb_approximate_sizes(((rocks *)self)->db, 1, &from, &low.size, &to, &high.size, &bytes,
                              &cause);
    rocksdb_free(cause); /* the next read or write reports it */
    return bytes;
}

static weir_storage_cursor *cursor_new(weir_storage_engine *self) {
    rocks_cursor *c = calloc(1, sizeof *c);
    if (!c) return NULL;
    c->owner = (rocks *)self;
    c->reading = rocksdb_readoptions_create();
    return (weir_storage_cursor *)c;
}

static void cursor_free(weir_storage_cursor *cursor) {
    rocks_cursor *c = (rocks_cursor *)cursor;
    if (c->iterator) rocksdb_iter_destroy(c->iterator);
    rocksdb_readoptions_destroy(c->reading);
    weir_buf_release(&c->low);
    weir_buf_release(&c->high);
    free(c);
}

static weir_status current(rocks_cursor *c, weir_entry *entry, weir_error **error) {
    *entry = (weir_entry){WEIR_NULL, WEIR_NULL};
    if (!rocksdb_iter_valid(c->iterator)) {
        char *cause = NULL;
        rocksdb_iter_get_error(c->iterator, &cause);
        return check(c->owner, cause, "read", error);
    }
    entry->key.data = (const uint8_t *)rocksdb_iter_key(c->iterator, &entry->key.size);
    entry->value.data = (const uint8_t *)rocksdb_iter_value(c->iterator, &entry->value.size);
    if (!entry->value.size) entry->value = WEIR_EMPTY;
    note_read(c->owner, entry->key.size + entry->value.size);
    return WEIR_OK;
}

/* The bounds keep RocksDB from walking the tombstones that lie beyond them. */
static weir_status seek(weir_storage_cursor *cursor, weir_bytes low, weir_bytes high, bool forward,
                        weir_entry *entry, weir_error **error) {
    rocks_cursor *c = (rocks_cursor *)cursor;
    WEIR_TRY(weir_buf_assign(&c->low, low));
    WEIR_TRY(weir_buf_assign(&c->high, high));
    rocksdb_readoptions_set_iterate_lower_bound(c->reading, (const char *)c->low.data, low.size);
    rocksdb_readoptions_set_iterate_upper_bound(c->reading, (const char *)c->high.data, high.size);
    if (!c->iterator) c->iterator = rocksdb_create_iterator(c->owner->db, c->reading);
    c->forward = forward;
    note_lookup(c->owner);
    if (forward)
        rocksdb_iter_seek(c->iterator, chars(low), low.size);
    else
        rocksdb_iter_seek_to_last(c->iterator);
    return current(c, entry, error);
}

static weir_status next(weir_storage_cursor *cursor, weir_entry *entry, weir_error **error) {
    rocks_cursor *c = (rocks_cursor *)cursor;
    if (c->forward)
        rocksdb_iter_next(c->iterator);
    else
        rocksdb_iter_prev(c->iterator);
    return current(c, entry, error);
}

/* Two write buffers take a third of the memory at most, and the cache, which favours indexes and
 * filters, takes half. The rest is for compactions and open files. A small write buffer also keeps
 * the log short that an open must read.
 *
 * Batches are small and their keys scattered, so levelled compaction would copy each entry about
 * ten times. Universal compaction copies it three or four times, and takes more disk. The oldest
 * run has no filters: the pool's Bloom filters already stop most reads of absent keys. */
static char *open_database(rocks *r, size_t memory_bytes) {
    if (memory_bytes < MIN_MEMORY_BYTES) memory_bytes = MIN_MEMORY_BYTES;
    size_t buffer = memory_bytes / 6;
    if (buffer > MAX_WRITE_BUFFER_BYTES) buffer = MAX_WRITE_BUFFER_BYTES;
    r->buffer_bytes = buffer;
    r->run_limit = r->folder.temporary ? RUNS_ONCE_READ : RUNS_WHILE_UNREAD;
    char text[2048];
    (void)snprintf(
        text, sizeof text,
        "create_if_missing=true;write_buffer_size=%zu;max_write_buffer_number=2;"
        "allow_concurrent_memtable_write=false;memtable_whole_key_filtering=true;"
        "memtable_prefix_bloom_size_ratio=0.02;compression=kNoCompression;"
        "compaction_style=kCompactionStyleUniversal;level0_file_num_compaction_trigger=%d;"
        "compaction_options_universal={size_ratio=30;max_size_amplification_percent=100};"
        "level0_slowdown_writes_trigger=%d;level0_stop_writes_trigger=%d;"
        "optimize_filters_for_hits=true;compaction_readahead_size=65536;"
        "target_file_size_base=%zu;max_open_files=384;skip_stats_update_on_db_open=true;"
        "avoid_flush_during_shutdown=true;info_log_level=WARN_LEVEL;keep_log_file_num=2;"
        "max_log_file_size=1048576;max_manifest_file_size=4194304;stats_dump_period_sec=0;"
        "stats_persist_period_sec=0;allow_fallocate=false;"
        "block_based_table_factory={filter_policy=bloomfilter:10:false;"
        "block_cache={capacity=%zu;num_shard_bits=2;high_pri_pool_ratio=0.8};"
        "cache_index_and_filter_blocks=true;index_type=kTwoLevelIndexSearch;"
        "partition_filters=true;checksum=kXXH3;format_version=5}",
        buffer, r->run_limit, r->run_limit + RUNS_TO_SLOWDOWN, r->run_limit + RUNS_TO_STOP,
        buffer * 2 + MIN_FILE_BYTES, memory_bytes / 2);
    char *cause = NULL;
    rocksdb_options_t *base = rocksdb_options_create();
    rocksdb_get_options_from_string(base, text, r->options, &cause);
    weir_write_counter_configure(r->options);
    if (!cause) r->db = rocksdb_open(r->options, r->folder.database, &cause);
    rocksdb_options_destroy(base);
    return cause;
}

/* Any failure to open counts as damage, except a refusal by the system, which emptying the folder
 * would not cure. */
static bool is_damage(const char *cause) {
    static const int refusals[] = {ENOSPC, EDQUOT, EACCES, EPERM, EROFS, EMFILE, ENFILE, ENOMEM};
    for (size_t i = 0; i < WEIR_COUNT(refusals); i++)
        if (strstr(cause, strerror(refusals[i]))) return false;
    return true;
}

static weir_status empty(rocks *r, const weir_disk_options *options, const char *cause,
                         weir_error **error) {
    char message[1024];
    (void)snprintf(message, sizeof message,
                   "the state folder %.400s is damaged (%.400s); emptying it, to rebuild it from "
                   "the changelogs",
                   r->folder.path, cause);
    if (options->log) options->log(options->user, WEIR_LOG_WARNING, "state_damaged", message);
    if (r->db) rocksdb_close(r->db);
    r->db = NULL;
    r->counter = (weir_write_counter){0};
    return weir_folder_empty(&r->folder, error);
}

static weir_status open_or_rebuild(rocks *r, const weir_disk_options *options, weir_error **error) {
    if (r->folder.damaged) WEIR_TRY(empty(r, options, "as found earlier", error));
    char *cause = open_database(r, options->memory_bytes);
    bool is_whole = !cause && weir_write_counter_load(&r->counter, r->db, r->reading, &cause);
    if (!is_whole && (!cause || is_damage(cause))) {
        weir_status status = empty(r, options, cause ? cause : "some writes are missing", error);
        rocksdb_free(cause);
        WEIR_TRY(status);
        cause = open_database(r, options->memory_bytes);
    }
    if (!cause) return WEIR_OK;
    weir_status status = weir_folder_fail(r->folder.path, "open", cause, error);
    rocksdb_free(cause);
    return status;
}

weir_status weir_rocks_open(const weir_disk_options *options, bool temporary,
                            weir_storage_engine **storage, weir_error **error) {
    static const weir_storage_ops ops = {get,        get_once,    write_all, sync_writes, measure,
                                         cursor_new, cursor_free, seek,      next};
    *storage = NULL;
    rocks *r = calloc(1, sizeof *r);
    if (!r) return weir_fail_memory(error);
    weir_status status = temporary ? weir_folder_open_temporary(&r->folder, options->folder, error)
                                   : weir_folder_open(&r->folder, options->folder, error);
    if (status != WEIR_OK) {
        free(r);
        return status;
    }
    r->storage.ops = &ops;
    r->mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    r->reserved = (reservation){.heap = options->heap,
                                .most_bytes = options->memory_bytes,
                                .mutex = PTHREAD_MUTEX_INITIALIZER};
    r->has_buffered = true;
    memcpy(r->storage.uuid, r->folder.uuid, sizeof r->storage.uuid);
    r->options = rocksdb_options_create();
    r->reading = rocksdb_readoptions_create();
    r->writing = rocksdb_writeoptions_create();
    rocksdb_writeoptions_disable_WAL(r->writing, temporary);
    status = open_or_rebuild(r, options, error);
    if (status == WEIR_OK)
        *storage = &r->storage;
    else
        weir_rocks_free(&r->storage);
    return status;
}

void weir_rocks_free(weir_storage_engine *storage) {
    rocks *r = (rocks *)storage;
    if (!r) return;
    if (r->db) rocksdb_close(r->db);
    rocksdb_options_destroy(r->options);
    rocksdb_readoptions_destroy(r->reading);
    rocksdb_writeoptions_destroy(r->writing);
    weir_folder_close(&r->folder);
    weir_heap_reserve(r->reserved.heap, &r->reserved.bytes, 0);
    pthread_mutex_destroy(&r->reserved.mutex);
    pthread_mutex_destroy(&r->mutex);
    free(r);
}
