/* An item is one entry as it lies in memory: a 16-byte header, the key and then the value. Its
 * flags say how far its latest write has got (P1 in internal.h):
 *
 *   uncommitted   DIRTY and UNCOMMITTED   the next commit sends it to the changelog
 *   dirty         DIRTY                   a write-back takes it to disk
 *   clean         neither                 it may be evicted
 *
 * A write to a part that is not logged, or in a replay, makes an item dirty at once. */
#ifndef WEIR_STATE_ITEM_H
#define WEIR_STATE_ITEM_H
#include "base/bytes.h"

enum { WEIR_MAX_KEY_BYTES = (1 << 24) - 1, WEIR_MAX_VALUE_BYTES = 1 << 30 };

enum {
    WEIR_ITEM_ALLOCATED = 1,   /* its slot in the slab is in use */
    WEIR_ITEM_TOMBSTONE = 2,   /* the key is deleted, and the changelog or disk has yet to hear */
    WEIR_ITEM_DIRTY = 4,       /* it is in its part's dirty list, at `list_index` */
    WEIR_ITEM_UNCOMMITTED = 8, /* it has changed since it was last logged */
    /* These two say who has never had a value for the key, and so needs no tombstone for it. The
     * stash counts as the disk. */
    WEIR_ITEM_NOT_ON_DISK = 16,
    WEIR_ITEM_NOT_IN_CHANGELOG = 32,
    WEIR_ITEM_REFERENCED = 64 /* a get has found it since eviction last visited it */
};

typedef struct weir_item {
    uint32_t value_size;
    uint32_t list_index; /* in a free slot, the offset of the page's next free slot */
    uint16_t owner;      /* its part's number in the pool */
    uint16_t page_at;    /* its offset in its page, in units of 8 bytes */
    uint16_t key_size_low;
    uint8_t key_size_high;
    uint8_t flags;
    uint8_t bytes[];
} weir_item;

static inline weir_bytes weir_item_key(const weir_item *item) {
    return weir_bytes_of(item->bytes, (size_t)item->key_size_high << 16 | item->key_size_low);
}

static inline void weir_item_set_key(weir_item *item, weir_bytes key) {
    item->key_size_low = (uint16_t)key.size;
    item->key_size_high = (uint8_t)(key.size >> 16);
    weir_copy_bytes(item->bytes, key.data, key.size);
}

/* Whether it has any of these flags. */
static inline bool weir_item_is(const weir_item *item, unsigned flags) {
    return (item->flags & flags) != 0;
}

static inline void weir_item_set(weir_item *item, unsigned flags) {
    item->flags = (uint8_t)(item->flags | flags);
}

static inline void weir_item_clear(weir_item *item, unsigned flags) {
    item->flags = (uint8_t)(item->flags & ~flags);
}

static inline bool weir_item_has_key(const weir_item *item, weir_bytes key) {
    return weir_item_key(item).size == key.size && weir_same_bytes(item->bytes, key.data, key.size);
}

/* Null for a tombstone. */
static inline weir_bytes weir_item_value(const weir_item *item) {
    if (weir_item_is(item, WEIR_ITEM_TOMBSTONE)) return WEIR_NULL;
    return weir_bytes_of(item->bytes + weir_item_key(item).size, item->value_size);
}

static inline size_t weir_item_size(const weir_item *item) {
    return sizeof *item + weir_item_key(item).size + item->value_size;
}
#endif
