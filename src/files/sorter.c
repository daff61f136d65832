/* Items fill one block from the front and their index fills it from the back. A run on disk is a
 * series of headers, each followed by its item. The file lives no longer than the process, so it
 * carries no version. */
#include "files/sorter.h"

#include "files/temp.h"

#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    LEAST_BUDGET = 64 << 10,
    /* A larger block would sort and gather outside the processor's caches, which costs more than
     * spilling does. */
    LARGEST_BLOCK = 16 << 20,
    LEAST_READ = 8 << 10,
    LARGEST_READ = 128 << 10,
    WRITE_SIZE = 64 << 10,
    DIGIT_BITS = 11
};

typedef struct entry {
    int64_t key;
    uint32_t at;
    uint32_t size;
} entry;

typedef struct run {
    int64_t next, end; /* the part of the file that it has not read */
    uint8_t *buffer;
    size_t at, filled;
    entry head; /* the header of its first item */
} run;

struct weir_sorter {
    weir_heap *memory;
    size_t budget, reserved;
    uint8_t *block;
    size_t block_size, used, count;
    const entry *sorted;
    size_t taken;
    bool taking;

    int file;
    int64_t file_size;
    size_t pending;
    uint8_t out[WRITE_SIZE];

    run *runs;
    size_t run_count, run_limit;
    uint8_t *buffers;
    size_t read_size;
    uint32_t *heap; /* of the runs that have items left */
    size_t heap_size;
    bool lent;    /* the first item of the heap's top was handed out */
    weir_buf big; /* an item that is larger than a run's buffer */
};

weir_sorter *weir_sorter_new(weir_heap *heap, size_t budget_bytes) {
    weir_sorter *s = calloc(1, sizeof *s);
    if (!s) return NULL;
    s->file = -1;
    s->memory = heap;
    s->budget = budget_bytes < LEAST_BUDGET ? LEAST_BUDGET : budget_bytes;
    s->run_limit = s->budget / LEAST_READ;
    s->runs = calloc(s->run_limit, sizeof *s->runs);
    s->heap = calloc(s->run_limit, sizeof *s->heap);
    if (s->runs && s->heap) return s;
    weir_sorter_free(s);
    return NULL;
}

void weir_sorter_free(weir_sorter *sorter) {
    if (!sorter) return;
    if (sorter->file >= 0) close(sorter->file);
    weir_heap_reserve(sorter->memory, &sorter->reserved, 0);
    weir_buf_release(&sorter->big);
    free(sorter->heap);
    free(sorter->buffers);
    free(sorter->runs);
    free(sorter->block);
    free(sorter);
}

/* ---- In memory ---- */

static entry *index_end(const weir_sorter *s) {
    return (entry *)(void *)(s->block + s->block_size);
}

static void spread(const entry *from, entry *to, size_t count, uint64_t least, int shift) {
    enum { DIGITS = 1 << DIGIT_BITS };
    uint32_t starts[DIGITS + 1] = {0};
    for (size_t i = 0; i < count; i++)
        starts[(((uint64_t)from[i].key - least) >> shift) % DIGITS + 1]++;
    for (size_t d = 1; d < DIGITS; d++) starts[d] += starts[d - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[(((uint64_t)from[i].key - least) >> shift) % DIGITS]++] = from[i];
}

/* A radix sort over only the bits in which keys differ. Adding left room for a second index. */
static void sort_block(weir_sorter *s) {
    entry *spare = index_end(s) - s->count;
    entry *entries = spare - s->count;
    int64_t least = INT64_MAX;
    int64_t most = INT64_MIN;
    bool in_order = true;
    for (size_t i = 0; i < s->count; i++) {
        entries[i] = spare[s->count - 1 - i];
        in_order = in_order && entries[i].key >= most;
        if (entries[i].key < least) least = entries[i].key;
        if (entries[i].key > most) most = entries[i].key;
    }
    uint64_t range = in_order ? 0 : (uint64_t)most - (uint64_t)least;
    for (int shift = 0; shift < 64 && range >> shift != 0; shift += DIGIT_BITS) {
        spread(entries, spare, s->count, (uint64_t)least, shift);
        entry *swapped = entries;
        entries = spare;
        spare = swapped;
    }
    s->sorted = entries;
}

/* ---- Writing runs ---- */

static bool flush(weir_sorter *s, int file) {
    size_t size = s->pending;
    s->pending = 0;
    return weir_write_all(file, weir_bytes_of(s->out, size));
}

