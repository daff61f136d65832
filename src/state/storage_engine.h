/* What a disk is made of: an ordered map that writes in order. RocksDB is one, and any thread may
 * use it; a ramdisk is another. */
#ifndef WEIR_STATE_STORAGE_ENGINE_H
#define WEIR_STATE_STORAGE_ENGINE_H
#include "base/buf.h"
#include "state/disk.h"
#include "state/kv.h"

enum { WEIR_UUID_DIGITS = 32 };

typedef enum weir_write_kind {
    WEIR_WRITE_KEY,   /* a null value deletes */
    WEIR_WRITE_RANGE, /* deletes from `key` up to `value` */
    WEIR_WRITE_EXPIRY /* the same, for keys that nobody reads again even if a crash leaves some */
} weir_write_kind;

typedef struct weir_write {
    weir_bytes key;
    weir_bytes value;
    weir_write_kind kind;
    uint64_t head; /* for sorting */
} weir_write;

/* It may or may not see writes made after it was. */
typedef struct weir_storage_cursor weir_storage_cursor;

typedef struct weir_storage_ops {
    /* Leaves `value` null if the key is absent. */
    weir_status (*get)(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                       weir_error **error);
    /* The writes are sorted by key. After a failure or a crash, a checkpoint among them has been
     * written only if all before it have. */
    weir_status (*write)(weir_storage_engine *self, const weir_write *writes, size_t count,
                         weir_error **error);
    weir_status (*flush)(weir_storage_engine *self, weir_error **error);
    uint64_t (*measure)(weir_storage_engine *self, weir_bytes low, weir_bytes high);

    /* NULL when out of memory. */
    weir_storage_cursor *(*cursor_new)(weir_storage_engine *self);
    void (*cursor_free)(weir_storage_cursor *cursor);
    /* Goes to the first or last key from `low` up to `high`. The entry is lent until it moves. */
    weir_status (*seek)(weir_storage_cursor *cursor, weir_bytes low, weir_bytes high, bool forward,
                        weir_entry *entry, weir_error **error);
    /* Goes on the same way, from an entry. */
    weir_status (*next)(weir_storage_cursor *cursor, weir_entry *entry, weir_error **error);
} weir_storage_ops;

struct weir_storage_engine {
    const weir_storage_ops *ops;
    char uuid[WEIR_UUID_DIGITS + 1];
};
#endif
