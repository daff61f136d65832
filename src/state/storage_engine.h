/* The interface between the disk and the database under it, which is an ordered map that applies
 * writes in order. rocks.h implements it with RocksDB, which any thread may call. Tests implement
 * it in memory, so that they can simulate crashes and full disks. */
#ifndef WEIR_STATE_STORAGE_ENGINE_H
#define WEIR_STATE_STORAGE_ENGINE_H
#include "base/buf.h"
#include "state/disk.h"
#include "state/kv.h"

enum { WEIR_UUID_DIGITS = 32 };

typedef enum weir_write_kind {
    WEIR_WRITE_KEY,   /* a null value deletes */
    WEIR_WRITE_RANGE, /* deletes from `key` up to `value` */
    WEIR_WRITE_EXPIRY /* the same, but a crash may leave any of them, as none is read again */
} weir_write_kind;

typedef struct weir_write {
    weir_bytes key;
    weir_bytes value;
    weir_write_kind kind;
    uint64_t head; /* for sorting */
} weir_write;

/* An iterator. It may or may not see the writes that follow its creation. */
typedef struct weir_storage_cursor weir_storage_cursor;

typedef struct weir_storage_ops {
    /* Leaves `value` null if the key is absent. */
    weir_status (*get)(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                       weir_error **error);
    /* The same, for a value that will not be read again, and so is not worth caching. */
    weir_status (*get_once)(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                            weir_error **error);
    /* The writes are sorted by key. After a failure or a crash, a checkpoint among them has been
     * written only if all before it have. */
    weir_status (*write)(weir_storage_engine *self, const weir_write *writes, size_t count,
                         weir_error **error);
    /* Makes all earlier writes durable. */
    weir_status (*sync)(weir_storage_engine *self, weir_error **error);
    /* Estimates the bytes that the keys from `low` up to `high` take. */
    uint64_t (*measure)(weir_storage_engine *self, weir_bytes low, weir_bytes high);

    /* NULL when out of memory. */
    weir_storage_cursor *(*cursor_new)(weir_storage_engine *self);
    void (*cursor_free)(weir_storage_cursor *cursor);
    /* Moves to the first key, or if not `forward` the last, from `low` up to but excluding `high`.
     * The entry is valid until the cursor moves, and has a null key if there is none. */
    weir_status (*seek)(weir_storage_cursor *cursor, weir_bytes low, weir_bytes high, bool forward,
                        weir_entry *entry, weir_error **error);
    /* Moves from an entry to the next, in the same direction and within the same bounds. */
    weir_status (*next)(weir_storage_cursor *cursor, weir_entry *entry, weir_error **error);
} weir_storage_ops;

struct weir_storage_engine {
    const weir_storage_ops *ops;
    char uuid[WEIR_UUID_DIGITS + 1];
};
#endif