static bool put(weir_sorter *s, int file, int64_t key, weir_bytes item) {
    entry header = {key, 0, (uint32_t)item.size};
    s->file_size += (int64_t)(sizeof header + item.size);
    if (s->pending + sizeof header + item.size > WRITE_SIZE && !flush(s, file)) return false;
    memcpy(s->out + s->pending, &header, sizeof header);
    s->pending += sizeof header;
    if (s->pending + item.size > WRITE_SIZE) return flush(s, file) && weir_write_all(file, item);
    memcpy(s->out + s->pending, item.data, item.size);
    s->pending += item.size;
    return true;
}

static weir_status spill(weir_sorter *s, weir_error **error) {
    enum { AHEAD = 8 };
    if (s->file < 0) WEIR_TRY(weir_temp_open(&s->file, error));
    sort_block(s);
    int64_t start = s->file_size;
    for (size_t i = 0; i < s->count; i++) {
        const entry *e = &s->sorted[i];
        if (i + AHEAD < s->count) __builtin_prefetch(s->block + e[AHEAD].at);
        if (!put(s, s->file, e->key, weir_bytes_of(s->block + e->at, e->size)))
            return weir_temp_fail(error);
    }
    s->runs[s->run_count++] = (run){.next = start, .end = s->file_size};
    s->used = s->count = 0;
    return flush(s, s->file) ? WEIR_OK : weir_temp_fail(error);
}

/* ---- Merging runs ---- */

/* Makes the buffer hold `size` bytes from `at` on. */
static bool fill(const weir_sorter *s, run *r, size_t size) {
    if (r->filled - r->at >= size) return true;
    r->filled -= r->at;
    memmove(r->buffer, r->buffer + r->at, r->filled);
    r->at = 0;
    size_t wanted = s->read_size - r->filled;
    if ((int64_t)wanted > r->end - r->next) wanted = (size_t)(r->end - r->next);
    if (!weir_read_all_at(s->file, r->buffer + r->filled, wanted, r->next)) return false;
    r->next += (int64_t)wanted;
    r->filled += wanted;
    return true;
}

static bool read_head(const weir_sorter *s, run *r) {
    if (!fill(s, r, sizeof r->head)) return false;
    memcpy(&r->head, r->buffer + r->at, sizeof r->head);
    r->at += sizeof r->head;
    return true;
}

/* Of equal keys, the earlier run's comes first, which keeps the sort stable. */
static bool precedes(const weir_sorter *s, uint32_t a, uint32_t b) {
    int64_t x = s->runs[a].head.key;
    int64_t y = s->runs[b].head.key;
    return x < y || (x == y && a < b);
}

static void sink(weir_sorter *s, size_t at) {
    uint32_t *heap = s->heap;
    uint32_t moving = heap[at];
    for (size_t child; (child = 2 * at + 1) < s->heap_size; at = child) {
        if (child + 1 < s->heap_size && precedes(s, heap[child + 1], heap[child])) child++;
        if (!precedes(s, heap[child], moving)) break;
        heap[at] = heap[child];
    }
    heap[at] = moving;
}

static weir_status start_merge(weir_sorter *s, weir_error **error) {
    free(s->block);
    s->block = NULL;
    s->block_size = 0;
    s->read_size =
        s->budget / s->run_count < LARGEST_READ ? s->budget / s->run_count : LARGEST_READ;
    weir_heap_reserve(s->memory, &s->reserved, s->read_size * s->run_count);
    s->buffers = malloc(s->read_size * s->run_count);
    if (!s->buffers) return weir_fail_memory(error);
    for (s->heap_size = 0; s->heap_size < s->run_count; s->heap_size++) {
        s->heap[s->heap_size] = (uint32_t)s->heap_size;
        s->runs[s->heap_size].buffer = s->buffers + s->heap_size * s->read_size;
        if (!read_head(s, &s->runs[s->heap_size])) return weir_temp_fail(error);
    }
    for (size_t at = s->heap_size / 2; at > 0; at--) sink(s, at - 1);
    s->lent = false;
    return WEIR_OK;
}

