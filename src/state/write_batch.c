/* Sorts a batch by key, since RocksDB takes sorted writes fastest. Keys share long prefixes and lie
 * scattered in memory, so comparing whole keys would be slow. This is a multikey quicksort: it
 * copies 7 bytes of each key into the write's `head`, sorts by that number, and loads the next 7
 * bytes only for the keys that tie. */
#include "state/write_batch.h"

#include "base/hash.h"

enum { HEAD_BYTES = 7, FEW = 12 };

/* The low byte of a head is the number of bytes left in the key, up to 8, so that a key sorts
 * before the longer ones that start with it. */
static void load_heads(weir_write *writes, size_t count, size_t depth) {
    for (weir_write *w = writes; w < writes + count; w++) {
        uint8_t head[HEAD_BYTES + 1] = {0};
        size_t left = w->key.size - depth;
        if (left > HEAD_BYTES)
            memcpy(head, w->key.data + depth, sizeof head);
        else
            memcpy(head, w->key.data + depth, left);
        w->head = ((uint64_t)weir_get_i64(head) & ~(uint64_t)0xff) |
                  (left > HEAD_BYTES ? sizeof head : left);
    }
}

static void swap(weir_write *a, weir_write *b) {
    weir_write kept = *a;
    *a = *b;
    *b = kept;
}

static bool is_before(const weir_write *a, const weir_write *b) {
    return a->head != b->head ? a->head < b->head : weir_bytes_compare(a->key, b->key) < 0;
}

/* Moves the writes whose head is below `bound` to the front, and counts them. */
static size_t partition(weir_write *writes, size_t count, uint64_t bound) {
    size_t low = 0;
    for (size_t high = count;; swap(&writes[low++], &writes[--high])) {
        while (low < high && writes[low].head < bound) low++;
        while (low < high && writes[high - 1].head >= bound) high--;
        if (low == high) return low;
    }
}

/* The keys are equal up to `depth`, and their heads were loaded from there. It recurses into the
 * groups below and above the pivot, and loops on the group that ties with it, so that long keys do
 * not deepen the stack. */
static void sort(weir_write *writes, size_t count, size_t depth, uint64_t *random) {
    while (count > FEW) {
        uint64_t pivot = writes[weir_random_next(random) % count].head;
        size_t below = partition(writes, count, pivot);
        size_t tied = partition(writes + below, count - below, pivot + 1);
        sort(writes, below, depth, random);
        sort(writes + below + tied, count - below - tied, depth, random);
        if ((pivot & 0xff) <= HEAD_BYTES) return;
        writes += below;
        count = tied;
        depth += HEAD_BYTES;
        load_heads(writes, count, depth);
    }
    for (size_t i = 1; i < count; i++)
        for (size_t at = i; at && is_before(&writes[at], &writes[at - 1]); at--)
            swap(&writes[at], &writes[at - 1]);
}

void weir_write_batch_sort(weir_write_batch *batch) {
    uint64_t random = batch->count;
    load_heads(batch->writes, batch->count, 0);
    sort(batch->writes, batch->count, 0, &random);
}
