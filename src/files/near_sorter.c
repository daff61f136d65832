/* Items lie in a queue of chunks, in the order of their arrival. An item is *late* if an earlier
 * one has a greater key. Those that are not late are in order as they lie, so a cursor walks
 * over them, and only the late ones go through a binary heap. Taking merges the two.
 *   N1. A late item is taken before the cursor reaches it, because it sorts before the item that
 *       made it late. So a chunk that the cursor has left holds nothing more to take.
 *   N2. If a late item and one that is not have equal keys, the late one arrived second. */
#include "files/near_sorter.h"

#include <assert.h>
#include <stdlib.h>

enum { CHUNK_BYTES = 64 << 10, FIRST_LATE_CAPACITY = 256, PREFETCH_BYTES = 1024, CACHE_LINE = 64 };

typedef struct header {
    int64_t key;
    uint64_t size : 63; /* with this header and padding */
    uint64_t is_late : 1;
} header;

typedef struct chunk {
    struct chunk *next;
    size_t size, used;
    _Alignas(header) uint8_t bytes[];
} chunk;

typedef struct late_item {
    int64_t key;
    uint64_t number; /* counts arrivals */
    const header *item;
} late_item;

struct weir_near_sorter {
    weir_heap *heap;
    size_t budget, reserved;

    /* One list. The chunks before `current` hold only items that are lent. */
    chunk *first, *current, *last;
    size_t cursor;       /* in `current` */
    size_t queued_bytes; /* from the cursor on */
    chunk *spares;
    int64_t greatest_key;
    size_t count;

    late_item *late;
    size_t late_count, late_capacity;
    uint64_t late_total;
};

weir_near_sorter *weir_near_sorter_new(weir_heap *heap, size_t budget_bytes) {
    weir_near_sorter *s = calloc(1, sizeof *s);
    if (s) *s = (weir_near_sorter){.heap = heap, .budget = budget_bytes, .greatest_key = INT64_MIN};
    return s;
}

static void free_chunks(chunk *c) {
    for (chunk *next; c; c = next) {
        next = c->next;
        free(c);
    }
}

void weir_near_sorter_free(weir_near_sorter *sorter) {
    if (!sorter) return;
    free_chunks(sorter->first);
    free_chunks(sorter->spares);
    free(sorter->late);
    weir_heap_reserve(sorter->heap, &sorter->reserved, 0);
    free(sorter);
}

/* ---- The heap of late items ---- */

static bool precedes(const late_item *a, const late_item *b) {
    return a->key < b->key || (a->key == b->key && a->number < b->number);
}

static bool make_room_for_late(weir_near_sorter *s) {
    if (s->late_count < s->late_capacity) return true;
    size_t growth = s->late_capacity ? s->late_capacity : FIRST_LATE_CAPACITY;
    late_item *late = realloc(s->late, (s->late_capacity + growth) * sizeof *late);
    if (!late) return false;
    weir_heap_reserve(s->heap, &s->reserved, s->reserved + growth * sizeof *late);
    s->late = late;
    s->late_capacity += growth;
    return true;
}

static void push_late(weir_near_sorter *s, const header *item) {
    late_item added = {item->key, s->late_total++, item};
    size_t at = s->late_count++;
    for (; at > 0 && precedes(&added, &s->late[(at - 1) / 2]); at = (at - 1) / 2)
        s->late[at] = s->late[(at - 1) / 2];
    s->late[at] = added;
}

static const header *pop_late(weir_near_sorter *s) {
    late_item *late = s->late;
    const header *top = late[0].item;
    late_item moving = late[--s->late_count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < s->late_count; at = child) {
        child += child + 1 < s->late_count && precedes(&late[child + 1], &late[child]);
        if (!precedes(&late[child], &moving)) break;
        late[at] = late[child];
    }
    late[at] = moving;
    __builtin_prefetch(late[0].item);
    __builtin_prefetch((const uint8_t *)late[0].item + CACHE_LINE);
    return top;
}

