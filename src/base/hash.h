/* The one hash function for hash tables, checksums and stored ids, and a seeded random sequence.
 * The hash is XXH3, whose output is the same on every platform and in every release, so it may be
 * stored. The hashes that choose a key's partition are in partitioners.c. */
#ifndef WEIR_BASE_HASH_H
#define WEIR_BASE_HASH_H
#include "base/bytes.h"

uint64_t weir_hash(weir_bytes bytes, uint64_t seed);

/* The next number of a seeded sequence (SplitMix64). */
static inline uint64_t weir_random_next(uint64_t *state) {
    uint64_t mixed = *state += 0x9e3779b97f4a7c15U;
    mixed = (mixed ^ (mixed >> 30)) * 0xbf58476d1ce4e5b9U;
    mixed = (mixed ^ (mixed >> 27)) * 0x94d049bb133111ebU;
    return mixed ^ (mixed >> 31);
}
#endif
