/* The disk is the process's local copy of its states: one RocksDB database in a locked folder, and
 * one thread that writes the pools' batches to it. Any thread may call these functions. The disk is
 * only a cache of the changelogs, so losing it costs time but no data.
 *   D1. Writes reach the database in order, so a crash loses only the latest ones.
 *   D2. Once a write has failed, every later one fails too, and each pool reports the cause. To
 *       recover, free the pools and the disk, and open it again. That empties it if it is
 *       damaged. */
#ifndef WEIR_STATE_DISK_H
#define WEIR_STATE_DISK_H
#include "base/bytes.h"
#include "base/heap.h"

typedef struct weir_disk weir_disk;
typedef struct weir_storage_engine weir_storage_engine;

typedef struct weir_disk_options {
    const char *folder;           /* made if missing, with its parents */
    weir_storage_engine *storage; /* borrowed; tests give one in place of a folder */
    size_t memory_bytes;          /* the most that RocksDB's buffers and cache may take */
    weir_heap *heap;              /* on which RocksDB reserves what it has taken; may be NULL */
    /* The caller runs weir_disk_write_next itself, so that a simulation is deterministic. */
    bool no_thread;
    weir_log_fn log; /* may be NULL; told when a damaged folder is emptied */
    void *user;
} weir_disk_options;

/* The `memory_bytes` that suits a process with this budget. */
size_t weir_disk_memory_bytes(size_t budget_bytes);

/* WEIR_UNAVAILABLE if another process holds the folder, WEIR_INCOMPATIBLE if a later release wrote
 * it. */
weir_status weir_disk_open(const weir_disk_options *options, weir_disk **disk, weir_error **error);
/* Its pools must be freed first. Accepts NULL. */
void weir_disk_free(weir_disk *disk);

/* 32 hex digits that name this folder, and so this process across restarts. */
const char *weir_disk_uuid(const weir_disk *disk);
/* The most that it reserves on its heap. */
size_t weir_disk_most_reserved_bytes(const weir_disk *disk);
/* Roughly what the database occupies. */
uint64_t weir_disk_bytes(weir_disk *disk);

/* Writes the oldest batch that a pool has submitted. Returns false if there is none. */
bool weir_disk_write_next(weir_disk *disk);

/* Deletes the stored state in a folder that no process holds, and keeps its uuid. */
weir_status weir_disk_reset(const char *path, weir_error **error);
#endif