/* ---- The queue ---- */

/* The queue is larger than the processor's nearest caches. An item mostly takes two lines. */
static void prefetch_beyond(const header *item) {
    const uint8_t *at = (const uint8_t *)item + PREFETCH_BYTES;
    __builtin_prefetch(at);
    __builtin_prefetch(at + CACHE_LINE);
}

static bool add_chunk(weir_near_sorter *s, size_t size) {
    chunk *c = s->spares;
    if (c && size <= CHUNK_BYTES) {
        s->spares = c->next;
    } else {
        c = malloc(sizeof *c + (size > CHUNK_BYTES ? size : CHUNK_BYTES));
        if (!c) return false;
        c->size = size > CHUNK_BYTES ? size : CHUNK_BYTES;
        weir_heap_reserve(s->heap, &s->reserved, s->reserved + c->size);
    }
    c->next = NULL;
    c->used = 0;
    if (s->last) {
        s->queued_bytes += s->last->size - s->last->used; /* what is wasted counts too */
        s->last->next = c;
    } else {
        s->first = s->current = c;
    }
    s->last = c;
    return true;
}

/* Moves the cursor to the next item that is not late. There is one unless the sorter is empty. */
static const header *front(weir_near_sorter *s) {
    for (;;) {
        if (s->cursor == s->current->used) {
            s->queued_bytes -= s->current->size - s->current->used;
            s->current = s->current->next;
            s->cursor = 0;
        }
        const header *item = (const header *)(s->current->bytes + s->cursor);
        if (!item->is_late) return item;
        s->cursor += item->size;
        s->queued_bytes -= item->size;
    }
}

bool weir_near_sorter_is_full(const weir_near_sorter *sorter) {
    /* The array of late items may be half empty. */
    return sorter->count &&
           sorter->queued_bytes + 2 * sorter->late_count * sizeof(late_item) >= sorter->budget;
}

uint8_t *weir_near_sorter_add(weir_near_sorter *sorter, int64_t key, size_t size) {
    bool is_late = key < sorter->greatest_key;
    assert(!is_late || sorter->count); /* or the key is below one that was taken */
    size = sizeof(header) + (size + 7) / 8 * 8;
    if (is_late && !make_room_for_late(sorter)) return NULL;
    if ((!sorter->last || sorter->last->size - sorter->last->used < size) &&
        !add_chunk(sorter, size))
        return NULL;
    header *item = (header *)(sorter->last->bytes + sorter->last->used);
    *item = (header){key, size & INT64_MAX, is_late};
    sorter->last->used += size;
    sorter->queued_bytes += size;
    sorter->count++;
    prefetch_beyond(item);
    if (is_late)
        push_late(sorter, item);
    else
        sorter->greatest_key = key;
    return (uint8_t *)(item + 1);
}

const uint8_t *weir_near_sorter_take(weir_near_sorter *sorter, int64_t *key) {
    if (!sorter->count) return NULL;
    assert(sorter->count > sorter->late_count); /* N1 */
    sorter->count--;
    const header *item = front(sorter);
    if (sorter->late_count && sorter->late[0].key < item->key) { /* N2 */
        item = pop_late(sorter);
    } else {
        sorter->cursor += item->size;
        sorter->queued_bytes -= item->size;
        prefetch_beyond(item);
    }
    *key = item->key;
    return (const uint8_t *)(item + 1);
}

void weir_near_sorter_recycle(weir_near_sorter *sorter) {
    while (sorter->first != sorter->current) {
        chunk *c = sorter->first;
        sorter->first = c->next;
        if (c->size == CHUNK_BYTES) {
            c->next = sorter->spares;
            sorter->spares = c;
        } else {
            weir_heap_reserve(sorter->heap, &sorter->reserved, sorter->reserved - c->size);
            free(c);
        }
    }
}
