#include "operators/join_log.h"

#include "base/checks.h"
#include "base/times.h"

/* An address counts units of 8 bytes, as though the chunks lay end to end. */
enum {
    UNIT_BYTES = 8,
    CHUNK_UNITS = 2048,
    CHUNK_BYTES = CHUNK_UNITS * UNIT_BYTES,
    MAX_CHUNKS = 1 << 16,
    /* Addresses start over once the dropped chunks outnumber the others by this factor. */
    RENUMBER_FACTOR = 16,
    MIN_CHUNKS = 4,
    MIN_BUCKETS = 256
};

_Static_assert((RENUMBER_FACTOR + 2ULL) * MAX_CHUNKS * CHUNK_UNITS <= UINT32_MAX,
               "addresses never wrap");
_Static_assert(sizeof(weir_join_entry) + WEIR_JOIN_MAX_ENTRY_BYTES <= CHUNK_BYTES / 4,
               "little of a chunk stays unused");

typedef struct weir_join_chunk {
    uint8_t *bytes;
    int64_t latest_ms; /* no entry in this chunk or an earlier one has a later timestamp */
    uint32_t used_units;
    uint32_t entry_count;
} weir_join_chunk;

static uint32_t units_for(size_t key_size, size_t packed_size) {
    return (uint32_t)((sizeof(weir_join_entry) + key_size + packed_size + UNIT_BYTES - 1) /
                      UNIT_BYTES);
}

static const weir_join_chunk *chunk_at(const weir_join_log *log, uint32_t address) {
    return &log->chunks[(address - log->first_address) / CHUNK_UNITS];
}

static weir_join_entry *entry_at(const weir_join_log *log, uint32_t address) {
    size_t offset = (size_t)(address % CHUNK_UNITS) * UNIT_BYTES;
    return (weir_join_entry *)(void *)(chunk_at(log, address)->bytes + offset);
}

/* ---- The hash table ---- */

static weir_join_bucket *bucket_of(const weir_join_log *log, uint32_t hash) {
    return &log->buckets[hash & (log->bucket_count - 1)];
}

static uint16_t filter_bits(uint32_t hash) {
    return (uint16_t)(1U << (hash >> 28) | 1U << (hash >> 24 & 15));
}

static void link_entry(weir_join_log *log, weir_join_entry *entry, uint32_t address) {
    weir_join_bucket *bucket = bucket_of(log, entry->hash);
    if (bucket->newest < log->first_address) *bucket = (weir_join_bucket){0};
    assert(!WEIR_SLOW_CHECKS || bucket->length < WEIR_JOIN_MAX_CHAIN); /* G2 */
    entry->older = bucket->newest;
    bucket->newest = address;
    bucket->filter |= filter_bits(entry->hash);
    bucket->length++;
}

/* Gives the entries new addresses, from the lowest on, and links them all again. A table never
 * shrinks, so this may split chains but never joins them (G2). */
static void relink(weir_join_log *log) {
    memset(log->buckets, 0, log->bucket_count * sizeof *log->buckets);
    log->first_address = CHUNK_UNITS;
    for (uint32_t i = 0; i < log->chunk_count; i++) {
        uint32_t address = log->first_address + i * CHUNK_UNITS;
        for (uint32_t end = address + log->chunks[i].used_units; address < end;) {
            weir_join_entry *entry = entry_at(log, address);
            link_entry(log, entry, address);
            address += units_for(entry->key_size, entry->packed_size);
        }
    }
}

static bool grow_table(weir_join_log *log) {
    uint32_t count = log->bucket_count ? 2 * log->bucket_count : MIN_BUCKETS;
    weir_join_bucket *buckets = weir_kv_alloc(log->owner, count * sizeof *buckets);
    if (!buckets) return false;
    weir_kv_free(log->owner, log->buckets, log->bucket_count * sizeof *buckets);
    log->buckets = buckets;
    log->bucket_count = count;
    relink(log);
    return true;
}

/* A bucket's length and filter still include entries that have expired, so they are worked out
 * afresh when it seems full. If that frees little, the bucket is given up, because it would soon
 * have to be counted again. */
static bool chain_has_room(const weir_join_log *log, weir_join_bucket *bucket) {
    if (bucket->length < WEIR_JOIN_MAX_CHAIN || bucket->newest < log->first_address) return true;
    if (bucket->is_full) return false;
    weir_join_bucket counted = {.newest = bucket->newest};
    for (uint32_t at = bucket->newest; at >= log->first_address; at = entry_at(log, at)->older) {
        counted.filter |= filter_bits(entry_at(log, at)->hash);
        counted.length++;
    }
    bucket->is_full = counted.length > WEIR_JOIN_MAX_CHAIN / 4 * 3;
    if (!bucket->is_full) *bucket = counted;
    return !bucket->is_full;
}

/* ---- Appending ---- */

static bool grow_chunk_list(weir_join_log *log) {
    uint32_t capacity = log->chunk_capacity ? 2 * log->chunk_capacity : MIN_CHUNKS;
    if (capacity > MAX_CHUNKS) return false;
    weir_join_chunk *chunks = weir_kv_alloc(log->owner, capacity * sizeof *chunks);
    if (!chunks) return false;
    if (log->chunks) memcpy(chunks, log->chunks, log->chunk_count * sizeof *chunks);
    weir_kv_free(log->owner, log->chunks, log->chunk_capacity * sizeof *chunks);
    log->chunks = chunks;
    log->chunk_capacity = capacity;
    return true;
}

