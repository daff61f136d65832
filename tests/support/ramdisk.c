#include "support/ramdisk.h"

#include "base/error.h"
#include "state/folder.h"
#include "state/tree.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum { UNDO_MAX = 4096 };

/* Holds the newest writes' undo records: each an item as it was, or a tombstone if there was none.
 */
typedef struct ramdisk {
    weir_storage_engine storage;
    weir_allocator allocator;
    weir_tree tree;
    weir_item *undo[UNDO_MAX];
    size_t undo_end;
    size_t undo_count;
    size_t writes_left; /* before one fails */
} ramdisk;

typedef struct ram_cursor {
    ramdisk *disk;
    weir_buf low;
    weir_buf high;
    weir_buf key;
    weir_buf value;
    bool forward;
} ram_cursor;

static weir_item *new_item(weir_bytes key, weir_bytes value) {
    weir_item *item = calloc(1, sizeof *item + key.size + value.size);
    if (!item) return NULL;
    weir_item_set_key(item, key);
    item->value_size = (uint32_t)value.size;
    if (value.data)
        memcpy(item->bytes + key.size, value.data, value.size);
    else
        item->flags = WEIR_ITEM_TOMBSTONE;
    return item;
}

/* Takes over `item`, and returns what undoes the change; NULL, with no change, if out of memory. */
static weir_item *exchange(ramdisk *disk, weir_item *item) {
    weir_leaf_slot slot;
    weir_item *old = weir_tree_find(&disk->tree, weir_item_key(item), &slot);
    if (weir_item_is(item, WEIR_ITEM_TOMBSTONE)) {
        if (!old) return item;
        weir_tree_remove(&disk->tree, &disk->allocator, slot);
        free(item);
        return old;
    }
    if (old) {
        weir_tree_replace(slot, item);
        return old;
    }
    old = new_item(weir_item_key(item), WEIR_NULL);
    if (old && weir_tree_insert(&disk->tree, &disk->allocator, slot, item) == WEIR_OK) return old;
    free(old);
    free(item);
    return NULL;
}

static weir_status write_key(ramdisk *disk, weir_bytes key, weir_bytes value, weir_error **error) {
    if (disk->writes_left-- == 0)
        return weir_folder_fail("(simulated)", "write to", strerror(ENOSPC), error);
    weir_item *item = new_item(key, value);
    weir_item *undo = item ? exchange(disk, item) : NULL;
    if (!undo) return WEIR_NO_MEMORY;
    weir_item **record = &disk->undo[disk->undo_end++ % UNDO_MAX];
    if (disk->undo_count == UNDO_MAX)
        free(*record);
    else
        disk->undo_count++;
    *record = undo;
    return WEIR_OK;
}

static weir_item *first_within(ramdisk *disk, weir_seek way, weir_bytes key, weir_bytes high) {
    weir_item *item = weir_tree_seek(&disk->tree, way, key);
    return item && weir_bytes_compare(weir_item_key(item), high) < 0 ? item : NULL;
}

static weir_status write_all(weir_storage_engine *self, const weir_write *writes, size_t count,
                             weir_error **error) {
    ramdisk *disk = (ramdisk *)self;
    for (const weir_write *w = writes; w < writes + count; w++) {
        if (w->kind == WEIR_WRITE_KEY) {
            WEIR_TRY(write_key(disk, w->key, w->value, error));
            continue;
        }
        for (const weir_item *item;
             (item = first_within(disk, WEIR_AT_OR_AFTER, w->key, w->value));)
            WEIR_TRY(write_key(disk, weir_item_key(item), WEIR_NULL, error));
    }
    return WEIR_OK;
}

static weir_status get(weir_storage_engine *self, weir_bytes key, weir_buf *value,
                       weir_error **error) {
    (void)error;
    weir_leaf_slot slot;
    const weir_item *item = weir_tree_find(&((ramdisk *)self)->tree, key, &slot);
    return weir_buf_assign(value, item ? weir_item_value(item) : WEIR_NULL);
}

static weir_item *pop_undo(ramdisk *disk) {
    disk->undo_count--;
    return disk->undo[--disk->undo_end % UNDO_MAX];
}

static weir_status sync_writes(weir_storage_engine *self, weir_error **error) {
    (void)error;
    ramdisk *disk = (ramdisk *)self;
    while (disk->undo_count) free(pop_undo(disk));
    return WEIR_OK;
}

