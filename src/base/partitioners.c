/* Computes the partition of a key exactly as the common Kafka clients do: murmur2 for Java, CRC-32
 * for librdkafka and FNV-1a for Sarama. Weir must agree with whichever client wrote a topic, or
 * equal keys from two topics would reach different tasks. */
#include "base/bytes.h"

#include <zlib.h>

static uint32_t murmur2(weir_bytes key) {
    const uint32_t multiplier = 0x5bd1e995;
    uint32_t hash = 0x9747b28c ^ (uint32_t)key.size;
    const uint8_t *at = key.data;
    size_t left = key.size;
    for (; left >= 4; left -= 4, at += 4) {
        uint32_t word = __builtin_bswap32(weir_get_u32(at)) * multiplier;
        hash = (hash * multiplier) ^ ((word ^ (word >> 24)) * multiplier);
    }
    for (size_t i = 0; i < left; i++) hash ^= (uint32_t)at[i] << (8 * i);
    if (left) hash *= multiplier;
    hash = (hash ^ (hash >> 13)) * multiplier;
    return hash ^ (hash >> 15);
}

/* Sarama and librdkafka take the absolute value of the hash as a signed number. */
static uint32_t fnv1a(weir_bytes key) {
    uint32_t hash = 0x811c9dc5;
    for (size_t i = 0; i < key.size; i++) hash = (hash ^ key.data[i]) * 0x01000193;
    return hash >> 31 ? 0 - hash : hash;
}

int32_t weir_partition_of(int32_t partitioner, const weir_bytes *key, int32_t partition_count) {
    if (!key || !key->data || partition_count < 1) return -1;
    uint32_t count = (uint32_t)partition_count;
    switch (partitioner) {
    case WEIR_PARTITIONER_MURMUR2: return (int32_t)((murmur2(*key) & 0x7fffffff) % count);
    case WEIR_PARTITIONER_CRC32:
        return (int32_t)((uint32_t)crc32_z(0, key->data, key->size) % count);
    case WEIR_PARTITIONER_FNV1A: return (int32_t)(fnv1a(*key) % count);
    default: return -1;
    }
}

const char *weir_partitioner_name(int32_t partitioner) {
    static const char *const names[] = {"murmur2", "crc32", "fnv1a", "any"};
    return partitioner >= 0 && partitioner <= WEIR_PARTITIONER_ANY ? names[partitioner] : NULL;
}