static weir_status read_item(weir_sorter *s, run *r, weir_bytes *item, weir_error **error) {
    size_t size = r->head.size;
    if (size <= s->read_size) {
        if (!fill(s, r, size)) return weir_temp_fail(error);
        *item = weir_bytes_of(r->buffer + r->at, size);
        r->at += size;
        return WEIR_OK;
    }
    uint8_t *big = weir_buf_resize(&s->big, size);
    if (!big) return weir_fail_memory(error);
    int64_t start = r->next - (int64_t)(r->filled - r->at);
    r->next = start + (int64_t)size;
    r->at = r->filled = 0;
    *item = weir_bytes_of(big, size);
    return weir_read_all_at(s->file, big, size, start) ? WEIR_OK : weir_temp_fail(error);
}

static weir_status merge_next(weir_sorter *s, int64_t *key, weir_bytes *item, weir_error **error) {
    if (s->lent) {
        run *top = &s->runs[s->heap[0]];
        if (top->at == top->filled && top->next == top->end) {
            s->heap[0] = s->heap[--s->heap_size];
        } else if (!read_head(s, top)) {
            return weir_temp_fail(error);
        }
        sink(s, 0);
    }
    s->lent = s->heap_size > 0;
    *item = WEIR_NULL;
    if (!s->lent) return WEIR_OK;
    *key = s->runs[s->heap[0]].head.key;
    return read_item(s, &s->runs[s->heap[0]], item, error);
}

static weir_status merge_into(weir_sorter *s, int file, weir_error **error) {
    WEIR_TRY(start_merge(s, error));
    s->file_size = 0;
    for (;;) {
        int64_t key = 0;
        weir_bytes item = {0};
        WEIR_TRY(merge_next(s, &key, &item, error));
        if (!(item.data ? put(s, file, key, item) : flush(s, file))) return weir_temp_fail(error);
        if (!item.data) return WEIR_OK;
    }
}

/* When the budget has no buffer for one more run, all of them become one. */
static weir_status collapse(weir_sorter *s, weir_error **error) {
    int merged = -1;
    WEIR_TRY(weir_temp_open(&merged, error));
    weir_status status = merge_into(s, merged, error);
    close(s->file);
    free(s->buffers);
    s->buffers = NULL;
    s->file = merged;
    s->runs[0] = (run){.end = s->file_size};
    s->run_count = 1;
    return status;
}

/* ---- Adding and taking ---- */

static weir_status make_room(weir_sorter *s, size_t size, weir_error **error) {
    if (s->count > 0) WEIR_TRY(spill(s, error));
    if (s->run_count == s->run_limit) WEIR_TRY(collapse(s, error));
    size_t wanted = s->budget < LARGEST_BLOCK ? s->budget : LARGEST_BLOCK;
    if (wanted < size + 3 * sizeof(entry)) wanted = size + 3 * sizeof(entry);
    wanted -= wanted % sizeof(entry);
    if (wanted == s->block_size) return WEIR_OK;
    free(s->block);
    weir_heap_reserve(s->memory, &s->reserved, wanted);
    s->block = malloc(wanted);
    s->block_size = s->block ? wanted : 0;
    return s->block ? WEIR_OK : weir_fail_memory(error);
}

weir_status weir_sorter_add(weir_sorter *sorter, int64_t key, size_t size, uint8_t **item,
                            weir_error **error) {
    assert(!sorter->taking);
    if (size > INT32_MAX) return weir_fail(error, WEIR_TOO_LARGE, "a row is too large to sort");
    if (sorter->used + size + (sorter->count + 1) * 2 * sizeof(entry) > sorter->block_size)
        WEIR_TRY(make_room(sorter, size, error));
    *(index_end(sorter) - ++sorter->count) = (entry){key, (uint32_t)sorter->used, (uint32_t)size};
    *item = sorter->block + sorter->used;
    sorter->used += size;
    return WEIR_OK;
}

weir_status weir_sorter_take(weir_sorter *sorter, int64_t *key, weir_bytes *item,
                             weir_error **error) {
    if (!sorter->taking && sorter->run_count > 0) {
        WEIR_TRY(spill(sorter, error));
        WEIR_TRY(start_merge(sorter, error));
    } else if (!sorter->taking && sorter->count > 0) {
        sort_block(sorter);
    }
    sorter->taking = true;
    if (sorter->run_count > 0) return merge_next(sorter, key, item, error);
    *item = WEIR_NULL;
    if (sorter->taken == sorter->count) return WEIR_OK;
    const entry *next = &sorter->sorted[sorter->taken++];
    *key = next->key;
    *item = weir_bytes_of(sorter->block + next->at, next->size);
    return WEIR_OK;
}