static bool add_chunk(weir_join_log *log) {
    if (log->chunk_count == log->chunk_capacity && !grow_chunk_list(log)) return false;
    uint8_t *bytes = weir_kv_alloc(log->owner, CHUNK_BYTES);
    if (!bytes) return false;
    int64_t latest_ms = log->chunk_count ? log->chunks[log->chunk_count - 1].latest_ms : 0;
    log->chunks[log->chunk_count++] = (weir_join_chunk){.bytes = bytes, .latest_ms = latest_ms};
    return true;
}

static bool make_room(weir_join_log *log, uint32_t hash, uint32_t units) {
    if (log->entry_count >= log->bucket_count / 4 * 3 && !grow_table(log)) return false;
    if (!chain_has_room(log, bucket_of(log, hash))) return false;
    if (log->chunk_count && log->chunks[log->chunk_count - 1].used_units + units <= CHUNK_UNITS)
        return true;
    return add_chunk(log);
}

weir_join_entry *weir_join_log_add(weir_join_log *log, weir_join_key key, weir_join_place place,
                                   weir_bytes packed) {
    if (key.bytes.size + packed.size > WEIR_JOIN_MAX_ENTRY_BYTES) return NULL;
    uint32_t units = units_for(key.bytes.size, packed.size);
    if (!make_room(log, key.hash, units)) return NULL;
    uint32_t last = log->chunk_count - 1;
    weir_join_chunk *chunk = &log->chunks[last];
    uint32_t address = log->first_address + last * CHUNK_UNITS + chunk->used_units;
    weir_join_entry *entry = entry_at(log, address);
    *entry = (weir_join_entry){.place = place,
                               .page_number = -1,
                               .hash = key.hash,
                               .key_size = (uint16_t)key.bytes.size,
                               .packed_size = (uint16_t)packed.size};
    weir_copy_bytes(entry->bytes, key.bytes.data, key.bytes.size);
    weir_copy_bytes(entry->bytes + key.bytes.size, packed.data, packed.size);
    link_entry(log, entry, address);
    chunk->latest_ms = weir_max(chunk->latest_ms, place.timestamp_ms);
    chunk->used_units += units;
    chunk->entry_count++;
    log->entry_count++;
    return entry;
}

/* ---- Searching ---- */

static bool is_sought(const weir_join_entry *entry, const weir_join_search *search) {
    weir_bytes key = search->key.bytes;
    return entry->hash == search->key.hash && entry->place.timestamp_ms <= search->to_ms &&
           !weir_join_place_is_before(entry->place, search->from) && entry->key_size == key.size &&
           weir_same_bytes(entry->bytes, key.data, key.size);
}

/* A chain runs from the newest entry to the oldest, so `found` is filled from its end, and records
 * that came in order need no sorting. */
size_t weir_join_log_search(const weir_join_log *log, const weir_join_search *search,
                            weir_join_entry *found[WEIR_JOIN_MAX_CHAIN]) {
    if (!log->chunk_count) return 0;
    const weir_join_bucket *bucket = bucket_of(log, search->key.hash);
    uint16_t bits = filter_bits(search->key.hash);
    if ((bucket->filter & bits) != bits) return 0;
    size_t first = WEIR_JOIN_MAX_CHAIN;
    for (uint32_t at = bucket->newest;
         at >= log->first_address && chunk_at(log, at)->latest_ms >= search->from.timestamp_ms;) {
        weir_join_entry *entry = entry_at(log, at);
        at = entry->older;
        if (!is_sought(entry, search)) continue;
        assert(first > 0); /* G2 */
        size_t i = first--;
        for (; i < WEIR_JOIN_MAX_CHAIN && weir_join_place_is_before(found[i]->place, entry->place);
             i++)
            found[i - 1] = found[i];
        found[i - 1] = entry;
    }
    size_t count = WEIR_JOIN_MAX_CHAIN - first;
    for (size_t i = 0; i < count; i++) found[i] = found[first + i];
    return count;
}

weir_join_entry *weir_join_log_find(const weir_join_log *log, weir_join_key key,
                                    weir_join_place place) {
    weir_join_entry *found[WEIR_JOIN_MAX_CHAIN];
    const weir_join_search search = {key, place, place.timestamp_ms};
    size_t count = weir_join_log_search(log, &search, found);
    return count && found[0]->place.number == place.number ? found[0] : NULL;
}

/* ---- Dropping ---- */

void weir_join_log_release(weir_join_log *log) {
    for (uint32_t i = 0; i < log->chunk_count; i++)
        weir_kv_free(log->owner, log->chunks[i].bytes, CHUNK_BYTES);
    weir_kv_free(log->owner, log->chunks, log->chunk_capacity * sizeof *log->chunks);
    weir_kv_free(log->owner, log->buckets, log->bucket_count * sizeof *log->buckets);
    *log = (weir_join_log){.owner = log->owner};
}

void weir_join_log_expire(weir_join_log *log, int64_t time_ms) {
    if (!log->chunk_count || log->chunks[log->chunk_count - 1].latest_ms < time_ms) {
        weir_join_log_release(log);
        return;
    }
    uint32_t dropped = 0;
    for (; log->chunks[dropped].latest_ms < time_ms; dropped++) {
        log->entry_count -= log->chunks[dropped].entry_count;
        weir_kv_free(log->owner, log->chunks[dropped].bytes, CHUNK_BYTES);
    }
    log->chunk_count -= dropped;
    memmove(log->chunks, log->chunks + dropped, log->chunk_count * sizeof *log->chunks);
    log->first_address += dropped * CHUNK_UNITS;
    if (log->first_address / CHUNK_UNITS > RENUMBER_FACTOR * log->chunk_count) relink(log);
}