static uint64_t measure(weir_storage_engine *self, weir_bytes low, weir_bytes high) {
    ramdisk *disk = (ramdisk *)self;
    uint64_t bytes = 0;
    for (const weir_item *item = first_within(disk, WEIR_AT_OR_AFTER, low, high); item;
         item = first_within(disk, WEIR_AFTER, weir_item_key(item), high))
        bytes += weir_item_size(item);
    return bytes;
}

static weir_storage_cursor *cursor_new(weir_storage_engine *self) {
    ram_cursor *c = calloc(1, sizeof *c);
    if (c) c->disk = (ramdisk *)self;
    return (weir_storage_cursor *)c;
}

static void cursor_free(weir_storage_cursor *cursor) {
    ram_cursor *c = (ram_cursor *)cursor;
    weir_buf *buffers[] = {&c->low, &c->high, &c->key, &c->value};
    for (size_t i = 0; i < WEIR_COUNT(buffers); i++) weir_buf_release(buffers[i]);
    free(c);
}

static weir_status move(ram_cursor *c, weir_seek way, weir_bytes from, weir_entry *entry) {
    *entry = (weir_entry){WEIR_NULL, WEIR_NULL};
    const weir_item *item = first_within(c->disk, way, from, weir_buf_bytes(&c->high));
    if (!item || weir_bytes_compare(weir_item_key(item), weir_buf_bytes(&c->low)) < 0)
        return WEIR_OK;
    WEIR_TRY(weir_buf_assign(&c->key, weir_item_key(item)));
    WEIR_TRY(weir_buf_assign(&c->value, weir_item_value(item)));
    *entry = (weir_entry){weir_buf_bytes(&c->key), weir_buf_bytes(&c->value)};
    return WEIR_OK;
}

static weir_status seek(weir_storage_cursor *cursor, weir_bytes low, weir_bytes high, bool forward,
                        weir_entry *entry, weir_error **error) {
    (void)error;
    ram_cursor *c = (ram_cursor *)cursor;
    c->forward = forward;
    WEIR_TRY(weir_buf_assign(&c->low, low));
    WEIR_TRY(weir_buf_assign(&c->high, high));
    return forward ? move(c, WEIR_AT_OR_AFTER, low, entry) : move(c, WEIR_BEFORE, high, entry);
}

static weir_status next(weir_storage_cursor *cursor, weir_entry *entry, weir_error **error) {
    (void)error;
    ram_cursor *c = (ram_cursor *)cursor;
    return move(c, c->forward ? WEIR_AFTER : WEIR_BEFORE, weir_buf_bytes(&c->key), entry);
}

weir_storage_engine *weir_ramdisk_new(uint64_t seed) {
    static const weir_storage_ops ops = {get,        get,         write_all, sync_writes, measure,
                                         cursor_new, cursor_free, seek,      next};
    ramdisk *disk = calloc(1, sizeof *disk);
    if (!disk) return NULL;
    disk->storage.ops = &ops;
    disk->writes_left = SIZE_MAX;
    unsigned long long first = weir_random_next(&seed);
    unsigned long long second = weir_random_next(&seed);
    (void)snprintf(disk->storage.uuid, sizeof disk->storage.uuid, "%016llx%016llx", first, second);
    return &disk->storage;
}

static void free_item(void *user, weir_item *item) {
    (void)user;
    free(item);
}

void weir_ramdisk_free(weir_storage_engine *storage) {
    ramdisk *disk = (ramdisk *)storage;
    if (!disk) return;
    (void)sync_writes(storage, NULL);
    weir_tree_drop_below(&disk->tree, &disk->allocator, WEIR_NULL, free_item, NULL);
    weir_allocator_free_spares(&disk->allocator, 0);
    free(disk);
}

void weir_ramdisk_crash(weir_storage_engine *storage, size_t count) {
    ramdisk *disk = (ramdisk *)storage;
    for (; count && disk->undo_count; count--) {
        weir_item *redo = exchange(disk, pop_undo(disk));
        if (!redo) { /* Out of memory: to lose everything is the only honest crash left. */
            weir_tree_drop_below(&disk->tree, &disk->allocator, WEIR_NULL, free_item, NULL);
            break;
        }
        free(redo);
    }
    (void)sync_writes(storage, NULL);
}

void weir_ramdisk_fail_after(weir_storage_engine *storage, size_t count) {
    ((ramdisk *)storage)->writes_left = count;
}
